//! The items of a file, one after another.

use std::{
    io::{Read, Seek, SeekFrom},
    ops::Range,
};

use super::error::{Error, Result};
use crate::container::mxf::{
    klv::{Head, Label},
    labels,
    partition::{self, Partition},
};

/// A key, and the place of its value.
pub(super) struct Item {
    pub key: Label,
    /// Where the key is.
    pub offset: u64,
    pub value: Range<u64>,
}

/// Steps from key to key, and reads a value only when asked.
pub(super) struct Items<'a, F> {
    file: &'a mut F,
    pub len: u64,
    /// Where the header partition is. A "run-in" of other bytes may precede it.
    pub start: u64,
    position: u64,
}

impl<'a, F: Read + Seek> Items<'a, F> {
    pub fn new(file: &'a mut F) -> Result<Self> {
        /// ST 377-1, section 6.5.
        const LONGEST_RUN_IN: u64 = 65535;
        let len = file.seek(SeekFrom::End(0))?;
        let mut items = Self { file, len, start: 0, position: 0 };
        let head = items.read(0..len.min(LONGEST_RUN_IN + 16))?;
        let key = labels::PARTITION.with(13, &[partition::HEADER]);
        items.start = memchr::memmem::find(&head, &key.0[..14]).ok_or(Error::NotMxf)? as u64;
        items.position = items.start;
        Ok(items)
    }

    /// `None` at the end of the file.
    pub fn next(&mut self) -> Result<Option<Item>> {
        let at = self.position;
        if at == self.len {
            return Ok(None);
        }
        let bytes = self.read(at..self.len.min(at + Head::LARGEST_SIZE))?;
        let head = Head::parse(&bytes).ok_or(match bytes.len() as u64 {
            Head::LARGEST_SIZE => Error::NoItem { at },
            _ => Error::CutShort { at },
        })?;
        let start = at + head.size;
        self.position =
            start.checked_add(head.len).filter(|&end| end <= self.len).ok_or(Error::CutShort { at })?;
        Ok(Some(Item { key: head.key, offset: at, value: start..self.position }))
    }

    /// The bytes of a range within the file.
    pub fn read(&mut self, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.file.seek(SeekFrom::Start(range.start))?;
        self.file.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    /// The start of an item's value: all of it if it has no more than `most` bytes.
    pub fn read_start(&mut self, item: &Item, most: u64) -> Result<Vec<u8>> {
        self.read(item.value.start..item.value.end.min(item.value.start + most))
    }

    pub fn read_partition(&mut self, item: &Item) -> Result<Partition> {
        /// Enough for the labels of 250 kinds of essence.
        const LARGEST_PACK: u64 = 4096;
        Partition::parse(item.key, &self.read_start(item, LARGEST_PACK)?)
            .ok_or(Error::NoItem { at: item.offset })
    }
}
