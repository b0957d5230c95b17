//! `skills!`, on the skills in `folder/`.

mod staff;

use aws_lc_rs::digest::{SHA256, digest};
use mcp_runtime::{
    DynamicResource, Revision,
    prelude::*,
    testing::{Client, Skill},
};
use serde_json::{Value, json};
use tests::{ERAS, STATELESS, wire::Wire};

const REFUNDS: &str = "skill://acme/refunds/SKILL.md";
const APPROVALS: &str = "skill://acme/refunds/approvals/SKILL.md";
const RELEASING: &str = "skill://releasing/SKILL.md";

mcp_runtime::skills!(Guides = "tests/features/skills/folder");

/// Refund an order.
#[tool]
fn refund() {}

registry!(Shop = [Guides, refund as "shop"]);

fn app() -> Server {
    server![Shop].build().unwrap()
}

async fn uris(client: &Client) -> Vec<String> {
    client.skills().await.unwrap().iter().map(|skill| skill.uri().to_owned()).collect()
}

/// The name and the type of each child.
async fn children(client: &Client, uri: &str) -> Vec<String> {
    let children = client.read_directory(uri).await.unwrap();
    children.iter().map(|it| format!("{} {}", it.name(), it.mime_type().unwrap())).collect()
}

#[test]
fn only_a_server_with_skills_declares_the_extension() {
    let capabilities = |server| {
        Wire::new(&server, STATELESS).result("server/discover", json!({}))["capabilities"].take()
    };
    let declared = capabilities(app());
    assert_eq!(
        declared["extensions"],
        json!({ "io.modelcontextprotocol/skills": { "directoryRead": true } })
    );
    assert!(declared["resources"].is_object());

    let plain = server![refund].build().unwrap();
    for method in ["skills/list", "skills/get", "resources/directory/read"] {
        assert_eq!(
            Wire::new(&plain, STATELESS).error(method, json!({ "uri": REFUNDS }))["code"],
            -32601
        );
    }
    assert_eq!(capabilities(plain)["extensions"], Value::Null);
}

#[mcp_runtime::test]
async fn a_skill_has_its_whole_frontmatter_and_the_files_of_nested_skills() {
    let client = Client::new(app());
    assert_eq!(uris(&client).await, [REFUNDS, APPROVALS, RELEASING]);
    let skill = client.skill(REFUNDS).await.unwrap();
    assert_eq!(skill, client.skills().await.unwrap()[0]);
    let frontmatter = json!({
        "name": "refunds",
        "description": "Refund an order. Use it when a customer asks.",
        "license": "MIT",
        "metadata": { "version": "1.0" },
        "x-reviewed": "no",
        "x-limits": ["1_000", 2, true],
        "x-when": "C# and F#, é",
        "x-steps": [{ "2024": "it's", "on": { "at": "12:30", "code": 31 } }, "1 > 2"],
    });
    assert_eq!(skill.json()["frontmatter"], frontmatter);
    let letter = "skill://acme/refunds/examples/a%20letter+.md";
    assert_eq!(
        skill.files(),
        [REFUNDS, APPROVALS, letter, "skill://acme/refunds/examples/regional/eu.csv"]
    );
    assert_eq!(client.skill(APPROVALS).await.unwrap().files(), [APPROVALS]);
}

