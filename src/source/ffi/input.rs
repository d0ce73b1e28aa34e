//! A demuxer over a file that is already open, so that its name is never taken for an address.

use std::{
    ffi::{CStr, CString, c_int, c_void},
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    ptr,
    sync::Arc,
};

use ffmpeg_next::{Dictionary, Error, Packet, ffi::*, format::context::Input};

use super::{
    DeferredPacket, LogCapture,
    fields::keeping_colour_tags,
    reread::{Held, Reread},
};

/// Reads of this size and more can be put off; see [`InputFile::defer_large_reads`].
const LARGE_READ: usize = 1 << 18;

pub struct InputFile {
    // Closed before the reader and the watch, which it points to.
    pub context: Input,
    reader: ReaderBox,
    pub watch: Arc<LogCapture>,
}

struct Reader {
    file: Arc<File>,
    /// The length of a file that can seek.
    len: Option<u64>,
    avio: *mut AVIOContext,
    defer: bool,
    /// The bytes that FFmpeg believes it has read since the last packet.
    deferred: Option<Range<u64>>,
    /// What was read of a pipe for its header, and how many more bytes may be added to that.
    header: (Arc<Vec<u8>>, usize),
}

/// Owns a [`Reader`] and its `AVIOContext`, which point to each other.
struct ReaderBox(*mut Reader);

// SAFETY: neither is tied to a thread, and they are reached only through this owner.
unsafe impl Send for ReaderBox {}

impl Drop for ReaderBox {
    fn drop(&mut self) {
        // SAFETY: the demuxer is closed, so nothing else points to either.
        unsafe {
            let mut reader = Box::from_raw(self.0);
            if let Some(avio) = reader.avio.as_mut() {
                av_free(avio.buffer.cast());
            }
            avio_context_free(&mut reader.avio);
        }
    }
}

impl InputFile {
    /// Reads the header. `url` hints at the format, and places the files that a playlist names.
    pub fn open(
        mut file: File,
        url: &CString,
        demuxer: Option<&CStr>,
        mut options: Dictionary,
        watch: Arc<LogCapture>,
    ) -> Result<Self, Error> {
        const BUFFER: usize = 1 << 16;
        const NO_MEMORY: Error = Error::Other { errno: libc::ENOMEM };
        // This is what keeps playlists, session descriptions and references off the network.
        options.set("protocol_whitelist", "file");
        let at_start = file.stream_position().is_ok_and(|position| position == 0);
        let len = file.metadata().ok().filter(|about| about.is_file() && at_start).map(|about| about.len());
        // Room for the index of a movie of many hours.
        let header = (Arc::default(), if len.is_none() { 64 << 20 } else { 0 });
        let reader =
            Reader { file: Arc::new(file), len, avio: ptr::null_mut(), defer: false, deferred: None, header };
        let reader = ReaderBox(Box::into_raw(Box::new(reader)));
        // SAFETY: each allocation is checked. `avformat_open_input` frees the context if it fails, and
        // leaves a caller's `pb` alone; the reader outlives it either way.
        unsafe {
            let buffer = av_malloc(BUFFER).cast::<u8>().as_mut().ok_or(NO_MEMORY)?;
            let seek = len.map(|_| seek as unsafe extern "C" fn(_, _, _) -> _);
            let avio =
                avio_alloc_context(buffer, BUFFER as c_int, 0, reader.0.cast(), Some(read), None, seek);
            (*reader.0).avio = avio;
            let mut context = avformat_alloc_context();
            if avio.is_null() || context.is_null() {
                avformat_free_context(context);
                return Err(NO_MEMORY);
            }
            ((*context).pb, (*context).opaque) = (avio, watch.opaque());
            let demuxer = demuxer.map_or(ptr::null(), |name| av_find_input_format(name.as_ptr()));
            let mut options = options.disown();
            let status = avformat_open_input(&mut context, url.as_ptr(), demuxer, &mut options);
            drop(Dictionary::own(options));
            (*reader.0).header.1 = 0;
            if status < 0 {
                Err(status.into())
            } else {
                Ok(Self { context: Input::wrap(context), reader, watch })
            }
        }
    }

    /// Reads ahead to learn what the header does not say.
    pub fn probe(&mut self) -> Result<(), Error> {
        // SAFETY: the context is open.
        let probe =
            |input: &mut Input| unsafe { avformat_find_stream_info(input.as_mut_ptr(), ptr::null_mut()) };
        let status = keeping_colour_tags(&mut self.context, probe);
        if status < 0 { Err(status.into()) } else { Ok(()) }
    }

    fn reader(&mut self) -> &mut Reader {
        // SAFETY: FFmpeg uses the reader only during calls that borrow `self` mutably too.
        unsafe { &mut *self.reader.0 }
    }

    /// The length in bytes, unless this is a pipe.
    pub fn len(&mut self) -> Option<u64> {
        self.reader().len
    }

    /// The bytes that have been taken from the file or pipe.
    pub fn consumed(&mut self) -> i64 {
        // SAFETY: the context lives as long as the reader.
        unsafe { (*self.reader().avio).pos }
    }

