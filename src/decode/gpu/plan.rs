//! All that the kernels need to know of one frame, made on the host from its packets.

use std::num::NonZero;

use bytemuck::{Zeroable, cast_slice};

use super::{
    arguments::{FrameRecord, Rows},
    blocks::{Band, Blocks},
    levels::{Level, add_levels},
    words::Words,
};
use crate::{
    codestream::{ComponentCoding, Extent, Marker, PacketReader, TileContents},
    decode::{
        options::DecoderOptions,
        request::{Request, component_span},
    },
    gpu::View,
};

/// Each table and each array of words starts on a line of the GPU's cache.
const ALIGNMENT: usize = 128;

/// The marker segments that leave a codestream to the kernels. Only OpenJPEG has a region of interest,
/// and it warns of a marker that it does not know.
const PLAIN_MARKERS: [Marker; 14] = [
    Marker::CAP,
    Marker::CPF,
    Marker::COD,
    Marker::COC,
    Marker::QCD,
    Marker::QCC,
    Marker::POC,
    Marker::TLM,
    Marker::PLM,
    Marker::PLT,
    Marker::PPM,
    Marker::PPT,
    Marker::CRG,
    Marker::COM,
];

#[derive(Default)]
pub(super) struct FramePlan {
    pub blocks: Blocks,
    pub levels: Vec<Level>,
    scratch: Words,
    coefficients: Words,
}

impl FramePlan {
    /// `None` leaves the codestream to OpenJPEG. That is so for any that is damaged, so that each back
    /// end says the same of it.
    ///
    /// `blocks` only lends its memory.
    pub fn new(
        request: &Request,
        options: &DecoderOptions,
        reader: &mut PacketReader,
        mut blocks: Blocks,
    ) -> Option<Self> {
        let Request { bytes, headers, format, .. } = request;
        (request.widening() == 0 && headers.check_lengths().is_ok()).then_some(())?;
        let mut segments = headers.headers().flat_map(|header| &header.segments);
        segments.all(|(marker, _)| PLAIN_MARKERS.contains(marker)).then_some(())?;
        let extent = Extent { reduce: options.reduce, layers: options.layers.map_or(u16::MAX, NonZero::get) };
        let tiles = reader.read(headers, bytes, extent).ok()?;
        let mut before = 0;
        let planes = (0..format.components()).map(|component| {
            let [corner, _] = component_span(&headers.size, component, options.reduce);
            let (width, height) = format.component_size(component);
            let rows = Rows::starting_at(before as u32, width as u32, corner);
            before += width * height;
            rows
        });
        let planes: Vec<_> = planes.collect();
        blocks.clear();
        let mut plan = Self { blocks, ..Self::default() };
        for tile in tiles {
            is_taken(tile).then_some(())?;
            let bands = plan.add_blocks(tile)?;
            add_levels(&mut plan.levels, tile, options.reduce, &bands, &planes, &mut plan.coefficients);
        }
        plan.blocks.arrange(&mut plan.scratch);
        u32::try_from(plan.scratch.count.max(plan.coefficients.count).max(plan.blocks.byte_count))
            .is_ok()
            .then_some(plan)
    }

    /// Returns the rows of each band. One with no passes, as those that are left out are, gets no memory.
    fn add_blocks(&mut self, tile: &TileContents) -> Option<Vec<Rows>> {
        let geometry = &tile.geometry;
        let mut rows = vec![Rows::default(); geometry.bands.len()];
        let mut bands: Vec<Option<Band>> = geometry.bands.iter().map(|_| None).collect();
        for (block, _) in geometry.blocks.iter().zip(&tile.blocks).filter(|(_, contents)| contents.passes > 0)
        {
            let index = block.band as usize;
            bands[index].get_or_insert_with(|| {
                rows[index] = self.coefficients.take_band(&geometry.bands[index].area);
                Band::new(tile, &geometry.bands[index], rows[index])
            });
        }
        for (index, block) in geometry.blocks.iter().enumerate() {
            if let Some(band) = &bands[block.band as usize] {
                self.blocks.add(tile, index, band, &mut self.scratch)?;
            }
        }
        Some(rows)
    }

    /// The tables that come before the segments' bytes in the frame's input.
    fn tables(&self) -> [&[u8]; 5] {
        let Blocks { segments, ebcot, ebcot_warps, ht, empty, .. } = &self.blocks;
        [cast_slice(segments), cast_slice(ebcot), cast_slice(ebcot_warps), cast_slice(ht), cast_slice(empty)]
    }

    /// The bytes that are uploaded.
    pub fn input_bytes(&self) -> usize {
        let lengths = self.tables().map(<[u8]>::len).into_iter().chain([self.blocks.byte_count]);
        lengths.map(|length| length.next_multiple_of(ALIGNMENT)).sum()
    }

    pub fn scratch_bytes(&self) -> usize {
        (self.scratch.count * size_of::<u32>()).next_multiple_of(ALIGNMENT)
    }

    /// All that it takes on the GPU while its blocks are decoded.
    pub fn block_bytes(&self) -> usize {
        self.input_bytes() + self.scratch_bytes()
    }

    pub fn coefficient_bytes(&self) -> usize {
        (self.coefficients.count * size_of::<u32>()).next_multiple_of(ALIGNMENT)
    }

    pub fn write_input(&self, codestream: &[u8], mut input: &mut [u8]) {
        for table in self.tables() {
            input[..table.len()].copy_from_slice(table);
            input = &mut input[table.len().next_multiple_of(ALIGNMENT)..];
        }
        self.blocks.gather(codestream, input);
    }

    /// It has no coefficients and no samples yet.
    pub fn record(&self, request: &Request, [mut input, scratch, is_damaged]: [View<u8>; 3]) -> FrameRecord {
        let [segments, ebcot_blocks, ebcot_warps, ht_blocks, empty_blocks] = self.tables().map(|table| {
            let rest = input.slice(table.len().next_multiple_of(ALIGNMENT)..);
            std::mem::replace(&mut input, rest)
        });
        FrameRecord {
            bytes: input.pointer(),
            segments: segments.cast().pointer(),
            ebcot_blocks: ebcot_blocks.cast().pointer(),
            ebcot_warps: ebcot_warps.cast().pointer(),
            ht_blocks: ht_blocks.cast().pointer(),
            empty_blocks: empty_blocks.cast().pointer(),
            scratch: scratch.cast().pointer(),
            is_damaged: is_damaged.pointer(),
            segment_count: self.blocks.segments.len() as u32,
            ebcot_count: self.blocks.ebcot.len() as u32,
            ht_count: self.blocks.ht.len() as u32,
            empty_count: self.blocks.empty.len() as u32,
            depth: request.format.depth,
            is_signed: request.format.signed.into(),
            ..FrameRecord::zeroed()
        }
    }
}

/// The kernels do not check predictable termination, and they undo a colour transform with the last level
/// of all three components. Where POC leaves packets out, OpenJPEG has its own idea of the resolution,
/// and it warns of a packet that lacks SOP.
fn is_taken(tile: &TileContents) -> bool {
    let components = &tile.parameters.components;
    let kind = |index: usize| {
        components.get(index).map(|each| (each.size.subsampling, each.coding.levels, each.coding.reversible))
    };
    components.iter().all(|each| each.coding.block_style & ComponentCoding::PREDICTABLE_TERMINATION == 0)
        && (!tile.parameters.colour_transform || (kind(0) == kind(1) && kind(0) == kind(2)))
        && tile.has_every_packet()
        && !tile.lacks_sop
}
