//! Reading Motion JPEG 2000, QuickTime, MXF and numbered files, whoever wrote them.
//!
//! No count or length in a file is trusted: time and memory are bounded by the file's size.

mod boxes;
mod clips;
#[cfg(feature = "openjpeg")]
pub(crate) mod decoded;
mod description;
mod entry;
mod error;
mod fragments;
mod mxf;
mod samples;
mod sound;
mod stills;
mod store;
mod track;
pub mod wav;

use std::{
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use boxes::{Boxes, Header};
use bytes::Buf;
#[cfg(feature = "openjpeg")]
pub use decoded::{Reader, error::FrameError};
pub use entry::{Entry, Mastering, TimecodeEntry, VideoEntry};
use error::Result;
pub use error::{Error, FourCc};
pub use samples::{Run, Sample};
pub use sound::{Pcm, SoundEntry};
pub use store::Store;
pub use track::{Edit, Track};

pub use super::mxf::{Error as MxfError, Flaw};
use super::mxf::{Mxf, klv::Head};

use super::package::Package;

/// SOC and SIZ, with which every codestream starts.
const START: [u8; 4] = [0xFF, 0x4F, 0xFF, 0x51];

/// All that a file says of itself, without its samples.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Movie {
    /// The file's length in bytes.
    pub len: u64,
    /// The major brand, then the compatible ones. Old QuickTime files have none. MXF has `MXF `, and
    /// `OP1a` or `Atom`.
    pub brands: Vec<FourCc>,
    /// The ticks in a second of [`Edit::duration`].
    pub timescale: u32,
    /// Whether frames have durations. Outside a movie they do not, and each counts as a second.
    pub is_timed: bool,
    /// In the file's order.
    pub tracks: Vec<Track>,
    /// What an MXF file states wrongly of itself.
    pub flaws: Vec<Flaw>,
}

impl Movie {
    /// Opens a movie, an MXF file, a JP2 file, a file of codestreams, or a package's folder or playlist.
    pub fn open(path: &Path) -> Result<(Self, Store)> {
        if Package::is_named_by(path) {
            let package = Package::open(path)?;
            return Self::open_playlist(&package, &package.playlist()?);
        }
        let mut store = Store::default();
        store.add(path)?;
        Ok((Self::read(&mut store)?, store))
    }

    /// Opens numbered files, given in order, and the sound beside them.
    pub fn open_numbered(files: &[PathBuf]) -> Result<(Self, Store)> {
        let mut store = Store::default();
        Ok((stills::numbered(files, &mut store)?, store))
    }

    /// Reads a file's index, and checks that every sample lies within the file.
    pub fn read(file: &mut (impl Read + Seek)) -> Result<Self> {
        let len = file.seek(SeekFrom::End(0))?;
        if let Some(stills) = stills::single(file, len)? {
            return Ok(stills);
        }
        if Mxf::has_signature(&read_at(file, 0, len.min(16))?) {
            return mxf::movie(file, len);
        }
        let (tracks, flaws) = Default::default();
        let mut movie = Self { len, brands: Vec::new(), timescale: 0, is_timed: true, tracks, flaws };
        let (mut position, mut cut_short) = (0, None);
        while len - position >= 8 {
            let head = read_at(file, position, (len - position).min(16))?;
            let header = Header::parse(&head, len - position);
            let is_start = |kind: FourCc| FIRST_BOXES.contains(&&kind.0);
            if position == 0 && !header.as_ref().is_ok_and(|header| is_start(header.kind)) {
                break;
            }
            let Header { kind, header_len, len: box_len } = header?;
            if box_len > len - position {
                cut_short = Some(kind);
                break;
            }
            let mut body = || read_at(file, position + header_len, box_len - header_len);
            match &kind.0 {
                b"ftyp" => movie.brands = brands(&body()?),
                b"moov" if movie.timescale == 0 => kind.within(movie.read_moov(&body()?))?,
                b"moof" => kind.within(fragments::add_fragment(&mut movie.tracks, &body()?, position))?,
                _ => {}
            }
            position += box_len;
        }
        movie.tracks.iter_mut().for_each(Track::split_packets);
        match (movie.timescale, position, cut_short) {
            (0, 0, None) => return Err(Error::UnknownFormat),
            (0, _, None) => {
                return Err(Error::NoIndex);
            }
            (0, _, Some(_)) => return Err(Error::IndexLost),
            _ => movie.check_samples()?,
        }
        cut_short.map_or(Ok(movie), |kind| Err(Error::CutInBox(kind)))
    }

    /// Whether this is an MXF file, or is made of some.
    pub fn is_mxf(&self) -> bool {
        self.brands.first() == Some(&mxf::BRAND)
    }

    /// The first video track.
    pub fn video(&self) -> Option<(&Track, &VideoEntry)> {
        self.tracks.iter().find_map(|track| match &track.entry {
            Entry::Video(entry) => Some((track, &**entry)),
            _ => None,
        })
    }

