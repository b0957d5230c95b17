//! A document, the files beside it that it refers to, and the way from a `$ref` to its target.

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    ptr,
};

use mcp_runtime_core::{invalid::suggestion, uri::decode};

use super::json::Json;

/// Why an operation does not become an item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    /// The document is wrong.
    Dangling(String),
    /// The document may be right, but asks for something that cannot be done.
    Unservable(String),
}

struct File {
    path: PathBuf,
    /// Or why it cannot be read, which matters only if a chosen operation needs it.
    root: Result<Json, String>,
}

pub(super) struct Document {
    /// The document itself comes first.
    files: Vec<File>,
}

/// A value, and the file that its references are relative to.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    pub(super) json: &'a Json,
    file: usize,
}

impl<'a> Node<'a> {
    pub(super) fn get(self, key: &str) -> Self {
        self.at(self.json.get(key))
    }

    pub(super) fn at(self, json: &'a Json) -> Self {
        Self { json, ..self }
    }

    pub(super) fn items(self) -> impl Iterator<Item = Self> {
        self.json.items().iter().map(move |item| self.at(item))
    }

    pub(super) fn members(self) -> impl Iterator<Item = (&'a str, Self)> + Clone {
        self.json.members().iter().map(move |(key, value)| (key.as_str(), self.at(value)))
    }

    pub(super) fn reference(self) -> Option<&'a str> {
        self.json.get("$ref").as_str()
    }
}

impl Document {
    pub(super) fn open(path: &Path) -> Result<Self, String> {
        let root = read(path)?;
        check_version(&root).map_err(|why| format!("`{}` {why}", name_of(path)))?;
        let mut files = vec![File { path: identity(path), root: Ok(root) }];
        let mut done = 0;
        while let Some(file) = files.get(done) {
            let mut names = Vec::new();
            file.root.iter().for_each(|root| named_files(root, &mut names));
            names.sort_unstable();
            names.dedup();
            let paths: Vec<_> = names.iter().filter_map(|name| beside(&file.path, name)).collect();
            for path in paths {
                if files.iter().all(|known| known.path != path) {
                    files.push(File { root: read(&path), path });
                }
            }
            done += 1;
        }
        Ok(Self { files })
    }

    /// Every file that has been read.
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| &*file.path).filter(|path| path.is_file())
    }

    pub(super) fn name(&self) -> String {
        name_of(&self.files[0].path)
    }

    pub(super) fn resolver(&self) -> Resolver<'_> {
        Resolver { files: &self.files, targets: RefCell::default(), heirs: OnceCell::new() }
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// One spelling for each file, so that files which refer to one another are read once.
fn identity(path: &Path) -> PathBuf {
    let in_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    in_folder().unwrap_or_else(|| path.to_owned())
}

/// The file that a reference in `from` names, unless it is a URL or an absolute path.
fn beside(from: &Path, name: &str) -> Option<PathBuf> {
    let name = decode(name).unwrap_or_else(|| name.to_owned()).replace('\\', "/");
    let is_relative = !name.starts_with('/') && !name.contains(':');
    is_relative.then(|| identity(&from.with_file_name(name)))
}

fn named_files<'a>(json: &'a Json, names: &mut Vec<&'a str>) {
    for item in json.items() {
        named_files(item, names);
    }
    for (key, value) in json.members() {
        match value {
            Json::Text(reference) if key == "$ref" && !reference.starts_with('#') => {
                names.extend(reference.split('#').next());
            }
            Json::Object(_) if key == "discriminator" && value.find("mapping").is_some() => {
                let targets =
                    value.get("mapping").members().iter().filter_map(|(_, to)| to.as_str());
                names.extend(
                    targets.filter(|to| !to.starts_with('#')).filter_map(|to| to.split('#').next()),
                );
            }
            Json::List(_) | Json::Object(_) => named_files(value, names),
            _ => {}
        }
    }
}

fn read(path: &Path) -> Result<Json, String> {
    let name = name_of(path);
    if !path.is_file() {
        return Err(format!("there is no file `{name}`"));
    }
    let bytes = fs::read(path).map_err(|why| format!("cannot read `{name}`: {why}"))?;
    // This goes by a byte order mark if there is one.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let line = text.lines().position(|line| line.contains('\u{fffd}')).unwrap_or(0) + 1;
        return Err(format!("`{name}` is not UTF-8 at line {line}: save it as UTF-8"));
    }
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
        return serde_json::from_str(&text).map_err(|why| format!("`{name}` is not JSON: {why}"));
    }
    let mut options = serde_saphyr::Options::default();
    // The default budget is for small files. What aliases may expand to has a limit of its own.
    options.budget = None;
    // `NO` is Norway, and `007` is no number.
    options.strict_booleans = true;
    options.leading_zero_numbers_as_strings = true;
    options.allow_numeric_underscores = false;
    options.non_finite_float_policy = serde_saphyr::NonFiniteFloatPolicy::AsString;
    options.with_snippet = false;
    serde_saphyr::from_str_with_options(&text, options)
        .map_err(|why| format!("`{name}` is not YAML: {why}"))
}

fn check_version(root: &Json) -> Result<(), String> {
    match root.get("openapi").text() {
        Some(version) if version.split('.').next() == Some("3") => Ok(()),
        Some(version) => Err(format!("is not OpenAPI 3: it says `openapi: {version}`")),
        None if root.get("swagger").text().is_some_and(|it| it.starts_with('2')) => Ok(()),
        None => {
            Err("is not OpenAPI: it has no `openapi: 3.…` or `swagger: 2.0` at its top".to_owned())
        }
    }
}

