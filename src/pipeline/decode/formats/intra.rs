//! FFV1 and PNG. Their frames are coded apart, so each thread has one of FFmpeg's encoders.

use bytes::Bytes;
use ffmpeg_next::{Dictionary, Packet, codec, encoder, format::Pixel};

use super::plan::{Packed, Packer, Plan, Planning, without_grey_alpha, without_ycbcr};
use crate::{
    picture::{ColourModel, Format, Frame, Layout, Subsampling, VideoTrack, Word},
    pipeline::decode::{
        conversion::{Conversion, packed},
        error::{Error, Result},
        ffi::{self, PictureMaker},
        muxer::VideoStream,
    },
};

/// libavformat 60.16, of FFmpeg 6.1.
const FIRST_WITH_ROTATION: u32 = 60 << 16 | 16 << 8;

struct Coder {
    name: &'static str,
    options: Vec<(&'static str, &'static str)>,
    /// FFmpeg's name of the pixel format, and where that has each component.
    pixel: String,
    layout: Layout,
    video: VideoTrack,
    conversion: Conversion,
}

pub fn plan_png(planning: &mut Planning) -> Result<Plan> {
    let to = without_ycbcr(planning.at_depth(&[8, 16])?);
    let conversion = planning.convert_to(to)?;
    let (word, names) = match to.depth {
        8 => (Word::U8, ["gray", "ya8", "rgb24", "rgba"]),
        _ => (Word::U16Be, ["gray16be", "ya16be", "rgb48be", "rgba64be"]),
    };
    let (count, mut video) = (to.components(), planning.video().clone());
    // Viewers go by PNG's gamma, which for a camera's curve would not be that of the display.
    let is_srgb = video.colour.primaries == 1 && video.colour.transfer == 13;
    planning.keep_if("colour tags", is_srgb && video.colour.full_range);
    planning.kept.extend(["ICC profile", "pixel aspect"]);
    if !is_srgb {
        video.colour = crate::picture::Description::new(to, video.frame_rate).video.colour;
    }
    video.field_order = crate::picture::FieldOrder::Progressive;
    let coder = Coder {
        name: "png",
        // With a predictor, zlib's fastest level is nearly as small as its usual one.
        options: vec![("pred", "up"), ("compression_level", "1")],
        pixel: names[count - 1].into(),
        layout: packed(word, count, &[0, 1, 2, 3][..count]),
        video,
        conversion,
    };
    let as_file =
        |packet: Packet| Packed::Bytes(vec![Bytes::copy_from_slice(packet.data().unwrap_or_default())]);
    Ok(planning.finish(None, move || coder.packer(as_file)))
}

pub fn plan_ffv1(planning: &mut Planning) -> Result<Plan> {
    // These are the formats that FFmpeg 5.1 takes, so that all versions write the same samples.
    let format = planning.video().format;
    let mut to = match (format.model, format.alpha) {
        (ColourModel::Grey, false) => planning.at_depth(&[8, 9, 10, 12, 16])?,
        (ColourModel::Grey, true) if format.depth == 8 => planning.at_depth(&[8])?,
        (ColourModel::YCbCr, true) => planning.at_depth(&[8, 9, 10, 16])?,
        (_, true) => without_grey_alpha(planning.at_depth(&[8, 10, 12, 16])?),
        (_, false) => planning.at_depth(&[8, 9, 10, 12, 14, 16])?,
    };
    to.subsampling = match (to.subsampling.x, to.subsampling.y, to.depth, to.alpha) {
        (4, 1 | 4, 8, false) | (1, 2, 8 | 10 | 12, false) => to.subsampling,
        (x, y, ..) => Subsampling { x: x.min(2), y: y.min(x).min(2) },
    };
    let conversion = planning.convert_to(to)?;
    planning.kept.extend(["colour tags", "chroma siting", "3D packing"]);
    planning.keep_if("rotation", ffmpeg_next::format::version() >= FIRST_WITH_ROTATION);
    // Version 3 has checksums. Its slices need room, and miss the last chroma of a picture of odd size.
    let has_slices = to.width.min(to.height) >= 16
        && to.width.is_multiple_of(to.subsampling.x)
        && to.height.is_multiple_of(to.subsampling.y);
    let options = vec![("level", if has_slices { "3" } else { "1" }), ("g", "1")];
    let (pixel, layout) = ffv1_pixels(&to);
    let coder = Coder { name: "ffv1", options, pixel, layout, video: planning.video().clone(), conversion };
    let stream = VideoStream::Packets(coder.open()?.0.0.0);
    Ok(planning.finish(Some(stream), move || coder.packer(Packed::Packet)))
}

fn ffv1_pixels(format: &Format) -> (String, Layout) {
    let bits = if format.depth > 8 { format!("{}le", format.depth) } else { String::new() };
    let (alpha, mut layout) = (if format.alpha { "a" } else { "" }, Layout::planar(format));
    match (format.model, format.depth, format.alpha) {
        (ColourModel::Grey, _, true) => ("ya8".into(), Layout::interleaved(format)),
        (ColourModel::Grey, ..) => (format!("gray{bits}"), layout),
        (ColourModel::YCbCr, ..) => {
            (format!("yuv{alpha}{}p{bits}", format.subsampling.to_string().replace(':', "")), layout)
        }
        (_, 8, true) => ("bgra".into(), packed(Word::U8, 4, &[2, 1, 0, 3])),
        (_, 8, false) => ("bgr0".into(), packed(Word::U8, 4, &[2, 1, 0])),
        _ => {
            layout.components[..3].rotate_right(1);
            (format!("gbr{alpha}p{bits}"), layout)
        }
    }
}

impl Coder {
    fn pixel(&self) -> Result<Pixel> {
        self.pixel.parse().map_err(|_| Error::Ffmpeg(format!("it has no pixel format {}", self.pixel)))
    }

    fn open(&self) -> Result<encoder::video::Encoder> {
        let mut context = codec::Context::new_with_codec(
            encoder::find_by_name(self.name).ok_or(Error::NoEncoder(self.name))?,
        );
        ffi::describe(&mut context, &self.video, self.pixel()?);
        let options = self.options.iter().copied().chain([("threads", "1")]);
        Ok(context.encoder().video()?.open_with(Dictionary::from_iter(options))?)
    }

    fn packer(&self, wrap: fn(Packet) -> Packed) -> Result<Packer> {
        let (mut encoder, maker) = (self.open()?, PictureMaker::new(&self.video, self.pixel()?)?);
        let (mut conversion, layout) = (self.conversion.clone(), self.layout.clone());
        Ok(Box::new(move |frame: &Frame, tick| {
            let mut picture = maker.make(|planes| conversion.pack(frame, &layout, planes))?;
            picture.set_pts(Some(tick));
            encoder.send_frame(&picture)?;
            let mut packet = Packet::empty();
            encoder.receive_packet(&mut packet)?;
            Ok(wrap(packet))
        }))
    }
}
