//! What has changed between two manifests, item by item.

use std::{collections::BTreeSet, fmt};

use serde_json::{Value, json};

use super::{
    Aliases, Manifest, Requirements,
    compare::{self, Flow},
};
use crate::{base::Gather, protocol::List};

/// What [`Server::check_manifest`](crate::Server::check_manifest) found. Each change is a sentence
/// for people, which names the item and the place in it. `Display` shows them all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use = "a check fails nothing until it is asked: call `assert_compatible`"]
pub struct ManifestCheck {
    breaking: Vec<String>,
    harmless: Vec<String>,
}

impl ManifestCheck {
    /// The changes that could make a client fail which worked with the saved server.
    pub fn breaking(&self) -> &[String] {
        &self.breaking
    }

    /// The other changes.
    pub fn harmless(&self) -> &[String] {
        &self.harmless
    }

    /// Fails a test if a change would break a client.
    ///
    /// # Panics
    ///
    /// If there is a breaking change. The message lists every change.
    #[track_caller]
    pub fn assert_compatible(&self) {
        assert!(self.breaking.is_empty(), "the server breaks its saved manifest:\n{self}");
    }

    pub(super) fn between(old: &Manifest, new: &Manifest) -> Self {
        let mut check = Self::default();
        for list in List::ALL {
            let (before, after) = (old.to_compare(list), new.to_compare(list));
            let mut added: BTreeSet<_> =
                after.keys().filter(|key| !before.contains_key(*key)).gather();
            for (key, entry) in &before {
                let mut item = ItemCheck { check: &mut check, list, key };
                let is_heir = |name: &str| match list {
                    List::Templates => extends(name, key),
                    List::Tools | List::Prompts => new
                        .aliases(list, name)
                        .is_some_and(|it| it.of_item.iter().any(|alias| alias == key)),
                    List::Resources | List::Events => false,
                };
                let heir = || after.iter().find(|(name, _)| is_heir(name));
                let Some((new_key, new_entry)) = after.get_key_value(key).or_else(heir) else {
                    item.note(true, "removed");
                    continue;
                };
                added.remove(new_key);
                item.members(
                    entry,
                    new_entry,
                    new.aliases(list, new_key).unwrap_or(&Aliases::default()),
                );
                item.requirements(&old.requirements(list, key), &new.requirements(list, new_key));
            }
            for key in added {
                ItemCheck { check: &mut check, list, key }.note(false, "added");
            }
        }
        let removed = old.skills.difference(&new.skills);
        let added = new.skills.difference(&old.skills);
        check.breaking.extend(removed.map(|uri| format!("skill `{uri}`: removed")));
        check.harmless.extend(added.map(|uri| format!("skill `{uri}`: added")));
        check
    }
}

impl fmt::Display for ManifestCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let breaking = self.breaking.iter().map(|change| format!("breaking: {change}"));
        let harmless = self.harmless.iter().map(|change| format!("harmless: {change}"));
        let lines: Vec<_> = breaking.chain(harmless).collect();
        if lines.is_empty() { f.write_str("no changes") } else { f.write_str(&lines.join("\n")) }
    }
}

/// Whether the template `new` is `old` with more query variables, which are all optional.
fn extends(new: &str, old: &str) -> bool {
    fn split(template: &str) -> (&str, BTreeSet<&str>) {
        match template.strip_suffix('}').and_then(|open| open.rsplit_once("{?")) {
            Some((path, query)) => (path, query.split(',').gather()),
            None => (template, BTreeSet::new()),
        }
    }

    let (path, query) = split(new);
    let (old_path, old_query) = split(old);
    path == old_path && query.is_superset(&old_query)
}

/// Notes the changes to one item.
struct ItemCheck<'a> {
    check: &'a mut ManifestCheck,
    list: List,
    key: &'a str,
}

impl ItemCheck<'_> {
    fn note(&mut self, is_breaking: bool, change: impl fmt::Display) {
        let noun = match self.list {
            List::Templates => "template".to_owned(),
            list => list.kind().to_string(),
        };
        let line = format!("{noun} `{}`: {change}", self.key);
        let lines = if is_breaking { &mut self.check.breaking } else { &mut self.check.harmless };
        // The variants of a union can share a field, and so a change.
        if !lines.contains(&line) {
            lines.push(line);
        }
    }

    fn members(&mut self, old: &Value, new: &Value, aliases: &Aliases) {
        let names =
            [old, new].into_iter().filter_map(Value::as_object).flat_map(|members| members.keys());
        for name in names.gather::<BTreeSet<_>>() {
            let (old, new) = (&old[name], &new[name]);
            match name.as_str() {
                _ if old == new => {}
                "inputSchema" => self.schema(name, old, &aliases.noted(new), Flow::In),
                "arguments" => {
                    self.schema(name, &as_schema(old), &aliases.noted(&as_schema(new)), Flow::In);
                }
                "outputSchema" if old.is_null() => self.note(false, "structured output was added"),
                "outputSchema" if new.is_null() => self.note(true, "structured output was removed"),
                "outputSchema" => self.schema(name, old, new, Flow::Out),
                "payloadSchema" => self.schema(name, old, new, Flow::Logged),
                "mimeType" => self.note(!old.is_null(), compare::changed(name, old, new)),
                _ => self.note(false, compare::changed(name, old, new)),
            }
        }
    }

    fn schema(&mut self, name: &str, old: &Value, new: &Value, flow: Flow) {
        let findings = compare::schemas(old, new, flow);
        if findings.is_empty() {
            self.note(false, format!("`{name}` is written differently, and means the same"));
        }
        for finding in findings {
            let (whole, part) = match flow {
                Flow::In => ("arguments", "argument"),
                Flow::Out => ("output", "output"),
                Flow::Logged => ("payload", "payload"),
            };
            let path = finding.path.trim_start_matches('.');
            let place = if path.is_empty() { whole.to_owned() } else { format!("{part} `{path}`") };
            self.note(finding.is_breaking, format!("{place}: {}", finding.change));
        }
    }

    fn requirements(&mut self, old: &Requirements, new: &Requirements) {
        for (noun, old, new) in [
            ("scope", &old.scopes, &new.scopes),
            ("client capability", &old.capabilities, &new.capabilities),
        ] {
            for name in new.difference(old) {
                self.note(true, format!("now needs the {noun} `{name}`"));
            }
            for name in old.difference(new) {
                self.note(false, format!("no longer needs the {noun} `{name}`"));
            }
        }
    }
}

/// A prompt's list of arguments, in the form of a tool's.
fn as_schema(arguments: &Value) -> Value {
    let mut properties = json!({});
    let mut required = Vec::new();
    for argument in arguments.as_array().into_iter().flatten() {
        let name = argument["name"].as_str().unwrap_or_default();
        properties[name] = json!({ "type": "string", "description": argument["description"] });
        required.extend((argument["required"] == true).then_some(name));
    }
    json!({ "type": "object", "properties": properties, "required": required })
}
