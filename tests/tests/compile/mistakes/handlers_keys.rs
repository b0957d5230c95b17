use mcp_runtime::prelude::*;

struct Forge;

#[handlers(scopes = ["forge"])]
impl Forge {
    fn count(&self) -> usize { 0 }
    fn borrowing(&self, _: &str) -> Vec<String> { Vec::new() }

    /// Doc.
    #[tool(anonymous)] //~
    fn about() {}

    #[prompt]
    fn review(
        #[arg(complete = Self::count)] _a: String, //~
    ) -> String { loop {} }

    #[prompt]
    fn triage(
        #[arg(complete = Self::borrowing)] _a: String, //~
    ) -> String { loop {} }
}

fn main() {
    let _ = server![Forge].state(Forge).build();
}
