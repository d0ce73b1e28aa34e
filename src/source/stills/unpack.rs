//! Samples that the encoder cannot take as they lie, as upright planes.

use bytes::Bytes;

use super::{
    fault::Result,
    raster::{Component, Datum, Meaning, Orientation, Raster},
    store::Store,
};
use crate::{
    picture::Packing,
    source::{error::StillProblem, ffi::Memory},
};

/// A raster whose bytes are in memory.
pub(super) struct Unpacker<'a> {
    raster: &'a Raster,
    bytes: Bytes,
    /// Where `bytes` begin in the store.
    start: u64,
}

impl<'a> Unpacker<'a> {
    pub fn load(raster: &'a Raster, store: &Store, memory: &Memory) -> Result<Self> {
        let extent = raster.extent();
        Ok(Self { raster, start: extent.start, bytes: store.load(extent, memory)? })
    }

    /// Fills a plane of the upright picture with integers. `stride` counts samples.
    pub fn integers(&self, component: usize, to: &mut [u16], stride: usize) -> Result<()> {
        self.upright(component, to, stride, |y, row| self.integer_row(component, y, row))
    }

    /// The same with fractions of white, for a raster that [is deep](Raster::is_deep).
    pub fn fractions(&self, component: usize, to: &mut [f32], stride: usize) -> Result<()> {
        self.upright(component, to, stride, |y, row| {
            row.iter_mut().zip(self.fraction_row(component, y)).for_each(|(to, value)| *to = value as f32);
            Ok(())
        })
    }

    fn upright<T: Copy + Default>(
        &self,
        component: usize,
        to: &mut [T],
        stride: usize,
        read: impl Fn(usize, &mut [T]) -> Result<()>,
    ) -> Result<()> {
        let Orientation { reverse_columns, reverse_rows, transpose } = self.raster.orientation;
        let (width, height) = self.raster.format.component_size(component);
        let fill = |to: &mut [T], stride| {
            to.chunks_mut(stride).take(height).enumerate().try_for_each(|(y, row)| {
                read(if reverse_rows { height - 1 - y } else { y }, &mut row[..width])?;
                if reverse_columns {
                    row[..width].reverse();
                }
                Ok(())
            })
        };
        if !transpose {
            return fill(to, stride);
        }
        let mut stored = vec![T::default(); width * height];
        fill(&mut stored, width)?;
        to.chunks_mut(stride).take(width).enumerate().for_each(|(x, row)| {
            row.iter_mut().zip(stored[x..].iter().step_by(width)).for_each(|(to, sample)| *to = *sample);
        });
        Ok(())
    }

    fn integer_row(&self, component: usize, y: usize, to: &mut [u16]) -> Result<()> {
        if self.raster.is_deep() {
            // The cast clips, and makes 0 of what is not a number.
            let rounded = self.fraction_row(component, y).map(|value| (value * 65535.0 + 0.5) as u16);
            to.iter_mut().zip(rounded).for_each(|(to, sample)| *to = sample);
            return Ok(());
        }
        let mut white = (1 << self.raster.format.depth) - 1;
        match (&self.raster.meaning, component) {
            (Meaning::Palette { colours, .. }, ..3) => {
                self.stored_row(0, y, to);
                to.iter_mut().for_each(|sample| *sample = colours[usize::from(*sample)][component]);
                return Ok(());
            }
            (Meaning::Palette { depth, .. }, _) => {
                self.stored_row(1, y, to);
                rescale(to, white, (1 << depth) - 1);
                return Ok(());
            }
            (Meaning::Cmyk, ..3) => {
                let mut black = vec![0; to.len()];
                self.stored_row(3, y, &mut black);
                self.stored_row(component, y, to);
                for (ink, black) in to.iter_mut().zip(black) {
                    let light = (white - u32::from(*ink)) * (white - u32::from(black));
                    *ink = ((light + white / 2) / white) as u16;
                }
            }
            (Meaning::Cmyk, _) => self.stored_row(4, y, to),
            (Meaning::WhiteIsZero, 0) => {
                self.stored_row(0, y, to);
                to.iter_mut().for_each(|sample| *sample ^= white as u16);
            }
            (&Meaning::UpTo(most), _) => {
                // The whole word is read, so that no excess is masked away.
                self.stored_row(component, y, to);
                if to.iter().fold(0, |largest, &sample| sample.max(largest)) > most {
                    let x = to.iter().position(|&sample| sample > most).unwrap_or(0);
                    return Err(StillProblem::SampleTooLarge { value: to[x].into(), most, x, y }.into());
                }
                white = most.into();
            }
            _ => self.stored_row(component, y, to),
        }
        if self.raster.format.depth < 8 {
            rescale(to, white, 255);
        }
        Ok(())
    }

