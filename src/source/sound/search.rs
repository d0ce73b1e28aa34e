//! Finding an input's sound tracks, with those that its header does not announce.
//!
//! An output's tracks are fixed before its first frame. So a file whose streams may begin anywhere is
//! read once beforehand, without decoding pictures.

use std::path::Path;

use ffmpeg_next::{Stream, codec::Id, format::context::Input, media};

use super::{
    decoder::{SoundDecoder, undecodable},
    dv,
};
use crate::{
    picture::{AudioTrack, Pcm},
    source::{
        demux::Demuxer,
        error::Result,
        ffi::Memory,
        labels,
        options::Options,
        reader::{DecodedSound, Event},
        sound_format::SoundFormat,
    },
};

/// How many pictures past the chosen ones are searched, since sound may trail them in a file.
const TRAILING_FRAMES: u64 = 250;
/// How many packets of a pipe wait in memory while DV frames are searched: some 5 seconds and 18 MB.
const PACKETS_AHEAD: usize = 125;

/// A sound stream and the track that it becomes.
pub(super) struct FoundStream {
    /// `None` until the demuxer has reached a stream that begins late.
    pub index: Option<usize>,
    /// The container's own number for it.
    pub id: i32,
    /// A container may state another until the first packet has come.
    pub codec: Id,
    pub decoder: SoundDecoder,
    pub track: AudioTrack,
}

pub(super) struct Search<'a> {
    pub path: &'a Path,
    pub options: &'a Options,
    pub memory: &'a Memory,
    /// The picture's stream and its codec.
    pub video: Option<(usize, Id)>,
}

pub(super) fn is_sound(stream: &Stream) -> bool {
    stream.parameters().medium() == media::Type::Audio
}

/// Whether FFmpeg made the stream from the sound inside DV frames, which [`dv`] reads instead.
pub(super) fn is_from_dv(demuxer: &Demuxer, stream: &Stream) -> bool {
    is_sound(stream)
        && (demuxer.is(&["dv"]) || demuxer.is(&["avi"]) && stream.index() >= demuxer.streams_in_header)
}

fn own_streams(demuxer: &Demuxer) -> impl Iterator<Item = Stream<'_>> {
    demuxer.input().streams().filter(|stream| is_sound(stream) && !is_from_dv(demuxer, stream))
}

