//! The `moov` box. Its dates are the input's or zero, so that the same job always gives the same file.

use num_integer::gcd;

use super::{Dialect, Movie, entries, samples::Samples, text};
use crate::{
    container::boxes::Boxes,
    picture::{AudioTrack, Catalogue, VideoTrack},
};

#[derive(Clone, Copy, PartialEq)]
enum Media {
    Video,
    Sound,
    Timecode,
}

struct Track<'a> {
    media: Media,
    entry: Vec<u8>,
    samples: Samples,
    timescale: u32,
    /// Seconds from the start of the movie to the first sample.
    delay: f64,
    sound: Option<&'a AudioTrack>,
    name: Option<&'a str>,
}

impl Track<'_> {
    /// The delay and the duration, in ticks of the movie.
    fn span(&self, movie_timescale: u32) -> (u64, u64) {
        let scaled = u128::from(self.samples.duration()) * u128::from(movie_timescale);
        let delay = (self.delay * f64::from(movie_timescale)).round() as u64;
        (delay, scaled.div_ceil(self.timescale.into()) as u64)
    }
}

pub(super) fn moov(movie: &Movie) -> Vec<u8> {
    let is_strict = movie.dialect == Dialect::Strict;
    let mut catalogue = if is_strict { Catalogue::default() } else { movie.description.catalogue.clone() };
    catalogue.cut(0.0, movie.video.duration() as f64 / f64::from(movie.description.video.timescale));
    let date = text::header_date(&catalogue).map_or(0, u64::from);
    let mut tracks = tracks(movie);
    tracks.iter_mut().filter(|_| is_strict).for_each(|track| track.name = None);
    // The movie's timescale is a multiple of the picture's. Delays are counted in it, so with any delay it
    // must be fine enough to place sound to the sample.
    let least: u32 = if tracks.iter().any(|track| track.delay > 0.0) { 96_000 } else { 1000 };
    let timescale = least.next_multiple_of(tracks[0].timescale);
    let ends =
        tracks.iter().map(|track| track.span(timescale)).map(|(delay, length)| delay.saturating_add(length));
    let duration = ends.max().unwrap_or(0);
    Boxes::build(|b| {
        b.add(b"moov", |b| {
            let v = version(duration);
            b.full(b"mvhd", v, 0, |b| {
                b.time(v, date)
                    .time(v, date)
                    .u32(timescale)
                    .time(v, duration)
                    .u32(1 << 16)
                    .u16(1 << 8)
                    .zeros(10);
                matrix(b, VideoTrack::UPRIGHT).zeros(24).u32(tracks.len() as u32 + 1);
            });
            for (track, id) in tracks.iter().zip(1..) {
                b.add(b"trak", |b| {
                    track_header(b, track, id, timescale, date, movie);
                    if track.media == Media::Video && movie.timecode.count > 0 {
                        b.add(b"tref", |b| _ = b.leaf(b"tmcd", &(tracks.len() as u32).to_be_bytes()));
                    }
                    b.add(b"mdia", |b| media(b, track, date, movie.dialect));
                    text::write_track_data(
                        b,
                        track.name,
                        (track.media == Media::Video).then_some(&catalogue),
                    );
                });
            }
            text::write_catalogue(b, &catalogue, tracks[0].delay);
        });
    })
}

/// The picture, then the sound tracks that have samples, then the timecode.
fn tracks(movie: &Movie) -> Vec<Track<'_>> {
    let video = &movie.description.video;
    let sound = movie.description.audio.iter().zip(&movie.sound);
    let sound = sound.filter(|(_, sound)| sound.samples.count > 0);
    let sound =
        sound.map(|(track, sound)| (track, sound, sound.start.unwrap_or(0) as f64 / f64::from(track.rate)));
    let lead = sound.clone().fold(0.0, |lead: f64, (.., start)| lead.max(-start));
    // Readers round a delay to the track's ticks, so those must be fine enough to hold it.
    let lead_ticks = (lead * f64::from(video.timescale)).round();
    let unit = gcd(gcd(movie.video.common_duration(), video.timescale.into()), lead_ticks as u64) as u32;
    let delay = lead_ticks / f64::from(video.timescale);
    let mut tracks = vec![Track {
        media: Media::Video,
        entry: entries::video(video, movie.dialect),
        samples: movie.video.retimed(|duration| duration / unit),
        timescale: video.timescale / unit,
        delay,
        sound: None,
        name: video.name.as_deref(),
    }];
    tracks.extend(sound.map(|(track, sound, start)| Track {
        media: Media::Sound,
        entry: entries::audio(track, movie.dialect),
        samples: sound.samples.clone(),
        timescale: track.rate,
        delay: lead + start,
        sound: Some(track),
        name: track.name.as_deref(),
    }));
    if let Some(timecode) = video.timecode.filter(|_| movie.timecode.count > 0) {
        let rate = timecode.rate.unwrap_or(video.frame_rate);
        let seconds = movie.video.duration() as f64 / f64::from(video.timescale);
        let ticks = (seconds * f64::from(rate.num) + 1e-6).clamp(1.0, i32::MAX.into()) as u32;
        tracks.push(Track {
            media: Media::Timecode,
            entry: entries::timecode(timecode, video, movie.description.catalogue.tag(Catalogue::REEL_NAME)),
            samples: movie.timecode.retimed(|_| ticks),
            timescale: rate.num,
            delay,
            sound: None,
            name: None,
        });
    }
    tracks
}

