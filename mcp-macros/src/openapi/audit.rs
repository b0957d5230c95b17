//! Every field of OpenAPI 3.0 to 3.2 and of Swagger 2, and what becomes of it. Nothing that a chosen
//! operation declares is dropped in silence.

use mcp_runtime_core::invalid::{nearest, suggestion};

use super::{document::Flaw, json::Json};

/// The objects through which a request or its answer is described. All others lie in a field that
/// is [`Fate::Irrelevant`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Object {
    Root,
    Server,
    ServerVariable,
    SecurityScheme,
    PathItem,
    Operation,
    Parameter,
    RequestBody,
    MediaType,
    Encoding,
    Response,
    Schema,
    Discriminator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    /// It shapes the tool, the request or the result, if its value is of this kind.
    Honoured(Kind),
    /// A rule that the API enforces. The model is told of it.
    Described,
    /// It cannot matter to a request or its answer.
    Irrelevant,
    /// The operation is left out.
    Unservable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Any,
    Flag,
    Number,
    /// `exclusiveMinimum`, which 3.0 has as a flag.
    NumberOrFlag,
    Text,
    List,
    Map,
    Schema,
}

use Fate::{Described, Honoured, Irrelevant, Unservable};
use Kind::{Any, Flag, List, Map, Number, NumberOrFlag, Schema, Text};

type Fields = &'static [(Fate, &'static str)];

impl Object {
    /// Each fate, with the names of the fields that have it.
    pub(super) fn fields(self) -> Fields {
        match self {
            Self::Root => &[
                (Honoured(Text), "openapi"),
                (Honoured(List), "servers security"),
                (Honoured(Map), "paths components"),
                // A reference by URL is not followed, whatever `$self` says. Webhooks are the API's requests.
                (Irrelevant, "$self info jsonSchemaDialect webhooks tags externalDocs"),
            ],
            Self::Server => &[
                (Honoured(Text), "url"),
                (Honoured(Map), "variables"),
                (Irrelevant, "name description"),
            ],
            Self::ServerVariable => {
                &[(Honoured(Text), "default"), (Irrelevant, "enum description")]
            }
            // Credentials are for `Upstream` to give. Only their places are kept from the model.
            Self::SecurityScheme => &[
                (Honoured(Text), "name in"),
                (Irrelevant, "type description scheme bearerFormat deprecated"),
                (Irrelevant, "flows openIdConnectUrl oauth2MetadataUrl"),
            ],
            Self::PathItem => &[
                (Honoured(Text), "$ref summary description"),
                (Honoured(List), "servers parameters"),
                (Honoured(Map), "get put post delete options head patch trace query"),
                (Honoured(Map), "additionalOperations"),
            ],
            Self::Operation => &[
                (Honoured(Text), "operationId summary description"),
                (Honoured(Flag), "deprecated"),
                (Honoured(List), "tags parameters security servers"),
                (Honoured(Map), "requestBody responses"),
                (Irrelevant, "externalDocs callbacks"),
            ],
            Self::Parameter => &[
                (Honoured(Text), "name in description style"),
                (Honoured(Flag), "required deprecated allowEmptyValue explode allowReserved"),
                (Honoured(Any), "example examples"),
                (Honoured(Schema), "schema"),
                (Honoured(Map), "content"),
            ],
            Self::RequestBody => &[
                (Honoured(Text), "description"),
                (Honoured(Flag), "required"),
                (Honoured(Map), "content"),
            ],
            Self::MediaType => &[
                (Honoured(Schema), "schema"),
                (Honoured(Any), "example examples"),
                (Honoured(Map), "encoding"),
                (Unservable, "itemSchema prefixEncoding itemEncoding"),
            ],
            Self::Encoding => &[
                (Honoured(Text), "contentType style"),
                (Honoured(Flag), "explode"),
                (Honoured(Map), "headers"),
                // A form's reader undoes every escape.
                (Irrelevant, "allowReserved"),
                (Unservable, "encoding prefixEncoding itemEncoding"),
            ],
            // An answer is passed on as it comes, so only its types and its headers' names count.
            Self::Response => {
                &[(Honoured(Map), "headers content"), (Irrelevant, "summary description links")]
            }
            Self::Schema => &[
                (Honoured(Text), "$ref $anchor title description format pattern"),
                (Honoured(Text), "contentEncoding contentMediaType"),
                (Honoured(Flag), "nullable deprecated readOnly uniqueItems"),
                (Honoured(Number), "minimum maximum multipleOf minLength maxLength"),
                (Honoured(Number), "minItems maxItems minProperties maxProperties"),
                (Honoured(NumberOrFlag), "exclusiveMinimum exclusiveMaximum"),
                (Honoured(Any), "type const default required example examples discriminator items"),
                (Honoured(List), "enum allOf anyOf oneOf"),
                (Honoured(Map), "properties"),
                (Honoured(Schema), "additionalProperties unevaluatedProperties"),
                (Described, "not if then else dependentRequired dependentSchemas dependencies"),
                (Described, "prefixItems additionalItems unevaluatedItems"),
                (Described, "contains minContains maxContains"),
                (Described, "patternProperties propertyNames contentSchema $dynamicRef"),
                // An object in XML is never written, and references go by the file's place.
                (Irrelevant, "writeOnly xml externalDocs $comment $defs $id $schema $vocabulary"),
                (Irrelevant, "$dynamicAnchor"),
            ],
            Self::Discriminator => {
                &[(Honoured(Text), "propertyName defaultMapping"), (Honoured(Map), "mapping")]
            }
        }
    }

