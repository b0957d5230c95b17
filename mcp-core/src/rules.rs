//! The rules that concern more than one of an item's keys. The macros apply them to attributes,
//! and the runtime to the items that it is given.

use std::cmp::Ordering;

use crate::{
    Invalid,
    invalid::{quoted_list, refuse, suggestion},
    template::UriTemplate,
    uri::Uri,
};

/// Checks that a tool's hints do not contradict each other.
pub fn check_hints(is_read_only: bool, is_destructive: bool) -> Result<(), Invalid> {
    if is_read_only && is_destructive {
        refuse!("a `read_only` tool changes nothing, so it cannot be `destructive`: remove one");
    }
    Ok(())
}

/// Checks that a resource which needs scopes stays out of shared caches.
pub fn check_cache(is_public: bool, has_scopes: bool) -> Result<(), Invalid> {
    if is_public && has_scopes {
        refuse!(
            "a shared cache would give this to callers without its `scopes`: write `cache = private`"
        );
    }
    Ok(())
}

/// Checks that an item which is open to guests needs no scope.
pub fn check_anonymous(is_anonymous: bool, has_scopes: bool) -> Result<(), Invalid> {
    if is_anonymous && has_scopes {
        refuse!("a caller without a token has no `scopes`: remove them, or `anonymous`");
    }
    Ok(())
}

/// Where a resource is found.
#[derive(Clone, Debug)]
pub enum Address {
    /// At one URI.
    Fixed(Uri),
    /// At every URI that a template matches.
    Template(UriTemplate),
}

impl Address {
    /// Reads a URI or a URI template.
    pub fn new(text: &str) -> Result<Self, Invalid> {
        if UriTemplate::is_template(text) {
            UriTemplate::new(text).map(Self::Template)
        } else {
            Uri::new(text).map(Self::Fixed)
        }
    }

    /// The address as it was written.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Fixed(uri) => uri.as_str(),
            Self::Template(template) => template.as_str(),
        }
    }

    /// Checks that a resource at this address may have a `size`.
    pub fn check_size(&self) -> Result<(), Invalid> {
        match self {
            Self::Fixed(_) => Ok(()),
            Self::Template(_) => {
                refuse!("a template has no one `size`: give each resource its own, through `list`")
            }
        }
    }

    /// Checks that a resource at this address may have a `list` function.
    pub fn check_list(&self) -> Result<(), Invalid> {
        match self {
            Self::Fixed(_) => {
                refuse!(
                    "`list` enumerates a template's resources, but this URI has no `{{variable}}`"
                )
            }
            Self::Template(_) => Ok(()),
        }
    }
}

/// Whether a range holds no value. `bounds` says how its lower bound compares to its upper.
pub fn is_empty_range(bounds: Ordering, is_exclusive: bool) -> bool {
    match bounds {
        Ordering::Less => false,
        Ordering::Equal => is_exclusive,
        Ordering::Greater => true,
    }
}

/// The error for an empty range that is written as `range`. It stands apart from
/// [`is_empty_range`] because a macro leaves the comparison of named constants to the compiler.
pub fn empty_range(range: &str, is_exclusive: bool) -> Invalid {
    let fix = if is_exclusive { ", and write `..=` to include the upper" } else { "" };
    Invalid(format!("the range `{range}` is empty: put the lower bound first{fix}"))
}

/// Checks that a placeholder in a `confirm` question names one of the tool's `arguments`.
pub fn check_placeholder(placeholder: &str, arguments: &[&str]) -> Result<(), Invalid> {
    if arguments.contains(&placeholder) {
        return Ok(());
    }
    let problem = not_an_argument(placeholder);
    let hint = suggestion(placeholder, arguments.iter().copied());
    if arguments.is_empty() {
        refuse!("{problem}: it has none")
    } else if hint.is_empty() {
        refuse!("{problem}: its parameters are {}", quoted_list(arguments.iter().copied()))
    }
    refuse!("{problem}{hint}")
}

/// Says that a `confirm` question cannot show `placeholder`.
pub fn not_an_argument(placeholder: &str) -> String {
    if placeholder.is_empty() {
        "`{}` names no argument".to_owned()
    } else {
        format!("`{{{placeholder}}}` is not an argument of this tool")
    }
}

/// Checks that `header` is free, given each earlier argument's name and header.
pub fn check_header_is_free<'a>(
    header: &str,
    earlier: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Result<(), Invalid> {
    match earlier.into_iter().find(|(_, taken)| taken.eq_ignore_ascii_case(header)) {
        Some((argument, _)) => refuse!("`{argument}` has the header `{header}` too: change one"),
        None => Ok(()),
    }
}

/// Checks one of an icon's sizes.
pub fn check_icon_size(size: &str) -> Result<(), Invalid> {
    let is_length = |text: &str| {
        text.starts_with(|first| matches!(first, '1'..='9')) && text.parse::<u32>().is_ok()
    };
    let is_area =
        size.split_once('x').is_some_and(|(wide, high)| is_length(wide) && is_length(high));
    if size != "any" && !is_area {
        refuse!("`{size}` is not the size of an icon: write one like `48x48`, or `any`");
    }
    Ok(())
}
