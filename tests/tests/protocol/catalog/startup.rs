//! Mistakes that only a schema can show stop the start, and name the item.

use mcp_runtime::{DynamicTool, prelude::*};
use serde_json::Value;
#[cfg(feature = "full")]
use serde_json::json;

#[track_caller]
fn assert_refused(built: mcp_runtime::Result<Server>, opening: &str) {
    let message = built.unwrap_err().to_string();
    assert!(message.starts_with(opening), "{message}");
}

#[data]
struct Paging {
    start: u32,
}

#[test]
fn a_flattened_field_cannot_share_a_name() {
    /// Lists.
    #[tool]
    fn rows(start: u32, #[arg(flatten)] paging: Paging) -> u32 {
        start + paging.start
    }

    assert_refused(
        server![rows].build(),
        "tool `rows`: parameter `paging`: two arguments are named `start`",
    );
}

#[test]
fn an_enum_that_is_not_always_an_object_cannot_be_flattened() {
    #[data]
    enum Target {
        All,
        One { id: u32 },
    }

    let tool = DynamicTool::new("wipe", |_: Target, _| async {});
    assert_refused(
        server![].tool(tool).build(),
        "tool `wipe`: parameter `arguments`: `arguments` cannot be flattened",
    );
}

#[test]
fn a_computed_default_must_meet_its_constraints() {
    fn configured() -> u32 {
        500
    }

    /// Searches.
    #[tool]
    fn search(#[arg(default = configured(), range = 1..=100)] limit: u32) -> u32 {
        limit
    }

    assert_refused(
        server![search].build(),
        "tool `search`: parameter `limit`: invalid default: must be at most 100, found 500",
    );
}

#[test]
fn a_nested_pattern_must_be_one_that_can_be_enforced() {
    #[data]
    struct Login {
        #[schemars(regex(pattern = "(unclosed"))]
        name: String,
    }

    /// Logs in.
    #[tool]
    fn login(login: Login) -> String {
        login.name
    }

    assert_refused(server![login].build(), "tool `login`: parameter `login`: ");
}

#[cfg(feature = "full")]
#[test]
fn a_raw_schema_must_be_a_usable_object_that_stands_alone() {
    let with = |schema: Value| {
        server![].tool(DynamicTool::new("raw", |(), _| async {}).input_schema(schema)).build()
    };
    assert_refused(with(json!({ "type": "array" })), "tool `raw`: `input_schema` must have");
    let unusable = "tool `raw`: `input_schema` is not a usable schema";
    assert_refused(with(json!({ "type": "object", "required": 7 })), unusable);

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "{}").unwrap();
    let reference = format!("file://{}", file.path().display());
    assert_refused(with(json!({ "type": "object", "$ref": reference })), unusable);
}

#[test]
fn a_tool_made_at_run_time_cannot_take_a_listed_name() {
    /// Waits.
    #[tool]
    fn wait() {}

    let twin = DynamicTool::new("wait", |(), _| async {});
    assert_refused(server![wait].tool(twin).build(), "there is already a tool `wait`");
}

#[test]
fn a_page_cannot_be_empty() {
    assert_refused(server![].page_size(0).build(), "`page_size` must be at least 1");
}

#[test]
fn a_name_for_which_a_client_drops_the_tool_is_refused_however_it_is_given() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Query {
        #[serde(rename = "$top")]
        top: u32,
    }

    /// Lists.
    #[tool]
    fn rows(#[arg(flatten)] query: Query) -> u32 {
        query.top
    }

    /// Lists, under names that do no harm: one is not listed, and one lies a level down.
    #[tool]
    fn harmless(#[arg(alias = "$skip")] skip: u32, query: Query) -> u32 {
        skip + query.top
    }

    let refusal = "tool `rows`: Claude Code drops a tool that has an argument named `$top`";
    assert_refused(server![rows].build(), refusal);

    let server = server![harmless].build().unwrap();
    let tool = || DynamicTool::new("rows", |_: serde_json::Map<String, Value>, _| async {});
    let schema = serde_json::json!({ "type": "object", "properties": { "$top": {} } });
    let descriptor = serde_json::Map::from_iter([("inputSchema".to_owned(), schema.clone())]);
    for added in [
        tool().argument::<u32>("$top", "How many."),
        tool().described_by(descriptor),
        #[cfg(feature = "full")]
        tool().input_schema(schema),
    ] {
        assert_refused(server.catalog().add_tool(added).map(|()| server.clone()), refusal);
    }
}
