//! The mean frame rate of an input whose frames do not all last as long.

use crate::{
    picture::Rational,
    source::{demux::Demuxer, ffi},
};

/// An input is read to its end only if the steps between these first frames differ.
const FIRST_FRAMES: usize = 240;

/// From the timestamps of a stream's packets; `None` if it has a steady rate, or lacks timestamps.
pub(crate) fn of_packets(mut demuxer: Demuxer, stream: usize) -> Option<Rational> {
    let (time_base, codec) =
        demuxer.input().stream(stream).map(|own| (own.time_base(), own.parameters().id()))?;
    demuxer.select(&[stream], codec);
    demuxer.skim(codec, true);
    let packets = std::iter::from_fn(|| demuxer.next_packet());
    let mut packets =
        packets.filter(|packet| packet.stream() == stream && packet.size() > 0 && !ffi::is_hidden(packet));
    let mut times: Vec<_> =
        packets.by_ref().take(FIRST_FRAMES).map(|packet| packet.pts()).collect::<Option<_>>()?;
    times.sort_unstable();
    // Frames between the last few may be yet to come.
    let whole = if times.len() == FIRST_FRAMES { FIRST_FRAMES - 32 } else { times.len() };
    let steps = || times[..whole].windows(2).map(|pair| pair[1].abs_diff(pair[0]));
    // Steps differ by one unit where a container rounds, as Matroska does to milliseconds.
    let rounding = u64::from(f64::from(time_base) <= 0.001);
    if steps().max()? - steps().min()? <= rounding {
        return None;
    }
    let (mut count, mut last) = (times.len(), *times.last()?);
    for packet in packets {
        (count, last) = (count + 1, last.max(packet.pts()?));
    }
    from_float((count - 1) as f64 / (last.abs_diff(times[0]) as f64 * f64::from(time_base)))
}

/// To a thousandth of a frame a second, and rounded up, so that a bit rate shared out by it is not passed.
pub(crate) fn from_float(rate: f64) -> Option<Rational> {
    (rate > 0.0 && rate < 1e6).then(|| Rational::new((rate * 1000.0).ceil() as u32, 1000).in_lowest_terms())
}
