//! However a URI is spelled, it means one thing to scopes, middleware and the handler.

use std::fmt::Write;

use mcp_runtime::{Call, Caller, Next, Outcome, Result, prelude::*, testing::Client};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::json;

use crate::generate::for_any;

/// The file that a path names, as a file system finds it.
fn file(path: &str) -> String {
    let mut segments = Vec::new();
    for segment in path.split(['/', '\\']) {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            name => segments.push(name),
        }
    }
    segments.join("/")
}

#[resource(uri = "shelf://top/{+path}{?rev}")]
fn open(#[arg(any_path)] path: &str, rev: Option<u8>, ctx: RequestContext) -> Result<String> {
    ctx.set_result_meta("com.example/got", json!({ "path": path, "rev": rev }))?;
    Ok(file(path))
}

#[resource(uri = "shelf://top/{name}")]
fn single(name: &str) -> String {
    file(name)
}

#[resource(uri = "shelf://top/hr/pay/{+path}", scopes = ["hr"])]
fn pay(path: &str) -> String {
    file(&format!("hr/pay/{path}"))
}

#[resource(uri = "shelf://top/hr/a%2Bb(1)", scopes = ["hr"])]
fn contract() -> &'static str {
    "hr/a+b(1)"
}

#[resource(uri = "shelf://floor/{number}")]
fn floor(number: u8) -> u8 {
    number
}

#[resource(uri = "shelf://floor/13", scopes = ["hr"])]
fn thirteenth() -> u8 {
    13
}

async fn note(call: Call, next: Next) -> Result<Outcome> {
    let seen = json!({ "uri": call.uri(), "arguments": call.arguments()? });
    call.context().set_result_meta("com.example/seen", seen)?;
    next.run(call).await
}

fn client(scopes: &[&str]) -> Client {
    let server = server![open, single, pay, contract, floor, thirteenth].middleware(note);
    Client::new(server.build().unwrap())
        .with_caller(Caller::new("ada").with_scopes(scopes.to_vec()))
}

/// A path with some of its characters escaped, and detours between its segments.
fn spelling(path: &'static str) -> impl Strategy<Value = String> {
    let slash = select(
        &["/", "/", "/", "%2F", "%2f", "//", "/./", "/%2E/", "%2F.%2F", "/x/../", "\\", "%5c"][..],
    );
    let origin = select(&["shelf://top/", "SHELF://Top/", "shelf://t%6Fp/./"][..]);
    let end = select(&["", "", "", "/", "/.", "?", "?rev=02", "?&"][..]);
    (origin, vec((slash, 0..6), path.len()), end).prop_map(move |(origin, choices, end)| {
        let mut uri = origin.to_owned();
        for (byte, (slash, escape)) in path.bytes().zip(choices) {
            match (byte, escape) {
                (b'/', _) => uri.push_str(slash),
                (_, 0) => write!(uri, "%{byte:02x}").unwrap(),
                _ => uri.push(byte.into()),
            }
        }
        uri + end
    })
}

#[test]
fn no_spelling_reaches_a_scoped_items_data_without_its_scope() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (guest, clerk) = (client(&[]), client(&["hr"]));
    for path in ["hr/pay/ada", "hr/a+b(1)"] {
        let served = std::cell::Cell::new(0);
        for_any(600, spelling(path), |uri| {
            let read = |client: &Client| runtime.block_on(async { client.read(&uri).await });
            if let Ok(reply) = read(&guest) {
                assert_ne!(reply.text(), path, "{uri}");
            }
            served.set(
                served.get() + u32::from(read(&clerk).is_ok_and(|reply| reply.text() == path)),
            );
        });
        assert!(served.get() > 50, "few of the spellings of {path} are served at all");
    }
}

#[test]
fn middleware_sees_what_the_handler_gets_and_the_reply_keeps_the_clients_uri() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let guest = client(&[]);
    for_any(600, spelling("it/a@b/c"), |uri| {
        let reply = runtime.block_on(async { guest.read(&uri).await }).unwrap();
        assert_eq!(reply.json()["contents"][0]["uri"], uri);
        let (seen, got) = (&reply.meta()["com.example/seen"], &reply.meta()["com.example/got"]);
        let Some(path) = got["path"].as_str() else {
            let name = seen["arguments"]["name"].as_str().unwrap();
            return assert_eq!(reply.text(), file(name));
        };
        assert_eq!(
            (&seen["arguments"]["path"], &seen["arguments"]["rev"]),
            (&got["path"], &got["rev"])
        );
        let query = got["rev"].as_u64().map(|rev| format!("?rev={rev}")).unwrap_or_default();
        assert_eq!(seen["uri"], format!("shelf://top/{}{query}", path.replace('\\', "%5C")));
        assert!(!path.split('/').any(|segment| segment == "."), "{uri}");
    });
}

