//! Pages: those that an author's function gives, and those of every method that has a `cursor`.

use std::{borrow::Cow, fmt, sync::Arc};

use mcp_runtime_core::wire::Resource;
use serde::Deserialize;

use super::{RpcRequest, json};
use crate::base::{Error, Result};

/// Where a page begins: at an entry and, if that stands for many, within the page of them that
/// `inner` names.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct PageStart {
    pub(crate) position: u64,
    pub(crate) skip: usize,
    pub(crate) inner: Option<String>,
}

impl PageStart {
    pub(crate) fn at(position: u64) -> Self {
        Self { position, ..Self::default() }
    }

    fn parse(text: &str) -> Option<Self> {
        let (numbers, inner) = text.split_once(':').map_or((text, None), |(a, b)| (a, Some(b)));
        let (position, skip) = numbers.split_once('.')?;
        let inner = inner.map(String::from);
        Some(Self { position: position.parse().ok()?, skip: skip.parse().ok()?, inner })
    }
}

impl fmt::Display for PageStart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.position, self.skip)?;
        self.inner.as_ref().map_or(Ok(()), |inner| write!(f, ":{inner}"))
    }
}

pub(crate) struct Pager<'a> {
    pub(crate) start: PageStart,
    size: Option<usize>,
    entries: Vec<Cow<'a, str>>,
    pub(crate) next: Option<PageStart>,
}

impl<'a> Pager<'a> {
    /// The page that `request` asks for. Without a `size`, a page has all that is left.
    pub(crate) fn new(request: &RpcRequest, size: Option<usize>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Params {
            cursor: Option<String>,
        }

        let invalid = || Error::invalid_params("invalid cursor: use the `nextCursor` of a page");
        let start = match request.params::<Params>()?.cursor.filter(|text| !text.is_empty()) {
            Some(text) => PageStart::parse(&text).ok_or_else(invalid)?,
            None => PageStart::default(),
        };
        Ok(Self { start, size, entries: Vec::new(), next: None })
    }

    pub(crate) fn is_whole_list(&self) -> bool {
        self.size.is_none() && self.start == PageStart::default()
    }

    /// Whether the entry at `here` belongs on the page. If the page is full, the next begins there.
    pub(crate) fn takes(&mut self, here: &PageStart) -> bool {
        if self.next.is_none() && Some(self.entries.len()) == self.size {
            self.next = Some(here.clone());
        }
        self.next.is_none() && here.position >= self.start.position
    }

    pub(crate) fn push(&mut self, json: impl Into<Cow<'a, str>>) {
        self.entries.push(json.into());
    }

    /// The result, with the entries as its `member`.
    pub(crate) fn result(&self, member: &str) -> Arc<str> {
        let next = self.next.as_ref().map(ToString::to_string);
        list_result(member, self.entries.iter().map(AsRef::as_ref), next.as_deref())
    }
}

pub(super) fn list_result<'a>(
    member: &'a str,
    entries: impl Iterator<Item = &'a str>,
    next_cursor: Option<&str>,
) -> Arc<str> {
    let next = next_cursor.map(|cursor| format!(r#","nextCursor":{}"#, json::text(cursor)));
    let mut pieces = vec![r#"{""#, member, r#"":["#];
    for piece in entries.flat_map(|entry| [",", entry]).skip(1) {
        pieces.push(piece);
    }
    pieces.extend(["]", next.as_deref().unwrap_or_default(), "}"]);
    // `concat` allocates once, at the full length.
    pieces.concat().into()
}

/// Some of a template's resources, from the function that `list = …` names.
///
/// A resource takes the template's MIME type and annotations where it has none of its own.
///
/// ```
/// use mcp_runtime::{Page, prelude::*};
///
/// /// One of a thousand rooms.
/// #[resource(uri = "hotel://room/{number}", list = rooms)]
/// fn room(number: u32) -> String {
///     format!("Room {number} is free.")
/// }
///
/// fn rooms(cursor: Option<String>) -> anyhow::Result<Page> {
///     let first: u32 = cursor.map_or(Ok(0), |cursor| cursor.parse())?;
///     let next = first.saturating_add(100).min(1000);
///     let room = |number| Resource::new(format!("hotel://room/{number}"), format!("{number}"));
///     let page = Page::new((first..next).map(room).collect::<Result<Vec<_>, _>>()?);
///     Ok(if next < 1000 { page.with_next_cursor(next.to_string()) } else { page })
/// }
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Page {
    pub(crate) resources: Vec<Resource>,
    pub(crate) next_cursor: Option<String>,
}

impl Page {
    /// The last page, or the only one.
    pub fn new(resources: impl IntoIterator<Item = Resource>) -> Self {
        Self { resources: resources.into_iter().collect(), next_cursor: None }
    }

    /// Says that there is more. The function gets `cursor` back by way of the client, which can
    /// read and alter it.
    #[must_use]
    pub fn with_next_cursor(mut self, cursor: impl Into<String>) -> Self {
        self.next_cursor = Some(cursor.into());
        self
    }

    /// The resources.
    pub fn resources(&self) -> &[Resource] {
        &self.resources
    }

    /// Where the next page begins, if there is one.
    pub fn next_cursor(&self) -> Option<&str> {
        self.next_cursor.as_deref()
    }
}
