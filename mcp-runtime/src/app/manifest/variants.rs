//! A JSON Schema read as a plain choice between variants, each of one JSON type, however it mixes
//! `$ref`, `allOf`, `anyOf`, `oneOf`, lists of types and `enum` to say so. The limits that a variant
//! sets on a number or a size are given in a form that can be compared.

use std::{cmp::Ordering, collections::BTreeSet, fmt};

use serde_json::{Number, Value};

use crate::{
    base::Gather,
    schema::{Types, notes},
};

pub(crate) use crate::schema::Conjunction;

/// Beyond this, multiplying out a schema's unions is given up.
const MOST_VARIANTS: usize = 4096;

/// A variant's kind is one of the seven types that have a keyword.
impl Types {
    /// The kinds that between them hold every value.
    pub(crate) const KINDS: [Self; 6] =
        [Self::STRING, Self::NUMBER, Self::BOOLEAN, Self::ARRAY, Self::OBJECT, Self::NULL];

    /// The narrowest kind that holds `value`.
    pub(crate) fn kind_of(value: &Value) -> Self {
        if value.as_number().and_then(Number::as_i128).is_some() {
            Self::INTEGER
        } else {
            Self::of(value)
        }
    }

    /// Whether every value of this kind is one of `other`.
    pub(crate) fn is_part_of(self, other: Self) -> bool {
        self & other == self
    }

    fn is_allowed_by(self, types: &Value) -> bool {
        match types {
            Value::Array(types) => types.iter().any(|name| self.is_allowed_by(name)),
            Value::String(name) => {
                name == self.keyword() || self == Self::INTEGER && name == "number"
            }
            _ => true,
        }
    }
}

/// The values of one kind that a schema admits in one way.
#[derive(Clone, Debug)]
pub(crate) struct Variant<'a> {
    pub(crate) kind: Types,
    /// Every value, if they are listed.
    pub(crate) choices: Option<Vec<&'a Value>>,
    /// With references and unions resolved, so that only the other keywords count.
    pub(crate) schema: Conjunction<'a>,
}

impl<'a> Conjunction<'a> {
    /// Whether `choice` is another name for one of the values that are listed.
    pub(super) fn has_alias(&self, choice: &Value) -> bool {
        choice
            .as_str()
            .is_some_and(|text| self.parts.iter().any(|part| notes::is_choice_alias(part, text)))
    }

    /// `None` if there are too many.
    pub(crate) fn variants(&self) -> Option<Vec<Variant<'a>>> {
        let mut variants = Vec::<Variant<'a>>::new();
        for schema in self.alternatives(MOST_VARIANTS)? {
            for kind in Types::KINDS {
                let whole = || schema.variant(Types::INTEGER).filter(|_| kind == Types::NUMBER);
                let Some(variant) = schema.variant(kind).or_else(whole) else { continue };
                // An enum with documented values has a branch for each.
                let is_mate = |known: &&mut Variant<'a>| {
                    known.kind == variant.kind && known.is_plain_list() && variant.is_plain_list()
                };
                let mate = variants.iter_mut().find(is_mate);
                match (mate.and_then(|known| known.choices.as_mut()), &variant.choices) {
                    (Some(choices), Some(more)) => choices.extend(more),
                    _ => variants.push(variant),
                }
            }
        }
        Some(variants)
    }

    fn variant(&self, kind: Types) -> Option<Variant<'a>> {
        if !self.all("type").all(|types| kind.is_allowed_by(types)) {
            return None;
        }
        let mut choices = self.choices();
        if let Some(choices) = &mut choices {
            choices.retain(|value| Types::kind_of(value).is_part_of(kind));
        }
        if choices.as_ref().is_some_and(Vec::is_empty) {
            return None;
        }
        Some(Variant {
            kind,
            choices: choices.filter(|_| kind != Types::NULL),
            schema: self.clone(),
        })
    }
}

impl<'a> Variant<'a> {
    /// Whether its choices are all that there is to say of it.
    fn is_plain_list(&self) -> bool {
        const PLAIN: [&str; 10] = [
            "type",
            "enum",
            "const",
            "$ref",
            "allOf",
            "anyOf",
            "oneOf",
            "title",
            "description",
            "default",
        ];
        let objects = self.schema.parts.iter().filter_map(|part| part.as_object());
        self.choices.is_some()
            && objects
                .flatten()
                .all(|(key, _)| PLAIN.contains(&key.as_str()) || key == notes::KEYWORD)
    }

