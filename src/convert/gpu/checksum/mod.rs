//! The checksums of frames in a GPU's memory (cuda/checksum/). See [`picture::checksum`](crate::picture::checksum).
//!
//! A CRC is linear: each byte adds its value times x^8 for every byte after it, modulo the polynomial. So
//! threads can sum any bytes in any order, given the right powers of x, which are worked out here.

mod arguments;

use self::arguments::{CHECKSUM_ROWS, CHECKSUM_THREADS, ChecksumArgs, POLYNOMIAL, STEP_ENTRIES};
use super::arguments::{FrameRows, PlaneShape};
use crate::{
    convert::constants::GROUP,
    error::Result,
    gpu::{Buffer, Module, Stream, View, module},
    picture::Format,
};

static MODULE: Module = module!("checksum");

/// The polynomial 1.
const ONE: u32 = 1 << 31;

/// Sums batches of frames on one stream.
#[derive(Default)]
pub(crate) struct Checksummer {
    /// The format that `tables` are for.
    format: Option<Format>,
    /// For each component, the three tables of [`ChecksumArgs`], end to end.
    tables: Vec<Buffer<u32>>,
    checksums: Buffer<u32>,
    count: usize,
}

impl Checksummer {
    /// Queues the work for planar frames with `sample_bytes` in a sample. The bits of `flip` are flipped in
    /// each sample first.
    pub fn queue(
        &mut self,
        stream: &mut Stream,
        format: &Format,
        frames: View<FrameRows>,
        sample_bytes: u32,
        flip: u32,
    ) -> Result<()> {
        if self.format != Some(*format) {
            stream.wait()?;
            let buffers = (0..format.components()).map(|index| stream.buffer_with(&tables(format, index)));
            (self.tables, self.format) = (buffers.collect::<Result<_>>()?, Some(*format));
        }
        self.count = frames.len();
        stream.reserve_table(&mut self.checksums, self.count)?;
        // The CRC of as many zeros holds all that the standard's first and last inversions add.
        let of_zeros = !multiply(!0, past_bytes(format.samples() as i64 * summed_bytes(format)));
        stream.write(self.checksums.view(), &vec![of_zeros; self.count])?;
        for (component, tables) in self.tables.iter().enumerate() {
            let (width, height) = format.component_size(component);
            let (groups, bands) = (width.div_ceil(GROUP), height.div_ceil(CHECKSUM_ROWS));
            let (width, height) = (width as u32, height as u32);
            let arguments = ChecksumArgs {
                frames: frames.pointer(),
                checksums: self.checksums.pointer(),
                steps: tables.pointer(),
                to_row_start: tables.slice(STEP_ENTRIES..).pointer(),
                to_frame_end: tables.slice(STEP_ENTRIES + groups..).pointer(),
                shape: PlaneShape { width, height, depth: format.depth, sample_bytes },
                component: component as u32,
                flip,
            };
            let grid = [groups.div_ceil(CHECKSUM_THREADS), bands, self.count];
            stream.launch(&MODULE, "checksum", grid, CHECKSUM_THREADS, &arguments)?;
        }
        Ok(())
    }

    /// Waits for the checksums of the frames that were queued last. There are none if none were.
    pub fn results(&mut self, stream: &mut Stream) -> Result<Vec<u32>> {
        let mut checksums = vec![0u32; std::mem::take(&mut self.count)];
        if !checksums.is_empty() {
            stream
                .download(&mut [(self.checksums.view().cast(), bytemuck::cast_slice_mut(&mut checksums))])?;
        }
        Ok(checksums)
    }
}

/// The bytes that a sample has in the checksum.
fn summed_bytes(format: &Format) -> i64 {
    format.depth.div_ceil(8).into()
}

fn tables(format: &Format, component: usize) -> Vec<u32> {
    let ((width, height), bytes) = (format.component_size(component), summed_bytes(format));
    let row_bytes = width as i64 * bytes;
    let steps = (0..8).flat_map(|byte| {
        let factor = past_bytes(row_bytes - byte / 4 * 4);
        (0..256).map(move |value| multiply(value << (byte % 4 * 8), factor))
    });
    let one_group_back = past_bytes(-(GROUP as i64) * bytes);
    let to_row_start = std::iter::successors(Some(ONE), |&factor| Some(multiply(factor, one_group_back)));
    let later = (component + 1..format.components()).map(|later| format.component_size(later));
    let later: usize = later.map(|(width, height)| width * height).sum();
    let to_frame_end = (1..=height.div_ceil(CHECKSUM_ROWS)).map(|bands| {
        past_bytes((later + height.saturating_sub(bands * CHECKSUM_ROWS) * width) as i64 * bytes)
    });
    steps.chain(to_row_start.take(width.div_ceil(GROUP))).chain(to_frame_end).collect()
}

/// The factor that moves a register past so many bytes, or back: x^(8 * bytes).
fn past_bytes(bytes: i64) -> u32 {
    // The polynomial is primitive, so the powers of x repeat after 2^32 - 1.
    let exponent = (8 * bytes).rem_euclid(u32::MAX.into());
    (0..32).rev().fold(ONE, |power, bit| multiply(multiply(power, power), ONE >> (exponent >> bit & 1)))
}

/// The product modulo the polynomial.
fn multiply(a: u32, b: u32) -> u32 {
    // Horner's rule, from the highest power of `a` down.
    (0..32).fold(0, |product, bit| (product >> 1) ^ ((product & 1) * POLYNOMIAL) ^ ((a >> bit & 1) * b))
}
