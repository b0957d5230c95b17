//! A document's schemas, made plain: no reference, no `allOf`, and only the rules that the runtime
//! enforces as the document means them. Where something is left out, the result admits more.

mod files;
mod keywords;
mod merge;
mod read;
mod variants;
mod write;

use std::ops::{BitAnd, BitOr};

pub(super) use read::{Reader, Stop};
pub(super) use write::{listed_size, shortened};

use super::json::Json;

/// How the note of a `contentMediaType` begins.
const HOLDS: &str = "Holds";
/// A longer example costs more of a model's context than it tells.
const LONGEST_EXAMPLE: usize = 200;

/// How much of a schema is kept.
#[derive(Clone, Copy)]
pub(super) struct Detail {
    /// The levels of fields below an argument. An object below them takes any fields.
    pub(super) depth: usize,
    /// The bytes of one description.
    pub(super) text: usize,
    /// The values of one `enum`. A longer one is left out.
    pub(super) choices: usize,
}

/// A set of JSON types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Types(u8);

impl Types {
    const NONE: Self = Self(0);
    pub(super) const STRING: Self = Self(1);
    const INTEGER: Self = Self(2);
    const NUMBER: Self = Self(2 | 4);
    const BOOLEAN: Self = Self(8);
    pub(super) const ARRAY: Self = Self(16);
    pub(super) const OBJECT: Self = Self(32);
    const NULL: Self = Self(64);
    const ANY: Self = Self(127);
    /// `number` comes before `integer`, which it includes.
    const NAMES: [(&str, Self); 7] = [
        ("string", Self::STRING),
        ("number", Self::NUMBER),
        ("integer", Self::INTEGER),
        ("boolean", Self::BOOLEAN),
        ("array", Self::ARRAY),
        ("object", Self::OBJECT),
        ("null", Self::NULL),
    ];

    fn of(value: &Json) -> Self {
        match value {
            Json::Null => Self::NULL,
            Json::Bool(_) => Self::BOOLEAN,
            Json::Number(number) if number.is_f64() => Self::NUMBER,
            Json::Number(_) | Json::Whole(_) => Self::INTEGER,
            Json::Text(_) => Self::STRING,
            Json::List(_) => Self::ARRAY,
            Json::Object(_) => Self::OBJECT,
        }
    }

    fn has(self, other: Self) -> bool {
        self & other == other
    }

    fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    fn but_null(self) -> Self {
        self.without(Self::NULL)
    }

    fn is_any(self) -> bool {
        self | Self::NULL == Self::ANY
    }
}

