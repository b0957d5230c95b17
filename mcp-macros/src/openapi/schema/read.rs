//! From a schema as OpenAPI 3.0 or 3.1 writes it to a [`Schema`].

use std::ptr;

use super::{
    Detail, Json, Others, Schema, Types, keywords, merge::Budget, shortened,
    variants::Discriminator,
};
use crate::openapi::{
    audit::{Audit, Object},
    document::{Flaw, Node, Resolver},
};

/// Far more than fit in one tool.
const MOST_SCHEMAS: usize = 20_000;
/// Keeps a long chain of references off the compiler's stack.
const MOST_ENCLOSING: usize = 48;

/// Each may give an object fields that `properties` does not list.
const OPENING: [&str; 5] =
    ["patternProperties", "then", "else", "dependentSchemas", "dependencies"];

pub(in crate::openapi) enum Stop {
    /// Less detail may do.
    TooLarge,
    Flaw(Flaw),
}

impl From<Flaw> for Stop {
    fn from(flaw: Flaw) -> Self {
        Self::Flaw(flaw)
    }
}

/// Reads the schemas of one operation.
pub(in crate::openapi) struct Reader<'a, 'r> {
    pub(in crate::openapi) resolver: &'r Resolver<'a>,
    pub(in crate::openapi) detail: Detail,
    pub(in crate::openapi) audit: &'r mut Audit,
    budget: Budget,
    /// The schemas that are being read, and how many of them describe outer values.
    enclosing: Vec<Node<'a>>,
    outer: usize,
}

impl<'a, 'r> Reader<'a, 'r> {
    pub(in crate::openapi) fn new(
        resolver: &'r Resolver<'a>,
        detail: Detail,
        audit: &'r mut Audit,
    ) -> Self {
        let budget = Budget(MOST_SCHEMAS);
        Self { resolver, detail, audit, budget, enclosing: Vec::new(), outer: 0 }
    }

    /// The schema of a value that has `depth` levels of fields below it.
    pub(in crate::openapi) fn value(
        &mut self,
        node: Node<'a>,
        depth: usize,
    ) -> Result<Schema, Stop> {
        let outer = std::mem::replace(&mut self.outer, self.enclosing.len());
        let schema = self.schema(node, depth);
        self.outer = outer;
        schema
    }

    fn schema(&mut self, node: Node<'a>, depth: usize) -> Result<Schema, Stop> {
        self.budget.spend(1)?;
        if *node.json == Json::Bool(false) {
            return Ok(Schema::of(Types::NONE));
        }
        self.audit.check(Object::Schema, node.json)?;
        self.enclosing.push(node);
        let mut schema = match node.reference() {
            // Before 3.1, the rules beside a `$ref` do not count.
            Some(_) if !self.resolver.is_json_schema() => self.words(node.json),
            _ => self.with_variants(node, depth)?,
        };
        if let Some(reference) = node.reference() {
            let target = self.referred(node, reference, depth)?;
            schema = schema.and(target, &mut self.budget)?;
        }
        self.enclosing.pop();
        // 3.0 ignores it beside a `$ref`, so authors make it a part of its own.
        let is_only_nullable =
            |part: &Json| part.get("nullable").is_true() && part.find("type").is_none();
        if ["nullable", "x-nullable"].iter().any(|keyword| node.json.get(keyword).is_true())
            || node.json.get("allOf").items().iter().any(is_only_nullable)
        {
            schema.types = schema.types | Types::NULL;
        }
        Ok(schema)
    }

    fn referred(
        &mut self,
        from: Node<'a>,
        reference: &'a str,
        depth: usize,
    ) -> Result<Schema, Stop> {
        let target = self.resolver.target(from, reference)?;
        match self.enclosing.iter().rposition(|known| ptr::eq(known.json, target.json)) {
            // A variant that extends the union which lists it.
            Some(at) if at >= self.outer && self.enclosing.len() < MOST_ENCLOSING => {
                self.with_parts(target, depth)
            }
            None if self.enclosing.len() < MOST_ENCLOSING => self.schema(target, depth),
            _ => {
                let name = reference.rsplit(['/', '#']).find(|step| !step.is_empty());
                let name = name.unwrap_or("value");
                let mut nested = Schema::map_of(Schema::ANY);
                nested.types = keywords::types(target.json);
                if target.json.get("nullable").is_true() {
                    nested.types = nested.types | Types::NULL;
                }
                nested.description = format!("A nested {name}, in the same form.");
                Ok(nested)
            }
        }
    }

