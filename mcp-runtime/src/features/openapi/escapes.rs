//! Finds a text inside another, in whatever way JSON, HTML or a URL has escaped it.

use std::ops::Range;

/// How many escapings may lie on one another, as for a URL in HTML in a JSON string.
const LAYERS: usize = 3;
/// The most bytes that one byte is taken to grow to.
pub(super) const GROWTH: usize = 16;

/// Each place in `text` that spells `wanted`. They may overlap.
pub(super) fn find_all<'a>(
    text: &'a str,
    wanted: &'a str,
) -> impl Iterator<Item = Range<usize>> + 'a {
    let first = wanted.chars().next();
    let may_begin = move |letter| Some(letter) == first || matches!(letter, '%' | '\\' | '&' | '+');
    let starts = text.match_indices(may_begin).filter(move |_| first.is_some());
    starts.filter_map(|(start, _)| Some(start..text.len() - skip(&text[start..], wanted)?.len()))
}

/// What follows the longest spelling of `wanted` at the start of `text`.
fn skip<'a>(text: &'a str, wanted: &str) -> Option<&'a str> {
    // `%25` spells both `%` and `%25`, so there may be several ways to go on.
    let mut rests = vec![text];
    for letter in wanted.chars() {
        let readings = rests.iter().flat_map(|rest| (0..=LAYERS).filter_map(|it| read(rest, it)));
        let fitting =
            readings.filter(|(found, _)| *found == letter || (*found, letter) == ('+', ' '));
        rests = fitting.map(|(_, rest)| rest).collect();
        rests.sort_by_key(|rest| rest.len());
        rests.dedup_by_key(|rest| rest.len());
        rests.first()?;
    }
    rests.first().copied()
}

/// The first character of `text` once `layers` of escapes are undone, and the rest.
fn read(text: &str, layers: usize) -> Option<(char, &str)> {
    let Some(layers) = layers.checked_sub(1) else {
        let mut letters = text.chars();
        return Some((letters.next()?, letters.as_str()));
    };
    let mut reader = Reader { rest: text, layers };
    let first = reader.next()?;
    let after_first = reader.rest;
    let unescaped = match first {
        '%' => reader.percent(),
        '\\' => reader.backslash(),
        '&' => reader.entity(),
        _ => None,
    };
    Some(unescaped.map_or((first, after_first), |letter| (letter, reader.rest)))
}

/// Reads the remainder of one escape, which may itself be escaped `layers` times.
struct Reader<'a> {
    rest: &'a str,
    layers: usize,
}

impl Reader<'_> {
    fn next(&mut self) -> Option<char> {
        let (letter, rest) = read(self.rest, self.layers)?;
        self.rest = rest;
        Some(letter)
    }

    fn expect(&mut self, wanted: &str) -> Option<()> {
        wanted.chars().all(|letter| self.next() == Some(letter)).then_some(())
    }

    fn hex<T: TryFrom<u32>>(&mut self, digits: usize) -> Option<T> {
        let number = (0..digits).try_fold(0, |sum, _| Some(sum * 16 + self.next()?.to_digit(16)?));
        number?.try_into().ok()
    }

    fn percent(&mut self) -> Option<char> {
        let first: u8 = self.hex(2)?;
        let mut bytes = vec![first];
        // The first byte of UTF-8 says how many there are.
        for _ in 1..first.leading_ones() {
            self.expect("%")?;
            bytes.push(self.hex(2)?);
        }
        str::from_utf8(&bytes).ok()?.chars().next()
    }

    fn backslash(&mut self) -> Option<char> {
        match self.next()? {
            'u' => {
                let first: u16 = self.hex(4)?;
                char::from_u32(first.into()).or_else(|| {
                    self.expect("\\u")?;
                    char::decode_utf16([first, self.hex(4)?]).next()?.ok()
                })
            }
            'x' => self.hex::<u8>(2).map(char::from),
            't' => Some('\t'),
            letter => letter.is_ascii_punctuation().then_some(letter),
        }
    }

    fn entity(&mut self) -> Option<char> {
        const LONGEST: usize = 9;
        let mut name = String::new();
        loop {
            match self.next().filter(|_| name.len() <= LONGEST)? {
                ';' => break,
                letter => name.push(letter.to_ascii_lowercase()),
            }
        }
        match &*name {
            "amp" => Some('&'),
            "apos" => Some('\''),
            "colon" => Some(':'),
            "equals" => Some('='),
            "gt" => Some('>'),
            "lt" => Some('<'),
            "plus" => Some('+'),
            "quot" => Some('"'),
            "sol" => Some('/'),
            _ => {
                let digits = name.strip_prefix('#')?;
                let (digits, radix) = digits.strip_prefix('x').map_or((digits, 10), |it| (it, 16));
                char::from_u32(u32::from_str_radix(digits, radix).ok()?)
            }
        }
    }
}
