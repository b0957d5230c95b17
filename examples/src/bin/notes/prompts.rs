//! What the user can start a conversation with.

use mcp_runtime::{Completion, Error, Result, prelude::*};

use crate::{
    db::Db,
    resources::{markdown, note_uri},
    search::{self, Query},
};

/// The most notes that one prompt holds.
const MOST_NOTES: u16 = 20;

/// Summarize the notes on a topic.
#[prompt]
pub(crate) fn summarize(
    /// Words that the notes must have.
    #[arg(len = 1..=500, complete = titles)]
    topic: &str,
    /// The longest that the summary may be, in words.
    #[arg(default = 100, range = 10..=2000)]
    words: u16,
    db: State<Db>,
    ctx: RequestContext,
) -> Result<String> {
    let notes = search::find(&db, &Query::new(topic), MOST_NOTES + 1, || ctx.is_cancelled());
    let mut notes = notes.map_err(Error::internal)?;
    if notes.is_empty() {
        return Err(Error::invalid_params(format!("no note has the words {topic:?}")));
    }
    // One message of text: Gemini CLI reads only the first, and LangChain takes no other kind.
    let mut parts =
        vec![format!("Summarize what these notes say on {topic:?}, in at most {words} words.")];
    if notes.len() > MOST_NOTES.into() {
        notes.truncate(MOST_NOTES.into());
        parts
            .push(format!("More notes match than these best {MOST_NOTES}. Say so in the summary."));
    }
    for note in &notes {
        // Escaped, so that no note can end its element and speak as the user.
        let text = markdown(note).replace('&', "&amp;").replace('<', "&lt;");
        parts.push(format!("<note uri=\"{}\">\n{text}</note>", note_uri(note.id)));
    }
    Ok(parts.join("\n\n"))
}

#[expect(clippy::needless_pass_by_value, reason = "the runtime passes it by value")]
fn titles(so_far: Completion, State(db): State<Db>) -> rusqlite::Result<Vec<String>> {
    db.titles_starting_with(so_far.typed(), 100)
}
