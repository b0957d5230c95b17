use mcp_runtime::prelude::*;

#[data]
struct Paging { #[serde(rename = "$skip")] skip: u32 }

#[data]
struct Query { text: String, #[serde(flatten)] paging: Option<Paging> }

#[data]
#[serde(tag = "@type")]
enum Shape { Circle { radius: f64 } }

/// Doc.
#[tool]
fn names(
    #[arg(name = "$top")] _top: u32, //~
    _größe: u32, //~
    #[arg(flatten)] _query: Query, //~
    #[arg(flatten)] _shape: Shape, //~
    _ünseen: RequestContext,
    _nested: Paging,
) {}

#[prompt]
fn unharmed(#[arg(name = "$top")] top: String) -> String { top }

struct Api;

#[handlers]
impl Api {
    /// Doc.
    #[tool]
    fn rows(#[arg(name = "filter[x]")] _filter: String) {} //~
}

fn main() {
    let _ = server![names, unharmed, Api].build();
}
