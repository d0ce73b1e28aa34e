//! The units of a stream's timestamps.

use ffmpeg_next::Rational;

#[derive(Clone, Copy)]
pub(crate) struct Clock {
    /// Seconds per unit of a timestamp.
    pub time_base: Rational,
    /// The nominal frames per second.
    pub frame_rate: Rational,
}

impl Clock {
    /// The clock whose timestamps count frames.
    pub fn counting(frame_rate: Rational) -> Self {
        Self { time_base: frame_rate.invert(), frame_rate }
    }

    /// The nominal duration of a frame, in the time base.
    pub fn period(self) -> i64 {
        ((1.0 / f64::from(self.frame_rate) / f64::from(self.time_base)).round() as i64).max(1)
    }
}