/// Follows references.
pub(super) struct Resolver<'a> {
    files: &'a [File],
    targets: RefCell<HashMap<(usize, &'a str), Node<'a>>>,
    /// For a schema, the named ones that have it in their `allOf`.
    heirs: OnceCell<HashMap<*const Json, Vec<Node<'a>>>>,
}

impl<'a> Resolver<'a> {
    pub(super) fn root(&self) -> Node<'a> {
        Node { json: self.files[0].root.as_ref().unwrap_or(&Json::Null), file: 0 }
    }

    /// What a `reference` in the file of `from` points to.
    pub(super) fn target(&self, from: Node<'a>, reference: &'a str) -> Result<Node<'a>, Flaw> {
        if let Some(known) = self.targets.borrow().get(&(from.file, reference)) {
            return Ok(*known);
        }
        let dangling = |why: &str| Flaw::Dangling(format!("`$ref: {reference}` is dangling{why}"));
        let (name, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let path = beside(&self.files[from.file].path, name);
        let file = match self.files.iter().position(|file| Some(&file.path) == path.as_ref()) {
            _ if name.is_empty() => from.file,
            Some(file) => file,
            None => {
                return Err(Flaw::Unservable(format!(
                    "`$ref: {reference}` is not followed, as it is no file beside the document"
                )));
            }
        };
        let mut json =
            self.files[file].root.as_ref().map_err(|why| dangling(&format!(": {why}")))?;
        let mut steps = fragment.split('/');
        if let Some(anchor) = steps.next().filter(|anchor| !anchor.is_empty()) {
            json = anchored(json, anchor).ok_or_else(|| dangling(""))?;
        }
        for step in steps {
            let step = decode(step).unwrap_or_else(|| step.to_owned());
            let step = step.replace("~1", "/").replace("~0", "~");
            let keys = json.members().iter().map(|(key, _)| key.as_str());
            let next = json.find(&step).or_else(|| json.items().get(step.parse::<usize>().ok()?));
            json = next.ok_or_else(|| dangling(&suggestion(&step, keys)))?;
        }
        self.targets.borrow_mut().insert((from.file, reference), Node { json, file });
        Ok(Node { json, file })
    }

    /// `node`, or the end of the chain of references that it begins.
    pub(super) fn follow(&self, mut node: Node<'a>) -> Result<Node<'a>, Flaw> {
        let mut passed = Vec::new();
        while let Some(reference) = node.reference() {
            if passed.contains(&ptr::from_ref(node.json)) {
                return Err(Flaw::Dangling(format!("`$ref: {reference}` leads only to itself")));
            }
            passed.push(ptr::from_ref(node.json));
            node = self.target(node, reference)?;
        }
        Ok(node)
    }

    pub(super) fn is_swagger(&self) -> bool {
        self.root().json.find("openapi").is_none()
    }

    /// Whether its schemas are JSON Schema 2020-12, as they are from 3.1.
    pub(super) fn is_json_schema(&self) -> bool {
        let version = self.root().json.get("openapi").text();
        version.is_some_and(|version| version != "3" && !version.starts_with("3.0"))
    }

    /// The document's schemas that have a name.
    fn named_schemas(&self) -> impl Iterator<Item = (&'a str, Node<'a>)> {
        let follow = |node| self.follow(node).unwrap_or(node);
        let schemas = follow(follow(self.root().get("components")).get("schemas"));
        schemas.members().chain(self.root().get("definitions").members())
    }

    /// What a discriminator in the file of `from` maps to: a name, or else a reference.
    pub(super) fn schema(&self, from: Node<'a>, written: &'a str) -> Result<Node<'a>, Flaw> {
        let named = self.named_schemas().find(|(name, _)| *name == written);
        self.follow(named.map_or_else(|| self.target(from, written), |(_, schema)| Ok(schema))?)
    }

    pub(super) fn name_of(&self, schema: Node<'a>) -> Option<&'a str> {
        self.named_schemas().find(|(_, it)| ptr::eq(it.json, schema.json)).map(|(name, _)| name)
    }

    /// The named schemas that extend `base`, directly or through others.
    pub(super) fn heirs(&self, base: Node<'a>) -> Vec<Node<'a>> {
        let direct = self.heirs.get_or_init(|| {
            let mut direct = HashMap::<_, Vec<_>>::new();
            for heir in self.named_schemas().filter_map(|(_, schema)| self.follow(schema).ok()) {
                for part in heir.get("allOf").items().filter_map(|part| self.follow(part).ok()) {
                    direct.entry(ptr::from_ref(part.json)).or_default().push(heir);
                }
            }
            direct
        });
        let mut all = vec![base];
        let mut done = 0;
        while let Some(next) = all.get(done) {
            for heir in direct.get(&ptr::from_ref(next.json)).into_iter().flatten() {
                if !all.iter().any(|known| ptr::eq(known.json, heir.json)) {
                    all.push(*heir);
                }
            }
            done += 1;
        }
        all.split_off(1)
    }
}

/// The schema that has this `$anchor`.
fn anchored<'a>(json: &'a Json, anchor: &str) -> Option<&'a Json> {
    if json.get("$anchor").as_str() == Some(anchor) {
        return Some(json);
    }
    let members = json.members().iter().map(|(_, member)| member);
    members.chain(json.items()).find_map(|inner| anchored(inner, anchor))
}
