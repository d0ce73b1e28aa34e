//! The model of a codestream, written and read.

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![]
}
