//! Samples that the encoder unpacks itself, with no decoder between it and the file.

use std::sync::{Arc, OnceLock};

use ffmpeg_next::{Packet, codec::Id};

use super::{
    ffmpeg::FfmpegDecoder,
    interface::{CodedPicture, Content, DecodedPicture, Picture, PictureDecoder, Received},
    pixels::{Pixels, Storage},
    samples::{Placement, Samples, check_depth},
    tags::PictureTags,
};
use crate::{
    picture::{Format, Layout, PlaneSize},
    source::{
        error::{Error, Result},
        ffi::{self, DeferredPacket, Descriptor, Memory, StreamFacts},
    },
};

/// The format and tags of the first picture that any of a stream's decoders gave.
pub(crate) type FirstPicture = Arc<OnceLock<(Format, PictureTags)>>;

/// FFmpeg decodes the first picture, for its tags, and any packet that is unusual. The samples of all
/// others stay as they lie, and may go from the file straight to the card.
pub(crate) struct RawDecoder {
    /// It has one thread, so each packet's picture comes out before the next packet goes in.
    ffmpeg: FfmpegDecoder,
    codec: Id,
    /// For raw video, how a packet of the usual size holds its samples.
    raw_video: Option<Placement>,
    memory: Memory,
    /// `None` if every packet must go through FFmpeg.
    first: Option<FirstPicture>,
    /// The packet that FFmpeg is decoding.
    in_hand: Option<Packet>,
    ready: Option<Box<DecodedPicture>>,
}

impl RawDecoder {
    pub fn new(
        ffmpeg: FfmpegDecoder,
        codec: Id,
        facts: &StreamFacts,
        first: Option<FirstPicture>,
        memory: &Memory,
    ) -> Self {
        let raw_video =
            Descriptor::new(facts.format).filter(|_| codec == Id::RAWVIDEO).and_then(|descriptor| {
                let pixels = Pixels::new(descriptor, facts.size.0, facts.size.1).ok()?;
                let Pixels { format, storage: Storage::Direct(layout), .. } = pixels else { return None };
                Some(Placement { planes: layout.unpadded(&format).ok()?, format, layout, start: 0 })
            });
        Self { ffmpeg, codec, raw_video, memory: memory.clone(), first, in_hand: None, ready: None }
    }

    /// Where the samples are in a packet of `len` bytes, if they lie in the usual way.
    fn placement(&self, format: Format, len: usize) -> Option<Placement> {
        let (width, rows) = (format.width as usize, format.height as usize);
        let placement = match self.codec {
            Id::V210 if width % 2 == 0 => {
                let planes = vec![PlaneSize { row_bytes: width.div_ceil(48) * 128, rows }];
                Placement { format, layout: Layout::v210(), start: 0, planes }
            }
            _ => self.raw_video.clone().filter(|usual| usual.format == format)?,
        };
        // Packets of other sizes have other strides.
        (placement.len() == len).then_some(placement)
    }

    fn samples_in(&self, packet: &Packet, format: Format) -> Option<Samples> {
        Some(self.placement(format, packet.size())?.in_bytes(ffi::share(packet)?))
    }

    fn upload(&self, packet: &DeferredPacket, format: Format) -> Result<Option<Samples>> {
        let Some(placement) = self.placement(format, packet.len) else { return Ok(None) };
        placement.upload(&packet.file, packet.offset, &self.memory, self.raw_video.is_some())
    }
}

impl PictureDecoder for RawDecoder {
    fn send(&mut self, coded: Option<CodedPicture>) -> Result<()> {
        let Some(CodedPicture { mut packet, deferred, fault }) = coded else { return self.ffmpeg.send(None) };
        // It is FFmpeg's decoder that leaves out what an edit list hides.
        let is_usual = fault.is_none() && !ffi::is_hidden(&packet);
        let first = self.first.as_ref().and_then(|first| first.get()).filter(|_| is_usual);
        let mut samples = match deferred.as_ref().zip(first) {
            Some((deferred, (format, _))) => self.upload(deferred, *format)?,
            None => None,
        };
        if samples.is_none() {
            deferred
                .map_or(Ok(()), |deferred| deferred.read(&mut packet, &self.memory))
                .map_err(Error::unreadable)?;
            if let Some(usual) =
                self.raw_video.as_ref().filter(|usual| is_usual && usual.len() == packet.size())
            {
                check_depth(packet.data().unwrap_or_default(), &usual.format, &usual.layout)?;
            }
            samples = first.and_then(|(format, _)| self.samples_in(&packet, *format));
        }
        let Some((samples, (_, tags))) = samples.zip(first) else {
            self.ffmpeg.send_packet(&packet, fault);
            self.in_hand = Some(packet);
            return Ok(());
        };
        self.ready = Some(Box::new(DecodedPicture {
            picture: Picture { content: Content::Samples(samples), tags: tags.clone() },
            packet_pts: packet.pts(),
            pts: packet.pts().or(packet.dts()),
            duration: packet.duration(),
            is_key: true,
            damage: None,
        }));
        Ok(())
    }

    fn receive(&mut self) -> Result<Received> {
        if let Some(ready) = self.ready.take() {
            return Ok(Received::Picture(ready));
        }
        let mut received = self.ffmpeg.receive()?;
        if let Received::Picture(decoded) = &mut received
            && let Picture { content: Content::Samples(samples), tags } = &mut decoded.picture
            && let Some((packet, first)) = self.in_hand.take().zip(self.first.as_ref())
        {
            _ = first.set((samples.format, tags.clone()));
            // The first picture sets the layout that the encoder expects of all.
            if let Some(as_they_lie) = self.samples_in(&packet, samples.format) {
                *samples = as_they_lie;
            }
        }
        Ok(received)
    }

    fn restart(&mut self) {
        self.ffmpeg.restart();
    }
}
