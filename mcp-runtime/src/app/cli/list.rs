//! `list`: all that a server offers, for a person to read.

use serde_json::{Value, json, value::RawValue};

use super::{
    command::Options,
    invoke::declare_apps,
    ordered,
    output::{Stdout, on_one_line},
};
use crate::{
    app::{
        Server,
        manifest::{
            self,
            variants::{Conjunction, Variant},
        },
    },
    base::Result,
    client::ClientRequest,
    protocol::{List, json},
    schema::{Types, authors_description},
};

pub(super) async fn run(server: &Server, options: &Options) -> Result<()> {
    let mut output = Stdout::take()?;
    // `call` can ask for a confirmation and stand in for a view, so no tool is to be hidden.
    let mut capabilities = json!({ "elicitation": { "form": {} } });
    declare_apps(&mut capabilities);
    let connection = super::connect(server, capabilities).await?;
    let request = |method| ClientRequest::new(method).with_meta(&options.meta);
    let mut lists = Vec::new();
    for list in List::ALL {
        lists.push((list, connection.pages(request(list.method()), list.member()).await?));
    }
    lists.retain(|(list, entries)| List::CORE.contains(list) || !entries.is_empty());

    let skills = Some(connection.pages(request("skills/list"), "skills").await?)
        .filter(|all| !all.is_empty());
    if options.is_json {
        let mut texts: Vec<_> =
            lists.iter().map(|(list, all)| (list.member(), json::text(all))).collect();
        texts.extend(skills.map(|all| ("skills", json::text(&all))));
        return output.text(&json::object(texts.iter().map(|(key, all)| (*key, all.as_str()))));
    }
    lists.retain(|(_, entries)| !entries.is_empty());
    let sections = lists.iter().map(|(list, entries)| section(*list, entries));
    let sections = sections.chain(skills.as_deref().map(skill_section));
    let sections = sections.collect::<Result<Vec<_>>>()?;
    output.text(&if sections.is_empty() {
        "The server offers nothing.".into()
    } else {
        sections.join("\n\n")
    })
}

pub(super) fn title(list: List) -> &'static str {
    match list {
        List::Tools => "Tools",
        List::Resources => "Resources",
        List::Templates => "Resource templates",
        List::Prompts => "Prompts",
        List::Events => "Events",
    }
}

fn section(list: List, entries: &[Box<RawValue>]) -> Result<String> {
    let mut lines = vec![title(list).to_owned()];
    if list == List::Tools {
        let bytes: usize = entries.iter().map(|entry| entry.get().len()).sum();
        lines[0] = format!("Tools ({bytes} bytes of the model's context)");
    }
    for raw in entries {
        let entry: Value = json::parse(raw.get())?;
        let (mut facts, arguments) = match list {
            List::Tools => {
                (hints(&entry["annotations"]), tool_arguments(raw, &entry["inputSchema"]))
            }
            List::Resources | List::Templates => (resource_facts(&entry), Vec::new()),
            List::Prompts => (Vec::new(), prompt_arguments(&entry["arguments"])),
            List::Events => (delivery(&entry), tool_arguments(raw, &entry["inputSchema"])),
        };
        facts.extend((list == List::Tools).then(|| format!("{} bytes", raw.get().len())));
        let key = manifest::key(list, &entry).unwrap_or_default();
        lines.push(format!("  {key}{}", bracketed(&facts)));
        lines.extend(summary(&entry).map(|summary| format!("      {summary}")));
        let width = arguments.iter().map(|(usage, _)| usage.chars().count()).max().unwrap_or(0);
        let aligned =
            |(usage, about)| format!("      {usage:width$}  {about}").trim_end().to_owned();
        lines.extend(arguments.into_iter().map(aligned));
    }
    Ok(lines.join("\n"))
}

fn skill_section(entries: &[Box<RawValue>]) -> Result<String> {
    let mut lines = vec!["Skills".to_owned()];
    for raw in entries {
        let entry: Value = json::parse(raw.get())?;
        let files = match entry["resources"].as_array().map_or(0, Vec::len) {
            1 => "1 file".to_owned(),
            count => format!("{count} files"),
        };
        lines.push(format!("  {}  [{files}]", entry["uri"].as_str().unwrap_or_default()));
        lines.extend(summary(&entry["frontmatter"]).map(|summary| format!("      {summary}")));
    }
    Ok(lines.join("\n"))
}

