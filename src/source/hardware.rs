//! When to decode on the GPU, and with how many decoders.

use std::sync::Arc;

use ffmpeg_next::codec::Id;

use super::{
    demux::{Demuxer, main_picture},
    error::{Damage, Error, NvdecRefusal, Result},
    ffi::{DecodeTarget, Jpeg2000Gpu, NvdecEngines},
    options::Decoding,
    pictures::{choice::NvdecDecoders, split_points::SplitPoints},
    probe::ProbedInput,
    stream::Stream,
};
use crate::{
    device::{Backend, Device},
    encode::plan::Config,
    gpu::{Gpu, Share},
    picture::{ColourModel, FieldOrder, Format, Layout, Subsampling},
};

/// No card has more NVDEC engines.
const MOST_DECODERS: usize = 8;
/// An engine decodes as fast as this many cores.
const CORES_PER_ENGINE: usize = 8;
/// The pictures that a decoder should be able to run ahead by.
const FRAMES_PER_DECODER: usize = 60;
/// With fewer pixels in a job, software has ended before the decoders have made up for their start.
const FEWEST_PIXELS: u64 = 4_000_000_000;
/// The same for the kernels that decode ProRes, which start in the time that software needs for a UHD frame.
const FEWEST_PRORES_PIXELS: u64 = 8_000_000;

pub(super) fn is_prores(input: &ProbedInput) -> bool {
    input.stream.container.codec == Some(Id::PRORES)
}

/// Lets kernels decode the rest of a ProRes input into frames for `config`. Returns whether they will.
pub(super) fn start_prores(
    input: &ProbedInput,
    device: &Device,
    choice: Decoding,
    config: &Config,
) -> Result<bool> {
    let is_short = expected_pixels(input).is_some_and(|pixels| pixels < FEWEST_PRORES_PIXELS);
    let gpu = match (choice, encoders_gpu(input, device)) {
        (Decoding::Gpu, gpu) => gpu?,
        (Decoding::Auto, Ok(gpu)) if !is_short => gpu,
        _ => return Ok(false),
    };
    let target = DecodeTarget {
        gpu: gpu.clone(),
        own_format: input.first.format,
        format: config.format,
        is_full_range: config.colour.full_range,
        budget: gpu.budget(Share::WaitingFrames)?,
    };
    Ok(input.memory.decode_target.set(target).is_ok())
}

pub(super) fn is_jpeg2000(input: &ProbedInput) -> bool {
    input.stream.container.codec == Some(Id::JPEG2000)
}

/// Lets the GPU decode the rest of a JPEG 2000 input, for an encoder of `format`. Returns whether it will.
pub(super) fn start_jpeg2000(
    input: &ProbedInput,
    device: &Device,
    choice: Decoding,
    format: Format,
) -> Result<bool> {
    match (choice, device.gpus()) {
        (Decoding::Gpu, []) => Err(Error::Nvdec(NvdecRefusal::CpuBackend)),
        (Decoding::Software, _) | (_, []) => Ok(false),
        _ => {
            let keeps_frames = format == input.first.format && encoders_gpu(input, device).is_ok();
            Ok(input.memory.jpeg2000_gpu.set(Jpeg2000Gpu { device: device.clone(), keeps_frames }).is_ok())
        }
    }
}

/// The GPU on which decoded frames could stay until they are coded.
fn encoders_gpu<'a>(input: &ProbedInput, device: &'a Device) -> Result<&'a Gpu> {
    match device.gpus() {
        [] => Err(NvdecRefusal::CpuBackend),
        [_] if input.options.is_filtered() => Err(NvdecRefusal::Filtered),
        [gpu] => Ok(gpu),
        _ => Err(NvdecRefusal::SeveralCards),
    }
    .map_err(Error::Nvdec)
}

/// In all chosen frames, if the input tells their number.
fn expected_pixels(input: &ProbedInput) -> Option<u64> {
    let Format { width, height, .. } = input.first.format;
    Some(input.expected_frames()?.saturating_mul(u64::from(width) * u64::from(height)))
}

