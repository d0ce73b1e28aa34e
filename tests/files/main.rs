//! The program on files: inputs, containers and failures.

#[macro_use]
#[path = "../support/mod.rs"]
mod support;

fn main() {
    support::run([]);
}
