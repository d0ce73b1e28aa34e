//! The order of a run: on each clip, at each rate, our encoder and then the peers.

use std::collections::BTreeSet;

use bytes::Bytes;

use super::{
    Clip, Contest, Details, Measurement, Options, Outcome, Peer, Report, Stage,
    judge::{Judge, Promise},
    mean_bytes, ours,
    peer::{Goal, Gpu, Job},
    study,
};
use crate::{
    Backend, Config, Device, DeviceOptions, Encoder, Error, Frame, Rate, Result, Settings, error::ensure,
};

/// The lossy half of [`Options::all`], as nvJPEG2000's Q-factor or else as our quality.
const USUAL_QUALITY: u8 = 90;

/// The devices and peers of one run, and its results so far.
pub struct Bench {
    options: Options,
    /// Ours: the chosen one first.
    devices: Vec<Device>,
    gpu: Option<Gpu>,
    peers: Vec<Peer>,
    report: Report,
}

/// The rate of one contest.
#[derive(Clone, Copy)]
enum Target {
    Rate(Rate),
    PeerQuality(u8),
}

/// Where one measurement's frames start.
#[derive(Clone, Copy)]
struct Start<'a> {
    frames: &'a [Frame],
    resident: bool,
}

impl Bench {
    /// Opens the devices and finds the peers.
    ///
    /// nvJPEG2000 is at its best only if `CUDA_DEVICE_MAX_CONNECTIONS` was 32 when CUDA started.
    pub fn new(options: Options) -> Result<Self> {
        let device = Device::open(&options.device)?;
        ensure!(
            !options.resident || device.backend() != Backend::Cpu,
            "--resident needs the GPU back end{}",
            device.fallback_reason().map(|reason| format!(": {reason}")).unwrap_or_default()
        );
        let open = |backend| Device::open(&DeviceOptions { backend, ..options.device.clone() });
        let mut devices = vec![device.clone()];
        if options.all && device.backend() != Backend::Cpu {
            devices.push(open(Backend::Cpu)?);
        }
        let mut gpu = Some(device).filter(|device| device.backend() == Backend::Gpu);
        let mut find = |peer: Peer| -> Outcome<String> {
            let version = peer.version()?;
            if peer.backend() == Backend::Gpu && gpu.is_none() {
                gpu = Some(open(Backend::Gpu)?);
            }
            Ok(version)
        };
        if options.peer_quality.is_some() {
            let refuse = |reason| Error::Invalid(format!("--peer-quality needs nvJPEG2000: {reason}"));
            find(Peer::NvJpeg2000).map_err(refuse)?;
        }
        let wanted = |peer: &Peer| match &options.against {
            Some(against) => against.contains(peer),
            None => peer.coder() == options.settings.coder,
        };
        let found: Vec<_> = Peer::ALL.into_iter().filter(wanted).map(|peer| (peer, find(peer))).collect();
        let peers = found.iter().filter(|(_, version)| version.is_ok()).map(|&(peer, _)| peer).collect();
        let report = Report::new(&devices, gpu.as_ref(), &found, &options)?;
        let ordinal = options.device.gpus.first().copied().unwrap_or(0);
        Ok(Self { gpu: gpu.map(|device| Gpu { device, ordinal }), options, devices, peers, report })
    }

    /// The device whose memory a [`Clip`] must lie in.
    pub fn clip_device(&self) -> &Device {
        self.gpu.as_ref().map_or(&self.devices[0], |gpu| &gpu.device)
    }

    /// The results so far.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Measures one clip, and calls `show` each time that a contest gains a measurement. An encoder
    /// that fails is noted in its measurement; an error means that the settings do not suit the clip.
    pub fn run(&mut self, clip: &Clip, mut show: impl FnMut(&Contest)) -> Result<()> {
        self.config(clip, self.options.settings.rate).check()?;
        let is_first = self.report.contests.is_empty();
        let may_upload =
            (self.options.resident || self.options.all) && self.devices[0].backend() != Backend::Cpu;
        let uploaded = may_upload.then(|| clip.upload(&self.devices[0])).transpose()?;
        let host = (!self.options.resident).then_some(Start { frames: &clip.frames, resident: false });
        let resident = uploaded.as_deref().map(|frames| Start { frames, resident: true });
        let starts: Vec<_> = host.into_iter().chain(resident).collect();
        let mut judge = Judge::new(clip);
        for target in self.targets() {
            let contest = self.contest(clip, target, &starts, &mut judge, &mut show);
            self.report.contests.push(contest);
        }
        if self.options.studies {
            let (job, device) = (self.job(clip), &self.devices[0]);
            let mut curves = vec![study::rate_and_psnr(&job, &self.options.settings, device, &self.peers)];
            if is_first {
                let config = self.config(clip, self.report.contests[0].rate);
                curves.push(study::threads(&job, &config));
                if device.backend() != Backend::Cpu {
                    curves.push(study::batches(&job, &config, device, starts[0].frames, &mut judge));
                }
            }
            self.report.curves.extend(curves);
        }
        Ok(())
    }

