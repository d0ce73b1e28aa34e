//! Mending the timestamps of a coded stream: those that are in the order of decoding, and those of pulldown.

use std::collections::VecDeque;

use ffmpeg_next::{Rational, Stream, codec::Id, format::context::Input};

use crate::{
    picture::FieldOrder,
    source::{
        ffi::StreamFacts,
        pictures::{interface::DecodedPicture, tags::known},
    },
};

const FILM_RATE: Rational = Rational(24000, 1001);
/// The seconds of one field of NTSC video.
const FIELD: f64 = 1001.0 / 60000.0;
/// Two seconds of film, which is enough to tell a cadence from a few stray flags.
const SURVEYED_FRAMES: usize = 48;
/// More places than any codec moves a picture by. One that is later than this was lost.
const REORDERING: usize = 32;

pub(crate) struct Retimer {
    /// Seconds per unit of a timestamp.
    time_base: f64,
    may_have_pulldown: bool,
    /// While the decoder reorders pictures and the container shows no sign of knowing that.
    decoding_order: Option<DecodingOrder>,
    /// While the frames keep the cadence of pulldown: the first one's timestamp, and how many have come.
    cadence: Option<(Option<i64>, u64)>,
}

#[derive(Default)]
struct DecodingOrder {
    latest: Option<i64>,
    /// The timestamps that no picture has taken yet, which rise.
    times: VecDeque<i64>,
    /// Those of the packets whose pictures have not come, each with the pictures that have passed it.
    awaited: VecDeque<(i64, usize)>,
    has_begun: bool,
}

impl Retimer {
    pub fn new(input: &Input, stream: &Stream) -> Self {
        let facts = StreamFacts::of(input, stream);
        let time_base = known(stream.time_base()).map_or(1.0, f64::from);
        let has_flags = matches!(stream.parameters().id(), Id::MPEG2VIDEO | Id::H264 | Id::HEVC | Id::VC1);
        // Elsewhere each field of an interlaced picture may have a packet, and a timestamp, of its own.
        let has_whole_frames = facts.field_order == FieldOrder::Progressive || input.format().name() == "mxf";
        Self {
            time_base,
            may_have_pulldown: has_flags
                && time_base <= 0.001
                && known(facts.frame_rate)
                    .is_none_or(|rate| ![24, 25, 50].map(|whole| Rational(whole, 1)).contains(&rate)),
            decoding_order: (facts.reorders && has_whole_frames).then(DecodingOrder::default),
            cadence: None,
        }
    }

    /// The film's rate, if the first frames last three fields and two in turn. `look_ahead` gives the
    /// timestamp and duration of up to that many packets.
    pub fn find_pulldown(
        &mut self,
        look_ahead: impl FnOnce(usize) -> Vec<(Option<i64>, i64)>,
    ) -> Option<Rational> {
        let packets = self.may_have_pulldown.then(|| look_ahead(SURVEYED_FRAMES))?;
        let stated: Vec<_> = packets.iter().map(|&(_, duration)| duration).collect();
        // Matroska has one duration for all frames, and only its timestamps show the cadence. The last
        // few are left out, since frames between them may be yet to come.
        let mut times: Vec<_> = packets.iter().filter_map(|&(pts, _)| pts).collect();
        times.sort_unstable();
        let steps: Vec<_> =
            times.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).take(times.len() * 3 / 4).collect();
        let is_film = |durations: &[i64]| {
            let lasting = |fields: f64| {
                durations
                    .iter()
                    .filter(|&&ticks| (ticks as f64 * self.time_base / FIELD - fields).abs() < 0.1)
                    .count()
            };
            // A packet at either end may have a duration that the demuxer had to guess.
            let (short, long) = (lasting(2.0), lasting(3.0));
            short.min(long) >= 2 && short + long + 1 >= durations.len() && short.abs_diff(long) <= 3
        };
        self.cadence = (is_film(&stated) || is_film(&steps)).then_some((None, 0));
        self.cadence.map(|_| FILM_RATE)
    }

    /// Notes the timestamp of a packet that goes to the decoder.
    pub fn sent(&mut self, pts: Option<i64>) {
        match (&mut self.decoding_order, pts) {
            (Some(order), Some(pts)) if Some(pts) > order.latest => {
                order.latest = Some(pts);
                order.times.push_back(pts);
                order.awaited.push_back((pts, 0));
            }
            _ => self.decoding_order = None,
        }
    }

    /// When a decoded picture is shown. Where packets are stamped in the order of decoding, that is the
    /// earliest timestamp that is left.
    pub fn shown(&mut self, decoded: &DecodedPicture) -> Option<i64> {
        let (Some(order), Some(own)) = (&mut self.decoding_order, decoded.packet_pts) else {
            return decoded.pts;
        };
        let Some(place) = order.awaited.iter().position(|&(pts, _)| pts == own) else { return decoded.pts };
        order.awaited.remove(place);
        order.awaited.iter_mut().take(place).for_each(|(_, passed)| *passed += 1);
        // A packet that gave no picture uses up a time too, so that the others stay with their sound.
        let is_lost = |&(_, passed): &(i64, usize)| passed > if order.has_begun { REORDERING } else { 0 };
        let lost = order.awaited.iter().take_while(|awaited| is_lost(awaited)).count();
        order.awaited.drain(..lost);
        order.times.drain(..lost);
        order.has_begun = true;
        order.times.pop_front()
    }

    /// A frame's timestamp and duration, spaced evenly for as long as the cadence of pulldown holds.
    pub fn even(&mut self, pts: i64, duration: Option<i64>) -> (i64, Option<i64>) {
        if let Some((first, count)) = &mut self.cadence {
            let period = 1.0 / f64::from(FILM_RATE) / self.time_base;
            let even = first.get_or_insert(pts).saturating_add((*count as f64 * period).round() as i64);
            *count += 1;
            // The cadence alone moves a frame by half a field, and a cut in it by up to one more.
            if even.abs_diff(pts) as f64 * self.time_base < 1.6 * FIELD {
                return (even, None);
            }
            self.cadence = None;
        }
        (pts, duration)
    }
}
