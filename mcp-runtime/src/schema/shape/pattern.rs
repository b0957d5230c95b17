//! A `pattern`, with an estimate of what matching it costs.

use std::str::Chars;

use mcp_runtime_core::{Invalid, pattern::Pattern};

#[derive(Debug)]
pub(in crate::schema) struct WeighedPattern {
    pub(in crate::schema) pattern: Pattern,
    /// The matcher follows every way through the pattern at once, so its work on a byte is bounded
    /// by the number of places in the pattern that it can be at.
    pub(in crate::schema) steps_per_byte: u64,
}

impl WeighedPattern {
    pub(super) fn new(text: &str) -> Result<Self, Invalid> {
        let pattern = Pattern::new(text)?;
        let is_anchored = text.starts_with('^') && !text.contains('|');
        Ok(Self {
            pattern,
            steps_per_byte: places(&mut text.chars(), is_anchored)
                .saturating_mul(2)
                .saturating_add(3),
        })
    }
}

/// Counts the characters and classes up to the end of a group, with repetitions written out.
///
/// While `is_in_step`, the text can have led to one place only, so a repeated class counts once.
fn places(rest: &mut Chars<'_>, mut is_in_step: bool) -> u64 {
    let mut total = 0_u64;
    let mut last = 0_u64;
    while let Some(symbol) = rest.next() {
        let added = match symbol {
            ')' => break,
            '*' | '+' | '?' => {
                is_in_step = false;
                continue;
            }
            '^' | '$' | '|' => continue,
            '{' => {
                let counts: String = rest.by_ref().take_while(|symbol| *symbol != '}').collect();
                let most = counts.split(',').filter_map(|count| count.trim().parse().ok()).max();
                let copies: u64 = if is_in_step && last == 1 { 1 } else { most.unwrap_or(1) };
                is_in_step &= !counts.contains(',');
                total = total.saturating_add(last.saturating_mul(copies.saturating_sub(1)));
                continue;
            }
            '(' => {
                is_in_step = false;
                places(rest, false).saturating_add(1)
            }
            '[' => {
                skip_class(rest);
                1
            }
            '\\' => {
                rest.next();
                1
            }
            _ => 1,
        };
        total = total.saturating_add(added);
        last = added;
    }
    total
}

fn skip_class(rest: &mut Chars<'_>) {
    while let Some(symbol) = rest.next() {
        match symbol {
            ']' => break,
            '\\' => drop(rest.next()),
            _ => {}
        }
    }
}
