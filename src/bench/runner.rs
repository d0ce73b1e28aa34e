//! The order of a run: on each clip, at each rate, our encoder and then the peers.

use std::collections::BTreeSet;

use bytes::Bytes;

use super::{
    Attempt, Clip, Details, Measurement, MeasurementSet, Options, Peer, Report, Stage,
    decoding::{self, Agreement, CodedClip},
    mean_bytes, ours,
    output_check::{Claim, OutputChecker},
    peer::{PeerGoal, Workload},
    study,
};
use crate::{Backend, Config, Device, DeviceOptions, Encoder, Frame, Rate, Settings};

/// Why a run could not begin, or a clip could not be measured.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error("frames can lie in GPU memory only on the GPU back end")]
    ResidentWithoutGpu { reason: Option<String> },
    #[error("a Q-factor needs nvJPEG2000: {reason}")]
    QFactorWithoutPeer { reason: String },
    #[error("{name} has no frames to time")]
    NoFrames { name: String },
    #[error(transparent)]
    Encoder(#[from] crate::Error),
}

/// The lossy half of [`Options::all`], as nvJPEG2000's Q-factor or else as our quality.
const USUAL_QUALITY: u8 = 90;

/// The devices and peers of one run, and its results so far.
pub struct Bench {
    options: Options,
    /// Ours: the chosen one first.
    devices: Vec<Device>,
    gpu: Option<Device>,
    peers: Vec<Peer>,
    report: Report,
}

/// The rate of one set.
#[derive(Clone, Copy)]
enum RateChoice {
    Rate(Rate),
    PeerQuality(u8),
}

/// Where one measurement's frames start.
#[derive(Clone, Copy)]
struct FrameOrigin<'a> {
    frames: &'a [Frame],
    resident: bool,
}

impl Bench {
    /// Opens the devices and finds the peers.
    ///
    /// nvJPEG2000 is at its best only if `CUDA_DEVICE_MAX_CONNECTIONS` was 32 when CUDA started.
    pub fn new(options: Options) -> Result<Self, Error> {
        let device = Device::open(&options.device)?;
        if options.resident && device.backend() == Backend::Cpu {
            return Err(Error::ResidentWithoutGpu {
                reason: device.fallback_reason().map(ToString::to_string),
            });
        }
        let open = |backend| Device::open(&DeviceOptions { backend, ..options.device.clone() });
        let mut devices = vec![device.clone()];
        if options.all && device.backend() != Backend::Cpu {
            devices.push(open(Backend::Cpu)?);
        }
        let mut gpu = Some(device).filter(|device| device.backend() == Backend::Gpu);
        let mut find = |peer: Peer| -> Attempt<String> {
            let version = peer.version()?;
            if peer.backend() == Backend::Gpu && gpu.is_none() {
                gpu = Some(open(Backend::Gpu)?);
            }
            Ok(version)
        };
        if options.peer_quality.is_some() {
            find(Peer::NvJpeg2000)
                .map_err(|reason| Error::QFactorWithoutPeer { reason: reason.to_string() })?;
        }
        let wanted = |peer: &Peer| match &options.against {
            Some(against) => against.contains(peer),
            None => peer.is_usual(options.settings.coder, options.decode),
        };
        let found: Vec<_> = Peer::ALL.into_iter().filter(wanted).map(|peer| (peer, find(peer))).collect();
        let peers = found.iter().filter(|(_, version)| version.is_ok()).map(|&(peer, _)| peer).collect();
        let report = Report::new(&devices, gpu.as_ref(), &found, &options)?;
        Ok(Self { gpu, options, devices, peers, report })
    }

    /// The device whose memory a [`Clip`] must lie in.
    pub fn clip_device(&self) -> &Device {
        self.gpu.as_ref().unwrap_or(&self.devices[0])
    }

