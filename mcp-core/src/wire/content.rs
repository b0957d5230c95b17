use std::borrow::Cow;

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error, ser::SerializeMap};
use serde_json::Value;

use super::{
    Annotations, Body, Object, Resource, ResourceContents,
    base64_bytes::Base64,
    resource::{contents, inherit_meta},
};
use crate::{
    Invalid,
    annotation::Role,
    invalid::refuse,
    mime_type::MimeType,
    name::MetaKey,
    revision::{Feature, Revision},
};

/// An embedded resource needs a URI, and bytes that a tool returns have none of their own.
const ATTACHMENT: &str = "attachment://result";

/// The images that the APIs of models take. One that is sent any other refuses the whole request.
const COMMON_IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// One block of a result or a message: text, an image, audio, a link or an embedded resource.
///
/// A block that an old client's revision lacks reaches it as one that it has: audio as an
/// embedded resource, and a link as text.
///
/// One that is deserialized keeps the fields that this crate does not know, and may be of a type
/// that it does not know. It is serialized, and sent, with all of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Content {
    block: Block,
    annotations: Option<Box<Annotations>>,
    /// A link keeps this, and its annotations, in its resource.
    meta: Option<Box<Object>>,
    /// What was deserialized and has no place above, nested as it was.
    unknown: Option<Box<Object>>,
}

#[derive(Clone, Debug, PartialEq)]
enum Block {
    Inline(Body, Option<MimeType>),
    Link(Box<Resource>),
    Embedded(Box<ResourceContents>),
    /// With its `type`.
    Unknown(String),
}

impl Content {
    fn new(block: Block) -> Self {
        Self { block, annotations: None, meta: None, unknown: None }
    }

