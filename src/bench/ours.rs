//! Times this encoder.
//!
//! Packets come in bursts, and work on hundreds of frames may be under way. So an interval starts with the
//! encoder idle and ends with its last packet: it can never count work that was done outside it.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use bytes::Bytes;

use super::{Attempt, Run, output_check::Claim};
use crate::{Backend, Config, Device, Encoder, Frame, FrameSender, Packet, PacketReceiver, Rate};

pub(super) struct Timed {
    pub run: Run,
    /// The encoder's own sum for each of the run's codestreams.
    squared_errors: Vec<f64>,
    pub batch: usize,
    /// In bytes, at the end: an encoder keeps its buffers, so that is when it holds most.
    pub gpu_memory: usize,
    /// The same for the whole process, where the system tells.
    pub host_memory: Option<usize>,
}

impl Timed {
    pub fn claim<'a>(&'a self, config: &'a Config) -> Claim<'a> {
        match config.settings.rate {
            Rate::Lossless => Claim::Exact(Some(config)),
            _ => Claim::Within { config, squared_errors: &self.squared_errors },
        }
    }
}

pub(super) fn time(config: &Config, device: &Device, frames: &[Frame], duration: Duration) -> Attempt<Timed> {
    let held_by_others = device.gpu_memory();
    let encoder = Encoder::new(config, device)?;
    let batch = encoder.batch();
    let (sender, packets) = encoder.split();
    let mut cycling = CyclingEncoder { sender, packets, frames, received: 0 };
    let interval =
        after_warming(device, duration, frames.len(), |duration, round| cycling.interval(duration, round))?;
    let (gpu_memory, host_memory) = (device.gpu_memory().saturating_sub(held_by_others), host_memory());
    let run = Run {
        fps: interval.frames as f64 / interval.time.as_secs_f64(),
        frames: interval.frames,
        codestreams: interval.kept.iter().map(|packet| Bytes::copy_from_slice(&packet.data)).collect(),
    };
    let squared_errors = interval.kept.iter().map(|packet| packet.squared_error).collect();
    Ok(Timed { run, squared_errors, batch, gpu_memory, host_memory })
}

/// The first interval that is not spent on warming up. `interval` is given its least duration, and the
/// number of frames of which it must time a multiple.
pub(super) fn after_warming<T>(
    device: &Device,
    duration: Duration,
    round: usize,
    mut interval: impl FnMut(Duration, usize) -> Attempt<T>,
) -> Attempt<T> {
    const MOST_INTERVALS: usize = 3;
    const NOTABLE_GROWTH: usize = 16 << 20;
    let memory = || device.gpu_memory() + host_memory().unwrap_or(0);
    interval(duration / 4, 1)?;
    for _ in 1..MOST_INTERVALS {
        let before = memory();
        let timed = interval(duration, round)?;
        // Growing a pool stalls a GPU for tenths of a second, so such an interval was still warm-up.
        if device.backend() != Backend::Gpu || memory() < before + NOTABLE_GROWTH {
            return Ok(timed);
        }
    }
    interval(duration, round)
}

/// An encoder, and the frames that it goes round.
struct CyclingEncoder<'a> {
    sender: FrameSender,
    packets: PacketReceiver,
    frames: &'a [Frame],
    received: u64,
}

struct Interval {
    frames: u64,
    time: Duration,
    /// The last packet of each frame.
    kept: Vec<Packet>,
}

impl CyclingEncoder<'_> {
    /// Sends from one thread until `duration` has passed and a multiple of `round` frames has gone,
    /// and receives on this one.
    fn interval(&mut self, duration: Duration, round: usize) -> Attempt<Interval> {
        let Self { sender, packets, frames, received } = self;
        let (frames, first) = (*frames, *received);
        let (announce, sent) = crossbeam_channel::unbounded();
        thread::scope(|scope| {
            let start = Instant::now();
            let sending = scope.spawn(move || {
                let is_due = |&count: &usize| count == 0 || count % round != 0 || start.elapsed() < duration;
                for frame in (0..).take_while(is_due).map(|count| count % frames.len()) {
                    sender.send(frames[frame].clone())?;
                    let _ = announce.send(frame);
                }
                crate::Result::<()>::Ok(())
            });
            let (mut kept, mut fault) = (Vec::new(), None);
            for frame in sent {
                // An error from the encoder frees the sender; for a fault found here it must run on.
                let packet = packets.next().ok_or("the encoder ended early")??;
                fault = fault.or_else(|| keep(packet, *received, frame, &mut kept).err());
                *received += 1;
            }
            let interval = Interval { frames: *received - first, time: start.elapsed(), kept };
            sending.join().map_err(|_| "the sender panicked")??;
            fault.map_or(Ok(interval), |fault| Err(fault.into()))
        })
    }
}

/// The kept packets are decoded later. To compare the others with them byte for byte would take
/// more than a core's memory bandwidth, so only their lengths are compared.
fn keep(packet: Packet, index: u64, frame: usize, kept: &mut Vec<Packet>) -> Result<(), String> {
    if packet.index != index {
        return Err(format!("packet {} came in the place of packet {index}", packet.index));
    }
    match kept.get_mut(frame) {
        None => kept.push(packet),
        Some(last) if last.data.len() == packet.data.len() => *last = packet,
        Some(last) => {
            return Err(format!(
                "frame {frame} took {} bytes, and then {}",
                last.data.len(),
                packet.data.len()
            ));
        }
    }
    Ok(())
}

fn host_memory() -> Option<usize> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(resident.trim().strip_suffix(" kB")?.parse::<usize>().ok()? << 10)
}

/// The median time from sending one frame to an idle, warm encoder until its packet comes.
pub(super) fn latency(
    config: &Config,
    device: &Device,
    frame: &Frame,
    duration: Duration,
) -> Attempt<Duration> {
    const LEAST_REPEATS: usize = 3;
    let (mut sender, mut packets) =
        Encoder::new(&Config { batch: Some(1), ..config.clone() }, device)?.split();
    let mut once = || -> Attempt<_> {
        let start = Instant::now();
        sender.send(frame.clone())?;
        packets.next().ok_or("the encoder ended early")??;
        Ok(start.elapsed())
    };
    once()?;
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < LEAST_REPEATS || start.elapsed() < duration {
        times.push(once()?);
    }
    times.sort();
    Ok(times[times.len() / 2])
}
