//! The YAML at the top of a `SKILL.md`, under the rules of the Agent Skills specification.

use serde_json::{Map, Value};

use super::{Mistake, line_at};

const FENCE: &str = "---";

pub(super) struct Frontmatter {
    pub(super) description: String,
    /// Every field that the author wrote.
    pub(super) json: String,
}

/// Gives the frontmatter, unless it cannot be read, and the offset at which the body begins.
pub(super) fn read(
    bytes: &[u8],
    folder: &str,
    mistakes: &mut Vec<Mistake>,
) -> (Option<Frontmatter>, usize) {
    let (yaml, body) = match split(bytes) {
        Ok(parts) => parts,
        Err(mistake) => {
            mistakes.push(mistake);
            return (None, bytes.len());
        }
    };
    let Ok(fields) = super::yaml::fields(yaml).map_err(|mistake| mistakes.push(mistake)) else {
        return (None, body);
    };
    let mut rules = Rules { yaml, fields: &fields, mistakes };
    rules.name(folder);
    let description = rules.required("description", 1024).unwrap_or_default().to_owned();
    rules.text("compatibility", 500);
    rules.text("license", usize::MAX);
    rules.string("allowed-tools");
    rules.metadata();
    (Some(Frontmatter { description, json: Value::Object(fields).to_string() }), body)
}

/// The YAML, with its opening fence so that its lines are those of the file, and where the body begins.
fn split(bytes: &[u8]) -> Result<(&str, usize), Mistake> {
    let whole = str::from_utf8(bytes).map_err(|error| Mistake {
        line: line_at(bytes, error.valid_up_to()),
        message: "this is not UTF-8: save the file in that encoding".to_owned(),
    })?;
    let text = whole.strip_prefix('\u{feff}').unwrap_or(whole);
    let at_top = |message: &str| Mistake { line: 1, message: message.to_owned() };
    if text.lines().next().map(str::trim_ascii_end) != Some(FENCE) {
        return Err(at_top(
            "the first line must be just `---`, and open frontmatter with a `name` and a `description`",
        ));
    }
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        if end > 0 && line.trim_ascii_end() == FENCE {
            return Ok((&text[..end], whole.len() - text.len() + end + line.len()));
        }
        end += line.len();
    }
    Err(at_top("the frontmatter has no end: close it with a line of `---`"))
}

struct Rules<'a> {
    yaml: &'a str,
    fields: &'a Map<String, Value>,
    mistakes: &'a mut Vec<Mistake>,
}

impl<'a> Rules<'a> {
    /// Blames the line of the last of `keys`, each of which lies within the one before.
    fn refuse(&mut self, keys: &[&str], message: String) {
        let (mut lines, mut line) = (self.yaml.lines().zip(1..), 1);
        for (depth, key) in keys.iter().enumerate() {
            let has_key = |(text, _): &(&str, usize)| {
                let rest = if depth == 0 { text } else { text.trim_start() };
                let rest = rest.trim_start_matches(['"', '\'']).strip_prefix(key);
                rest.is_some_and(|rest| rest.trim_start_matches(['"', '\'', ' ']).starts_with(':'))
            };
            line = lines.find(has_key).map_or(line, |(_, number)| number);
        }
        self.mistakes.push(Mistake { line, message });
    }

    fn string(&mut self, key: &str) -> Option<&'a str> {
        let value = self.fields.get(key)?;
        if !value.is_string() {
            self.refuse(&[key], format!("`{key}` {}", not_a_string(value)));
        }
        value.as_str()
    }

    fn text(&mut self, key: &str, longest: usize) -> Option<&'a str> {
        let text = self.string(key)?;
        let problem = match text.chars().count() {
            _ if text.trim().is_empty() => "is empty".to_owned(),
            length if length > longest => {
                format!("has {length} characters, and may have {longest}")
            }
            _ => return Some(text),
        };
        self.refuse(&[key], format!("`{key}` {problem}"));
        None
    }

    fn required(&mut self, key: &str, longest: usize) -> Option<&'a str> {
        if !self.fields.contains_key(key) {
            self.refuse(&[], format!("the frontmatter needs a `{key}`"));
        }
        self.text(key, longest)
    }

    fn name(&mut self, folder: &str) {
        let Some(name) = self.required("name", 64) else { return };
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
        };
        let problem = if !name.split('-').all(is_word) {
            "must be words of `a-z` and `0-9`, with one hyphen between them".to_owned()
        } else if name != folder {
            format!("is not that of its folder, `{folder}`: change one")
        } else {
            return;
        };
        self.refuse(&["name"], format!("the name `{name}` {problem}"));
    }

    fn metadata(&mut self) {
        let Some(metadata) = self.fields.get("metadata") else { return };
        let Some(entries) = metadata.as_object() else {
            return self.refuse(
                &["metadata"],
                "`metadata` must be indented lines of `key: value`".to_owned(),
            );
        };
        for (key, value) in entries.iter().filter(|(_, value)| !value.is_string()) {
            self.refuse(
                &["metadata", key],
                format!("`{key}` in `metadata` {}", not_a_string(value)),
            );
        }
    }
}

fn not_a_string(value: &Value) -> &'static str {
    match value {
        Value::Null => "is empty",
        Value::Array(_) => "must be one string, not a list: put spaces between the parts",
        Value::Object(_) => "must be a string, not a mapping",
        _ => "must be a string: put it in quotes",
    }
}
