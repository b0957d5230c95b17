//! Takes the commonest values in one step, without a token. Each method passes a value only if it
//! surely fits its node, and leaves any other to [`ValueReader::open`].

use super::ValueReader;
use crate::{protocol::scanner::Scanner, schema::shape::NodeId};

impl<'a> ValueReader<'a> {
    pub(super) fn quick_text(&mut self, id: NodeId) -> Option<&'a str> {
        let (_, lengths) = self.node(id).shortcuts.texts.as_ref()?;
        let (text, after) = self.scanner.plain_string()?;
        self.take_if(lengths.contains(&text.len()), text, after)
    }

    pub(super) fn quick_integer(&mut self, id: NodeId) -> Option<i64> {
        let (_, allowed) = self.node(id).shortcuts.integers.as_ref()?;
        let (integer, after) = self.scanner.small_integer()?;
        self.take_if(allowed.contains(&integer.into()), integer, after)
    }

    pub(super) fn quick_f64(&mut self, id: NodeId) -> Option<f64> {
        let (_, allowed) = self.node(id).shortcuts.floats.as_ref()?;
        let (text, after) = self.scanner.fraction()?;
        let float = text.parse().ok()?;
        self.take_if(allowed.contains(&float), float, after)
    }

    pub(super) fn quick_f32(&mut self, id: NodeId) -> Option<f32> {
        let (_, allowed) = self.node(id).shortcuts.floats.as_ref()?;
        let (text, after) = self.scanner.fraction()?;
        let float: f32 = text.parse().ok()?;
        // Bounds hold for the number as it was written, which lies between these two.
        let neighbours = [float.next_down(), float.next_up()].map(f64::from);
        self.take_if(neighbours.iter().all(|it| allowed.contains(it)), float, after)
    }

    #[inline]
    fn take_if<T>(&mut self, fits: bool, value: T, after: Scanner<'a>) -> Option<T> {
        if fits {
            self.scanner = after;
        }
        fits.then_some(value)
    }
}
