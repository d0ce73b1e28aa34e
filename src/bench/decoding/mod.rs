//! Times decoders on one clip as our encoder codes it, and holds their pictures to OpenJPEG's.

mod ours;

use std::collections::BTreeSet;

use bytes::Bytes;
use rayon::prelude::*;

pub(super) use self::ours::measure_ours;
use super::{Attempt, Clip, Figures, mean_bytes};
use crate::{
    Config, Device, Encoder, Format, Rate,
    check::{Comparison, compare},
    decode::openjpeg,
};

/// Each component's samples in raster order.
pub(super) type Samples = Vec<Vec<u16>>;

/// The codestreams that the decoders go round.
pub(super) struct CodedClip {
    /// Pinned if the device is a GPU.
    pub codestreams: Vec<Bytes>,
    pub format: Format,
    is_lossless: bool,
    /// The encoder's squared error in each frame.
    coding_errors: Vec<f64>,
    /// What OpenJPEG makes of each codestream.
    references: Vec<Samples>,
}

/// What a decoder did while the clock ran.
pub(super) struct DecodeRun {
    pub fps: f64,
    pub frames: u64,
    /// Some of the timed pictures, each with the number of its frame.
    pub pictures: Vec<(usize, Samples)>,
}

/// How near to OpenJPEG's a decoder's lossy pictures must be. Lossless ones must always be equal.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Agreement {
    Exact,
    /// The standard lets a decoder choose where in its interval a coefficient lies, and how it rounds. So
    /// two decoders may differ by as much as the coding's own error, and one code more.
    WithinCodingError,
}

impl CodedClip {
    /// Codes the clip on `device`, into memory of `memory`.
    pub fn new(clip: &Clip, config: &Config, device: &Device, memory: &Device) -> Attempt<Self> {
        let packets = Encoder::new(config, device)?.encode_all(clip.frames.iter().cloned())?;
        let mut codestreams = Vec::new();
        for packet in &packets {
            let mut copy = memory.allocate(packet.data.len())?;
            copy.copy_from_slice(&packet.data);
            codestreams.push(Bytes::from_owner(copy));
        }
        let threads = device.threads().div_ceil(codestreams.len());
        let decode = |bytes: &Bytes| openjpeg::decode_parallel(bytes, threads).map(|decoded| decoded.samples);
        Ok(Self {
            references: device.on_threads(|| codestreams.par_iter().map(decode).collect::<Result<_, _>>())?,
            codestreams,
            format: config.coded_format(),
            is_lossless: config.settings.rate == Rate::Lossless,
            coding_errors: packets.iter().map(|packet| packet.squared_error).collect(),
        })
    }

    /// The run's figures, unless one of its pictures is wrong.
    pub fn figures(&self, run: &DecodeRun, agreement: Agreement) -> Attempt<Figures> {
        let mut total: Option<Comparison> = None;
        for (frame, samples) in &run.pictures {
            let comparison = compare(&self.format, &self.references[*frame], samples)?;
            let may_differ = agreement == Agreement::WithinCodingError
                && !self.is_lossless
                && comparison.squared_error() <= self.coding_errors[*frame] + self.format.samples() as f64;
            if let Some(first) = comparison.first_mismatch.filter(|_| !may_differ) {
                return Err(format!("frame {frame} is not OpenJPEG's: {first}").into());
            }
            match &mut total {
                Some(total) => total.add(&comparison),
                None => total = Some(comparison),
            }
        }
        let total = total.ok_or("it gave no picture")?;
        Ok(Figures {
            fps: run.fps,
            bytes_per_frame: mean_bytes(&self.codestreams),
            psnr: Some(total.psnr()).filter(|psnr| psnr.is_finite()),
            exact: total.is_exact(),
            frames_timed: run.frames,
            frames_decoded: BTreeSet::from_iter(run.pictures.iter().map(|(frame, _)| frame)).len(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ColourModel;

    #[test]
    fn a_wrong_picture_gets_no_figure() {
        let coded = |is_lossless| CodedClip {
            codestreams: vec![Bytes::from_static(&[0; 4])],
            format: Format::new(2, 1, ColourModel::Grey, 8),
            is_lossless,
            coding_errors: vec![7.0],
            references: vec![vec![vec![10, 20]]],
        };
        let passes = |is_lossless, agreement, sample| {
            let run = DecodeRun { fps: 1.0, frames: 1, pictures: vec![(0, vec![vec![10, sample]])] };
            coded(is_lossless).figures(&run, agreement).is_ok()
        };
        assert!(passes(true, Agreement::Exact, 20) && passes(false, Agreement::WithinCodingError, 23));
        assert!(!passes(true, Agreement::WithinCodingError, 21) && !passes(false, Agreement::Exact, 21));
        assert!(!passes(false, Agreement::WithinCodingError, 24));
    }
}
