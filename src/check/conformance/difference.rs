//! A picture of where two pictures differ.

use crate::Format;

/// The most pixels along a side of each component's panel.
const PANEL: usize = 256;
const GAP: usize = 2;

/// A PNG with the components side by side: black where samples agree, and from red to yellow as the
/// difference nears the largest. A shrunken pixel shows the worst of its samples.
pub fn difference_png(format: &Format, expected: &[Vec<u16>], actual: &[Vec<u16>]) -> Vec<u8> {
    const BORDER: u8 = 255;
    let (full_width, full_height) = format.component_size(0);
    let shrink = full_width.max(full_height).div_ceil(PANEL);
    let (panel, height) = (full_width.div_ceil(shrink) + GAP, full_height.div_ceil(shrink));
    let width = panel * format.components() - GAP;
    let gaps =
        |index: usize| expected[index].iter().zip(&actual[index]).map(|(a, b)| usize::from(a.abs_diff(*b)));
    let largest = (0..format.components()).flat_map(gaps).max().unwrap_or(0).max(1);
    let mut pixels = vec![BORDER; width * height];
    for index in 0..format.components() {
        let columns = format.component_size(index).0;
        for (at, gap) in gaps(index).enumerate() {
            let pixel = &mut pixels[at / columns / shrink * width + index * panel + at % columns / shrink];
            let level = (gap * usize::from(BORDER - 1)).div_ceil(largest) as u8;
            *pixel = if *pixel == BORDER { level } else { level.max(*pixel) };
        }
    }
    let palette = (0..=BORDER).flat_map(|level| match level {
        0 => [0; 3],
        BORDER => [128; 3],
        _ => [192 + level / 4, level, 32],
    });
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette(palette.collect::<Vec<_>>());
    let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(&pixels));
    written.expect("the pixels fit the header, and memory takes every write");
    file
}
