//! The inside of JSON strings and numbers, many bytes at a time.
//!
//! Prose and source code have an escape every few words. A search that starts again after each one
//! spends its time starting, so [`mark`] finds those of a whole block at once.

#![expect(clippy::inline_always, reason = "a call costs as much as a short string does")]

use std::string::FromUtf8Error;

const ONES: u64 = u64::MAX / 255;
const BLOCK: usize = 64;

/// `String::from_utf8`, which takes ten times as long as this for text in another script.
pub(super) fn into_text(bytes: Vec<u8>) -> Result<String, FromUtf8Error> {
    let is_quick = bytes.len() < 8 * BLOCK || bytes.is_ascii();
    let checked = (!is_quick).then(|| simdutf8::basic::from_utf8(&bytes).ok()).flatten();
    checked.map(String::from).map_or_else(|| String::from_utf8(bytes), Ok)
}

/// How many digits `bytes` begin with.
#[inline(always)]
pub(super) fn digits(bytes: &[u8]) -> usize {
    let mut rest = bytes;
    while let Some((word, later)) = rest.split_first_chunk() {
        let values = u64::from_le_bytes(*word) ^ (ONES * u64::from(b'0'));
        // The sum sets the top bit of a byte that is over 9.
        let others = (values.wrapping_add(ONES * 0x76) | values) & (ONES << 7);
        if others != 0 {
            return bytes.len() - rest.len() + others.trailing_zeros() as usize / 8;
        }
        rest = later;
    }
    bytes.len() - rest.len() + rest.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// How many bytes at the start surely are no quote, backslash or control character. It looks no
/// further than most strings are long.
#[inline(always)]
pub(super) fn plain_start(bytes: &[u8]) -> usize {
    let mut passed = 0;
    while passed < BLOCK
        && let Some(word) = bytes.get(passed..passed + 8).and_then(<[u8]>::first_chunk)
    {
        let word = u64::from_le_bytes(*word);
        // Subtraction sets the top bit of the first byte that is less. Flipping one bit puts the
        // quote right after the control characters.
        let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit));
        let found = below(word ^ (ONES * 2), 0x21) | below(word ^ (ONES * u64::from(b'\\')), 1);
        let found = found & !word & (ONES << 7);
        if found != 0 {
            return passed + found.trailing_zeros() as usize / 8;
        }
        passed += 8;
    }
    passed
}

/// The first `N` bytes, with spaces for those that are missing.
#[inline]
fn window<'a, const N: usize>(bytes: &'a [u8], padded: &'a mut [u8; N]) -> &'a [u8; N] {
    bytes.first_chunk().unwrap_or_else(|| {
        *padded = [b' '; N];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    })
}

/// A bit for each quote, backslash and control character in the first block of `window`.
#[inline]
fn mark<const N: usize>(window: &[u8; N]) -> u64 {
    #[inline(never)]
    fn of_block(block: &[u8; BLOCK]) -> u64 {
        /// Multiplying by this gathers the lowest bit of each byte in the highest byte.
        const GATHER: u64 = 0x0102_0408_1020_4080;
        // The compiler turns this loop into vector instructions.
        let mut flags = [0; BLOCK];
        for (flag, byte) in flags.iter_mut().zip(block) {
            *flag = u8::from(*byte == b'"') | u8::from(*byte == b'\\') | u8::from(*byte < b' ');
        }
        let words = std::hint::black_box(&flags).as_chunks::<8>().0.iter().rev();
        let gather = |word: &[u8; 8]| u64::from_le_bytes(*word).wrapping_mul(GATHER) >> 56;
        words.fold(0, |marks, word| marks << 8 | gather(word))
    }

    window.first_chunk().map_or(0, of_block)
}

/// The marks from position `start` on.
#[inline]
fn marks_from(marks: u64, start: usize) -> u64 {
    if start < BLOCK { marks & u64::MAX << start } else { 0 }
}

/// Where the string that `bytes` lie in ends, and whether there are escapes on the way. `None` if
/// it is malformed.
#[inline(never)]
pub(super) fn closing_quote(bytes: &[u8]) -> Option<(usize, bool)> {
    // The last string of a message is not worth a block.
    if bytes.len() < 8
        && let Some(at) = bytes.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))
        && bytes[at] == b'"'
    {
        return Some((at, false));
    }
    let mut padded = [0; BLOCK + 1];
    let mut has_escapes = false;
    let mut start = 0;
    while let Some(rest) = bytes.get(start..) {
        let window = window(rest, &mut padded);
        let mut marks = mark(window);
        let mut read = 0;
        while marks != 0 {
            let at = marks.trailing_zeros() as usize;
            if window[at] == b'\\' && escaped(window[at + 1]).is_some() {
                read = at + 2;
                marks &= !(0b11 << at);
            } else if window[at] == b'"' {
                return Some((start + at, has_escapes || read > 0));
            } else {
                let length @ 1.. = units_length(&rest[at..]) else { return None };
                read = at + length;
                marks = marks_from(marks, read);
            }
        }
        has_escapes |= read > 0;
        start += read.max(BLOCK);
    }
    None
}

