//! The tools and resources of a document are items like any other.

use std::sync::{Arc, Mutex};

use axum::http::Response;
use mcp_runtime::{Call, Caller, Next, SchemaStyle, prelude::*, testing::Client};
use serde_json::{Value, json};

use super::{Api, Requests};

mcp_runtime::openapi!(
    Items = "documents/requests.yaml",
    tags = ["Items and things"],
    only = ["POST /form"],
    except = ["editItem"],
    tools = {
        "deleteItem": (name = "remove", alias = "drop", confirm = "Remove {id}?", scopes = ["write"]),
        "list": (read_only, toolset = "lists", description = "Looks them up."),
    },
    resources = { "getItem": (uri = "items://item/{id}{?limit,X_Trace}", priority = 0.9) },
);

async fn names(client: &Client) -> Vec<String> {
    client.tools().await.unwrap().iter().map(|tool| tool.name().to_owned()).collect()
}

async fn listed(client: &Client, name: &str) -> Value {
    client.tools().await.unwrap().iter().find(|tool| tool.name() == name).unwrap().json().clone()
}

#[tokio::test]
async fn a_tool_lists_its_parameters_and_fields_but_no_credential() {
    let client = Api::start().await.client();
    let text = json!({ "type": "string" });
    assert_eq!(
        listed(&client, "getItem").await,
        json!({
            "name": "getItem",
            "description": "One item.",
            "annotations": { "readOnlyHint": true, "idempotentHint": true },
            "inputSchema": {
                "type": "object",
                "required": ["id"],
                "properties": {
                    "id": text, "q": text, "since_lt": text, "X-Trace": text,
                    "limit": { "type": "integer", "default": 10, "exclusiveMinimum": 0, "description": "More than 0. Default: 10." },
                    "filter": { "type": "object", "additionalProperties": true },
                },
            },
        })
    );
    let edit = listed(&client, "editItem").await;
    assert_eq!(edit["annotations"], json!({ "readOnlyHint": false, "destructiveHint": true }));
    let or_null = |schema: &Value| json!({ "anyOf": [schema, { "type": "null" }] });
    let nullable = or_null(&text);
    let any = json!({ "description": "Any JSON value." });
    let mut parent = or_null(&json!({ "type": "object", "additionalProperties": any }));
    parent["description"] = "A nested Item, in the same form.".into();
    let owner = json!({ "name": nullable, "age": or_null(&json!({ "type": "integer" })) });
    assert_eq!(
        edit["inputSchema"],
        json!({
            "type": "object",
            "required": ["id__path"],
            "properties": {
                "id__path": text, "note__query": nullable, "note__header": nullable, "id": nullable, "note": nullable,
                "size": or_null(&json!({ "type": "number" })),
                "parent": parent,
                "owner": or_null(&json!({ "type": "object", "properties": owner })),
            },
        })
    );
}

#[tokio::test]
async fn under_the_nullable_style_null_leaves_out() {
    let api = Api::start().await;
    let server =
        server![Requests].state(api.upstream::<Requests>()).schema_style(SchemaStyle::Nullable);
    let client = Client::new(server.build().unwrap());
    let fields = &listed(&client, "editItem").await["inputSchema"]["properties"];
    assert_eq!(fields["size"], json!({ "anyOf": [{ "type": "number" }, { "type": "null" }] }));
    client.call("editItem", json!({ "id__path": "1", "note": null, "size": null })).await.unwrap();
    assert_eq!(api.last().1, "{}");
}

#[tokio::test]
async fn toolsets_read_only_mode_and_prefixes_apply() {
    let api = Api::start().await;
    let server = || server![Items as "my"].state(api.upstream::<Items>());
    assert_eq!(
        names(&Client::new(server().build().unwrap())).await,
        ["my_remove", "my_form", "my_list"]
    );
    assert_eq!(names(&Client::new(server().read_only(true).build().unwrap())).await, ["my_list"]);
    let chosen = server().toolsets(["Items_and_things"]).build().unwrap();
    assert_eq!(names(&Client::new(chosen)).await, ["my_remove", "my_form"]);
}