#[mcp_runtime::test]
async fn digests_and_sizes_are_of_the_bytes_that_every_revision_reads() {
    let server = app();
    for revision in Revision::ALL {
        let client = Client::new(&server).with_revision(*revision);
        let skills = client.skills().await.unwrap();
        let files: Vec<_> =
            skills.iter().flat_map(|it| it.json()["resources"].as_array().unwrap()).collect();
        assert_eq!(files.len(), 9);
        for file in &files {
            let bytes = client.read(file["uri"].as_str().unwrap()).await.unwrap().bytes();
            let digits: Vec<_> =
                digest(&SHA256, &bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
            assert_eq!(file["digest"], format!("sha256:{}", digits.concat()));
            assert_eq!(file["size"], bytes.len());
        }
        // The example of FIPS 180-2.
        let abc =
            files.iter().find(|file| file["uri"] == "skill://releasing/assets/abc.txt").unwrap();
        assert_eq!(
            abc["digest"],
            "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
        );
    }
}

#[mcp_runtime::test]
async fn files_are_served_as_they_were_saved() {
    let client = Client::new(app());
    let skill = client.skill(RELEASING).await.unwrap();
    assert_eq!(
        (skill.name(), skill.description()),
        ("releasing", "Cut a release.\nThen tag it.\n")
    );
    let text = client.read(RELEASING).await.unwrap().text();
    assert!(text.starts_with("\u{feff}---\r\n"));
    assert_eq!(text, include_str!("folder/releasing/SKILL.md"));

    let logo = client.read("skill://releasing/assets/logo.png").await.unwrap();
    assert_eq!((logo[0].mime_type(), logo[0].as_text()), (Some("image/png"), None));
    assert_eq!(logo.bytes(), include_bytes!("folder/releasing/assets/logo.png"));
}

#[mcp_runtime::test]
async fn a_link_to_a_heading_reads_the_whole_file() {
    let (client, letter) = (Client::new(app()), "skill://acme/refunds/examples/a letter+.md");
    let text = client.read(format!("{letter}#top")).await.unwrap().text();
    assert_eq!(text, include_str!("folder/acme/refunds/examples/a letter+.md"));
    let ruled = server![Shop].visible(|item, _| item.name() != "refunds").build().unwrap();
    assert!(Client::new(ruled).read(format!("{letter}#top")).await.is_err());
}

#[test]
fn files_are_ordinary_resources_but_for_dot_files_and_those_of_no_skill() {
    for revision in ERAS {
        let list = Wire::new(&app(), revision).result("resources/list", json!({}));
        let resources = list["resources"].as_array().unwrap();
        assert_eq!(resources.len(), 8, "{list}");
        let expected = json!({
            "uri": APPROVALS,
            "name": "approvals",
            "description": "Get a large refund approved.",
            "mimeType": "text/markdown",
            "size": include_bytes!("folder/acme/refunds/approvals/SKILL.md").len(),
        });
        assert!(resources.contains(&expected), "{list}");
    }
}

#[mcp_runtime::test]
async fn every_directory_gives_its_direct_children() {
    let client = Client::new(app());
    assert_eq!(children(&client, "skill://acme").await, ["refunds inode/directory"]);
    let root = ["refunds text/markdown", "approvals inode/directory", "examples inode/directory"];
    assert_eq!(children(&client, "skill://acme/refunds").await, root);
    for uri in ["skill://acme/refunds/examples", "skill://ACME/refunds/%65xamples/"] {
        assert_eq!(
            children(&client, uri).await,
            ["a letter+.md text/markdown", "regional inode/directory"]
        );
    }
    let assets = &client.read_directory("skill://releasing").await.unwrap()[1];
    assert_eq!(assets.uri(), "skill://releasing/assets");
}

#[mcp_runtime::test]
async fn what_is_no_skill_or_no_directory_is_invalid_params() {
    let client = Client::new(app());
    for uri in [
        RELEASING,
        "skill://releas",
        "skill://releasing/.drafts",
        "skill://",
        "skill:/",
        "skill:",
        "",
    ] {
        assert_eq!(client.read_directory(uri).await.unwrap_err().code(), -32602, "{uri}");
    }
    for uri in ["skill://releasing/assets/abc.txt", "skill://gone/SKILL.md", ""] {
        assert_eq!(client.skill(uri).await.unwrap_err().code(), -32602, "{uri}");
    }
    let error = client.skill("skill://releasing").await.unwrap_err();
    assert_eq!(
        error.message(),
        format!("no skill is at `skill://releasing`; did you mean `{RELEASING}`?")
    );
    let mut wire = Wire::new(&app(), STATELESS);
    assert_eq!(wire.error("skills/get", json!({}))["code"], -32602);
    assert_eq!(wire.error("skills/list", json!({ "cursor": "7" }))["code"], -32602);
}

#[mcp_runtime::test]
async fn pages_hold_whole_entries() {
    let paged = server![Shop].page_size(2).build().unwrap();
    let first = Wire::new(&paged, STATELESS).result("skills/list", json!({}));
    assert_eq!(
        (first["skills"].as_array().unwrap().len(), first["nextCursor"].is_string()),
        (2, true)
    );
    let (paged, whole) = (Client::new(paged), Client::new(app()));
    assert_eq!(paged.skills().await.unwrap(), whole.skills().await.unwrap());
    assert_eq!(
        children(&paged, "skill://acme/refunds").await,
        children(&whole, "skill://acme/refunds").await
    );
}

#[mcp_runtime::test]
async fn a_rule_that_hides_a_skill_hides_all_below_it_and_stops_caching() {
    let ruled = server![Shop].visible(|item, _| item.name() != "refunds").build().unwrap();
    let client = Client::new(&ruled);
    assert_eq!(uris(&client).await, [RELEASING]);
    assert_eq!(client.resources().await.unwrap().len(), 4);
    let error = client.skill(REFUNDS).await.unwrap_err();
    assert!(!error.message().contains("approvals"), "{error}");
    assert!(client.read(APPROVALS).await.is_err());
    assert!(client.read("skill://acme/refunds/examples/regional/eu.csv").await.is_err());
    assert!(client.read_directory("skill://acme").await.is_err());

    for method in ["skills/list", "skills/get"] {
        let caching = |server| {
            let result = Wire::new(server, STATELESS).result(method, json!({ "uri": RELEASING }));
            json!([result["resultType"], result["ttlMs"], result["cacheScope"]])
        };
        let plain = app();
        assert_eq!(caching(&plain), json!(["complete", 60_000, "public"]));
        assert_eq!(caching(&ruled), json!(["complete", 0, "private"]));
    }
}

#[mcp_runtime::test]
async fn a_rule_is_asked_about_each_file_and_an_entry_has_only_what_can_be_read() {
    let ruled = server![Shop].visible(|item, _| item.name() != "logo.png").build().unwrap();
    let client = Client::new(ruled);
    assert!(client.read("skill://releasing/assets/logo.png").await.is_err());
    let skill = client.skill(RELEASING).await.unwrap();
    let assets = ["skill://releasing/assets/abc.txt", "skill://releasing/assets/template.md"];
    assert_eq!(skill.files(), [RELEASING, assets[0], assets[1]]);
}

#[mcp_runtime::test]
async fn a_prefix_and_a_choice_of_tools_leave_skills_as_they_are() {
    let chosen = server![Guides as "wiki", refund as "shop"].read_only(true).tool_search();
    let (chosen, plain) = (Client::new(chosen.build().unwrap()), Client::new(app()));
    assert_eq!(chosen.skills().await.unwrap(), plain.skills().await.unwrap());
    assert_eq!(children(&chosen, "skill://releasing").await[0], "releasing text/markdown");
}

#[mcp_runtime::test]
async fn middleware_runs_for_a_read_and_not_for_the_extension() {
    let refuse = async |_, _| Err(mcp_runtime::Error::invalid_params("refused"));
    let client = Client::new(server![Shop].middleware(refuse).build().unwrap());
    assert_eq!(
        client.skills().await.unwrap().iter().map(Skill::name).collect::<Vec<_>>(),
        ["refunds", "approvals", "releasing"]
    );
    client.skill(REFUNDS).await.unwrap();
    assert_eq!(client.read(REFUNDS).await.unwrap_err().message(), "refused");
}

#[test]
fn a_removed_skill_breaks_the_manifest_even_if_its_uri_is_still_served() {
    let page = DynamicResource::new(RELEASING, "releasing", |(), _| async { "Gone." });
    let without = server![].resource(page).build().unwrap();
    let check = without.check_manifest(&app().manifest()).unwrap();
    assert!(check.breaking().contains(&format!("skill `{RELEASING}`: removed")), "{check}");

    let check = app().check_manifest(&without.manifest()).unwrap();
    check.assert_compatible();
    assert!(check.harmless().contains(&format!("skill `{RELEASING}`: added")), "{check}");
    assert_eq!(app().check_manifest(&app().manifest()).unwrap().to_string(), "no changes");
}
