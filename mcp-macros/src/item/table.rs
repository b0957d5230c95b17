//! Every key of an item and of a parameter, and where it belongs. A new key starts here, and the
//! compiler then names each `match` that must handle it.

use crate::keys::{
    Family, Place,
    Place::{Arg, Event, Prompt, Resource, Tool},
    family,
};

const ITEMS: &[Place] = &[Tool, Resource, Prompt];
const ITEMS_AND_EVENTS: &[Place] = &[Tool, Resource, Prompt, Event];

family! {
    /// A key of `#[tool]`, `#[resource]`, `#[prompt]` or `#[event]`.
    pub(super) enum ItemKey, misplaced: misplaced {
        Name("name", ITEMS_AND_EVENTS, r#"name = "find_notes""#),
        Alias("alias", &[Tool, Prompt], r#"alias = "old_name""#),
        Title("title", ITEMS, r#"title = "Find notes""#),
        Description("description", ITEMS_AND_EVENTS, r#"description = "Finds notes.""#),
        Icon("icon", ITEMS, r#"icon = "https://example.com/icon.png""#),
        Meta("meta", ITEMS_AND_EVENTS, r#"meta = { "com.example/key": 1 }"#),
        Toolset("toolset", ITEMS_AND_EVENTS, r#"toolset = "notes""#),
        Timeout("timeout", ITEMS, r#"timeout = "30s""#),
        Scopes("scopes", ITEMS_AND_EVENTS, r#"scopes = ["notes:write"]"#),
        Anonymous("anonymous", ITEMS_AND_EVENTS, "anonymous"),
        ReadOnly("read_only", &[Tool], "read_only"),
        Destructive("destructive", &[Tool], "destructive"),
        Idempotent("idempotent", &[Tool], "idempotent"),
        OpenWorld("open_world", &[Tool], "open_world = false"),
        Pinned("pinned", &[Tool], "pinned"),
        Rerunnable("rerunnable", &[Tool], "rerunnable"),
        Confirm("confirm", &[Tool], r#"confirm = "Delete note {id}?""#),
        Task("task", &[Tool], "task(required)"),
        Ui("ui", &[Tool], "ui = chart"),
        Visibility("visibility", &[Tool], "visibility = [model, app]"),
        InputSchema("input_schema", &[Tool], "input_schema = my_schema()"),
        Uri("uri", &[Resource], r#"uri = "notes://note/{id}""#),
        MimeType("mime_type", &[Resource], r#"mime_type = "text/markdown""#),
        Size("size", &[Resource], "size = 1024"),
        Audience("audience", &[Resource], "audience = [user, assistant]"),
        Priority("priority", &[Resource], "priority = 0.9"),
        LastModified("last_modified", &[Resource], r#"last_modified = "2025-01-12T15:00:58Z""#),
        Ttl("ttl", &[Resource], r#"ttl = "5m""#),
        Cache("cache", &[Resource], "cache = public"),
        List("list", &[Resource], "list = all_notes"),
        Csp("csp", &[Resource], r#"csp(connect = ["https://api.example.com"])"#),
        Permissions("permissions", &[Resource], "permissions = [camera, clipboard_write]"),
        Authorize("authorize", &[Event], "authorize = may_watch"),
    }
}

family! {
    /// A key of `#[arg]`.
    pub(super) enum ArgKey, misplaced: misplaced {
        Name("name", &[Arg], r#"name = "find_notes""#),
        Alias("alias", &[Arg], r#"alias = "old_name""#),
        Title("title", &[Arg], r#"title = "Due date""#),
        Default("default", &[Arg], "default = 10"),
        Range("range", &[Arg], "range = 1..=100"),
        Len("len", &[Arg], "len = 1..=80"),
        Pattern("pattern", &[Arg], r#"pattern = "^[a-z]+$""#),
        Header("header", &[Arg], r#"header = "Region""#),
        Complete("complete", &[Arg], "complete = topics"),
        Flatten("flatten", &[Arg], "flatten"),
        AnyPath("any_path", &[Arg], "any_path"),
    }
}

/// The error for `name` on `place`, which has no such key, if an item or a parameter has one.
pub(crate) fn misplaced(name: &str, place: Place) -> Option<String> {
    let places = match (ItemKey::named(name), ArgKey::named(name)) {
        (Some(ItemKey::Description), _) if place == Arg => {
            return Some(format!("`{place}` has no `description`: write a doc comment"));
        }
        (Some(key), _) => key.spec().places,
        (None, key) => key?.spec().places,
    };
    let places = mcp_runtime_core::invalid::quoted_list(places.iter().map(|place| place.as_str()));
    Some(format!("`{name}` is not a key of `{place}`: it belongs on {places}"))
}
