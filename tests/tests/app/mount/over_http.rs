//! One of our own servers on HTTP, in each era, for a client of each era.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use mcp_runtime::{
    Call, Caller, Catalog, DynamicTool, Error, LogLevel, Next, Notifier, Outcome, Remote, Result,
    Revision, Sampling,
    prelude::*,
    testing::{Change, Client},
};
use serde_json::json;
use tests::wire::Wire;
use tokio::net::TcpListener;

use super::{ERAS, names, own, soon};

#[data(form)]
struct Guest {
    name: String,
}

/// Ask in every way.
#[tool]
async fn interview(ctx: RequestContext) -> Result<String> {
    let name = ctx.elicit::<Guest>("name", "Who?").await?.accepted().map(|guest| guest.name);
    let (sampled, roots, visit) = tokio::try_join!(
        ctx.sample("word", Sampling::new("A word?", 9)),
        ctx.roots("roots"),
        ctx.elicit_url("pay", "Pay.", "https://pay.example/1"),
    )?;
    Ok(format!("{name:?} {} {} {visit:?}", sampled.text(), roots[0].uri))
}

/// Report.
#[tool(read_only)]
fn report(#[arg(header = "Region")] region: &str, ctx: RequestContext) -> String {
    ctx.progress(1.0, 2.0);
    ctx.log(LogLevel::Warning, "halfway");
    let header = |name| ctx.headers()?.get(name)?.to_str().ok();
    format!("{region} {:?} {:?}", header("authorization"), header("x-secret"))
}

/// Name the session.
#[tool(read_only)]
fn session(ctx: RequestContext) -> String {
    format!("{:?}", ctx.headers().unwrap().get("mcp-session-id"))
}

/// Ask, as a task.
#[tool(task)]
async fn job(ctx: RequestContext) -> Result<String> {
    Ok(ctx.roots("roots").await?.remove(0).uri)
}

/// Change a page and the list.
#[tool]
fn change(notifier: Notifier, catalog: Catalog) -> Result<()> {
    notifier.resource_updated("wiki://pages/a/b");
    catalog.add_tool(DynamicTool::new("added", |(), _| async { "new" }))
}

/// Show a board.
#[tool(ui = board)]
fn show() -> &'static str {
    "shown"
}

/// The board.
#[resource(uri = "ui://wiki/board", mime_type = "text/html;profile=mcp-app")]
fn board() -> &'static str {
    "<p>"
}

/// A page.
#[resource(uri = "wiki://pages/{+path}{?q}", ttl = "1m")]
fn page(#[arg(complete = paths)] path: String, q: Option<String>) -> Option<String> {
    (path != "missing").then(|| format!("{path} {q:?}"))
}

#[expect(clippy::needless_pass_by_value, reason = "a completion is given its text")]
fn paths(typed: String) -> Vec<String> {
    (0..150).map(|number| format!("{typed}{number}")).collect()
}

/// Greet.
#[prompt]
fn greet(#[arg(complete = paths)] name: String) -> String {
    format!("Greet {name}.")
}

struct Wiki {
    url: String,
    server: Server,
    handshakes: Arc<AtomicUsize>,
}

impl Wiki {
    async fn start() -> Result<Self> {
        Self::at(TcpListener::bind("127.0.0.1:0").await?)
    }

    fn at(listener: TcpListener) -> Result<Self> {
        let handshakes = Arc::<AtomicUsize>::default();
        let count = Arc::clone(&handshakes);
        let server = server![interview, report, session, job, change, show, board, page, greet]
            .page_size(2)
            .instructions("Read first.")
            .observe(move |done| {
                count.fetch_add(usize::from(done.method() == "initialize"), SeqCst);
            })
            .build()?;
        let url = format!("http://{}/mcp", listener.local_addr()?);
        let serving = server.clone();
        tokio::spawn(async move { serving.serve_listener(listener).await });
        Ok(Self { url, server, handshakes })
    }

    fn remote(&self) -> Remote {
        Remote::url(&self.url).unwrap()
    }
}

