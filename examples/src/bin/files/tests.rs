use std::{
    fs::{self, File},
    sync::atomic::Ordering,
    time::{Duration, SystemTime},
};

use anyhow::Result;
use mcp_runtime::{
    Timestamp,
    serde_json::json,
    testing::{Change, Changes, Client},
    tokio::time::timeout,
};
use notify::RecursiveMode;
use tempfile::TempDir;

use super::*;
use crate::{
    cursors::KEPT_WALKS,
    resources::{LARGEST_READ, PAGE_SIZE, uri},
    tools::{Found, Part},
    walk::Walk,
};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

/// A server whose root has the file `secret.txt` beside it.
struct Files {
    client: Client,
    server: Server,
    root: Root,
    _outside: TempDir,
}

impl Files {
    fn new() -> Result<Self> {
        let outside = TempDir::new()?;
        fs::write(outside.path().join("secret.txt"), "secret")?;
        fs::create_dir(outside.path().join("root"))?;
        let root = Root::open(&outside.path().join("root"))?;
        let served = root.clone();
        let server = app(move || std::future::ready(anyhow::Ok(served.clone())))?;
        Ok(Self { client: Client::new(&server), server, root, _outside: outside })
    }

    fn at(&self, path: &str) -> PathBuf {
        self.root.location().join(path)
    }

    fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        fs::create_dir_all(self.at(path).parent().context("no folder")?)?;
        Ok(fs::write(self.at(path), contents)?)
    }

    async fn names(&self) -> Result<Vec<String>> {
        Ok(self.client.resources().await?.iter().map(|file| file.name().to_owned()).collect())
    }

    /// Neither the resource nor the tool gives the file, or a sign that it exists.
    async fn assert_refused(&self, path: &str) -> Result<()> {
        let error = self.client.read(uri(path)).await.err().context(format!("{path} was read"))?;
        assert!(error.message().contains("not found"), "{path}: {error}");
        let reply = self.client.call("read_text", json!({ "path": path })).await?;
        assert!(reply.is_error() && reply.text().contains("not found"), "{}", reply.text());
        Ok(())
    }

    async fn watch(&self, uris: &[&str]) -> Result<Changes> {
        let watch = Watch::start(self.root.clone(), self.server.notifier(), watch::MODE)?;
        thread::spawn(|| watch.run());
        Ok(self.client.listen(uris).await?)
    }
}

/// One write is several events, so others may come first.
async fn hear(changes: &mut Changes, wanted: Change) -> Result<()> {
    while timeout(Duration::from_mins(1), changes.next()).await?.context("ended")? != wanted {}
    Ok(())
}

/// Waits until each of `paths` is reported, in any order.
async fn hear_of(changes: &mut Changes, paths: &[&str]) -> Result<()> {
    let mut wanted: Vec<_> = paths.iter().map(|path| Change::Resource(uri(path))).collect();
    while !wanted.is_empty() {
        let next = timeout(Duration::from_mins(1), changes.next()).await;
        let change = next.with_context(|| format!("{wanted:?} never came"))?.context("ended")?;
        wanted.retain(|other| *other != change);
    }
    Ok(())
}

#[mcp_runtime::test]
async fn a_listing_has_true_sizes_times_and_types_and_the_read_agrees() -> Result<()> {
    let late_binary = [&[b'a'; 5000][..], b"\xff"].concat();
    let cut_character = format!("a{}", "é".repeat(3000));
    let cases: [(&str, &[u8], &str, bool); 7] = [
        ("accents.txt", cut_character.as_bytes(), "text/plain", true),
        ("empty", b"", "text/plain", true),
        ("guide.md", b"# Guide", "text/markdown", true),
        ("late.log", &late_binary, "text/plain", false),
        ("main.ts", b"export {}", "text/plain", true),
        ("picture.txt", PNG, "image/png", false),
        ("zeros", b"\0\0", "application/octet-stream", false),
    ];
    let files = Files::new()?;
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_736_694_058);
    for (name, bytes, ..) in cases {
        files.write(name, bytes)?;
        File::options().write(true).open(files.at(name))?.set_modified(time)?;
    }

    let listing = files.client.resources().await?;
    assert_eq!(listing.len(), cases.len());
    for (listed, (name, bytes, mime_type, is_text)) in listing.iter().zip(cases) {
        assert_eq!((listed.name(), listed.mime_type()), (name, Some(mime_type)));
        assert_eq!(listed.size(), Some(bytes.len() as u64));
        let modified = listed.annotations().last_modified().map(Timestamp::as_str);
        assert_eq!(modified, Some("2025-01-12T15:00:58Z"));
        let read = &files.client.read(listed.uri()).await?[0];
        assert_eq!((read.as_bytes(), read.mime_type()), (bytes, Some(mime_type)));
        assert_eq!(read.as_text().is_some(), is_text, "{name}");
    }
    Ok(())
}

