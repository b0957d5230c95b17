//! Parameters, their schemas, and how a client's values are read into them.

mod absence;
mod advertising;
mod aliases;
mod blanks;
mod bounds;
mod dropped;
mod fallbacks;
mod faults;
mod numbers;
mod parameters;
mod properties;
mod reading;
mod resolved;
mod schemas;
mod shapes;
mod tagged;
mod text;
mod unusual;
mod variants;
