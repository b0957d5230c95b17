//! Tells the runtime what serde knows of a type and schemars does not say: the order of the fields,
//! aliases, what `null` means, which defaults are constant, and which fields belong to a flattened `Option`.
//!
//! Each note is a schemars transform that does nothing unless the runtime asks for the schema, so the
//! type's own impls behave as they would without it.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Attribute, Data, DeriveInput, Field, Fields, Variant, ext::IdentExt, parse_quote};

use super::{is_derived, mentions};

pub(super) fn add(item: &mut DeriveInput) {
    // The schema of such a type is not made from its fields.
    if mentions(&item.attrs, &["transparent", "from", "try_from", "with", "schema_with"]) {
        return;
    }
    let is_untagged = mentions(&item.attrs, &["untagged"]);
    let has_tag = mentions(&item.attrs, &["tag"]);
    match &mut item.data {
        Data::Struct(data) => {
            let shared = match DefaultSource::of(&item.attrs) {
                // A `Default` that is written by hand may compute anything.
                Some(DefaultSource::Trait) if !is_derived(&item.attrs, "Default") => {
                    Some(DefaultSource::Function)
                }
                source => source,
            };
            note_fields(&mut data.fields, &mut item.attrs, shared);
        }
        Data::Enum(data) => {
            for variant in &mut data.variants {
                let aliases = aliases(&variant.attrs);
                if !(aliases.is_empty() || is_untagged || mentions(&variant.attrs, &["untagged"])) {
                    // An attribute on a bare name would make schemars write the enum differently.
                    if matches!(variant.fields, Fields::Unit) && !has_tag {
                        let name = name(variant);
                        item.attrs.push(transform(&quote!(note_choice(#name, &[#(#aliases),*]))));
                    } else {
                        variant.attrs.push(transform(&quote!(note_variant(&[#(#aliases),*]))));
                    }
                }
                if !mentions(&variant.attrs, &["with", "schema_with", "deserialize_with"]) {
                    note_fields(&mut variant.fields, &mut variant.attrs, None);
                }
            }
        }
        Data::Union(_) => {}
    }
}

/// What `#[serde(default)]` calls.
#[derive(Clone, Copy)]
enum DefaultSource {
    Trait,
    Function,
}

impl DefaultSource {
    fn of(attributes: &[Attribute]) -> Option<Self> {
        if !values(attributes, "default").is_empty() {
            return Some(Self::Function);
        }
        let serde = attributes.iter().filter(|it| it.path().is_ident("serde")).cloned();
        mentions(&serde.collect::<Vec<_>>(), &["default"]).then_some(Self::Trait)
    }
}

/// The runtime's `DefaultKind` for a field. `shared` is the default of its whole struct.
fn default_kind(field: &Field, shared: Option<DefaultSource>) -> Option<TokenStream> {
    let of = &field.ty;
    let is_one_way = has_own_reader(&field.attrs) && values(&field.attrs, "with").is_empty();
    let computed = if is_one_way { quote!(Opaque) } else { quote!(Computed) };
    let kind = quote!(::mcp_runtime::__private::DefaultKind);
    match DefaultSource::of(&field.attrs).or(shared) {
        Some(DefaultSource::Function) => Some(quote!(#kind::#computed)),
        Some(DefaultSource::Trait) => Some(quote!({
            #[allow(unused_imports)]
            use ::mcp_runtime::__private::methods::*;
            if ::mcp_runtime::__private::Inspect::<#of>::KIND.has_constant_default()
                || ::mcp_runtime::__private::Inspect::<#of>::IS_OPTIONAL
            {
                #kind::Constant
            } else {
                #kind::#computed
            }
        })),
        None if mentions(&field.attrs, &["default"]) => None,
        None => mentions(&field.attrs, &["extend"]).then(|| quote!(#kind::Documented)),
    }
}

/// `outer` are the attributes of the struct or the variant.
fn note_fields(fields: &mut Fields, outer: &mut Vec<Attribute>, shared: Option<DefaultSource>) {
    let Fields::Named(fields) = fields else { return };
    for field in &mut fields.named {
        let of = &field.ty;
        let aliases = aliases(&field.attrs);
        if !mentions(&field.attrs, &["flatten"]) {
            let is_custom = has_own_reader(&field.attrs);
            let note = quote!(FieldType::<#of>::NEW.note(#is_custom, &[#(#aliases),*]));
            let default = default_kind(field, shared);
            field.attrs.push(transform(&note));
            field.attrs.extend(default.map(|kind| transform(&quote!(note_default(#kind)))));
        } else if !mentions(&field.attrs, &["with", "schema_with", "skip", "skip_deserializing"]) {
            let conditions =
                field.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
            let conditions = conditions.filter_map(|it| Some(&it.meta.require_list().ok()?.tokens));
            let note = transform(&quote!(note_flattened::<#of>)).meta;
            outer.push(parse_quote!(#[cfg_attr(all(#(#conditions),*), #note)]));
        }
    }
}

fn transform(function: &TokenStream) -> Attribute {
    parse_quote!(#[schemars(transform = ::mcp_runtime::__private::#function)])
}

fn aliases(attributes: &[Attribute]) -> Vec<TokenTree> {
    values(attributes, "alias")
}

/// What a variant is called, but for the case and the separators that `rename_all` may change.
fn name(variant: &Variant) -> TokenStream {
    let renamed =
        values(&variant.attrs, "rename").pop().or(values(&variant.attrs, "deserialize").pop());
    renamed.map_or_else(|| variant.ident.unraw().to_string().to_token_stream(), TokenStream::from)
}

/// The value after each `key =` in serde's attributes.
pub(super) fn values(attributes: &[Attribute], key: &str) -> Vec<TokenTree> {
    let serde = attributes.iter().filter(|attribute| attribute.path().is_ident("serde"));
    let lists = serde.filter_map(|attribute| attribute.meta.require_list().ok());
    let opened = |token| match token {
        TokenTree::Group(group) => group.stream(),
        other => other.into(),
    };
    let tokens: Vec<_> = lists.flat_map(|list| list.tokens.clone()).flat_map(opened).collect();
    let value = |[name, equals, value]: &[TokenTree; 3]| {
        (name.to_string() == key && equals.to_string() == "=").then(|| value.clone())
    };
    tokens.array_windows().filter_map(value).collect()
}

/// Whether the field is, or under some `cfg` may be, read by a function of the author's.
fn has_own_reader(attributes: &[Attribute]) -> bool {
    fn names_one(tokens: TokenStream) -> bool {
        tokens.into_iter().any(|token| match token {
            TokenTree::Group(group) => names_one(group.stream()),
            TokenTree::Ident(key) => key == "with" || key == "deserialize_with",
            TokenTree::Punct(_) | TokenTree::Literal(_) => false,
        })
    }

    let may_be_serde =
        |it: &&Attribute| ["serde", "cfg_attr"].iter().any(|name| it.path().is_ident(name));
    attributes.iter().filter(may_be_serde).any(|attribute| names_one(attribute.to_token_stream()))
}
