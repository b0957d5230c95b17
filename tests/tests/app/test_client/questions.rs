//! The test client's answers, and its tasks.

use std::sync::Arc;

use mcp_runtime::{
    Result, Sampling,
    prelude::*,
    serde_json::json,
    testing::{Client, Question},
    tokio::{self, sync::Notify},
};
use tests::{ERAS, STATELESS};

#[data(form)]
struct Guest {
    name: String,
}

/// Ask for a name.
#[tool]
async fn greet(ctx: RequestContext) -> Result<String> {
    Ok(match ctx.elicit::<Guest>("guest", "Who is there?").await? {
        mcp_runtime::Answer::Accepted(guest) => guest.name,
        mcp_runtime::Answer::Declined => "declined".into(),
        mcp_runtime::Answer::Cancelled => "cancelled".into(),
    })
}

/// Ask two things at once, and then two more in turn.
#[tool]
async fn survey(ctx: RequestContext) -> Result<String> {
    let capital = |key, country: &str| ctx.sample(key, Sampling::new(country, 9));
    let (z, a) = tokio::join!(capital("z", "France"), capital("a", "Italy"));
    let roots = ctx.roots("roots").await?;
    let opened = ctx.elicit_url("login", "Log in", "https://example.com/login").await?;
    Ok(format!("{} {} {} {opened:?}", z?.text(), a?.text(), roots[0].uri))
}

/// Confirm, become a task, and ask from there.
#[tool(task, confirm = "Build {what}?")]
async fn build(what: String, ctx: RequestContext) -> Result<String> {
    let guest = ctx.elicit::<Guest>("guest", "For whom?").await?.accepted();
    Ok(format!("{what} for {}", guest.map(|guest| guest.name).unwrap_or_default()))
}

/// Fail as a task.
#[tool(task)]
async fn crash() {
    panic!("on purpose")
}

#[derive(Default)]
struct Signs {
    began: Notify,
    dropped: Notify,
}

/// Never end.
#[tool(task)]
async fn hang(signs: State<Arc<Signs>>) {
    struct Sign(Arc<Signs>);
    impl Drop for Sign {
        fn drop(&mut self) {
            self.0.dropped.notify_one();
        }
    }
    let _sign = Sign(Arc::clone(&signs));
    signs.began.notify_one();
    std::future::pending::<()>().await;
}

fn clients() -> [Client; 2] {
    let server = server![greet, survey, build, crash].build().unwrap();
    ERAS.map(|era| Client::new(&server).with_revision(era))
}

#[mcp_runtime::test]
async fn a_form_is_accepted_declined_or_dismissed() -> Result<()> {
    for client in clients() {
        assert_eq!(client.call("greet", ()).accept(json!({ "name": "Ada" })).await?.text(), "Ada");
        let [Question::Form { message, schema, .. }] = &client.take_questions()[..] else {
            panic!("one form was to be asked")
        };
        assert_eq!((message.as_str(), &schema["required"]), ("Who is there?", &json!(["name"])));
        assert_eq!(client.call("greet", ()).decline().await?.text(), "declined");
        assert_eq!(client.call("greet", ()).dismiss().await?.text(), "cancelled");
    }
    Ok(())
}

#[mcp_runtime::test]
async fn answers_find_their_questions_in_any_order() -> Result<()> {
    for client in clients() {
        let request = client.call("survey", ()).confirm().roots(["file:///src"]);
        let reply = request.sample("Rome").when("Italy").sample("Paris").when("France").await?;
        assert_eq!(reply.text(), "Paris Rome file:///src Accepted(())");
        assert_eq!(client.take_questions().len(), 4);
    }
    Ok(())
}

#[mcp_runtime::test]
async fn a_task_is_followed_through_its_questions() -> Result<()> {
    for (era, client) in ERAS.into_iter().zip(clients()) {
        let request = client.call("build", json!({ "what": "a shed" })).confirm();
        let reply = request.accept(json!({ "name": "Ada" })).await?;
        assert_eq!((reply.text().as_str(), reply.was_task()), ("a shed for Ada", era == STATELESS));
        let asked: Vec<_> = client.take_questions().iter().map(Question::text).collect();
        assert_eq!(asked, [r#"Build "a shed"?"#, "For whom?"]);
        assert!(client.call("build", json!({ "what": "x" })).decline().await?.is_error());
        assert_eq!(client.call("crash", ()).await.unwrap_err().code(), -32603);
    }
    Ok(())
}

#[mcp_runtime::test]
async fn dropping_a_request_ends_its_handler() -> Result<()> {
    for era in ERAS {
        let signs = Arc::<Signs>::default();
        let client = Client::new(server![hang].state(signs.clone()).build()?).with_revision(era);
        let call = tokio::spawn(client.call("hang", ()).into_future());
        signs.began.notified().await;
        call.abort();
        signs.dropped.notified().await;
        assert!(call.await.unwrap_err().is_cancelled());
    }
    Ok(())
}

#[mcp_runtime::test]
async fn a_client_without_the_capability_is_not_asked() -> Result<()> {
    let [stateless, handshake] = clients().map(|client| client.with_capabilities(json!({})));
    assert_eq!(stateless.call("greet", ()).await.unwrap_err().code(), -32021);
    assert!(handshake.call("greet", ()).await?.is_error());
    Ok(())
}

#[mcp_runtime::test]
#[should_panic(expected = "add `.accept(…)` or `.decline()`")]
async fn a_question_without_an_answer_fails_the_test() {
    let _ = clients()[0].call("greet", ()).confirm().await;
}

#[mcp_runtime::test]
#[should_panic(expected = "the server never asked for")]
async fn an_answer_without_a_question_fails_the_test() {
    let _ = clients()[1].call("greet", ()).decline().sample("unused").await;
}
