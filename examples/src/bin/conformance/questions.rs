//! Handlers that ask the client: once, in several rounds, and several things at a time.

use mcp_runtime::{Result, Sampling, prelude::*, tokio::try_join};

registry!(pub(crate) Questions = [
    test_sampling,
    test_missing_capability,
    test_streaming_elicitation,
    test_input_required_result_elicitation,
    test_input_required_result_sampling,
    test_input_required_result_list_roots,
    test_input_required_result_request_state,
    test_input_required_result_tampered_state,
    test_input_required_result_multiple_inputs,
    test_input_required_result_multi_round,
    test_input_required_result_capabilities,
    test_input_required_result_prompt,
]);

#[data(form)]
struct Name {
    name: String,
}

#[data(form)]
struct Color {
    color: String,
}

#[data(form)]
struct Consent {
    ok: bool,
}

#[data(form)]
struct Background {
    context: String,
}

pub(crate) async fn ask_name(ctx: &RequestContext, key: &str) -> Result<String> {
    let answer = ctx.elicit::<Name>(key, "What is your name?").await?.accepted();
    Ok(answer.map_or_else(|| "stranger".to_owned(), |form| form.name))
}

async fn ask_consent(ctx: &RequestContext) -> Result<bool> {
    let answer = ctx.elicit::<Consent>("confirm", "Please confirm").await?.accepted();
    Ok(answer.is_some_and(|form| form.ok))
}

async fn ask_greeting(ctx: &RequestContext) -> Result<String> {
    Ok(ctx.sample("greeting", Sampling::new("Generate a greeting", 50)).await?.text())
}

async fn ask_roots(ctx: &RequestContext) -> Result<String> {
    let roots = ctx.roots("client_roots").await?;
    Ok(roots.into_iter().map(|root| root.uri).collect::<Vec<_>>().join(", "))
}

/// Put a prompt to the client's model.
#[tool]
async fn test_sampling(
    /// What to ask the model.
    prompt: String,
    ctx: RequestContext,
) -> Result<String> {
    let reply = ctx.sample("reply", Sampling::new(prompt, 100)).await?;
    Ok(format!("LLM response: {}", reply.text()))
}

/// Use the client's model, with no fallback for a client that does not lend it.
#[tool]
async fn test_missing_capability(ctx: RequestContext) -> Result<String> {
    ask_greeting(&ctx).await
}

/// Report progress, and then ask for a name.
#[tool]
async fn test_streaming_elicitation(ctx: RequestContext) -> Result<String> {
    ctx.progress(1.0, 2.0);
    ask_name(&ctx, "user_name").await
}

/// Ask for a name, and greet it.
#[tool]
async fn test_input_required_result_elicitation(ctx: RequestContext) -> Result<String> {
    Ok(format!("Hello, {}!", ask_name(&ctx, "user_name").await?))
}

/// Ask the client's model for the capital of France.
#[tool]
async fn test_input_required_result_sampling(ctx: RequestContext) -> Result<String> {
    let question = Sampling::new("What is the capital of France?", 100);
    Ok(ctx.sample("capital_question", question).await?.text())
}

/// List the client's roots.
#[tool]
async fn test_input_required_result_list_roots(ctx: RequestContext) -> Result<String> {
    Ok(format!("Roots: {}", ask_roots(&ctx).await?))
}

/// Keep a value across a question, and give it back.
#[tool]
async fn test_input_required_result_request_state(ctx: RequestContext) -> Result<String> {
    let state = ctx.once("state", async { "state-ok".to_owned() }).await?;
    let ok = ask_consent(&ctx).await?;
    Ok(format!("{state}, confirmed: {ok}"))
}

/// Ask for consent. The runtime refuses a retry whose state was altered.
#[tool]
async fn test_input_required_result_tampered_state(ctx: RequestContext) -> Result<bool> {
    ask_consent(&ctx).await
}

/// Ask the user, the model and the client at the same time.
#[tool]
async fn test_input_required_result_multiple_inputs(ctx: RequestContext) -> Result<String> {
    let (name, greeting, roots) =
        try_join!(ask_name(&ctx, "user_name"), ask_greeting(&ctx), ask_roots(&ctx))?;
    Ok(format!("{greeting} {name}, your roots are: {roots}"))
}

/// Ask for a name, and then for a color.
#[tool]
async fn test_input_required_result_multi_round(ctx: RequestContext) -> Result<String> {
    let name = ask_name(&ctx, "step1").await?;
    Ok(match ctx.elicit::<Color>("step2", "What is your favorite color?").await?.accepted() {
        Some(Color { color }) => format!("{name} likes {color}."),
        None => format!("{name} would rather not say."),
    })
}

/// Greet by whatever means the client has.
#[tool]
async fn test_input_required_result_capabilities(ctx: RequestContext) -> Result<String> {
    let client = ctx.client_capabilities();
    if client.elicitation() {
        Ok(format!("Hello, {}!", ask_name(&ctx, "user_name").await?))
    } else if client.sampling() {
        ask_greeting(&ctx).await
    } else {
        Ok("Hello!".to_owned())
    }
}

/// A prompt that asks what it should be about.
#[prompt]
async fn test_input_required_result_prompt(ctx: RequestContext) -> Result<String> {
    let answer = ctx.elicit("user_context", "What context should the prompt use?").await?;
    Ok(match answer.accepted() {
        Some(Background { context }) => format!("Answer with this in mind: {context}"),
        None => "Answer as you see fit.".to_owned(),
    })
}
