//! Schemas in the form that every client accepts.

use std::collections::BTreeMap;

use mcp_runtime::{SchemaStyle, prelude::*};
use serde_json::{Value, json};
use tests::wire::Wire;

use crate::client::{Client, connect, each};

/// A postal address.
#[data]
#[serde(deny_unknown_fields)]
struct Address {
    /// The town.
    city: String,
    floor: Option<u32>,
}

#[data]
enum Filter {
    Tag(String),
    All(Vec<Filter>),
}

/// How urgent it is.
#[data]
#[serde(rename_all = "lowercase")]
enum Urgency {
    /// Whenever.
    Low,
    /// Today.
    High,
    Unknown,
}

#[data]
#[serde(tag = "action", rename_all = "lowercase")]
enum Action {
    /// Renames it.
    Move { id: u32, to: String },
    /// Removes it.
    Delete { id: u32 },
}

#[data]
struct Keywords {
    title: String,
    format: String,
    r#const: String,
    #[serde(rename = "$ref")]
    reference: String,
    #[serde(rename = "additionalProperties")]
    more: bool,
}

#[data]
struct User {
    age: u32,
    nickname: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    roles: Vec<String>,
    home: Option<Address>,
    urgency: Option<Urgency>,
    filter: Filter,
    point: (u8, String),
}

/// Sends a parcel.
#[tool(read_only)]
fn ship(
    /// Where it goes.
    to: Address,
    from: Address,
) -> String {
    format!("{} to {}", from.city, to.city)
}

/// Finds by a filter.
#[tool(read_only)]
fn find(filter: Filter) -> String {
    json!(filter).to_string()
}

/// Takes one of everything.
#[tool(read_only)]
fn various(
    tags: Option<Vec<String>>,
    n: u32,
    payload: Value,
    point: (f64, f64),
    pair: (u8, String),
    rows: Vec<Value>,
    counts: BTreeMap<String, u64>,
) -> Value {
    json!([tags, n, payload, point, pair, rows, counts])
}

/// Files a ticket.
#[tool(read_only)]
fn ticket(
    urgency: Urgency,
    /// The urgency after a week.
    later: Option<Urgency>,
) -> Value {
    json!([urgency, later])
}

/// Takes nothing.
#[tool]
fn nothing() {}

/// Acts on a file.
#[tool(read_only)]
fn act(#[arg(flatten)] action: Action) -> String {
    json!(action).to_string()
}

