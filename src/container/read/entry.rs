//! Sample entries, which say what a track's samples are.

use bytes::Buf;

use super::{
    boxes::{Boxes, take, version_and_flags},
    error::{Error, FourCc, Result},
    sound::SoundEntry,
};
use crate::{
    container::{further_tags::FurtherTags, xyz_profile::xyz_profile},
    picture::{
        CleanAperture, Colour, DpxColour, FieldOrder, Rational, Stereo, StereoPacking,
        timecode::dropped_labels,
    },
};

/// What a track's samples are.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Entry {
    /// Pictures, in JPEG 2000 or not.
    Video(Box<VideoEntry>),
    /// Sound.
    Sound(SoundEntry),
    /// Frame counts that stand for timecodes.
    Timecode(TimecodeEntry),
    /// Subtitles, metadata and the like.
    Other,
}

/// A video sample entry and the boxes in it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct VideoEntry {
    /// In pixels; 0 outside a movie.
    pub width: u16,
    /// In pixels; 0 outside a movie.
    pub height: u16,
    /// Width, height, components and the depth byte, from `jp2h`'s `ihdr`.
    pub image_header: Option<(u32, u32, u16, u8)>,
    /// From `jp2h`: 16 is sRGB, 17 grey and 18 sYCC.
    pub colour_space: Option<u32>,
    /// Whether `ihdr` says that the true colour space is not known. The code then gives only the model.
    pub colour_unknown: bool,
    /// Whether `jp2h` marks a channel as opacity.
    pub alpha: bool,
    /// Whether the colour channels have been multiplied by it.
    pub premultiplied_alpha: bool,
    /// Whether the entry has any box that ISO/IEC 15444-3 does not define.
    pub(crate) has_display_boxes: bool,
    /// From `colr`. QuickTime's `nclc` has no range, and counts as limited.
    pub colour: Option<Colour>,
    /// The ICC profile.
    pub icc: Option<Vec<u8>>,
    /// From `pasp`.
    pub pixel_aspect: Option<Rational>,
    /// From `fiel`: the number of fields and the code of their order.
    pub fields: Option<(u8, u8)>,
    /// From `orfo`: the same for the source.
    pub original_fields: Option<(u8, u8)>,
    /// From `jsub`: where chroma lies right of and below the first luma sample, in half pixels.
    pub chroma_offset: Option<(u8, u8)>,
    /// From `mdcv`.
    pub mastering: Option<Mastering>,
    /// From `clli`: MaxCLL and MaxFALL, in cd/m².
    pub light_levels: Option<(u16, u16)>,
    /// From `clap`.
    pub clean_aperture: Option<CleanAperture>,
    /// From `st3d`, or from this encoder's own `uuid` box.
    pub stereo: Option<Stereo>,
    /// From this encoder's own `uuid` box.
    pub dpx_colour: Option<DpxColour>,
}

/// The display on which HDR video was graded (SMPTE ST 2086).
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Mastering {
    /// The x and y of green, blue, red and white.
    pub chromaticities: [(f64, f64); 4],
    /// In cd/m².
    pub max_luminance: f64,
    /// In cd/m².
    pub min_luminance: f64,
}

/// A `tmcd` sample entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimecodeEntry {
    /// Whether frame numbers are dropped to follow a rate of 1000/1001.
    pub drop_frame: bool,
    /// The frames in a nominal second.
    pub frames_per_second: u8,
    /// The true frames per second.
    pub rate: Rational,
}

impl Entry {
    /// Reads the first entry of `stsd`.
    pub(super) fn parse(handler: FourCc, mut stsd: &[u8]) -> Result<(FourCc, Self)> {
        let (version, _) = version_and_flags(&mut stsd)?;
        let _count = stsd.try_get_u32()?;
        let (codec, mut body) = Boxes::parse(stsd)?.first().ok_or(Error::NoEntry)?;
        let _data_reference = take(&mut body, 8)?;
        let entry = match (&handler.0, &codec.0) {
            (b"vide", _) => VideoEntry::parse(body).map(|entry| Self::Video(entry.into())),
            (b"soun", _) => SoundEntry::parse(codec, version, body).map(Self::Sound),
            (_, b"tmcd") => take(&mut body, 17).map(|mut fields| {
                let (_, flags) = (fields.get_u32(), fields.get_u32());
                let rate = Rational::new(fields.get_u32(), fields.get_u32()).in_lowest_terms();
                Self::Timecode(TimecodeEntry {
                    drop_frame: flags & 1 != 0,
                    frames_per_second: fields[0],
                    rate,
                })
            }),
            _ => Ok(Self::Other),
        };
        Ok((codec, codec.within(entry)?))
    }
}

