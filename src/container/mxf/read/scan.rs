//! One pass over a file's items, which finds its essence without relying on its index.

use std::{
    collections::HashMap,
    io::{Read, Seek},
    ops::Range,
};

use super::{
    error::{Error, Flaw, Result},
    items::Items,
    metadata::Metadata,
};
use crate::container::mxf::{
    klv::{self, Label, big_endian},
    labels,
    partition::{self, Partition},
    property::{self, Property},
    set::Set,
};

/// One item of essence.
pub(super) struct Element {
    /// The place of its value in the file.
    pub value: Range<u64>,
    /// Where its key is in the essence stream, which is what an index counts.
    pub stream_offset: u64,
}

/// A stretch of an index table.
pub(super) struct Segment {
    pub body_stream: u32,
    pub first_unit: u64,
    /// Where each edit unit begins in the essence stream; empty if they all have one size.
    pub offsets: Vec<u64>,
}

/// What a file consists of.
#[derive(Default)]
pub(super) struct Scan {
    pub header: Partition,
    /// That of the last closed partition with header metadata, or else the header's.
    pub preface: Option<Set>,
    /// By essence stream and track number.
    pub elements: HashMap<(u32, u32), Vec<Element>>,
    pub index: Vec<Segment>,
    pub flaws: Vec<Flaw>,
}

impl Scan {
    /// With `is_whole`, reads to the end of the file; otherwise, to the end of the header metadata.
    pub fn of(file: &mut (impl Read + Seek), is_whole: bool) -> Result<Self> {
        let (mut items, mut scan) = (Items::new(file)?, Self::default());
        let (mut partition, mut metadata, mut essence_start) = (Partition::default(), None, None);
        loop {
            let item = match items.next() {
                Ok(Some(item)) if item.key != labels::RANDOM_INDEX => item,
                // What follows the footer's last item is no part of the file: tapes pad to whole blocks.
                Ok(_) | Err(Error::NoItem { .. }) if partition.kind == partition::FOOTER => break,
                Ok(_) => return Err(Error::NoFooter),
                Err(error) => return Err(error),
            };
            let key = item.key;
            if Partition::has_key(key) || is_in_essence_stream(key) {
                scan.keep(metadata.take());
                if !is_whole && item.offset != items.start {
                    break;
                }
            }
            if Partition::has_key(key) {
                (partition, essence_start) = (items.read_partition(&item)?, None);
                scan.note_partition(&partition, item.offset - items.start)?;
                let is_closed =
                    matches!(partition.status, partition::CLOSED_INCOMPLETE | partition::CLOSED_COMPLETE);
                metadata =
                    (partition.header_bytes > 0 && (is_closed || scan.preface.is_none())).then(Metadata::new);
            } else if key == labels::ENCRYPTED_ELEMENT {
                return Err(Error::Encrypted);
            } else if key == labels::INDEX_SEGMENT {
                /// A segment's entries take less than 64 KiB.
                const LARGEST_SEGMENT: u64 = 1 << 17;
                scan.index.push(Segment::parse(&items.read_start(&item, LARGEST_SEGMENT)?));
            } else if is_in_essence_stream(key) {
                let in_partition = item.offset - *essence_start.get_or_insert(item.offset);
                if key.shares(labels::JPEG_2000_ELEMENT, 6) {
                    let stream_offset = partition.body_offset.saturating_add(in_partition);
                    let track = scan.elements.entry((partition.body_stream, key.track_number())).or_default();
                    track.push(Element { value: item.value, stream_offset });
                }
            } else if let Some(metadata) = &mut metadata {
                metadata.add(&item, &mut items)?;
            }
        }
        scan.keep(metadata);
        Ok(scan)
    }

    fn keep(&mut self, metadata: Option<Metadata>) {
        self.preface = metadata.and_then(Metadata::into_preface).or(self.preface.take());
    }

    fn note_partition(&mut self, partition: &Partition, offset: u64) -> Result<()> {
        if partition.labels.contains(&labels::ENCRYPTED_CONTAINER) {
            return Err(Error::Encrypted);
        }
        if offset == 0 {
            self.header = partition.clone();
        }
        if partition.kind == partition::FOOTER && ![0, offset].contains(&self.header.footer) {
            self.flaws = vec![Flaw::WrongFooter { stated: self.header.footer, found: offset }];
        }
        Ok(())
    }
}

/// Whether a key is that of an essence element, or of a system item of the generic container (ST 379).
fn is_in_essence_stream(key: Label) -> bool {
    key.shares(labels::JPEG_2000_ELEMENT, 6) || key.0[8..12] == labels::JPEG_2000_ELEMENT.0[8..12]
}

impl Segment {
    fn parse(set: &[u8]) -> Self {
        let value = |property: &Property| {
            klv::locals(set).find(|&(tag, ..)| tag == property.tag).map_or(&[][..], |(.., value)| value)
        };
        let entries = klv::unbatch(value(&property::INDEX_ENTRY_ARRAY));
        Self {
            body_stream: big_endian(value(&property::ESSENCE_STREAM_ID)) as u32,
            first_unit: big_endian(value(&property::INDEX_START_POSITION)),
            offsets: entries.filter_map(|entry| entry.get(3..11).map(big_endian)).collect(),
        }
    }
}
