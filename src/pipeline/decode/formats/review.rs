//! A review copy: limited-range 4:2:0 in H.264, in colours that any player shows rightly.

use std::sync::Arc;

use ffmpeg_next::{Dictionary, codec, encoder, format::Pixel};

use super::plan::{Packed, Packer, Plan, Planning};
use crate::{
    convert::Gamut,
    picture::{ChromaSiting, Colour, ColourModel, FieldOrder, Format, Frame, Subsampling, VideoTrack},
    pipeline::decode::{
        colour::{Planes, RgbReader},
        error::{Error, Result},
        ffi::{self, PictureMaker},
        muxer::VideoStream,
        note::Note,
    },
};

const BT709: Colour = Colour { primaries: 1, transfer: 1, matrix: 1, full_range: false };
/// The encoders of H.264 that need no hardware, the better first, and then one that every FFmpeg has.
const ENCODERS: [&str; 3] = ["libx264", "libopenh264", "mpeg4"];

pub fn plan(planning: &mut Planning, threads: usize) -> Result<Plan> {
    let codec = ENCODERS.into_iter().find_map(encoder::find_by_name).ok_or(Error::NoEncoder("H.264"))?;
    let (source, is_x264) = (planning.video().clone(), codec.name() == ENCODERS[0]);
    let (reader, to_bt709) = (RgbReader::new(&source)?, ToBt709::new(&source).map(Arc::new));
    planning.notes.extend(to_bt709.as_ref().map(|_| Note::ConvertedToBt709));
    planning.notes.extend(source.format.alpha.then_some(Note::AlphaLeftOut));
    planning.kept.extend(["colour tags", "chroma siting", "rotation", "channel labels", "3D packing"]);

    planning.keep_if("field order", is_x264);

    let (own, is_hdr) = (source.colour, matches!(source.colour.transfer, 16 | 18));
    let video = &mut planning.description.video;
    video.colour = match source.format.model {
        _ if to_bt709.is_some() => BT709,
        ColourModel::YCbCr => Colour { full_range: false, ..own },
        _ if is_hdr => Colour { matrix: 9, full_range: false, ..own },
        // Players ignore other curves, and FFmpeg's DPX files say that they are linear whatever they are.
        _ => Colour {
            primaries: if own.primaries == Colour::UNSPECIFIED { 1 } else { own.primaries },
            ..BT709
        },
    };
    let is_interlaced = source.field_order != FieldOrder::Progressive;
    let (depth, pixel) = if is_hdr && is_x264 { (10, Pixel::YUV420P10LE) } else { (8, Pixel::YUV420P) };
    let (width, height) = (source.format.width, source.format.height);
    let [width, height] =
        [width.next_multiple_of(2), height.next_multiple_of(if is_interlaced { 4 } else { 2 })];
    video.format =
        Format { subsampling: Subsampling::YUV420, ..Format::new(width, height, ColourModel::YCbCr, depth) };
    (video.chroma_siting, video.premultiplied_alpha) = (Some(ChromaSiting { x: 0, y: 1 }), false);
    let video = video.clone();

    let mut context = codec::Context::new_with_codec(codec);
    ffi::describe(&mut context, &video, pixel);
    let fields = if is_interlaced && is_x264 { codec::Flags::INTERLACED_DCT } else { codec::Flags::empty() };
    context.set_flags(codec::Flags::GLOBAL_HEADER | fields);
    let mut options = Dictionary::from_iter([("threads", &*threads.to_string())]);
    if is_x264 {
        // Hard to tell from the source, at a few times the speed of the default preset.
        options.set("crf", "18");
        options.set("preset", "veryfast");
        if video.field_order == FieldOrder::BottomFirst {
            options.set("x264-params", "bff=1");
        }
    } else {
        /// The others have no constant quality, and need about this much to look as good.
        const BITS_PER_PIXEL: f64 = 0.4;
        let bits = f64::from(width) * f64::from(height) * video.frame_rate.as_f64() * BITS_PER_PIXEL;
        options.set("b", &(bits.clamp(5e5, 2e8) as u64).to_string());
    }
    let encoder = context.encoder().video()?.open_with(options)?;
    let new_packer = move || {
        let maker = PictureMaker::new(&video, pixel)?;
        let mut packer = ReviewPacker {
            source: source.format,
            video: video.clone(),
            reader: reader.clone(),
            to_bt709: to_bt709.clone(),
        };
        Ok(Box::new(move |frame: &Frame, _| {
            maker.make(|planes| packer.fill(frame, planes)).map(Packed::Picture)
        }) as Packer)
    };
    Ok(planning.finish(Some(VideoStream::Pictures(encoder)), new_packer))
}

struct ReviewPacker {
    source: Format,
    video: VideoTrack,
    reader: RgbReader,
    to_bt709: Option<Arc<ToBt709>>,
}

