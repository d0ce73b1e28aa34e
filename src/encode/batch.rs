//! Takes one batch of frames through a back end, rate control and tier-2.

use std::sync::Arc;

use bytes::Bytes;

use super::{
    backend::{ErrorMeasurement, FrameCoding, StageTimer, Worker},
    packet::Packet,
    plan::{BlockSet, Plan},
    rate::{Decision, RateController},
};
use crate::{
    device::Device,
    error::{Error, Result},
    picture::Frame,
};

pub(super) struct BatchCoder {
    plan: Arc<Plan>,
    device: Device,
    worker: Box<dyn Worker>,
    /// The most frames to load, and the most to code, at once. Each halves when memory runs short.
    most_loaded: usize,
    most_coded: usize,
}

/// A codestream and its squared error, or why this one frame has none.
type Finished = Result<(Bytes, f64)>;

/// A frame that the worker holds.
struct LoadedFrame {
    /// Its place among those that were loaded together.
    index: usize,
    rate: RateController,
    finished: Option<Finished>,
}

impl BatchCoder {
    pub fn new(plan: Arc<Plan>, device: Device, worker: Box<dyn Worker>) -> Self {
        Self { plan, device, worker, most_loaded: usize::MAX, most_coded: usize::MAX }
    }

    /// Returns a packet for each frame, or for the first few and then an error. `permit` is dropped
    /// as soon as the frames have been.
    pub fn encode<P>(
        &mut self,
        first_index: u64,
        mut frames: Vec<Frame>,
        permit: P,
        timer: &mut StageTimer,
    ) -> Vec<Result<Packet>> {
        let (mut packets, mut permit) = (Vec::new(), Some(permit));
        while !frames.is_empty() {
            let (index, count) = (first_index + packets.len() as u64, frames.len().min(self.most_loaded));
            let loaded = self.worker.load(&frames[..count], timer);
            if matches!(loaded, Err(Error::OutOfMemory(_))) && count > 1 {
                self.most_loaded = count / 2;
                continue;
            }
            frames.drain(..count);
            drop(permit.take_if(|_| frames.is_empty()));
            let results = loaded.and_then(|()| self.code_loaded(count, timer));
            for (index, result) in (index..).zip(results.unwrap_or_else(|cause| vec![Err(cause)])) {
                match result {
                    Ok((data, squared_error)) => packets.push(Ok(Packet { index, data, squared_error })),
                    Err(cause) => {
                        packets.push(Err(Error::Frame { index, cause: Box::new(cause) }));
                        return packets;
                    }
                }
            }
        }
        packets
    }

    fn code_loaded(&mut self, count: usize, timer: &mut StageTimer) -> Result<Vec<Finished>> {
        let start = |index| LoadedFrame { index, rate: RateController::new(&self.plan), finished: None };
        let mut frames: Vec<LoadedFrame> = (0..count).map(start).collect();
        for set in [BlockSet::Sample, BlockSet::All] {
            loop {
                let waiting = frames
                    .iter_mut()
                    .filter(|frame| frame.finished.is_none() && frame.rate.next_set() == set);
                let mut round: Vec<_> = waiting.take(self.most_coded).collect();
                if round.is_empty() {
                    break;
                }
                let before: Vec<RateController> = round.iter().map(|frame| frame.rate.clone()).collect();
                match self.run_round(set, &mut round, timer) {
                    Err(Error::OutOfMemory(_)) if round.len() > 1 => {
                        // As if the round had never been, so that the output stays the same.
                        self.most_coded = round.len() / 2;
                        round.iter_mut().zip(before).for_each(|(frame, rate)| frame.rate = rate);
                    }
                    result => result?,
                }
            }
        }
        Ok(frames.into_iter().filter_map(|frame| frame.finished).collect())
    }

    /// Codes these frames once, and finishes those that rate control is content with.
    fn run_round(
        &mut self,
        set: BlockSet,
        round: &mut [&mut LoadedFrame],
        timer: &mut StageTimer,
    ) -> Result<()> {
        let plan = &*self.plan;
        let codings: Vec<FrameCoding> =
            round.iter().map(|frame| frame.rate.next_coding(plan, frame.index)).collect();
        self.worker.code(set, &codings, timer)?;

        let coded = (0..codings.len()).map(|index| self.worker.coded(index));
        let reviews =
            self.device.map_in_turn(round.iter_mut().zip(&codings).zip(coded), |((frame, coding), coded)| {
                frame.rate.review(plan, &coding.quantiser, coded)
            });
        let mut decisions: Vec<Option<Decision>> = reviews.collect::<Result<_>>()?;
        timer.lap("rate control and tier-2");

        let measurements = codings.iter().zip(&decisions).filter_map(|(job, decision)| {
            Some(ErrorMeasurement { job, dropped_planes: decision.as_ref()?.dropped_planes.as_deref()? })
        });
        let measurements: Vec<_> = measurements.collect();
        if !measurements.is_empty() {
            let errors = self.worker.measure(&measurements)?;
            let measured = round.iter_mut().zip(&mut decisions).filter(|(_, decision)| decision.is_some());
            for ((frame, decision), error) in measured.zip(errors) {
                let squared_error = error as f64;
                let stands = frame.rate.confirm(plan, squared_error).unwrap_or_else(|cause| {
                    frame.finished = Some(Err(cause));
                    false
                });
                *decision = decision.take().filter(|_| stands).map(|it| Decision { squared_error, ..it });
            }
            timer.lap("measuring the error");
        }
        self.finish(round, &decisions, timer)
    }

    /// Puts together the codestream of each frame that has a decision.
    fn finish(
        &mut self,
        round: &mut [&mut LoadedFrame],
        decisions: &[Option<Decision>],
        timer: &mut StageTimer,
    ) -> Result<()> {
        let mut decided =
            decisions.iter().enumerate().filter_map(|(index, decision)| Some((index, decision.as_ref()?)));
        let layouts: Vec<_> = decided.clone().map(|(index, decision)| (index, &decision.layout)).collect();
        if layouts.is_empty() {
            return Ok(());
        }
        for mut buffer in self.worker.gather(&layouts, timer)? {
            let (mut end, mut held) = (0, Vec::new());
            while end < buffer.len()
                && let Some((index, decision)) = decided.next()
            {
                let place = end..end + decision.layout.len;
                decision.layout.write_headers(&mut buffer[place.clone()]);
                end = place.end;
                held.push((index, place, decision.squared_error));
            }
            let buffer = Bytes::from_owner(buffer);
            for (index, place, squared_error) in held {
                round[index].finished = Some(Ok((buffer.slice(place), squared_error)));
            }
        }
        timer.lap("rate control and tier-2");
        Ok(())
    }
}
