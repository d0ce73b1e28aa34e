//! Decoding every frame of a file, and comparing picture, sound and tags with their source.
//!
//! On the CPU, OpenJPEG decodes every frame. On a GPU the kernels decode and compare every frame, and
//! OpenJPEG checks some of them again, against frames that were read and converted on the host.

mod block_sums;
mod expected;
mod fault;
mod frames;
mod gpu;
mod options;
mod quantisers;
mod recording;
mod report;
mod review;
mod sound;
mod spot_checks;
mod stored;
mod tags;
mod tile_sums;
mod timing;
mod verdict;
mod wavelet;
mod workers;

use std::{convert::identity, mem, path::Path};

use self::{
    expected::Expected,
    frames::Measurer,
    gpu::Workload,
    review::{Review, SourceAccount, StoredFile},
    spot_checks::{SoftwareSource, is_on_gpu},
    stored::{ReadAhead, places},
    workers::{FrameChecks, Setup},
};
pub use self::{
    fault::{Fault, SoundFault},
    options::Options,
    recording::Recording,
    report::Report,
};
use super::{
    Result,
    fixity::{Fixity, checksums_of},
};
use crate::{
    codestream::Codestream,
    container::fixity::Scope,
    device::Device,
    source::{self, Delivery, Item, ProbedInput, Source},
};

/// One thread reads about 3 GB a second from memory, and a GPU decodes several times that.
const MOST_READERS: usize = 6;

/// Verifies anything that [`open`](super::open) takes.
///
/// `progress` gets the frames done and their total. An error means that the check could not be
/// made; what it finds is in the report.
pub fn verify(file: &Path, options: &Options, progress: impl Fn(u64, u64) + Sync) -> Result<Report> {
    decode_and_compare(file, options, &progress).or_else(|error| {
        // The checksums need no index to tell where the damage is.
        let checksums = checksums_of(file).ok().flatten();
        let Some(checksums) =
            checksums.filter(|it| !it.find_damage(Scope::AllButFramesAndSound, drop).is_empty())
        else {
            return Err(error);
        };
        let frames = checksums.frame_count();
        let fixity = Fixity::new(Some(&checksums), Scope::All, |done| progress(done, frames));
        let mut report = Report::new(frames, None, fixity);
        report.fail(None, vec![error.into()]);
        Ok(report.finish())
    })
}

fn decode_and_compare(file: &Path, options: &Options, progress: impl Fn(u64, u64) + Sync) -> Result<Report> {
    let file = StoredFile::open(file)?;
    let track = file.video().0;
    // Frames that are stored as two fields are woven on the host.
    let gpu = options.device.filter(|device| !device.gpus().is_empty() && file.fields < 2);
    let mut input = options.source.map(|source| Input::open(source, &file, options, gpu)).transpose()?;
    let known = input.as_ref().map(|input| (&input.expected, input.source.description()));
    let mut review = Review::new(&file, options, known, gpu, &progress);
    let setup = Setup {
        measurer: Measurer {
            expected: input.as_ref().map(|input| input.expected.clone()),
            bounds_by_quantisers: options.min_psnr.is_none() || options.reported_errors.is_some(),
            takes_digests: false,
        },
        gpu,
        software: input.as_mut().and_then(|input| input.software.take()),
        threads: options.threads(),
        pixels: file.pixels(),
        workload: Workload {
            frames: Some(track.sample_count()),
            frame_bytes: file.frame_bytes(),
            is_lossless: file.first.as_ref().is_some_and(Codestream::is_reversible),
            decodes_source: input.as_ref().is_some_and(|input| input.source.decodes_on_gpu()),
        },
        waiting_frames: 1,
    };
    let readers = if gpu.is_some() { options.threads().min(MOST_READERS) } else { 1 };
    let stored = ReadAhead::start(&review.inspector, (&file.store, track), readers, identity)?;
    let mut checks = FrameChecks::start(setup, stored)?;
    let mut has_begun_early = false;
    for item in input.iter_mut().flat_map(|input| &mut input.source) {
        match item? {
            Item::Audio(block) => review.compare_sound(&block)?,
            Item::Video(timed) if review.advance(Some(timed.duration)) => {
                if is_on_gpu(&timed.frame) && !mem::replace(&mut has_begun_early, true) {
                    check_last_and_largest(&file, &review, &checks);
                }
                checks.add(Some(timed.frame));
                judge_measured(&mut checks, &mut review)?;
            }
            Item::Video(_) => {}
        }
    }
    while review.advance(None) {
        checks.add(None);
        judge_measured(&mut checks, &mut review)?;
    }
    checks.close();
    judge_measured(&mut checks, &mut review)?;
    review.judge_spot_checks(checks.spot_results())?;
    review.finish(input.map(|input| SourceAccount::new(&input.source, &input.reading, &input.expected)))
}

fn judge_measured(checks: &mut FrameChecks, review: &mut Review) -> Result<()> {
    while let Some(measurement) = checks.receive() {
        review.judge(measurement?);
    }
    Ok(())
}

/// Where OpenJPEG must read its source frames for itself, it need not wait for these two to come by.
fn check_last_and_largest(file: &StoredFile, review: &Review, checks: &FrameChecks) {
    let (track, mut store) = (file.video().0, file.store.clone());
    let largest = places(track).find(|&(_, (_, size))| u64::from(size) == review.inspector.largest_frame);
    for place in [places(track).last(), largest].into_iter().flatten() {
        checks.check_early(place.0, || review.inspector.read(&mut store, place));
    }
}

/// The source, as it is being read.
struct Input {
    source: Source,
    reading: source::Options,
    expected: Expected,
    /// It is set if the frames may come on the GPU.
    software: Option<SoftwareSource>,
}

impl Input {
    fn open(
        (path, reading): (&Path, &source::Options),
        file: &StoredFile,
        options: &Options,
        gpu: Option<&Device>,
    ) -> Result<Self> {
        let lossy_audio_pcm = reading.lossy_audio_pcm.or(sound::rounded_to(&file.movie));
        let no_audio = reading.no_audio || file.package.is_some();
        let reading = source::Options { lossy_audio_pcm, no_audio, ..reading.clone() };
        let input = ProbedInput::open(path, &reading)?;
        // Frames may come on the GPU only if OpenJPEG's checks can find any one of them again by its number.
        let can_reread =
            input.files().first().is_some_and(|first| first != Path::new("-") && first.is_file())
                && reading.filter.is_none()
                && reading.pix_fmt.is_none()
                && !reading.tolerate_errors;
        let device = gpu.filter(|_| can_reread);
        let delivery = Delivery { device, on_gpu: device.map(|_| options.decoding), ..Delivery::default() };
        let (source, expected) =
            Expected::new(input, delivery, options, file.video().1, file.first.as_ref())?;
        let software = device.map(|_| SoftwareSource {
            path: path.into(),
            options: reading.clone(),
            format: expected.config().format,
        });
        Ok(Self { source, reading, expected, software })
    }
}
