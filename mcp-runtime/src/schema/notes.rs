//! What serde knows of a `#[data]` type and schemars does not say: the order of the fields, their
//! aliases, and what `null` means.
//!
//! `#[data]` adds schemars transforms that call the functions here. They write under a private
//! keyword, which no client is shown, and only while the runtime is the one that asks for a schema.

use std::{cell::Cell, marker::PhantomData, ops::Deref};

use mcp_runtime_core::wire::Object;
use schemars::{JsonSchema, Schema, generate::SchemaSettings};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::OnDrop;

pub(crate) const KEYWORD: &str = "x-mcp-runtime";

thread_local! {
    /// How many fields have been noted, or `None` while no notes are wanted. A transform is given
    /// nothing but the schema, so this cannot be an argument.
    static FIELDS_NOTED: Cell<Option<u64>> = const { Cell::new(None) };
}

/// What `null` means for an optional value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum NullMeaning {
    /// The same as leaving the value out.
    #[default]
    Absent,
    /// Something else, which the field's own `deserialize_with` sees to.
    Custom,
    /// `Some(None)`.
    Clears,
}

/// Where the `default` in a field's schema comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum DefaultKind {
    /// If there is one, it may be computed.
    #[default]
    Unknown,
    /// The `Default` of a standard type, or of an enum without fields.
    Constant,
    /// A function of the author's.
    Computed,
    /// A function too, but the field's `deserialize_with` may not give the value back from its JSON.
    Opaque,
    /// `#[schemars(extend("default" = …))]`, of which serde knows nothing.
    Documented,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Notes {
    /// Sorts the fields of an object into the order in which they are declared.
    pub(super) position: Option<u64>,
    /// Other names of the field.
    pub(super) aliases: Vec<String>,
    /// Each other name of a variant, with the name that is listed.
    pub(super) choice_aliases: Vec<(String, String)>,
    pub(super) null: NullMeaning,
    #[serde(rename = "default_kind")]
    pub(super) default: DefaultKind,
    /// For a field of a flattened `Option`, the fields that must come with it.
    pub(super) needs: Option<Vec<String>>,
}

impl Notes {
    pub(super) fn of(schema: &Value) -> Self {
        Self::read(schema.get(KEYWORD))
    }

    pub(super) fn read(notes: Option<&Value>) -> Self {
        notes.and_then(|notes| Self::deserialize(notes).ok()).unwrap_or_default()
    }

    pub(super) fn edit(schema: &mut Value, change: impl FnOnce(&mut Self)) {
        if let Ok(schema) = <&mut Schema>::try_from(schema) {
            Self::edit_object(schema.ensure_object(), change);
        }
    }

    pub(super) fn edit_object(schema: &mut Object, change: impl FnOnce(&mut Self)) {
        let mut notes = Self::read(schema.get(KEYWORD));
        change(&mut notes);
        schema.insert(KEYWORD.to_owned(), serde_json::to_value(notes).unwrap_or_default());
    }
}

/// Whether `schema` is `true`, with or without notes.
pub(super) fn is_true(schema: &Value) -> bool {
    let has_only_notes = |members: &Object| members.len() == 1 && members.contains_key(KEYWORD);
    *schema == true || schema.as_object().is_some_and(has_only_notes)
}

/// Whether the field that has this schema has a default, shown or not.
pub(crate) fn has_default(schema: &Value) -> bool {
    schema.get("default").is_some()
        || !matches!(Notes::of(schema).default, DefaultKind::Unknown | DefaultKind::Documented)
}

/// Takes the computed defaults out of the fields of `schema`. One may be a secret, and it is stale
/// by the time of a call.
pub(super) fn hide_computed_defaults(schema: &mut Object) {
    let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
    for field in fields.into_iter().flat_map(Object::values_mut) {
        if field.get("default").is_none_or(Value::is_null) {
            continue;
        }
        if !matches!(Notes::of(field).default, DefaultKind::Constant | DefaultKind::Documented) {
            field.as_object_mut().and_then(|field| field.remove("default"));
            Notes::edit(field, |notes| notes.default = DefaultKind::Computed);
            // Not every client takes `true` for a schema.
            if is_true(field) {
                field["description"] = super::write::ANY_VALUE.into();
            }
        }
    }
}

