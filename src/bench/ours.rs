//! Times this encoder in its steady state.

use std::{
    fs,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use bytes::Bytes;

use super::{Outcome, Run, judge::Promise};
use crate::{Config, Device, Encoder, Frame, Packet, PacketReceiver, Rate};

pub(super) struct Timed {
    pub run: Run,
    /// The encoder's own sum for each of the run's codestreams.
    squared_errors: Vec<f64>,
    pub batch: usize,
    pub peaks: Peaks,
}

impl Timed {
    pub fn promise(&self, config: &Config) -> Promise<'_> {
        match config.settings.rate {
            Rate::Lossless => Promise::Exact,
            _ => Promise::Within { cap: config.byte_cap(), squared_errors: &self.squared_errors },
        }
    }
}

/// The most memory seen in use, in bytes.
#[derive(Default)]
pub(super) struct Peaks {
    pub gpu: usize,
    /// Of the whole process, where the system tells.
    pub host: Option<usize>,
}

impl Peaks {
    const INTERVAL: Duration = Duration::from_millis(100);

    fn sample(&mut self, device: &Device) {
        let resident = fs::read_to_string("/proc/self/status").ok().and_then(|status| {
            let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
            line.trim().strip_suffix(" kB")?.parse::<usize>().ok()
        });
        self.host = self.host.max(resident.map(|kibibytes| kibibytes << 10));
        self.gpu = self.gpu.max(device.gpu_memory());
    }
}

/// Sends `frames` round and round from one thread, and counts packets on this one.
pub(super) fn time(config: &Config, device: &Device, frames: &[Frame], duration: Duration) -> Outcome<Timed> {
    let encoder = Encoder::new(config, device)?;
    let batch = encoder.batch();
    let window = Window::new(duration, batch as u64, frames.len() as u64);
    let (mut sender, packets) = encoder.split();
    let (sent, stop) = (&AtomicU64::new(0), &AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(move || {
            // A fault that closes the sender comes out of the receiver, with its cause.
            for frame in frames.iter().cycle().take_while(|_| !stop.load(Relaxed)) {
                if sender.send(frame.clone()).is_err() {
                    break;
                }
                sent.fetch_add(1, Relaxed);
            }
        });
        // Owned here, so that an early return frees a sender that waits on a full queue.
        let mut packets = packets;
        let mut peaks = Peaks::default();
        let watched = watch(&mut packets, window, sent, || peaks.sample(device));
        stop.store(true, Relaxed);
        let (span, kept) = watched?;
        // The next measurement must find the machine idle.
        packets.try_for_each(|packet| packet.map(drop))?;
        let codestreams = kept.iter().map(|packet| Bytes::copy_from_slice(&packet.data)).collect();
        let squared_errors = kept.iter().map(|packet| packet.squared_error).collect();
        Ok(Timed {
            run: Run { fps: span.fps(), frames: span.frames, codestreams },
            squared_errors,
            batch,
            peaks,
        })
    })
}

/// Receives until the window closes, and gives the last packet of each of the clip's frames. Those
/// are decoded later; comparing all the others with them would take a core's memory bandwidth, so
/// only their lengths are compared.
fn watch(
    packets: &mut PacketReceiver,
    mut window: Window,
    sent: &AtomicU64,
    mut sample_memory: impl FnMut(),
) -> Outcome<(Span, Vec<Packet>)> {
    let mut kept: Vec<Packet> = Vec::new();
    let mut next_sample = Instant::now();
    for (packet, count) in packets.zip(0..) {
        let (now, packet) = (Instant::now(), packet?);
        if packet.index != count {
            return Err(format!("packet {} came in the place of packet {count}", packet.index).into());
        }
        let frame = (count % window.clip_frames) as usize;
        match kept.get_mut(frame) {
            None => kept.push(packet),
            Some(last) if last.data.len() == packet.data.len() => *last = packet,
            Some(last) => {
                let (before, after) = (last.data.len(), packet.data.len());
                return Err(format!("frame {frame} took {before} bytes, and then {after}").into());
            }
        }
        let span = window.arrive(count, sent.load(Relaxed), now);
        if now >= next_sample || span.is_some() {
            sample_memory();
            next_sample = now + Peaks::INTERVAL;
        }
        if let Some(span) = span {
            return Ok((span, kept));
        }
    }
    Err("the encoder ended early".into())
}

struct Span {
    frames: u64,
    time: Duration,
}

impl Span {
    fn fps(&self) -> f64 {
        self.frames as f64 / self.time.as_secs_f64()
    }
}

/// Picks the stretch of packets to time. They come in bursts, so it is a whole number of batches,
/// and both its ends lie at the same place in a burst.
struct Window {
    duration: Duration,
    batch: u64,
    clip_frames: u64,
    phase: Phase,
}

enum Phase {
    Filling,
    /// Until the frames that filled the queues have left them, and pools have had time to grow.
    Warming {
        through: u64,
        until: Instant,
    },
    /// It lasts for at least the frames that were under way when it opened, so that work done before
    /// it cannot fill it.
    Open {
        first: u64,
        since: Instant,
        least_frames: u64,
    },
}

impl Window {
    fn new(duration: Duration, batch: u64, clip_frames: u64) -> Self {
        Self { duration, batch, clip_frames, phase: Phase::Filling }
    }

    /// Notes that packet `index` came at `now`, when `sent` frames had gone in.
    fn arrive(&mut self, index: u64, sent: u64, now: Instant) -> Option<Span> {
        match self.phase {
            Phase::Filling => self.phase = Phase::Warming { through: sent, until: now + self.duration / 4 },
            Phase::Warming { through, until } if index >= through && now >= until => {
                let least_frames = sent.saturating_sub(index).max(self.clip_frames);
                self.phase = Phase::Open { first: index, since: now, least_frames };
            }
            Phase::Warming { .. } => {}
            Phase::Open { first, since, least_frames } => {
                let (frames, time) = (index - first, now - since);
                let is_over = time >= self.duration && frames >= least_frames && frames % self.batch == 0;
                return is_over.then_some(Span { frames, time });
            }
        }
        None
    }
}

/// The median time from sending one frame to an idle, warm encoder until its packet comes.
pub(super) fn latency(
    config: &Config,
    device: &Device,
    frame: &Frame,
    duration: Duration,
) -> Outcome<Duration> {
    const LEAST_REPEATS: usize = 3;
    let (mut sender, mut packets) =
        Encoder::new(&Config { batch: Some(1), ..config.clone() }, device)?.split();
    let mut once = || -> Outcome<_> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bursts_and_a_slow_start_do_not_move_the_figure() {
        let (origin, fps) = (Instant::now(), 1000.0);
        for (batch, milliseconds) in [(1, 1), (1, 500), (37, 10), (37, 500), (256, 100), (256, 900)] {
            let mut window = Window::new(Duration::from_millis(milliseconds), batch, 8);
            let span = (0..).find_map(|index| {
                // Three batches are under way, and the first three leave together after a stall.
                let burst = (index / batch).max(2) * batch;
                let seconds = 2.0 + burst as f64 / fps + (index % batch) as f64 * 1e-5;
                window.arrive(index, index + 3 * batch, origin + Duration::from_secs_f64(seconds))
            });
            let measured = span.unwrap().fps();
            assert!((measured / fps - 1.0).abs() < 1e-3, "{measured} with batches of {batch}");
        }
    }
}
