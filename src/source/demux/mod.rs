//! Packets from a file, on one unbroken clock that starts with the file.

pub(crate) mod survey;

use std::{
    collections::{HashMap, VecDeque},
    ffi::CString,
    fs::File,
    io,
    os::{fd::AsFd, unix::ffi::OsStrExt},
    path::Path,
};

use ffmpeg_next::{
    Dictionary, Packet, Rescale, Stream, codec::Id, format::context::Input, media, rescale::TIME_BASE,
};

use super::{
    Options,
    error::{Result, refusal},
    ffi::{self, DeferredPacket, InputFile, LogCapture, Memory, StreamFacts},
};
use crate::{ColourModel, Format};

/// What demuxers log, and do not otherwise report, when they skip or miss part of a file.
const SIGNS_OF_DAMAGE: [&str; 9] = [
    "ended prematurely",
    "partial file",
    "ebml number",
    "exceeds containing master",
    "checksum mismatch",
    "crc mismatch",
    "failed to open segment",
    "impossible to open",
    "last frame must have been damaged",
];

pub(crate) struct Demuxer {
    file: InputFile,
    /// Microseconds to add to each timestamp.
    shift: i64,
    /// For each stream, the time that its next packet should have, in microseconds.
    expected: HashMap<usize, i64>,
    /// Where the latest packet ends in the file.
    packet_end: i64,
    failure: Option<String>,
    /// Packets that have been looked at and not yet given out.
    ahead: VecDeque<Packet>,
}

impl Demuxer {
    pub fn open(path: &Path, options: &Options, memory: &Memory) -> Result<Self> {
        let name = if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
        let file = open_file(path).map_err(|cause| refusal!("cannot open {name}: {cause}"))?;
        if file.metadata().is_ok_and(|about| about.is_file() && about.len() == 0) {
            return Err(refusal!("{name} is empty"));
        }
        let mut settings = Dictionary::new();
        settings.set("pattern_type", "none");
        let mut demuxer = None;
        if let Some(raw) = &options.raw {
            Format::new(raw.size.width, raw.size.height, ColourModel::Grey, 8).check()?;
            demuxer = Some(if raw.pix_fmt == "v210" { c"v210" } else { c"rawvideo" });
            if raw.pix_fmt != "v210" {
                settings.set("pixel_format", super::pictures::pixels::check_name(&raw.pix_fmt)?);
            }
            settings.set("video_size", &raw.size.to_string());
        }
        let unreadable = |cause| match path.extension().and_then(|extension| extension.to_str()) {
            Some("yuv" | "rgb" | "raw" | "v210" | "gray" | "y") if options.raw.is_none() => {
                refusal!("{name} has no header; give --raw-size WxH and --raw-format, such as yuv420p")
            }
            _ => refusal!("cannot read {name} as video: {cause}"),
        };
        let open = || InputFile::open(file, &url(path), demuxer, settings, LogCapture::new(memory));
        let mut file = ffi::explain(open).map_err(unreadable)?;
        // Probing decodes a frame, so the limit comes first.
        for stream in
            file.context.streams().filter(|stream| options.filter.is_none() && is_moving_picture(stream))
        {
            let (width, height) = StreamFacts::of(&file.context, &stream).size;
            Format::new(width.max(1), height.max(1), ColourModel::Grey, 8).check()?;
        }
        ffi::explain(|| file.probe()).map_err(unreadable)?;
        Ok(Self {
            shift: -file.start_time(),
            file,
            expected: HashMap::new(),
            packet_end: 0,
            failure: None,
            ahead: VecDeque::new(),
        })
    }

    pub fn input(&self) -> &Input {
        &self.file.context
    }

    /// Whether the demuxer goes by one of these names.
    pub fn is(&self, names: &[&str]) -> bool {
        self.input().format().name().split(',').any(|name| names.contains(&name))
    }

    /// Whether this is a still picture or several in a row, which have no timing.
    pub fn is_images(&self) -> bool {
        self.is(&["image2"]) || self.input().format().name().ends_with("_pipe")
    }

    /// Whether a packet's corrupt flag means damage. In a broadcast stream it also marks every join.
    pub fn flags_are_sure(&self) -> bool {
        !self.file.has_discontinuities()
    }

    /// Reads only these streams, of which the first is the picture, coded with `codec`.
    pub fn select(&mut self, streams: &[usize], codec: Id) {
        for index in (0..self.input().nb_streams() as usize).filter(|index| !streams.contains(index)) {
            ffi::ignore_stream(&mut self.file.context, index);
        }
        self.skim(codec, false);
    }

    /// Whether to seek past the data of large pictures, which must then not be used.
    pub fn skim(&mut self, codec: Id, skims: bool) {
        let is_opaque = is_uncompressed(codec) || matches!(codec, Id::PRORES | Id::FFV1);
        // Where a packet's place is known, the thread that decodes it reads it.
        self.file.defer_large_reads(is_opaque && (self.places_packets() || skims && self.is(&["matroska"])));
    }

    /// Whether a packet's position is that of its data.
    fn places_packets(&self) -> bool {
        self.is(&["rawvideo", "v210", "yuv4mpegpipe", "nut", "mov", "avi"])
    }

    /// The next packet, whose data must not be used without asking [`Demuxer::unread`]. `None` at the end of
    /// the file or of what can be read of it.
    pub fn next_packet(&mut self) -> Option<Packet> {
        self.ahead.pop_front().or_else(|| self.read_packet())
    }

