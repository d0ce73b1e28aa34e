//! An MXF file as a movie.

use std::{
    io::{Read, Seek},
    ops::Range,
};

use super::{
    Codestreams, Movie,
    entry::{Entry, Mastering, TimecodeEntry, VideoEntry},
    error::{Error, FourCc, Result},
    read_at,
    samples::Run,
    sound::{Pcm, SoundEntry},
    stills::{frame, split},
    track::Track,
};
use crate::{
    codestream::Codestream,
    container::{
        mxf::{self, Class, EssenceTrack, Kind, Labels, Mxf, Set, colour, property, raster},
        xyz_profile::xyz_profile,
    },
    picture::{ColourModel, Description, FieldOrder, Format, Rational, Subsampling},
};

/// The first of an MXF file's [`Movie::brands`]. The second names its operational pattern.
pub(super) const BRAND: FourCc = FourCc(*b"MXF ");

pub(super) fn movie(file: &mut (impl Read + Seek), len: u64) -> Result<Movie> {
    let Mxf { is_atom, tracks: essence, timecode, flaws, .. } = Mxf::read(file)?;
    let mut tracks = Vec::new();
    for track in &essence {
        tracks.push(match track.kind {
            Kind::Picture => picture(track, file)?,
            Kind::Sound => sound(track)?,
            Kind::Data => by_edit_unit(track, *b"data", *b"data", Entry::Other, whole(&track.elements, 1)?),
        });
    }
    if let Some((timecode, offset)) = timecode {
        let rate = timecode.rate.unwrap_or(essence[0].edit_rate);
        let frames_per_second = rate.as_f64().round() as u8;
        let entry =
            Entry::Timecode(TimecodeEntry { drop_frame: timecode.drop_frame, frames_per_second, rate });
        let id = (1..).find(|&id| tracks.iter().all(|track| track.id != id)).unwrap_or(0);
        let ticks = (tracks[0].seconds() * f64::from(rate.num)).round() as u32;
        let track =
            Track::plain(id, *b"tmcd", *b"tmcd", entry, rate.num, vec![Run { offset, size: 4, count: 1 }]);
        tracks.push(Track { durations: vec![(1, ticks)], ..track });
    }
    let brands = vec![BRAND, FourCc(if is_atom { *b"Atom" } else { *b"OP1a" })];
    Ok(Movie { len, brands, timescale: 1, is_timed: true, tracks, flaws })
}

/// A sample for every `count` elements, with whatever lies between them.
fn whole(elements: &[Range<u64>], count: usize) -> Result<Vec<Run>> {
    elements.chunks(count).map(|all| frame((all[0].start, all[all.len() - 1].end - all[0].start))).collect()
}

/// A track with a sample for each frame.
fn by_edit_unit(
    track: &EssenceTrack,
    handler: [u8; 4],
    codec: [u8; 4],
    entry: Entry,
    runs: Vec<Run>,
) -> Track {
    let Rational { num, den } = track.edit_rate;
    // A document of subtitles, or a clip of another codec, lasts as long as its track.
    let units = track.duration.filter(|_| runs.len() == 1).unwrap_or(1 + u64::from(track.counts_fields()));
    let durations =
        vec![(runs.len() as u32, units.saturating_mul(den.into()).try_into().unwrap_or(u32::MAX))];
    Track { durations, ..Track::plain(track.id, handler, codec, entry, num, runs) }
}

