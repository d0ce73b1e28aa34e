//! How an image's samples are stored, in terms that TIFF, DPX and PNM share.

use std::{ops::Range, sync::Arc};

use crate::{
    picture::{ColourModel, Format, Layout, Packing, PlaneSize, Word},
    source::pictures::samples::Placement,
};

/// Where the uncompressed samples of one image lie among its bytes, and what they mean.
#[derive(Clone)]
pub(super) struct Raster {
    /// The picture before it is turned upright. The depth is that of the stored numbers, 1 to 64.
    pub format: Format,
    /// In the order of the colour model, then alpha. A palette has one before alpha, and CMYK four.
    pub components: Vec<Component>,
    pub meaning: Meaning,
    pub orientation: Orientation,
}

/// What the stored numbers stand for.
#[derive(Clone)]
pub(super) enum Meaning {
    /// Each is a sample.
    Samples,
    /// Each is a sample, and none may be over this number, which is full intensity.
    UpTo(u16),
    /// The first component falls from white to black.
    WhiteIsZero,
    /// The first component picks a colour, whose samples have `depth` bits.
    Palette { colours: Arc<[[u16; 3]]>, depth: u32 },
    /// Amounts of cyan, magenta, yellow and black ink.
    Cmyk,
    /// IEEE floating point, with black at 0 and white at 1.
    Float,
}

/// What brings the stored rows upright: the two reversals first, then the exchange of rows and columns.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Orientation {
    pub reverse_columns: bool,
    pub reverse_rows: bool,
    pub transpose: bool,
}

/// Sample `x` of row `y` is datum `first + x * step` of those that begin at byte `start + y * stride`.
#[derive(Clone, Copy)]
pub(super) struct Component {
    pub start: u64,
    pub stride: usize,
    pub datum: Datum,
    pub first: usize,
    pub step: usize,
}

/// How the numbers of a row follow each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Datum {
    /// Each has a word of one or two bytes, with `shift` unused bits below it.
    Word { word: Word, shift: u32 },
    /// Each has four or eight bytes.
    Wide { big_endian: bool },
    /// With no gaps, from the highest bit of the first byte down, as in TIFF.
    Bits,
    /// With no gaps, from the lowest bit of each 32-bit word up: DPX's "packed".
    Packed { big_endian: bool },
    /// Three of 10 bits in each 32-bit word, above `shift` unused bits: DPX's "filled". If rows do not
    /// begin new words, the stride is 0 and `running` is the number of datums in a row.
    Filled { big_endian: bool, shift: u32, lowest_first: bool, running: usize },
}

impl Datum {
    /// Numbers that fill whole bytes where they can, and otherwise follow each other as in TIFF.
    pub fn of_depth(depth: u32, big_endian: bool) -> Self {
        match depth {
            8 => Self::Word { word: Word::U8, shift: 0 },
            16 => Self::short(big_endian, 0),
            32 | 64 => Self::Wide { big_endian },
            _ => Self::Bits,
        }
    }

    /// A number in a word of two bytes.
    pub fn short(big_endian: bool, shift: u32) -> Self {
        Self::Word { word: if big_endian { Word::U16Be } else { Word::U16Le }, shift }
    }

    /// The bytes that `count` numbers of `depth` bits take.
    pub fn bytes(self, count: usize, depth: u32) -> usize {
        match self {
            Self::Word { word, .. } => count * word.bytes(),
            Self::Wide { .. } | Self::Bits => (count * depth as usize).div_ceil(8),
            Self::Packed { .. } => (count * depth as usize).div_ceil(32) * 4,
            Self::Filled { .. } => count.div_ceil(3) * 4,
        }
    }
}

impl Component {
    /// `count` components that lie side by side in each pixel.
    pub fn interleaved(count: usize, start: u64, stride: usize, datum: Datum) -> Vec<Self> {
        (0..count).map(|first| Self { start, stride, datum, first, step: count }).collect()
    }

    /// The number of datums before row `y`'s own, counted from that row's first byte.
    pub fn datums_before(&self, y: usize) -> usize {
        if let Datum::Filled { running, .. } = self.datum { y * running } else { 0 }
    }

    fn packing(&self, plane: usize) -> Option<Packing> {
        let Self { first, step, .. } = *self;
        match self.datum {
            Datum::Word { word, shift } => {
                Some(Packing { plane, offset: first * word.bytes(), step: step * word.bytes(), word, shift })
            }
            Datum::Filled { big_endian, shift, lowest_first: false, running: 0 } if step == 3 => {
                let word = if big_endian { Word::U32Be } else { Word::U32Le };
                Some(Packing { plane, offset: 0, step: 4, word, shift: shift + 20 - 10 * first as u32 })
            }
            _ => None,
        }
    }
}

impl Raster {
    /// The bytes from the first sample to the last.
    pub fn extent(&self) -> Range<u64> {
        let end = |(index, component): (usize, &Component)| {
            let (width, height) = self.format.component_size(index);
            let last = component.datums_before(height - 1) + component.first + (width - 1) * component.step;
            let len = (height - 1) * component.stride + component.datum.bytes(last + 1, self.format.depth);
            component.start.saturating_add(len as u64)
        };
        let start = self.components.iter().map(|component| component.start).min();
        start.unwrap_or(0)..self.components.iter().enumerate().map(end).max().unwrap_or(0)
    }

    /// The planes, if they lie end to end within `len` bytes and the encoder can take them as they are.
    pub fn placement(&self, len: u64) -> Option<Placement> {
        if !matches!(self.meaning, Meaning::Samples) || self.orientation != Orientation::default() {
            return None;
        }
        let (start, mut planes, mut components) = (self.components[0].start, Vec::new(), Vec::new());
        let (mut plane_start, mut end) = (None, start);
        for (index, component) in self.components.iter().enumerate() {
            if plane_start != Some(component.start) {
                plane_start = Some(Some(end).filter(|&end| end == component.start)?);
                let rows = self.format.component_size(index).1;
                planes.push(PlaneSize { row_bytes: component.stride, rows });
                end += (component.stride * rows) as u64;
            }
            components.push(component.packing(planes.len() - 1)?);
        }
        (end <= len).then_some(Placement {
            format: self.format,
            layout: Layout { components },
            start: start as usize,
            planes,
        })
    }

    /// Whether the numbers are fractions of white that 16 bits cannot hold.
    pub fn is_deep(&self) -> bool {
        matches!(self.meaning, Meaning::Float) || self.format.depth > 16
    }

    /// The format of the upright picture, with its samples in the 8 to 16 bits that the encoder takes.
    pub fn upright_format(&self) -> Format {
        let Format { width, height, depth, .. } = self.format;
        let (width, height) = if self.orientation.transpose { (height, width) } else { (width, height) };
        let depth =
            if let Meaning::Palette { depth, .. } = self.meaning { depth } else { depth.clamp(8, 16) };
        Format { width, height, depth, ..self.format }
    }
}

/// The colour model of an image with this many components, and whether the last of them is alpha.
pub(super) fn grey_or_rgb(components: usize) -> (ColourModel, bool) {
    (if components < 3 { ColourModel::Grey } else { ColourModel::Rgb }, components.is_multiple_of(2))
}
