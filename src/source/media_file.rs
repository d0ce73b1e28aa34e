//! The pictures and sound of one file or pipe.

use std::{collections::VecDeque, path::Path};

use ffmpeg_next::{
    Packet, Stream,
    codec::Id,
    ffi::{AV_CODEC_PROP_INTRA_ONLY, AVPixelFormat},
    format::{context::Input, stream::Disposition},
    frame, media,
    packet::side_data,
};

use super::{
    decoder::{Decoded, Decoder},
    demux::{Demuxer, is_moving_picture},
    describe::Container,
    error::{Error, Result, refusal},
    ffi::{self, Memory, StreamFacts, Threads},
    notes::Note,
    options::Options,
    pictures::{
        choice::{self, Needs, NvdecDecoders},
        interface::{CodedPicture, DecodedPicture, Picture, PictureDecoder, Received},
        tags::known,
    },
    reader::{Clock, DEFAULT_RATE, Event, Header, Reader, TimedPicture, chosen_rate},
    seek::KeyframeSeek,
    sound::pcm,
    timing::retimer::Retimer,
};

/// The most coded sound that may wait for its pictures, in bytes.
const MOST_HELD: usize = 64 << 20;
/// How far sound may trail its pictures in a file, in seconds.
const LONGEST_LAG: f64 = 30.0;

pub(super) struct MediaFile {
    demuxer: Demuxer,
    memory: Memory,
    video: usize,
    codec: Id,
    picture_decoder: Box<dyn PictureDecoder>,
    audio: Vec<Track>,
    /// The stream's own clock.
    clock: Clock,
    retimer: Retimer,
    /// Whether timestamps are replaced by the count of frames.
    counting: bool,
    /// Frames still to pass over without decoding.
    skip: u64,
    /// Until the first chosen frame has come.
    seek: Option<KeyframeSeek>,
    packets: u64,
    pictures: i64,
    next_pts: i64,
    /// The highest timestamp of any picture packet so far.
    read_up_to: i64,
    /// Sound packets, each with its track and `read_up_to` at the time. One is decoded after the first
    /// picture that is later than that, so that the decoder's delay plays no part in the order.
    held: VecDeque<(usize, Packet, i64)>,
    held_bytes: usize,
    /// The timestamp at which pictures stopped being wanted.
    stopped_at: Option<i64>,
    events: VecDeque<Event>,
    ended: bool,
}

struct Track {
    stream: usize,
    decoder: Decoder,
    time_base: f64,
}

impl Track {
    fn open(stream: &Stream, memory: &Memory) -> Result<Self> {
        let decoder = Decoder::open(stream, Threads::ONE, memory, None)?;
        Ok(Self { stream: stream.index(), decoder, time_base: stream.time_base().into() })
    }
}

