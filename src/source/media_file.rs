//! The pictures and sound of one file or pipe.

use std::{collections::VecDeque, path::Path};

use ffmpeg_next::{
    codec::Id,
    ffi::{AV_CODEC_PROP_INTRA_ONLY, AVPixelFormat},
    packet::side_data,
};

use super::{
    catalogue,
    clock::Clock,
    decoder::is_lack,
    demux::{Demuxed, Demuxer, main_picture},
    describe::Container,
    error::{DemuxError, Error, PictureError, Result, SoundError},
    ffi::{self, Memory, Opened, StreamFacts},
    inventory::{
        frames::FrameLedger,
        omissions::{Omission, is_moving_picture},
        other_pictures::OtherPictures,
    },
    labels::movie_tracks,
    options::Options,
    pictures::interface::TimedPicture,
    pictures::{
        choice::{self, Needs, NvdecDecoders},
        interface::{CodedPicture, DecodedPicture, Picture, PictureDecoder, Received},
        tags::known,
    },
    reader::{DEFAULT_RATE, Event, Header, Reader, chosen_rate},
    seek::KeyframeSeek,
    sound::streams::SoundStreams,
    sound_format::SoundFormat,
    timing::retimer::Retimer,
};
use crate::picture::{Catalogue, FieldOrder, Rational};

/// How far sound may trail its pictures in a file, in seconds.
const LONGEST_LAG: f64 = 30.0;

pub(super) struct MediaFile {
    demuxer: Demuxer,
    video: usize,
    codec: Id,
    picture_decoder: Box<dyn PictureDecoder>,
    ledger: FrameLedger,
    sound: SoundStreams,
    /// The stream's own clock.
    clock: Clock,
    retimer: Retimer,
    /// Whether timestamps are replaced by the count of frames.
    counting: bool,
    /// Frames still to pass over without decoding.
    skip: u64,
    /// Until the first chosen frame has come.
    seek: Option<KeyframeSeek>,
    /// Whether decoding begins at a key frame in the middle.
    starts_midway: bool,
    packets: u64,
    pictures: i64,
    /// Whether a decoder's refusal may mean that it lacks a feature: only until a frame has decoded, and not
    /// if errors are tolerated, since a later frame may decode.
    may_be_unsupported: bool,
    other_pictures: OtherPictures,
    catalogue: (Catalogue, Option<String>),
    /// Streams that the catalogue stands for.
    chapter_streams: Vec<usize>,
    next_pts: i64,
    /// The highest timestamp of any picture packet so far.
    read_up_to: i64,
    /// The timestamp at which pictures stopped being wanted.
    stopped_at: Option<i64>,
    has_pictures_ended: bool,
    /// Each event, with the timestamp of a picture that lets sound follow it. Sound follows the first picture
    /// that is later than all that were read before it, so that the decoder's delay plays no part in the order.
    events: VecDeque<(Event, Option<i64>)>,
    /// That timestamp for the latest picture given out, while there may be more sound for it.
    releasing: Option<i64>,
    sound_events: VecDeque<Event>,
    ended: bool,
}

