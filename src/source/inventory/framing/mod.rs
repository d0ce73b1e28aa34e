//! A second reading of the container, which looks only at how its bytes are divided up.
//!
//! Nearly every container is a chain of units that each state their length. FFmpeg's demuxers search for
//! the next unit where the chain breaks, or take the break for the end, and mostly say nothing. Following
//! the chain apart from them finds every hole and cut that touches a unit's header or length.

mod avi;
mod matroska;
mod movie;
mod mpeg;
mod nut;
mod simple;
mod syntax;

use std::{collections::VecDeque, fs::File, io, os::unix::fs::FileExt};

pub(crate) use self::syntax::Stated;
use self::syntax::{HEAD, Step, Syntax};
use crate::container::mxf::Mxf;

pub(crate) const CUT_SHORT: &str = "the file is cut short";

/// A place where the container is broken.
pub(crate) struct Break {
    /// In bytes from the start of the input.
    pub position: u64,
    /// The container's number for the one stream that it concerns; `None` for all.
    pub stream_id: Option<i32>,
    pub cause: String,
}

/// Follows the units of one input, which it is given in order.
#[derive(Default)]
pub(crate) struct Framing {
    /// `None` before the first bytes, and once there is nothing more to learn.
    syntax: Option<Box<dyn Syntax>>,
    has_begun: bool,
    /// FFmpeg's name for the format that the first bytes suggest, and for the one that it reads.
    suggested: &'static str,
    demuxer: Option<String>,
    /// Where the next unit begins.
    next: u64,
    /// How many bytes of that unit its syntax has asked to see, if more than [`HEAD`].
    wanted: usize,
    /// How far the input has been given.
    given: u64,
    /// The bytes from `next` to `given`.
    pending: Vec<u8>,
    pub breaks: VecDeque<Break>,
    pub stated: Stated,
}

impl Framing {
    /// Names FFmpeg's demuxer. Headerless video can begin like any container, and then nothing is followed.
    pub fn confirm(&mut self, demuxer: &str) {
        self.demuxer = Some(demuxer.into());
        if self.has_begun && !demuxer.split(',').any(|name| name == self.suggested) {
            *self = Self { has_begun: true, ..Self::default() };
        }
    }

    /// Whether there is nothing more to learn.
    pub fn is_over(&self) -> bool {
        self.has_begun && self.syntax.is_none()
    }

    /// Takes the next bytes of the input, or none at its end.
    pub fn push(&mut self, bytes: &[u8]) {
        /// Enough to find the packets of a transport stream that begins inside one.
        const TO_IDENTIFY: usize = 1024;
        if bytes.is_empty() {
            return self.finish();
        }
        let passed = self.next.saturating_sub(self.given).min(bytes.len() as u64) as usize;
        self.given += bytes.len() as u64;
        if !self.is_over() {
            self.pending.extend_from_slice(&bytes[passed..]);
            if self.has_begun || self.pending.len() >= TO_IDENTIFY {
                self.follow(false);
            }
        }
    }

    /// Follows a file's units up to `position`, and reads little more than their headers.
    pub fn read_up_to(&mut self, file: &File, len: u64, position: u64) -> io::Result<()> {
        let mut block = Vec::new();
        while !self.is_over() && self.next <= position && self.given < len {
            self.given = self.given.max(self.next.min(len));
            // One page holds a header, and several of the small units that transport streams have.
            block.resize((len - self.given).min(self.wanted.max(4096) as u64) as usize, 0);
            file.read_exact_at(&mut block, self.given)?;
            self.push(&block);
        }
        if self.given >= len || self.next >= len {
            self.given = len;
            self.finish();
        }
        Ok(())
    }

    fn finish(&mut self) {
        self.follow(true);
        if let Some(syntax) = self.syntax.take()
            && syntax.is_cut_short(self.next, self.given)
        {
            self.breaks.push_back(Break {
                position: self.given - 1,
                stream_id: None,
                cause: CUT_SHORT.into(),
            });
        }
    }

    fn follow(&mut self, is_at_end: bool) {
        /// Breaks wait only until the demuxer reaches them, and a few tell as much as many.
        const MOST_WAITING: usize = 1024;
        if !std::mem::replace(&mut self.has_begun, true) {
            if let Some((name, syntax)) = identify(&self.pending) {
                (self.suggested, self.syntax) = (name, Some(syntax));
            }
            if let Some(demuxer) = self.demuxer.take() {
                self.confirm(&demuxer);
            }
        }
        let start = self.next;
        while let Some(syntax) = &mut self.syntax
            && let Some(head) = self.pending.get((self.next - start) as usize..)
            && head.len() >= if is_at_end { 1 } else { self.wanted.max(HEAD) }
        {
            let position = self.next;
            let mut report = |stream_id, cause| {
                if self.breaks.len() < MOST_WAITING {
                    self.breaks.push_back(Break { position, stream_id, cause });
                }
            };
            let len = match syntax.step(position, head, &mut self.stated) {
                Some(Step::Pass(len)) => len,
                Some(Step::Gap { len, stream_id }) => {
                    report(stream_id, format!("data is missing at byte {position}"));
                    len
                }
                Some(Step::Show(len)) if len > head.len() => {
                    self.wanted = len;
                    break;
                }
                // The header itself is incomplete, which `finish` finds.
                None if head.len() < HEAD => break,
                None | Some(Step::Show(_) | Step::Broken) => {
                    report(None, format!("the container's structure is broken at byte {position}"));
                    self.syntax = None;
                    0
                }
                Some(Step::End) => {
                    self.syntax = None;
                    0
                }
            };
            (self.next, self.wanted) = (position.saturating_add(len), 0);
        }
        self.pending.drain(..((self.next - start) as usize).min(self.pending.len()));
        if self.syntax.is_none() {
            self.pending = Vec::new();
        }
    }
}

/// The syntax for an input that begins so, with FFmpeg's name for it.
fn identify(start: &[u8]) -> Option<(&'static str, Box<dyn Syntax>)> {
    Some(match start {
        [b'R', b'I', b'F', b'F', ..] => ("avi", Box::new(avi::Avi::default())),
        [0x1A, 0x45, 0xDF, 0xA3, ..] => ("matroska", Box::new(matroska::Matroska::default())),
        [0, 0, 1, 0xBA, ..] => ("mpeg", Box::new(mpeg::ProgramStream::default())),
        [0x1F, 0x07, 0, ..] => ("dv", Box::new(simple::Dv::default())),
        [b'F', b'L', b'V', 1, ..] => ("flv", Box::new(simple::Flv::default())),
        [b'O', b'g', b'g', b'S', ..] => ("ogg", Box::new(simple::Ogg)),
        [b'G', b'I', b'F', b'8', ..] => ("gif", Box::new(simple::Gif::default())),
        _ if start.starts_with(nut::SIGNATURE) => ("nut", Box::new(nut::Nut::default())),
        _ if Mxf::has_signature(start) => ("mxf", Box::new(simple::Mxf::default())),
        _ if start.starts_with(simple::ASF_HEADER) => ("asf", Box::new(simple::Asf::default())),
        _ if movie::begins(start) => ("mov", Box::new(movie::Movie::default())),
        _ => ("mpegts", Box::new(mpeg::TransportStream::find(start)?)),
    })
}
