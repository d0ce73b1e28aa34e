//! Partition packs (SMPTE ST 377-1, section 7).

use bytes::{Buf, BufMut};

use super::{
    klv::{self, Label},
    labels,
};

/// Byte 13 of a partition's key.
pub(super) const HEADER: u8 = 2;
pub(super) const BODY: u8 = 3;
pub(super) const FOOTER: u8 = 4;

/// Byte 14 of the key. In an open partition, durations and the footer's place may be wrong.
pub(super) const OPEN_INCOMPLETE: u8 = 1;
pub(super) const CLOSED_INCOMPLETE: u8 = 2;
pub(super) const CLOSED_COMPLETE: u8 = 4;
/// A body partition that holds a font or the like (ST 410).
pub(super) const GENERIC_STREAM: u8 = 0x11;

/// What a partition holds. Offsets count from the header partition.
#[derive(Clone, Debug, Default)]
pub(crate) struct Partition {
    pub(super) kind: u8,
    pub(super) status: u8,
    pub(super) minor_version: u16,
    pub(super) offset: u64,
    pub(super) previous: u64,
    /// Where the footer is; 0 if that is not known.
    pub(super) footer: u64,
    pub(super) header_bytes: u64,
    pub(super) index_bytes: u64,
    pub(super) index_stream: u32,
    /// The bytes of this partition's essence stream that earlier partitions hold.
    pub(super) body_offset: u64,
    pub(super) body_stream: u32,
    /// The operational pattern, then the essence containers.
    pub(super) labels: Vec<Label>,
}

impl Partition {
    /// Whether this is the key of a partition pack.
    pub fn has_key(key: Label) -> bool {
        key.shares(labels::PARTITION, 13) && (HEADER..=FOOTER).contains(&key.0[13])
    }

    /// Whether this is the key of the footer's pack.
    pub fn has_footer_key(key: Label) -> bool {
        Self::has_key(key) && key.0[13] == FOOTER
    }

    /// `None` if the value is too short.
    pub fn parse(key: Label, value: &[u8]) -> Option<Self> {
        let (mut fields, rest) = value.split_at_checked(64)?;
        let (pattern, containers) = rest.split_first_chunk()?;
        let (_major, minor_version, _grid) = (fields.get_u16(), fields.get_u16(), fields.get_u32());
        let containers = klv::unbatch(containers).filter_map(|label| label.try_into().ok());
        Some(Self {
            kind: key.0[13],
            status: key.0[14],
            minor_version,
            offset: fields.get_u64(),
            previous: fields.get_u64(),
            footer: fields.get_u64(),
            header_bytes: fields.get_u64(),
            index_bytes: fields.get_u64(),
            index_stream: fields.get_u32(),
            body_offset: fields.get_u64(),
            body_stream: fields.get_u32(),
            labels: [*pattern].into_iter().chain(containers).map(Label).collect(),
        })
    }

    /// The pack with its key. Items are aligned to no grid.
    pub(super) fn bytes(&self) -> Vec<u8> {
        let mut value = Vec::new();
        value.put_u16(1);
        value.put_u16(self.minor_version);
        value.put_u32(1);
        for field in [self.offset, self.previous, self.footer, self.header_bytes, self.index_bytes] {
            value.put_u64(field);
        }
        value.put_u32(self.index_stream);
        value.put_u64(self.body_offset);
        value.put_u32(self.body_stream);
        value.extend(self.labels[0].0);
        value.extend(klv::batch(16, &Vec::from_iter(self.labels[1..].iter().flat_map(|label| label.0))));
        klv::item(labels::PARTITION.with(13, &[self.kind, self.status]), &value)
    }
}
