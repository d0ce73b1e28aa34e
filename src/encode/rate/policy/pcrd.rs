//! What both policies do when blocks are cut by their slopes (PCRD): where to cut, and whether the
//! quantiser was fine enough for that cut.

use super::{decoders, psnr::PsnrSearch};
use crate::{
    encode::{
        plan::{Goal, Plan, Quantiser},
        rate::interface::{Energies, Limit, Mechanism, Outcome},
    },
    error::{Invalid, Result},
};

/// The size of a quantiser whose error almost never survives the decoder's rounding.
pub(super) const FINEST: f64 = 0.125;

// These two slopes are over the square of the quantiser's size.
/// The last plane's passes end around here. If the cut falls lower, passes of a plane that was not coded
/// would have been better than some that were kept.
const LEAST_SLOPE: f64 = 0.23;
/// At constant quality nearly all is kept. Only passes well under the last plane's usual ones go.
const QUALITY_SLOPE: f64 = 0.1;

/// A quantiser that is too coarse is mostly so by little, and is made this many times finer.
const SMALL_REFINEMENT: f64 = 1.15;
/// After this many such misses the guess was far off, and each further one adds a whole plane.
const NEAR_MISSES: u32 = 2;

/// The share of its cap that a frame must fill, so that under 1% of the rate goes unused.
const LEAST_FILL: f64 = 0.992;
/// The most rounds spent on filling the cap. Only small frames need any, and their rounds are cheap.
const FILLING_ROUNDS: u32 = 24;
/// The first share by which the size falls. It halves whenever a round fills the cap no better.
const FIRST_STRIDE: f64 = 0.125;
/// Under this share, lengths no longer change,
const LEAST_STRIDE: f64 = 0.002;
/// so the strides start again from this one, whose halves are not those that were tried.
const RESTART_STRIDE: f64 = 0.3;

#[derive(Clone)]
pub(super) struct Pcrd {
    /// The size of the next round's quantiser.
    pub size: f64,
    /// Present while a frame with a PSNR to reach can still come nearer to it.
    pub psnr_search: Option<PsnrSearch>,
    /// The least size that is worth trying.
    finest: f64,
    /// See [`decoders::deviation`].
    deviation: f64,
    /// The rounds whose quantiser was too coarse.
    misses: u32,
    filling: Option<Filling>,
}

/// A small frame has few passes, and no choice of them may come near its cap. The quantiser is then
/// made finer in shrinking strides, which lengthens every pass a little.
#[derive(Clone)]
struct Filling {
    best_size: f64,
    best_length: u64,
    stride: f64,
    rounds: u32,
}

/// Visual weights make the steps of some bands up to 38 times the size. A PSNR counts their error in full,
/// so it may need a size at which even those are as fine as [`FINEST`].
fn finest_size(plan: &Plan) -> f64 {
    let importances = plan.geometry.bands.iter().map(|band| band.importance);
    match plan.target.goal {
        Goal::SquaredError(_) => FINEST * importances.fold(1.0, f64::min).sqrt(),
        _ => FINEST,
    }
}

impl Pcrd {
    pub fn new(plan: &Plan) -> Self {
        let samples = plan.format.samples() as f64;
        let (size, psnr_search) = match plan.target.goal {
            Goal::Lossless => (1.0, None),
            Goal::StepSize(size) => (size, None),
            // Two 8-bit codes, and less with more bits for each sample. That is finer than most pictures
            // need at this rate; the sample is coded again if not.
            Goal::Bytes(cap) => (plan.format.peak() / 128.0 / (1.0 + 8.0 * cap as f64 / samples), None),
            // No picture needs finer steps than noise does, whose error is a twelfth of their square.
            // This is half a plane finer still.
            Goal::SquaredError(error) => ((6.0 * error / samples).sqrt(), Some(PsnrSearch::new(error))),
        };
        Self {
            size: size.max(FINEST),
            psnr_search,
            finest: finest_size(plan),
            deviation: 0.0,
            misses: 0,
            filling: None,
        }
    }

    pub fn resize(&mut self, size: f64) {
        self.size = size.max(self.finest);
    }

    pub fn is_finest(&self) -> bool {
        self.size <= self.finest
    }

    pub fn limit(&self, plan: &Plan) -> Limit {
        match (plan.target.goal, &self.psnr_search) {
            (Goal::Lossless, _) => Limit::None,
            (Goal::StepSize(_), _) => Limit::Slope(QUALITY_SLOPE * self.size * self.size),
            (Goal::Bytes(cap), _) => Limit::Bytes(cap),
            (Goal::SquaredError(_), Some(search)) => Limit::SquaredError(search.predicted_error),
            (Goal::SquaredError(_), None) => Limit::Slope(0.0),
        }
    }

