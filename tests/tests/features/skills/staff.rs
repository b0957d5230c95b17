//! Which skills of `staff/` are served, and to whom.

use mcp_runtime::{Caller, prelude::*, testing::Client};

mcp_runtime::skills!(Linked = "tests/features/skills/staff", except = ["broken", "lower"]);
mcp_runtime::skills!(
    Open = "tests/features/skills/staff",
    except = ["broken", "lower"],
    scopes = []
);
mcp_runtime::skills!(
    Own = "tests/features/skills/staff",
    only = ["hiring", "lunch"],
    scopes = { "lunch": ["staff"], "offers": [] },
);
mcp_runtime::skills!(Inner = "tests/features/skills/staff", only = ["hiring/offers"]);
mcp_runtime::skills!(Alone = "tests/features/skills/staff/lunch/");

/// Who works here.
#[tool(scopes = ["staff"])]
fn people() {}

/// Hire someone.
#[tool(scopes = ["staff", "hr"])]
fn hire() {}

registry!(Tools = [people, hire]);

fn holding(server: &Server, scopes: &[&str]) -> Client {
    Client::new(server).with_caller(Caller::new("ada").with_scopes(scopes.iter().copied()))
}

async fn skills(server: &Server, scopes: &[&str]) -> Vec<String> {
    let skills = holding(server, scopes).skills().await.unwrap();
    skills.iter().map(|skill| skill.name().to_owned()).collect()
}

#[mcp_runtime::test]
async fn a_skill_needs_the_scopes_of_every_tool_that_it_links_to() {
    let server = server![Linked, Tools as "hr"].build().unwrap();
    assert_eq!(skills(&server, &["staff"]).await, ["lunch"]);
    assert_eq!(skills(&server, &["staff", "hr"]).await, ["hiring", "offers", "lunch"]);

    let guest = holding(&server, &["staff"]);
    for file in ["SKILL.md", "steps.md#end", "offers/SKILL.md"] {
        assert_eq!(guest.read(format!("skill://hiring/{file}")).await.unwrap_err().code(), 403);
    }
    assert_eq!(guest.skill("skill://hiring/SKILL.md").await.unwrap_err().code(), 403);
    assert!(guest.read_directory("skill://hiring").await.is_err());
}

#[mcp_runtime::test]
async fn scopes_of_its_own_replace_those() {
    let open = server![Open, Tools as "hr"].build().unwrap();
    assert_eq!(skills(&open, &[]).await, ["hiring", "offers", "lunch"]);
    let own = server![Own, Tools as "hr"].build().unwrap();
    assert_eq!(skills(&own, &[]).await, ["offers"]);
    assert_eq!(skills(&own, &["staff"]).await, ["offers", "lunch"]);
}

#[mcp_runtime::test]
async fn one_skill_is_served_by_its_name_or_from_its_own_folder_without_backups() {
    assert_eq!(skills(&server![Inner].build().unwrap(), &[]).await, ["offers"]);
    let alone = Client::new(server![Alone].build().unwrap()).skills().await.unwrap();
    assert_eq!(alone[0].files(), ["skill://lunch/SKILL.md"]);
}
