//! An item's arguments, each with the shape that its values must have.

use std::sync::Arc;

use mcp_runtime_core::{name::HeaderName, rules, wire::Object};
use serde_json::Value;

use super::{
    Definition,
    callback::Completer,
    input_schema::InputSchema,
    parameter::{ArgumentDefault, ArgumentType, Declared, SchemaSource, Source, TypeCheck},
};
use crate::{
    base::{Error, Result},
    protocol::{ItemKind, json},
    request::{MirroredArgument, Requirement},
    schema::{
        HEADER_KEYWORD, Policy, Reading, Recipient, Schemas, Shape, Types, header_type,
        keep_choices, notes,
    },
};

#[derive(Default)]
pub(crate) struct Signature {
    pub(super) recipient: Recipient,
    pub(crate) arguments: Vec<Argument>,
    /// The flattened argument that takes every name that no other has.
    catch_all: Option<usize>,
    /// The names that a flattened type takes and its schema does not show.
    pub(super) hidden_names: Vec<&'static str>,
    /// The arguments that an HTTP client repeats in headers.
    pub(crate) mirrored: Vec<MirroredArgument>,
    /// The properties of an `input_schema`, which a map may take.
    raw_names: Vec<String>,
    #[cfg(feature = "raw-schema")]
    pub(crate) untouched: Option<crate::schema::raw::RawSchema>,
}

pub(crate) struct Argument {
    pub(crate) name: String,
    pub(crate) shape: Arc<Shape>,
    pub(crate) is_required: bool,
    pub(super) default: Option<ArgumentDefault>,
    pub(super) accepts: TypeCheck,
    /// The names of the fields, if the argument is flattened.
    pub(crate) members: Option<Vec<String>>,
    /// Each name that is accepted and not listed, with the listed name that it stands for.
    pub(crate) aliases: Vec<(String, String)>,
    pub(crate) complete: Option<Completer>,
    pub(super) is_path: bool,
    pub(super) is_any_path: bool,
}

impl Signature {
    pub(super) fn new(
        definition: &mut Definition,
        schemas: &mut Schemas,
    ) -> Result<(Self, InputSchema, Vec<Requirement>)> {
        let recipient = match definition.kind {
            ItemKind::Tool if definition.tool.hints.read_only == Some(true) => {
                Recipient::ReadOnlyTool
            }
            ItemKind::Tool => Recipient::Tool,
            ItemKind::Resource => Recipient::UriVariable,
            _ => Recipient::Other,
        };
        let mut signature = Self { recipient, ..Self::default() };
        let mut shown = InputSchema::new(schemas.style(), recipient == Recipient::Tool);
        let mut requirements = Vec::new();
        let is_argument = |declared: &&Declared| matches!(declared.source, Source::Client(_));
        signature.arguments.reserve_exact(definition.parameters.iter().filter(is_argument).count());
        for declared in std::mem::take(&mut definition.parameters) {
            requirements.extend(declared.complete.iter().flat_map(|by| &by.requirements));
            match declared.source {
                Source::Context(requirement) => requirements.push(requirement),
                Source::Client(of_type) => {
                    let name = declared.name.clone();
                    let added = signature.add(declared, of_type, &mut shown, schemas);
                    added.map_err(|why| Error::fault(format!("parameter `{name}`: {why}")))?;
                }
            }
        }
        signature.check_aliases()?;
        shown.definitions =
            schemas.input_definitions(shown.properties.iter().map(|(_, schema)| &**schema));
        for (name, schema) in &shown.properties {
            if schema.get(HEADER_KEYWORD).or_else(|| schema.get("properties")).is_some() {
                signature.find_mirrored(schema, &mut vec![spellings(name, schema)])?;
            }
        }
        if let Some(schema) = definition.descriptor.as_ref().and_then(|it| it.get("inputSchema")) {
            signature.mirrored.clear();
            signature.find_mirrored(schema, &mut Vec::new())?;
            let properties = schema["properties"].as_object().into_iter().flatten();
            signature.raw_names = properties.map(|(name, _)| name.clone()).collect();
        }
        #[cfg(feature = "raw-schema")]
        if let Some(schema) = &definition.tool.input_schema {
            let compiled = crate::schema::raw::RawSchema::compile(schema, "input_schema")
                .map_err(Error::fault)?;
            signature.untouched = Some(compiled);
            let properties = schema["properties"].as_object().into_iter().flatten();
            signature.raw_names = properties.map(|(name, _)| name.clone()).collect();
            signature.mirrored.clear();
            signature.find_mirrored(schema, &mut Vec::new())?;
            for first in signature.mirrored.iter_mut().filter_map(|(path, _)| path.first_mut()) {
                let aliases = signature.arguments.iter().flat_map(|argument| &argument.aliases);
                let aliases =
                    aliases.filter(|(_, name)| *name == first[0]).map(|(alias, _)| alias.clone());
                first.append(&mut aliases.collect());
            }
        }
        Ok((signature, shown, requirements))
    }

