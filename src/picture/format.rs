//! What a picture's samples are, apart from where they lie in memory.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Invalid, Result, ensure};

/// The largest width and height of a picture.
pub const MAX_SIDE: u32 = 16384;

/// What the colour components mean. They are always in the order of the name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ColourModel {
    /// One component.
    Grey,
    /// Red, green, blue.
    Rgb,
    /// Luma and two colour differences, which may be subsampled.
    YCbCr,
    /// Digital cinema's X'Y'Z'.
    Xyz,
}

/// Pixels per chroma sample along each axis: 1, 2 or 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subsampling {
    /// Along a row.
    pub x: u32,
    /// Down a column.
    pub y: u32,
}

impl Subsampling {
    /// 4:4:4.
    pub const NONE: Self = Self { x: 1, y: 1 };
    /// 4:2:2.
    pub const YUV422: Self = Self { x: 2, y: 1 };
    /// 4:2:0.
    pub const YUV420: Self = Self { x: 2, y: 2 };
    /// 4:1:1.
    pub const YUV411: Self = Self { x: 4, y: 1 };
}

impl fmt::Display for Subsampling {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let across = 4 / self.x.max(1);
        match (self.x, self.y) {
            (_, 1) => write!(f, "4:{across}:{across}"),
            (4, 4) => write!(f, "4:1:0"),
            (1 | 2, 2) => write!(f, "4:{across}:0"),
            (x, y) => write!(f, "1/{x} by 1/{y}"),
        }
    }
}

/// The size and the kind of samples of every frame in a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Format {
    /// In pixels, 1 to [`MAX_SIDE`].
    pub width: u32,
    /// In pixels, 1 to [`MAX_SIDE`].
    pub height: u32,
    /// What the colour components mean.
    pub model: ColourModel,
    /// Of Cb and Cr; [`Subsampling::NONE`] for the other models.
    pub subsampling: Subsampling,
    /// Bits in each sample of every component, 8 to 16.
    pub depth: u32,
    /// Whether samples are signed. A frame then holds them in two's complement, in `depth` bits.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub signed: bool,
    /// Whether a full-size opacity component follows the colour components.
    pub alpha: bool,
}

impl Format {
    /// An unsigned format with no subsampling and no alpha.
    pub fn new(width: u32, height: u32, model: ColourModel, depth: u32) -> Self {
        Self { width, height, model, subsampling: Subsampling::NONE, depth, signed: false, alpha: false }
    }

    /// The width and the height.
    pub fn size(&self) -> Size {
        Size { width: self.width, height: self.height }
    }

    /// The number of components, alpha included.
    pub fn components(&self) -> usize {
        let colours = if self.model == ColourModel::Grey { 1 } else { 3 };
        colours + usize::from(self.alpha)
    }

    /// The subsampling of one component.
    pub fn component_subsampling(&self, component: usize) -> Subsampling {
        match (self.model, component) {
            (ColourModel::YCbCr, 1 | 2) => self.subsampling,
            _ => Subsampling::NONE,
        }
    }

    /// The width and height of one component, in samples.
    pub fn component_size(&self, component: usize) -> (usize, usize) {
        let Subsampling { x, y } = self.component_subsampling(component);
        (self.width.div_ceil(x.max(1)) as usize, self.height.div_ceil(y.max(1)) as usize)
    }

    /// The samples in one frame, over all components.
    pub fn samples(&self) -> usize {
        let sizes = (0..self.components()).map(|component| self.component_size(component));
        sizes.fold(0, |sum, (width, height)| sum.saturating_add(width.saturating_mul(height)))
    }

    /// The PSNR in dB of a squared error summed over the samples of one frame.
    pub fn psnr(&self, squared_error: f64) -> f64 {
        10.0 * (self.peak().powi(2) * self.samples() as f64 / squared_error).log10()
    }

    /// The largest sample value.
    pub fn peak(&self) -> f64 {
        f64::from(self.depth).exp2() - 1.0
    }

    /// Refuses a format past the encoder's limits.
    pub fn check(&self) -> Result<()> {
        let Self { width, height, depth, subsampling, .. } = *self;
        let fits = [width, height].iter().all(|side| (1..=MAX_SIDE).contains(side));
        ensure(fits, Invalid::PictureSize { width, height, limit: MAX_SIDE })?;
        ensure((8..=16).contains(&depth), Invalid::Depth(depth))?;
        let Subsampling { x, y } = subsampling;
        ensure([x, y].iter().all(|factor| matches!(factor, 1 | 2 | 4)), Invalid::Subsampling { x, y })?;
        if self.model != ColourModel::YCbCr && subsampling != Subsampling::NONE {
            return Err(Invalid::NoChroma { format: self.to_string() }.into());
        }
        Ok(())
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sign = if self.signed { "signed " } else { "" };
        write!(f, "{}x{} {sign}{}-bit ", self.width, self.height, self.depth)?;
        match self.model {
            ColourModel::Grey => write!(f, "grey"),
            ColourModel::Rgb => write!(f, "RGB"),
            ColourModel::YCbCr => write!(f, "YCbCr {}", self.subsampling),
            ColourModel::Xyz => write!(f, "X'Y'Z'"),
        }?;
        f.write_str(if self.alpha { " with alpha" } else { "" })
    }
}

/// A width and a height, written `64` or `128x32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Size {
    /// In samples.
    pub width: u32,
    /// In samples.
    pub height: u32,
}

impl Size {
    /// A square.
    pub const fn square(side: u32) -> Self {
        Self { width: side, height: side }
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (width, height) = text.split_once('x').unwrap_or((text, text));
        match (width.parse(), height.parse()) {
            (Ok(width), Ok(height)) => Ok(Self { width, height }),
            _ => Err(Invalid::NotASize(text.into()).into()),
        }
    }
}

impl TryFrom<String> for Size {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Size> for String {
    fn from(size: Size) -> Self {
        size.to_string()
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

/// An exact ratio, such as a frame rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rational {
    /// The numerator.
    pub num: u32,
    /// The denominator.
    pub den: u32,
}

impl Rational {
    /// `num / den`.
    pub const fn new(num: u32, den: u32) -> Self {
        Self { num, den }
    }

    /// The same ratio with the smallest numbers.
    pub fn in_lowest_terms(self) -> Self {
        let divisor = num_integer::gcd(self.num, self.den).max(1);
        Self::new(self.num / divisor, self.den / divisor)
    }

    /// The whole bytes that a bit rate gives each frame, at this many frames a second.
    pub(crate) fn bytes_per_frame(self, bits: u64) -> u64 {
        let bytes = u128::from(bits) * u128::from(self.den) / (8 * u128::from(self.num.max(1)));
        bytes.try_into().unwrap_or(u64::MAX)
    }

    /// The nearest floating-point number.
    pub fn as_f64(self) -> f64 {
        f64::from(self.num) / f64::from(self.den)
    }
}

impl fmt::Display for Rational {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.den {
            1 => write!(f, "{}", self.num),
            den => write!(f, "{}/{den}", self.num),
        }
    }
}
