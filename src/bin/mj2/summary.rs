//! What `mj2 encode` prints about a finished job.

use std::fmt;

use mj2enc::{
    Backend, Device,
    pipeline::{Change, Summary},
    text::counted,
};
use serde::Serialize;

use crate::wording::word;

/// The most faults that the text lists; JSON has them all.
const MOST_LISTED: usize = 50;

#[derive(Serialize)]
pub struct Report<'a> {
    pub input: String,
    pub output: String,
    pub backend: Backend,
    pub device: &'a str,
    pub fallback_reason: Option<&'a str>,
    /// The time that the job took.
    pub seconds: f64,
    pub fps: f64,
    #[serde(flatten)]
    pub summary: Summary,
}

impl Report<'_> {
    /// The lines that even a quiet run prints.
    pub fn warnings(&self) -> Vec<String> {
        let damage = &self.summary.damage;
        let mut lines = Vec::from_iter(
            damage.iter().take(MOST_LISTED).map(|fault| format!("warning: damage at {fault}")),
        );
        if damage.len() > MOST_LISTED {
            let rest: Vec<_> = damage[MOST_LISTED..].iter().map(|fault| fault.frame.to_string()).collect();
            lines.push(format!("warning: more damage at frames {}", rest.join(", ")));
        }
        lines.extend(self.notes(true).map(|note| format!("warning: {note}")));
        lines
    }

    /// The notes that tell of a loss, or the others, in the program's words.
    pub fn notes(&self, of_loss: bool) -> impl Iterator<Item = String> {
        self.summary.notes.iter().filter(move |note| note.is_loss() == of_loss).map(|note| word(note))
    }

    /// `notes` has every note, and `warnings` repeats those that tell of a loss.
    pub fn to_json(&self) -> serde_json::Result<serde_json::Value> {
        let mut json = serde_json::to_value(self)?;
        json["notes"] = self.notes(true).chain(self.notes(false)).collect();
        json["warnings"] = self.notes(true).collect();
        Ok(json)
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Summary { frames, bytes, bit_rate, description, .. } = &self.summary;
        self.notes(false).try_for_each(|note| writeln!(f, "note: {note}"))?;
        let (video, tracks) = (&description.video, description.audio.len());
        write!(
            f,
            "{}: {} of {} at {} fps",
            self.output,
            counted(*frames, "frame"),
            video.format,
            video.frame_rate
        )?;
        if tracks > 0 {
            write!(f, ", {}", counted(tracks, "sound track"))?;
        }
        if !self.summary.changes.is_empty() {
            let causes: Vec<_> = self.summary.changes.iter().map(|&change| cause_of(change)).collect();
            write!(f, "\n  not a copy of the input: the pictures are changed by {}", causes.join(" and "))?;
        }
        match (self.summary.lossless_coding, self.summary.psnr) {
            (true, _) if self.summary.lossless => write!(f, "\n  lossless"),
            (true, _) => write!(f, "\n  coded with no further loss"),
            (false, None) => write!(f, "\n  lossy, with no error found"),
            (false, Some(psnr)) if self.summary.psnr_is_estimate => {
                write!(f, "\n  estimated PSNR {psnr:.2} dB")
            }
            (false, Some(psnr)) => write!(f, "\n  PSNR {psnr:.2} dB"),
        }?;
        write!(f, ", {}B, {}bit/s", with_prefix(*bytes as f64), with_prefix(*bit_rate))?;
        write!(f, "; took {:.2} s, {:.1} fps", self.seconds, self.fps)
    }
}

fn cause_of(change: Change) -> &'static str {
    match change {
        Change::Filter => "--filter",
        Change::PixelFormat => "--pix-fmt",
        Change::Denoise => "--denoise",
        Change::Fit => "--fit",
        Change::Damage => "damage",
        _ => "a conversion of their colours",
    }
}

/// The back end in use, and why if it is not the GPU.
pub fn describe_device(device: &Device) -> String {
    let kind = if device.backend() == Backend::Cpu { "CPU" } else { "GPU" };
    let reason = device.fallback_reason().map(|reason| format!("; not the GPU, because {reason}"));
    format!("encoding on the {kind} ({}){}", device.name(), reason.unwrap_or_default())
}

/// A number and a decimal prefix, ready for a unit: `12.5 M`.
pub fn with_prefix(value: f64) -> String {
    let mut prefixes = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")].into_iter();
    match prefixes.find(|&(scale, _)| value >= scale) {
        Some((scale, prefix)) => format!("{:.1} {prefix}", value / scale),
        None => format!("{value:.0} "),
    }
}
