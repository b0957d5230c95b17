//! What can be learnt from a message that cannot be decoded. An error that carries the request's
//! id ends the client's wait, and one without it does not.

use serde_json::value::RawValue;

use super::{
    RequestId,
    scanner::{ScanError, Scanner},
};

/// The top-level members that were read before the first fault.
#[derive(Default)]
struct Salvaged {
    has_id: bool,
    id: Option<RequestId>,
    has_method: bool,
    /// The id of a response belongs to the server, so it must not appear in an error.
    is_response: bool,
}

fn read(text: &str) -> Salvaged {
    let mut seen = Salvaged::default();
    // A fault is expected, and what came before it is in `seen`.
    let _ = Scanner::new(text).object(|scanner, key| {
        seen.has_id |= key == "id";
        seen.has_method |= key == "method";
        seen.is_response |= key == "result" || key == "error";
        let value = scanner.value()?;
        if key == "id" {
            seen.id = RequestId::parse(value);
        }
        Ok::<_, ScanError>(())
    });
    seen
}

pub(super) fn id(text: &str) -> Option<RequestId> {
    id_from_ends(text, text)
}

/// The id at the start of a message or, as the TypeScript SDK writes it, at its very end.
pub(super) fn id_from_ends(head: &str, tail: &str) -> Option<RequestId> {
    let seen = read(head);
    if seen.is_response {
        return None;
    }
    seen.id.or_else(|| {
        let (_, last) =
            tail.trim_end().strip_suffix('}')?.rsplit_once(r#""jsonrpc":"2.0","id":"#)?;
        RequestId::parse(serde_json::from_str::<&RawValue>(last).ok()?.get())
    })
}

pub(super) fn is_notification(text: &str) -> bool {
    let seen = read(text);
    seen.has_method && !seen.has_id
}
