//! A return type of the author's, through `extend::IntoToolResult`.

use mcp_runtime::{DynamicTool, Error, extend::IntoToolResult, prelude::*};
use serde_json::{Value, json};
use tests::wire::Wire;

use crate::client::{Client, connect};

/// It has a JSON form too, which must not be used.
#[data(output)]
struct Table(Vec<Vec<u8>>);

impl IntoToolResult for Table {
    fn into_tool_result(self) -> mcp_runtime::Result<ToolResult> {
        if self.0.is_empty() {
            return Err(Error::not_found("the table is empty"));
        }
        Ok(ToolResult::new(self.0.iter().map(|row| Content::text(format!("{row:?}")))))
    }
}

/// Gives a table.
#[tool]
fn plain(rows: usize) -> Table {
    Table(vec![vec![1, 2]; rows])
}

/// May give a table.
#[tool]
async fn wrapped(rows: Option<usize>) -> Result<Option<Table>, String> {
    if rows == Some(99) { Err("too many".into()) } else { Ok(rows.map(plain)) }
}

fn wire() -> Wire {
    let server = server![plain, wrapped].build().unwrap();
    let made = DynamicTool::new("made", |(), _| async { plain(2) });
    server.catalog().add_tool(made).unwrap();
    connect(Ok(server))
}

#[test]
fn the_type_decides_the_result_alone_wrapped_and_at_run_time() {
    let mut wire = wire();
    let row = json!({ "type": "text", "text": "[1, 2]" });
    let two = json!({ "rows": 2 });
    for (tool, arguments) in [("plain", two.clone()), ("wrapped", two), ("made", json!({}))] {
        let result = wire.call(tool, arguments);
        assert_eq!(result["content"], json!([row, row]), "{tool}");
        assert_eq!(result["structuredContent"], Value::Null, "{tool}");
        assert_eq!(wire.listed("tools/list", tool)["outputSchema"], Value::Null, "{tool}");
    }
    assert_eq!(wire.text("wrapped", json!({})), "no result");
}

#[test]
fn an_error_of_the_conversion_is_the_tools_own() {
    let mut wire = wire();
    assert_eq!(wire.refusal("plain", json!({ "rows": 0 })), "the table is empty");
    assert_eq!(wire.refusal("wrapped", json!({ "rows": 99 })), "too many");
}
