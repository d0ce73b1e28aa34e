//! The partitions of a file: the header, essence with its index, and the footer.

use bytes::{BufMut, Bytes};

use super::{
    header::{BODY_STREAM, Header, INDEX_STREAM},
    index::Index,
    output::{CHUNK, Output},
};
use crate::container::{
    error::Result,
    mxf::{
        klv::{self, Head},
        labels,
        partition::{self, Partition},
        standard::Standard,
    },
};

/// Headers are filled up to a multiple of this, which leaves other tools room to change them in place.
const HEADER_GRID: usize = 16384;
/// The length of a partition of essence, as other writers of IMF have it.
const PARTITION_SECONDS: f64 = 10.0;
/// To keep a footer where it was forecast, fill may make up one part in this many of the file.
const FILL_SHARE: u64 = 32;

/// The edit units that a file is expected to have, and the bytes of their items.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub units: u64,
    pub bytes: u64,
}

/// Lays out a file around the essence that its caller appends to `output`.
pub(super) struct FileWriter {
    pub output: Output,
    pub header: Header,
    pub index: Index,
    partitions: Vec<Partition>,
    /// The duration and the footer's offset as they stand in the file; `None` while its header is open.
    stated: Option<(u64, u64)>,
    /// The essence in earlier partitions, and where that of the last one begins in the file.
    essence: (u64, u64),
}

impl FileWriter {
    /// With a `forecast`, the header is written in its final form, and the file is hashed as it grows.
    pub fn begin(output: Output, header: Header, index: Index, forecast: Option<Extent>) -> Result<Self> {
        let mut file = Self { output, header, index, partitions: Vec::new(), stated: None, essence: (0, 0) };
        if let Some(forecast) = forecast {
            file.stated = Some((forecast.units, file.footer_offset(forecast)));
            file.output.hash_while_writing();
        }
        let metadata = file.metadata(forecast.map_or(0, |forecast| forecast.units));
        let pack = Partition { header_bytes: metadata.len() as u64, ..file.pack(partition::HEADER) };
        file.add_partition(pack, metadata.into())?;
        file.begin_essence()?;
        Ok(file)
    }

    /// Begins an edit unit, whose elements after the first lie `slices` bytes from its start.
    pub fn begin_unit(&mut self, slices: &[u32]) -> Result<()> {
        if Some(self.index.waiting()) == self.partition_units() {
            let segments = self.index.take_segments(&self.header);
            self.essence.0 = self.essence_len();
            self.add_index(partition::BODY, segments)?;
            self.begin_essence()?;
        }
        self.index.push(self.essence_len(), slices);
        Ok(())
    }

    /// Adds a partition that holds one font or the like. No essence may follow it.
    pub fn add_generic_stream(&mut self, stream: u32, data: Bytes) -> Result<()> {
        let pack = Partition {
            status: partition::GENERIC_STREAM,
            body_stream: stream,
            ..self.pack(partition::BODY)
        };
        self.add_partition(pack, Bytes::new())?;
        self.output.append(Head::bytes(labels::GENERIC_STREAM_ELEMENT, data.len() as u64), data, None)
    }

    /// Writes the rest of the index and the footer, and corrects the header if it is not true.
    pub fn finish(mut self, duration: u64) -> Result<Output> {
        let mut segments = self.index.take_segments(&self.header);
        if self.header.identity.standard == Standard::Dcp {
            self.fill_towards_footer(duration, 0)?;
        } else {
            self.fill_towards_footer(duration, self.pack_len() + segments.len() as u64)?;
            self.add_index(partition::BODY, std::mem::take(&mut segments))?;
        }
        let footer = self.output.len;
        let is_true = self.stated.replace((duration, footer)) == Some((duration, footer));
        self.add_index(partition::FOOTER, segments)?;
        let mut places = Vec::new();
        for partition in &self.partitions {
            places.put_u32(partition.body_stream);
            places.put_u64(partition.offset);
        }
        places.put_u32(Head::USUAL_SIZE as u32 + places.len() as u32 + 4);
        self.output.append(klv::item(labels::RANDOM_INDEX, &places), Bytes::new(), None)?;
        if !is_true {
            self.output.settle()?;
            self.output.write_at(self.pack_len(), self.metadata(duration).into())?;
            for mut pack in self.partitions {
                pack.footer = footer;
                if pack.status == partition::OPEN_INCOMPLETE {
                    pack.status = partition::CLOSED_COMPLETE;
                }
                self.output.write_at(pack.offset, pack.bytes().into())?;
            }
        }
        Ok(self.output)
    }