    /// The results so far.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Measures one clip, and calls `show` each time that a set gains a measurement. An encoder
    /// that fails is noted in its measurement; an error means that the settings do not suit the clip.
    pub fn run(&mut self, clip: &Clip, mut show: impl FnMut(&MeasurementSet)) -> Result<(), Error> {
        if clip.frames.is_empty() {
            return Err(Error::NoFrames { name: clip.input.name.clone() });
        }
        self.config(clip, self.options.settings.rate).check()?;
        if self.options.decode {
            let sets: Vec<_> =
                self.targets().into_iter().map(|it| self.decoding_set(clip, it, &mut show)).collect();
            self.report.sets.extend(sets);
            return Ok(());
        }
        let is_first = self.report.sets.is_empty();
        let may_upload =
            (self.options.resident || self.options.all) && self.devices[0].backend() != Backend::Cpu;
        let uploaded = may_upload.then(|| clip.upload(&self.devices[0])).transpose()?;
        let host = (!self.options.resident).then_some(FrameOrigin { frames: &clip.frames, resident: false });
        let resident = uploaded.as_deref().map(|frames| FrameOrigin { frames, resident: true });
        let starts: Vec<_> = host.into_iter().chain(resident).collect();
        let mut checker = OutputChecker::new(clip);
        for target in self.targets() {
            let set = self.set(clip, target, &starts, &mut checker, &mut show);
            self.report.sets.push(set);
        }
        if self.options.studies {
            let (workload, device) = (self.workload(clip), &self.devices[0]);
            let mut curves =
                vec![study::rate_and_psnr(&workload, &self.options.settings, device, &self.peers)];
            if is_first {
                let config = self.config(clip, self.report.sets[0].rate);
                curves.push(study::threads(&workload, &config));
                if device.backend() != Backend::Cpu {
                    curves.push(study::batches(&workload, &config, device, starts[0].frames, &mut checker));
                }
            }
            self.report.curves.extend(curves);
        }
        Ok(())
    }

    fn targets(&self) -> Vec<RateChoice> {
        let lossy = match (self.options.peer_quality, self.options.settings.rate) {
            (Some(quality), _) => RateChoice::PeerQuality(quality),
            (None, Rate::Lossless) if !self.options.all => return vec![RateChoice::Rate(Rate::Lossless)],
            (None, Rate::Lossless) if self.peers.iter().any(|peer| peer.backend() == Backend::Gpu) => {
                RateChoice::PeerQuality(USUAL_QUALITY)
            }
            (None, Rate::Lossless) => RateChoice::Rate(Rate::Quality(USUAL_QUALITY)),
            (None, rate) => RateChoice::Rate(rate),
        };
        self.options.all.then_some(RateChoice::Rate(Rate::Lossless)).into_iter().chain([lossy]).collect()
    }

    fn set(
        &self,
        clip: &Clip,
        target: RateChoice,
        starts: &[FrameOrigin],
        checker: &mut OutputChecker,
        show: &mut impl FnMut(&MeasurementSet),
    ) -> MeasurementSet {
        let (mut set, mut goal) = self.open_set(clip, target);
        let (rate, config) = (set.rate, self.config(clip, set.rate));
        let mut add = |measurement| {
            set.measurements.push(measurement);
            show(&set);
        };
        let host = [FrameOrigin { frames: &clip.frames, resident: false }];
        let starts_on = |backend| if backend == Backend::Cpu { &host } else { starts };
        let mut first_output: Option<Vec<Bytes>> = None;
        for device in &self.devices {
            for start in starts_on(device.backend()) {
                add(Measurement::new(clip, rate, None, device.backend(), start.resident).fill(
                    |measurement| {
                        let output =
                            self.measure_ours(&config, device, *start, clip, checker, measurement)?;
                        if *first_output.get_or_insert_with(|| output.clone()) != output {
                            return Err("its bytes differ from those of our first measurement".into());
                        }
                        Ok(())
                    },
                ));
            }
        }
        goal = goal.or_else(|| equal_bytes(clip, config.byte_cap(), first_output.as_deref()));
        let claim = if rate == Rate::Lossless { Claim::Exact(None) } else { Claim::Picture };
        for &peer in &self.peers {
            for start in starts_on(peer.backend()) {
                let workload =
                    Workload { resident: start.resident.then_some(start.frames), ..self.workload(clip) };
                add(Measurement::new(clip, rate, Some(peer), peer.backend(), start.resident).fill(
                    |measurement| {
                        let goal =
                            goal.as_ref().ok_or("there is no size to match, since our encoder failed")?;
                        let run = peer.best(&workload, goal, &mut measurement.tried)?;
                        measurement.figures = Some(checker.figures(&run, claim)?);
                        Ok(())
                    },
                ));
            }
        }
        set
    }

