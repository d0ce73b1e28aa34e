//! The images in one file or pipe of a format that has a reader here.

use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader, Read, Seek},
};

use super::{
    dpx::{self, header::GENERIC_LEN},
    fault::{Result, damaged},
    pnm,
    still::{Reading, Still},
    store::{Store, StoreReader},
    tiff::{self, page::Page},
};
use crate::source::{ffi::Opened, pictures::tags::PictureTags};

/// The bytes that tell a format.
pub(super) const SIGNATURE_LEN: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Dpx,
    Pnm,
    Tiff,
}

impl Kind {
    pub fn of(head: &[u8]) -> Option<Self> {
        let kinds = [
            (dpx::has_signature(head), Self::Dpx),
            (pnm::has_signature(head), Self::Pnm),
            (tiff::has_signature(head), Self::Tiff),
        ];
        kinds.into_iter().find_map(|(matches, kind)| matches.then_some(kind))
    }

    pub(super) fn of_file(store: &Store) -> Result<Option<Self>> {
        Ok(Self::of(&store.head(SIGNATURE_LEN)?).filter(|&kind| kind != Self::Tiff || !tiff::is_dng(store)))
    }
}

/// An image that has been found, and whose samples have not been touched.
pub(super) enum Image {
    Uncompressed(Box<Still>),
    Tiff(Page),
    /// A whole file of a format that FFmpeg decodes.
    Other(Store),
}

/// The bytes of a file or a pipe, in their order.
enum Feed {
    File(Store, BufReader<StoreReader>),
    Pipe(BufReader<Opened>),
}

impl Feed {
    fn reader(&mut self) -> &mut dyn BufRead {
        match self {
            Self::File(_, reader) => reader,
            Self::Pipe(reader) => reader,
        }
    }

    /// Adds to `bytes` until there are `len`, or the input ends. They grow only as data arrives.
    fn read_up_to(&mut self, bytes: &mut Vec<u8>, len: u64) -> io::Result<()> {
        self.reader().take(len.saturating_sub(bytes.len() as u64)).read_to_end(bytes).map(drop)
    }

    /// Passes over what a file may be filled up with after an image, to a whole number of blocks.
    fn skip_filler(&mut self, is_filler: impl Fn(u8) -> bool) -> io::Result<()> {
        let reader = self.reader();
        while let count @ 1.. = reader.fill_buf()?.iter().take_while(|&&byte| is_filler(byte)).count() {
            reader.consume(count);
        }
        Ok(())
    }

    /// The rest of a file, beginning `back` bytes before the next one.
    fn rest(&mut self, back: usize) -> io::Result<Option<Store>> {
        let Self::File(store, reader) = self else { return Ok(None) };
        Ok(Some(store.after(reader.stream_position()? - back as u64)))
    }

    /// Moves past `len` bytes, of which `read` have just been read, and gives a store that begins with them.
    fn take(&mut self, mut read: Vec<u8>, len: u64) -> io::Result<Store> {
        match (self.rest(read.len())?, self) {
            (Some(rest), Self::File(_, reader)) => {
                reader.seek_relative(len.min(rest.len()) as i64 - read.len() as i64).map(|()| rest)
            }
            (_, pipe) => pipe.read_up_to(&mut read, len).map(|()| Store::Memory(read.into())),
        }
    }
}

/// Gives the images in their order, and nothing after a fault.
pub(super) struct Images {
    kind: Kind,
    feed: Feed,
    reading: Reading,
    found: VecDeque<Result<Image>>,
    /// The bytes of the latest DPX image.
    latest_len: u64,
    ended: bool,
}

impl Images {
    pub fn in_file(kind: Kind, store: Store, reading: &Reading) -> Self {
        /// Enough for a whole header, since most of the samples after it are not read this way.
        const BUFFER: usize = 2048;
        let reader = BufReader::with_capacity(BUFFER, store.reader());
        Self::new(kind, Feed::File(store, reader), reading)
    }