/// An input that has been opened again, with NVDEC as its decoder.
pub(super) struct NvdecInput {
    pub stream: Stream,
    pub layout: Layout,
    /// `None` for the emulator, whose decoders are software.
    pub card: Option<Arc<NvdecEngines>>,
}

/// `None` where the input stays with its software decoder.
pub(super) fn open(input: &ProbedInput, device: &Device, choice: Decoding) -> Result<Option<NvdecInput>> {
    match choice {
        Decoding::Software => Ok(None),
        Decoding::Auto => Ok(try_open(input, device, choice).ok()),
        Decoding::Gpu => try_open(input, device, choice).map(Some).map_err(|error| match error {
            Error::Nvdec(_) | Error::Cancelled => error,
            Error::Damaged(Damage { cause, .. }) => Error::Nvdec(NvdecRefusal::Failed(cause)),
            other => Error::Nvdec(NvdecRefusal::Failed(other.to_string())),
        }),
    }
}

fn try_open(input: &ProbedInput, device: &Device, choice: Decoding) -> Result<NvdecInput> {
    use NvdecRefusal::*;
    let require = |holds: bool, refusal| if holds { Ok(()) } else { Err(Error::Nvdec(refusal)) };
    let (first, video) = (&input.first, &input.description.video);
    let gpu = encoders_gpu(input, device)?;
    require(!input.options.tolerate_errors, ToleratesErrors)?;
    require(input.path.is_file() && input.files == [&*input.path], NotOneFile)?;
    let is_usual = matches!(
        first.format,
        Format {
            model: ColourModel::YCbCr,
            subsampling: Subsampling::YUV420,
            depth: 8 | 10,
            alpha: false,
            ..
        }
    );
    require(is_usual && video.field_order == FieldOrder::Progressive, PictureFormat)?;
    let pixels = u64::from(video.format.width) * u64::from(video.format.height);
    let is_long = expected_pixels(input).unwrap_or(0) >= FEWEST_PIXELS;
    require(choice == Decoding::Gpu || is_long && pixels >= 1920 * 1080, NoGain)?;

    let mut demuxer = Demuxer::open(&input.path, &input.options, &input.memory)?;
    let stream = main_picture(demuxer.input())?;
    let (index, mut cuts) = (stream.index(), SplitPoints::of(&stream));
    require(!matches!(cuts, SplitPoints::Nowhere), Codec)?;
    // NVDEC reports no damage in VP9, and its AV1, film grain above all, has not been compared with dav1d's.
    require(choice == Decoding::Gpu || matches!(cuts, SplitPoints::Idr { .. }), NoGain)?;
    let card = (device.backend() == Backend::Gpu).then(|| NvdecEngines::open(gpu)).transpose()?;
    let frame_bytes = video.format.samples() * video.format.depth.div_ceil(8) as usize;
    let window = (gpu.budget(Share::WaitingFrames)? / frame_bytes).clamp(4, 2048);
    let packets = std::iter::from_fn(|| demuxer.next_packet()).filter(|packet| packet.stream() == index);
    let stretches = packets.take(window).filter(|packet| cuts.is_before(packet)).take(MOST_DECODERS).count();
    let decoders = stretches.min(window / FRAMES_PER_DECODER).max(1);
    let engines = card.as_ref().map_or(Ok(MOST_DECODERS), |card| card.count())?.min(decoders);
    let is_faster = engines * CORES_PER_ENGINE > input.options.decoding_threads(frame_bytes);
    require(choice == Decoding::Gpu || is_faster, NoGain)?;

    let nvdec = NvdecDecoders { card, count: decoders, window };
    let mut stream = input.reopen(0, Some(&nvdec))?;
    let (decoded, ..) = stream.peek()?;
    if let Some(card) = &nvdec.card {
        require(decoded.frame.planes[0].host_bytes().is_err(), NoDecoder)?;
        let expected = first.frame.to_samples(&first.format, &first.layout)?;
        require(decoded.format == first.format, Differs)?;
        require(
            device.download(&decoded.frame)?.to_samples(&decoded.format, &decoded.layout)? == expected,
            Differs,
        )?;
        require(choice == Decoding::Gpu || !card.has_unjudged(), NoGain)?;
    }
    Ok(NvdecInput { stream, layout: decoded.layout, card: nvdec.card })
}
