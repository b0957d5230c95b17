//! What has changed between two JSON Schemas, at any depth.
//!
//! A change is breaking if whoever receives a value could now be sent one that they do not expect.
//! Where that cannot be told, as with two patterns, it counts as breaking.

use std::{cmp::Ordering, collections::BTreeSet, fmt::Display};

use serde_json::Value;

use super::variants::{Bound, Conjunction, End, Variant, measure};
use crate::{
    base::Gather,
    schema::{Types, authors_description, notes},
};

/// Types that all refer to one another would otherwise be compared along every path between them.
const MOST_STEPS: usize = 100_000;

/// Keywords that refuse values, and are compared whole. Each has the kind that it applies to.
const RULES: &[(&str, Option<Types>)] = &[
    ("pattern", Some(Types::STRING)),
    ("format", Some(Types::STRING)),
    ("multipleOf", Some(Types::NUMBER)),
    ("uniqueItems", Some(Types::ARRAY)),
    ("contains", Some(Types::ARRAY)),
    ("minContains", Some(Types::ARRAY)),
    ("maxContains", Some(Types::ARRAY)),
    ("unevaluatedItems", Some(Types::ARRAY)),
    ("propertyNames", Some(Types::OBJECT)),
    ("dependentRequired", Some(Types::OBJECT)),
    ("dependentSchemas", Some(Types::OBJECT)),
    ("not", None),
    ("if", None),
    ("then", None),
    ("else", None),
    ("$dynamicRef", None),
    ("x-mcp-header", None),
];

/// Keywords that refuse nothing.
const REMARKS: [&str; 5] = ["title", "description", "default", "examples", "deprecated"];

/// Which way the values of a schema travel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    /// From the client, so the schema must not admit less.
    In,
    /// To the client, so the schema must not admit more.
    Out,
    /// To the client by way of a log, from which the next release reads them, so it must admit
    /// neither more nor less.
    Logged,
}

#[derive(PartialEq)]
pub(super) struct Finding {
    /// Like `.filter.tags[]`.
    pub(super) path: String,
    pub(super) change: String,
    pub(super) is_breaking: bool,
}

/// What a change does to the values that a schema admits.
#[derive(Clone, Copy)]
enum Impact {
    Narrows,
    Widens,
    Breaks,
    None,
}

pub(super) fn schemas(old: &Value, new: &Value, flow: Flow) -> Vec<Finding> {
    let has_same_definitions = ["$defs", "definitions"].iter().all(|key| old[key] == new[key]);
    let mut walk = Comparison {
        flow,
        has_same_definitions,
        enclosing: Vec::new(),
        steps: 0,
        findings: Vec::new(),
    };
    walk.schema("", &Conjunction::new(old), &Conjunction::new(new));
    if walk.steps > MOST_STEPS {
        walk.findings.clear();
        walk.note("", Impact::Breaks, "changed, and is too involved to be compared");
    }
    walk.findings
}

/// Says that the member `name` has another value, and which if that is short.
pub(super) fn changed(name: &str, old: &Value, new: &Value) -> String {
    const LONGEST: usize = 80;
    let shown = |value: &Value| if value.is_null() { "none".into() } else { value.to_string() };
    match (shown(old), shown(new)) {
        (old, new) if old.len().max(new.len()) <= LONGEST => {
            format!("`{name}` went from {old} to {new}")
        }
        _ => format!("`{name}` changed"),
    }
}

struct Comparison {
    flow: Flow,
    has_same_definitions: bool,
    /// The pairs that are being compared, at which a recursive type stops.
    enclosing: Vec<[Vec<*const Value>; 2]>,
    steps: usize,
    findings: Vec<Finding>,
}

impl Comparison {
    fn note(&mut self, path: &str, effect: Impact, change: impl Display) {
        let is_breaking = match effect {
            Impact::Narrows => self.flow != Flow::Out,
            Impact::Widens => self.flow != Flow::In,
            Impact::Breaks => true,
            Impact::None => false,
        };
        self.findings.push(Finding { path: path.into(), change: change.to_string(), is_breaking });
    }

