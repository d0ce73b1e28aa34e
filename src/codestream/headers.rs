//! The headers of a codestream (ITU-T T.800 annex A, and T.814 for HT).

use std::{collections::BTreeMap, ops::Range};

use bytes::Buf;

use super::{
    coding::{Capabilities, Coding, ComponentCoding, ProgressionChange, Quantisation},
    error::{Error, Result},
    lengths,
    marker::Marker,
    size::ImageSize,
};

/// The marker segments of the main header or of one tile-part's.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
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
#[non_exhaustive]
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
#[non_exhaustive]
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

impl Codestream {
    /// Reads the codestream that starts at `bytes[0]`. It does not look into packets.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if !bytes.starts_with(&[0xFF, 0x4F, 0xFF, 0x51]) {
            return Err(Error::NoStart);
        }
        let mut reader = Reader { bytes, position: 2 };
        let size = reader.segment(|_, body| ImageSize::parse(body))?.1;
        let main = reader.header(Marker::SOT, &size)?;
        let (Some(coding), Some(quantisation)) = (main.coding.clone(), main.quantisation.clone()) else {
            return Err(Error::NoDefaults);
        };
        let mut tile_parts = Vec::new();
        while reader.peek()? == Marker::SOT {
            tile_parts.push(reader.tile_part(&size)?);
        }
        if reader.peek()? != Marker::EOC {
            return Err(Error::NoEnd { at: reader.position });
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

    /// Checks that every tile has all its parts, in order, and that TLM and PLT give true lengths.
    pub fn check_lengths(&self) -> Result<()> {
        let mut tiles = BTreeMap::new();
        for part in &self.tile_parts {
            let (seen, stated) = tiles.entry(part.tile).or_insert((0, 0));
            if u32::from(part.index) != *seen {
                return Err(Error::TilePartOrder { tile: part.tile, place: *seen, index: part.index });
            }
            (*seen, *stated) = (*seen + 1, u32::from(part.count).max(*stated));
            let listed = part.header.packet_lengths.iter().copied().fold(0, u64::saturating_add);
            let (actual, tile) = ((part.range.end - part.data_start) as u64, part.tile);
            if part.header.has(Marker::PLT) && listed != actual {
                return Err(Error::FalsePlt { tile, listed, actual });
            }
        }
        let whole = tiles.values().filter(|(seen, stated)| *stated == 0 || seen == stated).count() as u64;
        if whole != self.size.tiles() {
            return Err(Error::MissingTileParts { whole, tiles: self.size.tiles() });
        }
        let listed = &self.main.tile_part_lengths;
        let agrees = listed.len() == self.tile_parts.len()
            && listed.iter().zip(&self.tile_parts).enumerate().all(|(at, (&(tile, len), part))| {
                tile.map_or(at, usize::from) == usize::from(part.tile) && len as usize == part.range.len()
            });
        if self.main.has(Marker::TLM) && !agrees {
            return Err(Error::FalseTlm);
        }
        Ok(())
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
            return Err(Error::NoSegment { at: start });
        }
        let range = start + 4..start + 2 + len;
        let mut body = self.bytes.get(range.clone()).ok_or(Error::CutShort)?;
        self.position = range.end;
        parse(marker, &mut body)
            .and_then(
                |value| if body.is_empty() { Ok(((marker, range), value)) } else { Err(Error::LongSegment) },
            )
            .map_err(|cause| Error::InSegment { marker, at: start, cause: Box::new(cause) })
    }

    /// Reads segments up to the marker `end`.
    fn header(&mut self, end: Marker, size: &ImageSize) -> Result<Header> {
        let mut header = Header::default();
        while self.peek()? != end {
            // These reserved markers have no parameters, and a reader must pass over them (T.800 A.1.3).
            if (0xFF30..=0xFF3F).contains(&self.peek()?.0) {
                self.position += 2;
                continue;
            }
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
            return Err(Error::TilePartCutShort { at: start });
        }
        if end < data_start || u64::from(tile) >= size.tiles() {
            return Err(Error::ImpossibleTilePart { at: start });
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
            Marker::SIZ | Marker::SOT => return Err(Error::Misplaced),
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
                let (kind, text) = (body.try_get_u16()?, std::mem::take(body));
                self.comments.extend(
                    (kind == Marker::LATIN_TEXT).then(|| text.iter().map(|&b| char::from(b)).collect()),
                );
            }
            _ => *body = &[],
        }
        Ok(())
    }
}
