//! Stored frames on their way through a decoder: boxes are read, fields woven and palettes looked up.

use std::{collections::VecDeque, sync::Arc};

use bytes::Bytes;

use super::{
    channels::Jp2Header,
    error::{FrameError, Result},
};
use crate::{
    container::read::Codestreams,
    decode::{self, CodestreamSender, Decoder, DecoderOptions, Picture, PictureReceiver},
    device::Device,
    picture::{FieldOrder, Format, Frame},
};

/// What OpenJPEG warns of, and T.800 allows: reserved markers (A.1.3), and SOP before only some packets (A.8.1).
const ALLOWED: [&str; 3] =
    ["Unknown marker", "Expected SOP marker", "Not enough space for expected SOP marker"];

/// The codestreams of one frame, and the header that says what their components are.
pub(crate) struct CodedFrame {
    /// One, or two fields in their order in time.
    pub fields: Vec<Bytes>,
    pub header: Option<Arc<Jp2Header>>,
}

impl CodedFrame {
    /// Takes codestreams in boxes, as movies have them, or end to end, as MXF has. `of_track` stands in
    /// where the sample has no header of its own.
    pub fn parse(sample: &Bytes, of_track: Option<&Arc<Jp2Header>>) -> Result<Self> {
        let Codestreams { fields, jp2_header, .. } = Codestreams::find(sample)?;
        let own = if jp2_header.is_some() { Jp2Header::find(sample)? } else { None };
        Ok(Self {
            fields: fields.into_iter().map(|field| sample.slice_ref(field)).collect(),
            header: own.map(Arc::new).or_else(|| of_track.cloned()),
        })
    }
}

/// A decoder that one thread drives. Each frame that is sent gives one result, in order.
pub(crate) struct FrameQueue {
    sender: CodestreamSender,
    receiver: PictureReceiver,
    /// Pictures that were taken to make room for a codestream.
    early: VecDeque<decode::Result<Picture>>,
    frames: VecDeque<Result<CodedFrame>>,
    /// Which of two fields is stored first.
    field_order: FieldOrder,
}

impl FrameQueue {
    /// Frames of two fields or with a palette cannot stay on the GPU.
    pub fn new(
        options: &DecoderOptions,
        device: &Device,
        field_order: FieldOrder,
    ) -> crate::error::Result<Self> {
        let (sender, receiver) = Decoder::new(options, device)?.split();
        Ok(Self { sender, receiver, early: VecDeque::new(), frames: VecDeque::new(), field_order })
    }

    /// The frames that have been sent and not received.
    pub fn len(&self) -> usize {
        self.frames.len()
    }

    pub fn is_full(&self) -> bool {
        self.sender.is_full()
    }

    pub fn send(&mut self, mut frame: Result<CodedFrame>) -> crate::error::Result<()> {
        for field in frame.iter_mut().flat_map(|frame| &mut frame.fields) {
            while self.sender.is_full() {
                self.early.push_back(self.receiver.next().ok_or(crate::error::Error::Closed)?);
            }
            self.sender.send(std::mem::take(field))?;
        }
        self.frames.push_back(frame);
        Ok(())
    }

    /// Waits for the oldest frame, and gives it with its field order if it was two fields. `None` means
    /// that all have been received.
    pub fn receive(&mut self) -> Option<Result<(Picture, Option<FieldOrder>)>> {
        let frame = self.frames.pop_front()?;
        Some(frame.and_then(|frame| self.assemble(frame)))
    }

    fn assemble(
        &mut self,
        CodedFrame { fields, header }: CodedFrame,
    ) -> Result<(Picture, Option<FieldOrder>)> {
        let mut next = || {
            let picture = self.early.pop_front().or_else(|| self.receiver.next());
            let mut picture = picture.ok_or(crate::error::Error::Closed)??;
            picture.warnings.retain(|warning| !ALLOWED.contains(&warning.as_str()));
            match &header {
                Some(header) => header.apply(picture),
                None => Ok(picture),
            }
        };
        // The second field must leave the decoder even if the first has failed.
        let (first, second) = (next(), (fields.len() > 1).then(next));
        match (first?, second.transpose()?, self.field_order) {
            (whole, None, _) => Ok((whole, None)),
            (bottom, Some(top), order @ FieldOrder::BottomFirst) => Ok((weave(top, bottom)?, Some(order))),
            (top, Some(bottom), _) => Ok((weave(top, bottom)?, Some(FieldOrder::TopFirst))),
        }
    }
}

/// The frame whose even rows are those of `top`, and whose odd rows are those of `bottom`.
fn weave(mut top: Picture, bottom: Picture) -> Result<Picture> {
    let format = Format { height: top.format.height + bottom.format.height, ..top.format };
    let chroma_rows = |format: &Format| format.component_size(1).1;
    if format != (Format { height: format.height, ..bottom.format })
        || !matches!(top.format.height.checked_sub(bottom.format.height), Some(0 | 1))
        || chroma_rows(&format) != chroma_rows(&top.format) + chroma_rows(&bottom.format)
    {
        return Err(FrameError::UnlikeFields);
    }
    let mut bytes = Vec::with_capacity(format.samples() * format.depth.div_ceil(8) as usize);
    for (even, odd) in top.frame.planes.iter().zip(&bottom.frame.planes) {
        let mut odd_rows = odd.host_bytes()?.chunks(odd.stride);
        for row in even.host_bytes()?.chunks(even.stride) {
            bytes.extend_from_slice(row);
            bytes.extend_from_slice(odd_rows.next().unwrap_or_default());
        }
    }
    (top.format, top.frame) = (format, Frame::from_bytes(bytes, &format, &top.layout)?);
    top.warnings.extend(bottom.warnings);
    Ok(top)
}
