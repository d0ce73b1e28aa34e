//! A frame's code-blocks, as the kernels' records and the bytes that go with them.

use std::ops::Range;

use super::{
    arguments::{
        EbcotBlock, EbcotWarp, GROUP_COLUMNS, HtBlock, RUN_COLUMNS, Rows, STYLE_CAUSAL, STYLE_RESET,
        STYLE_SEGMENTATION, Segment, Target, WORD_BYTES,
    },
    words::Words,
};
use crate::{
    codestream::{BlockContents, Chunk, ComponentCoding, Orientation, SubBand, TileContents},
    gpu::WARP,
};

/// OpenJPEG's limit. With a sign and a bit for the middle of a step, they fill a word.
const MOST_PLANES: u32 = 30;
/// The styles that the plain Part 1 kernel does not have.
const STYLES: u8 = ComponentCoding::BYPASS
    | ComponentCoding::TERMINATE_EACH_PASS
    | STYLE_RESET
    | STYLE_CAUSAL
    | STYLE_SEGMENTATION;

/// What the blocks of one band have in common.
pub(super) struct Band {
    rows: Rows,
    half_step: f32,
    planes: u32,
    orientation: Orientation,
    style: u8,
}

impl Band {
    pub fn new(tile: &TileContents, band: &SubBand, rows: Rows) -> Self {
        let (parameters, orientation) = (&tile.parameters, band.orientation);
        let coding = &parameters.components[band.component].coding;
        // The 9/7 filters put the band's gain back (cuda/decode/filters.cuh).
        let half_step = parameters.step_size(band) as f32 / (2 << orientation.gain_bits()) as f32;
        let half_step = if coding.reversible { 0.0 } else { half_step };
        Self { rows, half_step, planes: parameters.planes(band), orientation, style: coding.block_style }
    }
}

#[derive(Default)]
pub(super) struct Blocks {
    pub segments: Vec<Segment>,
    pub ebcot: Vec<EbcotBlock>,
    pub ebcot_warps: Vec<EbcotWarp>,
    pub ht: Vec<HtBlock>,
    pub empty: Vec<Target>,
    pub has_styles: bool,
    pub has_refinement: bool,
    /// The length of the bytes that the kernels read. In them, each segment is in one piece.
    pub byte_count: usize,
    /// Runs of the codestream, each with its place in those bytes.
    runs: Vec<(Range<usize>, usize)>,
}

impl Blocks {
    /// Keeps the lists' memory.
    pub fn clear(&mut self) {
        self.segments.clear();
        self.ebcot.clear();
        self.ebcot_warps.clear();
        self.ht.clear();
        self.empty.clear();
        self.runs.clear();
        (self.has_styles, self.has_refinement, self.byte_count) = (false, false, 0);
    }

    /// `None` if the kernels do not take the block.
    pub fn add(&mut self, tile: &TileContents, index: usize, band: &Band, scratch: &mut Words) -> Option<()> {
        let (area, contents) = (&tile.geometry.blocks[index].area, tile.blocks[index]);
        let target = Target {
            first_word: band.rows.seen_from([area.x.start, area.y.start]).origin,
            stride: band.rows.stride,
            width: area.x.len() as u16,
            height: area.y.len() as u16,
            half_step: band.half_step,
        };
        if contents.passes == 0 {
            self.empty.push(target);
            return Some(());
        }
        let planes = band.planes.saturating_sub(contents.zero_planes.into());
        let planes = (1..=MOST_PLANES).contains(&planes).then_some(planes as u8)?;
        if band.style & ComponentCoding::HT != 0 {
            return self.add_ht(target, band, planes, contents, tile.chunks(index), scratch);
        }
        let passes = contents.passes.min(3 * u16::from(planes) - 2) as u8;
        let (first_segment, orientation) = (self.segments.len() as u32, band.orientation as u8);
        self.ebcot.push(EbcotBlock { target, first_segment, passes, planes, orientation, style: band.style });
        self.has_styles |= band.style & STYLES != 0;
        let mut done = 0;
        for chunk in tile.chunks(index) {
            if chunk.starts_segment {
                let is_raw = ComponentCoding::is_raw_pass(band.style, done).into();
                let start = self.byte_count as u32;
                self.segments.push(Segment { start, length: 0, first_word: 0, passes: 0, is_raw });
            }
            let segment = self.segments.last_mut()?;
            segment.length += chunk.bytes.len() as u32;
            segment.passes += chunk.passes;
            done += chunk.passes;
            self.append(chunk);
        }
        Some(())
    }

