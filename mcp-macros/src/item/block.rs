//! The `impl` block around a method. Generated code stands outside it, where `Self` means nothing.

use std::collections::HashSet;

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{Generics, LitStr, Path, PathArguments, Signature, Type, ext::IdentExt, parse_quote};

use super::{Function, function::mentions};
use crate::{errors::Errors, listed::Listed};

pub(crate) struct Block {
    /// Written as `Tracker::<D>`, which is valid in a type and in an expression.
    self_type: TokenStream,
    /// The author's, with the bounds that serving adds.
    generics: Generics,
    pub(super) toolset: Option<LitStr>,
    /// The key `scopes`, and its list.
    pub(super) scopes: Option<(Ident, TokenStream)>,
    /// The name of each annotated method's companion.
    companions: Vec<Ident>,
    /// Those of all its functions, annotated or not.
    signatures: Vec<Signature>,
}

impl Block {
    pub(crate) fn new(
        self_type: &Type,
        generics: &Generics,
        toolset: Option<LitStr>,
        scopes: Option<(Ident, TokenStream)>,
        methods: &[&Function],
        signatures: Vec<Signature>,
    ) -> Self {
        let self_type = with_turbofish(self_type);
        let parameters = resolve(generics.to_token_stream(), &self_type);
        let bounds = resolve(generics.where_clause.to_token_stream(), &self_type);
        let mut generics: Generics = syn::parse2(parameters).unwrap_or_else(|_| generics.clone());
        generics.where_clause = syn::parse2(bounds).ok().flatten();
        if !generics.params.is_empty() {
            let types: Vec<_> = generics.type_params().map(|it| it.ident.clone()).collect();
            let bounds = &mut generics.make_where_clause().predicates;
            bounds.extend(
                types.iter().map::<syn::WherePredicate, _>(|it| parse_quote!(#it: 'static)),
            );
            if methods.iter().any(|method| method.signature.receiver().is_some()) {
                let shared = quote!(#self_type: ::core::marker::Send + ::core::marker::Sync);
                bounds.extend(syn::parse2::<syn::WherePredicate>(shared).ok());
            }
        }
        // Methods with opposite `#[cfg]`s may share a name.
        let mut seen = HashSet::new();
        let companion = |(index, method): (usize, &&Function)| {
            let mut name = method.signature.ident.clone();
            name.set_span(Span::call_site());
            if seen.insert(name.unraw()) { name } else { format_ident!("{name}__{index}") }
        };
        let companions = methods.iter().enumerate().map(companion).collect();
        Self { self_type, generics, toolset, scopes, companions, signatures }
    }

    /// The module that holds the companions, so that none hides a name that a signature uses.
    pub(crate) fn module() -> Ident {
        format_ident!("__methods")
    }

    pub(crate) fn self_type(&self) -> &TokenStream {
        &self.self_type
    }

    pub(crate) fn generics(&self) -> &Generics {
        &self.generics
    }

    /// The type without its module or its arguments, for a message.
    pub(super) fn type_name(&self) -> String {
        let path = syn::parse2::<Path>(self.self_type.clone()).ok();
        let last = path.as_ref().and_then(|path| path.segments.last());
        last.map_or_else(|| self.self_type.to_string(), |last| last.ident.to_string())
    }

    /// `tokens` with the block's type in place of `Self`.
    pub(super) fn resolve(&self, tokens: TokenStream) -> TokenStream {
        resolve(tokens, &self.self_type)
    }

    /// The companion of the method at `index` as an error names it, without generic arguments.
    pub(super) fn label(&self, index: usize) -> TokenStream {
        let (module, name) = (Self::module(), &self.companions[index]);
        quote!(#module::#name)
    }

    pub(crate) fn companion(&self, index: usize) -> Listed {
        let (label, self_type) = (self.label(index), &self.self_type);
        let argument = (!self.generics.params.is_empty()).then(|| quote!(<#self_type>));
        Listed { name: quote!(#label #argument), generics: self.generics.clone() }
    }

    /// Declares the companion. Where `presence` does not hold, its name stands for an empty set.
    pub(crate) fn declare_companion(
        &self,
        index: usize,
        presence: Option<&TokenStream>,
    ) -> TokenStream {
        let (name, private) = (&self.companions[index], quote!(::mcp_runtime::__private));
        let (present, absent) = if self.generics.params.is_empty() {
            (quote!(pub struct #name {}), quote!(pub type #name = #private::Absent;))
        } else {
            (
                quote!(pub struct #name<T = ()>(::core::marker::PhantomData<T>);),
                quote!(pub type #name<T> = #private::Absent<T>;),
            )
        };
        match presence {
            Some(presence) => quote!(#[cfg(#presence)] #present #[cfg(not(#presence))] #absent),
            None => present,
        }
    }

    /// The last name of `path`, if the rest of it is the block's type.
    fn member<'a>(&self, path: &'a Path) -> Option<&'a Ident> {
        let (self_type, name) = (&self.self_type, &path.segments.last()?.ident);
        let is_member = path.to_token_stream().to_string() == quote!(#self_type::#name).to_string();
        is_member.then_some(name)
    }

    /// Whether the function at `path` takes `self`. One in another block of the type is taken to.
    pub(super) fn has_method(&self, path: &Path) -> bool {
        self.member(path).is_some() && self.signature(path).is_none_or(|it| it.receiver().is_some())
    }

    /// That of the function at `path`, if it is in this block.
    pub(super) fn signature(&self, path: &Path) -> Option<&Signature> {
        let name = self.member(path)?;
        self.signatures.iter().find(|signature| signature.ident == *name)
    }

    /// The constant entry of the view at `path`, if that names a method of the block's type.
    pub(super) fn view_at(&self, path: &Path, errors: &mut Errors) -> Option<TokenStream> {
        let method = self.member(path)?;
        let Some(index) = self.companions.iter().position(|name| name == method) else {
            let message = format!(
                "this block has no resource `{method}`: a view that is a method must be in its tool's block"
            );
            errors.add(path, message);
            return Some(quote!(::core::option::Option::Some(__mcp::Entry::Broken)));
        };
        let companion = self.companion(index).name;
        Some(quote!(<#companion as __mcp::Listed>::VIEW))
    }
}

/// Whether `tokens` name a type or a constant that is one of the `generics`.
pub(crate) fn is_generic(tokens: &impl ToTokens, generics: &Generics) -> bool {
    let types = generics.type_params().map(|parameter| &parameter.ident);
    let mut names = types.chain(generics.const_params().map(|parameter| &parameter.ident));
    names.any(|name| mentions(tokens, &name.to_string()))
}

fn with_turbofish(of: &Type) -> TokenStream {
    match of {
        Type::Group(group) => with_turbofish(&group.elem),
        Type::Path(path) => {
            let mut path = path.clone();
            for segment in &mut path.path.segments {
                if let PathArguments::AngleBracketed(arguments) = &mut segment.arguments {
                    arguments.colon2_token.get_or_insert_default();
                }
            }
            path.into_token_stream()
        }
        other => other.to_token_stream(),
    }
}

fn resolve(tokens: TokenStream, self_type: &TokenStream) -> TokenStream {
    let resolve_one = |token| match token {
        // An error about the type must point at the `Self` that the author wrote.
        TokenTree::Ident(word) if word == "Self" => {
            let locate = |mut token: TokenTree| {
                token.set_span(token.span().located_at(word.span()));
                token
            };
            self_type.clone().into_iter().map(locate).collect()
        }
        TokenTree::Group(group) => {
            let mut resolved = Group::new(group.delimiter(), resolve(group.stream(), self_type));
            resolved.set_span(group.span());
            resolved.into_token_stream()
        }
        other => TokenStream::from(other),
    };
    tokens.into_iter().map(resolve_one).collect()
}
