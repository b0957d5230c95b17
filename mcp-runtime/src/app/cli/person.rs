//! The person at the shell, who is shown progress and logs on stderr, and asked questions there: a form
//! a line to a field.

use std::{
    io::{IsTerminal, stderr, stdin},
    path::{Component, Path},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use mcp_runtime_core::wire::Object;
use serde_json::{Value, json, value::RawValue};

use super::{
    arguments, ordered,
    output::{on_one_line, printable, remark},
};
use crate::{
    app::testing::{Log, Progress, Question},
    base::{Error, Result},
    client::{ClientHandler, ServerMessage},
    protocol::json,
    schema::{Policy, Reading, Shape},
};

/// The bar counts in these, because progress need not be in whole numbers.
const STEPS: u16 = 1000;

pub(super) struct Person {
    /// Whether a question would be seen, and could be answered.
    pub(super) is_present: bool,
    says_yes: bool,
    /// It draws only on a terminal, and is wiped when it is dropped.
    bar: Option<ProgressBar>,
}

impl Person {
    pub(super) fn new(says_yes: bool) -> Self {
        Self { is_present: stdin().is_terminal() && stderr().is_terminal(), says_yes, bar: None }
    }

    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is clamped")]
    fn show(&mut self, share: Option<f64>, message: &str) {
        let new = || ProgressBar::new(STEPS.into()).with_finish(ProgressFinish::AndClear);
        let bar = self.bar.get_or_insert_with(new);
        let template = if share.is_some() {
            "{bar:30} {percent:>3}% {wide_msg}"
        } else {
            "{spinner} {wide_msg}"
        };
        bar.set_style(ProgressStyle::with_template(template).expect("both templates are valid"));
        let position = share.unwrap_or_default().clamp(0.0, 1.0) * f64::from(STEPS);
        bar.update(|state| state.set_pos(position as u64));
        bar.set_message(printable(&on_one_line(message)));
    }
}

impl ClientHandler for Person {
    fn progress(&mut self, Progress { done, total, message }: Progress) {
        let share = total.filter(|total| *total > 0.0).map(|total| done / total);
        let count = || if share.is_some() { String::new() } else { done.to_string() };
        self.show(share, &message.unwrap_or_else(count));
    }

    fn status(&mut self, message: &str) {
        self.show(None, message);
    }

    fn log(&mut self, Log { level, data, .. }: Log) {
        let level = format!("{level:?}").to_lowercase();
        let line = format!("{level}: {}\n", json::plain(&data));
        match &self.bar {
            Some(bar) => bar.suspend(|| remark(&line)),
            None => remark(&line),
        }
    }

    async fn answer(&mut self, question: &ServerMessage) -> Result<Value> {
        self.bar = None;
        let confirmed = json!({ "action": "accept", "content": { "confirm": true } });
        let refuse = |message: &str, how: &str| {
            Err(Error::fault(format!("the server asks \"{message}\": {how}")))
        };
        match Question::parse(question)? {
            Question::Roots => {
                Ok(json!({ "roots": [{ "uri": file_uri(&std::env::current_dir()?) }] }))
            }
            Question::Sampling(_) => {
                Err(Error::fault("the command line has no model to sample from"))
            }
            Question::Confirmation { .. } if self.says_yes => Ok(confirmed),
            Question::Confirmation { message } if !self.is_present => {
                refuse(&message, "add `--yes` to confirm, or run this in a terminal")
            }
            question if !self.is_present => {
                refuse(&question.text(), "run this in a terminal to answer")
            }
            Question::Confirmation { message } => {
                agree(format!("{message} [y/N] "), confirmed).await
            }
            Question::Url { message, url } => {
                let prompt = format!("{message}\nOpen {url}\nGo on? [y/N] ");
                agree(prompt, json!({ "action": "accept" })).await
            }
            Question::Form { message, schema } => {
                let params = question.params.clone();
                let content = at_keyboard(move || fill_in(&message, &schema, &params)).await?;
                let accepted = |content| json!({ "action": "accept", "content": content });
                Ok(content.map_or_else(|| json!({ "action": "cancel" }), accepted))
            }
        }
    }
}

async fn agree(prompt: String, accepted: Value) -> Result<Value> {
    Ok(match at_keyboard(move || ask(&prompt)).await? {
        Some(line) if yes_or_no(&line) == Some(true) => accepted,
        Some(_) => json!({ "action": "decline" }),
        None => json!({ "action": "cancel" }),
    })
}

/// Waits for typing on a thread of its own, so that a task's work goes on meanwhile.
async fn at_keyboard<T: Send + 'static>(typing: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(typing).await.map_err(Error::internal)
}

