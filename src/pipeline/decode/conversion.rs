//! Decoded samples in the format and layout of an output.

use super::{
    colour::{Planes, RgbReader},
    error::Result,
};
use crate::picture::{ColourModel, Format, Frame, Layout, Packing, VideoTrack, Word};

/// To a format with more bits, more chroma or three components for grey, none of which loses anything;
/// or from YCbCr to RGB.
#[derive(Clone)]
pub(super) struct Conversion {
    pub from: Format,
    pub to: Format,
    full_range: bool,
    to_rgb: Option<RgbReader>,
}

impl Conversion {
    pub fn new(video: &VideoTrack, to: Format) -> Result<Self> {
        let is_to_rgb = video.format.model == ColourModel::YCbCr && to.model == ColourModel::Rgb;
        let to_rgb = is_to_rgb.then(|| RgbReader::new(video)).transpose()?;
        Ok(Self { from: video.format, to, full_range: video.colour.full_range, to_rgb })
    }

    /// Calls `take` for each row of pixels, with each component's samples for it.
    pub fn for_each_row(&mut self, frame: &Frame, mut take: impl FnMut(usize, &[Vec<u16>])) -> Result<()> {
        let (planes, to) = (Planes::new(frame, self.from)?, self.to);
        let mut rows = vec![Vec::new(); to.components()];
        for y in 0..to.height as usize {
            let mut converted = 0;
            if let Some(reader) = &mut self.to_rgb {
                let peak = to.peak() as f32;
                for (row, values) in rows.iter_mut().zip(&*reader.read(&planes, y)) {
                    row.clear();
                    row.extend(values.iter().map(|value| (value.clamp(0.0, 1.0) * peak + 0.5) as u16));
                }
                converted = 3;
            }
            for (component, row) in rows.iter_mut().enumerate().skip(converted) {
                self.widen(&planes, component, y, row);
            }
            take(y, &rows);
        }
        Ok(())
    }

    fn widen(&self, planes: &Planes, component: usize, y: usize, row: &mut Vec<u16>) {
        let Self { from, to, .. } = *self;
        let is_alpha = to.alpha && component + 1 == to.components();
        let own = if from.model == ColourModel::Grey { is_alpha.into() } else { component };
        let (steps, wanted) = (from.component_subsampling(own), to.component_subsampling(component));
        planes.read(own, y / steps.y as usize, row);
        if steps.x != wanted.x {
            let repeats = (steps.x / wanted.x) as usize;
            *row = (0..to.component_size(component).0).map(|x| row[x / repeats]).collect();
        }
        // Limited range and all chroma scale by a power of two (ITU-T H.273), and so does X'Y'Z' (SMPTE
        // ST 428-5). The rest repeat their top bits, to reach full scale. Signed samples keep their values.
        let is_chroma = from.model == ColourModel::YCbCr && component > 0;
        let only_shifts = !is_alpha && (is_chroma || !self.full_range || from.model == ColourModel::Xyz);
        let (up, down) = (to.depth - from.depth, 2 * from.depth - to.depth);
        match up {
            0 => {}
            _ if from.signed => {
                row.iter_mut().for_each(|sample| *sample = ((*sample << up) as i16 >> up) as u16)
            }
            _ if only_shifts => row.iter_mut().for_each(|sample| *sample <<= up),
            _ => row.iter_mut().for_each(|sample| *sample = *sample << up | *sample >> down),
        }
    }

    /// Fills `planes`, each with its stride. Words of 32 bits must be zero beforehand.
    pub fn pack(&mut self, frame: &Frame, layout: &Layout, planes: &mut [(&mut [u8], usize)]) -> Result<()> {
        let to = self.to;
        self.for_each_row(frame, |y, rows| {
            for (component, (packing, samples)) in layout.components.iter().zip(rows).enumerate() {
                let (step, (bytes, stride)) =
                    (to.component_subsampling(component).y as usize, &mut planes[packing.plane]);
                if y.is_multiple_of(step) {
                    write_row(packing, samples, &mut bytes[y / step * *stride..]);
                }
            }
        })
    }
}

/// As [`Packing::write_row`], with quicker loops for samples that have a word to themselves.
pub(super) fn write_row(packing: &Packing, samples: &[u16], row: &mut [u8]) {
    fn put<const N: usize>(
        packing: &Packing,
        samples: &[u16],
        row: &mut [u8],
        word: impl Fn(u16) -> [u8; N],
    ) {
        let row = &mut row[packing.offset..];
        if packing.step == N {
            row.as_chunks_mut().0.iter_mut().zip(samples).for_each(|(to, &sample)| *to = word(sample));
        } else {
            let places = row.chunks_mut(packing.step).zip(samples);
            places.for_each(|(to, &sample)| to[..N].copy_from_slice(&word(sample)));
        }
    }
    match packing.word {
        Word::U8 => put(packing, samples, row, |sample| [sample as u8]),
        Word::U16Le => put(packing, samples, row, u16::to_le_bytes),
        Word::U16Be => put(packing, samples, row, u16::to_be_bytes),
        _ => packing.write_row(samples, row),
    }
}

/// One plane whose pixels are `words` words each, with a component in the word at each of `places`.
pub(super) fn packed(word: Word, words: usize, places: &[usize]) -> Layout {
    let packing = |place| Packing {
        plane: 0,
        offset: place * word.bytes(),
        step: words * word.bytes(),
        word,
        shift: 0,
    };
    Layout { components: places.iter().copied().map(packing).collect() }
}
