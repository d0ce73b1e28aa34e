//! What rate control aims at, in the units it works in.

use super::{
    settings::{Config, Rate},
    style::Style,
};
use crate::{
    codestream::{MAX_BYTES, Structure},
    error::{Invalid, Result, Setting, ensure},
    picture::Format,
};

/// Where the last layer ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Goal {
    Lossless,
    /// At a cap on the codestream.
    Bytes(u64),
    /// At this squared error, summed over the frame.
    SquaredError(f64),
    /// At the slope that suits a quantiser of this size, in sample values.
    StepSize(f64),
}

#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub goal: Goal,
    /// Caps for the layers before the last.
    pub layer_caps: Vec<u64>,
    /// The cap on the tile-parts of each component, if the profile has one.
    pub component_cap: Option<u64>,
    /// The unpadded size of a codestream whose first layer is empty.
    pub least_bytes: u64,
}

impl Target {
    pub fn new(config: &Config, format: &Format, style: &Style, structure: &Structure) -> Result<Self> {
        let frame_rate = config.playing_rate();
        let cap = |rate: Rate| rate.byte_cap(frame_rate).map(|cap| cap.min(MAX_BYTES));
        let goal = match config.settings.rate {
            Rate::Psnr(db) => {
                Setting::Psnr.check_range(db, 10.0, 120.0)?;
                Goal::SquaredError(format.peak().powi(2) * format.samples() as f64 / 10f64.powf(db / 10.0))
            }
            Rate::Quality(quality) => {
                Setting::Quality.check_range(quality.into(), 1.0, 100.0)?;
                // One 8-bit code at 100, doubling with every 14 points less.
                Goal::StepSize(format.peak() / 255.0 * (f64::from(100 - quality) / 14.0).exp2())
            }
            rate => cap(rate).map_or(Goal::Lossless, Goal::Bytes),
        };
        let layer_caps = config.settings.layers.iter().map(|&rate| cap(rate)).collect::<Option<_>>();
        let layer_caps = layer_caps.ok_or(Invalid::UncappedLayer)?;
        let mut component_cap = None;
        if let (Some((rules, level)), Goal::Bytes(cap)) = (style.profile, goal) {
            component_cap = level.caps(frame_rate)[1];
            let least = rules.least_bytes;
            ensure(cap >= least, Invalid::CapUnderProfile { profile: rules.name, cap, least })?;
        }
        let target = Self { goal, layer_caps, component_cap, least_bytes: structure.least_bytes() };
        target.check_room(structure)?;
        Ok(target)
    }

    /// Refuses caps that leave no room for the headers.
    fn check_room(&self, structure: &Structure) -> Result<()> {
        let last = if let Goal::Bytes(cap) = self.goal { Some(cap) } else { None };
        let mut before = None;
        for cap in self.layer_caps.iter().copied().chain(last) {
            match before {
                None => {
                    let least = self.least_bytes;
                    ensure(cap >= least, Invalid::CapUnderHeaders { cap, least })?;
                }
                Some(before) => {
                    let least = before + structure.empty_layer_bound();
                    ensure(cap >= least, Invalid::CapUnderLayer { cap, before, least })?;
                }
            }
            before = Some(cap);
        }
        Ok(())
    }
}
