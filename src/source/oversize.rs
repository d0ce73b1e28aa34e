//! Headerless and Y4M files whose pictures are larger than FFmpeg will handle.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, Write},
    path::Path,
};

use super::{
    demux,
    error::{Error, Result},
    ffi::{Descriptor, Memory},
    media_file::MediaFile,
    options::{Options, RawVideo},
    pictures::{
        interface::{Content, Picture, TimedPicture},
        pixels::{Pixels, Storage},
        samples::{Samples, check_depth},
        tags::PictureTags,
    },
    reader::{Event, Header, Reader},
};
use crate::{
    Size,
    picture::{Format, Frame, Layout},
};

/// The side of the picture that FFmpeg is shown instead.
const SMALL: u32 = 16;
const LONGEST_LINE: u64 = 1024;

pub(super) struct Oversize {
    file: BufReader<File>,
    len: u64,
    is_y4m: bool,
    tags: PictureTags,
    format: Format,
    layout: Layout,
    frame_bytes: usize,
    skip: u64,
    next: u64,
    ended: bool,
}

impl Oversize {
    /// `None` for any other input.
    pub fn open(path: &Path, options: &Options, memory: &Memory) -> Result<Option<(Self, Header)>> {
        let is_plain = path != Path::new("-") && path.is_file() && !options.is_filtered();
        let Some(file) = is_plain.then(|| File::open(path).ok()).flatten() else { return Ok(None) };
        let (len, mut file) = (file.metadata().map_err(Error::unreadable)?.len(), BufReader::new(file));
        let line = if options.raw.is_some() {
            String::new()
        } else {
            read_line(&mut file).map_err(Error::unreadable)?
        };
        let field = |letter| {
            line.strip_prefix("YUV4MPEG2 ")?
                .split_whitespace()
                .find_map(|field| field.strip_prefix(letter)?.parse().ok())
        };
        let size =
            options.raw.as_ref().map(|raw| (raw.size.width, raw.size.height)).or(field('W').zip(field('H')));
        let is_too_large = |&(width, height): &(u32, u32)| {
            (u64::from(width) + 128).saturating_mul(u64::from(height) + 128) >= 1 << 28
        };
        let Some((width, height)) = size.filter(is_too_large) else { return Ok(None) };

        let (tags, mut header) = open_small(&line, options, memory)?;
        let descriptor = Descriptor::new(header.container.facts.format).ok_or(Error::NoFrames)?;
        let Pixels { format, storage: Storage::Direct(layout), .. } = Pixels::new(descriptor, width, height)?
        else {
            return Ok(None);
        };
        if options.raw.as_ref().is_some_and(|raw| raw.pix_fmt == "v210") {
            return Ok(None);
        }
        let frame_bytes = layout.unpadded(&format)?.iter().map(|size| size.row_bytes * size.rows).sum();
        (header.frames, header.files) = (Some(len / frame_bytes as u64), vec![path.into()]);
        let (is_y4m, skip) = (options.raw.is_none(), options.frames.start);
        let reader =
            Self { file, len, is_y4m, tags, format, layout, frame_bytes, skip, next: 0, ended: false };
        Ok(Some((reader, header)))
    }

    /// The next frame's bytes, which are empty for one that is passed over; `None` if it is not whole.
    fn read_frame(&mut self) -> io::Result<Option<Vec<u8>>> {
        let is_marked = !self.is_y4m || read_line(&mut self.file)?.starts_with("FRAME");
        if !is_marked || self.file.stream_position()? + self.frame_bytes as u64 > self.len {
            return Ok(None);
        }
        if self.next < self.skip {
            return self.file.seek_relative(self.frame_bytes as i64).map(|()| Some(Vec::new()));
        }
        let mut bytes =
            bytemuck::try_zeroed_vec(self.frame_bytes).map_err(|()| io::ErrorKind::OutOfMemory)?;
        self.file.read_exact(&mut bytes).map(|()| Some(bytes))
    }
}

impl Reader for Oversize {
    fn next(&mut self) -> Result<Option<Event>> {
        if self.ended || self.file.fill_buf().map_err(Error::unreadable)?.is_empty() {
            return Ok(None);
        }
        let Some(bytes) = self.read_frame().map_err(Error::unreadable)? else {
            self.ended = true;
            return Ok(Some(Event::Damage("its data is cut short or corrupt".into())));
        };
        let mut picture = None;
        if !bytes.is_empty() {
            let (format, layout) = (self.format, self.layout.clone());
            check_depth(&bytes, &format, &layout)?;
            let samples = Samples { frame: Frame::from_bytes(bytes, &format, &layout)?, format, layout };
            picture = Some(Picture { content: Content::Samples(samples), tags: self.tags.clone() });
        }
        self.next += 1;
        Ok(Some(Event::Picture(TimedPicture { picture, pts: self.next as i64 - 1, duration: Some(1) })))
    }

    fn stop_pictures(&mut self) {
        self.ended = true;
    }
}

/// Lets FFmpeg read the format, the rate and the tags from a small file that is otherwise the same.
fn open_small(y4m_header: &str, options: &Options, memory: &Memory) -> Result<(PictureTags, Header)> {
    let shrink = |field: &str| match field.chars().next() {
        Some(letter @ ('W' | 'H')) => format!("{letter}{SMALL}"),
        _ => field.into(),
    };
    let mut bytes = y4m_header.split_whitespace().map(shrink).collect::<Vec<_>>().join(" ").into_bytes();
    bytes.extend(if options.raw.is_none() { &b"\nFRAME\n"[..] } else { b"" });
    bytes.resize(bytes.len() + (SMALL * SMALL * 16) as usize, 0);
    let mut small = tempfile::NamedTempFile::new().map_err(Error::unreadable)?;
    small.write_all(&bytes).map_err(Error::unreadable)?;
    let raw = options.raw.clone().map(|raw| RawVideo { size: Size { width: SMALL, height: SMALL }, ..raw });
    let options = Options { raw, frames: Default::default(), threads: Some(1), ..options.clone() };
    let (mut reader, header) =
        MediaFile::open(demux::open(small.path(), &options)?, small.path(), &options, memory, None)?;
    match reader.next()? {
        Some(Event::Picture(TimedPicture { picture: Some(picture), .. })) => Ok((picture.tags, header)),
        _ => Err(Error::NoFrames),
    }
}

fn read_line(file: &mut BufReader<File>) -> io::Result<String> {
    let mut line = Vec::new();
    file.take(LONGEST_LINE).read_until(b'\n', &mut line)?;
    Ok(String::from_utf8_lossy(&line).into())
}
