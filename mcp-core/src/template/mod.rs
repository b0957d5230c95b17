//! URI templates of RFC 6570, levels 1 to 3 and `*` for a list, as far as a URI can be matched
//! back to the values that it was expanded from.
//!
//! `syntax` reads the text, `plan` turns it into steps or says why it is ambiguous, `matching`
//! runs the steps, and `index` finds the few templates that are worth running. `expansion` goes the
//! other way.

mod expansion;
mod index;
mod matching;
mod plan;
mod syntax;

use std::cmp::Reverse;

pub use index::Index;
pub use matching::{Captured, Captures, Target};

use crate::Invalid;

/// A template that can be matched back.
#[derive(Clone, Debug)]
pub struct UriTemplate {
    text: Box<str>,
    variables: Vec<Variable>,
    /// The steps up to the named query. Trailing variables such as `{/section}` may be left out,
    /// and each way to do so is one more form. The fullest comes first.
    forms: Vec<Vec<Step>>,
    /// The character that opens the named query, if there is one.
    query: Option<char>,
    /// The variable of a closing `{#name}`.
    fragment: Option<usize>,
}

/// A variable of a template.
#[derive(Clone, Debug)]
pub struct Variable {
    /// The name, as written.
    pub name: String,
    /// The part of the URI that holds it.
    pub place: Place,
    /// Whether it was marked as a list with `*`.
    pub is_list: bool,
}

impl Variable {
    /// Whether a URI may leave the variable out, so that its parameter needs a default.
    pub fn is_optional(&self) -> bool {
        self.place == Place::NamedQuery
    }
}

/// A part of a URI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The host or the path.
    Path,
    /// A fixed position in the query, as in `?id={id}`.
    Query,
    /// `{?name}` or `{&name}`: given by name, in any order, or left out.
    NamedQuery,
    /// The fragment.
    Fragment,
}

#[derive(Clone, Debug)]
enum Step {
    /// Text with normalized escapes. Two never follow each other, nor do two slots.
    Literal(String),
    Slot(Slot),
}

#[derive(Clone, Copy, Debug)]
struct Slot {
    variable: usize,
    reach: Reach,
    /// What stands between the items of a list.
    separator: Option<char>,
}

/// How far a variable's value may extend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reach {
    /// One segment, or part of one.
    Segment,
    /// What follows the name of `{;name}`: nothing, or `=` and the value.
    Assigned,
    /// Any number of segments.
    Segments,
}

impl UriTemplate {
    /// Whether a resource's `uri` is meant as a template.
    pub fn is_template(uri: &str) -> bool {
        uri.contains(['{', '}'])
    }

    /// Checks that `text` is a valid template whose expansions can be told apart.
    pub fn new(text: &str) -> Result<Self, Invalid> {
        plan::plan(text, &syntax::parse(text)?)
    }

    /// The template as it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The variables, in the order of the text.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// A string that is the same for two templates that claim the same URIs.
    pub fn shape(&self) -> String {
        let pieces = self.forms[0].iter().map(|step| match step {
            Step::Literal(text) => text.as_str(),
            Step::Slot(Slot { reach: Reach::Segments, .. }) => "{+}",
            Step::Slot(_) => "{}",
        });
        let mut shape: String = pieces.collect();
        let authority = crate::uri::authority_end(&shape);
        shape[..authority].make_ascii_lowercase();
        shape
    }

    /// Sorts the template that should win first: more fixed text, then narrower variables.
    pub fn precedence(&self) -> impl Ord + '_ {
        let (mut fixed, mut is_wide) = (0, false);
        for step in &self.forms[self.forms.len() - 1] {
            match step {
                Step::Literal(text) => fixed += text.len(),
                Step::Slot(slot) => is_wide |= slot.reach == Reach::Segments,
            }
        }
        let first_variable = self.text.find('{');
        (Reverse(fixed), is_wide, self.forms.len(), Reverse(first_variable), &self.text)
    }
}