impl VideoEntry {
    /// Reads the boxes before the codestream of a JP2 or JPH file; `None` if it has no `jp2h` box.
    pub(crate) fn from_still(file: &[u8]) -> Result<Option<Self>> {
        let boxes = Boxes::leading(file);
        Ok(boxes.find(b"jp2h", Self::from_jp2_header)?.map(|entry| entry.with_further_tags(&boxes)))
    }

    /// Whether the components are digital cinema's X'Y'Z'.
    pub fn is_xyz(&self) -> bool {
        self.icc == Some(xyz_profile())
    }

    /// From `fiel`, whose codes 9 and 14 are QuickTime's for woven fields, or else from `orfo`.
    pub fn field_order(&self) -> FieldOrder {
        match [self.fields, self.original_fields].into_iter().flatten().find(|&(count, _)| count == 2) {
            Some((_, 1 | 9 | 11)) => FieldOrder::TopFirst,
            Some((_, 6 | 14 | 16)) => FieldOrder::BottomFirst,
            _ => FieldOrder::Progressive,
        }
    }

    fn with_further_tags(self, boxes: &Boxes) -> Self {
        let tags = boxes.all(b"uuid").find_map(FurtherTags::parse).unwrap_or_default();
        Self { stereo: self.stereo.or(tags.stereo), dpx_colour: tags.dpx_colour, ..self }
    }

    fn from_jp2_header(jp2h: &[u8]) -> Result<Self> {
        let jp2h = Boxes::parse(jp2h)?;
        let opacity = jp2h.find(b"cdef", opacity)?.flatten();
        let mut entry = Self {
            image_header: jp2h.find(b"ihdr", |mut ihdr| {
                let (height, width) = (ihdr.try_get_u32()?, ihdr.try_get_u32()?);
                Ok((width, height, ihdr.try_get_u16()?, ihdr.try_get_u8()?))
            })?,
            colour_unknown: jp2h.all(b"ihdr").any(|ihdr| ihdr.get(12) == Some(&1)),
            alpha: opacity.is_some(),
            premultiplied_alpha: opacity == Some(2),
            ..Self::default()
        };
        for mut colr in jp2h.all(b"colr") {
            match take(&mut colr, 3)?[0] {
                1 => entry.colour_space = entry.colour_space.or(Some(colr.try_get_u32()?)),
                2 | 3 => entry.icc = Some(colr.to_vec()),
                5 => entry.colour = Some(colour(colr)?),
                _ => {}
            }
        }
        Ok(entry)
    }