/// Takes arguments named like keywords.
#[tool(read_only)]
fn r#match(r#type: String, title: String, inner: Keywords) -> Value {
    json!([r#type, title, inner])
}

/// Gives a user.
#[tool]
fn user() -> User {
    User {
        age: 7,
        nickname: None,
        roles: Vec::new(),
        home: None,
        urgency: None,
        filter: Filter::All(vec![Filter::All(vec![Filter::Tag("a".into())])]),
        point: (1, "a".into()),
    }
}

/// Gives users.
#[tool]
fn users() -> Vec<User> {
    vec![user()]
}

/// Gives no user.
#[tool]
fn nobody() -> Option<User> {
    None
}

fn styled(style: SchemaStyle) -> Wire {
    let server = server![ship, find, various, ticket, nothing, act, r#match, user, users, nobody];
    connect(server.schema_style(style).build())
}

fn wire() -> Wire {
    styled(SchemaStyle::default())
}

/// `schema` and every schema inside it.
fn subschemas(schema: &Value) -> Vec<&Value> {
    let named = schema["properties"].as_object().into_iter().flat_map(|all| all.values());
    let lists = ["anyOf", "allOf", "oneOf", "prefixItems"].map(|key| schema[key].as_array());
    let single = ["items", "additionalProperties"].map(|key| schema.get(key));
    let inner = named.chain(lists.into_iter().flatten().flatten());
    inner.chain(single.into_iter().flatten()).flat_map(subschemas).chain([schema]).collect()
}

#[test]
fn a_nested_type_is_inlined_and_keeps_the_parameters_description() {
    let schema = wire().input_schema("ship");
    let address = |description: &str| {
        json!({
            "type": "object",
            "description": description,
            "properties": {
                "city": { "type": "string", "description": "The town." },
                "floor": { "type": "integer", "minimum": 0 },
            },
            "required": ["city"],
        })
    };
    let properties =
        json!({ "to": address("Where it goes."), "from": address("A postal address.") });
    assert_eq!(
        schema,
        json!({ "type": "object", "properties": properties, "required": ["to", "from"] })
    );
}

#[test]
fn a_recursive_type_has_a_finite_schema_and_deep_values_still_work() {
    let mut wire = wire();
    let schema = wire.input_schema("find");
    let back_edge = &schema["properties"]["filter"]["anyOf"][1]["properties"]["All"]["items"];
    assert_eq!(*back_edge, json!({ "description": "A nested Filter, in the same form." }));

    let deep = (0..50).fold(json!({ "Tag": "a" }), |inner, _| json!({ "All": [inner] }));
    let arguments = json!({ "filter": deep });
    assert!(jsonschema::is_valid(&schema, &arguments));
    assert_eq!(wire.json("find", arguments), deep);
}

#[test]
fn an_option_is_its_plain_type_and_not_required() {
    let schema = wire().input_schema("various");
    assert_eq!(
        schema["properties"]["tags"],
        json!({ "type": "array", "items": { "type": "string" } })
    );
    assert_eq!(schema["required"], json!(["n", "payload", "point", "pair", "rows", "counts"]));
}

#[test]
fn an_unsigned_integer_has_a_minimum_and_no_format() {
    let (mut wire, unsigned) = (wire(), json!({ "type": "integer", "minimum": 0 }));
    assert_eq!(wire.input_schema("various")["properties"]["n"], unsigned);
    assert_eq!(wire.listed("tools/list", "user")["outputSchema"]["properties"]["age"], unsigned);
}

#[test]
fn any_json_is_a_described_schema_and_never_true() {
    let (schema, any) =
        (wire().input_schema("various"), json!({ "description": "Any JSON value." }));
    assert_eq!(schema["properties"]["payload"], any);
    assert_eq!(schema["properties"]["rows"]["items"], any);
}

#[test]
fn a_tool_without_parameters_has_empty_properties() {
    assert_eq!(wire().input_schema("nothing"), json!({ "type": "object", "properties": {} }));
}

#[test]
fn a_flattened_enum_is_a_plain_object_and_is_still_checked_by_variant() {
    let mut wire = wire();
    let properties = json!({
        "action": {
            "type": "string",
            "enum": ["move", "delete"],
            "description": "- `move`: Renames it.\n- `delete`: Removes it.",
        },
        "id": { "type": "integer", "minimum": 0 },
        "to": { "type": "string" },
    });
    assert_eq!(
        wire.input_schema("act"),
        json!({ "type": "object", "properties": properties, "required": ["action", "id"] })
    );
    let delete = json!({ "action": "delete", "id": 1 });
    assert_eq!(wire.json("act", delete.clone()), delete);
    assert_eq!(
        wire.refusal("act", json!({ "action": "move", "id": 1 })),
        "invalid argument `to`: missing; expected a string"
    );
}

#[test]
fn a_tuple_is_an_array_with_items() {
    let schema = wire().input_schema("various");
    assert_eq!(
        schema["properties"]["point"],
        json!({ "type": "array", "items": { "type": "number" }, "minItems": 2, "maxItems": 2 })
    );
    assert_eq!(
        each(&schema["properties"]["pair"]["items"]["anyOf"], "type"),
        json!(["integer", "string"])
    );
}

#[test]
fn no_schema_has_a_keyword_that_clients_refuse() {
    let tools = wire().result("tools/list", json!({}));
    for tool in tools["tools"].as_array().unwrap() {
        for root in ["inputSchema", "outputSchema"].iter().filter_map(|key| tool.get(key)) {
            assert!(jsonschema::meta::is_valid(root), "{root}");
            assert_eq!(root["type"], "object");
            for schema in subschemas(root) {
                assert!(schema.is_object(), "{root}");
                assert!(schema["type"] != "array" || schema["items"].is_object(), "{root}");
                for key in
                    ["$schema", "$ref", "$defs", "title", "const", "oneOf", "format", "nullable"]
                {
                    assert_eq!(schema.get(key), None, "{key} in {root}");
                }
            }
        }
        for schema in subschemas(&tool["inputSchema"]) {
            assert!(!schema["type"].is_array() && schema["type"] != "null", "{tool}");
            assert_ne!(schema.get("default"), Some(&Value::Null), "{tool}");
        }
    }
}

#[test]
fn the_docs_of_variants_are_folded_into_the_description() {
    let schema = wire().input_schema("ticket");
    for (name, opening) in
        [("urgency", "How urgent it is."), ("later", "The urgency after a week.")]
    {
        let description = format!("{opening}\n- `low`: Whenever.\n- `high`: Today.");
        assert_eq!(
            schema["properties"][name],
            json!({ "type": "string", "enum": ["unknown", "low", "high"], "description": description })
        );
    }
}

#[test]
fn raw_identifiers_and_names_like_keywords_are_kept() {
    let schema = wire().input_schema("match");
    assert_eq!(schema["required"], json!(["type", "title", "inner"]));
    let text = json!({ "type": "string" });
    assert_eq!(
        schema["properties"]["inner"]["properties"],
        json!({
            "title": text, "format": text, "const": text, "$ref": text,
            "additionalProperties": { "type": "boolean" },
        })
    );
}

#[test]
fn a_name_with_a_dot_is_still_served() {
    /// Runs a query.
    #[allow(deprecated, reason = "this is how the macro warns of the name")]
    #[tool(name = "db.query")]
    fn query() -> u8 {
        1
    }

    assert_eq!(connect(server![query].build()).text("db.query", json!({})), "1");
}

#[test]
fn a_list_is_wrapped_in_its_value_and_its_schema() {
    let mut wire = wire();
    let schema = wire.listed("tools/list", "users")["outputSchema"].take();
    assert_eq!(schema["required"], json!(["result"]));
    assert_eq!(schema["properties"]["result"]["type"], "array");
    assert_eq!(wire.call("users", json!({}))["structuredContent"], json!({ "result": users() }));
}

#[test]
fn output_is_valid_under_its_own_schema_in_every_style() {
    for style in [SchemaStyle::Portable, SchemaStyle::Nullable, SchemaStyle::Untouched] {
        let mut wire = styled(style);
        for tool in ["user", "users", "nobody"] {
            let schema = wire.listed("tools/list", tool)["outputSchema"].take();
            let output = wire.call(tool, json!({}))["structuredContent"].take();
            assert!(jsonschema::is_valid(&schema, &output), "{output} under {schema}");
            assert!(!jsonschema::is_valid(&schema, &json!({})), "{schema}");
        }
    }
    let output = wire().call("user", json!({}))["structuredContent"].take();
    assert_eq!((output.get("nickname"), output.get("roles")), (Some(&Value::Null), None));
}

#[test]
fn the_nullable_style_lets_an_option_be_null() {
    let mut wire = styled(SchemaStyle::Nullable);
    assert_eq!(
        wire.input_schema("various")["properties"]["tags"]["type"],
        json!(["array", "null"])
    );
    let schema = wire.input_schema("ticket");
    assert!(jsonschema::is_valid(&schema, &json!({ "urgency": "low", "later": null })));
    assert!(!jsonschema::is_valid(&schema, &json!({ "urgency": null })));
}

#[test]
fn the_untouched_style_keeps_references_and_only_the_definitions_in_use() {
    let mut wire = styled(SchemaStyle::Untouched);
    let schema = wire.input_schema("find");
    assert_eq!(schema["properties"]["filter"], json!({ "$ref": "#/$defs/Filter" }));
    assert_eq!(schema["$defs"].as_object().unwrap().keys().collect::<Vec<_>>(), ["Filter"]);
    assert!(!jsonschema::is_valid(&schema, &json!({ "filter": { "All": [7] } })));
    assert_eq!(wire.input_schema("various")["properties"]["n"]["format"], "uint32");
}
