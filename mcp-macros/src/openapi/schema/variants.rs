//! Discriminators: which subtypes a schema has, and the value of the tag in each.

use std::ptr;

use super::{Json, Others, Reader, Schema, Stop, Types};
use crate::openapi::{
    audit::Object,
    document::{Flaw, Node},
};

pub(super) struct Discriminator<'a> {
    /// The name of the field that tells the variants apart.
    tag: &'a str,
    mapping: Vec<(&'a str, Node<'a>)>,
    /// The variant for any other value, or for none.
    fallback: Option<Node<'a>>,
}

impl Discriminator<'_> {
    pub(super) fn has_no_mapping(&self) -> bool {
        self.mapping.is_empty()
    }
}

impl<'a> Reader<'a, '_> {
    pub(super) fn discriminator(
        &mut self,
        node: Node<'a>,
    ) -> Result<Option<Discriminator<'a>>, Flaw> {
        let written = node.get("discriminator");
        self.audit.check(Object::Discriminator, written.json)?;
        // Swagger 2 has only the name.
        let tag = written.json.as_str().or(written.json.get("propertyName").as_str());
        let Some(tag) = tag else { return Ok(None) };
        let mut target = |to: &'a Json| {
            let found = self.resolver.schema(node, to.as_str()?);
            let ignore = |(Flaw::Dangling(why) | Flaw::Unservable(why))| {
                self.audit.remark(format!("a value of `{tag}` is ignored: {why}"));
            };
            found.map_err(ignore).ok()
        };
        let mapping = written.get("mapping").members();
        let mapping = mapping.filter_map(|(value, to)| Some((value, target(to.json)?))).collect();
        Ok(Some(Discriminator {
            tag,
            mapping,
            fallback: target(written.json.get("defaultMapping")),
        }))
    }

    /// The schemas that a value of `base` may have, where it lists no variants itself.
    pub(super) fn subtypes(&self, base: Node<'a>, by: &Discriminator<'a>) -> Vec<Node<'a>> {
        let mapped = by.mapping.iter().map(|(_, target)| *target).chain(by.fallback);
        let mut all = Vec::<Node<'a>>::new();
        for subtype in mapped.chain(self.resolver.heirs(base)) {
            if !all.iter().any(|known| ptr::eq(known.json, subtype.json)) {
                all.push(subtype);
            }
        }
        all
    }

    /// Gives `schema`, which is that of `variant`, the values of its tag.
    pub(super) fn tag(
        &mut self,
        schema: &mut Schema,
        variant: Node<'a>,
        by: &Discriminator<'a>,
    ) -> Result<(), Stop> {
        let variant = self.resolver.follow(variant)?;
        let is_it = |other: &Node<'a>| {
            self.resolver.follow(*other).is_ok_and(|other| ptr::eq(other.json, variant.json))
        };
        if by.fallback.as_ref().is_some_and(is_it) {
            return Ok(());
        }
        let mapped = by.mapping.iter().filter(|(_, target)| is_it(target)).map(|(value, _)| *value);
        let own = ["x-discriminator-value", "x-ms-discriminator-value"];
        let own = own.iter().filter_map(|key| variant.json.get(key).as_str());
        let values: Vec<_> = mapped.chain(own).collect();
        schema.set_tag(by.tag, &values, self.resolver.name_of(variant));
        Ok(())
    }
}

