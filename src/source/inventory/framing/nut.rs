//! The packets and frames of a NUT file.
//!
//! A frame's first byte picks a row of a table in the main header. The row says which fields follow, and
//! how they make up the frame's length.

use super::syntax::{Stated, Step, Syntax, show};

pub(super) const SIGNATURE: &[u8] = b"nut/multimedia container\0";
const MAIN_HEADER: &[u8] = b"NM\x7A\x56\x1F\x5F\x04\xAD";
const INDEX: &[u8] = b"NX\xDD\x67\x2F\x23\xE6\x4E";
/// The start codes of a stream header, a sync point and tags.
const OTHER_PACKETS: [&[u8]; 3] =
    [b"NS\x11\x40\x5B\xF2\xF9\xDB", b"NK\xE4\xAD\xEE\xCA\x45\x69", b"NI\xAB\x68\xB5\x96\xBA\x78"];

const HAS_TIMESTAMP: u64 = 8;
const HAS_STREAM: u64 = 16;
const HAS_SIZE: u64 = 32;
const HAS_CHECKSUM: u64 = 64;
const HAS_RESERVED: u64 = 128;
const HAS_ELISION: u64 = 1024;
const HAS_MATCH_TIME: u64 = 2048;
const HAS_FLAGS: u64 = 4096;
const INVALID: u64 = 8192;
/// A longer packet has a checksum after its length, and a longer frame is never elided.
const SHORT: u64 = 4096;

#[derive(Clone, Copy, Default)]
struct FrameCode {
    flags: u64,
    size_factor: u64,
    size_rest: u64,
    reserved_fields: u64,
    elision: u64,
}

#[derive(Default)]
pub(super) struct Nut {
    codes: Vec<FrameCode>,
    /// The lengths of the starts that frames may leave out because the main header holds them.
    elisions: Vec<u64>,
}

/// Reads a number of seven bits a byte.
fn number(bytes: &mut &[u8]) -> Option<u64> {
    let len = bytes.iter().position(|byte| byte & 0x80 == 0)? + 1;
    Some(bytes.split_off(..len)?.iter().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7F)))
}

fn pass_numbers(bytes: &mut &[u8], count: u64) -> Option<()> {
    (0..count).try_for_each(|_| number(bytes).map(drop))
}

impl Nut {
    /// `body` is without its checksum.
    fn read_main_header(mut body: &[u8]) -> Option<Self> {
        let body = &mut body;
        // A minor version from version 4 on, the count of streams and the distance between sync points.
        let passed = if number(body)? > 3 { 3 } else { 2 };
        pass_numbers(body, passed)?;
        let time_bases = number(body)?;
        pass_numbers(body, time_bases.checked_mul(2)?)?;
        let (mut codes, mut size_factor, mut elision) = (Vec::new(), 1, 0);
        while codes.len() < 256 {
            let (flags, count) = (number(body)?, number(body)?);
            let fields: Vec<_> = (0..count).map(|_| number(body)).collect::<Option<_>>()?;
            let field = |index: usize| fields.get(index).copied();
            (size_factor, elision) = (field(1).unwrap_or(size_factor), field(7).unwrap_or(elision));
            let (first_size, reserved_fields) = (field(3).unwrap_or(0), field(4).unwrap_or(0));
            for row in 0..field(5).or(size_factor.checked_sub(first_size))?.min(256) {
                // This byte begins a packet, and the rows go around it.
                codes.extend((codes.len() == usize::from(b'N')).then(FrameCode::default));
                let size_rest = first_size.checked_add(row)?;
                codes.push(FrameCode { flags, size_factor, size_rest, reserved_fields, elision });
            }
        }
        let mut elisions = vec![0];
        for _ in 0..number(body).unwrap_or(0) {
            let len = number(body)?;
            body.split_off(..len as usize)?;
            elisions.push(len);
        }
        Some(Self { codes, elisions })
    }

    fn frame(&self, head: &[u8]) -> Option<Step> {
        let (code, rest) = (self.codes.get(usize::from(head[0]))?, &mut &head[1..]);
        let flags = code.flags ^ if code.flags & HAS_FLAGS != 0 { number(rest)? } else { 0 };
        if flags & INVALID != 0 {
            return Some(Step::Broken);
        }
        let mut field = |flag, otherwise| if flags & flag != 0 { number(rest) } else { Some(otherwise) };
        field(HAS_STREAM, 0)?;
        field(HAS_TIMESTAMP, 0)?;
        let size = field(HAS_SIZE, 0)?.checked_mul(code.size_factor)?.checked_add(code.size_rest)?;
        field(HAS_MATCH_TIME, 0)?;
        let elided = *self.elisions.get(field(HAS_ELISION, code.elision)? as usize)?;
        let reserved_fields = field(HAS_RESERVED, code.reserved_fields)?;
        pass_numbers(rest, reserved_fields)?;
        let header = (head.len() - rest.len()) as u64 + if flags & HAS_CHECKSUM != 0 { 4 } else { 0 };
        Some(Step::Pass(size.checked_sub(if size > SHORT { 0 } else { elided })?.checked_add(header)?))
    }
}

impl Syntax for Nut {
    fn step(&mut self, position: u64, head: &[u8], _: &mut Stated) -> Option<Step> {
        if position == 0 {
            return Some(Step::Pass(SIGNATURE.len() as u64));
        }
        if head[0] != b'N' {
            return self.frame(head);
        }
        let (start_code, mut rest) = head.split_at_checked(8)?;
        let body = number(&mut rest)?;
        let header = head.len() - rest.len() + if body > SHORT { 4 } else { 0 };
        let len = body.checked_add(header as u64)?;
        match start_code {
            MAIN_HEADER if len > head.len() as u64 => return Some(show(len)),
            MAIN_HEADER => *self = Self::read_main_header(head.get(header..len as usize - 4)?)?,
            INDEX => {}
            _ if OTHER_PACKETS.contains(&start_code) => {}
            _ => return Some(Step::Broken),
        }
        Some(Step::Pass(len))
    }
}
