//! Running a job, and what it tells at the end.

use serde::Serialize;

use super::{
    assemble::Assembly,
    cinema::{self, QUIET_BITS},
    error::Result,
    job::PackageJob,
    labels::ContentKind,
    note::PackageNote,
    open::OpenPackage,
    tracks::{Pictures, TrackWriter},
    wrap::StoredFrames,
};
use crate::{
    container::{
        mxf::Forecast,
        package::{Standard, write::destination::Destination},
    },
    convert::fit::Fit,
    device::Device,
    encode::{
        Encoder,
        plan::{Config, Rate},
    },
    picture::{Format, Rational},
    pipeline::{
        self,
        summary::{Progress, Totals},
    },
    source::{self, Damage, Delivery, ProbedInput, Source},
};

/// What a finished job wrote.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PackageSummary {
    /// The ISDCF name of a DCP, or the title of an IMF package.
    pub name: String,
    /// Such as `feature`.
    pub kind: &'static str,
    /// The number of frames.
    pub frames: u64,
    /// The number of reels.
    pub reels: usize,
    /// The format of the codestreams.
    pub format: Format,
    /// The frames a second at which they play.
    pub frame_rate: Rational,
    /// The size of all the files.
    pub bytes: u64,
    /// The picture's mean bits per second.
    pub bit_rate: f64,
    /// Whether the input's codestreams were taken as they are.
    pub wrapped: bool,
    /// Whether the frames were coded, and the coding kept every sample that it was given.
    pub lossless_coding: bool,
    /// The faults in the input that were tolerated.
    pub damage: Vec<Damage>,
    /// What was chosen, and what the user should know.
    #[serde(skip)]
    pub notes: Vec<PackageNote>,
    /// How the input was read, with any filter that the package needed. A check must read it likewise.
    #[serde(skip)]
    pub reading: source::Options,
    /// The size that the frames were fitted to.
    #[serde(skip)]
    pub fit: Option<Fit>,
    /// Each frame's [`Packet::squared_error`](crate::Packet::squared_error), or 0 if it was wrapped.
    #[serde(skip)]
    pub frame_errors: Vec<f64>,
}

impl OpenPackage {
    /// Writes the package, calling `progress` after each frame. No thread of the job outlasts this call.
    pub fn run(self, device: &Device, progress: impl FnMut(Progress)) -> Result<PackageSummary> {
        let Self { job, picture, video, stored, mut sound, subtitles, input_states } = self;
        let (config, rate, wrapped) = (picture.config(), picture.rate, stored.is_some());
        let pictures = match stored {
            Some(stored) => wrap(picture.input, stored, device)?,
            None => code(picture.input, &config, &job, device)?,
        };
        let destination = Destination::begin(&job.output, job.overwrite, job.standard, &job.issuer)?;
        let (totals, notes, damage) = (Totals::new(&video), picture.notes, Vec::new());
        let mut writer = TrackWriter {
            job: &job,
            destination: &destination,
            video: &video,
            progress,
            totals,
            notes,
            damage,
        };
        let files = writer.write(pictures, &mut sound, subtitles.as_ref());
        // This comes first, since a change is the cause of whatever damage the reader then met.
        input_states.iter().try_for_each(|state| state.check_unchanged())?;
        let (files, TrackWriter { totals, mut notes, damage, .. }) = (files?, writer);
        if job.cancellation().is_cancelled() {
            return Err(pipeline::Error::Cancelled.into());
        }

        let peak = 8 * totals.largest_frame * u64::from(rate.num);
        let is_near_limit = job.standard == Standard::Dcp && peak > QUIET_BITS;
        notes.extend(is_near_limit.then_some(PackageNote::NearBitRateLimit(peak.div_ceil(1_000_000))));
        let (reels, Progress { frames, duration, .. }) = (files.ranges.len(), totals.progress);
        let assembly = Assembly {
            job: &job,
            kind: job.kind.unwrap_or(ContentKind::by_length(duration)),
            video: &video,
            active_area: cinema::active_area(&config),
            mixes: &sound.mixes,
            subtitle_language: subtitles.as_ref().map(|subtitles| &*subtitles.language),
        };
        let (name, bytes) = assembly.finish(destination, files, &mut notes)?;
        Ok(PackageSummary {
            name,
            kind: assembly.kind.name(),
            frames,
            reels,
            format: video.format,
            frame_rate: rate,
            bytes,
            bit_rate: totals.progress.bit_rate(),
            wrapped,
            lossless_coding: !wrapped && config.settings.rate == Rate::Lossless,
            damage,
            notes,
            reading: source::Options { cancel: Default::default(), ..picture.reading },
            fit: config.settings.fit,
            frame_errors: totals.frame_errors,
        })
    }
}

fn code(input: ProbedInput, config: &Config, job: &PackageJob, device: &Device) -> Result<Pictures> {
    let forecast = Forecast { units: input.expected_frames().unwrap_or(0), frame_bytes: config.byte_cap() };
    let delivery = Delivery { device: Some(device), on_gpu: Some(job.decoding), ..Delivery::default() };
    let source = Source::new(input, &delivery)?;
    // The samples' layout depends on the decoder, so only now is the encoder's configuration final.
    let config = Config { layout: source.config().layout, batch: job.batch, ..config.clone() };
    let (frames, packets) = Encoder::cancellable(&config, device, &job.cancellation())?.split();
    let codestreams = packets.map(|packet| Ok(packet.map(|packet| (packet.data, packet.squared_error))?));
    Ok(Pictures { source, encoder: Some(frames), codestreams: Box::new(codestreams), forecast })
}

fn wrap(input: ProbedInput, stored: StoredFrames, device: &Device) -> Result<Pictures> {
    let forecast = Forecast { units: stored.frames(), frame_bytes: Some(stored.mean_bytes()) };
    // Only the sound and the timing of the source are needed, but it must decode one frame.
    let delivery =
        Delivery { device: Some(device), passed_frames: stored.frames() - 1, ..Delivery::default() };
    let (source, codestreams) =
        (Source::new(input, &delivery)?, stored.map(|codestream| Ok((codestream?, 0.0))));
    Ok(Pictures { source, encoder: None, codestreams: Box::new(codestreams), forecast })
}
