//! What an operation takes, and how each argument travels.

use std::collections::HashSet;

use mcp_runtime_core::{
    name::HeaderName,
    openapi::{Place, Style},
};

use super::{
    answers::Answers,
    audit::{Audit, Object},
    body::{self, Body},
    document::{Flaw, Resolver},
    json::Json,
    names,
    operation::Operation,
    parameters::{self, Parameters},
    path::Path,
    schema::{Detail, Reader, Schema, Stop, listed_size, shortened},
    security::Security,
    servers::{Home, Server},
};

/// The most that a tool takes in a list, with room for its name and its hints.
const LARGEST_TOOL: usize = 31_000;
const LONGEST_DESCRIPTION: usize = 4000;

/// Each is tried in turn, until the tool is small enough. Small arguments then get theirs back.
const DETAILS: [Detail; 8] = [
    Detail { depth: 12, text: 2000, choices: 1000 },
    Detail { depth: 6, text: 600, choices: 300 },
    Detail { depth: 4, text: 300, choices: 100 },
    Detail { depth: 3, text: 300, choices: 100 },
    Detail { depth: 2, text: 300, choices: 100 },
    Detail { depth: 1, text: 200, choices: 50 },
    Detail { depth: 0, text: 200, choices: 50 },
    Detail { depth: 0, text: 0, choices: 10 },
];

/// What holds for every operation of a set.
pub(super) struct Context<'a, 'r> {
    pub(super) resolver: &'r Resolver<'a>,
    pub(super) security: Security<'a>,
    pub(super) home: Home,
    /// The parameters that `Upstream` sets.
    pub(super) presets: Vec<String>,
}

pub(super) struct Plan {
    pub(super) description: String,
    pub(super) servers: Vec<Server>,
    pub(super) path: Path,
    pub(super) answers: Answers,
    pub(super) arguments: Vec<Argument>,
    pub(super) presets: Vec<(Place, String)>,
    pub(super) body: Option<Body>,
}

#[derive(Clone)]
#[expect(clippy::struct_excessive_bools, reason = "each is a field of the document")]
pub(super) struct Argument {
    pub(super) name: String,
    /// The document's name, where clients would refuse that.
    pub(super) alias: Option<String>,
    pub(super) key: String,
    pub(super) schema: Schema,
    /// The `schema` as the runtime is given it.
    pub(super) written: Json,
    pub(super) is_required: bool,
    /// Whether an optional body must have it.
    pub(super) is_needed: bool,
    pub(super) place: Place,
    pub(super) style: Style,
    pub(super) explodes: bool,
    pub(super) allows_reserved: bool,
    pub(super) ignores_empty: bool,
    pub(super) shadows_key: bool,
    pub(super) media_types: Vec<String>,
}

impl Argument {
    pub(super) fn new(key: &str, place: Place, schema: Schema, is_required: bool) -> Self {
        Self {
            name: names::of_argument(key),
            alias: None,
            key: key.to_owned(),
            schema,
            written: Json::Null,
            is_required,
            is_needed: false,
            place,
            style: Style::Plain,
            explodes: true,
            allows_reserved: false,
            ignores_empty: false,
            shadows_key: false,
            media_types: Vec::new(),
        }
    }

    /// No less than it takes in a list.
    fn size(&self) -> usize {
        listed_size(&self.written) + 2 * self.name.len() + 8
    }
}

pub(super) fn unservable<T>(why: impl Into<String>) -> Result<T, Stop> {
    Err(Flaw::Unservable(why.into()).into())
}

impl<'a, 'r> Context<'a, 'r> {
    pub(super) fn new<'o>(
        resolver: &'r Resolver<'a>,
        chosen: impl Iterator<Item = &'o Operation<'a>>,
        presets: Vec<String>,
        audit: &mut Audit,
    ) -> Self
    where
        'a: 'o,
    {
        audit.check(Object::Root, resolver.root().json).ok();
        let home = Home::of(resolver.root(), chosen, audit);
        Self { resolver, security: Security::of(resolver, audit), home, presets }
    }
}

