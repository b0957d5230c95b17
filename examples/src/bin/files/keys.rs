//! Recognizes private keys, so that none is served.

use std::{
    io::{self, Seek},
    path::Path,
};

use cap_std::fs::File;

use crate::resources::read_up_to;

/// Binary key stores, and files of variables, which their contents do not give away.
const EXTENSIONS: [&str; 8] = ["der", "env", "jks", "key", "keystore", "p12", "p8", "pfx"];

/// Enough for a key that follows its chain of certificates.
const HEAD: u64 = 16 * 1024;

/// Where a key begins in PEM (OpenSSH's too), `OpenPGP`, `PuTTY` and age. Each is in two parts, so that
/// this file is not taken for a key.
const MARKS: [[&str; 2]; 4] = [
    ["PRIVATE KEY", "-----"],
    ["PRIVATE KEY BLOCK", "-----"],
    ["PuTTY-User-", "Key-File-"],
    ["AGE-SECRET-", "KEY-"],
];

pub(crate) fn is_named_as_secret(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Leaves `file` at its start.
pub(crate) fn holds_key(file: &mut File) -> io::Result<bool> {
    let head = read_up_to(file, HEAD)?;
    file.rewind()?;
    let text = String::from_utf8_lossy(&head);
    Ok(MARKS.iter().any(|mark| text.contains(&mark.concat())))
}
