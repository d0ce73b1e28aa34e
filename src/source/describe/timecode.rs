//! The timecode of the first chosen frame.

use ffmpeg_next::{Stream, format::context::Input, media};

use crate::{
    picture::{Rational, Timecode},
    source::pictures::tags::known,
};

/// The timecode that a container gives its first frame.
#[derive(Clone)]
pub(super) struct StartTimecode {
    text: String,
    /// Its frames per second, where the container states them.
    rate: Option<Rational>,
}

impl StartTimecode {
    /// `base` is the frames in a nominal second, if the header gives that in place of a track with a rate.
    pub fn of(
        input: &Input,
        stream: &Stream,
        base: Option<u32>,
        picture_rate: Option<Rational>,
    ) -> Option<Self> {
        let text_of = |stream: &Stream| stream.metadata().get("timecode").map(String::from);
        let text = text_of(stream)
            .or_else(|| input.metadata().get("timecode").map(String::from))
            .or_else(|| input.streams().find_map(|other| text_of(&other)))?;
        let is_track = |other: &Stream| {
            other.parameters().medium() == media::Type::Data && text_of(other).as_ref() == Some(&text)
        };
        let of_track = input.streams().find(is_track).and_then(|track| known(track.avg_frame_rate()));
        // A nominal second of timecode lasts as long as a nominal second of pictures.
        let of_base = base.zip(picture_rate).and_then(|(base, rate)| {
            let den = rate.den.checked_mul(per_second(rate))?;
            Some(Rational::new(rate.num.checked_mul(base)?, den).in_lowest_terms())
        });
        let rate = of_track.map(|rate| Rational::new(rate.0 as u32, rate.1 as u32)).or(of_base);
        Some(Self { text, rate })
    }

    /// The timecode for pictures at `rate`. `former_rate` is theirs in the input, if the user has changed it.
    pub fn at(&self, rate: Rational, former_rate: Option<Rational>) -> Option<Timecode> {
        if let Some(former) = former_rate.filter(|&former| !is_same_rate(former, rate)) {
            // The hours, minutes and seconds stay, and the frames are counted at the new rate.
            let (whole, frames) = self.text.split_at(self.text.rfind([':', ';', '.'])? + 1);
            let frames = u64::from(frames.parse::<u8>().ok()?) * u64::from(per_second(rate));
            return Timecode::parse(
                &format!("{whole}{}", frames / u64::from(per_second(self.rate.unwrap_or(former)))),
                rate,
            );
        }
        Timecode::parse(&self.text, self.rate.filter(|&own| !is_same_rate(own, rate)).unwrap_or(rate))
    }
}

fn per_second(rate: Rational) -> u32 {
    (rate.as_f64().round() as u32).max(1)
}

/// Whether one is at most a rounding of the other, as 2997/100 is of 30000/1001.
fn is_same_rate(a: Rational, b: Rational) -> bool {
    (a.as_f64() / b.as_f64() - 1.0).abs() < 1e-4
}