impl MediaFile {
    pub fn open(
        path: &Path,
        options: &Options,
        memory: &Memory,
        nvdec: Option<&NvdecDecoders>,
    ) -> Result<(Self, Header)> {
        let mut demuxer = Demuxer::open(path, options, memory)?;
        let stream = main_picture(demuxer.input())?;
        let (video, mut retimer) = (stream.index(), Retimer::new(demuxer.input(), &stream));
        let film_rate = retimer.find_pulldown(|count| demuxer.look_ahead(video, count));
        let input = demuxer.input();
        let stream = input.stream(video).ok_or(Error::NoFrames)?;
        let (facts, codec) = (StreamFacts::of(input, &stream), stream.parameters().id());
        // FFV1 is listed as intra-only, but carries its coder's state from frame to frame, as others do a palette.
        let has_state = codec == Id::FFV1 || facts.format == AVPixelFormat::AV_PIX_FMT_PAL8 as i32;
        let independent = ffi::codec_properties(codec) & AV_CODEC_PROP_INTRA_ONLY != 0 && !has_state;
        // A frame that is lost to damage changes the numbers of those after it.
        let may_skip = options.filter.is_none() && !(options.seek && options.tolerate_errors);
        let start = if may_skip { options.frames.start } else { 0 };
        let mut seek = None;
        if let Some(keys) = KeyframeSeek::key_frames(&stream, &facts).filter(|_| options.seek && start > 0) {
            let mut scout = Demuxer::open(path, options, memory)?;
            scout.skim(codec, true);
            seek = KeyframeSeek::find(scout, stream.index(), keys, start);
        }
        let needs = Needs {
            facts,
            nvdec,
            is_independent: independent,
            is_file: path.is_file(),
            is_bare: demuxer.is(&["rawvideo", "yuv4mpegpipe"]),
            starts_midway: seek.is_some(),
        };
        let picture_decoder = choice::open_decoder(&stream, &needs, options, memory)?;

        let (mut audio, mut tracks, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
        for other in input.streams().filter(|other| other.index() != video) {
            let is_sound = other.parameters().medium() == media::Type::Audio;
            let track = pcm::describe(input, &other, options).filter(|_| is_sound && !options.no_audio);
            match track.and_then(|track| Some((track, Track::open(&other, memory).ok()?))) {
                Some((track, mut opened)) => {
                    if !demuxer.is(&["mov", "matroska", "nut"]) {
                        opened.decoder.forgive_start();
                    }
                    tracks.push(track);
                    audio.push(opened);
                }
                None if is_sound && options.no_audio => {}
                None => left_out.extend(name_stream(&other)),
            }
        }
        let has_dolby_vision = stream.side_data().any(|data| data.kind() == side_data::Type::DOVI_CONF);
        left_out.extend(has_dolby_vision.then(|| "Dolby Vision metadata".into()));
        left_out.extend((input.nb_chapters() > 0).then(|| "chapters".into()));
        let mut notes = Vec::from_iter((!left_out.is_empty()).then(|| Note::LeftOut(left_out)));

        let frame_rate =
            film_rate.or(known(facts.frame_rate)).or(known(stream.avg_frame_rate())).unwrap_or(DEFAULT_RATE);
        let clock = Clock { time_base: known(stream.time_base()).unwrap_or(frame_rate.invert()), frame_rate };
        let mut counting = options.fps.is_some() || options.raw.is_some() || demuxer.is_images();
        let mut chosen =
            if counting { Clock::counting(chosen_rate(options.fps, None, &mut notes)) } else { clock };
        if !audio.is_empty() && (f64::from(chosen.frame_rate) / f64::from(frame_rate) - 1.0).abs() > 1e-5 {
            return Err(refusal!(
                "--fps would change the picture's speed from {frame_rate} frames a second and leave the sound \
                 behind; add --no-audio, or use --filter fps=RATE to drop or repeat frames"
            ));
        }
        if !audio.is_empty() {
            // The rate is the input's own, and only the input's timestamps keep the sound in sync.
            (counting, chosen) = (false, clock);
        }
        let guess = (input.duration() as f64 / 1e6 * f64::from(frame_rate)).round() as u64;
        let header = Header {
            clock: chosen,
            container: Container::of(input, &stream),
            audio: tracks,
            frames: [stream.frames() as u64, guess].into_iter().find(|&frames| frames > 0),
            files: vec![path.into()],
            notes,
        };
        let streams: Vec<_> = [video].into_iter().chain(audio.iter().map(|track| track.stream)).collect();
        demuxer.select(&streams, codec);
        let file = Self {
            demuxer,
            memory: memory.clone(),
            video,
            codec,
            picture_decoder,
            seek,
            audio,
            clock,
            retimer,
            counting,
            skip: if independent { start } else { 0 },
            packets: 0,
            pictures: 0,
            next_pts: 0,
            read_up_to: i64::MIN,
            held: VecDeque::new(),
            held_bytes: 0,
            stopped_at: None,
            events: VecDeque::new(),
            ended: false,
        };
        Ok((file, header))
    }

    fn step(&mut self) -> Result<()> {
        if self.stopped_at.is_some() {
            return self.read_remaining_sound();
        }
        let is_early = self.seek.is_some();
        match self.picture_decoder.receive()? {
            Received::Picture(decoded) => self.take_picture(*decoded)?,
            Received::Lost(_) if is_early => {}
            Received::Lost(cause) => self.events.push_back(Event::Damage(cause)),
            Received::NeedsInput => match self.demuxer.next_packet() {
                Some(packet) if packet.stream() == self.video => self.feed_picture(packet)?,
                Some(packet) => self.hold_sound(packet)?,
                None => self.picture_decoder.send(None)?,
            },
            Received::End if is_early => return Err(Error::KeyFramesMislead),
            Received::End => {
                let truncation = self.demuxer.truncation(self.video, self.packets);
                self.events.extend(truncation.or(self.demuxer.take_damage()).map(Event::Damage));
                self.end_sound();
            }
        }
        Ok(())
    }

    fn take_picture(&mut self, decoded: DecodedPicture) -> Result<()> {
        if let Some(seek) = &mut self.seek
            && !seek.has_arrived(&decoded)?
        {
            return Ok(());
        }
        self.seek = None;
        let pts = self.retimer.shown(&decoded);
        self.events.extend(decoded.damage.map(Event::Damage));
        self.push_picture(pts, decoded.duration, Some(decoded.picture));
        Ok(())
    }

    fn feed_picture(&mut self, packet: Packet) -> Result<()> {
        /// Packets before the first decoded one that are read whole, in case the demuxer runs ahead.
        const MARGIN: u64 = 4;
        let pts = packet.pts().or(packet.dts());
        self.read_up_to = self.read_up_to.max(pts.unwrap_or(i64::MIN));
        let to_pass = self.seek.as_ref().map_or(self.skip, |way| way.packets.saturating_sub(self.packets));
        self.packets += 1;
        // No frame goes before the sound that a decoder would have let go first.
        while let Some(seek) = &mut self.seek
            && seek.before.front().is_some_and(|time| time.0 <= self.read_up_to)
            && let Some((pts, duration)) = seek.before.pop_front()
        {
            self.push_picture(Some(pts), duration, None);
        }
        if to_pass > 0 && !self.seek.as_mut().is_some_and(|seek| seek.sets_parameters(self.codec, &packet)) {
            self.demuxer.skim(self.codec, to_pass > MARGIN);
            if self.skip > 0 && packet.size() > 0 && !ffi::is_hidden(&packet) {
                self.skip -= 1;
                self.push_picture(pts, packet.duration(), None);
            }
            return Ok(());
        }
        self.retimer.sent(packet.pts().filter(|_| !ffi::is_hidden(&packet)));
        let is_corrupt = packet.is_corrupt() && self.demuxer.flags_are_sure();
        let fault = is_corrupt.then(|| "its data is cut short or corrupt".into());
        self.picture_decoder.send(Some(CodedPicture {
            deferred: self.demuxer.unread(&packet)?,
            packet,
            fault,
        }))
    }

    fn push_picture(&mut self, pts: Option<i64>, duration: i64, picture: Option<Picture>) {
        let (pts, duration) = (pts.unwrap_or(self.next_pts), Some(duration).filter(|&duration| duration > 0));
        let usual = duration.unwrap_or(self.clock.period());
        // The demuxer reads ahead, so what it has passed over belongs to the next hole in the timestamps.
        if self.pictures > 0 && pts.saturating_sub(self.next_pts) > usual / 2 {
            self.events.extend(self.demuxer.take_damage().map(Event::Damage));
        }
        self.next_pts = pts.saturating_add(usual);
        let even = self.retimer.even(pts, duration);
        self.events.push_back(Event::Picture(match self.counting {
            true => TimedPicture { picture, pts: self.pictures, duration: Some(1) },
            false => TimedPicture { picture, pts: even.0, duration: even.1 },
        }));
        self.pictures += 1;
        self.release_sound(pts);
    }

    fn hold_sound(&mut self, mut packet: Packet) -> Result<()> {
        if let Some(track) = self.audio.iter().position(|track| track.stream == packet.stream()) {
            let read =
                self.demuxer.unread(&packet)?.map_or(Ok(()), |unread| unread.read(&mut packet, &self.memory));
            read.map_err(|cause| refusal!("cannot read the input: {cause}"))?;
            self.held_bytes += packet.size();
            self.held.push_back((track, packet, self.read_up_to));
            self.release_sound(i64::MIN);
        }
        Ok(())
    }

    /// Decodes the sound that was read before any picture of time `pts` or later.
    fn release_sound(&mut self, pts: i64) {
        while self
            .held
            .front()
            .is_some_and(|&(.., read_up_to)| read_up_to < pts || self.held_bytes > MOST_HELD)
        {
            self.decode_held_sound();
        }
    }

    fn decode_held_sound(&mut self) {
        let Some((track, packet, _)) = self.held.pop_front() else { return };
        self.held_bytes -= packet.size();
        if packet.is_corrupt() && self.demuxer.flags_are_sure() {
            self.events
                .push_back(Event::Damage(format!("sound track {} is cut short or corrupt", track + 1)));
        }
        self.decode_sound(track, Some(&packet));
    }

    fn decode_sound(&mut self, track: usize, packet: Option<&Packet>) {
        let Track { decoder, time_base, .. } = &mut self.audio[track];
        let damage = |cause| Event::Damage(format!("sound track {}: {cause}", track + 1));
        decoder.send(packet);
        loop {
            let mut frame = frame::Audio::empty();
            match decoder.receive(&mut frame) {
                Decoded::Frame(cause) => {
                    self.events.extend(cause.map(damage));
                    let time = frame.timestamp().map(|pts| pts as f64 * *time_base);
                    self.events.push_back(Event::Sound { track, frame, time });
                }
                Decoded::Lost(cause) => self.events.push_back(damage(cause)),
                Decoded::Hungry | Decoded::End => return,
            }
        }
    }

    /// One packet at a time, since decoded sound is much larger.
    fn end_sound(&mut self) {
        if self.held.is_empty() {
            (0..self.audio.len()).for_each(|track| self.decode_sound(track, None));
            self.ended = true;
        }
        self.decode_held_sound();
    }

    fn read_remaining_sound(&mut self) -> Result<()> {
        if !self.held.is_empty() {
            self.decode_held_sound();
            return Ok(());
        }
        let lag = self.read_up_to.saturating_sub(self.stopped_at.unwrap_or(0)) as f64
            * f64::from(self.clock.time_base);
        match self.demuxer.next_packet().filter(|_| lag < LONGEST_LAG) {
            Some(packet) if packet.stream() == self.video => {
                self.read_up_to = packet.pts().or(packet.dts()).unwrap_or(self.read_up_to);
            }
            Some(packet) => self.hold_sound(packet)?,
            None => self.end_sound(),
        }
        Ok(())
    }
}

impl Reader for MediaFile {
    fn next(&mut self) -> Result<Option<Event>> {
        while self.events.is_empty() && !self.ended {
            self.step()?;
        }
        Ok(self.events.pop_front())
    }

