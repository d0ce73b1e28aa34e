//! A description of a file: its tracks, coding parameters, colour and bit rate.

mod names;
mod text;

use std::io::{Read, Seek};

use serde::Serialize;

use super::error::Result;
use crate::{
    codestream::{Codestream, Coding, ImageSize, ProgressionChange},
    container::read::{self, Entry, Mastering, Movie, Pcm, Track, VideoEntry},
    picture::{CleanAperture, Colour, DpxColour, Rational, Stereo},
};

/// What a file holds. `Display` gives it as text for people.
#[derive(Clone, Debug, Serialize)]
pub struct Info {
    bytes: u64,
    brands: Vec<String>,
    tracks: Vec<TrackInfo>,
    /// What an MXF file states wrongly of itself.
    flaws: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
struct TrackInfo {
    id: u32,
    codec: String,
    start: f64,
    /// `None` for frames outside a movie, as are their rates.
    seconds: Option<f64>,
    bytes: u64,
    mean_bit_rate: Option<f64>,
    #[serde(flatten)]
    content: Content,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Content {
    Video(Box<Video>),
    Sound {
        channels: u32,
        rate: f64,
        samples: u64,
        pcm: Option<Pcm>,
        speakers: Vec<String>,
        language: Option<String>,
        enabled: bool,
        alternate_group: u16,
    },
    Timecode {
        timecode: Option<String>,
        rate: Rational,
    },
    Other {
        handler: String,
    },
}

#[derive(Clone, Debug, Serialize)]
struct Video {
    width: u32,
    height: u32,
    frames: u64,
    /// `None` when it varies or is not known.
    frame_rate: Option<Rational>,
    /// The most bits for its duration that any one frame has.
    peak_bit_rate: Option<f64>,
    peak_frame: usize,
    largest_frame_bytes: u32,
    colour_space: Option<String>,
    alpha: bool,
    colour: Option<Colour>,
    dpx_colour: Option<DpxColour>,
    icc_bytes: Option<usize>,
    chroma_siting: Option<&'static str>,
    mastering: Option<Mastering>,
    max_cll: Option<u16>,
    max_fall: Option<u16>,
    pixel_aspect: Option<Rational>,
    clean_aperture: Option<CleanAperture>,
    stereo: Option<Stereo>,
    /// Degrees clockwise.
    rotation: f64,
    mirrored: bool,
    scan: &'static str,
    /// Of the first frame.
    codestream: Option<CodestreamInfo>,
    /// Why there is no `codestream`.
    codestream_error: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
struct CodestreamInfo {
    profile: String,
    coder: &'static str,
    #[serde(flatten)]
    size: ImageSize,
    #[serde(flatten)]
    coding: Coding,
    guard_bits: u8,
    tiles: u64,
    tile_parts: usize,
    progression_changes: Vec<ProgressionChange>,
    markers: Vec<String>,
    comments: Vec<String>,
}

impl Info {
    /// Describes a movie from its index, and from the first sample of each track in `file`.
    pub fn new(movie: &Movie, file: &mut (impl Read + Seek)) -> Result<Self> {
        let mut describe = |track: &Track| {
            let mut first_sample = || {
                let sample = track.samples().next();
                sample.map_or(Ok(Vec::new()), |sample| read::read_at(file, sample.offset, sample.size.into()))
            };
            let content = match &track.entry {
                Entry::Video(entry) => {
                    Content::Video(Video::new(track, entry, movie.is_timed, &first_sample()?).into())
                }
                Entry::Sound(sound) => Content::Sound {
                    channels: sound.channels,
                    rate: track.sound_rate(sound),
                    samples: track.sample_count(),
                    pcm: sound.pcm,
                    speakers: sound.speakers.iter().map(ToString::to_string).collect(),
                    language: track.language.clone(),
                    enabled: track.enabled,
                    alternate_group: track.alternate_group,
                },
                Entry::Timecode(entry) => Content::Timecode {
                    rate: entry.rate,
                    timecode: first_sample()?
                        .first_chunk()
                        .map(|&frame| entry.text(u32::from_be_bytes(frame))),
                },
                Entry::Other => Content::Other { handler: track.handler.to_string() },
            };
            let seconds = (movie.is_timed || !matches!(content, Content::Video(_))).then(|| track.seconds());
            Ok(TrackInfo {
                id: track.id,
                codec: track.codec.to_string(),
                start: track.start(movie.timescale),
                seconds,
                bytes: track.bytes(),
                mean_bit_rate: seconds.map(|seconds| bit_rate(track.bytes(), seconds)),
                content,
            })
        };
        let tracks = movie.tracks.iter().map(&mut describe).collect::<Result<_>>()?;
        let flaws = movie.flaws.iter().map(ToString::to_string).collect();
        Ok(Self {
            bytes: movie.len,
            brands: movie.brands.iter().map(ToString::to_string).collect(),
            tracks,
            flaws,
        })
    }
}

impl Video {
    fn new(track: &Track, entry: &VideoEntry, is_timed: bool, first_sample: &[u8]) -> Self {
        let rates = track.samples().map(|sample| {
            bit_rate(sample.size.into(), f64::from(sample.duration) / f64::from(track.timescale))
        });
        let peak = rates.enumerate().fold((0, 0.0), |peak, next| if next.1 > peak.1 { next } else { peak });
        let mut durations = track.durations.iter().filter(|(count, _)| *count > 0).map(|&(_, ticks)| ticks);
        let constant = durations.next().filter(|&first| first > 0 && durations.all(|ticks| ticks == first));
        let [a, b, _, c, d, ..] = track.matrix.map(f64::from);
        let codestream = CodestreamInfo::new(first_sample);
        let (width, height) = match &codestream {
            Ok(first) if !is_timed => (first.size.width(), first.size.height()),
            _ => (entry.width.into(), entry.height.into()),
        };
        Self {
            width,
            height,
            frames: track.sample_count(),
            frame_rate: constant
                .filter(|_| is_timed)
                .map(|ticks| Rational::new(track.timescale, ticks).in_lowest_terms()),
            peak_bit_rate: is_timed.then_some(peak.1),
            peak_frame: peak.0,
            largest_frame_bytes: track.runs.iter().map(|run| run.size).max().unwrap_or(0),
            colour_space: names::colour_space(entry),
            alpha: entry.alpha,
            colour: entry.colour,
            dpx_colour: entry.dpx_colour,
            icc_bytes: entry.icc.as_ref().map(Vec::len),
            chroma_siting: entry.chroma_offset.map(names::chroma_siting),
            mastering: entry.mastering,
            max_cll: entry.light_levels.map(|levels| levels.0),
            max_fall: entry.light_levels.map(|levels| levels.1),
            pixel_aspect: track.pixel_aspect(entry),
            clean_aperture: entry.clean_aperture.filter(|aperture| aperture.crops([width, height])),
            stereo: entry.stereo,
            rotation: b.atan2(a).to_degrees().rem_euclid(360.0),
            mirrored: a * d < b * c,
            scan: names::scan(entry),
            codestream_error: codestream.as_ref().err().map(ToString::to_string),
            codestream: codestream.ok(),
        }
    }
}

impl CodestreamInfo {
    fn new(sample: &[u8]) -> Result<Self> {
        let codestream = Codestream::parse(read::Codestreams::find(sample)?.fields[0])?;
        let mut markers = Vec::new();
        for (marker, _) in codestream.headers().flat_map(|header| &header.segments) {
            if !markers.contains(marker) {
                markers.push(*marker);
            }
        }
        let Codestream { size, coding, quantisation, main, tile_parts, .. } = codestream;
        Ok(Self {
            profile: size.profile(),
            coder: if coding.components.is_ht() { "ht" } else { "ebcot" },
            tiles: size.tiles(),
            size,
            coding,
            guard_bits: quantisation.guard_bits,
            tile_parts: tile_parts.len(),
            progression_changes: main.progression_changes,
            markers: markers.iter().map(ToString::to_string).collect(),
            comments: main.comments,
        })
    }
}

fn bit_rate(bytes: u64, seconds: f64) -> f64 {
    if seconds > 0.0 { 8.0 * bytes as f64 / seconds } else { 0.0 }
}
