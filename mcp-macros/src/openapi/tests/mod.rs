//! The reader of documents, without the compiler.

mod audit;

use std::fs;

use serde_json::{Value, json};

use super::{Audit, Context, Document, Flaw, Plan, operation};

/// Each operation's name, with the schema of each argument or else its flaw. The first file is the document.
fn tools(files: &[(&str, &[u8])]) -> Result<Value, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let document = Document::open(&folder.path().join(files[0].0))?;
    let resolver = document.resolver();
    let (operations, unread) = operation::all(&resolver);
    assert_eq!(unread, []);
    let arguments =
        |plan: Plan| plan.arguments.into_iter().map(|it| (it.name, json!(it.written))).collect();
    let audit = || Audit::new(resolver.is_swagger());
    let context = Context::new(&resolver, operations.iter(), Vec::new(), &mut audit());
    let tool = |it| match Plan::new(it, &context, &mut audit()) {
        Ok(plan) => (it.name.clone(), arguments(plan)),
        Err(Flaw::Dangling(why) | Flaw::Unservable(why)) => (it.name.clone(), Value::from(why)),
    };
    Ok(operations.iter().map(tool).collect())
}

/// What becomes of a body field `value`, in a document whose other `schemas` it may name as `#/x/…`.
fn field(version: &str, value: &Value, schemas: &Value) -> Value {
    let content = json!({ "application/json": { "schema": { "properties": { "value": value } } } });
    let paths = json!({ "/": { "post": { "requestBody": { "content": content } } } });
    let document = json!({ "openapi": version, "paths": paths, "x": schemas }).to_string();
    tools(&[("api.json", document.as_bytes())]).unwrap()["post"]["value"].take()
}

const YAML: &str = "\
openapi: 3.0
x-text: &text
  type: string
paths:
  /cities/{id}:
    parameters:
      - {name: id, in: path, schema: {type: integer}}
      - {name: country, in: query, schema: {type: integer}}
    get:
      parameters:
        - name: country
          in: query
          description: |
            Où?
            Say it.
          schema:
            <<: *text
            enum: [NO, on, 007, 2024, 2026-01-01]
        - {name: filter, in: query, schema: {properties: {200: *text, 'null': *text, true: *text}}}
      responses:
        200: {description: Fine}
";

#[test]
fn a_document_gives_the_same_tools_however_it_is_saved() {
    let text = json!({ "type": "string" });
    let expected = json!({ "get_cities_id": {
        "id": { "type": "integer" },
        "country": { "type": "string", "description": "Où?\nSay it.", "enum": ["NO", "on", "007", "2024", "2026-01-01"] },
        "filter": { "type": "object", "properties": { "200": text, "null": text, "true": text } },
    } });
    let utf16: Vec<_> =
        format!("\u{feff}{YAML}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}", YAML.replace('\n', "\r\n"));
    let marked = format!("%YAML 1.2\n---\n# A comment\n{YAML}...\n\n");
    for bytes in
        [YAML.as_bytes(), windows.as_bytes(), marked.as_bytes(), YAML.trim().as_bytes(), &utf16]
    {
        assert_eq!(tools(&[("api.yml", bytes)]).unwrap(), expected);
    }
    let json = "\u{feff}{\r\n\t\"openapi\": \"3.1.0\", \"paths\": {\"\\/\": {\"get\": {}}}}\r\n";
    for name in ["api.JSON", "api"] {
        assert_eq!(tools(&[(name, json.as_bytes())]).unwrap(), json!({ "get": {} }));
    }
}

