//! From what a client sent to the values of a function's parameters.
//!
//! This sorts the names into parameters. Each value is then read straight from the message's text.
//! `resolved` shows the values to middleware and `confirm` first. Each attempt costs a model a turn, so
//! a refusal names every bad argument.

pub(super) mod resolved;

use std::{any::TypeId, borrow::Cow, collections::BTreeSet};

use mcp_runtime_core::{
    rules::Address,
    template::{Captures, Place, UriTemplate},
};
use serde::de::DeserializeOwned;

use super::{Item, parameter::ArgumentDefault, signature::Signature, variables};
use crate::{
    base::{Error, Result},
    protocol::{ItemKind, Quirk, json},
    request::RequestContext,
    schema::{Mismatch, Policy, Reading, Recipient, Shape, UnknownKeys},
};

/// The arguments that clients invent for a tool that has none, because their model API refuses an
/// empty schema.
const DUMMY_KEYS: [&str; 4] = ["random_string", "dummy", "_dummy", "_placeholder"];

/// The arguments of one call, which the shim takes in the order of the parameters.
pub struct Arguments<'a> {
    item: &'a Item,
    context: &'a RequestContext,
    captures: &'a Captures,
    reading: Reading,
    given: Vec<Option<SentValue<'a>>>,
    /// How many of the arguments the shim has taken.
    pub(crate) taken: usize,
}

/// One of the ways in which a [`Reading`] goes through a value.
type ReadFn<T> = fn(&mut Reading, &Shape, &str) -> Result<T, Mismatch>;

/// What was sent for one parameter.
#[derive(Clone)]
struct SentValue<'a> {
    /// The name or the alias that it came under.
    key: &'a str,
    /// For a flattened parameter, an object of its members.
    json: Cow<'a, str>,
    is_all_null: bool,
    /// Whether `json` has been repaired, and has the computed defaults of its fields.
    is_resolved: bool,
}

impl<'a> Arguments<'a> {
    /// `captures` are the variables of a resource's URI.
    pub(crate) fn new(
        item: &'a Item,
        context: &'a RequestContext,
        captures: &'a Captures,
        mut policy: Policy,
    ) -> Result<Self> {
        let request = &context.exchange().request;
        // In a prompt or a URI every value is text, so reading 7 from "7" is no repair.
        policy.repairs |= matches!(item.kind(), ItemKind::Resource | ItemKind::Prompt);
        policy.recipient = item.signature.recipient;
        policy.null_gives_default = !policy.null_clears || policy.recipient == Recipient::Tool;
        let mut faults = Faults::default();
        let given = vec![None; item.signature.arguments.len()];
        let mut arguments =
            Self { item, context, captures, reading: Reading::new(policy), given, taken: 0 };
        match item.address() {
            Some(Address::Template(template)) => arguments.take_variables(template, captures)?,
            Some(Address::Fixed(_)) => {}
            None if request.had_encoded_arguments && !policy.repairs => {
                return Err(Error::invalid_params("`arguments` must be an object, not a string"));
            }
            None => {
                #[cfg(feature = "raw-schema")]
                arguments.validate()?;
                for (key, value) in arguments.sent() {
                    if let Err(mismatch) = arguments.assign(key, Cow::Borrowed(value)) {
                        faults.add(mismatch);
                        if faults.is_full() {
                            return Err(arguments.refuse_all(faults, 0));
                        }
                    }
                }
            }
        }
        arguments.find_missing(&mut faults);
        if !faults.is_empty() {
            return Err(arguments.refuse_all(faults, 0));
        }
        arguments.adopt_resolved()?;
        Ok(arguments)
    }