    fn with_parts(&mut self, node: Node<'a>, depth: usize) -> Result<Schema, Stop> {
        let mut schema = self.own(node, depth)?;
        for part in node.get("allOf").items() {
            let part = self.schema(part, depth)?;
            schema = schema.and(part, &mut self.budget)?;
        }
        Ok(schema)
    }

    fn with_variants(&mut self, node: Node<'a>, depth: usize) -> Result<Schema, Stop> {
        let mut schema = self.with_parts(node, depth)?;
        let lists = [node.get("oneOf"), node.get("anyOf")].map(|it| it.items().collect::<Vec<_>>());
        let mut lists: Vec<_> = lists.into_iter().filter(|list| !list.is_empty()).collect();
        // With no level of fields left, there is no tag.
        let by = if depth > 0 { self.discriminator(node)? } else { None };
        if let Some(by) = &by {
            let listed = lists.iter().flatten().filter_map(|it| self.resolver.follow(*it).ok());
            let subtypes =
                if lists.is_empty() { self.subtypes(node, by) } else { listed.collect() };
            // Those that this is read as a part of.
            let extending = &self.enclosing[self.outer..self.enclosing.len() - 1];
            let as_subtype =
                |outer: &Node<'a>| subtypes.iter().find(|it| ptr::eq(it.json, outer.json));
            if let Some(subtype) = extending.iter().find_map(as_subtype).copied() {
                if self.resolver.heirs(subtype).is_empty() {
                    self.tag(&mut schema, subtype, by)?;
                } else if schema.others == Others::Unsaid {
                    // Its own subtypes have other tags, and more fields.
                    schema.others = Others::Taken(Box::new(Schema::ANY));
                }
                return Ok(schema);
            }
            if lists.is_empty() && !extending.iter().any(|outer| adds_fields(outer.json)) {
                let is_listed = |outer: &Node<'a>| self.lists_beside(*outer, node, &subtypes);
                // With no `mapping` to say otherwise, the base is one of the variants.
                let is_variant = by.has_no_mapping() || extending.iter().any(is_listed);
                return self.any_subtype(schema, node, &subtypes, by, is_variant, depth);
            }
        }
        for list in lists.drain(..) {
            let mut variants = Vec::new();
            for node in list {
                let mut variant = self.schema(node, depth)?;
                if let Some(by) = &by {
                    variant = schema.clone().without_words().and(variant, &mut self.budget)?;
                    self.tag(&mut variant, node, by)?;
                }
                variants.push(variant);
            }
            // Their union is any value, and would say nothing.
            if variants.iter().all(Schema::is_any) {
                schema.note_requirements(&variants);
                if schema.is_any() && node.json.find("properties").is_some() {
                    schema.types = Types::OBJECT;
                }
            }
            let union = Schema::union(variants);
            if by.is_some() {
                schema = self.words(node.json).and(union, &mut self.budget)?;
            } else if !union.only_combines_fields_of(&schema) {
                schema = schema.and(union, &mut self.budget)?;
            } else {
                schema.note_requirements(&union.branches);
                if schema.is_any() {
                    schema.types = union.types;
                }
            }
        }
        Ok(schema)
    }

    /// Whether `union` has `base` as a variant beside one of its `subtypes`, and so for its own sake.
    fn lists_beside(&self, union: Node<'a>, base: Node<'a>, subtypes: &[Node<'a>]) -> bool {
        let has = |wanted: &Node<'a>| {
            let listed = union.get("oneOf").items().chain(union.get("anyOf").items());
            let mut listed = listed.filter_map(|it| self.resolver.follow(it).ok());
            listed.any(|it| ptr::eq(it.json, wanted.json))
        };
        let is_base = |subtype: &Node<'a>| ptr::eq(subtype.json, base.json);
        has(&base) && subtypes.iter().any(has) && !subtypes.iter().any(is_base)
    }

