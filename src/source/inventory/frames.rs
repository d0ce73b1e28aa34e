//! The decoder's pictures, held to the packets that went into it.

use std::collections::VecDeque;

use ffmpeg_next::{Packet, codec::Id};

use crate::source::ffi;

/// The most packets by which a picture can leave a decoder late. Encoders reorder up to 32.
const REORDERING: u64 = 64;
/// A packet of up to this many bytes holds no picture, but ends a sequence or repeats a frame.
const NO_PICTURE: usize = 8;

/// A packet whose picture has not come.
struct Awaited {
    /// Its place among the packets that were sent.
    number: u64,
    pts: i64,
    /// The number of the first frame that came with a later timestamp.
    overtaken_by: Option<u64>,
}

pub(crate) struct FrameLedger {
    codec: Id,
    /// Whether each packet must give a picture.
    is_one_to_one: bool,
    /// Whether frames are predicted from others, which may lie before the input.
    is_predicted: bool,
    awaited: VecDeque<Awaited>,
    sent: u64,
    /// The number and timestamp of the first picture's packet.
    first: Option<(u64, i64)>,
    /// The same for the first key frame. Some decoders give pictures before it, and still skip its leading ones.
    first_key: Option<(u64, i64)>,
    /// Packets before this one may have been lost to damage that has been reported already.
    excused: u64,
    /// The packets at the start that could not be decoded without frames from before the input.
    pub lead_in: u64,
}

impl FrameLedger {
    pub fn new(codec: Id, is_independent: bool) -> Self {
        // In other codecs a packet may repeat the frame before it, or hold one that is never shown.
        let is_predicted =
            matches!(codec, Id::H264 | Id::HEVC | Id::MPEG1VIDEO | Id::MPEG2VIDEO | Id::AV1 | Id::FFV1);
        Self {
            codec,
            is_one_to_one: is_independent || is_predicted,
            is_predicted,
            awaited: VecDeque::new(),
            sent: 0,
            first: None,
            first_key: None,
            excused: 0,
            lead_in: 0,
        }
    }

    /// A packet goes to the decoder.
    pub fn send(&mut self, packet: &Packet) {
        let is_shown = self.is_one_to_one && packet.size() > NO_PICTURE && !ffi::is_hidden(packet);
        let pts = packet.pts().filter(|_| is_shown);
        self.awaited.extend(pts.map(|pts| Awaited { number: self.sent, pts, overtaken_by: None }));
        self.first_key =
            self.first_key.or(packet.pts().filter(|_| packet.is_key()).map(|pts| (self.sent, pts)));
        self.sent += 1;
    }

    /// The decoder has reported damage, which accounts for any packet that it has in hand.
    pub fn excuse(&mut self) {
        self.excused = self.sent;
    }

    /// The picture for `frame` has come, from the packet with this timestamp. Tells of one that never will.
    pub fn receive(&mut self, frame: u64, pts: Option<i64>, is_interlaced: bool) -> Option<String> {
        // These may give each field a packet.
        if is_interlaced && matches!(self.codec, Id::H264 | Id::MJPEG | Id::JPEG2000) {
            self.is_one_to_one = false;
            self.awaited.clear();
        }
        let own = self.awaited.remove(self.awaited.iter().position(|awaited| Some(awaited.pts) == pts)?)?;
        self.first.get_or_insert((own.number, own.pts));
        let earlier = self.awaited.iter_mut().take_while(|awaited| awaited.number < own.number + REORDERING);
        earlier
            .filter(|awaited| awaited.pts < own.pts)
            .for_each(|awaited| _ = awaited.overtaken_by.get_or_insert(frame));
        let is_reordered = self.is_predicted && !matches!(self.codec, Id::AV1 | Id::FFV1);
        self.give_up_before(own.number.saturating_sub(if is_reordered { REORDERING } else { 0 }))
    }

    /// The decoder has ended. Tells of a picture that never came.
    pub fn settle(&mut self) -> Option<String> {
        self.give_up_before(u64::MAX)
    }

    fn give_up_before(&mut self, number: u64) -> Option<String> {
        let (first_number, first_pts) = self.first?.max(self.first_key.unwrap_or_default());
        let overdue = self.awaited.partition_point(|awaited| awaited.number < number);
        let mut lost = None;
        for awaited in self.awaited.drain(..overdue).filter(|awaited| awaited.number >= self.excused) {
            let is_leading = awaited.number < first_number
                || awaited.pts < first_pts && awaited.number < first_number + REORDERING;
            if is_leading && self.is_predicted {
                self.lead_in += 1;
            } else {
                lost.get_or_insert(awaited.overtaken_by);
            }
        }
        lost.map(|overtaken_by| match overtaken_by {
            Some(frame) => format!("the packet for frame {frame} gave no picture"),
            None => "a packet gave no picture".into(),
        })
    }
}