    fn add(
        &mut self,
        declared: Declared,
        of_type: ArgumentType,
        input: &mut InputSchema,
        schemas: &mut Schemas,
    ) -> Result<()> {
        let schema = match of_type.schema {
            SchemaSource::Type { id, describe, is_double_option } => {
                schemas.input(id, describe, is_double_option)?
            }
            #[cfg(feature = "openapi")]
            SchemaSource::Json(text) => schemas.described(text, of_type.is_optional)?,
        };
        let mut keywords = constraints(declared.keywords, &schema.shape)?;
        let shape = schemas.constrain(&schema, &keywords)?;
        let mut show = |keyword: &str, value: Value| keywords.insert(keyword.to_owned(), value);
        let mut computed = None;
        let default = match &declared.default {
            Some(ArgumentDefault::Literal(json)) => {
                let verdict =
                    (of_type.accepts)(&mut Reading::new(Policy::PLAIN), Shape::any(), json);
                verdict.map_err(|mismatch| Error::fault(format!("bad default: {mismatch}")))?;
                Some(*json)
            }
            Some(ArgumentDefault::Constant(json)) => json.as_deref(),
            Some(ArgumentDefault::Computed(compute)) => computed.insert(compute()).json.as_deref(),
            None => None,
        };
        if let Some(default) = default.filter(|json| *json != "null") {
            let verdict = Reading::new(Policy::PLAIN).check(&shape, default);
            verdict.map_err(|mismatch| Error::fault(mismatch.describe("default")))?;
            // One that is computed may be a secret, and is stale by the time of a call.
            if !matches!(declared.default, Some(ArgumentDefault::Computed(_))) {
                show("default", json::parse(default)?);
            }
        }
        if declared.description.is_some() {
            let mut description = String::new();
            let replaced = schema.shown.get("description").and_then(Value::as_str);
            keep_choices(&mut description, replaced.unwrap_or_default());
            show("description", description.into());
        }
        if let Some(title) = declared.title {
            show("title", title.into());
        }
        if let Some(header) = declared.header {
            show(HEADER_KEYWORD, header.into());
        }
        let mut shown = schema.shown_with(keywords);
        shown.words = declared.description.unwrap_or_default();
        if !declared.aliases.is_empty() {
            notes::add_aliases(shown.edit(), declared.aliases);
        }

        let is_required = !of_type.is_optional && declared.default.is_none();
        let mut members = None;
        let aliases =
            declared.aliases.iter().map(|alias| ((*alias).to_owned(), declared.name.clone()));
        let mut aliases: Vec<_> = aliases.collect();
        if declared.is_flattened {
            let inlined = schemas.inlined(&schema);
            let names = input.flatten(&declared.name, &inlined, is_required)?;
            if shape.takes_other_keys() && self.catch_all.replace(self.arguments.len()).is_some() {
                return Err(Error::fault("only one flattened parameter can take any name"));
            }
            aliases
                .extend(shape.aliases().map(|(alias, name)| (alias.to_owned(), name.to_owned())));
            // What is an alias in one variant may be a name in another.
            aliases.retain(|(alias, _)| !names.contains(alias));
            self.hidden_names.extend((of_type.field_names)());
            members = Some(names);
        } else {
            input.add(&declared.name, shown, is_required)?;
        }
        self.arguments.push(Argument {
            name: declared.name,
            shape,
            is_required,
            default: declared.default,
            accepts: of_type.accepts,
            members,
            aliases,
            complete: declared.complete,
            is_path: of_type.is_path,
            is_any_path: declared.is_any_path,
        });
        Ok(())
    }

    fn find_mirrored(&mut self, schema: &Value, path: &mut Vec<Vec<String>>) -> Result<()> {
        if let Some(header) = schema.get(HEADER_KEYWORD) {
            let header = HeaderName::new(header.as_str().unwrap_or_default())?;
            if !matches!(header_type(schema).as_deref(), Some("string" | "integer" | "boolean")) {
                let why = "must be on a string, an integer or a boolean";
                return Err(Error::fault(format!("the header `{header}` {why}")));
            }
            let earlier = self.mirrored.iter().map(|(path, header)| {
                (path.iter().map(|names| names[0].as_str()).collect::<Vec<_>>().join("."), header)
            });
            let earlier: Vec<_> = earlier.collect();
            let earlier = earlier.iter().map(|(path, header)| (path.as_str(), header.as_str()));
            rules::check_header_is_free(header.as_str(), earlier)?;
            self.mirrored.push((path.clone(), header));
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            path.push(spellings(name, property));
            self.find_mirrored(property, path)?;
            path.pop();
        }
        Ok(())
    }

    /// The position of the argument that takes `key`.
    pub(crate) fn owner(&self, key: &str) -> Option<usize> {
        let takes = |argument: &Argument| argument.names().iter().any(|name| name == key);
        let has_alias =
            |argument: &Argument| argument.aliases.iter().any(|(alias, _)| alias == key);
        let arguments = || self.arguments.iter();
        arguments().position(takes).or_else(|| arguments().position(has_alias)).or(self.catch_all)
    }