impl Search<'_> {
    /// The streams that hold sound. One that is declared and has no packets is not among them.
    pub fn streams(&self, demuxer: &Demuxer) -> Result<Vec<FoundStream>> {
        let (input, mut found) = (demuxer.input(), Vec::new());
        let mut is_complete = !demuxer.is(&["mpegts", "mpeg", "flv"]);
        for stream in own_streams(demuxer) {
            let decoder = SoundDecoder::open(input, &stream, found.len(), self.options, self.memory).ok();
            match decoder.and_then(|decoder| Some((decoder.probed?, decoder))) {
                Some((format, decoder)) => {
                    found.push(described(input, &stream, Some(stream.index()), decoder, format))
                }
                None => is_complete = false,
            }
        }
        if !is_complete && !demuxer.is_piped() {
            self.find_late_streams(demuxer, &mut found)?;
        }
        Ok(found)
    }

    fn find_late_streams(&self, demuxer: &Demuxer, found: &mut Vec<FoundStream>) -> Result<()> {
        let mut scout = Demuxer::open(self.path, self.options, self.memory)?;
        let is_known = |stream: &Stream| found.iter().any(|known| known.index == Some(stream.index()));
        let mut unknown: Vec<_> =
            own_streams(&scout).filter(|stream| !is_known(stream)).map(|stream| stream.index()).collect();
        let mut frames_left = self.frames_to_search();
        unknown.extend(self.video.filter(|_| frames_left < u64::MAX).map(|video| video.0));
        scout.select(&unknown, Id::None);
        let mut described_streams: Vec<_> = found.iter().filter_map(|known| known.index).collect();
        let mut trials: Vec<(usize, SoundDecoder)> = Vec::new();
        while let Some(next) = scout.next()?.filter(|_| frames_left > 0) {
            let (input, index) = (scout.input(), next.packet.stream());
            frames_left -= u64::from(self.video.is_some_and(|video| video.0 == index));
            let Some(stream) = own_streams(&scout).find(|stream| stream.index() == index) else { continue };
            if described_streams.contains(&index) {
                continue;
            }
            let open = || SoundDecoder::open(input, &stream, found.len(), self.options, self.memory);
            let place = trials.iter().position(|trial| trial.0 == index);
            let mut trial = place.map_or_else(open, |place| Ok(trials.swap_remove(place).1))?;
            match trial.format_after(&next.packet, f64::NEG_INFINITY) {
                Some(format) => {
                    let own_index =
                        Some(index).filter(|&index| index < demuxer.input().nb_streams() as usize);
                    found.push(described(input, &stream, own_index, open()?, format));
                    described_streams.push(index);
                }
                None => trials.push((index, trial)),
            }
        }
        let failed = trials.first().and_then(|trial| scout.input().stream(trial.0));
        failed.map_or(Ok(()), |stream| Err(undecodable(&stream).into()))
    }

    /// Parts of one job must all find the same tracks, so they search the whole file.
    fn frames_to_search(&self) -> u64 {
        let Options { frames, seek, filter, .. } = self.options;
        frames
            .end
            .filter(|_| !seek && filter.is_none())
            .map_or(u64::MAX, |end| end.saturating_add(TRAILING_FRAMES))
    }

    /// Whether the container's first sound stream is other sound than the DV frames hold, as after dubbing.
    /// It goes by the start of the input, so that all parts of a job agree.
    pub fn is_dubbed(&self, demuxer: &mut Demuxer, first: &FoundStream) -> Result<bool> {
        /// So many samples in a row are alike only in the same sound.
        const RUN: usize = 32;
        let (Some((video, Id::DVVIDEO)), Some(index)) = (self.video, first.index) else { return Ok(false) };
        let Some(stream) = demuxer.input().stream(index) else { return Ok(false) };
        let options = Options { audio_pcm: Some(Pcm::S16), ..self.options.clone() };
        let mut decoder = SoundDecoder::open(demuxer.input(), &stream, 0, &options, self.memory)?;
        let first_channel = |sound: &DecodedSound| -> Vec<u8> {
            sound.data.chunks(sound.format.block_align()).flat_map(|block| [block[0], block[1]]).collect()
        };
        let (mut own, mut runs) = (Vec::new(), Vec::new());
        for count in 0..PACKETS_AHEAD {
            let Some(packet) = demuxer.look_ahead(count)? else { break };
            if packet.stream() == video {
                let pairs = dv::pairs(packet.data().unwrap_or_default(), None, Some(Pcm::S16));
                let run = pairs
                    .first()
                    .map(first_channel)
                    .and_then(|left| left.first_chunk::<{ 2 * RUN }>().copied());
                // Silence would be found in any track.
                runs.extend(run.filter(|run| run.chunks(2).any(|sample| sample != &run[..2])));
            } else if packet.stream() == index {
                for event in decoder.decode(Some(packet))? {
                    if let Event::Sound(sound) = event {
                        own.extend(first_channel(&sound));
                    }
                }
            }
        }
        Ok(!runs.is_empty() && !runs.iter().any(|run| memchr::memmem::find(&own, run).is_some()))
    }

    /// The tracks inside DV frames: those of the first chosen frame that has any, or else of the last before it.
    /// Only the start of a pipe is searched, and of the chosen frames if the container `has_own_sound`.
    pub fn dv_tracks(&self, demuxer: &mut Demuxer, has_own_sound: bool) -> Result<Vec<AudioTrack>> {
        let Some((video, Id::DVVIDEO)) = self.video else { return Ok(Vec::new()) };
        let mut found = DvTracks { chosen: self.options.audio_pcm, ..DvTracks::default() };
        if demuxer.is_piped() {
            for count in 0..PACKETS_AHEAD {
                match demuxer.look_ahead(count)? {
                    Some(packet) if packet.stream() == video && found.take(packet.data()) => break,
                    _ => {}
                }
            }
        } else {
            let mut scout = Demuxer::open(self.path, self.options, self.memory)?;
            scout.select(&[video], Id::DVVIDEO);
            let start = if self.options.filter.is_none() { self.options.frames.start } else { 0 };
            let (mut frame, near) = (0, start.saturating_add(PACKETS_AHEAD as u64));
            let end = if has_own_sound { near } else { self.frames_to_search() };
            while let Some(next) = scout.next()?.filter(|_| frame < end) {
                if next.packet.stream() == video {
                    if found.take(next.packet.data()) && frame > start {
                        break;
                    }
                    frame += 1;
                }
            }
        }
        Ok(found.tracks())
    }
}

/// The stereo pairs of the latest two DV frames with sound. It takes two frames of 720p to hold all of them.
#[derive(Default)]
struct DvTracks {
    chosen: Option<Pcm>,
    frames: [Vec<DecodedSound>; 2],
}

impl DvTracks {
    /// Tells whether this frame has sound, as did one before it.
    fn take(&mut self, frame: Option<&[u8]>) -> bool {
        let pairs = dv::pairs(frame.unwrap_or_default(), None, self.chosen);
        if pairs.is_empty() {
            return false;
        }
        self.frames = [std::mem::take(&mut self.frames[1]), pairs];
        !self.frames[0].is_empty()
    }

    fn tracks(&self) -> Vec<AudioTrack> {
        let Some(first) = self.frames.iter().flatten().next() else { return Vec::new() };
        let pairs = self.frames.iter().flatten().filter(|pair| pair.format == first.format);
        vec![first.format.track(); pairs.map(|pair| pair.track + 1).max().unwrap_or(0)]
    }
}

fn described(
    input: &Input,
    stream: &Stream,
    index: Option<usize>,
    decoder: SoundDecoder,
    format: SoundFormat,
) -> FoundStream {
    let mut track = labels::with_labels(format.track(), input, stream);
    if track.speakers.is_empty() {
        track.speakers = format.track().speakers;
    }
    FoundStream { index, id: stream.id(), codec: stream.parameters().id(), decoder, track }
}
