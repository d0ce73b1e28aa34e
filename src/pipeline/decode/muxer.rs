//! A movie written by one of FFmpeg's muxers, under a temporary name.

use std::{
    collections::HashMap,
    fs::File,
    io,
    path::{Path, PathBuf},
};

use ffmpeg_next::{
    Dictionary, Packet, Rational, codec, encoder, format::context::Output, frame, packet::Flags,
};

use super::{
    catalogue,
    error::{Error, Result},
    ffi,
    kind::Kind,
    review_sound::ReviewSound,
};
use crate::{
    container::{
        self,
        files::staging::{Staging, link_target, refuse_existing},
        read::TimecodeEntry,
    },
    picture::{self, AudioBlock, AudioTrack, Catalogue, Description, Timecode},
};

/// Where a movie's video packets come from.
pub(super) enum VideoStream {
    /// They are made elsewhere, and this has their parameters.
    Packets(codec::Context),
    /// This encodes pictures in their order.
    Pictures(encoder::video::Encoder),
}

pub(super) struct Muxer {
    /// It comes before `staging`, so that the file is closed before it is removed.
    output: Output,
    staging: Staging,
    file: File,
    target: PathBuf,
    video: VideoStream,
    time_base: Rational,
    /// The duration of each picture in the encoder, by its time.
    durations: HashMap<i64, i64>,
    sound: Vec<(AudioTrack, Option<ReviewSound>)>,
}

/// Such as `01:00:00;02`.
pub(super) fn timecode_text(timecode: Timecode, picture_rate: picture::Rational) -> String {
    let rate = timecode.rate.unwrap_or(picture_rate);
    let frames_per_second = rate.as_f64().round() as u8;
    TimecodeEntry { drop_frame: timecode.drop_frame, frames_per_second, rate }.text(timecode.frame)
}

impl Muxer {
    pub fn create(
        path: &Path,
        kind: Kind,
        mut video: VideoStream,
        description: &Description,
        overwrite: bool,
    ) -> Result<Self> {
        refuse_existing(path, overwrite)?;
        let (target, tags) = (link_target(path), &description.video);
        let (staging, file) = Staging::file(&target, overwrite)?;
        let (muxer, flags) = match kind {
            Kind::Ffv1 => (c"matroska", ""),
            Kind::QuickTime if tags.icc_profile.is_some() => (c"mov", "+write_colr+prefer_icc"),
            Kind::QuickTime => (c"mov", "+write_colr"),
            _ => (c"mp4", "+write_colr+faststart"),
        };
        let mut output = ffi::open_output(staging.path(), muxer)?;
        let context: &mut codec::Context = match &mut video {
            VideoStream::Packets(context) => context,
            VideoStream::Pictures(encoder) => encoder,
        };
        let time_base = context.time_base();
        ffi::add_video(&mut output, context, tags)?;
        // QuickTime's muxer counts the timecode at this rate, and has no other use for it.
        let timecode_rate = tags.timecode.and_then(|timecode| timecode.rate).filter(|_| kind != Kind::Ffv1);
        if let Some((mut stream, rate)) = output.stream_mut(0).zip(timecode_rate) {
            stream.set_avg_frame_rate(ffi::ratio(rate));
        }
        catalogue::describe(&mut output, &description.catalogue)?;
        let named =
            if catalogue::needs_named_tags(&description.catalogue) { "+use_metadata_tags" } else { "" };
        let flags = format!("{flags}{named}");
        let label = |output: &mut Output, index, name: Option<&str>, others: &[(&str, Option<&str>)]| {
            let names = [("title", name), ("handler_name", name.filter(|_| kind != Kind::Ffv1))];
            if let Some(mut stream) = output.stream_mut(index) {
                stream.set_metadata(catalogue::dictionary(names.into_iter().chain(others.iter().copied())));
            }
        };
        let timecode = tags.timecode.map(|timecode| timecode_text(timecode, tags.frame_rate));
        let reel = description.catalogue.tag(Catalogue::REEL_NAME).filter(|_| kind != Kind::Ffv1);
        label(
            &mut output,
            0,
            tags.name.as_deref(),
            &[("timecode", timecode.as_deref()), (Catalogue::REEL_NAME, reel)],
        );
        let mut sound = Vec::new();
        for track in &description.audio {
            let review = (kind == Kind::Review).then(|| ReviewSound::new(track)).transpose()?;
            let index = match &review {
                Some(review) => ffi::add_sound(&mut output, &review.encoder, track.enabled)?,
                None => ffi::add_sound(&mut output, &ffi::pcm_sound(track), track.enabled)?,
            };
            label(&mut output, index, track.name.as_deref(), &[("language", track.language_code())]);
            sound.push((track.clone(), review));
        }
        // A track's delay is counted in the movie's ticks, which should so be as fine as a sample of sound.
        let ticks =
            description.audio.first().map_or(tags.timescale, |track| track.rate).max(1000).to_string();
        let options = Dictionary::from_iter([("movflags", &*flags), ("movie_timescale", &ticks)]);
        let mut muxer =
            Self { output, staging, file, target, video, time_base, durations: HashMap::new(), sound };
        let written = muxer.output.write_header_with(options).map(drop);
        muxer.checked(written)?;
        Ok(muxer)
    }