    fn read_moov(&mut self, body: &[u8]) -> Result<()> {
        /// Each fragment looks its track up in the list, so the list must stay short.
        const MAX_TRACKS: usize = 1024;
        let moov = Boxes::parse(body)?;
        self.timescale = moov.read(b"mvhd", track::timescale)?;
        for trak in moov.all(b"trak") {
            if self.tracks.len() == MAX_TRACKS {
                return Err(Error::TooManyTracks(MAX_TRACKS));
            }
            self.tracks.push(FourCc(*b"trak").within(Track::parse(trak, true))?);
        }
        for mut trex in moov.child(b"mvex")?.all(b"trex") {
            let (_, id, _) = (trex.try_get_u32()?, trex.try_get_u32()?, trex.try_get_u32()?);
            if let Some(track) = self.tracks.iter_mut().find(|track| track.id == id) {
                track.fragment_defaults = (trex.try_get_u32()?, trex.try_get_u32()?);
            }
        }
        Ok(())
    }

    fn check_samples(&self) -> Result<()> {
        for track in &self.tracks {
            if let Some(index) = track.first_sample_past(self.len) {
                let is_frame = matches!(track.entry, Entry::Video(_));
                return Err(Error::SamplePastEnd { track: track.id, index, is_frame });
            }
        }
        if self.tracks.iter().map(Track::sample_count).fold(0, u64::saturating_add) > self.len {
            return Err(Error::MoreSamplesThanBytes);
        }
        Ok(())
    }
}

/// The tracks of a movie with none of their samples, which is quick and needs no more than its `moov` box.
#[cfg(feature = "ffmpeg")]
pub(crate) fn track_headers(file: &mut (impl Read + Seek)) -> Result<Vec<Track>> {
    let (len, mut position) = (file.seek(SeekFrom::End(0))?, 0);
    loop {
        let room = len - position;
        let header = Header::parse(&read_at(file, position, room.min(16))?, room)?;
        let box_len = header.len.min(room);
        if header.kind.0 == *b"moov" {
            let moov = read_at(file, position + header.header_len, box_len - header.header_len)?;
            return Ok(Boxes::leading(&moov)
                .all(b"trak")
                .filter_map(|trak| Track::parse(trak, false).ok())
                .collect());
        }
        position += box_len;
    }
}

/// The boxes that a movie can begin with. Old QuickTime files have no `ftyp`.
const FIRST_BOXES: [&[u8; 4]; 8] = [b"jP  ", b"ftyp", b"moov", b"mdat", b"free", b"skip", b"wide", b"pnot"];

fn brands(ftyp: &[u8]) -> Vec<FourCc> {
    const MINOR_VERSION: usize = 1;
    let words = ftyp.as_chunks().0.iter().enumerate();
    words
        .filter(|&(at, word)| at != MINOR_VERSION && *word != [0; 4])
        .map(|(_, &word)| FourCc(word))
        .collect()
}

/// Reads `len` bytes from `offset`, such as a [`Sample`].
pub fn read_at(file: &mut (impl Read + Seek), offset: u64, len: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len as usize).map_err(io::Error::from)?;
    file.seek(SeekFrom::Start(offset))?;
    if file.take(len).read_to_end(&mut bytes)? as u64 != len {
        return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
    }
    Ok(bytes)
}

/// The codestreams in a video sample.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Codestreams<'a> {
    /// One, or two for separate fields.
    pub fields: Vec<&'a [u8]>,
    /// Whether a `jp2c` box claims more bytes than the sample has, as those of Apple's encoder do.
    pub overrun: bool,
    /// The body of the `jp2h` box, if the sample is a whole JP2 file.
    pub jp2_header: Option<&'a [u8]>,
}

impl<'a> Codestreams<'a> {
    /// Takes any of the forms that writers store: `jp2c` boxes, one or two bare codestreams, or a JP2 file.
    pub fn find(mut sample: &'a [u8]) -> Result<Self> {
        if sample.starts_with(&START) {
            return Ok(Self { fields: bare_fields(sample), ..Self::default() });
        }
        let mut found = Self::default();
        while let Ok(Header { kind, header_len, len }) = Header::parse(sample, sample.len() as u64) {
            let (this, rest) = sample.split_at(len.min(sample.len() as u64) as usize);
            let body = &this[header_len as usize..];
            match &kind.0 {
                b"jp2c" => {
                    found.fields.push(body);
                    found.overrun = len > this.len() as u64;
                }
                b"jp2h" => found.jp2_header = Some(body),
                _ => {}
            }
            sample = rest;
        }
        match found.fields.len() {
            1 | 2 => Ok(found),
            0 => Err(Error::NoCodestream),
            count => Err(Error::TooManyFields(count)),
        }
    }
}

/// Two fields lie end to end, or with zeros between them, or with the keys and other items of an MXF file.
fn bare_fields(sample: &[u8]) -> Vec<&[u8]> {
    let len = stills::codestream_end(&mut io::Cursor::new(sample), 0..sample.len() as u64);
    let (first, rest) = sample.split_at(len.ok().flatten().map_or(sample.len(), |len| len as usize));
    let mut rest = &rest[rest.iter().take_while(|&&byte| byte == 0).count()..];
    while let Some(head) = Head::parse(rest) {
        let value = &rest[head.size as usize..];
        rest = if value.starts_with(&START) {
            value
        } else {
            value.get(head.len as usize..).unwrap_or_default()
        };
    }
    if rest.starts_with(&START) { vec![first, rest] } else { vec![sample] }
}
