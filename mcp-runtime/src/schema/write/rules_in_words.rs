//! Says a schema's rules in its description too. Codex strips their keywords, and a model that has
//! not seen a rule learns it by failing.

use mcp_runtime_core::wire::Object;
use serde_json::Value;

use super::add_description;
use crate::schema::format::DECIMAL_PATTERN;

pub(super) fn add(schema: &mut Object) {
    let words = rules(schema);
    if !words.is_empty() {
        add_description(schema, &words);
    }
}

/// The description of a listed schema, for a reader who is shown the rules in another way.
pub(crate) fn authors_description(schema: &Value) -> Option<&str> {
    let description = schema["description"].as_str()?;
    let mut keywords = schema.as_object()?.clone();
    // A `null` that was added afterwards has moved the rules into a branch.
    if let Some([Value::Object(only), null]) = schema["anyOf"].as_array().map(Vec::as_slice)
        && null["type"] == "null"
    {
        keywords.extend(only.clone());
    }
    let without = |keywords| description.strip_suffix(&rules(keywords));
    let written = without(&keywords).or(without(schema.as_object()?)).unwrap_or(description);
    Some(written.trim_end()).filter(|written| !written.is_empty())
}

fn rules(schema: &Object) -> String {
    let pattern = schema.get("pattern").and_then(Value::as_str).filter(|it| *it != DECIMAL_PATTERN);
    let sentences = [
        range(schema),
        length(schema, ["minLength", "maxLength"], ["character", "characters"]),
        length(schema, ["minItems", "maxItems"], ["item", "items"]),
        length(schema, ["minProperties", "maxProperties"], ["entry", "entries"]),
        pattern.map(|pattern| format!("Must match `{pattern}`.")),
        default(schema),
    ];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn range(schema: &Object) -> Option<String> {
    /// What schemars writes for an integer type that has no range of the author's.
    const OF_TYPES: [(i64, Option<i64>); 5] =
        [(0, None), (0, Some(255)), (0, Some(65_535)), (-128, Some(127)), (-32_768, Some(32_767))];
    let [least, above, most, below] =
        ["minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"].map(|key| schema.get(key));
    let is_integer =
        schema.get("type").is_some_and(|kind| kind == "integer" || kind[0] == "integer");
    let is_of_type = |(low, high): &(i64, Option<i64>)| {
        least.is_some_and(|least| least == low) && most.cloned() == high.map(Value::from)
    };
    let say = |words: &str, bound: Option<&Value>| bound.map(|bound| format!("{words} {bound}"));
    match (least, most, above.or(below)) {
        (.., None) if is_integer && OF_TYPES.iter().any(is_of_type) => None,
        (Some(least), Some(most), None) => Some(format!("From {least} to {most}.")),
        _ => match (
            say("More than", above).or(say("At least", least)),
            say("Less than", below).or(say("At most", most)),
        ) {
            (Some(low), Some(high)) => Some(format!("{low} and {}.", high.to_lowercase())),
            (low, high) => low.or(high).map(|only| only + "."),
        },
    }
}

fn length(schema: &Object, [min, max]: [&str; 2], [one, many]: [&str; 2]) -> Option<String> {
    let bound = |keyword: &str| schema.get(keyword).and_then(Value::as_u64);
    let count = |count: u64| format!("{count} {}", if count == 1 { one } else { many });
    Some(match (bound(min).filter(|fewest| *fewest > 0), bound(max)) {
        (None, None) => return None,
        // That is the length of a tuple, and no rule of the author's.
        (Some(fewest), Some(most)) if fewest == most && min == "minItems" => return None,
        (Some(fewest), Some(most)) if fewest == most => format!("Exactly {}.", count(most)),
        (Some(fewest), Some(most)) => format!("{fewest} to {}.", count(most)),
        (Some(fewest), None) => format!("At least {}.", count(fewest)),
        (None, Some(most)) => format!("At most {}.", count(most)),
    })
}

fn default(schema: &Object) -> Option<String> {
    /// A longer one would cost more of the model's context than it saves.
    const LONGEST: usize = 80;
    let default = schema.get("default").filter(|default| !default.is_null())?.to_string();
    (default.len() <= LONGEST).then(|| format!("Default: {default}."))
}
