//! Containers whose units take only a few lines to follow: MXF, ASF, FLV, Ogg, DV and GIF.

use super::syntax::{Stated, Step, Syntax, big_endian, little_endian, show};
use crate::container::mxf::{klv::Head, labels::ENCRYPTED_ELEMENT, partition::Partition};

/// Where `pattern` ends in `bytes`.
fn after(bytes: &[u8], pattern: &[u8]) -> Option<usize> {
    bytes.windows(pattern.len()).position(|window| window == pattern).map(|at| at + pattern.len())
}

/// Keys, lengths and values.
#[derive(Default)]
pub(super) struct Mxf {
    /// Where the header says that the footer is; 0 in a file that was written live.
    footer: u64,
}

impl Syntax for Mxf {
    fn step(&mut self, position: u64, head: &[u8], stated: &mut Stated) -> Option<Step> {
        let Some(Head { key, size, len }) = Head::parse(head) else {
            return (head.len() as u64 >= Head::LARGEST_SIZE).then_some(Step::Broken);
        };
        stated.is_encrypted |= key.0[8..] == ENCRYPTED_ELEMENT.0[8..];
        if position == 0 {
            self.footer = big_endian(head, size as usize + 24, 8)?;
            stated.is_live = self.footer == 0;
        } else if Partition::has_footer_key(key) {
            return Some(Step::End);
        }
        Some(Step::Pass(len.saturating_add(size)))
    }

    fn is_cut_short(&self, next: u64, len: u64) -> bool {
        next != len || self.footer >= len
    }
}

pub(super) const ASF_HEADER: &[u8] = b"\x30\x26\xB2\x75\x8E\x66\xCF\x11";

/// A header object, and a data object of packets that all have one size.
#[derive(Default)]
pub(super) struct Asf {
    packet_len: u64,
    /// The packets still to come; `None` in a file that was written live.
    packets_left: Option<u64>,
}

impl Syntax for Asf {
    fn step(&mut self, position: u64, head: &[u8], _: &mut Stated) -> Option<Step> {
        const FILE_PROPERTIES: &[u8] = b"\xA1\xDC\xAB\x8C\x47\xA9\xCF\x11\x8E\xE4\x00\xC0\x0C\x20\x53\x65";
        const INDEXES: [&[u8]; 2] = [b"\x90\x08\x00\x33\xB1\xE5", b"\xD3\x29\xE2\xD6\xDA\x35"];
        const DATA_HEADER: u64 = 50;
        if position == 0 {
            let len = little_endian(head, 16, 8)?;
            let Some(header) = head.get(..len as usize) else { return Some(show(len)) };
            let properties = &header[after(header, FILE_PROPERTIES)?..];
            let (packets, is_live) = (little_endian(properties, 40, 8)?, properties.get(72)? & 1 != 0);
            self.packet_len = little_endian(properties, 76, 4)?;
            self.packets_left = Some(packets).filter(|&packets| packets > 0 && !is_live);
            let is_fixed = self.packet_len > 0 && little_endian(properties, 80, 4)? == self.packet_len;
            return Some(if is_fixed { Step::Pass(len + DATA_HEADER) } else { Step::End });
        }
        if self.packets_left == Some(0) || INDEXES.iter().any(|index| head.starts_with(index)) {
            return Some(if self.packets_left > Some(0) { Step::Broken } else { Step::End });
        }
        self.packets_left = self.packets_left.map(|packets| packets - 1);
        // After any data for error correction come two bytes of flags. The second always says that a stream's
        // number takes one byte.
        let flags = if head[0] & 0x80 != 0 { usize::from(head[0] & 0x0F) + 1 } else { 0 };
        let len = self.packet_len;
        Some(if head.get(flags + 1)? >> 6 == 1 {
            Step::Pass(len)
        } else {
            Step::Gap { len, stream_id: None }
        })
    }

    fn is_cut_short(&self, next: u64, len: u64) -> bool {
        /// A streaming server ends with a chunk of this many bytes.
        const END_CHUNK: u64 = 12;
        next != len && next + END_CHUNK != len || self.packets_left > Some(0)
    }
}

/// Tags, each followed by its length.
#[derive(Default)]
pub(super) struct Flv {
    /// The length of the file by its first script tag; 0 if it was written live.
    stated_len: Option<u64>,
}

