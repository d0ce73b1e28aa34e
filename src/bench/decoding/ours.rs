//! Times this decoder. As for the encoder, an interval starts with it idle and ends with its last picture.

use std::{
    thread,
    time::{Duration, Instant},
};

use bytes::Bytes;

use super::{Agreement, CodedClip, DecodeRun};
use crate::{
    Device,
    bench::{Attempt, Details, Measurement, Options, Stage, ours::after_warming},
    decode::{CodestreamSender, DecodedBy, Decoder, DecoderOptions, Picture, PictureReceiver},
};

struct Interval {
    frames: u64,
    by_kernels: u64,
    time: Duration,
    /// The last picture of each frame.
    kept: Vec<Picture>,
}

/// Fills in `measurement`, which says whether the pictures stay on the GPU.
pub(in crate::bench) fn measure_ours(
    coded: &CodedClip,
    device: &Device,
    options: &Options,
    measurement: &mut Measurement,
) -> Attempt<()> {
    let decoding = DecoderOptions { on_gpu: measurement.resident, ..DecoderOptions::default() };
    let held_by_others = device.gpu_memory();
    let (mut sender, mut pictures) = Decoder::new(&decoding, device)?.split();
    let interval = after_warming(device, options.duration, coded.codestreams.len(), |duration, round| {
        time_interval(&mut sender, &mut pictures, &coded.codestreams, duration, round)
    })?;
    let gpu_memory_bytes = device.gpu_memory().saturating_sub(held_by_others);
    drop((sender, pictures));
    let samples = |(frame, picture): (usize, &Picture)| {
        Ok((frame, device.download(&picture.frame)?.to_samples(&picture.format, &picture.layout)?))
    };
    let run = DecodeRun {
        fps: interval.frames as f64 / interval.time.as_secs_f64(),
        frames: interval.frames,
        pictures: interval.kept.iter().enumerate().map(samples).collect::<Attempt<_>>()?,
    };
    measurement.figures = Some(coded.figures(&run, Agreement::Exact)?);
    let details = measurement.details.insert(Details {
        threads: device.threads(),
        gpu_memory_bytes,
        frames_by_kernels: Some(interval.by_kernels),
        ..Details::default()
    });
    if options.stages {
        details.stages = Stage::all(Decoder::profile(&decoding, device, &coded.codestreams)?);
    }
    Ok(())
}

/// Sends from one thread until `duration` has passed and a multiple of `round` frames has gone, and
/// receives on this one.
fn time_interval(
    sender: &mut CodestreamSender,
    pictures: &mut PictureReceiver,
    codestreams: &[Bytes],
    duration: Duration,
    round: usize,
) -> Attempt<Interval> {
    let (announce, sent) = crossbeam_channel::unbounded();
    thread::scope(|scope| {
        let start = Instant::now();
        let sending = scope.spawn(move || {
            let is_due = |&count: &usize| count == 0 || count % round != 0 || start.elapsed() < duration;
            for frame in (0..).take_while(is_due).map(|count| count % codestreams.len()) {
                sender.send(codestreams[frame].clone())?;
                let _ = announce.send(frame);
            }
            crate::Result::<()>::Ok(())
        });
        let (mut frames, mut by_kernels, mut kept, mut fault) = (0, 0, Vec::new(), None);
        // Even after a fault every picture is taken, or the sender would wait for room for ever.
        for (frame, picture) in sent.iter().zip(pictures) {
            frames += 1;
            match picture {
                Err(error) => fault = fault.or(Some(error)),
                Ok(picture) => {
                    by_kernels += u64::from(picture.decoded_by == DecodedBy::Kernels);
                    match kept.get_mut(frame) {
                        Some(last) => *last = picture,
                        None => kept.push(picture),
                    }
                }
            }
        }
        let interval = Interval { frames, by_kernels, time: start.elapsed(), kept };
        sending.join().map_err(|_| "the sender panicked")??;
        fault.map_or(Ok(interval), |fault| Err(fault.into()))
    })
}
