//! From a [`Schema`] to the JSON that the runtime is given.

use super::{Detail, Json, LONGEST_EXAMPLE, Others, Schema, Types};

/// A longer default costs more of a model's context than it tells.
const LONGEST_DEFAULT: usize = 200;

impl Schema {
    pub(in crate::openapi) fn write(&self, detail: Detail) -> Json {
        if let Some(folded) = self.as_one_enum(detail) {
            return folded.write(detail);
        }
        let mut out = Vec::new();
        let mut add = |keyword: &str, value: Json| out.push((keyword.to_owned(), value));
        let is_nullable = self.types.has(Types::NULL);
        if self.is_union() {
            let null = is_nullable.then(|| Self::of(Types::NULL));
            let branches = (0..self.branches.len()).map(|at| self.write_branch(at, detail));
            add("anyOf", Json::List(branches.chain(null.map(|it| it.write(detail))).collect()));
        } else if let Some(types) = self.type_names() {
            add("type", types);
        }
        let description = self.whole_description(detail);
        if !description.is_empty() {
            add("description", description.as_str().into());
        }
        let is_listable = |choices: &&Vec<Json>| (1..=detail.choices).contains(&choices.len());
        if let Some(choices) = self.choices.as_ref().filter(is_listable) {
            let null = is_nullable.then_some(Json::Null);
            add("enum", Json::List(choices.iter().cloned().chain(null).collect()));
        }
        for (keyword, value) in self.keywords.iter().filter(|(key, it)| self.applies(key, it)) {
            add(keyword, value.clone());
        }
        if let Some(items) = self.items.as_ref().filter(|_| self.types.has(Types::ARRAY)) {
            add("items", items.write(detail));
        }
        if self.types.has(Types::OBJECT) && !self.is_any() {
            self.write_fields(detail, add);
        }
        Json::Object(out)
    }

    fn whole_description(&self, detail: Detail) -> String {
        // The choices say it all, and bytes have no example.
        let is_shown = self.choices.is_none() && !self.is_binary && detail.text >= LONGEST_EXAMPLE;
        let example = self.example.as_ref().filter(|_| is_shown).map(|it| format!("Example: {it}"));
        let lines = [&self.description].into_iter().chain(&self.notes).chain(&example);
        lines.filter(|line| !line.is_empty()).map(String::as_str).collect::<Vec<_>>().join("\n")
    }

    /// The runtime takes the first variant that fits, and then refuses the fields that it lacks. One
    /// that says so beforehand is passed over.
    fn write_branch(&self, at: usize, detail: Detail) -> Json {
        let branch = &self.branches[at];
        let mut written = branch.titled().write(detail);
        if let Json::Object(keywords) = &mut written
            && self.branches[at + 1..].iter().any(|later| branch.may_hide(later))
        {
            keywords.push(("additionalProperties".to_owned(), Json::Bool(false)));
        }
        written
    }

    fn write_fields(&self, detail: Detail, mut add: impl FnMut(&str, Json)) {
        let fields = self.writable_fields();
        // With no `properties` at all, any key is taken.
        if fields.iter().any(|(name, ..)| self.field(name).is_some()) {
            let written = fields.iter().map(|(name, it, _)| ((*name).to_owned(), it.write(detail)));
            add("properties", Json::Object(written.collect()));
        }
        let required = fields.iter().filter(|(.., is_required)| *is_required);
        let required: Vec<_> = required.map(|(name, ..)| Json::from(*name)).collect();
        if !required.is_empty() {
            add("required", Json::List(required));
        }
        if let Others::Taken(others) = &self.others {
            add("additionalProperties", others.write(detail));
        }
    }

    /// `None` for any type, and for none, which is left to the API to refuse.
    fn type_names(&self) -> Option<Json> {
        let (mut left, mut names) = (self.types, Vec::new());
        for (name, types) in Types::NAMES {
            if left.has(types) {
                names.push(Json::from(name));
                left = left.without(types);
            }
        }
        match names.len() {
            _ if self.is_any() => None,
            0 | 1 => names.pop(),
            _ => Some(Json::List(names)),
        }
    }

