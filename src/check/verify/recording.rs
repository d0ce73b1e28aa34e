//! Verifies a job whose input cannot be read twice.
//!
//! While the job runs, each codestream is decoded and compared with the frame that it was made from, and
//! a digest of it is kept, with the frame's duration and the sound. The finished file must then hold
//! codestreams with those digests, and is checked for all else as any other file is.

use std::path::Path;

use crossbeam_channel::{Sender, unbounded};

use super::{
    expected::Expected,
    fault::Fault,
    frames::{Measurement, Measurer, digest},
    gpu::Workload,
    options::Options,
    report::Report,
    review::{Review, SourceAccount, StoredFile},
    spot_checks::SpotResult,
    stored::{Field, ReadAhead, StoredFrame, may_be_empty},
    workers::{FrameChecks, Setup},
};
use crate::{
    check::{Error, Result},
    codestream::Codestream,
    container::files::staging::folder_of,
    device::Device,
    encode::{
        Packet,
        plan::{Config, Rate},
    },
    picture::Format,
    pipeline::{self, HeldSound, Job, Observer, OpenJob, Progress, SoundSpool, Summary},
    source::{self, Item, Source},
};

/// Frames wait for their codestreams, so this bounds the encoder's batches as well.
const WAITING_BYTES: usize = 1 << 30;
const MOST_WAITING_FRAMES: usize = 512;

/// What was proved of a job's codestreams while it ran.
pub struct Recording(Result<Record>);

struct Record {
    expected: Expected,
    account: SourceAccount,
    events: Vec<Event>,
    measurements: Vec<Measurement>,
    spot_results: Vec<SpotResult>,
}

enum Event {
    Frame { duration: u32 },
    Sound(HeldSound),
}

impl Recording {
    /// Runs a job as [`OpenJob::run`] does, with its input decoded in software, and compares each
    /// codestream with its frame. `job` is the one that was opened.
    pub fn of_job(
        job: &Job,
        open: OpenJob,
        device: &Device,
        progress: impl FnMut(Progress),
    ) -> Result<(Summary, Self), pipeline::Error> {
        let mut recorder = Recorder {
            device,
            reading: job.source_options()?,
            spool: SoundSpool::new(folder_of(&job.output).into()),
            started: Err(Error::NoFrames),
            failure: None,
            account: None,
            events: Vec::new(),
            measurements: Vec::new(),
        };
        let summary = open.run_observed(device, progress, Some(&mut recorder))?;
        Ok((summary, Self(recorder.finish())))
    }

    /// As [`verify`](super::verify), for the job's finished output. The options' source and device, and
    /// their filters, are not used.
    pub fn verify(
        self,
        file: &Path,
        options: &Options,
        progress: impl Fn(u64, u64) + Sync,
    ) -> Result<Report> {
        let Record { expected, account, events, measurements, spot_results } = self.0?;
        let file = StoredFile::open(file)?;
        let mut review =
            Review::new(&file, options, Some((&expected, &account.description)), None, &progress);
        for event in events {
            match event {
                Event::Frame { duration } => _ = review.advance(Some(duration)),
                Event::Sound(held) => review.compare_sound(&held.take()?)?,
            }
        }
        let model = expected.format().model;
        let digested =
            move |frame: StoredFrame| (digest(&frame, model), frame.faults, frame.warnings, frame.checksums);
        let stored =
            ReadAhead::start(&review.inspector, (&file.store, file.video().0), options.threads(), digested)?;
        let mut measurements = measurements.into_iter();
        for (found, faults, warnings, checksums) in stored {
            let mut measurement = match measurements.next() {
                Some(proved) if proved.digest == Some(found) => proved,
                _ => Measurement { faults: vec![Fault::NotAsVerified], ..Measurement::default() },
            };
            measurement.checksums = checksums;
            measurement.faults.extend(faults);
            measurement.warnings.extend(warnings);
            review.judge(measurement);
        }
        review.judge_spot_checks(spot_results)?;
        review.finish(Some(account))
    }
}

struct Recorder<'a> {
    device: &'a Device,
    reading: source::Options,
    spool: SoundSpool,
    started: Result<(Expected, FrameChecks)>,
    /// After an error the job goes on, and only its verification fails.
    failure: Option<Error>,
    account: Option<SourceAccount>,
    events: Vec<Event>,
    measurements: Vec<Measurement>,
}

impl Recorder<'_> {
    fn record(&mut self, item: &Item) -> Result<()> {
        let Ok((_, checks)) = &mut self.started else { return Ok(()) };
        match item {
            Item::Audio(block) => self.events.push(Event::Sound(self.spool.hold(block.clone())?)),
            Item::Video(timed) => {
                self.events.push(Event::Frame { duration: timed.duration });
                checks.add(Some(timed.frame.clone()));
                while let Some(measurement) = checks.receive() {
                    self.measurements.push(measurement?);
                }
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<Record> {
        let Self { started, failure, account, events, mut measurements, .. } = self;
        let (expected, mut checks) = started?;
        failure.map_or(Ok(()), Err)?;
        checks.close();
        while let Some(measurement) = checks.receive() {
            measurements.push(measurement?);
        }
        let account = account.ok_or(Error::Internal)?;
        Ok(Record { expected, account, events, measurements, spot_results: checks.spot_results() })
    }
}

impl Observer for Recorder<'_> {
    fn begin(&mut self, config: &Config) -> Sender<Packet> {
        let ((sender, packets), expected) = (unbounded(), Expected::of_job(config));
        let mut largest = 0;
        let stored = packets.into_iter().map(move |Packet { data: bytes, squared_error, .. }| {
            largest = largest.max(bytes.len() as u64);
            match Codestream::parse(&bytes) {
                Ok(headers) => StoredFrame {
                    reported_error: Some(squared_error),
                    may_be_empty: may_be_empty(bytes.len() as u64, largest),
                    fields: vec![Field { bytes, headers }],
                    ..StoredFrame::default()
                },
                Err(error) => StoredFrame::unreadable(Error::from(error).into()),
            }
        });
        let bytes_of = |format: Format| format.samples() * format.depth.div_ceil(8) as usize;
        let setup = Setup {
            measurer: Measurer {
                expected: Some(expected.clone()),
                bounds_by_quantisers: true,
                takes_digests: true,
            },
            gpu: Some(self.device).filter(|device| !device.gpus().is_empty()),
            software: None,
            threads: self.device.threads(),
            pixels: u64::from(expected.format().width) * u64::from(expected.format().height),
            workload: Workload {
                frames: None,
                frame_bytes: bytes_of(expected.format()),
                is_lossless: config.settings.rate == Rate::Lossless,
                decodes_source: false,
            },
            waiting_frames: (WAITING_BYTES / bytes_of(config.format)).clamp(1, MOST_WAITING_FRAMES),
        };
        self.started = FrameChecks::start(setup, stored).map(|checks| (expected, checks));
        sender
    }

    fn item(&mut self, item: &Item) {
        if let Err(error) = self.record(item) {
            self.failure = Some(error);
        }
    }

    fn end(&mut self, source: &Source) {
        self.account = self
            .started
            .as_ref()
            .ok()
            .map(|(expected, _)| SourceAccount::new(source, &self.reading, expected));
    }
}
