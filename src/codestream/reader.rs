//! From a codestream's headers to the contents of its tiles, within fixed limits on time and memory.

use std::ops::Range;

use bytes::Buf;

use super::{
    contents::{Extent, TileBytes, TileContents},
    error::{Error, Result},
    geometry::TileGeometry,
    headers::{Codestream, Header},
    marker::Marker,
    packet::{order::order, read::HeaderReader},
    parameters::TileParameters,
    size::{ImageSize, Rsiz},
};

/// The most sub-bands, code-blocks and packets together, which bounds memory. A 16K picture with four
/// components in blocks of 16x16 has half as many.
const MAX_PARTS: u64 = 1 << 23;
/// The most that headers may come to a block, or POC to a precinct, which bounds time. It allows 32
/// layers of the most blocks.
const MAX_STEPS: u64 = 32 * MAX_PARTS;

/// Reads the packets of codestreams. Keep one for a run of frames: it divides a tile again only if
/// its parameters have changed, and it reuses its memory.
#[derive(Debug, Default)]
pub struct PacketReader {
    /// That of the codestream which `tiles` were divided for.
    size: Option<ImageSize>,
    tiles: Vec<TileContents>,
    headers: HeaderReader,
}

/// The headers and packets of one tile, gathered from its tile-parts.
#[derive(Clone, Default)]
struct TileSource<'a> {
    headers: Vec<&'a Header>,
    parts: Vec<Range<usize>>,
    packed_headers: Option<Vec<u8>>,
}

impl PacketReader {
    /// Reads every tile, in raster order. `codestream` was parsed from `bytes`.
    pub fn read(&mut self, codestream: &Codestream, bytes: &[u8], extent: Extent) -> Result<&[TileContents]> {
        let size = &codestream.size;
        if Rsiz(size.rsiz).has_extensions() {
            return Err(Error::Unsupported("the extensions of Part 2"));
        }
        let (defaults, sources) = (TileParameters::new(codestream)?, gather(codestream, bytes)?);
        // The tiles are kept only after a whole reading, so those of two codestreams never add up.
        if self.size.take().as_ref() != Some(size) {
            self.tiles.clear();
        }
        self.tiles.resize_with(sources.len(), TileContents::default);
        let mut spent = [0; 2];
        for ((tile, source), contents) in (0..=u16::MAX).zip(&sources).zip(&mut self.tiles) {
            // Only the first tile-part can override parameters, but any can add to the tile's POC.
            let mut parameters = source
                .headers
                .iter()
                .take(1)
                .copied()
                .try_fold(defaults.clone(), TileParameters::overridden)?;
            let changes = source.headers.iter().flat_map(|header| header.progression_changes.clone());
            if source.headers.iter().any(|header| header.has(Marker::POC)) {
                parameters.progression_changes = changes.collect();
            }
            parameters.check()?;
            let codings: Vec<_> = parameters.codings().collect();
            let counts @ [precincts, _] = TileGeometry::count(size, tile, &codings);
            spend(&mut spent, &parameters, counts)?;
            // Every packet takes a byte at least, so most false claims are found before they cost anything.
            if precincts * u64::from(parameters.layers) > bytes.len() as u64 {
                return Err(Error::CutShort);
            }
            if !parameters.divides_like(&contents.parameters) {
                let TileParameters { layers, progression, ref progression_changes, .. } = parameters;
                *contents = TileContents::default();
                contents.geometry = TileGeometry::new(size, tile, &codings);
                contents.order =
                    order(&contents.geometry.precincts, layers, progression, progression_changes);
            }
            contents.parameters = parameters;
            let (parts, packed_headers) = (&source.parts, source.packed_headers.as_deref());
            contents.read(
                TileBytes { tile, codestream: bytes, parts, packed_headers },
                extent,
                &mut self.headers,
            )?;
        }
        self.size = Some(size.clone());
        Ok(&self.tiles)
    }
}

/// Adds one tile to the parts and steps that are `spent`, before any memory is taken for it.
fn spend(spent: &mut [u64; 2], parameters: &TileParameters, [precincts, others]: [u64; 2]) -> Result<()> {
    let (layers, changes) = (u64::from(parameters.layers), parameters.progression_changes.len() as u64);
    let steps: usize = parameters.components.iter().map(|each| each.quantisation.steps.len()).sum();
    // Capping the factors keeps the products within 64 bits, and a capped one is over the limit itself.
    let (precincts, others) = (precincts.min(MAX_PARTS + 1), others.min(MAX_PARTS + 1));
    spent[0] += precincts * layers + others + changes + steps as u64;
    spent[1] += others * layers + precincts * changes;
    match *spent {
        [..=MAX_PARTS, ..=MAX_STEPS] => Ok(()),
        _ => Err(Error::Unsupported("so many code-blocks, precincts and layers")),
    }
}

fn gather<'a>(codestream: &'a Codestream, bytes: &[u8]) -> Result<Vec<TileSource<'a>>> {
    let tiles = codestream.size.tiles();
    let tiles = u16::try_from(tiles).map_err(|_| Error::field("the number of tiles", tiles))?;
    // A tile that is too small to have a sample has no packets, and some encoders give it no tile-part.
    let mut sources = vec![TileSource::default(); tiles.into()];
    let in_main = packed_headers(&codestream.main, Marker::PPM, bytes)?;
    let mut in_main = in_main.as_deref();
    for part in &codestream.tile_parts {
        let source = sources.get_mut(usize::from(part.tile)).ok_or(Error::field("Isot", part.tile))?;
        source.headers.push(&part.header);
        source.parts.push(part.data_start..part.range.end);
        if let Some(rest) = &mut in_main {
            let length = rest.try_get_u32()? as usize;
            source
                .packed_headers
                .get_or_insert_default()
                .extend(rest.split_off(..length).ok_or(Error::CutShort)?);
        } else if let Some(own) = packed_headers(&part.header, Marker::PPT, bytes)? {
            source.packed_headers.get_or_insert_default().extend(own);
        }
    }
    Ok(sources)
}

/// Joins a header's PPM or PPT segments, each of which starts with its place among them (A.7.4, A.7.5).
fn packed_headers(header: &Header, marker: Marker, bytes: &[u8]) -> Result<Option<Vec<u8>>> {
    let segments = header.segments.iter().filter(|(found, _)| *found == marker);
    let segments = segments.map(|(_, range)| bytes.get(range.clone())?.split_first());
    let mut segments: Vec<_> = segments.collect::<Option<_>>().ok_or(Error::CutShort)?;
    segments.sort_by_key(|(place, _)| **place);
    Ok(header.has(marker).then(|| segments.into_iter().flat_map(|(_, body)| body).copied().collect()))
}
