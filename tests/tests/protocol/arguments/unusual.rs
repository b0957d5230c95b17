//! A server with the shapes whose schemas are hardest to write and to compare.

#![expect(clippy::option_option, reason = "it tells `null` from absent")]

use std::collections::BTreeMap;

use mcp_runtime::prelude::*;
use serde_json::json;

#[data]
struct Code {
    #[schemars(regex(pattern = "(?i)^[a-f]+$"))]
    hex: String,
}

/// Takes patterns.
#[tool]
fn patterns(
    #[arg(pattern = "(?i)^[a-f]+$")] flagged: Option<String>,
    #[arg(pattern = r"\A(?P<n>\d+)\-(?<m>x)\z")] named: Option<String>,
    #[arg(pattern = r"^a\-b[\-_]\#\.$")] escaped: Option<String>,
    #[arg(pattern = "^[[:alpha:]]+$")] posix: Option<String>,
    #[arg(pattern = r"^\w{2,3}?[^\]]*$")] plain: Option<String>,
) -> Code {
    Code { hex: [flagged, named, escaped, posix, plain].into_iter().flatten().count().to_string() }
}

#[derive(schemars::JsonSchema_repr)]
#[repr(u16)]
enum Turn {
    Quarter = 90,
    Half = 180,
}

impl<'de> serde::Deserialize<'de> for Turn {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(if u16::deserialize(from)? == 90 { Self::Quarter } else { Self::Half })
    }
}

/// Rotates.
#[tool]
fn rotate(turn: Turn) -> u16 {
    turn as u16
}

/// Has headers.
#[tool]
fn route(
    #[arg(header = "Region")] region: Option<String>,
    #[arg(header = "Shard")] shard: Option<i64>,
) -> String {
    format!("{region:?} {shard:?}")
}

#[data]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Shape {
    Circle { r: f64 },
    Rect { w: f64, h: f64 },
}

#[data]
struct Tree {
    name: String,
    children: Vec<Tree>,
}

#[data]
struct Layer {
    z: i8,
    #[serde(flatten)]
    shape: Shape,
}

/// Draws.
#[tool]
fn draw(tree: Tree, shape: Shape, layer: Layer) -> Tree {
    Tree { name: json!([shape, layer]).to_string(), ..tree }
}

/// Takes a flattened enum.
#[tool]
fn flat(#[arg(flatten)] shape: Shape) -> Shape {
    shape
}

/// Has rules.
#[tool]
fn ruled(
    /// How many.
    #[arg(default = 10, range = 1..=100)]
    limit: u32,
    #[arg(range = 0.5..2.0)] ratio: f64,
    #[arg(len = 1..=80, pattern = "^[A-Z]")] title: String,
    #[arg(len = ..=1)] tags: Vec<String>,
    plain: u8,
) -> String {
    json!([limit, ratio, title, tags, plain]).to_string()
}

#[data]
pub(super) struct Verdict {
    reasons: String,
    doubt: Option<String>,
    shape: Shape,
    grade: u8,
}

/// Judges.
#[tool]
pub(super) fn judge(verdict: Verdict) -> Verdict {
    verdict
}

#[data]
struct Pages {
    first: u32,
    last: u32,
}

#[data]
#[serde(rename_all = "lowercase")]
enum Login {
    #[serde(alias = "anonymous")]
    Guest,
    Badge(u32),
    Name(String),
}

#[data]
#[serde(tag = "op", rename_all = "lowercase")]
enum Edit {
    Replace { lines: BTreeMap<u32, String> },
    Assign { owner: Option<Option<String>> },
}

#[data]
struct Everything {
    amount: u128,
    owner: Option<Option<String>>,
    login_change: Option<Option<Login>>,
    #[serde(alias = "dryRun", default)]
    dry_run: bool,
    #[schemars(range(max = 1000))]
    price: rust_decimal::Decimal,
    at: chrono::DateTime<chrono::Utc>,
    local: chrono::NaiveDateTime,
    day: Option<chrono::NaiveDate>,
    data: Vec<u8>,
    more_data: Option<Vec<u8>>,
    order: indexmap::IndexMap<String, i32>,
    edit: Edit,
    anything: serde_json::Value,
    #[serde(flatten)]
    pages: Option<Pages>,
    #[serde(flatten)]
    login: Option<Login>,
}

/// Takes them in a struct.
#[tool]
fn nested(everything: Everything) -> Everything {
    everything
}

/// Takes them side by side.
#[tool]
fn flattened(#[arg(flatten)] everything: Everything) -> Everything {
    everything
}

/// Takes some as parameters.
#[tool]
fn direct(
    #[arg(range = 1..)] points: Option<Option<u8>>,
    #[arg(len = ..=5)] data: Vec<u8>,
    amount: u128,
) -> String {
    format!("{points:?} {data:?} {amount}")
}

/// Books by tag.
#[resource(uri = "books://{id}{?tags}")]
fn books(id: u128, tags: Option<Vec<String>>) -> String {
    format!("{id} {tags:?}")
}

/// Asks for changes.
#[prompt]
fn review(#[arg(flatten)] pages: Pages, #[arg(default = 3, range = 1..=9)] rounds: u8) -> String {
    json!([pages, rounds]).to_string()
}

registry!(pub(super) All = [patterns, rotate, route, draw, flat, ruled, judge, nested, flattened, direct, books, review]);
