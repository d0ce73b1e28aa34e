//! One track's header, timing and samples.

use bytes::Buf;

use super::{
    boxes::{Boxes, table, take, version_and_flags},
    entry::{Entry, VideoEntry},
    error::{Error, FourCc, Result},
    samples::{self, Run, Sample},
    sound::SoundEntry,
};
use crate::{
    container::catalogue,
    picture::{Catalogue, Rational},
};

/// One stretch of an edit list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edit {
    /// In ticks of the movie.
    pub duration: u64,
    /// Where it starts in the media, in ticks of the track; `None` for a pause.
    pub media_time: Option<u64>,
}

/// One stream of a movie.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Track {
    /// The file's number for it.
    pub id: u32,
    /// `vide`, `soun`, `tmcd` or another kind.
    pub handler: FourCc,
    /// The code of the first sample entry, such as `mjp2` or `twos`.
    pub codec: FourCc,
    /// What the samples are.
    pub entry: Entry,
    /// The ticks in a second; never 0.
    pub timescale: u32,
    /// Whether it plays unless the viewer chooses otherwise.
    pub enabled: bool,
    /// Tracks that share a number other than 0 are alternatives.
    pub alternate_group: u16,
    /// An ISO 639-2 code, unless the language is undetermined or has one of QuickTime's numbers.
    pub language: Option<String>,
    /// What a person has named it.
    pub name: Option<String>,
    /// The file's text tags and chapters, in the picture track of a movie that this program wrote.
    pub(crate) catalogue: Catalogue,
    /// The display matrix of ISO/IEC 14496-12.
    pub matrix: [i32; 9],
    /// The display width and height, in pixels.
    pub display_size: (f64, f64),
    /// Empty when the media plays whole, from time 0.
    pub edits: Vec<Edit>,
    /// Where the samples lie, in order.
    pub runs: Vec<Run>,
    /// How many samples in a row last how many ticks each. The counts add up to those of `runs`.
    pub durations: Vec<(u32, u32)>,
    /// The duration and the size of a sample whose fragment does not say.
    pub(super) fragment_defaults: (u32, u32),
}

impl Track {
    /// Leaves the track with no samples unless `with_samples`.
    pub(super) fn parse(trak: &[u8], with_samples: bool) -> Result<Self> {
        let trak = Boxes::parse(trak)?;
        let mdia = trak.read(b"mdia", Boxes::parse)?;
        let stbl = mdia.read(b"minf", Boxes::parse)?.read(b"stbl", Boxes::parse)?;
        let handler =
            mdia.read(b"hdlr", |mut hdlr| take(&mut hdlr, 8).and_then(|_| FourCc::read(&mut hdlr)))?;
        let (codec, entry) = stbl.read(b"stsd", |stsd| Entry::parse(handler, stsd))?;
        let (runs, durations) =
            if with_samples { samples::read_table(&stbl, &entry)? } else { Default::default() };
        let (enabled, id, mut fields) = trak.read(b"tkhd", |mut tkhd| {
            let enabled = tkhd.get(3).is_some_and(|flags| flags & 1 != 0);
            let wide = skip_dates(&mut tkhd)?;
            let id = tkhd.try_get_u32()?;
            // The duration, the layer and reserved bytes.
            take(&mut tkhd, if wide { 22 } else { 18 })?;
            Ok((enabled, id, take(&mut tkhd, 50)?))
        })?;
        let (alternate_group, _volume) = (fields.get_u16(), fields.get_u32());
        let matrix = [(); 9].map(|()| fields.get_i32());
        let display_size = [(); 2].map(|()| f64::from(fields.get_u32()) / 65536.0).into();
        let user_data = trak.all(b"udta").next().map(Boxes::leading).unwrap_or_default();
        let name = user_data.all(b"name").find_map(|name| str::from_utf8(name).ok()?.split('\0').next());
        let catalogue = user_data.all(b"uuid").find_map(catalogue::parse).unwrap_or_default();
        Ok(Self {
            name: name.filter(|name| !name.is_empty()).map(String::from),
            catalogue,
            id,
            handler,
            codec,
            entry,
            timescale: mdia.read(b"mdhd", timescale)?,
            enabled,
            alternate_group,
            language: mdia.all(b"mdhd").find_map(language),
            matrix,
            display_size,
            edits: trak.child(b"edts")?.find(b"elst", edits)?.unwrap_or_default(),
            runs,
            durations,
            fragment_defaults: (0, 0),
        })
    }

    /// The number of frames, or of PCM samples in each channel.
    pub fn sample_count(&self) -> u64 {
        self.runs.iter().map(|run| u64::from(run.count)).sum()
    }

    /// The bytes of all samples.
    pub fn bytes(&self) -> u64 {
        self.runs.iter().map(Run::bytes).fold(0, u64::saturating_add)
    }

