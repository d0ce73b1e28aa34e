//! The kernels of cuda/decode/, and their grids.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    arguments::{ASSEMBLY_PARTS, BlockArgs, FrameRecord, STRIP_COLUMNS, Synthesis, THREADS, WaveletArgs},
    blocks::Blocks,
    plan::FramePlan,
};
use crate::{
    encode::backend::StageTimer,
    error::Result,
    gpu::{Module, Stream, View, WARP, module},
};

pub(super) static MODULE: Module = module!("decode");

const BLOCK_WARPS: usize = THREADS / WARP;
/// CUDA's limit on the rows of a grid.
const MOST_GRID_ROWS: usize = 65535;
/// A warp of the wavelet kernel reads four pairs of rows beyond its own, so its strip should be tall. But
/// a launch needs about so many warps to fill a large GPU, and gets short strips if it has fewer.
const TALL_STRIP_PAIRS: usize = 32;
const SHORT_STRIP_PAIRS: usize = 8;
const BUSY_WARPS: usize = 3000;

/// The name of a stage, its kernel and its grid.
type Stage = (&'static str, &'static str, [usize; 3]);

/// The frames of one launch.
pub(super) struct Grids<'a>(pub Vec<&'a FramePlan>);

impl Grids<'_> {
    fn most(&self, count: fn(&Blocks) -> usize) -> usize {
        self.0.iter().map(|plan| count(&plan.blocks)).max().unwrap_or(0)
    }

    fn lane_for_each(&self, count: fn(&Blocks) -> usize) -> [usize; 3] {
        [self.0.len(), self.most(count).div_ceil(THREADS), 1]
    }

    fn warp_for_each(&self, count: fn(&Blocks) -> usize) -> [usize; 3] {
        [self.most(count).div_ceil(BLOCK_WARPS), self.0.len(), 1]
    }

    /// From the segments' bytes to the scratch words. A lane decodes a whole block, so these need many frames.
    pub fn serial_stages(&self) -> [Stage; 4] {
        let has_styles = self.0.iter().any(|plan| plan.blocks.has_styles);
        let ebcot = if has_styles { "decode_ebcot_with_styles" } else { "decode_ebcot" };
        let refined = |blocks: &Blocks| if blocks.has_refinement { blocks.ht.len() } else { 0 };
        [
            ("unstuff", "decode_unstuff", self.warp_for_each(|blocks| blocks.segments.len())),
            ("Part 1 blocks", ebcot, self.lane_for_each(|blocks| blocks.ebcot.len())),
            ("HT quads", "decode_ht_quads", self.lane_for_each(|blocks| blocks.ht.len())),
            ("HT refinement", "decode_ht_refine", self.lane_for_each(refined)),
        ]
    }

    /// From the scratch words to the coefficients.
    pub fn coefficient_stages(&self) -> [Stage; 3] {
        let assembly = [self.most(|blocks| blocks.ebcot_warps.len()), self.0.len(), ASSEMBLY_PARTS];
        [
            ("bit-planes to coefficients", "decode_assemble", assembly),
            ("HT magnitudes", "decode_ht_samples", self.warp_for_each(|blocks| blocks.ht.len())),
            ("empty blocks", "decode_clear", self.warp_for_each(|blocks| blocks.empty.len())),
        ]
    }

    /// Each wavelet kernel with its levels, in the order of the launches. A grid is as wide as its largest
    /// level needs, so levels share one only if they are of a like size.
    pub fn wavelet_launches(&self) -> Vec<(&'static str, Vec<Synthesis>)> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (frame, plan) in (0..).zip(&self.0) {
            for level in &plan.levels {
                let size = strip_count(&level.record, TALL_STRIP_PAIRS).ilog(64);
                let group = groups.entry((Reverse(level.remaining), level.kernel, size)).or_default();
                group.push(Synthesis { frame, ..level.record });
            }
        }
        let launches = groups.iter().flat_map(|(&(_, kernel, _), levels)| {
            levels.chunks(MOST_GRID_ROWS).map(move |levels| (kernel, levels.to_vec()))
        });
        launches.collect()
    }
}

pub(super) fn run_stages(
    stream: &mut Stream,
    stages: &[Stage],
    arguments: &BlockArgs,
    timer: &mut StageTimer,
) -> Result<()> {
    for &(stage, kernel, grid) in stages.iter().filter(|(.., grid)| !grid.contains(&0)) {
        stream.launch(&MODULE, kernel, grid, THREADS, arguments)?;
        lap(stream, timer, stage)?;
    }
    Ok(())
}

/// `on_gpu` starts with a copy of `levels`.
pub(super) fn synthesise(
    stream: &mut Stream,
    kernel: &str,
    levels: &[Synthesis],
    on_gpu: View<Synthesis>,
    frames: View<FrameRecord>,
) -> Result<()> {
    let warps = |pairs| levels.iter().map(move |level| strip_count(level, pairs));
    let is_busy = warps(TALL_STRIP_PAIRS).sum::<usize>() >= BUSY_WARPS;
    let pairs = if is_busy { TALL_STRIP_PAIRS } else { SHORT_STRIP_PAIRS };
    let arguments = WaveletArgs {
        frames: frames.pointer(),
        levels: on_gpu.pointer(),
        strip_pairs: pairs as u32,
        padding: 0,
    };
    let grid = [warps(pairs).max().unwrap_or(0).div_ceil(BLOCK_WARPS), levels.len(), 1];
    stream.launch(&MODULE, kernel, grid, THREADS, &arguments)
}

fn strip_count(level: &Synthesis, pairs: usize) -> usize {
    (level.x[1] as usize).div_ceil(STRIP_COLUMNS) * (level.y[1] as usize).div_ceil(2 * pairs)
}

/// While profiling, waits for the stream and charges the time to `stage`.
pub(super) fn lap(stream: &mut Stream, timer: &mut StageTimer, stage: &'static str) -> Result<()> {
    if timer.is_running() {
        stream.wait()?;
        timer.lap(stage);
    }
    Ok(())
}
