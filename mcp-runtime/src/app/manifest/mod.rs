//! A server's whole surface as a file, and what has changed since such a file was saved.

mod check;
mod compare;
pub(crate) mod variants;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use mcp_runtime_core::wire::Object;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    app::Server,
    base::{Error, Gather, Result},
    catalog::Item,
    protocol::{ItemKind, List, json},
    schema::notes,
};

pub use check::ManifestCheck;

/// Saved manifests must keep opening, so a change to the format needs a new number, and a way to
/// read the old one.
const FORMAT: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Manifest {
    #[serde(rename = "manifestVersion")]
    format: u64,
    tools: Vec<Value>,
    resources: Vec<Value>,
    resource_templates: Vec<Value>,
    prompts: Vec<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    events: Vec<Value>,
    /// The URI of each skill. Its files are among the resources.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    skills: BTreeSet<String>,
    /// By the member of the item's list, and then by its key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    requirements: BTreeMap<String, BTreeMap<String, Requirements>>,
    /// By tool: each of its schemas that has a rule which its list gives only in words, or tighter.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    enforced: BTreeMap<String, Object>,
    /// The same, by event.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    enforced_of_events: BTreeMap<String, Object>,
    /// Kept like `requirements`. Only a running server knows them, and they are not saved.
    #[serde(skip)]
    aliases: BTreeMap<&'static str, BTreeMap<String, Aliases>>,
}

/// The names that an item accepts and does not list.
#[derive(Default)]
struct Aliases {
    of_item: Vec<String>,
    /// Each alias of an argument, with its name.
    of_arguments: Vec<(String, String)>,
    /// A tool's input schema with the runtime's notes, which have the aliases of nested fields.
    noted_input: Option<Value>,
}

impl Aliases {
    fn of(item: &Item) -> Self {
        Self {
            of_item: item.aliases.clone(),
            of_arguments: item
                .signature
                .arguments
                .iter()
                .flat_map(|it| it.aliases.clone())
                .collect(),
            noted_input: own_schemas(item).map(|(input, _)| input),
        }
    }

    /// The schema of the item's arguments, with every alias noted.
    fn noted(&self, schema: &Value) -> Value {
        let mut schema = self.noted_input.as_ref().unwrap_or(schema).clone();
        for (alias, name) in &self.of_arguments {
            if let Some(argument) = schema.get_mut("properties").and_then(|all| all.get_mut(name)) {
                notes::add_aliases(argument, &[alias]);
            }
        }
        schema
    }
}

/// What a client needs to use an item, which no list tells it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Requirements {
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    scopes: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    capabilities: BTreeSet<String>,
}

impl Requirements {
    fn of(item: &Item) -> Self {
        Self {
            scopes: item.scopes.iter().map(ToString::to_string).gather(),
            capabilities: item.client_needs.iter().copied().map(String::from).gather(),
        }
    }
}

/// What a client knows an entry of `list` by.
pub(crate) fn key(list: List, entry: &Value) -> Option<&str> {
    let member = match list {
        List::Tools | List::Prompts | List::Events => "name",
        List::Resources => "uri",
        List::Templates => "uriTemplate",
    };
    entry[member].as_str()
}

impl Manifest {
    /// No handler runs, so neither a template's instances nor anything else of the moment gets in.
    fn of(server: &Server, mounted: Vec<Arc<Item>>) -> Self {
        let items = [server.registry.all_items(), mounted].concat();
        let mut requirements = BTreeMap::<_, BTreeMap<_, _>>::new();
        let mut enforced = BTreeMap::new();
        let mut enforced_of_events = BTreeMap::new();
        let mut aliases = BTreeMap::<_, BTreeMap<_, _>>::new();
        let [tools, resources, resource_templates, prompts, events] = List::ALL.map(|list| {
            let mut entries = BTreeMap::new();
            for item in items.iter().filter(|item| item.list_and_key().0 == list) {
                let entry = entry(item);
                let needed = Requirements::of(item);
                let key = key(list, &entry).unwrap_or_default().to_owned();
                if needed != Requirements::default() {
                    let of_list = requirements.entry(list.member().to_owned()).or_default();
                    of_list.insert(key.clone(), needed);
                }
                aliases.entry(list.member()).or_default().insert(key.clone(), Aliases::of(item));
                let schemas = enforced_schemas(item, &entry);
                let enforced =
                    if list == List::Events { &mut enforced_of_events } else { &mut enforced };
                enforced.extend((!schemas.is_empty()).then(|| (key.clone(), schemas)));
                entries.insert(key, entry);
            }
            entries.into_values().collect()
        });
        Self {
            format: FORMAT,
            tools,
            resources,
            resource_templates,
            prompts,
            events,
            skills: items.iter().filter_map(|item| skill_uri(item)).map(String::from).gather(),
            requirements,
            enforced,
            enforced_of_events,
            aliases,
        }
    }

