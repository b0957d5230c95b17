//! Checks of a whole item: its keys against each other, and against its parameters. The rules that
//! the runtime applies too are in `mcp_runtime_core::rules`.

use mcp_runtime_core::{
    Invalid, apps,
    invalid::nearest,
    name::check_argument_name,
    rules::{self, Address},
    template::UriTemplate,
};
use quote::quote;
use syn::LitStr;

use super::{
    Function, Kind, alias,
    argument::Parameter,
    attribute::Attribute,
    table::{ArgKey, ItemKey},
};
use crate::errors::Errors;

pub(super) fn check(
    kind: Kind,
    attribute: &Attribute,
    function: &Function,
    parameters: &mut [Parameter],
    errors: &mut Errors,
) {
    conflicting_keys(attribute, errors);
    alias::check_differs(&attribute.aliases, &attribute.name, errors);
    if kind == Kind::Tool && !attribute.has_description {
        let message =
            "a model chooses a tool by its description, and this has none: add a doc comment";
        errors.warn(&function.signature.ident, "tool_has_no_description", message);
    }
    let are_named = !parameters.iter().any(|parameter| parameter.is_misnamed);
    match attribute.address.as_ref().filter(|_| are_named) {
        Some((uri, Address::Template(template))) => {
            unused_variables(template, parameters);
            variables(uri, template, parameters, errors);
        }
        Some((uri, Address::Fixed(_))) => {
            for parameter in &*parameters {
                is_no_variable(uri, parameter, errors);
            }
        }
        None => {}
    }
    if are_named {
        placeholders(attribute, parameters, errors);
    }
    for (index, parameter) in parameters.iter().enumerate() {
        parameter.constraints.check(parameter, errors);
        keys_need_argument(kind, parameter, errors);
        flattened(parameter, errors);
        if attribute.given.has(ItemKey::Anonymous) {
            needs_no_caller(parameter, errors);
        }
        if kind == Kind::Tool {
            portable_names(parameter, errors);
        }
        header(parameter, &parameters[..index], errors);
        unique_names(parameter, &parameters[..index], errors);
    }
}

pub(super) fn conflicting_keys(attribute: &Attribute, errors: &mut Errors) {
    let given = &attribute.given;
    let mut report = |key, verdict: Result<(), Invalid>| {
        if let Some(at) = given.get(key) {
            errors.check(at, verdict);
        }
    };
    report(
        ItemKey::Destructive,
        rules::check_hints(given.has(ItemKey::ReadOnly), given.has(ItemKey::Destructive)),
    );
    report(
        ItemKey::Cache,
        rules::check_cache(given.has(ItemKey::Cache), given.has(ItemKey::Scopes)),
    );
    report(
        ItemKey::Anonymous,
        rules::check_anonymous(given.has(ItemKey::Anonymous), given.has(ItemKey::Scopes)),
    );
    if let Some((_, address)) = &attribute.address {
        report(ItemKey::List, address.check_list());
        report(ItemKey::Size, address.check_size());
    }
    // A `mime_type` that is given and not known has been reported.
    if attribute.mime_type.is_some() || !given.has(ItemKey::MimeType) {
        let key = if given.has(ItemKey::Csp) { ItemKey::Csp } else { ItemKey::Permissions };
        report(key, apps::check_is_view(attribute.mime_type.as_ref()));
    }
}

fn name_of(parameter: &Parameter) -> String {
    parameter.name.as_ref().map(LitStr::value).unwrap_or_default()
}

/// Lets `_id` stand for the variable `id`, as it does for a value that a function does not use.
fn unused_variables(template: &UriTemplate, parameters: &mut [Parameter]) {
    let names: Vec<_> = parameters.iter().map(name_of).collect();
    for variable in template.variables().iter().filter(|variable| !names.contains(&variable.name)) {
        let mut candidates = parameters.iter_mut().filter_map(|parameter| parameter.name.as_mut());
        if let Some(name) = candidates.find(|name| name.value() == format!("_{}", variable.name)) {
            *name = LitStr::new(&variable.name, name.span());
        }
    }
}