    /// Text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Block::Inline(Body::Text(text.into().into()), None))
    }

    /// Bytes, which go out by their signature: PNG, JPEG, GIF and WebP as an image, audio as audio,
    /// and anything else as an embedded blob.
    pub fn bytes(bytes: impl Into<Bytes>) -> Self {
        Self::new(Block::Inline(Body::Bytes(bytes.into()), None))
    }

    /// A file with a name, such as `report.pdf`: an embedded resource whose URI ends in that name. Its
    /// type is that of the name's extension, or else of its signature, and text is sent as text.
    pub fn file(name: &str, bytes: impl Into<Bytes>) -> Self {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
        let uri = format!("{ATTACHMENT}/{}", utf8_percent_encode(name, ESCAPED));
        let bytes = bytes.into();
        let mime_type = MimeType::of_file(&bytes, &uri);
        let text = str::from_utf8(&bytes).ok().filter(|_| mime_type.is_textual());
        let body =
            text.map(|text| Body::Text(text.to_owned().into())).unwrap_or(Body::Bytes(bytes));
        Self::embedded(contents(uri, Some(mime_type), body))
    }

    /// An image. Fails unless `mime_type` is like `image/png`.
    pub fn image(bytes: impl Into<Bytes>, mime_type: &str) -> Result<Self, Invalid> {
        Self::media(bytes.into(), mime_type, "image")
    }

    /// Audio. Fails unless `mime_type` is like `audio/wav`.
    pub fn audio(bytes: impl Into<Bytes>, mime_type: &str) -> Result<Self, Invalid> {
        Self::media(bytes.into(), mime_type, "audio")
    }

    fn media(bytes: Bytes, mime_type: &str, top_level: &str) -> Result<Self, Invalid> {
        let checked = MimeType::new(mime_type)?;
        if !checked.is(top_level) {
            refuse!("`{mime_type}` is not an {top_level} type: it must begin with `{top_level}/`");
        }
        Ok(Self::new(Block::Inline(Body::Bytes(bytes), Some(checked))))
    }

    /// A link to a resource that the client can read.
    pub fn link(resource: Resource) -> Self {
        Self::new(Block::Link(Box::new(resource)))
    }

    /// A resource's contents, sent along.
    pub fn embedded(contents: ResourceContents) -> Self {
        Self::new(Block::Embedded(Box::new(contents)))
    }

    /// Replaces the detected MIME type. Fails if `mime_type` is not one. Text shows its type only
    /// where a resource returns it.
    pub fn with_mime_type(mut self, mime_type: &str) -> Result<Self, Invalid> {
        self.block = match self.block {
            Block::Inline(body, _) => Block::Inline(body, Some(MimeType::new(mime_type)?)),
            Block::Link(link) => Block::Link(Box::new(link.with_mime_type(mime_type)?)),
            Block::Embedded(inner) => Block::Embedded(Box::new(inner.with_mime_type(mime_type)?)),
            Block::Unknown(kind) => {
                refuse!("a `{kind}` block has no MIME type that could be replaced")
            }
        };
        Ok(self)
    }

    /// Sets the annotations.
    #[must_use]
    pub fn with_annotations(mut self, annotations: Annotations) -> Self {
        match self.block {
            Block::Link(link) => {
                self.block = Block::Link(Box::new(link.with_annotations(annotations)));
            }
            Block::Inline(..) | Block::Embedded(_) | Block::Unknown(_) => {
                self.annotations = (!annotations.is_empty()).then(|| Box::new(annotations));
            }
        }
        self
    }

    /// Adds an entry to the block's `_meta`. Fails if the key is malformed or reserved.
    pub fn with_meta(mut self, key: &str, value: impl Into<Value>) -> Result<Self, Invalid> {
        let meta = match &mut self.block {
            Block::Link(link) => &mut link.meta,
            Block::Inline(..) | Block::Embedded(_) | Block::Unknown(_) => {
                self.meta.get_or_insert_default()
            }
        };
        meta.insert(MetaKey::new(key)?.to_string(), value.into());
        Ok(self)
    }

    /// The entry at `key` in the block's `_meta`.
    pub fn meta(&self, key: &str) -> Option<&Value> {
        match &self.block {
            Block::Link(link) => link.meta(key),
            Block::Inline(..) | Block::Embedded(_) | Block::Unknown(_) => {
                self.meta.as_ref()?.get(key)
            }
        }
    }

    /// The text, if this is a text block.
    pub fn as_text(&self) -> Option<&str> {
        match &self.block {
            Block::Inline(Body::Text(text), _) => Some(text),
            _ => None,
        }
    }

    /// The data, if this is an image, audio or other bytes.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match &self.block {
            Block::Inline(Body::Bytes(bytes), _) => Some(bytes),
            _ => None,
        }
    }

    /// The resource, if this is a link.
    pub fn as_link(&self) -> Option<&Resource> {
        match &self.block {
            Block::Link(link) => Some(link),
            _ => None,
        }
    }

    /// The contents, if this is an embedded resource.
    pub fn as_embedded(&self) -> Option<&ResourceContents> {
        match &self.block {
            Block::Embedded(contents) => Some(contents),
            _ => None,
        }
    }

    /// The MIME type, where one was given.
    pub fn mime_type(&self) -> Option<&str> {
        match &self.block {
            Block::Inline(_, mime_type) => mime_type.as_ref().map(MimeType::as_str),
            Block::Link(link) => link.mime_type(),
            Block::Embedded(contents) => contents.mime_type(),
            Block::Unknown(_) => None,
        }
    }

    /// The annotations, if there are any.
    pub fn annotations(&self) -> Option<&Annotations> {
        match &self.block {
            Block::Link(link) => {
                Some(link.annotations()).filter(|annotations| !annotations.is_empty())
            }
            Block::Inline(..) | Block::Embedded(_) | Block::Unknown(_) => {
                self.annotations.as_deref()
            }
        }
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<Resource> for Content {
    fn from(resource: Resource) -> Self {
        Self::link(resource)
    }
}

impl From<ResourceContents> for Content {
    fn from(contents: ResourceContents) -> Self {
        Self::embedded(contents)
    }
}

fn type_of(bytes: &[u8], given: Option<&MimeType>) -> MimeType {
    given.cloned().unwrap_or_else(|| MimeType::of_bytes(bytes, ATTACHMENT))
}

fn attachment(bytes: &Bytes, mime_type: MimeType) -> ResourceContents {
    contents(ATTACHMENT.to_owned(), Some(mime_type), Body::Bytes(bytes.clone()))
}

/// The text of a text block that has nothing else.
pub fn bare_text(content: &Content) -> Option<&str> {
    let is_bare =
        content.annotations.is_none() && content.meta.is_none() && content.unknown.is_none();
    content.as_text().filter(|_| is_bare)
}

/// The text of a text block, to change.
pub fn text_mut(content: &mut Content) -> Option<&mut String> {
    match &mut content.block {
        Block::Inline(Body::Text(text), _) => Some(text.to_mut()),
        _ => None,
    }
}

/// Makes a text block an embedded resource.
pub fn embed_text(content: &mut Content) {
    if let Block::Inline(text @ Body::Text(_), _) = &content.block {
        let embedded = contents(ATTACHMENT.to_owned(), Some(MimeType::of_text("")), text.clone());
        content.block = Block::Embedded(Box::new(embedded));
    }
}

/// A link, for a client that takes none.
pub fn link_as_text(link: &Resource) -> Content {
    let about = link.description().map(|text| format!(": {text}")).unwrap_or_default();
    Content::text(format!("{} <{}>{about}", link.name(), link.uri()))
        .with_annotations(link.annotations().clone())
}

/// Replaces a block that `revision` lacks with one that it has.
pub fn degrade(content: &mut Content, revision: Revision) {
    match &content.block {
        Block::Inline(Body::Bytes(bytes), given) if !Feature::Audio.is_in(revision) => {
            let mime_type = type_of(bytes, given.as_ref());
            if mime_type.is("audio") {
                content.block = Block::Embedded(Box::new(attachment(bytes, mime_type)));
            }
        }
        Block::Link(link) if !Feature::Links.is_in(revision) => *content = link_as_text(link),
        Block::Inline(..) | Block::Link(_) | Block::Embedded(_) | Block::Unknown(_) => {}
    }
}

/// The block as the answer to a read of `uri`, whose resource declares the type `declared`.
pub fn into_contents(content: Content, uri: &str, declared: Option<&MimeType>) -> ResourceContents {
    let mut read = match content.block {
        Block::Inline(body, given) => contents(uri.to_owned(), given.or(declared.cloned()), body),
        Block::Link(link) => {
            let body = Body::Text(link.uri().to_owned().into());
            contents(uri.to_owned(), Some(MimeType::URI_LIST), body)
        }
        Block::Embedded(mut file) if file.uri.starts_with(ATTACHMENT) => {
            uri.clone_into(&mut file.uri);
            *file
        }
        Block::Embedded(contents) => *contents,
        Block::Unknown(_) => {
            let body = Body::Text(serde_json::json!(content).to_string().into());
            return contents(uri.to_owned(), Some(MimeType::JSON), body);
        }
    };
    if let Some(meta) = &content.meta {
        inherit_meta(&mut read, meta);
    }
    read
}

impl Serialize for Content {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Some(unknown) = &self.unknown else { return self.serialize_known(to) };
        let mut whole = self.known_fields();
        add_missing(&mut whole, unknown);
        whole.serialize(to)
    }
}

