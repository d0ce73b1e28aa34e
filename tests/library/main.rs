//! The library: round trips, rate control and the agreement of the back ends.

#[macro_use]
#[path = "../support/mod.rs"]
mod support;

mod back_ends;
mod cases;

fn main() {
    support::run([back_ends::trials()]);
}
