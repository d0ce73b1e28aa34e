//! A movie's two boxes: the list of checksums at its end, and a pointer to that before its samples.
//!
//! Either leads to the list, so no damage in one place can make the movie look as if it had none.

use std::{collections::HashMap, fs::File, io, os::unix::fs::FileExt, path::Path};

use bytes::Buf;
use crossbeam_channel::{Receiver, Sender, unbounded};

use super::{Cause, Checksums, Content, Damage, Extent, checksum, checksum_of};
use crate::container::boxes::Boxes;

/// The UUID 6d0f7c52-93ab-4e1d-8c47-b2e5a9d3f016.
const ID: [u8; 16] = 0x6d0f7c52_93ab_4e1d_8c47_b2e5a9d3f016_u128.to_be_bytes();
/// The pointer follows the file type box, and so lies within this many bytes.
const HEAD: u64 = 128;
/// The list ends with its own length, the UUID and its own checksum.
const TAIL: u64 = 4 + 16 + 4;
/// Before the entries are the box's header, the UUID, a version with flags, and their count.
const BEFORE_ENTRIES: usize = 8 + 16 + 4 + 4;
/// The flag of a frame's entry whose value is the checksum of its samples.
const HAS_SAMPLE_CHECKSUM: u8 = 1;

/// What a stretch holds, with the code that the list has for it.
#[derive(Clone, Copy)]
pub(crate) enum Stretch {
    Header,
    Frame {
        sample_checksum: Option<u32>,
    },
    /// The track counts from 0.
    Sound {
        track: usize,
        samples: u32,
    },
    Other,
    Index,
}

/// A stretch's place among all of them, and its checksum.
type Placed = (usize, u32);

/// The checksums of a movie that is being written.
pub(crate) struct Recorder {
    /// Every stretch so far with its length, in the file's order.
    stretches: Vec<(Stretch, u64)>,
    /// They come from the writing threads in any order.
    checksums: (Sender<Placed>, Receiver<Placed>),
    origin: String,
}

/// The duty to give one stretch its checksum.
pub(crate) struct Slot(usize, Sender<Placed>);

impl Slot {
    pub fn fill(self, checksum: u32) {
        // Nobody listens once the movie has been given up.
        _ = self.1.send((self.0, checksum));
    }
}

impl Recorder {
    pub fn new(origin: String) -> Self {
        Self { stretches: Vec::new(), checksums: unbounded(), origin }
    }

    /// Notes the next `len` bytes of the file.
    pub fn add(&mut self, stretch: Stretch, len: u64) -> Slot {
        self.stretches.push((stretch, len));
        Slot(self.stretches.len() - 1, self.checksums.0.clone())
    }

    /// The box that says where the list begins.
    pub fn pointer(list_offset: u64) -> Vec<u8> {
        Boxes::build(|b| _ = b.add(b"free", |b| _ = b.bytes(&ID).u64(list_offset)))
    }

    /// The list, as a box of this kind. Every slot must have been filled.
    pub fn list(self, kind: &[u8; 4]) -> Vec<u8> {
        let mut checksums = vec![0; self.stretches.len()];
        self.checksums.1.try_iter().for_each(|(place, checksum)| checksums[place] = checksum);
        let mut list = Boxes::build(|b| {
            b.add(kind, |b| {
                b.bytes(&ID).u32(0).u32(checksums.len() as u32);
                for (&(stretch, len), checksum) in self.stretches.iter().zip(checksums) {
                    let (code, flags, track, value) = match stretch {
                        Stretch::Header => (b'H', 0, 0, 0),
                        Stretch::Frame { sample_checksum: None } => (b'F', 0, 0, 0),
                        Stretch::Frame { sample_checksum: Some(sum) } => (b'F', HAS_SAMPLE_CHECKSUM, 0, sum),
                        Stretch::Sound { track, samples } => (b'S', 0, track as u16 + 1, samples),
                        Stretch::Other => (b'O', 0, 0, 0),
                        Stretch::Index => (b'I', 0, 0, 0),
                    };
                    b.bytes(&[code, flags]).u16(track).u64(len).u32(checksum).u32(value);
                }
                b.u32(self.origin.len() as u32).bytes(self.origin.as_bytes()).zeros(TAIL as usize);
            });
        });
        let len = list.len();
        list.truncate(len - TAIL as usize);
        list.extend((len as u32).to_be_bytes().into_iter().chain(ID));
        list.extend(checksum(&[&list]).to_be_bytes());
        list
    }
}

