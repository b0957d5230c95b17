//! `confirm = "…"`: a yes from the user before a tool starts, or a refusal if the client cannot ask.

use std::fmt::Write;

use mcp_runtime_core::{question::Question, wire::Capability};
use serde_json::{Value, json};

use super::{Answer, ask::Elicited};
use crate::{
    base::{Error, Result},
    engine::Call,
    protocol::json,
    request::RequestContext,
};

pub(super) const CONFIRM_KEY: &str = "mcp-runtime/confirm";

/// How many characters of a value a question shows.
const LONGEST: usize = 200;

/// Succeeds only on a clear yes to these very arguments.
pub(super) async fn confirm(call: &Call, template: &Question) -> Result<()> {
    let context = call.context();
    let message = message(call, template)?;
    let schema = json!({
        "type": "object",
        "properties": { "confirm": { "type": "boolean", "title": "Confirm" } },
        "required": ["confirm"],
    });
    let is_ticked = |elicited: Elicited| {
        elicited.read(|content| Ok(json::member(content, "confirm") == Some("true")))
    };
    match context.ask(CONFIRM_KEY, &context.form(&message, schema)?, is_ticked).await? {
        Answer::Accepted(true) => Ok(()),
        Answer::Accepted(false) | Answer::Declined | Answer::Cancelled => {
            Err(Error::fault("the user did not confirm, so nothing was done"))
        }
    }
}

fn message(call: &Call, template: &Question) -> Result<String> {
    let arguments = call.arguments()?;
    Ok(template.render(|name| match arguments.get(name) {
        None if call.item().0.signature.has_default_for(name) => "(the default)".to_owned(),
        None => "(none)".to_owned(),
        Some(value) => shown(value),
    }))
}

/// A value in a form that cannot pass for a part of the question, or hide one.
fn shown(value: &Value) -> String {
    match value {
        Value::String(text) if is_plain(text) => text.clone(),
        Value::String(text) => {
            let (start, note) = cut(text);
            escaped(&json::text(start)) + &note
        }
        other => {
            let json = other.to_string();
            let (start, note) = cut(&json);
            escaped(start) + &note
        }
    }
}

/// Whether `text` is one word, or a number that came as a string.
fn is_plain(text: &str) -> bool {
    let is_in_word = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '-');
    (1..=LONGEST).contains(&text.len())
        && (text.chars().all(is_in_word) || text.parse::<f64>().is_ok())
        && escaped(text) == text
}

/// The start of `text`, and what to say after it if there is more.
fn cut(text: &str) -> (&str, String) {
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => {
            let count = text.chars().count();
            (&text[..end], format!("… (the first {LONGEST} of {count} characters)"))
        }
        None => (text, String::new()),
    }
}

/// `text` with JSON's escapes in place of what does not print, such as a line break or a change of direction.
fn escaped(text: &str) -> String {
    /// Letters by Unicode's account, which show as nothing.
    const FILLERS: [char; 4] = ['\u{115f}', '\u{1160}', '\u{3164}', '\u{ffa0}'];
    let mut shown = String::new();
    for letter in text.chars() {
        // `escape_debug` spares a combining accent only if it follows something.
        let is_printed = matches!(letter, '"' | '\'' | '\\')
            || format!("a{letter}").escape_debug().count() == 2 && !FILLERS.contains(&letter);
        if is_printed {
            shown.push(letter);
        } else {
            for unit in letter.encode_utf16(&mut [0; 2]) {
                let _ = write!(shown, "\\u{unit:04x}");
            }
        }
    }
    shown
}

pub(super) async fn cannot_confirm(context: &RequestContext) -> Result<()> {
    let advice = if context.exchange().request.is_redirected() {
        "The client's own approval counts only for a tool that it calls by name: such a tool must \
         be `pinned`, with `MCP_CONFIRM_FALLBACK` set to `proceed`"
    } else {
        "Whoever runs the server can set `MCP_CONFIRM_FALLBACK` to `proceed`, to rely on the \
         client's own approval, or to `hide`"
    };
    let missing = Error::missing_capability(Capability::Forms);
    let message = format!("{}, so nothing was done. {advice}", missing.message());
    Err(context.exchange().refuse(missing.reworded(message)).await)
}
