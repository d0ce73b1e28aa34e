//! Reading the input: its frames go to the encoder, and its sound to be conformed.

use crossbeam_channel::Sender;

use super::{
    error::{PackageError, Result},
    note::PackageNote,
};
use crate::{
    encode::FrameSender,
    picture::AudioBlock,
    pipeline::Note,
    source::{Damage, Item, Source, Step},
};

/// What the reader found.
#[derive(Default)]
pub(super) struct InputReport {
    pub frames: u64,
    pub notes: Vec<PackageNote>,
    pub damage: Vec<Damage>,
}

/// Reads to the end. Without an encoder, frames are only counted and timed.
pub(super) fn read(
    mut source: Source,
    mut encoder: Option<FrameSender>,
    sound: Sender<AudioBlock>,
) -> Result<InputReport> {
    let (rate, timescale) = (source.description().video.frame_rate, source.description().video.timescale);
    let (mut frame, mut ticks) = (0, 0);
    while let Some(step) = source.step() {
        let (duration, picture) = match step? {
            Step::Passed(duration) => (duration, None),
            Step::Item(Item::Video(timed)) => (timed.duration, Some(timed.frame)),
            Step::Item(Item::Audio(block)) => {
                // If nothing takes it, the thread that did has failed and is cancelling the job.
                _ = sound.send(block);
                continue;
            }
        };
        // A frame's time may waver, but one that is a whole frame off would be out of sync with its sound.
        if (ticks as f64 / f64::from(timescale) * rate.as_f64() - frame as f64).abs() > 0.9 {
            return Err(PackageError::UnevenTiming { frame, rate });
        }
        (frame, ticks) = (frame + 1, ticks + u64::from(duration));
        if let Some((encoder, picture)) = encoder.as_mut().zip(picture) {
            encoder.send(picture)?;
        }
    }
    // The encoder can finish while the decoder's threads wind down.
    drop(encoder);
    let notes = source.notes().into_iter().map(|note| PackageNote::Job(Note::Source(note))).collect();
    Ok(InputReport { frames: frame, notes, damage: source.damage().into() })
}