    fn targets(&self) -> Vec<Target> {
        let lossy = match (self.options.peer_quality, self.options.settings.rate) {
            (Some(quality), _) => Target::PeerQuality(quality),
            (None, Rate::Lossless) if !self.options.all => return vec![Target::Rate(Rate::Lossless)],
            (None, Rate::Lossless) if self.peers.iter().any(|peer| peer.backend() == Backend::Gpu) => {
                Target::PeerQuality(USUAL_QUALITY)
            }
            (None, Rate::Lossless) => Target::Rate(Rate::Quality(USUAL_QUALITY)),
            (None, rate) => Target::Rate(rate),
        };
        self.options.all.then_some(Target::Rate(Rate::Lossless)).into_iter().chain([lossy]).collect()
    }

    fn contest(
        &self,
        clip: &Clip,
        target: Target,
        starts: &[Start],
        judge: &mut Judge,
        show: &mut impl FnMut(&Contest),
    ) -> Contest {
        let (mut contest, mut goal) = self.open_contest(clip, target);
        let (rate, config) = (contest.rate, self.config(clip, contest.rate));
        let mut add = |measurement| {
            contest.measurements.push(measurement);
            show(&contest);
        };
        let host = [Start { frames: &clip.frames, resident: false }];
        let starts_on = |backend| if backend == Backend::Cpu { &host } else { starts };
        let mut first_output: Option<Vec<Bytes>> = None;
        for device in &self.devices {
            for start in starts_on(device.backend()) {
                add(Measurement::new(clip, rate, None, device.backend(), start.resident).fill(
                    |measurement| {
                        let output = self.measure_ours(&config, device, *start, clip, judge, measurement)?;
                        if *first_output.get_or_insert_with(|| output.clone()) != output {
                            return Err("its bytes differ from those of our first measurement".into());
                        }
                        Ok(())
                    },
                ));
            }
        }
        goal = goal.or_else(|| equal_bytes(clip, config.byte_cap(), first_output.as_deref()));
        let promise = if rate == Rate::Lossless { Promise::Exact(None) } else { Promise::Picture };
        for &peer in &self.peers {
            for start in starts_on(peer.backend()) {
                let job = Job { resident: start.resident.then_some(start.frames), ..self.job(clip) };
                add(Measurement::new(clip, rate, Some(peer), peer.backend(), start.resident).fill(
                    |measurement| {
                        let goal =
                            goal.as_ref().ok_or("there is no size to match, since our encoder failed")?;
                        let run = peer.best(&job, goal, &mut measurement.tried)?;
                        measurement.figures = Some(judge.figures(&run, promise)?);
                        Ok(())
                    },
                ));
            }
        }
        contest
    }

    /// An empty contest, and the peers' goal unless that follows from our sizes. If nvJPEG2000
    /// cannot code this clip, our quality of the same number sets the bytes, as the title then says.
    fn open_contest(&self, clip: &Clip, target: Target) -> (Contest, Option<Goal>) {
        match target {
            Target::Rate(rate) => {
                (Contest::new(clip, rate, None), (rate == Rate::Lossless).then_some(Goal::Lossless))
            }
            Target::PeerQuality(quality) => match self.job(clip).at_q_factor(quality.into()) {
                Ok(codestreams) => {
                    let bytes = mean_bytes(&codestreams);
                    let goal = Goal::QFactor { quality: quality.into(), bytes };
                    (Contest::new(clip, Rate::Bytes(bytes), Some(quality)), Some(goal))
                }
                Err(_) => self.open_contest(clip, Target::Rate(Rate::Quality(quality))),
            },
        }
    }

    /// Gives the codestreams that were timed.
    fn measure_ours(
        &self,
        config: &Config,
        device: &Device,
        start: Start,
        clip: &Clip,
        judge: &mut Judge,
        measurement: &mut Measurement,
    ) -> Outcome<Vec<Bytes>> {
        let timed = ours::time(config, device, start.frames, self.options.duration)?;
        let figures = measurement.figures.insert(judge.figures(&timed.run, timed.promise(config))?);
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
            let stages = Encoder::profile(config, device, start.frames)?.into_iter();
            details.stages =
                stages.map(|it| Stage { stage: it.stage, ms: it.time.as_secs_f64() * 1e3 }).collect();
            let latency = ours::latency(config, device, &start.frames[0], self.options.duration / 8)?;
            details.latency_ms = Some(latency.as_secs_f64() * 1e3);
        }
        Ok(timed.run.codestreams)
    }

    fn config(&self, clip: &Clip, rate: Rate) -> Config {
        clip.config(Settings { rate, ..self.options.settings.clone() }, self.options.batch)
    }

    fn job<'a>(&'a self, clip: &'a Clip) -> Job<'a> {
        Job {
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
fn equal_bytes(clip: &Clip, cap: Option<u64>, ours: Option<&[Bytes]>) -> Option<Goal> {
    let each = match cap {
        Some(cap) => vec![cap; clip.frames.len()],
        None => ours?.iter().map(|codestream| codestream.len() as u64).collect(),
    };
    Some(Goal::Bytes { each, mean: ours.map(mean_bytes).or(cap)? })
}
