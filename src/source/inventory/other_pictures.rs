//! Telling streams of pictures that follow one another from those that run side by side.

use std::collections::BTreeMap;

use crate::source::error::DemuxError;

pub(crate) struct OtherPictures {
    may_be_left_out: bool,
    /// For each other stream, how many packets the main one had given at the first of its own that came after
    /// any, and whether some came before all of the main one's.
    streams: BTreeMap<usize, (Option<u64>, bool)>,
}

impl OtherPictures {
    pub fn new(may_be_left_out: bool) -> Self {
        Self { may_be_left_out, streams: BTreeMap::new() }
    }

    /// Another stream has given a packet after `main_packets` of the main one.
    pub fn enter(&mut self, stream: usize, main_packets: u64) {
        let (first_among, is_before) = self.streams.entry(stream).or_default();
        *is_before |= main_packets == 0;
        *first_among = first_among.or(Some(main_packets).filter(|&count| count > 0));
    }

    /// Fails if a stream lay wholly before or after the main one, since it is then part of the same film.
    pub fn settle(&self, main_packets: u64) -> Result<(), DemuxError> {
        /// The demuxer and its parser each hold a stream's last packet back until the file ends.
        const HELD_BACK: u64 = 2;
        for &(first_among, is_before) in
            self.streams.values().filter(|_| !self.may_be_left_out && main_packets > 2 * HELD_BACK)
        {
            if first_among.is_none_or(|count| count + HELD_BACK >= main_packets) {
                return Err(DemuxError::PicturesInTurn { is_before });
            }
        }
        Ok(())
    }
}
