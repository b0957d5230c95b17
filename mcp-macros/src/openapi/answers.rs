//! What an operation's responses say: which type to ask for, and what to tell the model.

use super::{
    audit::Object,
    document::Flaw,
    media::{essence, is_concrete, is_json},
    operation::Operation,
    parameters::{self, Declared},
    schema::Reader,
    swagger,
};

/// They carry a session, or tell of the connection and of browsers.
const UNTOLD: [&str; 7] = [
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "set-cookie",
    "set-cookie2",
    "transfer-encoding",
];

pub(super) struct Answers {
    pub(super) accept: String,
    pub(super) headers: Vec<String>,
    /// The redirects that are the operation's result.
    pub(super) redirects: Vec<u16>,
}

impl Answers {
    pub(super) fn of<'a>(
        operation: &Operation<'a>,
        declared: &[Declared<'a>],
        reader: &mut Reader<'a, '_>,
    ) -> Self {
        let resolver = reader.resolver;
        let responses = operation.node.get("responses");
        let responses = resolver.follow(responses).unwrap_or(responses).members();
        let responses = responses.filter(|(status, _)| !status.starts_with("x-"));
        let has_success = responses.clone().any(|(status, _)| status.starts_with('2'));
        let mut offered = swagger::media_types(operation, resolver, "produces");
        let mut headers = Vec::<String>::new();
        let mut redirects = Vec::new();
        for (status, response) in responses {
            // `default` is nearly always the error.
            let is_success = status.starts_with('2') || status == "default" && !has_success;
            // A 301 or a 308 says only that the operation has moved, as a 307 does of a change.
            match status {
                "302" | "3XX" | "3xx" => redirects.push(302),
                "307" if operation.method == "GET" => redirects.push(307),
                "301" | "308" if operation.method == "GET" && !has_success => {
                    redirects.extend(status.parse::<u16>());
                }
                _ => {}
            }
            let response = match resolver.follow(response) {
                Ok(response) => response,
                Err(Flaw::Dangling(why) | Flaw::Unservable(why)) => {
                    if is_success {
                        reader.audit.remark(format!("its response {status} is ignored: {why}"));
                    }
                    continue;
                }
            };
            if is_success {
                reader.audit.check(Object::Response, response.json).ok();
                offered.extend(response.get("content").members().map(|(written, _)| written));
            }
            for (name, _) in response.get("headers").members() {
                let lower = name.to_ascii_lowercase();
                let is_untold = UNTOLD.contains(&&*lower) || lower.starts_with("access-control-");
                if !is_untold && !headers.iter().any(|known| known.eq_ignore_ascii_case(name)) {
                    headers.push(name.to_owned());
                }
            }
        }
        if let Some(fixed) = parameters::fixed_type(declared, "Accept", resolver) {
            offered = vec![fixed];
        }
        Self { accept: accept(offered), headers, redirects }
    }
}

/// Asks for JSON where a success can have that form. A type goes as it is written, because its
/// parameters may choose the API's version.
fn accept(mut offered: Vec<&str>) -> String {
    offered.retain(|written| is_concrete(written));
    let plain = offered.iter().find(|written| essence(written) == "application/json");
    let json = plain.or_else(|| offered.iter().find(|written| is_json(&essence(written))));
    json.or(offered.first()).map_or("*/*".to_owned(), |best| format!("{best}, */*;q=0.8"))
}
