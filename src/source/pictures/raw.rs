//! Samples that the encoder unpacks itself, with no decoder between it and the file.

use std::{
    io,
    os::unix::fs::FileExt,
    sync::{Arc, OnceLock},
};

use ffmpeg_next::{Packet, codec::Id};

use super::{
    ffmpeg::FfmpegDecoder,
    interface::{CodedPicture, Content, DecodedPicture, Picture, PictureDecoder, Received},
    pixels::{Pixels, Storage},
    samples::{Placement, Samples, check_depth},
    tags::PictureTags,
};
use crate::{
    picture::{Format, Layout, Packing, PlaneSize, Word},
    source::{
        error::{Error, Result},
        ffi::{self, DeferredPacket, Descriptor, Memory, StreamFacts},
    },
};

const DPX_HEADER: usize = 1664;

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

    /// Where the samples are in a packet of `len` bytes that begins with `head`, if they lie in the usual way.
    fn placement(&self, format: Format, head: &[u8], len: usize) -> Option<Placement> {
        let (width, rows) = (format.width as usize, format.height as usize);
        let packed = |layout, start, row_bytes| Placement {
            format,
            layout,
            start,
            planes: vec![PlaneSize { row_bytes, rows }],
        };
        let placement = match self.codec {
            Id::V210 if width % 2 == 0 => packed(Layout::v210(), 0, width.div_ceil(48) * 128),
            Id::DPX
                if format
                    == Format::new(format.width, format.height, crate::picture::ColourModel::Rgb, 10) =>
            {
                let (layout, start) = dpx(head, format.width, format.height)?;
                packed(layout, start, 4 * width)
            }
            _ => self.raw_video.clone().filter(|usual| usual.format == format)?,
        };
        // Packets of other sizes have other strides, while a DPX file may be padded.
        let end = placement.start + placement.len();
        (end == len || self.codec == Id::DPX && end < len).then_some(placement)
    }

    fn samples_in(&self, packet: &Packet, format: Format) -> Option<Samples> {
        Some(self.placement(format, packet.data()?, packet.size())?.in_bytes(ffi::share(packet)?))
    }

    fn upload(&self, packet: &DeferredPacket, format: Format) -> Result<Option<Samples>> {
        if self.memory.upload_target.get().is_none() {
            return Ok(None);
        }
        let head = &mut [0; DPX_HEADER][..packet.len.min(DPX_HEADER)];
        packet
            .file
            .read_exact_at(head, packet.offset)
            .map_err(|cause: io::Error| Error::unreadable(cause))?;
        let Some(placement) = self.placement(format, head, packet.len) else { return Ok(None) };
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

/// The layout and the offset of 10-bit RGB with a word for each pixel (SMPTE ST 268).
fn dpx(file: &[u8], width: u32, height: u32) -> Option<(Layout, usize)> {
    const RGB: u8 = 50;
    let header = file.get(..DPX_HEADER)?;
    let word = match &header[..4] {
        b"SDPX" => Word::U32Be,
        b"XPDS" => Word::U32Le,
        _ => return None,
    };
    let field = |at: usize, len: usize| {
        let (bytes, push) = (header[at..at + len].iter(), |value, &byte| value << 8 | u32::from(byte));
        if word.is_big_endian() { bytes.fold(0, push) } else { bytes.rev().fold(0, push) }
    };
    let (orientation, size, encoding) = (field(768, 2), (field(772, 4), field(776, 4)), field(806, 2));
    let is_plain =
        (orientation, size, encoding) == (0, (width, height), 0) && (header[800], header[803]) == (RGB, 10);
    // Method A leaves the lowest two bits unused, and method B the highest.
    let unused = match field(804, 2) {
        1 => 2,
        2 => 0,
        _ => return None,
    };
    let packing = |shift: u32| Packing { plane: 0, offset: 0, step: 4, word, shift: shift + unused };
    is_plain.then(|| (Layout { components: [20, 10, 0].map(packing).into() }, field(4, 4) as usize))
}