    /// The length of the media in seconds, before any edit.
    pub fn seconds(&self) -> f64 {
        let ticks = self.durations.iter().map(|&(count, ticks)| f64::from(count) * f64::from(ticks));
        ticks.sum::<f64>().abs() / f64::from(self.timescale)
    }

    /// When the media's time 0 plays, in seconds: later after a pause, negative if its start is cut.
    pub fn start(&self, movie_timescale: u32) -> f64 {
        let pauses = self.edits.iter().take_while(|edit| edit.media_time.is_none());
        let pause = pauses.fold(0.0, |sum, edit| sum + edit.duration as f64) / f64::from(movie_timescale);
        let cut = self.edits.iter().find_map(|edit| edit.media_time).unwrap_or(0);
        pause - cut as f64 / f64::from(self.timescale)
    }

    /// The sample rate of this track's `sound`, which the timescale gives if the entry cannot.
    pub fn sound_rate(&self, sound: &SoundEntry) -> f64 {
        if sound.rate > 1.0 { sound.rate } else { self.timescale.into() }
    }

    /// The pixel aspect of this track's `entry`: that of `pasp`, or else what the display size implies.
    pub fn pixel_aspect(&self, entry: &VideoEntry) -> Option<Rational> {
        entry.pixel_aspect.or_else(|| {
            let (width, height) = (self.display_size.0.round() as u32, self.display_size.1.round() as u32);
            let (num, den) =
                (width.checked_mul(entry.height.into())?, height.checked_mul(entry.width.into())?);
            (num != den && num > 0 && den > 0).then(|| Rational::new(num, den).in_lowest_terms())
        })
    }

    /// Every sample, in order.
    pub fn samples(&self) -> impl Iterator<Item = Sample> + Send {
        let places = self.runs.iter().flat_map(|&Run { offset, size, count }| {
            (0..u64::from(count)).map(move |index| (offset + index * u64::from(size), size))
        });
        let durations = self.durations.iter().flat_map(|&(count, ticks)| (0..count).map(move |_| ticks));
        places.zip(durations).scan(0u64, |clock, ((offset, size), duration)| {
            let time = std::mem::replace(clock, clock.saturating_add(duration.into()));
            Some(Sample { offset, size, time, duration })
        })
    }

    /// Gives PCM one sample for each instant, where the file lists whole packets.
    pub(super) fn split_packets(&mut self) {
        let Entry::Sound(sound) = &self.entry else { return };
        let Some(size) =
            sound.bytes_per_instant().filter(|_| self.sound_rate(sound) == f64::from(self.timescale))
        else {
            return;
        };
        let split = |run: &Run| {
            let count = (run.bytes() / u64::from(size)).try_into().ok()?;
            run.size.is_multiple_of(size).then_some(Run { size, count, ..*run })
        };
        if let Some(runs) = self.runs.iter().map(split).collect::<Option<Vec<_>>>() {
            (self.durations, self.runs) = (runs.iter().map(|run| (run.count, 1)).collect(), runs);
        }
    }

    /// The index of the first sample that does not end within `len` bytes.
    pub(super) fn first_sample_past(&self, len: u64) -> Option<u64> {
        let mut index = 0;
        for run in &self.runs {
            if run.offset.saturating_add(run.bytes()) > len {
                return Some(index + len.saturating_sub(run.offset) / u64::from(run.size.max(1)));
            }
            index += u64::from(run.count);
        }
        None
    }
}

/// Skips the version, the flags and two dates, and says whether times have 64 bits.
fn skip_dates(body: &mut &[u8]) -> Result<bool> {
    let wide = version_and_flags(body)?.0 == 1;
    take(body, if wide { 16 } else { 8 }).map(|_| wide)
}

/// Reads it from `mvhd` or `mdhd`.
pub(super) fn timescale(mut body: &[u8]) -> Result<u32> {
    skip_dates(&mut body)?;
    Some(body.try_get_u32()?).filter(|&ticks| ticks > 0).ok_or(Error::ZeroTimescale)
}

/// Reads three letters of five bits each from `mdhd`.
fn language(mut mdhd: &[u8]) -> Option<String> {
    let wide = skip_dates(&mut mdhd).ok()?;
    let packed = mdhd.get(if wide { 12 } else { 8 }..)?.try_get_u16().ok()?;
    let code: String =
        [10, 5, 0].map(|shift| char::from((packed >> shift & 31) as u8 + 0x60)).iter().collect();
    (code != "und" && code.bytes().all(|letter| letter.is_ascii_lowercase())).then_some(code)
}

fn edits(mut elst: &[u8]) -> Result<Vec<Edit>> {
    let wide = version_and_flags(&mut elst)?.0 == 1;
    table(&mut elst, |row| {
        let (duration, media_time) = match wide {
            true => (row.try_get_u64()?, row.try_get_i64()?),
            false => (row.try_get_u32()?.into(), row.try_get_i32()?.into()),
        };
        let _rate = row.try_get_u32()?;
        Ok(Edit { duration, media_time: media_time.try_into().ok() })
    })
}
