//! The headers of a codestream (ITU-T T.800 annex A, and T.814 for HT), read apart from the encoder.

mod coding;
mod lengths;
mod size;

use std::ops::Range;

use bytes::Buf;
pub use coding::{Capabilities, Coding, ComponentCoding, Progression, ProgressionChange, Quantisation};
pub use size::{ComponentSize, ImageSize};

use super::{Error, Result};

/// A marker: the byte 0xFF and a code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker(pub u16);

macro_rules! markers {
    ($($name:ident = $code:literal),*) => {
        impl Marker {
            $(#[doc = concat!("The marker ", stringify!($name), ".")] pub const $name: Self = Self($code);)*
        }

        impl std::fmt::Display for Marker {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                match self.0 {
                    $($code => f.write_str(stringify!($name)),)*
                    code => write!(f, "{code:04X}"),
                }
            }
        }
    };
}

markers! {
    SOC = 0xFF4F, CAP = 0xFF50, SIZ = 0xFF51, COD = 0xFF52, COC = 0xFF53, TLM = 0xFF55, PRF = 0xFF56,
    PLM = 0xFF57, PLT = 0xFF58, CPF = 0xFF59, QCD = 0xFF5C, QCC = 0xFF5D, RGN = 0xFF5E, POC = 0xFF5F,
    PPM = 0xFF60, PPT = 0xFF61, CRG = 0xFF63, COM = 0xFF64, SOT = 0xFF90, SOD = 0xFF93, EOC = 0xFFD9
}

/// The marker segments of the main header or of one tile-part's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Header {
    /// Every segment in order, with the place of its parameters in the codestream.
    pub segments: Vec<(Marker, Range<usize>)>,
    /// CAP.
    pub capabilities: Option<Capabilities>,
    /// COD.
    pub coding: Option<Coding>,
    /// COC, each with its component.
    pub component_coding: Vec<(u16, ComponentCoding)>,
    /// QCD.
    pub quantisation: Option<Quantisation>,
    /// QCC, each with its component.
    pub component_quantisation: Vec<(u16, Quantisation)>,
    /// RGN: a component, and the shift of its region of interest.
    pub regions: Vec<(u16, u8)>,
    /// POC.
    pub progression_changes: Vec<ProgressionChange>,
    /// TLM: the tile, if stated, and the length of each tile-part.
    pub tile_part_lengths: Vec<(Option<u16>, u32)>,
    /// PLT.
    pub packet_lengths: Vec<u64>,
    /// The COM segments that hold text.
    pub comments: Vec<String>,
}

/// One tile-part.
#[derive(Clone, Debug, PartialEq)]
pub struct TilePart {
    /// Isot.
    pub tile: u16,
    /// TPsot: its place within the tile, from 0.
    pub index: u8,
    /// TNsot: the parts of this tile; 0 if not stated.
    pub count: u8,
    /// Its place in the codestream, from SOT on.
    pub range: Range<usize>,
    /// Where its packets start.
    pub data_start: usize,
    /// The segments between SOT and SOD.
    pub header: Header,
}

/// Every header of a codestream.
#[derive(Clone, Debug, PartialEq)]
pub struct Codestream {
    /// SIZ.
    pub size: ImageSize,
    /// The main header's COD.
    pub coding: Coding,
    /// The main header's QCD.
    pub quantisation: Quantisation,
    /// The main header after SIZ.
    pub main: Header,
    /// In the codestream's order.
    pub tile_parts: Vec<TilePart>,
    /// The bytes from SOC to EOC, both included. Any after them are no part of it.
    pub len: usize,
}

fn malformed(reason: impl Into<String>) -> Error {
    Error::Syntax(reason.into())
}

impl From<bytes::TryGetError> for Error {
    fn from(_: bytes::TryGetError) -> Self {
        malformed("it is cut short")
    }
}

impl Codestream {
    /// Reads the codestream that starts at `bytes[0]`. It does not look into packets.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if !bytes.starts_with(&[0xFF, 0x4F, 0xFF, 0x51]) {
            return Err(malformed("it does not start with SOC and SIZ"));
        }
        let mut reader = Reader { bytes, position: 2 };
        let size = reader.segment(|_, body| ImageSize::parse(body))?.1;
        let main = reader.header(Marker::SOT, &size)?;
        let (Some(coding), Some(quantisation)) = (main.coding.clone(), main.quantisation.clone()) else {
            return Err(malformed("the main header lacks COD or QCD"));
        };
        let mut tile_parts = Vec::new();
        while reader.peek()? == Marker::SOT {
            tile_parts.push(reader.tile_part(&size)?);
        }
        if reader.peek()? != Marker::EOC {
            return Err(malformed(format!("byte {} starts neither a tile-part nor EOC", reader.position)));
        }
        Ok(Self { size, coding, quantisation, main, tile_parts, len: reader.position + 2 })
    }

    /// The main header, then each tile-part's.
    pub fn headers(&self) -> impl Iterator<Item = &Header> {
        [&self.main].into_iter().chain(self.tile_parts.iter().map(|part| &part.header))
    }

    /// Whether every component of every tile uses the 5/3 wavelet, as lossless coding must.
    pub fn is_reversible(&self) -> bool {
        self.headers().all(|header| {
            let own = header.component_coding.iter().map(|(_, coding)| coding);
            header.coding.iter().map(|coding| &coding.components).chain(own).all(|coding| coding.reversible)
        })
    }
}