/// The version of a box that holds `duration`. Some readers take the 32-bit field as signed.
fn version(duration: u64) -> u8 {
    (duration > i32::MAX as u64).into()
}

fn matrix(b: &mut Boxes, matrix: [i32; 9]) -> &mut Boxes {
    matrix.into_iter().fold(b, |b, value| b.u32(value as u32))
}

/// `tkhd`, and the edit list of a track that begins late.
fn track_header(b: &mut Boxes, track: &Track, id: u32, movie_timescale: u32, date: u64, movie: &Movie) {
    const IN_MOVIE: u32 = 2;
    let (enabled, group) = track.sound.map_or((true, 0), |sound| (sound.enabled, sound.alternate_group));
    let (delay, length) = track.span(movie_timescale);
    let duration = delay.saturating_add(length);
    let v = version(duration);
    b.full(b"tkhd", v, IN_MOVIE | u32::from(enabled), |b| {
        b.time(v, date).time(v, date).u32(id).u32(0).time(v, duration).zeros(10).u16(group);
        b.u16(if track.media == Media::Sound { 1 << 8 } else { 0 }).u16(0);
        if track.media == Media::Video {
            let video = &movie.description.video;
            let aperture = video.clean_aperture.filter(|_| movie.dialect != Dialect::Strict);
            let stored = [video.format.width, video.format.height].map(f64::from);
            let [width, height] =
                aperture.map_or(stored, |shown| [shown.width.as_f64(), shown.height.as_f64()]);
            let fixed = |pixels: f64| (pixels * 65536.0).round() as u32;
            matrix(b, video.matrix).u32(fixed(width * video.pixel_aspect.as_f64())).u32(fixed(height));
        } else {
            matrix(b, VideoTrack::UPRIGHT).zeros(8);
        }
    });
    if delay > 0 {
        const EMPTY: u64 = u64::MAX;
        b.add(b"edts", |b| {
            b.full(b"elst", v, 0, |b| {
                b.u32(2).time(v, delay).time(v, EMPTY).u32(1 << 16).time(v, length).time(v, 0).u32(1 << 16);
            });
        });
    }
}

fn media(b: &mut Boxes, track: &Track, date: u64, dialect: Dialect) {
    let duration = track.samples.duration();
    let v = version(duration);
    b.full(b"mdhd", v, 0, |b| {
        b.time(v, date)
            .time(v, date)
            .u32(track.timescale)
            .time(v, duration)
            .u16(language(track.sound.and_then(AudioTrack::language_code)))
            .u16(0);
    });
    let handler = match track.media {
        Media::Video => b"vide",
        Media::Sound => b"soun",
        Media::Timecode => b"tmcd",
    };
    let component = if dialect == Dialect::QuickTime { b"mhlr" } else { &[0; 4] };
    let name = text::handler_name(track.name.unwrap_or_default(), dialect == Dialect::QuickTime);
    b.full(b"hdlr", 0, 0, |b| _ = b.bytes(component).bytes(handler).zeros(12).bytes(&name));
    b.add(b"minf", |b| {
        match track.media {
            Media::Video => b.full(b"vmhd", 0, 1, |b| _ = b.zeros(8)),
            Media::Sound => b.full(b"smhd", 0, 0, |b| _ = b.zeros(4)),
            Media::Timecode if dialect == Dialect::QuickTime => b.add(b"gmhd", |b| {
                b.full(b"gmin", 0, 0, |b| _ = b.u16(0x40).u16(0x8000).u16(0x8000).u16(0x8000).zeros(4));
                b.add(b"tmcd", |b| _ = b.full(b"tcmi", 0, 0, |b| _ = b.zeros(4).u16(12).zeros(15)));
            }),
            Media::Timecode => b.full(b"nmhd", 0, 0, |_| ()),
        };
        b.add(b"dinf", |b| _ = b.table(b"dref", &[()], |b, ()| _ = b.full(b"url ", 0, 1, |_| ())));
        b.add(b"stbl", |b| {
            b.table(b"stsd", &[&track.entry], |b, entry| _ = b.bytes(entry));
            track.samples.write_tables(b);
        });
    });
}

/// Three letters of five bits each.
fn language(code: Option<&str>) -> u16 {
    code.unwrap_or("und").bytes().fold(0, |packed, letter| packed << 5 | u16::from(letter - 0x60))
}