    /// The keys of an object of schemas, such as `properties`.
    pub(crate) fn keys(&self, keyword: &str) -> BTreeSet<&'a str> {
        let objects = self.schema.all(keyword).filter_map(Value::as_object);
        objects.flat_map(|members| members.keys().map(String::as_str)).gather()
    }

    /// The schema at `key` in an object of schemas.
    pub(crate) fn keyed(&self, keyword: &str, key: &str) -> Option<Conjunction<'a>> {
        let schema =
            self.schema.of(self.schema.all(keyword).filter_map(|members| members.get(key)));
        Some(schema).filter(|found| !found.parts.is_empty())
    }

    /// The property that `name` is an alias of, or else `name`.
    pub(super) fn listed_name<'n>(&self, name: &'n str) -> &'n str
    where
        'a: 'n,
    {
        let mut properties = self.schema.all("properties").filter_map(Value::as_object).flatten();
        if self.keyed("properties", name).is_some() {
            return name;
        }
        let heir =
            properties.find(|(_, schema)| notes::aliases(schema).iter().any(|alias| alias == name));
        heir.map_or(name, |(listed, _)| listed)
    }

    pub(crate) fn required(&self) -> BTreeSet<&'a str> {
        let lists = self.schema.all("required").filter_map(Value::as_array);
        lists.flatten().filter_map(Value::as_str).gather()
    }

    /// The schema of the members that are not named. An object that lists its fields and says
    /// nothing of others has none: the server refuses them, and sends none.
    pub(crate) fn others(&self) -> Option<Conjunction<'a>> {
        let keywords = ["additionalProperties", "unevaluatedProperties"];
        let others =
            self.schema.of(keywords.into_iter().flat_map(|keyword| self.schema.all(keyword)));
        let is_listed = others.parts.is_empty() && self.schema.all("properties").next().is_some();
        (!is_listed && others.parts.iter().all(|part| **part != false)).then_some(others)
    }
}

/// One end of a range.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    Lower,
    Upper,
}

#[derive(Clone)]
pub(super) struct Bound {
    value: Number,
    is_exclusive: bool,
}

/// What a range applies to in a value of `kind`, after "the minimum" or "the maximum".
pub(super) fn measure(kind: Types) -> &'static str {
    match kind {
        Types::STRING => " length",
        Types::ARRAY => " number of items",
        Types::OBJECT => " number of members",
        _ => "",
    }
}

impl End {
    pub(super) fn name(self) -> &'static str {
        self.pick("minimum", "maximum")
    }

    fn pick<T>(self, lower: T, upper: T) -> T {
        if self == Self::Lower { lower } else { upper }
    }

    /// The tightest bound that `variant` has at this end.
    pub(super) fn of(self, variant: &Variant<'_>) -> Option<Bound> {
        let numbers = |keyword| variant.schema.all(keyword).filter_map(Value::as_number).cloned();
        let inclusive = |value| Bound { value, is_exclusive: false };
        let size = match variant.kind {
            Types::STRING => Some(self.pick("minLength", "maxLength")),
            Types::ARRAY => Some(self.pick("minItems", "maxItems")),
            Types::OBJECT => Some(self.pick("minProperties", "maxProperties")),
            Types::INTEGER | Types::NUMBER => None,
            _ => return None,
        };
        let bounds: Vec<_> = if let Some(keyword) = size {
            let says_something = |size: &Number| self == Self::Upper || size.as_u64() != Some(0);
            numbers(keyword).filter(says_something).map(inclusive).collect()
        } else {
            let exclusive = |value: Number| {
                let whole = value.as_i128().filter(|_| variant.kind == Types::INTEGER);
                let next = whole
                    .and_then(|integer| Number::from_i128(integer.checked_add(self.pick(1, -1))?));
                next.map_or(Bound { value, is_exclusive: true }, inclusive)
            };
            let widths =
                variant.schema.all("format").filter_map(|format| self.of_width(format.as_str()?));
            let exclusives =
                numbers(self.pick("exclusiveMinimum", "exclusiveMaximum")).map(exclusive);
            numbers(self.name()).chain(widths).map(inclusive).chain(exclusives).collect()
        };
        bounds.into_iter().max_by(|a, b| self.tightness(Some(a), Some(b)))
    }

    /// The end of an integer `format`, such as `uint32`.
    fn of_width(self, format: &str) -> Option<Number> {
        let (sign, bits) = format.split_once("int")?;
        let count = 1_i128 << bits.parse::<u8>().ok().filter(|bits| *bits <= 64)?;
        let lowest = if sign == "u" { 0 } else { -count / 2 };
        Number::from_i128(self.pick(lowest, lowest + count - 1))
    }

    /// `Greater` if `a` admits less than `b`.
    pub(super) fn tightness(self, a: Option<&Bound>, b: Option<&Bound>) -> Ordering {
        let (Some(a), Some(b)) = (a, b) else { return a.is_some().cmp(&b.is_some()) };
        let order = match (a.value.as_i128(), b.value.as_i128()) {
            (Some(a), Some(b)) => a.cmp(&b),
            _ => a.value.as_f64().partial_cmp(&b.value.as_f64()).unwrap_or(Ordering::Equal),
        };
        self.pick(order, order.reverse()).then(a.is_exclusive.cmp(&b.is_exclusive))
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.value, if self.is_exclusive { " (exclusive)" } else { "" })
    }
}
