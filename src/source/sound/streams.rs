//! All the sound of one demuxer, from its packets to events.

use std::{collections::VecDeque, path::Path};

use ffmpeg_next::{Packet, codec::Id};

use super::{
    backlog::{Backlog, Waiting},
    decoder::SoundDecoder,
    dv,
    search::{self, FoundStream, Search},
};
use crate::{
    picture::AudioTrack,
    source::{
        demux::{Demuxed, Demuxer},
        error::{Error, Result},
        ffi::{self, Memory},
        options::Options,
        reader::{DecodedSound, Event},
        sound_format::SoundFormat,
    },
};

/// The most bytes and packets that wait in memory while a track's format is looked for. Sound lies within
/// a second or two of its pictures.
const MOST_AHEAD: (usize, usize) = (32 << 20, 1000);

pub(crate) struct SoundStreams {
    options: Options,
    memory: Memory,
    streams: Vec<FoundStream>,
    /// The stream of DV frames, if that is the picture.
    dv_stream: Option<usize>,
    /// The stereo pairs of DV frames that the container also has as streams.
    copied_pairs: usize,
    /// The tracks for their other pairs, which come after those of the streams.
    dv_tracks: Vec<AudioTrack>,
    backlog: Backlog,
    /// Whether the chosen frames have ended before the input. Until then, frames take the blame for faults.
    pub has_pictures_stopped: bool,
}

impl SoundStreams {
    /// Finds the tracks, unless the options leave them out. `video` is the picture's stream and codec.
    pub fn open(
        demuxer: &mut Demuxer,
        video: Option<(usize, Id)>,
        path: &Path,
        options: &Options,
        memory: &Memory,
    ) -> Result<Self> {
        let (mut streams, mut dv_tracks) = (Vec::new(), Vec::new());
        let mut is_dubbed = false;
        if !options.no_audio {
            let search = Search { path, options, memory, video };
            streams = search.streams(demuxer)?;
            dv_tracks = search.dv_tracks(demuxer, !streams.is_empty())?;
            is_dubbed = streams.first().map_or(Ok(false), |first| search.is_dubbed(demuxer, first))?;
        }
        streams.iter().for_each(|stream| demuxer.heed(stream.id));
        let channels = streams.iter().map(|stream| usize::from(stream.track.channels)).sum::<usize>();
        let copied_pairs = if is_dubbed { 0 } else { channels.div_ceil(2) };
        // A dub is what plays, and the sound that it replaced is kept beside it.
        dv_tracks.iter_mut().for_each(|track| track.enabled &= !is_dubbed);
        Ok(Self {
            options: options.clone(),
            memory: memory.clone(),
            streams,
            dv_stream: video.filter(|video| video.1 == Id::DVVIDEO && !options.no_audio).map(|video| video.0),
            copied_pairs,
            dv_tracks: dv_tracks.into_iter().skip(copied_pairs).collect(),
            backlog: Backlog::default(),
            has_pictures_stopped: false,
        })
    }

    pub fn tracks(&self) -> Vec<AudioTrack> {
        self.streams.iter().map(|stream| &stream.track).chain(&self.dv_tracks).cloned().collect()
    }

    /// The demuxer's streams that are tracks.
    pub fn indices(&self) -> impl Iterator<Item = usize> {
        self.streams.iter().filter_map(|stream| stream.index)
    }

    /// Whether the stream's packets should be given to [`SoundStreams::take`].
    pub fn wants(&self, stream: &ffmpeg_next::Stream) -> bool {
        !self.options.no_audio && search::is_sound(stream)
    }

    /// Takes a packet of any stream, which comes after picture packets with timestamps up to `follows`.
    pub fn take(&mut self, demuxer: &Demuxer, demuxed: Demuxed, follows: i64) -> Result<()> {
        let Demuxed { mut packet, deferred, is_corrupt, mismatch, .. } = demuxed;
        let stream = demuxer.input().stream(packet.stream());
        let Some(stream) = stream.filter(|stream| self.wants(stream) && !search::is_from_dv(demuxer, stream))
        else {
            return Ok(());
        };
        let by_index = self.streams.iter().position(|known| known.index == Some(stream.index()));
        let by_id = || self.streams.iter().position(|known| known.index.is_none() && known.id == stream.id());
        let Some(track) = by_index.or_else(by_id) else {
            // A stream that no decoder takes is refused as that.
            SoundDecoder::open(demuxer.input(), &stream, 0, &self.options, &self.memory)?;
            let Some(time) = seconds(demuxer, &packet) else { return Ok(()) };
            return self
                .hold(Waiting::Event(Event::UnlistedSound { time, is_piped: demuxer.is_piped() }), follows);
        };
        self.streams[track].index = Some(stream.index());
        if let Some(deferred) = deferred? {
            deferred.read(&mut packet, &self.memory).map_err(Error::unreadable)?;
        }
        let corrupt = is_corrupt.then(|| format!("sound track {} is cut short or corrupt", track + 1));
        if let Some(cause) = mismatch.or(corrupt) {
            self.hold(Waiting::Event(Event::Damage(cause)), follows)?;
        }
        self.hold(Waiting::Packet { track, packet }, follows)
    }

