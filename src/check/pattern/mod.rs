//! Generated pictures: plausible ones, and the worst cases of each stage.

mod matched;
mod natural;

use std::{fmt, str::FromStr};

pub use matched::{Band, Filter};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{ColourModel, Error, Format, Frame, Result};

/// A kind of picture. The same pattern, format, seed and frame number always give the same samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Pattern {
    /// `natural`: shading, edges, texture and mild noise, in a slow pan.
    Natural,
    /// `noise`: every sample uniform over the whole range.
    Noise,
    /// `black`: every sample 0.
    Black,
    /// `grey`: every sample at mid-range, which leaves nothing to code.
    Grey,
    /// `white`: every sample at its largest.
    White,
    /// `specks`: mid-range but for one sample in a few hundred at either extreme.
    Specks,
    /// `checker-N`: full-swing squares of this side. The second component is inverted.
    Checker(u32),
    /// `53-ll-3`, `97-hh-1-magenta`: full swing with the signs of one analysis filter, which drives
    /// a coefficient to its largest value. Odd frames are inverted.
    Matched {
        /// The wavelet.
        filter: Filter,
        /// The sub-band.
        band: Band,
        /// The decomposition level, 1 to 10.
        level: u32,
        /// Magenta against green, the worst case of the colour transform, and not white against black.
        magenta: bool,
    },
    /// `cuts`: a cut at every frame, going round black, noise, natural, grey and checker.
    SceneCuts,
}

const PLAIN_NAMES: [(&str, Pattern); 7] = [
    ("natural", Pattern::Natural),
    ("noise", Pattern::Noise),
    ("black", Pattern::Black),
    ("grey", Pattern::Grey),
    ("white", Pattern::White),
    ("specks", Pattern::Specks),
    ("cuts", Pattern::SceneCuts),
];

impl Pattern {
    /// Each component's samples in raster order. `format` must pass [`Format::check`].
    pub fn samples(self, format: &Format, seed: u64, frame: u64) -> Vec<Vec<u16>> {
        let (peak, middle) = (format.peak() as u16, 1 << (format.depth - 1));
        let swing = |high: bool| if high { peak } else { 0 };
        let key = (mix(seed as u32) ^ (seed >> 32) as u32).wrapping_add(mix(!(frame as u32)));
        let odd = frame % 2 == 1;
        let component = |index: usize| match self {
            Self::Natural => natural::component(format, index, seed, frame, key),
            Self::Noise => fill(format, index, |x, y| hash(key, index, x, y) as u16 & peak),
            Self::Black => fill(format, index, |_, _| 0),
            Self::Grey => fill(format, index, |_, _| middle),
            Self::White => fill(format, index, |_, _| peak),
            Self::Specks => fill(format, index, |x, y| match hash(key, index, x, y) % 600 {
                draw @ (0 | 1) => swing(draw == 1),
                _ => middle,
            }),
            Self::Checker(side) => {
                let side = side.max(1) as usize;
                fill(format, index, |x, y| swing(((x / side + y / side) % 2 == 1) ^ odd ^ (index == 1)))
            }
            Self::Matched { filter, band, level, magenta } => {
                let (across, down) = matched::signs(filter, band, level, format.component_size(index));
                let invert = odd ^ (magenta && index == 1 && format.model != ColourModel::Grey);
                fill(format, index, |x, y| swing((across[x] == down[y]) ^ invert))
            }
            Self::SceneCuts => unreachable!("a cut is one of the other patterns"),
        };
        if self == Self::SceneCuts {
            let scenes = [Self::Black, Self::Noise, Self::Natural, Self::Grey, Self::Checker(1)];
            return scenes[frame as usize % scenes.len()].samples(format, seed, frame);
        }
        (0..format.components()).map(component).collect()
    }

    /// The same picture as a frame in [`Layout::planar`](crate::Layout::planar).
    pub fn frame(self, format: &Format, seed: u64, frame: u64) -> Result<Frame> {
        format.check()?;
        Frame::from_samples(&self.samples(format, seed, frame), format)
    }
}

/// One component, from a function of column and row.
fn fill(format: &Format, component: usize, sample: impl Fn(usize, usize) -> u16 + Sync) -> Vec<u16> {
    const SAMPLES_PER_TASK: usize = 1 << 18;
    let (width, height) = format.component_size(component);
    let mut samples = vec![0; width * height];
    let rows = samples.par_chunks_exact_mut(width).with_min_len(SAMPLES_PER_TASK.div_ceil(width));
    rows.enumerate().for_each(|(y, row)| row.iter_mut().enumerate().for_each(|(x, to)| *to = sample(x, y)));
    samples
}

/// A bijection in which every bit of the result depends on every bit of `word`.
#[inline(always)]
fn mix(word: u32) -> u32 {
    let word = (word ^ (word >> 16)).wrapping_mul(0x7FEB_352D);
    let word = (word ^ (word >> 15)).wrapping_mul(0x846C_A68B);
    word ^ (word >> 16)
}

/// Random bits for one place, so that rows can be filled in any order.
#[inline(always)]
fn hash(key: u32, layer: usize, x: usize, y: usize) -> u32 {
    mix(mix(key ^ ((layer as u32) << 24) ^ y as u32).wrapping_add(x as u32))
}

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let words: Vec<_> = text.split('-').collect();
        let parse = || match words[..] {
            [name] => PLAIN_NAMES.iter().find(|(known, _)| *known == name).map(|&(_, pattern)| pattern),
            ["checker", side] => side.parse().ok().filter(|&side| side > 0).map(Self::Checker),
            [filter, band, level] | [filter, band, level, "magenta"] => Some(Self::Matched {
                filter: Filter::ALL.into_iter().find(|known| known.name() == filter)?,
                band: Band::ALL.into_iter().find(|known| known.name() == band)?,
                level: level.parse().ok().filter(|level| (1..=matched::MAX_LEVEL).contains(level))?,
                magenta: words.len() == 4,
            }),
            _ => None,
        };
        parse().ok_or_else(|| Error::Invalid(crate::error::Invalid::NotAPattern(text.into())))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Checker(side) => write!(f, "checker-{side}"),
            Self::Matched { filter, band, level, magenta } => {
                write!(
                    f,
                    "{}-{}-{level}{}",
                    filter.name(),
                    band.name(),
                    if magenta { "-magenta" } else { "" }
                )
            }
            _ => f.write_str(PLAIN_NAMES.iter().find(|(_, known)| known == self).ok_or(fmt::Error)?.0),
        }
    }
}

impl TryFrom<String> for Pattern {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.to_string()
    }
}
