//! The one spelling of a resource's URI, whichever way a client wrote it.

use mcp_runtime_core::{
    rules::Address,
    template::{Captured, Captures, UriTemplate},
    wire::Object,
};
use serde_json::Value;

use super::{Item, Registry, variables};
use crate::schema::{Policy, Reading};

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
            let better = value.as_ref().and(repaired.get(&variable.name)).and_then(captured);
            *value = better.or(value.take());
        }
        Some(template.expand(&values))
    }

    /// The variables as their parameters read them, such as 7 for `007`. Those that do not fit are
    /// left out.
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
                    let as_list = || variables::as_list(template, &captures.uri, position);
                    sent.insert(name.clone(), variables::value(captured, wants_list, as_list));
                }
            }
            let mut read = |value: Value| reading.tree(&argument.shape, &value.to_string()).ok();
            if !is_flattened {
                repaired
                    .extend(sent.into_iter().filter_map(|(name, sent)| Some((name, read(sent)?))));
            } else if let Some(Value::Object(members)) = read(sent.into()) {
                repaired.extend(members);
            }
        }
        repaired
    }
}

/// A scalar, or a list of them, as text.
fn captured(value: &Value) -> Option<Captured> {
    let text = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    };
    match value {
        Value::Array(items) => items.iter().map(text).collect::<Option<_>>().map(Captured::Many),
        scalar => text(scalar).map(Captured::One),
    }
}
