//! Outputs that replace or continue earlier ones.

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![]
}
