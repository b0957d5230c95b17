//! What a constant can learn about a type, through any alias.
//!
//! An inherent constant whose bounds do not hold gives way to the trait's constant of that name.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque},
    fmt::Display,
    marker::PhantomData,
    num::NonZero,
    path::PathBuf,
    str::FromStr,
};

#[cfg(feature = "events")]
use crate::features::events::{
    Emitter,
    definition::{EventPayload, PayloadOfOnlyOneEvent},
};
use crate::features::questions::form::Field;
use crate::{
    catalog::{Entry, EventClaim, Listable},
    request::{Caller, FromContext, State},
};

/// The JSON type of a parameter.
#[derive(Clone, Copy)]
pub enum Kind {
    /// An integer, with the least and the greatest that the type holds.
    Integer(i128, u128),
    Float,
    Boolean,
    Text,
    /// An enum without fields.
    Choice,
    List,
    Map,
    Struct,
    /// Only the schema tells, so the check waits for start-up.
    Unknown,
}

impl Kind {
    /// Whether the type's `Default` is zero, empty or a variant, and so cannot hold a secret.
    pub const fn has_constant_default(self) -> bool {
        !matches!(self, Self::Struct | Self::Unknown)
    }

    /// Whether the type could hold the integer `value`.
    pub const fn may_hold(self, value: i128) -> bool {
        match self {
            Self::Integer(least, greatest) => {
                value >= least && (value < 0 || value.unsigned_abs() <= greatest)
            }
            _ => true,
        }
    }

    /// Whether the type could hold an integer from `low` to `high`.
    pub const fn may_meet(self, low: i128, high: i128) -> bool {
        match self {
            Self::Integer(least, _) => high >= least && (low < least || self.may_hold(low)),
            _ => true,
        }
    }
}

pub trait Known {
    const KIND: Kind;
    /// Why one of its fields cannot be a tool's argument.
    const BAD_FIELD_NAME: Option<&'static str> = None;
}

pub struct Inspect<T>(PhantomData<T>);

pub trait Otherwise {
    const KIND: Kind = Kind::Unknown;
    const BAD_FIELD_NAME: Option<&'static str> = None;
    const IS_PAYLOAD: bool = false;
    const IS_STATE: bool = false;
    const NEEDS_CALLER: bool = false;
    const IS_EMITTER: bool = false;
    const EVENT: Option<EventClaim> = None;
    const IS_EXTRACTOR: bool = false;
    const IS_OPTIONAL: bool = false;
    const IS_FIELD: bool = false;
    const IS_TEXT: bool = false;
    const IS_OPTIONAL_TEXT: bool = false;
    const IS_JSON: bool = false;
    const ENTRY: Entry = Entry::Unmarked;
    const VIEW: Option<Entry> = None;
}

impl<T> Otherwise for Inspect<T> {}

impl<T: Known> Inspect<T> {
    pub const KIND: Kind = T::KIND;
    pub const BAD_FIELD_NAME: Option<&'static str> = T::BAD_FIELD_NAME;
}

#[cfg(feature = "events")]
impl<T: EventPayload> Inspect<T> {
    pub const IS_PAYLOAD: bool = true;
}

impl<T> Inspect<State<T>> {
    pub const IS_STATE: bool = true;
}

impl Inspect<Caller> {
    pub const NEEDS_CALLER: bool = true;
}

/// The builder's type has a login among its states.
#[cfg(feature = "login")]
impl<P> Inspect<crate::request::Token<P>> {
    pub const IS_STATE: bool = true;
    pub const NEEDS_CALLER: bool = true;
}

#[cfg(feature = "events")]
impl<T> Inspect<Emitter<T>> {
    pub const IS_EMITTER: bool = true;
}

#[cfg(feature = "events")]
impl<T: PayloadOfOnlyOneEvent> Inspect<Emitter<T>> {
    pub const EVENT: Option<EventClaim> = Some(T::EVENT);
}

impl<T: FromContext> Inspect<T> {
    pub const IS_EXTRACTOR: bool = true;
}

impl<T> Inspect<Option<T>> {
    pub const IS_OPTIONAL: bool = true;
}

impl<T: Field> Inspect<T> {
    pub const IS_FIELD: bool = true;
}

/// This is how a form knows a date, a time or a URL, from whichever crate it comes.
impl<T: FromStr + Display> Inspect<T> {
    pub const IS_TEXT: bool = true;
}

impl<T: FromStr + Display> Inspect<Option<T>> {
    pub const IS_OPTIONAL_TEXT: bool = true;
}

/// It can be parsed and shown, and yet is no text.
impl Inspect<serde_json::Value> {
    pub const IS_JSON: bool = true;
}

impl Inspect<Option<serde_json::Value>> {
    pub const IS_JSON: bool = true;
}

impl<T: Listable> Inspect<T> {
    pub const ENTRY: Entry = T::ENTRY;
    pub const VIEW: Option<Entry> = T::VIEW;
}

macro_rules! known {
    ($kind:expr => $([$($generics:tt)*] $type:ty),*) => {
        $(impl<$($generics)*> Known for $type {
            const KIND: Kind = $kind;
        })*
    };
}

macro_rules! integers {
    ($($type:ty)*) => {
        $(known!(Kind::Integer(<$type>::MIN as i128, <$type>::MAX as u128) => [] $type, [] NonZero<$type>);)*
    };
}

known!(Kind::Integer(0, u128::MAX) => [] u128, [] NonZero<u128>);
integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 usize);
known!(Kind::Float => [] f32, [] f64);
known!(Kind::Boolean => [] bool);
known!(Kind::Text => [] String, [] char, [] PathBuf, [] Box<str>, [] Cow<'_, str>);
known!(Kind::List => [T] Vec<T>, [T] VecDeque<T>, [T] BTreeSet<T>, [T, S] HashSet<T, S>);
known!(Kind::List => [T, const N: usize] [T; N], [A, B] (A, B), [A, B, C] (A, B, C));
known!(Kind::Map => [K, V] BTreeMap<K, V>, [K, V, S] HashMap<K, V, S>);
known!(Kind::Map => [] serde_json::Map<String, serde_json::Value>);

impl<T: Known> Known for Option<T> {
    const KIND: Kind = T::KIND;
    const BAD_FIELD_NAME: Option<&'static str> = T::BAD_FIELD_NAME;
}