#[cfg(unix)]
#[mcp_runtime::test]
async fn a_file_with_an_odd_name_is_read_at_the_uri_that_is_listed() -> Result<()> {
    let names = [
        "a b+c",
        "100%",
        "%41",
        "why?#",
        "thé/日本.md",
        "a:b",
        "a\\..\\b",
        "x\ny",
        "{z}",
        "v1..v2",
    ];
    let files = Files::new()?;
    names.iter().try_for_each(|name| files.write(name, name))?;

    let listing = files.client.resources().await?;
    assert_eq!(listing.len(), names.len());
    for listed in listing {
        assert_eq!(files.client.read(listed.uri()).await?.text(), listed.name());
    }
    Ok(())
}

#[mcp_runtime::test]
async fn no_path_leads_outside_the_root() -> Result<()> {
    let files = Files::new()?;
    files.write("docs/guide.md", "")?;
    let absolute = files.at("../secret.txt").canonicalize()?;
    for path in ["../secret.txt", "docs/../../secret.txt", &absolute.to_string_lossy(), "a\0b"] {
        files.assert_refused(path).await?;
    }
    assert!(files.client.read("file:///%2E%2E%2Fsecret.txt").await.is_err());
    assert!(files.client.complete("file:///{+path}", "path", "../").await?.is_empty());
    Ok(())
}

#[cfg(unix)]
#[mcp_runtime::test]
async fn a_link_is_served_only_if_it_ends_at_a_file_that_is() -> Result<()> {
    use std::os::unix::{fs::symlink, net::UnixListener};

    let files = Files::new()?;
    files.write("real.txt", "real")?;
    files.write(".git/refs/main", "")?;
    symlink("real.txt", files.at("good"))?;
    symlink("../secret.txt", files.at("relative"))?;
    symlink(files.at("../secret.txt"), files.at("absolute"))?;
    symlink("..", files.at("up"))?;
    symlink(".git", files.at("hidden"))?;
    symlink(".", files.at("again"))?;
    symlink("loop", files.at("loop"))?;
    UnixListener::bind(files.at("socket"))?;

    assert_eq!(files.names().await?, ["good", "real.txt"]);
    assert_eq!(files.client.read("file:///good").await?.text(), "real");
    for path in ["relative", "absolute", "up/secret.txt", "hidden/refs/main", "loop", "socket"] {
        files.assert_refused(path).await?;
    }
    assert!(files.client.complete("file:///{+path}", "path", "hidden/").await?.is_empty());
    Ok(())
}

#[mcp_runtime::test]
async fn hidden_files_and_generated_folders_are_neither_listed_nor_read() -> Result<()> {
    let files = Files::new()?;
    let unserved = [".env", ".git/config", "target/debug/app", "web/node_modules/a/index.js"];
    unserved.iter().chain(&["web/target"]).try_for_each(|path| files.write(path, ""))?;

    assert_eq!(files.names().await?, ["web/target"]);
    for path in unserved.iter().chain(&["web"]) {
        files.assert_refused(path).await?;
    }
    Ok(())
}

