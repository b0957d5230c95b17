//! The shapes on mcp-runtime. `BENCH_TOOLS` has it serve two or 150 documented tools instead.

use mcp_runtime::prelude::*;
use shapes::{arguments, results};

macro_rules! tools {
    (arguments: $($argument:ident)*; texts: $($text:ident)*; structures: $($structure:ident)*;) => {
        $(
            /// Takes a large argument.
            #[tool]
            fn $argument(input: arguments::$argument::Input) -> String {
                arguments::$argument::answer(input)
            }
        )*
        tools!($($text)* $($structure)*);
        registry!(Shapes = [$($argument,)* $($text,)* $($structure,)*]);
    };
    ($($result:ident)*) => {$(
        /// Gives a large result.
        #[tool]
        fn $result(input: bool) -> results::$result::Output {
            results::$result::answer(input)
        }
    )*};
}

shapes::with_shapes!(tools);

#[data]
#[serde(rename_all = "lowercase")]
enum Status {
    Open,
    Closed,
}

macro_rules! documented {
    ($($name:ident)*) => {
        $(
            /// Searches one collection for records, and gives the best matches first.
            #[tool(read_only)]
            fn $name(
                /// The words to look for.
                query: String,
                /// How many records to give at most.
                #[arg(range = 1..=100)]
                limit: Option<u32>,
                /// Only records with all of these labels.
                labels: Option<Vec<String>>,
                /// Only records in this state.
                status: Option<Status>,
            ) -> String {
                format!("{query} {limit:?} {labels:?} {}", status.is_some())
            }
        )*
        registry!(Documented = [$($name),*]);
    };
}

shapes::with_many_names!(documented);

#[mcp_runtime::main]
async fn main() -> mcp_runtime::Result<()> {
    match std::env::var("BENCH_TOOLS").as_deref() {
        Ok("2") => server![t000, t001].run().await,
        Ok(_) => server![Documented].run().await,
        Err(_) => server![Shapes].run().await,
    }
}
