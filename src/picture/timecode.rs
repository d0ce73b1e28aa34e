//! SMPTE timecodes (ST 12-1).

use serde::{Deserialize, Serialize};

use super::format::Rational;

/// A SMPTE timecode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timecode {
    /// Frames of the timecode since 00:00:00:00.
    pub frame: u32,
    /// Whether labels are skipped to keep up with the clock.
    pub drop_frame: bool,
    /// Its frames per second, which need not be the picture's. `None` stands for the picture's.
    #[serde(default)]
    pub rate: Option<Rational>,
}

impl Timecode {
    /// A count of frames at `rate`.
    pub fn new(frame: u32, drop_frame: bool, rate: Rational) -> Self {
        Self { frame, drop_frame, rate: Some(rate) }
    }

    /// Reads `01:00:00:00`, or with `;` or `.` before the frames a drop-frame timecode.
    ///
    /// Gives `None` for other text, and for a rate above the 255 that a timecode track can record.
    pub fn parse(text: &str, rate: Rational) -> Option<Self> {
        let fields: Vec<u32> = text
            .trim()
            .split([':', ';', '.'])
            .map(|field| field.parse::<u8>().ok().map(u32::from))
            .collect::<Option<_>>()?;
        let [hours, minutes, seconds, frames] = fields[..] else { return None };
        let per_second = Some(rate.as_f64().round() as u32).filter(|count| (1..=255).contains(count))?;
        let drop_frame = text.contains([';', '.']) && per_second.is_multiple_of(30);
        let minutes = 60 * hours + minutes;
        let dropped = dropped_labels(per_second, drop_frame) * (minutes - minutes / 10);
        Some(Self::new((60 * minutes + seconds) * per_second + frames - dropped, drop_frame, rate))
    }

    /// The timecode `seconds` later, which passes from 23:59:59 to 00:00:00.
    pub fn after(self, seconds: f64, picture_rate: Rational) -> Self {
        let rate = self.rate.unwrap_or(picture_rate).as_f64();
        // A slower timecode has one label for several pictures, so only rounding errors are rounded up.
        let slack = (rate / picture_rate.as_f64()).min(1.0) / 2.0;
        let per_second = (rate.round() as u32).clamp(1, 255);
        let day = 24 * 6 * (600 * per_second - 9 * dropped_labels(per_second, self.drop_frame));
        let frame = u64::from(self.frame).saturating_add((seconds * rate + slack) as u64);
        Self { frame: (frame % u64::from(day)) as u32, ..self }
    }
}

/// The labels that are skipped at the start of each minute but every tenth: two in 30.
pub(crate) fn dropped_labels(per_second: u32, drop_frame: bool) -> u32 {
    if drop_frame { per_second / 30 * 2 } else { 0 }
}