#[tokio::test]
async fn scopes_confirm_and_middleware_come_before_the_request() {
    let (api, seen) = (Api::start().await, Arc::new(Mutex::new(Vec::new())));
    let kept = Arc::clone(&seen);
    let server =
        server![Items].state(api.upstream::<Items>()).middleware(move |call: Call, next: Next| {
            kept.lock().unwrap().push(json!({ call.name(): call.arguments().unwrap() }));
            next.run(call)
        });
    let server = server.build().unwrap();
    let reader = Client::new(&server).with_caller(Caller::new("bob"));
    assert!(reader.call("remove", json!({ "id": "7" })).confirm().await.is_err());
    let writer = Client::new(&server).with_caller(Caller::new("ada").with_scopes(["write"]));
    assert!(writer.call("remove", json!({ "id": "7" })).decline().await.unwrap().is_error());
    assert_eq!(api.count(), 0);

    writer.call("drop", json!({ "id": "7" })).confirm().await.unwrap();
    let (request, _) = api.last();
    assert_eq!((request.method.as_str(), request.uri.path()), ("DELETE", "/items/7"));
    assert_eq!(seen.lock().unwrap().last(), Some(&json!({ "remove": { "id": "7" } })));
}

#[tokio::test]
async fn the_contract_check_sees_an_operation_that_is_gone() {
    mcp_runtime::openapi!(Fewer = "documents/requests.yaml", except = ["addPet"]);
    let api = Api::start().await;
    let all = server![Requests].state(api.upstream::<Requests>()).build().unwrap();
    let fewer = server![Fewer].state(api.upstream::<Fewer>()).build().unwrap();
    all.check_manifest(&fewer.manifest()).unwrap().assert_compatible();
    let changes = fewer.check_manifest(&all.manifest()).unwrap().to_string();
    assert_eq!(changes.trim(), "breaking: tool `addPet`: removed");
}

#[tokio::test]
async fn search_finds_and_calls_an_operation() {
    let api = Api::start().await;
    let server = server![Requests].state(api.upstream::<Requests>()).tool_search();
    let client = Client::new(server.build().unwrap());
    let found = client.call("search_tools", json!({ "query": "add a pet" })).await.unwrap();
    assert_eq!(found.output::<Value>().unwrap()["tools"][0]["name"], "addPet");
    let call = json!({ "name": "getItem", "arguments": { "id": "7" } });
    assert_eq!(client.call("call_read_only_tool", call).await.unwrap().text(), "done");
    assert_eq!(api.last().0.uri, "/items/7");
}

#[tokio::test]
async fn a_get_can_be_a_resource() {
    let api = Api::answering(|request| {
        let status = if request.uri.path() == "/items/7" { 200 } else { 404 };
        let response =
            Response::builder().status(status).header("content-type", "application/json");
        response.body("{}".into()).unwrap()
    })
    .await;
    let client = Client::new(server![Items].state(api.upstream::<Items>()).build().unwrap());
    assert_eq!(client.templates().await.unwrap()[0].json()["annotations"]["priority"], 0.9);
    let uri = "items://item/7?limit=3&X_Trace=t";
    let read = client.read(uri).await.unwrap();
    assert_eq!(
        read.json()["contents"],
        json!([{ "uri": uri, "mimeType": "application/json", "text": "{}" }])
    );
    let (request, _) = api.last();
    assert_eq!(
        (&*request.uri.to_string(), request.headers["x-trace"].to_str().unwrap()),
        ("/items/7?limit=3", "t")
    );

    let missing = client.read("items://item/8").await.unwrap_err();
    assert_eq!(
        (missing.code(), missing.data()),
        (-32602, Some(&json!({ "uri": "items://item/8" })))
    );
}
