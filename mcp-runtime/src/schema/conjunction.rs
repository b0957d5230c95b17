//! Multiplies out a schema's `$ref`s, `allOf`s and unions, so that only plain keywords are left.

use std::ptr;

use mcp_runtime_core::wire::Object;
use serde_json::Value;

/// What the `$ref`s of a schema point into.
#[derive(Clone, Copy, Debug)]
pub(crate) enum References<'a> {
    /// The `$defs` that schemars keeps apart from its schemas.
    Definitions(&'a Object),
    Document(&'a Value),
}

impl<'a> References<'a> {
    fn target(self, reference: &Value) -> Option<&'a Value> {
        match self {
            Self::Definitions(all) => super::definition(reference, all).map(|(_, target)| target),
            Self::Document(root) => root
                .pointer(&mcp_runtime_core::uri::decode(reference.as_str()?.strip_prefix('#')?)?),
        }
    }
}

/// The values that fit every one of `parts`. With no parts, that is every value.
#[derive(Clone, Debug)]
pub(crate) struct Conjunction<'a> {
    references: References<'a>,
    pub(crate) parts: Vec<&'a Value>,
    /// The variant that was taken of each untagged enum, on the way to this alternative.
    pub(super) untagged_variants: Vec<usize>,
    /// Whether this stands for the `None` of a flattened enum.
    pub(super) is_fallback: bool,
}

impl<'a> Conjunction<'a> {
    /// A whole document.
    pub(crate) fn new(root: &'a Value) -> Self {
        Self::within(References::Document(root), vec![root])
    }

    pub(super) fn within(references: References<'a>, parts: Vec<&'a Value>) -> Self {
        Self { references, parts, untagged_variants: Vec::new(), is_fallback: false }
    }

    /// Other parts of the same document.
    pub(crate) fn of(&self, parts: impl IntoIterator<Item = &'a Value>) -> Self {
        Self::within(self.references, parts.into_iter().collect())
    }

    /// Each value that a part has for `keyword`.
    pub(crate) fn all(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
    }

    /// The values that every `enum` and `const` has, if there is one.
    pub(crate) fn choices(&self) -> Option<Vec<&'a Value>> {
        let enums = self.all("enum").filter_map(Value::as_array).map(Vec::as_slice);
        let lists: Vec<_> = enums.chain(self.all("const").map(std::slice::from_ref)).collect();
        let is_in_all = |choice: &&Value| lists.iter().all(|list| list.contains(choice));
        Some(lists.first()?.iter().filter(is_in_all).collect())
    }

    /// How many items of an array have schemas of their own, as in a tuple.
    pub(crate) fn prefix(&self) -> usize {
        self.all("prefixItems").filter_map(Value::as_array).map(Vec::len).max().unwrap_or(0)
    }

    pub(crate) fn item(&self, index: usize) -> Self {
        let of = |part: &&'a Value| part["prefixItems"].get(index).or(part.get("items"));
        self.of(self.parts.iter().filter_map(of))
    }

    /// One conjunction for each way through the unions, or `None` if there are more than `most`.
    pub(crate) fn alternatives(&self, most: usize) -> Option<Vec<Self>> {
        self.expand_all(self.parts.iter().copied(), &[], most)
    }

    fn expand_all(
        &self,
        schemas: impl Iterator<Item = &'a Value>,
        enclosing: &[&'a Value],
        most: usize,
    ) -> Option<Vec<Self>> {
        let mut found = vec![self.of([])];
        for schema in schemas {
            found = product(&found, &self.expand(schema, enclosing, most)?, most)?;
        }
        Some(found)
    }

    fn expand(&self, schema: &'a Value, enclosing: &[&'a Value], most: usize) -> Option<Vec<Self>> {
        if *schema == false || enclosing.iter().any(|outer| ptr::eq(*outer, schema)) {
            return Some(Vec::new());
        }
        let enclosing = [enclosing, &[schema]].concat();
        let target = self.references.target(&schema["$ref"]);
        let joined = target.into_iter().chain(schema["allOf"].as_array().into_iter().flatten());
        let joined = self.expand_all(joined, &enclosing, most)?;
        let mut found = product(&[self.of([schema])], &joined, most)?;
        // schemars writes `oneOf` for an enum with tags, and `anyOf` for one without.
        for (keyword, is_untagged) in [("oneOf", false), ("anyOf", true)] {
            let Some(variants) = schema[keyword].as_array() else { continue };
            let mut union = Vec::new();
            for (position, variant) in variants.iter().enumerate() {
                for mut alternative in self.expand(variant, &enclosing, most)? {
                    alternative.untagged_variants.extend(is_untagged.then_some(position));
                    alternative.is_fallback |= variant.as_object().is_some_and(Object::is_empty);
                    union.push(alternative);
                }
            }
            found = product(&found, &union, most)?;
        }
        Some(found)
    }
}

fn product<'a>(
    left: &[Conjunction<'a>],
    right: &[Conjunction<'a>],
    most: usize,
) -> Option<Vec<Conjunction<'a>>> {
    let join = |a: &Conjunction<'a>, b: &Conjunction<'a>| Conjunction {
        references: a.references,
        parts: [&a.parts[..], &b.parts].concat(),
        untagged_variants: [&a.untagged_variants[..], &b.untagged_variants].concat(),
        is_fallback: a.is_fallback || b.is_fallback,
    };
    let pairs = left.iter().flat_map(|a| right.iter().map(move |b| join(a, b)));
    (left.len() * right.len() <= most).then(|| pairs.collect())
}