impl Schema {
    /// The tag has one of the `values`. With none, OpenAPI says that it is the schema's `name`. Many
    /// documents forget their `mapping`, so that is told and not enforced.
    fn set_tag(&mut self, tag: &str, values: &[&str], name: Option<&str>) {
        for branch in &mut self.branches {
            branch.set_tag(tag, values, name);
        }
        if self.is_union() || !self.types.has(Types::OBJECT) || values.is_empty() && name.is_none()
        {
            return;
        }
        if self.fields.is_empty() && self.others == Others::Unsaid {
            self.others = Others::Taken(Box::new(Self::ANY));
        }
        let at = self.fields.iter().position(|(known, _)| known == tag).unwrap_or_else(|| {
            self.fields.insert(0, (tag.to_owned(), Self::of(Types::STRING)));
            0
        });
        // .NET reads a tag only if it comes first.
        self.fields[..=at].rotate_right(1);
        let field = &mut self.fields[0].1;
        // The API cannot tell the variant without it, whatever else the field says.
        field.is_read_only = false;
        if !self.required.iter().any(|known| known == tag) {
            self.required.push(tag.to_owned());
        }
        // A key of the `mapping` is a text, whatever the tag's type.
        let is_text = field.types.has(Types::STRING);
        let read = |value: &&str| match serde_json::from_str::<Json>(value) {
            Ok(json) if !is_text => json.by_value(),
            _ => Json::from(*value),
        };
        let mut fitting: Vec<_> =
            values.iter().chain(name.iter().filter(|_| values.is_empty())).map(read).collect();
        fitting.retain(|it| {
            field.types.has(Types::of(it))
                && field.choices.as_ref().is_none_or(|all| all.contains(it))
        });
        if values.is_empty() && field.choices.is_none() {
            fitting.iter().for_each(|name| field.note(&format!("For this variant: {name}.")));
        } else if !fitting.is_empty() && !field.is_union() {
            field.choices = Some(fitting);
            field.types = field.types.but_null();
            field.fit_types_to_choices();
        }
    }

    /// Makes one object of a union of objects, which requires only what all of them do.
    pub(in crate::openapi) fn join_variants(&mut self) {
        if !self.is_union() || !self.is(Types::OBJECT) {
            return;
        }
        let sets = sets_of_fields(&self.branches, |branch| {
            branch.writable_fields().iter().map(|it| it.0).collect()
        });
        let branches = std::mem::take(&mut self.branches);
        self.required.clone_from(&branches[0].required);
        for branch in branches {
            self.required.retain(|name| branch.required.contains(name));
            if matches!(branch.others, Others::Taken(_)) {
                self.others = branch.others;
            }
            for (name, field) in branch.fields.into_iter().filter(|(_, field)| !field.is_read_only)
            {
                match self.fields.iter_mut().find(|(known, _)| *known == name) {
                    Some((_, known)) => *known = Self::union(vec![known.clone(), field]),
                    None => self.fields.push((name, field)),
                }
            }
        }
        if let Some(sets) = sets {
            self.note(&format!("Give only fields that go together: {sets}."));
        }
    }

    /// Says which fields each of the `variants` requires.
    pub(super) fn note_requirements(&mut self, variants: &[Self]) {
        let sets = sets_of_fields(variants, |it| it.required.iter().map(String::as_str).collect());
        if let Some(sets) = sets {
            self.note(&format!("Requires {sets}."));
        }
    }

    /// Whether the runtime could take a value of the `later` variant for one of this, with a slip in it.
    pub(super) fn may_hide(&self, later: &Self) -> bool {
        let has_other_tag = |(name, own): &(String, Self)| {
            let tags =
                own.choices.as_deref().zip(later.field(name).and_then(|it| it.choices.as_deref()));
            self.required.contains(name)
                && matches!(tags, Some(([own], other)) if !other.contains(own))
        };
        let lists_keys = !self.fields.is_empty() && !matches!(self.others, Others::Taken(_));
        lists_keys && later.types.has(Types::OBJECT) && !self.fields.iter().any(has_other_tag)
    }
}

/// ``(`a`, `b`) or (`c`)``, with some `names` of each variant. `None` if that would say nothing.
fn sets_of_fields(variants: &[Schema], names: impl Fn(&Schema) -> Vec<&str>) -> Option<String> {
    let mut sets: Vec<_> = variants.iter().map(names).collect();
    sets.dedup();
    let is_telling = sets.len() > 1 && sets.iter().all(|set| !set.is_empty());
    let sets: Vec<_> = sets.iter().map(|set| format!("(`{}`)", set.join("`, `"))).collect();
    is_telling.then(|| sets.join(" or "))
}
