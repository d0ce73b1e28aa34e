//! Reaching a frame of a predicted stream from a key frame near it, with the times of all frames before.

use std::{cmp::Ordering, collections::VecDeque};

use ffmpeg_next::{Packet, Stream, codec::Id};

use super::{
    demux::Demuxer,
    error::{Error, Result},
    ffi::{self, Descriptor, StreamFacts},
    pictures::{
        interface::DecodedPicture,
        split_points::{SplitPoints, has_new_setup},
    },
};
use crate::picture::FieldOrder;

/// The most places by which a frame's packet can be from its place in time.
const REORDERING: usize = 32;

pub(crate) struct KeyframeSeek {
    /// The picture packets that need no decoding.
    pub packets: u64,
    /// The timestamp and duration of each frame before the wanted one.
    pub before: VecDeque<(i64, i64)>,
    /// The wanted frame's timestamp.
    pub first: i64,
    syntax: SplitPoints,
    /// The parameter sets of the latest packet that had any.
    parameter_sets: Vec<u8>,
    /// The timestamp of the key frame at which decoding begins.
    start: i64,
    /// Whether the decoder has given a picture from there on that it takes for a key frame itself.
    has_key_frame: bool,
}

impl KeyframeSeek {
    /// How many key frames to go back by, for the streams in which each packet is one frame. In an
    /// open GOP, frames after a key frame can need those before it.
    pub fn key_frames(stream: &Stream, facts: &StreamFacts) -> Option<usize> {
        let is_progressive = facts.field_order == FieldOrder::Progressive;
        // FFmpeg decodes 4:4:4 from old versions of x264 by a remark in the very first packet.
        let is_subsampled =
            Descriptor::new(facts.format).is_some_and(|pixels| pixels.subsampling() != (1, 1));
        match stream.parameters().id() {
            Id::FFV1 | Id::VP9 | Id::AV1 => Some(1),
            Id::H264 if is_progressive && is_subsampled => Some(2),
            Id::HEVC if is_progressive => Some(2),
            Id::MPEG2VIDEO => Some(2),
            _ => None,
        }
    }

    /// `None` unless the packets alone tell which frames there are before `frame`, and when.
    pub fn find(mut demuxer: Demuxer, stream: usize, key_frames: usize, frame: u64) -> Option<Self> {
        let (frame, syntax) =
            (usize::try_from(frame).ok()?, SplitPoints::of(&demuxer.input().stream(stream)?));
        let reorders = StreamFacts::of(demuxer.input(), &demuxer.input().stream(stream)?).reorders;
        let (mut times, mut keys) = (Vec::new(), Vec::new());
        let packets = std::iter::from_fn(|| demuxer.next_packet()).filter(|packet| packet.stream() == stream);
        for (index, packet) in (0..).zip(packets) {
            let pts = packet.pts().filter(|_| packet.size() > 0)?;
            keys.extend(packet.is_key().then_some((index, pts)));
            // A stream that begins inside a GOP, or with an open one, has frames that do not decode.
            keys.first().filter(|&&(_, first)| first <= pts || ffi::is_hidden(&packet))?;
            times.extend((!ffi::is_hidden(&packet)).then_some((pts, packet.duration(), times.len())));
            if times.len() > frame.saturating_add(2 * REORDERING) {
                break;
            }
        }
        // Timestamps in the order of decoding do not tell which picture is shown when.
        if reorders && times.is_sorted() {
            return None;
        }
        times.sort_unstable();
        let is_orderly = times.is_sorted_by(|a, b| a.0 < b.0)
            && times.iter().enumerate().all(|(place, time)| place.abs_diff(time.2) <= REORDERING);
        let first = times.get(frame).filter(|_| is_orderly)?.0;
        let &(packets, start) = keys.iter().rev().filter(|key| key.1 <= first).nth(key_frames - 1)?;
        let before = times[..frame].iter().map(|time| (time.0, time.1)).collect();
        Some(Self { packets, before, first, syntax, parameter_sets: Vec::new(), start, has_key_frame: false })
    }

    /// Whether the decoder needs a packet that would be passed over, for parameters that later ones use.
    pub fn sets_parameters(&mut self, codec: Id, packet: &Packet) -> bool {
        let data = packet.data().unwrap_or_default();
        let sets = if codec == Id::MPEG2VIDEO {
            sequence_header(data).into()
        } else {
            self.syntax.parameter_sets(data)
        };
        let are_new = !sets.is_empty() && sets != self.parameter_sets;
        if are_new || has_new_setup(packet) {
            self.parameter_sets = sets;
        }
        are_new || has_new_setup(packet)
    }

    /// Whether this is the wanted frame. It fails if the decoder cannot be trusted to have it right.
    pub fn has_arrived(&mut self, decoded: &DecodedPicture) -> Result<bool> {
        self.has_key_frame |= decoded.is_key && decoded.pts >= Some(self.start);
        match decoded.pts.cmp(&Some(self.first)) {
            Ordering::Less if !self.has_key_frame || decoded.damage.is_none() => Ok(false),
            Ordering::Equal if self.has_key_frame => Ok(true),
            _ => Err(Error::KeyFramesMislead),
        }
    }
}

/// What an MPEG-2 packet has before its group or picture: the size and the quantiser matrices.
fn sequence_header(data: &[u8]) -> &[u8] {
    &data[..data.windows(4).position(|code| matches!(code, [0, 0, 1, 0x00 | 0xB8])).unwrap_or(0)]
}