/// Notes the other names of a parameter on its schema.
pub(crate) fn add_aliases(schema: &mut Value, aliases: &[&str]) {
    Notes::edit(schema, |notes| notes.aliases.extend(aliases.iter().copied().map(String::from)));
}

/// The other names of the field that has this schema.
pub(crate) fn aliases(schema: &Value) -> Vec<String> {
    Notes::of(schema).aliases
}

/// Whether `text` is another name for one of the choices in `schema`.
pub(crate) fn is_choice_alias(schema: &Value, text: &str) -> bool {
    Notes::of(schema).choice_aliases.iter().any(|(alias, _)| alias == text)
}

/// Keeps the aliases of `branches` when their choices are merged into `schema`.
pub(crate) fn gather_choice_aliases(schema: &mut Object, branches: &[Value]) {
    let aliases: Vec<_> = branches.iter().flat_map(|it| Notes::of(it).choice_aliases).collect();
    if !aliases.is_empty() {
        Notes::edit_object(schema, |notes| notes.choice_aliases.extend(aliases));
    }
}

/// `schema` as a client would get it.
pub(crate) fn removed(schema: &Value) -> Value {
    serde_json::to_value(super::Written(schema)).unwrap_or_default()
}

/// A union of the schemas that one field has, with the notes of the first on the union itself.
pub(crate) fn lifted(mut union: Value) -> Value {
    if let Some(notes) = union["anyOf"][0].get(KEYWORD).cloned() {
        union[KEYWORD] = notes;
    }
    union
}

/// Runs `describe` with notes on or off.
pub(super) fn with_notes<T>(are_wanted: bool, describe: impl FnOnce() -> T) -> T {
    let before = FIELDS_NOTED.replace(are_wanted.then_some(0));
    let _restore = OnDrop::new(|| FIELDS_NOTED.set(before));
    describe()
}

/// A transform that runs `change` if notes are wanted.
fn noting(schema: &mut Schema, change: impl FnOnce(&mut Value)) {
    if FIELDS_NOTED.get().is_some() {
        let mut value = std::mem::take(schema).to_value();
        change(&mut value);
        *schema = Schema::try_from(value).unwrap_or_default();
    }
}

/// The type of a field. Method lookup finds the `note` of an `Option<Option<T>>` first, through any
/// type alias, and reaches that of any other type by `Deref`.
pub struct FieldType<T: ?Sized>(PhantomData<T>);

pub struct OtherFieldType;

impl<T: ?Sized> FieldType<T> {
    pub const NEW: Self = Self(PhantomData);
}

impl<T> FieldType<Option<Option<T>>> {
    /// The transform for the field. `is_custom` if it has a `deserialize_with`.
    pub fn note(
        &self,
        is_custom: bool,
        aliases: &'static [&'static str],
    ) -> impl FnMut(&mut Schema) + use<T> {
        note_field(if is_custom { NullMeaning::Custom } else { NullMeaning::Clears }, aliases)
    }
}

impl<T: ?Sized> Deref for FieldType<T> {
    type Target = OtherFieldType;

    fn deref(&self) -> &OtherFieldType {
        &OtherFieldType
    }
}

impl OtherFieldType {
    #[expect(clippy::unused_self, reason = "method lookup is the point")]
    pub fn note(
        &self,
        _: bool,
        aliases: &'static [&'static str],
    ) -> impl FnMut(&mut Schema) + use<> {
        note_field(NullMeaning::Absent, aliases)
    }
}

