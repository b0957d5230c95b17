//! Why a value is refused, and where in it the fault lies.

use std::{
    borrow::Cow,
    cell::{Cell, RefCell},
    fmt,
};

use mcp_runtime_core::{
    invalid::{quoted_list, suggestion},
    uri::could_escape,
};
use serde::de::{self, Expected, Unexpected};

use crate::base::{OnDrop, excerpt};

/// Where a value differs from its schema or its type, and how.
#[derive(PartialEq, Eq)]
pub(crate) struct Mismatch(Box<MismatchDetails>);

#[derive(PartialEq, Eq)]
struct MismatchDetails {
    /// Like `.tags[2]`. Empty for the value itself.
    path: String,
    problem: Cow<'static, str>,
    source: Objector,
}

/// Who refuses a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Objector {
    Schema,
    /// The type's own `Deserialize`, in words that may need explaining.
    Type,
    /// A limit on work, memory or depth. No other reading of the value is then tried.
    Limit,
}

impl Mismatch {
    pub(crate) fn new(problem: impl Into<Cow<'static, str>>) -> Self {
        Self::by(Objector::Schema, problem)
    }

    pub(super) fn by(source: Objector, problem: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(MismatchDetails { path: String::new(), problem: problem.into(), source }))
    }

    pub(crate) fn unknown_key<'a>(key: &str, known: impl Iterator<Item = &'a str> + Clone) -> Self {
        let problem = match quoted_list(known.clone()) {
            none if none.is_empty() => "unknown name; no names are valid here".to_owned(),
            names => format!("unknown name{} (valid names: {names})", suggestion(key, known)),
        };
        Self::new(problem).under(key)
    }

    /// The error for a `key` that serde takes, such as an alias, and the schema does not show.
    pub(crate) fn hidden_name<'a>(key: &str, known: impl Iterator<Item = &'a str>) -> Self {
        let names = quoted_list(known);
        Self::new(format!("a name that the schema does not show, which is neither taken nor ignored (valid names: {names})")).under(key)
    }

    /// The error for a field that has come twice, under its name or one of its `aliases`.
    pub(crate) fn given_twice(name: &str, aliases: &[impl AsRef<str>]) -> Self {
        let problem = match quoted_list(aliases.iter().map(AsRef::as_ref)) {
            none if none.is_empty() => "given twice".to_owned(),
            aliases => format!("given twice; send only one of `{name}`, {aliases}"),
        };
        Self::new(problem).under(name)
    }

    /// The error for keys that are missing, each with what its value should be. Each attempt costs a
    /// model a turn, so it names many.
    pub(crate) fn missing<'a>(mut keys: impl Iterator<Item = (&'a str, String)>) -> Option<Self> {
        const MOST_NAMED: usize = 20;
        let (first, expected) = keys.next()?;
        let more = keys.by_ref().take(MOST_NAMED - 1);
        let mut more: Vec<_> =
            more.map(|(key, expected)| format!("`{key}` ({})", excerpt(&expected))).collect();
        more.extend(Some(keys.count()).filter(|rest| *rest > 0).map(|rest| format!("{rest} more")));
        let also = if more.is_empty() { "" } else { ". Also missing: " };
        Some(
            Self::new(format!("missing; expected {expected}{also}{}", more.join(", ")))
                .under(first),
        )
    }

    /// Refuses text that could lead outside a directory.
    pub(crate) fn check_path(text: &str) -> Result<(), Self> {
        if could_escape(text) {
            return Err(Self::new(format!("{:?} could lead outside its directory", excerpt(text))));
        }
        Ok(())
    }

    /// Whether the value was too large or too deep to be read.
    pub(crate) fn is_over_limit(&self) -> bool {
        self.objector() == Objector::Limit
    }

    /// Where the fault lies, such as `tags[2]`.
    pub(crate) fn place(&self) -> &str {
        self.path().trim_start_matches('.')
    }

    pub(super) fn objector(&self) -> Objector {
        self.0.source
    }

    pub(super) fn path(&self) -> &str {
        &self.0.path
    }

    pub(super) fn problem(&self) -> &str {
        &self.0.problem
    }

    /// The same fault in better words, which need no more explaining.
    pub(super) fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        self.0.problem = reword(&self.0.problem).into();
        self.0.source = Objector::Schema;
        self
    }

    pub(crate) fn under(self, key: &str) -> Self {
        self.within(&format!(".{}", excerpt(key)))
    }

    pub(super) fn at(self, index: usize) -> Self {
        self.within(&format!("[{index}]"))
    }

    pub(super) fn within(mut self, path: &str) -> Self {
        self.0.path.insert_str(0, path);
        self
    }

    /// A sentence about the `noun` at fault, such as "argument".
    pub(crate) fn describe(&self, noun: &str) -> String {
        match self.place() {
            "" => format!("invalid {noun}: {}", self.problem()),
            path => format!("invalid {noun} `{}`: {}", excerpt(path), self.problem()),
        }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if WORDS.get() == Words::LeftOut {
            WORDS.set(Words::Missed);
        }
        f.write_str(self.problem())
    }
}