    fn stop_pictures(&mut self) {
        self.stopped_at = Some(self.next_pts);
    }
}

/// The default video stream, or else the largest.
pub(super) fn main_picture(input: &Input) -> Result<Stream<'_>> {
    let rank = |stream: &Stream| {
        let (width, height) = StreamFacts::of(input, stream).size;
        let is_default = stream.disposition().contains(Disposition::DEFAULT);
        (stream.frames() != 1, is_default, u64::from(width) * u64::from(height), usize::MAX - stream.index())
    };
    input.streams().filter(is_moving_picture).max_by_key(rank).ok_or_else(|| {
        let has_cover = input.streams().any(|stream| stream.parameters().medium() == media::Type::Video);
        refusal!("the input has no video{}", if has_cover { ", only cover art" } else { "" })
    })
}

/// How to name a stream that is left out; `None` for a timecode track, which is kept another way.
fn name_stream(stream: &Stream) -> Option<String> {
    let kind = match stream.parameters().medium() {
        media::Type::Video if is_moving_picture(stream) => "video",
        media::Type::Video => "cover art",
        media::Type::Audio => "undecodable sound",
        media::Type::Subtitle => "subtitles",
        media::Type::Attachment => "attachment",
        _ if stream.metadata().get("timecode").is_some() => return None,
        _ => "data",
    };
    let codec =
        Some(stream.parameters().id()).filter(|&id| id != Id::None).map(|id| format!(", {}", id.name()));
    Some(format!("stream {} ({kind}{})", stream.index(), codec.unwrap_or_default()))
}
