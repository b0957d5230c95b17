//! A tool's schema is listed in a form that real clients take, and every rule still holds.

use mcp_runtime::{SchemaStyle, prelude::*};
use serde_json::{Value, json};
use tests::{STATELESS, wire::Wire};

use super::unusual::All;
use crate::client::{Client, connect};

fn styled(style: SchemaStyle) -> Wire {
    connect(server![All].schema_style(style).build())
}

fn wire() -> Wire {
    styled(SchemaStyle::Portable)
}

#[test]
fn a_pattern_is_listed_only_in_a_form_that_javascript_takes() {
    let mut wire = wire();
    let schema = wire.input_schema("patterns");
    for (name, listed, valid, invalid) in [
        ("flagged", Value::Null, "aB", "g"),
        ("named", json!(r"^(?:\d+)-(?:x)$"), "1-x", "1x"),
        ("escaped", json!(r"^a-b[\-_]#\.$"), "a-b_#.", "a-b_#x"),
        ("posix", Value::Null, "ab", "1"),
        ("plain", json!(r"^\w{2,3}?[^\]]*$"), "ab", "a"),
    ] {
        let property = &schema["properties"][name];
        assert_eq!(property["anyOf"][0]["pattern"], listed);
        assert!(property["description"].as_str().unwrap().starts_with("Must match `"));
        assert_eq!(wire.call("patterns", json!({ name: valid })).get("isError"), None);
        assert!(wire.refusal("patterns", json!({ name: invalid })).contains("must match"));
    }
    let output = wire.listed("tools/list", "patterns")["outputSchema"].take();
    assert_eq!(output["properties"]["hex"], json!({ "type": "string" }));
}

#[test]
fn the_numbers_of_an_enum_are_in_its_description_and_are_enforced() {
    let mut wire = wire();
    let turn = wire.input_schema("rotate")["properties"]["turn"].take();
    assert_eq!(turn, json!({ "type": "integer", "description": "One of 90, 180." }));
    assert_eq!(wire.text("rotate", json!({ "turn": "180" })), "180");
    assert_eq!(
        wire.refusal("rotate", json!({ "turn": 45 })),
        "invalid argument `turn`: expected one of 90, 180, found 45"
    );
}

#[test]
fn a_headers_argument_has_a_plain_type_in_every_style() {
    for style in [SchemaStyle::Portable, SchemaStyle::Nullable, SchemaStyle::Untouched] {
        let mut wire = styled(style);
        let properties = wire.input_schema("route")["properties"].take();
        assert_eq!(properties["region"], json!({ "type": "string", "x-mcp-header": "Region" }));
        assert_eq!(properties["shard"]["type"], "integer");
        let largest = (1_i64 << 53) - 1;
        assert_eq!(
            [&properties["shard"]["minimum"], &properties["shard"]["maximum"]],
            [-largest, largest]
        );
        assert_eq!(wire.text("route", json!({ "region": null, "shard": null })), "None None");
    }
}

/// Calls `visit` with `value` and every object in it.
fn each_object(value: &Value, visit: &mut impl FnMut(&Value)) {
    if let Value::Object(members) = value {
        visit(value);
        members.values().for_each(|member| each_object(member, visit));
    }
    value.as_array().into_iter().flatten().for_each(|item| each_object(item, visit));
}

#[test]
fn no_union_has_a_type_beside_it_and_no_object_is_bare() {
    for style in [SchemaStyle::Portable, SchemaStyle::Nullable] {
        let mut wire = styled(style);
        let schema = wire.input_schema("draw");
        let mut unions = 0;
        each_object(&schema, &mut |part| {
            unions += usize::from(part.get("anyOf").is_some());
            assert!(part.get("anyOf").is_none() || part.get("type").is_none(), "{part}");
        });
        assert!(unions >= 2);
        let back_edge = &schema["properties"]["tree"]["properties"]["children"]["items"];
        assert_eq!(back_edge["additionalProperties"], true, "{schema}");

        let tree = json!({ "name": "a", "children": [{ "name": "b", "children": [] }] });
        let circle = json!({ "kind": "circle", "r": 1.0 });
        let mut arguments = json!({ "tree": tree, "shape": circle, "layer": { "z": 1, "kind": "circle", "r": 1.0 } });
        assert!(jsonschema::is_valid(&schema, &arguments));
        assert_eq!(wire.call("draw", arguments.clone()).get("isError"), None);
        arguments["layer"] = circle;
        assert!(!jsonschema::is_valid(&schema, &arguments));
    }
}

#[test]
fn a_flattened_enum_takes_null_for_the_fields_of_its_other_variants() {
    let every = json!({ "kind": "circle", "r": 1.5, "w": null, "h": null });
    let strict = connect(server![All].strict_arguments().build());
    for mut wire in [wire(), styled(SchemaStyle::Nullable), strict] {
        assert_eq!(wire.json("flat", every.clone()), json!({ "kind": "circle", "r": 1.5 }));
        let refusal = wire.refusal("flat", json!({ "kind": "circle", "r": null, "w": null }));
        assert_eq!(refusal, "invalid argument `r`: expected a number, found null");
    }
    assert!(jsonschema::is_valid(&styled(SchemaStyle::Nullable).input_schema("flat"), &every));
    assert!(jsonschema::is_valid(&wire().input_schema("flat"), &every));
}

#[test]
fn rules_and_defaults_are_said_in_the_description_too() {
    let properties = wire().input_schema("ruled")["properties"].take();
    for (name, description) in [
        ("limit", json!("How many.\nFrom 1 to 100. Default: 10.")),
        ("ratio", json!("At least 0.5 and less than 2.0.")),
        ("title", json!("1 to 80 characters. Must match `^[A-Z]`.")),
        ("tags", json!("At most 1 item.")),
        ("plain", Value::Null),
    ] {
        assert_eq!(properties[name]["description"], description);
    }
    assert_eq!(properties["limit"]["anyOf"][0]["maximum"], 100);
}

#[test]
fn fields_are_listed_in_the_order_in_which_they_are_declared() {
    // A `Value` would sort the keys, so this reads the text.
    let mut input = tests::request(STATELESS, &json!({}), 1, "tools/list", json!({})).to_string();
    input.push('\n');
    let (mut output, sink) = std::io::pipe().unwrap();
    let server = server![super::unusual::judge].build().unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(server.serve_streams(std::io::Cursor::new(input), sink)).unwrap();
    let listed = std::io::read_to_string(&mut output).unwrap();

    let names = ["reasons", "doubt", "kind", "r", "w", "h", "grade"];
    let keys = listed.split('"').collect::<Vec<_>>();
    let keys = keys.windows(2).filter(|pair| names.contains(&pair[0]) && pair[1].starts_with(':'));
    let once = ["reasons", "doubt", "kind", "r", "kind", "w", "h", "grade"];
    assert_eq!(keys.map(|pair| pair[0]).collect::<Vec<_>>(), [once, once].concat(), "{listed}");
}

#[test]
fn the_manifest_check_still_sees_a_rule_that_is_listed_only_in_words() {
    /// Has another pattern.
    #[tool(name = "patterns")]
    fn stricter(#[arg(pattern = "(?i)^[a-c]+$")] flagged: Option<String>) -> Option<String> {
        flagged
    }

    let saved = server![All].build().unwrap().manifest();
    assert_eq!(
        server![All].build().unwrap().check_manifest(&saved).unwrap().to_string(),
        "no changes"
    );
    let check = server![stricter].build().unwrap().check_manifest(&saved).unwrap();
    assert!(
        check.breaking().iter().any(|change| change.contains("`flagged`: `pattern` went from")),
        "{check}"
    );
}