/// The members of `whole`, at any depth, that `known` lacks. A `null` is as good as absent.
fn missing_from(known: &Value, whole: Object) -> Object {
    let missing = |(key, value): (String, Value)| match (known.get(&key), value) {
        (_, Value::Null) => None,
        (None, value) => Some((key, value)),
        (Some(known), Value::Object(inner)) => {
            let inner = missing_from(known, inner);
            (!inner.is_empty()).then(|| (key, inner.into()))
        }
        (Some(_), _) => None,
    };
    whole.into_iter().filter_map(missing).collect()
}

fn add_missing(known: &mut Value, missing: &Object) {
    let Value::Object(known) = known else { return };
    for (key, value) in missing {
        match (known.get_mut(key), value) {
            (Some(known), Value::Object(inner)) => add_missing(known, inner),
            (Some(_), _) => {}
            (None, _) => drop(known.insert(key.clone(), value.clone())),
        }
    }
}

impl Content {
    fn known_fields(&self) -> Value {
        self.serialize_known(serde_json::value::Serializer).unwrap_or_default()
    }

    fn serialize_known<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(tag = "type", rename = "resource_link")]
        struct Link<'a> {
            #[serde(flatten)]
            resource: &'a Resource,
        }

        if let Block::Link(resource) = &self.block {
            return Link { resource }.serialize(to);
        }
        let mut map = to.serialize_map(None)?;
        match &self.block {
            Block::Inline(Body::Text(text), _) => {
                map.serialize_entry("type", "text")?;
                map.serialize_entry("text", text)?;
            }
            Block::Inline(Body::Bytes(bytes), given) => {
                let mime_type = type_of(bytes, given.as_ref());
                let may_be_image = given.is_some() || COMMON_IMAGES.contains(&mime_type.as_str());
                let mut kinds = may_be_image.then_some("image").into_iter().chain(["audio"]);
                if let Some(kind) = kinds.find(|kind| mime_type.is(kind)) {
                    map.serialize_entry("type", kind)?;
                    map.serialize_entry("data", &Base64(bytes.clone()))?;
                    map.serialize_entry("mimeType", &mime_type)?;
                } else {
                    map.serialize_entry("type", "resource")?;
                    map.serialize_entry("resource", &attachment(bytes, mime_type))?;
                }
            }
            Block::Embedded(contents) => {
                map.serialize_entry("type", "resource")?;
                map.serialize_entry("resource", contents)?;
            }
            Block::Unknown(kind) => map.serialize_entry("type", kind)?,
            Block::Link(_) => {}
        }
        if let Some(annotations) = &self.annotations {
            map.serialize_entry("annotations", annotations)?;
        }
        if let Some(meta) = &self.meta {
            map.serialize_entry("_meta", meta)?;
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Wire {
            text: Option<String>,
            data: Option<Base64>,
            mime_type: Option<MimeType>,
            resource: Option<ResourceContents>,
            annotations: Option<Annotations>,
            #[serde(rename = "_meta")]
            meta: Option<Box<Object>>,
        }

        let mut value = Value::deserialize(from)?;
        let kind =
            value["type"].as_str().ok_or_else(|| D::Error::missing_field("type"))?.to_owned();
        if !["text", "image", "audio", "resource", "resource_link"].contains(&kind.as_str()) {
            let mut fields = value.as_object_mut().map(std::mem::take).unwrap_or_default();
            fields.remove("type");
            return Ok(Self { unknown: Some(Box::new(fields)), ..Self::new(Block::Unknown(kind)) });
        }
        let wire = Wire::deserialize(&value).map_err(D::Error::custom)?;
        let block = match (kind.as_str(), wire.text, wire.data, wire.resource) {
            ("text", Some(text), ..) => Block::Inline(Body::Text(Cow::Owned(text)), None),
            ("image" | "audio", _, Some(Base64(data)), _) => {
                Block::Inline(Body::Bytes(data), wire.mime_type)
            }
            ("resource", .., Some(contents)) => Block::Embedded(Box::new(contents)),
            ("resource_link", ..) => {
                Block::Link(Box::new(Resource::deserialize(&value).map_err(D::Error::custom)?))
            }
            (kind, ..) => return Err(D::Error::custom(format!("not a complete `{kind}` block"))),
        };
        let meta = wire.meta.filter(|_| !matches!(block, Block::Link(_)));
        let mut content = Self { meta, ..Self::new(block) }
            .with_annotations(wire.annotations.unwrap_or_default());
        let whole = value.as_object_mut().map(std::mem::take).unwrap_or_default();
        let unknown = missing_from(&content.known_fields(), whole);
        content.unknown = (!unknown.is_empty()).then(|| Box::new(unknown));
        Ok(content)
    }
}

/// One message of a prompt, or of a conversation to sample from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// Who says it.
    pub role: Role,
    /// What is said.
    pub content: Content,
}

impl Message {
    /// A message from the person.
    pub fn user(content: impl Into<Content>) -> Self {
        Self { role: Role::User, content: content.into() }
    }

    /// A message from the model.
    pub fn assistant(content: impl Into<Content>) -> Self {
        Self { role: Role::Assistant, content: content.into() }
    }
}
