//! The threads and queues between the source, the encoder and the writer.

use std::{thread, time::Duration};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};

use super::{Error, Progress};
use crate::{
    Encoder, FrameSender, Packet,
    container::Writer,
    picture::AudioBlock,
    source::{Damage, Item, Source, Step},
};

/// The blocks of sound that may wait for the frames before them to be coded.
const SOUND_QUEUE: usize = 4096;

#[derive(Default)]
pub(super) struct Totals {
    pub progress: Progress,
    pub largest_frame: u64,
    pub squared_error: f64,
    pub input: InputReport,
    ticks: u64,
}

impl Totals {
    fn add(&mut self, (bytes, squared_error): (u64, f64), duration: u32, timescale: u32) -> Progress {
        self.ticks += u64::from(duration);
        self.largest_frame = self.largest_frame.max(bytes);
        self.squared_error += squared_error;
        self.progress = Progress {
            frames: self.progress.frames + 1,
            bytes: self.progress.bytes + bytes,
            duration: self.ticks as f64 / f64::from(timescale),
        };
        self.progress
    }
}

#[derive(Default)]
pub(super) struct InputReport {
    frames: u64,
    pub notes: Vec<String>,
    pub damage: Vec<Damage>,
}

/// What goes from the source to the writer without passing through the encoder.
struct Bypass {
    /// One for each frame in the encoder, which bounds this queue.
    durations: Receiver<u32>,
    /// Each block with the number of frames before it.
    sound: Receiver<(u64, AudioBlock)>,
    /// A block that was taken from the queue before its turn.
    early: Option<(u64, AudioBlock)>,
}

/// Goes over the first `frames`, which an earlier run has left in the output, and writes their sound again.
pub(super) fn catch_up(source: &mut Source, writer: &mut Writer, frames: u64) -> Result<Totals, Error> {
    let (mut totals, timescale) = (Totals::default(), source.description().video.timescale);
    while totals.progress.frames < frames {
        match source.step().transpose()? {
            Some(Step::Passed(duration)) => _ = totals.add(writer.keep_frame(duration)?, duration, timescale),
            Some(Step::Item(Item::Audio(block))) => writer.write_audio(&block)?,
            _ => return Err(internal("the input has fewer frames than the earlier run wrote")),
        }
    }
    Ok(totals)
}

pub(super) fn run(
    source: Source,
    encoder: Encoder,
    writer: &mut Writer,
    totals: Totals,
    progress: impl FnMut(Progress),
) -> Result<Totals, Error> {
    let (timescale, earlier) = (source.description().video.timescale, totals.progress.frames);
    let (frames, mut coded) = encoder.split();
    let ((duration_sender, durations), (sound_sender, sound)) = (unbounded(), bounded(SOUND_QUEUE));
    let ((packet_sender, packets), (report_sender, report)) = (bounded(1), bounded(1));
    // These are not joined: after a failure, a read from a pipe may never return.
    thread::spawn(move || report_sender.send(read(source, frames, duration_sender, sound_sender)));
    thread::spawn(move || coded.try_for_each(|packet| packet_sender.send(packet).ok()));

    let written =
        write(packets, Bypass { durations, sound, early: None }, writer, totals, timescale, progress);
    let mut totals = written.inspect_err(|_| _ = report.recv_timeout(Duration::from_secs(1)))?;
    totals.input = report.recv().map_err(|_| internal("the thread that reads the input has stopped"))??;
    if earlier + totals.input.frames != totals.progress.frames {
        return Err(internal("the encoder ended before the last frame"));
    }
    Ok(totals)
}

fn internal(text: &str) -> Error {
    crate::Error::Internal(text.into()).into()
}

fn read(
    mut source: Source,
    mut encoder: FrameSender,
    durations: Sender<u32>,
    sound: Sender<(u64, AudioBlock)>,
) -> Result<InputReport, Error> {
    let mut frames = 0;
    for item in &mut source {
        match item? {
            Item::Video(timed) => {
                durations.send(timed.duration).map_err(|_| crate::Error::Closed)?;
                encoder.send(timed.frame)?;
                frames += 1;
            }
            Item::Audio(block) => sound.send((frames, block)).map_err(|_| crate::Error::Closed)?,
        }
    }
    // The encoder can finish while the decoder's threads wind down.
    drop(encoder);
    Ok(InputReport {
        frames,
        notes: source.notes().iter().map(ToString::to_string).collect(),
        damage: source.damage().into(),
    })
}

fn write(
    packets: Receiver<crate::Result<Packet>>,
    mut bypass: Bypass,
    writer: &mut Writer,
    mut totals: Totals,
    timescale: u32,
    mut progress: impl FnMut(Progress),
) -> Result<Totals, Error> {
    loop {
        let packet = match packets.recv_timeout(Duration::from_millis(20)) {
            Ok(packet) => packet?,
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {
                // The encoder may be waiting for a frame that lies behind a long stretch of sound.
                if bypass.sound.is_full() {
                    bypass.write_sound(u64::MAX, writer)?;
                }
                continue;
            }
        };
        bypass.write_sound(packet.index, writer)?;
        let duration = bypass.durations.try_recv().map_err(|_| internal("the encoder made up a frame"))?;
        let bytes = packet.data.len() as u64;
        writer.write_measured(packet.data, duration, packet.squared_error)?;
        progress(totals.add((bytes, packet.squared_error), duration, timescale));
    }
    bypass.write_sound(u64::MAX, writer)?;
    Ok(totals)
}

impl Bypass {
    /// Writes the sound that the source gave before this frame.
    fn write_sound(&mut self, frame: u64, writer: &mut Writer) -> Result<(), Error> {
        while let Some((frames_before, block)) = self.early.take().or_else(|| self.sound.try_recv().ok()) {
            if frames_before > frame {
                self.early = Some((frames_before, block));
                break;
            }
            writer.write_audio(&block)?;
        }
        Ok(())
    }
}
