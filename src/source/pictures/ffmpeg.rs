//! One decoder of pictures, with the reading that comes before it and the shortcuts around it.

use std::{
    io,
    sync::{Arc, OnceLock},
};

use ffmpeg_next::{Packet, Stream, codec::Id, frame};

use super::raw::RawSamples;
use crate::source::{
    decoder::{Decoded, Decoder},
    error::{Result, refusal},
    ffi::{self, DeferredPacket, Memory, Nvdec, Taken, Threads},
};

/// A picture's packet, which may still be in the file.
pub(crate) struct Work {
    pub packet: Packet,
    pub unread: Option<DeferredPacket>,
    /// What the demuxer found wrong with it.
    pub fault: Option<String>,
}

pub(crate) struct Shot {
    pub image: frame::Video,
    pub stored: Option<RawSamples>,
    pub pts: Option<i64>,
    pub duration: i64,
    pub damage: Option<String>,
}

/// A packet that has been read.
pub(crate) enum Intake {
    /// It needs no decoder.
    Ready(Shot),
    Coded {
        packet: Packet,
        fault: Option<String>,
    },
}

/// As [`Decoded`], with the picture.
pub(crate) enum Received {
    Shot(Shot),
    Lost(String),
    Hungry,
    End,
}

/// Turns packets into pictures.
pub(crate) trait Pictures: Send {
    /// Call it only after [`Received::Hungry`]. `None` ends the stream.
    fn send(&mut self, work: Option<Work>) -> Result<()>;

    fn receive(&mut self) -> Result<Received>;
}

/// The size, format and tags of the first picture that any of a stream's lanes decoded.
pub(crate) type Template = Arc<OnceLock<frame::Video>>;

pub(crate) struct Lane {
    pub decoder: Decoder,
    codec: Id,
    memory: Memory,
    nvdec: Option<Nvdec>,
    /// `None` unless samples may pass the decoder by. That takes a decoder with one thread.
    template: Option<Template>,
    /// The packet in the decoder, whose samples may be of use as they lie.
    in_hand: Option<Packet>,
    ready: Option<Shot>,
}

impl Lane {
    pub fn open(stream: &Stream, threads: Threads, memory: &Memory, nvdec: Option<Nvdec>) -> Result<Self> {
        Ok(Self {
            decoder: Decoder::open(stream, threads, memory, nvdec.as_ref())?,
            codec: stream.parameters().id(),
            memory: memory.clone(),
            nvdec,
            template: None,
            in_hand: None,
            ready: None,
        })
    }

    /// A lane with one thread that, given a template, gives [`RawSamples`] samples where it can.
    pub fn open_plain(stream: &Stream, memory: &Memory, template: Option<Template>) -> Result<Self> {
        Ok(Self { template, ..Self::open(stream, Threads::ONE, memory, None)? })
    }

    pub fn read(&self, Work { mut packet, unread, fault }: Work) -> io::Result<Intake> {
        // It is the decoder that leaves out what an edit list hides.
        let is_usual = fault.is_none() && !ffi::is_hidden(&packet);
        let like = self.template.as_ref().and_then(|template| template.get()).filter(|_| is_usual);
        let mut stored = None;
        if let (Some(unread), Some(like), Some(upload_target)) =
            (&unread, like, self.memory.upload_target.get())
        {
            stored = RawSamples::load(self.codec, unread, like, upload_target)?;
        }
        if let (Some(unread), None) = (unread, &stored) {
            unread.read(&mut packet, &self.memory)?;
        }
        let stored = stored.or_else(|| RawSamples::find(self.codec, &packet, like?));
        let Some((stored, like)) = stored.zip(like) else { return Ok(Intake::Coded { packet, fault }) };
        let (mut image, pts) = (ffi::header_of(like, None), packet.pts().or(packet.dts()));
        image.set_pts(pts);
        Ok(Intake::Ready(Shot {
            image,
            stored: Some(stored),
            pts,
            duration: packet.duration(),
            damage: None,
        }))
    }

    pub fn take(&mut self, intake: Intake) -> Result<()> {
        match intake {
            Intake::Ready(shot) => self.ready = Some(shot),
            Intake::Coded { packet, fault } => {
                fault.into_iter().for_each(|fault| self.decoder.blame(packet.pts(), fault));
                self.decoder.check(&packet)?;
                self.decoder.send(Some(&packet));
                self.in_hand = self.template.is_some().then_some(packet);
            }
        }
        Ok(())
    }
}

impl Pictures for Lane {
    fn send(&mut self, work: Option<Work>) -> Result<()> {
        let Some(work) = work else {
            self.decoder.send(None);
            return Ok(());
        };
        self.take(self.read(work).map_err(|cause| refusal!("cannot read the input: {cause}"))?)
    }

    fn receive(&mut self) -> Result<Received> {
        if let Some(shot) = self.ready.take() {
            return Ok(Received::Shot(shot));
        }
        let mut image = frame::Video::empty();
        let mut damage = match self.decoder.receive(&mut image) {
            Decoded::Frame(damage) => damage,
            Decoded::Lost(cause) => return Ok(Received::Lost(cause)),
            Decoded::Hungry => return Ok(Received::Hungry),
            Decoded::End => return Ok(Received::End),
        };
        let (pts, duration) = (image.timestamp(), image.packet().duration);
        let mut stored = None;
        if let Some((packet, template)) = self.in_hand.take().zip(self.template.as_ref()) {
            stored = RawSamples::find(self.codec, &packet, &image);
            _ = template.set(ffi::header_of(&image, None));
        } else if let Some(Taken { header, frame, layout, is_damaged }) =
            self.nvdec.as_ref().map(|nvdec| nvdec.take(&image)).transpose()?.flatten()
        {
            damage = damage.or_else(|| is_damaged.then(|| "NVDEC met an error in its data".into()));
            (image, stored) = (header, Some(RawSamples { layout, frame }));
        }
        Ok(Received::Shot(Shot { image, stored, pts, duration, damage }))
    }
}
