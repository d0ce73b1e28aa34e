//! Parts of a job: ordinary movies with a box after their index that says how to join them.

use std::{fmt, fs::File, os::unix::fs::FileExt, path::Path, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{
    container::{
        boxes::Boxes,
        error::{Error, Result},
        fixity::{Checksums, Scope},
        read::read_at,
    },
    picture::Description,
};

/// The last bytes of a part but for its checksums, after its manifest and the manifest's length.
const MARK: &[u8; 8] = b"mj2 part";

/// The `index`th of `count` stretches of a job, from 1: `I/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    pub(crate) index: u32,
    pub(crate) count: u32,
}

impl FromStr for Part {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let numbers =
            text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let part = numbers.map(|(index, count)| Self { index, count });
        part.filter(|part| (1..=part.count).contains(&part.index))
            .ok_or_else(|| "expected a part from 1/N to N/N, such as 2/8".into())
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// What a part is a part of, and where it belongs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Label {
    pub part: Part,
    /// Digests of the input, and of all else that shapes the output.
    pub source: String,
    pub settings: String,
    pub strict: bool,
    /// When the first frame begins: in ticks, and in each sound track's samples.
    pub start: i64,
    pub sound_origins: Vec<i64>,
}

/// A stretch of the file.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Piece {
    /// Offset, size and duration.
    Frame(u64, u64, u32),
    /// Offset, size and track. The samples are big-endian.
    Sound(u64, u64, usize),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub label: Label,
    pub description: Description,
    pub icc_profile: Option<Vec<u8>>,
    /// When each sound track begins, in samples after the first frame.
    pub sound_starts: Vec<Option<i64>>,
    pub pieces: Vec<Piece>,
    /// Those of the part that this was read from.
    #[serde(skip)]
    pub checksums: Option<Checksums>,
}

impl Manifest {
    /// A `free` box, which every reader passes over.
    pub fn to_box(&self) -> Vec<u8> {
        let mut body = serde_json::json!(self).to_string().into_bytes();
        body.extend((body.len() as u64).to_be_bytes().into_iter().chain(*MARK));
        Boxes::build(|b| _ = b.leaf(b"free", &body))
    }

    /// Checks all of a part against its checksums, but for its frames and sound.
    pub fn read(path: &Path) -> Result<Self> {
        let unreadable = |cause| Error::UnreadablePart { path: path.into(), cause };
        let (file, checksums) =
            (File::open(path).map_err(unreadable)?, Checksums::of_movie(path).map_err(unreadable)?);
        if let Some(damage) =
            checksums.iter().flat_map(|sums| sums.find_damage(Scope::AllButFramesAndSound, drop)).next()
        {
            return Err(Error::DamagedPart { path: path.into(), damage: damage.into() });
        }
        let len =
            checksums.as_ref().map_or(file.metadata().map_err(unreadable)?.len(), Checksums::covered_len);
        let read = || {
            let (end, mut tail) = (len.checked_sub(16)?, [[0; 8]; 2]);
            file.read_exact_at(tail.as_flattened_mut(), end).ok().filter(|()| tail[1] == *MARK)?;
            let start = end.checked_sub(u64::from_be_bytes(tail[0]))?;
            let text = read_at(&mut &file, start, end - start).ok()?;
            let mut manifest: Self = serde_json::from_slice(&text).ok()?;
            manifest.description.video.icc_profile = manifest.icc_profile.take();
            let tracks = manifest.description.audio.len();
            let is_inside = |piece: &Piece| match *piece {
                Piece::Frame(offset, size, _) => offset.saturating_add(size) <= start,
                Piece::Sound(offset, size, track) => offset.saturating_add(size) <= start && track < tracks,
            };
            let is_whole = [manifest.sound_starts.len(), manifest.label.sound_origins.len()] == [tracks; 2];
            (is_whole && manifest.pieces.iter().all(is_inside)).then_some(manifest)
        };
        read().map(|manifest| Self { checksums, ..manifest }).ok_or_else(|| Error::NotPart(path.into()))
    }
}
