//! TIFF, DPX and PNM files, read by their own rules.

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![]
}