    fn applies(&self, keyword: &str, value: &Json) -> bool {
        let of = match keyword {
            "default" => {
                return *value != Json::Null
                    && self.types.has(Types::of(value))
                    && self.choices.as_ref().is_none_or(|choices| choices.contains(value))
                    && value.to_string().len() <= LONGEST_DEFAULT;
            }
            "minLength" | "maxLength" | "pattern" | "format" => Types::STRING,
            "minItems" | "maxItems" | "uniqueItems" => Types::ARRAY,
            "minProperties" | "maxProperties" => Types::OBJECT,
            _ => Types::INTEGER,
        };
        // The choices say it all.
        self.types.has(of) && self.choices.is_none()
    }

    /// The branch, with its title if it has no description.
    fn titled(&self) -> Self {
        let words = if self.description.is_empty() { &self.title } else { &self.description };
        Self { description: words.clone(), ..self.clone() }
    }

    /// A union of constants as one `enum`, with what each means in the description.
    fn as_one_enum(&self, detail: Detail) -> Option<Self> {
        let first = self.branches.first()?;
        if self.branches.iter().any(|it| it.choices.is_none() || it.types != first.types) {
            return None;
        }
        let mut folded = Self { description: self.description.clone(), ..Self::of(self.types) };
        self.notes
            .iter()
            .chain(self.branches.iter().flat_map(|it| &it.notes))
            .for_each(|it| folded.note(it));
        folded.keywords.extend(self.keyword("default").map(|it| ("default", it.clone())));
        let mut choices = Vec::new();
        for branch in &self.branches {
            let (words, listed) = (branch.titled().description, branch.choices.as_ref()?);
            if let [only] = &listed[..]
                && !words.is_empty()
                && self.branches.len() <= detail.choices
            {
                let only = only.text().unwrap_or_default();
                folded.note(&format!("- `{only}`: {}", words.replace('\n', " ")));
            }
            let new: Vec<_> = listed.iter().filter(|it| !choices.contains(*it)).cloned().collect();
            choices.extend(new);
        }
        Some(Self { choices: Some(choices), ..folded })
    }
}

/// `text`, cut after a word if it has more than `limit` bytes.
pub(in crate::openapi) fn shortened(text: &str, limit: usize) -> String {
    let text = text.trim().replace("\r\n", "\n");
    if text.len() <= limit {
        return text;
    }
    let start = &text[..text.floor_char_boundary(limit)];
    let end = start.rfind(char::is_whitespace).filter(|end| *end > limit / 2);
    if limit == 0 {
        String::new()
    } else {
        format!("{}…", start[..end.unwrap_or(start.len())].trim_end())
    }
}

/// No less than the bytes that a written schema takes in a list, where the runtime has said its
/// rules in words too, and spelt out its `null`.
pub(in crate::openapi) fn listed_size(written: &Json) -> usize {
    written.to_string().len() + added_size(written) + OR_NULL
}

/// `{"anyOf":[…,{"type":"null"}]}`, which an optional value may get.
const OR_NULL: usize = 28;

fn added_size(schema: &Json) -> usize {
    /// `"description":"",` and a sentence, or a keyword that makes a bare schema portable.
    const SENTENCE: usize = 48;
    let of_keyword = |(keyword, value): &(String, Json)| match keyword.as_str() {
        "properties" => value.members().iter().map(|(_, it)| added_size(it) + OR_NULL).sum(),
        "anyOf" => value.items().iter().map(added_size).sum(),
        "items" | "additionalProperties" => added_size(value),
        "type" => match value.as_str() {
            Some("object" | "array") => SENTENCE,
            _ => 16 * value.items().len() + SENTENCE * value.items().len().min(1),
        },
        "description" | "required" | "format" => 0,
        "enum" if value.items()[0].as_str().is_some() => 0,
        "enum" => SENTENCE + value.items().len(),
        _ => SENTENCE + value.to_string().len(),
    };
    let bare = if schema.members().is_empty() { SENTENCE } else { 0 };
    bare + schema.members().iter().map(of_keyword).sum::<usize>()
}
