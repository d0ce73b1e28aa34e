//! The box structure of ISO/IEC 14496-12.

use bytes::Buf;

use super::error::{Error, FourCc, Result};

impl FourCc {
    pub(super) fn read(bytes: &mut &[u8]) -> Result<Self> {
        Ok(Self(bytes.try_get_u32()?.to_be_bytes()))
    }

    /// Names this box in an error from within it.
    pub(super) fn within<T>(self, result: Result<T>) -> Result<T> {
        result.map_err(|error| match error {
            Error::Io(_) => error,
            _ => Error::InBox(self, error.into()),
        })
    }
}

pub(super) struct Header {
    pub kind: FourCc,
    pub header_len: u64,
    /// Of the whole box; at least `header_len`.
    pub len: u64,
}

impl Header {
    /// `room` is what is left of the file or the parent, which a length of 0 stands for.
    pub fn parse(mut bytes: &[u8], room: u64) -> Result<Self> {
        let (short_len, kind) = (bytes.try_get_u32()?, FourCc::read(&mut bytes)?);
        let (header_len, len) = match short_len {
            0 => (8, room),
            1 => (16, bytes.try_get_u64()?),
            len => (8, len.into()),
        };
        if len < header_len {
            return Err(Error::BoxTooShort { kind, len });
        }
        Ok(Self { kind, header_len, len })
    }
}

/// The type and the body of each box in a parent.
#[derive(Default)]
pub(super) struct Boxes<'a>(Vec<(FourCc, &'a [u8])>);

impl<'a> Boxes<'a> {
    pub fn parse(mut bytes: &'a [u8]) -> Result<Self> {
        let mut boxes = Vec::new();
        // QuickTime may end a list with four zero bytes.
        while bytes.len() >= 8 {
            let room = bytes.len() as u64;
            let Header { kind, header_len, len } = Header::parse(bytes, room)?;
            if len > room {
                return Err(Error::BoxTooLong { kind, len, room });
            }
            boxes.push((kind, &take(&mut bytes, len as usize)?[header_len as usize..]));
        }
        Ok(Self(boxes))
    }

    /// The whole boxes at the start of `bytes`, which may be the first part of a file.
    pub fn leading(mut bytes: &'a [u8]) -> Self {
        let next = || {
            let Header { kind, header_len, len } = Header::parse(bytes, bytes.len() as u64).ok()?;
            Some((kind, &take(&mut bytes, len as usize).ok()?[header_len as usize..]))
        };
        Self(std::iter::from_fn(next).collect())
    }

    pub fn first(&self) -> Option<(FourCc, &'a [u8])> {
        self.0.first().copied()
    }

    pub fn all(&self, kind: &[u8; 4]) -> impl Iterator<Item = &'a [u8]> {
        self.0.iter().filter(move |(found, _)| found.0 == *kind).map(|&(_, body)| body)
    }

    /// Parses the first box of a type, if there is one.
    pub fn find<T>(&self, kind: &[u8; 4], parse: impl FnOnce(&'a [u8]) -> Result<T>) -> Result<Option<T>> {
        FourCc(*kind).within(self.all(kind).next().map(parse).transpose())
    }

    /// Parses a box that must be there.
    pub fn read<T>(&self, kind: &[u8; 4], parse: impl FnOnce(&'a [u8]) -> Result<T>) -> Result<T> {
        self.find(kind, parse)?.ok_or(Error::MissingBox(FourCc(*kind)))
    }

    /// The boxes within a box; none if it is missing.
    pub fn child(&self, kind: &[u8; 4]) -> Result<Self> {
        Ok(self.find(kind, Self::parse)?.unwrap_or_default())
    }
}

/// Splits off the next `len` bytes.
pub(super) fn take<'a>(bytes: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    let available = bytes.len();
    Ok(bytes.split_off(..len).ok_or(bytes::TryGetError { requested: len, available })?)
}

/// Reads a full box's version and flags.
pub(super) fn version_and_flags(bytes: &mut &[u8]) -> Result<(u8, u32)> {
    Ok((bytes.try_get_u8()?, bytes.try_get_uint(3)? as u32))
}

/// Reads a count and that many rows. `row` must consume bytes, which bounds the table by its box.
pub(super) fn table<T>(bytes: &mut &[u8], mut row: impl FnMut(&mut &[u8]) -> Result<T>) -> Result<Vec<T>> {
    (0..bytes.try_get_u32()?).map(|_| row(bytes)).collect()
}
