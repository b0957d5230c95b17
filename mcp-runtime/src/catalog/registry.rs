//! The items that a server has now, and what the whole process has chosen of them.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use mcp_runtime_core::invalid::{quoted_list, suggestion};

use super::{Definition, Item, Offers, index::ItemIndex, info::Rule, source::Sources};
use crate::{
    base::{Error, Result, SharedLock, States, excerpt},
    protocol::{ItemKind, List},
    request::{Choice, Principal, Requirement},
    schema::{SchemaStyle, Schemas},
};

/// Acts on the keys that belong to a protocol extension, before a definition is checked.
pub(crate) type ItemHook = Box<dyn Fn(&mut Definition) -> Result<()> + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct CatalogOptions {
    pub(crate) schema_style: SchemaStyle,
    pub(crate) hides_output_schemas: bool,
    /// Whether a caller is shown the items whose scopes they lack.
    pub(crate) shows_scoped_items: bool,
    /// Whether requests need a token, so that no answer may be shared.
    pub(crate) has_verifier: bool,
    /// On a server with OAuth and open items, where each tool says which it is for: what the issuer
    /// puts before a scope.
    pub(crate) security_prefix: Option<String>,
    pub(crate) confirm_fallback: Fallback,
    pub(crate) rules: Vec<Rule>,
}

pub(crate) struct Registry {
    pub(super) items: SharedLock<ItemIndex>,
    pub(super) options: CatalogOptions,
    offers: Offers,
    hooks: Vec<ItemHook>,
    /// Set once the protocol extensions have added theirs.
    pub(super) sources: OnceLock<Sources>,
    /// The author's state, which items may need.
    state: Arc<States>,
}

impl Registry {
    pub(crate) fn new(options: CatalogOptions, hooks: Vec<ItemHook>, state: Arc<States>) -> Self {
        Self {
            items: SharedLock::default(),
            options,
            offers: Offers::default(),
            hooks,
            sources: OnceLock::new(),
            state,
        }
    }

    pub(crate) fn offers(&self) -> &Offers {
        &self.offers
    }

    /// What makes the schemas of new items. Items that are added with one share theirs.
    pub(crate) fn schemas(&self) -> Schemas {
        Schemas::new(self.options.schema_style)
    }

    /// Checks a definition, adds its item, and gives the list that has changed.
    pub(crate) fn add(&self, definition: Definition, schemas: &mut Schemas) -> Result<List> {
        let item = self.check(definition, schemas)?;
        self.offers.add_for(&item);
        self.items.write().insert(item)
    }

    pub(super) fn check(
        &self,
        mut definition: Definition,
        schemas: &mut Schemas,
    ) -> Result<Arc<Item>> {
        let kind = definition.kind;
        let name = definition.name.clone();
        definition.tool.hides_output_schema = self.options.hides_output_schemas;
        if let Some(prefix) =
            self.options.security_prefix.as_ref().filter(|_| kind == ItemKind::Tool)
        {
            definition.declare_security(prefix)?;
        }
        let defined = self.hooks.iter().try_for_each(|hook| hook(&mut definition));
        let item = defined
            .and_then(|()| Item::new(definition, schemas))
            .map_err(|why| Error::fault(format!("{kind} `{name}`: {why}")))?;
        for requirement in &item.requirements {
            if let Requirement::State(id, name) = requirement
                && !self.state.has(*id)
            {
                let problem = "but the server was never given one: add `.state(…)`";
                return Err(Error::fault(format!("{item} takes `State<{name}>`, {problem}")));
            }
        }
        Ok(Arc::new(item))
    }

    /// Checks the links to tools that no macro has seen.
    pub(crate) fn check_links(&self) -> Result<()> {
        let index = self.items.read();
        let is_listed =
            |name: &str| index.get(List::Tools, name).is_some_and(|it| it.name() == name);
        for item in index.items() {
            if let Some(name) = item.links.iter().find(|name| !is_listed(name)) {
                let problem = "which the server does not list: add it, or mend the link";
                return Err(Error::fault(format!("{item} links to the tool `{name}`, {problem}")));
            }
        }
        Ok(())
    }

    /// Narrows the items of the whole process.
    pub(crate) fn choose(&self, choice: Choice) -> Result<()> {
        let mut items = self.items.write();
        items.selection().check(choice.toolsets.as_deref().unwrap_or_default(), |_| true)?;
        items.change_selection().choice.narrow(choice);
        Ok(())
    }

