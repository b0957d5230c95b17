//! Large results: each is a copy of what another shape takes as its argument.

crate::data! {
    pub struct Found<T> {
        pub found: T,
    }
}

macro_rules! result {
    ($($name:ident: $output:ty = $make:expr;)*) => {$(
        pub mod $name {
            use std::sync::LazyLock;

            use super::*;

            pub type Input = bool;
            pub type Output = $output;

            pub fn input() -> Input {
                true
            }

            pub fn answer(_: Input) -> Output {
                static KEPT: LazyLock<Output> = LazyLock::new(|| $make);
                KEPT.clone()
            }
        }
    )*};
}

use crate::arguments::{floats, japanese, source, strings, tagged, value};

result! {
    japanese_out: String = japanese::input();
    source_out: String = source::input();
    tagged_out: Found<tagged::Input> = Found { found: tagged::input() };
    floats_out: Found<floats::Input> = Found { found: floats::input() };
    value_out: Found<value::Input> = Found { found: value::input() };
    strings_out: Found<strings::Input> = Found { found: strings::input() };
}
