//! Sound that has been read, and waits for the pictures that it follows.

use std::{collections::VecDeque, fs::File, io, os::unix::fs::FileExt};

use ffmpeg_next::Packet;

use crate::source::{ffi, reader::Event};

/// The most coded sound that waits in memory, in bytes. Only a long pause between two pictures, or sound
/// that far outlasts them, makes more wait, and that goes to a temporary file.
const MOST_IN_MEMORY: usize = 32 << 20;

pub(super) enum Waiting {
    Packet {
        track: usize,
        packet: Packet,
    },
    /// What needs no decoder.
    Event(Event),
    /// A fault in the container, at which sound may have been lost.
    Fault(String),
}

struct Entry {
    waiting: Waiting,
    /// The highest timestamp of any picture packet before it.
    follows: i64,
    /// The offset and length of the packet's data in the temporary file, if it is there.
    spilled: Option<(u64, usize)>,
}

#[derive(Default)]
pub(super) struct Backlog {
    entries: VecDeque<Entry>,
    in_memory: usize,
    /// The temporary file and its length.
    spill: Option<(File, u64)>,
}

impl Backlog {
    pub fn push(&mut self, mut waiting: Waiting, follows: i64) -> io::Result<()> {
        let mut spilled = None;
        if let Waiting::Packet { packet, .. } = &mut waiting {
            if self.in_memory > MOST_IN_MEMORY {
                let (file, len) = match &mut self.spill {
                    Some(spill) => spill,
                    none => none.insert((tempfile::tempfile()?, 0)),
                };
                file.write_all_at(packet.data().unwrap_or_default(), *len)?;
                spilled = Some((*len, packet.size()));
                *len += packet.size() as u64;
                ffi::release_data(packet);
            }
            self.in_memory += packet.size();
        }
        self.entries.push_back(Entry { waiting, follows, spilled });
        Ok(())
    }

    /// The first entry, if it was read before any picture of time `pts` or later.
    pub fn pop_before(&mut self, pts: Option<i64>) -> io::Result<Option<Waiting>> {
        let is_due = self.entries.front().is_some_and(|entry| pts.is_none_or(|pts| entry.follows < pts));
        let Some(mut entry) = is_due.then(|| self.entries.pop_front()).flatten() else { return Ok(None) };
        if let Waiting::Packet { packet, .. } = &mut entry.waiting {
            self.in_memory -= packet.size();
            if let Some(((offset, len), (file, _))) = entry.spilled.zip(self.spill.as_ref()) {
                packet.grow(len);
                file.read_exact_at(packet.data_mut().ok_or(io::ErrorKind::OutOfMemory)?, offset)?;
            }
        }
        Ok(Some(entry.waiting))
    }

    /// All entries, of which those in the temporary file have empty packets.
    pub fn iter(&self) -> impl Iterator<Item = &Waiting> {
        self.entries.iter().map(|entry| &entry.waiting)
    }
}
