//! The pictures and frame rates that deliveries allow, which are fewer than their codestreams could have.

use super::{Profile, app2e, rules::Rules};
use crate::{
    error::Invalid,
    picture::{ColourModel, Format, Rational},
};

impl Rules {
    /// The rule that this frame rate breaks, if any.
    pub fn rate_breach(&self, rate: Rational) -> Option<String> {
        match self.profile {
            Profile::Dci => {
                let most = self.top_cinema_rate();
                (rate.as_f64() > most.into())
                    .then(|| self.needs(format!("at most {most} frames a second"), rate))
            }
            Profile::Imf => {
                (!app2e::is_allowed_rate(rate)).then(|| self.needs("a frame rate of App 2E", rate))
            }
            Profile::Broadcast => None,
        }
    }

    /// SMPTE ST 429-2, table 1.
    fn top_cinema_rate(&self) -> u32 {
        if self.largest.width > 2048 { 30 } else { 60 }
    }
}

impl Profile {
    /// Refuses codestreams of `format` that no package could hold, and names the filter that would help.
    pub(crate) fn check_delivery(self, format: Format, rate: Rational) -> Result<(), Invalid> {
        let (rule, mut filters) = match self {
            Self::Dci => {
                let rules = super::rules::ALL
                    .iter()
                    .find(|rules| rules.profile == self && rules.holds(format.size()));
                let halved = Rational::new(rate.num, rate.den.saturating_mul(2)).in_lowest_terms();
                (rules.and_then(|rules| rules.rate_breach(rate)), vec![format!("fps={halved}")])
            }
            Self::Imf => (app2e::App2ePicture { format, rate, colour: None }.breach(), Vec::new()),
            Self::Broadcast => (None, Vec::new()),
        };
        let Some(rule) = rule else { return Ok(()) };
        if self == Self::Imf {
            let nearest = app2e::nearest_rate(rate);
            filters.extend((!app2e::is_allowed_rate(rate)).then(|| format!("fps={nearest}")));
            let breaks =
                |format| app2e::App2ePicture { format, rate: nearest, colour: None }.breach().is_some();
            let depth = [10, 12].into_iter().find(|&depth| depth >= format.depth).unwrap_or(16);
            let keeps_chroma = format.model == ColourModel::YCbCr && !breaks(Format { depth, ..format });
            let family = if keeps_chroma { "yuv422p" } else { "gbrp" };
            filters.extend(breaks(format).then(|| format!("format={family}{depth}le")));
        }
        Err(Invalid::PictureOutsideProfile { rules: vec![rule], fit: None, filter: Some(filters.join(",")) })
    }
}
