use mcp_runtime::prelude::*;

/// Doc.
#[tool]
fn search() {}

/// Read what [a search](tool:serach) has found.
#[tool]
fn open() {}

/// Doc.
#[tool]
fn close(
    /// From [a search](tool:search).
    _id: u64,
) {}

registry!(Pages = [search]);

fn main() {
    let _ = server![search, open].build(); //~
    let _ = server![Pages as "wiki", close].build(); //~
}