    /// Names the file in a failure of the disk.
    fn checked(&self, outcome: std::result::Result<(), ffmpeg_next::Error>) -> Result<()> {
        outcome.map_err(|error| match error {
            ffmpeg_next::Error::Other { errno } => self.unwritten(io::Error::from_raw_os_error(errno)),
            other => other.into(),
        })
    }

    fn unwritten(&self, cause: io::Error) -> Error {
        container::Error::Io { path: self.target.clone(), frame: None, cause }.into()
    }

    fn write(&mut self, mut packet: Packet, stream: usize, time_base: Rational) -> Result<()> {
        packet.set_stream(stream);
        packet.rescale_ts(time_base, self.output.stream(stream).map_or(time_base, |own| own.time_base()));
        let written = packet.write_interleaved(&mut self.output);
        self.checked(written)
    }

    fn write_whole(
        &mut self,
        mut packet: Packet,
        stream: usize,
        time_base: Rational,
        span: [i64; 2],
    ) -> Result<()> {
        packet.set_pts(Some(span[0]));
        packet.set_dts(Some(span[0]));
        packet.set_duration(span[1] - span[0]);
        packet.set_flags(Flags::KEY);
        self.write(packet, stream, time_base)
    }

    /// Adds a key frame, which is shown from the first tick of `span` to the second.
    pub fn write_packet(&mut self, packet: Packet, span: [i64; 2]) -> Result<()> {
        self.write_whole(packet, 0, self.time_base, span)
    }

    /// As [`Muxer::write_packet`], for the encoder. `None` ends its stream.
    pub fn write_picture(&mut self, picture: Option<(frame::Video, [i64; 2])>) -> Result<()> {
        let VideoStream::Pictures(encoder) = &mut self.video else { return Ok(()) };
        match picture {
            Some((mut picture, [start, end])) => {
                picture.set_pts(Some(start));
                self.durations.insert(start, end - start);
                encoder.send_frame(&picture)?;
            }
            None => encoder.send_eof()?,
        }
        for mut packet in ffi::ready_packets(encoder)? {
            packet.set_duration(packet.pts().and_then(|time| self.durations.remove(&time)).unwrap_or(0));
            self.write(packet, 0, self.time_base)?;
        }
        Ok(())
    }

    pub fn write_audio(&mut self, block: &AudioBlock) -> Result<()> {
        let (track, review) = &mut self.sound[block.track];
        if let Some(review) = review {
            let packets = review.encode(Some(block))?;
            return self.write_review_sound(block.track, packets);
        }
        let (packet, samples) =
            (Packet::copy(&track.in_wav_order(&block.data)), block.data.len() / track.block_align());
        let time_base = ffi::ratio(picture::Rational::new(1, track.rate));
        self.write_whole(packet, block.track + 1, time_base, [block.start, block.start + samples as i64])
    }

    fn write_review_sound(&mut self, track: usize, packets: Vec<Packet>) -> Result<()> {
        packets
            .into_iter()
            .try_for_each(|packet| self.write(packet, track + 1, Rational(1, ReviewSound::RATE)))
    }

    /// Completes, syncs and names the file. Returns its size in bytes.
    pub fn finish(mut self) -> Result<u64> {
        self.write_picture(None)?;
        for track in 0..self.sound.len() {
            let packets = self.sound[track].1.as_mut().map(|review| review.encode(None)).transpose()?;
            self.write_review_sound(track, packets.unwrap_or_default())?;
        }
        let written = self.output.write_trailer();
        self.checked(written)?;
        let synced = self.file.sync_all().and_then(|()| self.file.metadata());
        let bytes = synced.map_err(|cause| self.unwritten(cause))?.len();
        let moved = (self.staging.path().into(), self.target);
        self.staging.publish([moved].into_iter())?;
        Ok(bytes)
    }
}
