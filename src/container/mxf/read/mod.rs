//! Reading OP1a and OP-Atom files, whoever wrote them.
//!
//! No count or length in a file is trusted: time and memory are bounded by the file's size.

pub(super) mod error;
mod items;
mod metadata;
mod scan;

use std::{
    io::{Read, Seek},
    ops::Range,
};

use uuid::Uuid;

use self::{
    error::{Error, Flaw, Result},
    scan::{Element, Scan},
};
use super::{
    klv::Label,
    labels,
    picture::is_jpeg_2000,
    property,
    set::{Class, Set},
    sound::samples_before,
};
use crate::picture::{Rational, Timecode};

/// Each track looks its descriptor up in a list, so the list must stay short.
const MAX_TRACKS: usize = 1024;

/// All that a file says of itself, and where its essence is.
#[derive(Clone, Debug)]
pub(crate) struct Mxf {
    /// The end of the first file package's UMID, by which a package names a track file.
    pub id: Uuid,
    pub is_atom: bool,
    pub tracks: Vec<EssenceTrack>,
    /// The first frame's timecode, and where the file has its count of frames as four bytes.
    pub timecode: Option<(Timecode, u64)>,
    pub flaws: Vec<Flaw>,
}

/// What a track holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Picture,
    Sound,
    Data,
}

/// A track of a file package.
#[derive(Clone, Debug)]
pub(crate) struct EssenceTrack {
    pub id: u32,
    pub kind: Kind,
    pub edit_rate: Rational,
    /// In edit units, if the header states it.
    pub duration: Option<u64>,
    pub descriptor: Set,
    /// The place in the file of each of its items' values.
    pub elements: Vec<Range<u64>>,
    /// Its essence stream and track number.
    address: (u32, u32),
}

impl Mxf {
    /// Whether a file that begins with these bytes is MXF.
    pub fn has_signature(start: &[u8]) -> bool {
        start.starts_with(&labels::PARTITION.0[..13])
    }

    /// Finds all essence, and holds the header and the index to what it finds.
    pub fn read(file: &mut (impl Read + Seek)) -> Result<Self> {
        let mut scan = Scan::of(file, true)?;
        let mut mxf = Self::described(&scan)?;
        // Bytes 12 and 13 of a generalised pattern are the 1 and the a of OP1a.
        if matches!(scan.header.labels[0].0[12], 2 | 3) {
            return Err(Error::Edited);
        }
        let is_alone = mxf.tracks.len() == 1 && scan.elements.len() == 1;
        for track in &mut mxf.tracks {
            // Some writers of OP-Atom leave the number of the only track at 0.
            track.address =
                scan.elements.keys().copied().next().filter(|_| is_alone).unwrap_or(track.address);
            let elements = scan.elements.remove(&track.address).unwrap_or_default();
            track.elements = elements.iter().map(|element| element.value.clone()).collect();
            mxf.flaws.extend(track.check_duration()?);
            mxf.flaws.extend(track.check_index(&elements, &scan));
        }
        Ok(mxf)
    }

    /// Reads the header alone, which is quick. The tracks then have no elements.
    pub fn read_header(file: &mut (impl Read + Seek)) -> Result<Self> {
        Self::described(&Scan::of(file, false)?)
    }

    fn described(scan: &Scan) -> Result<Self> {
        let storage = scan.preface.as_ref().and_then(|it| it.sets(&property::CONTENT_STORAGE_OBJECT).first());
        let storage = storage.ok_or(Error::NoMetadata)?;
        let (packages, streams) =
            (storage.sets(&property::PACKAGES), storage.sets(&property::ESSENCE_DATA_OBJECTS));
        let track_count: usize = packages.iter().map(|it| it.sets(&property::PACKAGE_TRACKS).len()).sum();
        if track_count.max(streams.len()) > MAX_TRACKS {
            return Err(Error::TooManyTracks(MAX_TRACKS));
        }
        let (mut id, mut tracks) = (None, Vec::new());
        for package in packages.iter().filter(|package| package.class == Class::SOURCE_PACKAGE) {
            // Other source packages describe the tape or the file that the essence came from.
            let umid: Option<Vec<u8>> = package.get(&property::PACKAGE_ID);
            let Some(stream) = streams.iter().find(|it| it.get(&property::LINKED_PACKAGE_ID) == umid) else {
                continue;
            };
            id = id.or(umid.and_then(|umid| Some(Uuid::from_bytes(*umid.last_chunk()?))));
            tracks.extend(essence_tracks(package, stream.get(&property::ESSENCE_STREAM_ID).unwrap_or(0)));
        }
        // The material package has the timecode of the programme, and the others that of its sources.
        let material = packages.iter().filter(|package| package.class == Class::MATERIAL_PACKAGE);
        Ok(Self {
            id: id.filter(|_| !tracks.is_empty()).ok_or(Error::NoMetadata)?,
            is_atom: scan.header.labels[0].shares(labels::OP_ATOM, 13),
            tracks,
            timecode: material
                .chain(packages)
                .flat_map(|it| it.sets(&property::PACKAGE_TRACKS))
                .find_map(timecode),
            flaws: scan.flaws.clone(),
        })
    }
}

