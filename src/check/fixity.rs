//! What a file's own checksums prove about it, with no source.

use std::{fmt, path::Path};

use serde::Serialize;

use super::error::Result;
use crate::{
    container::fixity::{Checksums, Content, Damage, Scope},
    source::find_sequence,
    text::counted,
};

/// What the checksums showed. `Display` gives it as text for people.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Fixity {
    /// Whether every byte is as it was written; `None` if none is known to differ and some have no checksum.
    pub intact: Option<bool>,
    /// All that is not as it was written.
    pub damage: Vec<Damage>,
    /// The frames that decoded to the very samples that they were coded from.
    pub proved_frames: u64,
    /// What could not be proved, in sentences.
    pub unproved: Vec<String>,
    /// The frames that have a checksum of their samples.
    #[serde(skip)]
    provable_frames: u64,
}

/// How one frame compares with its checksums.
#[derive(Clone, Default)]
pub(super) struct FrameCheck {
    /// Of its bytes.
    pub damage: Option<Damage>,
    /// The checksum of the samples that it was coded from, if the file has that.
    pub coded_from: Option<u32>,
    /// Whether it has decoded to those samples.
    pub is_proved: bool,
}

impl FrameCheck {
    pub fn of_bytes(checksums: &Checksums, frame: u64, stored: &[u8]) -> Self {
        let coded_from = checksums.frame(frame).and_then(|sums| sums.samples);
        Self { damage: checksums.check_frame(frame, stored), coded_from, is_proved: false }
    }
}

/// The checksums of anything that [`open`](super::open) takes.
pub(super) fn checksums_of(path: &Path) -> Result<Option<Checksums>> {
    Ok(match find_sequence(path)? {
        Some(files) => Checksums::of_numbered(&files)?,
        None => Checksums::of_movie(path)?,
    })
}

/// Checks every byte of a movie or of numbered files, and decodes nothing.
///
/// `progress` gets the frames done and their total. An error means that the check could not be made.
pub fn check_bytes(path: &Path, progress: impl Fn(u64, u64) + Sync) -> Result<Fixity> {
    let checksums = checksums_of(path)?;
    if checksums.is_none() {
        // At least its index must be whole, and its frames within the file.
        super::open(path)?;
    }
    let frames = checksums.as_ref().map_or(0, Checksums::frame_count);
    let mut fixity = Fixity::new(checksums.as_ref(), Scope::All, |done| progress(done, frames));
    fixity.unproved.push("that the frames decode, since none was decoded".into());
    Ok(fixity)
}

impl Fixity {
    /// Whether no damage was found.
    pub fn passed(&self) -> bool {
        self.damage.is_empty()
    }

    /// Checks the bytes in `scope`.
    pub(super) fn new(checksums: Option<&Checksums>, scope: Scope, progress: impl Fn(u64) + Sync) -> Self {
        let Some(checksums) = checksums else {
            let unproved = vec!["that it is as it was written, since it has no checksums".into()];
            return Self { unproved, ..Self::default() };
        };
        let (damage, unlisted) = (checksums.find_damage(scope, progress), checksums.unlisted());
        let unproved = unlisted.first().map(|first| {
            let files = counted(unlisted.len(), "file");
            format!(
                "that all is as it was written, since the manifest lacks {files}, from {}",
                first.display()
            )
        });
        let provable = (0..checksums.frame_count()).filter_map(|frame| checksums.frame(frame)?.samples);
        Self {
            intact: if damage.is_empty() { unlisted.is_empty().then_some(true) } else { Some(false) },
            damage,
            proved_frames: 0,
            unproved: unproved.into_iter().collect(),
            provable_frames: provable.count() as u64,
        }
    }

    pub(super) fn add_frame(&mut self, check: FrameCheck) {
        if let Some(damage) = check.damage {
            self.intact = Some(false);
            self.damage.push(damage);
        }
        self.proved_frames += u64::from(check.is_proved);
    }

    /// Notes what stays unknown of a file of so many frames when there is no source to compare it with.
    pub(super) fn lack_source(&mut self, frames: u64) {
        let others = frames.saturating_sub(self.provable_frames);
        if others > 0 {
            let frames = if others == frames { "the frames".into() } else { counted(others, "frame") };
            self.unproved.push(format!(
                "how near {frames} come to the source, since only lossless frames with checksums can show that"
            ));
        }
    }

    /// The damaged frames as ranges, such as `3, 7-9`.
    fn damaged_frames(&self) -> Vec<String> {
        let frames = self.damage.iter().filter_map(|damage| match damage.content {
            Content::Frame { frame } => Some(frame),
            _ => None,
        });
        let frames: Vec<_> = frames.collect();
        let range = |run: &[u64]| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        };
        frames.chunk_by(|before, after| before + 1 == *after).map(range).collect()
    }
}

impl fmt::Display for Fixity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        /// The line of damaged frames names them all, and so does JSON.
        const MOST_LISTED: usize = 20;
        if self.intact == Some(true) {
            writeln!(f, "Checksums: every byte is as it was written")?;
        }
        if self.proved_frames > 0 {
            let frames = counted(self.proved_frames, "frame");
            writeln!(f, "Checksums: {frames} decoded to the very samples that the encoder was given")?;
        }
        self.unproved.iter().try_for_each(|unproved| writeln!(f, "Not proved: {unproved}"))?;
        let (frames, others): (Vec<_>, Vec<_>) =
            self.damage.iter().partition(|damage| matches!(damage.content, Content::Frame { .. }));
        for listed in [&others, &frames] {
            listed.iter().take(MOST_LISTED).try_for_each(|damage| writeln!(f, "DAMAGED: {damage}"))?;
        }
        if others.len() > MOST_LISTED {
            writeln!(f, "DAMAGED: {} besides frames", counted(others.len() - MOST_LISTED, "more place"))?;
        }
        if frames.len() > MOST_LISTED {
            writeln!(f, "DAMAGED: in all, frames {}", self.damaged_frames().join(", "))?;
        }
        Ok(())
    }
}
