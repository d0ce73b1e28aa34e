//! CAP, COD, COC, QCD, QCC and POC: how the samples are coded.

use bytes::{Buf, BufMut};
use serde::{Deserialize, Serialize, Serializer};

use super::{
    error::{Error, Result},
    size::ImageSize,
};
use crate::picture::Size;

/// How code-blocks are turned into bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Coder {
    /// Part 1, which every decoder reads.
    #[default]
    Ebcot,
    /// High-Throughput JPEG 2000 (Part 15): faster, about a tenth larger, and with one layer only.
    Ht,
}

/// The wavelet, and with it the colour transform.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wavelet {
    /// 5/3 and the RCT.
    Reversible,
    /// 9/7 and the ICT.
    Irreversible,
}

/// The order of a tile's packets, outermost first: layer, resolution, component, position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Progression {
    /// By quality.
    #[default]
    Lrcp,
    /// By resolution, then quality.
    Rlcp,
    /// By resolution, then position.
    Rpcl,
    /// By position.
    Pcrl,
    /// By component.
    Cprl,
}

impl Progression {
    fn parse(body: &mut &[u8]) -> Result<Self> {
        let (orders, code) =
            ([Self::Lrcp, Self::Rlcp, Self::Rpcl, Self::Pcrl, Self::Cprl], body.try_get_u8()?);
        orders.get(usize::from(code)).copied().ok_or(Error::field("the progression", code))
    }

    /// Descriptions of a codestream spell it as the standard does, and settings in lower case.
    fn serialize_as_text<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl std::fmt::Display for Progression {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_uppercase())
    }
}

/// The COD segment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Coding {
    /// Whether packets may start with SOP.
    pub sop: bool,
    /// Whether packet headers end with EPH.
    pub eph: bool,
    /// The order of packets.
    #[serde(serialize_with = "Progression::serialize_as_text")]
    pub progression: Progression,
    /// The number of quality layers.
    pub layers: u16,
    /// Whether the first three components go through the RCT or the ICT.
    pub colour_transform: bool,
    /// What holds for each component that has no COC.
    #[serde(flatten)]
    pub components: ComponentCoding,
}

impl Coding {
    pub(super) fn parse(body: &mut &[u8]) -> Result<Self> {
        let style = body.try_get_u8()?;
        Ok(Self {
            sop: style & 2 != 0,
            eph: style & 4 != 0,
            progression: Progression::parse(body)?,
            layers: Some(body.try_get_u16()?)
                .filter(|&layers| layers > 0)
                .ok_or(Error::field("the number of layers", 0u8))?,
            colour_transform: body.try_get_u8()? != 0,
            components: ComponentCoding::parse(body, style)?,
        })
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let ComponentCoding { levels, block, block_style, reversible, ref precincts } = self.components;
        let exponents = |size: Size| [size.width, size.height].map(|side| side.ilog2() as u8);
        out.put_u8(u8::from(!precincts.is_empty()) | u8::from(self.sop) << 1 | u8::from(self.eph) << 2);
        out.put_u8(self.progression as u8);
        out.put_u16(self.layers);
        out.extend([self.colour_transform.into(), levels]);
        out.extend(exponents(block).map(|exponent| exponent - 2));
        out.extend([block_style, reversible.into()]);
        out.extend(precincts.iter().map(|&size| exponents(size)).map(|[x, y]| y << 4 | x));
    }
}

/// The part of COD that a COC can replace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ComponentCoding {
    /// Wavelet decomposition levels.
    pub levels: u8,
    /// The code-block size.
    pub block: Size,
    /// The code-block style bits (table A.19).
    pub block_style: u8,
    /// Whether the wavelet is the 5/3, and not the 9/7.
    pub reversible: bool,
    /// From the lowest resolution up; empty where precincts are not used.
    pub precincts: Vec<Size>,
}

impl ComponentCoding {
    /// The style bit for passes that bypass the MQ coder.
    pub const BYPASS: u8 = 0x01;
    /// The style bit that ends a codeword segment with every pass.
    pub const TERMINATE_EACH_PASS: u8 = 0x04;
    /// The style bit for segments whose ends a decoder can check for damage.
    pub const PREDICTABLE_TERMINATION: u8 = 0x10;
    /// The style bit for the HT block coder.
    pub const HT: u8 = 0x40;
    /// The style bit that lets each block choose between the two coders.
    pub const MIXED: u8 = 0x80;
    /// With bypass, the passes of the first four bit-planes all go through the MQ coder.
    pub(super) const PASSES_BEFORE_BYPASS: u16 = 10;
    /// The side of a precinct where none is stated, which is also the largest.
    pub const LARGEST_PRECINCT: u32 = 1 << 15;

    pub(super) fn parse(body: &mut &[u8], style: u8) -> Result<Self> {
        let (levels, across, down) = (body.try_get_u8()?, body.try_get_u8()?, body.try_get_u8()?);
        if levels > 32 {
            return Err(Error::field("the number of levels", levels));
        }
        if across.saturating_add(down) > 8 {
            return Err(Error::field("xcb + ycb", u16::from(across) + u16::from(down) + 4));
        }
        let (block_style, reversible) = (body.try_get_u8()?, body.try_get_u8()? == 1);
        let precincts = (0..if style & 1 == 0 { 0 } else { levels + 1 }).map(|_| {
            let exponents = body.try_get_u8()?;
            Ok(Size { width: 1 << (exponents & 0xF), height: 1 << (exponents >> 4) })
        });
        let block = Size { width: 4 << across, height: 4 << down };
        Ok(Self { levels, block, block_style, reversible, precincts: precincts.collect::<Result<_>>()? })
    }