fn note_field(null: NullMeaning, aliases: &'static [&'static str]) -> impl FnMut(&mut Schema) {
    move |schema| {
        let position = FIELDS_NOTED.replace(FIELDS_NOTED.get().map(|noted| noted + 1));
        noting(schema, |schema| {
            Notes::edit(schema, |notes| {
                notes.position = position;
                notes.null = null;
                notes.aliases = aliases.iter().copied().map(String::from).collect();
            });
        });
    }
}

/// The transform for a field that has a default.
pub fn note_default(kind: DefaultKind) -> impl FnMut(&mut Schema) {
    move |schema| noting(schema, |schema| Notes::edit(schema, |notes| notes.default = kind))
}

/// The transform for a variant that has aliases. Its name is the value of a tag, or a key.
pub fn note_variant(aliases: &'static [&'static str]) -> impl FnMut(&mut Schema) {
    let note = |named: &mut Value| {
        let name = named["const"].as_str().map(String::from);
        let aliases = aliases.iter().copied().map(String::from);
        Notes::edit(named, |notes| match name {
            Some(name) => notes.choice_aliases.extend(aliases.map(|alias| (alias, name.clone()))),
            None => notes.aliases.extend(aliases),
        });
    };
    move |schema| {
        noting(schema, |variant| {
            let key = variant["required"][0].as_str().unwrap_or_default().to_owned();
            if let Some(named) = variant.get_mut("properties").and_then(|all| all.get_mut(key)) {
                note(named);
            }
        });
    }
}

/// The transform for an enum whose `variant` is a bare string, and has aliases.
pub fn note_choice(
    variant: &'static str,
    aliases: &'static [&'static str],
) -> impl FnMut(&mut Schema) {
    let fold = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let note = move |branch: &mut Value| {
        let listed = branch["enum"].as_array().into_iter().flatten().chain(branch.get("const"));
        let alike: Vec<_> =
            listed.filter_map(Value::as_str).filter(|it| fold(it) == fold(variant)).collect();
        let name = match alike[..] {
            [only] => only.to_owned(),
            _ if alike.contains(&variant) => variant.to_owned(),
            _ => return false,
        };
        let aliases = aliases.iter().map(|alias| ((*alias).to_owned(), name.clone()));
        Notes::edit(branch, |notes| notes.choice_aliases.extend(aliases));
        true
    };
    move |schema| {
        noting(schema, |whole| {
            let union = if whole.get("oneOf").is_some() { "oneOf" } else { "anyOf" };
            match whole.get_mut(union).and_then(Value::as_array_mut) {
                Some(branches) => drop(branches.iter_mut().any(note)),
                None => drop(note(whole)),
            }
        });
    }
}

/// The transform for a struct or a variant that has a flattened `T`. If that is an `Option`, schemars
/// requires none of its fields, and serde makes it `None` when one is missing.
pub fn note_flattened<T: JsonSchema>(schema: &mut Schema) {
    noting(schema, |outer| {
        let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
        let inner = with_notes(false, || settings.into_generator().subschema_for::<T>());
        note_group(outer, inner.as_value());
    });
}

fn note_group(outer: &mut Value, inner: &Value) {
    // An `Option` has `null` among its types, or else as the second of two branches.
    let inner = match &inner["anyOf"][1]["type"] {
        null if null == "null" => &inner["anyOf"][0],
        _ if inner["type"][1] == "null" => inner,
        _ => return,
    };
    let (Some(fields), Some(listed)) =
        (inner["properties"].as_object(), outer.get_mut("properties"))
    else {
        return;
    };
    let required = inner["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let note = |listed: &mut Value| {
        let has_all = fields.keys().all(|name| listed.get(name).is_some());
        for name in fields.keys().filter(|_| has_all) {
            Notes::edit(&mut listed[name], |notes| {
                notes.needs.get_or_insert_default().extend(required.clone().map(String::from));
            });
        }
        has_all
    };
    // The fields of a variant may be one level down, under its name or under `content`.
    if !note(listed) {
        let members = listed.as_object_mut().into_iter().flat_map(|all| all.values_mut());
        members.filter_map(|member| member.get_mut("properties")).any(note);
    }
}