impl MediaFile {
    pub fn open(
        opened: Opened,
        path: &Path,
        options: &Options,
        memory: &Memory,
        nvdec: Option<&NvdecDecoders>,
    ) -> Result<(Self, Header)> {
        let mut demuxer = Demuxer::open_from(opened, path, options, memory)?;
        let stream = main_picture(demuxer.input())?;
        let (video, mut retimer) = (stream.index(), Retimer::new(demuxer.input(), &stream));
        let film_rate = retimer.find_pulldown(|count| demuxer.times_ahead(video, count));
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
        let container = Container::of(input, &stream);
        if container.has_field_packets() {
            return Err(PictureError::FieldItems.into());
        }
        let needs = Needs {
            mxf_entry: container.mxf_entry(),
            facts,
            nvdec,
            is_independent: independent,
            is_file: path.is_file(),
            is_bare: demuxer.is(&["rawvideo", "yuv4mpegpipe"]),
            starts_midway: seek.is_some(),
        };
        let picture_decoder = choice::open_decoder(&stream, &needs, options, memory)?;

        let sound = SoundStreams::open(&mut demuxer, Some((video, codec)), path, options, memory)?;
        let (input, audio, mut notes) = (demuxer.input(), sound.tracks(), Vec::new());
        let stream = input.stream(video).ok_or(Error::NoFrames)?;

        let frame_rate =
            film_rate.or(known(facts.frame_rate)).or(known(stream.avg_frame_rate())).unwrap_or(DEFAULT_RATE);
        let clock = Clock { time_base: known(stream.time_base()).unwrap_or(frame_rate.invert()), frame_rate };
        let mut counting = options.fps.is_some() || options.raw.is_some() || demuxer.is_images();
        let mut chosen =
            if counting { Clock::counting(chosen_rate(options.fps, None, &mut notes)) } else { clock };
        if !audio.is_empty() && (f64::from(chosen.frame_rate) / f64::from(frame_rate) - 1.0).abs() > 1e-5 {
            let rate = Rational::new(frame_rate.0 as u32, frame_rate.1 as u32);
            return Err(SoundError::LeftBehind { rate }.into());
        }
        if !audio.is_empty() {
            // The rate is the input's own, and only the input's timestamps keep the sound in sync.
            (counting, chosen) = (false, clock);
        }
        let guess = (input.duration() as f64 / 1e6 * f64::from(frame_rate)).round() as u64;
        let header = Header {
            clock: chosen,
            container,
            audio,
            frames: [stream.frames() as u64, guess].into_iter().find(|&frames| frames > 0),
            files: vec![path.into()],
            notes,
        };
        let headers = movie_tracks(input);
        let mut catalogue =
            (catalogue::of(input, &stream, &headers), catalogue::track_name(&stream, &headers));
        // Chapters stay with their frames when those are shown at another rate.
        let stretch = f64::from(frame_rate) / f64::from(chosen.frame_rate);
        catalogue
            .0
            .retime(|time| (time.saturating_sub(demuxer.start_time()) as f64 * stretch).round() as i64);
        let chapter_streams =
            input.streams().filter(|other| catalogue::is_chapter_text(input, other, &headers));
        let chapter_streams = chapter_streams.map(|other| other.index()).collect();
        // A sound stream that is no track is still read, since it must turn out to be empty.
        // Other pictures may turn out to move, and in a transport stream to continue these.
        let may_join = demuxer.is(&["mpegts"]);
        let is_watched = |other: &_| (may_join || !options.no_metadata) && is_moving_picture(other);
        let beside = input.streams().filter(|other| !may_join && is_watched(other));
        let other_pictures = OtherPictures::new(options, beside.map(|other| other.index()).collect());
        let is_read = |other: &_| sound.wants(other) || is_watched(other);
        let other_streams = input.streams().filter(is_read).map(|other| other.index());
        demuxer.select(&[video].into_iter().chain(other_streams).collect::<Vec<_>>(), codec);
        demuxer.account_for(&[video].into_iter().chain(sound.indices()).collect::<Vec<_>>())?;
        demuxer.heed_checksums(path)?;
        let file = Self {
            other_pictures,
            catalogue,
            chapter_streams,
            demuxer,
            video,
            codec,
            picture_decoder,
            ledger: FrameLedger::new(codec, independent),
            sound,
            starts_midway: seek.is_some(),
            seek,
            clock,
            retimer,
            counting,
            skip: if independent { start } else { 0 },
            packets: 0,
            pictures: 0,
            next_pts: 0,
            read_up_to: i64::MIN,
            may_be_unsupported: !options.tolerate_errors,
            has_pictures_ended: false,
            releasing: None,
            sound_events: VecDeque::new(),
            stopped_at: None,
            events: VecDeque::new(),
            ended: false,
        };
        Ok((file, header))
    }

