//! The parameters that hold in one tile, once its own headers have overridden the main one (T.800 A.6).

use super::{
    coding::{ComponentCoding, Progression, ProgressionChange, Quantisation},
    error::{Error, Result},
    geometry::SubBand,
    headers::{Codestream, Header},
    size::ComponentSize,
};

/// How one tile is coded.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TileParameters {
    /// Whether packets may start with SOP.
    pub sop: bool,
    /// Whether packet headers end with EPH.
    pub eph: bool,
    /// The order of packets, unless there are `progression_changes`.
    pub progression: Progression,
    /// The entries of POC.
    pub progression_changes: Vec<ProgressionChange>,
    /// The number of quality layers.
    pub layers: u16,
    /// Whether the first three components go through the RCT or the ICT.
    pub colour_transform: bool,
    /// In the order of SIZ.
    pub components: Vec<ComponentParameters>,
}

/// How one component of one tile is coded.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ComponentParameters {
    /// From SIZ.
    pub size: ComponentSize,
    /// From COD or COC.
    pub coding: ComponentCoding,
    /// From QCD or QCC.
    pub quantisation: Quantisation,
    /// From RGN: the bit-planes by which a region of interest is raised.
    pub region_shift: u8,
}

impl TileParameters {
    /// Those of the main header.
    pub(super) fn new(codestream: &Codestream) -> Result<Self> {
        let component = |&size| ComponentParameters {
            size,
            coding: codestream.coding.components.clone(),
            quantisation: codestream.quantisation.clone(),
            region_shift: 0,
        };
        let components = codestream.size.components.iter().map(component).collect();
        Self { components, ..Self::default() }.overridden(&codestream.main)
    }

    /// With a header's COD, COC, QCD, QCC, RGN and POC in place of what held before.
    pub(super) fn overridden(mut self, header: &Header) -> Result<Self> {
        if let Some(coding) = &header.coding {
            (self.sop, self.eph, self.layers) = (coding.sop, coding.eph, coding.layers);
            (self.progression, self.colour_transform) = (coding.progression, coding.colour_transform);
            self.components.iter_mut().for_each(|each| each.coding.clone_from(&coding.components));
        }
        if let Some(quantisation) = &header.quantisation {
            self.components.iter_mut().for_each(|each| each.quantisation.clone_from(quantisation));
        }
        for (index, coding) in &header.component_coding {
            self.component(*index)?.coding.clone_from(coding);
        }
        for (index, quantisation) in &header.component_quantisation {
            self.component(*index)?.quantisation.clone_from(quantisation);
        }
        for &(index, shift) in &header.regions {
            self.component(index)?.region_shift = shift;
        }
        if !header.progression_changes.is_empty() {
            self.progression_changes.clone_from(&header.progression_changes);
        }
        Ok(self)
    }

    fn component(&mut self, index: u16) -> Result<&mut ComponentParameters> {
        self.components.get_mut(usize::from(index)).ok_or(Error::field("a component's index", index))
    }

    /// Refuses what no tile can be read with, so that every band then has a step.
    pub(super) fn check(&self) -> Result<()> {
        for ComponentParameters { coding, quantisation, .. } in &self.components {
            let steps = quantisation.steps.len();
            if quantisation.style != Quantisation::DERIVED && steps <= 3 * usize::from(coding.levels) {
                return Err(Error::field("the number of step sizes", steps as u64));
            }
            if coding.precincts.iter().skip(1).any(|size| size.width == 1 || size.height == 1) {
                return Err(Error::field("the side of a precinct above the lowest resolution", 1u8));
            }
            if coding.block_style & ComponentCoding::MIXED != 0 {
                return Err(Error::Unsupported("both block coders in one tile-component"));
            }
        }
        Ok(())
    }

    /// Whether tiles in the same place with either parameters have the same blocks and order of packets.
    pub(super) fn divides_like(&self, other: &Self) -> bool {
        (self.layers, self.progression) == (other.layers, other.progression)
            && self.progression_changes == other.progression_changes
            && self.codings().eq(other.codings())
    }

    pub(super) fn codings(&self) -> impl Iterator<Item = &ComponentCoding> {
        self.components.iter().map(|component| &component.coding)
    }

    /// The bit-planes of a band's magnitudes: Mb (equation E-2), and the shift of any region of interest.
    pub fn planes(&self, band: &SubBand) -> u32 {
        let component = &self.components[band.component];
        let bits = u32::from(component.quantisation.guard_bits) + u32::from(self.step(band).0);
        bits.saturating_sub(1) + u32::from(component.region_shift)
    }

    /// The size of a band's quantisation step (equation E-3); 1 with the 5/3 wavelet.
    pub fn step_size(&self, band: &SubBand) -> f64 {
        let (component, (exponent, mantissa)) = (&self.components[band.component], self.step(band));
        if component.coding.reversible {
            return 1.0;
        }
        let range = component.size.depth + band.orientation.gain_bits();
        (f64::from(range) - f64::from(exponent)).exp2() * (1.0 + f64::from(mantissa) / 2048.0)
    }

    /// A band's exponent and mantissa. Derived exponents fall by one with each resolution (equation E-5).
    fn step(&self, band: &SubBand) -> (u8, u16) {
        let Quantisation { style, steps, .. } = &self.components[band.component].quantisation;
        match *style {
            Quantisation::DERIVED => {
                (steps[0].0.saturating_sub(band.resolution.saturating_sub(1)), steps[0].1)
            }
            _ => steps[band.place()],
        }
    }
}
