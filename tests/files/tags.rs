//! What a file says about its picture and sound survives.

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![]
}
