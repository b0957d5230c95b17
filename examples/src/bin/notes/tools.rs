//! What the model can do. SQLite blocks, so these are plain functions, which the runtime keeps off
//! the threads that serve other requests.

use anyhow::{Context, Result, ensure};
use mcp_runtime::{Emitter, Notifier, prelude::*};

use crate::{
    User,
    db::{self, Db},
    events::NoteAdded,
    resources::{self, note_uri, results_view},
    search::{self, Query},
};

registry!(pub(crate) Tools = [search_notes, read_note, add_note, edit_note, delete_note]);

#[data]
pub(crate) struct Note {
    pub(crate) id: i64,
    pub(crate) uri: String,
    pub(crate) title: String,
    pub(crate) body: String,
    pub(crate) author: String,
    /// The conversation in which the note was added, if the client named it.
    pub(crate) session_id: Option<String>,
}

impl From<db::Note> for Note {
    fn from(db::Note { id, title, body, author, session_id, .. }: db::Note) -> Self {
        Self { id, uri: note_uri(id), title, body, author, session_id }
    }
}

#[data]
pub(crate) struct Found {
    /// The best match comes first.
    pub(crate) notes: Vec<Hit>,
}

#[data]
pub(crate) struct Hit {
    pub(crate) id: i64,
    pub(crate) title: String,
    /// The passage that matched.
    pub(crate) excerpt: String,
}

/// What a client may put in a request's `_meta`. The model neither sees nor fills it in.
#[data(input)]
struct Conversation {
    session_id: Option<String>,
}

/// Search the titles and the text of all notes.
#[tool(read_only, open_world = false, ui = results_view)]
fn search_notes(
    /// Words that a note must all have, in any form: "baking" finds "baked".
    #[arg(len = 1..=500)]
    query: &str,
    /// The most notes to return.
    #[arg(default = 10, range = 1..=100)]
    limit: u16,
    db: State<Db>,
    ctx: RequestContext,
) -> Result<Found> {
    let query = Query::new(query);
    let found = search::find(&db, &query, limit, || ctx.is_cancelled())?;
    let hit = |db::Note { id, title, body, .. }| {
        ensure!(!ctx.is_cancelled(), "the search was cancelled");
        Ok(Hit { id, title, excerpt: search::excerpt(&body, &query)? })
    };
    Ok(Found { notes: found.into_iter().map(hit).collect::<Result<_>>()? })
}

/// Read the whole of a note.
#[tool(read_only, open_world = false)]
fn read_note(id: i64, db: State<Db>) -> Result<Note> {
    Ok(db.get(id)?.with_context(|| missing(id))?.into())
}

/// Add a note.
#[tool(destructive = false, open_world = false)]
fn add_note(
    #[arg(len = 1..=200)] title: &str,
    /// The text, in Markdown.
    #[arg(len = 0..=100_000)]
    body: &str,
    Meta(conversation): Meta<Conversation>,
    user: State<User>,
    db: State<Db>,
    notifier: Notifier,
    events: Emitter<NoteAdded>,
) -> Result<Note> {
    let note = db.add(title, body, &user.id, conversation.session_id.as_deref())?;
    resources::announce(&notifier, note.id);
    let added = NoteAdded {
        uri: note_uri(note.id),
        title: note.title.clone(),
        author: note.author.clone(),
    };
    // The note is saved, and an error would have the model add it again.
    if let Err(error) = events.blocking_emit(added) {
        eprintln!("subscribers were not told of note {}: {error}", note.id);
    }
    Ok(note.into())
}

/// Replace the title of a note, its text, or both.
#[tool(destructive, idempotent, open_world = false)]
fn edit_note(
    id: i64,
    /// The new title, or null to keep the title.
    #[arg(len = 1..=200)]
    title: Option<String>,
    /// The whole of the new text, in Markdown, or null to keep the text.
    #[arg(len = 0..=100_000)]
    body: Option<String>,
    db: State<Db>,
    notifier: Notifier,
) -> Result<Note> {
    ensure!(title.is_some() || body.is_some(), "give a new `title`, a new `body`, or both");
    let note = db.edit(id, title.as_deref(), body.as_deref())?.with_context(|| missing(id))?;
    resources::announce(&notifier, id);
    Ok(note.into())
}

/// Delete a note for good. The user is asked first.
#[tool(destructive, idempotent, open_world = false, confirm = "Delete note {id} for good?")]
fn delete_note(id: i64, db: State<Db>, notifier: Notifier) -> Result<String> {
    let note = db.delete(id)?.with_context(|| missing(id))?;
    resources::announce(&notifier, id);
    Ok(format!("Deleted note {id}: {}", note.title))
}

fn missing(id: i64) -> String {
    format!("there is no note {id}: `search_notes` gives the ids")
}
