//! The check of one frame.

use std::{num::NonZero, path::Path, thread};

use super::{Options, likeness::resembles};
use crate::{
    ColourModel, Config, Format, Frame, Profile, Subsampling,
    check::{
        Comparison, Error, Result, coded_samples,
        header::{Codestream, ImageSize},
        openjpeg::{self, Decoded},
        profile::Checker,
    },
    container::{
        playable,
        read::{self, Codestreams, VideoEntry},
    },
    picture::MAX_SIDE,
    source::{self, Source},
};

/// What decoding may take at once. Past it, threads share frames.
const MEMORY: u64 = 3 << 30;
/// OpenJPEG's two copies of 32 bits, and ours of the file and the source.
const BYTES_PER_SAMPLE: u64 = 16;

pub(super) struct Job {
    pub index: u64,
    pub bytes: Result<Vec<u8>, read::Error>,
    pub source: Option<Frame>,
}

#[derive(Default)]
pub(super) struct Verdict {
    pub comparison: Option<Comparison>,
    pub failures: Vec<String>,
    pub warnings: Vec<String>,
}

/// How the source's frames become those that the file should hold.
pub(super) struct Expected(Config);

impl Expected {
    pub fn open(
        path: &Path,
        reading: &source::Options,
        options: &Options,
        entry: &VideoEntry,
        first: Option<&Codestream>,
    ) -> Result<(Source, Self)> {
        const SRGB: u32 = 16;
        let input = source::ProbedInput::open(path, reading)?;
        let wider = playable(input.description().video.format);
        let format = first.filter(|first| has_format(&first.size, &wider)).map(|_| wider);
        let source = Source::new(input, &source::Delivery { format, ..Default::default() })?;
        let mut config = source.config();
        // A bare codestream names no colour space, but only RGB goes through the colour transform.
        let transformed = first.is_some_and(|first| first.coding.colour_transform);
        config.convert_to_rgb = config.format.model == ColourModel::YCbCr
            && config.format.subsampling == Subsampling::NONE
            && entry.colour_space.map_or(transformed, |space| space == SRGB);
        let is_cinema = first.is_some_and(|first| matches!(first.size.rsiz, 3 | 4));
        config.settings.profile =
            (is_cinema && config.format.model != ColourModel::Xyz).then_some(Profile::Dci);
        config.settings.denoise = options.denoise;
        Ok((source, Self(config)))
    }

    fn samples(&self, frame: &Frame) -> Result<Vec<Vec<u16>>> {
        coded_samples(&self.0, frame.to_samples(&self.0.format, &self.0.layout)?)
    }
}

fn has_format(size: &ImageSize, format: &Format) -> bool {
    let wanted = (0..format.components()).map(|index| (format.depth, format.component_subsampling(index)));
    size.components.iter().map(|component| (component.depth, component.subsampling)).eq(wanted)
}

pub(super) struct Judge<'a> {
    entry: &'a VideoEntry,
    expected: Option<Expected>,
    min_psnr: Option<f64>,
    pub checker: Option<Checker>,
    /// The frames to decode at once.
    pub workers: usize,
    threads_each: usize,
}

impl<'a> Judge<'a> {
    pub fn new(
        entry: &'a VideoEntry,
        size: Option<&ImageSize>,
        expected: Option<Expected>,
        options: &Options,
        frames: u64,
    ) -> Self {
        let threads =
            options.threads.unwrap_or_else(|| thread::available_parallelism().map_or(1, NonZero::get));
        let (width, height) =
            size.map_or((entry.width.into(), entry.height.into()), |size| (size.width(), size.height()));
        let bytes = (u64::from(width) * u64::from(height)).saturating_mul(3 * BYTES_PER_SAMPLE);
        let workers = ((MEMORY / bytes.max(1)).min(frames) as usize).min(threads).max(1);
        Self {
            entry,
            expected,
            min_psnr: options.min_psnr,
            checker: None,
            workers,
            threads_each: threads.div_ceil(workers),
        }
    }

    /// That of the pictures compared.
    pub fn format(&self) -> Option<Format> {
        self.expected.as_ref().map(|Expected(config)| config.coded_format())
    }

