//! An operation's path, as OpenAPI writes it or as a router's own syntax has been left in it.

use super::document::Flaw;

pub(super) struct Path {
    /// With `{name}` for each variable.
    pub(super) template: String,
    /// What the document has after a `?`.
    pub(super) query: String,
    pub(super) variables: Vec<Variable>,
}

pub(super) struct Variable {
    pub(super) name: String,
    /// Whether its value may be several segments.
    pub(super) is_wildcard: bool,
}

impl Path {
    /// `declared` are the names of the parameters that are `in: path`.
    pub(super) fn parse(written: &str, declared: &[String]) -> Result<Self, Flaw> {
        let flaw = |why: &str| Flaw::Unservable(format!("its path has {why}"));
        let mut path =
            Self { template: "/".to_owned(), query: String::new(), variables: Vec::new() };
        let mut rest = written.strip_prefix('/').unwrap_or(written);
        while let Some(first) = rest.chars().next() {
            let begins_segment = path.template.ends_with('/');
            let (variable, length) = match first {
                // Documents tell operations on one path apart by a fragment, or by a query.
                '?' | '#' => {
                    path.query = rest.split('#').next().unwrap_or_default().replacen('?', "", 1);
                    break;
                }
                '{' => {
                    in_braces(rest, declared).ok_or_else(|| flaw("a `{` that opens no variable"))?
                }
                '<' | ':' | '*' if begins_segment => of_router(rest)
                    .filter(|(variable, _)| declared.contains(&variable.name))
                    .ok_or_else(|| {
                        let segment = rest.split('/').next().unwrap_or_default();
                        flaw(&format!("`{segment}`, for which it declares no parameter"))
                    })?,
                _ => {
                    path.template.push(first);
                    rest = &rest[first.len_utf8()..];
                    continue;
                }
            };
            path.template.extend(["{", &variable.name, "}"]);
            path.variables.push(variable);
            rest = &rest[length..];
        }
        if path.query.contains('{') {
            return Err(flaw("a variable after the `?`"));
        }
        Ok(path)
    }
}

/// `{id}`, and also `{id:[0-9]+}`, `{+path}`, `{*path}`, `{path*}` or `{name=shelves/*}`. Gives its length too.
fn in_braces(text: &str, declared: &[String]) -> Option<(Variable, usize)> {
    let mut depth = 0;
    let end = text.find(|letter| {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        depth == 0
    })?;
    let written = &text[1..end];
    let (name, pattern) = written.split_once([':', '=']).unwrap_or((written, ""));
    let is_wildcard = name.contains(['*', '+'])
        || pattern.contains('/')
        || matches!(pattern, "path" | ".*" | ".+" | "**");
    let is_declared = declared.iter().any(|name| name == written);
    let name = if is_declared { written } else { name.trim_matches(['*', '+', '?', ' ']) };
    let is_name = !name.is_empty() && !name.contains(['/', '{', '}']);
    is_name.then(|| (Variable { name: name.to_owned(), is_wildcard }, end + 1))
}

/// `:id`, `*path`, `<id>` or `<int:id>`, and its length.
fn of_router(text: &str) -> Option<(Variable, usize)> {
    if let Some(inner) = text.strip_prefix('<') {
        let inner = inner.split_once('>')?.0;
        let (converter, name) = inner.split_once(':').unwrap_or(("", inner));
        return Some((
            Variable { name: name.to_owned(), is_wildcard: converter == "path" },
            inner.len() + 2,
        ));
    }
    let name = text[1..].split(|letter: char| !letter.is_alphanumeric() && letter != '_').next()?;
    Some((Variable { name: name.to_owned(), is_wildcard: text.starts_with('*') }, name.len() + 1))
}