#[mcp_runtime::test]
async fn what_git_ignores_is_neither_listed_nor_read() -> Result<()> {
    let files = Files::new()?;
    files.write(".gitignore", "*.log\n/build/\n!build/kept.txt\n")?;
    files.write("docs/.gitignore", "!changes.log\ndrafts\n")?;
    let ignored = ["run.log", "docs/old.log", "build/kept.txt", "docs/drafts/plan.md"];
    let served = ["docs/build/how.md", "docs/changes.log", "drafts"];
    ignored.iter().chain(&served).try_for_each(|path| files.write(path, "text"))?;
    #[cfg(unix)]
    std::os::unix::fs::symlink("run.log", files.at("latest"))?;

    assert_eq!(files.names().await?, served);
    for path in ignored.into_iter().chain(["latest"]) {
        files.assert_refused(path).await?;
    }
    assert!(files.client.complete("file:///{+path}", "path", "build/").await?.is_empty());

    // A folder of a repository has the rules from above it too.
    fs::create_dir(files.at(".git"))?;
    let docs = Walk::new(&Root::open(&files.at("docs"))?, "");
    assert_eq!(docs.files().collect::<Vec<_>>(), ["build/how.md", "changes.log"]);
    Ok(())
}

#[mcp_runtime::test]
async fn a_listener_hears_of_a_file_that_is_no_longer_ignored() -> Result<()> {
    let files = Files::new()?;
    files.write(".gitignore", "out\n")?;
    files.write("out/report.txt", "")?;
    let mut changes = files.watch(&[&uri("out/report.txt")]).await?;
    files.write(".gitignore", "")?;
    hear_of(&mut changes, &["out/report.txt"]).await
}