    fn schema(&mut self, path: &str, old: &Conjunction<'_>, new: &Conjunction<'_>) {
        let pair =
            [old, new].map(|schema| schema.parts.iter().copied().map(std::ptr::from_ref).collect());
        self.steps += 1;
        if self.steps > MOST_STEPS || self.enclosing.contains(&pair) {
            return;
        }
        let (Some(old), Some(new)) = (old.variants(), new.variants()) else {
            self.steps = MOST_STEPS + 1;
            return;
        };
        self.enclosing.push(pair);
        self.union(path, &old, &new);
        self.enclosing.pop();
    }

    /// Compares a schema within another, unless it plainly is as it was.
    fn inner(&mut self, path: &str, old: &Conjunction<'_>, new: &Conjunction<'_>) {
        if old.parts != new.parts
            || !self.has_same_definitions && old.parts.iter().any(|part| refers(part))
        {
            self.schema(path, old, new);
        }
    }

    /// Each variant that can be sent needs one that receives it. The closest one is reported.
    fn union(&mut self, path: &str, old: &[Variant<'_>], new: &[Variant<'_>]) {
        let mut is_old_kept = vec![false; old.len()];
        let mut is_new_known = vec![false; new.len()];
        let objects = |all: &[Variant<'_>]| {
            all.iter().filter(|variant| variant.kind == Types::OBJECT).count()
        };
        let has_rivals = objects(old) > 1 || objects(new) > 1;
        let is_input = self.flow == Flow::In;
        let known = self.findings.len();
        let (sent, received) =
            if is_input { (old.len(), new.len()) } else { (new.len(), old.len()) };
        for from in 0..sent {
            let pairs = (0..received).map(|to| if is_input { (from, to) } else { (to, from) });
            let alike = pairs.filter(|(a, b)| are_alike(&old[*a], &new[*b], has_rivals));
            let tried = alike.map(|(a, b)| {
                let earlier = std::mem::take(&mut self.findings);
                self.variant(path, &old[a], &new[b]);
                (a, b, std::mem::replace(&mut self.findings, earlier))
            });
            let closest = tried.min_by_key(|(.., findings)| {
                (findings.iter().filter(|finding| finding.is_breaking).count(), findings.len())
            });
            if let Some((a, b, findings)) = closest {
                is_old_kept[a] = true;
                is_new_known[b] = true;
                // What is said of a whole union shows in each of its variants.
                let fresh = findings.into_iter().filter(|it| !self.findings[known..].contains(it));
                let fresh: Vec<_> = fresh.collect();
                self.findings.extend(fresh);
            }
        }
        match (unmatched(old, &is_old_kept), unmatched(new, &is_new_known)) {
            (None, None) => {}
            (Some(lost), None) => {
                self.note(path, Impact::Narrows, format!("can no longer be {lost}"));
            }
            (None, Some(gained)) => self.note(path, Impact::Widens, format!("can now be {gained}")),
            (Some(lost), Some(gained)) => {
                self.note(path, Impact::Breaks, format!("the type went from {lost} to {gained}"));
            }
        }
    }

    fn variant(&mut self, path: &str, old: &Variant<'_>, new: &Variant<'_>) {
        let is_listed = old.choices.is_some() && new.choices.is_some();
        if old.kind != new.kind && !is_listed {
            let effect = if new.kind == Types::INTEGER { Impact::Narrows } else { Impact::Widens };
            let (old, new) = (old.kind.keyword(), new.kind.keyword());
            self.note(path, effect, format!("the type went from {old} to {new}"));
        }
        self.choices(path, old.choices.as_deref(), new);
        for end in [End::Lower, End::Upper] {
            let (before, after) = (end.of(old), end.of(new));
            let effect = match end.tightness(after.as_ref(), before.as_ref()) {
                Ordering::Greater => Impact::Narrows,
                Ordering::Less => Impact::Widens,
                Ordering::Equal => continue,
            };
            let shown =
                |bound: Option<Bound>| bound.map_or("none".into(), |bound| bound.to_string());
            let name = end.name();
            let measure = measure(old.kind);
            let (before, after) = (shown(before), shown(after));
            self.note(path, effect, format!("the {name}{measure} went from {before} to {after}"));
        }
        self.keywords(path, old, new);
        match old.kind {
            Types::OBJECT => self.object(path, old, new),
            Types::ARRAY => {
                let prefix = old.schema.prefix().max(new.schema.prefix());
                for index in 0..=prefix {
                    let shown = if index < prefix { index.to_string() } else { String::new() };
                    self.inner(
                        &format!("{path}[{shown}]"),
                        &old.schema.item(index),
                        &new.schema.item(index),
                    );
                }
            }
            _ => {}
        }
    }

