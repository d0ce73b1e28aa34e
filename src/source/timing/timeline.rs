//! Timestamps as whole ticks that always rise, with the rounding of coarse containers undone.

use ffmpeg_next::Rational;
use num_integer::gcd;

use crate::{picture, source::clock::Clock};

/// Times are held within this many ticks, so that no sum of a few overflows.
const FARTHEST: i64 = 1 << 58;

pub(crate) struct Timeline {
    time_base: Rational,
    pub frame_rate: picture::Rational,
    /// Ticks per second.
    pub timescale: u32,
    /// The nominal duration of a frame, in ticks.
    period: i64,
    /// While every frame so far has been within this many ticks of a multiple of the period, frames are
    /// put on those multiples.
    tolerance: Option<i64>,
    /// The first frame's timestamp.
    first: Option<i64>,
    /// Ticks added since timestamps jumped back.
    shift: i64,
    /// The latest frame's time and stated duration.
    latest: Option<(i64, i64)>,
}

impl Timeline {
    pub fn new(clock: Clock) -> Self {
        /// Fine enough to place a late start, and coarse enough for a frame to last half an hour.
        const TIMESCALES: std::ops::RangeInclusive<u64> = 10_000..=1_200_000;
        let Clock { time_base, mut frame_rate } = clock;
        let fits = |rate: Rational| {
            (i64::from(rate.1) * i64::from(time_base.1)) % (i64::from(rate.0) * i64::from(time_base.0)) == 0
        };
        // Matroska, for one, rounds to milliseconds, and so cannot hold 30000/1001 or even 24.
        let rounded = !fits(frame_rate) && f64::from(time_base) <= 0.001;
        if rounded {
            frame_rate = standard_rate(frame_rate);
        }
        let (units, frames) = (time_base.1 as u64, frame_rate.0 as u64);
        // The timescale holds both a timestamp and a frame exactly if it can, and else a frame alone.
        let common = if rounded { units / gcd(units, frames) * frames } else { units };
        let exact = [common, frames].into_iter().find(|scale| scale <= TIMESCALES.end()).unwrap_or(frames);
        let least = if exact == common { *TIMESCALES.start() } else { TIMESCALES.end() / 2 };
        let timescale = least.next_multiple_of(exact);
        Self {
            time_base,
            frame_rate: picture::Rational::new(frame_rate.0 as u32, frame_rate.1 as u32),
            timescale: timescale as u32,
            period: ((timescale as f64 / f64::from(frame_rate)).round() as i64).max(1),
            tolerance: rounded.then(|| (timescale as f64 * f64::from(time_base)).ceil() as i64),
            first: None,
            shift: 0,
            latest: None,
        }
    }

    fn ticks(&self, units: i64) -> i64 {
        let Rational(num, den) = self.time_base;
        let twice = 2 * i128::from(units) * i128::from(num) * i128::from(self.timescale) / i128::from(den);
        ((twice + 1) >> 1).clamp((-FARTHEST).into(), FARTHEST.into()) as i64
    }

    /// The next frame's time, in ticks after the first frame.
    pub fn place(&mut self, pts: i64, duration: Option<i64>) -> i64 {
        let first = *self.first.get_or_insert(pts);
        let mut time = self.ticks(pts.saturating_sub(first)).saturating_add(self.shift).min(FARTHEST);
        let nearest = (time + self.period / 2).div_euclid(self.period) * self.period;
        self.tolerance = self.tolerance.filter(|&tolerance| (time - nearest).abs() <= tolerance);
        if self.tolerance.is_some() {
            time = nearest;
        }
        match self.latest {
            // A new start, as where two recordings were joined.
            Some((latest, duration)) if time < latest - 2 * self.period => {
                let resumed = (latest + duration).min(FARTHEST).max(latest + 1);
                self.shift = self.shift.saturating_add(resumed - time);
                time = resumed;
            }
            // A repeated timestamp. The frame is kept, and those after it stay in step with the sound.
            Some((latest, _)) if time <= latest => time = latest + (self.period / 2).max(1),
            _ => {}
        }
        let stated = duration.map(|duration| self.ticks(duration));
        let stated = stated
            .filter(|&ticks| self.tolerance.is_none_or(|tolerance| (ticks - self.period).abs() > tolerance));
        self.latest = Some((time, stated.unwrap_or(self.period).max(1)));
        time
    }

    /// Where the latest frame ends, by its own duration.
    pub fn end(&self) -> i64 {
        self.latest.map_or(0, |(time, duration)| time + duration)
    }

    /// A time in ticks, as seconds on the input's clock.
    pub fn seconds(&self, time: i64) -> f64 {
        self.first.unwrap_or(0) as f64 * f64::from(self.time_base) + time as f64 / f64::from(self.timescale)
    }
}

/// The whole or NTSC rate that `rate` is a rounding of, such as 60000/1001 for 19001/317; else `rate`.
pub(crate) fn standard_rate(rate: Rational) -> Rational {
    let whole = f64::from(rate).round().min(1000.0) as i32;
    let mut standard = [Rational(whole, 1), Rational(whole * 1000, 1001)].into_iter();
    standard.find(|&standard| (f64::from(standard) / f64::from(rate) - 1.0).abs() < 2e-5).unwrap_or(rate)
}
