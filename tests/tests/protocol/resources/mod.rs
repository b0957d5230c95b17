//! Resources with a fixed URI, and templates.

mod fixed;
mod spellings;
mod templates;
