//! A definition that has passed every check.

use std::{
    fmt,
    sync::{Arc, OnceLock},
    time::Duration,
};

use mcp_runtime_core::{
    annotation::Timestamp,
    duration::check_timeout,
    mime_type::MimeType,
    name::{Name, Scope, Toolset, check_argument_name},
    question::Question,
    rules::{self, Address},
    uri::equivalence_key,
    wire::{Annotations, Capability},
};

use super::{
    Definition, Descriptor, Signature, TaskMode,
    callback::{Lister, Subscriber, Timestamper},
    definition::{Modified, ResourceKeys, Shim},
    descriptor::{Hints, KindDescriptor},
    returns::Class,
};
use crate::{
    base::{Error, Result, TypeMap, pool::RunHistory},
    protocol::{Caching, ItemKind, List, json},
    request::Requirement,
    schema::{OutputSchema, Schemas, Types},
};

#[expect(clippy::struct_excessive_bools, reason = "none depends on another")]
pub(crate) struct Item {
    pub(crate) descriptor: Descriptor,
    /// The names that are accepted and not listed.
    pub(crate) aliases: Vec<String>,
    /// The names of the tools that its descriptions link to.
    pub(super) links: Vec<String>,
    pub(crate) toolset: Option<String>,
    pub(crate) scopes: Vec<Scope>,
    /// Whether a guest may use it.
    pub(crate) is_anonymous: bool,
    /// The capabilities without which a client cannot use the item, as a manifest names them.
    pub(crate) client_needs: Vec<&'static str>,
    /// A client that has not declared this is not shown the item, and cannot use it.
    pub(crate) only_for: Option<Capability>,
    pub(crate) is_listed: bool,
    /// Whether its entry in its list was given, and not made from its [`Descriptor`].
    pub(crate) is_described: bool,
    /// Whether a call may go on after its first request, and so may have to be run again.
    pub(super) outlasts_requests: bool,
    pub(crate) slots: TypeMap,
    pub(crate) timeout: Option<Duration>,
    pub(crate) signature: Signature,
    pub(crate) requirements: Vec<Requirement>,
    pub(crate) details: ItemDetails,
    pub(crate) shim: Shim,
    pub(crate) history: Arc<RunHistory>,
    /// The JSON of the descriptor, once a list has needed it.
    listing: OnceLock<Box<str>>,
}

pub(crate) enum ItemDetails {
    Tool(ToolDetails),
    Resource(Box<ResourceDetails>),
    Prompt,
    /// Of a kind that a protocol extension serves.
    Other(ItemKind),
}

pub(crate) struct ToolDetails {
    pub(crate) confirm: Option<Question>,
    pub(crate) task: Option<TaskMode>,
    pub(crate) hints: Hints,
    is_rerunnable: bool,
    /// Whether structured output goes inside `{"result": …}`.
    pub(crate) is_wrapped: bool,
    /// The `output_schema` that no type stands behind.
    #[cfg(feature = "raw-schema")]
    pub(crate) output: Option<Box<crate::schema::raw::RawSchema>>,
}

pub(crate) struct ResourceDetails {
    pub(crate) address: Address,
    /// The type of every read that does not bring its own.
    pub(crate) mime_type: Option<MimeType>,
    pub(crate) is_text: bool,
    pub(crate) annotations: Annotations,
    pub(crate) caching: Caching,
    pub(crate) list: Option<Lister>,
    pub(crate) on_subscribe: Option<Subscriber>,
    pub(crate) last_modified: Option<Timestamper>,
    /// The key of a resource that hides this one wherever it is hidden itself.
    pub(super) parent: Option<String>,
}

/// The list of the resource at `address`, and what no other item in that list may share.
pub(crate) fn list_and_key(address: &Address) -> (List, String) {
    match address {
        Address::Fixed(uri) => (List::Resources, equivalence_key(uri.as_str())),
        Address::Template(template) => (List::Templates, template.shape()),
    }
}

