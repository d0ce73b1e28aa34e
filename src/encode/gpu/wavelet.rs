//! Turns a batch's samples into wavelet coefficients (cuda/encode/wavelet.cu).

use super::{
    arguments::{WAVELET_THREADS, WaveletArgs},
    shared::{MODULE, Shared},
};
use crate::{
    codestream::Wavelet,
    convert::gpu::Batch,
    encode::{constants::STRIP_COLUMNS, plan::Decomposition},
    error::Result,
    gpu::{Stream, View, WARP},
};

/// Enough warps to fill a large GPU. A level with fewer is cut into shorter segments.
const BUSY_WARPS: usize = 4096;

pub(super) fn decompose(
    shared: &Shared,
    stream: &mut Stream,
    batch: &Batch,
    coefficients: View<u32>,
) -> Result<()> {
    let (plan, (frames, sample_bytes)) = (&*shared.plan, batch.samples());
    let filter = if plan.style.wavelet == Wavelet::Reversible { "wavelet53" } else { "wavelet97" };
    let suffix = if plan.style.levels == 0 { "_only" } else { "" };
    for (index, level) in plan.geometry.decompositions.iter().enumerate() {
        // One row of the grid takes the three components under a colour transform.
        let launches = match (index, plan.style.decorrelates) {
            (0, true) => [("colour", 0..1), ("single", 3..level.len())],
            (0, false) => [("single", 0..level.len()), ("", 0..0)],
            _ => [("band", 0..level.len()), ("", 0..0)],
        };
        for (reader, components) in launches.into_iter().filter(|launch| !launch.1.is_empty()) {
            let (grid, segment_rows) = wavelet_grid(&level[components.clone()], frames.len());
            let arguments = WaveletArgs {
                frames: frames.pointer(),
                coefficients: coefficients.slice(..frames.len() * plan.geometry.words).pointer(),
                frame_words: plan.geometry.words as u64,
                components: shared.tables.decompositions.view().part(index, level.len()).pointer(),
                first_component: components.start as u32,
                segment_rows,
                depth: plan.format.depth,
                sample_bytes,
            };
            stream.launch(
                &MODULE,
                &format!("{filter}_{reader}{suffix}"),
                grid,
                WAVELET_THREADS,
                &arguments,
            )?;
        }
    }
    Ok(())
}

/// The grid for one level of these components in some frames, and the output rows of each warp.
pub(super) fn wavelet_grid(components: &[Decomposition], frames: usize) -> ([usize; 3], u32) {
    let warps = |rows| components.iter().map(|shape| warps(shape, rows)).max().unwrap_or(0);
    let segment_rows = if warps(16) * components.len() * frames >= BUSY_WARPS { 16 } else { 8 };
    ([warps(segment_rows).div_ceil(WAVELET_THREADS / WARP), components.len(), frames], segment_rows)
}

/// The warps that `Strip` in cuda/encode/lifting.cuh divides a level among.
fn warps(shape: &Decomposition, segment_rows: u32) -> usize {
    let across = shape.width.div_ceil(shape.tile_width)
        * (shape.tile_width + shape.tile_width % 4).div_ceil(STRIP_COLUMNS);
    let down = shape.height.div_ceil(shape.tile_height) * shape.tile_height.div_ceil(2 * segment_rows);
    across as usize * down as usize
}
