//! Takes one batch of frames through a back end, rate control and tier-2.

use std::sync::Arc;

use bytes::Bytes;

use super::{
    backend::{ErrorMeasurement, FrameCoding, StageTimer, Worker},
    cpu,
    packet::Packet,
    plan::{BlockSet, Plan},
    rate::{Decision, RateController},
    sharing::{Remedy, Sharing},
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
    /// The CPU, once a frame has found no room on the GPU.
    stand_in: Option<Box<Self>>,
    sharing: Arc<Sharing>,
}

/// A frame's packet, which does not know its index yet, or why this one frame has none.
type Finished = Result<Packet>;

/// A frame that the worker holds.
struct LoadedFrame {
    /// Its place among those that were loaded together.
    index: usize,
    rate: RateController,
    finished: Option<Finished>,
}

impl BatchCoder {
    pub fn new(plan: Arc<Plan>, device: Device, worker: Box<dyn Worker>, sharing: Arc<Sharing>) -> Self {
        Self { plan, device, worker, stand_in: None, sharing }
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
            let results = self.code_first(&mut frames, &mut permit, timer);
            for result in results.unwrap_or_else(|cause| vec![Err(cause)]) {
                let index = first_index + packets.len() as u64;
                match result {
                    Ok(packet) => packets.push(Ok(Packet { index, ..packet })),
                    Err(cause) => {
                        packets.push(Err(Error::Frame { index, cause: Box::new(cause) }));
                        return packets;
                    }
                }
            }
        }
        packets
    }

    /// Codes as many of the first frames as memory allows, which may be none, and removes them.
    fn code_first<P>(
        &mut self,
        frames: &mut Vec<Frame>,
        permit: &mut Option<P>,
        timer: &mut StageTimer,
    ) -> Result<Vec<Finished>> {
        let sharing = self.sharing.clone();
        let turn = sharing.take_turn(frames.len());
        let shortage = match self.worker.load(&frames[..turn.frames], timer) {
            Err(Error::OutOfMemory(shortage)) => shortage,
            loaded => {
                loaded?;
                frames.drain(..turn.frames);
                drop(permit.take_if(|_| frames.is_empty()));
                match self.code_loaded(turn.frames, timer) {
                    Err(Error::OutOfMemory(shortage)) => {
                        frames.splice(..0, self.worker.unload()?.ok_or_else(|| shortage.clone())?);
                        shortage
                    }
                    finished => return finished.inspect(|_| turn.succeed()),
                }
            }
        };
        self.worker.free_memory();
        match turn.fail(&shortage) {
            Remedy::TryAgain => Ok(Vec::new()),
            Remedy::UseCpu => self.code_on_cpu(&frames.remove(0), timer),
            Remedy::Fail => Err(shortage.into()),
        }
    }

    fn code_on_cpu(&mut self, frame: &Frame, timer: &mut StageTimer) -> Result<Vec<Finished>> {
        let Self { plan, device, sharing, .. } = self;
        let new = || {
            Box::new(Self::new(
                plan.clone(),
                device.clone(),
                cpu::create_worker(plan, device),
                sharing.clone(),
            ))
        };
        let stand_in = self.stand_in.get_or_insert_with(new);
        stand_in.worker.load(&[device.download(frame)?], timer)?;
        stand_in.code_loaded(1, timer).inspect(|_| sharing.count_cpu_frame())
    }

    fn code_loaded(&mut self, count: usize, timer: &mut StageTimer) -> Result<Vec<Finished>> {
        let start = |index| LoadedFrame { index, rate: RateController::new(&self.plan), finished: None };
        let mut frames: Vec<LoadedFrame> = (0..count).map(start).collect();
        for set in [BlockSet::Sample, BlockSet::All] {
            loop {
                let waits =
                    |frame: &&mut LoadedFrame| frame.finished.is_none() && frame.rate.next_set() == set;
                let mut round: Vec<_> = frames.iter_mut().filter(waits).collect();
                if round.is_empty() {
                    break;
                }
                self.run_round(set, &mut round, timer)?;
            }
        }
        for (frame, checksum) in frames.iter_mut().zip(self.worker.take_checksums()?) {
            frame.finished.iter_mut().flatten().for_each(|packet| packet.sample_checksum = Some(checksum));
        }
        self.worker.release()?;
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
                let packet =
                    Packet { index: 0, data: buffer.slice(place), squared_error, sample_checksum: None };
                round[index].finished = Some(Ok(packet));
            }
        }
        timer.lap("rate control and tier-2");
        Ok(())
    }
}