    /// Codes the clip once, and times each decoder on that.
    fn decoding_set(
        &self,
        clip: &Clip,
        target: RateChoice,
        show: &mut impl FnMut(&MeasurementSet),
    ) -> MeasurementSet {
        let mut set = MeasurementSet { decode: true, ..self.open_set(clip, target).0 };
        let (rate, &Options { resident, all, .. }) = (set.rate, &self.options);
        let coded = CodedClip::new(clip, &self.config(clip, rate), &self.devices[0], self.clip_device());
        let coded = || coded.as_ref().map_err(|error| format!("the clip was not coded: {error}"));
        let residences = |backend| match backend {
            Backend::Cpu => vec![false],
            _ if all => vec![false, true],
            _ => vec![resident],
        };
        let mut add = |measurement| {
            set.measurements.push(measurement);
            show(&set);
        };
        for device in &self.devices {
            for resident in residences(device.backend()) {
                let measurement = Measurement::new(clip, rate, None, device.backend(), resident);
                add(measurement.fill(|it| decoding::measure_ours(coded()?, device, &self.options, it)));
            }
        }
        for &peer in &self.peers {
            for resident in residences(peer.backend()) {
                add(Measurement::new(clip, rate, Some(peer), peer.backend(), resident).fill(|measurement| {
                    let run =
                        peer.best_decoding(&self.workload(clip), coded()?, resident, &mut measurement.tried)?;
                    measurement.figures = Some(coded()?.figures(&run, Agreement::WithinCodingError)?);
                    Ok(())
                }));
            }
        }
        set
    }

    /// An empty set, and the peers' goal unless that follows from our sizes. If nvJPEG2000
    /// cannot code this clip, our quality of the same number sets the bytes, as the title then says.
    fn open_set(&self, clip: &Clip, target: RateChoice) -> (MeasurementSet, Option<PeerGoal>) {
        match target {
            RateChoice::Rate(rate) => (
                MeasurementSet::new(clip, rate, None),
                (rate == Rate::Lossless).then_some(PeerGoal::Lossless),
            ),
            RateChoice::PeerQuality(quality) => match self.workload(clip).at_q_factor(quality.into()) {
                Ok(codestreams) => {
                    let bytes = mean_bytes(&codestreams);
                    let goal = PeerGoal::QFactor { quality: quality.into(), bytes };
                    (MeasurementSet::new(clip, Rate::Bytes(bytes), Some(quality)), Some(goal))
                }
                Err(_) => self.open_set(clip, RateChoice::Rate(Rate::Quality(quality))),
            },
        }
    }

    /// Gives the codestreams that were timed.
    fn measure_ours(
        &self,
        config: &Config,
        device: &Device,
        start: FrameOrigin,
        clip: &Clip,
        checker: &mut OutputChecker,
        measurement: &mut Measurement,
    ) -> Attempt<Vec<Bytes>> {
        let timed = ours::time(config, device, start.frames, self.options.duration)?;
        let figures = measurement.figures.insert(checker.figures(&timed.run, timed.claim(config))?);
        let bus_share = self.report.bus.filter(|_| device.backend() == Backend::Gpu).map(|bus| {
            let upload = if start.resident { 0.0 } else { clip.frame_bytes() as f64 / bus.upload };
            let cards = BTreeSet::from_iter(&self.options.device.gpus).len().max(1) as f64;
            figures.fps * upload.max(figures.bytes_per_frame as f64 / bus.download) / cards
        });
        let details = measurement.details.insert(Details {
            threads: device.threads(),
            batch: timed.batch,
            bus_share,
            gpu_memory_bytes: timed.gpu_memory,
            host_memory_bytes: timed.host_memory,
            ..Details::default()
        });
        if self.options.stages {
            details.stages = Stage::all(Encoder::profile(config, device, start.frames)?);
            let latency = ours::latency(config, device, &start.frames[0], self.options.duration / 8)?;
            details.latency_ms = Some(latency.as_secs_f64() * 1e3);
        }
        Ok(timed.run.codestreams)
    }

    fn config(&self, clip: &Clip, rate: Rate) -> Config {
        clip.config(Settings { rate, ..self.options.settings.clone() }, self.options.batch)
    }

    fn workload<'a>(&'a self, clip: &'a Clip) -> Workload<'a> {
        Workload {
            clip,
            resident: None,
            levels: self.options.settings.levels,
            coder: self.options.settings.coder,
            threads: self.devices[0].threads(),
            gpu: self.gpu.as_ref(),
            duration: self.options.duration,
        }
    }
}

/// Gives the peers our cap, or with none, the size of each of our frames.
fn equal_bytes(clip: &Clip, cap: Option<u64>, ours: Option<&[Bytes]>) -> Option<PeerGoal> {
    let each = match cap {
        Some(cap) => vec![cap; clip.frames.len()],
        None => ours?.iter().map(|codestream| codestream.len() as u64).collect(),
    };
    Some(PeerGoal::Bytes { each, mean: ours.map(mean_bytes).or(cap)? })
}
