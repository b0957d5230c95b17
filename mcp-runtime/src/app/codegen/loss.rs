//! What a type loses on its way to JSON and back, as far as a constant can tell. An event's function
//! reads its payload from the log, so a lost field would silently have its default there.
//!
//! A type may contain itself and a constant may not, so each constant is for one [`Depth`].

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    fmt::Display,
    marker::PhantomData,
    ops::Deref,
    path::PathBuf,
    str::FromStr,
    time::{Duration, SystemTime},
};

use serde_json::{Map, Value, value::RawValue};

/// The message of the compile error, if something is lost.
pub type Loss = Option<&'static str>;

/// A type whose fields are known. `#[data]` implements it.
pub trait Fields<D> {
    const LOSS: Loss = None;
}

/// How many more levels are looked into.
pub trait Depth {
    type Next: Depth;
    /// `T`, or at the end a type without fields.
    type Visit<T: Fields<Self::Next> + ?Sized>: Fields<Self::Next> + ?Sized;
}

impl Depth for () {
    type Next = ();
    type Visit<T: Fields<()> + ?Sized> = ();
}

impl<D: Depth> Depth for (D,) {
    type Next = D;
    type Visit<T: Fields<D> + ?Sized> = T;
}

type EightMore<D> = ((((((((D,),),),),),),),);
pub type FullDepth = EightMore<EightMore<EightMore<EightMore<()>>>>;

/// Like [`Inspect`](super::Inspect), for the type of a field.
pub struct Nested<T: ?Sized, D>(PhantomData<D>, PhantomData<T>);

pub trait Opaque {
    const FIELDS: Option<Loss> = None;
    const IS_TEXT: bool = false;
    const IS_COLLECTION: bool = false;
    const IS_POINTER: bool = false;
}

impl<T: ?Sized, D> Opaque for Nested<T, D> {}

impl<T: Fields<D::Next> + ?Sized, D: Depth> Nested<T, D> {
    pub const FIELDS: Option<Loss> = Some(<D::Visit<T>>::LOSS);
}

/// A number, a date, an id or a URL, from whichever crate it comes.
impl<T: FromStr + Display, D> Nested<T, D> {
    pub const IS_TEXT: bool = true;
}

impl<T: IntoIterator, D> Nested<T, D> {
    pub const IS_COLLECTION: bool = true;
}

impl<T: Deref, D> Nested<T, D> {
    pub const IS_POINTER: bool = true;
}

/// The loss of a type with these type `arguments`. One that cannot be looked into is `opaque`.
pub const fn loss_of(
    fields: Option<Loss>,
    is_text: bool,
    is_container: bool,
    arguments: &[Loss],
    opaque: &'static str,
) -> Loss {
    match fields {
        Some(Some(loss)) => Some(loss),
        None if is_text => None,
        None if !is_container || arguments.is_empty() => Some(opaque),
        _ => super::first_flaw(arguments),
    }
}

macro_rules! whole {
    ($($type:ty),*) => { $(impl<D> Fields<D> for $type {})* };
}

whole!((), bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, f32, f64, str, String, PathBuf);
whole!(Duration, SystemTime, bytes::Bytes, Value, RawValue, Map<String, Value>);

/// For an alias, in which the macro sees no type arguments.
macro_rules! containers {
    ($([$($key:ident)?] $type:ty),*) => {
        $(impl<D, T: Fields<D>, $($key)?> Fields<D> for $type {
            const LOSS: Loss = T::LOSS;
        })*
    };
}

containers!([] Option<T>, [] Box<T>, [] Vec<T>, [] BTreeSet<T>, [S] HashSet<T, S>);
containers!([K] BTreeMap<K, T>, [K] HashMap<K, T>);
