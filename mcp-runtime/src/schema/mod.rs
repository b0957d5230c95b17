//! JSON Schemas: writing them for clients, and reading arguments by them.
//!
//! schemars describes a type. `write` turns that into what clients accept, `shape` compiles it, and
//! `read` follows the compiled shape through a request's text.

mod conjunction;
mod format;
mod mismatch;
#[doc(hidden)]
pub(crate) mod notes;
#[cfg(feature = "raw-schema")]
pub(crate) mod raw;
mod read;
mod shape;
mod write;

pub(crate) use conjunction::Conjunction;
use mcp_runtime_core::wire::Object;
pub(crate) use mismatch::Mismatch;
pub(crate) use read::{
    Policy, Reading, Recipient, UnknownKeys, field_names, is_double_option, is_path, left_out,
};
pub use read::{Tagged, Underived, read_tagged};
use serde_json::Value;
pub(crate) use shape::{Shape, Types};
pub use write::SchemaStyle;

pub(crate) use write::{
    Describe, Described, HEADER_KEYWORD, Nulls, OutputSchema, Schemas, ShownSchema, Written,
    WrittenFields, add_description, admit_null, advertised_input, authors_description, choice_line,
    describe, enforced_input, form, header_type, in_declared_order, keep_choices,
};

/// The name and the schema that the value of a `$ref` points to.
fn definition<'a>(reference: &Value, definitions: &'a Object) -> Option<(&'a String, &'a Value)> {
    let pointer = reference.as_str()?.strip_prefix("#/$defs/")?;
    let name = mcp_runtime_core::uri::decode(pointer)?.replace("~1", "/").replace("~0", "~");
    definitions.get_key_value(&name)
}