fn picture(track: &EssenceTrack, file: &mut (impl Read + Seek)) -> Result<Track> {
    let is_jpeg_2000 = mxf::is_jpeg_2000(&track.descriptor);
    let runs = match &track.elements[..] {
        [clip] if is_jpeg_2000 && track.is_clip() => {
            let codestreams =
                split(file, clip.clone())?.into_iter().map(|run| run.offset..run.offset + run.bytes());
            let codestreams = Vec::from_iter(codestreams);
            let (found, stated) = (codestreams.len() as u64, track.duration.unwrap_or(0));
            if found < stated {
                return Err(mxf::Error::MissingFrames { track: track.id, found, stated }.into());
            }
            whole(&codestreams, if found == 2 * stated { 2 } else { 1 })?
        }
        elements if is_jpeg_2000 => {
            whole(elements, track.elements_per_unit() + usize::from(track.counts_fields()))?
        }
        elements => whole(elements, 1)?,
    };
    let first = runs.first().filter(|_| is_jpeg_2000).map(|run| read_at(file, run.offset, run.size.into()));
    let entry = VideoEntry::from_descriptor(&track.descriptor, &first.transpose()?.unwrap_or_default());
    let codec = if is_jpeg_2000 { *b"j2c " } else { *b"????" };
    Ok(by_edit_unit(track, *b"vide", codec, Entry::Video(entry.into()), runs))
}

impl VideoEntry {
    /// What a picture descriptor states. `sample` is the first frame, or empty if that is not at hand.
    pub(crate) fn from_descriptor(descriptor: &Set, sample: &[u8]) -> Self {
        let fields = Codestreams::find(sample).map(|found| found.fields).unwrap_or_default();
        let coded = Vec::from_iter(fields.iter().filter_map(|field| Codestream::parse(field).ok()));
        let mut window = raster::display_window(descriptor);
        let size = match (&coded[..], window) {
            ([first, ..], _) => [
                first.size.width(),
                coded.iter().fold(0, |sum: u32, it| sum.saturating_add(it.size.height())),
            ],
            ([], window) => window.map_or([0; 2], |window| window.stored),
        };
        // FFmpeg describes two fields in one item as a progressive frame of the size of one.
        if let Some(window) = window.as_mut().filter(|window| 2 * window.stored[1] == size[1]) {
            [&mut window.stored, &mut window.corner, &mut window.size]
                .into_iter()
                .for_each(|pair| pair[1] *= 2);
        }
        let model = model(descriptor, coded.first(), sample);
        let plain = Format::new(size[0], size[1], model.unwrap_or(ColourModel::YCbCr), 8);
        let mut colour =
            colour::stated(descriptor, Description::new(plain, Rational::new(1, 1)).video.colour);
        if matches!(model, Some(ColourModel::Rgb | ColourModel::Xyz)) {
            // FFmpeg gives every picture a descriptor for YCbCr, whose matrix and levels then mean nothing.
            colour.matrix = 0;
            colour.full_range |= descriptor.class == Class::CDCI_DESCRIPTOR;
        }
        let components = coded.first().map_or(&[][..], |first| &first.size.components);
        let steps = [&property::HORIZONTAL_SUBSAMPLING, &property::VERTICAL_SUBSAMPLING];
        let is_subsampled = steps.iter().any(|step| descriptor.get::<u32>(step) > Some(1));
        let siting =
            descriptor.get(&property::COLOR_SITING).and_then(colour::siting).filter(|_| is_subsampled);
        let depth = components.first().map(|first| u8::from(first.signed) << 7 | (first.depth - 1) as u8);
        Self {
            width: size[0].try_into().unwrap_or(u16::MAX),
            height: size[1].try_into().unwrap_or(u16::MAX),
            image_header: depth.map(|depth| (size[0], size[1], components.len() as u16, depth)),
            colour_space: model.map(|model| match model {
                ColourModel::Grey => 17,
                ColourModel::YCbCr => 18,
                ColourModel::Rgb | ColourModel::Xyz => 16,
            }),
            colour_unknown: true,
            alpha: matches!(components.len(), 2 | 4),
            colour: Some(colour),
            icc: (model == Some(ColourModel::Xyz)).then(xyz_profile),
            pixel_aspect: window.and_then(|window| window.pixel_aspect()),
            // The codes of `fiel`, for fields that are stored in the order of time or are woven.
            fields: match (raster::field_order(descriptor, fields.len() == 2), fields.len() == 2) {
                (FieldOrder::Progressive, false) => None,
                (FieldOrder::TopFirst, false) => Some((2, 9)),
                (FieldOrder::BottomFirst, false) => Some((2, 14)),
                (FieldOrder::Progressive | FieldOrder::TopFirst, true) => Some((2, 1)),
                (FieldOrder::BottomFirst, true) => Some((2, 6)),
            },
            chroma_offset: siting.map(|siting| (siting.x, siting.y)),
            mastering: colour::mastering(descriptor).map(|display| Mastering {
                chromaticities: display.chromaticities.map(|[x, y]| (f64::from(x) / 5e4, f64::from(y) / 5e4)),
                max_luminance: f64::from(display.max_luminance) / 1e4,
                min_luminance: f64::from(display.min_luminance) / 1e4,
            }),
            light_levels: colour::light_level(descriptor).map(|it| (it.max_content, it.max_frame_average)),
            clean_aperture: window.and_then(|window| window.aperture(size)),
            ..Self::default()
        }
    }
}

