//! The demuxer's packets, held to what the container states.

use std::{collections::HashSet, sync::Arc};

use ffmpeg_next::{Packet, Stream, media, packet::side_data};
use parking_lot::Mutex;

use super::framing::{CUT_SHORT, Framing, Stated};
use crate::source::{
    error::{DemuxError, Error, Result},
    ffi::{self, InputFile},
};

/// What demuxers log, and do not otherwise report, when they skip or miss part of a file.
const SIGNS_OF_DAMAGE: [&str; 19] = [
    "ended prematurely",
    "partial file",
    "ebml number",
    "exceeds containing master",
    "invalid track number",
    "error parsing frame sizes",
    "checksum mismatch",
    "crc mismatch",
    "failed to open segment",
    "impossible to open",
    "last frame must have been damaged",
    "error getting stream index",
    "packet fragment position invalid",
    "packet_frag_size is invalid",
    "packet_obj_size",
    "invalid packet_length",
    "invalid padsize",
    "freeing incomplete packet",
    "discarding asf fragment",
];

/// What has come of one stream.
#[derive(Default)]
struct Tally {
    stream: usize,
    packets: u64,
    /// The packets that no edit list hides.
    shown: u64,
    bytes: u64,
}

pub(crate) struct PacketLedger {
    framing: Arc<Mutex<Framing>>,
    /// The main stream's comes first.
    tallies: Vec<Tally>,
    /// The container's own numbers for the streams.
    ids: Vec<i32>,
    /// Where the index places packets that share bytes with another.
    overlapping: HashSet<i64>,
    /// A fault that no packet of the main stream has been blamed for yet.
    fault: Option<String>,
    /// The fault after the last packet.
    last_fault: Option<String>,
    logged_damage: Option<String>,
    /// Whether the demuxer has said that it leaves out the samples of some sample description.
    skips_a_codec_tag: bool,
    /// Where the latest packet ends in the file.
    packet_end: u64,
}

impl PacketLedger {
    pub fn new(framing: Arc<Mutex<Framing>>) -> Self {
        Self {
            framing,
            tallies: Vec::new(),
            ids: Vec::new(),
            overlapping: HashSet::new(),
            fault: None,
            last_fault: None,
            logged_damage: None,
            skips_a_codec_tag: false,
            packet_end: 0,
        }
    }

    /// Begins to count these streams, of which the first is the main one.
    pub fn account_for(&mut self, file: &InputFile, streams: &[usize]) -> Result<()> {
        self.tallies = streams.iter().map(|&stream| Tally { stream, ..Tally::default() }).collect();
        self.ids.extend(streams.iter().filter_map(|&stream| Some(file.context.stream(stream)?.id())));
        if !file.is(&["mov"]) {
            return Ok(());
        }
        let log = self.read_log(file);
        let is_external = |stream: &&usize| log.contains(&format!("external track: stream {stream},"));
        if let Some(&stream) = streams.iter().find(is_external) {
            return Err(DemuxError::ExternalSamples { stream }.into());
        }
        self.skips_a_codec_tag = log.contains("multiple fourcc");
        let (stream, mut places) = (streams[0], Vec::new());
        if self.skips_a_codec_tag
            && Some(file.index(stream).len() as i64) < file.context.stream(stream).map(|main| main.frames())
        {
            return Err(DemuxError::SeveralCodecTags { stream }.into());
        }
        places.extend(streams.iter().flat_map(|&stream| file.index(stream)).filter(|&(_, len)| len > 0));
        places.sort_unstable();
        // An edit list may show one sample twice, and the sound of DV lies in its frames.
        let overlaps = |pair: &&[(i64, u64)]| (1..pair[0].1).contains(&pair[1].0.abs_diff(pair[0].0));
        let is_dv =
            file.context.stream(stream).is_some_and(|main| main.parameters().id().name() == "dvvideo");
        self.overlapping =
            places.windows(2).filter(|_| !is_dv).filter(overlaps).flatten().map(|place| place.0).collect();
        Ok(())
    }

    /// Heeds breaks in the stream with this number too.
    pub fn heed(&mut self, id: i32) {
        self.ids.push(id);
    }

    /// Counts a packet, before which the demuxer may have met a fault. Gives the first fault since the
    /// main stream's previous packet, and so gives each fault until a packet of that stream has had it.
    pub fn enter(
        &mut self,
        file: &InputFile,
        packet: &Packet,
        fault: Option<String>,
    ) -> Result<Option<String>> {
        if self.tallies.is_empty() {
            return Ok(None);
        }
        let mut found = None;
        if let Ok(position) = u64::try_from(packet.position()) {
            self.packet_end = position + packet.size() as u64;
            found = self.first_break(file, self.packet_end)?;
        }
        if let Some(tally) = self.tallies.iter_mut().find(|tally| tally.stream == packet.stream()) {
            if packet.side_data().any(|data| data.kind() == side_data::Type::EncryptionInfo) {
                return Err(DemuxError::Encrypted.into());
            }
            tally.packets += 1;
            tally.shown += u64::from(!ffi::is_hidden(packet));
            tally.bytes += packet.size() as u64;
            if self.overlapping.contains(&(packet.position() as i64)) {
                found = Some("the index places two samples in the same bytes".into());
            }
        }
        self.fault = self.fault.take().or(found).or(fault);
        Ok(if packet.stream() == self.tallies[0].stream { self.fault.take() } else { self.fault.clone() })
    }