    /// Takes the sound inside a picture's packet.
    pub fn take_embedded(&mut self, demuxer: &Demuxer, packet: &Packet, follows: i64) -> Result<()> {
        for sound in self.embedded(demuxer, packet) {
            let event = match sound.time {
                _ if sound.track < self.streams.len() + self.dv_tracks.len() => Event::Sound(sound),
                Some(time) => Event::UnlistedSound { time, is_piped: demuxer.is_piped() },
                None => continue,
            };
            self.hold(Waiting::Event(event), follows)?;
        }
        Ok(())
    }

    fn embedded(&self, demuxer: &Demuxer, packet: &Packet) -> Vec<DecodedSound> {
        let frame =
            packet.data().filter(|_| self.dv_stream == Some(packet.stream()) && !ffi::is_hidden(packet));
        let pairs = frame.map(|frame| dv::pairs(frame, seconds(demuxer, packet), self.options.audio_pcm));
        let as_track = |pair: DecodedSound| {
            Some(DecodedSound {
                track: self.streams.len() + pair.track.checked_sub(self.copied_pairs)?,
                ..pair
            })
        };
        pairs.into_iter().flatten().filter_map(as_track).collect()
    }

    /// Takes a fault that lies before the next packet. It is damage if sound is still wanted when it is reached.
    pub fn take_fault(&mut self, fault: Option<String>, follows: i64) -> Result<()> {
        fault.map_or(Ok(()), |cause| self.hold(Waiting::Fault(cause), follows))
    }

    fn hold(&mut self, waiting: Waiting, follows: i64) -> Result<()> {
        self.backlog.push(waiting, follows).map_err(Error::unreadable)
    }

    /// Decodes one packet that was read before any picture of time `pts` or later, or with `None` any packet.
    /// Decoded sound is much larger, hence one at a time. Tells whether there was one.
    pub fn release(&mut self, pts: Option<i64>, events: &mut VecDeque<Event>) -> Result<bool> {
        match self.backlog.pop_before(pts).map_err(Error::unreadable)? {
            Some(Waiting::Packet { track, packet }) => {
                events.extend(self.streams[track].decoder.decode(Some(&packet))?)
            }
            Some(Waiting::Event(event)) => events.push_back(event),
            Some(Waiting::Fault(cause)) => {
                events.extend(self.has_pictures_stopped.then_some(Event::Damage(cause)))
            }
            None => return Ok(false),
        }
        Ok(true)
    }

    /// Gives what the decoders still have, after the last packet has been released.
    pub fn finish(&mut self, events: &mut VecDeque<Event>) -> Result<()> {
        self.streams
            .iter_mut()
            .try_for_each(|stream| stream.decoder.decode(None).map(|last| events.extend(last)))
    }

    /// As [`Reader::sound_formats`](crate::source::reader::Reader::sound_formats). Probing reports the last
    /// format that it saw, which need not be that of the chosen frames.
    pub fn formats(&self, demuxer: &mut Demuxer, time: f64) -> Result<Vec<Option<SoundFormat>>> {
        // Decoders of its own leave the state of the real ones alone.
        let mut trials = Vec::new();
        for (track, known) in self.streams.iter().enumerate() {
            let stream = known.index.and_then(|index| demuxer.input().stream(index));
            if let Some(stream) =
                stream.filter(|stream| stream.parameters().id() == known.codec && may_change(known.codec))
            {
                let trial = SoundDecoder::open(demuxer.input(), &stream, track, &self.options, &self.memory)?;
                trials.push((track, stream.index(), trial));
            }
        }
        let mut formats = vec![None; self.streams.len() + self.dv_tracks.len()];
        let mut awaited: Vec<_> =
            trials.iter().map(|trial| trial.0).chain(self.streams.len()..formats.len()).collect();
        let mut look_at = |packet: &Packet, formats: &mut [Option<SoundFormat>]| {
            if let Some((track, _, trial)) = trials.iter_mut().find(|trial| trial.1 == packet.stream()) {
                formats[*track] = formats[*track].or_else(|| trial.format_after(packet, time));
            }
        };
        let note = |sound: &DecodedSound, formats: &mut [Option<SoundFormat>]| {
            if let Some(format) = formats.get_mut(sound.track).filter(|_| sound.ends_after(time)) {
                format.get_or_insert(sound.format);
            }
        };
        for waiting in self.backlog.iter() {
            match waiting {
                Waiting::Packet { packet, .. } => look_at(packet, &mut formats),
                Waiting::Event(Event::Sound(sound)) => note(sound, &mut formats),
                Waiting::Event(_) | Waiting::Fault(_) => {}
            }
        }
        let mut bytes = 0;
        for count in 0..MOST_AHEAD.1 {
            awaited.retain(|&track| formats[track].is_none());
            if awaited.is_empty() || bytes > MOST_AHEAD.0 || demuxer.look_ahead(count)?.is_none() {
                break;
            }
            let packet = demuxer.looked_at(count);
            bytes += packet.size();
            look_at(packet, &mut formats);
            self.embedded(demuxer, packet).iter().for_each(|sound| note(sound, &mut formats));
        }
        Ok(formats)
    }
}

/// Whether a codec's packets state their own format, where plain PCM has only the container's word.
fn may_change(codec: Id) -> bool {
    !codec.name().starts_with("pcm_") || matches!(codec, Id::PCM_DVD | Id::PCM_BLURAY)
}

/// When a packet is shown or heard.
fn seconds(demuxer: &Demuxer, packet: &Packet) -> Option<f64> {
    Some(
        packet.pts().or(packet.dts())? as f64
            * f64::from(demuxer.input().stream(packet.stream())?.time_base()),
    )
}
