//! The body of a request.

use mcp_runtime_core::{
    invalid::quoted_list,
    openapi::{BodyFormat, Place, Style},
};

use super::{
    file,
    multipart::{Multipart, Part},
    operation::{Argument, Body},
    request::Call,
    style::{Escape, Pairs, Parameter, blame, joined, refusal},
    value::{self, Value},
};
use crate::{base::Result, protocol::json};

pub(super) struct Payload {
    pub(super) media_type: String,
    pub(super) bytes: Vec<u8>,
}

/// One member of an object body.
struct Field<'a> {
    /// Its own, or the one that holds all that the document does not list.
    argument: &'a Argument,
    key: String,
    json: &'a str,
}

impl Field<'_> {
    fn parameter(&self) -> Parameter<'_> {
        Parameter { key: &self.key, style: self.argument.style, explodes: self.argument.explodes }
    }

    fn is_file(&self) -> bool {
        matches!(self.argument.style, Style::File | Style::TextFile)
    }

    fn holds_file(&self) -> bool {
        self.is_file() && self.json != "null" && !Value::of(self.json).is_ok_and(|it| it.is_empty())
    }

    fn name(&self) -> &str {
        if self.argument.place == Place::Field { self.argument.name } else { &self.key }
    }
}

/// `None` if the body is optional, and nothing of it is given.
pub(super) fn write(body: &Body, call: &Call<'_>) -> Result<Option<Payload>> {
    let whole = |bytes: Vec<u8>| Ok(Some(Payload { media_type: body.media_type.into(), bytes }));
    let mut fields = Vec::new();
    for &(argument, ref json) in call.values {
        match (argument.place, body.format) {
            (Place::Path | Place::Query | Place::Header | Place::Cookie | Place::FileName, _) => {}
            (Place::Body, BodyFormat::Json) => return whole(json.clone().into()),
            (Place::Body, BodyFormat::Text) => return whole(value::text(json).into_owned().into()),
            (Place::Body, BodyFormat::Bytes) => {
                let bytes = file::decode(json).map_err(blame(argument.name))?;
                let media_type = file::media_type(&bytes, "", argument.media_types);
                return Ok(Some(Payload { media_type, bytes }));
            }
            (Place::Field, _) => fields.push(Field { argument, key: argument.key.into(), json }),
            (Place::Body | Place::OtherFields, _) => {
                let members = value::members(json).map_err(blame(argument.name))?.into_iter();
                fields.extend(members.map(|(key, json)| Field { argument, key, json }));
            }
        }
    }
    check_needs(body, &fields, call)?;
    if fields.is_empty() && !body.is_required {
        return Ok(None);
    }
    if let Some(media_type) = body.json_type
        && !fields.iter().any(Field::holds_file)
    {
        return Ok(Some(Payload { media_type: media_type.into(), bytes: as_json(&fields) }));
    }
    // Escaping can make three bytes of one.
    let limit = call.limit.saturating_mul(3);
    let listed = call.operation.arguments.iter().filter(|it| it.place == Place::Field);
    let is_listed = |key: &str| listed.clone().any(|it| it.key == key);
    match body.format {
        BodyFormat::Form => {
            let mut pairs = Pairs::new(Escape::ALL, limit, call.empty);
            for field in &fields {
                pairs.add(field.parameter(), field.json, is_listed).map_err(blame(field.name()))?;
            }
            whole(joined(&pairs.list, "&").into())
        }
        BodyFormat::Multipart => {
            let mut form = Multipart::new(limit);
            for field in &fields {
                // Where JSON would clear a file by `null`, an empty part does.
                let is_cleared = body.json_type.is_some() && field.json == "null";
                if field.is_file() && !is_cleared {
                    add_files(&mut form, field, call)?;
                } else {
                    let pairs = Pairs::new(Escape::NONE, limit, call.empty);
                    add_texts(&mut form, field, pairs, is_listed).map_err(blame(field.name()))?;
                }
            }
            Ok(Some(form.finish()))
        }
        BodyFormat::Json | BodyFormat::Text | BodyFormat::Bytes => whole(as_json(&fields)),
    }
}