    /// The fields that Swagger 2 has besides.
    fn swagger_fields(self) -> Fields {
        match self {
            Self::Root => &[
                (Honoured(Text), "swagger"),
                (Honoured(List), "consumes produces"),
                (Honoured(Map), "definitions parameters responses securityDefinitions"),
                // `Upstream` says where the API is.
                (Irrelevant, "host basePath schemes"),
            ],
            Self::SecurityScheme => &[(Irrelevant, "flow authorizationUrl tokenUrl scopes")],
            Self::Operation => &[(Honoured(List), "consumes produces"), (Irrelevant, "schemes")],
            Self::Parameter => &[(Honoured(Text), "collectionFormat")],
            Self::Response => &[(Irrelevant, "schema examples")],
            _ => &[],
        }
    }

    fn all(self, is_swagger: bool) -> impl Iterator<Item = (&'static str, Fate)> {
        let more = if is_swagger { self.swagger_fields() } else { &[] };
        let rows = self.fields().iter().chain(more);
        rows.flat_map(|(fate, names)| names.split(' ').map(|name| (name, *fate)))
    }

    pub(super) fn fate(self, field: &str, is_swagger: bool) -> Option<Fate> {
        self.all(is_swagger).find(|(name, _)| *name == field).map(|(_, fate)| fate)
    }
}

impl Kind {
    /// What `value` should have been, if it cannot be read as this.
    fn lacking(self, value: &Json) -> Option<&'static str> {
        let is_map = matches!(value, Json::Object(_));
        let (fits, name) = match self {
            Any => (true, ""),
            Flag => (value.flag().is_some(), "`true` or `false`"),
            Number => (value.as_number().is_some(), "a number"),
            NumberOrFlag => (value.as_number().is_some() || value.flag().is_some(), "a number"),
            Text => (value.text().is_some(), "a text"),
            List => (matches!(value, Json::List(_)) || value.find("$ref").is_some(), "a list"),
            // PHP writes an empty map as a list.
            Map => (is_map || *value == Json::List(Vec::new()), "an object"),
            Schema => {
                (is_map || value.flag().is_some() || *value == Json::List(Vec::new()), "a schema")
            }
        };
        (!fits && *value != Json::Null).then_some(name)
    }
}

/// What an operation is served without, because the document has it wrong.
#[derive(Clone)]
pub(super) struct Audit {
    is_swagger: bool,
    pub(super) remarks: Vec<String>,
}

impl Audit {
    pub(super) fn new(is_swagger: bool) -> Self {
        Self { is_swagger, remarks: Vec::new() }
    }

    pub(super) fn remark(&mut self, remark: String) {
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    /// Goes through the fields of `json`, which is an `object`.
    pub(super) fn check(&mut self, object: Object, json: &Json) -> Result<(), Flaw> {
        // In Swagger 2, and by mistake in 3, a parameter is its own schema.
        let is_schema_too = object == Object::Parameter && json.find("schema").is_none();
        for (field, value) in json.members() {
            match object.fate(field, self.is_swagger) {
                Some(Honoured(kind)) => {
                    if let Some(wanted) = kind.lacking(value) {
                        let value = super::schema::shortened(&value.to_string(), 60);
                        self.remark(format!(
                            "`{field}: {value}` is ignored, as it is not {wanted}"
                        ));
                    }
                }
                Some(Unservable) => {
                    return Err(Flaw::Unservable(format!("`{field}` is not supported")));
                }
                Some(Described | Irrelevant) => {}
                None if field.starts_with("x-") => {}
                None if object == Object::Schema => self.check_keyword(field),
                None if is_schema_too && Object::Schema.fate(field, false).is_some() => {}
                None => {
                    let hint = suggestion(field, object.all(self.is_swagger).map(|(name, _)| name));
                    self.remark(format!(
                        "`{field}` is ignored, as the {object:?} Object has no such field{hint}"
                    ));
                }
            }
        }
        Ok(())
    }

    /// JSON Schema lets anyone add keywords, so only a slip for one that matters is reported.
    fn check_keyword(&mut self, unknown: &str) {
        // A parameter may be its own schema.
        if Object::Parameter.fate(unknown, true).is_some() {
            return;
        }
        // Too many words are like `if` and `not`.
        let known =
            Object::Schema.all(false).filter(|(name, fate)| name.len() > 3 && *fate != Irrelevant);
        if let Some(meant) = nearest(unknown, known.map(|(name, _)| name)) {
            self.remark(format!("`{unknown}` is ignored in a schema; did you mean `{meant}`?"));
        }
    }
}
