//! From `key=value` words to the JSON object of a request.

use std::collections::BTreeMap;

use serde_json::{Value, value::RawValue};

use crate::{
    app::manifest::variants::{Conjunction, Variant},
    base::{Error, Result},
    protocol::json,
    schema::Types,
};

/// The arguments that `words` give: as pairs, as one JSON object, or as `-` for one on stdin.
pub(super) fn object(words: &[String], schema: &Value) -> Result<String> {
    match words {
        [only] if only == "-" => checked(std::io::read_to_string(std::io::stdin())?),
        [only] if only.trim_start().starts_with('{') => checked(only.clone()),
        _ => pairs(words, schema),
    }
}

fn checked(text: String) -> Result<String> {
    let refuse =
        |error| Error::invalid_params(format!("the arguments are not a JSON object: {error}"));
    serde_json::from_str::<BTreeMap<String, &RawValue>>(&text).map_err(refuse)?;
    Ok(text)
}

fn pairs(words: &[String], schema: &Value) -> Result<String> {
    let mut given = BTreeMap::<_, Vec<_>>::new();
    for word in words {
        let pair = word.split_once('=').filter(|(key, _)| !key.is_empty());
        let refuse = || format!("`{word}` is not `key=value`: give such pairs, or one JSON object");
        let (key, text) = pair.ok_or_else(|| Error::invalid_params(refuse()))?;
        given.entry(key).or_default().push(text);
    }
    let objects = Conjunction::new(schema).variants().unwrap_or_default();
    let mut members = Vec::new();
    for (key, texts) in given {
        let objects = objects.iter().filter(|variant| variant.kind == Types::OBJECT);
        let schemas = objects
            .filter_map(|object| object.keyed("properties", key).or_else(|| object.others()));
        let variants: Vec<_> = schemas.filter_map(|schema| schema.variants()).flatten().collect();
        let twice = || Error::invalid_params(format!("`{key}` is given twice, and is not a list"));
        members.push((key, value(&texts, &variants).ok_or_else(twice)?));
    }
    Ok(json::object(members.iter().map(|(key, value)| (*key, value.as_str()))))
}

/// The JSON for each `text` that one key was given. A list can be given an item at a time.
fn value(texts: &[&str], variants: &[Variant<'_>]) -> Option<String> {
    let one = match texts {
        [only] => Some(*only),
        _ => None,
    };
    let as_list = || {
        let list = variants.iter().find(|variant| variant.kind == Types::ARRAY)?;
        let item = |(index, text): (usize, &&str)| {
            let variants = list.schema.item(index).variants().unwrap_or_default();
            typed(text, &variants).unwrap_or_else(|| json::text(text))
        };
        Some(format!("[{}]", texts.iter().enumerate().map(item).collect::<Vec<_>>().join(",")))
    };
    // What fits nothing is sent as text, for the server to say what it expected.
    one.and_then(|text| typed(text, variants)).or_else(as_list).or_else(|| one.map(json::text))
}

/// The JSON of `text` as one of the variants. Digits are kept as they are, however many there are.
fn typed(text: &str, variants: &[Variant<'_>]) -> Option<String> {
    let admits = |kind: Types| variants.iter().any(|variant| kind.is_part_of(variant.kind));
    let is_json = match serde_json::from_str(text).as_ref().map(Types::kind_of) {
        Ok(Types::STRING) | Err(_) => false,
        // An optional text may well be the word "null".
        Ok(Types::NULL) => !admits(Types::STRING),
        Ok(Types::NUMBER) => {
            admits(Types::INTEGER) && !admits(Types::STRING) || admits(Types::NUMBER)
        }
        Ok(kind) => admits(kind),
    };
    if is_json {
        Some(text.to_owned())
    } else if admits(Types::STRING) {
        Some(json::text(text))
    } else if matches!(text.trim_start_matches(['+', '-']).as_bytes(), [b'0', b'0'..=b'9', ..]) {
        // It may be meant as octal, which the server will say.
        None
    } else {
        number(text).filter(|_| admits(Types::INTEGER)).map(|number| number.to_string())
    }
}

/// A number as people write it, such as `007`, `+1` or `.5`.
pub(super) fn number(text: &str) -> Option<serde_json::Number> {
    match text.parse() {
        Ok(whole) => serde_json::Number::from_i128(whole),
        Err(_) => serde_json::Number::from_f64(text.parse().ok()?),
    }
}