impl Item {
    pub(super) fn new(mut definition: Definition, schemas: &mut Schemas) -> Result<Self> {
        if definition.kind != ItemKind::Resource || definition.name.trim().is_empty() {
            Name::new(&definition.name)?;
        }
        definition.toolset.as_deref().map(Toolset::new).transpose()?;
        definition.aliases.iter().try_for_each(|alias| Name::new(alias).map(drop))?;
        let scopes = definition.scopes.iter().map(|scope| Scope::new(scope));
        let scopes = scopes.collect::<Result<Vec<_>, _>>()?;
        rules::check_anonymous(definition.is_anonymous, !scopes.is_empty())?;
        let mut links = Vec::new();
        if definition.descriptor.is_none() {
            definition.replace_links(|name| {
                links.push(name.to_owned());
                format!("`{name}`")
            });
        }
        let (signature, shown, mut requirements) = Signature::new(&mut definition, schemas)?;

        let (details, of_kind) = match definition.kind {
            ItemKind::Tool => {
                let output = match definition.class {
                    Class::Json(describe) => Some(schemas.output(describe)),
                    Class::Text | Class::Other => None,
                };
                let is_wrapped = output.as_ref().is_some_and(|(_, is_wrapped)| *is_wrapped);
                let details = tool(&definition, &signature, is_wrapped)?;
                definition.client_needs.extend(details.confirm.is_some().then_some("elicitation"));
                let declared = definition.tool.output_schema.take().map(OutputSchema::untouched);
                let output = declared.or(output.map(|(schema, _)| schema));
                let output = output.filter(|_| !definition.tool.hides_output_schema);
                (ItemDetails::Tool(details), KindDescriptor::tool(&mut definition, shown, output))
            }
            ItemKind::Resource => {
                let details = resource(&mut definition.resource, definition.class)?;
                rules::check_cache(details.caching.is_public, !scopes.is_empty())?;
                check_variables(&details.address, &signature)?;
                requirements.extend(details.list.iter().flat_map(|list| &list.requirements));
                requirements.extend(details.last_modified.iter().flat_map(|by| &by.requirements));
                let of_kind =
                    KindDescriptor::resource(&details, definition.resource.size, &signature);
                (ItemDetails::Resource(Box::new(details)), of_kind)
            }
            ItemKind::Prompt => (ItemDetails::Prompt, KindDescriptor::prompt(&shown)),
            kind => {
                let keys =
                    definition.other.take().ok_or_else(|| Error::fault("it has no payload"))?;
                let (payload, false) = schemas.output(keys.payload) else {
                    return Err(Error::fault("its payload must be a struct with named fields"));
                };
                (ItemDetails::Other(kind), KindDescriptor::other(keys.members, shown, payload))
            }
        };
        let descriptor = Descriptor::new(&mut definition, of_kind)?;
        let given = definition.descriptor.map(|members| descriptor.relabelled(members));
        let is_described = given.is_some();
        let listing = definition.listing.or_else(|| given.map(|members| json::text(&members)));
        Ok(Self {
            descriptor,
            aliases: definition.aliases,
            links,
            scopes,
            is_anonymous: definition.is_anonymous,
            toolset: definition.toolset,
            client_needs: definition.client_needs,
            only_for: definition.only_for,
            is_listed: definition.is_listed,
            outlasts_requests: requirements.contains(&Requirement::Context)
                || definition.tool.confirm.is_some()
                || definition.tool.task.is_some(),
            slots: definition.slots,
            timeout: definition.timeout.map(check_timeout).transpose()?,
            signature,
            requirements,
            details,
            shim: definition.shim.ok_or_else(|| Error::fault("it has no handler"))?,
            history: Arc::default(),
            is_described,
            listing: listing.map_or_else(OnceLock::new, |json| json.into_boxed_str().into()),
        })
    }

    pub(crate) fn name(&self) -> &str {
        &self.descriptor.name
    }

    /// The item's JSON in its list.
    pub(crate) fn listing(&self) -> &str {
        self.listing.get_or_init(|| json::text(&self.descriptor).into())
    }

    pub(crate) fn kind(&self) -> ItemKind {
        match self.details {
            ItemDetails::Tool(_) => ItemKind::Tool,
            ItemDetails::Resource(_) => ItemKind::Resource,
            ItemDetails::Prompt => ItemKind::Prompt,
            ItemDetails::Other(kind) => kind,
        }
    }

    pub(crate) fn as_tool(&self) -> Option<&ToolDetails> {
        if let ItemDetails::Tool(details) = &self.details { Some(details) } else { None }
    }

    pub(crate) fn as_resource(&self) -> Option<&ResourceDetails> {
        if let ItemDetails::Resource(details) = &self.details { Some(details) } else { None }
    }

    pub(crate) fn address(&self) -> Option<&Address> {
        self.as_resource().map(|resource| &resource.address)
    }

    /// The item's list, and what no other item in it may share.
    pub(crate) fn list_and_key(&self) -> (List, String) {
        self.address().map_or_else(|| (self.kind().list(), self.name().to_owned()), list_and_key)
    }

