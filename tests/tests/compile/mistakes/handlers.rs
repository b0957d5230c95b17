use mcp_runtime::prelude::*;

struct Counter(u32);

#[handlers]
impl Counter {
    /// Doc.
    #[tool]
    fn increment(&mut self) { self.0 += 1; } //~

    /// Doc.
    #[tool]
    fn finish(self) -> u32 { self.0 } //~

    /// Doc.
    #[tool(readonly)] //~
    fn get(&self) -> u32 { self.0 }

    /// Doc.
    #[tool]
    fn set(&self, #[arg(range = 1..=9)] _name: String) {} //~

    /// Doc.
    #[tool]
    fn copy(&self) -> Self { Self(self.0) } //~

    /// Doc.
    #[tool(ui = Self::chart)] //~
    fn show(&self) {}
}

#[handlers(Spaced, toolset = "pull requests")] //~
impl Counter {
    /// Doc.
    #[tool(toolset = "issues,wiki")] //~
    fn listed(&self) {}

    #[prompt(toolset = issues)] //~
    fn unquoted(&self) -> String { String::new() }
}

#[resource(toolset = "")] //~
fn empty() -> String { String::new() }

#[handlers(Guarded, timeout = "5s")] //~
impl Counter {}

trait Api { fn ping(&self); }

#[handlers(OfTrait)]
impl Api for Counter { //~
    /// Doc.
    #[tool]
    fn ping(&self) {}
}

struct Borrowed<'a>(&'a str);

#[handlers]
impl<'a> Borrowed<'a> {} //~

#[handlers] //~
fn function() {}

fn main() {
    let _ = server![Counter, Spaced, Guarded, OfTrait, empty].state(Counter(0)).build();
}
