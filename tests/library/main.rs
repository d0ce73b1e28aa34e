//! The library: round trips, rate control and the agreement of the back ends.

#[macro_use]
#[path = "../support/mod.rs"]
mod support;

fn main() {
    support::run([]);
}
