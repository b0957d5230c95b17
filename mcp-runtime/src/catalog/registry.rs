//! The items that a server has now.

use std::sync::{Arc, OnceLock};

use super::{
    Definition, Fallback, Item, Offers, index::ItemIndex, info::Rule, selection::is_chosen,
    source::Sources,
};
use crate::{
    base::{Error, Result, SharedLock, States},
    protocol::List,
    request::{Choice, Requirement},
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
        let (kind, name) = (definition.kind, definition.name.clone());
        definition.tool.hides_output_schema = self.options.hides_output_schemas;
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
