//! The MD5 sum of each frame of an input, as `ffmpeg -i INPUT -f framemd5` writes them.
//!
//! The sums are of what FFmpeg's own decoders give, in their own pixel format. So the input is read apart from
//! any job, with none of this library's readers, conversions or kernels.

mod upright;

use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

use ffmpeg_next::{
    Frame, Rational, Stream, format::Sample, format::stream::Disposition, frame, media, packet::side_data,
};
use rayon::prelude::*;

use super::{
    decoder::{Decoded, Decoder},
    demux::{Demuxer, main_picture},
    error::{Damage, Error, PictureError, Result},
    ffi::{self, Memory, StreamFacts, Threads},
    options::Options,
    pictures::{
        pixels,
        tags::{PictureTags, integers, known},
    },
    reader::DEFAULT_RATE,
    sound::pcm,
    survey,
};
use crate::picture::Pcm;

/// The text that FFmpeg writes for the whole of an input that is no pipe: its picture, and its main sound as
/// 16 bits. Of `options`, only `raw`, `fps`, `no_audio`, `tolerate_errors`, `threads` and `cancel` count.
pub fn framemd5(path: &Path, options: &Options) -> Result<String> {
    let files = survey::files(path)?;
    let tracks =
        if files == [path] { sum_file(path, options, true)? } else { sum_sequence(&files, options)? };
    let mut text = format!(
        "#format: frame checksums\n#version: 2\n#hash: MD5\n#software: mj2 {}\n",
        env!("CARGO_PKG_VERSION")
    );
    let mut rows = Vec::new();
    for (index, Track { tick, facts, sums, .. }) in tracks.iter().enumerate() {
        _ = writeln!(text, "#tb {index}: {}/{}", tick.0, tick.1);
        facts.iter().for_each(|(name, value)| _ = writeln!(text, "#{name} {index}: {value}"));
        rows.extend(
            sums.iter().map(|sum| (sum.time as f64 * f64::from(tick.0) / f64::from(tick.1), index, sum)),
        );
    }
    text += "#stream#, dts,        pts, duration,     size, hash\n";
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (_, index, Sum { time, duration, bytes, md5 }) in rows {
        _ = writeln!(text, "{index}, {time:10}, {time:10}, {duration:8}, {bytes:8}, {md5}");
    }
    Ok(text)
}

/// One frame. Its times are in its track's ticks.
struct Sum {
    time: i64,
    duration: i64,
    bytes: usize,
    md5: String,
}

struct Track {
    /// In seconds: a picture's period, or a sound sample's.
    tick: Rational,
    /// The lines of the heading, which the first frame settles.
    facts: Vec<(&'static str, String)>,
    sums: Vec<Sum>,
}

/// One stream that is being decoded.
struct Decoding {
    index: usize,
    decoder: Decoder,
    is_video: bool,
    time_base: Rational,
    pixel_aspect: Rational,
    /// The stream's display matrix.
    matrix: Option<[i32; 9]>,
    track: Track,
    /// Pictures wait until there are this many, which are then summed at once.
    at_once: usize,
    pictures: Vec<frame::Video>,
}

/// The pictures of numbered files, one after another.
fn sum_sequence(files: &[PathBuf], options: &Options) -> Result<Vec<Track>> {
    let each = files.par_iter().map(|file| Ok(sum_file(file, options, false)?.swap_remove(0)));
    let mut each = each.collect::<Result<Vec<_>>>()?.into_iter();
    let mut whole = each.next().ok_or(Error::NoFrames)?;
    whole.sums.extend(each.flat_map(|track| track.sums));
    (0..).zip(&mut whole.sums).for_each(|(time, sum)| sum.time = time);
    Ok(vec![whole])
}

/// The picture's track, and for a file that is the whole input, its sound's.
fn sum_file(path: &Path, options: &Options, is_whole: bool) -> Result<Vec<Track>> {
    let memory = Memory::default();
    let mut demuxer = Demuxer::open(path, options, &memory)?;
    let (input, open) =
        (demuxer.input(), |stream: &Stream| Decoding::open(&demuxer, stream, options, is_whole, &memory));
    // FFmpeg takes the default stream, and otherwise the first with the most channels.
    let rank = |stream: &Stream| {
        let is_default = stream.disposition().contains(Disposition::DEFAULT);
        (is_default, StreamFacts::of(input, stream).channels, usize::MAX - stream.index())
    };
    let sound = input.streams().filter(|stream| stream.parameters().medium() == media::Type::Audio);
    let sound = sound.max_by_key(rank).filter(|_| !options.no_audio);
    let mut streams = [main_picture(input)?].iter().chain(&sound).map(open).collect::<Result<Vec<_>>>()?;
    while let Some(next) = demuxer.next()? {
        if options.cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        if let Some(stream) = streams.iter_mut().find(|stream| stream.index == next.packet.stream()) {
            stream.decoder.send(Some(&next.packet));
            stream.receive(options)?;
        }
    }
    let finish = |mut stream: Decoding| {
        stream.decoder.send(None);
        stream.receive(options)?;
        stream.sum_pictures().map(|()| stream.track)
    };
    streams.into_iter().map(finish).collect()
}

impl Decoding {
    fn open(
        demuxer: &Demuxer,
        stream: &Stream,
        options: &Options,
        takes_all_cores: bool,
        memory: &Memory,
    ) -> Result<Self> {
        let facts = StreamFacts::of(demuxer.input(), stream);
        let is_video = stream.parameters().medium() == media::Type::Video;
        let threads = if takes_all_cores && is_video {
            options.decoding_threads(pixels::frame_bytes(&facts))
        } else {
            1
        };
        let chosen = options.fps.filter(|_| demuxer.is_images() || options.raw.is_some());
        let rate = chosen.map(|rate| Rational(rate.num as i32, rate.den as i32)).or(known(facts.frame_rate));
        let tick = rate.unwrap_or(DEFAULT_RATE).invert();
        Ok(Self {
            index: stream.index(),
            decoder: Decoder::open(stream, Threads::Frames(threads), memory, None)?,
            is_video,
            // With a chosen rate, the demuxer's timestamps count frames.
            time_base: if chosen.is_some() { tick } else { stream.time_base() },
            pixel_aspect: facts.pixel_aspect,
            matrix: stream
                .side_data()
                .find(|data| data.kind() == side_data::Type::DisplayMatrix)
                .and_then(|data| integers(data.data())),
            track: Track { tick, facts: Vec::new(), sums: Vec::new() },
            at_once: threads,
            pictures: Vec::new(),
        })
    }

