//! Frames and sound, counted against what the container states.

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![]
}
