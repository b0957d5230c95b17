#![deny(deprecated)]

use mcp_runtime::{Upstream, openapi, prelude::*};

macro_rules! flawed {
    ($set:ident, $($keys:tt)*) => {
        openapi!($set = concat!(env!("DOCUMENTS"), "/flawed.yaml"), $($keys)*);
    };
}

flawed!(Renamed, only = ["fetchPetById"]); //~
flawed!(Route, only = ["GET /pet/{petId}"]); //~
flawed!(Tag, tags = ["pets"]); //~
flawed!(Excepted, tags = ["pet"], except = ["removePet"]); //~
flawed!(Ambiguous, only = ["twice"]); //~
flawed!(Repeated, only = ["deletePet", "DELETE /pets/{petId}"]); //~
flawed!(Both, only = ["deletePet"], except = ["deletePet"]); //~
flawed!(Key, tag = ["pet"]); //~
flawed!(Dangling, only = ["dangling"]); //~
flawed!(Xml, only = ["xml"]); //~
flawed!(Remote, only = ["remote"]); //~
flawed!(Preset, tags = ["pet"], preset = ["petId"]); //~
flawed!(Entry, only = [], tools = { deletePet: (read_only) }); //~
flawed!(Name, only = [], tools = { "deletePet": (name = "remove pet") }); //~
flawed!(Confirm, only = [], tools = { "deletePet": (confirm = "Remove {petID}?") }); //~
flawed!(NoGet, only = [], resources = { "deletePet": (uri = "pets://{petId}") }); //~
flawed!(NoUri, only = [], resources = { "getPetById": (priority = 0.9) }); //~
flawed!(Variable, only = [], resources = { "getPetById": (uri = "pets://{id}") }); //~
flawed!(Required, only = [], resources = { "getPetById": (uri = "pets://pet") }); //~

openapi!(Swept = concat!(env!("DOCUMENTS"), "/flawed.yaml"), tags = ["broken"]); //~
openapi!(LeftOut = concat!(env!("DOCUMENTS"), "/flawed.yaml"), tags = ["legacy"]); //~
openapi!(Malformed = concat!(env!("DOCUMENTS"), "/malformed.json")); //~
openapi!(Missing = "missing.yaml"); //~

flawed!(Pets, tags = ["pet"]);

/// Doc.
#[tool(name = "deletePet")]
fn delete() {}

fn main() {
    // A set that has an error causes no more.
    let _ = server![Renamed, Malformed].build();
    let _ = server![Pets].build(); //~
    let _ = server![Pets].state(Upstream::<Tag>::new("").unwrap()).build(); //~
    let _ = server![Pets, delete].build(); //~
}
