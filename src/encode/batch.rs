//! Takes one batch of frames through a back end, rate control and tier-2.

use std::sync::Arc;

use bytes::Bytes;

use super::{
    Packet,
    backend::{ErrorMeasurement, FrameCoding, StageTimer, Worker},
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
    most_frames: usize,
    most_jobs: usize,
}

/// A frame of the batch.
struct Slot {
    search: RateController,
    packet: Option<(Bytes, f64)>,
}

impl BatchCoder {
    pub fn new(plan: Arc<Plan>, device: Device, worker: Box<dyn Worker>) -> Self {
        Self { plan, device, worker, most_frames: usize::MAX, most_jobs: usize::MAX }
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
            let (index, count) = (first_index + packets.len() as u64, frames.len().min(self.most_frames));
            let loaded = self.worker.load(&frames[..count], timer);
            if matches!(loaded, Err(Error::OutOfMemory(_))) && count > 1 {
                self.most_frames = count / 2;
                continue;
            }
            frames.drain(..count);
            drop(permit.take_if(|_| frames.is_empty()));
            match loaded.and_then(|()| self.code_loaded(count, timer)) {
                Ok(coded) => {
                    packets.extend(
                        (index..)
                            .zip(coded)
                            .map(|(index, (data, squared_error))| Ok(Packet { index, data, squared_error })),
                    );
                }
                Err(cause) => {
                    packets.push(Err(Error::Frame { index, cause: Box::new(cause) }));
                    break;
                }
            }
        }
        packets
    }

    fn code_loaded(&mut self, count: usize, timer: &mut StageTimer) -> Result<Vec<(Bytes, f64)>> {
        let mut slots: Vec<Slot> =
            (0..count).map(|_| Slot { search: RateController::new(&self.plan), packet: None }).collect();
        for set in [BlockSet::Sample, BlockSet::All] {
            loop {
                let waiting = slots
                    .iter_mut()
                    .enumerate()
                    .filter(|(_, slot)| slot.packet.is_none() && slot.search.set == set);
                let mut round: Vec<_> = waiting.take(self.most_jobs).collect();
                if round.is_empty() {
                    break;
                }
                let searches: Vec<RateController> =
                    round.iter().map(|(_, slot)| slot.search.clone()).collect();
                match self.run_round(set, &mut round, timer) {
                    Err(Error::OutOfMemory(_)) if round.len() > 1 => {
                        // As if the round had never been, so that the output stays the same.
                        self.most_jobs = round.len() / 2;
                        round.iter_mut().zip(searches).for_each(|((_, slot), search)| slot.search = search);
                    }
                    result => result?,
                }
            }
        }
        Ok(slots.into_iter().filter_map(|slot| slot.packet).collect())
    }

    /// Codes these frames once, and finishes those that rate control is content with.
    fn run_round(
        &mut self,
        set: BlockSet,
        round: &mut [(usize, &mut Slot)],
        timer: &mut StageTimer,
    ) -> Result<()> {
        let plan = &*self.plan;
        let jobs: Vec<FrameCoding> =
            round.iter().map(|(frame, slot)| slot.search.job(plan, *frame)).collect();
        self.worker.code(set, &jobs, timer)?;

        let coded = (0..jobs.len()).map(|job| self.worker.coded(job));
        let reviews =
            self.device.map_in_turn(round.iter_mut().zip(&jobs).zip(coded), |(((_, slot), job), coded)| {
                slot.search.review(plan, &job.quantiser, coded)
            });
        let mut decisions: Vec<Option<Decision>> = reviews.collect::<Result<_>>()?;
        timer.lap("rate control and tier-2");

        let trials = jobs.iter().zip(&decisions).filter_map(|(job, decision)| {
            Some(ErrorMeasurement { job, dropped_planes: decision.as_ref()?.dropped_planes.as_deref()? })
        });
        let trials: Vec<_> = trials.collect();
        if !trials.is_empty() {
            let errors = self.worker.measure(&trials)?;
            let tried = round.iter_mut().zip(&mut decisions).filter(|(_, decision)| decision.is_some());
            for (((_, slot), decision), error) in tried.zip(errors) {
                *decision = decision.take().and_then(|decision| slot.search.confirm(decision, error as f64));
            }
            timer.lap("measuring the error");
        }

        let decided =
            || decisions.iter().enumerate().filter_map(|(job, decision)| Some((job, decision.as_ref()?)));
        let outlines: Vec<_> = decided().map(|(job, decision)| (job, &*decision.outline)).collect();
        if outlines.is_empty() {
            return Ok(());
        }
        let mut decided = decided();
        for mut buffer in self.worker.gather(&outlines, timer)? {
            let (mut end, mut held) = (0, Vec::new());
            while end < buffer.len()
                && let Some((job, decision)) = decided.next()
            {
                let place = end..end + decision.outline.len;
                decision.outline.write_headers(&mut buffer[place.clone()]);
                end = place.end;
                held.push((job, place, decision.squared_error));
            }
            let buffer = Bytes::from_owner(buffer);
            for (job, place, squared_error) in held {
                round[job].1.packet = Some((buffer.slice(place), squared_error));
            }
        }
        timer.lap("rate control and tier-2");
        Ok(())
    }
}