/// A client of each era, with a new remote of each era behind it.
async fn in_each_pair(check: impl AsyncFn(Client, [Revision; 2]) -> Result<()>) -> Result<()> {
    for ours in ERAS {
        for theirs in ERAS {
            let wiki = Wiki::start().await?;
            let server = server![own].mount("w", wiki.remote().revision(theirs)).build()?;
            soon(check(Client::new(server).with_revision(ours), [ours, theirs])).await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn each_kind_of_question_crosses_between_the_eras() -> Result<()> {
    in_each_pair(async |client, _| {
        let call = client.call("w_interview", ()).accept(json!({ "name": "Ada" }));
        let reply = call.sample("tea").roots(["file:///a"]).confirm().await?;
        assert_eq!(reply.text(), r#"Some("Ada") tea file:///a Accepted(())"#);

        let refusal = match client.with_capabilities(json!({})).call("w_interview", ()).await {
            Ok(reply) => reply.text(),
            Err(error) => error.to_string(),
        };
        assert!(refusal.contains("has not declared `elicitation`"), "{refusal}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn progress_logs_and_tasks_come_back_and_a_callers_headers_do_not_go() -> Result<()> {
    in_each_pair(async |client, eras| {
        let client =
            client.with_header("authorization", "Bearer ours").with_header("x-secret", "1");
        assert_eq!(client.call("w_report", json!({ "region": "é" })).await?.text(), "é None None");
        assert_eq!(client.take_progress()[0].total, Some(2.0));
        assert_eq!(client.take_logs()[0].data, "halfway");

        let reply = client.call("w_job", ()).roots(["file:///a"]).await?;
        assert_eq!((&*reply.text(), reply.was_task()), ("file:///a", eras == [ERAS[1]; 2]));
        Ok(())
    })
    .await
}

#[tokio::test]
async fn resources_prompts_and_completions_are_the_remotes() -> Result<()> {
    in_each_pair(async |client, [ours, theirs]| {
        let template = "wiki://pages/{+path}{?q}";
        assert_eq!(client.templates().await?[0].json()["uriTemplate"], template);
        let read = client.read("wiki://pages/a/b?q=x%26y").await?;
        assert_eq!(read.text(), r#"a/b Some("x&y")"#);
        assert_eq!(read.json()["ttlMs"] == 60_000, ours.is_stateless() && theirs.is_stateless());
        let not_found = if ours.is_stateless() { -32602 } else { -32002 };
        for uri in ["wiki://pages/missing", "wiki://unlisted"] {
            assert_eq!(client.read(uri).await.unwrap_err().code(), not_found, "{uri}");
        }
        assert!(client.read("wiki://pages/a%2F..%2F..%2Fb").await.is_err());

        assert_eq!(client.prompt("w_greet", json!({ "name": "Ada" })).await?.text(), "Greet Ada.");
        for (item, argument) in [("w_greet", "name"), (template, "path")] {
            let values = client.complete(item, argument, "p").await?;
            assert_eq!((values.len(), &*values[0]), (100, "p0"));
            assert_eq!(values.json()["completion"]["total"], 150);
        }
        Ok(())
    })
    .await
}

#[tokio::test]
async fn changes_reach_a_listener() -> Result<()> {
    for ours in ERAS {
        let wiki = Wiki::start().await?;
        let client = Client::new(server![].mount("w", wiki.remote()).build()?).with_revision(ours);
        assert!(!names(&client).await.contains(&"w_added".to_owned()));
        let mut changes = client.listen(&["wiki://pages/a/b"]).await?;
        client.call("w_change", ()).await?;
        let heard = [soon(changes.next()).await.unwrap(), soon(changes.next()).await.unwrap()];
        assert!(heard.contains(&Change::Tools), "{heard:?}");
        assert!(heard.contains(&Change::Resource("wiki://pages/a/b".into())), "{heard:?}");
        assert_eq!(client.call("w_added", ()).await?.text(), "new");
    }
    Ok(())
}

#[tokio::test]
async fn each_party_keeps_a_session_of_its_own_and_hears_only_of_that() -> Result<()> {
    let wiki = Wiki::start().await?;
    let server = server![].mount("w", wiki.remote().revision(ERAS[0])).build()?;
    let [ada, bo] = ["ada", "bo"].map(|name| Client::new(&server).with_caller(Caller::new(name)));
    let [one, other] = [(); 2].map(|()| Client::new(&server).with_revision(ERAS[0]));
    let mut sessions = std::collections::HashSet::new();
    for client in [&ada, &bo, &one, &other, &ada, &one] {
        sessions.insert(client.call("w_session", ()).await?.text());
    }
    // One more is the server's own, for the instructions.
    assert_eq!((sessions.len(), wiki.handshakes.load(SeqCst)), (4, 5));

    let mut adas = ada.listen(&["wiki://pages/a"]).await?;
    let mut bos = bo.listen(&["wiki://pages/b"]).await?;
    for uri in ["wiki://pages/a", "wiki://pages/b"] {
        wiki.server.notifier().resource_updated(uri);
    }
    assert_eq!(soon(adas.next()).await, Some(Change::Resource("wiki://pages/a".into())));
    assert_eq!(soon(bos.next()).await, Some(Change::Resource("wiki://pages/b".into())));
    Ok(())
}

#[tokio::test]
async fn a_server_that_is_away_keeps_its_list_and_is_found_again() -> Result<()> {
    for theirs in ERAS {
        let wiki = Wiki::start().await?;
        let client = Client::new(server![].mount("w", wiki.remote().revision(theirs)).build()?);
        let listed = names(&client).await;
        wiki.server.shutdown();
        wiki.server.stopped().await;
        let address = &wiki.url["http://".len()..wiki.url.len() - "/mcp".len()];
        soon(async {
            while !client.call("w_show", ()).await.unwrap().text().contains("`w` cannot be reached")
            {
            }
        })
        .await;
        assert_eq!((names(&client).await, listed.len()), (listed, 6));

        Wiki::at(TcpListener::bind(address).await?)?;
        assert_eq!(client.call("w_show", ()).await?.text(), "shown");
    }
    Ok(())
}

#[tokio::test]
async fn prepare_gives_each_caller_their_own_credentials() -> Result<()> {
    let wiki = Wiki::start().await?;
    let remote = wiki.remote().bearer("shared").prepare(|mut headers, ctx| async move {
        let caller = ctx.caller().ok_or_else(|| Error::invalid_params("who are you?"))?;
        headers.insert("x-secret", caller.subject().parse().map_err(Error::other)?);
        Ok(headers)
    });
    let server = server![own].mount("w", remote).build()?;
    for name in ["ada", "bo"] {
        let client = Client::new(&server).with_caller(Caller::new(name));
        let reply = client.call("w_report", json!({ "region": "eu" })).await?;
        assert_eq!(reply.text(), format!(r#"eu Some("Bearer shared") Some("{name}")"#));
    }
    let stranger = Client::new(&server);
    assert_eq!(names(&stranger).await, ["own"]);
    assert_eq!(stranger.call("w_show", ()).await.unwrap_err().message(), "who are you?");
    Ok(())
}

#[tokio::test]
async fn our_rules_and_middleware_bind_a_mount_and_ours_wins_a_clash() -> Result<()> {
    /// Ours.
    #[tool(name = "session", read_only)]
    fn ours() -> &'static str {
        "ours"
    }

    let wiki = Wiki::start().await?;
    let server = server![ours]
        .mount("", wiki.remote())
        .mount("s", wiki.remote().scopes(["wiki"]).only(["session"]))
        .read_only(true)
        .middleware(|call: Call, next: Next| async move {
            let is_hidden = call.arguments()?.get("region").is_some_and(|it| it == "secret");
            let outcome = next.run(call).await?;
            Ok(if is_hidden { Outcome::Tool(ToolResult::error("hidden")) } else { outcome })
        })
        .build()?;
    let client = Client::new(&server).with_caller(Caller::new("ada"));
    assert_eq!(names(&client).await, ["session", "report"]);
    assert_eq!(client.call("session", ()).await?.text(), "ours");
    assert_eq!(client.call("s_session", ()).await.unwrap_err().code(), 403);
    assert_eq!(client.call("change", ()).await.unwrap_err().code(), -32602);
    for (region, text) in [("eu", "eu None None"), ("secret", "hidden")] {
        assert_eq!(client.call("report", json!({ "region": region })).await?.text(), text);
    }
    Ok(())
}

#[tokio::test]
async fn a_view_is_read_at_its_uri_and_calls_its_own_servers_tools() -> Result<()> {
    let wiki = Wiki::start().await?;
    let apps = json!({ "mimeTypes": ["text/html;profile=mcp-app"] });
    let host = |server: Server| {
        Client::new(server)
            .with_capabilities(json!({ "extensions": { "io.modelcontextprotocol/ui": apps } }))
    };
    let client = host(server![].mount("w", wiki.remote().only(["show"])).build()?);
    assert_eq!(client.read("ui://wiki/board").await?.text(), "<p>");
    assert_eq!(client.call("show", ()).await?.text(), "shown");
    assert!(client.read("wiki://pages/a").await.is_err());

    let hiding = server![].mount("w", wiki.remote()).visible(|item, _| item.name() != "board");
    let client = host(hiding.build()?);
    for uri in ["ui://wiki/board", "ui://wiki/board?", "ui://wiki/board#a", "ui://wiki/./board"] {
        assert!(client.read(uri).await.is_err(), "{uri}");
    }

    let client = host(server![].mount("a", wiki.remote()).mount("b", wiki.remote()).build()?);
    assert!(client.call("show", ()).await.unwrap_err().message().contains("several"));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_remotes_instructions_follow_ours_under_its_prefix() -> Result<()> {
    let wiki = Wiki::start().await?;
    let server = server![].instructions("Be brief.").mount("w", wiki.remote()).build()?;
    let introduction = Wire::new(&server, ERAS[1]).result("server/discover", json!({}));
    let joined = "Be brief.\n\nOn the tools and prompts whose names begin with `w_`:\nRead first.";
    assert_eq!(introduction["instructions"], joined);
    Ok(())
}

#[tokio::test]
async fn a_remote_that_comes_late_is_announced() -> Result<()> {
    let address = TcpListener::bind("127.0.0.1:0").await?.local_addr()?;
    let remote = Remote::url(format!("http://{address}/mcp"))?;
    let client = Client::new(server![own].mount("w", remote).build()?);
    let mut changes = client.listen(&[]).await?;
    assert_eq!(names(&client).await, ["own"]);
    Wiki::at(TcpListener::bind(address).await?)?;
    soon(async { while changes.next().await.unwrap() != Change::Tools {} }).await;
    assert!(names(&client).await.contains(&"w_show".to_owned()));
    Ok(())
}
