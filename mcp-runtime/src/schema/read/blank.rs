//! How models write "nothing".

use crate::{
    protocol::scanner::Scanner,
    schema::{Types, shape::Node},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Blank {
    Null,
    Text(&'static str),
}

impl Blank {
    /// The blank that comes next, if one does.
    #[inline]
    pub(super) fn peek(scanner: &mut Scanner<'_>) -> Option<Self> {
        scanner.peek();
        match scanner.rest() {
            [b'n', ..] => Some(Self::Null),
            [b'"', b'"', ..] => Some(Self::Text("")),
            [b'"', b'n', b'u', b'l', b'l', b'"', ..] => Some(Self::Text("null")),
            _ => None,
        }
    }

    /// Whether `node` takes this as a value.
    pub(super) fn is_value_of(self, node: &Node) -> bool {
        match self {
            Self::Null => node.types.meets(Types::NULL),
            Self::Text(text) => node.takes_text(text),
        }
    }
}
