//! The arguments of the typed workloads, and the checks of their replies.

use std::sync::LazyLock;

use serde_json::{Value, json};

const ORDERED: usize = 50;
pub const STOCKED: u32 = 200;
const SCAN_BYTES: usize = 1 << 20;

pub static ORDER: LazyLock<String> = LazyLock::new(|| order(&json!(2)));
/// Each count is text, as models often send it.
pub static SLOPPY_ORDER: LazyLock<String> = LazyLock::new(|| order(&json!("2")));

fn order(count: &Value) -> String {
    let line = |number| {
        format!(
            r#"{{"sku":"SKU-{number:06}","count":{count},"unit":"piece","price":2.5,"note":"Leave at the door."}}"#
        )
    };
    let lines: Vec<_> = (0..ORDERED).map(line).collect();
    format!(r#"{{"customer":"Ada","lines":[{}]}}"#, lines.join(","))
}

/// The structured content of a result, if its text is the same JSON.
pub fn structured(result: &Value) -> Option<&Value> {
    let text: Value = serde_json::from_str(result["content"][0]["text"].as_str()?).ok()?;
    Some(&result["structuredContent"]).filter(|structured| **structured == text)
}

pub fn is_receipt(result: &Value) -> bool {
    structured(result).is_some_and(|receipt| {
        receipt["customer"] == "Ada" && receipt["lines"] == ORDERED && receipt["total"] == 250.0
    })
}

pub fn is_stock(result: &Value) -> bool {
    let line = |number| {
        json!({
            "sku": format!("SKU-{number:06}"), "count": number + 1, "unit": "piece", "price": 9.5,
            "note": "A \"plain\" remark on this line.",
        })
    };
    let lines: Vec<_> = (0..STOCKED).map(line).collect();
    structured(result) == Some(&json!({ "lines": lines }))
}

pub fn is_scan(result: &Value) -> bool {
    // Three bytes of 0xA7, and at the end one.
    result["contents"][0]["blob"] == "p6en".repeat(SCAN_BYTES / 3) + "pw=="
}