    fn row_bytes(&self, component: &Component, y: usize) -> &[u8] {
        &self.bytes[(component.start - self.start) as usize + y * component.stride..]
    }

    /// The numbers of a row, of up to 16 bits.
    fn stored_row(&self, component: usize, y: usize, to: &mut [u16]) {
        let component = &self.raster.components[component];
        let (row, depth) = (self.row_bytes(component, y), self.raster.format.depth as usize);
        let first = component.datums_before(y) + component.first;
        let places = to.iter_mut().zip((first..).step_by(component.step));
        let (mask, words) = ((1u32 << depth) - 1, row.as_chunks::<4>().0);
        let word_at = |index: usize, big_endian| {
            let word = words.get(index).copied().unwrap_or_default();
            if big_endian { u32::from_be_bytes(word) } else { u32::from_le_bytes(word) }
        };
        match component.datum {
            Datum::Word { word, shift } => {
                let [offset, step] = [first, component.step].map(|datums| datums * word.bytes());
                let is_checked = matches!(self.raster.meaning, Meaning::UpTo(_));
                let bits = if is_checked { 8 * word.bytes() } else { depth };
                Packing { plane: 0, offset, step, word, shift }.read_row(row, bits as u32, to);
            }
            Datum::Bits => places.for_each(|(to, index)| {
                let (byte, bit) = (index * depth / 8, index * depth % 8);
                let bytes = match row[byte..].first_chunk() {
                    Some(bytes) => *bytes,
                    None => std::array::from_fn(|next| row.get(byte + next).copied().unwrap_or(0)),
                };
                *to = (u32::from_be_bytes(bytes) >> (32 - bit - depth) & mask) as u16;
            }),
            Datum::Packed { big_endian } => places.for_each(|(to, index)| {
                let (word, bit) = (index * depth / 32, index * depth % 32);
                let pair =
                    u64::from(word_at(word + 1, big_endian)) << 32 | u64::from(word_at(word, big_endian));
                *to = ((pair >> bit) as u32 & mask) as u16;
            }),
            Datum::Filled { big_endian, shift, lowest_first, .. } => places.for_each(|(to, index)| {
                let field = if lowest_first { index % 3 } else { 2 - index % 3 };
                *to = (word_at(index / 3, big_endian) >> (shift + 10 * field as u32) & mask) as u16;
            }),
            Datum::Wide { .. } => unreachable!("a deep raster is read as fractions"),
        }
    }

    fn fraction_row(&self, component: usize, y: usize) -> impl Iterator<Item = f64> {
        let component = &self.raster.components[component];
        let len = self.raster.format.depth as usize / 8;
        let big_endian = match component.datum {
            Datum::Word { word, .. } => word.is_big_endian(),
            datum => datum == Datum::Wide { big_endian: true },
        };
        let is_float = matches!(self.raster.meaning, Meaning::Float);
        let datums = self.row_bytes(component, y).chunks_exact(len).skip(component.first);
        datums.step_by(component.step).map(move |bytes| match (len, unsigned(bytes, big_endian)) {
            (_, bits) if !is_float => bits as f64 / (u64::MAX >> (64 - 8 * len)) as f64,
            (2, bits) => half::f16::from_bits(bits as u16).into(),
            (4, bits) => f32::from_bits(bits as u32).into(),
            (_, bits) => f64::from_bits(bits),
        })
    }
}

/// The number in up to eight bytes.
pub(super) fn unsigned(bytes: &[u8], big_endian: bool) -> u64 {
    let push = |value, &byte| value << 8 | u64::from(byte);
    if big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
}

/// Moves white from one number to another. Towards a higher one, no two samples become the same.
fn rescale(samples: &mut [u16], from: u32, to: u32) {
    samples.iter_mut().for_each(|sample| *sample = ((u32::from(*sample) * to + from / 2) / from) as u16);
}