    fn choices(&mut self, path: &str, old: Option<&[&Value]>, variant: &Variant<'_>) {
        match (old, variant.choices.as_deref()) {
            (None, None) => {}
            (None, Some(new)) => {
                self.note(path, Impact::Narrows, format!("must now be {}", either(new)));
            }
            (Some(old), None) => {
                self.note(path, Impact::Widens, format!("need no longer be {}", either(old)));
            }
            (Some(old), Some(new)) => {
                for (these, those, effect, words) in
                    [(old, new, Impact::Narrows, "no longer"), (new, old, Impact::Widens, "now")]
                {
                    let only: Vec<_> = these
                        .iter()
                        .filter(|choice| {
                            !those.contains(choice) && !variant.schema.has_alias(choice)
                        })
                        .collect();
                    if !only.is_empty() {
                        self.note(path, effect, format!("can {words} be {}", either(only)));
                    }
                }
            }
        }
    }

    fn keywords(&mut self, path: &str, old: &Variant<'_>, new: &Variant<'_>) {
        let applying =
            RULES.iter().filter(|(_, kind)| kind.is_none_or(|wanted| old.kind.is_part_of(wanted)));
        for (keyword, _) in applying {
            let is_rule = |value: &&Value| *keyword != "uniqueItems" || **value == true;
            let before: Vec<_> = old.schema.all(keyword).filter(is_rule).collect();
            let after: Vec<_> = new.schema.all(keyword).filter(is_rule).collect();
            let lost = before.iter().copied().find(|rule| !after.contains(rule));
            let gained = after.iter().copied().find(|rule| !before.contains(rule));
            let effect = match (lost, gained) {
                (None, None)
                    if !self.has_same_definitions && after.iter().any(|rule| refers(rule)) =>
                {
                    self.note(
                        path,
                        Impact::Breaks,
                        format!("what `{keyword}` refers to may have changed"),
                    );
                    continue;
                }
                (None, None) => continue,
                (None, Some(_)) => Impact::Narrows,
                (Some(_), None) => Impact::Widens,
                (Some(_), Some(_)) => Impact::Breaks,
            };
            let [lost, gained] = [lost, gained].map(Option::unwrap_or_default);
            self.note(path, effect, changed(keyword, lost, gained));
        }
        for keyword in REMARKS {
            let [before, after] = [old, new].map(|variant| remark(variant, keyword));
            if before != after {
                self.note(path, Impact::None, changed(keyword, &before, &after));
            }
        }
    }

    fn object(&mut self, path: &str, old: &Variant<'_>, new: &Variant<'_>) {
        let was_required = old.required();
        let is_required = new.required();
        let old_names = old.keys("properties");
        let names = [old_names.clone(), new.keys("properties"), &was_required | &is_required];
        for name in names.into_iter().flatten().gather::<BTreeSet<_>>() {
            let path = format!("{path}.{name}");
            let heir = new.listed_name(name);
            let (before, after) = (old.keyed("properties", name), new.keyed("properties", heir));
            if heir != name {
                self.note(&path, Impact::None, format!("now an alias of `{heir}`"));
            } else if before.is_none() && old_names.iter().any(|old| new.listed_name(old) == name) {
                continue;
            }
            let was_sent = was_required.iter().any(|old| new.listed_name(old) == heir);
            match (&before, &after, was_sent, is_required.contains(heir)) {
                (Some(_), None, ..) => self.note(&path, Impact::Breaks, "removed"),
                // No client is hurt, and a subscriber who is behind is told what they missed.
                (None, Some(field), false, true) if self.flow == Flow::Logged => {
                    let cost = ", with no default, so what earlier releases have logged is a gap";
                    let cost = if has_fallback(field) { "" } else { cost };
                    self.note(&path, Impact::None, format!("added{cost}"));
                }
                (None, Some(_), false, true) => {
                    self.note(&path, Impact::Narrows, "added, and required");
                }
                (None, Some(_), false, false) => self.note(&path, Impact::None, "added"),
                (.., false, true) => self.note(&path, Impact::Narrows, "now required"),
                (.., true, false) => self.note(&path, Impact::Widens, "no longer required"),
                _ => {}
            }
            if let (Some(before), Some(after)) = (before.or_else(|| old.others()), after) {
                self.inner(&path, &before, &after);
            }
        }
        for pattern in &old.keys("patternProperties") | &new.keys("patternProperties") {
            let path = format!("{path}./{pattern}/");
            let before = old.keyed("patternProperties", pattern).or_else(|| old.others());
            match (before, new.keyed("patternProperties", pattern)) {
                (Some(before), Some(after)) => self.inner(&path, &before, &after),
                (Some(_), None) => self.note(&path, Impact::Breaks, "removed"),
                (None, _) => self.note(&path, Impact::None, "added"),
            }
        }
        let is_sealed =
            |variant: &Variant<'_>| variant.schema.all("additionalProperties").any(|v| *v == false);
        match (old.others(), new.others()) {
            (Some(before), Some(after)) => self.inner(&format!("{path}.*"), &before, &after),
            (None, Some(_)) => self.note(path, Impact::None, "can now have members of any name"),
            (None, None) if is_sealed(old) || !is_sealed(new) => {}
            (_, None) => self.note(path, Impact::Narrows, "can no longer have members of any name"),
        }
    }
}