    fn step(&mut self) -> Result<()> {
        if self.stopped_at.is_some() || self.has_pictures_ended {
            return self.read_remaining_sound();
        }
        let is_early = self.seek.is_some();
        match self.picture_decoder.receive()? {
            Received::Picture(decoded) => self.take_picture(*decoded)?,
            Received::Lost(_) if is_early => self.ledger.excuse(),
            Received::Lost(cause) => self.take_decoder_fault(cause)?,
            Received::NeedsInput => match self.read()? {
                Some(next) if next.packet.stream() == self.video => self.feed_picture(next)?,
                Some(next) if self.is_picture(&next) => {
                    self.other_pictures.enter(next.packet.stream(), self.packets)?
                }
                Some(next) => self.sound.take(&self.demuxer, next, self.read_up_to)?,
                None => self.picture_decoder.send(None)?,
            },
            Received::End if is_early => return Err(Error::KeyFramesMislead),
            Received::End => {
                self.other_pictures.settle(self.packets)?;
                let missing = self.demuxer.settle()?.or(self.ledger.settle());
                self.report(missing.clone());
                self.sound.take_fault(missing, self.read_up_to)?;
                self.has_pictures_ended = true;
            }
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Demuxed>> {
        let next = self.demuxer.next()?;
        self.sound.take_fault(next.as_ref().and_then(|next| next.fault.clone()), self.read_up_to)?;
        Ok(next)
    }

    fn is_picture(&self, next: &Demuxed) -> bool {
        self.demuxer.input().stream(next.packet.stream()).is_some_and(|stream| is_moving_picture(&stream))
    }

    fn report(&mut self, damage: Option<String>) {
        self.events.extend(damage.map(|cause| (Event::Damage(cause), None)));
    }

    fn take_decoder_fault(&mut self, cause: String) -> Result<()> {
        if self.may_be_unsupported && is_lack(&cause) {
            return Err(DemuxError::DecoderRefuses { codec: self.codec.name(), reason: cause }.into());
        }
        self.ledger.excuse();
        self.report(Some(cause));
        Ok(())
    }

    fn take_picture(&mut self, decoded: DecodedPicture) -> Result<()> {
        let is_interlaced =
            decoded.picture.tags.field_order.is_some_and(|order| order != FieldOrder::Progressive);
        let lost = self.ledger.receive(self.pictures as u64, decoded.packet_pts, is_interlaced);
        if let Some(seek) = &mut self.seek
            && !seek.has_arrived(&decoded)?
        {
            return Ok(());
        }
        self.seek = None;
        let pts = self.retimer.shown(&decoded);
        if let Some(cause) = decoded.damage {
            self.take_decoder_fault(cause)?;
        }
        self.report(lost);
        self.may_be_unsupported = false;
        self.push_picture(pts, decoded.duration, Some(decoded.picture));
        Ok(())
    }

    fn feed_picture(&mut self, demuxed: Demuxed) -> Result<()> {
        /// Packets before the first decoded one that are read whole, in case the demuxer runs ahead.
        const MARGIN: u64 = 4;
        let Demuxed { packet, deferred, fault, is_corrupt, mismatch } = demuxed;
        let pts = packet.pts().or(packet.dts());
        self.read_up_to = self.read_up_to.max(pts.unwrap_or(i64::MIN));
        self.sound.take_embedded(&self.demuxer, &packet, self.read_up_to)?;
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
            // Frames may be missing here, which changes the numbers of those that are chosen.
            self.report(fault);
            if self.skip > 0 && packet.size() > 0 && !ffi::is_hidden(&packet) {
                self.skip -= 1;
                self.push_picture(pts, packet.duration(), None);
            }
            return Ok(());
        }
        self.retimer.sent(packet.pts().filter(|_| !ffi::is_hidden(&packet)));
        // Frames before the wanted one are decoded only for its sake, and need not come.
        if self.seek.as_ref().is_none_or(|seek| pts >= Some(seek.first)) {
            self.ledger.send(&packet);
        }
        let fault = mismatch.or(is_corrupt.then(|| "its data is cut short or corrupt".into())).or(fault);
        self.picture_decoder.send(Some(CodedPicture { packet, deferred: deferred?, fault }))
    }

    fn push_picture(&mut self, pts: Option<i64>, duration: i64, picture: Option<Picture>) {
        let (pts, duration) = (pts.unwrap_or(self.next_pts), Some(duration).filter(|&duration| duration > 0));
        let usual = duration.unwrap_or(self.clock.period());
        // The demuxer reads ahead, so what it has passed over belongs to the next hole in the timestamps.
        if self.pictures > 0 && pts.saturating_sub(self.next_pts) > usual / 2 {
            let logged = self.demuxer.take_damage();
            self.report(logged);
        }
        self.next_pts = pts.saturating_add(usual);
        let even = self.retimer.even(pts, duration);
        let timed = match self.counting {
            true => TimedPicture { picture, pts: self.pictures, duration: Some(1) },
            false => TimedPicture { picture, pts: even.0, duration: even.1 },
        };
        self.events.push_back((Event::Picture(timed), Some(pts)));
        self.pictures += 1;
    }

    /// One step after the last picture that is wanted.
    fn read_remaining_sound(&mut self) -> Result<()> {
        if self.sound.release(None, &mut self.sound_events)? {
            return Ok(());
        }
        let lag = self.read_up_to.saturating_sub(self.stopped_at.unwrap_or(0)) as f64
            * f64::from(self.clock.time_base);
        let reads_on = !self.has_pictures_ended && lag < LONGEST_LAG;
        match reads_on.then(|| self.read()).transpose()?.flatten() {
            Some(next) if next.packet.stream() == self.video => {
                self.read_up_to = next.packet.pts().or(next.packet.dts()).unwrap_or(self.read_up_to);
            }
            Some(next) => self.sound.take(&self.demuxer, next, self.read_up_to)?,
            None => {
                self.sound.finish(&mut self.sound_events)?;
                let missing = reads_on.then(|| self.demuxer.settle()).transpose()?;
                self.report(missing.flatten());
                self.ended = true;
            }
        }
        Ok(())
    }
}

impl Reader for MediaFile {
    fn next(&mut self) -> Result<Option<Event>> {
        loop {
            if let Some(event) = self.sound_events.pop_front() {
                return Ok(Some(event));
            }
            if self.releasing.is_some() && self.sound.release(self.releasing, &mut self.sound_events)? {
                continue;
            }
            self.releasing = None;
            if let Some((event, releasing)) = self.events.pop_front() {
                self.releasing = releasing;
                return Ok(Some(event));
            }
            if self.ended {
                return Ok(None);
            }
            self.step()?;
        }
    }

