//! The inside of JSON strings and numbers, many bytes at a time.
//!
//! Prose and source code have an escape every few words. A search that starts again after each one
//! spends its time starting, so [`Specials`] marks a whole block at once.

use std::string::FromUtf8Error;

const ONES: u64 = u64::MAX / 255;

/// `String::from_utf8`, which takes ten times as long as this for text in another script.
pub(super) fn into_text(bytes: Vec<u8>) -> Result<String, FromUtf8Error> {
    let is_ascii = bytes.is_ascii();
    let checked = (!is_ascii).then(|| simdutf8::basic::from_utf8(&bytes).ok()).flatten();
    checked.map(String::from).map_or_else(|| String::from_utf8(bytes), Ok)
}

/// How many digits `bytes` begin with.
#[inline]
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
#[inline]
pub(super) fn plain_start(bytes: &[u8]) -> usize {
    let mut passed = 0;
    for word in bytes.as_chunks::<8>().0.iter().take(8) {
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

/// The positions of the quotes, backslashes and control characters in some bytes.
pub(super) struct Specials<'a> {
    bytes: &'a [u8],
    /// Where the current block ends.
    end: usize,
    /// A bit for each position in it that has yet to be given.
    marks: u64,
}

impl<'a> Specials<'a> {
    pub(super) fn of(bytes: &'a [u8]) -> Self {
        Self { bytes, end: 0, marks: 0 }
    }

    /// Goes on at `at`, without a look at what lies before.
    #[inline]
    pub(super) fn skip_to(&mut self, at: usize) {
        if at < self.end {
            self.marks &= u64::MAX << (at + 64 - self.end);
        } else {
            (self.end, self.marks) = (at, 0);
        }
    }
}

impl Iterator for Specials<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        while self.marks == 0 {
            let unmarked = self.bytes.get(self.end..)?;
            self.marks = unmarked.first_chunk().map_or_else(|| mark_end(unmarked), mark);
            self.end += 64;
        }
        let at = self.end - 64 + self.marks.trailing_zeros() as usize;
        self.marks &= self.marks - 1;
        Some(at)
    }
}

fn mark_end(bytes: &[u8]) -> u64 {
    let mut block = [b' '; 64];
    block[..bytes.len()].copy_from_slice(bytes);
    mark(&block)
}

#[inline(never)]
fn mark(block: &[u8; 64]) -> u64 {
    /// Multiplying by this gathers the lowest bit of each byte in the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    // The compiler turns this loop into vector instructions.
    let mut flags = [0; 64];
    for (flag, byte) in flags.iter_mut().zip(block) {
        *flag = u8::from(*byte == b'"') | u8::from(*byte == b'\\') | u8::from(*byte < b' ');
    }
    let words = std::hint::black_box(&flags).as_chunks::<8>().0.iter().rev();
    words.fold(0, |marks, word| marks << 8 | u64::from_le_bytes(*word).wrapping_mul(GATHER) >> 56)
}

/// What a backslash and `letter` stand for, but for `\u`.
#[inline]
pub(super) fn escaped(letter: u8) -> Option<u8> {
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

/// The value of a `\u` escape.
#[inline]
fn code_unit(escape: [u8; 6]) -> Option<u16> {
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
    let [b'\\', b'u', digits @ ..] = escape else { return None };
    let add = |unit: i32, digit: u8| unit << 4 | i32::from(DIGITS[usize::from(digit)]);
    digits.into_iter().fold(0, add).try_into().ok()
}

/// The values of the `\u` escapes that `bytes` begin with. Python writes a whole sentence so.
#[inline]
pub(super) fn code_units(bytes: &[u8]) -> impl Iterator<Item = u16> {
    bytes.as_chunks().0.iter().map_while(|escape| code_unit(*escape))
}

/// The text that the inside of a string stands for. `None` if it is malformed, or has half of a
/// surrogate pair.
pub(super) fn unescape(written: &str) -> Option<String> {
    let bytes = written.as_bytes();
    let mut text = Vec::with_capacity(bytes.len());
    let mut copied = 0;
    let mut specials = Specials::of(bytes);
    while let Some(at) = specials.next() {
        if at < copied {
            continue;
        }
        copy(&bytes[copied..], at - copied, &mut text);
        let [b'\\', letter, ..] = bytes[at..] else { return None };
        if let Some(meaning) = escaped(letter) {
            text.push(meaning);
            copied = at + 2;
        } else {
            copied = at + unescape_units(&bytes[at..], &mut text)?;
            specials.skip_to(copied);
        }
    }
    text.extend_from_slice(&bytes[copied..]);
    into_text(text).ok()
}

/// Appends what a run of `\u` escapes stands for, and gives the run's length.
fn unescape_units(bytes: &[u8], text: &mut Vec<u8>) -> Option<usize> {
    let mut units = code_units(bytes);
    let mut length = 0;
    while let Some(unit) = units.next() {
        let character = char::from_u32(unit.into())
            .or_else(|| char::decode_utf16([unit, units.next()?]).next()?.ok())?;
        let mut encoded = [0; 4];
        let end = text.len() + character.encode_utf8(&mut encoded).len();
        text.extend_from_slice(&encoded);
        text.truncate(end);
        length += 6 * character.len_utf16();
    }
    (length > 0).then_some(length)
}

/// Appends JSON as a string. It has a quote every few bytes, which slows down a general escaper.
pub(super) fn quote_json(json: &str, out: &mut Vec<u8>) {
    let bytes = json.as_bytes();
    let mut copied = 0;
    out.reserve(bytes.len() * 5 / 4);
    out.push(b'"');
    for at in Specials::of(bytes) {
        copy(&bytes[copied..], at - copied, out);
        copied = at + 1;
        match bytes[at] {
            byte @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', byte]),
            control => out.extend_from_slice(format!(r"\u{control:04x}").as_bytes()),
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
    use super::quote_in_place;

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
