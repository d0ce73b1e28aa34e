//! Sample entries: how each track's samples are coded and shown.

use super::Dialect;
use crate::{
    container::{
        boxes::Boxes,
        channels,
        further_tags::FurtherTags,
        jp2::{self, ColourMethods},
    },
    picture::{
        AudioTrack, Colour, ColourModel, Description, FieldOrder, Pcm, Stereo, StereoPacking, Subsampling,
        Timecode, VideoTrack,
    },
};

fn entry(kind: &[u8; 4], fields: impl FnOnce(&mut Boxes)) -> Vec<u8> {
    Boxes::build(|b| _ = b.add(kind, |b| fields(b.zeros(6).u16(1))))
}

pub(super) fn video(video: &VideoTrack, dialect: Dialect) -> Vec<u8> {
    const NAME: &[u8] = b"\x0FMotion JPEG2000";
    const DPI_72: u32 = 72 << 16;
    let format = video.format;
    let strict = dialect == Dialect::Strict;
    let depth = match format.model {
        _ if format.alpha => 0x20,
        ColourModel::Grey => 0x28,
        _ => 0x18,
    };
    entry(b"mjp2", |b| {
        b.zeros(16).u16(format.width as u16).u16(format.height as u16).u32(DPI_72).u32(DPI_72).u32(0).u16(1);
        b.bytes(NAME).zeros(32 - NAME.len()).u16(depth).u16(0xFFFF);
        jp2::header(b, video, if strict { ColourMethods::Profile } else { ColourMethods::Codes });
        // `orfo` is the standard's record of fields within whole frames. Players read only QuickTime's
        // codes for them in `fiel`.
        let (interleaved, original) = match video.field_order {
            FieldOrder::Progressive => ([1, 0], None),
            FieldOrder::TopFirst => ([2, 9], Some([2, 11])),
            FieldOrder::BottomFirst => ([2, 14], Some([2, 16])),
        };
        b.leaf(b"fiel", if strict { &[1, 0] } else { &interleaved });
        if let Some(siting) = video.chroma_siting.filter(|_| format.subsampling != Subsampling::NONE) {
            b.leaf(b"jsub", &[format.subsampling.x as u8, format.subsampling.y as u8, siting.x, siting.y]);
        }
        if let Some(original) = original {
            b.leaf(b"orfo", &original);
        }
        if !strict {
            display_boxes(b, video);
        }
    })
}

/// The boxes of ISO/IEC 14496-12 that say what `jp2h` cannot.
fn display_boxes(b: &mut Boxes, video: &VideoTrack) {
    let mut colour = video.colour;
    if video.format.model == ColourModel::Xyz {
        // Given their code, newer FFmpeg converts from these primaries again after it has made RGB.
        colour.primaries = Colour::UNSPECIFIED;
    }
    let implied = Description::new(video.format, video.frame_rate).video.colour;
    if colour != implied || matches!(video.format.model, ColourModel::YCbCr | ColourModel::Xyz) {
        b.add(b"colr", |b| {
            b.bytes(b"nclx")
                .u16(colour.primaries.into())
                .u16(colour.transfer.into())
                .u16(colour.matrix.into());
            b.bytes(&[u8::from(colour.full_range) << 7]);
        });
    }
    if let Some(profile) = video.icc_profile.as_ref().filter(|_| video.format.model != ColourModel::Xyz) {
        b.add(b"colr", |b| _ = b.bytes(b"prof").bytes(profile));
    }
    if let Some(aperture) = video.clean_aperture {
        b.add(b"clap", |b| {
            [aperture.width, aperture.height].iter().for_each(|side| _ = b.u32(side.num).u32(side.den));
            aperture.offset.iter().for_each(|&(num, den)| _ = b.u32(num as u32).u32(den));
        });
    }
    // With no `pasp`, readers would take the display size of a cropped track for a pixel aspect.
    if video.pixel_aspect.num != video.pixel_aspect.den || video.clean_aperture.is_some() {
        b.add(b"pasp", |b| _ = b.u32(video.pixel_aspect.num).u32(video.pixel_aspect.den));
    }
    if let Some(display) = video.mastering {
        b.add(b"mdcv", |b| {
            display.chromaticities.iter().for_each(|&[x, y]| _ = b.u16(x).u16(y));
            b.u32(display.max_luminance).u32(display.min_luminance);
        });
    }
    if let Some(level) = video.light_level {
        b.add(b"clli", |b| _ = b.u16(level.max_content).u16(level.max_frame_average));
    }
    // Players know the `st3d` box of Spherical Video V2, which has codes for only these packings.
    let mode = match video.stereo {
        Some(Stereo { packing: StereoPacking::TopBottom, right_first: false }) => Some(1),
        Some(Stereo { packing: StereoPacking::SideBySide, right_first: false }) => Some(2),
        _ => None,
    };
    if let Some(mode) = mode {
        b.full(b"st3d", 0, 0, |b| _ = b.bytes(&[mode]));
    }
    FurtherTags::write(b, video);
}

pub(super) fn audio(track: &AudioTrack, dialect: Dialect) -> Vec<u8> {
    let bits = 8 * track.pcm.bytes() as u16;
    let speakers = |b: &mut Boxes| {
        if dialect != Dialect::Strict {
            channels::write(b, &track.speakers);
        }
    };
    // QuickTime defines version 0 for 8 and 16 bits alone, while ISO files have no other version.
    if track.rate <= 0xFFFF && (bits <= 16 || dialect != Dialect::QuickTime) {
        let kind = match track.pcm {
            Pcm::U8 => b"raw ",
            Pcm::S16 => b"twos",
            Pcm::S24 => b"in24",
            Pcm::S32 => b"in32",
            Pcm::F32 => b"fl32",
            Pcm::F64 => b"fl64",
        };
        return entry(kind, |b| {
            speakers(b.zeros(8).u16(track.channels).u16(bits).zeros(4).u32(track.rate << 16))
        });
    }
    // QuickTime's version 2 has room for any rate and depth. Its flags are Core Audio's.
    let (float, big_endian, signed, packed) = (1, 2, 4, 8);
    let flags = match track.pcm {
        Pcm::U8 => packed,
        Pcm::F32 | Pcm::F64 => packed | big_endian | float,
        _ => packed | big_endian | signed,
    };
    entry(b"lpcm", |b| {
        b.u16(2).zeros(6).u16(3).u16(16).u16(0xFFFE).u16(0).u32(1 << 16).u32(72);
        b.u64(f64::from(track.rate).to_bits()).u32(track.channels.into()).u32(0x7F00_0000);
        speakers(b.u32(bits.into()).u32(flags).u32(track.block_align() as u32).u32(1));
    })
}

pub(super) fn timecode(timecode: Timecode, video: &VideoTrack, reel: Option<&str>) -> Vec<u8> {
    const WRAPS_AT_24_HOURS: u32 = 2;
    let rate = timecode.rate.unwrap_or(video.frame_rate);
    entry(b"tmcd", |b| {
        b.u32(0).u32(u32::from(timecode.drop_frame) | WRAPS_AT_24_HOURS).u32(rate.num).u32(rate.den);
        b.bytes(&[rate.as_f64().round() as u8, 0]);
        match reel.map(|reel| super::text::leading(reel, i16::MAX as usize)) {
            Some(reel) => b.add(b"name", |b| _ = b.u16(reel.len() as u16).u16(0).bytes(reel)),
            None => b.u16(0),
        };
    })
}
