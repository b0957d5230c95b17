//! The variables of a URI as arguments, and the one spelling of that URI, whichever way a client
//! wrote it.

use std::net::IpAddr;

use mcp_runtime_core::{
    rules::Address,
    template::{Captured, Captures, Target, UriTemplate},
    wire::Object,
};
use serde_json::Value;

use super::{Argument, Item, Registry, parameter::ArgumentDefault};
use crate::{
    protocol::json,
    schema::{Mismatch, Policy, Reading, Types},
};

impl Registry {
    /// The normal form of `uri`, if a resource is there.
    pub(crate) fn normal_uri(&self, uri: &str) -> Option<String> {
        let (item, captures) = self.items.read().resolve(uri)?;
        item.normal_uri(&captures)
    }
}

impl Item {
    pub(super) fn template(&self) -> Option<&UriTemplate> {
        match self.address()? {
            Address::Template(template) => Some(template),
            Address::Fixed(_) => None,
        }
    }

    /// A fixed URI as it was declared, or the template with the values that the handler gets.
    pub(crate) fn normal_uri(&self, captures: &Captures) -> Option<String> {
        let template = match self.address()? {
            Address::Fixed(uri) => return Some(uri.to_string()),
            Address::Template(template) => template,
        };
        let mut values = captures.values.clone();
        let repaired = self.repaired_variables(template, captures);
        for (variable, value) in template.variables().iter().zip(&mut values) {
            let better = repaired.get(&variable.name).and_then(captured);
            *value = better.or(value.take());
        }
        Some(template.expand(&values))
    }

    /// The variables as their parameters read them, such as 7 for `007`, or a constant default. Those
    /// that do not fit are left out.
    fn repaired_variables(&self, template: &UriTemplate, captures: &Captures) -> Object {
        let mut reading = Reading::new(Policy { repairs: true, ..Policy::PLAIN });
        let mut repaired = Object::new();
        for (at, argument) in self.signature.arguments.iter().enumerate() {
            let is_flattened = argument.members.is_some();
            let mut sent = Object::new();
            for (position, variable) in template.variables().iter().enumerate() {
                let name = &variable.name;
                if let Some(captured) = &captures.values[position]
                    && self.signature.owner(name) == Some(at)
                {
                    let wants_list = argument.shape.wants_list(is_flattened.then_some(name));
                    let as_list = || as_list(template, &captures.uri, position);
                    sent.insert(name.clone(), value(captured, wants_list, as_list));
                }
            }
            let mut read = |value: Value| reading.tree(&argument.shape, &value.to_string()).ok();
            let is_blank =
                |sent: &Value| sent == "" && !argument.shape.types().meets(Types::STRING);
            if let Some(default) =
                constant_default(argument).filter(|_| sent.values().all(is_blank))
            {
                repaired.insert(argument.name.clone(), default);
            } else if !is_flattened {
                repaired
                    .extend(sent.into_iter().filter_map(|(name, sent)| Some((name, read(sent)?))));
            } else if let Some(Value::Object(members)) = read(sent.into()) {
                repaired.extend(members);
            }
        }
        repaired
    }
}

fn constant_default(argument: &Argument) -> Option<Value> {
    match argument.default.as_ref()? {
        ArgumentDefault::Literal(default) => json::parse(default).ok(),
        ArgumentDefault::Constant(default) => json::parse(default.as_deref()?).ok(),
        ArgumentDefault::Computed(_) => None,
    }
}

/// The values, with each that reads as an IP address or a UUID in the form that those are written in.
/// A parameter of such a type takes many spellings of one value.
pub(super) fn with_usual_forms(captures: &Captures) -> Option<Captures> {
    let usual = |text: &str| {
        let bare = text.trim_start_matches("urn:uuid:").trim_matches(['{', '}']).replace('-', "");
        let is_uuid = bare.len() == 32 && bare.bytes().all(|byte| byte.is_ascii_hexdigit());
        let groups = || [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &bare[group]);
        let uuid = is_uuid.then(|| groups().join("-").to_ascii_lowercase());
        uuid.or_else(|| Some(text.parse::<IpAddr>().ok()?.to_string()))
    };
    let mut changed = captures.clone();
    for value in changed.values.iter_mut().flatten() {
        if let Captured::One(text) = value
            && let Some(form) = usual(text)
        {
            *text = form;
        }
    }
    (changed.values != captures.values).then_some(changed)
}

/// A scalar, or a list of them, as text.
fn captured(value: &Value) -> Option<Captured> {
    let text = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        // With `serde_json/arbitrary_precision`, a number keeps its spelling.
        Value::Number(number) if number.is_f64() => {
            Some(Value::from(number.as_f64()?).to_string().trim_end_matches(".0").to_owned())
        }
        Value::Number(number) => Some(number.to_string()),
        Value::Bool(holds) => Some(holds.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    };
    match value {
        Value::Array(items) => items.iter().map(text).collect::<Option<_>>().map(Captured::Many),
        scalar => text(scalar).map(Captured::One),
    }
}

/// The text of a variable, or its items. `as_list` splits it where the URI has commas.
pub(super) fn value(
    captured: &Captured,
    wants_list: bool,
    as_list: impl FnOnce() -> Option<Vec<String>>,
) -> Value {
    let items = match captured {
        Captured::One(text) if !wants_list || text.starts_with('[') => return text.as_str().into(),
        Captured::One(text) => std::slice::from_ref(text),
        Captured::Many(items) => items,
    };
    // Once an item is decoded, an escaped comma looks like one between items.
    let may_split =
        wants_list && items.iter().any(|item| item.contains(',') && !item.starts_with(['[', '{']));
    may_split.then(as_list).flatten().map_or_else(|| items.into(), Value::from)
}

/// The items of the variable at `position`, in a URI that matches `template`.
pub(super) fn as_list(template: &UriTemplate, uri: &str, position: usize) -> Option<Vec<String>> {
    let target = Target::new(uri);
    let captures = template.matches_as_lists(&target);
    let captures = captures.or_else(|| template.matches_as_lists(&target.without_root_slash()?))?;
    match captures.values.into_iter().nth(position)?? {
        Captured::Many(items) => Some(items),
        Captured::One(_) => None,
    }
}

/// Whether a string in `value` could be JSON with strings of its own.
pub(super) fn may_hold_json(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(may_hold_json),
        other => other.as_str().is_some_and(|text| text.contains('"')),
    }
}

/// Refuses a value with any text in it that could lead outside a directory.
pub(super) fn screen(value: &Value) -> Result<(), Mismatch> {
    match value {
        // To a file system it is one slash, and a rule on the URI would not know that.
        Value::String(text) if text.contains("//") && !text.contains("://") => {
            Mismatch::check_path(text)?;
            Err(Mismatch::new("has an empty segment: write one `/`"))
        }
        Value::String(text) => Mismatch::check_path(text),
        Value::Array(items) => items.iter().try_for_each(screen),
        Value::Object(members) => members
            .iter()
            .try_for_each(|(key, member)| Mismatch::check_path(key).and_then(|()| screen(member))),
        Value::Null | Value::Bool(_) | Value::Number(_) => Ok(()),
    }
}