    pub fn in_pipe(kind: Kind, mut pipe: Opened, reading: &Reading) -> io::Result<Self> {
        if kind != Kind::Tiff {
            return Ok(Self::new(kind, Feed::Pipe(BufReader::new(pipe)), reading));
        }
        // The parts of a TIFF file may lie in any order, and a stack may be larger than memory.
        let mut copy = tempfile::tempfile()?;
        let len = io::copy(&mut pipe, &mut copy)?;
        Ok(Self::in_file(kind, Store::of_file(copy, len), reading))
    }

    fn new(kind: Kind, feed: Feed, reading: &Reading) -> Self {
        Self { kind, feed, reading: reading.clone(), found: VecDeque::new(), latest_len: 0, ended: false }
    }

    pub fn is_file(&self) -> bool {
        matches!(self.feed, Feed::File(..))
    }

    fn next_pnm(&mut self) -> Result<Option<Still>> {
        self.feed.skip_filler(|byte| byte == 0 || byte.is_ascii_whitespace())?;
        let from = &mut self.feed.reader();
        if !pnm::skip_space(from)? {
            return Ok(None);
        }
        let header = pnm::Header::read(from)?;
        self.reading.admit_size(header.format.width, header.format.height)?;
        let store = if header.is_text() {
            header.read_text(from)?
        } else {
            self.feed.take(Vec::new(), header.data_len())?
        };
        Ok(Some(Still {
            store,
            raster: header.raster(),
            tags: PictureTags::default(),
            notes: header.note().into_iter().collect(),
        }))
    }

    fn next_dpx(&mut self) -> Result<Option<Still>> {
        self.feed.skip_filler(|byte| matches!(byte, 0 | 0xFF))?;
        let mut head = Vec::new();
        self.feed.read_up_to(&mut head, GENERIC_LEN as u64)?;
        if !dpx::has_signature(&head) {
            let rest =
                head.len() as u64 + io::copy(&mut self.feed.reader().take(self.latest_len), &mut io::sink())?;
            return if rest < self.latest_len {
                Ok(None)
            } else {
                Err(damaged!("what follows an image is not another"))
            };
        }
        let headers_len = dpx::header::Header::new(&head)?.len();
        self.feed.read_up_to(&mut head, headers_len as u64)?;
        let header = dpx::header::Header::new(&head)?;
        let (width, height) = dpx::size(&header);
        self.reading.admit_size(width, height)?;
        let stated = header.file_size();
        let len = match (self.feed.rest(head.len())?, stated) {
            (Some(rest), Some(stated)) if dpx::has_signature(&rest.after(stated).head(4)?) => stated,
            (Some(rest), _) => rest.len(),
            (None, _) => stated.unwrap_or(u64::MAX),
        };
        let raster = dpx::raster(&header, len)?;
        let (tags, notes) = dpx::tags::tags(&header, &raster.format);
        self.latest_len = raster.extent().end.max(stated.unwrap_or(0));
        Ok(Some(Still { store: self.feed.take(head, self.latest_len)?, raster, tags, notes }))
    }

    /// Finds all pages of a file, and says whether another whole file follows it.
    fn list_tiff(&mut self) -> Result<bool> {
        let store = self.feed.rest(0)?.expect("piped TIFF is copied to a file");
        let mut pages = Vec::new();
        let end = tiff::list(&store, &mut pages);
        self.found.extend(pages.into_iter().map(|page| Ok(Image::Tiff(page))));
        let end = end?;
        self.feed.take(Vec::new(), end)?;
        Ok(tiff::has_signature(&store.after(end).head(4)?))
    }

    /// Adds to those that are found, and says whether there may be more.
    fn find(&mut self) -> Result<bool> {
        let still = match self.kind {
            Kind::Dpx => self.next_dpx()?,
            Kind::Pnm => self.next_pnm()?,
            Kind::Tiff => return self.list_tiff(),
        };
        self.found.extend(still.map(|still| Ok(Image::Uncompressed(Box::new(still)))));
        Ok(!self.found.is_empty())
    }
}

impl Iterator for Images {
    type Item = Result<Image>;

    fn next(&mut self) -> Option<Result<Image>> {
        if self.found.is_empty() && !self.ended {
            let more = self.find();
            self.ended = !matches!(more, Ok(true));
            self.found.extend(more.err().map(Err));
        }
        self.found.pop_front()
    }
}