    /// A value of a `base` that has a discriminator, and whose subtypes are elsewhere.
    fn any_subtype(
        &mut self,
        mut base: Schema,
        node: Node<'a>,
        subtypes: &[Node<'a>],
        by: &Discriminator<'a>,
        is_variant: bool,
        depth: usize,
    ) -> Result<Schema, Stop> {
        let mut variants = Vec::new();
        for subtype in subtypes {
            let mut variant = base.clone().without_words();
            if !ptr::eq(subtype.json, node.json) {
                variant = self.schema(*subtype, depth)?.and(variant, &mut self.budget)?;
            }
            self.tag(&mut variant, *subtype, by)?;
            variants.push(variant);
        }
        if !variants.is_empty() {
            variants.extend(is_variant.then(|| base.without_words()));
            return self.words(node.json).and(Schema::union(variants), &mut self.budget);
        }
        if base.others == Others::Unsaid && !base.is_union() {
            base.others = Others::Taken(Box::new(Schema::ANY));
        }
        Ok(base)
    }

    /// What `json` says of a value without ruling any out.
    fn words(&self, json: &Json) -> Schema {
        let text = |key| shortened(&json.get(key).text().unwrap_or_default(), self.detail.text);
        let mut schema = Schema { title: text("title"), ..Schema::ANY };
        schema.description = text("description");
        if json.get("deprecated").is_true() {
            schema.note("Deprecated.");
        }
        schema.is_read_only = json.get("readOnly").is_true();
        schema.keywords.extend(json.find("default").map(|default| ("default", default.by_value())));
        schema.set_example(json.find("example").or(json.get("examples").items().first()));
        schema
    }

    /// The keywords of `node` itself, without its reference, its parts and its variants.
    fn own(&mut self, node: Node<'a>, depth: usize) -> Result<Schema, Stop> {
        let json = node.json;
        let mut schema = self.words(json);
        keywords::add(&mut schema, json, self.detail);
        let named = json.find("type").map_or(&[][..], |it| match it {
            Json::List(names) => names,
            name => std::slice::from_ref(name),
        });
        for name in named.iter().filter(|name| keywords::named_type(name).is_none()) {
            self.audit.remark(format!("`type: {name}` is ignored, as there is no such type"));
        }
        // Beside `prefixItems`, `items` is only about the rest.
        if matches!(json.get("items"), Json::Object(_)) && json.find("prefixItems").is_none() {
            schema.items = Some(Box::new(self.value(node.get("items"), depth)?));
        }
        if let Some(depth) = depth.checked_sub(1) {
            self.add_fields(&mut schema, node, depth)?;
        }
        Ok(schema)
    }

    fn add_fields(
        &mut self,
        schema: &mut Schema,
        node: Node<'a>,
        depth: usize,
    ) -> Result<(), Stop> {
        for (name, field) in self.resolver.follow(node.get("properties"))?.members() {
            // What is never sent need not be followed.
            let is_read_only = field.json.get("readOnly").is_true();
            let value =
                if is_read_only { self.words(field.json) } else { self.value(field, depth)? };
            schema.fields.retain(|(known, _)| known != name);
            schema.fields.push((name.to_owned(), value));
        }
        // Generators also write one name with no list, and a flag on the field as draft 3 did.
        let required = node.json.get("required");
        let single = required.text().filter(|_| required.flag().is_none());
        let flagged =
            node.get("properties").members().filter(|(_, it)| it.json.get("required").is_true());
        let flagged = flagged.map(|(name, _)| name.into());
        for name in required.items().iter().filter_map(Json::text).chain(single).chain(flagged) {
            if !schema.required.iter().any(|known| *known == name) {
                schema.required.push(name.into_owned());
            }
        }
        let others = node.json.find("additionalProperties");
        schema.others = match others.or(node.json.find("unevaluatedProperties")) {
            _ if OPENING.iter().any(|keyword| node.json.find(keyword).is_some()) => {
                Others::Taken(Box::new(Schema::ANY))
            }
            None | Some(Json::Null) => Others::Unsaid,
            Some(others) if others.flag() == Some(false) => Others::Refused,
            Some(others) => Others::Taken(Box::new(self.value(node.at(others), depth)?)),
        };
        Ok(())
    }
}

fn adds_fields(json: &Json) -> bool {
    let mut parts = json.get("allOf").items().iter();
    json.find("properties").is_some() || parts.any(|part| part.find("properties").is_some())
}