    /// The bytes of the essence stream so far.
    fn essence_len(&self) -> u64 {
        self.essence.0 + self.output.len - self.essence.1
    }

    /// The edit units in a partition; `None` if one holds them all.
    fn partition_units(&self) -> Option<u64> {
        let units = (PARTITION_SECONDS * self.header.edit_rate.as_f64()).round() as usize;
        let is_divided = self.header.identity.standard != Standard::Dcp && self.index.entry_size() > 0;
        is_divided.then(|| units.clamp(1, self.index.segment_entries()) as u64)
    }

    /// Where the footer of a file of this extent is.
    fn footer_offset(&self, Extent { units, bytes }: Extent) -> u64 {
        let mut structure = 2 * self.pack_len() + self.metadata(units).len() as u64;
        if self.header.identity.standard != Standard::Dcp {
            let segments = self.partition_units().map_or(1, |each| units.div_ceil(each).max(1));
            structure += (2 * segments - 1) * self.pack_len()
                + segments * self.index.segment_overhead(&self.header)
                + units * self.index.entry_size() as u64;
        }
        structure.saturating_add(bytes)
    }

    /// Makes the stated footer's offset true if a little fill can, with `rest` bytes to come before it.
    fn fill_towards_footer(&mut self, duration: u64, rest: u64) -> Result<()> {
        let Some((_, footer)) = self.stated.filter(|&(stated, _)| stated == duration) else { return Ok(()) };
        let mut gap = footer.saturating_sub(self.output.len + rest);
        let zeros = Bytes::from(vec![0; gap.min(2 * CHUNK) as usize]);
        while (Head::USUAL_SIZE..=footer / FILL_SHARE).contains(&gap) {
            let size = if gap < 2 * CHUNK { gap } else { CHUNK };
            let len = size - Head::USUAL_SIZE;
            self.output.append(Head::bytes(labels::FILL, len), zeros.slice(..len as usize), None)?;
            gap -= size;
        }
        Ok(())
    }

    fn metadata(&self, duration: u64) -> Vec<u8> {
        let sets = self.header.bytes(duration);
        let used = (self.pack_len() + Head::USUAL_SIZE) as usize + sets.len();
        [sets, klv::item(labels::FILL, &vec![0; used.next_multiple_of(HEADER_GRID) - used])].concat()
    }

    fn pack_len(&self) -> u64 {
        self.pack(partition::BODY).bytes().len() as u64
    }

    /// The pack of an empty partition at the end of the file.
    fn pack(&self, kind: u8) -> Partition {
        Partition {
            kind,
            status: if self.stated.is_some() {
                partition::CLOSED_COMPLETE
            } else {
                partition::OPEN_INCOMPLETE
            },
            minor_version: self.header.identity.standard.minor_version(),
            offset: self.output.len,
            previous: self.partitions.last().map_or(0, |previous| previous.offset),
            footer: self.stated.map_or(0, |(_, footer)| footer),
            labels: self.header.labels(),
            ..Partition::default()
        }
    }

    fn begin_essence(&mut self) -> Result<()> {
        let pack =
            Partition { body_stream: BODY_STREAM, body_offset: self.essence.0, ..self.pack(partition::BODY) };
        self.add_partition(pack, Bytes::new())?;
        self.essence.1 = self.output.len;
        Ok(())
    }

    fn add_index(&mut self, kind: u8, segments: Vec<u8>) -> Result<()> {
        let index_stream = if segments.is_empty() { 0 } else { INDEX_STREAM };
        let pack = Partition { index_stream, index_bytes: segments.len() as u64, ..self.pack(kind) };
        self.add_partition(pack, segments.into())
    }

    fn add_partition(&mut self, pack: Partition, content: Bytes) -> Result<()> {
        self.output.append(pack.bytes(), content, None)?;
        self.partitions.push(pack);
        Ok(())
    }
}