    /// Whether this pass of a Part 1 block, counted from 0, bypasses the MQ coder (table D.9).
    pub fn is_raw_pass(block_style: u8, pass: u16) -> bool {
        block_style & Self::BYPASS != 0 && pass >= Self::PASSES_BEFORE_BYPASS && !pass.is_multiple_of(3)
    }

    /// Whether blocks may use the High-Throughput coder of Part 15.
    pub fn is_ht(&self) -> bool {
        self.block_style & Self::HT != 0
    }

    /// The size of the precincts of one resolution.
    pub fn precinct(&self, resolution: u8) -> Size {
        self.precincts.get(usize::from(resolution)).copied().unwrap_or(Size::square(Self::LARGEST_PRECINCT))
    }
}

/// The QCD or QCC segment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Quantisation {
    /// [`Quantisation::NONE`], [`Quantisation::DERIVED`] or [`Quantisation::EXPOUNDED`].
    pub style: u8,
    /// The number of guard bits.
    pub guard_bits: u8,
    /// The exponent and the mantissa of each band, LL first.
    pub steps: Vec<(u8, u16)>,
}

impl Quantisation {
    /// The style without quantisation, whose steps have exponents alone.
    pub const NONE: u8 = 0;
    /// The style that states the step of the LL band alone.
    pub const DERIVED: u8 = 1;
    /// The style that states every step.
    pub const EXPOUNDED: u8 = 2;
    /// The bands of 32 levels. No codestream has a use for more steps.
    const MOST_STEPS: usize = 97;

    pub(super) fn parse(body: &mut &[u8]) -> Result<Self> {
        let first = body.try_get_u8()?;
        let (style, mut steps) = (first & 0x1F, Vec::new());
        if style > Self::EXPOUNDED {
            return Err(Error::field("the quantisation style", style));
        }
        while steps.is_empty() || !body.is_empty() {
            let word = if style == Self::NONE {
                u16::from(body.try_get_u8()? & 0xF8) << 8
            } else {
                body.try_get_u16()?
            };
            steps.push(((word >> 11) as u8, word & 0x7FF));
        }
        steps.truncate(Self::MOST_STEPS);
        Ok(Self { style, guard_bits: first >> 5, steps })
    }

    /// With a step for every band.
    pub(crate) fn new(reversible: bool, guard_bits: u8, steps: Vec<(u8, u16)>) -> Self {
        Self { style: if reversible { Self::NONE } else { Self::EXPOUNDED }, guard_bits, steps }
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.put_u8(self.guard_bits << 5 | self.style);
        for &(exponent, mantissa) in &self.steps {
            match self.style {
                Self::NONE => out.put_u8(exponent << 3),
                _ => out.put_u16(u16::from(exponent) << 11 | mantissa),
            }
        }
    }
}

/// One entry of POC.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ProgressionChange {
    /// RSpoc to REpoc.
    pub resolutions: std::ops::Range<u8>,
    /// CSpoc to CEpoc.
    pub components: std::ops::Range<u16>,
    /// LYEpoc.
    pub layer_end: u16,
    /// Ppoc.
    #[serde(serialize_with = "Progression::serialize_as_text")]
    pub progression: Progression,
}

impl ProgressionChange {
    pub(super) fn parse(body: &mut &[u8], size: &ImageSize) -> Result<Self> {
        let (resolution, component) = (body.try_get_u8()?, size.read_component(body)?);
        let (layer_end, resolution_end) = (body.try_get_u16()?, body.try_get_u8()?);
        let component_end = Some(size.read_component(body)?).filter(|&end| end != 0).unwrap_or(256);
        Ok(Self {
            resolutions: resolution..resolution_end,
            components: component..component_end,
            layer_end,
            progression: Progression::parse(body)?,
        })
    }

    /// For fewer than 256 components.
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.extend([self.resolutions.start, self.components.start as u8]);
        out.put_u16(self.layer_end);
        out.extend([self.resolutions.end, self.components.end as u8, self.progression as u8]);
    }
}

/// The CAP segment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Capabilities {
    /// Each part of the standard that a decoder needs, with its Ccap field.
    pub parts: Vec<(u8, u16)>,
}

impl Capabilities {
    /// The bit of Ccap15 for HT blocks with the 9/7 wavelet.
    pub const HT_IRREVERSIBLE: u16 = 1 << 5;

    /// Says that every block is HT, with one set of passes and at most so many magnitude planes, up to 27.
    pub(super) fn write_ht(out: &mut Vec<u8>, magnitude_bound: u32, reversible: bool) {
        out.put_u32(1 << (32 - 15));
        out.put_u16(
            magnitude_bound.saturating_sub(8) as u16 | if reversible { 0 } else { Self::HT_IRREVERSIBLE },
        );
    }

    pub(super) fn parse(body: &mut &[u8]) -> Result<Self> {
        let pcap = body.try_get_u32()?;
        let parts = (1..=32).filter(|part| pcap >> (32 - part) & 1 != 0);
        Ok(Self { parts: parts.map(|part| Ok((part, body.try_get_u16()?))).collect::<Result<_>>()? })
    }

    /// Ccap15, the field of HT.
    pub fn ht(&self) -> Option<u16> {
        self.parts.iter().find(|(part, _)| *part == 15).map(|&(_, field)| field)
    }

    /// B, the bound on the magnitude bit-planes of HT blocks (T.814, A.3).
    pub fn ht_magnitude_bound(&self) -> Option<u16> {
        Some(match self.ht()? & 0x1F {
            code @ ..=19 => code + 8,
            31 => 74,
            code => 4 * (code - 19) + 27,
        })
    }
}
