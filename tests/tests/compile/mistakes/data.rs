use mcp_runtime::prelude::*;

#[data]
struct Address { city: String }

#[data]
enum Shape { Point, Circle(f64) }

#[data(form)]
struct Order {
    address: Address, //~
    backup: Option<Address>, //~
    notes: Vec<String>, //~
    shape: Shape, //~
}

#[data(form)]
struct Pair(String, String); //~

#[data(input, output)] //~
struct Both;

#[data(inptu)] //~
struct Misspelt;

#[data] //~
fn function() {}

async fn ask(ctx: RequestContext) {
    let _ = ctx.elicit::<Order>("order", "What?").await;
}

#[data]
#[serde(tag = "kind")]
enum Counted {
    Only {
        #[serde(defualt)] //~
        count: u8,
    },
}

fn main() {}
