//! Packets from a file, on one unbroken clock that starts with the file.

mod opening;
mod retiming;

use std::{collections::VecDeque, path::Path, sync::Arc};

use ffmpeg_next::{Packet, codec::Id, format::context::Input};
use parking_lot::Mutex;

pub(super) use self::opening::{input_name, main_picture, open};
use self::retiming::Retiming;
use super::{
    error::{DemuxError, Error, Result},
    ffi::{self, DeferredPacket, InputFile, Memory, Opened},
    inventory::{framing::Framing, packets::PacketLedger},
    options::Options,
};
use crate::container::fixity::{Checksums, Scope};

/// A packet, with what else is known of it.
pub(super) struct Demuxed {
    pub packet: Packet,
    /// Where its data is, if that is still in the file. The packet then has only the first bytes.
    pub deferred: Result<Option<DeferredPacket>>,
    /// What is wrong with the container in or just before this packet.
    pub fault: Option<String>,
    /// Whether its own data is cut short or fails a checksum.
    pub is_corrupt: bool,
    /// How it differs from the checksums of a movie that this program wrote.
    pub mismatch: Option<String>,
}

pub(crate) struct Demuxer {
    file: InputFile,
    retiming: Retiming,
    ledger: PacketLedger,
    /// Those of a movie that this program wrote, and what they show of its index until a packet has taken that.
    checksums: Option<Checksums>,
    index_damage: Option<String>,
    /// How many streams the header lists, before probing found others.
    pub streams_in_header: usize,
    /// Packets that have been looked at and not yet taken.
    ahead: VecDeque<Demuxed>,
    has_ended: bool,
}

impl Demuxer {
    pub fn open(path: &Path, options: &Options, memory: &Memory) -> Result<Self> {
        Self::open_from(open(path, options)?, path, options, memory)
    }

    /// Reads an input that [`open`] gave for `path`.
    pub fn open_from(opened: Opened, path: &Path, options: &Options, memory: &Memory) -> Result<Self> {
        let framing = Arc::<Mutex<Framing>>::default();
        let (file, streams_in_header) = opening::read_header(opened, path, options, memory, framing.clone())?;
        let (retiming, ledger) = (Retiming::new(&file), PacketLedger::new(framing));
        Ok(Self {
            file,
            retiming,
            ledger,
            checksums: None,
            index_damage: None,
            streams_in_header,
            ahead: VecDeque::new(),
            has_ended: false,
        })
    }

    pub fn input(&self) -> &Input {
        &self.file.context
    }

    /// Whether the demuxer goes by one of these names.
    pub fn is(&self, names: &[&str]) -> bool {
        self.file.is(names)
    }

    /// Whether this is a still picture or several in a row, which have no timing.
    pub fn is_images(&self) -> bool {
        self.is(&["image2"]) || self.input().format().name().ends_with("_pipe")
    }

    /// What is taken from each timestamp so that the clock starts with the file, in microseconds.
    pub fn start_time(&self) -> i64 {
        self.file.start_time()
    }

    pub fn is_piped(&self) -> bool {
        self.file.opened().len.is_none()
    }

    /// Reads only these streams and any that begin later. `codec` is the picture's.
    pub fn select(&mut self, streams: &[usize], codec: Id) {
        for index in (0..self.input().nb_streams() as usize).filter(|index| !streams.contains(index)) {
            ffi::ignore_stream(&mut self.file.context, index);
        }
        self.skim(codec, false);
    }

    /// Holds these streams, of which the first is the main one, to what the container states of them. Fails
    /// if the demuxer is known to leave out part of them.
    pub fn account_for(&mut self, streams: &[usize]) -> Result<()> {
        self.ledger.account_for(&self.file, streams)
    }

    /// Holds the file at `path`, and each packet that is taken from now on, to the file's checksums if it has any.
    pub fn heed_checksums(&mut self, path: &Path) -> Result<()> {
        if self.is(&["mov"]) && !self.is_piped() {
            let path = if path == Path::new("-") { Path::new("/dev/stdin") } else { path };
            self.checksums = Checksums::of_movie(path).map_err(Error::unreadable)?;
            let damage =
                self.checksums.iter().flat_map(|sums| sums.find_damage(Scope::AllButFramesAndSound, drop));
            self.index_damage = damage.map(|damage| damage.to_string()).next();
        }
        Ok(())
    }

    /// Heeds breaks in the stream that the container numbers `id`, which may not have begun yet.
    pub fn heed(&mut self, id: i32) {
        self.ledger.heed(id);
    }

    /// Whether to seek past the data of large pictures, which must then not be used.
    pub fn skim(&mut self, codec: Id, skims: bool) {
        let is_opaque = is_uncompressed(codec) || matches!(codec, Id::PRORES | Id::FFV1);
        // Where a packet's place is known, the thread that decodes it reads it.
        self.file.defer_large_reads(is_opaque && (self.places_packets() || skims && self.is(&["matroska"])));
    }