fn file_uri(directory: &Path) -> String {
    let mut uri = String::from("file://");
    for part in directory.components().filter(|part| *part != Component::RootDir) {
        uri.push('/');
        for byte in part.as_os_str().as_encoded_bytes() {
            if byte.is_ascii_alphanumeric() || b"-._~:".contains(byte) {
                uri.push(char::from(*byte));
            } else {
                uri.extend(["%", &format!("{byte:02X}")]);
            }
        }
    }
    if uri.ends_with('/') { uri + "/" } else { uri }
}

/// The line that is typed after `prompt`, or `None` at the end of input.
fn ask(prompt: &str) -> Option<String> {
    remark(prompt);
    let line = std::io::stdin().lines().next().and_then(Result::ok);
    if line.is_none() {
        remark("\n");
    }
    line
}

fn yes_or_no(line: &str) -> Option<bool> {
    match line.trim().to_lowercase().as_str() {
        "y" | "yes" | "true" => Some(true),
        "n" | "no" | "false" => Some(false),
        _ => None,
    }
}

/// Asks for each field until its answer fits. `None` if the person gives up.
fn fill_in(message: &str, schema: &Value, params: &RawValue) -> Option<Object> {
    remark(&format!("{message} (Ctrl-D cancels)\n"));
    let mut content = Object::new();
    for name in ordered::keys_at(params, &["requestedSchema", "properties"]) {
        let is_required = schema["required"]
            .as_array()
            .is_some_and(|all| all.iter().any(|required| *required == name));
        let field = &schema["properties"][&name];
        let prompt = field_prompt(&name, field, is_required);
        loop {
            match read_field(&name, field, is_required, &ask(&prompt)?) {
                Ok(value) => break content.extend(value.map(|value| (name.clone(), value))),
                Err(problem) => remark(&format!("    {problem}\n")),
            }
        }
    }
    Some(content)
}

fn field_prompt(name: &str, schema: &Value, is_required: bool) -> String {
    let label = schema["title"].as_str().unwrap_or(name);
    let about = schema["description"].as_str().map(|text| format!(" - {}", on_one_line(text)));
    let notes = [
        choices(schema.get("items").unwrap_or(schema)),
        (schema["type"] == "array").then(|| "several, with commas".to_owned()),
        (schema["type"] == "boolean").then(|| "y/n".to_owned()),
        schema.get("default").map(|default| format!("default {default}")),
        (!is_required && schema.get("default").is_none()).then(|| "optional".to_owned()),
    ];
    let notes: Vec<_> = notes.into_iter().flatten().collect();
    let notes = if notes.is_empty() { String::new() } else { format!(" [{}]", notes.join("; ")) };
    format!("  {label}{}{notes}: ", about.unwrap_or_default())
}

/// The value that `line` stands for, if any, or what is wrong with it.
fn read_field(
    name: &str,
    schema: &Value,
    is_required: bool,
    line: &str,
) -> Result<Option<Value>, String> {
    let word = line.trim();
    let typed = match schema["type"].as_str() {
        _ if word.is_empty() => {
            return match schema.get("default") {
                None if is_required => Err("this field needs an answer".to_owned()),
                default => Ok(default.cloned()),
            };
        }
        Some("boolean") => yes_or_no(word).map(Value::from),
        Some("integer" | "number") => arguments::number(word).map(Value::from),
        Some("array") => Some(word.split(',').map(str::trim).collect()),
        _ => None,
    };
    let value = typed.unwrap_or_else(|| line.into());
    let shape = Shape::compile(schema, &Object::new()).map_err(|why| why.to_string())?;
    let verdict = Reading::new(Policy::FORM).tree(&shape, &value.to_string());
    verdict.map(Some).map_err(|mismatch| mismatch.under(name).describe("answer"))
}

/// The values to choose from, each with its label if it has one.
fn choices(schema: &Value) -> Option<String> {
    let shown = |choice: &Value| match (choice["const"].as_str(), choice["title"].as_str()) {
        (Some(value), Some(title)) if value != title => format!("{value} ({})", on_one_line(title)),
        (value, _) => value.or(choice.as_str()).unwrap_or_default().to_owned(),
    };
    let all = ["enum", "oneOf", "anyOf"].iter().find_map(|keyword| schema[keyword].as_array())?;
    Some(all.iter().map(shown).collect::<Vec<_>>().join(", "))
}