    /// Gives the lists that have changed.
    pub(super) fn switch_toolset(&self, name: &str, is_on: bool) -> Result<Vec<List>> {
        let mut items = self.items.write();
        items.selection().check(&[name.to_owned()], |_| true)?;
        if items.change_selection().toolsets.insert(name.to_owned(), is_on) == Some(is_on) {
            return Ok(Vec::new());
        }
        let is_member = |item: &Arc<Item>| {
            item.toolset.as_deref() == Some(name) && is_chosen(item, &items.selection().choice)
        };
        let has_member = |list: &List| {
            self.is_sourced(list.kind()) || items.of_list(*list).items.values().any(is_member)
        };
        Ok(List::ALL.into_iter().filter(has_member).collect())
    }

    /// Differs whenever a list has other items: a new one has the highest serial number, and without
    /// a new one the list can only be shorter.
    #[allow(dead_code, reason = "only an extension with an index of its own asks")]
    pub(crate) fn version(&self, list: List) -> (Option<u64>, usize) {
        let index = self.items.read();
        let items = &index.of_list(list).items;
        (items.keys().next_back().copied(), items.len())
    }

    pub(crate) fn has_verifier(&self) -> bool {
        self.options.has_verifier
    }

    /// Whether `principal` has no token, on a server that verifies callers.
    pub(crate) fn is_guest(&self, principal: &Principal) -> bool {
        self.options.has_verifier && matches!(principal, Principal::Anonymous)
    }

    pub(crate) fn toolsets(&self) -> Vec<String> {
        self.items.read().selection().toolsets.keys().cloned().collect()
    }

    /// Whether an author's rule may hide any item from any request.
    pub(crate) fn has_rules(&self) -> bool {
        !self.options.rules.is_empty()
    }

    /// The listed name of a tool or a prompt, whoever may see it. It is for the server's telemetry,
    /// and runs none of the author's code.
    pub(crate) fn listed_name(&self, list: List, name: &str) -> Option<String> {
        self.items.read().get(list, name).map(|item| item.name().to_owned())
    }

    /// Every item, for what describes the whole server. A request must use [`Self::view`].
    pub(crate) fn all_items(&self) -> Vec<Arc<Item>> {
        self.items.read().items().cloned().collect()
    }
}

#[derive(Default)]
pub(super) struct Selection {
    /// From the builder, the variables and the flags.
    pub(super) choice: Choice,
    /// Each toolset that an item has had, and whether it is switched on.
    pub(super) toolsets: BTreeMap<String, bool>,
}

impl Selection {
    pub(super) fn note(&mut self, item: &Item) {
        if let Some(name) = item.toolset.as_ref().filter(|name| !self.toolsets.contains_key(*name))
        {
            self.toolsets.insert(name.clone(), true);
        }
    }

    pub(super) fn is_switched_on(&self, item: &Item) -> bool {
        item.toolset.as_ref().is_none_or(|name| self.toolsets.get(name) != Some(&false))
    }

    /// Checks that each name is a toolset's. The error names only those that `may_name` allows.
    pub(super) fn check(&self, names: &[String], may_name: impl Fn(&str) -> bool) -> Result<()> {
        let Some(unknown) = names.iter().find(|name| !self.toolsets.contains_key(*name)) else {
            return Ok(());
        };
        let known = || self.toolsets.keys().map(String::as_str).filter(|name| may_name(name));
        let advice = match known().next() {
            Some(_) => {
                format!(
                    ": the toolsets are {}{}",
                    quoted_list(known()),
                    suggestion(unknown, known())
                )
            }
            None if self.toolsets.is_empty() => ": this server has no toolsets".to_owned(),
            None => String::new(),
        };
        Err(Error::invalid_params(format!("unknown toolset `{}`{advice}", excerpt(unknown))))
    }
}

pub(super) fn is_chosen(item: &Item, choice: &Choice) -> bool {
    (!choice.read_only || item.is_read_only())
        && item.toolset.as_ref().is_none_or(|name| choice.has_toolset(name))
}

/// What a tool with `confirm = "…"` does for a client that cannot ask its user.
///
/// Give it to [`when_cannot_confirm`](crate::ServerBuilder::when_cannot_confirm). A client that can
/// ask is always asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fallback {
    /// The tool is listed, and a call fails with a message that says why.
    #[default]
    Refuse,
    /// The tool is neither listed nor callable.
    Hide,
    /// The tool runs unconfirmed. Choose this only if the client has its user approve each call.
    Proceed,
}
