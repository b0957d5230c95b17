//! One handler asks a client of either era.

use std::time::Duration;

use mcp_runtime::{Result, Sampling, prelude::*};
use serde_json::{Value, json};
use tests::{ERAS, HANDSHAKE, STATELESS, spec, wire::Wire};
use tokio::{time::sleep, try_join};

use crate::client::{
    Runs, ask_name, assert_says, call_answering, converse, named, next, respond, retry, text, tool,
    willing,
};

/// Asks one question of each kind, in turn.
async fn survey(ctx: &RequestContext) -> Result<String> {
    let name = ask_name(ctx, "guest").await?;
    let opened = ctx.elicit_url("pay", "Pay here.", "https://example.com/pay").await?;
    let request = Sampling::new(format!("Praise {name}."), 50).with_system_prompt("Be brief.");
    let praise = ctx.sample("praise", request).await?.text();
    let roots = ctx.roots("roots").await?;
    Ok(format!("{name}, {opened:?}, {praise}, {}", roots[0].uri))
}

fn answer_survey(question: &Value) -> Value {
    match question["method"].as_str().unwrap() {
        "roots/list" => json!({ "roots": [{ "uri": "file:///project" }] }),
        "sampling/createMessage" => {
            json!({ "role": "assistant", "model": "m", "content": { "type": "text", "text": "wise" } })
        }
        _ if question["params"]["mode"] == "url" => json!({ "action": "accept" }),
        _ => named("Ada"),
    }
}

const SURVEYED: &str = "Ada, Accepted(()), wise, file:///project";

/// Ask from a tool.
#[tool]
async fn from_tool(ctx: RequestContext) -> Result<String> {
    survey(&ctx).await
}

/// Ask from a prompt.
#[prompt]
async fn from_prompt(ctx: RequestContext) -> Result<String> {
    survey(&ctx).await
}

/// Ask from a resource.
#[resource(uri = "test://survey", ttl = "5m", cache = public)]
async fn from_resource(ctx: RequestContext) -> Result<String> {
    survey(&ctx).await
}

/// Ask two questions together.
#[tool]
async fn pair(ctx: RequestContext) -> Result<String> {
    let (host, guest) = try_join!(ask_name(&ctx, "host"), ask_name(&ctx, "guest"))?;
    Ok(format!("{host} and {guest}"))
}

/// Ask under one key three times.
#[tool]
async fn roll_call(ctx: RequestContext) -> Result<String> {
    let mut names = Vec::new();
    for _ in 0..3 {
        names.push(ask_name(&ctx, "next").await?);
    }
    Ok(names.join(" "))
}

/// Ask from tasks of its own.
#[tool]
async fn spawning(ctx: RequestContext) -> Result<String> {
    let mut all = tokio::task::JoinSet::new();
    for key in ["a", "b", "c", "d"] {
        let ctx = ctx.clone();
        all.spawn(async move { ask_name(&ctx, key).await });
    }
    all.join_all().await.into_iter().collect()
}

/// Swallow every error.
#[tool]
async fn stubborn(ctx: RequestContext) -> String {
    ask_name(&ctx, "guest").await.unwrap_or_else(|error| format!("swallowed: {error}"))
}

/// Take a ticket, and ask twice.
#[tool]
async fn ticket(runs: State<Runs>, ctx: RequestContext) -> Result<String> {
    let number = ctx.once("ticket", async { runs.add() }).await?;
    let (host, guest) = (ask_name(&ctx, "host").await?, ask_name(&ctx, "guest").await?);
    Ok(format!("{number} {host} {guest}"))
}

/// Take a ticket slowly, beside a question.
#[tool]
async fn slow_ticket(runs: State<Runs>, ctx: RequestContext) -> Result<String> {
    let step = async {
        let number = runs.add();
        sleep(Duration::from_millis(30)).await;
        number
    };
    let (name, number) = try_join!(ask_name(&ctx, "guest"), ctx.once("ticket", step))?;
    Ok(format!("{number} {name}"))
}

/// Ask within a step.
#[tool]
async fn nested(ctx: RequestContext) -> Result<String> {
    let name = ctx.once("step", async { ask_name(&ctx, "guest").await.ok() }).await?;
    Ok(format!("{name:?}"))
}

/// Ask something else on the second run.
#[tool(rerunnable)]
async fn fickle(runs: State<Runs>, ctx: RequestContext) -> Result<String> {
    let message = if runs.add() == 1 { "Pay 5?" } else { "Pay 500?" };
    Ok(format!("{:?}", ctx.elicit_url("pay", message, "https://example.com/pay").await?))
}