    /// The demuxer has given its last packet, perhaps for a fault.
    pub fn end(&mut self, fault: Option<String>) {
        self.last_fault = fault;
    }

    /// How many packets the index lists that have not been entered.
    pub fn entries_left(&self, file: &InputFile) -> u64 {
        self.tallies
            .iter()
            .map(|tally| (file.index(tally.stream).len() as u64).saturating_sub(tally.packets))
            .sum()
    }

    /// Takes the breaks in the container before `position`, and gives the first that matters.
    fn first_break(&mut self, file: &InputFile, position: u64) -> Result<Option<String>> {
        let (opened, mut framing) = (file.opened(), self.framing.lock());
        if let Some(len) = opened.len {
            framing.read_up_to(&opened.file, len, position).map_err(Error::unreadable)?;
        }
        if framing.stated.is_encrypted {
            return Err(DemuxError::Encrypted.into());
        }
        let passed = framing.breaks.partition_point(|found| found.position < position);
        let mut passed = framing.breaks.drain(..passed);
        Ok(passed
            .find(|found| found.stream_id.is_none_or(|id| self.ids.contains(&id)))
            .map(|found| found.cause))
    }

    /// Takes the demuxer's log, keeps its first sign of damage, and gives all of it in lower case.
    fn read_log(&mut self, file: &InputFile) -> String {
        let lines: Vec<_> = file.log.take().into_iter().map(|line| line.text).collect();
        let is_damage =
            |text: &&String| SIGNS_OF_DAMAGE.iter().any(|sign| text.to_lowercase().contains(sign));
        self.logged_damage = self.logged_damage.take().or_else(|| lines.iter().find(is_damage).cloned());
        lines.join("\n").to_lowercase()
    }

    /// Damage that the demuxer has logged since the last call.
    pub fn take_logged_damage(&mut self, file: &InputFile) -> Option<String> {
        self.read_log(file);
        self.logged_damage.take()
    }

    /// What is missing, once every packet has been entered.
    pub fn settle(&mut self, file: &mut InputFile) -> Result<Option<String>> {
        let is_piped = file.opened().len.is_none();
        if is_piped
            && file.is(&["mov"])
            && self.tallies.iter().all(|tally| tally.packets == 0)
            && self.entries_left(file) > 0
        {
            return Err(DemuxError::PipeCannotSeek.into());
        }
        // A part of a frame is all that can follow the last whole one.
        let is_cut_short = file.is(&["yuv4mpegpipe"]) && file.position() > self.packet_end;
        while is_piped && !self.framing.lock().is_over() && file.drain().map_err(Error::unreadable)? {}
        let broken = self.first_break(file, u64::MAX)?;
        let logged = self.take_logged_damage(file);
        let framing = self.framing.lock();
        let short = self.tallies.iter().find_map(|tally| {
            Some((tally.stream, tally.shortfall(file, &file.context.stream(tally.stream)?, &framing.stated)?))
        });
        if let Some(&(stream, _)) = short.as_ref().filter(|_| self.skips_a_codec_tag) {
            return Err(DemuxError::SeveralCodecTags { stream }.into());
        }
        let broken = broken.or(is_cut_short.then(|| CUT_SHORT.into()));
        Ok(broken.or(short.map(|short| short.1)).or(self.fault.take()).or(self.last_fault.take()).or(logged))
    }
}

impl Tally {
    /// Says how the stream falls short of its index or header, if it does.
    fn shortfall(&self, file: &InputFile, stream: &Stream, stated: &Stated) -> Option<String> {
        let is_video = stream.parameters().medium() == media::Type::Video;
        let of = |stated: u64, found: u64, unit: &str| {
            let unit = if is_video {
                unit.into()
            } else {
                format!("{} of sound", unit.replace("frames", "packets"))
            };
            (found < stated).then(|| format!("the file states {stated} {unit}, and {found} can be read"))
        };
        if file.is(&["mov"]) {
            let (entries, bytes) =
                (file.index(self.stream).len(), file.index(self.stream).map(|entry| entry.1).sum());
            // A parser may divide the same bytes into other packets.
            let unread = of(entries as u64, self.packets, "frames").filter(|_| self.bytes < bytes);
            let table = stated.tables.iter().find(|table| table.track_id == stream.id() as u32);
            let table = table.filter(|table| table.is_short || self.shown < table.least_shown);
            unread.or_else(|| of(table?.samples, self.shown, "frames"))
        } else if file.is(&["avi"]) {
            let chunks = stated.chunks.get(self.stream)?;
            // Parsers of coded sound drop what lies between its frames.
            let keeps_every_byte = is_video || stream.parameters().id().name().starts_with("pcm_");
            let unread = of(chunks.bytes, self.bytes, "bytes").filter(|_| keeps_every_byte);
            of(chunks.stated, chunks.found, "frames").filter(|_| is_video).or(unread)
        } else if file.is(&["mxf"]) && is_video && stream.rate() == stream.time_base().invert() {
            // The time base is the edit rate, which in other files counts fields.
            of(stream.duration().try_into().ok()?, self.packets, "frames").filter(|_| !stated.is_live)
        } else {
            None
        }
    }
}
