//! A TIFF file's directories and their fields, through the `tiff` crate.

use std::io::BufReader;

use tiff::{
    Directory, TiffError,
    decoder::{Decoder, ifd::Value},
    tags::{IfdPointer, Tag},
};

use crate::source::stills::{
    fault::{Fault, Result, damaged, unsupported},
    store::{Store, StoreReader},
    unpack::unsigned,
};

impl From<TiffError> for Fault {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::UnsupportedError(reason) => unsupported!("this TIFF ({reason})"),
            TiffError::IoError(cause) => cause.into(),
            other => damaged!("{other}"),
        }
    }
}

/// The two choices that a file's first bytes make.
#[derive(Clone, Copy)]
pub(super) struct Flavour {
    pub big_endian: bool,
    pub big_tiff: bool,
}

impl Flavour {
    pub fn of(head: &[u8]) -> Option<Self> {
        let (big_endian, version) = match *head {
            [b'I', b'I', version, 0, ..] => (false, version),
            [b'M', b'M', 0, version, ..] => (true, version),
            _ => return None,
        };
        matches!(version, 42 | 43).then_some(Self { big_endian, big_tiff: version == 43 })
    }

    /// The bytes of an offset, which are also those before the first directory's offset.
    fn offset_len(self) -> usize {
        if self.big_tiff { 8 } else { 4 }
    }

    /// The bytes of a directory with this many fields.
    pub fn directory_len(self, fields: usize) -> usize {
        if self.big_tiff { 16 + 20 * fields } else { 6 + 12 * fields }
    }

    /// The start of a file with one grey strip of `len` bytes, which are to be appended.
    pub fn single_strip(self, fields: &[(Tag, u32)], len: u32) -> Vec<u8> {
        /// The field type of 32-bit integers.
        const LONG: u64 = 4;
        let offset_len = self.offset_len();
        let start = 2 * offset_len + self.directory_len(fields.len() + 3);
        let strip = [
            (Tag::PhotometricInterpretation, 1),
            (Tag::StripOffsets, start as u32),
            (Tag::StripByteCounts, len),
        ];
        let mut fields = [fields, &strip].concat();
        fields.sort_by_key(|(tag, _)| tag.to_u16());
        let mut file = Vec::from(if self.big_endian { b"MM" } else { b"II" });
        let mut put = |value: u64, len: usize| match self.big_endian {
            true => file.extend(&value.to_be_bytes()[8 - len..]),
            false => file.extend(&value.to_le_bytes()[..len]),
        };
        let version: &[u64] = if self.big_tiff { &[43, 8, 0] } else { &[42] };
        version.iter().for_each(|&value| put(value, 2));
        put(2 * offset_len as u64, offset_len);
        put(fields.len() as u64, if self.big_tiff { 8 } else { 2 });
        for (tag, value) in fields {
            let parts = [
                (tag.to_u16().into(), 2),
                (LONG, 2),
                (1, offset_len),
                (value.into(), 4),
                (0, offset_len - 4),
            ];
            parts.into_iter().for_each(|(value, len)| put(value, len));
        }
        put(0, offset_len);
        file
    }
}

/// An open file, and the directory that was read last.
pub(super) struct Fields {
    pub store: Store,
    pub flavour: Flavour,
    decoder: Decoder<BufReader<StoreReader>>,
    directory: Directory,
}

impl Fields {
    pub fn open(store: &Store) -> Result<Self> {
        /// The decoder seeks often, which empties the buffer, so this holds just one usual directory.
        const BUFFER: usize = 512;
        let flavour = Flavour::of(&store.head(4)?).ok_or_else(|| damaged!("it is not TIFF"))?;
        // The crate opens only a file whose first image it could decode itself, which leaves out
        // many. So it is opened on a stand-in, and then given the true file.
        let stand_in = flavour.single_strip(&[(Tag::ImageWidth, 1), (Tag::ImageLength, 1)], 0);
        let mut decoder =
            Decoder::new(BufReader::with_capacity(BUFFER, Store::Memory(stand_in.into()).reader()))?;
        *decoder.inner() = BufReader::with_capacity(BUFFER, store.reader());
        Ok(Self { store: store.clone(), flavour, decoder, directory: Directory::empty() })
    }

    /// The offset of the first directory.
    pub fn first(&self) -> Result<u64> {
        let offset = &mut [0; 8][..self.flavour.offset_len()];
        self.store.read_exact_at(offset, offset.len() as u64)?;
        Ok(unsigned(offset, self.flavour.big_endian))
    }

    /// Reads the directory at `offset`, and gives where it ends.
    pub fn go_to(&mut self, offset: u64) -> Result<u64> {
        self.store.reaches(offset.saturating_add(self.flavour.directory_len(0) as u64))?;
        self.directory = self.decoder.read_directory(IfdPointer(offset))?;
        Ok(offset + self.flavour.directory_len(self.directory.len()) as u64)
    }

    /// The offset of the next directory.
    pub fn next(&self) -> Option<u64> {
        self.directory.next().map(|pointer| pointer.0)
    }

    /// How many values a field has; 0 if it is missing.
    pub fn count(&self, tag: Tag) -> u64 {
        self.directory.get(tag).map_or(0, |entry| entry.count())
    }

    fn value(&mut self, tag: Tag) -> Result<Vec<Value>> {
        // A count is believed only as far as the file could hold it.
        self.store.reaches(self.count(tag))?;
        Ok(match self.decoder.read_directory_tags(&self.directory).find_tag(tag)? {
            Some(Value::List(values)) => values,
            value => value.into_iter().collect(),
        })
    }

    pub fn numbers(&mut self, tag: Tag) -> Result<Vec<u64>> {
        Ok(self.value(tag)?.into_iter().map(Value::into_u64).collect::<Result<_, _>>()?)
    }

    /// A field's first value, or `default` if it is missing.
    pub fn number(&mut self, tag: Tag, default: u32) -> Result<u32> {
        Ok(self.numbers(tag)?.first().map_or(default, |&value| value.try_into().unwrap_or(u32::MAX)))
    }

    /// The value that a field states for every sample of a pixel.
    pub fn common(&mut self, tag: Tag, default: u32) -> Result<u32> {
        let values = self.numbers(tag)?;
        if values.iter().any(|value| *value != values[0]) {
            return Err(unsupported!("TIFF whose samples differ in {tag:?} ({values:?})"));
        }
        self.number(tag, default)
    }

    pub fn ratios(&mut self, tag: Tag) -> Result<Vec<f64>> {
        let ratio = |value| match value {
            Value::Rational(num, den) => Some(f64::from(num) / f64::from(den)),
            Value::Float(value) => Some(value.into()),
            Value::Double(value) => Some(value),
            whole => whole.into_u32().ok().map(f64::from),
        };
        Ok(self.value(tag)?.into_iter().filter_map(ratio).collect())
    }

    /// The bytes of a text or of a block of data.
    pub fn bytes(&mut self, tag: Tag) -> Result<Vec<u8>> {
        self.store.reaches(self.count(tag))?;
        let mut bytes = vec![0; self.count(tag) as usize];
        self.decoder.read_directory_tags(&self.directory).find_tag_bytes(tag, &mut bytes, 0)?;
        Ok(bytes)
    }
}
