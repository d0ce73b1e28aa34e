//! A picture that codes much like a photograph.

use std::sync::LazyLock;

use super::{fill, hash, mix};
use crate::{ColourModel, Format};

/// The side of [`CLOUDS`].
const SIDE: usize = 256;

/// A seamless tile of values within about ±1, with more power at low frequencies.
static CLOUDS: LazyLock<Vec<f32>> = LazyLock::new(|| {
    let octave = |octave: usize, x: usize, y: usize| {
        let cell = 1 << octave;
        let corner = |x: usize, y: usize| signed(hash(1, octave, x % (SIDE / cell), y % (SIDE / cell)));
        blend(corner, x, y, octave) * (1.0 + octave as f32) / 12.0
    };
    (0..SIDE * SIDE).map(|at| (0..6).map(|index| octave(index, at % SIDE, at / SIDE)).sum()).collect()
});

/// The top bits of `word` as a value from -1 to 1.
#[inline(always)]
fn signed(word: u32) -> f32 {
    word as i32 as f32 / 2_147_483_648.0
}

/// Interpolates a grid whose points lie `1 << scale` apart.
#[inline(always)]
fn blend(grid: impl Fn(usize, usize) -> f32, x: usize, y: usize, scale: usize) -> f32 {
    let share = |at: usize| (at % (1 << scale)) as f32 / (1 << scale) as f32;
    let (column, row) = (x >> scale, y >> scale);
    let along = |row| grid(column, row) * (1.0 - share(x)) + grid(column + 1, row) * share(x);
    along(row) * (1.0 - share(y)) + along(row + 1) * share(y)
}

/// One component. `key` seeds the grain, which is new in each frame.
pub(super) fn component(format: &Format, index: usize, seed: u64, frame: u64, key: u32) -> Vec<u16> {
    let is_alpha = format.alpha && index + 1 == format.components();
    // Each component is a mix of lightness and two hues, so that R, G and B go together.
    let (lightness, blue, red) = match (format.model, index) {
        _ if is_alpha => (1.0, 2.0, 2.0),
        (ColourModel::Grey, _) | (ColourModel::YCbCr, 0) => (1.0, 0.0, 0.0),
        (ColourModel::YCbCr, 1) => (0.0, 1.0, 0.0),
        (ColourModel::YCbCr, _) => (0.0, 0.0, 1.0),
        (_, 0) => (1.0, 0.0, 1.4),
        (_, 1) => (1.0, -0.3, -0.7),
        (_, _) => (1.0, 1.8, 0.0),
    };
    let grain = if is_alpha { 0.0 } else { 0.002 + 0.002 * lightness };
    let scene = mix(seed as u32 ^ mix((seed >> 32) as u32) ^ 0x5EED);
    let pan = (frame % (1 << 16)) as usize;
    let (left, top) = ((scene & 0xFFF) as usize + 3 * pan, (scene >> 20) as usize + pan);
    // Facets are about an eighth of the picture across, whatever its size.
    let facet_scale = (format.width.max(format.height).ilog2() as usize).max(6) - 1;
    let (step, peak, clouds) = (format.component_subsampling(index), format.peak() as f32, &CLOUDS[..]);
    let cloud = |x: usize, y: usize| clouds[y % SIDE * SIDE + x % SIDE];
    fill(format, index, |column, row| {
        let (x, y) = (left + column * step.x as usize, top + row * step.y as usize);
        let facet = hash(scene, 0, (4 * x + y) >> facet_scale, (x + 5 * y) >> (facet_scale + 1));
        let (shade, texture) = (blend(cloud, x, y, 4), cloud(x + (facet & 0xFF) as usize, y));
        let roughness = signed(facet << 8).powi(2) * 0.16;
        let light = 0.2 * signed(facet) + 0.14 * shade + roughness * texture;
        let tint = |bits: u32| 0.07 * signed(bits) * (1.0 + shade + 2.0 * roughness * texture);
        let noise = hash(key, index, column, row);
        let value = 0.5
            + lightness * light
            + blue * tint(facet << 16)
            + red * tint(facet << 24)
            + grain * (signed(noise) + signed(noise << 16));
        (value.clamp(0.0, 1.0) * peak + 0.5) as u16
    })
}
