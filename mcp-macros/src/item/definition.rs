//! The generated function that describes an item, with the shim that calls it.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{ReturnType, Type, spanned::Spanned};

use super::{
    Block, Item, Kind, argument::Parameter, event, ownership::Passing, receiver::Receiver, resolve,
};
use crate::errors::{Errors, ends};

/// A local variable that none of the author's expressions can see.
pub(super) fn local(name: &str, index: usize) -> Ident {
    format_ident!("__mcp_{name}{index}", span = Span::mixed_site())
}

/// The parts of the code that reads an item's parameters and calls its function.
pub(super) struct Invocation {
    pub(super) callee: TokenStream,
    /// Statements that make a slot for each parameter.
    pub(super) prepare: Vec<TokenStream>,
    pub(super) declare: Vec<TokenStream>,
    /// Statements that take each value from the request.
    pub(super) take: Vec<TokenStream>,
    pub(super) receiver: Option<TokenStream>,
    pub(super) pass: Vec<TokenStream>,
}

fn invocation(Item { kind, function, parameters, method, .. }: &Item) -> Invocation {
    let (arguments, mut receiver) = (local("arguments", 0), None);
    let [mut prepare, mut declare, mut take, mut pass] = [const { Vec::new() }; 4];
    let ident = &function.signature.ident;
    let mut callee = ident.to_token_stream();
    if let Some(method) = method {
        let self_type = method.block.self_type();
        callee = resolve(quote_spanned!(ident.span()=> Self::#ident), Some(method.block));
        if let Some(taken) = method.receiver {
            let (slot, state) = (local("receiver", 0), local("state", 0));
            // With the type's own span, all methods give one error if threads cannot share it.
            let new = quote_spanned!(self_type.span()=> __mcp::receiver::<#self_type>());
            prepare.push(quote!(let #slot = #new;));
            declare.push(quote!(#slot.declare("self")));
            take.push(quote!(let #state = #slot.take(#arguments)?;));
            receiver = Some(taken.pass(&state));
        }
    }
    for (index, parameter) in parameters.iter().enumerate() {
        let Parameter { owned, conditions, calls, constraints, .. } = parameter;
        let (slot, value, default) =
            (local("slot", index), local("value", index), local("default", index));
        let name = parameter.name.as_ref().map(syn::LitStr::value).unwrap_or_default();
        let calls = calls.iter().cloned().chain(constraints.calls(&default));
        let new = quote_spanned!(owned.span()=> __mcp::slot::<#owned, _>());
        prepare.push(quote!(#(#conditions)* let #slot = #new;));
        let taken = if let Some(computed) = constraints.computed_default(owned) {
            prepare.push(quote!(#(#conditions)* let #default = #computed;));
            quote!(take_or(#arguments, #default))
        } else {
            quote!(take(#arguments))
        };
        declare.push(quote!(#(#conditions)* #slot.declare(#name) #(.#calls)*));
        let mut taken = quote!(#slot.#taken);
        let mut lent = value.to_token_stream();
        // An event's function runs for each occurrence, and its arguments are read once.
        if *kind == Kind::Event && parameter.passing == Passing::Value {
            taken = quote!(#slot.owned(#index, #arguments, |#arguments| #taken));
        } else if *kind == Kind::Event {
            taken = quote!(#slot.borrowed(#index, #arguments, |#arguments| #taken));
            lent = quote!((*#value));
        }
        take.push(quote!(#(#conditions)* let #value = #taken?;));
        pass.push(match parameter.passing {
            Passing::Value => quote!(#(#conditions)* #value),
            Passing::Reference => quote!(#(#conditions)* &#lent),
            Passing::OptionalSlice => quote!(#(#conditions)* #lent.as_deref()),
            Passing::OptionalReference => quote!(#(#conditions)* #lent.as_ref()),
        });
    }
    Invocation { callee, prepare, declare, take, receiver, pass }
}

/// The function's body. `view` is the entry of what the `ui` key names.
pub(super) fn body(item: &Item, view: Option<&TokenStream>) -> TokenStream {
    let Item { kind, attribute, function, parameters, method, .. } = item;
    if *kind == Kind::Event {
        return event::body(item, &invocation(item));
    }
    let Invocation { callee, prepare, declare, take, receiver, pass } = invocation(item);
    let (definition, returns, arguments) =
        (local("definition", 0), local("returns", 0), local("arguments", 0));
    let ident = &function.signature.ident;
    let pass = receiver.iter().chain(&pass);
    let probe = probe(item);
    let call = quote_spanned!(ident.span()=> #callee(#(#pass),*));
    let borrows = method.is_some_and(|method| method.receiver.is_some())
        || parameters.iter().any(|parameter| parameter.passing != Passing::Value);
    // A result may borrow from an argument, and then has a lifetime that only the body knows.
    let work = match (function.signature.asyncness.is_some(), borrows) {
        (true, false) => quote_spanned!(ident.span()=> #returns.future(#call)),
        (false, false) => {
            quote_spanned!(ident.span()=> #returns.blocking(move || #call))
        }
        (true, true) => quote_spanned! {ident.span()=>
            __mcp::Work::future(async move { let #returns = #call.await; #probe.send(#returns) })
        },
        (false, true) => {
            quote_spanned!(ident.span()=> __mcp::Work::blocking(move || #probe.send(#call)))
        }
    };
    let (name, calls, variant) = (attribute.name.value(), &attribute.calls, variant(*kind));
    let view = view.map(|view| quote!(#definition.view(#view);));
    quote! {
        let #returns = #probe;
        let mut #definition = __mcp::Definition::new(::mcp_runtime::ItemKind::#variant, #name, #returns.class);
        #(#definition.#calls;)*
        #view
        #(#prepare)*
        #definition.parameters([#(#declare),*]);
        #definition.shim(move |#arguments| {
            #(#take)*
            ::core::result::Result::Ok(#work)
        });
        #definition
    }
}

/// The callback of this `kind` that `function` stands for, with the conversion of its errors.
pub(super) fn callback(kind: &str, function: &impl ToTokens, block: Option<&Block>) -> TokenStream {
    let kind = Ident::new(kind, function.span());
    let (callback, convert) = (local("callback", 0), local("convert", 0));
    let of_method = block.and_then(|block| method_closure(&kind, function, block));
    let callable = of_method.unwrap_or_else(|| function.to_token_stream());
    quote_spanned! {function.span()=> {
        let #callback = __mcp::#kind::of(#callable);
        let #convert = (&&&#callback.error_type()).conversion();
        #callback.converted(#convert)
    }}
}

/// If `function` takes `self`, a closure that takes `State<Self>` in its place.
fn method_closure(kind: &Ident, function: &impl ToTokens, block: &Block) -> Option<TokenStream> {
    let signature = block.signature(&syn::parse2(function.to_token_stream()).ok()?)?;
    let receiver = signature.receiver()?;
    let (state, self_type) = (local("state", 0), block.self_type());
    // Any other receiver gets the compiler's own error, on the key's value.
    let receiver = Receiver::read(Kind::Prompt, receiver, &mut Errors::default());
    let receiver = receiver.unwrap_or(Receiver::Reference).pass(&state);
    let values: Vec<_> = (1..signature.inputs.len()).map(|index| local("value", index)).collect();
    let call = quote_spanned!(function.span()=> #function(#receiver, #(#values),*));
    let body = if signature.asyncness.is_some() {
        quote_spanned!(function.span()=> async move { __mcp::#kind::owned(#call.await) })
    } else {
        quote_spanned!(function.span()=> __mcp::#kind::owned(#call))
    };
    Some(
        quote_spanned!(function.span()=> |#state: ::mcp_runtime::State<#self_type>, #(#values),*| #body),
    )
}

pub(super) fn variant(kind: Kind) -> TokenStream {
    match kind {
        Kind::Tool => quote!(Tool),
        Kind::Resource => quote!(Resource),
        Kind::Prompt => quote!(Prompt),
        Kind::Event => quote!(Event),
    }
}

/// Finds how the return type is sent. An error points at the type.
fn probe(Item { kind, function, method, .. }: &Item) -> TokenStream {
    let (returned, span) = match &function.signature.output {
        ReturnType::Type(_, returned) => match &**returned {
            Type::Path(path) => (path.to_token_stream(), ends(&path.path.segments.last()).0),
            other => (other.to_token_stream(), ends(other).0),
        },
        ReturnType::Default => (quote!(()), function.signature.ident.span()),
    };
    let (variant, returned) = (variant(*kind), resolve(returned, method.map(|it| it.block)));
    quote_spanned!(span=> (&&&&(&&&&&__mcp::Probe::<__mcp::#variant, #returned>::NEW).returns()).failures())
}