/// The class of a descriptor alone does not tell, since some writers have one class for all pictures.
fn model(descriptor: &Set, coded: Option<&Codestream>, sample: &[u8]) -> Option<ColourModel> {
    let listed = mxf::listed_model(descriptor);
    let Some(Codestream { size, coding, .. }) = coded else { return listed };
    let in_boxes = VideoEntry::from_still(sample).ok().flatten().and_then(|entry| entry.colour_space);
    let has_matrix = descriptor.class == Class::CDCI_DESCRIPTOR
        && !matches!(colour::stated(descriptor, Default::default()).matrix, 0 | 2);
    match &size.components[..] {
        [_] | [_, _] => Some(ColourModel::Grey),
        [_, chroma, ..] if chroma.subsampling != Subsampling::NONE => Some(ColourModel::YCbCr),
        // The cinema profiles.
        _ if (3..=6).contains(&size.rsiz) => Some(ColourModel::Xyz),
        _ if listed.is_some() => listed,
        // Only RGB goes through the colour transform.
        _ if !coding.colour_transform && in_boxes.map_or(has_matrix, |space| space == 18) => {
            Some(ColourModel::YCbCr)
        }
        _ => Some(ColourModel::Rgb),
    }
}

fn sound(track: &EssenceTrack) -> Result<Track> {
    let descriptor = &track.descriptor;
    let channels: u16 = descriptor.get(&property::CHANNEL_COUNT).unwrap_or(0);
    let labels = Labels::stated(descriptor, channels.into());
    let mut entry = SoundEntry {
        channels: channels.into(),
        rate: descriptor.get(&property::AUDIO_SAMPLE_RATE).map_or(0.0, Rational::as_f64),
        pcm: None,
        speakers: labels.speakers(),
    };
    // Samples of 20 bits lie at the top of three bytes, so the room that they take is what counts.
    let layout = track.pcm().filter(|&(_, align)| (1..=4).any(|bytes| bytes * entry.channels == align));
    let track = match layout {
        Some((rate, size)) => {
            let bits = 8 * size / entry.channels;
            entry.pcm = Some(Pcm { bits, float: false, signed: bits > 8, big_endian: false });
            let run = |value: &Range<u64>| {
                let count = ((value.end - value.start) / u64::from(size)).try_into();
                Ok(Run { offset: value.start, size, count: count.map_err(|_| Error::WavTooLong)? })
            };
            let runs = track.elements.iter().map(run).collect::<Result<_>>()?;
            Track::plain(track.id, *b"soun", *b"pcm ", Entry::Sound(entry), rate, runs)
        }
        None => by_edit_unit(track, *b"soun", *b"????", Entry::Sound(entry), whole(&track.elements, 1)?),
    };
    Ok(Track { language: labels.language_code(), ..track })
}
