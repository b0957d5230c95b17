//! The arguments as middleware and `confirm` see them, before the handler takes the same values.
//!
//! What was sent reads alike every time, so a request keeps only what would not: its computed
//! defaults, and a refusal. A call that nothing looks at keeps nothing.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
    ptr,
};

use mcp_runtime_core::{template::Captured, wire::Object};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Arguments, SentValue};
use crate::{
    base::{Error, Result},
    catalog::{
        Argument,
        parameter::{ArgumentDefault, ComputedDefault},
    },
    protocol::Method,
    request::RequestContext,
    schema::{Policy, Reading, Shape},
};

/// A request's slot. One request may reach several items, or several URIs of one template.
#[derive(Default)]
struct Resolutions(HashMap<Subject, Result<Resolution>>);

#[derive(PartialEq, Eq, Hash)]
struct Subject {
    item_address: usize,
    variables: Vec<Option<Captured>>,
}

/// The JSON of the arguments that a call has computed, by name, for whoever runs it again. It is a
/// request's slot.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct KeptDefaults(BTreeMap<String, String>);

/// A longer value is computed anew, since it would have to travel in every `requestState`.
const LONGEST_KEPT: usize = 4096;

/// By the position of the argument.
#[derive(Default)]
struct Resolution {
    /// The defaults of the arguments that are left out.
    defaults: BTreeMap<usize, ComputedDefault>,
    /// The JSON of each argument whose fields have computed defaults, with those filled in.
    completed: BTreeMap<usize, String>,
}

impl Arguments<'_> {
    /// Has a call keep its computed defaults, for one who will look at its arguments afterwards.
    pub(crate) fn resolve_once(context: &RequestContext) {
        context.exchange().slot::<Resolutions>();
    }

    fn subject(&self) -> Subject {
        let item_address = ptr::from_ref(self.item).addr();
        Subject { item_address, variables: self.captures.values.clone() }
    }

    /// Goes on from what an earlier look at the arguments has settled.
    pub(super) fn adopt_resolved(&mut self) -> Result<()> {
        // The question is put after the handler has been given its values.
        let will_be_shown = self.item.as_tool().is_some_and(|tool| tool.confirm.is_some());
        if will_be_shown || self.context.exchange().used_slot::<Resolutions>().is_some() {
            self.with_resolution(|_, _| Ok(()))?;
        } else if self.may_be_run_again() && self.signature().arguments.iter().any(is_computed) {
            // Serde is left to compute the defaults of fields, since nothing is shown them.
            let resolution = self.resolve(false);
            self.context
                .exchange()
                .slot::<Resolutions>()
                .lock()
                .0
                .insert(self.subject(), resolution);
            self.with_resolution(|_, _| Ok(()))?;
        }
        Ok(())
    }

    fn may_be_run_again(&self) -> bool {
        self.item.outlasts_requests
            && matches!(self.context.exchange().request.method, Method::Invoke(_))
    }

    /// Resolves the arguments, unless that has been done. If `work` fails, the call is refused.
    fn with_resolution<T>(
        &mut self,
        work: impl FnOnce(&mut Self, &Resolution) -> Result<T>,
    ) -> Result<T> {
        let slot = self.context.exchange().slot::<Resolutions>();
        let mut resolutions = slot.lock();
        let kept = resolutions.0.entry(self.subject()).or_insert_with(|| self.resolve(true));
        let resolution = kept.as_ref().map_err(Error::clone)?;
        for (at, json) in &resolution.completed {
            if self.given[*at].as_ref().is_none_or(|sent| !sent.is_resolved) {
                let json = Cow::Owned(json.clone());
                self.given[*at] =
                    Some(SentValue { key: "", json, is_all_null: false, is_resolved: true });
            }
        }
        work(self, resolution).inspect_err(|refusal| *kept = Err(refusal.clone()))
    }

    fn resolve(&mut self, with_fields: bool) -> Result<Resolution> {
        let mut resolution = Resolution::default();
        let exchange = self.context.exchange();
        let kept = self.may_be_run_again().then(|| exchange.used_slot::<KeptDefaults>()).flatten();
        for (at, argument) in self.signature().arguments.iter().enumerate() {
            let earlier = kept.as_ref().and_then(|kept| kept.lock().0.get(&argument.name).cloned());
            if let Some(json) = earlier {
                resolution.completed.insert(at, json);
            } else if with_fields
                && argument.shape.has_computed_defaults()
                && let Some(json) = self.read_with(at, Reading::with_computed_defaults)?
            {
                resolution.completed.insert(at, json);
            } else if let Some(ArgumentDefault::Computed(compute)) = &argument.default
                && self.read_with(at, |_, _, _| Ok(()))?.is_none()
            {
                resolution.defaults.insert(at, compute());
            }
        }
        let defaults =
            resolution.defaults.iter().filter_map(|(at, it)| Some((at, it.json.as_ref()?)));
        for (at, json) in defaults.chain(&resolution.completed) {
            if self.may_be_run_again() && json.len() <= LONGEST_KEPT && json != "null" {
                let name = self.signature().arguments[*at].name.clone();
                exchange.slot::<KeptDefaults>().lock().0.insert(name, json.clone());
            }
        }
        // Whoever reads next has the whole budget, as if nothing had been resolved.
        self.reading = Reading::new(self.reading.policy);
        Ok(resolution)
    }

    /// The default of the argument that was last taken, if it has been computed for this call.
    pub(crate) fn computed_default<T: 'static>(&self) -> Option<T> {
        let slot = self.context.exchange().used_slot::<Resolutions>()?;
        let mut resolutions = slot.lock();
        let resolution = resolutions.0.get_mut(&self.subject())?.as_mut().ok()?;
        let value = resolution.defaults.get_mut(&(self.taken - 1))?.value.take()?;
        value.downcast().ok().map(|value| *value)
    }

    /// Every argument, checked and repaired, with the defaults that have a JSON form.
    pub(crate) fn into_object(mut self) -> Result<Object> {
        self.with_resolution(|arguments, resolution| {
            let mut object = Object::new();
            for (at, argument) in arguments.signature().arguments.iter().enumerate() {
                let default = match &argument.default {
                    Some(ArgumentDefault::Constant(json)) => {
                        json.as_deref().filter(|it| *it != "null")
                    }
                    _ => resolution.defaults.get(&at).and_then(|it| it.json.as_deref()),
                };
                let sent = arguments.read_with(at, Reading::tree)?;
                match sent.or_else(|| default_as_tree(&argument.shape, default?)) {
                    Some(Value::Object(members)) if argument.members.is_some() => {
                        object.extend(members);
                    }
                    Some(value) if argument.members.is_none() => {
                        object.insert(argument.name.clone(), value);
                    }
                    _ => {}
                }
            }
            Ok(object)
        })
    }
}

fn is_computed(argument: &Argument) -> bool {
    matches!(argument.default, Some(ArgumentDefault::Computed(_)))
}

/// In the form that a sent value has, unless the default breaks a rule of its parameter.
fn default_as_tree(shape: &Shape, json: &str) -> Option<Value> {
    let tree = |shape| Reading::new(Policy::PLAIN).tree(shape, json);
    tree(shape).or_else(|_| tree(Shape::any())).ok()
}
