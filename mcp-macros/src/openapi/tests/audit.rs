//! Holds the reader to its table of fields, and the table to the specification.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::openapi::{
    audit::{Fate, Object},
    expand,
};

/// The fixed fields of each object in OpenAPI 3.2.0, which has all those of 3.1. For a schema, the
/// keywords of JSON Schema 2020-12 too.
const SPECIFIED: [(Object, &str); 13] = [
    (
        Object::Root,
        "openapi $self info jsonSchemaDialect servers paths webhooks components security tags externalDocs",
    ),
    (Object::Server, "url description name variables"),
    (Object::ServerVariable, "enum default description"),
    (
        Object::SecurityScheme,
        "type description name in scheme bearerFormat flows openIdConnectUrl oauth2MetadataUrl deprecated",
    ),
    (
        Object::PathItem,
        "$ref summary description get put post delete options head patch trace query additionalOperations servers parameters",
    ),
    (
        Object::Operation,
        "tags summary description externalDocs operationId parameters requestBody responses callbacks deprecated security servers",
    ),
    (
        Object::Parameter,
        "name in description required deprecated allowEmptyValue example examples style explode allowReserved schema content",
    ),
    (Object::RequestBody, "description content required"),
    (Object::MediaType, "schema itemSchema example examples encoding prefixEncoding itemEncoding"),
    (
        Object::Encoding,
        "contentType headers encoding prefixEncoding itemEncoding style explode allowReserved",
    ),
    (Object::Response, "summary description headers content links"),
    (Object::Discriminator, "propertyName mapping defaultMapping"),
    (
        Object::Schema,
        "discriminator xml externalDocs example $id $schema $ref $anchor $dynamicRef $dynamicAnchor \
         $vocabulary $comment $defs prefixItems items contains additionalProperties properties \
         patternProperties dependentSchemas propertyNames if then else allOf anyOf oneOf not \
         unevaluatedItems unevaluatedProperties type const enum multipleOf maximum exclusiveMaximum \
         minimum exclusiveMinimum maxLength minLength pattern maxItems minItems uniqueItems \
         maxContains minContains maxProperties minProperties required dependentRequired title \
         description default deprecated readOnly writeOnly examples format contentEncoding \
         contentMediaType contentSchema",
    ),
];

/// It has every field that is honoured. `x-is` says what each object is.
const EVERYTHING: &str = include_str!("everything.yaml");

