//! The threads and queues between the source, the encoder and the writer.

use std::{io, panic, path::Path, thread};

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::{
    error::Error,
    note::Note,
    observer::Observer,
    sound_spool::{HeldSound, SoundSpool},
    summary::{Progress, Totals},
};
use crate::{
    cancel::Cancellation,
    container::{self, Writer, files::staging::folder_of},
    encode::{Encoder, FrameSender, Packet, PacketReceiver},
    source::{Damage, Item, Source, Step},
};

/// What goes from the source to the writer without passing through the encoder, in the source's order.
/// The encoder bounds the frames that wait, and the spool the memory of the sound.
enum Bypass {
    Frame { duration: u32 },
    Sound(HeldSound),
}

/// What the reader found.
#[derive(Default)]
pub(super) struct InputReport {
    frames: u64,
    pub frames_from_gpu_memory: u64,
    pub has_narrowed: bool,
    pub notes: Vec<Note>,
    pub damage: Vec<Damage>,
}

/// The writing end of a job.
pub(super) struct Flow<'a> {
    pub output: &'a Path,
    pub writer: Writer,
    pub totals: Totals,
    /// The flag that the source polls. It is this job's own.
    pub stop: Cancellation,
}

impl Flow<'_> {
    /// Goes over the first `frames`, which an earlier run has left in the output, and writes their sound again.
    pub fn catch_up(&mut self, source: &mut Source, frames: u64) -> Result<(), Error> {
        while self.totals.progress.frames < frames {
            match source.step().transpose()? {
                Some(Step::Passed(duration)) => self.totals.add(self.writer.keep_frame(duration)?, duration),
                Some(Step::Item(Item::Audio(block))) => self.writer.write_audio(&block)?,
                _ => return Err(Error::FrameCount { read: self.totals.progress.frames, written: frames }),
            }
        }
        Ok(())
    }

    /// Codes and writes the rest of the source. Its thread has ended when this returns.
    pub fn run(
        &mut self,
        source: Source,
        encoder: Encoder,
        progress: impl FnMut(Progress),
        observer: Option<(Sender<Packet>, &mut dyn Observer)>,
    ) -> Result<InputReport, Error> {
        let (copies, observer) = observer.unzip();
        let ((frames, packets), (sender, bypass)) = (encoder.split(), unbounded());
        let sharing = packets.sharing.clone();
        let (output, earlier) = (self.output, self.totals.progress.frames);
        let mut input = thread::scope(|scope| {
            let reader = scope.spawn(move || read(source, frames, sender, output, observer));
            // After a failure here, the reader may be waiting on a silent pipe.
            let written = self.write(packets, &bypass, copies, progress).inspect_err(|_| self.stop.cancel());
            written.and(reader.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
        })?;
        let (read, written) = (earlier + input.frames, self.totals.progress.frames);
        if read != written {
            return Err(Error::FrameCount { read, written });
        }
        self.write_sound(&bypass)?;
        input.notes.extend(sharing.shortfall().map(Note::Shortfall));
        Ok(input)
    }

    fn write(
        &mut self,
        packets: PacketReceiver,
        bypass: &Receiver<Bypass>,
        copies: Option<Sender<Packet>>,
        mut progress: impl FnMut(Progress),
    ) -> Result<(), Error> {
        for packet in packets {
            // Cancelling ends a wait for the GPU's memory, and so causes an error of the encoder's.
            if self.stop.is_cancelled() {
                return Err(Error::Cancelled);
            }
            let (packet, read) = (packet?, self.totals.progress.frames);
            let duration = self.write_sound(bypass)?.ok_or(Error::FrameCount { read, written: read + 1 })?;
            copies.iter().for_each(|copies| _ = copies.send(packet.clone()));
            self.totals.add((packet.data.len() as u64, packet.squared_error), duration);
            self.writer.write_packet(packet, duration)?;
            progress(self.totals.progress);
        }
        if self.stop.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Writes the sound that the source gave before its next frame, and gives that frame's duration.
    fn write_sound(&mut self, bypass: &Receiver<Bypass>) -> Result<Option<u32>, Error> {
        for item in bypass.try_iter() {
            match item {
                Bypass::Frame { duration } => return Ok(Some(duration)),
                Bypass::Sound(held) => {
                    self.writer.write_audio(&held.take().map_err(spool_error(self.output))?)?
                }
            }
        }
        Ok(None)
    }
}

/// Feeds the encoder to the source's end.
fn read(
    mut source: Source,
    mut encoder: FrameSender,
    bypass: Sender<Bypass>,
    output: &Path,
    mut observer: Option<&mut dyn Observer>,
) -> Result<InputReport, Error> {
    let (mut spool, mut report) = (SoundSpool::new(folder_of(output).into()), InputReport::default());
    // The receiver outlives this thread, so sending cannot fail.
    for item in &mut source {
        let item = item?;
        observer.iter_mut().for_each(|observer| observer.item(&item));
        match item {
            Item::Video(timed) => {
                _ = bypass.send(Bypass::Frame { duration: timed.duration });
                report.frames += 1;
                report.frames_from_gpu_memory +=
                    u64::from(timed.frame.planes.iter().all(|plane| plane.host_bytes().is_err()));
                encoder.send(timed.frame)?;
            }
            Item::Audio(block) => {
                _ = bypass.send(Bypass::Sound(spool.hold(block).map_err(spool_error(output))?))
            }
        }
    }
    // The encoder can finish while the decoder's threads wind down.
    drop(encoder);
    observer.into_iter().for_each(|observer| observer.end(&source));
    let notes = source.notes().into_iter().map(Note::Source).collect();
    Ok(InputReport { notes, has_narrowed: source.has_narrowed(), damage: source.damage().into(), ..report })
}

fn spool_error(output: &Path) -> impl FnOnce(io::Error) -> container::Error {
    move |cause| container::Error::Io { path: output.into(), frame: None, cause }
}
