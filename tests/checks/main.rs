//! Verification, conformance runs and benchmarks.

#[macro_use]
#[path = "../support/mod.rs"]
mod support;

mod back_ends;
mod bench;
mod conformance;
mod delivery;
mod package;
mod pictures;
mod profiles;
mod reading;
mod test_dir;
mod verdicts;
mod verify;

fn main() {
    support::run([
        verdicts::trials(),
        pictures::trials(),
        reading::trials(),
        verify::trials(),
        back_ends::trials(),
        profiles::trials(),
        delivery::trials(),
        package::trials(),
        conformance::trials(),
        bench::trials(),
    ]);
}