    /// Takes every frame that the decoder has ready.
    fn receive(&mut self, options: &Options) -> Result<()> {
        loop {
            let (mut picture, mut sound) = (frame::Video::empty(), frame::Audio::empty());
            match self.decoder.receive(if self.is_video { &mut picture } else { &mut sound }) {
                Decoded::Frame(_) if self.is_video => self.take_picture(picture)?,
                Decoded::Frame(_) => self.take_sound(sound),
                Decoded::Lost(_) if options.tolerate_errors => {}
                Decoded::Lost(cause) => {
                    let frame = (self.track.sums.len() + self.pictures.len()) as u64;
                    return Err(Error::Damaged(Damage { frame, cause }));
                }
                Decoded::Hungry | Decoded::End => return Ok(()),
            }
        }
    }

    fn take_picture(&mut self, mut picture: frame::Video) -> Result<()> {
        let mut aspect = known(self.pixel_aspect).or(known(picture.aspect_ratio()));
        if let Some(chain) = PictureTags::of(&picture).matrix.or(self.matrix).and_then(upright::filters) {
            picture = upright::turn(&picture, &chain)?;
            aspect =
                aspect.map(|aspect| if chain.starts_with("transpose") { aspect.invert() } else { aspect });
        }
        if self.track.facts.is_empty() {
            let Rational(across, down) = aspect.unwrap_or(Rational(0, 1));
            self.track.facts = vec![
                ("media_type", "video".into()),
                ("codec_id", "rawvideo".into()),
                ("dimensions", format!("{}x{}", picture.width(), picture.height())),
                ("sar", format!("{across}/{down}")),
            ];
        }
        self.pictures.push(picture);
        if self.pictures.len() < self.at_once { Ok(()) } else { self.sum_pictures() }
    }

    fn sum_pictures(&mut self) -> Result<()> {
        let pictures = std::mem::take(&mut self.pictures);
        let sum = |picture| ffi::raw_bytes(picture).map(|bytes| (bytes.len(), ffi::digest(&bytes)));
        for (picture, sum) in pictures.iter().zip(pictures.par_iter().map(sum).collect::<Vec<_>>()) {
            let (bytes, md5) = sum.ok_or(PictureError::NoSamples)?;
            self.track.sums.push(Sum { time: self.time_of(picture, 0), duration: 1, bytes, md5 });
        }
        Ok(())
    }

    fn take_sound(&mut self, sound: frame::Audio) {
        let Some(mut values) = pcm::values(&sound) else { return };
        if self.track.facts.is_empty() {
            self.track.tick = Rational(1, sound.rate() as i32);
            self.track.facts = vec![
                ("media_type", "audio".into()),
                ("codec_id", "pcm_s16le".into()),
                ("sample_rate", sound.rate().to_string()),
                ("channel_layout_name", ffi::layout_name(&sound)),
            ];
        }
        // FFmpeg cuts off the low bits of integers, and rounds floating point.
        if matches!(sound.format(), Sample::I32(_)) {
            values.iter_mut().for_each(|value| *value = (*value * 32768.0).floor() / 32768.0);
        }
        let data = pcm::to_bytes(&values, Pcm::S16);
        // Timestamps that are coarser than samples only seem to leave gaps.
        let time = self.time_of(&sound, (f64::from(self.time_base) / f64::from(self.track.tick)) as i64);
        let duration = sound.samples() as i64;
        self.track.sums.push(Sum { time, duration, bytes: data.len(), md5: ffi::digest(&data) });
    }

    /// In the track's ticks. A frame that is at most `slack` late follows the one before at once.
    fn time_of(&self, frame: &Frame, slack: i64) -> i64 {
        let scale = f64::from(self.time_base) / f64::from(self.track.tick);
        let stated = frame.timestamp().map(|time| (time as f64 * scale).round() as i64);
        match self.track.sums.last().map(|last| last.time.saturating_add(last.duration)) {
            Some(next) => stated.filter(|&stated| stated > next.saturating_add(slack)).unwrap_or(next),
            None => stated.unwrap_or(0),
        }
    }
}