    /// Whether `key` names an argument, and is not merely one that a map would take.
    pub(crate) fn declares(&self, key: &str) -> bool {
        let key = self.listed_name(key);
        self.listed_names().any(|name| name == key)
    }

    pub(super) fn listed_names(&self) -> impl Iterator<Item = &str> {
        self.names().chain(self.raw_names.iter().map(String::as_str))
    }

    /// Whether the handler may get a value for `name` although none was sent.
    pub(crate) fn has_default_for(&self, name: &str) -> bool {
        self.owner(name).map(|at| &self.arguments[at]).is_some_and(|argument| {
            match &argument.default {
                Some(ArgumentDefault::Constant(Some(json))) => json != "null",
                Some(_) => true,
                None => {
                    argument.members.is_some()
                        && argument.is_required
                        && argument.shape.has_default_for(name)
                }
            }
        })
    }

    /// The name that `key` is an alias of, or else `key`.
    pub(crate) fn listed_name<'a>(&'a self, key: &'a str) -> &'a str {
        let mut aliases = self.arguments.iter().flat_map(|argument| &argument.aliases);
        aliases.find(|(alias, _)| alias == key).map_or(key, |(_, name)| name)
    }

    fn check_aliases(&self) -> Result<()> {
        for (at, argument) in self.arguments.iter().enumerate() {
            if let Some((alias, _)) =
                argument.aliases.iter().find(|(alias, _)| self.owner(alias) != Some(at))
            {
                return Err(Error::fault(format!(
                    "two arguments are named `{alias}`, one by an alias: rename one"
                )));
            }
        }
        Ok(())
    }

    /// Whether reading arguments of this many bytes is sure to be over in about a millisecond.
    pub(crate) fn is_quick_to_read(&self, bytes: usize) -> bool {
        #[cfg(feature = "raw-schema")]
        if self.untouched.is_some() {
            return false;
        }
        self.arguments.iter().all(|argument| argument.shape.is_quick_to_read(bytes))
    }

    /// The names that a client may use.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.arguments.iter().flat_map(Argument::names).map(String::as_str)
    }
}

impl Argument {
    /// What completes `name` without a function: the values of an enum or a boolean.
    pub(crate) fn suggestions(&self, name: &str) -> Vec<String> {
        self.shape.suggestions(self.members.is_some().then_some(name))
    }

    pub(crate) fn can_complete(&self) -> bool {
        self.complete.is_some()
            || self.names().iter().any(|name| !self.suggestions(name).is_empty())
    }

    fn names(&self) -> &[String] {
        self.members.as_deref().unwrap_or(std::slice::from_ref(&self.name))
    }
}

/// The listed name of the property that has `schema`, and then its aliases.
fn spellings(name: &str, schema: &Value) -> Vec<String> {
    [vec![name.to_owned()], notes::aliases(schema)].concat()
}

/// The keywords for a value of `shape`, or the reason why it cannot have them.
fn constraints(declared: Object, shape: &Shape) -> Result<Object> {
    let types = shape.types();
    let number = |keys: [&str; 2]| keys.iter().find_map(|key| declared.get(*key)?.as_f64());
    for (low, high) in [
        (number(["minimum"; 2]), number(["maximum", "exclusiveMaximum"])),
        (number(["minLength"; 2]), number(["maxLength"; 2])),
    ] {
        let is_exclusive = declared.contains_key("exclusiveMaximum");
        if let Some((low, high)) = low.zip(high)
            && low
                .partial_cmp(&high)
                .is_some_and(|order| rules::is_empty_range(order, is_exclusive))
        {
            let dots = if is_exclusive { ".." } else { "..=" };
            return Err(rules::empty_range(&format!("{low}{dots}{high}"), is_exclusive).into());
        }
    }
    let mut keywords = Object::new();
    for (keyword, mut value) in declared {
        let is = |wanted| types.is_within(wanted);
        let keyword = match (keyword.as_str(), keyword.strip_suffix("Length")) {
            (_, Some(_)) if is(Types::STRING) => keyword,
            (_, Some(end)) if is(Types::ARRAY) => format!("{end}Items"),
            (_, Some(end)) if is(Types::OBJECT) => format!("{end}Properties"),
            (_, Some(_)) => return Err(Error::fault("`len` needs text, a list or a map")),
            ("pattern", _) if is(Types::STRING) => keyword,
            ("pattern", _) => return Err(Error::fault("`pattern` needs text")),
            _ if !shape.is_numeric() => return Err(Error::fault("`range` needs a number")),
            _ if !value.is_number() => return Err(Error::fault("a bound must be a finite number")),
            // Not every model API knows the exclusive form.
            ("exclusiveMaximum", _) if is(Types::INTEGER) && value.is_i64() => {
                value = value.as_i64().map(|bound| bound.saturating_sub(1)).into();
                "maximum".to_owned()
            }
            _ => keyword,
        };
        keywords.insert(keyword, value);
    }
    Ok(keywords)
}