/// What a backslash and `letter` stand for, but for `\u`.
#[inline]
fn escaped(letter: u8) -> Option<u8> {
    const MEANINGS: [u8; 256] = {
        let letters = b"\"\\/bfnrt";
        let meant = b"\"\\/\x08\x0c\n\r\t";
        let mut table = [0; 256];
        let mut at = 0;
        while at < letters.len() {
            table[letters[at] as usize] = meant[at];
            at += 1;
        }
        table
    };
    Some(MEANINGS[usize::from(letter)]).filter(|meaning| *meaning != 0)
}

/// The value of the `\u` escape that `bytes` begin with, and what follows it.
#[inline(always)]
fn code_unit(bytes: &[u8]) -> Option<(u16, &[u8])> {
    /// Any other byte is -1, whose bits outlast the shifts.
    const DIGITS: [i8; 256] = {
        let mut table = [-1; 256];
        let mut value: u8 = 0;
        while value < 16 {
            let digit = b"0123456789abcdef"[value as usize];
            table[digit as usize] = value.cast_signed();
            table[digit.to_ascii_uppercase() as usize] = value.cast_signed();
            value += 1;
        }
        table
    };
    let ([b'\\', b'u', a, b, c, d], rest) = bytes.split_first_chunk()? else { return None };
    let value = |digit: &u8| i32::from(DIGITS[usize::from(*digit)]);
    let unit = value(a) << 12 | value(b) << 8 | value(c) << 4 | value(d);
    Some((unit.try_into().ok()?, rest))
}

/// The length of the run of `\u` escapes that `bytes` begin with. Python writes a whole sentence so.
#[inline]
fn units_length(bytes: &[u8]) -> usize {
    let mut rest = bytes;
    while let Some((_, later)) = code_unit(rest) {
        rest = later;
    }
    bytes.len() - rest.len()
}

/// The text that the inside of a string stands for. `None` if it is malformed, or has half of a
/// surrogate pair.
pub(super) fn unescape(written: &str) -> Option<String> {
    let bytes = written.as_bytes();
    // To copy a whole block and write over its end is quicker than to copy a varying length.
    let mut text = vec![0; bytes.len() + 2 * BLOCK];
    let mut padded = [0; 2 * BLOCK];
    let (mut start, mut length) = (0, 0);
    while let Some(rest @ [_, ..]) = bytes.get(start..) {
        let window = window(rest, &mut padded);
        let mut marks = mark(window);
        let mut read = 0;
        while marks != 0 {
            let at = marks.trailing_zeros() as usize;
            let out = text[length..].first_chunk_mut::<BLOCK>()?;
            out.copy_from_slice(&window[read % BLOCK..][..BLOCK]);
            let plain = (at - read) % BLOCK;
            length += plain;
            if let (b'\\', Some(meaning)) = (window[at], escaped(window[at + 1])) {
                out[plain] = meaning;
                length += 1;
                read = at + 2;
                marks &= !(0b11 << at);
            } else {
                let (escapes, characters) = unescape_units(&rest[at..], &mut text[length..])?;
                length += characters;
                read = at + escapes;
                marks = marks_from(marks, read);
            }
        }
        if read < BLOCK {
            text[length..][..BLOCK].copy_from_slice(&window[read..][..BLOCK]);
            length += rest.len().min(BLOCK) - read;
        }
        start += read.max(BLOCK);
    }
    text.truncate(length);
    // The spare room adds up only over many texts. glibc keeps up to seven of the ends that are cut
    // off, and each leaves a gap of its text's size, which matters once that is large.
    if bytes.len() < 128 << 10 {
        text.shrink_to(bytes.len());
    }
    into_text(text).ok()
}

/// Writes what a run of `\u` escapes stands for, and gives the lengths of both.
#[inline(never)]
fn unescape_units(bytes: &[u8], text: &mut [u8]) -> Option<(usize, usize)> {
    let (mut rest, mut written) = (bytes, 0);
    while let Some((unit, later)) = code_unit(rest) {
        let out = text[written..].first_chunk_mut::<4>()?;
        rest = later;
        written += if let Some(character) = char::from_u32(unit.into()) {
            character.encode_utf8(out).len()
        } else {
            let (0xd800..0xdc00, Some((low @ 0xdc00..0xe000, later))) = (unit, code_unit(rest))
            else {
                return None;
            };
            rest = later;
            let code = 0x1_0000 + (u32::from(unit & 0x3ff) << 10 | u32::from(low & 0x3ff));
            char::from_u32(code)?.encode_utf8(out).len()
        };
    }
    (written > 0).then_some((bytes.len() - rest.len(), written))
}

