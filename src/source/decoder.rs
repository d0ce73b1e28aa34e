//! A decoder that says which frames are damaged.

use std::sync::Arc;

use ffmpeg_next::{Error, Frame, Packet, Stream, codec::Id, decoder, media};

use super::{
    error::{DemuxError, Result},
    ffi::{self, LogCapture, LogLine, Memory, Nvdec, Threads},
};

/// What decoders log below the level of an error when they have made up samples.
const SIGNS_OF_DAMAGE: [&str; 4] = ["concealing", "eoi missing", "error parsing nal", "undecodable nalu"];

/// What they log as an error about pictures that are whole, or about data that is left out anyway.
const HARMLESS: [&str; 15] = [
    "mmco: unref short failure",
    "co located pocs unavailable",
    "number of reference frames",
    "illegal short term buffer state",
    "in buffering period",
    "overread vui",
    "unable to decode app fields",
    "sei type",
    "error parsing sei",
    "in exif data",
    "decoding exif data",
    "rpu validation failed",
    "previous rpu id",
    // H.261 has no key frames.
    "warning: first frame is no keyframe",
    "invalid frame dimensions 0x0",
];

/// What they say of a stream that uses something they lack.
const SIGNS_OF_LACK: [&str; 5] =
    ["not implemented", "not yet implemented", "not supported", "unsupported", "not (yet) supported"];

pub(super) enum Decoded {
    /// The frame was filled. It comes with what is wrong with it, if anything.
    Frame(Option<String>),
    /// A packet gave no frame, for this reason.
    Lost(String),
    /// The decoder needs a packet.
    Hungry,
    End,
}

pub(super) struct Decoder {
    opened: decoder::Opened,
    log: Arc<LogCapture>,
    is_video: bool,
    /// How many frames it works on at once.
    frames_in_hand: usize,
    /// Complaints that wait for their frame, each with the frame count at which it is due regardless.
    complaints: Vec<(LogLine, u64)>,
    refused: Option<Error>,
    frames: u64,
    first_pts: Option<i64>,
    /// Whether the stream was cut out of a longer one, so that errors before its first frame are no damage.
    starts_midway: Option<bool>,
}

impl Decoder {
    pub fn open(stream: &Stream, threads: Threads, memory: &Memory, nvdec: Option<&Nvdec>) -> Result<Self> {
        let id = stream.parameters().id();
        let has_alpha = stream.metadata().get("alpha_mode") == Some("1");
        // FFmpeg's own VP8 and VP9 decoders drop alpha.
        let (codec, name) = match id {
            Id::VP8 if has_alpha => (decoder::find_by_name("libvpx"), "VP8 with alpha"),
            Id::VP9 if has_alpha => (decoder::find_by_name("libvpx-vp9"), "VP9 with alpha"),
            // The usual AV1 decoder is dav1d, which knows no hardware.
            Id::AV1 if nvdec.is_some() => (decoder::find_by_name("av1"), "AV1 on NVDEC"),
            _ => (decoder::find(id), id.name()),
        };
        let codec = codec.ok_or(DemuxError::NoDecoder { codec: name })?;
        let log = LogCapture::new(memory);
        let open = || ffi::open_decoder(codec, stream.parameters(), stream.time_base(), threads, &log, nvdec);
        let opened =
            ffi::explain(open).map_err(|reason| DemuxError::DecoderRefuses { codec: name, reason })?;
        log.take();
        let is_video = stream.parameters().medium() == media::Type::Video;
        Ok(Self {
            opened,
            log,
            is_video,
            frames_in_hand: if let Threads::Frames(count) = threads { count } else { 1 },
            complaints: Vec::new(),
            refused: None,
            frames: 0,
            first_pts: None,
            starts_midway: None,
        })
    }

    /// Call it only after [`Decoded::Hungry`]. `None` ends the stream.
    pub fn send(&mut self, packet: Option<&Packet>) {
        let sent = match packet {
            // An empty packet repeats the frame before it, and the decoder would take it for the end.
            Some(packet) if packet.size() == 0 => Ok(()),
            Some(packet) => {
                self.starts_midway.get_or_insert(!packet.is_key());
                ffi::privately(|| self.opened.send_packet(packet))
            }
            None => ffi::privately(|| self.opened.send_eof()),
        };
        self.refused = sent.err().filter(|&error| error != Error::Eof);
    }