    fn parse(mut body: &[u8]) -> Result<Self> {
        take(&mut body, 16)?;
        let (width, height) = (body.try_get_u16()?, body.try_get_u16()?);
        take(&mut body, 50)?;
        let boxes = Boxes::parse(body)?;
        let byte_pair = |mut body: &[u8]| Ok((body.try_get_u8()?, body.try_get_u8()?));
        let mut entry = Self {
            width,
            height,
            pixel_aspect: boxes
                .find(b"pasp", |mut pasp| Ok(Rational::new(pasp.try_get_u32()?, pasp.try_get_u32()?)))?,
            fields: boxes.find(b"fiel", byte_pair)?,
            original_fields: boxes.find(b"orfo", byte_pair)?,
            chroma_offset: boxes
                .find(b"jsub", |mut jsub| take(&mut jsub, 2).and_then(|_| byte_pair(jsub)))?,
            mastering: boxes.find(b"mdcv", mastering)?,
            light_levels: boxes.find(b"clli", |mut clli| Ok((clli.try_get_u16()?, clli.try_get_u16()?)))?,
            has_display_boxes: [b"colr", b"pasp", b"clap", b"mdcv", b"clli", b"st3d", b"uuid"]
                .iter()
                .any(|kind| boxes.all(kind).next().is_some())
                || boxes.all(b"fiel").any(|fiel| matches!(fiel, [2, 9 | 14])),
            clean_aperture: boxes.find(b"clap", clean_aperture)?,
            stereo: boxes.all(b"st3d").find_map(stereo),
            ..boxes.find(b"jp2h", Self::from_jp2_header)?.unwrap_or_default()
        };
        for mut colr in boxes.all(b"colr") {
            match &FourCc::read(&mut colr)?.0 {
                b"nclx" | b"nclc" => entry.colour = Some(colour(colr)?),
                b"prof" | b"rICC" => entry.icc = Some(colr.to_vec()),
                _ => {}
            }
        }
        Ok(entry.with_further_tags(&boxes))
    }
}

fn clean_aperture(mut clap: &[u8]) -> Result<CleanAperture> {
    let mut fields = take(&mut clap, 32)?;
    let [width, height] = [(); 2].map(|()| Rational::new(fields.get_u32(), fields.get_u32()));
    // Some writers give an offset of zero a denominator of zero.
    Ok(CleanAperture { width, height, offset: [(); 2].map(|()| (fields.get_i32(), fields.get_u32().max(1))) })
}

fn stereo(st3d: &[u8]) -> Option<Stereo> {
    match st3d.get(4)? {
        1 => Some(Stereo { packing: StereoPacking::TopBottom, right_first: false }),
        mode @ (2 | 4) => Some(Stereo { packing: StereoPacking::SideBySide, right_first: *mode == 4 }),
        _ => None,
    }
}

/// The type of the opacity channel, if there is one: 1, or 2 for premultiplied.
fn opacity(mut cdef: &[u8]) -> Result<Option<u8>> {
    let _count = cdef.try_get_u16()?;
    Ok(cdef
        .as_chunks()
        .0
        .iter()
        .find_map(|&[_, _, high, low, _, _]| matches!((high, low), (0, 1 | 2)).then_some(low)))
}

fn colour(mut colr: &[u8]) -> Result<Colour> {
    let mut code = || colr.try_get_u16().map(|code| code.try_into().unwrap_or(Colour::UNSPECIFIED));
    let (primaries, transfer, matrix) = (code()?, code()?, code()?);
    Ok(Colour {
        primaries,
        transfer,
        matrix,
        full_range: colr.first().is_some_and(|flags| flags & 0x80 != 0),
    })
}

fn mastering(mut mdcv: &[u8]) -> Result<Mastering> {
    let mut chromaticities = [(0.0, 0.0); 4];
    for point in &mut chromaticities {
        *point = (f64::from(mdcv.try_get_u16()?) / 50000.0, f64::from(mdcv.try_get_u16()?) / 50000.0);
    }
    let mut luminance = || mdcv.try_get_u32().map(|units| f64::from(units) / 10000.0);
    Ok(Mastering { chromaticities, max_luminance: luminance()?, min_luminance: luminance()? })
}

impl TimecodeEntry {
    /// The timecode of a frame count, such as `01:00:00;02`.
    pub fn text(&self, frame: u32) -> String {
        let (rate, mut frame) = (u64::from(self.frames_per_second.max(1)), u64::from(frame));
        let skipped = u64::from(dropped_labels(rate as u32, self.drop_frame));
        let (minute, ten_minutes) = (60 * rate - skipped, 600 * rate - 9 * skipped);
        frame +=
            skipped * (9 * (frame / ten_minutes) + (frame % ten_minutes).saturating_sub(skipped) / minute);
        let (seconds, separator) = (frame / rate, if self.drop_frame { ';' } else { ':' });
        let (hours, minutes) = (seconds / 3600 % 24, seconds / 60 % 60);
        format!("{hours:02}:{minutes:02}:{:02}{separator}{:02}", seconds % 60, frame % rate)
    }
}
