//! The progress bar of `mj2 encode`, which is drawn only on a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use mj2enc::pipeline::Progress;

use crate::summary::with_prefix;

pub struct Bar(ProgressBar);

impl Bar {
    pub fn new(expected_frames: Option<u64>, quiet: bool) -> anyhow::Result<Self> {
        let (bar, template) = match expected_frames {
            _ if quiet => (ProgressBar::hidden(), ""),
            Some(frames) => (ProgressBar::new(frames), "{wide_bar} {pos}/{len} frames, {msg}, {eta} left"),
            None => (ProgressBar::no_length(), "{spinner} {pos} frames, {msg}"),
        };
        Ok(Self(
            bar.with_style(ProgressStyle::with_template(template)?).with_finish(ProgressFinish::AndClear),
        ))
    }

    pub fn show(&self, progress: Progress) {
        if self.0.is_hidden() {
            return;
        }
        if self.0.length().is_some_and(|expected| expected < progress.frames) {
            self.0.set_length(progress.frames);
        }
        let fps = progress.frames as f64 / self.0.elapsed().as_secs_f64();
        self.0.set_message(format!("{fps:.1} fps, {}bit/s", with_prefix(progress.bit_rate())));
        self.0.set_position(progress.frames);
    }
}
