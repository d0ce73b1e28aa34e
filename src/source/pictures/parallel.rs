//! Several decoders at work on consecutive stretches of one stream, whose pictures come out in order.

use std::{collections::VecDeque, thread};

use crossbeam_channel::{Receiver, Sender, unbounded};
use ffmpeg_next::Packet;

use super::{
    ffmpeg::{Lane, Pictures, Received, Work},
    split_points::SplitPoints,
};
use crate::source::error::{Result, refusal};

/// The timestamp of a picture that is decoded only to push others out.
const FILLER: i64 = i64::MIN / 2;

/// A lane answers each packet with its pictures and then [`Received::Hungry`], and ends a stretch with
/// [`Received::End`].
type Answer = Result<Received>;

struct Stretch {
    /// `None` ends the whole stream.
    packets: Receiver<Option<Work>>,
    answers: Sender<Answer>,
    /// Whether its first packet resets a decoder, which the very first of a stream may not.
    is_cut: bool,
}

/// How far the lanes may run ahead, which bounds their memory.
pub(crate) struct Pace {
    /// The most packets that are not yet answered in full.
    pub packets: Box<dyn Fn() -> usize + Send>,
    /// The same before any has been answered. A job of a few frames should not wait for many.
    pub at_first: usize,
    pub stretches: usize,
}

impl Pace {
    pub fn steady(packets: usize, stretches: usize) -> Self {
        Self { packets: Box::new(move || packets), at_first: packets, stretches }
    }
}

pub(crate) struct Lanes {
    cuts: SplitPoints,
    /// `None` only while being dropped.
    stretches: Option<Sender<Stretch>>,
    /// The stretch that takes the next packet, unless that begins another.
    open: Option<Sender<Option<Work>>>,
    answers: VecDeque<Receiver<Answer>>,
    threads: Vec<thread::JoinHandle<()>>,
    pace: Pace,
    under_way: usize,
    answered: usize,
    ended: bool,
}

impl Lanes {
    pub fn start(lanes: Vec<Lane>, cuts: SplitPoints, pace: Pace) -> Self {
        let (stretches, queue) = unbounded::<Stretch>();
        let spawn = |mut lane: Lane| {
            let (queue, has_delay) = (queue.clone(), cuts.has_delay());
            thread::spawn(move || {
                for stretch in queue {
                    _ = stretch.answers.send(decode(&mut lane, has_delay, &stretch).map(|()| Received::End));
                }
            })
        };
        Self {
            threads: lanes.into_iter().map(spawn).collect(),
            cuts,
            stretches: Some(stretches),
            open: None,
            answers: VecDeque::new(),
            under_way: 0,
            pace,
            answered: 0,
            ended: false,
        }
    }

    fn has_room(&self) -> bool {
        let Pace { ref packets, at_first, stretches } = self.pace;
        self.under_way < packets().min(at_first + self.answered * self.answered)
            && self.answers.len() < stretches
    }
}

impl Pictures for Lanes {
    fn send(&mut self, work: Option<Work>) -> Result<()> {
        self.ended = work.is_none();
        if let Some(work) = &work {
            self.under_way += 1;
            let is_cut = self.cuts.is_before(&work.packet);
            if is_cut || self.open.is_none() {
                let ((sender, packets), (answer, answers)) = (unbounded(), unbounded());
                if let Some(queue) = &self.stretches {
                    _ = queue.send(Stretch { packets, answers: answer, is_cut });
                }
                self.answers.push_back(answers);
                self.open = Some(sender);
            }
        }
        // A lane that has failed says so in its answers.
        if let Some(open) = &self.open {
            _ = open.send(work);
        }
        self.open.take_if(|_| self.cuts.are_everywhere());
        Ok(())
    }

    fn receive(&mut self) -> Result<Received> {
        loop {
            if !self.ended && self.has_room() {
                return Ok(Received::Hungry);
            }
            let Some(answers) = self.answers.front() else { return Ok(Received::End) };
            match answers.recv().map_err(|_| refusal!("a thread that decodes the input has stopped"))?? {
                Received::Hungry => (self.under_way, self.answered) = (self.under_way - 1, self.answered + 1),
                Received::End => _ = self.answers.pop_front(),
                received => return Ok(received),
            }
        }
    }
}

impl Drop for Lanes {
    /// No decoder may be inside the GPU's driver when the program exits.
    fn drop(&mut self) {
        (self.stretches, self.open) = (None, None);
        self.answers.clear();
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

fn decode(lane: &mut Lane, has_delay: bool, Stretch { packets, answers, is_cut }: &Stretch) -> Result<()> {
    /// More than the pictures that any decoder holds back.
    const MOST_FILLERS: usize = 20;
    let (mut filler, mut owed, mut is_last) = (None::<Packet>, 0i64, false);
    for work in packets {
        let Some(work) = work else {
            is_last = true;
            break;
        };
        if has_delay {
            filler.get_or_insert_with(|| work.packet.clone());
            owed += 1;
        }
        lane.send(Some(work))?;
        owed -= forward(lane, answers)?.pictures;
        if answers.send(Ok(Received::Hungry)).is_err() {
            return Ok(());
        }
    }
    // Draining a decoder makes FFmpeg build NVDEC's anew, which takes longer than a GOP. Decoding the
    // key frame again pushes out the pictures that are held back just as well. Fillers that an earlier
    // stretch left behind have all come out before this one's first picture.
    let mut has_pictures = false;
    if let Some(mut packet) = filler.filter(|_| *is_cut && !is_last) {
        packet.set_pts(Some(FILLER));
        packet.set_dts(None);
        for _ in 0..MOST_FILLERS {
            if owed <= 0 {
                return Ok(());
            }
            lane.send(Some(Work { packet: packet.clone(), unread: None, fault: None }))?;
            let forwarded = forward(lane, answers)?;
            (owed, has_pictures) = (owed - forwarded.pictures, has_pictures || forwarded.pictures > 0);
            if has_pictures && forwarded.ends_with_filler {
                return Ok(());
            }
        }
    }
    if has_delay {
        lane.send(None)?;
        forward(lane, answers)?;
        lane.decoder.restart();
    }
    Ok(())
}

#[derive(Default)]
struct Forwarded {
    pictures: i64,
    ends_with_filler: bool,
}

/// Passes on what the lane has ready.
fn forward(lane: &mut Lane, answers: &Sender<Answer>) -> Result<Forwarded> {
    let mut forwarded = Forwarded::default();
    loop {
        let received = match lane.receive()? {
            Received::Hungry | Received::End => return Ok(forwarded),
            Received::Shot(shot) if shot.image.pts() == Some(FILLER) => {
                forwarded.ends_with_filler = true;
                let Some(cause) = shot.damage else { continue };
                Received::Lost(cause)
            }
            Received::Shot(mut shot) => {
                forwarded = Forwarded { pictures: forwarded.pictures + 1, ends_with_filler: false };
                // FFmpeg's own guess goes by the timestamps before, and those were fillers'.
                shot.pts = shot.image.pts().or(shot.pts);
                Received::Shot(shot)
            }
            lost => lost,
        };
        _ = answers.send(Ok(received));
    }
}
