//! One thread's decoders, and which of them gets each packet.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use super::{
    gpu::GpuDecoder,
    syntax::{FixedHeader, fixed_header},
};
use crate::{
    picture::{Format, Frame, Layout},
    source::{
        error::Result,
        ffi::{self, DecodeTarget, Memory},
        pictures::{
            ffmpeg::FfmpegDecoder,
            interface::{CodedPicture, Content, DecodedPicture, Picture, PictureDecoder, Received},
            samples::Samples,
            tags::PictureTags,
        },
    },
};

/// The format and tags that FFmpeg has given to pictures with each header. The kernels take only frames
/// with such a header, so the tags are FFmpeg's own whatever its version.
pub(super) type KnownHeaders = Arc<Mutex<HashMap<FixedHeader, (Format, PictureTags)>>>;

/// A stream has one header, or a few if it was joined from several. This bounds the memory for a damaged one.
const MOST_KNOWN: usize = 256;

pub(super) struct Worker {
    /// It holds no picture back.
    ffmpeg: FfmpegDecoder,
    gpu: Option<GpuDecoder>,
    known: KnownHeaders,
    memory: Memory,
}

impl Worker {
    pub fn new(ffmpeg: FfmpegDecoder, known: &KnownHeaders, memory: &Memory) -> Self {
        Self { ffmpeg, gpu: None, known: known.clone(), memory: memory.clone() }
    }

    /// Gives `answer` the outcome of each packet in turn, until that returns false. A packet that an edit
    /// list hides has none.
    pub fn decode(&mut self, batch: Vec<CodedPicture>, answer: impl Fn(Result<Option<Received>>) -> bool) {
        let (mut ready, mut batch) = (Vec::new().into_iter(), batch.into_iter());
        loop {
            // A frame that FFmpeg decodes may make the header of the next ones known.
            if ready.len() == 0 {
                ready = self.decode_on_gpu(batch.as_slice()).into_iter();
            }
            let Some(coded) = batch.next() else { return };
            let outcome = match ready.next().flatten() {
                Some(picture) => Ok(Some(received(picture, &coded))),
                None => self.decode_in_software(coded),
            };
            if !answer(outcome) {
                return;
            }
        }
    }

    /// Takes the packets up to the first whose header is not known, and gives the pictures that it could make.
    fn decode_on_gpu(&mut self, batch: &[CodedPicture]) -> Vec<Option<Picture>> {
        let Some(target) = self.memory.decode_target.get().cloned() else { return Vec::new() };
        let with_tags = |coded| {
            let header = plain_header(coded)?;
            let (format, tags) = self.known.lock().get(&header)?.clone();
            (format == target.own_format).then_some(((coded, header), tags))
        };
        let (packets, tags): (Vec<_>, Vec<_>) = batch.iter().map_while(with_tags).unzip();
        if packets.is_empty() {
            return Vec::new();
        }
        // If the GPU is full, the job goes on in software. If it has failed, the encoder will say so.
        let frames = self.run_gpu(&target, &packets).unwrap_or_else(|_| vec![None; packets.len()]);
        let picture = |(frame, tags): (Option<Frame>, _)| {
            let samples =
                Samples { format: target.format, layout: Layout::planar(&target.format), frame: frame? };
            Some(Picture { content: Content::Samples(samples), tags })
        };
        frames.into_iter().zip(tags).map(picture).collect()
    }

    fn run_gpu(
        &mut self,
        target: &DecodeTarget,
        packets: &[(&CodedPicture, FixedHeader)],
    ) -> crate::error::Result<Vec<Option<Frame>>> {
        let gpu = self.gpu.take().map_or_else(|| GpuDecoder::new(target), Ok)?;
        self.gpu.insert(gpu).decode(packets)
    }

    pub fn decode_in_software(&mut self, coded: CodedPicture) -> Result<Option<Received>> {
        let (header, has_fault) = (plain_header(&coded), coded.fault.is_some());
        self.ffmpeg.send(Some(coded))?;
        let mut outcome = self.first_received()?;
        if let Some(Received::Picture(decoded)) = &mut outcome {
            // FFmpeg's own guess goes by the packets before, and those were other threads'.
            decoded.pts = decoded.packet_pts.or(decoded.pts);
            // FFmpeg's words are about whichever damaged slice one of its threads came to first.
            if let Some(cause) = decoded.damage.as_mut().filter(|_| !has_fault) {
                *cause = "some of its slices cannot be decoded".into();
            }
            let mut known = self.known.lock();
            if let Some((header, format)) =
                header.zip(decoded.picture.format()).filter(|_| known.len() < MOST_KNOWN)
            {
                known.entry(header).or_insert_with(|| (format, decoded.picture.tags.clone()));
            }
            return Ok(outcome);
        }
        // What FFmpeg has logged about this packet must not be laid on the next that this thread happens to get.
        self.ffmpeg.send(None)?;
        let logged = self.first_received()?;
        self.ffmpeg.restart();
        Ok(outcome.or(logged))
    }

    /// Takes all that FFmpeg has ready, which for one packet is a picture or reasons why there is none.
    fn first_received(&mut self) -> Result<Option<Received>> {
        let mut first = None;
        loop {
            match self.ffmpeg.receive()? {
                Received::NeedsInput | Received::End => return Ok(first),
                received => _ = first.get_or_insert(received),
            }
        }
    }
}

/// The header of a packet to which the container adds nothing: no fault, no edit and no tags of its own.
fn plain_header(coded: &CodedPicture) -> Option<FixedHeader> {
    let CodedPicture { packet, fault, .. } = coded;
    let is_plain = fault.is_none() && !ffi::is_hidden(packet) && packet.side_data().next().is_none();
    fixed_header(packet.data().filter(|_| is_plain)?)
}

fn received(picture: Picture, CodedPicture { packet, .. }: &CodedPicture) -> Received {
    Received::Picture(Box::new(DecodedPicture {
        picture,
        packet_pts: packet.pts(),
        pts: packet.pts().or(packet.dts()),
        duration: packet.duration(),
        is_key: true,
        damage: None,
    }))
}
