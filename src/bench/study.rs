//! The curves of the report: scaling with threads and batch size, and rate against PSNR.

use std::iter;

use bytes::Bytes;
use rayon::prelude::*;
use serde::Serialize;

use super::{
    Attempt, Peer, ours,
    output_check::{self, OutputChecker},
    peer::{Workload, openjpeg},
};
use crate::{Backend, Config, Device, DeviceOptions, Encoder, Frame, Rate, Settings};

/// One quantity against another.
#[derive(Clone, Debug, Serialize)]
pub struct Curve {
    /// What it shows, and of which clip.
    pub title: String,
    /// The unit of the first number of each point.
    pub x: &'static str,
    /// The unit of the second.
    pub y: &'static str,
    /// One for each encoder.
    pub series: Vec<Series>,
}

/// One encoder's part of a [`Curve`].
#[derive(Clone, Debug, Serialize)]
pub struct Series {
    /// The encoder; `None` for ours.
    #[serde(skip)]
    pub peer: Option<Peer>,
    /// Its name.
    pub encoder: &'static str,
    /// In rising order.
    pub points: Vec<(f64, f64)>,
    /// Why a point is missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Series {
    /// Leaves out points with no finite value, such as the PSNR of an exact frame.
    fn new(peer: Option<Peer>, outcomes: impl IntoIterator<Item = Attempt<(f64, f64)>>) -> Self {
        let mut series =
            Self { peer, encoder: peer.map_or("mj2", Peer::title), points: Vec::new(), error: None };
        for outcome in outcomes {
            match outcome {
                Ok(point) => series.points.extend(point.1.is_finite().then_some(point)),
                Err(error) => series.error = Some(error.to_string()),
            }
        }
        series
    }
}

/// The CPU back end on the clip's first frame, since all of them on one thread can take a minute.
pub(super) fn threads(workload: &Workload, config: &Config) -> Curve {
    let clip = workload.clip.first_frame();
    let mut checker = OutputChecker::new(&clip);
    let points = doublings(workload.threads).map(|threads| {
        let options = DeviceOptions { backend: Backend::Cpu, threads: Some(threads), ..Default::default() };
        Ok((threads as f64, fps(workload, config, &Device::open(&options)?, &clip.frames, &mut checker)?))
    });
    scaling(workload, "CPU back end by threads", "threads", Series::new(None, points))
}

pub(super) fn batches(
    workload: &Workload,
    config: &Config,
    gpu: &Device,
    frames: &[Frame],
    checker: &mut OutputChecker,
) -> Curve {
    let point = |batch| {
        Ok((
            batch as f64,
            fps(workload, &Config { batch: Some(batch), ..config.clone() }, gpu, frames, checker)?,
        ))
    };
    let series = match Encoder::new(config, gpu).map(|encoder| encoder.batch()) {
        Ok(most) => Series::new(None, doublings(most).map(point)),
        Err(error) => Series::new(None, [Err(error.into())]),
    };
    scaling(workload, "GPU back end by batch size", "frames per launch", series)
}

fn scaling(workload: &Workload, what: &str, x: &'static str, series: Series) -> Curve {
    Curve {
        title: format!("{}: {what}", workload.clip.input.label()),
        x,
        y: "frames per second",
        series: vec![series],
    }
}

fn fps(
    workload: &Workload,
    config: &Config,
    device: &Device,
    frames: &[Frame],
    checker: &mut OutputChecker,
) -> Attempt<f64> {
    let timed = ours::time(config, device, frames, workload.duration / 2)?;
    Ok(checker.figures(&timed.run, timed.claim(config))?.fps)
}

/// 1, 2, 4 and so on, and `last`.
fn doublings(last: usize) -> impl Iterator<Item = usize> {
    iter::successors(Some(1), move |&step| (step < last).then(|| (2 * step).min(last)))
}

/// The decoded PSNR of the clip's first frame at several sizes.
pub(super) fn rate_and_psnr(
    workload: &Workload,
    settings: &Settings,
    device: &Device,
    peers: &[Peer],
) -> Curve {
    const BITS_PER_PIXEL: [f64; 6] = [0.125, 0.25, 0.5, 1.0, 2.0, 4.0];
    const Q_FACTORS: [f64; 6] = [60.0, 80.0, 90.0, 95.0, 98.0, 99.0];
    /// Below this, headers take much of a frame.
    const LEAST_BYTES: u64 = 1000;
    let clip = &workload.clip.first_frame();
    let workload = Workload { clip, ..*workload };
    let pixels = f64::from(clip.input.format.width) * f64::from(clip.input.format.height);
    let caps = BITS_PER_PIXEL.map(|bits| (bits * pixels / 8.0) as u64);
    let caps = &caps[caps.partition_point(|&cap| cap < LEAST_BYTES)..];
    let series = |peer, codestreams: Vec<Attempt<Bytes>>| {
        let points = codestreams.into_par_iter().map(|codestream| {
            let codestream = codestream?;
            Ok((
                codestream.len() as f64 * 8.0 / pixels,
                output_check::compare(clip, 0, &codestream, 1)?.psnr(),
            ))
        });
        Series::new(peer, points.collect::<Vec<_>>())
    };
    let ours = |&cap| {
        let config = clip.config(Settings { rate: Rate::Bytes(cap), ..settings.clone() }, Some(1));
        let mut packets = Encoder::new(&config, device)?.encode_all(clip.frames.clone())?;
        Ok(packets.pop().ok_or("the encoder ended early")?.data)
    };
    let mut all = vec![series(None, caps.iter().map(ours).collect())];
    if peers.iter().any(|peer| matches!(peer, Peer::OpenJpeg | Peer::OpenJpegOneThread)) {
        let codestreams = caps.par_iter().map(|&cap| openjpeg::encode(clip, 0, workload.levels(), Some(cap)));
        all.push(series(Some(Peer::OpenJpeg), codestreams.collect()));
    }
    for &peer in peers.iter().filter(|peer| peer.backend() == Backend::Gpu) {
        let workload = Workload { coder: peer.coder(), ..workload };
        let codestreams = Q_FACTORS.map(|quality| Ok(workload.at_q_factor(quality)?.remove(0)));
        all.push(series(Some(peer), codestreams.into()));
    }
    let title = format!("{}: rate against PSNR", clip.input.label());
    Curve { title, x: "bits per pixel", y: "PSNR in dB", series: all }
}
