//! Writes a Rust pattern as JavaScript takes it. A client that validates compiles each `pattern` as a
//! `RegExp` with the flag `u`, and one that throws can cost the whole list of tools.

use std::{iter::Peekable, str::Chars};

/// The characters that JavaScript lets, and needs, a backslash make plain.
const SYNTAX: &str = r"^$\.*+?()[]{}|/";

/// What a quantifier would apply to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Preceding {
    Nothing,
    Atom,
    Quantifier,
}

/// A pattern that matches the same text, or `None` where JavaScript has no sure equivalent.
pub(super) fn translate(pattern: &str) -> Option<String> {
    let mut rest = pattern.chars().peekable();
    let mut out = String::new();
    let mut preceding = Preceding::Nothing;
    while let Some(symbol) = rest.next() {
        preceding = match symbol {
            '\\' => escape(&mut rest, false, &mut out)?,
            '[' => class(&mut rest, &mut out)?,
            '(' => group(&mut rest, &mut out)?,
            '*' | '+' | '?' | '{' => quantifier(symbol, preceding, &mut rest, &mut out)?,
            _ => {
                out.extend(matches!(symbol, ']' | '}').then_some('\\'));
                out.push(symbol);
                if matches!(symbol, '^' | '$' | '|') { Preceding::Nothing } else { Preceding::Atom }
            }
        };
    }
    Some(out)
}

type Rest<'a> = Peekable<Chars<'a>>;

fn quantifier(
    symbol: char,
    preceding: Preceding,
    rest: &mut Rest<'_>,
    out: &mut String,
) -> Option<Preceding> {
    out.push(symbol);
    if symbol == '{' {
        out.push(rest.next_if(char::is_ascii_digit)?);
        out.extend(std::iter::from_fn(|| {
            rest.next_if(|next| next.is_ascii_digit() || *next == ',')
        }));
        out.push(rest.next_if_eq(&'}')?);
    }
    match (preceding, symbol) {
        (Preceding::Atom, _) => Some(Preceding::Quantifier),
        (Preceding::Quantifier, '?') => Some(Preceding::Nothing),
        _ => None,
    }
}

/// A group's name is of no use to a validator. Flags have no equivalent.
fn group(rest: &mut Rest<'_>, out: &mut String) -> Option<Preceding> {
    out.push('(');
    if rest.next_if_eq(&'?').is_some() {
        match rest.next()? {
            ':' => {}
            'P' | '<' => drop(rest.find(|symbol| *symbol == '>')?),
            _ => return None,
        }
        out.push_str("?:");
    }
    Some(Preceding::Nothing)
}

fn class(rest: &mut Rest<'_>, out: &mut String) -> Option<Preceding> {
    out.push('[');
    out.extend(rest.next_if_eq(&'^'));
    if rest.next_if_eq(&']').is_some() {
        out.push_str(r"\]");
    }
    loop {
        match rest.next()? {
            ']' => break,
            '[' => return None,
            '-' if rest.peek() == Some(&'-') => return None,
            '\\' => drop(escape(rest, true, out)?),
            symbol => out.push(symbol),
        }
    }
    out.push(']');
    Some(Preceding::Atom)
}

fn escape(rest: &mut Rest<'_>, is_in_class: bool, out: &mut String) -> Option<Preceding> {
    let symbol = rest.next()?;
    match symbol {
        'A' | 'z' if !is_in_class => out.push(if symbol == 'A' { '^' } else { '$' }),
        'b' | 'B' if !is_in_class => out.extend(['\\', symbol]),
        'd' | 'D' | 'w' | 'W' | 's' | 'S' | 't' | 'n' | 'r' | 'f' | 'v' => {
            out.extend(['\\', symbol]);
        }
        'x' | 'u' => {
            out.extend(['\\', symbol]);
            for _ in 0..if symbol == 'x' { 2 } else { 4 } {
                out.push(rest.next_if(char::is_ascii_hexdigit)?);
            }
        }
        _ if SYNTAX.contains(symbol) || symbol == '-' && is_in_class => out.extend(['\\', symbol]),
        _ if symbol.is_alphanumeric() || matches!(symbol, '<' | '>') => return None,
        _ => out.push(symbol),
    }
    Some(if matches!(symbol, 'A' | 'z' | 'b' | 'B') { Preceding::Nothing } else { Preceding::Atom })
}
