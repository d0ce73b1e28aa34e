//! Cinema and IMF packages, judged by ClairMeta, the schemas, imferno and FFmpeg.

mod cinema;
mod files;
mod imf;
mod reading;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    [cinema::trials(), imf::trials(), reading::trials()].into_iter().flatten().collect()
}
