//! The program in `docs/views.md`, for `tests/interop/view`.

include!(concat!(env!("OUT_DIR"), "/views.rs"));
