//! A server with a handshake, written by hand, that does on stdio whatever its tools are named for.
//! With the argument `endless`, its list of tools never ends, and with `fragile` it dies of a method
//! that it does not know.

use std::{
    env,
    io::{BufRead, stdin},
    process,
};

use serde_json::{Value, json};

const TOOLS: [&str; 11] =
    ["echo", "about", "garbage", "huge", "deep", "flood", "die", "freeze", "hold", "ask", "refuse"];

fn send(mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    println!("{message}");
}

fn text(text: impl Into<Value>) -> Value {
    json!({ "content": [{ "type": "text", "text": text.into() }] })
}

fn tools(cursor: Option<&str>, is_endless: bool) -> Value {
    let at = cursor.map_or(0, |cursor| cursor.parse().unwrap());
    let schema = json!({ "type": "object" });
    let annotations = json!({ "readOnlyHint": at == 0, "destructiveHint": true });
    let tool = json!({ "name": TOOLS[at], "inputSchema": schema, "annotations": annotations, "x-new": [1] });
    let broken =
        [json!({ "name": "has.dot", "inputSchema": schema }), json!({ "name": "bare" }), json!(7)];
    let next = (is_endless || at + 1 < TOOLS.len()).then(|| ((at + 1) % TOOLS.len()).to_string());
    let odd =
        json!({ "name": "odd", "inputSchema": { "type": "object", "properties": { "$top": {} } } });
    json!({ "tools": [tool, broken[at % 3], odd], "nextCursor": next })
}

/// The result, if it comes at once.
fn call(id: &Value, params: &Value, heard: &[Value]) -> Option<Value> {
    match params["name"].as_str().unwrap() {
        "echo" => {
            send(
                json!({ "method": "notifications/message", "params": { "level": "error", "data": 1 } }),
            );
            let block = json!({ "type": "text", "text": "echo", "x-block": 1 });
            return Some(json!({ "content": [block], "x-params": params, "_meta": { "x/y": 1 } }));
        }
        "about" => {
            let variables: Vec<_> = env::vars().map(|(name, _)| name).collect();
            let about = json!({ "pid": process::id(), "variables": variables, "heard": heard });
            return Some(json!({ "content": [], "structuredContent": about }));
        }
        "garbage" if params["arguments"]["as"] == "reply" => {
            println!(r#"working…{{"id": {id}, "result": {{"content": [], "ratio": NaN}}}}"#);
        }
        "garbage" if params["arguments"]["as"] == "suffix" => {
            println!(r#"{{"id": {id}, "result": {{"content": []}}}} done"#);
        }
        "garbage" if params["arguments"]["as"] == "twice" => {
            println!(r#"{{"id": {id}, "result": {{"content": []}}, "result": {{}}}}"#);
        }
        "garbage" if params["arguments"]["as"] == "error" => {
            send(json!({ "id": null, "error": { "code": -32700, "message": "unreadable" } }));
        }
        "garbage" => {
            println!("Listening…\n[1]\n{{\"id\": 99999, \"result\": {{}}}}\n{{\"method\": 7}}");
        }
        "huge" => return Some(text("x".repeat(200_000))),
        "deep" => {
            let nested = "[".repeat(50_000) + &"]".repeat(50_000);
            println!(r#"{{"id":{id},"result":{{"content":{nested}}}}}"#);
        }
        "flood" => {
            (0..5000).for_each(|_| send(json!({ "method": "notifications/tools/list_changed" })));
        }
        "die" => {
            eprintln!("out of luck");
            process::exit(3);
        }
        "freeze" => std::thread::park(),
        "hold" => return None,
        "ask" => {
            let is_for_model = params["arguments"]["model"] == true;
            let method = if is_for_model { "sampling/createMessage" } else { "roots/list" };
            let params = json!({ "messages": [], "maxTokens": 1 });
            send(json!({ "id": format!("for {id}"), "method": method, "params": params }));
            return None;
        }
        _ => {
            send(json!({ "id": id, "error": { "code": 4711, "message": "no", "data": [1] } }));
            return None;
        }
    }
    Some(text("done"))
}

fn main() {
    let habit = env::args().nth(1).unwrap_or_default();
    let mut heard = Vec::new();
    for line in stdin().lock().lines() {
        let message: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let (id, params) = (&message["id"], &message["params"]);
        heard.push(params.get("name").unwrap_or(&message["method"]).clone());
        let result = match message["method"].as_str() {
            None => {
                let call: u64 = id.as_str().unwrap()["for ".len()..].parse().unwrap();
                send(json!({ "id": call, "result": text(message.to_string()) }));
                None
            }
            Some(_) if id.is_null() => None,
            Some("initialize") => Some(json!({
                "protocolVersion": "2025-06-18",
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "unruly", "version": "1" },
            })),
            Some("tools/list") => Some(tools(params["cursor"].as_str(), habit == "endless")),
            Some("tools/call") => call(id, params, &heard),
            Some(_) if habit == "fragile" => process::exit(1),
            Some(_) => {
                send(json!({ "id": id, "error": { "code": -32601, "message": "what?" } }));
                None
            }
        };
        if let Some(result) = result {
            send(json!({ "id": id, "result": result }));
        }
    }
}
