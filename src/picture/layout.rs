//! Where each component's samples lie in a frame's planes.

use super::format::Format;
use crate::error::{PlaneError, Result, ensure};

/// The unsigned integer that holds a sample, perhaps among others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    /// One byte.
    U8,
    /// Two bytes, the low one first.
    U16Le,
    /// Two bytes, the high one first.
    U16Be,
    /// Four bytes, the lowest first.
    U32Le,
    /// Four bytes, the highest first.
    U32Be,
    /// Four bytes, the lowest first, with three 10-bit fields from bit 0 up, as in v210. Here
    /// [`Packing::step`] counts fields, and [`Packing::shift`] is that of the row's first sample.
    Triple,
}

impl Word {
    /// The word's size in bytes.
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::U16Le | Self::U16Be => 2,
            Self::U32Le | Self::U32Be | Self::Triple => 4,
        }
    }

    /// Whether the highest byte comes first.
    pub fn is_big_endian(self) -> bool {
        matches!(self, Self::U16Be | Self::U32Be)
    }
}

/// The place of one component.
///
/// Sample `x` of a row is the format's `depth` bits, from bit `shift` up, of the word that starts
/// `offset + x * step` bytes into that row of the plane. Other bits of the word are ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packing {
    /// The index of the plane, 0 to 3.
    pub plane: usize,
    /// Bytes before the row's first word.
    pub offset: usize,
    /// Bytes from one sample's word to the next.
    pub step: usize,
    /// The word that holds the sample.
    pub word: Word,
    /// Bits below the sample in its word.
    pub shift: u32,
}

impl Packing {
    /// The offset of the word that holds sample `x` of a row, and the bits below the sample.
    #[inline(always)]
    pub(crate) fn place(&self, x: usize) -> (usize, u32) {
        if self.word == Word::Triple {
            let field = self.shift as usize / 10 + x * self.step;
            (self.offset + field / 3 * 4, (field % 3 * 10) as u32)
        } else {
            (self.offset + x * self.step, self.shift)
        }
    }
}

/// The bytes that a plane must hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PlaneSize {
    /// Bytes from the start of a row to the end of its last sample.
    pub row_bytes: usize,
    /// The number of rows.
    pub rows: usize,
}

impl PlaneSize {
    /// The bytes from the start of the first row to the end of the last one's samples.
    pub(crate) fn span(&self, stride: usize) -> usize {
        stride * (self.rows - 1) + self.row_bytes
    }
}

/// The place of every component: planar, packed or semi-planar.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// One entry for each component, in the order of the colour model, then alpha.
    pub components: Vec<Packing>,
}

impl Layout {
    /// A plane for each component: bytes at 8 bits, and little-endian 16-bit words above.
    pub fn planar(format: &Format) -> Self {
        let word = Self::plain_word(format);
        let packing = |plane| Packing { plane, offset: 0, step: word.bytes(), word, shift: 0 };
        Self { components: (0..format.components()).map(packing).collect() }
    }

    /// One plane with the components of each pixel side by side, such as RGBRGB.
    pub fn interleaved(format: &Format) -> Self {
        let word = Self::plain_word(format);
        let step = word.bytes() * format.components();
        let packing = |index| Packing { plane: 0, offset: index * word.bytes(), step, word, shift: 0 };
        Self { components: (0..format.components()).map(packing).collect() }
    }

    /// 10-bit 4:2:2 as Cb Y Cr Y, three samples to a word.
    pub fn v210() -> Self {
        let packing = |(shift, step)| Packing { plane: 0, offset: 0, step, word: Word::Triple, shift };
        Self { components: [(10, 2), (0, 4), (20, 4)].map(packing).into() }
    }

    /// The size of each plane with whole steps in its rows, and no other padding.
    pub(crate) fn unpadded(&self, format: &Format) -> Result<Vec<PlaneSize>> {
        let mut sizes = self.plane_sizes(format)?;
        for (plane, size) in sizes.iter_mut().enumerate() {
            let own = self.components.iter().filter(|packing| packing.plane == plane);
            size.row_bytes =
                size.row_bytes.next_multiple_of(own.map(|packing| packing.step).max().unwrap_or(1));
        }
        Ok(sizes)
    }

    fn plain_word(format: &Format) -> Word {
        if format.depth > 8 { Word::U16Le } else { Word::U8 }
    }

    /// Whether this is [`Layout::planar`] but for the order of the planes.
    pub(crate) fn is_planar(&self, format: &Format) -> bool {
        let plain = Self::planar(format).components[0];
        self.components.iter().all(|packing| Packing { plane: 0, ..*packing } == plain)
    }

    /// The size of each plane, or an error if the layout cannot hold `format`.
    pub fn plane_sizes(&self, format: &Format) -> Result<Vec<PlaneSize>> {
        const MAX_STEP: usize = 64;
        format.check()?;
        let (have, need, depth) = (self.components.len(), format.components(), format.depth);
        ensure(have == need, PlaneError::Components { have, need })?;
        let mut sizes = Vec::new();
        for (component, packing) in self.components.iter().enumerate() {
            let &Packing { plane, offset, step, word, shift } = packing;
            let is_triple = word == Word::Triple;
            ensure(
                !is_triple || depth == 10 && shift % 10 == 0,
                PlaneError::NotAField { component, depth, shift },
            )?;
            ensure(plane < 4, PlaneError::PlaneIndex { component, plane })?;
            let steps = if is_triple { 1 } else { word.bytes() }..=MAX_STEP;
            ensure(
                offset <= MAX_STEP && steps.contains(&step),
                PlaneError::Step { component, offset, step, limit: MAX_STEP },
            )?;
            let bits = 8 * word.bytes();
            ensure(
                shift.saturating_add(depth) as usize <= bits,
                PlaneError::PastWord { component, depth, shift, bits },
            )?;
            let (width, height) = format.component_size(component);
            sizes.resize(sizes.len().max(plane + 1), PlaneSize::default());
            let size = &mut sizes[plane];
            size.row_bytes = size.row_bytes.max(packing.place(width - 1).0 + word.bytes());
            size.rows = size.rows.max(height);
        }
        match sizes.iter().position(|size| size.rows == 0) {
            Some(plane) => Err(PlaneError::SkippedPlane { plane }.into()),
            None => Ok(sizes),
        }
    }
}
