//! The chunks of an AVI file, with the further RIFF lists of OpenDML.

use super::syntax::{Chunks, Stated, Step, Syntax, little_endian};

#[derive(Default)]
pub(super) struct Avi {
    /// Where the current RIFF list ends; `None` in a file that was written live.
    end: Option<u64>,
    /// Whether the latest chunk had an odd length. The byte that pads it is missing from some files.
    is_padded: bool,
}

impl Syntax for Avi {
    fn step(&mut self, position: u64, head: &[u8], stated: &mut Stated) -> Option<Step> {
        let is_name = |name: &[u8]| name.iter().take(4).all(|byte| (b' '..=b'~').contains(byte));
        if self.end.is_some_and(|end| position >= end) && !head.starts_with(b"RIFF") {
            // Writers that round to sectors leave zeros before the next list.
            return Some(if head[0] == 0 && self.is_padded { self.pass_padding() } else { Step::End });
        }
        // The padding is what brings a chunk to an even position.
        if self.is_padded && (head[0] == 0 || head.get(1..3).is_some_and(names_chunk) || !names_chunk(head)) {
            return Some(self.pass_padding());
        }
        self.is_padded = false;
        let (name, len) = (head.first_chunk::<4>()?, little_endian(head, 4, 4)?);
        match name {
            b"RIFF" => self.end = (1..u64::from(u32::MAX)).contains(&len).then_some(position + 8 + len),
            b"strh" => {
                let length = if self.end.is_some() { little_endian(head, 8 + 32, 4)? } else { 0 };
                stated.chunks.push(Chunks { stated: length, ..Chunks::default() });
            }
            _ if !is_name(name) => return Some(Step::Broken),
            // A change of palette, and a piece of the index.
            [_, _, b'p', b'c'] | [_, _, b'i', b'x'] => {}
            [tens @ b'0'..=b'9', ones @ b'0'..=b'9', ..] => {
                // A recorder's chunks for timecode and the like may have no stream.
                if let Some(chunks) = stated.chunks.get_mut(usize::from((tens - b'0') * 10 + ones - b'0')) {
                    (chunks.found, chunks.bytes) = (chunks.found + 1, chunks.bytes + len);
                } else if matches!(&name[2..], b"dc" | b"db" | b"wb") {
                    return Some(Step::Broken);
                }
            }
            _ => {}
        }
        // Other lists, such as those of tags, are often malformed and hold nothing that is counted.
        let holds_chunks = |kind: &[u8]| matches!(kind, b"hdrl" | b"strl" | b"movi" | b"rec ");
        if name == b"RIFF" || name == b"LIST" && holds_chunks(head.get(8..12)?) {
            return Some(Step::Pass(12));
        }
        self.is_padded = len % 2 == 1;
        Some(Step::Pass(8 + len))
    }

    fn is_cut_short(&self, next: u64, len: u64) -> bool {
        next != len || self.end.is_some_and(|end| end > len + u64::from(self.is_padded))
    }
}

impl Avi {
    fn pass_padding(&mut self) -> Step {
        self.is_padded = false;
        Step::Pass(1)
    }
}

/// Whether these bytes begin as the chunks among the frames do.
fn names_chunk(name: &[u8]) -> bool {
    matches!(
        name,
        [b'0'..=b'9', b'0'..=b'9', ..] | [b'i', b'x' | b'd', ..] | [b'L', b'I', ..] | [b'J', b'U', ..]
    )
}
