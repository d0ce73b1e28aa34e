//! Which decoders a stream gets, and how they share the cores.

use std::sync::Arc;

use ffmpeg_next::{Stream, codec::Id};

use super::{
    ffmpeg::FfmpegDecoder,
    interface::PictureDecoder,
    jpeg2000::Jpeg2000Decoder,
    parallel::{ParallelDecoder, ReadAhead},
    pixels,
    prores::ProresDecoder,
    raw::{FirstPicture, RawDecoder},
    split_points::SplitPoints,
};
use crate::container::read::{VideoEntry, decoded::channels::Jp2Header};
use crate::source::{
    demux::is_uncompressed,
    error::Result,
    ffi::{Memory, Nvdec, NvdecEngines, StreamFacts, Threads, extradata},
    options::{Options, frames_in_budget},
};

/// The threads on the slices of one frame. More cost ProRes time, while FFV1 needs them in long GOPs.
const PRORES_THREADS: usize = 2;
const FFV1_THREADS: usize = 8;
/// A decoder may run this far ahead in FFV1, which FFmpeg writes in GOPs of 12 unless told otherwise.
const LONGEST_GOP: usize = 16;

/// What decides the choice, beside the codec.
pub(crate) struct Needs<'a> {
    pub facts: StreamFacts,
    pub mxf_entry: Option<VideoEntry>,
    pub nvdec: Option<&'a NvdecDecoders>,
    /// Whether every frame decodes with no other.
    pub is_independent: bool,
    pub is_file: bool,
    /// Whether it is Y4M or has no header.
    pub is_bare: bool,
    /// Whether decoding begins at a key frame in the middle.
    pub starts_midway: bool,
}

/// The share of NVDEC that a file gets.
pub(crate) struct NvdecDecoders {
    /// `None` for the emulator, whose decoders are software.
    pub card: Option<Arc<NvdecEngines>>,
    pub count: usize,
    /// The most pictures that may wait on the card.
    pub window: usize,
}

type Boxed = Box<dyn PictureDecoder>;

pub(crate) fn open_decoder(
    stream: &Stream,
    needs: &Needs,
    options: &Options,
    memory: &Memory,
) -> Result<Boxed> {
    let (codec, frame_bytes) = (stream.parameters().id(), pixels::frame_bytes(&needs.facts));
    let threads = options.decoding_threads(frame_bytes);
    let ffmpeg = |threads, nvdec| FfmpegDecoder::open(stream, threads, memory, nvdec, options);
    // FFmpeg's frame threads each idle until their frame is fetched, and give nothing until all are
    // fed. Parallel decoders take their work from a queue, and share each frame among a few threads.
    let sliced = |most| Ok(Box::new(ffmpeg(Threads::Slices(threads.min(most)), None)?) as Boxed);
    let parallel = |count, open: &dyn Fn() -> Result<Boxed>, split_points, limits| {
        let decoders = (0..count).map(|_| open()).collect::<Result<_>>()?;
        Ok(Box::new(ParallelDecoder::start(decoders, split_points, limits)?) as Boxed)
    };
    if let Some(NvdecDecoders { card, count, window }) = needs.nvdec {
        let open =
            || Ok(Box::new(ffmpeg(Threads::ONE, card.as_ref().map(Nvdec::new).transpose()?)?) as Boxed);
        let limits = ReadAhead { at_first: 1, ..ReadAhead::steady(*window, count + 2) };
        return parallel(*count, &open, SplitPoints::of(stream), limits);
    }
    match codec {
        _ if is_uncompressed(codec) && needs.is_independent => {
            // Other containers have ways of their own with raw video, such as flipping it.
            let is_plain = codec == Id::V210 || needs.is_bare;
            let first = (is_plain && !options.is_filtered()).then(FirstPicture::default);
            let open = || {
                Ok(Box::new(RawDecoder::new(
                    ffmpeg(Threads::ONE, None)?,
                    codec,
                    &needs.facts,
                    first.clone(),
                    memory,
                )) as Boxed)
            };
            let (may_upload, shared) = (needs.is_file && first.is_some(), memory.clone());
            // A pipe's frames are not held back for others that may be long in coming.
            let otherwise = if needs.is_file { threads } else { 1 };
            let packets = Box::new(move || if may_upload { shared.read_ahead(threads) } else { otherwise });
            parallel(
                threads,
                &open,
                SplitPoints::Everywhere,
                ReadAhead { packets, at_first: 1, stretches: usize::MAX },
            )
        }
        Id::PRORES => {
            let open = |_| ffmpeg(Threads::Slices(threads.min(PRORES_THREADS)), None);
            let decoders = (0..threads.div_ceil(PRORES_THREADS)).map(open).collect::<Result<_>>()?;
            // Enough packets that no decoder idles while its picture waits for its turn.
            let packets = threads * 3 / 2;
            // The job waits for its first frame, so all threads share that one.
            let first =
                (!options.is_filtered()).then(|| ffmpeg(Threads::Slices(threads), None)).transpose()?;
            Ok(Box::new(ProresDecoder::start(first, decoders, packets, memory)?))
        }
        // A damaged slice is patched from the frame before, which only a lone decoder always has.
        Id::FFV1 if !options.tolerate_errors => {
            let packets = frames_in_budget(frame_bytes).min(threads * LONGEST_GOP);
            parallel(
                threads,
                &|| sliced(FFV1_THREADS),
                SplitPoints::Ffv1,
                ReadAhead::steady(packets, threads + 2),
            )
        }
        Id::JPEG2000 => {
            let in_boxes = Jp2Header::find(extradata(stream)).ok().flatten();
            let header = in_boxes.or(needs.mxf_entry.clone().map(Jp2Header::from));
            Ok(Box::new(Jpeg2000Decoder::new(header, needs.facts.field_order, options, memory)))
        }
        _ => {
            let mut decoder = ffmpeg(Threads::Frames(threads), None)?;
            if needs.starts_midway {
                decoder.decoder.forgive_start();
            }
            Ok(Box::new(decoder))
        }
    }
}

/// A decoder with one thread, for one file of an image sequence at a time.
pub(crate) fn open_still_decoder(stream: &Stream, options: &Options, memory: &Memory) -> Result<Boxed> {
    Ok(Box::new(FfmpegDecoder::open(stream, Threads::ONE, memory, None, options)?))
}