impl Plan {
    pub(super) fn new<'a>(
        operation: &Operation<'a>,
        context: &Context<'a, '_>,
        audit: &mut Audit,
    ) -> Result<Self, Flaw> {
        audit.check(Object::PathItem, operation.path_item.json)?;
        audit.check(Object::Operation, operation.node.json)?;
        // A method is a token, as a header's name is.
        if HeaderName::new(&operation.method).is_err() {
            return Err(Flaw::Unservable("its method is not one word".to_owned()));
        }
        let mut too_large = Vec::new();
        for detail in DETAILS {
            match Self::in_detail(operation, context, audit, detail) {
                Ok(mut plan) if plan.size() <= LARGEST_TOOL => {
                    too_large.into_iter().rev().for_each(|fuller| plan.restore(fuller));
                    return Ok(plan);
                }
                Ok(plan) => too_large.push(plan.arguments),
                Err(Stop::TooLarge) => {}
                Err(Stop::Flaw(flaw)) => return Err(flaw),
            }
        }
        Err(Flaw::Unservable("its arguments take more than 32 kB, however they are cut".into()))
    }

    fn in_detail<'a>(
        operation: &Operation<'a>,
        context: &Context<'a, '_>,
        audit: &mut Audit,
        detail: Detail,
    ) -> Result<Self, Stop> {
        let servers = context.home.servers_of(operation, audit)?;
        let declared = parameters::declared(operation, context.resolver, audit)?;
        let in_path = declared.iter().filter(|parameter| parameter.place == "path");
        let path =
            Path::parse(operation.path, &in_path.map(|it| it.key.clone()).collect::<Vec<_>>())?;
        let mut reader = Reader::new(context.resolver, detail, audit);
        let Parameters { mut arguments, presets } =
            parameters::read(operation, &declared, &path, context, &mut reader)?;
        let body = body::read(operation, &declared, &mut reader, &mut arguments)?;
        let answers = Answers::of(operation, &declared, &mut reader);
        settle_names(&mut arguments);
        for argument in &mut arguments {
            argument.written = argument.schema.write(detail);
        }
        let description = description(operation, body.as_ref());
        Ok(Self { description, servers, path, answers, arguments, presets, body })
    }

    /// Takes as many of the `fuller` arguments as there is room for, so that one huge argument does
    /// not cost the others their detail.
    fn restore(&mut self, mut fuller: Vec<Argument>) {
        fuller.sort_by_cached_key(|argument| (!argument.is_required, argument.size()));
        let mut size = self.size();
        for argument in fuller {
            let is_same =
                |it: &&mut Argument| it.name == argument.name && it.place == argument.place;
            let Some(cut) = self.arguments.iter_mut().find(is_same) else { continue };
            let grown = size - cut.size() + argument.size();
            if grown <= LARGEST_TOOL {
                (*cut, size) = (argument, grown);
            }
        }
    }

    fn size(&self) -> usize {
        let description = Json::from(&*self.description).to_string();
        description.len() + self.arguments.iter().map(Argument::size).sum::<usize>()
    }
}

fn description(operation: &Operation<'_>, body: Option<&Body>) -> String {
    const KEYS: [&str; 2] = ["summary", "description"];
    let json = operation.node.json;
    let has_own = KEYS.iter().any(|key| json.find(key).is_some());
    let described = if has_own { json } else { operation.path_item.json };
    let [summary, details] = KEYS.map(|key| described.get(key).text());
    let (summary, details) = (summary.unwrap_or_default(), details.unwrap_or_default());
    let (summary, details) = (summary.trim(), details.trim());
    let text = match (summary, details) {
        ("", "") => operation.route(),
        _ if details.starts_with(summary.trim_end_matches('.')) => details.to_owned(),
        _ => format!("{summary}\n\n{details}"),
    };
    let warning = if json.get("deprecated").is_true() { "Deprecated. " } else { "" };
    let of_body = body.map(|body| &*body.description).filter(|words| !text.contains(words));
    let of_body = of_body.map(|words| format!("\n\n{words}")).unwrap_or_default();
    format!("{warning}{}{of_body}", shortened(&text, LONGEST_DESCRIPTION))
}

/// Where names clash, the body's stays, and each parameter says where it goes.
fn settle_names(arguments: &mut [Argument]) {
    let keys: Vec<_> = arguments.iter().map(|it| (it.key.clone(), it.place)).collect();
    for argument in &mut *arguments {
        let suffix = match argument.place {
            Place::Path => "path",
            Place::Query => "query",
            Place::Header => "header",
            Place::Cookie => "cookie",
            Place::Field | Place::FileName | Place::OtherFields | Place::Body => "",
        };
        let clashes =
            keys.iter().any(|(key, place)| *key == argument.key && *place != argument.place);
        if clashes && !suffix.is_empty() {
            argument.name = names::of_argument(&format!("{}__{suffix}", argument.name));
        } else if argument.name != argument.key
            && !argument.key.is_empty()
            && argument.name == names::of_argument(&argument.key)
        {
            argument.alias = Some(argument.key.clone());
        }
        // The name may be all that says what it is for.
        if !argument.key.is_ascii() {
            argument.schema.note(&format!("The API calls it `{}`.", argument.key));
        }
    }
    // A name that the document has written keeps it from one that was made up.
    let mut by_claim: Vec<_> = arguments.iter_mut().collect();
    by_claim.sort_by_key(|argument| argument.name != argument.key);
    let mut taken = HashSet::new();
    for argument in by_claim {
        argument.name = names::claim(argument.name.clone(), &argument.key, &mut taken);
    }
}