registry!(
    All = [
        from_tool,
        from_prompt,
        from_resource,
        pair,
        roll_call,
        spawning,
        stubborn,
        ticket,
        slow_ticket,
        nested,
        fickle,
    ]
);

fn counted() -> (Server, Runs) {
    let runs = Runs::default();
    (server![All].state(runs.clone()).build().unwrap(), runs)
}

fn app() -> Server {
    counted().0
}

#[test]
fn tools_prompts_and_resources_ask_every_kind_of_question() {
    for era in ERAS {
        let mut wire = willing(&app(), era);
        for (method, params, place) in [
            ("tools/call", tool("from_tool"), "/result/content/0/text"),
            ("prompts/get", json!({ "name": "from_prompt" }), "/result/messages/0/content/text"),
            ("resources/read", json!({ "uri": "test://survey" }), "/result/contents/0/text"),
        ] {
            let talk = converse(&mut wire, method, params, answer_survey);
            assert_eq!(talk.reply.pointer(place), Some(&json!(SURVEYED)), "{}", talk.reply);
            assert_eq!(talk.questions.len(), 4, "each question is asked once");
            let sampling = &talk.questions[2]["params"];
            assert_eq!(sampling["messages"][0]["content"]["text"], "Praise Ada.");
            assert_eq!(sampling["systemPrompt"], "Be brief.");
        }
    }
}

#[test]
#[cfg_attr(not(has_spec), ignore = "needs MCP_SPEC_DIR")]
fn every_kind_of_question_is_valid() {
    let talk =
        |era| converse(&mut willing(&app(), era), "tools/call", tool("from_tool"), answer_survey);
    let (rounds, questions) = (talk(STATELESS).rounds, talk(HANDSHAKE).questions);
    assert_eq!((rounds.len(), questions.len()), (4, 4));
    rounds.iter().for_each(|round| spec::assert_valid(STATELESS, "InputRequiredResult", round));
    questions.iter().for_each(|each| spec::assert_valid(HANDSHAKE, "ServerRequest", each));
}

#[test]
fn a_read_that_used_an_answer_is_never_cacheable() {
    let params = json!({ "uri": "test://survey" });
    let talk = converse(&mut willing(&app(), STATELESS), "resources/read", params, answer_survey);
    assert_eq!(talk.reply["result"]["ttlMs"], 0);
    assert_eq!(talk.reply["result"]["cacheScope"], "private");
}

#[test]
fn joined_questions_go_out_in_one_round_and_a_half_answer_is_kept() {
    let mut wire = willing(&app(), STATELESS);
    let keys = |round: &Value| {
        round["inputRequests"].as_object().unwrap().keys().cloned().collect::<Vec<_>>()
    };
    let first = wire.call("pair", json!({}));
    assert_eq!(first["resultType"], "input_required");
    assert_eq!(keys(&first), ["guest", "host"]);
    let second = wire.result("tools/call", retry(&tool("pair"), &first, "host", &named("Ada")));
    assert_eq!(keys(&second), ["guest"]);
    let last = wire.result("tools/call", retry(&tool("pair"), &second, "guest", &named("Bo")));
    assert_eq!(text(&last), "Ada and Bo");
}

#[test]
fn joined_questions_are_open_together_and_can_be_answered_in_any_order() {
    let mut wire = willing(&app(), HANDSHAKE);
    let id = wire.begin("tools/call", tool("pair"));
    let [host, guest] = [(); 2].map(|()| next(&mut wire, "elicitation/create"));
    respond(&mut wire, &guest, &named("Bo"));
    respond(&mut wire, &host, &named("Ada"));
    assert_eq!(text(&wire.reply_to(id)["result"]), "Ada and Bo");
}

#[test]
fn a_key_that_is_used_again_is_a_new_question() {
    for era in ERAS {
        let mut names = ["Ada", "Bo", "Cy"].into_iter().map(named);
        let mut wire = willing(&app(), era);
        let talk = converse(&mut wire, "tools/call", tool("roll_call"), |_| names.next().unwrap());
        assert_eq!(talk.text(), "Ada Bo Cy");
    }
}

#[test]
fn work_that_a_handler_spawns_can_ask() {
    for era in ERAS {
        let talk = call_answering(&mut willing(&app(), era), "spawning", &named("x"));
        assert_eq!((talk.text(), talk.questions.len()), ("xxxx", 4));
    }
}

#[test]
fn a_handler_that_swallows_errors_still_asks() {
    for era in ERAS {
        assert_eq!(
            call_answering(&mut willing(&app(), era), "stubborn", &named("Ada")).text(),
            "Ada"
        );
    }
}

