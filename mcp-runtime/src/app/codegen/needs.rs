//! Proves at compile time that a server was given every `State<T>` that its items take.
//!
//! The states `S` are a list of nested pairs. Each `I` is the way to the proof, which the compiler
//! infers. A proof hands the states on as `Next`, so the compiler cannot start on the next one until
//! it has succeeded: a missing state is one error, however many items take it.

use std::marker::PhantomData;

#[cfg(feature = "login")]
use crate::request::Token;
use crate::{
    catalog::{
        Absent,
        parameter::{Slot, slot},
    },
    request::State,
};

/// Holds if the states are enough for an item, or for a tree of items.
pub trait Needs<S, I, Next = S> {}

impl<S> Needs<S, ()> for () {}

impl<T, S> Needs<S, ()> for Absent<T> {}

impl<A, B, S, I, Between, J, Next> Needs<S, (I, Between, J), Next> for (A, B)
where
    A: Needs<S, I, Between>,
    B: Needs<Between, J, Next>,
{
}

/// The tree of a list's members. A list that has reported a fault needs nothing.
pub struct Members<Tree, const IS_SOUND: bool>(PhantomData<Tree>);

impl<Tree, S> Needs<S, ()> for Members<Tree, false> {}

impl<Tree: Needs<S, I, Next>, S, I, Next> Needs<S, I, Next> for Members<Tree, true> {}

/// The function `F` has a parameter of type `T`.
pub struct Wants<F, T, const IS_STATE: bool>(PhantomData<(F, T)>);

impl<F, T, S> Needs<S, ()> for Wants<F, T, false> {}

impl<F, T, S: Has<F, T, I, Next>, I, Next> Needs<S, I, Next> for Wants<F, State<T>, true> {}

#[diagnostic::on_unimplemented(
    message = "`{F}` takes `State<{T}>`, but the server was never given a `{T}`",
    label = "needs `.state(…)` with a `{T}` before this",
    note = "write `server![…].state(value)`; the value's type must be exactly `{T}`"
)]
pub trait Has<F, T, I, Next> {}

/// The method `F` takes `self`, which is a `T`.
pub struct WantsSelf<F, T>(PhantomData<(F, T)>);

impl<F, T, S: HasSelf<F, T, I, Next>, I, Next> Needs<S, I, Next> for WantsSelf<F, T> {}

#[diagnostic::on_unimplemented(
    message = "`{F}` takes `&self`, but the server was never given a `{T}`",
    label = "needs `.state(…)` with a `{T}` before this",
    note = "write `server![…].state(value)`; the value's type must be exactly `{T}`"
)]
pub trait HasSelf<F, T, I, Next> {}

#[diagnostic::do_not_recommend]
impl<F, T, S: Has<F, T, I, Next>, I, Next> HasSelf<F, T, I, Next> for S {}

/// A tuple of the states that the function `F` takes, which a server with `Items` needs besides.
pub trait TakenBy<F, Items> {
    type AllNeeds;
}

impl<F, Items> TakenBy<F, Items> for () {
    type AllNeeds = Items;
}

macro_rules! taken {
    ($first:ident $($rest:ident)*) => {
        impl<F, Items, $first, $($rest),*> TakenBy<F, Items> for ($first, $($rest,)*) {
            type AllNeeds =
                (Wants<F, State<$first>, true>, <($($rest,)*) as TakenBy<F, Items>>::AllNeeds);
        }
    };
}

taken!(A);
taken!(A B);
taken!(A B C);

/// Stands among the states of a server that has a login with the provider `P`.
#[cfg(feature = "login")]
pub struct LoginWith<P>(PhantomData<P>);

#[cfg(feature = "login")]
impl<F, P, S: HasLogin<F, P, I, Next>, I, Next> Needs<S, I, Next> for Wants<F, Token<P>, true> {}

#[cfg(feature = "login")]
#[diagnostic::on_unimplemented(
    message = "`{F}` takes a `Token` of `{P}`, but the server's users do not sign in with `{P}`",
    label = "needs `.login(Login::new({P}))` before this",
    note = "if the login comes from `MCP_LOGIN_PROVIDER` alone, take an `Option` of the `Token`"
)]
pub trait HasLogin<F, P, I, Next> {}

#[cfg(feature = "login")]
#[diagnostic::do_not_recommend]
impl<F, P, S: Has<F, LoginWith<P>, I, Next>, I, Next> HasLogin<F, P, I, Next> for S {}

/// Takes a method's `self`.
pub fn receiver<T: Send + Sync + 'static>() -> Slot<State<T>> {
    slot()
}

pub struct Here;
pub struct Later<I>(PhantomData<I>);

#[diagnostic::do_not_recommend]
impl<F, T, Rest> Has<F, T, Here, Self> for (T, Rest) {}

#[diagnostic::do_not_recommend]
impl<F, T, Other, Rest, I, Next> Has<F, T, Later<I>, (Other, Next)> for (Other, Rest) where
    Rest: Has<F, T, I, Next>
{
}
