//! Index table segments (SMPTE ST 377-1, section 11).

use bytes::BufMut;

use super::header::{BODY_STREAM, Header, INDEX_STREAM};
use crate::container::mxf::{
    klv, labels,
    property::{self, Property},
    set::Value,
};

/// The edit units that no segment lists yet.
pub(super) struct Index {
    /// The bytes of every edit unit, if they are alike. They then need no entries.
    unit_bytes: Option<u32>,
    /// The elements in an edit unit. Each is a slice of its own, as their sizes may vary.
    elements: usize,
    first_unit: u64,
    units: u64,
    entries: Vec<u8>,
}

impl Index {
    pub fn new(elements: usize, unit_bytes: Option<u32>) -> Self {
        Self { unit_bytes, elements, first_unit: 0, units: 0, entries: Vec::new() }
    }

    pub fn entry_size(&self) -> usize {
        if self.unit_bytes.is_some() { 0 } else { 11 + 4 * (self.elements - 1) }
    }

    /// The most entries in a segment: an item holds less than 64 KiB, and cinema's custom is 5000.
    pub fn segment_entries(&self) -> usize {
        ((usize::from(u16::MAX) - 8) / self.entry_size().max(1)).min(5000)
    }

    /// The edit units that wait for a segment.
    pub fn waiting(&self) -> u64 {
        self.units
    }

    /// All edit units so far.
    pub fn duration(&self) -> u64 {
        self.first_unit + self.units
    }

    /// Adds an edit unit at `offset` in the essence stream, whose later elements lie `slices` further on.
    pub fn push(&mut self, offset: u64, slices: &[u32]) {
        const RANDOM_ACCESS: u8 = 0x80;
        if self.unit_bytes.is_none() {
            self.entries.put_slice(&[0, 0, RANDOM_ACCESS]);
            self.entries.put_u64(offset);
            slices.iter().for_each(|&slice| self.entries.put_u32(slice));
        }
        self.units += 1;
    }

    /// Adds edit units that are alike.
    pub fn push_alike(&mut self, units: u64) {
        self.units += units;
    }

    /// The segments of the units that wait.
    pub fn take_segments(&mut self, header: &Header) -> Vec<u8> {
        let (first, size, most) = (self.first_unit, self.entry_size(), self.segment_entries());
        let segments = match self.unit_bytes {
            Some(_) => self.segment(header, first, self.units, &[]),
            None => Vec::from_iter((first..).step_by(most).zip(self.entries.chunks(most * size)).flat_map(
                |(first, entries)| self.segment(header, first, (entries.len() / size) as u64, entries),
            )),
        };
        (self.first_unit, self.units) = (self.duration(), 0);
        self.entries.clear();
        segments
    }

    /// The bytes of a segment, without those of its entries.
    pub fn segment_overhead(&self, header: &Header) -> u64 {
        self.segment(header, 0, 0, &[]).len() as u64
    }

    fn segment(&self, header: &Header, first: u64, units: u64, entries: &[u8]) -> Vec<u8> {
        let mut set = Vec::new();
        let mut put = |property: &Property, value: Vec<u8>| klv::put_local(&mut set, property.tag, &value);
        put(&property::INSTANCE_ID, header.identity.id_of(&format!("index {first}")).encode());
        put(&property::INDEX_EDIT_RATE, header.edit_rate.encode());
        put(&property::INDEX_START_POSITION, first.encode());
        put(&property::INDEX_DURATION, units.encode());
        put(&property::EDIT_UNIT_BYTE_COUNT, self.unit_bytes.unwrap_or(0).encode());
        put(&property::INDEX_STREAM_ID, INDEX_STREAM.encode());
        put(&property::ESSENCE_STREAM_ID, BODY_STREAM.encode());
        put(&property::SLICE_COUNT, vec![self.elements as u8 - 1]);
        put(&property::POSITION_TABLE_COUNT, vec![0]);
        if self.unit_bytes.is_none() {
            let deltas = Vec::from_iter((0..self.elements as u8).flat_map(|slice| [0, slice, 0, 0, 0, 0]));
            put(&property::DELTA_ENTRY_ARRAY, klv::batch(6, &deltas));
            put(&property::INDEX_ENTRY_ARRAY, klv::batch(self.entry_size(), entries));
        }
        klv::item(labels::INDEX_SEGMENT, &set)
    }
}
