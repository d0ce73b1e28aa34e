//! The JPEG 2000 files of a sequence, which share one decoder so that a GPU gets many at once.

use std::{collections::VecDeque, path::PathBuf};

use bytes::Bytes;
use ffmpeg_next::Packet;

use super::fault::Fault;
use crate::{
    picture::FieldOrder,
    source::{
        error::{Error, Result},
        ffi::Memory,
        options::Options,
        pictures::{
            interface::{Picture, PictureDecoder, Received},
            jpeg2000::Jpeg2000Decoder,
        },
    },
};

/// A file that has been read: one of JPEG 2000, or one whose outcome `T` is known already.
pub(super) enum Read<T> {
    /// With the way in which it differs from its manifest, if it does.
    Coded(PathBuf, Bytes, Option<String>),
    Done(T),
}

pub(super) struct Jpeg2000Files<T> {
    decoder: Jpeg2000Decoder,
    /// The files in the decoder.
    paths: VecDeque<(PathBuf, Option<String>)>,
    /// What follows them: an outcome, or `None` for the end. No file is read beyond it.
    after: Option<Option<T>>,
}

impl<T> Jpeg2000Files<T> {
    pub fn new(options: &Options, memory: &Memory) -> Self {
        let decoder = Jpeg2000Decoder::new(None, FieldOrder::TopFirst, options, memory);
        Self { decoder, paths: VecDeque::new(), after: None }
    }

    /// The outcome of the next file. `outcome` makes one from a picture and its damage.
    pub fn next(
        &mut self,
        mut read: impl FnMut() -> Result<Option<Read<T>>>,
        outcome: impl Fn(Option<Picture>, Option<String>) -> T,
    ) -> Result<Option<T>> {
        loop {
            if let Some(after) = self.after.take_if(|_| self.paths.is_empty()) {
                self.decoder.restart();
                return Ok(after);
            }
            let (picture, damage) = match self.decoder.receive()? {
                Received::Picture(decoded) => (Some(decoded.picture), decoded.damage),
                Received::Lost(cause) => (None, Some(cause)),
                Received::End => return Err(Error::ThreadStopped),
                Received::NeedsInput => {
                    self.take(read()?)?;
                    continue;
                }
            };
            let (path, mismatch) = self.paths.pop_front().unwrap_or_default();
            let damage = damage.map(|cause| Fault::Damaged(cause).in_file(&path)).transpose()?;
            return Ok(Some(outcome(picture, mismatch.or(damage))));
        }
    }

    fn take(&mut self, read: Option<Read<T>>) -> Result<()> {
        self.after = Some(match read {
            Some(Read::Coded(path, bytes, mismatch)) => {
                self.paths.push_back((path, mismatch));
                return self.decoder.send_bytes(&bytes, &Packet::empty(), None);
            }
            Some(Read::Done(outcome)) => Some(outcome),
            None => None,
        });
        self.decoder.send(None)
    }
}
