//! The signs of the wavelets' analysis filters.

pub(super) const MAX_LEVEL: u32 = 10;

/// A wavelet of JPEG 2000 Part 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    /// The reversible 5/3.
    Reversible,
    /// The irreversible 9/7.
    Irreversible,
}

/// A sub-band: high-pass or low-pass along rows, then down columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Band {
    /// Low-pass both ways.
    LL,
    /// High-pass along rows.
    HL,
    /// High-pass down columns.
    LH,
    /// High-pass both ways.
    HH,
}

impl Filter {
    pub(super) const ALL: [Self; 2] = [Self::Reversible, Self::Irreversible];

    pub(super) fn name(self) -> &'static str {
        ["53", "97"][self as usize]
    }

    /// The taps from the centre outwards.
    fn taps(self, high: bool) -> &'static [f64] {
        match (self, high) {
            (Self::Reversible, false) => &[0.75, 0.25, -0.125],
            (Self::Reversible, true) => &[1.0, -0.5],
            (Self::Irreversible, false) => &[0.602_949, 0.266_864, -0.078_223, -0.016_864, 0.026_749],
            (Self::Irreversible, true) => &[1.115_087, -0.591_272, -0.057_544, 0.091_272],
        }
    }

    /// The one filter that does the work of `level - 1` low-pass steps and a last step.
    fn cascade(self, high: bool, level: u32) -> Vec<f64> {
        (1..=level).fold(vec![1.0], |so_far, step| {
            let (taps, spacing) = (self.taps(high && step == level), 1 << (step - 1));
            let reach = taps.len() - 1;
            let mut next = vec![0.0; so_far.len() + 2 * reach * spacing];
            for tap in 0..=2 * reach {
                for (sum, value) in next[tap * spacing..].iter_mut().zip(&so_far) {
                    *sum += taps[tap.abs_diff(reach)] * value;
                }
            }
            next
        })
    }

    /// Whether each of `len` samples meets a positive tap, with copies of the filter side by side
    /// and one of them on a coefficient near the middle.
    fn signs(self, high: bool, level: u32, len: usize) -> Vec<bool> {
        let (taps, grid) = (self.cascade(high, level), 1 << level);
        let centre = len / 2 / grid * grid + if high { grid / 2 } else { 0 };
        let period = taps.len().next_multiple_of(grid);
        let tap = |at: usize| (at + taps.len() / 2 + period - centre % period) % period;
        (0..len).map(|at| taps.get(tap(at)).is_some_and(|&tap| tap > 0.0)).collect()
    }
}

impl Band {
    pub(super) const ALL: [Self; 4] = [Self::LL, Self::HL, Self::LH, Self::HH];

    pub(super) fn name(self) -> &'static str {
        ["ll", "hl", "lh", "hh"][self as usize]
    }
}

/// The signs along a row and down a column.
pub(super) fn signs(filter: Filter, band: Band, level: u32, size: (usize, usize)) -> (Vec<bool>, Vec<bool>) {
    let level = level.clamp(1, MAX_LEVEL);
    (
        filter.signs(matches!(band, Band::HL | Band::HH), level, size.0),
        filter.signs(matches!(band, Band::LH | Band::HH), level, size.1),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cascades_reach_the_known_worst_case_gains() {
        for (filter, low, high) in [(Filter::Reversible, 2.94, 8.16), (Filter::Irreversible, 1.91, 6.90)] {
            let gain = |high, level| filter.cascade(high, level).iter().map(|t| t.abs()).sum::<f64>().powi(2);
            let worst = |high| (1..=7).map(|level| gain(high, level)).fold(0.0, f64::max);
            assert!((worst(false) - low).abs() < 0.02 && (worst(true) - high).abs() < 0.02, "{filter:?}");
        }
    }
}