/// Appends JSON as a string. It has a quote every few bytes, which slows down a general escaper.
pub(super) fn quote_json(json: &str, out: &mut Vec<u8>) {
    let bytes = json.as_bytes();
    let mut padded = [0; BLOCK];
    let mut copied = 0;
    out.reserve(bytes.len() * 5 / 4);
    out.push(b'"');
    for start in (0..bytes.len()).step_by(BLOCK) {
        let mut marks = mark(window(&bytes[start..], &mut padded));
        while marks != 0 {
            let at = start + marks.trailing_zeros() as usize;
            marks &= marks - 1;
            copy(&bytes[copied..], at - copied, out);
            copied = at + 1;
            match bytes[at] {
                byte @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', byte]),
                control => out.extend_from_slice(format!(r"\u{control:04x}").as_bytes()),
            }
        }
    }
    out.extend_from_slice(&bytes[copied..]);
    out.push(b'"');
}

/// Appends a long text as a string, and gives `out` its allocation. An allocator keeps what one thread
/// has freed from the others, so copies of many results would cost their memory twice.
pub(super) fn quote_in_place(text: String, out: &mut Vec<u8>) {
    const PIECE: usize = 32 * 1024;
    /// For the rest of the message.
    const SPARE: usize = 1024;

    let mut quoted = Vec::new();
    let mut pieces = Vec::new();
    let mut length = out.len() + 1;
    let mut start = 0;
    while start < text.len() {
        let end = text.floor_char_boundary(start + PIECE);
        length += escape(&text[start..end], &mut quoted).len();
        pieces.push((start, end));
        start = end;
    }
    let mut bytes = text.into_bytes();
    bytes.reserve_exact(length + SPARE - bytes.len());
    bytes.resize(length, 0);
    // From the back, since no piece shrinks.
    for (start, end) in pieces.into_iter().rev() {
        let piece = str::from_utf8(&bytes[start..end]).expect("it was cut between characters");
        let escaped = escape(piece, &mut quoted);
        bytes[length - escaped.len()..length].copy_from_slice(escaped);
        length -= escaped.len();
    }
    out.push(b'"');
    bytes[..length].copy_from_slice(out);
    bytes.push(b'"');
    *out = bytes;
}

/// The inside of the string for `text`.
fn escape<'a>(text: &str, quoted: &'a mut Vec<u8>) -> &'a [u8] {
    quoted.clear();
    json_escape_simd::escape_into(text, quoted);
    &quoted[1..quoted.len() - 1]
}

/// Appends the first `length` of `bytes`. To copy a fixed length and cut it back is quicker than to
/// copy a varying one.
#[inline]
fn copy(bytes: &[u8], length: usize, out: &mut Vec<u8>) {
    const SHORT: usize = 32;
    match bytes.first_chunk::<SHORT>().filter(|_| length <= SHORT) {
        Some(chunk) => {
            let end = out.len() + length;
            out.extend_from_slice(chunk);
            out.truncate(end);
        }
        None => out.extend_from_slice(&bytes[..length]),
    }
}

#[cfg(test)]
mod tests {
    use super::{BLOCK, closing_quote, quote_in_place, unescape};

    #[test]
    fn escapes_at_any_place_in_a_block_are_read_as_serde_json_reads_them() {
        let good = ["", "é", r"\n", r"\\", r#"\""#, r"\u00e9\u65e5", r"\ud83d\ude80"];
        let bad = [r"\x", r"\u12", "\n", "\\"];
        let pieces = || good.iter().chain(&bad);
        for (first, second) in pieces().flat_map(|a| pieces().map(move |b| (a, b))) {
            for (before, gap) in (0..=2 * BLOCK).flat_map(|at| [0, 1, BLOCK].map(|gap| (at, gap))) {
                let written = format!("{}{first}{}{second}", "a".repeat(before), "z".repeat(gap));
                let quoted = format!("\"{written}\"");
                let expected = serde_json::from_str::<String>(&quoted).ok();
                let end = closing_quote(&quoted.as_bytes()[1..]);
                let whole = (written.len(), written.contains('\\'));
                // Like the scanner, this lets half of a surrogate pair pass.
                let is_well_formed = serde_json::from_str::<serde::de::IgnoredAny>(&quoted).is_ok();
                assert_eq!(end == Some(whole), is_well_formed, "{written}");
                assert_eq!(unescape(&written), expected, "{written}");
            }
        }
    }

    #[test]
    fn a_text_that_is_quoted_in_place_is_that_of_serde_json() {
        for unit in ["x", "\u{1}", "é\"€\\\n😀 plain"] {
            for count in [0, 1, 32 * 1024, 40_001] {
                let text = unit.repeat(count);
                let expected = format!("before {}", serde_json::to_string(&text).unwrap());
                let mut out = b"before ".to_vec();
                quote_in_place(text, &mut out);
                assert!(out == expected.as_bytes(), "{count} of {unit:?}");
            }
        }
    }
}
