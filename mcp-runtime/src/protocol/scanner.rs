//! Moves through JSON text, and finds where its values lie.
//!
//! Every byte of every request passes here, and a general parser spends most of a small call on it.
//! This one builds nothing and gives no reasons: `serde_json` explains the text that it refuses.
//!
//! The methods that give a `Result` check the grammar and the depth. The others are for text that has
//! been checked. On any other they stay within bounds, and come to an end.

#![expect(clippy::inline_always, reason = "only inlined do its steps keep the place in a register")]

use std::borrow::Cow;

use super::strings;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ScanError {
    Malformed,
    TooDeep,
}

use ScanError::Malformed;

type Result<T> = std::result::Result<T, ScanError>;

#[derive(Clone, Copy)]
pub(crate) struct Scanner<'a> {
    text: &'a str,
    at: usize,
    /// How many more arrays and objects may be opened.
    levels_left: usize,
}

/// The inside of a string in the text.
#[derive(Clone, Copy)]
pub(crate) struct Quoted<'a> {
    pub(crate) written: &'a str,
    pub(crate) has_escapes: bool,
}

impl<'a> Quoted<'a> {
    /// `None` if it has half of a surrogate pair, which is the only escape that checked text can
    /// have wrong.
    #[inline]
    pub(crate) fn text(self) -> Option<Cow<'a, str>> {
        if self.has_escapes {
            strings::unescape(self.written).map(Cow::Owned)
        } else {
            Some(Cow::Borrowed(self.written))
        }
    }

    pub(crate) fn text_or_written(self) -> Cow<'a, str> {
        self.text().unwrap_or(Cow::Borrowed(self.written))
    }
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self::with_nesting(text, usize::MAX)
    }

    pub(super) fn with_nesting(text: &'a str, nesting: usize) -> Self {
        Self { text, at: 0, levels_left: nesting }
    }

    /// Tells this place from every other in any text that is still alive.
    pub(crate) fn address(&self) -> usize {
        self.text.as_ptr().addr() + self.at
    }

    #[inline(always)]
    pub(crate) fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    #[inline(always)]
    fn between(&self, start: usize, end: usize) -> &'a str {
        self.text.get(start..end).unwrap_or_default()
    }

    #[inline(always)]
    fn byte(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    /// The first byte of what comes next, or 0 at the end.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> u8 {
        loop {
            match self.byte() {
                byte @ b'!'.. => return byte,
                b' ' | b'\n' | b'\t' | b'\r' => self.at += 1,
                control => return control,
            }
        }
    }

    /// Passes `byte` if it comes next.
    #[inline(always)]
    pub(crate) fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == byte;
        self.at += usize::from(is_next);
        is_next
    }

    /// Passes `text` if it comes next.
    #[inline]
    pub(crate) fn eat_text(&mut self, text: &str) -> bool {
        self.peek();
        let is_next = self.rest().starts_with(text.as_bytes());
        self.at += if is_next { text.len() } else { 0 };
        is_next
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(Malformed) }
    }

    /// Checks that nothing follows.
    pub(super) fn end(mut self) -> Result<()> {
        self.peek();
        if self.at == self.text.len() { Ok(()) } else { Err(Malformed) }
    }

    #[inline(always)]
    fn descend(&mut self) -> Result<()> {
        self.levels_left = self.levels_left.checked_sub(1).ok_or(ScanError::TooDeep)?;
        Ok(())
    }

    /// Enters the object that comes next, and passes its first key. An empty one is left at once.
    #[inline(always)]
    pub(crate) fn first_key(&mut self) -> Result<Option<Quoted<'a>>> {
        self.expect(b'{')?;
        self.descend()?;
        if self.peek() == b'}' { self.leave_object() } else { self.key().map(Some) }
    }

    /// After a member's value: passes the next key, or else leaves the object.
    #[inline(always)]
    pub(crate) fn next_key(&mut self) -> Result<Option<Quoted<'a>>> {
        if self.eat(b',') { self.key().map(Some) } else { self.leave_object() }
    }

    #[inline(always)]
    fn leave_object(&mut self) -> Result<Option<Quoted<'a>>> {
        self.expect(b'}')?;
        self.levels_left += 1;
        Ok(None)
    }

    /// Passes a key and its colon.
    #[inline(always)]
    pub(crate) fn key(&mut self) -> Result<Quoted<'a>> {
        self.locally(Self::pass_key)
    }

    #[inline(always)]
    fn pass_key(&mut self) -> Result<Quoted<'a>> {
        self.expect(b'"')?;
        let start = self.at;
        let has_escapes = self.rest_of_string()?;
        let written = self.between(start, self.at - 1);
        self.expect(b':')?;
        Ok(Quoted { written, has_escapes })
    }

    /// Runs `steps` on a copy, whose place need not be stored after each of them.
    #[inline(always)]
    fn locally<T>(&mut self, steps: impl FnOnce(&mut Self) -> T) -> T {
        let mut copy = *self;
        let outcome = steps(&mut copy);
        (self.at, self.levels_left) = (copy.at, copy.levels_left);
        outcome
    }

    /// Passes an object. `member` is given each key, and must pass its value.
    #[inline]
    pub(super) fn object<E: From<ScanError>>(
        &mut self,
        mut member: impl FnMut(&mut Self, Cow<'a, str>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let mut next = self.first_key()?;
        while let Some(key) = next {
            member(self, key.text().ok_or(Malformed)?)?;
            next = self.next_key()?;
        }
        Ok(())
    }

    /// The keys of the object that comes next, each with the text of its value.
    pub(crate) fn members(mut self) -> impl Iterator<Item = (Quoted<'a>, &'a str)> {
        let mut is_first = true;
        std::iter::from_fn(move || {
            let key =
                if std::mem::take(&mut is_first) { self.first_key() } else { self.next_key() };
            Some((key.ok()??, self.skip()))
        })
        .fuse()
    }

    /// Passes a value that has been checked, and gives its text.
    pub(crate) fn skip(&mut self) -> &'a str {
        let first = self.peek();
        let start = self.at;
        match first {
            b'"' => drop(self.string()),
            b'[' | b'{' => self.container().unwrap_or_else(|_| self.at = self.text.len()),
            _ => drop(self.word()),
        }
        self.between(start, self.at)
    }

    /// Passes the number, `true`, `false` or `null` that `peek` has found.
    #[inline]
    pub(crate) fn word(&mut self) -> &'a str {
        let start = self.at;
        self.locally(Self::rest_of_word);
        self.between(start, self.at)
    }

    #[inline(always)]
    fn rest_of_word(&mut self) {
        loop {
            self.at += 1;
            self.at += strings::digits(self.rest());
            if matches!(self.byte(), b',' | b']' | b'}' | ..=b' ') {
                return;
            }
        }
    }

    /// The integer that comes next, and the place after it, if it has up to 18 digits and is not `-0`.
    #[inline(always)]
    pub(crate) fn small_integer(mut self) -> Option<(i64, Self)> {
        let is_negative = self.eat(b'-');
        let start = self.at;
        let mut magnitude: i64 = 0;
        while let digit @ b'0'..=b'9' = self.byte() {
            magnitude = magnitude.wrapping_mul(10).wrapping_add((digit - b'0').into());
            self.at += 1;
        }
        let is_whole = !matches!(self.byte(), b'.' | b'e' | b'E');
        let is_small = is_whole && (1..=18).contains(&(self.at - start));
        (is_small && !(is_negative && magnitude == 0))
            .then(|| (if is_negative { -magnitude } else { magnitude }, self))
    }

    /// The number that comes next, and the place after it, if it has a point.
    #[inline(always)]
    pub(crate) fn fraction(mut self) -> Option<(&'a str, Self)> {
        self.peek();
        let start = self.at;
        while matches!(self.byte(), b'-' | b'0'..=b'9') {
            self.at += 1;
        }
        if self.byte() != b'.' {
            return None;
        }
        self.rest_of_word();
        Some((self.between(start, self.at), self))
    }

    /// The string that comes next, and the place after it, if it is short and has no escapes.
    #[inline(always)]
    pub(crate) fn plain_string(mut self) -> Option<(&'a str, Self)> {
        if !self.eat(b'"') {
            return None;
        }
        let start = self.at;
        self.at += strings::plain_start(self.rest());
        let text = (self.byte() == b'"').then(|| self.between(start, self.at))?;
        self.at += 1;
        Some((text, self))
    }

    /// Passes the string that `peek` has found.
    #[inline]
    pub(crate) fn string(&mut self) -> Quoted<'a> {
        self.at += 1;
        let start = self.at;
        self.at += strings::plain_start(self.rest());
        let has_escapes = self.byte() != b'"' && self.seek_closing_quote(start == 1);
        self.at += 1;
        Quoted { written: self.between(start, self.at - 1), has_escapes }
    }

    /// The string that comes next, if one does.
    pub(crate) fn peek_string(mut self) -> Option<Quoted<'a>> {
        (self.peek() == b'"').then(|| self.string())
    }

    /// Gives whether there are escapes on the way. A long text is most often a whole argument, whose
    /// end is known.
    #[inline(never)]
    fn seek_closing_quote(&mut self, is_whole_text: bool) -> bool {
        let rest = self.rest();
        self.at += memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len());
        if self.byte() != b'\\' {
            return false;
        }
        let is_end_known = is_whole_text && rest.ends_with(b"\"");
        let found = (!is_end_known).then(|| strings::closing_quote(self.rest())).flatten();
        self.at = found.map_or(self.text.len() - 1, |(length, _)| self.at + length);
        true
    }

    /// Passes a value, and gives its text.
    #[inline]
    pub(super) fn value(&mut self) -> Result<&'a str> {
        let first = self.peek();
        let start = self.at;
        if matches!(first, b'[' | b'{') { self.container() } else { self.scalar() }?;
        Ok(self.between(start, self.at))
    }

    #[inline(never)]
    fn scalar(&mut self) -> Result<()> {
        self.locally(Self::pass_scalar)
    }

    #[inline(never)]
    fn container(&mut self) -> Result<()> {
        self.locally(Self::pass_container)
    }

    /// It does not recurse, because the limit of depth is the author's to raise.
    #[inline(always)]
    fn pass_container(&mut self) -> Result<()> {
        let mut open = OpenContainers::default();
        loop {
            match self.peek() {
                opening @ (b'[' | b'{') => {
                    self.at += 1;
                    self.descend()?;
                    open.push(opening == b'{');
                    if self.peek() != open.closing() {
                        self.key_if(open.is_object())?;
                        continue;
                    }
                }
                _ => self.pass_scalar()?,
            }
            while !self.eat(b',') {
                self.expect(open.closing())?;
                self.levels_left += 1;
                if open.pop() == 0 {
                    return Ok(());
                }
            }
            self.key_if(open.is_object())?;
        }
    }

    #[inline(always)]
    fn key_if(&mut self, is_in_object: bool) -> Result<()> {
        if is_in_object {
            self.expect(b'"')?;
            self.rest_of_string()?;
            self.expect(b':')?;
        }
        Ok(())
    }

    #[inline(always)]
    fn pass_scalar(&mut self) -> Result<()> {
        let word: &[u8] = match self.byte() {
            b'"' => {
                self.at += 1;
                return self.rest_of_string().map(drop);
            }
            b'n' => b"null",
            b't' => b"true",
            b'f' => b"false",
            _ => return self.number(),
        };
        let is_next = self.rest().starts_with(word);
        self.at += word.len();
        if is_next { Ok(()) } else { Err(Malformed) }
    }

    #[inline(always)]
    fn number(&mut self) -> Result<()> {
        self.at += usize::from(self.byte() == b'-');
        if self.byte() == b'0' {
            self.at += 1;
        } else {
            self.digits()?;
        }
        if self.byte() == b'.' {
            self.at += 1;
            self.digits()?;
        }
        if matches!(self.byte(), b'e' | b'E') {
            self.at += 1;
            self.at += usize::from(matches!(self.byte(), b'+' | b'-'));
            self.digits()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn digits(&mut self) -> Result<()> {
        let count = strings::digits(self.rest());
        self.at += count;
        if count > 0 { Ok(()) } else { Err(Malformed) }
    }

    /// Passes a string whose opening quote has been passed, and gives whether it has escapes.
    #[inline(always)]
    fn rest_of_string(&mut self) -> Result<bool> {
        self.at += strings::plain_start(self.rest());
        let (length, has_escapes) = match self.byte() {
            b'"' => (0, false),
            _ => strings::closing_quote(self.rest()).ok_or(Malformed)?,
        };
        self.at += length + 1;
        Ok(has_escapes)
    }
}

/// A stack of bits, set for an object and clear for an array. The first 64 need no allocation.
#[derive(Default)]
struct OpenContainers {
    count: usize,
    innermost: u64,
    outer: Vec<bool>,
}

impl OpenContainers {
    #[inline(always)]
    fn push(&mut self, is_object: bool) {
        if self.count >= 64 {
            self.outer.push(self.innermost >> 63 == 1);
        }
        self.innermost = self.innermost << 1 | u64::from(is_object);
        self.count += 1;
    }

    /// Gives how many are left.
    #[inline(always)]
    fn pop(&mut self) -> usize {
        self.innermost >>= 1;
        if self.count > 64 {
            self.innermost |= u64::from(self.outer.pop() == Some(true)) << 63;
        }
        self.count -= 1;
        self.count
    }

    #[inline(always)]
    fn is_object(&self) -> bool {
        self.innermost & 1 == 1
    }

    #[inline(always)]
    fn closing(&self) -> u8 {
        if self.is_object() { b'}' } else { b']' }
    }
}