    /// OpenJPEG reads a cleanup pass and the refinement that comes in the same packet. Anything else it
    /// refuses or warns of.
    fn add_ht<'a>(
        &mut self,
        target: Target,
        band: &Band,
        planes: u8,
        contents: BlockContents,
        mut chunks: impl Iterator<Item = &'a Chunk>,
        scratch: &mut Words,
    ) -> Option<()> {
        let (cleanup, refinement) = (chunks.next()?, chunks.next());
        let (passes, refinement_length) = (contents.passes, refinement.map_or(0, |chunk| chunk.bytes.len()));
        let is_taken = band.style & !STYLE_CAUSAL == ComponentCoding::HT
            && band.planes <= MOST_PLANES
            && (cleanup.passes == 1 && cleanup.bytes.len() >= 2)
            && refinement.is_none_or(|chunk| chunk.bytes.start == cleanup.bytes.end)
            && chunks.next().is_none()
            && (passes == 1 || (planes > 1 && refinement_length > 0));
        is_taken.then_some(())?;
        let cleanup_end = (self.byte_count + cleanup.bytes.len()).next_multiple_of(size_of::<u32>());
        self.byte_count = cleanup_end - cleanup.bytes.len();
        [cleanup].into_iter().chain(refinement).for_each(|chunk| self.append(chunk));
        // cuda/decode/ht_block.cuh has the layout.
        let (width, height) = (usize::from(target.width), usize::from(target.height));
        let rows = height.div_ceil(2) + if passes > 1 { height.div_ceil(4) } else { 0 };
        self.has_refinement |= passes > 1;
        self.ht.push(HtBlock {
            target,
            first_word: scratch.take(rows * width.next_multiple_of(RUN_COLUMNS) / 4, 8),
            cleanup_end: cleanup_end as u32,
            cleanup_length: cleanup.bytes.len().try_into().ok()?,
            refinement_length: refinement_length.try_into().ok()?,
            passes: passes as u8,
            planes,
            most_bits: contents.zero_planes + 2,
            style: band.style,
        });
        Some(())
    }

    fn append(&mut self, chunk: &Chunk) {
        match self.runs.last_mut() {
            Some((run, place)) if run.end == chunk.bytes.start && *place + run.len() == self.byte_count => {
                run.end = chunk.bytes.end;
            }
            _ => self.runs.push((chunk.bytes.clone(), self.byte_count)),
        }
        self.byte_count += chunk.bytes.len();
    }

    /// Puts blocks that take a like time into one warp, the slowest first, and gives them memory.
    pub fn arrange(&mut self, scratch: &mut Words) {
        let segments = &mut self.segments;
        for segment in segments.iter_mut() {
            segment.first_word = scratch.take((segment.length as usize).div_ceil(WORD_BYTES) + 1, 1);
        }
        let planes_begun = |block: &EbcotBlock| usize::from(block.passes + 4) / 3;
        // Lengths that differ by a few bytes need not be told apart, and a short key sorts fastest.
        let length_class = |length: u32| (length / 8).min(0x7FF) as u16;
        radsort::sort_by_cached_key(&mut self.ebcot, |block| {
            !((planes_begun(block) as u16) << 11
                | length_class(segments[block.first_segment as usize].length))
        });
        radsort::sort_by_cached_key(&mut self.ht, |block| {
            !(block.target.width.ilog2() << 11 | u32::from(length_class(block.cleanup_length.into()))) as u16
        });
        // cuda/decode/ebcot_state.cuh has the layout.
        let warps = self.ebcot.chunks(WARP).map(|blocks| {
            let most = |size: &dyn Fn(&EbcotBlock) -> usize| blocks.iter().map(size).max().unwrap_or(0);
            let across = most(&|block| block.target.width.into()).div_ceil(GROUP_COLUMNS);
            let stripes = most(&|block| block.target.height.into()).div_ceil(4);
            let words = across * (4 * (stripes + 2) + (4 + most(&planes_begun)) * stripes);
            let first_word = scratch.take(WARP * words, WARP);
            EbcotWarp { first_word, groups_across: across as u32, stripes: stripes as u32 }
        });
        self.ebcot_warps.extend(warps);
    }

    /// Fills the first [`Blocks::byte_count`] of `bytes`.
    pub fn gather(&self, codestream: &[u8], bytes: &mut [u8]) {
        for (run, place) in &self.runs {
            bytes[*place..][..run.len()].copy_from_slice(&codestream[run.clone()]);
        }
    }
}