/// Whether a field can be read where it is absent, although it is always written.
fn has_fallback(field: &Conjunction<'_>) -> bool {
    field.parts.iter().any(|part| notes::has_default(part))
        || field.variants().into_iter().flatten().any(|variant| variant.kind == Types::NULL)
}

/// Whether `new` may be what `old` has become. Among several objects, one is known by its tag, or
/// by its fields.
fn are_alike(old: &Variant<'_>, new: &Variant<'_>, has_rivals: bool) -> bool {
    if !(has_rivals && old.kind == Types::OBJECT && new.kind == Types::OBJECT) {
        return old.kind.is_part_of(new.kind) || new.kind.is_part_of(old.kind);
    }
    let (before, after) = (old.keys("properties"), new.keys("properties"));
    let differs = |name: &&str| {
        let is_renamed =
            |tag: &Value| new.keyed("properties", name).is_some_and(|field| field.has_alias(tag));
        tag(old, name).zip(tag(new, name)).is_some_and(|(a, b)| a != b && !is_renamed(a))
    };
    let shares_fields = before.is_empty()
        || after.is_empty()
        || before.iter().any(|name| after.contains(new.listed_name(name)));
    shares_fields && !before.iter().any(differs)
}

/// The value of one of the [`REMARKS`]. The rules that a description repeats are reported as rules.
fn remark(variant: &Variant<'_>, keyword: &str) -> Value {
    match keyword {
        "description" => {
            variant.schema.parts.iter().find_map(|part| authors_description(part)).into()
        }
        _ => variant.schema.all(keyword).next().cloned().unwrap_or_default(),
    }
}

/// The one value that a field can have.
fn tag<'a>(object: &Variant<'a>, name: &str) -> Option<&'a Value> {
    match &object.keyed("properties", name)?.variants()?[..] {
        [Variant { choices: Some(choices), .. }] if choices.len() == 1 => choices.first().copied(),
        _ => None,
    }
}

/// Words for the variants that have no counterpart, if there are any.
fn unmatched(variants: &[Variant<'_>], is_matched: &[bool]) -> Option<String> {
    let name = |variant: &Variant<'_>| {
        let fields = variant.keys("properties");
        let tagged =
            fields.iter().find_map(|name| Some(format!("{name}: {}", tag(variant, name)?)));
        match &variant.choices {
            Some(choices) => either(choices),
            None if variant.kind != Types::OBJECT || fields.is_empty() => {
                variant.kind.keyword().into()
            }
            None => format!("{{{}}}", tagged.unwrap_or_else(|| Vec::from_iter(fields).join(", "))),
        }
    };
    let rest = variants.iter().zip(is_matched).filter(|(_, is_matched)| !**is_matched);
    Some(either(rest.map(|(variant, _)| name(variant)))).filter(|words| !words.is_empty())
}

fn either(all: impl IntoIterator<Item: Display>) -> String {
    all.into_iter().map(|word| word.to_string()).collect::<Vec<_>>().join(" or ")
}

/// Whether a schema's meaning depends on more than its own text.
fn refers(schema: &Value) -> bool {
    match schema {
        Value::Object(members) => members.contains_key("$ref") || members.values().any(refers),
        Value::Array(items) => items.iter().any(refers),
        _ => false,
    }
}
