//! Verification, conformance runs and benchmarks.

#[macro_use]
#[path = "../support/mod.rs"]
mod support;

mod pictures;

fn main() {
    support::run([pictures::trials()]);
}