    /// Whether a packet's position is that of its data.
    fn places_packets(&self) -> bool {
        self.is(&["rawvideo", "v210", "yuv4mpegpipe", "nut", "mov", "avi"])
    }

    /// The next packet, for a search that needs only its times and flags and the start of its data. `None`
    /// at the end of what can be read.
    pub fn next_packet(&mut self) -> Option<Packet> {
        Some(self.next().ok()??.packet)
    }

    /// The next packet, or `None` at the end.
    pub fn next(&mut self) -> Result<Option<Demuxed>> {
        self.look_ahead(0)?;
        let Some(mut next) = self.ahead.pop_front() else { return Ok(None) };
        next.fault = self.ledger.enter(&self.file, &next.packet, self.index_damage.take().or(next.fault))?;
        if let Some(checksums) = &self.checksums {
            let data = next.packet.data().filter(|_| matches!(next.deferred, Ok(None))).unwrap_or_default();
            next.mismatch =
                checksums.check_at(next.packet.position() as u64, data).map(|damage| damage.to_string());
        }
        Ok(Some(next))
    }

    /// The packet that comes after this many others, if there is one. They all wait in memory.
    pub fn look_ahead(&mut self, count: usize) -> Result<Option<&Packet>> {
        while self.ahead.len() <= count && !self.has_ended {
            self.read()?;
        }
        Ok(self.ahead.get(count).map(|demuxed| &demuxed.packet))
    }

    /// The timestamp and duration of up to `count` packets of a stream that are still to come.
    pub fn times_ahead(&mut self, stream: usize, count: usize) -> Vec<(Option<i64>, i64)> {
        /// Over two seconds of any broadcast or disc.
        const MOST_BYTES: usize = 16 << 20;
        let (mut times, mut bytes, mut looked) = (Vec::new(), 0, 0);
        // An error comes again when the packets are taken.
        while times.len() < count
            && bytes < MOST_BYTES
            && let Ok(Some(packet)) = self.look_ahead(looked)
        {
            times.extend((packet.stream() == stream).then(|| (packet.pts(), packet.duration())));
            (bytes, looked) = (bytes + packet.size().max(64), looked + 1);
        }
        times
    }

    /// A packet that [`Demuxer::look_ahead`] has given.
    pub fn looked_at(&self, count: usize) -> &Packet {
        &self.ahead[count].packet
    }

    /// Reads a packet, going on past errors for as long as the demuxer gets anywhere.
    fn read(&mut self) -> Result<()> {
        let (mut fault, mut failed_at, mut failures) = (None, None, 0);
        loop {
            let error = match self.file.next_packet() {
                Ok(mut packet) => {
                    self.retiming.retime(&self.file, &mut packet);
                    let deferred =
                        self.file.deferred(&packet, self.places_packets()).map_err(Error::unreadable);
                    // In a broadcast stream the flag also marks every join.
                    let is_corrupt = packet.is_corrupt() && !self.file.has_discontinuities();
                    self.ahead.push_back(Demuxed { packet, deferred, fault, is_corrupt, mismatch: None });
                    return Ok(());
                }
                Err(error) => error,
            };
            if self.file.opened().is_cancelled() {
                return Err(Error::Cancelled);
            }
            let position = self.file.position();
            let has_moved = failed_at.replace(position) < Some(position);
            failures += 1;
            // The MOV demuxer fails once for each entry of the index that points outside the file.
            let entries_left = self.ledger.entries_left(&self.file).saturating_sub(self.ahead.len() as u64);
            let goes_on = if self.is(&["mov"]) {
                if self.is_piped() && self.file.drain().map_err(Error::unreadable)? && entries_left > 0 {
                    return Err(DemuxError::PipeCannotSeek.into());
                }
                failures <= entries_left
            } else {
                has_moved && error != ffmpeg_next::Error::Eof
            };
            match error {
                ffmpeg_next::Error::Eof | ffmpeg_next::Error::Other { errno: libc::EAGAIN } if !goes_on => {}
                ffmpeg_next::Error::Other { errno: libc::EAGAIN } => {}
                ffmpeg_next::Error::Eof => fault = Some("the index points past the end of the file".into()),
                _ => _ = fault.get_or_insert_with(|| format!("part of the file cannot be read ({error})")),
            }
            if !goes_on {
                self.has_ended = true;
                self.ledger.end(fault);
                return Ok(());
            }
        }
    }

    /// Damage that the demuxer has logged and passed over since the last call.
    pub fn take_damage(&mut self) -> Option<String> {
        self.ledger.take_logged_damage(&self.file)
    }

    /// What is missing from the streams that are accounted for. Call it after the last packet.
    pub fn settle(&mut self) -> Result<Option<String>> {
        self.ledger.settle(&mut self.file)
    }
}

pub(crate) fn is_uncompressed(codec: Id) -> bool {
    matches!(codec, Id::RAWVIDEO | Id::V210 | Id::R210 | Id::R10K)
}