fn as_json(fields: &[Field<'_>]) -> Vec<u8> {
    json::object(fields.iter().map(|field| (&*field.key, field.json))).into()
}

fn check_needs(body: &Body, fields: &[Field<'_>], call: &Call<'_>) -> Result<()> {
    let is_file = |field: &Field<'_>, key| field.key == key && field.holds_file();
    for (name, _) in call.given_in(Place::FileName) {
        if !fields.iter().any(|field| is_file(field, name.key)) {
            return Err(blame(name.name)(refusal("names a file that is not given")));
        }
    }
    let is_missing = |name: &&str| fields.iter().all(|field| field.name() != *name);
    let missing = quoted_list(body.needs.iter().copied().filter(is_missing));
    match fields.first() {
        Some(given) if !missing.is_empty() => {
            Err(blame(given.name())(refusal(format!("needs {missing} beside it"))))
        }
        _ => Ok(()),
    }
}

/// The items of a list, or the one value.
fn items(json: &str) -> Result<Vec<&str>> {
    Ok(match Value::of(json)? {
        Value::List(items) => items,
        _ => vec![json],
    })
}

fn add_texts(
    form: &mut Multipart,
    field: &Field<'_>,
    mut pairs: Pairs,
    is_listed: impl Fn(&str) -> bool,
) -> Result<()> {
    let is_json = field.argument.style == Style::Plain
        && items(field.json)?.iter().all(|item| item.starts_with('{'));
    let declared = field.argument.media_types.iter().copied().find(|it| !it.contains('*'));
    let media_type = declared.or(is_json.then_some("application/json"));
    pairs.add(field.parameter(), field.json, is_listed)?;
    for (name, text) in &pairs.list {
        form.add(Part { name, file_name: None, media_type, bytes: text.as_bytes() })?;
    }
    Ok(())
}

fn add_files(form: &mut Multipart, field: &Field<'_>, call: &Call<'_>) -> Result<()> {
    let blame_field = blame(field.name());
    if field.json == "null" {
        return Ok(());
    }
    let files = items(field.json)?;
    if files.is_empty() {
        call.empty.check().map_err(&blame_field)?;
    }
    let names = file_names(field, files.len(), call)?;
    for (at, json) in files.iter().enumerate() {
        let bytes = match field.argument.style {
            Style::TextFile => value::text(json).into_owned().into(),
            _ => file::decode(json).map_err(&blame_field)?,
        };
        let given = names.get(at).cloned();
        let taken = field.argument.media_types;
        let media_type = file::media_type(&bytes, given.as_deref().unwrap_or_default(), taken);
        let name = given.unwrap_or_else(|| {
            let stem = field.key.trim_end_matches("[]").replace('/', "_");
            let stem = if files.len() > 1 { format!("{stem}-{}", at + 1) } else { stem };
            file::default_name(&stem, &bytes, &media_type)
        });
        let part = Part {
            name: &field.key,
            file_name: Some(&name),
            media_type: Some(&media_type),
            bytes: &bytes,
        };
        form.add(part).map_err(&blame_field)?;
    }
    Ok(())
}

/// The names that the client gives the `count` files of a field: all of them, or none.
fn file_names(field: &Field<'_>, count: usize, call: &Call<'_>) -> Result<Vec<String>> {
    let given = call.given_in(Place::FileName).find(|(names, _)| names.key == field.key);
    let Some((argument, json)) = given else { return Ok(Vec::new()) };
    let names: Vec<_> = items(json)?.into_iter().map(|it| value::text(it).into_owned()).collect();
    if names.len() != count {
        let problem = format!("expected one name for each of the {count} files");
        return Err(blame(argument.name)(refusal(problem)));
    }
    names.iter().try_for_each(|name| file::check_name(name)).map_err(blame(argument.name))?;
    Ok(names)
}