    /// The earliest timestamp, in microseconds.
    pub fn start_time(&self) -> i64 {
        // SAFETY: the context is open.
        let start = unsafe { (*self.context.as_ptr()).start_time };
        if start == AV_NOPTS_VALUE { 0 } else { start }
    }

    /// Whether timestamps may jump, as they do where two broadcast streams are joined.
    pub fn has_discontinuities(&self) -> bool {
        // SAFETY: an open context has a format.
        unsafe { (*(*self.context.as_ptr()).iformat).flags & AVFMT_TS_DISCONT != 0 }
    }

    /// Lets large packets come back unread but for their start. The demuxer must be one that passes on
    /// the rest of a packet's bytes without looking at them.
    pub fn defer_large_reads(&mut self, defer: bool) {
        self.reader().defer = defer && self.reader().len.is_some();
    }

    /// The next packet, whose data must not be used without asking [`InputFile::unread`].
    pub fn next_packet(&mut self) -> Result<Packet, Error> {
        self.reader().deferred = None;
        let mut packet = Packet::empty();
        packet.read(&mut self.context).map(|()| packet)
    }

    /// Where the latest packet's data is, if reading it was put off. `is_placed` says that the demuxer
    /// gives that as the packet's position.
    pub fn unread(&mut self, packet: &Packet, is_placed: bool) -> io::Result<Option<DeferredPacket>> {
        let Some(deferred) = self.reader().deferred.take() else { return Ok(None) };
        let (offset, len) = (packet.position() as u64, packet.size());
        if !is_placed || deferred.start < offset || deferred.end > offset + len as u64 {
            return Err(io::Error::other(
                "the demuxer read outside its packet; pass the file on standard input",
            ));
        }
        Ok(Some(DeferredPacket { file: self.reader().file.clone(), offset, len }))
    }
}

impl Reader {
    /// Moves on as if `to` had been filled.
    fn skip(&mut self, to: &mut [u8]) -> io::Result<usize> {
        /// Enough for the header of a Matroska block and that of its frame.
        const START: usize = 1024;
        let size = to.len();
        let start = self.file.stream_position()?;
        let end = (start + size as u64).min(self.len.unwrap_or(0)).max(start);
        self.file.read_exact(&mut to[..START.min((end - start) as usize)])?;
        self.file.seek(SeekFrom::Start(end))?;
        self.deferred = Some(self.deferred.take().map_or(start, |earlier| earlier.start)..end);
        Ok((end - start) as usize)
    }
}

/// The bytes of an [`InputFile`]'s context: all of a file, or the header of a pipe.
pub fn reread(input: &Input) -> Option<Reread> {
    // SAFETY: a source opens contexts only by `InputFile::open`, which gives each a `Reader` that outlives it.
    let reader = unsafe { (*input.as_ptr()).pb.as_ref()?.opaque.cast::<Reader>().as_ref()? };
    let bytes = if reader.len.is_some() {
        Held::File(reader.file.clone())
    } else {
        Held::Piped(reader.header.0.clone())
    };
    Some(Reread { bytes, position: 0 })
}

fn error_code(error: &io::Error) -> c_int {
    AVERROR(error.raw_os_error().unwrap_or(libc::EIO))
}

unsafe extern "C" fn read(reader: *mut c_void, to: *mut u8, size: c_int) -> c_int {
    // SAFETY: `reader` is the one given to `avio_alloc_context`, and `to` has room for `size` bytes.
    let (reader, own_buffer, to) = unsafe {
        let reader = &mut *reader.cast::<Reader>();
        let (buffer, len) = ((*reader.avio).buffer, (*reader.avio).buffer_size as usize);
        (reader, (buffer..buffer.add(len)).contains(&to), std::slice::from_raw_parts_mut(to, size as usize))
    };
    let defer = reader.defer && !own_buffer && to.len() >= LARGE_READ;
    loop {
        match if defer { reader.skip(to) } else { reader.file.read(to) } {
            Ok(0) => return AVERROR_EOF,
            Ok(count) => {
                let kept = count.min(reader.header.1);
                if kept > 0 {
                    Arc::make_mut(&mut reader.header.0).extend_from_slice(&to[..kept]);
                    reader.header.1 -= kept;
                }
                return count as c_int;
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return error_code(&error),
        }
    }
}

unsafe extern "C" fn seek(reader: *mut c_void, offset: i64, whence: c_int) -> i64 {
    // SAFETY: `reader` is the one given to `avio_alloc_context`.
    let reader = unsafe { &mut *reader.cast::<Reader>() };
    let to = match whence & !AVSEEK_FORCE {
        AVSEEK_SIZE => return reader.len.map_or(-1, |len| len as i64),
        libc::SEEK_CUR => SeekFrom::Current(offset),
        libc::SEEK_END => SeekFrom::End(offset),
        _ => SeekFrom::Start(offset as u64),
    };
    reader.file.seek(to).map_or_else(|error| error_code(&error).into(), |position| position as i64)
}
