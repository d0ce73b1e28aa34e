//! The threads and queues between the source, the encoder and the writer.

use std::{thread, time::Duration};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};

use super::{Error, Progress};
use crate::{
    Encoder, FrameSender, Packet,
    container::{AudioBlock, Writer},
    source::{Damage, Item, Source},
};

/// The blocks of sound that may wait for the frames before them to be coded.
const SOUND_QUEUE: usize = 4096;

#[derive(Default)]
pub(super) struct Totals {
    pub progress: Progress,
    pub largest_frame: u64,
    pub squared_error: f64,
    pub input: InputReport,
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

pub(super) fn run(
    source: Source,
    encoder: Encoder,
    writer: &mut Writer,
    progress: impl FnMut(Progress),
) -> Result<Totals, Error> {
    let timescale = source.description().video.timescale;
    let (frames, mut coded) = encoder.split();
    let ((duration_sender, durations), (sound_sender, sound)) = (unbounded(), bounded(SOUND_QUEUE));
    let ((packet_sender, packets), (report_sender, report)) = (bounded(1), bounded(1));
    // These are not joined: after a failure, a read from a pipe may never return.
    thread::spawn(move || report_sender.send(read(source, frames, duration_sender, sound_sender)));
    thread::spawn(move || coded.try_for_each(|packet| packet_sender.send(packet).ok()));

    let written = write(packets, Bypass { durations, sound, early: None }, writer, timescale, progress);
    let mut totals = written.inspect_err(|_| _ = report.recv_timeout(Duration::from_secs(1)))?;
    totals.input = report.recv().map_err(|_| internal("the thread that reads the input has stopped"))??;
    if totals.input.frames != totals.progress.frames {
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
    Ok(InputReport { frames, notes: source.notes(), damage: source.damage().into() })
}

fn write(
    packets: Receiver<crate::Result<Packet>>,
    mut bypass: Bypass,
    writer: &mut Writer,
    timescale: u32,
    mut progress: impl FnMut(Progress),
) -> Result<Totals, Error> {
    let mut totals = Totals::default();
    let mut ticks = 0;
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
        writer.write_frame(packet.data, duration)?;
        ticks += u64::from(duration);
        totals.largest_frame = totals.largest_frame.max(bytes);
        totals.squared_error += packet.squared_error;
        totals.progress = Progress {
            frames: totals.progress.frames + 1,
            bytes: totals.progress.bytes + bytes,
            duration: ticks as f64 / f64::from(timescale),
        };
        progress(totals.progress);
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
