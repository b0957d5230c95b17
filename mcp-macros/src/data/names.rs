//! Tells `#[arg(flatten)]` of a field whose name no tool's argument may have.

use mcp_runtime_core::name::check_argument_name;
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Data, DeriveInput, Field, LitStr, ext::IdentExt};

use super::{mentions, notes::values};

/// An expression for the first such field's error, unless there can be none.
pub(super) fn bad_field_name(item: &DeriveInput) -> Option<TokenStream> {
    let fields: Vec<&Field> = match &item.data {
        _ if mentions(&item.attrs, &["transparent", "from", "try_from", "with"]) => return None,
        Data::Struct(data) => data.fields.iter().collect(),
        // With `content`, or with no `tag`, a variant's fields lie one level down.
        Data::Enum(data)
            if mentions(&item.attrs, &["tag", "untagged"])
                && !mentions(&item.attrs, &["content"]) =>
        {
            let variants = data.variants.iter().filter(|variant| is_read(&variant.attrs));
            variants.flat_map(|variant| &variant.fields).collect()
        }
        Data::Enum(_) | Data::Union(_) => Vec::new(),
    };
    let fields = fields.into_iter().filter(|field| field.ident.is_some() && is_read(&field.attrs));
    let (flattened, named): (Vec<_>, Vec<_>) =
        fields.partition(|field| mentions(&field.attrs, &["flatten"]));
    let tags = ["tag", "content"].into_iter().filter_map(|key| text(&item.attrs, key));
    let mut names = tags.chain(named.into_iter().filter_map(name));
    if let Some(why) = names.find_map(|name| check_argument_name(&name).err()) {
        let message = format!("{why}; rename that field of `{}`, or remove `flatten`", item.ident);
        return Some(quote!(::core::option::Option::Some(#message)));
    }
    let types = flattened.iter().map(|field| &field.ty);
    (!flattened.is_empty()).then(|| {
        quote!({
            #[allow(unused_imports)]
            use ::mcp_runtime::__private::{self as __mcp, methods::*};
            __mcp::first_flaw(&[#(__mcp::Inspect::<#types>::BAD_FIELD_NAME),*])
        })
    })
}

/// Whether serde reads it, whatever the `cfg`.
fn is_read(attributes: &[Attribute]) -> bool {
    let is_conditional =
        |it: &Attribute| it.path().is_ident("cfg") || it.path().is_ident("cfg_attr");
    !attributes.iter().any(is_conditional) && !mentions(attributes, &["skip", "skip_deserializing"])
}

/// `rename_all` changes only the case and the separators, so it is left out of account.
fn name(field: &Field) -> Option<String> {
    let renamed = text(&field.attrs, "rename").or_else(|| {
        text(&field.attrs, "deserialize").filter(|_| mentions(&field.attrs, &["rename"]))
    });
    renamed.or_else(|| Some(field.ident.as_ref()?.unraw().to_string()))
}

fn text(attributes: &[Attribute], key: &str) -> Option<String> {
    Some(syn::parse2::<LitStr>(values(attributes, key).pop()?.into()).ok()?.value())
}