    /// Whether a cut at [`Pcrd::limit`] will do. If not, the size has changed.
    pub fn accepts(
        &mut self,
        plan: &Plan,
        quantiser: &Quantiser,
        frame: &dyn Mechanism,
        Outcome { slope, length, energies }: Outcome,
    ) -> bool {
        self.note_energies(energies);
        match plan.target.goal {
            Goal::Lossless => true,
            Goal::StepSize(_) => !self.refine_if_flat(plan, frame),
            Goal::SquaredError(_) => {
                !self.refine_if_flat(plan, frame)
                    && (slope > 0.0 || !self.refine_if_coarse(plan, quantiser, slope))
            }
            Goal::Bytes(cap) => {
                if self.filling.is_none() && self.refine_if_coarse(plan, quantiser, slope) {
                    return false;
                }
                // No pass can be lengthened at the finest quantiser, nor where a profile fixes the steps.
                let cannot_grow = slope == 0.0 && self.size == FINEST || plan.style.profile.is_some();
                cannot_grow || !self.refine_to_fill(length, cap)
            }
        }
    }

    pub fn note_energies(&mut self, energies: Energies) {
        self.deviation = decoders::deviation(energies);
    }

    /// The squared error to hold against the plan's goal, for a frame that we measured at `measured`.
    pub fn decoded_error(&self, plan: &Plan, measured: f64) -> f64 {
        match plan.target.goal {
            // While the search is on, an exact frame may have a sample that is about to tip.
            Goal::SquaredError(goal) if decoders::matter_at(&plan.format, goal) => {
                let tipping = f64::from(u8::from(self.psnr_search.is_some()));
                decoders::decoded_error(&plan.format, measured + tipping, self.deviation)
            }
            _ => measured,
        }
    }

    /// Whether an accepted cut with this measured error will do. If not, the size or the limit has changed.
    /// A goal is never missed: the last resort keeps all passes of the finest quantiser, and then this fails.
    pub fn confirm(&mut self, plan: &Plan, measured: f64) -> Result<bool> {
        let Goal::SquaredError(goal) = plan.target.goal else { return Ok(true) };
        let (error, least_error) = (self.decoded_error(plan, measured), self.decoded_error(plan, 0.0));
        if let Some(search) = &mut self.psnr_search {
            let Some(size) = search.correct(self.size, error) else { return Ok(true) };
            if !search.has_failed() && least_error <= goal {
                self.resize(size);
                return Ok(false);
            }
        } else if error <= goal {
            return Ok(true);
        } else if self.size <= finest_size(plan) {
            // The way from decibels to an error and back leaves noise in the last digits.
            let goal = (plan.format.psnr(goal) * 1e6).round() / 1e6;
            return Err(Invalid::PsnrOutOfReach { goal, reached: plan.format.psnr(error) }.into());
        }
        (self.size, self.finest, self.psnr_search) = (finest_size(plan), finest_size(plan), None);
        Ok(false)
    }

    /// Where a profile fixes the steps, many sizes give one quantiser, and another round with the same
    /// one would find nothing new.
    pub fn differs_from(&self, plan: &Plan, quantiser: &Quantiser) -> bool {
        Quantiser::irreversible(plan, self.size).multipliers != quantiser.multipliers
    }

    /// Gives a frame with no detail the finest quantiser, and says whether that is a change. Such a
    /// frame costs next to nothing at any quality, so black stays exactly black.
    pub fn refine_if_flat(&mut self, plan: &Plan, frame: &dyn Mechanism) -> bool {
        let refines = plan.style.levels > 0 && self.size > FINEST && frame.is_flat();
        if refines {
            (self.size, self.finest, self.psnr_search) = (FINEST, FINEST, None);
        }
        refines
    }

    /// Makes the quantiser finer if the cut fell at too low a slope, and says whether it did.
    fn refine_if_coarse(&mut self, plan: &Plan, quantiser: &Quantiser, slope: f64) -> bool {
        while slope < LEAST_SLOPE * self.size * self.size && !self.is_finest() {
            self.misses += 1;
            self.resize(self.size / if self.misses > NEAR_MISSES { 2.0 } else { SMALL_REFINEMENT });
            if self.differs_from(plan, quantiser) {
                return true;
            }
        }
        false
    }

    /// Moves the quantiser if the frame falls short of its cap, and says whether it did. The last move
    /// is back to the best size.
    fn refine_to_fill(&mut self, length: u64, cap: u64) -> bool {
        if length as f64 >= LEAST_FILL * cap as f64 {
            return false;
        }
        let first = Filling { best_size: self.size, best_length: 0, stride: FIRST_STRIDE, rounds: 0 };
        let filling = self.filling.get_or_insert(first);
        if length > filling.best_length {
            (filling.best_size, filling.best_length) = (self.size, length);
        } else {
            filling.stride =
                if filling.stride > LEAST_STRIDE { filling.stride / 2.0 } else { RESTART_STRIDE };
        }
        filling.rounds += 1;
        let stride = if filling.rounds < FILLING_ROUNDS { filling.stride } else { 0.0 };
        let size = filling.best_size * (1.0 - stride);
        filling.rounds <= FILLING_ROUNDS && std::mem::replace(&mut self.size, size) != size
    }
}
