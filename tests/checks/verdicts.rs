//! Wrong files that verification must fail.

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![]
}