fn expansion(document: &Value) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("api.json");
    std::fs::write(&path, document.to_string()).unwrap();
    let path = path.to_str().unwrap();
    let folder = folder.path().file_name().unwrap().to_str().unwrap();
    expand(quote::quote!(Api = #path)).to_string().replace(folder, "")
}

/// The JSON pointer of each object that says that it is an `object`.
fn places(value: &Value, object: Object, at: &str) -> Vec<String> {
    let inner: Vec<_> = match value {
        Value::Object(members) => {
            members.iter().map(|(key, it)| (key.replace('/', "~1"), it)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().map(|(at, it)| (at.to_string(), it)).collect()
        }
        _ => Vec::new(),
    };
    let own = (value["x-is"] == format!("{object:?}")).then(|| at.to_owned());
    let inner =
        inner.into_iter().flat_map(|(step, it)| places(it, object, &format!("{at}/{step}")));
    own.into_iter().chain(inner).collect()
}

#[test]
fn every_field_of_the_specification_has_a_fate() {
    for (object, fields) in SPECIFIED {
        let listed = object.fields().iter().flat_map(|(_, names)| names.split(' '));
        let older = ["nullable", "dependencies", "additionalItems"];
        let listed: BTreeSet<_> = listed.filter(|name| !older.contains(name)).collect();
        assert_eq!(listed, fields.split_whitespace().collect(), "{object:?}");
    }
}

#[test]
fn each_field_does_what_the_table_says() {
    let document: Value = serde_saphyr::from_str(EVERYTHING).unwrap();
    let whole = expansion(&document);
    assert!(!whole.contains("compile_error") && !whole.contains("left out"), "{whole}");
    let mut untrue = Vec::new();
    for (object, _) in SPECIFIED {
        let places = places(&document, object, "");
        let changed = |at: &String, field: &str, value: Option<Value>| {
            let mut document = document.clone();
            let members = document.pointer_mut(at).unwrap().as_object_mut().unwrap();
            let before = members.remove(field);
            members.extend(value.clone().map(|value| (field.to_owned(), value)));
            if before == value { whole.clone() } else { expansion(&document) }
        };
        for (fate, fields) in object.fields() {
            for field in fields.split(' ') {
                let added = || changed(&places[0], field, Some(json!({})));
                let holds = match fate {
                    Fate::Honoured(_) => places.iter().any(|at| changed(at, field, None) != whole),
                    Fate::Described => added().contains(&format!("{field}\\\\\\\":")),
                    Fate::Irrelevant => added() == whole,
                    Fate::Unservable => added().contains(&format!("left out: `{field}`")),
                };
                untrue.extend((!holds).then(|| format!("{object:?} {field}")));
            }
        }
    }
    assert_eq!(untrue, [""; 0]);
}

#[test]
fn what_is_misspelt_or_of_the_wrong_type_is_reported() {
    for (operation, warning) in [
        (json!({ "requestbody": {} }), "did you mean `requestBody`?"),
        (json!({ "parameters": { "name": "a" } }), "is ignored, as it is not a list"),
        (json!({ "parameters": [{ "name": "a", "in": "path" }] }), "its path has no `{a}`"),
        (
            json!({ "parameters": [{ "name": "a", "in": "query", "required": 1 }] }),
            "`required: 1` is ignored",
        ),
        (
            json!({ "parameters": [{ "name": "a", "in": "query", "schema": { "maximum": "many" } }] }),
            "not a number",
        ),
        (
            json!({ "parameters": [{ "name": "a", "in": "query", "schema": { "type": "Date" } }] }),
            "no such type",
        ),
        (
            json!({ "parameters": [{ "name": "a", "in": "query", "schema": { "maxlength": 1 } }] }),
            "did you mean `maxLength`?",
        ),
        (
            json!({ "requestBody": { "content": { "text/plain;charset=latin1; v=2": {} } } }),
            "is sent as `text/plain; charset=utf-8; v=2`",
        ),
        (json!({ "responses": { "200": { "$ref": "#/gone" } } }), "its response 200 is ignored"),
    ] {
        let code =
            expansion(&json!({ "openapi": "3.1.0", "paths": { "/": { "get": operation } } }));
        assert!(code.contains(warning) && code.contains("__api :: define"), "{code}");
    }
}

#[test]
fn what_cannot_be_served_as_declared_is_left_out_with_the_reason() {
    let parts = |encoding| json!({ "multipart/form-data": { "schema": { "properties": { "a": { "type": "object" } } }, "encoding": { "a": encoding } } });
    for (path, operation, reason) in [
        ("/a/:id", json!({}), "`:id`, for which it declares no parameter"),
        (
            "/a",
            json!({ "servers": [{ "url": "https://b.invalid" }] }),
            "another server, `https://b.invalid`",
        ),
        (
            "/a",
            json!({ "parameters": [{ "name": "q", "in": "querystring", "content": { "application/json": {} } }] }),
            "no plain form",
        ),
        (
            "/a",
            json!({ "requestBody": { "content": parts(json!({ "contentType": "text/xml" })) } }),
            "`a` is `text/xml`",
        ),
        (
            "/a",
            json!({ "requestBody": { "content": parts(json!({ "headers": { "X-Sum": { "required": true } } })) } }),
            "requires the header `X-Sum`",
        ),
    ] {
        let paths = json!({ "/": { "get": {} }, path: { "put": operation } });
        let code = expansion(&json!({ "openapi": "3.2.0", "paths": paths }));
        assert!(code.contains(reason) && !code.contains("\"PUT\""), "{code}");
    }
}

#[test]
fn a_keyword_of_the_authors_own_is_not_reported() {
    let own = json!({ "name": "a", "in": "query", "style": "form", "type": "string" });
    let schema = json!({ "id": "b", "definitions": {}, "unit": "kg" });
    let parameters = json!([own, { "name": "b", "in": "query", "schema": schema }]);
    let paths = json!({ "/": { "get": { "parameters": parameters } } });
    let code = expansion(&json!({ "openapi": "3.0.3", "paths": paths }));
    assert!(!code.contains("is ignored") && code.contains("__api :: define"), "{code}");
}

#[test]
fn no_operation_and_no_body_is_passed_over_in_silence() {
    let operation = json!({ "responses": {} });
    let bodies = ["a", "b"].map(|name| json!({ "name": name, "in": "body" }));
    let code = expansion(&json!({
        "swagger": "2.0",
        "paths": { "/": { "get": {}, "put": { "parameters": bodies } }, "/a": { "POST": operation } },
        "x-ms-paths": { "/?b": { "get": operation } },
    }));
    for warning in [
        "`PUT /` is left out: both `a` and `b` are `in: body`",
        "`POST /a` is left out: `POST` is none of OpenAPI's methods",
        "`x-ms-paths` is left out",
    ] {
        assert!(code.contains(warning), "{warning}: {code}");
    }
}
