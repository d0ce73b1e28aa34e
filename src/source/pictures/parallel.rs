//! Several decoders at work on consecutive stretches of one stream, whose pictures come out in order.

use crossbeam_channel::{Receiver, Sender, unbounded};
use ffmpeg_next::Packet;

use super::{
    interface::{CodedPicture, PictureDecoder, Received},
    split_points::SplitPoints,
};
use crate::{
    pool::{OrderedPool, Results},
    source::error::{Error, Result},
};

/// The timestamp of a picture that is decoded only to push others out.
const FILLER: i64 = i64::MIN / 2;

/// A decoder answers each packet with its pictures and then [`Received::NeedsInput`], and ends a stretch with
/// [`Received::End`].
type Answer = Result<Received>;

/// Consecutive packets for one decoder.
struct Stretch {
    /// `None` ends the whole stream.
    packets: Receiver<Option<CodedPicture>>,
    /// Whether its first packet resets a decoder, which the very first of a stream may not.
    starts_afresh: bool,
}

/// How far the decoders may run ahead, which bounds their memory.
pub(crate) struct ReadAhead {
    /// The most packets that are not yet answered in full.
    pub packets: Box<dyn Fn() -> usize + Send>,
    /// The same before any has been answered. A job of a few frames should not wait for many.
    pub at_first: usize,
    pub stretches: usize,
}

impl ReadAhead {
    pub fn steady(packets: usize, stretches: usize) -> Self {
        Self { packets: Box::new(move || packets), at_first: packets, stretches }
    }
}

pub(crate) struct ParallelDecoder {
    split_points: SplitPoints,
    stretches: Sender<Stretch>,
    /// The stretch that takes the next packet, unless that begins another.
    open: Option<Sender<Option<CodedPicture>>>,
    /// It comes after the two senders, since they must be dropped first.
    answers: OrderedPool<Answer>,
    limits: ReadAhead,
    stretches_under_way: usize,
    packets_under_way: usize,
    answered: usize,
    ended: bool,
}

impl ParallelDecoder {
    pub fn start(
        decoders: Vec<Box<dyn PictureDecoder>>,
        split_points: SplitPoints,
        limits: ReadAhead,
    ) -> Result<Self> {
        let (stretches, queue) = unbounded();
        let work = move |decoder: &mut Box<dyn PictureDecoder>, stretch, answers: &Results<Answer>| {
            answers.send(
                decode(&mut **decoder, split_points.has_delay(), stretch, answers).map(|()| Received::End),
            );
        };
        Ok(Self {
            answers: OrderedPool::start("mj2-decoder", decoders, queue.into_iter(), work)
                .map_err(Error::unreadable)?,
            split_points,
            stretches,
            open: None,
            limits,
            stretches_under_way: 0,
            packets_under_way: 0,
            answered: 0,
            ended: false,
        })
    }

    fn has_room(&self) -> bool {
        let ReadAhead { ref packets, at_first, stretches } = self.limits;
        self.packets_under_way < packets().min(at_first + self.answered * self.answered)
            && self.stretches_under_way < stretches
    }
}

impl PictureDecoder for ParallelDecoder {
    fn send(&mut self, coded: Option<CodedPicture>) -> Result<()> {
        self.ended = coded.is_none();
        if let Some(coded) = &coded {
            self.packets_under_way += 1;
            let starts_afresh = self.split_points.is_before(&coded.packet);
            if starts_afresh || self.open.is_none() {
                let (sender, packets) = unbounded();
                _ = self.stretches.send(Stretch { packets, starts_afresh });
                self.stretches_under_way += 1;
                self.open = Some(sender);
            }
        }
        // A decoder that has failed says so in its answers.
        if let Some(open) = &self.open {
            _ = open.send(coded);
        }
        self.open.take_if(|_| self.split_points.are_everywhere());
        Ok(())
    }

    fn receive(&mut self) -> Result<Received> {
        loop {
            if !self.ended && self.has_room() {
                return Ok(Received::NeedsInput);
            }
            if self.stretches_under_way == 0 {
                return Ok(Received::End);
            }
            match self.answers.receive(true).and_then(Result::ok).ok_or(Error::ThreadStopped)?? {
                Received::NeedsInput => {
                    (self.packets_under_way, self.answered) = (self.packets_under_way - 1, self.answered + 1)
                }
                Received::End => self.stretches_under_way -= 1,
                received => return Ok(received),
            }
        }
    }
}

fn decode(
    decoder: &mut dyn PictureDecoder,
    has_delay: bool,
    Stretch { packets, starts_afresh }: Stretch,
    answers: &Results<Answer>,
) -> Result<()> {
    /// More than the pictures that any decoder holds back.
    const MOST_FILLERS: usize = 20;
    let (mut filler, mut owed, mut is_last) = (None::<Packet>, 0i64, false);
    for coded in packets {
        let Some(coded) = coded else {
            is_last = true;
            break;
        };
        if has_delay {
            filler.get_or_insert_with(|| coded.packet.clone());
            owed += 1;
        }
        decoder.send(Some(coded))?;
        owed -= forward(decoder, answers)?.pictures;
        if !answers.send(Ok(Received::NeedsInput)) {
            return Ok(());
        }
    }
    // Draining a decoder makes FFmpeg build NVDEC's anew, which takes longer than a GOP. Decoding the
    // key frame again pushes out the pictures that are held back just as well. Fillers that an earlier
    // stretch left behind have all come out before this one's first picture.
    let mut has_pictures = false;
    if let Some(mut packet) = filler.filter(|_| starts_afresh && !is_last) {
        packet.set_pts(Some(FILLER));
        packet.set_dts(None);
        for _ in 0..MOST_FILLERS {
            if owed <= 0 {
                return Ok(());
            }
            decoder.send(Some(CodedPicture { packet: packet.clone(), deferred: None, fault: None }))?;
            let forwarded = forward(decoder, answers)?;
            (owed, has_pictures) = (owed - forwarded.pictures, has_pictures || forwarded.pictures > 0);
            if has_pictures && forwarded.ends_with_filler {
                return Ok(());
            }
        }
    }
    if has_delay {
        decoder.send(None)?;
        forward(decoder, answers)?;
        decoder.restart();
    }
    Ok(())
}

#[derive(Default)]
struct Forwarded {
    pictures: i64,
    ends_with_filler: bool,
}

/// Passes on what the decoder has ready.
fn forward(decoder: &mut dyn PictureDecoder, answers: &Results<Answer>) -> Result<Forwarded> {
    let mut forwarded = Forwarded::default();
    loop {
        let received = match decoder.receive()? {
            Received::NeedsInput | Received::End => return Ok(forwarded),
            Received::Picture(decoded) if decoded.packet_pts == Some(FILLER) => {
                forwarded.ends_with_filler = true;
                let Some(cause) = decoded.damage else { continue };
                Received::Lost(cause)
            }
            Received::Picture(mut decoded) => {
                forwarded = Forwarded { pictures: forwarded.pictures + 1, ends_with_filler: false };
                // FFmpeg's own guess goes by the timestamps before, and those were fillers'.
                decoded.pts = decoded.packet_pts.or(decoded.pts);
                Received::Picture(decoded)
            }
            lost => lost,
        };
        answers.send(Ok(received));
    }
}
