//! Starting in the middle of an input.

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![]
}