#[mcp_runtime::test]
async fn an_escaped_slash_is_a_slash_in_a_path_and_data_in_a_segment() -> Result<()> {
    let clerk = client(&["hr"]);
    let reply = clerk.read("shelf://top/hr/pay%2Fada").await?;
    assert_eq!(reply.meta()["com.example/seen"]["uri"], "shelf://top/hr/pay/ada");
    let reply = clerk.read("shelf://top/it%2fplan").await?;
    assert_eq!(reply.meta()["com.example/seen"]["arguments"], json!({ "name": "it/plan" }));
    assert_eq!(reply.meta()["com.example/seen"]["uri"], "shelf://top/it%2Fplan");
    let refusal = clerk.read("shelf://top/hr%2Fpay%2Fada").await.unwrap_err();
    assert!(refusal.message().contains("spells the path of resource `pay`"), "{refusal}");
    Ok(())
}

#[mcp_runtime::test]
async fn a_number_is_the_same_number_however_it_is_written() {
    let guest = client(&[]);
    for uri in ["shelf://floor/13", "shelf://floor/013", "shelf://floor/13.0"] {
        assert_eq!(guest.read(uri).await.unwrap_err().code(), 403, "{uri}");
    }
    assert_eq!(guest.read("shelf://floor/012").await.unwrap().text(), "12");
}

#[mcp_runtime::test]
async fn no_template_stands_in_for_a_hidden_resource() -> Result<()> {
    let server = server![open, pay].visible(|item, _| item.name() != "pay").build()?;
    for uri in ["shelf://top/hr/pay/ada", "shelf://top/hr//pay/ada"] {
        let refusal = Client::new(&server).read(uri).await.unwrap_err();
        assert!(refusal.message().starts_with("resource not found"), "{refusal}");
    }
    Ok(())
}

/// An open template, and the scoped resource that it would otherwise serve.
macro_rules! pairs {
    ($($open:ident($template:literal, $($parameter:tt)*) $closed:ident($uri:literal);)*) => {$(
        #[resource(uri = $template)]
        #[allow(unused_variables, reason = "only its type matters")]
        fn $open($($parameter)*) -> &'static str {
            "open"
        }

        #[resource(uri = $uri, scopes = ["hr"])]
        fn $closed() -> &'static str {
            "closed"
        }
    )*};
}

pairs! {
    report("shelf://report{/year}", #[arg(default = 1999)] year: u16) draft("shelf://report/1999");
    host("shelf://host/{address}", address: std::net::IpAddr) vault("shelf://host/fd00::a");
    badge("shelf://badge/{id}", id: &str) master("shelf://badge/0a0a0a0a-0000-4000-8000-00000000000b");
    rate("shelf://rate/{factor}", factor: f64) bonus("shelf://rate/3");
}

#[mcp_runtime::test]
async fn a_default_or_another_form_of_a_value_needs_the_scopes_of_its_resource() -> Result<()> {
    let server = server![report, draft, host, vault, badge, master, rate, bonus].build()?;
    let guest = Client::new(server).with_caller(Caller::new("ada"));
    for path in ["report", "host/FD00:0::A", "badge/0A0A0A0A00004000800000000000000B", "rate/3.00"]
    {
        assert_eq!(guest.read(format!("shelf://{path}")).await.unwrap_err().code(), 403, "{path}");
    }
    for path in ["report/2000", "host/FD00::B", "rate/3.5"] {
        assert_eq!(guest.read(format!("shelf://{path}")).await?.text(), "open");
    }
    Ok(())
}

#[resource(uri = "shelf://pkg/{name}")]
fn package(name: String, _notifier: mcp_runtime::Notifier) -> String {
    name
}

#[resource(uri = "shelf://pkg/{name}/{version}")]
fn release(name: &str, version: &str) -> String {
    format!("{name} at {version}")
}

#[resource(uri = "shelf://tree/{+path}")]
fn tree(path: String) -> String {
    path
}

#[mcp_runtime::test]
async fn a_name_may_hold_a_slash_but_a_path_no_empty_segment() -> Result<()> {
    let client = Client::new(server![package, release, tree].build()?);
    assert_eq!(client.read("shelf://pkg/%40acme%2Fui").await?.text(), "@acme/ui");
    assert_eq!(client.read("shelf://tree/https://a//b").await?.text(), "https://a//b");
    assert!(
        client.read("shelf://tree/a//b").await.unwrap_err().message().contains("empty segment")
    );
    Ok(())
}

#[mcp_runtime::test]
async fn a_subscriber_hears_of_a_change_under_any_spelling() -> Result<()> {
    let server = server![package, floor].build()?;
    for era in tests::ERAS {
        let spellings = ["shelf://pkg/%40acme", "shelf://floor/07"];
        let mut changes = Client::new(&server).with_revision(era).listen(&spellings).await?;
        server.notifier().resource_updated("shelf://pkg/@acme");
        server.notifier().resource_updated("shelf://floor/7");
        assert_eq!(
            changes.take(),
            spellings.map(|uri| mcp_runtime::testing::Change::Resource(uri.into()))
        );
    }
    Ok(())
}
