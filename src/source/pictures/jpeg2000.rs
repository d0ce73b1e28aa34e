//! Inputs that are JPEG 2000 already, some of which FFmpeg alone would decode wrongly with no error.

use ffmpeg_next::{Packet, Stream, codec};

use super::{
    ffmpeg::FfmpegDecoder,
    interface::{CodedPicture, Content, DecodedPicture, PictureDecoder, Received},
    samples::{RowReader, Samples},
};
use crate::{
    codestream::{Codestream, Rsiz},
    container::read::Codestreams,
    picture::{ColourModel, FieldOrder, Format, Layout},
    source::{
        error::{Error, PictureError, Result},
        ffi::{self, Memory, StreamFacts, Threads},
        options::Options,
    },
};

/// libavcodec 61.19, of FFmpeg 7.1.
const FIRST_WITH_HT: u32 = 61 << 16 | 19 << 8;

pub(crate) struct Jpeg2000Decoder {
    /// It has one thread, so each packet's picture comes out before the next packet goes in.
    ffmpeg: FfmpegDecoder,
    /// Whether the sample entry says YCbCr. FFmpeg's decoder never reads it, and takes 4:4:4 for RGB.
    is_ycbcr: bool,
    /// The order in time of two fields, which is also their order in a packet.
    field_order: FieldOrder,
    memory: Memory,
    ready: Option<Received>,
}

impl Jpeg2000Decoder {
    pub fn open(stream: &Stream, facts: &StreamFacts, memory: &Memory) -> Result<Self> {
        const SYCC: &[u8] = b"colr\x01\0\0\0\0\0\x12";
        Ok(Self {
            ffmpeg: FfmpegDecoder::open(stream, Threads::ONE, memory, None, &Options::default())?,
            is_ycbcr: ffi::extradata(stream).windows(SYCC.len()).any(|bytes| bytes == SYCC),
            field_order: if facts.field_order == FieldOrder::BottomFirst {
                facts.field_order
            } else {
                FieldOrder::TopFirst
            },
            memory: memory.clone(),
            ready: None,
        })
    }

    /// Decodes each field on its own, since FFmpeg would stop after the first.
    fn decode_fields(
        &mut self,
        packet: &Packet,
        fields: [&[u8]; 2],
        fault: Option<String>,
    ) -> Result<Received> {
        let mut decode = |field: &[u8], fault| {
            let mut own = Packet::copy(field);
            own.set_pts(packet.pts());
            own.set_dts(packet.dts());
            own.set_duration(packet.duration());
            own.set_flags(packet.flags());
            self.ffmpeg.send_packet(&own, fault);
            self.ffmpeg.receive()
        };
        match (decode(fields[0], fault)?, decode(fields[1], None)?) {
            (Received::Picture(mut first), Received::Picture(second)) => {
                let DecodedPicture { picture, damage, .. } = *second;
                if let (Content::Samples(earlier), Content::Samples(later)) =
                    (&mut first.picture.content, &picture.content)
                {
                    let fields = if self.field_order == FieldOrder::TopFirst {
                        [&*earlier, later]
                    } else {
                        [later, &*earlier]
                    };
                    *earlier = weave(fields, &self.memory)?;
                }
                first.picture.tags.field_order = Some(self.field_order);
                first.damage = first.damage.take().or(damage);
                Ok(Received::Picture(first))
            }
            (Received::Picture(_), other) | (other, _) => Ok(other),
        }
    }
}

impl PictureDecoder for Jpeg2000Decoder {
    fn send(&mut self, coded: Option<CodedPicture>) -> Result<()> {
        let Some(CodedPicture { mut packet, deferred, fault }) = coded else { return self.ffmpeg.send(None) };
        deferred
            .map_or(Ok(()), |deferred| deferred.read(&mut packet, &self.memory))
            .map_err(Error::unreadable)?;
        let fields = fields_of(packet.data().unwrap_or_default());
        if codec::version() < FIRST_WITH_HT
            && fields.iter().any(|field| Rsiz::of(field).is_some_and(Rsiz::is_ht))
        {
            return Err(PictureError::HtNeedsNewerFfmpeg.into());
        }
        match fields[..] {
            [first, second] => self.ready = Some(self.decode_fields(&packet, [first, second], fault)?),
            _ => self.ffmpeg.send_packet(&packet, fault),
        }
        Ok(())
    }

    fn receive(&mut self) -> Result<Received> {
        let mut received = self.ready.take().map_or_else(|| self.ffmpeg.receive(), Ok)?;
        if let Received::Picture(decoded) = &mut received
            && let Content::Samples(Samples { format, .. }) = &mut decoded.picture.content
            && (self.is_ycbcr && format.model == ColourModel::Rgb)
        {
            format.model = ColourModel::YCbCr;
        }
        Ok(received)
    }

    fn restart(&mut self) {
        self.ffmpeg.restart();
    }
}

/// The codestreams of a packet: in boxes, as movies have them, or end to end, as MXF has. What cannot be
/// parsed is left for the decoder to name.
fn fields_of(packet: &[u8]) -> Vec<&[u8]> {
    let fields = Codestreams::find(packet).map(|found| found.fields).unwrap_or_default();
    let &[whole] = &fields[..] else { return fields };
    let (first, rest) = whole.split_at(Codestream::parse(whole).map_or(whole.len(), |first| first.len));
    // Some writers pad each field with zeros.
    let second = &rest[rest.iter().take_while(|&&byte| byte == 0).count()..];
    if Rsiz::of(second).is_some() { vec![first, second] } else { fields }
}

/// The frame whose even rows are the first field's, and whose odd rows are the second's.
fn weave(fields: [&Samples; 2], memory: &Memory) -> Result<Samples> {
    let [top, bottom] = fields.map(|field| field.format);
    if top != (Format { height: top.height, ..bottom })
        || !matches!(top.height.checked_sub(bottom.height), Some(0 | 1))
    {
        return Err(PictureError::UnlikeFields.into());
    }
    let readers = [fields[0].row_reader()?, fields[1].row_reader()?];
    let read: RowReader = Box::new(|component, y, row| readers[y % 2](component, y / 2, row));
    let format = Format { height: top.height + bottom.height, ..top };
    if format.component_size(1).1 != top.component_size(1).1 + bottom.component_size(1).1 {
        return Err(PictureError::UnlikeFields.into());
    }
    Samples::from_rows(format, Layout::planar(&format), memory, &read)
}
