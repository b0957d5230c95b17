//! What only `#[event]` has: a payload, a function that answers yes or no, and `authorize`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{ReturnType, spanned::Spanned};

use super::{
    Function, Item,
    argument::Parameter,
    definition::{Invocation, local},
    is_generic,
    ownership::Passing,
    resolve,
};
use crate::{
    data::loss,
    errors::{Errors, ends},
};

/// Takes the first parameter out of `parameters`, and gives the type that it borrows.
pub(super) fn take_payload(
    function: &Function,
    parameters: &mut Vec<Parameter>,
    generics: &syn::Generics,
    errors: &mut Errors,
) -> Option<TokenStream> {
    if parameters.is_empty() {
        let message = "an event's first parameter is its payload: add one, like `event: &Opened`";
        errors.add(&function.signature.ident, message);
        return None;
    }
    let payload = parameters.remove(0);
    let (owned, name) = (&payload.owned, payload.type_name());
    if payload.passing != Passing::Reference {
        let message = "an event's first parameter is its payload, which all subscribers share: \
                       borrow a struct, like `event: &Opened`";
        errors.add(owned, message);
    } else if is_generic(owned, generics) {
        errors.add(owned, "a payload belongs to one event, so it cannot depend on a generic type");
    } else if payload.is_plainly_an_argument() {
        errors.add(owned, not_a_struct(&name));
    } else if let Some((_, key)) = payload.given.iter().next() {
        errors.add(key, "the payload does not come from the client: remove `#[arg]`");
    } else {
        payload.require_kind(owned, &["Struct"], &not_a_struct(&name), errors);
        require_no_loss(&payload, errors);
        return Some(payload.owned);
    }
    None
}

/// A type that cannot be a payload at all has an error of its own.
fn require_no_loss(payload: &Parameter, errors: &mut Errors) {
    let Ok(of) = syn::parse2(payload.owned.clone()) else { return };
    let loss = loss::of_type(&of, &quote!(__mcp::FullDepth), &syn::Generics::default());
    let is_payload = payload.inspect("IS_PAYLOAD");
    let condition = quote!(!#is_payload || #loss.is_none());
    let message = quote!(match #loss { ::core::option::Option::Some(why) => why, _ => "" });
    errors.require(&payload.owned, condition, message);
}

fn not_a_struct(name: &str) -> String {
    format!("a payload is a struct with named fields, not `{name}`: put it in one")
}

/// Ties the payload to its event, whose claim has this `key` and `place`.
pub(super) fn claim_payload(payload: &TokenStream, key: u128, place: &TokenStream) -> TokenStream {
    let claim = quote!(__mcp::EventClaim { key: #key, place: #place });
    quote_spanned! {ends(payload).0=>
        #[allow(non_local_definitions)]
        impl __mcp::PayloadOfOnlyOneEvent for #payload {
            const EVENT: __mcp::EventClaim = #claim;
        }
    }
}

/// For each parameter that may be an `Emitter`: whether it is, and the event of its payload.
pub(super) fn emitters<'a>(parameters: impl Iterator<Item = &'a Parameter>) -> TokenStream {
    let inspect = |parameter: &Parameter| {
        let (is_emitter, event) = (parameter.inspect("IS_EMITTER"), parameter.inspect("EVENT"));
        let conditions = &parameter.conditions;
        quote!(#(#conditions)* (#is_emitter, #event))
    };
    let all = parameters.filter(|_| cfg!(feature = "events")).map(inspect);
    quote!(&[#(#all),*])
}

/// The body of the function that describes an event.
pub(super) fn body(item: &Item, invocation: &Invocation) -> TokenStream {
    let Item { attribute, function, method, payload: Some(payload), .. } = item else {
        // The mistake has been reported, so this is never run.
        return quote!(::core::unreachable!());
    };
    let Invocation { callee, prepare, declare, take, receiver, pass } = invocation;
    let (definition, arguments) = (local("definition", 0), local("arguments", 0));
    let (occurrence, ident) = (local("payload", 0), &function.signature.ident);
    let (receiver, wait) =
        (receiver.as_slice(), function.signature.asyncness.map(|_| quote!(.await)));

    let call = quote_spanned!(ident.span()=> #callee(#(#receiver,)* &#occurrence, #(#pass),*)#wait);
    let (returned, span) = match &function.signature.output {
        ReturnType::Type(_, returned) => (returned.to_token_stream(), returned.span()),
        ReturnType::Default => (quote_spanned!(ident.span()=> ()), ident.span()),
    };
    let returned = resolve(returned, method.map(|method| method.block));
    let decision = quote_spanned!(span=> <#returned as __mcp::Decision>::into_bool(#call));

    let verdict = if let Some(path) = &attribute.authorize {
        let is_method = method.is_some_and(|method| method.block.has_method(path));
        let receiver = if is_method { receiver } else { &[] };
        let (outcome, convert) = (local("outcome", 0), local("convert", 0));
        quote_spanned! {path.span()=>
            let #outcome = __mcp::Authorization::outcome(#path(#(#receiver,)* #(#pass),*)).await;
            let #convert = (&&&__mcp::ErrorType::of(&#outcome)).conversion();
            #outcome.map_err(#convert)
        }
    } else {
        quote!(::core::result::Result::Ok(()))
    };
    let (name, calls) = (attribute.name.value(), &attribute.calls);
    let new = quote_spanned!(payload.span()=> __mcp::Definition::event::<#payload, _>);
    quote! {
        #(#prepare)*
        let mut #definition = #new(#name, move |#arguments, #occurrence| {
            #(#take)*
            ::core::result::Result::Ok(async move { #decision })
        });
        #(#definition.#calls;)*
        #definition.parameters([#(#declare),*]);
        #definition.shim(move |#arguments| {
            #(#take)*
            ::core::result::Result::Ok(__mcp::Work::authorization(async move { #verdict }))
        });
        #definition
    }
}