    /// Lets errors pass until the first frame, for a stream that may begin inside one.
    pub fn forgive_start(&mut self) {
        self.starts_midway = Some(true);
    }

    /// Blames the frame with this timestamp for a fault that the demuxer found.
    pub fn blame(&mut self, pts: Option<i64>, text: String) {
        self.keep(LogLine { text, is_error: true, pts });
    }

    /// Makes an ended decoder ready for another stream.
    pub fn restart(&mut self) {
        self.opened.flush();
    }

    /// The frame rate in the coded stream's own headers.
    pub fn frame_rate(&self) -> Option<ffmpeg_next::Rational> {
        self.opened.frame_rate()
    }

    pub fn receive(&mut self, frame: &mut Frame) -> Decoded {
        let result =
            self.refused.take().map_or_else(|| ffi::privately(|| self.opened.receive_frame(frame)), Err);
        for complaint in self.log.take() {
            if is_damage(&complaint, self.is_video) {
                self.keep(complaint);
            }
        }
        let forgiven = self.frames == 0 && self.starts_midway == Some(true);
        match result {
            Ok(()) => Decoded::Frame(self.damage_of(frame, forgiven)),
            Err(Error::Other { errno: libc::EAGAIN }) => Decoded::Hungry,
            Err(Error::Eof) => self.take_complaint(|_, _| true).map_or(Decoded::End, Decoded::Lost),
            Err(_) if forgiven => self.receive(frame),
            Err(error) => {
                let logged = self.take_complaint(|complaint, _| complaint.pts.is_none());
                Decoded::Lost(logged.unwrap_or_else(|| format!("it cannot be decoded ({error})")))
            }
        }
    }

    fn keep(&mut self, complaint: LogLine) {
        /// Only the first for a frame is reported, so this covers every frame that a decoder can hold.
        const MOST_KEPT: usize = 1024;
        /// The most frames by which a codec's output can trail its input.
        const REORDERING: u64 = 32;
        // One that names no frame belongs to a packet on some thread, whose error code is still to come.
        let wait = self.frames_in_hand as u64 + if complaint.pts.is_some() { REORDERING } else { 0 };
        if self.complaints.len() < MOST_KEPT {
            self.complaints.push((complaint, self.frames + wait));
        }
    }

    fn damage_of(&mut self, frame: &Frame, forgiven: bool) -> Option<String> {
        self.frames += 1;
        let (pts, frames) = (frame.pts(), self.frames);
        if forgiven {
            self.complaints.retain(|(complaint, _)| complaint.pts.is_some() && complaint.pts >= pts);
        }
        if let Some(pts) = pts {
            self.first_pts.get_or_insert(pts);
            self.log.end_frame(pts);
        }
        let logged = self.take_complaint(|complaint, due| {
            frames >= due || (complaint.pts.is_some() && complaint.pts <= pts)
        });
        let flagged = frame.is_corrupt() || frame.has_decode_errors();
        logged.or_else(|| flagged.then(|| "the decoder had to make up part of it".into()))
    }

    /// Removes the complaints that `is_due` picks, and gives the first.
    fn take_complaint(&mut self, is_due: impl Fn(&LogLine, u64) -> bool) -> Option<String> {
        // An open GOP begins with frames that refer to the GOP before it. They are never shown, and
        // its first frame only lists those references.
        let first_pts = self.first_pts;
        let is_leading = |complaint: &LogLine| {
            complaint.pts.is_some()
                && complaint.pts <= first_pts
                && complaint.text.to_lowercase().contains("ref")
        };
        self.complaints.retain(|(complaint, _)| !is_leading(complaint));
        let due: Vec<_> =
            self.complaints.extract_if(.., |(complaint, due)| is_due(complaint, *due)).collect();
        due.into_iter().next().map(|(complaint, _)| complaint.text)
    }
}

/// Whether a decoder's reason for refusing a frame is that it lacks a feature. Damage can look like an
/// unknown feature too, so this counts only for a stream of which no frame has decoded.
pub(super) fn is_lack(cause: &str) -> bool {
    SIGNS_OF_LACK.iter().any(|sign| cause.to_lowercase().contains(sign))
}

fn is_damage(complaint: &LogLine, is_video: bool) -> bool {
    let text = complaint.text.to_lowercase();
    let has = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
    // Sound decoders return their other errors.
    if is_video { has(&SIGNS_OF_DAMAGE) || (complaint.is_error && !has(&HARMLESS)) } else { has(&["crc"]) }
}