#[mcp_runtime::test]
async fn no_private_key_is_served_under_any_name() -> Result<()> {
    let pem = |label: &str| format!("-----BEGIN {label}-----\nAAAA\n-----END {label}-----\n");
    let keys = [
        ("deploy", pem("OPENSSH PRIVATE KEY")),
        ("staging.env.bak", "TOKEN=1".to_owned()),
        ("cluster.yaml", format!("    client-key-{}: AAAA", "data")),
        ("signer.json", format!(r#"{{"{}": "OKP", "{}": "AAAA"}}"#, "kty", "d")),
        ("wide.txt", pem("RSA PRIVATE KEY").chars().flat_map(|letter| [letter, '\0']).collect()),
        ("site.pem", pem("CERTIFICATE").repeat(100) + &pem("EC PRIVATE KEY")),
        ("account.json", json!({ "private_key": pem("PRIVATE KEY") }).to_string()),
        ("store.P12", "binary".to_owned()),
        ("staging.env", "TOKEN=1".to_owned()),
    ];
    let files = Files::new()?;
    keys.iter().try_for_each(|(path, text)| files.write(path, text))?;
    files.write("public.pem", pem("PUBLIC KEY"))?;

    assert_eq!(files.names().await?, ["public.pem"]);
    let found: Found = files.client.call("find_files", ()).await?.output()?;
    assert_eq!(found.paths, ["public.pem"]);
    for (path, _) in keys {
        files.assert_refused(path).await?;
    }
    Ok(())
}

#[mcp_runtime::test]
async fn pages_give_every_file_once() -> Result<()> {
    let files = Files::new()?;
    // As text, `a-z` and `a.txt` sort before `a/…`. As paths they sort after.
    let mut names: Vec<_> = (0..PAGE_SIZE + 5).map(|n| format!("a/{}/{n:04}", n / 300)).collect();
    names.extend(["a-z/file".to_owned(), "a.txt".to_owned()]);
    names.iter().try_for_each(|name| files.write(name, ""))?;
    assert_eq!(files.names().await?, names);
    Ok(())
}

#[mcp_runtime::test]
async fn a_folder_is_read_once_however_many_pages_it_fills() -> Result<()> {
    let files = Files::new()?;
    (0..=PAGE_SIZE * 3).try_for_each(|n| files.write(&n.to_string(), ""))?;
    assert_eq!(files.names().await?.len(), PAGE_SIZE * 3 + 1);
    assert_eq!(files.root.folders_read.load(Ordering::Relaxed), 1);
    Ok(())
}

#[cfg(unix)]
#[mcp_runtime::test]
async fn many_links_into_a_folder_cost_one_more_reading_of_it() -> Result<()> {
    let files = Files::new()?;
    files.write("real", "")?;
    (0..50).try_for_each(|n| std::os::unix::fs::symlink("real", files.at(&n.to_string())))?;
    assert_eq!(files.names().await?.len(), 51);
    assert_eq!(files.root.folders_read.load(Ordering::Relaxed), 2);
    Ok(())
}

#[test]
fn a_cursor_works_twice_and_after_its_walk_was_dropped() -> Result<()> {
    let (files, cursors) = (Files::new()?, Cursors::default());
    ["a:1", "b"].iter().try_for_each(|name| files.write(name, ""))?;
    let first_page = || {
        let mut walk = Walk::new(&files.root, "");
        walk.next_file().map(|last| cursors.pause(walk, &last))
    };
    let given: Vec<_> = (0..=KEPT_WALKS).filter_map(|_| first_page()).collect();
    for cursor in [&given[0], &given[KEPT_WALKS], &given[KEPT_WALKS]] {
        let rest = cursors.resume(&files.root, cursor).context("the cursor was refused")?;
        assert_eq!(rest.files().collect::<Vec<_>>(), ["b"]);
    }
    assert!(cursors.resume(&files.root, "nonsense").is_none());
    Ok(())
}

/// The refusals depend on the spelling check only where the file system has such aliases.
#[mcp_runtime::test]
async fn a_name_counts_only_as_its_folder_spells_it() -> Result<()> {
    let files = Files::new()?;
    [".env", "target/x", "docs/a.md"].iter().try_for_each(|path| files.write(path, ""))?;
    let is_spelt = |path| files.root.is_spelt_as_on_disk(path, &mut root::Names::default());
    assert!(is_spelt("docs/a.md") && is_spelt("target/x"));
    for alias in ["ENV~1", "Target/x", "target./x", "docs/A.MD"] {
        assert!(!is_spelt(alias), "{alias}");
        files.assert_refused(alias).await?;
    }
    assert!(files.client.complete("file:///{+path}", "path", "Target/").await?.is_empty());
    Ok(())
}

#[test]
fn a_walk_goes_on_after_a_file_that_is_gone() -> Result<()> {
    let files = Files::new()?;
    ["a/1", "a/3", "b"].iter().try_for_each(|name| files.write(name, ""))?;
    let rest: Vec<_> = Walk::new(&files.root, "").after("a/2").files().collect();
    assert_eq!(rest, ["a/3", "b"]);
    Ok(())
}

#[mcp_runtime::test]
async fn a_huge_file_is_listed_and_its_read_says_what_to_do() -> Result<()> {
    let files = Files::new()?;
    File::create(files.at("huge"))?.set_len(LARGEST_READ * 4)?;

    assert_eq!(files.client.resources().await?[0].size(), Some(LARGEST_READ * 4));
    let error = files.client.read("file:///huge").await.err().context("it was read")?;
    assert!(error.message().contains("read_text"), "{error}");
    let reply = files.client.call("read_text", json!({ "path": "huge" })).await?;
    assert!(reply.is_error() && reply.text().contains("not UTF-8 text"), "{}", reply.text());
    Ok(())
}

#[mcp_runtime::test]
async fn the_parts_of_a_text_join_up_without_a_broken_character() -> Result<()> {
    let files = Files::new()?;
    files.write("text", "aé日本🦀z")?;
    let (mut joined, mut next) = (String::new(), Some(0));
    while let Some(offset) = next {
        let arguments = json!({ "path": "text", "offset": offset, "length": 4 });
        let part: Part = files.client.call("read_text", arguments).await?.output()?;
        joined += &part.text;
        next = part.next_offset;
    }
    assert_eq!(joined, "aé日本🦀z");
    Ok(())
}

#[mcp_runtime::test]
async fn paths_are_found_and_completed() -> Result<()> {
    let files = Files::new()?;
    ["README.md", "docs/a.md", "docs/b.MD", "main.rs"]
        .iter()
        .try_for_each(|p| files.write(p, ""))?;

    let reply = files.client.call("find_files", json!({ "containing": ".Md", "limit": 2 })).await?;
    let Found { paths, has_more } = reply.output()?;
    assert_eq!(paths, ["README.md", "docs/a.md"]);
    assert!(has_more);

    let complete = |typed| files.client.complete("file:///{+path}", "path", typed);
    assert_eq!(*complete("d").await?, ["docs/"]);
    assert_eq!(*complete("docs/b").await?, ["docs/b.MD"]);
    Ok(())
}

#[mcp_runtime::test]
async fn a_listener_hears_of_an_edit_and_of_a_removal() -> Result<()> {
    let files = Files::new()?;
    files.write("docs/a b.md", "old")?;
    let mut changes = files.watch(&["file:///docs/a%20b.md"]).await?;

    files.write("docs/a b.md", "new")?;
    hear(&mut changes, Change::Resource("file:///docs/a%20b.md".to_owned())).await?;
    fs::remove_file(files.at("docs/a b.md"))?;
    hear(&mut changes, Change::Resources).await
}

#[mcp_runtime::test]
async fn a_folder_that_arrives_later_is_watched_too() -> Result<()> {
    let files = Files::new()?;
    files.write("../elsewhere/deep/a", "")?;
    let mut changes = files.watch(&["file:///new/deep/b"]).await?;

    fs::rename(files.at("../elsewhere"), files.at("new"))?;
    hear(&mut changes, Change::Resources).await?;
    files.write("new/deep/b", "")?;
    hear_of(&mut changes, &["new/deep/b"]).await
}

#[mcp_runtime::test]
async fn renaming_a_folder_changes_its_files_under_both_names_and_it_stays_watched() -> Result<()> {
    let files = Files::new()?;
    files.write("old/deep/a", "")?;
    let uris = ["file:///old/deep/a", "file:///new/deep/a", "file:///new/deep/b"];
    let mut changes = files.watch(&uris).await?;

    fs::rename(files.at("old"), files.at("new"))?;
    hear_of(&mut changes, &["old/deep/a", "new/deep/a"]).await?;
    files.write("new/deep/b", "")?;
    hear_of(&mut changes, &["new/deep/b"]).await
}

#[mcp_runtime::test]
async fn replacing_a_folder_changes_its_files_and_the_new_one_is_watched() -> Result<()> {
    let files = Files::new()?;
    ["site/gone", ".next/new"].iter().try_for_each(|path| files.write(path, ""))?;
    let uris = ["file:///site/gone", "file:///site/new", "file:///site/later"];
    let mut changes = files.watch(&uris).await?;

    fs::rename(files.at("site"), files.at(".previous"))?;
    fs::rename(files.at(".next"), files.at("site"))?;
    hear_of(&mut changes, &["site/gone", "site/new"]).await?;
    files.write("site/later", "")?;
    hear_of(&mut changes, &["site/later"]).await
}

#[cfg(unix)]
#[mcp_runtime::test]
async fn a_change_is_heard_of_through_every_kind_of_link() -> Result<()> {
    use std::os::unix::fs::symlink;

    type Edit = fn(&Files) -> Result<()>;
    let edits: [Edit; 4] = [
        |files| files.write("v1/a", "new"),
        |files| Ok(fs::remove_file(files.at("v1/a"))?),
        |files| Ok(fs::rename(files.at("v1"), files.at("v0"))?),
        |files| {
            symlink("v2", files.at(".next"))?;
            Ok(fs::rename(files.at(".next"), files.at("current"))?)
        },
    ];
    for edit in edits {
        let files = Files::new()?;
        ["v1/a", "v2/a"].iter().try_for_each(|path| files.write(path, ""))?;
        symlink("v1", files.at("current"))?;
        symlink("current/a", files.at("link"))?;
        symlink("link", files.at("chain"))?;
        let mut changes =
            files.watch(&["file:///current/a", "file:///link", "file:///chain"]).await?;

        edit(&files)?;
        hear_of(&mut changes, &["current/a", "link", "chain"]).await?;
    }
    Ok(())
}

#[mcp_runtime::test]
async fn where_watches_are_recursive_one_covers_every_folder() -> Result<()> {
    let files = Files::new()?;
    (0..30).try_for_each(|n| files.write(&format!("{n}/deep/a"), "old"))?;
    let watch =
        Watch::start(files.root.clone(), files.server.notifier(), RecursiveMode::Recursive)?;
    assert_eq!(watch.count()?, 1);
    thread::spawn(|| watch.run());
    let mut changes = files.client.listen(&["file:///29/deep/a"]).await?;

    files.write("29/deep/a", "new")?;
    hear_of(&mut changes, &["29/deep/a"]).await
}
