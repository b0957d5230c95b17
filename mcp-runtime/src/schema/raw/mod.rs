//! Enforces an `input_schema` or an `output_schema` that is sent untouched.

mod cost;
mod guard;

use boon::{Compiler, ErrorKind, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;

use super::{Mismatch, Reading};
use crate::base::excerpt;

pub(crate) struct RawSchema {
    schemas: Schemas,
    root: SchemaIndex,
    /// What the validator was given.
    guarded: Value,
}

impl RawSchema {
    /// `key` is what an error calls the schema.
    pub(crate) fn compile(schema: &Value, key: &str) -> Result<Self, String> {
        if schema["type"] != "object" {
            return Err(format!(r#"`{key}` must have `"type": "object"` at its root"#));
        }
        // An error must be about the schema as its author wrote it.
        Self::compile_as_it_is(schema, key)?;
        let guarded = guard::with_guards(schema);
        let (schemas, root) = Self::compile_as_it_is(&guarded, key)?;
        Ok(Self { schemas, root, guarded })
    }

    fn compile_as_it_is(schema: &Value, key: &str) -> Result<(Schemas, SchemaIndex), String> {
        const LOCATION: &str = "urn:input-schema";
        let mut compiler = Compiler::new();
        let mut schemas = Schemas::new();
        // A loader that knows no scheme reads neither the network nor files.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let unusable = |error| format!("`{key}` is not a usable schema: {error:#}");
        compiler.add_resource(LOCATION, schema.clone()).map_err(unusable)?;
        let root = compiler.compile(LOCATION, &mut schemas).map_err(unusable)?;
        Ok((schemas, root))
    }

    /// The validator cannot be stopped once it runs, so what it will cost is paid first.
    pub(crate) fn check(&self, json: &str, reading: &mut Reading) -> Result<(), Mismatch> {
        let arguments = reading.rounded_tree(json)?;
        cost::pay(&self.guarded, &arguments, &mut reading.budget)?;
        self.schemas.validate(&arguments, self.root).map_err(|error| explain(&error))
    }
}

/// The first cause of `error`, or for a union what each of its branches would need.
fn explain(error: &ValidationError<'_, '_>) -> Mismatch {
    let path = excerpt(&error.instance_location.to_string().replace('/', "."));
    let problem = match (&error.kind, &error.causes[..]) {
        (kind, []) => excerpt(&kind.to_string()),
        (ErrorKind::AnyOf | ErrorKind::OneOf(None), branches) => {
            let option = |branch: Mismatch| match branch.path().strip_prefix(&path) {
                Some("") | None => branch.problem().to_owned(),
                Some(inner) => format!("`{}`: {}", inner.trim_start_matches('.'), branch.problem()),
            };
            // The errors form a tree that may be vast, so only those that will be shown are worded.
            let mut options = String::new();
            for branch in branches {
                options.extend([
                    if options.is_empty() { "" } else { ", or " },
                    &option(explain(branch)),
                ]);
                if excerpt(&options) != options {
                    break;
                }
            }
            excerpt(&options)
        }
        (_, [first, ..]) => return explain(first),
    };
    Mismatch::new(problem).within(&path)
}