struct Reader<'a> {
    bytes: &'a [u8],
    /// At most `bytes.len()`.
    position: usize,
}

impl Reader<'_> {
    fn peek(&self) -> Result<Marker> {
        Ok(Marker((&self.bytes[self.position..]).try_get_u16()?))
    }

    /// Hands the next segment's parameters to `parse`, which must read them all.
    fn segment<T>(
        &mut self,
        parse: impl FnOnce(Marker, &mut &[u8]) -> Result<T>,
    ) -> Result<((Marker, Range<usize>), T)> {
        let (start, marker) = (self.position, self.peek()?);
        let len = usize::from((&self.bytes[start + 2..]).try_get_u16()?);
        if marker.0 < Marker::CAP.0 || marker.0 > Marker::SOT.0 || len < 2 {
            return Err(malformed(format!("byte {start} does not start a marker segment")));
        }
        let range = start + 4..start + 2 + len;
        let mut body = self.bytes.get(range.clone()).ok_or_else(|| malformed("it is cut short"))?;
        self.position = range.end;
        match parse(marker, &mut body) {
            Ok(value) if body.is_empty() => Ok(((marker, range), value)),
            Ok(_) => Err(malformed(format!("{marker} at byte {start} is longer than its fields"))),
            Err(Error::Syntax(reason)) => Err(malformed(format!("{marker} at byte {start}: {reason}"))),
            Err(other) => Err(other),
        }
    }

    /// Reads segments up to the marker `end`.
    fn header(&mut self, end: Marker, size: &ImageSize) -> Result<Header> {
        let mut header = Header::default();
        while self.peek()? != end {
            let (segment, ()) = self.segment(|marker, body| header.add(marker, body, size))?;
            header.segments.push(segment);
        }
        Ok(header)
    }

    fn tile_part(&mut self, size: &ImageSize) -> Result<TilePart> {
        let start = self.position;
        let (_, (tile, len, index, count)) = self.segment(|_, sot| {
            Ok((sot.try_get_u16()?, sot.try_get_u32()? as usize, sot.try_get_u8()?, sot.try_get_u8()?))
        })?;
        let header = self.header(Marker::SOD, size)?;
        // A length of 0 means "up to EOC".
        let end = if len == 0 { self.bytes.len() - 2 } else { start + len };
        let data_start = self.position + 2;
        if end > self.bytes.len() {
            return Err(malformed(format!("it is cut short in the tile-part at byte {start}")));
        }
        if end < data_start || u64::from(tile) >= size.tiles() {
            return Err(malformed(format!("the tile-part at byte {start} has an impossible length or tile")));
        }
        self.position = end;
        Ok(TilePart { tile, index, count, range: start..end, data_start, header })
    }
}

impl Header {
    /// Whether it has a segment with this marker.
    pub fn has(&self, marker: Marker) -> bool {
        self.segments.iter().any(|(found, _)| *found == marker)
    }

    fn add(&mut self, marker: Marker, body: &mut &[u8], size: &ImageSize) -> Result<()> {
        match marker {
            Marker::SIZ | Marker::SOT => return Err(malformed("it is out of place")),
            Marker::CAP => self.capabilities = Some(Capabilities::parse(body)?),
            Marker::COD => self.coding = Some(Coding::parse(body)?),
            Marker::COC => {
                let (component, style) = (size.read_component(body)?, body.try_get_u8()?);
                self.component_coding.push((component, ComponentCoding::parse(body, style)?));
            }
            Marker::QCD => self.quantisation = Some(Quantisation::parse(body)?),
            Marker::QCC => {
                self.component_quantisation.push((size.read_component(body)?, Quantisation::parse(body)?));
            }
            Marker::RGN => {
                let (component, _style) = (size.read_component(body)?, body.try_get_u8()?);
                self.regions.push((component, body.try_get_u8()?));
            }
            Marker::POC => {
                while !body.is_empty() {
                    self.progression_changes.push(ProgressionChange::parse(body, size)?);
                }
            }
            Marker::TLM => lengths::read_tlm(body, &mut self.tile_part_lengths)?,
            Marker::PLT => lengths::read_plt(body, &mut self.packet_lengths)?,
            Marker::COM => {
                const LATIN_TEXT: u16 = 1;
                let (kind, text) = (body.try_get_u16()?, std::mem::take(body));
                self.comments
                    .extend((kind == LATIN_TEXT).then(|| text.iter().map(|&b| char::from(b)).collect()));
            }
            _ => *body = &[],
        }
        Ok(())
    }
}