    fn stop_pictures(&mut self) {
        self.stopped_at = Some(self.next_pts);
        self.sound.has_pictures_stopped = true;
    }

    fn sound_formats(&mut self, time: f64) -> Result<Vec<Option<SoundFormat>>> {
        // The packets that are looked at may be ones to decode.
        self.demuxer.skim(self.codec, false);
        self.sound.formats(&mut self.demuxer, time)
    }

    fn catalogue(&self) -> (Catalogue, Option<String>) {
        self.catalogue.clone()
    }

    fn omissions(&self) -> Vec<Omission> {
        let input = self.demuxer.input();
        let others =
            input.streams().filter(|stream| stream.index() != self.video && !self.sound.wants(stream));
        let (mut omissions, sound): (Vec<_>, Vec<_>) = others
            .filter(|stream| !self.chapter_streams.contains(&stream.index()))
            .filter_map(|stream| Omission::of_stream(&stream))
            .partition(|item| *item != Omission::Sound);
        omissions.extend(sound.into_iter().next());
        let is_dolby_vision = |data: side_data::SideData| data.kind() == side_data::Type::DOVI_CONF;
        let has_dolby_vision =
            input.stream(self.video).is_some_and(|stream| stream.side_data().any(is_dolby_vision));
        omissions.extend(has_dolby_vision.then_some(Omission::DolbyVision));
        let frames = self.ledger.lead_in;
        omissions.extend((frames > 0 && !self.starts_midway).then_some(Omission::LeadIn { frames }));
        omissions
    }
}