impl Syntax for Flv {
    fn step(&mut self, position: u64, head: &[u8], _: &mut Stated) -> Option<Step> {
        const SOUND: u8 = 8;
        const VIDEO: u8 = 9;
        const SCRIPT: u8 = 18;
        if head.starts_with(b"FLV") {
            return Some(Step::Pass(big_endian(head, 5, 4)? + 4));
        }
        let len = 11 + big_endian(head, 1, 3)?;
        Some(match (head[0] & 0x1F, big_endian(head, 8, 3)?) {
            (SCRIPT, 0) if self.stated_len.is_none() => {
                let Some(script) = head.get(..len as usize) else { return Some(show(len)) };
                let value = after(script, b"\0\x08filesize\0").and_then(|at| big_endian(script, at, 8));
                self.stated_len = Some(value.map_or(0, |bits| f64::from_bits(bits) as u64));
                Step::Pass(len + 4)
            }
            (SOUND | VIDEO | SCRIPT, 0) => Step::Pass(len + 4),
            _ if self.stated_len.is_some_and(|stated| (1..=position).contains(&stated)) => Step::End,
            _ => Step::Broken,
        })
    }

    fn is_cut_short(&self, next: u64, len: u64) -> bool {
        // The last tag is whole without the length that follows it.
        !(len..=len + 4).contains(&next) || self.stated_len > Some(next)
    }
}

/// Pages (RFC 3533). FFmpeg checks their checksums.
pub(super) struct Ogg;

impl Syntax for Ogg {
    fn step(&mut self, _: u64, head: &[u8], _: &mut Stated) -> Option<Step> {
        if head.get(..4)? != b"OggS" {
            return Some(Step::Broken);
        }
        let header = 27 + usize::from(*head.get(26)?);
        let Some(segments) = head.get(27..header) else { return Some(Step::Show(header)) };
        Some(Step::Pass(header as u64 + segments.iter().copied().map(u64::from).sum::<u64>()))
    }
}

/// DIF sequences of 150 blocks of 80 bytes (IEC 61834-2).
#[derive(Default)]
pub(super) struct Dv {
    has_second_channel: bool,
    /// Whether the latest sequence is the last of a frame.
    ends_frame: bool,
}

impl Syntax for Dv {
    fn step(&mut self, _: u64, head: &[u8], _: &mut Stated) -> Option<Step> {
        const SEQUENCE: u64 = 150 * 80;
        let Some(second_block) = head.get(80) else { return Some(Step::Show(81)) };
        let (is_second_channel, sequences) = (head[1] & 0x08 != 0, if head[3] & 0x80 != 0 { 12 } else { 10 });
        self.has_second_channel |= is_second_channel;
        self.ends_frame = head[1] >> 4 == sequences - 1 && is_second_channel == self.has_second_channel;
        // The top bits of a block give its kind: a header, and then subcode.
        let is_whole = (head[0] >> 5, second_block >> 5) == (0, 1);
        Some(if is_whole { Step::Pass(SEQUENCE) } else { Step::Gap { len: SEQUENCE, stream_id: None } })
    }

    fn is_cut_short(&self, next: u64, len: u64) -> bool {
        next != len || !self.ends_frame
    }
}

/// Images and extensions, whose data is a run of short pieces.
#[derive(Default)]
pub(super) struct Gif {
    is_in_data: bool,
}

impl Syntax for Gif {
    fn step(&mut self, position: u64, head: &[u8], _: &mut Stated) -> Option<Step> {
        let palette = |flags: &u8| if flags & 0x80 != 0 { 6 << (flags & 7) } else { 0 };
        let (len, is_in_data) = match head[0] {
            _ if position == 0 => (13 + palette(head.get(10)?), false),
            len if self.is_in_data => (1 + u64::from(len), len > 0),
            b'!' => (2, true),
            b',' => (11 + palette(head.get(9)?), true),
            b';' => return Some(Step::End),
            _ => return Some(Step::Broken),
        };
        self.is_in_data = is_in_data;
        Some(Step::Pass(len))
    }

    fn is_cut_short(&self, next: u64, len: u64) -> bool {
        next != len || self.is_in_data
    }
}
