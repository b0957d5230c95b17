//! `call`, `read` and `prompt`.

use mcp_runtime_core::{
    annotation::Role,
    mime_type::MimeType,
    wire::{Capability, Content, Message, ResourceContents},
};
use serde_json::{Value, json};

use super::{
    arguments,
    command::{Invocation, Options},
    ordered,
    output::Stdout,
    person::Person,
};
use crate::{
    app::Server,
    base::{Error, Result},
    catalog::TaskMode,
    client::{ClientRequest, messages},
    protocol::ToolResult,
};

pub(super) async fn run(server: &Server, invocation: Invocation, options: &Options) -> Result<()> {
    let mut output = Stdout::take()?;
    let result = match request(server, &invocation, options).await {
        Ok(result) => result,
        Err(error) if options.is_json => {
            let mut failure = json!({ "code": error.code(), "message": error.message() });
            if let Some(data) = error.data() {
                failure["data"] = data.clone();
            }
            return output.text(&json!({ "error": failure }).to_string()).and(Err(error));
        }
        Err(error) => return Err(error),
    };
    if options.is_json {
        output.text(&result)?;
    }
    match invocation {
        Invocation::Call { .. } => match messages::read_tool_result(&result)? {
            failed if failed.is_error() => {
                Err(Error::fault(failed.content().iter().map(shown).collect::<Vec<_>>().join("\n")))
            }
            _ if options.is_json => Ok(()),
            result => print_result(&mut output, &result),
        },
        _ if options.is_json => Ok(()),
        Invocation::Read { .. } => print_contents(&mut output, &messages::read_contents(&result)?),
        Invocation::Prompt { .. } => {
            print_messages(&mut output, &messages::read_messages(&result)?)
        }
    }
}

/// The JSON of the final result.
async fn request(server: &Server, invocation: &Invocation, options: &Options) -> Result<String> {
    let mut person = Person::new(options.says_yes);
    // Where nobody could answer, a handler that can do without asking is to know that.
    let mut takes_questions = person.is_present || options.says_yes;
    let mut takes_task = false;
    let mut is_view = false;
    let request = match invocation {
        Invocation::Call { tool, words } => {
            let item = server.transport.engine.local_tool(tool, &options.meta).await?;
            is_view = item.0.only_for == Some(Capability::Apps);
            if let Some(details) = item.as_tool() {
                takes_questions |= details.confirm.is_some();
                // A task would end with this process, and has neither progress nor logs.
                takes_task = details.task == Some(TaskMode::Required);
            }
            let arguments =
                arguments::object(words, &Value::from(item.descriptor())["inputSchema"])?;
            ClientRequest::new("tools/call").with("name", tool).with_json("arguments", arguments)
        }
        Invocation::Read { uri } => ClientRequest::new("resources/read").with("uri", uri),
        Invocation::Prompt { name, words } => {
            let texts = json!({ "additionalProperties": { "type": "string" } });
            let arguments = messages::as_strings(&arguments::object(words, &texts)?)?;
            ClientRequest::new("prompts/get").with("name", name).with("arguments", &arguments)
        }
    };

    let mut capabilities = json!({ "roots": {} });
    if takes_questions {
        capabilities["elicitation"] = json!({ "form": {}, "url": {} });
    }
    if takes_task {
        capabilities["extensions"] = json!({ "io.modelcontextprotocol/tasks": {} });
    }
    if is_view {
        declare_apps(&mut capabilities);
    }
    let connection = super::connect(server, capabilities).await?;
    let conclusion = connection.converse(request.with_meta(&options.meta), &mut person).await;
    let conclusion = conclusion.map_err(|error| explained(server, invocation, error))?;
    Ok(conclusion.result)
}

/// Lets the person at the shell reach the tools that only a view may call.
pub(super) fn declare_apps(capabilities: &mut Value) {
    capabilities["extensions"][Capability::Apps.name()] =
        json!({ "mimeTypes": [MimeType::APP.to_string()] });
}

/// Adds what a person at a shell can do about `error`.
fn explained(server: &Server, invocation: &Invocation, error: Error) -> Error {
    let Some(data) = error.data() else { return error };
    let needed = &data["requiredCapabilities"];
    let advice = match invocation {
        _ if needed.get("elicitation").is_some() => {
            ": run it in a terminal, or add `--yes` if it only asks for a confirmation".to_owned()
        }
        _ if needed.get("sampling").is_some() => ": the command line has no model".to_owned(),
        Invocation::Read { uri } => server.registry.local_view().suggest_uri(uri),
        Invocation::Call { .. } | Invocation::Prompt { .. } => String::new(),
    };
    Error::custom(error.code(), format!("{error}{advice}")).with_data(data.clone())
}

fn print_result(output: &mut Stdout, result: &ToolResult) -> Result<()> {
    if let [only] = result.content()
        && let Some(bytes) = binary(only).filter(|_| !output.is_terminal)
    {
        return output.bytes(bytes);
    }
    // The first block of a structured result is the same JSON, on one line.
    let structured = result.structured.as_deref();
    let others = result
        .content()
        .iter()
        .filter(|block| structured.is_none() || block.as_text() != structured);
    let mut parts = structured.and_then(ordered::indented).into_iter().chain(others.map(shown));
    parts.try_for_each(|part| output.text(&part))
}

fn print_contents(output: &mut Stdout, contents: &[ResourceContents]) -> Result<()> {
    for each in contents {
        match each.as_text() {
            Some(text) if output.is_terminal => {
                let is_json = each.mime_type() == Some("application/json");
                output.text(
                    is_json.then(|| ordered::indented(text)).flatten().as_deref().unwrap_or(text),
                )?;
            }
            None if output.is_terminal => {
                let what = size_and_type(each.as_bytes(), each.mime_type());
                return Err(Error::fault(format!(
                    "`{}` is {what}, which a terminal cannot show: add `> FILE`, or a pipe",
                    each.uri()
                )));
            }
            // Several texts must not run into one another.
            Some(text) if contents.len() > 1 && !text.ends_with('\n') => {
                output.bytes(format!("{text}\n").as_bytes())?;
            }
            _ => output.bytes(each.as_bytes())?,
        }
    }
    Ok(())
}

fn print_messages(output: &mut Stdout, messages: &[Message]) -> Result<()> {
    let said = |Message { role, content, .. }: &Message| match role {
        Role::User if messages.len() == 1 => shown(content),
        Role::User => format!("user: {}", shown(content)),
        _ => format!("assistant: {}", shown(content)),
    };
    output.text(&messages.iter().map(said).collect::<Vec<_>>().join("\n\n"))
}

fn binary(content: &Content) -> Option<&[u8]> {
    let blob = content.as_embedded().filter(|contents| contents.as_text().is_none());
    content.as_bytes().or(blob.map(ResourceContents::as_bytes))
}

/// A block as text, or words about it.
fn shown(content: &Content) -> String {
    if let Some(bytes) = binary(content) {
        format!("[{}]", size_and_type(bytes, content.mime_type()))
    } else if let Some(link) = content.as_link() {
        format!("[{}: {}]", link.name(), link.uri())
    } else if let Some(embedded) = content.as_embedded() {
        format!("[{}]\n{}", embedded.uri(), embedded.as_text().unwrap_or_default())
    } else {
        content.as_text().unwrap_or_default().to_owned()
    }
}

fn size_and_type(bytes: &[u8], mime_type: Option<&str>) -> String {
    format!("{} bytes of {}", bytes.len(), mime_type.unwrap_or("data"))
}
