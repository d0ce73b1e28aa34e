//! Further streams of moving pictures, which are left out only if the options say so.

use std::collections::BTreeMap;

use crate::source::{error::DemuxError, options::Options};

/// The demuxer and its parser each hold a stream's last packet back until the file ends.
const HELD_BACK: u64 = 2;

pub(crate) struct OtherPictures {
    /// Whether streams may be left out that run beside the main one, and that come before or after it.
    drops_beside: bool,
    drops_in_turn: bool,
    /// Streams that cannot be another recording's, since the container has no way to join two.
    known_beside: Vec<usize>,
    streams: BTreeMap<usize, Seen>,
}

#[derive(Default)]
struct Seen {
    packets: u64,
    /// How many packets the main stream had given at the first of these that came after any.
    first_among: Option<u64>,
    /// Whether some came before all of the main stream's.
    is_before: bool,
}

impl OtherPictures {
    pub fn new(options: &Options, known_beside: Vec<usize>) -> Self {
        let (drops_beside, drops_in_turn) = (options.no_metadata, options.tolerate_errors);
        Self { drops_beside, drops_in_turn, known_beside, streams: BTreeMap::new() }
    }

    /// Another stream has given a packet after `main_packets` of the main one. Fails as soon as that stream
    /// is seen to move, and to run beside the main one.
    pub fn enter(&mut self, stream: usize, main_packets: u64) -> Result<(), DemuxError> {
        let seen = self.streams.entry(stream).or_default();
        seen.packets += 1;
        seen.is_before |= main_packets == 0;
        seen.first_among = seen.first_among.or(Some(main_packets).filter(|&count| count > 0));
        if self.is_in_turn(stream, main_packets) { Ok(()) } else { self.check_beside(stream) }
    }

    /// Judges each stream after the last packet. One that lay wholly before or after the main one is part
    /// of the same film.
    pub fn settle(&self, main_packets: u64) -> Result<(), DemuxError> {
        for (&stream, seen) in &self.streams {
            if main_packets <= 2 * HELD_BACK || !self.is_in_turn(stream, main_packets) {
                self.check_beside(stream)?;
            } else if !self.drops_in_turn {
                return Err(DemuxError::PicturesInTurn { is_before: seen.is_before });
            }
        }
        Ok(())
    }

    fn is_in_turn(&self, stream: usize, main_packets: u64) -> bool {
        !self.known_beside.contains(&stream)
            && self.streams[&stream].first_among.is_none_or(|count| count + HELD_BACK >= main_packets)
    }

    fn check_beside(&self, stream: usize) -> Result<(), DemuxError> {
        let is_lost = !self.drops_beside && self.streams[&stream].packets > 1;
        if is_lost { Err(DemuxError::FurtherPictures { stream }) } else { Ok(()) }
    }
}