fn variables(uri: &LitStr, template: &UriTemplate, parameters: &[Parameter], errors: &mut Errors) {
    let is_variable =
        |name: &String| template.variables().iter().any(|variable| variable.name == *name);
    let mut others: Vec<_> =
        parameters.iter().map(name_of).filter(|name| !is_variable(name)).collect();
    for variable in template.variables() {
        let name = &variable.name;
        let Some(parameter) = parameters.iter().find(|parameter| name_of(parameter) == *name)
        else {
            let arguments =
                parameters.iter().filter(|parameter| parameter.is_plainly_an_argument());
            let slip = nearest(name, others.iter().map(String::as_str)).map(String::from);
            let slip =
                slip.or_else(|| arguments.map(name_of).find(|argument| others.contains(argument)));
            let fix = match &slip {
                Some(slip) => format!("give it and the parameter `{slip}` one name"),
                None => format!("add one, like `{name}: String`"),
            };
            errors.add(uri, format!("the variable `{name}` has no parameter: {fix}"));
            // The misnamed parameter must not get a second error for matching no variable.
            others.retain(|other| Some(other) != slip.as_ref());
            continue;
        };
        let (at, is_extractor) = (&parameter.pattern, parameter.inspect("IS_EXTRACTOR"));
        let message = format!(
            "`{}` does not come from the client, so this cannot be the variable `{name}`: rename one",
            parameter.type_name()
        );
        parameter.require(at, &quote!(!#is_extractor), &message, errors);
        if variable.is_optional() && !parameter.given.has(ArgKey::Default) {
            let message = format!(
                "a client may leave the query variable `{name}` out: make it an `Option<{}>`, or add \
                 `#[arg(default = …)]`",
                parameter.type_name()
            );
            parameter.require(at, &parameter.inspect("IS_OPTIONAL"), &message, errors);
        }
        if variable.is_list {
            parameter.require_kind(
                at,
                &["List"],
                &format!("`{name}*` in the URI is a list: take a `Vec`, or remove the `*`"),
                errors,
            );
        }
    }
    for parameter in parameters.iter().filter(|parameter| others.contains(&name_of(parameter))) {
        is_no_variable(uri, parameter, errors);
    }
}

fn is_no_variable(uri: &LitStr, parameter: &Parameter, errors: &mut Errors) {
    let message = match name_of(parameter) {
        none if none.is_empty() => "a URI variable needs a name: write `name: Type`".to_owned(),
        name => format!(
            "`{name}` is not a variable of `{}`: add `{{{name}}}` to the URI, or remove it",
            uri.value()
        ),
    };
    parameter.require(&parameter.pattern, &parameter.inspect("IS_EXTRACTOR"), &message, errors);
}

fn placeholders(attribute: &Attribute, parameters: &[Parameter], errors: &mut Errors) {
    let Some((text, question)) = &attribute.confirm else { return };
    // The names of a flattened type's fields are only known at start-up.
    let has_hidden_names = parameters.iter().any(|parameter| parameter.given.has(ArgKey::Flatten));
    let named = parameters
        .iter()
        .filter(|parameter| parameter.name.is_some() && !parameter.given.has(ArgKey::Flatten));
    let names: Vec<_> = named.clone().map(name_of).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    for placeholder in question.arguments() {
        if let Some(parameter) = named.clone().find(|parameter| name_of(parameter) == placeholder) {
            let (is_extractor, problem) =
                (parameter.inspect("IS_EXTRACTOR"), rules::not_an_argument(placeholder));
            let message = format!("{problem}: show a value that the client sends");
            parameter.require(text, &quote!(!#is_extractor), &message, errors);
        } else if !has_hidden_names {
            errors.check(text, rules::check_placeholder(placeholder, &names));
        }
    }
}

fn keys_need_argument(kind: Kind, parameter: &Parameter, errors: &mut Errors) {
    let is_extractor = parameter.inspect("IS_EXTRACTOR");
    if let Some((_, key)) = parameter.given.iter().next() {
        let message =
            format!("`{}` does not come from the client: remove `#[arg]`", parameter.type_name());
        parameter.require(key, &quote!(!#is_extractor), &message, errors);
    }
    if !parameter.given.has(ArgKey::Name)
        && !parameter.given.has(ArgKey::Flatten)
        && parameter.name.is_none()
        && kind != Kind::Resource
    {
        let message = r#"an argument needs a name: add `#[arg(name = "…")]`, or `#[arg(flatten)]` for its fields"#;
        parameter.require(&parameter.pattern, &is_extractor, message, errors);
    }
}

fn needs_no_caller(parameter: &Parameter, errors: &mut Errors) {
    let name = parameter.type_name();
    let message = format!(
        "this is `anonymous`, and a request without a token has no `{name}`: take an \
         `Option<{name}>`, or remove the key"
    );
    let needs_caller = parameter.inspect("NEEDS_CALLER");
    parameter.require(&parameter.owned, &quote!(!#needs_caller), &message, errors);
}

fn flattened(parameter: &Parameter, errors: &mut Errors) {
    let Some(flatten) = parameter.given.get(ArgKey::Flatten) else { return };
    let message = format!(
        "`flatten` needs a type with named fields, not `{}`: remove it",
        parameter.type_name()
    );
    parameter.require_kind(flatten, &["Struct", "Map"], &message, errors);
    for (_, key) in parameter.given.iter().filter(|(key, _)| *key != ArgKey::Flatten) {
        errors.add(
            key,
            format!("a flattened parameter is no argument itself, so it can have no `{key}`"),
        );
    }
}

/// The names in a flattened type that lacks `#[data]` are checked at start-up.
fn portable_names(parameter: &Parameter, errors: &mut Errors) {
    if parameter.given.has(ArgKey::Flatten) {
        let flaw = parameter.inspect("BAD_FIELD_NAME");
        let message = quote!(match #flaw { ::core::option::Option::Some(why) => why, _ => "" });
        if parameter.presence().is_none() {
            errors.require(&parameter.owned, quote!(#flaw.is_none()), message);
        }
    } else if let Some(name) = parameter.name.as_ref().filter(|_| !parameter.is_misnamed)
        && let Err(why) = check_argument_name(&name.value())
    {
        let fix = if parameter.given.has(ArgKey::Name) {
            ", and make this one an `alias`"
        } else {
            r#", or add `#[arg(name = "…")]`"#
        };
        parameter.require(name, &parameter.inspect("IS_EXTRACTOR"), &format!("{why}{fix}"), errors);
    }
}

fn header(parameter: &Parameter, earlier: &[Parameter], errors: &mut Errors) {
    let Some(header) = &parameter.header else { return };
    let message = format!(
        "a header holds text, an integer or a boolean, not `{}`: change the type, or remove `header`",
        parameter.type_name()
    );
    parameter.require_kind(header, &["Text", "Choice", "Integer", "Boolean"], &message, errors);
    // Each clash is checked against one earlier parameter, because `#[cfg]` may leave that one out.
    let clash = earlier.iter().find_map(|other| {
        let (name, taken) = (name_of(other), other.header.as_ref()?.value());
        Some(other).zip(rules::check_header_is_free(&header.value(), [(&*name, &*taken)]).err())
    });
    if let Some((first, error)) = clash {
        parameter.require(header, &first.if_present(&quote!(false)), &error.to_string(), errors);
    }
}

/// The listed name and the aliases. The names of a flattened type's fields are checked at start-up.
fn wire_names(parameter: &Parameter) -> impl Iterator<Item = &LitStr> {
    let is_named = !parameter.given.has(ArgKey::Flatten);
    parameter.name.iter().chain(&parameter.aliases).filter(move |_| is_named)
}

fn unique_names(parameter: &Parameter, earlier: &[Parameter], errors: &mut Errors) {
    if let Some(name) = &parameter.name {
        alias::check_differs(&parameter.aliases, name, errors);
    }
    for name in wire_names(parameter) {
        let has_it = |other: &&Parameter| wire_names(other).any(|it| it.value() == name.value());
        for first in earlier.iter().filter(has_it) {
            let is_extractor =
                [first, parameter].map(|parameter| parameter.inspect("IS_EXTRACTOR"));
            let is_fine = first.if_present(&quote!(#(#is_extractor)||*));
            let message = format!("two arguments are named `{}`: rename one", name.value());
            parameter.require(name, &is_fine, &message, errors);
        }
    }
}
