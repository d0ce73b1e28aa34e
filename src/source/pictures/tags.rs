//! What one picture says about how it is to be shown.

use ffmpeg_next::{Rational, ffi::AVColorRange, frame};

use crate::{
    picture::{DpxColour, FieldOrder, LightLevel, MasteringDisplay, Stereo, StereoPacking},
    source::ffi::{self, Descriptor, Tags},
};

/// What one picture says about how it is to be shown. `None` leaves the matter to the container.
#[derive(Clone, Default)]
pub(crate) struct PictureTags {
    pub colour: Tags,
    pub pixel_aspect: Option<Rational>,
    pub field_order: Option<FieldOrder>,
    /// As [`VideoTrack::matrix`](crate::picture::VideoTrack::matrix).
    pub matrix: Option<[i32; 9]>,
    pub icc_profile: Option<Vec<u8>>,
    pub mastering: Option<MasteringDisplay>,
    pub light_level: Option<LightLevel>,
    pub stereo: Option<Stereo>,
    pub dpx_colour: Option<DpxColour>,
    pub premultiplied_alpha: bool,
    /// Such as `01:00:00:00`, with a semicolon before the frames for drop-frame.
    pub timecode: Option<String>,
    /// The rate in the picture's own header.
    pub frame_rate: Option<Rational>,
    /// Whether the samples were looked up in a palette, so that they have alpha only if that needed it.
    pub had_palette: bool,
    /// Whether the samples are only the nearest to the input's own, as of floating point or CMYK.
    pub was_converted: bool,
}

impl PictureTags {
    pub fn of(image: &frame::Video) -> Self {
        use frame::side_data::Type;
        let side_data = |kind| image.side_data(kind).map(|data| data.data().to_vec());
        let name = Descriptor::of(image).map_or("", Descriptor::name);
        let mut colour = Tags::of(image);
        if name.starts_with("yuvj") {
            colour.range = AVColorRange::AVCOL_RANGE_JPEG as i32;
        }
        let field_order = if image.is_top_first() { FieldOrder::TopFirst } else { FieldOrder::BottomFirst };
        Self {
            colour,
            pixel_aspect: known(image.aspect_ratio()),
            field_order: image.is_interlaced().then_some(field_order),
            matrix: side_data(Type::DisplayMatrix).and_then(|data| integers(&data)),
            icc_profile: side_data(Type::IccProfile),
            mastering: side_data(Type::MasteringDisplayMetadata).and_then(|data| mastering_display(&data)),
            light_level: side_data(Type::ContentLightLevel).and_then(|data| light_level(&data)),
            stereo: side_data(Type::Stereo3D).and_then(|data| stereo(&data)),
            timecode: image.metadata().get("timecode").map(String::from),
            had_palette: name == "pal8",
            ..Self::default()
        }
    }

    /// Whether the range is stated, and is the full one.
    pub fn is_full_range(&self) -> bool {
        self.colour.range == AVColorRange::AVCOL_RANGE_JPEG as i32
    }

    /// Gives `image` the tags that filters go by.
    pub fn write_to(&self, image: &mut frame::Video) {
        ffi::set_picture_tags(image, self.colour, self.pixel_aspect.unwrap_or(Rational(0, 1)));
    }
}

/// The ratio, unless it is FFmpeg's way of saying that it is not known.
pub(crate) fn known(ratio: Rational) -> Option<Rational> {
    (ratio.0 > 0 && ratio.1 > 0).then(|| ratio.reduce())
}

/// From an `AVContentLightMetadata`.
pub(crate) fn light_level(data: &[u8]) -> Option<LightLevel> {
    let [content, average] = integers(data)?;
    Some(LightLevel { max_content: content as u16, max_frame_average: average as u16 })
}

/// From an `AVStereo3D`: the type, then flags of which the lowest swaps the views.
pub(crate) fn stereo(data: &[u8]) -> Option<Stereo> {
    use StereoPacking::*;
    let [kind, flags] = integers(data)?;
    let packings = [SideBySide, TopBottom, Frames, Checkerboard, SideBySideQuincunx, Rows, Columns];
    Some(Stereo { packing: *packings.get(usize::try_from(kind - 1).ok()?)?, right_first: flags & 1 != 0 })
}

/// The first `N` fields of a C structure of 32-bit integers.
pub(crate) fn integers<const N: usize>(data: &[u8]) -> Option<[i32; N]> {
    Some(data.as_chunks().0.first_chunk::<N>()?.map(i32::from_ne_bytes))
}

/// From an `AVMasteringDisplayMetadata`: ten ratios (red, green, blue, white, least and most light), two flags.
pub(crate) fn mastering_display(data: &[u8]) -> Option<MasteringDisplay> {
    let fields: [i32; 22] = integers(data)?;
    let ratio = |index: usize, unit: f64| {
        (f64::from(fields[2 * index]) / f64::from(fields[2 * index + 1]) * unit).round()
    };
    let point = |index: usize| [2 * index, 2 * index + 1].map(|index| ratio(index, 50_000.0) as u16);
    (fields[20] != 0 || fields[21] != 0).then(|| MasteringDisplay {
        chromaticities: [1, 2, 0, 3].map(point),
        min_luminance: ratio(8, 10_000.0) as u32,
        max_luminance: ratio(9, 10_000.0) as u32,
    })
}
