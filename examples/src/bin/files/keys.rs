//! Recognizes private keys, so that none is served.

use std::{
    io::{self, Seek},
    path::Path,
};

use cap_std::fs::File;

use crate::resources::read_up_to;

/// Binary key stores, and files of variables, which their contents do not give away.
const EXTENSIONS: [&str; 8] = ["der", "env", "jks", "key", "keystore", "p12", "p8", "pfx"];

/// Enough for a key that follows a bundle of certificates.
const HEAD: u64 = 256 * 1024;

/// Where a key begins in PEM (OpenSSH's too), SSH2, `OpenPGP`, `PuTTY`, age and a kubeconfig. Each is
/// in two parts, so that this file is not taken for a key.
const MARKS: [[&str; 2]; 6] = [
    ["PRIVATE KEY", " ----"],
    ["client-key", "-data:"],
    ["PRIVATE KEY", "-----"],
    ["PRIVATE KEY BLOCK", "-----"],
    ["PuTTY-User-", "Key-File-"],
    ["AGE-SECRET-", "KEY-"],
];

/// What an editor or a person puts after the name of a copy.
const COPIES: [&str; 5] = ["~", ".bak", ".backup", ".old", ".orig"];

pub(crate) fn is_named_as_secret(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    let original = COPIES.iter().fold(&*name, |name, suffix| name.trim_end_matches(suffix));
    original.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension))
}

/// Leaves `file` at its start.
pub(crate) fn holds_key(file: &mut File) -> io::Result<bool> {
    let head = read_up_to(file, HEAD)?;
    file.rewind()?;
    // Without its zero bytes, ASCII in UTF-16 reads as it does in UTF-8.
    let text = String::from_utf8_lossy(&head).replace('\0', "");
    let has_member = |name: &str| text.contains(&format!("\"{name}\":"));
    let is_private_jwk = has_member("kty") && has_member("d");
    Ok(is_private_jwk || MARKS.iter().any(|mark| text.contains(&mark.concat())))
}
