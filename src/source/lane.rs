//! One decoder of pictures, with the reading that comes before it and the shortcuts around it.

use ffmpeg_next::{Packet, Stream, codec::Id, frame};

use super::{
    decode::{Decoded, Decoder},
    error::{Result, refusal},
    ffi::{self, Memory, Nvdec, Taken, Threads, Unread},
    stored::Stored,
};

/// A picture's packet, which may still be in the file.
pub(super) struct Work {
    pub packet: Packet,
    pub unread: Option<Unread>,
    /// What the demuxer found wrong with it.
    pub fault: Option<String>,
}

pub(super) struct Shot {
    pub image: frame::Video,
    pub stored: Option<Stored>,
    pub pts: Option<i64>,
    pub duration: i64,
    pub damage: Option<String>,
}

/// As [`Decoded`], with the picture.
pub(super) enum Received {
    Shot(Shot),
    Lost(String),
    Hungry,
    End,
}

/// Turns packets into pictures.
pub(super) trait Pictures: Send {
    /// Call it only after [`Received::Hungry`]. `None` ends the stream.
    fn send(&mut self, work: Option<Work>) -> Result<()>;

    fn receive(&mut self) -> Result<Received>;
}

pub(super) struct Lane {
    pub decoder: Decoder,
    codec: Id,
    memory: Memory,
    nvdec: Option<Nvdec>,
    /// Whether samples may pass the decoder by. That takes a decoder with one thread.
    keeps_stored: bool,
    /// The size, format and tags of the first decoded picture.
    first: Option<frame::Video>,
    /// The latest packet, until `first` is known.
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
            keeps_stored: false,
            first: None,
            in_hand: None,
            ready: None,
        })
    }

    /// A lane with one thread that gives [`Stored`] samples where it can, unless a filter needs them.
    pub fn open_plain(stream: &Stream, memory: &Memory, is_filtered: bool) -> Result<Self> {
        let keeps_stored = !is_filtered && matches!(stream.parameters().id(), Id::V210 | Id::DPX);
        Ok(Self { keeps_stored, ..Self::open(stream, Threads::ONE, memory, None)? })
    }
}

impl Pictures for Lane {
    fn send(&mut self, work: Option<Work>) -> Result<()> {
        let Some(Work { mut packet, unread, fault }) = work else {
            self.decoder.send(None);
            return Ok(());
        };
        let read = unread.map_or(Ok(()), |unread| unread.read(&mut packet, &self.memory));
        read.map_err(|cause| refusal!("cannot read the input: {cause}"))?;
        let first = self.first.as_ref().filter(|_| fault.is_none());
        if let Some((first, stored)) =
            first.zip(first.and_then(|like| Stored::find(self.codec, &packet, like)))
        {
            let (mut image, pts) = (ffi::header_of(first, None), packet.pts().or(packet.dts()));
            image.set_pts(pts);
            self.ready =
                Some(Shot { image, stored: Some(stored), pts, duration: packet.duration(), damage: None });
            return Ok(());
        }
        fault.into_iter().for_each(|fault| self.decoder.blame(packet.pts(), fault));
        self.decoder.check(&packet)?;
        self.decoder.send(Some(&packet));
        self.in_hand = (self.keeps_stored && self.first.is_none()).then_some(packet);
        Ok(())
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
        if let Some(packet) = self.in_hand.take() {
            stored = Stored::find(self.codec, &packet, &image);
            self.first = Some(ffi::header_of(&image, None));
        } else if let Some(Taken { header, frame, layout, is_damaged }) =
            self.nvdec.as_ref().map(|nvdec| nvdec.take(&image)).transpose()?.flatten()
        {
            damage = damage.or_else(|| is_damaged.then(|| "NVDEC met an error in its data".into()));
            (image, stored) = (header, Some(Stored { layout, frame }));
        }
        Ok(Received::Shot(Shot { image, stored, pts, duration, damage }))
    }
}