    /// The timestamp and duration of up to `count` packets of a stream, which are still to come from
    /// [`Demuxer::next_packet`]. Call it before [`Demuxer::select`].
    pub fn look_ahead(&mut self, stream: usize, count: usize) -> Vec<(Option<i64>, i64)> {
        /// Over two seconds of any broadcast or disc.
        const MOST_BYTES: usize = 16 << 20;
        let (mut times, mut bytes) = (Vec::new(), 0);
        while times.len() < count
            && bytes < MOST_BYTES
            && let Some(packet) = self.read_packet()
        {
            times.extend((packet.stream() == stream).then(|| (packet.pts(), packet.duration())));
            bytes += packet.size().max(64);
            self.ahead.push_back(packet);
        }
        times
    }

    fn read_packet(&mut self) -> Option<Packet> {
        match self.file.next_packet() {
            Ok(mut packet) => {
                self.packet_end = (packet.position() as i64).saturating_add(packet.size() as i64);
                self.retime(&mut packet);
                Some(packet)
            }
            Err(ffmpeg_next::Error::Eof) => None,
            Err(error) => {
                self.failure = Some(format!("the rest of the file cannot be read ({error})"));
                None
            }
        }
    }

    /// Where the latest packet's data is, if it is still in the file.
    pub fn unread(&mut self, packet: &Packet) -> Result<Option<DeferredPacket>> {
        let is_placed = self.places_packets();
        self.file.unread(packet, is_placed).map_err(|cause| refusal!("cannot read the input: {cause}"))
    }

    fn retime(&mut self, packet: &mut Packet) {
        const LONGEST_GAP: i64 = 10_000_000;
        const LONGEST_STEP_BACK: i64 = 100_000;
        let Some(stream) = self.input().stream(packet.stream()) else { return };
        let (time_base, medium) = (stream.time_base(), stream.parameters().medium());
        let continuous = matches!(medium, media::Type::Video | media::Type::Audio);
        if let Some(dts) = packet.dts().filter(|_| continuous && self.file.has_discontinuities()) {
            let time = dts.rescale(time_base, TIME_BASE);
            let jump = self
                .expected
                .get(&packet.stream())
                .map_or(0, |&due| time.saturating_add(self.shift).saturating_sub(due));
            if !(-LONGEST_STEP_BACK..=LONGEST_GAP).contains(&jump) {
                self.shift = self.shift.saturating_sub(jump);
            }
            let duration = packet.duration().rescale(time_base, TIME_BASE);
            self.expected.insert(packet.stream(), time.saturating_add(self.shift).saturating_add(duration));
        }
        let shift = self.shift.rescale(TIME_BASE, time_base);
        packet.set_pts(packet.pts().map(|pts| pts.saturating_add(shift)));
        packet.set_dts(packet.dts().map(|dts| dts.saturating_add(shift)));
    }

    /// Damage that the demuxer has passed over since the last call.
    pub fn take_damage(&mut self) -> Option<String> {
        let mut texts = self.file.watch.take().into_iter().map(|complaint| complaint.text);
        texts.find(|text| SIGNS_OF_DAMAGE.iter().any(|sign| text.to_lowercase().contains(sign)))
    }

    /// Why the packets ended early, if they did. `video` is the picture's stream, of which `packets` came.
    pub fn truncation(&mut self, video: usize, packets: u64) -> Option<String> {
        let (len, consumed) = (self.file.len(), self.file.consumed());
        let stream = self.input().stream(video)?;
        let cut_short = if self.is(&["yuv4mpegpipe"]) {
            consumed > self.packet_end
        } else if self.is(&["mxf"]) {
            // Its time base is the edit rate, which may count fields or frames.
            let declared =
                stream.duration() as f64 * f64::from(stream.time_base()) * f64::from(stream.rate());
            stream.duration() > 0
                && stream.rate() == stream.time_base().invert()
                && (packets as f64) < declared.round()
        } else {
            self.is(&["mov", "avi"]) && ffi::indexed_end(&stream).zip(len).is_some_and(|(end, len)| end > len)
        };
        if len.is_none() && packets == 0 && self.is(&["mov"]) {
            return Some("a MOV or MP4 file with its index at the end cannot come through a pipe".into());
        }
        cut_short.then(|| "the file is cut short".into()).or(self.failure.take())
    }
}

pub(crate) fn is_uncompressed(codec: Id) -> bool {
    matches!(codec, Id::RAWVIDEO | Id::V210 | Id::R210 | Id::R10K)
}

/// Whether a stream is video, and not cover art or thumbnails.
pub(crate) fn is_moving_picture(stream: &Stream) -> bool {
    let is_cover = stream.disposition().contains(ffmpeg_next::format::stream::Disposition::ATTACHED_PIC);
    stream.parameters().medium() == media::Type::Video && !is_cover
}

/// Opens a file, or standard input for `-`.
pub(crate) fn open_file(path: &Path) -> io::Result<File> {
    if path == Path::new("-") {
        io::stdin().as_fd().try_clone_to_owned().map(File::from)
    } else {
        File::open(path)
    }
}

/// The path as FFmpeg should see it: on the file protocol, and with no wildcards in its name.
fn url(path: &Path) -> CString {
    let mut bytes = [b"file:", path.as_os_str().as_bytes()].concat();
    let name = bytes.iter_mut().rev().take_while(|byte| **byte != b'/');
    name.filter(|byte| b"%*?[]{}".contains(byte)).for_each(|byte| *byte = b'_');
    CString::new(bytes).unwrap_or_default()
}
