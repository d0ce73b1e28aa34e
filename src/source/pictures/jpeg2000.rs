//! Inputs that are JPEG 2000 already, which go through the library's own decoder.

use std::{collections::VecDeque, sync::Arc};

use bytes::Bytes;
use ffmpeg_next::{Packet, Rational};

use super::{
    interface::{CodedPicture, Content, DecodedPicture, Picture, PictureDecoder, Received},
    samples::Samples,
    tags::PictureTags,
};
use crate::{
    container::read::{
        FrameError,
        decoded::{
            channels::Jp2Header,
            queue::{CodedFrame, FrameQueue},
        },
    },
    decode::{self, DecoderOptions},
    device::{Backend, Device, DeviceOptions},
    picture::FieldOrder,
    source::{
        error::{Error, PictureError, Result},
        ffi::{self, Memory},
        options::Options,
    },
};

/// Where frames are decoded, and where they then lie.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    Cpu,
    GpuToHost,
    Gpu,
}

/// What is known of a frame before it is decoded.
struct Sent {
    pts: Option<i64>,
    dts: Option<i64>,
    duration: i64,
    fault: Option<String>,
    header: Option<Arc<Jp2Header>>,
}

/// It decodes on the CPU until the source is given a GPU, which is after its first frame.
pub(crate) struct Jpeg2000Decoder {
    /// Frames go to the last. The others are of earlier routes, and are dropped once they are empty.
    queues: VecDeque<(Route, FrameQueue)>,
    sent: VecDeque<Sent>,
    received: usize,
    track_header: Option<Arc<Jp2Header>>,
    field_order: FieldOrder,
    threads: Option<usize>,
    /// Whether any frame so far has needed its samples in host memory.
    needs_host: bool,
    memory: Memory,
    ended: bool,
}

impl Jpeg2000Decoder {
    /// `header` is the container's, for frames that have none of their own.
    pub fn new(
        header: Option<Jp2Header>,
        field_order: FieldOrder,
        options: &Options,
        memory: &Memory,
    ) -> Self {
        Self {
            queues: VecDeque::new(),
            sent: VecDeque::new(),
            received: 0,
            track_header: header.map(Arc::new),
            field_order,
            threads: options.threads,
            needs_host: false,
            memory: memory.clone(),
            ended: false,
        }
    }

    /// As [`PictureDecoder::send`], for a frame whose bytes lie outside its packet.
    pub fn send_bytes(&mut self, bytes: &Bytes, packet: &Packet, fault: Option<String>) -> Result<()> {
        let frame = CodedFrame::parse(bytes, self.track_header.as_ref());
        let header = frame.as_ref().ok().and_then(|frame| frame.header.clone());
        self.needs_host |= frame.as_ref().is_ok_and(|frame| frame.fields.len() > 1)
            || header.as_ref().is_some_and(|header| header.has_palette());
        let (pts, dts, duration) = (packet.pts(), packet.dts(), packet.duration());
        self.sent.push_back(Sent { pts, dts, duration, fault, header });
        Ok(self.queue()?.send(frame)?)
    }

    fn queue(&mut self) -> Result<&mut FrameQueue> {
        let gpu = self.memory.jpeg2000_gpu.get();
        let route = match gpu {
            None => Route::Cpu,
            Some(gpu) if gpu.keeps_frames && !self.needs_host => Route::Gpu,
            Some(_) => Route::GpuToHost,
        };
        if self.queues.back().is_none_or(|(own, _)| *own != route) {
            let cpu =
                DeviceOptions { backend: Backend::Cpu, threads: self.threads, ..DeviceOptions::default() };
            let device = gpu.map_or_else(|| Device::open(&cpu), |gpu| Ok(gpu.device.clone()))?;
            let options = DecoderOptions {
                on_gpu: route == Route::Gpu,
                widens: true,
                shares_gpu: true,
                ..DecoderOptions::default()
            };
            self.queues.push_back((route, FrameQueue::new(&options, &device, self.field_order)?));
        }
        Ok(&mut self.queues.back_mut().expect("there is one for the route").1)
    }

    fn has_room(&self) -> bool {
        // The first frame is wanted alone, since the device may then be another.
        let most = 1 + self.received.saturating_mul(self.received);
        self.sent.len() < most && self.queues.back().is_none_or(|(_, queue)| !queue.is_full())
    }
}

impl PictureDecoder for Jpeg2000Decoder {
    fn send(&mut self, coded: Option<CodedPicture>) -> Result<()> {
        self.ended = coded.is_none();
        let Some(CodedPicture { mut packet, deferred, fault }) = coded else { return Ok(()) };
        if ffi::is_hidden(&packet) || packet.size() == 0 && deferred.is_none() {
            return Ok(());
        }
        deferred
            .map_or(Ok(()), |deferred| deferred.read(&mut packet, &self.memory))
            .map_err(Error::unreadable)?;
        let bytes = ffi::share(&packet).ok_or(Error::unreadable(std::io::ErrorKind::OutOfMemory.into()))?;
        self.send_bytes(&bytes, &packet, fault)
    }

    fn receive(&mut self) -> Result<Received> {
        if !self.ended && self.has_room() {
            return Ok(Received::NeedsInput);
        }
        while self.queues.len() > 1 && self.queues[0].1.len() == 0 {
            self.queues.pop_front();
        }
        let decoded = self.queues.front_mut().and_then(|(_, queue)| queue.receive());
        let Some((decoded, sent)) = decoded.zip(self.sent.pop_front()) else { return Ok(Received::End) };
        self.received += 1;
        match decoded {
            Ok((picture, field_order)) => Ok(Received::Picture(sent.with(picture, field_order).into())),
            Err(FrameError::Decode(decode::Error::Device(cause))) => Err(cause.into()),
            Err(
                cause @ (FrameError::Decode(decode::Error::Unsupported(_))
                | FrameError::UnlikeFields
                | FrameError::ColourSpace(_)),
            ) => Err(PictureError::Jpeg2000(cause.into()).into()),
            Err(cause) => Ok(Received::Lost(sent.fault.unwrap_or_else(|| cause.to_string()))),
        }
    }

    fn restart(&mut self) {
        self.ended = false;
    }
}

impl Sent {
    fn with(self, picture: decode::Picture, field_order: Option<FieldOrder>) -> DecodedPicture {
        let decode::Picture { format, layout, frame, warnings, .. } = picture;
        let mut tags = PictureTags { field_order, ..PictureTags::default() };
        if let Some(header) = &self.header {
            tags.pixel_aspect = header.pixel_aspect.map(|ratio| Rational(ratio.num as i32, ratio.den as i32));
            tags.icc_profile = header.entry.icc.clone().filter(|_| !header.entry.is_xyz());
            tags.premultiplied_alpha = header.entry.premultiplied_alpha;
        }
        DecodedPicture {
            picture: Picture { content: Content::Samples(Samples { format, layout, frame }), tags },
            packet_pts: self.pts,
            pts: self.pts.or(self.dts),
            duration: self.duration,
            is_key: true,
            damage: self.fault.or(warnings.into_iter().next()),
        }
    }
}
