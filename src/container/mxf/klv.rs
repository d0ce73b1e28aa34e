//! Keys, lengths and values (SMPTE ST 336), of which every MXF file is a sequence.

use std::fmt;

use bytes::BufMut;

/// A universal label: the key of an item, or the name of a coding, a colour space and the like.
#[derive(Clone, Copy, Debug, Eq)]
pub(crate) struct Label(pub [u8; 16]);

impl Label {
    /// The four bytes with which all of SMPTE's labels begin.
    pub const PREFIX: [u8; 4] = [0x06, 0x0E, 0x2B, 0x34];
    /// The byte that tells which edition of the register first had the label. It has no other meaning.
    const VERSION: usize = 7;

    /// The label that has these twelve bytes after [`Label::PREFIX`].
    pub const fn new(rest: u128) -> Self {
        Self(((u32::from_be_bytes(Self::PREFIX) as u128) << 96 | rest).to_be_bytes())
    }

    /// Whether the first `len` bytes are those of `other`.
    pub fn shares(self, other: Self, len: usize) -> bool {
        (0..len).all(|at| at == Self::VERSION || self.0[at] == other.0[at])
    }

    /// The same label with `bytes` in place of those from `at` on.
    pub fn with(mut self, at: usize, bytes: &[u8]) -> Self {
        self.0[at..][..bytes.len()].copy_from_slice(bytes);
        self
    }

    /// The last four bytes of an essence key, by which a track names its essence.
    pub fn track_number(self) -> u32 {
        u128::from_be_bytes(self.0) as u32
    }
}

impl PartialEq for Label {
    fn eq(&self, other: &Self) -> bool {
        self.shares(*other, 16)
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let words = self.0.as_chunks().0.iter().map(|&word| format!("{:08x}", u32::from_be_bytes(word)));
        write!(f, "urn:smpte:ul:{}", Vec::from_iter(words).join("."))
    }
}

/// The key and the length that precede a value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Head {
    pub key: Label,
    /// The bytes of the key and the length.
    pub size: u64,
    /// The bytes of the value.
    pub len: u64,
}

impl Head {
    /// With a length of four bytes, which cinema servers expect.
    pub const USUAL_SIZE: u64 = 20;
    /// With a length of nine bytes.
    pub const LARGEST_SIZE: u64 = 25;

    /// `None` if `bytes` end within it, or have no label or no valid length.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (key, rest) = bytes.split_first_chunk().filter(|(key, _)| key.starts_with(&Label::PREFIX))?;
        let (digits, len) = match *rest.first()? {
            short @ ..=0x7F => (0, short.into()),
            long @ 0x81..=0x88 => (long - 0x80, big_endian(rest.get(1..=usize::from(long - 0x80))?)),
            _ => return None,
        };
        Some(Self { key: Label(*key), size: 17 + u64::from(digits), len })
    }

    /// With a length of four bytes where that is enough.
    pub fn bytes(key: Label, len: u64) -> Vec<u8> {
        match len {
            ..0x100_0000 => [&key.0[..], &(0x83 << 24 | len as u32).to_be_bytes()].concat(),
            _ => Self::long_bytes(key, len),
        }
    }

    /// With a length of eight bytes.
    pub fn long_bytes(key: Label, len: u64) -> Vec<u8> {
        [&key.0[..], &(0x87 << 56 | len).to_be_bytes()].concat()
    }
}

/// A whole item.
pub(super) fn item(key: Label, value: &[u8]) -> Vec<u8> {
    [&Head::bytes(key, value.len() as u64), value].concat()
}

/// A list of values of `size` bytes each, after their count and that size.
pub(super) fn batch(size: usize, values: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    bytes.put_u32((values.len() / size) as u32);
    bytes.put_u32(size as u32);
    bytes.put_slice(values);
    bytes
}

/// The values of a [`batch`], as far as they are there.
pub(super) fn unbatch(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (head, values) = bytes.split_at_checked(8).unwrap_or((&[0; 8], &[]));
    values.chunks_exact((big_endian(&head[4..]) as usize).max(1)).take(big_endian(&head[..4]) as usize)
}

/// Appends an item of a local set. Its value must be shorter than 64 KiB.
pub(super) fn put_local(set: &mut Vec<u8>, tag: u16, value: &[u8]) {
    set.put_u16(tag);
    set.put_u16(value.len() as u16);
    set.put_slice(value);
}

/// The tag, the offset and the value of each whole item of a local set.
pub(super) fn locals(set: &[u8]) -> impl Iterator<Item = (u16, usize, &[u8])> {
    let mut rest = set;
    std::iter::from_fn(move || {
        let (tag, len) = rest.split_off(..4)?.split_at(2);
        Some((big_endian(tag) as u16, set.len() - rest.len(), rest.split_off(..big_endian(len) as usize)?))
    })
}

/// A number of up to eight bytes.
pub(crate) fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
