//! A subscription's arguments, which are read once and given to its function for each occurrence.
//!
//! Generated code calls `owned` or `borrowed` on a parameter's slot. An inherent method whose bounds
//! do not hold gives way to the one of [`ReadAgain`]. An extractor is made anew each time.

use std::{any::Any, collections::BTreeMap, sync::Arc};

use crate::{
    base::{Permit, Result, SMALL_MESSAGE},
    catalog::{Arguments, parameter::Slot},
    request::Exchange,
};

/// About how much larger a list of short values is in memory than as JSON.
const GROWTH: usize = 16;

/// A slot of the request that subscribes.
#[derive(Default)]
struct KeptArguments {
    by_position: BTreeMap<usize, Box<dyn Any + Send>>,
    permit: Option<Permit>,
}

impl KeptArguments {
    /// They can always be read again, so they leave half of the budget to what cannot.
    fn make_room(&mut self, exchange: &Exchange) -> bool {
        let bytes = exchange.request.text().len() * GROWTH;
        let memory = exchange.memory();
        if bytes <= SMALL_MESSAGE {
            return true;
        }
        if self.permit.is_none() && memory.used() + bytes <= memory.limit / 2 {
            self.permit = Some(memory.charge(bytes, exchange.holder()));
        }
        self.permit.is_some()
    }
}

fn read_once<T: Clone + Send + 'static>(
    position: usize,
    arguments: &mut Arguments<'_>,
    read: impl FnOnce(&mut Arguments<'_>) -> Result<T>,
) -> Result<T> {
    let exchange = arguments.context().exchange();
    let slot = exchange.slot::<KeptArguments>();
    if let Some(value) = slot.lock().by_position.get(&position).and_then(|it| it.downcast_ref()) {
        arguments.taken += 1;
        return Ok(T::clone(value));
    }
    let taken_before = arguments.taken;
    let value = read(arguments)?;
    let is_argument = arguments.taken > taken_before;
    let mut kept = slot.lock();
    if is_argument && kept.make_room(exchange) {
        kept.by_position.insert(position, Box::new(value.clone()));
    }
    Ok(value)
}

#[expect(clippy::unused_self, reason = "the slot's type chooses the method")]
impl<T: Clone + Send + 'static> Slot<T> {
    pub fn owned(
        &self,
        position: usize,
        arguments: &mut Arguments<'_>,
        read: impl FnOnce(&mut Arguments<'_>) -> Result<T>,
    ) -> Result<T> {
        read_once(position, arguments, read)
    }
}

#[expect(clippy::unused_self, reason = "the slot's type chooses the method")]
impl<T: Send + Sync + 'static> Slot<T> {
    pub fn borrowed(
        &self,
        position: usize,
        arguments: &mut Arguments<'_>,
        read: impl FnOnce(&mut Arguments<'_>) -> Result<T>,
    ) -> Result<Arc<T>> {
        read_once(position, arguments, |arguments| read(arguments).map(Arc::new))
    }
}

/// For a value that can be neither cloned nor shared.
pub trait ReadAgain<T> {
    fn owned(
        &self,
        _: usize,
        arguments: &mut Arguments<'_>,
        read: impl FnOnce(&mut Arguments<'_>) -> Result<T>,
    ) -> Result<T> {
        read(arguments)
    }

    fn borrowed(
        &self,
        _: usize,
        arguments: &mut Arguments<'_>,
        read: impl FnOnce(&mut Arguments<'_>) -> Result<T>,
    ) -> Result<Box<T>> {
        read(arguments).map(Box::new)
    }
}

impl<T> ReadAgain<T> for Slot<T> {}
