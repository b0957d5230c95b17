//! A server with every kind of schema and of result, for `tests/interop/real-clients`.
//!
//! The tools that take arguments say what they received, as Rust sees it.

use std::collections::BTreeMap;

use mcp_runtime::{Result, Structured, prelude::*, serde_json::Value};

registry!(
    Schemas = [constrained, nested, outline, anything, labels, pair, paid_by, paid_flat, upload]
);
registry!(
    Results = [
        product, is_odd, verbatim, silent, primes, record, absent, picture, link, attachment,
        worded, download, broken,
    ]
);

#[data]
#[derive(Debug)]
#[serde(rename_all = "lowercase")]
enum Speed {
    /// Within a week.
    Standard,
    /// By tomorrow.
    Express,
}

#[data]
#[derive(Debug)]
struct Parcel {
    grams: u32,
    speed: Speed,
    remark: Option<String>,
}

#[data]
#[derive(Debug)]
struct Section {
    heading: String,
    parts: Vec<Section>,
}

#[data]
#[derive(Debug)]
#[serde(tag = "method", rename_all = "lowercase")]
enum Payment {
    Card { digits: u16 },
    Voucher { code: String },
}

/// Take constrained values.
#[tool(read_only)]
fn constrained(
    #[arg(pattern = "^[A-Z]+$", len = 2..=4)] country: &str,
    #[arg(default = 1, range = 1..=9)] copies: u8,
) -> String {
    format!("{copies} for {country}")
}

/// Take a list of structs, with an enum and an optional field.
#[tool(read_only)]
fn nested(parcels: Vec<Parcel>) -> String {
    format!("got {parcels:?}")
}

/// Take a recursive type, and return it.
#[tool(read_only)]
fn outline(section: Section) -> Section {
    section
}

/// Take any JSON.
#[tool(read_only)]
fn anything(value: Value) -> String {
    format!("got {value}")
}

/// Take a map.
#[tool(read_only)]
fn labels(labels: BTreeMap<String, u32>) -> String {
    format!("got {labels:?}")
}

/// Take a tuple.
#[tool(read_only)]
fn pair(pair: (String, u32)) -> String {
    format!("got {pair:?}")
}

/// Take an enum with fields, and return it.
#[tool(read_only)]
fn paid_by(payment: Payment) -> Payment {
    payment
}

/// Take the fields of an enum as arguments.
#[tool(read_only)]
fn paid_flat(#[arg(flatten)] payment: Payment) -> String {
    format!("got {payment:?}")
}

/// Take bytes.
#[tool(read_only)]
fn upload(#[arg(len = 1..=100)] data: Vec<u8>) -> String {
    format!("got {}", data.escape_ascii())
}

/// Return structured output, and words of its own.
#[tool(read_only)]
fn worded() -> Structured<Parcel> {
    Structured::new(record()).with_text("The parcel has left.")
}

/// Return a file.
#[tool(read_only)]
fn download() -> Content {
    Content::file("parcels.csv", "grams\n750")
}

/// Return a number.
#[tool(read_only)]
fn product(a: i32, b: i32) -> i64 {
    i64::from(a) * i64::from(b)
}

/// Return a boolean.
#[tool(read_only)]
fn is_odd(number: i64) -> bool {
    number % 2 != 0
}

/// Return the text, which may look like JSON.
#[tool(read_only)]
fn verbatim(text: String) -> String {
    text
}

/// Return nothing.
#[tool(read_only)]
fn silent() {}

/// Return a list.
#[tool(read_only)]
fn primes() -> Vec<u32> {
    vec![101, 103]
}

/// Return a struct with a null in it.
#[tool(read_only)]
fn record() -> Parcel {
    Parcel { grams: 750, speed: Speed::Standard, remark: None }
}

/// Return `None`.
#[tool(read_only)]
fn absent() -> Option<Parcel> {
    None
}

/// Return an image.
#[tool(read_only)]
fn picture() -> &'static [u8] {
    include_bytes!("../../../examples/src/bin/conformance/pixel.png")
}

/// Return a link to a resource.
#[tool(read_only)]
fn link() -> Result<Resource> {
    Ok(Resource::new("variety://manual", "manual")?)
}

/// Return the contents of a resource.
#[tool(read_only)]
fn attachment() -> Result<ResourceContents> {
    Ok(ResourceContents::text("variety://manual", manual())?)
}

/// Fail.
#[tool(read_only)]
fn broken() -> Result<(), &'static str> {
    Err("the printer is on fire")
}

/// What `link` points to.
#[resource(uri = "variety://manual")]
fn manual() -> &'static str {
    "Keep it dry."
}

/// Say which revision the client speaks.
#[tool(read_only, pinned)]
fn revision(ctx: RequestContext) -> String {
    format!("speaks {}", ctx.revision())
}

/// Have a name as long as model APIs allow.
#[tool(read_only, name = "a_name_of_sixty_four_characters_which_is_the_most_that_apis_take")]
fn long_name() -> &'static str {
    "reached by a long name"
}

#[mcp_runtime::main]
async fn main() -> Result<()> {
    server![Schemas, Results, manual, revision, long_name].name("variety").run().await
}