impl fmt::Debug for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {self}", self.path())
    }
}

impl std::error::Error for Mismatch {}

thread_local! {
    /// What types have objected to, while an [`ErrorWatch`] lives.
    static WATCHED: RefCell<Option<Objections>> = const { RefCell::new(None) };
    static WORDS: Cell<Words> = const { Cell::new(Words::Written) };
}

/// Whether the errors of a type's `Deserialize` are put into words.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Words {
    Written,
    LeftOut,
    /// They are left out, and the type has wanted to read some.
    Missed,
}

/// What `read` gives if its errors have no words, unless it has looked at them. Serde makes an error for
/// each variant of an untagged enum that it tries in vain, and throws it away.
pub(super) fn without_words<T>(read: impl FnOnce() -> T) -> Option<T> {
    let before = WORDS.replace(Words::LeftOut);
    let _restored = OnDrop::new(|| WORDS.set(before));
    let outcome = read();
    (WORDS.get() == Words::LeftOut).then_some(outcome)
}

/// An error that a type's `Deserialize` has made.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Objection {
    MissingField(&'static str),
    /// No variant of an untagged enum fits.
    NoVariant,
    Value(String),
}

/// How often each objection was made.
#[derive(Default)]
pub(super) struct Objections(pub(super) Vec<(Objection, usize)>);

impl Objections {
    pub(super) fn count(&self, wanted: &Objection) -> usize {
        self.0.iter().find(|(known, _)| known == wanted).map_or(0, |(_, count)| *count)
    }

    fn add(&mut self, mut objection: Objection) {
        /// A message may quote its value, so a client decides how many different ones there are.
        const MOST_MESSAGES: usize = 32;
        if matches!(objection, Objection::Value(_))
            && self.0.len() >= MOST_MESSAGES
            && self.count(&objection) == 0
        {
            objection = Objection::Value("its type refuses it".to_owned());
        }
        match self.0.iter_mut().find(|(known, _)| *known == objection) {
            Some((_, count)) => *count += 1,
            None => self.0.push((objection, 1)),
        }
    }
}

/// Notices the errors that serde throws away. They are never returned, so the only place to see
/// them is where they are made.
pub(super) struct ErrorWatch(());

impl ErrorWatch {
    pub(super) fn start() -> Self {
        WATCHED.set(Some(Objections::default()));
        Self(())
    }

    pub(super) fn finish(self) -> Objections {
        let seen = WATCHED.take().unwrap_or_default();
        drop(self);
        seen
    }

    fn note(objection: impl FnOnce() -> Objection) {
        WATCHED.with_borrow_mut(|watched| {
            if let Some(seen) = watched {
                seen.add(objection());
            }
        });
    }
}

impl Drop for ErrorWatch {
    fn drop(&mut self) {
        WATCHED.set(None);
    }
}

impl de::Error for Mismatch {
    fn custom<T: fmt::Display>(message: T) -> Self {
        let problem = excerpt(&message.to_string());
        if problem.starts_with("data did not match any variant") {
            ErrorWatch::note(|| Objection::NoVariant);
        } else if !problem.starts_with("no variant of enum ") {
            // That one is how serde finds that a flattened enum was left out.
            ErrorWatch::note(|| Objection::Value(problem.clone()));
        }
        Self::by(Objector::Type, problem)
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        if WORDS.get() != Words::Written {
            return Self::by(Objector::Type, "");
        }
        Self::by(Objector::Type, format!("invalid type: {}, expected {expected}", brief(found)))
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(format_args!("invalid value: {}, expected {expected}", brief(found)))
    }

    fn missing_field(field: &'static str) -> Self {
        ErrorWatch::note(|| Objection::MissingField(field));
        Self::by(Objector::Type, ["missing field `", field, "`"].concat())
    }
}

/// What was found, in JSON's words and at a cost that does not grow with it.
fn brief(found: Unexpected<'_>) -> impl fmt::Display {
    fmt::from_fn(move |f| match found {
        Unexpected::Unit => f.write_str("null"),
        Unexpected::Str(text) => write!(f, "string \"{}\"", excerpt(text)),
        other => write!(f, "{other}"),
    })
}