fn essence_tracks(package: &Set, stream: u32) -> Vec<EssenceTrack> {
    let mut descriptors = Vec::from_iter(match package.sets(&property::ESSENCE_DESCRIPTION) {
        [several] if several.class == Class::MULTIPLE_DESCRIPTOR => several.sets(&property::FILE_DESCRIPTORS),
        only => only,
    });
    let describe = |track: &Set| {
        let (id, segment) = (track.get(&property::TRACK_ID)?, track.sets(&property::TRACK_SEGMENT).first()?);
        let kind = match segment.get::<Label>(&property::COMPONENT_DATA_DEFINITION)? {
            label if label == labels::PICTURE_TRACK => Kind::Picture,
            label if label == labels::SOUND_TRACK => Kind::Sound,
            label if label == labels::DATA_TRACK => Kind::Data,
            _ => return None,
        };
        let link = |descriptor: &Set| descriptor.get::<u32>(&property::LINKED_TRACK_ID);
        let linked = descriptors.iter().position(|it| link(it) == Some(id));
        let place = linked
            .or_else(|| descriptors.iter().position(|it| descriptors.len() == 1 || link(it).is_none()))?;
        Some(EssenceTrack {
            id,
            kind,
            edit_rate: track.get(&property::EDIT_RATE)?,
            // An open header has 0 or -1 for a duration that it does not know.
            duration: segment.get::<u64>(&property::COMPONENT_LENGTH).filter(|&units| units as i64 > 0),
            descriptor: descriptors.remove(place).clone(),
            elements: Vec::new(),
            address: (stream, track.get(&property::ESSENCE_TRACK_NUMBER).unwrap_or(0)),
        })
    };
    package.sets(&property::PACKAGE_TRACKS).iter().filter_map(describe).collect()
}

fn timecode(track: &Set) -> Option<(Timecode, u64)> {
    let segment = track.sets(&property::TRACK_SEGMENT).first()?;
    let mut components = [segment].into_iter().chain(segment.sets(&property::COMPONENT_OBJECTS));
    let component = components.find(|component| component.class == Class::TIMECODE)?;
    let start = component.item(&property::START_TIMECODE).filter(|item| item.bytes.len() == 8)?;
    let base = u32::from(component.get::<u8>(&property::FRAMES_PER_SECOND).filter(|&base| base > 0)?);
    // The track may count frames twice as fast as its timecode does.
    let rate = match track.get::<Rational>(&property::EDIT_RATE)?.in_lowest_terms() {
        rate if rate.as_f64().round() == f64::from(base) => rate,
        Rational { den: 1001, .. } => Rational::new(1000 * base, 1001),
        _ => Rational::new(base, 1),
    };
    let drop_frame = component.get(&property::DROP_FRAME).is_some_and(|flag: u8| flag != 0);
    Some((Timecode::new(component.get(&property::START_TIMECODE)?, drop_frame, rate), start.offset + 4))
}

impl EssenceTrack {
    fn has_container(&self, label: Label) -> bool {
        self.descriptor.get(&property::CONTAINER_FORMAT) == Some(label)
    }

    /// Whether one element holds all of its frames. FFmpeg writes OP-Atom so, with the label for frames.
    pub fn is_clip(&self) -> bool {
        self.has_container(labels::JPEG_2000_CLIP) || self.elements.len() == 1 && self.duration > Some(1)
    }

