//! An item as its list describes it. It is the same for every revision.

use mcp_runtime_core::{
    annotation::Timestamp,
    mime_type::MimeType,
    rules::Address,
    wire::{Annotations, Icon, Object},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Definition, ResourceDetails, Signature, input_schema::InputSchema};
use crate::{
    base::Result,
    schema::{OutputSchema, ShownSchema, Types},
};

#[derive(Clone, Serialize)]
pub(crate) struct Descriptor {
    pub(crate) name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) description: Option<String>,
    #[serde(flatten)]
    of_kind: KindDescriptor,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    icons: Vec<Icon>,
    #[serde(rename = "_meta", skip_serializing_if = "Object::is_empty")]
    pub(crate) meta: Object,
}

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub(super) enum KindDescriptor {
    Tool(ToolDescriptor),
    Resource(ResourceDescriptor),
    Prompt(PromptDescriptor),
    Other(OtherDescriptor),
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolDescriptor {
    input_schema: ToolInput,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_schema: Option<OutputSchema>,
    #[serde(skip_serializing_if = "ToolAnnotations::is_empty")]
    annotations: ToolAnnotations,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    security_schemes: Vec<SecurityScheme>,
}

/// A way in which a tool can be called, in the form of developers.openai.com/apps-sdk/reference.
#[derive(Clone, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(super) enum SecurityScheme {
    NoAuth,
    OAuth2 { scopes: Vec<String> },
}

impl Definition {
    /// Says whether a tool needs a login, and with which scopes, as the issuer names them.
    pub(super) fn declare_security(&mut self, scope_prefix: &str) -> Result<()> {
        let scopes = self.scopes.iter().map(|scope| format!("{scope_prefix}{scope}")).collect();
        let schemes = &mut self.tool.security_schemes;
        schemes.extend(self.is_anonymous.then_some(SecurityScheme::NoAuth));
        schemes.push(SecurityScheme::OAuth2 { scopes });
        self.meta.insert(0, ("securitySchemes".to_owned(), serde_json::to_value(schemes)?));
        Ok(())
    }
}

#[derive(Clone, Serialize)]
struct ToolAnnotations {
    #[serde(flatten)]
    hints: Hints,
    /// The tool's title again, because revision 2025-03-26 has it only here.
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
}

impl ToolAnnotations {
    fn is_empty(&self) -> bool {
        self.hints == Hints::default() && self.title.is_none()
    }
}

#[derive(Clone, Serialize)]
#[serde(untagged)]
enum ToolInput {
    Derived(InputSchema),
    /// What `input_schema = …` gave.
    Untouched(Value),
}

