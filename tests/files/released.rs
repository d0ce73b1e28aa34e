//! Files that earlier releases wrote still open.

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![]
}
