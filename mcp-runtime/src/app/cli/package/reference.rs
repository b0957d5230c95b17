//! `package markdown`: every item and option, for a README. Like the manifest, it is of the whole
//! server, and no handler runs.

use serde_json::{Value, value::RawValue};

use super::{
    OptionInfo, OptionKind,
    markdown::{Inline, Markdown},
};
use crate::{
    app::{
        Server,
        cli::{list, ordered},
        manifest::{self, variants::Conjunction},
    },
    catalog::Item,
    protocol::{List, json},
    schema::{Types, authors_description},
};

/// How deep the fields of fields are shown. A type may hold itself.
const DEPTH: usize = 3;

pub(super) fn of(server: &Server) -> String {
    let info = server.info();
    let mut page = Markdown::default();
    page.heading(1, &Inline::text(info.display_name()));
    page.paragraphs(info.description.as_deref().or(server.package.description).unwrap_or_default());
    page.paragraphs(info.instructions.as_deref().unwrap_or_default());

    let items = server.registry.all_items();
    for list in List::ALL {
        let mut items = items.iter().filter(|item| item.list_and_key().0 == list).peekable();
        if items.peek().is_some() {
            page.heading(2, &Inline::text(list::title(list)));
        }
        items.for_each(|item| add_item(&mut page, list, item));
    }
    add_options(&mut page, server);
    page.finish()
}

fn add_item(page: &mut Markdown, list: List, item: &Item) {
    let listing: &RawValue = json::parse(item.listing()).expect("a listing is JSON");
    let entry: Value = json::parse(listing.get()).expect("a listing is JSON");
    page.heading(3, &Inline::code(manifest::key(list, &entry).unwrap_or_default()));
    page.paragraphs(entry["description"].as_str().unwrap_or_default());

    let mut facts = list::hints(&entry["annotations"]);
    facts.extend(list::resource_facts(&entry));
    if let Some(tool) = item.as_tool() {
        facts.extend(tool.confirm.is_some().then(|| "asks for confirmation".to_owned()));
        facts.extend(tool.task.is_some().then(|| "can run as a task".to_owned()));
    }
    page.list([
        Inline::text(entry["title"].as_str().unwrap_or_default()).labelled("Title"),
        Inline::text(&facts.join(", ")),
        codes(&item.toolset).labelled("Toolset"),
        codes(&item.scopes).labelled("Scopes"),
    ]);

    add_fields(page, "Argument", listing, &entry, "inputSchema");
    add_fields(page, "Result", listing, &entry, "outputSchema");
    add_fields(page, "Payload", listing, &entry, "payloadSchema");
    let of_prompt = entry["arguments"].as_array().into_iter().flatten().map(|argument| {
        let text = |key: &str| argument[key].as_str().unwrap_or_default();
        let required = yes(argument["required"] == true);
        [Inline::code(text("name")), required, Inline::text(text("description"))]
    });
    page.table(["Argument", "Required", "Description"], &of_prompt.collect::<Vec<_>>());
}

fn codes(names: impl IntoIterator<Item: ToString>) -> Inline {
    Inline::join(names.into_iter().map(|name| Inline::code(&name.to_string())), ", ")
}

fn yes(holds: bool) -> Inline {
    Inline::text(if holds { "yes" } else { "" })
}

/// The table of the schema that is `member` of an entry.
fn add_fields(
    page: &mut Markdown,
    title: &'static str,
    raw: &RawValue,
    entry: &Value,
    member: &str,
) {
    let order = ordered::keys_at(raw, &[member, "properties"]);
    let mut rows = Vec::new();
    add_rows(&mut rows, &Conjunction::new(&entry[member]), &order, "", DEPTH);
    page.table([title, "Type", "Required", "Default", "Description"], &rows);
}

/// A row for each field of the objects that `schema` admits, alone or in a list.
fn add_rows(
    rows: &mut Vec<[Inline; 5]>,
    schema: &Conjunction<'_>,
    order: &[String],
    path: &str,
    depth: usize,
) {
    let Some(depth) = depth.checked_sub(1) else { return };
    let variants = schema.variants().unwrap_or_default();
    let objects: Vec<_> = variants.iter().filter(|it| it.kind == Types::OBJECT).collect();
    let mut shown = Vec::new();
    for object in &objects {
        let all = object.schema.all("properties").filter_map(Value::as_object).flatten();
        let mut fields: Vec<_> = all.collect();
        fields.sort_by_key(|(name, _)| (order.iter().position(|known| known == *name), *name));
        for (name, written) in fields {
            let Some(field) = object.keyed("properties", name) else { continue };
            let path = format!("{path}{name}");
            let form = list::form(&field, true);
            if shown.contains(&(name, form.clone())) {
                continue;
            }
            rows.push([
                Inline::code(&path),
                Inline::text(&form),
                yes(objects.iter().all(|object| object.required().contains(name.as_str()))),
                codes(written.get("default").filter(|default| !default.is_null())),
                Inline::text(authors_description(written).unwrap_or_default()),
            ]);
            shown.push((name, form));
            add_rows(rows, &field, &[], &format!("{path}."), depth);
            let variants = field.variants().unwrap_or_default();
            if let Some(list) = variants.iter().find(|it| it.kind == Types::ARRAY) {
                add_rows(rows, &list.schema.item(0), &[], &format!("{path}[]."), depth);
            }
        }
    }
}

fn add_options(page: &mut Markdown, server: &Server) {
    let row = |option: &OptionInfo| {
        let value = match option.kind {
            _ if !option.choices.is_empty() => codes(&option.choices),
            OptionKind::Switch => Inline::default(),
            OptionKind::Text => Inline::text("text"),
            OptionKind::Number => Inline::text("number"),
            OptionKind::File => Inline::text("file"),
            OptionKind::Folder => Inline::text("folder"),
            OptionKind::Path => Inline::text("path"),
        };
        let secret = Inline::text(if option.is_secret { "secret" } else { "" });
        [
            Inline::code(&option.flag),
            codes(&option.variable),
            Inline::join([value, secret], ", "),
            yes(option.is_required),
            codes(&option.default),
            Inline::text(option.description.as_deref().unwrap_or_default()),
        ]
    };
    let ours = |flag: &str, variable: Option<&str>, value, about| {
        let none = Inline::default;
        [Inline::code(flag), codes(variable), value, none(), none(), Inline::text(about)]
    };
    let mut rows: Vec<_> = server.author_options.described().iter().map(row).collect();
    if cfg!(feature = "http") {
        let about = "Serve Streamable HTTP at /mcp, in place of stdio";
        rows.push(ours("--http", None, Inline::text("port or address"), about));
    }
    let about = "Offer only the tools that change nothing";
    rows.push(ours("--read-only", Some("MCP_READ_ONLY"), Inline::default(), about));
    let toolsets = server.registry.toolsets();
    if !toolsets.is_empty() {
        let about = "Offer only these toolsets, and the items that have none";
        rows.push(ours("--toolsets", Some("MCP_TOOLSETS"), codes(&toolsets), about));
    }
    page.heading(2, &Inline::text("Options"));
    page.table(["Option", "Variable", "Value", "Required", "Default", "Description"], &rows);
}