impl ReviewPacker {
    /// Where the copy is larger than the source, the last row and column are repeated.
    fn fill(&mut self, frame: &Frame, planes: &mut [(&mut [u8], usize)]) -> Result<()> {
        let (source, format) = (Planes::new(frame, self.source)?, self.video.format);
        let (red, blue) = self.video.colour.luma_weights().ok_or(Error::Matrix(self.video.colour.matrix))?;
        let (red, blue, unit) = (red as f32, blue as f32, (1 << (format.depth - 8)) as f32);
        let (width, last) = (format.width as usize, self.source.width as usize - 1);
        let mut put = |plane: usize, y: usize, codes: &[f32]| {
            let (bytes, stride) = &mut planes[plane];
            let (row, codes) =
                (&mut bytes[y * *stride..], codes.iter().map(|code| code.clamp(1.0, 254.0) * unit + 0.5));
            match format.depth {
                8 => row.iter_mut().zip(codes).for_each(|(to, code)| *to = code as u8),
                _ => row
                    .as_chunks_mut()
                    .0
                    .iter_mut()
                    .zip(codes)
                    .for_each(|(to, code)| *to = (code as u16).to_le_bytes()),
            }
        };
        let (mut codes, mut sums) = (vec![0.0; width], [(); 2].map(|()| vec![0.0f32; last + 1]));
        for chroma_row in 0..format.height as usize / 2 {
            let rows = match self.video.field_order {
                FieldOrder::Progressive => [0, 1].map(|row| 2 * chroma_row + row),
                _ => [0, 2].map(|row| chroma_row / 2 * 4 + chroma_row % 2 + row),
            };
            sums.iter_mut().for_each(|sum| sum.fill(0.0));
            for y in rows {
                let rgb = self.reader.read(&source, y.min(self.source.height as usize - 1));
                self.to_bt709.iter().for_each(|to_bt709| to_bt709.convert(rgb));
                let ([r, g, b], [to_blue, to_red]) = (&*rgb, &mut sums);
                for x in 0..=last {
                    let luma = red * r[x] + (1.0 - red - blue) * g[x] + blue * b[x];
                    codes[x] = 16.0 + 219.0 * luma;
                    to_blue[x] += b[x] - luma;
                    to_red[x] += r[x] - luma;
                }
                codes[width - 1] = codes[last];
                put(0, y, &codes);
            }
            for (plane, sum, weight) in [(1, &sums[0], blue), (2, &sums[1], red)] {
                // The sums are of two rows, and the filter across them has the taps 1, 2, 1.
                let scale = 224.0 / (2.0 * (1.0 - weight)) / 8.0;
                for (code, x) in codes.iter_mut().zip((0..width).step_by(2)) {
                    *code =
                        128.0 + scale * (sum[x.saturating_sub(1)] + 2.0 * sum[x] + sum[(x + 1).min(last)]);
                }
                put(plane, chroma_row, &codes[..width / 2]);
            }
        }
        Ok(())
    }
}

/// From X'Y'Z' or wide primaries to BT.709 on a BT.1886 display: the inverse of the way to cinema's X'Y'Z'.
struct ToBt709 {
    to_light: Vec<f32>,
    matrix: [[f32; 3]; 3],
    /// By the square root of the light, since the curve is steep near black.
    to_signal: Vec<f32>,
}

impl ToBt709 {
    /// The last index of each table: a step for each code of 12 bits.
    const LAST: f32 = 4095.0;

    /// `None` where the colours stay as they are: those near BT.709, and HDR.
    fn new(video: &VideoTrack) -> Option<Self> {
        let source = match Gamut::of(video.format.model, video.colour).ok()? {
            None => Gamut { gamma: Some(2.6), matrix: [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]] },
            Some(gamut) if matches!(video.colour.primaries, 9 | 11 | 12) => gamut,
            Some(_) => return None,
        };
        let target = Gamut::of(ColourModel::Rgb, BT709).ok()??;
        let table = |curve: &dyn Fn(f64) -> f64| {
            (0..=Self::LAST as u32)
                .map(|index| curve(f64::from(index) / f64::from(Self::LAST)) as f32)
                .collect()
        };
        // The inverse of the target's matrix, by cofactors.
        let at = |row: usize, column: usize| target.matrix[row % 3][column % 3];
        let cofactor = |row, column| {
            at(row + 1, column + 1) * at(row + 2, column + 2)
                - at(row + 1, column + 2) * at(row + 2, column + 1)
        };
        let determinant: f64 = (0..3).map(|column| at(0, column) * cofactor(0, column)).sum();
        let entry = |row, column: usize| {
            (0..3).map(|inner| cofactor(inner, row) / determinant * source.matrix[inner][column]).sum::<f64>()
                as f32
        };
        let power = 2.0 / target.gamma?;
        Some(Self {
            to_light: table(&|signal| source.linear(signal)),
            matrix: [0, 1, 2].map(|row| [0, 1, 2].map(|column| entry(row, column))),
            to_signal: table(&|root| root.powf(power)),
        })
    }

    fn convert(&self, [first, second, third]: &mut [Vec<f32>; 3]) {
        let look_up = |table: &[f32], value: f32| table[(value.clamp(0.0, 1.0) * Self::LAST + 0.5) as usize];
        for ((first, second), third) in first.iter_mut().zip(second).zip(third) {
            let light = [*first, *second, *third].map(|signal| look_up(&self.to_light, signal));
            [*first, *second, *third] = self.matrix.map(|row| {
                let mixed = row[0] * light[0] + row[1] * light[1] + row[2] * light[2];
                look_up(&self.to_signal, mixed.max(0.0).sqrt())
            });
        }
    }
}