impl Checksums {
    /// The checksums of a movie; `None` if it was written with none, or is no movie.
    pub fn of_movie(path: &Path) -> io::Result<Option<Self>> {
        // Opening a FIFO would wait for a writer.
        if !path.metadata()?.is_file() {
            return Ok(None);
        }
        let file = File::open(path)?;
        let len = file.metadata()?.len();
        let (head, tail) =
            (read(&file, 0, len.min(HEAD))?, read(&file, len.saturating_sub(TAIL), len.min(TAIL))?);
        let by_head = head.windows(ID.len() + 8).find(|pointer| pointer.starts_with(&ID));
        let by_head = by_head.map(|pointer| (&pointer[ID.len()..]).get_u64());
        let by_tail =
            (tail.get(4..20) == Some(&ID)).then(|| len.saturating_sub((&tail[..]).get_u32().into()));
        let found = [by_head, by_tail].into_iter().flatten().find_map(|offset| {
            let list = read_list(&file, offset, len)?;
            Some((offset..offset + list.len() as u64, Self::parse(&list)?))
        });
        let Some((place, mut checksums)) = found else {
            let cause =
                if by_head.is_some_and(|offset| offset >= len) { Cause::Missing } else { Cause::Changed };
            let flaws = vec![Damage::new(Content::Checksums, cause)];
            return Ok((by_head.or(by_tail).is_some()).then(|| Self { flaws, ..Self::default() }));
        };
        let added =
            [(Content::Index, checksums.covered_len()..place.start), (Content::Surplus, place.end..len)];
        checksums.flaws.extend(added.into_iter().filter(|(_, bytes)| !bytes.is_empty()).map(
            |(content, bytes)| {
                let cause = if content == Content::Surplus { Cause::Added } else { Cause::Changed };
                Damage { bytes: Some(bytes), ..Damage::new(content, cause) }
            },
        ));
        Ok(Some(Self { files: vec![path.into()], ..checksums }))
    }

    /// The bytes of a movie before its list of checksums; 0 if that is damaged.
    pub(crate) fn covered_len(&self) -> u64 {
        self.extents.last().and_then(|extent| extent.bytes.as_ref()).map_or(0, |bytes| bytes.end)
    }

    fn parse(list: &[u8]) -> Option<Self> {
        let mut body = list.get(BEFORE_ENTRIES - 4..)?;
        let (mut checksums, mut sound_samples) = (Self::default(), HashMap::new());
        for _ in 0..body.try_get_u32().ok()? {
            let mut entry = body.split_off(..20)?;
            let (code, flags, track) = (entry.get_u8(), entry.get_u8(), usize::from(entry.get_u16()));
            let (len, checksum, value) = (entry.get_u64(), entry.get_u32(), entry.get_u32());
            let content = match code {
                b'H' => Content::Header,
                b'F' => {
                    checksums.frames.push(Some(checksums.extents.len()));
                    Content::Frame { frame: checksums.frames.len() as u64 - 1 }
                }
                b'S' => {
                    let end: &mut u64 = sound_samples.entry(track).or_default();
                    *end += u64::from(value);
                    Content::Sound { track, samples: Some(*end - u64::from(value)..*end) }
                }
                b'I' => Content::Index,
                _ => Content::Other,
            };
            let start = checksums.covered_len();
            let sample_checksum = (code == b'F' && flags & HAS_SAMPLE_CHECKSUM != 0).then_some(value);
            let bytes = Some(start..start.checked_add(len)?);
            checksums.push(Extent { content, file: 0, bytes, checksum, sample_checksum });
        }
        let origin_len = body.try_get_u32().ok()? as usize;
        checksums.origin = String::from_utf8_lossy(body.get(..origin_len)?).into();
        Some(checksums)
    }
}

/// The list at `offset` in a file of `file_len` bytes, if it is there and matches its own checksum.
fn read_list(file: &File, offset: u64, file_len: u64) -> Option<Vec<u8>> {
    let head = read(file, offset, BEFORE_ENTRIES as u64).ok().filter(|head| head[8..24] == ID)?;
    let len = u64::from((&head[..]).get_u32());
    let end = Some(offset + len).filter(|&end| len >= TAIL && end <= file_len)?;
    // A damaged length takes no memory, since the checksum comes first.
    let is_intact = read(file, end - 4, 4).ok()? == checksum_of(file, offset..end - 4).ok()?.to_be_bytes();
    read(file, offset, if is_intact { len } else { return None }).ok()
}

fn read(file: &File, offset: u64, len: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; len as usize];
    file.read_exact_at(&mut bytes, offset).map(|()| bytes)
}
