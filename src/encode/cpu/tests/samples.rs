//! Unpacking, the median filter and the change of colour model.

use fastrand::Rng;

use super::inputs::{frame_of, instruction_sets, random_format, random_picture, stored};
use crate::{
    ColourModel, Config, Denoise, Format, Frame, Layout, Subsampling,
    encode::{cpu::samples, plan::Plan},
    picture::{Packing, Word},
};

/// Checks what each instruction set reads against `expected`, which is centred on zero.
fn assert_reads(config: &Config, frame: &Frame, expected: &[Vec<i32>], tolerance: i32) {
    let plan = Plan::new(config).unwrap();
    let (together, half) = (if plan.conversion.is_some() { 3 } else { 1 }, 1 << (plan.format.depth - 1));
    for level in instruction_sets() {
        let samples = samples(level, &plan, frame).unwrap();
        for (first, planes) in (0..).step_by(together).zip(expected.chunks(together)) {
            let (width, height) = plan.format.component_size(first);
            let mut rows = vec![vec![0; width]; together];
            for y in 0..height {
                samples.read(first..first + together, y, &mut rows);
                for (row, plane) in rows.iter().zip(planes) {
                    let errors = row.iter().zip(&plane[y * width..]).map(|(&a, b)| i32::from(a) - half - b);
                    assert!(errors.map(i32::abs).max() <= Some(tolerance), "{level:?}, row {y}: {config:?}");
                }
            }
        }
    }
}

/// Writes each sample, bit by bit, into planes of noise.
fn pack(rng: &mut Rng, config: &Config, picture: &[Vec<i32>]) -> Frame {
    let (format, layout) = (&config.format, &config.layout);
    let sizes = layout.unpadded(format).unwrap();
    let noise = sizes.iter().map(|size| (0..size.row_bytes * size.rows).map(|_| rng.u8(..)).collect());
    let mut planes: Vec<Vec<u8>> = noise.collect();
    for (component, &Packing { plane, offset, step, word, shift }) in layout.components.iter().enumerate() {
        let width = format.component_size(component).0;
        for (index, &value) in picture[component].iter().enumerate() {
            let (x, row) = (index % width, index / width * sizes[plane].row_bytes + offset);
            let field = shift as usize / 10 + x * step;
            let (at, shift) = if word == Word::Triple {
                (field / 3 * 4, field % 3 * 10)
            } else {
                (x * step, shift as usize)
            };
            for bit in 0..format.depth as usize {
                let (byte, place) = ((shift + bit) / 8, (shift + bit) % 8);
                let byte = if word.is_big_endian() { word.bytes() - 1 - byte } else { byte };
                let byte = &mut planes[plane][row + at + byte];
                *byte = *byte & !(1 << place) | ((stored(format, value) >> bit) as u8 & 1) << place;
            }
        }
    }
    Frame::from_bytes(planes.concat(), format, layout).unwrap()
}

#[test]
fn samples_are_unpacked_from_every_kind_of_word() {
    let rng = &mut Rng::with_seed(1);
    for word in [Word::U8, Word::U16Le, Word::U16Be, Word::U32Le, Word::U32Be, Word::Triple].repeat(8) {
        let mut format = random_format(rng);
        format.depth = format.depth.min(8 * word.bytes() as u32);
        let packing = |plane| {
            let (step, shift) =
                (word.bytes() * rng.usize(1..3), rng.u32(..=8 * word.bytes() as u32 - format.depth));
            Packing { plane, offset: rng.usize(..4), step, word, shift }
        };
        let mut layout = Layout { components: (0..format.components()).map(packing).collect() };
        if word == Word::Triple {
            (format.model, format.subsampling) = (ColourModel::YCbCr, Subsampling::YUV422);
            (format.depth, format.alpha, layout) = (10, false, Layout::v210());
        }
        let (mut config, picture) = (Config::new(format), random_picture(rng, &format));
        config.layout = layout;
        assert_reads(&config, &pack(rng, &config, &picture), &picture, 0);
    }
}

fn medians(format: &Format, component: usize, values: &[i32]) -> Vec<i32> {
    let (width, height) = format.component_size(component);
    let near = |at: usize, length: usize| [at.saturating_sub(1), at, (at + 1).min(length - 1)];
    let median = |index| {
        let rows =
            near(index / width, height).map(|y| near(index % width, width).map(|x| values[y * width + x]));
        let mut nine = rows.concat();
        nine.sort();
        nine[4]
    };
    (0..values.len()).map(median).collect()
}

#[test]
fn the_median_is_the_fifth_of_nine_sorted_samples() {
    let rng = &mut Rng::with_seed(2);
    for _ in 0..30 {
        let format = random_format(rng);
        let (mut config, picture) = (Config::new(format), random_picture(rng, &format));
        (config.settings.denoise, config.settings.rate) = (Some(Denoise::Median), crate::Rate::Quality(50));
        let expected =
            Vec::from_iter(picture.iter().enumerate().map(|(at, plane)| medians(&format, at, plane)));
        assert_reads(&config, &frame_of(&format, &picture), &expected, 0);
    }
}

#[test]
#[cfg(feature = "check")]
fn every_converted_sample_is_within_a_code_of_double_precision() {
    use crate::{Colour, Profile, check::coded_samples, container::ChromaSiting};

    let rng = &mut Rng::with_seed(3);
    for _ in 0..200 {
        let format = Format { signed: false, ..random_format(rng) };
        let mut config = Config::new(format);
        (config.settings.profile, config.settings.rate) = (Some(Profile::Dci), Profile::Dci.usual_rate());
        config.settings.denoise = rng.choice([None, None, Some(Denoise::Median)]).unwrap();
        config.chroma_siting = Some(ChromaSiting { x: rng.u8(..2), y: rng.u8(..3) });
        config.colour = Colour {
            primaries: rng.choice([1, 5, 9, 11, 12]).unwrap(),
            transfer: rng.choice([1, 2, 4, 5, 13, 17]).unwrap(),
            matrix: rng.choice([1, 2, 9]).unwrap(),
            full_range: rng.bool(),
        };
        let frame = frame_of(&format, &random_picture(rng, &format));
        let expected = coded_samples(&config, frame.to_samples(&format, &config.layout).unwrap()).unwrap();
        let centred = |plane: Vec<u16>| plane.into_iter().map(|code| i32::from(code) - 2048).collect();
        assert_reads(&config, &frame, &Vec::from_iter(expected.into_iter().map(centred)), 1);
    }
}
