//! The least that a server could do: one `serde_json::from_str` into the argument's own type, and one
//! `to_string` of the result. It checks nothing else, and speaks only 2026-07-28.

use std::{
    error::Error,
    io::{BufRead, BufReader, Write, stdin, stdout},
};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{json, to_string};
use shapes::{arguments, results};

#[derive(Deserialize)]
struct Request<P> {
    id: u64,
    params: P,
}

#[derive(Deserialize)]
struct Call<T> {
    arguments: Arguments<T>,
}

#[derive(Deserialize)]
struct Arguments<T> {
    input: T,
}

type Reply = serde_json::Result<(u64, String)>;

fn call<'a, T: Deserialize<'a>>(
    line: &'a str,
    answer: fn(T) -> serde_json::Result<String>,
) -> Reply {
    let Request { id, params: Call { arguments } } = serde_json::from_str(line)?;
    Ok((id, answer(arguments.input)?))
}

fn text(text: &str) -> serde_json::Result<String> {
    Ok(format!(r#"{{"content":[{{"type":"text","text":{}}}]}}"#, to_string(text)?))
}

fn structured(json: &str) -> serde_json::Result<String> {
    let content = format!(r#"[{{"type":"text","text":{}}}]"#, to_string(json)?);
    Ok(format!(r#"{{"content":{content},"structuredContent":{json}}}"#))
}

/// The answer to `server/discover` and to `tools/list`.
fn introduction(line: &str) -> Reply {
    let Request { id, params: IgnoredAny } = serde_json::from_str(line)?;
    let count = std::env::var("BENCH_TOOLS").ok().and_then(|count| count.parse().ok());
    let tool = |at| json!({ "name": format!("t{at:03}"), "inputSchema": {} });
    let tools: Vec<_> = (0..count.unwrap_or(0)).map(tool).collect();
    Ok((id, json!({ "supportedVersions": ["2026-07-28"], "tools": tools }).to_string()))
}

macro_rules! tools {
    (arguments: $($argument:ident)*; texts: $($text:ident)*; structures: $($structure:ident)*;) => {
        fn reply(line: &str) -> Reply {
            let name = line.split_once(r#""params":{"name":""#).and_then(|(_, rest)| rest.split('"').next());
            match name.unwrap_or_default() {
                $(stringify!($argument) => call(line, |it| text(&arguments::$argument::answer(it))),)*
                $(stringify!($text) => call(line, |it| text(&results::$text::answer(it))),)*
                $(stringify!($structure) => {
                    call(line, |it| structured(&to_string(&results::$structure::answer(it))?))
                })*
                _ => introduction(line),
            }
        }
    };
}

shapes::with_shapes!(tools);

fn main() -> Result<(), Box<dyn Error>> {
    let mut input = BufReader::with_capacity(1 << 16, stdin().lock());
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        let (id, result) = reply(&line)?;
        stdout().write_all(
            format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"result\":{result}}}\n").as_bytes(),
        )?;
        line.clear();
    }
    Ok(())
}
