//! What the model can do by itself, in clients where only the user picks resources.

use std::io::{Seek, SeekFrom};

use anyhow::{Context, Result, anyhow};
use mcp_runtime::prelude::*;

use crate::{
    resources::{as_text, read_up_to},
    root::Root,
    walk::Walk,
};

#[data]
pub(crate) struct Found {
    pub(crate) paths: Vec<String>,
    /// Whether more files match than the limit allows.
    pub(crate) has_more: bool,
}

#[data]
pub(crate) struct Part {
    pub(crate) text: String,
    /// The offset at which to read on, unless this is the end of the file.
    pub(crate) next_offset: Option<u64>,
}

/// Find files by a part of their path.
#[tool(read_only, open_world = false)]
pub(crate) fn find_files(
    /// Text that the path must contain, in upper or lower case. Leave it out for all files.
    #[arg(default = "")]
    containing: String,
    /// The most paths to return.
    #[arg(default = 100, range = 1..=1000)]
    limit: usize,
    root: State<Root>,
    ctx: RequestContext,
) -> Found {
    let wanted = containing.to_lowercase();
    let files = Walk::new(&root, "").files().take_while(|_| !ctx.is_cancelled());
    let mut matches = files.filter(|path| path.to_lowercase().contains(&wanted));
    Found { paths: matches.by_ref().take(limit).collect(), has_more: matches.next().is_some() }
}

/// Read a text file of any size, a part at a time.
#[tool(read_only, open_world = false)]
pub(crate) fn read_text(
    /// A path that `find_files` gave.
    path: &str,
    /// Where to begin, in bytes.
    #[arg(default = 0)]
    offset: u64,
    /// The most bytes to read.
    #[arg(default = 32_768, range = 4..=1_048_576)]
    length: u64,
    root: State<Root>,
) -> Result<Part> {
    let mut file = root.file(path).map_err(|why| anyhow!("cannot read {path}: {}", why.kind()))?;
    file.seek(SeekFrom::Start(offset)).map_err(|_| anyhow!("cannot go to byte {offset}"))?;
    let bytes = read_up_to(&file, length)?;
    let is_last = offset + bytes.len() as u64 >= file.metadata()?.len();
    let text = as_text(&bytes).filter(|text| !is_last || text.len() == bytes.len());
    let text = text.with_context(|| format!("{path} is not UTF-8 text from byte {offset} on"))?;
    Ok(Part { text: text.to_owned(), next_offset: (!is_last).then(|| offset + text.len() as u64) })
}