    /// Whether a read-only server offers the item.
    pub(crate) fn is_read_only(&self) -> bool {
        self.as_tool().is_none_or(|tool| tool.hints.read_only == Some(true))
    }

    /// Whether a body that has begun may be run again from the top.
    pub(crate) fn is_rerunnable(&self) -> bool {
        self.is_read_only()
            || self
                .as_tool()
                .is_some_and(|tool| tool.is_rerunnable || tool.hints.idempotent == Some(true))
    }

    /// Whether the handler can send messages or watch for cancellation.
    pub(crate) fn holds_context(&self) -> bool {
        self.requirements.contains(&Requirement::Context)
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}`", self.kind(), self.name())
    }
}

fn tool(definition: &Definition, signature: &Signature, is_wrapped: bool) -> Result<ToolDetails> {
    let keys = &definition.tool;
    let Hints { read_only, destructive, .. } = keys.hints;
    rules::check_hints(read_only == Some(true), destructive == Some(true))?;
    signature.listed_names().try_for_each(check_argument_name)?;
    let confirm = keys.confirm.as_deref().map(Question::new).transpose()?;
    let is_unknown =
        |name: &&str| signature.owner(name).is_none() || signature.listed_name(name) != *name;
    if let Some(unknown) = confirm.iter().flat_map(Question::arguments).find(is_unknown) {
        rules::check_placeholder(unknown, &signature.names().collect::<Vec<_>>())?;
    }
    #[cfg(feature = "raw-schema")]
    let output = keys.output_schema.as_ref().map(|schema| {
        crate::schema::raw::RawSchema::compile(schema, "output_schema")
            .map(Box::new)
            .map_err(Error::fault)
    });
    Ok(ToolDetails {
        confirm,
        task: keys.task,
        hints: keys.hints,
        is_rerunnable: keys.is_rerunnable,
        is_wrapped,
        #[cfg(feature = "raw-schema")]
        output: output.transpose()?,
    })
}

fn resource(keys: &mut ResourceKeys, class: Class) -> Result<ResourceDetails> {
    let address = Address::new(&keys.uri)?;
    let mut annotations = Annotations::new();
    if let Some(roles) = keys.audience.take() {
        annotations = annotations.with_audience(roles)?;
    }
    if let Some(priority) = keys.priority {
        annotations = annotations.with_priority(priority)?;
    }
    let mut last_modified = None;
    match keys.last_modified.take() {
        Some(Modified::At(time)) => {
            annotations = annotations.with_last_modified(time.parse::<Timestamp>()?);
        }
        Some(Modified::Ask(function)) => last_modified = Some(function),
        None => {}
    }
    let mime_type = match (&keys.mime_type, class, &address) {
        (Some(declared), ..) => Some(MimeType::new(declared)?),
        (None, Class::Json(_), _) => Some(MimeType::JSON),
        (None, Class::Text, Address::Fixed(uri)) => Some(MimeType::of_text(uri.as_str())),
        _ => None,
    };
    if keys.size.is_some() {
        address.check_size()?;
    }
    Ok(ResourceDetails {
        address,
        mime_type,
        is_text: matches!(class, Class::Text),
        annotations,
        caching: Caching { ttl: keys.ttl, is_public: keys.is_public },
        list: keys.list.take(),
        on_subscribe: keys.on_subscribe.take(),
        parent: keys.parent.take(),
        last_modified,
    })
}

/// Checks that a URI's variables and the arguments are the same.
fn check_variables(address: &Address, signature: &Signature) -> Result<()> {
    let variables = match address {
        Address::Template(template) => template.variables(),
        Address::Fixed(_) => &[],
    };
    for variable in variables {
        let name = &variable.name;
        let problem = match signature.owner(name).map(|at| &signature.arguments[at]) {
            None => "has no parameter",
            Some(argument) if argument.members.is_some() => continue,
            Some(argument) if variable.is_list && !argument.shape.types().meets(Types::ARRAY) => {
                "is a list, so its parameter must be a `Vec`"
            }
            Some(argument) if variable.is_optional() && argument.is_required => {
                "may be left out, so its parameter must be an `Option` or have a default"
            }
            Some(_) => continue,
        };
        return Err(Error::fault(format!("the variable `{name}` {problem}")));
    }
    match signature.names().find(|name| variables.iter().all(|variable| variable.name != *name)) {
        Some(name) => Err(Error::fault(format!("`{name}` is not a variable of the URI"))),
        None => Ok(()),
    }
}
