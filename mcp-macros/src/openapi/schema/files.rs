//! Which values of a multipart body are files.

use super::{Others, Schema, Types};

const IN_BASE64: &str = "The bytes in base64.";

impl Schema {
    /// Whether it may be bytes, or a list of them.
    pub(in crate::openapi) fn has_file(&self) -> bool {
        self.is_binary
            || self.items.as_deref().into_iter().chain(&self.branches).any(Self::has_file)
    }

    /// Whether it may be an object with a file in a field.
    pub(in crate::openapi) fn has_file_field(&self) -> bool {
        self.writable_fields().iter().any(|(_, field, _)| field.has_file())
            || matches!(&self.others, Others::Taken(other) if other.has_file())
            || self.branches.iter().any(Self::has_file_field)
    }

    /// Its `contentMediaType`, or that of its items.
    pub(in crate::openapi) fn media_type(&self) -> Option<&str> {
        self.item().media_type.as_deref()
    }

    /// Whether it is the text of a file such as a CSV, or a list of them.
    pub(in crate::openapi) fn is_text_file(&self) -> bool {
        self.item().is_plain_text() && self.item().media_type.is_some()
    }

    pub(in crate::openapi) fn take_untyped_for_file(&mut self) {
        let item = self.item_mut();
        item.is_binary |= item.is_any() && !item.is_union() && !item.is_encoded;
    }

    pub(in crate::openapi) fn take_text_for_file(&mut self) {
        let item = self.item_mut();
        item.is_binary |= item.is_plain_text();
    }

    fn is_plain_text(&self) -> bool {
        self.is(Types::STRING) && !self.is_union() && !self.is_binary && !self.is_encoded
    }

    /// What it is a list of, or else itself.
    fn item(&self) -> &Self {
        self.items.as_deref().unwrap_or(self)
    }

    fn item_mut(&mut self) -> &mut Self {
        if self.items.is_none() {
            return self;
        }
        self.items.get_or_insert_with(|| Box::new(Self::ANY))
    }

    /// The base64 of one file, with the same description.
    pub(in crate::openapi) fn as_base64(&self) -> Self {
        let mut text = Self { description: self.description.clone(), ..Self::of(Types::STRING) };
        text.notes =
            self.notes.iter().filter(|it| !it.starts_with(super::HOLDS)).cloned().collect();
        text.note(IN_BASE64);
        text.is_binary = true;
        text
    }

    /// If it has files: those in base64, and what else it may be.
    pub(in crate::openapi) fn split_files(&self) -> Option<(Self, Option<Self>)> {
        if self.is_binary {
            return Some((self.as_base64(), None));
        }
        let described = |mut part: Self| {
            part.description.clone_from(&self.description);
            self.notes.iter().for_each(|note| part.note(note));
            part
        };
        if let Some(items) = &self.items {
            let (files, rest) = items.split_files()?;
            let list = |items| Self { items: Some(Box::new(items)), ..self.clone() };
            return Some((list(files), rest.map(list)));
        }
        let mut files = Vec::new();
        let mut rest = Vec::new();
        for branch in &self.branches {
            match branch.split_files() {
                Some((file, other)) => {
                    files.push(file);
                    rest.extend(other);
                }
                None => rest.push(branch.clone()),
            }
        }
        let union = |parts: Vec<Self>| (!parts.is_empty()).then(|| described(Self::union(parts)));
        Some((union(files)?, union(rest)))
    }
}