    pub fn examine(&self, job: &Job) -> Verdict {
        let mut verdict = Verdict::default();
        let failure = self.check(job, &mut verdict).err().map(|error| error.to_string());
        verdict.failures.extend(failure);
        verdict
    }

    fn check(&self, job: &Job, verdict: &mut Verdict) -> Result<()> {
        let bytes =
            job.bytes.as_ref().map_err(|error| Error::Unlike(format!("it cannot be read: {error}")))?;
        let (picture, reversible) = self.decode(bytes, verdict)?;
        let (Some(expected), Some(frame), Some(format)) = (&self.expected, &job.source, self.format()) else {
            return Ok(());
        };
        let source = expected.samples(frame)?;
        let comparison = verdict.comparison.insert(picture.compare(&format, &source)?);
        let psnr = comparison.psnr();
        let reason = match (self.min_psnr, comparison.first_mismatch) {
            (Some(f64::INFINITY), Some(first)) => first.to_string(),
            (Some(least), _) if psnr < least => format!("its PSNR is {psnr:.2} dB, under {least}"),
            (None, Some(first)) if reversible => format!(
                "{first} (PSNR {psnr:.2} dB); if the file is meant to be lossy with the 5/3 wavelet, give --min-psnr"
            ),
            (None, _) if !resembles(&format, &source, &picture.samples, bytes.len(), comparison) => {
                format!("it does not resemble the source (PSNR {psnr:.2} dB)")
            }
            _ => return Ok(()),
        };
        Err(Error::Unlike(reason))
    }

    /// The whole frame, and whether it could be lossless.
    fn decode(&self, sample: &[u8], verdict: &mut Verdict) -> Result<(Decoded, bool)> {
        let Verdict { failures, warnings, .. } = verdict;
        let found = Codestreams::find(sample)?;
        if found.overrun {
            warnings.push("its `jp2c` box claims more bytes than the sample has".into());
        }
        let (mut fields, mut reversible, mut rows) = (Vec::new(), true, 0);
        for bytes in found.fields {
            let codestream = Codestream::parse(bytes)?;
            if let Some(findings) = self.checker.as_ref().map(|checker| checker.check(&codestream)) {
                failures.extend(findings.breaches);
                warnings.extend(findings.warnings);
            }
            codestream.check_lengths()?;
            let (size, stated_width) = (&codestream.size, u32::from(self.entry.width));
            let (width, height, components) = (size.width(), size.height(), size.components.len());
            if width.max(height) > MAX_SIDE || components > 4 {
                return Err(Error::Unlike(format!(
                    "it is {width}x{height} with {components} components; the limits are {MAX_SIDE} and 4"
                )));
            }
            if stated_width != 0 && width != stated_width {
                return Err(Error::Unlike(format!("it is {width} wide, and its track {stated_width}")));
            }
            if codestream.len < bytes.len() {
                warnings.push("bytes follow the end of its codestream".into());
            }
            (reversible, rows) = (reversible && codestream.is_reversible(), rows + height);
            let mut field = openjpeg::decode_parallel(&bytes[..codestream.len], self.threads_each)?;
            warnings.extend(field.warnings.drain(..).map(|warning| format!("OpenJPEG warns: {warning}")));
            fields.push(field);
        }
        if self.entry.height != 0 && rows != u32::from(self.entry.height) {
            return Err(Error::Unlike(format!("it is {rows} high, and its track {}", self.entry.height)));
        }
        // With these codes, the field that is stored first holds the second row.
        if matches!(self.entry.fields, Some((2, 6))) {
            fields.reverse();
        }
        Ok((fields.into_iter().reduce(weave).ok_or(Error::Unlike("it is empty".into()))?, reversible))
    }
}

/// The frame whose even rows are `top` and whose odd rows are `bottom`.
fn weave(mut top: Decoded, bottom: Decoded) -> Decoded {
    for ((component, even), odd) in top.components.iter_mut().zip(&mut top.samples).zip(&bottom.samples) {
        let width = component.width.max(1);
        let mut odd = odd.chunks(width);
        *even = even
            .chunks(width)
            .flat_map(|row| [row, odd.next().unwrap_or_default()])
            .collect::<Vec<_>>()
            .concat();
        component.height = even.len() / width;
    }
    top
}
