//! QuickTime's uncompressed video. It is packed here, since FFmpeg's encoder of v210 clips samples.

use ffmpeg_next::Packet;

use super::plan::{Packed, Plan, Planning, copies, without_grey_alpha};
use crate::{
    picture::{ColourModel, Format, Frame, Layout, Packing, Subsampling, Word},
    pipeline::decode::{conversion::packed, error::Result, ffi, muxer::VideoStream},
};

pub fn plan(planning: &mut Planning) -> Result<Plan> {
    let format = without_grey_alpha(planning.video().format);
    let depths: &[u32] = match (format.model, format.alpha) {
        // 8-bit grey would be a palette with white as 0.
        (ColourModel::Grey, _) => &[16],
        (ColourModel::YCbCr, true) => &[8],
        (ColourModel::YCbCr, false) => &[8, 10],
        (_, true) => &[8, 16],
        (_, false) => &[8, 10, 16],
    };
    let is_422 = format.subsampling.x > 1 && !format.alpha;
    let subsampling = if is_422 { Subsampling::YUV422 } else { Subsampling::NONE };
    let to = Format { depth: planning.at_depth(depths)?.depth, subsampling, ..format };
    let mut conversion = planning.convert_to(to)?;

    let width = to.width as usize;
    let fields = |word, shifts: [u32; 3]| Layout {
        components: shifts.map(|shift| Packing { plane: 0, offset: 0, step: 4, word, shift }).into(),
    };
    let (code, bits, layout, stride) = match (to.model, to.depth, to.alpha) {
        (ColourModel::Grey, ..) => (b"b16g", 16, packed(Word::U16Be, 1, &[0]), 2 * width),
        (ColourModel::YCbCr, 8, _) if is_422 => {
            let mut layout = packed(Word::U8, 4, &[1, 0, 2]);
            layout.components[0].step = 2;
            (b"2vuy", 24, layout, width.div_ceil(2) * 4)
        }
        (ColourModel::YCbCr, ..) if is_422 => (b"v210", 24, Layout::v210(), width.div_ceil(48) * 128),
        (ColourModel::YCbCr, _, true) => (b"v408", 32, packed(Word::U8, 4, &[1, 0, 2, 3]), 4 * width),
        (ColourModel::YCbCr, 8, _) => (b"v308", 24, packed(Word::U8, 3, &[1, 2, 0]), 3 * width),
        (ColourModel::YCbCr, ..) => (b"v410", 24, fields(Word::U32Le, [12, 2, 22]), 4 * width),
        (_, 8, true) => (b"raw ", 32, packed(Word::U8, 4, &[1, 2, 3, 0]), 4 * width),
        (_, 8, false) => (b"raw ", 24, packed(Word::U8, 3, &[0, 1, 2]), (3 * width).next_multiple_of(2)),
        (_, 10, _) => (b"r210", 24, fields(Word::U32Be, [20, 10, 0]), width.next_multiple_of(64) * 4),
        (_, _, true) => (b"b64a", 64, packed(Word::U16Be, 4, &[1, 2, 3, 0]), 8 * width),
        (_, _, false) => (b"b48r", 48, packed(Word::U16Be, 3, &[0, 1, 2]), 6 * width),
    };
    let video = planning.video().clone();
    // QuickTime's colour box states no range, and FFmpeg writes a profile in its place.
    let has_usual_range = video.colour.full_range == (to.model != ColourModel::YCbCr);
    planning.keep_if("colour tags", has_usual_range && video.icc_profile.is_none());
    planning.kept.extend(["rotation", "ICC profile"]);
    let pack = move |frame: &Frame, _| {
        let len = stride * to.height as usize;
        let mut packet = Packet::new(len.min(i32::MAX as usize));
        let bytes = packet.data_mut().filter(|bytes| bytes.len() == len);
        let bytes = bytes.ok_or(ffmpeg_next::Error::Other { errno: libc::ENOMEM })?;
        bytes.fill(0);
        conversion.pack(frame, &layout, &mut [(bytes, stride)])?;
        Ok(Packed::Packet(packet))
    };
    Ok(planning
        .finish(Some(VideoStream::Packets(ffi::uncompressed_video(&video, *code, bits))), copies(pack)))
}