impl BitAnd for Types {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What an object takes besides the fields that it lists.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Others {
    /// The document does not say. If there are fields, the runtime then takes any other for a slip.
    #[default]
    Unsaid,
    Refused,
    Taken(Box<Schema>),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Schema {
    /// Of a union, those of all its branches.
    types: Types,
    pub(super) description: String,
    /// Lines that follow the description, for what no keyword of the tool says.
    notes: Vec<String>,
    /// As JSON.
    example: Option<String>,
    /// What stands for the description of a branch that has none.
    title: String,
    /// Without `null`, which `types` decides.
    choices: Option<Vec<Json>>,
    /// Bounds, `pattern`, `format` and `default`.
    keywords: Vec<(&'static str, Json)>,
    pub(super) fields: Vec<(String, Schema)>,
    pub(super) required: Vec<String>,
    pub(super) others: Others,
    items: Option<Box<Schema>>,
    /// A union has two or more, none of which is a union or admits `null`, and no rule of its own.
    branches: Vec<Schema>,
    is_read_only: bool,
    is_binary: bool,
    /// Whether it is a text in base64 or the like, which is sent as it is given.
    is_encoded: bool,
    media_type: Option<String>,
}

impl Schema {
    pub(super) const fn of(types: Types) -> Self {
        Self {
            types,
            description: String::new(),
            notes: Vec::new(),
            example: None,
            title: String::new(),
            choices: None,
            keywords: Vec::new(),
            fields: Vec::new(),
            required: Vec::new(),
            others: Others::Unsaid,
            items: None,
            branches: Vec::new(),
            is_read_only: false,
            is_binary: false,
            is_encoded: false,
            media_type: None,
        }
    }

    pub(super) const ANY: Self = Self::of(Types::ANY);

    /// An object that takes any key with a value like `values`.
    pub(super) fn map_of(values: Self) -> Self {
        Self { others: Others::Taken(Box::new(values)), ..Self::of(Types::OBJECT) }
    }

    pub(super) fn list_of(items: Self) -> Self {
        Self { items: Some(Box::new(items)), ..Self::of(Types::ARRAY) }
    }

    /// Whether every value but `null` is of these `types`.
    pub(super) fn is(&self, types: Types) -> bool {
        self.types.but_null() == types
    }

    pub(super) fn is_any(&self) -> bool {
        self.types.is_any()
    }

    pub(super) fn is_scalar(&self) -> bool {
        self.types & (Types::ARRAY | Types::OBJECT) == Types::NONE
    }

    pub(super) fn is_union(&self) -> bool {
        !self.branches.is_empty()
    }

    pub(super) fn may_be_list(&self) -> bool {
        self.types.has(Types::ARRAY)
    }

    pub(super) fn is_nullable(&self) -> bool {
        self.types.has(Types::NULL)
    }

    pub(super) fn admit_null(&mut self) {
        self.types = self.types | Types::NULL;
    }

    pub(super) fn refuse_null(&mut self) {
        if self.types != Types::NULL {
            self.types = self.types.but_null();
        }
    }

    /// Likewise for all that it holds, where a `null` could only be written as an empty text.
    pub(super) fn refuse_null_within(&mut self) {
        let fields = self.fields.iter_mut().map(|(_, field)| field);
        for inner in fields.chain(self.items.as_deref_mut()).chain(&mut self.branches) {
            inner.refuse_null();
            inner.refuse_null_within();
        }
    }

    /// Adds a line after the description.
    pub(super) fn note(&mut self, line: &str) {
        if !self.notes.iter().any(|known| known == line) {
            self.notes.push(line.to_owned());
        }
    }

    pub(super) fn notes(&self) -> String {
        self.notes.join("\n")
    }

    /// Keeps any earlier example if this one says nothing, or too much.
    pub(super) fn set_example(&mut self, example: Option<&Json>) {
        let example = example.filter(|it| !matches!(it, Json::Null | Json::Bool(_)));
        let text = example.map(Json::to_string).filter(|text| text.len() <= LONGEST_EXAMPLE);
        self.example = text.or(self.example.take());
    }

    /// Its rules alone.
    fn without_words(mut self) -> Self {
        self.take_default();
        Self { description: String::new(), title: String::new(), example: None, ..self }
    }

    /// The fields that a request may have, each with whether it must.
    pub(super) fn writable_fields(&self) -> Vec<(&str, &Self, bool)> {
        static ANY: Schema = Schema::ANY;
        let other = if let Others::Taken(other) = &self.others { &**other } else { &ANY };
        let unlisted = self.required.iter().filter(|name| self.field(name).is_none());
        let listed = self.fields.iter().map(|(name, field)| (name, field));
        listed
            .chain(unlisted.map(|name| (name, other)))
            .filter(|(_, field)| !field.is_read_only && field.types != Types::NONE)
            .map(|(name, field)| (name.as_str(), field, self.required.contains(name)))
            .collect()
    }

    fn field(&self, name: &str) -> Option<&Self> {
        self.fields.iter().find(|(known, _)| known == name).map(|(_, field)| field)
    }

    fn keyword(&self, name: &str) -> Option<&Json> {
        self.keywords.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    /// How many schemas it is made of.
    fn count(&self) -> usize {
        let other = if let Others::Taken(other) = &self.others { Some(&**other) } else { None };
        let inner = self.fields.iter().map(|(_, field)| field).chain(&self.branches);
        1 + inner.chain(self.items.as_deref()).chain(other).map(Self::count).sum::<usize>()
    }
}