    fn signature(&self) -> &'a Signature {
        &self.item.signature
    }

    /// The names and JSON texts of the arguments, without any that the client has added by mistake.
    fn sent(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let context = self.context;
        let signature = self.signature();
        context.exchange().request.arguments().filter(move |(key, _)| {
            !context.client_has(Quirk::AddsArgument(key)) || signature.declares(key)
        })
    }

    /// Holds the arguments against `input_schema`, which then has the last word on names.
    #[cfg(feature = "raw-schema")]
    fn validate(&mut self) -> Result<()> {
        let signature = self.signature();
        let Some(schema) = &signature.untouched else { return Ok(()) };
        let sent = self.sent();
        let whole = json::object(sent.map(|(key, value)| (signature.listed_name(key), value)));
        schema.check(&whole, &mut self.reading).map_err(|mismatch| self.refuse(&mismatch))?;
        self.reading.policy.unknown_keys = UnknownKeys::LeftToType;
        Ok(())
    }

    fn assign(&mut self, key: &'a str, json: Cow<'a, str>) -> Result<(), Mismatch> {
        let signature = self.signature();
        let Some(at) = signature.owner(key) else { return self.unknown(key) };
        let argument = &signature.arguments[at];
        let is_null = json == "null";
        match &mut self.given[at] {
            slot if argument.members.is_some() => {
                let given = slot.get_or_insert(SentValue {
                    key,
                    json: "{}".into(),
                    is_all_null: true,
                    is_resolved: false,
                });
                let object = given.json.to_mut();
                object.pop();
                let comma = if object.len() > 1 { "," } else { "" };
                object.extend([comma, &json::text(key), ":", &json, "}"]);
                given.is_all_null &= is_null;
            }
            Some(first) if first.key != key || first.json != json => {
                let aliases: Vec<_> = argument.aliases.iter().map(|(alias, _)| alias).collect();
                return Err(Mismatch::given_twice(&argument.name, &aliases));
            }
            slot => *slot = Some(SentValue { key, json, is_all_null: is_null, is_resolved: false }),
        }
        Ok(())
    }

    fn unknown(&self, key: &str) -> Result<(), Mismatch> {
        let signature = self.signature();
        let is_harmless = signature.recipient != Recipient::Tool || DUMMY_KEYS.contains(&key);
        match self.reading.policy.unknown_keys {
            UnknownKeys::Ignored if signature.hidden_names.contains(&key) => {
                Err(Mismatch::hidden_name(key, signature.names()))
            }
            UnknownKeys::Refused if !(self.given.is_empty() && is_harmless) => {
                Err(Mismatch::unknown_key(key, signature.names()))
            }
            UnknownKeys::Refused | UnknownKeys::Ignored | UnknownKeys::LeftToType => Ok(()),
        }
    }

    fn take_variables(&mut self, template: &'a UriTemplate, captures: &'a Captures) -> Result<()> {
        let signature = self.signature();
        if let Some(stray) = &captures.stray {
            self.unknown(stray).map_err(|mismatch| self.refuse(&mismatch))?;
        }
        let mut packed = Vec::new();
        for (position, variable) in template.variables().iter().enumerate() {
            let name = variable.name.as_str();
            let (Some(captured), Some(at)) = (&captures.values[position], signature.owner(name))
            else {
                continue;
            };
            let argument = &signature.arguments[at];
            let wants_list = argument.shape.wants_list(argument.members.is_some().then_some(name));
            let value = variables::value(captured, wants_list, || {
                variables::as_list(template, &captures.uri, position)
            });
            if (variable.place == Place::Path || argument.is_path) && !argument.is_any_path {
                variables::screen(&value).map_err(|mismatch| self.refuse(&mismatch.under(name)))?;
                packed.extend(variables::may_hold_json(&value).then_some((at, name)));
            }
            self.assign(name, Cow::Owned(value.to_string()))
                .map_err(|mismatch| self.refuse(&mismatch))?;
        }
        // A list or a struct may come as JSON, whose strings only show once it is unpacked.
        for (at, name) in packed {
            let Some(value) = self.read_with(at, Reading::tree)? else { continue };
            let is_field = signature.arguments[at].members.is_some();
            let verdict = variables::screen(if is_field { &value[name] } else { &value });
            verdict.map_err(|mismatch| self.refuse(&mismatch.under(name)))?;
        }
        Ok(())
    }

    /// The JSON of the arguments as they were sent, and those of them that go in headers too.
    #[cfg(feature = "mount")]
    pub(crate) fn as_sent(&self) -> (String, &'a [crate::request::MirroredArgument]) {
        (json::object(self.sent()), &self.signature().mirrored)
    }

    pub(crate) fn context(&self) -> &'a RequestContext {
        self.context
    }

    /// The next argument, or `None` if it was left out.
    pub(crate) fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        self.taken += 1;
        self.read_with(self.taken - 1, Reading::read)
    }

    /// The next argument as checked and repaired JSON, or `None` if it was left out.
    #[cfg(feature = "openapi")]
    pub(crate) fn next_json(&mut self) -> Result<Option<String>> {
        self.taken += 1;
        self.read_with(self.taken - 1, Reading::rewrite)
    }

    /// What `read` makes of an argument or its literal default, or `None` if there is neither.
    fn read_with<T>(&mut self, at: usize, read: ReadFn<T>) -> Result<Option<T>> {
        self.try_read(at, read).map_err(|mismatch| self.refuse_from(at, mismatch))
    }

    fn try_read<T>(&mut self, at: usize, read: ReadFn<T>) -> Result<Option<T>, Mismatch> {
        let argument = &self.signature().arguments[at];
        let is_left_out = self.is_left_out(at)?;
        let sent = self.given[at].as_ref().filter(|_| !is_left_out);
        let json = match (sent, &argument.default) {
            (Some(sent), _) => &sent.json,
            (None, Some(ArgumentDefault::Literal(json))) => *json,
            (None, _) if argument.members.is_some() && argument.is_required => "{}",
            (None, _) => return Ok(None),
        };
        let policy = self.reading.policy;
        // A default is the author's own.
        if sent.is_none() || argument.is_any_path {
            self.reading.policy.recipient = Recipient::Other;
        }
        // In a resolved value, `null` is what a default has given.
        self.reading.policy.null_gives_default &= sent.is_none_or(|sent| !sent.is_resolved);
        let value = read(&mut self.reading, &argument.shape, json);
        self.reading.policy = policy;
        value.map(Some)
    }

    /// Whether what was sent is a way to leave the argument out.
    fn is_left_out(&mut self, at: usize) -> Result<bool, Mismatch> {
        let argument = &self.signature().arguments[at];
        let Some(given) = self.given[at].as_ref().filter(|_| !argument.is_required) else {
            return Ok(false);
        };
        match argument.members {
            // This is how a client that must send every field leaves out a flattened `Option`.
            Some(_) => {
                Ok(given.is_all_null && self.reading.check(&argument.shape, &given.json).is_err())
            }
            None => self.reading.is_left_out(&argument.shape, &given.json),
        }
    }

    /// All the arguments as one `T`, for the handler of an item that was made at run time.
    pub(crate) fn whole<T: DeserializeOwned + 'static>(&mut self) -> Result<T> {
        if TypeId::of::<T>() == TypeId::of::<()>() {
            self.check_all()?;
            return self.read_untyped("null");
        }
        if matches!(&self.signature().arguments[..], [only] if only.members.is_some()) {
            return self.next()?.map_or_else(|| self.read_untyped("{}"), Ok);
        }
        let mut members = Vec::new();
        for (at, argument) in self.signature().arguments.iter().enumerate() {
            members
                .extend(self.read_with(at, Reading::rewrite)?.map(|json| (&argument.name, json)));
        }
        let whole = json::object(members.iter().map(|(name, json)| (name.as_str(), json.as_str())));
        drop(members);
        self.read_untyped(&whole)
    }

    fn check_all(&mut self) -> Result<()> {
        (0..self.given.len()).try_for_each(|at| self.read_with(at, Reading::check).map(drop))
    }

    fn read_untyped<T: DeserializeOwned>(&mut self, json: &str) -> Result<T> {
        self.reading.read(Shape::any(), json).map_err(|mismatch| self.refuse(&mismatch))
    }

    fn uri(&self) -> Option<&'a str> {
        self.context
            .exchange()
            .request
            .subject()
            .ok()
            .filter(|_| self.item.kind() == ItemKind::Resource)
    }
}