    fn parse(text: &str) -> Result<Self> {
        let refuse = |why: String| Error::fault(format!("this is not a saved manifest: {why}"));
        // Some shells begin a redirected file with a byte order mark.
        let whole: Object = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| refuse(error.to_string()))?;
        if let Some(format) = whole.get("manifestVersion").filter(|format| **format != FORMAT) {
            return Err(Error::fault(format!(
                "the manifest has format {format}, and this mcp-runtime reads format {FORMAT}"
            )));
        }
        let this: Self = serde_path_to_error::deserialize(Value::Object(whole))
            .map_err(|e| refuse(e.to_string()))?;
        for list in List::ALL {
            if let Some(at) = this.entries(list).iter().position(|entry| key(list, entry).is_none())
            {
                return Err(refuse(format!("`{}[{at}]` has no name or URI", list.member())));
            }
        }
        Ok(this)
    }

    fn entries(&self, list: List) -> &[Value] {
        match list {
            List::Tools => &self.tools,
            List::Resources => &self.resources,
            List::Templates => &self.resource_templates,
            List::Prompts => &self.prompts,
            List::Events => &self.events,
        }
    }

    /// The entries of `list` by their keys, with the schemas that are enforced.
    fn to_compare(&self, list: List) -> BTreeMap<&str, Value> {
        let keyed =
            self.entries(list).iter().filter_map(|entry| Some((key(list, entry)?, entry.clone())));
        let mut entries: BTreeMap<_, _> = keyed.gather();
        let enforced = match list {
            List::Tools => &self.enforced,
            List::Events => &self.enforced_of_events,
            List::Resources | List::Templates | List::Prompts => return entries,
        };
        for (name, schemas) in enforced {
            if let Some(Value::Object(entry)) = entries.get_mut(name.as_str()) {
                entry.extend(schemas.clone());
            }
        }
        entries
    }

    fn aliases(&self, list: List, key: &str) -> Option<&Aliases> {
        self.aliases.get(list.member())?.get(key)
    }

    fn requirements(&self, list: List, key: &str) -> Requirements {
        self.requirements
            .get(list.member())
            .and_then(|all| all.get(key))
            .cloned()
            .unwrap_or_default()
    }
}

/// The item's URI, if it is the `SKILL.md` of a skill.
#[cfg_attr(not(feature = "skills"), expect(unused_variables))]
fn skill_uri(item: &Item) -> Option<&'static str> {
    #[cfg(feature = "skills")]
    if let Some(file) = crate::features::skills::SkillFile::of(item) {
        return file.frontmatter.map(|_| file.uri);
    }
    None
}

/// Those of an item's schemas that are not enforced as they are `listed`.
fn enforced_schemas(item: &Item, listed: &Value) -> Object {
    let Some((input, output)) = own_schemas(item) else { return Object::new() };
    let differing = |(member, schema): (&str, Option<&Value>)| {
        let mut schema = notes::removed(schema?);
        schema.sort_all_objects();
        (schema != listed[member]).then(|| (member.to_owned(), schema))
    };
    let outgoing = if item.kind() == ItemKind::Event { "payloadSchema" } else { "outputSchema" };
    [("inputSchema", Some(&input)), (outgoing, output)].into_iter().filter_map(differing).gather()
}

/// An item that is described from elsewhere has no schemas but those that it lists.
fn own_schemas(item: &Item) -> Option<(Value, Option<&Value>)> {
    item.descriptor.enforced_schemas().filter(|_| !item.is_described)
}

/// The item as it is listed, but for `lastModified`, which is a fact about its content, and
/// `delivery`, which depends on where the server runs.
fn entry(item: &Item) -> Value {
    let mut entry = if item.is_described {
        json::parse(item.listing())
    } else {
        serde_json::to_value(&item.descriptor)
    }
    .unwrap_or_default();
    if let Some(Value::Object(annotations)) = entry.get_mut("annotations")
        && annotations.remove("lastModified").is_some()
        && annotations.is_empty()
    {
        entry.as_object_mut().map(|members| members.remove("annotations"));
    }
    entry.as_object_mut().map(|members| members.remove("delivery"));
    // Another crate may have turned on `serde_json/preserve_order`.
    entry.sort_all_objects();
    entry
}

impl Server {
    /// Every item as clients are shown it, whatever its scopes. The
    /// JSON is sorted, indented and the same on every run, to be committed beside the code.
    pub fn manifest(&self) -> String {
        self.manifest_with(Vec::new())
    }

    pub(super) fn manifest_with(&self, mounted: Vec<Arc<Item>>) -> String {
        serde_json::to_string_pretty(&Manifest::of(self, mounted)).expect("its keys are strings")
            + "\n"
    }

    /// Says what has changed since `saved` came from [`manifest`](Self::manifest), and which of the
    /// changes would break a client. Fails only if `saved` is not a manifest.
    ///
    /// ```
    /// use mcp_runtime::prelude::*;
    ///
    /// /// Search.
    /// #[tool]
    /// fn search(#[arg(range = 1..=100)] limit: u8) {}
    ///
    /// /// Search.
    /// #[tool(name = "search")]
    /// fn narrower(#[arg(range = 1..=50)] limit: u8) {}
    ///
    /// let saved = server![search].build()?.manifest();
    /// server![search].build()?.check_manifest(&saved)?.assert_compatible();
    ///
    /// let check = server![narrower].build()?.check_manifest(&saved)?;
    /// let found = "tool `search`: argument `limit`: the maximum went from 100 to 50";
    /// assert_eq!(check.breaking(), [found]);
    /// # Ok::<(), mcp_runtime::Error>(())
    /// ```
    pub fn check_manifest(&self, saved: &str) -> Result<ManifestCheck> {
        self.check_manifest_with(saved, Vec::new())
    }

    pub(super) fn check_manifest_with(
        &self,
        saved: &str,
        mounted: Vec<Arc<Item>>,
    ) -> Result<ManifestCheck> {
        Ok(ManifestCheck::between(&Manifest::parse(saved)?, &Manifest::of(self, mounted)))
    }
}
