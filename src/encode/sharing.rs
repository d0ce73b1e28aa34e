//! How the workers of one encoder give way when a GPU's memory runs short.
//!
//! A batch that finds no memory is taken off the card and coded again from the start, so its bytes are
//! the same. Each time, fewer batches run at once and they get smaller. When a single frame finds no room
//! with the card to itself, it is coded on the CPU if that is allowed, and otherwise it waits.

use std::{
    thread,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};

use crate::{cancel::Cancellation, device::Device, error::Shortage, text::counted};

/// After so long with no shortage, full batches are tried again. A try that fails costs some milliseconds.
const RECOVERY: Duration = Duration::from_secs(5);
/// The pause between two tries of a frame that waits for memory.
const PAUSE: Duration = Duration::from_millis(50);
/// A frame that has waited so long may need more than the card will ever give.
const PATIENCE: Duration = Duration::from_secs(30 * 60);

/// What an encoder did to finish when its GPU ran short of memory. None of it changes the output.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Shortfall {
    /// How long it waited for memory.
    pub waited: Duration,
    /// The frames that it coded on the CPU.
    pub cpu_frames: u64,
}

impl std::fmt::Display for Shortfall {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("the GPU ran short of memory, so ")?;
        match *self {
            Self { cpu_frames: frames @ 1.., .. } => write!(f, "the CPU coded {}", counted(frames, "frame")),
            Self { waited: Duration::ZERO, .. } => f.write_str("it took fewer frames at a time"),
            Self { waited, .. } => write!(f, "the job waited for {:.1} s", waited.as_secs_f64()),
        }?;
        f.write_str("; the output is the same")
    }
}

pub(crate) struct Sharing {
    device: Device,
    /// Ends any wait for memory.
    pub(super) stop: Cancellation,
    state: Mutex<State>,
    turn_ended: Condvar,
}

struct State {
    /// The batches that are under way.
    active: usize,
    /// `None` while there is no shortage.
    limits: Option<Limits>,
    /// Whether there is reason to think that a frame fits on the card.
    may_wait: bool,
    /// Since a frame was last coded.
    waiting: Duration,
    shortfall: Option<Shortfall>,
}

#[derive(Clone, Copy)]
struct Limits {
    batches: usize,
    frames: usize,
    since: Instant,
}

/// What to do with frames that found no memory.
pub(super) enum Remedy {
    TryAgain,
    /// For the first of them.
    UseCpu,
    Fail,
}

impl Sharing {
    pub(super) fn new(device: &Device, stop: Cancellation, frame_fits: bool) -> Self {
        let state =
            State { active: 0, limits: None, may_wait: frame_fits, waiting: Duration::ZERO, shortfall: None };
        Self { device: device.clone(), stop, state: state.into(), turn_ended: Condvar::new() }
    }

    /// `None` if memory has always been enough.
    pub fn shortfall(&self) -> Option<Shortfall> {
        self.state.lock().shortfall
    }

    pub(super) fn count_cpu_frame(&self) {
        self.state.lock().shortfall.get_or_insert_default().cpu_frames += 1;
    }

    /// Waits until another batch may begin, with at most `frames`.
    pub(super) fn take_turn(&self, frames: usize) -> Turn<'_> {
        let mut state = self.state.lock();
        state.limits.take_if(|limits| limits.since.elapsed() > RECOVERY);
        while state.limits.is_some_and(|limits| state.active >= limits.batches) {
            self.turn_ended.wait(&mut state);
        }
        state.active += 1;
        let frames = state.limits.map_or(frames, |limits| limits.frames.min(frames));
        Turn { sharing: self, frames, is_alone: state.limits.is_some_and(|limits| limits.batches == 1) }
    }
}

/// One batch's leave to use the device, until this is dropped.
pub(super) struct Turn<'a> {
    sharing: &'a Sharing,
    pub frames: usize,
    is_alone: bool,
}

impl Turn<'_> {
    pub fn succeed(self) {
        let mut state = self.sharing.state.lock();
        (state.may_wait, state.waiting) = (true, Duration::ZERO);
    }

    /// The batch must have given back its memory.
    pub fn fail(self, shortage: &Shortage) -> Remedy {
        let Sharing { device, stop, state, .. } = self.sharing;
        let mut state = state.lock();
        let (batches, frames) = ((state.active - 1).max(1), self.frames.div_ceil(2));
        let (batches, frames) =
            state.limits.map_or((batches, frames), |old| (old.batches.min(batches), old.frames.min(frames)));
        state.limits = Some(Limits { batches, frames, since: Instant::now() });
        let is_of_cap = matches!(shortage, Shortage::GpuCap { .. });
        let is_of_card = matches!(shortage, Shortage::Gpu { .. } | Shortage::GpuDriver);
        if is_of_card {
            state.shortfall.get_or_insert_default();
        }
        if self.frames > 1 || !self.is_alone || is_of_cap && device.raise_default_cap() {
            return Remedy::TryAgain;
        }
        if device.may_use_cpu() {
            return Remedy::UseCpu;
        }
        if !is_of_card || !state.may_wait || state.waiting > PATIENCE || stop.is_cancelled() {
            return Remedy::Fail;
        }
        let is_first_wait = state.waiting.is_zero();
        state.waiting += PAUSE;
        state.shortfall.get_or_insert_default().waited += PAUSE;
        drop(state);
        if is_first_wait {
            device.announce_wait();
        }
        thread::sleep(PAUSE);
        Remedy::TryAgain
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.sharing.state.lock().active -= 1;
        self.sharing.turn_ended.notify_all();
    }
}