/// What a tool says of its effects.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Hints {
    #[serde(rename = "destructiveHint", skip_serializing_if = "Option::is_none")]
    pub(crate) destructive: Option<bool>,
    #[serde(rename = "idempotentHint", skip_serializing_if = "Option::is_none")]
    pub(crate) idempotent: Option<bool>,
    #[serde(rename = "openWorldHint", skip_serializing_if = "Option::is_none")]
    pub(crate) open_world: Option<bool>,
    #[serde(rename = "readOnlyHint", skip_serializing_if = "Option::is_none")]
    pub(crate) read_only: Option<bool>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ResourceDescriptor {
    #[serde(flatten)]
    address: ListedAddress,
    #[serde(skip_serializing_if = "Option::is_none")]
    mime_type: Option<MimeType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
    #[serde(skip_serializing_if = "Annotations::is_empty")]
    annotations: Annotations,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
enum ListedAddress {
    Uri(String),
    UriTemplate(String),
}

#[derive(Clone, Serialize)]
pub(super) struct PromptDescriptor {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    arguments: Vec<PromptArgument>,
}

#[derive(Clone, Serialize)]
struct PromptArgument {
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    name: String,
    required: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OtherDescriptor {
    #[serde(flatten)]
    members: Object,
    input_schema: InputSchema,
    payload_schema: OutputSchema,
}

impl Descriptor {
    /// Takes from `definition` what every kind of item has.
    pub(super) fn new(definition: &mut Definition, of_kind: KindDescriptor) -> Result<Self> {
        let mut meta = Object::new();
        for (key, value) in std::mem::take(&mut definition.meta) {
            meta.insert(mcp_runtime_core::name::MetaKey::new(&key)?.to_string(), value);
        }
        if definition.tool.is_pinned {
            // Without this, Claude Code shows its model only the name, until that searches for it.
            meta.entry("anthropic/alwaysLoad").or_insert(true.into());
        }
        let icon = definition.icon.as_deref().map(Icon::new);
        let icons = icon.into_iter().chain(definition.icons.drain(..)).collect::<Result<_, _>>()?;
        Ok(Self {
            name: std::mem::take(&mut definition.name),
            title: definition.title.take(),
            description: definition.description.take(),
            of_kind,
            icons,
            meta,
        })
    }

    /// A tool's input and output schemas, or another item's input and payload schemas, with every rule
    /// as a keyword, and with the runtime's notes.
    pub(crate) fn enforced_schemas(&self) -> Option<(Value, Option<&Value>)> {
        if let KindDescriptor::Other(other) = &self.of_kind {
            return Some((other.input_schema.enforced(), Some(&other.payload_schema.enforced)));
        }
        let KindDescriptor::Tool(tool) = &self.of_kind else { return None };
        let input = match &tool.input_schema {
            ToolInput::Derived(schema) => schema.enforced(),
            ToolInput::Untouched(schema) => schema.clone(),
        };
        Some((input, tool.output_schema.as_ref().map(|output| &output.enforced)))
    }

    /// `given`, under this item's name and URI.
    pub(super) fn relabelled(&self, mut given: Object) -> Object {
        given.insert("name".to_owned(), self.name.clone().into());
        if let KindDescriptor::Resource(resource) = &self.of_kind
            && let Ok(Value::Object(address)) = serde_json::to_value(&resource.address)
        {
            given.extend(address);
        }
        given
    }

    /// A copy that says that its resource was last modified at `time`.
    pub(crate) fn dated(&self, time: Timestamp) -> Self {
        let mut dated = self.clone();
        if let KindDescriptor::Resource(ResourceDescriptor { annotations, .. }) = &mut dated.of_kind
        {
            *annotations = std::mem::take(annotations).with_last_modified(time);
        }
        dated
    }
}

impl KindDescriptor {
    pub(super) fn tool(
        definition: &mut Definition,
        input: InputSchema,
        output: Option<OutputSchema>,
    ) -> Self {
        let untouched = definition.tool.input_schema.take();
        Self::Tool(ToolDescriptor {
            input_schema: untouched.map_or(ToolInput::Derived(input), ToolInput::Untouched),
            output_schema: output,
            annotations: ToolAnnotations {
                hints: definition.tool.hints,
                title: definition.title.clone(),
            },
            security_schemes: std::mem::take(&mut definition.tool.security_schemes),
        })
    }

    pub(super) fn resource(
        details: &ResourceDetails,
        size: Option<u64>,
        signature: &Signature,
    ) -> Self {
        let uri = details.address.as_str();
        let of_text = || type_of_all_text(uri, signature).filter(|_| details.is_text);
        Self::Resource(ResourceDescriptor {
            address: match details.address {
                Address::Fixed(_) => ListedAddress::Uri(uri.to_owned()),
                Address::Template(_) => ListedAddress::UriTemplate(uri.to_owned()),
            },
            mime_type: details.mime_type.clone().or_else(of_text),
            size,
            annotations: details.annotations.clone(),
        })
    }

    pub(super) fn other(
        members: Object,
        input_schema: InputSchema,
        payload_schema: OutputSchema,
    ) -> Self {
        Self::Other(OtherDescriptor { members, input_schema, payload_schema })
    }

    pub(super) fn prompt(input: &InputSchema) -> Self {
        let argument = |(name, schema): &(String, ShownSchema)| PromptArgument {
            description: schema["description"].as_str().map(|rest| schema.words.clone() + rest),
            name: name.clone(),
            required: input.required.contains(name),
            title: schema["title"].as_str().map(String::from),
        };
        Self::Prompt(PromptDescriptor {
            arguments: input.properties.iter().map(argument).collect(),
        })
    }
}

/// The type of the text at every expansion of `template`. There is no one type if the path ends in
/// a variable that can bring an extension of its own.
fn type_of_all_text(template: &str, signature: &Signature) -> Option<MimeType> {
    let end = ["{?", "{#", "?", "#"].iter().filter_map(|opening| template.find(opening)).min();
    let path = &template[..end.unwrap_or(template.len())];
    let Some((_, expression)) = path.strip_suffix('}').and_then(|open| open.rsplit_once('{'))
    else {
        return Some(MimeType::of_text(path));
    };
    let last = expression.rsplit(',').next()?.trim_matches(['+', '.', '/', ';', '*']);
    let argument = &signature.arguments[signature.owner(last)?];
    let choices = argument.suggestions(last);
    let is_number = argument.shape.types().is_within(Types::NUMBER);
    let are_words = !choices.is_empty() && choices.iter().all(|choice| !choice.contains('.'));
    let follows_dot = expression.starts_with('.') || path.rsplit_once('{')?.0.ends_with('.');
    ((is_number || are_words) && !follows_dot).then(|| MimeType::of_text(""))
}