#[test]
fn what_is_not_openapi_is_one_error() {
    for (bytes, expected) in [
        (&b"swagger: 1.2"[..], "is not OpenAPI"),
        (b"openapi: 4.0.0", "is not OpenAPI 3"),
        (b"<html>Sign in</html>", "is not OpenAPI"),
        (b"", "is not OpenAPI"),
        (b"openapi: 3.1.0\ninfo: caf\xe9", "is not UTF-8 at line 2"),
        (b"openapi: 3.1.0\npaths: [", "is not YAML"),
    ] {
        let error = tools(&[("api.yaml", bytes)]).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn references_lead_to_files_beside_the_one_that_has_them() {
    let root =
        b"openapi: 3.1.0\npaths: {/pets: {$ref: paths/pets.yaml}}\nx: {a/b: {type: boolean}}";
    let path = b"
get: {parameters: [{$ref: '../shared%20parts.json#/page'}]}
put: {parameters: [{$ref: gone.yaml}]}
post: {parameters: [{$ref: 'https://schemas.invalid/a.yaml'}]}
delete: {requestBody: {$ref: '#/loop'}}
head: {responses: {404: {$ref: '#/loop'}}, requestBody: {content: {application/json: {schema: {$ref: '#/gone'}}, text/plain: {}}}}
patch: {responses: {200: {$ref: 'https://schemas.invalid/a.yaml'}}, x-note: {$ref: '#/gone'}}
loop: {$ref: '#/loop'}";
    let shared =
        br#"{"page": {"name": "page", "in": "query", "schema": {"$ref": "api.yaml#/x/a~1b"}}}"#;
    assert_eq!(
        tools(&[("api.yaml", root), ("paths/pets.yaml", path), ("shared parts.json", shared)])
            .unwrap(),
        json!({
            "get_pets": { "page": { "type": "boolean" } },
            "put_pets": "`$ref: gone.yaml` is dangling: there is no file `gone.yaml`",
            "post_pets": "`$ref: https://schemas.invalid/a.yaml` is not followed, as it is no file beside the document",
            "delete_pets": "`$ref: #/loop` leads only to itself",
            "head_pets": { "body": { "type": "string" } },
            "patch_pets": {},
        })
    );
}

#[test]
fn names_are_portable_distinct_and_the_same_in_any_order() {
    let long = "x".repeat(70);
    let ids = [
        "pets/list",
        "pets_list",
        "pets.list",
        &format!("{long}a"),
        &format!("{long}b"),
        "列出",
        "添加",
    ];
    let names = |order: &mut dyn Iterator<Item = (usize, &&str)>| {
        let path = |(at, id)| {
            format!(
                "/{at}: {{get: {{operationId: {id}, parameters: [{{name: p{at}, in: query}}]}}}}"
            )
        };
        let document = format!(
            "{{openapi: 3.1.0, paths: {{{}}}}}",
            order.map(path).collect::<Vec<_>>().join(", ")
        );
        tools(&[("api.yaml", document.as_bytes())]).unwrap()
    };
    let forward = names(&mut ids.iter().enumerate());
    assert_eq!(forward, names(&mut ids.iter().enumerate().rev()));
    assert_eq!(forward["pets_list"], json!({ "p1": {} }));
    assert_eq!(forward["get_5"], json!({ "p5": {} }));
    let forward = forward.as_object().unwrap();
    assert_eq!(forward.len(), ids.len());
    assert!(forward.keys().all(|name| name.len() <= 64 && name.is_ascii()));
}

#[test]
fn both_versions_say_null_and_exclusive_bounds_in_their_own_way() {
    let expected = json!({ "type": ["number", "null"], "exclusiveMinimum": 0, "maximum": 1.5 });
    let old = json!({ "type": "number", "nullable": true, "minimum": 0, "exclusiveMinimum": true, "maximum": 1.5, "exclusiveMaximum": false });
    assert_eq!(field("3.0.3", &old, &json!({})), expected);
    assert_eq!(field("3.1.0", &expected, &json!({})), expected);

    let schemas = json!({ "Name": { "type": "string", "description": "A name." } });
    let expected = json!({ "type": ["string", "null"], "description": "A name." });
    let name = json!({ "$ref": "#/x/Name" });
    assert_eq!(field("3.0.3", &json!({ "nullable": true, "allOf": [name] }), &schemas), expected);
    assert_eq!(field("3.1.0", &json!({ "oneOf": [{ "type": "null" }, name] }), &schemas), expected);

    let beside = json!({ "$ref": "#/x/Name", "maxLength": 3, "description": "Mine." });
    assert_eq!(
        field("3.0.3", &beside, &schemas),
        json!({ "type": "string", "description": "Mine." })
    );
    assert_eq!(field("3.1.0", &beside, &schemas)["maxLength"], 3);
}

#[test]
fn parts_are_merged_and_variants_get_what_they_share() {
    let schemas = json!({
        "Pet": { "required": ["kind"], "properties": { "kind": { "type": "string" } }, "oneOf": [{ "$ref": "#/x/Cat" }, { "$ref": "#/x/Dog" }] },
        "Cat": { "allOf": [{ "$ref": "#/x/Pet" }, { "properties": { "kind": { "const": "cat" }, "lives": { "maximum": 9, "type": "integer" } } }] },
        "Dog": { "allOf": [{ "$ref": "#/x/Pet" }, { "properties": { "kind": { "const": "dog" } } }] },
        "Level": { "type": "integer", "oneOf": [{ "title": "LOW", "const": 1 }, { "title": "MID", "const": 2 }, { "const": 3 }] },
    });
    let kind = |name| json!({ "type": "string", "enum": [name] });
    assert_eq!(
        field("3.1.0", &json!({ "$ref": "#/x/Pet" }), &schemas),
        json!({ "anyOf": [
            { "type": "object", "required": ["kind"], "properties": { "kind": kind("cat"), "lives": { "type": "integer", "maximum": 9 } } },
            { "type": "object", "required": ["kind"], "properties": { "kind": kind("dog") } },
        ] })
    );
    assert_eq!(
        field("3.1.0", &json!({ "allOf": [{ "$ref": "#/x/Level" }], "enum": [1, 2] }), &schemas),
        json!({ "type": "integer", "enum": [1, 2], "description": "- `1`: LOW\n- `2`: MID" })
    );
    let bounds = json!({ "allOf": [{ "type": "number", "maximum": 5, "minimum": 1 }, { "type": "integer", "maximum": 9, "minimum": 2 }] });
    assert_eq!(
        field("3.1.0", &bounds, &schemas),
        json!({ "type": "integer", "minimum": 2, "maximum": 5 })
    );
}

#[test]
fn a_parent_that_is_listed_beside_its_subtype_is_a_variant_and_the_tag_comes_first() {
    let schemas = json!({
        "Note": { "properties": { "$id": {}, "kind": { "type": "string" } }, "discriminator": { "propertyName": "kind", "mapping": { "memo": "#/x/Memo" } } },
        "Memo": { "allOf": [{ "$ref": "#/x/Note" }, { "properties": { "due": {} } }] },
    });
    let both = json!({ "oneOf": [{ "$ref": "#/x/Note" }, { "$ref": "#/x/Memo" }] });
    let variants = field("3.0.3", &both, &schemas)["anyOf"].take();
    let tags: Vec<_> =
        variants.as_array().unwrap().iter().map(|it| &it["properties"]["kind"]).collect();
    assert!(tags.contains(&&json!({ "type": "string" })), "{variants}");
    assert!(tags.contains(&&json!({ "type": "string", "enum": ["memo"] })), "{variants}");

    let mut schemas = schemas;
    schemas["Note"]["required"] = json!(["$id"]);
    let memo = field("3.0.3", &json!({ "$ref": "#/x/Memo" }), &schemas);
    assert_eq!(memo["required"], json!(["kind", "$id"]));
}

#[test]
fn what_cannot_be_enforced_as_it_is_meant_admits_more() {
    for (written, expected) in [
        (
            json!({ "type": "string", "not": { "const": "a" }, "format": "snowflake" }),
            json!({ "type": "string", "description": "Format: snowflake.\nThe API also checks `{\"not\":{\"const\":\"a\"}}`." }),
        ),
        (
            json!({ "type": "number", "format": "int32", "multipleOf": 0.01 }),
            json!({ "type": "number", "description": "The API also checks `{\"multipleOf\":0.01}`." }),
        ),
        (
            json!({ "type": "string", "pattern": "^(?!a)" }),
            json!({ "type": "string", "description": "Must match `^(?!a)`." }),
        ),
        (
            json!({ "type": "array", "prefixItems": [{}], "items": false }),
            json!({ "type": "array", "description": "The API also checks `{\"items\":false,\"prefixItems\":[{}]}`." }),
        ),
        (
            json!({ "type": "array", "enum": ["a"], "default": "a" }),
            json!({ "type": "array", "description": "Values: [\"a\"]." }),
        ),
        (
            json!({ "type": "integer", "enum": [1, 2], "x-enumFlags": true }),
            json!({ "type": "integer", "description": "A sum of any of [1,2]." }),
        ),
        (
            json!({ "properties": { "a": {}, "b": {} }, "anyOf": [{ "type": "object", "required": ["a"] }, { "type": "object", "required": ["b"] }] }),
            json!({ "type": "object", "properties": { "a": {}, "b": {} }, "description": "Requires (`a`) or (`b`)." }),
        ),
        (json!({ "type": "object", "properties": {} }), json!({ "type": "object" })),
        (json!({ "oneOf": [{ "type": "string" }, { "not": {} }] }), json!({})),
        (
            json!({ "properties": { "a": {} }, "if": {}, "then": { "properties": { "b": {} } } }),
            json!({
                "type": "object", "properties": { "a": {} }, "additionalProperties": {},
                "description": "The API also checks `{\"if\":{},\"then\":{\"properties\":{\"b\":{}}}}`.",
            }),
        ),
    ] {
        assert_eq!(field("3.1.0", &written, &json!({})), expected);
    }
}

#[test]
fn the_model_is_told_what_the_values_mean_and_loose_keywords_are_read() {
    for (written, expected) in [
        (
            json!({ "type": "integer", "enum": [1, 2], "x-enumNames": ["Ebb", "Flood"], "x-enum-descriptions": { "2": "Rising" } }),
            json!({ "type": "integer", "enum": [1, 2], "description": "- `1`: Ebb\n- `2`: Flood. Rising" }),
        ),
        (
            json!({ "type": "string", "format": "byte", "example": "AA==" }),
            json!({ "type": "string", "description": "In base64.\nExample: \"AA==\"" }),
        ),
        (
            json!({ "type": "Int", "minimum": "1", "maximum": "9.5", "default": "3" }),
            json!({ "type": "integer", "minimum": 1, "maximum": 9.5, "default": 3 }),
        ),
        (
            json!({ "properties": { "a": { "required": true }, "b": {} }, "required": "b" }),
            json!({ "type": "object", "properties": { "a": {}, "b": {} }, "required": ["a", "b"] }),
        ),
        (
            json!({ "properties": { "a": {}, "b": {} }, "oneOf": [{ "required": ["a"] }, { "required": ["b"] }] }),
            json!({ "type": "object", "properties": { "a": {}, "b": {} }, "description": "Requires (`a`) or (`b`)." }),
        ),
    ] {
        assert_eq!(field("3.0.3", &written, &json!({})), expected);
    }
}

#[test]
fn a_huge_schema_is_cut_off_by_depth() {
    let level = |at: usize| {
        let next = json!({ "$ref": format!("#/x/{}", at + 1) });
        json!({ "type": "object", "properties": (0..8).map(|n| (format!("f{n}"), next.clone())).collect::<Value>() })
    };
    let schemas: Value = (0..40).map(level).chain([json!({})]).collect();
    let cut = field("3.1.0", &json!({ "$ref": "#/x/0" }), &schemas);
    assert_eq!(cut["properties"]["f0"]["properties"]["f7"], json!({ "type": "object" }));
}

#[test]
fn a_huge_argument_does_not_cost_the_others_their_depth() {
    let object = |fields: Value| json!({ "type": "object", "properties": fields });
    let nested = |leaf: Value| (0..3).fold(leaf, |inner, _| object(json!({ "in": inner })));
    let wide = object((0..2000).map(|n| (format!("f{n}"), json!({ "type": "string" }))).collect());
    let small = nested(nested(json!({ "type": "string" })));
    let schema = object(json!({ "huge": nested(wide), "small": small }));
    let post =
        json!({ "requestBody": { "content": { "application/json": { "schema": schema } } } });
    let document = json!({ "openapi": "3.1.0", "paths": { "/": { "post": post } } }).to_string();
    assert_eq!(
        tools(&[("api.json", document.as_bytes())]).unwrap()["post"],
        json!({ "huge": nested(json!({ "type": "object" })), "small": small })
    );
}

#[test]
fn what_editors_and_generators_write_is_read_as_they_mean_it() {
    let document = "
openapi: 3.0.3
paths:
  /:
    get:
      parameters: {$ref: '#/x/list'}
    put:
      requestBody: {content: {text/plain: {schema: {type: integer, enum: [1.0, 2], default: 2.0}}}}
    post:
      requestBody:
        content:
          application/json: {schema: {properties: {$ref: '#/x/fields'}}}
          multipart/form-data: {schema: {properties: {$ref: '#/x/fields'}}}
    patch:
      requestBody:
        content:
          application/json:
            schema:
              properties:
                part: {allOf: [{$ref: '#/x/fields/name'}, {nullable: yes}]}
                base: {allOf: [{$ref: '#/x/Pet'}], description: Any pet.}
                cat: {allOf: [{$ref: '#/x/Pet'}, {properties: {lives: {}}}]}
x:
  list:
    - {name: version, in: query, schema: {type: string, enum: [1.0, 2.1]}}
    - {name: filter, in: query, schema: {properties: {age: {type: integer, nullable: true}}}}
    - {name: aло, in: query}
  fields: {name: {type: string}, file: {type: string, format: binary}}
  Pet: {properties: {kind: {}}, discriminator: {propertyName: kind}}";
    assert_eq!(
        tools(&[("api.yaml", document.as_bytes())]).unwrap(),
        json!({
            "get": {
                "version": { "type": "string", "description": "Must match one of 1.0, 2.1, but for trailing zeros." },
                "filter": { "type": "object", "properties": { "age": { "type": "integer" } } },
                "a": { "description": "The API calls it `aло`." },
            },
            "put": { "body": { "type": "integer", "enum": [1, 2], "default": 2 } },
            "post": {
                "name": { "type": "string" },
                "file": { "type": "string", "description": "The bytes in base64." },
                "file__filename": { "type": "string", "description": "The file's name, with its extension." },
            },
            "patch": {
                "part": { "type": ["string", "null"] },
                "base": { "type": "object", "description": "Any pet.", "properties": { "kind": {} }, "additionalProperties": {} },
                "cat": { "type": "object", "properties": { "kind": {}, "lives": {} } },
            },
        })
    );
}