#[test]
fn a_once_step_runs_once_however_many_rounds_there_are() {
    for era in ERAS {
        for (name, expected) in [("ticket", "1 Ada Ada"), ("slow_ticket", "1 Ada")] {
            let (server, runs) = counted();
            assert_eq!(
                call_answering(&mut willing(&server, era), name, &named("Ada")).text(),
                expected
            );
            assert_eq!(runs.count(), 1);
        }
    }
}

#[test]
fn a_once_step_can_itself_ask() {
    for era in ERAS {
        let talk = call_answering(&mut willing(&app(), era), "nested", &named("Ada"));
        assert_eq!(talk.text(), r#"Some("Ada")"#);
    }
}

#[test]
fn a_question_that_has_changed_is_asked_again() {
    let yes = json!({ "action": "accept" });
    let runs = Runs::default();
    let [mut before, mut after] = [(); 2].map(|()| {
        let server = server![All].state(runs.clone()).state_key("5".repeat(64));
        willing(&server.build().unwrap(), STATELESS)
    });
    let first = before.result("tools/call", tool("fickle"));
    let again = crate::client::retry(&tool("fickle"), &first, "pay", &yes);
    let rounds = [first, after.result("tools/call", again)];
    let asked = rounds.each_ref().map(|round| &round["inputRequests"]["pay"]["params"]["message"]);
    assert_eq!(asked, ["Pay 5?", "Pay 500?"]);
}

#[test]
fn a_form_can_be_answered_without_state() {
    let params = json!({ "name": "stubborn", "inputResponses": { "guest": named("Ada") } });
    assert_eq!(text(&willing(&app(), STATELESS).result("tools/call", params)), "Ada");
}

#[test]
fn a_client_is_never_asked_what_it_has_not_declared() {
    let both = json!({ "form": {}, "url": {} });
    for (declared, asked, lacking, name) in [
        (json!({}), 0, json!({ "elicitation": { "form": {} } }), "`elicitation`"),
        (
            json!({ "elicitation": {} }),
            1,
            json!({ "elicitation": { "url": {} } }),
            "`elicitation.url`",
        ),
        (json!({ "elicitation": both }), 2, json!({ "sampling": {} }), "`sampling`"),
        (json!({ "elicitation": both, "sampling": {} }), 3, json!({ "roots": {} }), "`roots`"),
    ] {
        let [stateless, handshake] = ERAS.map(|era| {
            let mut wire = Wire::declaring(&app(), era, declared.clone());
            converse(&mut wire, "tools/call", tool("from_tool"), answer_survey)
        });
        assert_eq!((stateless.questions.len(), handshake.questions.len()), (asked, asked));
        assert_eq!(stateless.reply["error"]["code"], -32021);
        assert_eq!(stateless.reply["error"]["data"]["requiredCapabilities"], lacking);
        assert_eq!(handshake.reply["result"]["isError"], true);
        assert_says(handshake.text(), name);
    }
}

#[test]
fn a_handler_cannot_swallow_a_missing_capability() {
    assert_eq!(Wire::new(&app(), STATELESS).error("tools/call", tool("stubborn"))["code"], -32021);
}

#[test]
fn a_clients_error_reaches_the_handler() {
    let mut wire = willing(&app(), HANDSHAKE);
    let id = wire.begin("tools/call", tool("stubborn"));
    let question = next(&mut wire, "elicitation/create");
    let error = json!({ "code": -1, "message": "no screen" });
    wire.send(&json!({ "jsonrpc": "2.0", "id": question["id"], "error": error }));
    assert_says(
        text(&wire.reply_to(id)["result"]),
        "swallowed: the client could not answer: no screen",
    );
}

#[test]
fn an_unanswered_question_times_out_and_is_withdrawn() {
    let server =
        server![stubborn].limits(|limits| limits.answer_timeout = Duration::from_millis(50));
    let mut wire = willing(&server.build().unwrap(), HANDSHAKE);
    assert_says(text(&wire.call("stubborn", json!({}))), "did not answer within 50ms");
    let question = next(&mut wire, "elicitation/create");
    assert_eq!(next(&mut wire, "notifications/cancelled")["params"]["requestId"], question["id"]);

    respond(&mut wire, &question, &named("too late"));
    assert_eq!(wire.result("ping", json!({})), json!({}));
    assert_eq!(wire.finish(), [Value::Null; 0]);
}

#[test]
fn a_client_that_leaves_ends_the_wait() {
    let mut wire = willing(&app(), HANDSHAKE);
    wire.begin("tools/call", tool("stubborn"));
    next(&mut wire, "elicitation/create");
    assert_says(text(&wire.finish().last().unwrap()["result"]), "the client left");
}
