//! One of FFmpeg's decoders, in software or on NVDEC.

use std::sync::Arc;

use ffmpeg_next::{Packet, Stream, codec::Id, frame};

use super::{
    from_ffmpeg::samples_of,
    interface::{CodedPicture, Content, DecodedPicture, Picture, PictureDecoder, Received},
    pixels::Pixels,
    samples::Samples,
    skipped::SkippedPictures,
    tags::PictureTags,
};
use crate::source::{
    decoder::{Decoded, Decoder},
    error::{Error, Result},
    ffi::{Memory, Nvdec, NvdecPicture, Threads},
    options::Options,
};

pub(crate) struct FfmpegDecoder {
    pub decoder: Decoder,
    memory: Memory,
    /// It comes after the decoder, which must be dropped first.
    nvdec: Option<Nvdec>,
    /// Whether pictures stay in FFmpeg's own pixel format.
    for_filter: bool,
    skipped: SkippedPictures,
    is_mpeg_video: bool,
    /// The size, aspect and rate in the latest MPEG-1 or MPEG-2 sequence header.
    sequence: Option<[u8; 4]>,
    /// A packet, with its fault, that waits until the decoder has given up the pictures before it.
    waiting: Option<(Packet, Option<String>)>,
}

impl FfmpegDecoder {
    pub fn open(
        stream: &Stream,
        threads: Threads,
        memory: &Memory,
        nvdec: Option<Nvdec>,
        options: &Options,
    ) -> Result<Self> {
        Ok(Self {
            decoder: Decoder::open(stream, threads, memory, nvdec.as_ref())?,
            memory: memory.clone(),
            nvdec,
            is_mpeg_video: matches!(stream.parameters().id(), Id::MPEG1VIDEO | Id::MPEG2VIDEO),
            sequence: None,
            waiting: None,
            for_filter: options.is_filtered(),
            skipped: SkippedPictures::new(stream, options),
        })
    }

    /// At such a change, FFmpeg's decoder starts afresh and forgets the picture that it was holding back.
    fn changes_mpeg_sequence(&mut self, packet: &Packet) -> bool {
        let data = packet.data().filter(|_| self.is_mpeg_video).unwrap_or_default();
        let header = memchr::memmem::find(data, &[0, 0, 1, 0xB3]).and_then(|at| data[at + 4..].first_chunk());
        header.is_some_and(|&header| self.sequence.replace(header).is_some_and(|before| before != header))
    }

    /// As [`PictureDecoder::send`], for a packet whose data has been read.
    pub fn send_packet(&mut self, packet: &Packet, fault: Option<String>) {
        fault.into_iter().for_each(|fault| self.decoder.blame(packet.pts(), fault));
        self.skipped.look_at(packet);
        self.decoder.send(Some(packet));
    }
}

impl PictureDecoder for FfmpegDecoder {
    fn send(&mut self, coded: Option<CodedPicture>) -> Result<()> {
        match coded {
            Some(CodedPicture { mut packet, deferred, fault }) => {
                deferred
                    .map_or(Ok(()), |deferred| deferred.read(&mut packet, &self.memory))
                    .map_err(Error::unreadable)?;
                if self.changes_mpeg_sequence(&packet) {
                    self.decoder.send(None);
                    self.waiting = Some((packet, fault));
                } else {
                    self.send_packet(&packet, fault);
                }
            }
            None => self.decoder.send(None),
        }
        Ok(())
    }

    fn receive(&mut self) -> Result<Received> {
        let mut image = frame::Video::empty();
        let mut damage = match self.decoder.receive(&mut image) {
            Decoded::Frame(damage) => damage,
            Decoded::Lost(cause) => return Ok(Received::Lost(cause)),
            Decoded::Hungry => return Ok(Received::NeedsInput),
            Decoded::End => {
                let Some((packet, fault)) = self.waiting.take() else { return Ok(Received::End) };
                self.decoder.restart();
                self.send_packet(&packet, fault);
                return self.receive();
            }
        };
        let (packet_pts, pts, duration, is_key) =
            (image.pts(), image.timestamp(), image.packet().duration, image.is_key());
        let tags = PictureTags { frame_rate: self.decoder.frame_rate(), ..PictureTags::of(&image) };
        let content = match self.nvdec.as_ref().map(|nvdec| nvdec.take(&image)).transpose()?.flatten() {
            Some(NvdecPicture { header, frame, layout, is_damaged }) => {
                damage = damage.or_else(|| is_damaged.then(|| "NVDEC met an error in its data".into()));
                Content::Samples(Samples { format: Pixels::of(&Arc::new(header))?.format, layout, frame })
            }
            None if self.for_filter => Content::ForFilter(image),
            None => Content::Samples(samples_of(image, &self.memory)?),
        };
        let picture = Picture { content, tags };
        self.skipped.check(picture.format())?;
        Ok(Received::Picture(Box::new(DecodedPicture { picture, packet_pts, pts, duration, is_key, damage })))
    }

    fn restart(&mut self) {
        self.decoder.restart();
    }
}
