//! What the user should know about settings that are valid.

use super::{colour::is_standard_definition, settings::Config};
use crate::{
    convert::fit::Fit,
    picture::{Colour, ColourModel, Rational, Size},
    profile::{CINEMA_CONTAINERS, CINEMA_RATES, Profile},
};

/// Something that an encode has to guess or to decide, or that may trouble a delivery.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message describes it and its fields")]
pub enum ConfigNote {
    /// Each field is the guess at a missing tag. `matrix` is the number of an ITU-R recommendation.
    #[error("the input lacks colour tags, so it is read with {}", guesses(*.rec_709_primaries, *.gamma, *.matrix))]
    GuessedColour { rec_709_primaries: bool, gamma: Option<f64>, matrix: Option<u32> },
    #[error("cinema has no alpha, so the picture is laid over black")]
    AlphaOverBlack,
    /// `fit` would make it so.
    #[error("cinema packages are flat or scope, not {picture}")]
    NotFlatOrScope { picture: Size, fit: Fit },
    /// The margins are the left, right, top and bottom ones, in pixels.
    #[error(
        "the picture is off centre so that it keeps its samples: {} pixels left, {} right, {} above, {} below",
        .margins[0], .margins[1], .margins[2], .margins[3]
    )]
    OffCentre { margins: [u32; 4] },
    #[error("cinemas do not play {rate} frames a second; the caps are those for {played}")]
    UnplayedRate { rate: Rational, played: Rational },
}

fn guesses(rec_709_primaries: bool, gamma: Option<f64>, matrix: Option<u32>) -> String {
    let guesses = [
        rec_709_primaries.then(|| "Rec. 709's primaries".into()),
        gamma.map(|gamma| format!("gamma {gamma}")),
        matrix.map(|matrix| format!("the matrix of Rec. {matrix}")),
    ];
    guesses.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

impl Config {
    /// What the user should know about this encode, such as guesses at missing colour tags.
    pub fn notes(&self) -> Vec<ConfigNote> {
        if self.settings.profile != Some(Profile::Dci) {
            return self.off_centre().into_iter().collect();
        }
        let (picture, rate) = (self.coded_format().size(), self.frame_rate);
        let full = Size { width: 2048, height: 1080 };
        let is_packaged = CINEMA_CONTAINERS.iter().chain([&full]).any(|size| {
            [1, 2]
                .iter()
                .any(|times| picture == Size { width: times * size.width, height: times * size.height })
        });
        let is_played =
            CINEMA_RATES.iter().any(|&whole| u64::from(whole) * u64::from(rate.den) == u64::from(rate.num));
        let notes = [
            self.guessed_colour(),
            self.format.alpha.then_some(ConfigNote::AlphaOverBlack),
            (!is_packaged).then(|| ConfigNote::NotFlatOrScope { picture, fit: self.nearest_container() }),
            self.off_centre(),
            (!is_played).then(|| ConfigNote::UnplayedRate { rate, played: self.playing_rate() }),
        ];
        notes.into_iter().flatten().collect()
    }

    fn off_centre(&self) -> Option<ConfigNote> {
        let ([across, down], size) = (self.placement()?.spans, self.coded_format().size());
        let margins = [across.to.start, size.width - across.to.end, down.to.start, size.height - down.to.end];
        (margins[0] != margins[1] || margins[2] != margins[3]).then_some(ConfigNote::OffCentre { margins })
    }

    fn guessed_colour(&self) -> Option<ConfigNote> {
        let (Self { format, colour, .. }, gamut) = (self, self.gamut().ok().flatten());
        let rec_709_primaries = gamut.is_some() && colour.primaries == Colour::UNSPECIFIED;
        let gamma = gamut.and_then(|gamut| gamut.gamma).filter(|_| colour.transfer == Colour::UNSPECIFIED);
        let matrix = (format.model == ColourModel::YCbCr && colour.matrix == Colour::UNSPECIFIED)
            .then(|| if is_standard_definition(format) { 601 } else { 709 });
        (rec_709_primaries || gamma.is_some() || matrix.is_some()).then_some(ConfigNote::GuessedColour {
            rec_709_primaries,
            gamma,
            matrix,
        })
    }
}