fn delivery(event: &Value) -> Vec<String> {
    let modes = event["delivery"].as_array().into_iter().flatten();
    modes.filter_map(Value::as_str).map(String::from).collect()
}

fn bracketed(facts: &[String]) -> String {
    if facts.is_empty() { String::new() } else { format!("  [{}]", facts.join(", ")) }
}

/// The first paragraph of a description.
fn summary(described: &Value) -> Option<String> {
    authors_description(described)?.split("\n\n").next().map(on_one_line)
}

pub(super) fn hints(annotations: &Value) -> Vec<String> {
    let hints = [
        ("readOnlyHint", "read-only"),
        ("destructiveHint", "destructive"),
        ("idempotentHint", "idempotent"),
        ("openWorldHint", "open-world"),
    ];
    let shown = |(key, word): (&str, &str)| {
        Some(if annotations[key].as_bool()? { word.to_owned() } else { format!("not {word}") })
    };
    hints.into_iter().filter_map(shown).collect()
}

pub(super) fn resource_facts(entry: &Value) -> Vec<String> {
    let annotations = &entry["annotations"];
    let roles = |roles: &Vec<Value>| {
        roles.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" and ")
    };
    let facts = [
        entry["mimeType"].as_str().map(String::from),
        entry["size"].as_u64().map(|size| format!("{size} bytes")),
        annotations["audience"].as_array().map(|audience| format!("for {}", roles(audience))),
        annotations["priority"].as_f64().map(|priority| format!("priority {priority}")),
        annotations["lastModified"].as_str().map(|time| format!("modified {time}")),
    ];
    facts.into_iter().flatten().collect()
}

/// How an argument is given, and what it means.
fn argument(name: &str, form: &str, is_required: bool, described: &Value) -> (String, String) {
    let usage = if is_required { format!("{name}={form}") } else { format!("[{name}={form}]") };
    let default = described.get("default").map(|default| format!("(default {default})"));
    (usage, summary(described).into_iter().chain(default).collect::<Vec<_>>().join(" "))
}

fn prompt_arguments(arguments: &Value) -> Vec<(String, String)> {
    let shown = |listed: &Value| {
        argument(
            listed["name"].as_str().unwrap_or_default(),
            "<text>",
            listed["required"] == true,
            listed,
        )
    };
    arguments.as_array().into_iter().flatten().map(shown).collect()
}

fn tool_arguments(entry: &RawValue, schema: &Value) -> Vec<(String, String)> {
    let variants = Conjunction::new(schema).variants().unwrap_or_default();
    let Some(object) = variants.iter().find(|variant| variant.kind == Types::OBJECT) else {
        return Vec::new();
    };
    let shown = |name: String| {
        let form = format!("<{}>", form(&object.keyed("properties", &name)?, true));
        let is_required = object.required().contains(name.as_str());
        Some(argument(&name, &form, is_required, &schema["properties"][&name]))
    };
    ordered::keys_at(entry, &["inputSchema", "properties"]).into_iter().filter_map(shown).collect()
}

/// A type in a few words, such as `integer 1..=100` or `list of red|green`.
pub(super) fn form(schema: &Conjunction<'_>, shows_items: bool) -> String {
    let variants = schema.variants().unwrap_or_default();
    if Types::KINDS.iter().all(|kind| variants.iter().any(|variant| variant.kind == *kind)) {
        return "JSON".to_owned();
    }

    let shown = |variant: &Variant<'_>| {
        let [low, high] = ["minimum", "maximum"].map(|end| variant.schema.all(end).next());
        match (&variant.choices, variant.kind, low.zip(high)) {
            (Some(choices), ..) => {
                choices.iter().copied().map(json::plain).collect::<Vec<_>>().join("|")
            }
            (_, Types::STRING, _) => "text".to_owned(),
            (_, Types::ARRAY, _) if shows_items => {
                format!("list of {}", form(&variant.schema.item(0), false))
            }
            (_, Types::ARRAY, _) => "list".to_owned(),
            (_, kind, Some((low, high))) => format!("{} {low}..={high}", kind.keyword()),
            (_, kind, None) => kind.keyword().to_owned(),
        }
    };
    let mut forms: Vec<_> =
        variants.iter().filter(|variant| variant.kind != Types::NULL).map(shown).collect();
    forms.dedup();
    forms.join("|")
}