    /// Whether each of its edit units is a field, and not a frame.
    pub fn counts_fields(&self) -> bool {
        self.has_container(labels::JPEG_2000_FIELDS)
    }

    /// Whether its label says that each field is an element of its own.
    pub fn has_field_elements(&self) -> bool {
        self.counts_fields() || self.has_container(labels::JPEG_2000_FIELD_PAIRS)
    }

    /// The elements in an edit unit: two if each field has its own.
    pub fn elements_per_unit(&self) -> usize {
        let is_twice =
            self.duration.and_then(|units| units.checked_mul(2)) == Some(self.elements.len() as u64);
        let may_be_fields = self.has_container(labels::JPEG_2000_FIELD_PAIRS);
        // Before there was a label for it, fields were wrapped under the label for frames.
        let is_interlaced = self.descriptor.get(&property::FRAME_LAYOUT) == Some(1u8);
        if may_be_fields || is_twice && is_interlaced && !self.counts_fields() { 2 } else { 1 }
    }

    /// The samples in a second and the bytes of a sample in all channels, if this is PCM sound.
    pub fn pcm(&self) -> Option<(u32, u32)> {
        /// Little-endian samples, which is also what no label means.
        const UNCOMPRESSED: Label = Label::new(0x04010101_04020201_00000000);
        let descriptor = &self.descriptor;
        let coding = descriptor.get::<Label>(&property::SOUND_COMPRESSION).filter(|label| label.0 != [0; 16]);
        let is_pcm = matches!(descriptor.class, Class::WAVE_DESCRIPTOR | Class::AES3_DESCRIPTOR)
            && coding.is_none_or(|label| label.shares(UNCOMPRESSED, 12) && label.0[12] != 0x7E);
        let rate = descriptor.get::<Rational>(&property::AUDIO_SAMPLE_RATE)?.as_f64().round() as u32;
        let align = descriptor.get::<u16>(&property::BLOCK_ALIGN)?.into();
        (is_pcm && rate > 0 && align > 0).then_some((rate, align))
    }

    /// Whether each element is a JPEG 2000 frame or field.
    fn has_picture_elements(&self) -> bool {
        self.kind == Kind::Picture && is_jpeg_2000(&self.descriptor) && !self.is_clip()
    }

    fn check_duration(&self) -> Result<Option<Flaw>> {
        let (track, Some(stated)) = (self.id, self.duration) else { return Ok(None) };
        if self.has_picture_elements() {
            let found = (self.elements.len() / self.elements_per_unit()) as u64;
            if found < stated {
                return Err(Error::MissingFrames { track, found, stated });
            }
            return Ok((found > stated).then_some(Flaw::WrongDuration { track, found, stated }));
        }
        let Some((rate, align)) = self.pcm() else { return Ok(None) };
        let samples =
            self.elements.iter().map(|value| (value.end - value.start) / u64::from(align)).sum::<u64>();
        // Writers round differently, and many leave the last frame of sound short.
        let is_short = samples < samples_before(stated - 1, rate, self.edit_rate);
        let found = (samples as f64 / f64::from(rate) * self.edit_rate.as_f64()) as u64;
        Ok(is_short.then_some(Flaw::WrongDuration { track, found, stated }))
    }

    /// An entry must lead to its frame, or to what precedes that in its edit unit.
    fn check_index(&self, elements: &[Element], scan: &Scan) -> Option<Flaw> {
        let step = self.elements_per_unit();
        let segments =
            scan.index.iter().filter(|it| self.has_picture_elements() && it.body_stream == self.address.0);
        let mut entries = segments.flat_map(|segment| {
            (0..).map(|place| segment.first_unit.saturating_add(place)).zip(segment.offsets.iter().copied())
        });
        let is_wrong = |&(unit, offset): &(u64, u64)| {
            // Some writers add an entry for the end of the essence.
            let Some(element) = elements.get((unit as usize).saturating_mul(step)) else { return false };
            let before = (unit as usize * step).checked_sub(1).map(|before| &elements[before]);
            let earliest =
                before.map_or(0, |it| it.stream_offset.saturating_add(it.value.end - it.value.start));
            !(earliest..=element.stream_offset).contains(&offset)
        };
        entries.find(is_wrong).map(|(frame, _)| Flaw::WrongIndex { frame })
    }
}