const MOST_FAULTS: usize = 10;

/// What is wrong with a call: at most one fault for each place.
#[derive(Default)]
struct Faults {
    found: Vec<Mismatch>,
    places: BTreeSet<String>,
}

impl Faults {
    fn add(&mut self, mismatch: Mismatch) {
        if self.places.insert(mismatch.place().to_owned()) {
            self.found.push(mismatch);
        }
    }

    fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// Whether there is no use in looking for more.
    fn is_full(&self) -> bool {
        self.found.len() > MOST_FAULTS || self.found.last().is_some_and(Mismatch::is_over_limit)
    }
}

impl Arguments<'_> {
    /// Adds one fault that names every missing argument, whichever parameter it belongs to.
    fn find_missing(&self, faults: &mut Faults) {
        let arguments = self.signature().arguments.iter().zip(&self.given);
        if !arguments.clone().any(|(argument, given)| argument.is_required && given.is_none()) {
            return;
        }
        let mut missing = Vec::new();
        for (argument, given) in arguments.filter(|(argument, _)| argument.is_required) {
            let json = given.as_ref().map(|given| &*given.json);
            match (&argument.members, json) {
                (None, None) => {
                    missing.push((argument.name.as_str(), argument.shape.expectation()));
                }
                (None, Some(_)) => {}
                (Some(_), json) => {
                    missing.extend(argument.shape.missing_fields(json.unwrap_or("{}")));
                }
            }
        }
        faults.places.extend(missing.iter().map(|(name, _)| (*name).to_owned()));
        faults.found.extend(Mismatch::missing(missing.into_iter()));
    }

    /// The error for the argument that was last taken, which was left out and must not be.
    pub(crate) fn missing(&self) -> Error {
        let at = self.taken - 1;
        let expected = self.signature().arguments[at].shape.expectation();
        self.refuse(&self.locate(at, Mismatch::new(format!("missing; expected {expected}"))))
    }

    /// The error for `mismatch` in the argument at `at`, and for the faults that come after it.
    #[cold]
    fn refuse_from(&mut self, at: usize, mismatch: Mismatch) -> Error {
        let mut faults = Faults::default();
        self.add_faults(at, mismatch, &mut faults);
        self.refuse_all(faults, at + 1)
    }

    /// The error for `faults`, and for those of the arguments from `start` on.
    #[cold]
    fn refuse_all(&mut self, mut faults: Faults, start: usize) -> Error {
        self.reading = Reading::new(self.reading.policy);
        for (at, argument) in self.signature().arguments.iter().enumerate().skip(start) {
            if !faults.is_full()
                && let Err(mismatch) = self.try_read(at, argument.accepts)
            {
                self.add_faults(at, mismatch, &mut faults);
            }
        }
        self.refusal(&faults.found)
    }

    /// Adds the `first` fault of an argument, and those that its schema shows beside it.
    fn add_faults(&mut self, at: usize, first: Mismatch, faults: &mut Faults) {
        let is_inside = !first.place().is_empty();
        faults.add(self.locate(at, first));
        if is_inside && !faults.is_full() {
            let survey = self.try_read(at, |reading, shape, json| {
                Ok(Reading::new(reading.policy).survey(shape, json, MOST_FAULTS + 1))
            });
            for mismatch in survey.ok().flatten().unwrap_or_default() {
                faults.add(self.locate(at, mismatch));
            }
        }
    }

    fn locate(&self, at: usize, mismatch: Mismatch) -> Mismatch {
        let argument = &self.signature().arguments[at];
        if argument.members.is_some() { mismatch } else { mismatch.under(&argument.name) }
    }

    fn refuse(&self, mismatch: &Mismatch) -> Error {
        self.refusal(std::slice::from_ref(mismatch))
    }

    fn refusal(&self, faults: &[Mismatch]) -> Error {
        let noun = if self.uri().is_some() { "URI variable" } else { "argument" };
        let mut lines: Vec<_> =
            faults.iter().take(MOST_FAULTS).map(|it| it.describe(noun)).collect();
        if faults.len() > MOST_FAULTS {
            lines.push(format!("and more: these are the first {MOST_FAULTS}"));
        }
        let error = Error::invalid_params(lines.join("\n"));
        match self.uri() {
            Some(uri) => error.with_data(serde_json::json!({ "uri": uri })),
            None => error,
        }
    }
}
