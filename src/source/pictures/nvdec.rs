//! When to decode on the GPU, and with how many decoders.

use std::sync::Arc;

use ffmpeg_next::{Stream, format::Pixel};

use super::{
    ffmpeg::Lane,
    parallel::{Lanes, Pace},
    split_points::SplitPoints,
};
use crate::{
    Backend, Device,
    picture::FieldOrder,
    source::{
        Decoding, Source,
        demux::Demuxer,
        error::{Result, refusal},
        ffi::{Card, Memory, Nvdec, Threads},
        media_file::main_picture,
        stream::Image,
    },
};

/// The share of the card's free memory for pictures that wait for their turn.
const MEMORY_SHARE: f64 = 0.15;
/// No card has more NVDEC engines.
const MOST_DECODERS: usize = 8;
/// An engine decodes as fast as this many cores.
const CORES_PER_ENGINE: usize = 8;
/// The pictures that a decoder should be able to run ahead by.
const FRAMES_PER_DECODER: usize = 60;
/// With fewer pixels in a job, software has ended before the decoders have made up for their start.
const FEWEST_PIXELS: u64 = 4_000_000_000;

/// The decoders that a file gets.
pub(crate) struct Hardware {
    /// `None` for the emulator, whose decoders are software.
    card: Option<Arc<Card>>,
    decoders: usize,
    window: usize,
}

impl Hardware {
    pub fn start(&self, stream: &Stream, memory: &Memory) -> Result<Lanes> {
        let open =
            |_| Lane::open(stream, Threads::ONE, memory, self.card.as_ref().map(Nvdec::new).transpose()?);
        let pace = Pace { at_first: 1, ..Pace::steady(self.window, self.decoders + 2) };
        Ok(Lanes::start((0..self.decoders).map(open).collect::<Result<_>>()?, SplitPoints::of(stream), pace))
    }
}

impl Source {
    /// Moves decoding to the GPU if `choice` allows, which changes the layout in [`Source::config`]. Call
    /// it before the first item is taken.
    pub(crate) fn decode_on(&mut self, device: &Device, choice: Decoding) -> Result<bool> {
        if choice == Decoding::Software {
            return Ok(false);
        }
        match self.try_hardware(device, choice) {
            Err(crate::source::Error::Damaged(crate::source::Damage { cause, .. }))
                if choice == Decoding::Gpu =>
            {
                Err(refusal!("cannot decode on the GPU: {cause}"))
            }
            Err(cause) if choice == Decoding::Gpu => Err(refusal!("cannot decode on the GPU: {cause}")),
            outcome => Ok(outcome.is_ok()),
        }
    }

    fn try_hardware(&mut self, device: &Device, choice: Decoding) -> Result<()> {
        let require = |holds: bool, cause: &str| if holds { Ok(()) } else { Err(refusal!("{cause}")) };
        let (first, video) = (self.stream.peek()?.0, &self.description.video);
        require(device.backend() != Backend::Cpu, "the encoder runs on the CPU")?;
        require(device.gpus().len() <= 1, "the encoder runs on several cards")?;
        require(!self.options.is_filtered(), "--filter and --pix-fmt work in host memory")?;
        require(!self.options.tolerate_errors, "NVDEC cannot list damage, as --tolerate-errors asks")?;
        require(self.path.is_file() && self.files == [&*self.path], "the input is not a single file")?;
        let is_usual = matches!(first.frame.format(), Pixel::YUV420P | Pixel::YUVJ420P | Pixel::YUV420P10LE);
        let is_progressive = video.field_order == FieldOrder::Progressive;
        require(is_usual && is_progressive, "the picture is not progressive 4:2:0 of 8 or 10 bits")?;
        let pixels = u64::from(video.format.width) * u64::from(video.format.height);
        let is_long = self.expected_frames.unwrap_or(0).saturating_mul(pixels) >= FEWEST_PIXELS;
        require(choice == Decoding::Gpu || is_long && pixels >= 1920 * 1080, "software is as fast")?;

        let mut demuxer = Demuxer::open(&self.path, &self.options, &self.converter.memory)?;
        let stream = main_picture(demuxer.input())?;
        let (index, mut cuts) = (stream.index(), SplitPoints::of(&stream));
        require(!matches!(cuts, SplitPoints::Nowhere), "the input is not H.264, HEVC, VP9 or AV1")?;
        // NVDEC reports no damage in VP9, and its AV1, film grain above all, has not been compared with dav1d's.
        require(
            choice == Decoding::Gpu || matches!(cuts, SplitPoints::Idr { .. }),
            "it is left to software",
        )?;
        let card = (device.backend() == Backend::Gpu).then(|| Card::open(device.gpus()[0])).transpose()?;
        let free = card.as_ref().map_or(Ok(1 << 30), |card| card.free_memory())?;
        let frame_bytes = video.format.samples() * video.format.depth.div_ceil(8) as usize;
        let window = ((free as f64 * MEMORY_SHARE) as usize / frame_bytes).clamp(4, 2048);
        let packets = std::iter::from_fn(|| demuxer.next_packet()).filter(|packet| packet.stream() == index);
        let stretches =
            packets.take(window).filter(|packet| cuts.is_before(packet)).take(MOST_DECODERS).count();
        let decoders = stretches.min(window / FRAMES_PER_DECODER).max(1);
        let engines = card.as_ref().map_or(Ok(MOST_DECODERS), |card| card.engines())?.min(decoders);
        let is_faster = engines * CORES_PER_ENGINE > self.options.decoding_threads(frame_bytes);
        require(choice == Decoding::Gpu || is_faster, "software is as fast")?;

        let hardware = Hardware { card, decoders, window };
        let mut stream = self.open_stream(0, Some(&hardware))?;
        let Image { frame, stored } = stream.peek()?.0;
        if let Some(card) = &hardware.card {
            let stored = stored.ok_or_else(|| refusal!("the card or this FFmpeg has no decoder for it"))?;
            let format = &self.converter.format;
            let expected = self.converter.convert(&first)?.to_samples(format, &self.converter.layout())?;
            let is_same = (frame.width(), frame.height()) == (format.width, format.height)
                && card.download(&stored.frame)?.to_samples(format, &stored.layout)? == expected;
            require(is_same, "its first frame differs from the software decoder's")?;
            require(choice == Decoding::Gpu || !card.has_unjudged(), "NVDEC would not report damage")?;
            self.converter.stored = Some(stored.layout);
        }
        (self.stream, self.card) = (stream, hardware.card);
        Ok(())
    }
}
