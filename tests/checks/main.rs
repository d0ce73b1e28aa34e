//! Verification, conformance runs and benchmarks.

#[macro_use]
#[path = "../support/mod.rs"]
mod support;

fn main() {
    support::run([]);
}
