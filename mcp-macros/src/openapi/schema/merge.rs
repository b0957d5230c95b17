//! `allOf`, `oneOf` and `anyOf`.

use std::mem::take;

use super::{Json, Others, Schema, Stop, Types};

/// How many more schemas may be made. References and unions both multiply.
pub(super) struct Budget(pub(super) usize);

impl Budget {
    pub(super) fn spend(&mut self, schemas: usize) -> Result<(), Stop> {
        self.0 = self.0.checked_sub(schemas).ok_or(Stop::TooLarge)?;
        Ok(())
    }
}

impl Schema {
    /// The values that fit any of `variants`. That `oneOf` wants exactly one is left to the API.
    pub(in crate::openapi) fn union(variants: Vec<Self>) -> Self {
        let types = variants.iter().fold(Types::NONE, |types, variant| types | variant.types);
        let mut branches = Vec::new();
        for mut variant in variants {
            variant.types = variant.types.but_null();
            let inner = if variant.is_union() { variant.branches } else { vec![variant] };
            for branch in inner {
                if branch.types != Types::NONE && !branches.contains(&branch) {
                    branches.push(branch);
                }
            }
        }
        if branches.len() > 1 && branches.iter().any(Self::is_any) {
            return Self::of(types);
        }
        match <[Self; 1]>::try_from(branches) {
            Ok([only]) => Self { types, ..only },
            Err(branches) => Self { branches, ..Self::of(types) },
        }
    }

    /// Whether the union only says which of the fields of `outer` go together.
    pub(super) fn only_combines_fields_of(&self, outer: &Self) -> bool {
        let adds_nothing = |branch: &Self| {
            let names = branch.fields.iter().map(|(name, _)| name).chain(&branch.required);
            let is_listed = |name: &String| outer.field(name).is_some();
            branch.types.has(Types::OBJECT) && names.into_iter().all(is_listed)
        };
        !outer.fields.is_empty() && self.is_union() && self.branches.iter().all(adds_nothing)
    }

    /// The values that fit both. Where both have words or a default, those of `self` stay.
    pub(super) fn and(mut self, mut other: Self, budget: &mut Budget) -> Result<Self, Stop> {
        let either = |own: &mut String, other: &mut String| {
            let (own, other) = (take(own), take(other));
            if own.is_empty() { other } else { own }
        };
        let description = either(&mut self.description, &mut other.description);
        let title = either(&mut self.title, &mut other.title);
        let default = self.take_default().or(other.take_default());
        let example = self.example.take().or(other.example.take());
        let notes = [take(&mut self.notes), take(&mut other.notes)].concat();
        let is_read_only = self.is_read_only || other.is_read_only;
        let null = self.types & other.types & Types::NULL;
        let mut both = if self.is_union() || other.is_union() {
            let mut variants = Vec::new();
            let [left, right] =
                [self, other].map(|it| if it.is_union() { it.branches } else { vec![it] });
            for (left, right) in left.iter().flat_map(|l| right.iter().map(move |r| (l, r))) {
                budget.spend(left.count() + right.count())?;
                variants.push(left.clone().and(right.clone(), budget)?);
            }
            Self::union(variants)
        } else {
            self.with_rules_of(other, budget)?
        };
        both.types = both.types.but_null() | null;
        both.is_read_only = is_read_only;
        both.example = example.or(both.example);
        notes.iter().for_each(|note| both.note(note));
        if let Some(default) = default {
            both.take_default();
            both.keywords.push(("default", default));
        }
        for (kept, said) in [(&mut both.description, description), (&mut both.title, title)] {
            if !said.is_empty() {
                *kept = said;
            }
        }
        Ok(both)
    }

    pub(super) fn take_default(&mut self) -> Option<Json> {
        let at = self.keywords.iter().position(|(keyword, _)| *keyword == "default")?;
        Some(self.keywords.remove(at).1)
    }

    fn with_rules_of(mut self, other: Self, budget: &mut Budget) -> Result<Self, Stop> {
        self.types = self.types & other.types;
        self.is_binary |= other.is_binary;
        self.is_encoded |= other.is_encoded;
        self.media_type = self.media_type.or(other.media_type);
        self.choices = match (self.choices, other.choices) {
            (Some(own), Some(other)) => {
                Some(own.into_iter().filter(|it| other.contains(it)).collect())
            }
            (own, other) => own.or(other),
        };
        self.fit_types_to_choices();
        for (keyword, value) in other.keywords {
            match self.keywords.iter_mut().find(|(known, _)| *known == keyword) {
                Some((_, known)) if is_tighter(keyword, &value, known) => *known = value,
                Some(_) => {}
                None => self.keywords.push((keyword, value)),
            }
        }
        for (name, field) in other.fields {
            match self.fields.iter_mut().find(|(known, _)| *known == name) {
                Some((_, known)) => {
                    // Authors write a field again to override it, which JSON Schema cannot do.
                    let both = field.clone().and(known.clone(), budget)?;
                    let is_override =
                        both.types.but_null() == Types::NONE && known.types != Types::NONE;
                    *known = if is_override { field } else { both };
                }
                None => self.fields.push((name, field)),
            }
        }
        for name in other.required {
            if !self.required.contains(&name) {
                self.required.push(name);
            }
        }
        self.others = match (self.others, other.others) {
            (Others::Taken(own), Others::Taken(other)) => {
                Others::Taken(Box::new(own.and(*other, budget)?))
            }
            (taken @ Others::Taken(_), _) | (_, taken @ Others::Taken(_)) => taken,
            (Others::Unsaid, Others::Unsaid) => Others::Unsaid,
            _ => Others::Refused,
        };
        self.items = match (self.items, other.items) {
            (Some(own), Some(other)) => Some(Box::new(own.and(*other, budget)?)),
            (own, other) => own.or(other),
        };
        Ok(self)
    }

    pub(super) fn fit_types_to_choices(&mut self) {
        let Some(choices) = &mut self.choices else { return };
        choices.retain(|choice| self.types.has(Types::of(choice)));
        self.types = self.types & choices.iter().map(Types::of).fold(Types::NULL, |a, b| a | b);
    }
}

fn is_tighter(keyword: &str, new: &Json, known: &Json) -> bool {
    let Some((new, known)) = new.as_f64().zip(known.as_f64()) else { return false };
    if keyword.starts_with("max") || keyword == "exclusiveMaximum" {
        new < known
    } else {
        new > known
    }
}
