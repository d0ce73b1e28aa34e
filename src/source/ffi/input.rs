//! A demuxer over a file that is already open, so that its name is never taken for an address.

use std::{
    ffi::{CStr, CString, c_int, c_void},
    io::{self, Read, Seek, SeekFrom},
    mem::MaybeUninit,
    ops::Range,
    ptr,
    sync::Arc,
};

use ffmpeg_next::{Dictionary, Error, Packet, ffi::*, format::context::Input, packet::Mut};

use super::{
    DeferredPacket, LogCapture,
    fields::{keeping_colour_tags, without_decoding_jpeg2000},
    log::privately,
    opened::Opened,
    reread::{Held, Reread},
};

/// Reads of this size and more can be put off; see [`InputFile::defer_large_reads`].
const LARGE_READ: usize = 1 << 18;

pub struct InputFile {
    // Closed before the reader and the log, which it points to.
    pub context: Input,
    reader: ReaderBox,
    pub log: Arc<LogCapture>,
}

type OnPiped = Box<dyn FnMut(&[u8]) + Send>;

struct Reader {
    opened: Opened,
    /// Is shown all that comes through a pipe, and then an empty slice.
    on_piped: OnPiped,
    avio: *mut AVIOContext,
    defer: bool,
    /// The part of the file for which FFmpeg has been given zeros since the last packet.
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
        opened: Opened,
        on_piped: OnPiped,
        url: &CString,
        demuxer: Option<&CStr>,
        mut options: Dictionary,
        log: Arc<LogCapture>,
    ) -> Result<Self, Error> {
        const BUFFER: usize = 1 << 16;
        const NO_MEMORY: Error = Error::Other { errno: libc::ENOMEM };
        // This is what keeps playlists, session descriptions and references off the network.
        options.set("protocol_whitelist", "file");
        let len = opened.len;
        // Room for the index of a movie of many hours.
        let header = (Arc::default(), if len.is_none() { 64 << 20 } else { 0 });
        let reader = Reader { opened, on_piped, avio: ptr::null_mut(), defer: false, deferred: None, header };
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
            ((*context).pb, (*context).opaque) = (avio, log.opaque());
            let demuxer = demuxer.map_or(ptr::null(), |name| av_find_input_format(name.as_ptr()));
            let mut options = options.disown();
            let status = avformat_open_input(&mut context, url.as_ptr(), demuxer, &mut options);
            drop(Dictionary::own(options));
            (*reader.0).header.1 = 0;
            if status < 0 {
                Err(status.into())
            } else {
                Ok(Self { context: Input::wrap(context), reader, log })
            }
        }
    }

    /// Reads ahead to learn what the header does not say.
    pub fn probe(&mut self) -> Result<(), Error> {
        // Otherwise the decoder of SMPTE 302M refuses words that are not PCM, such as Dolby E.
        let options = || Dictionary::from_iter([("non_pcm_mode", "copy")]);
        // SAFETY: the context is open. There is a dictionary for each stream, which is owned again after.
        let probe = |input: &mut Input| unsafe {
            let mut options: Vec<_> = input.streams().map(|_| options().disown()).collect();
            let status = avformat_find_stream_info(input.as_mut_ptr(), options.as_mut_ptr());
            options.into_iter().for_each(|options| drop(Dictionary::own(options)));
            status
        };
        let status = keeping_colour_tags(&mut self.context, |input| without_decoding_jpeg2000(input, probe));
        if status < 0 { Err(status.into()) } else { Ok(()) }
    }

    fn reader(&mut self) -> &mut Reader {
        // SAFETY: FFmpeg uses the reader only during calls that borrow `self` mutably too.
        unsafe { &mut *self.reader.0 }
    }

    /// Whether the demuxer goes by one of these names.
    pub fn is(&self, names: &[&str]) -> bool {
        self.context.format().name().split(',').any(|name| names.contains(&name))
    }

    pub fn opened(&self) -> &Opened {
        // SAFETY: FFmpeg uses the reader only during calls that borrow `self` mutably.
        unsafe { &(*self.reader.0).opened }
    }

    /// How far the demuxer has got, in bytes.
    pub fn position(&mut self) -> u64 {
        // SAFETY: the context lives as long as the reader, and this seek only reports.
        unsafe { avio_seek(self.reader().avio, 0, libc::SEEK_CUR) as u64 }
    }

    /// Reads on in a pipe that the demuxer has finished with. `false` at its end.
    pub fn drain(&mut self) -> io::Result<bool> {
        Ok(self.reader().fill(&mut [MaybeUninit::uninit(); 1 << 16])? > 0)
    }

    /// The position and length of each of a stream's packets, as far as the container's index lists them.
    pub fn index(&self, stream: usize) -> impl ExactSizeIterator<Item = (i64, u64)> {
        // SAFETY: the stream belongs to the context. Its entries are valid until the demuxer next runs,
        // which the borrow of `self` prevents.
        unsafe {
            let raw = self.context.stream(stream).map(|stream| stream.as_ptr().cast_mut());
            (0..raw.map_or(0, |raw| avformat_index_get_entries_count(raw))).map(move |place| {
                let entry = raw.and_then(|raw| avformat_index_get_entry(raw, place).as_ref());
                entry.map_or((0, 0), |entry| (entry.pos, entry.size() as u64))
            })
        }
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

    /// Lets large packets come back with zeros after their start. The demuxer must be one that passes on
    /// the rest of a packet's bytes without looking at them.
    pub fn defer_large_reads(&mut self, defer: bool) {
        self.reader().defer = defer && self.opened().len.is_some();
    }

    /// The next packet. [`InputFile::deferred`] tells whether its data is still in the file.
    pub fn next_packet(&mut self) -> Result<Packet, Error> {
        self.reader().deferred = None;
        let mut packet = Packet::empty();
        privately(|| packet.read(&mut self.context)).map(|()| packet)
    }

    /// Where the latest packet's data is, if reading it was put off. `is_placed` says that the demuxer
    /// gives that as the packet's position.
    pub fn deferred(&mut self, packet: &Packet, is_placed: bool) -> io::Result<Option<DeferredPacket>> {
        let Some(deferred) = self.reader().deferred.take() else { return Ok(None) };
        let (offset, len) = (packet.position() as u64, packet.size());
        if !is_placed || deferred.start < offset || deferred.end > offset + len as u64 {
            return Err(io::Error::other(
                "the demuxer read outside its packet; pass the file on standard input",
            ));
        }
        Ok(Some(DeferredPacket { file: self.opened().file.clone(), offset, len }))
    }
}

impl Reader {
    /// Reads into `to`, and gives the count of bytes.
    fn fill(&mut self, to: &mut [MaybeUninit<u8>]) -> io::Result<usize> {
        let is_piped = self.opened.len.is_none();
        let bytes = self.opened.read_into(to)?;
        if is_piped {
            (self.on_piped)(bytes);
        }
        let kept = bytes.len().min(self.header.1);
        if kept > 0 {
            Arc::make_mut(&mut self.header.0).extend_from_slice(&bytes[..kept]);
            self.header.1 -= kept;
        }
        Ok(bytes.len())
    }

    /// Moves on as if `to` had been filled, but reads only its start and clears the rest.
    fn skip(&mut self, to: &mut [MaybeUninit<u8>]) -> io::Result<usize> {
        /// Enough for the header of a Matroska block and that of its frame.
        const START: usize = 1024;
        let start = self.opened.file.stream_position()?;
        let end = (start + to.len() as u64).min(self.opened.len.unwrap_or(0)).max(start);
        let to = clear(&mut to[..(end - start) as usize]);
        let start_len = START.min(to.len());
        self.opened.read_exact(&mut to[..start_len])?;
        self.opened.file.seek(SeekFrom::Start(end))?;
        self.deferred = Some(self.deferred.take().map_or(start, |earlier| earlier.start)..end);
        Ok(to.len())
    }
}

/// Fills memory from FFmpeg's allocator with zeros. Whole pages are handed back to the kernel, which
/// costs almost nothing, while writing to them would cost as much as the read that is being saved.
fn clear(bytes: &mut [MaybeUninit<u8>]) -> &mut [u8] {
    /// A multiple of every size of page.
    #[repr(align(65536))]
    struct Pages {
        _bytes: [MaybeUninit<u8>; 1 << 16],
    }
    // SAFETY: any bytes are `Pages`. Those lie wholly within `bytes`, and read as zeros after `madvise`,
    // which refuses memory that is locked. Every other byte is written.
    unsafe {
        let (before, pages, after) = bytes.align_to_mut::<Pages>();
        if libc::madvise(pages.as_mut_ptr().cast(), size_of_val(pages), libc::MADV_DONTNEED) != 0 {
            pages.as_mut_ptr().write_bytes(0, pages.len());
        }
        before.fill(MaybeUninit::new(0));
        after.fill(MaybeUninit::new(0));
        std::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), bytes.len())
    }
}

/// Frees a packet's data, and keeps its times, flags and side data.
pub fn release_data(packet: &mut Packet) {
    // SAFETY: the packet is live, and is left as an empty one is.
    unsafe {
        let packet = &mut *packet.as_mut_ptr();
        av_buffer_unref(&mut packet.buf);
        (packet.data, packet.size) = (ptr::null_mut(), 0);
    }
}

/// The bytes of an [`InputFile`]'s context: all of a file, or the header of a pipe.
pub fn reread(input: &Input) -> Option<Reread> {
    // SAFETY: a source opens contexts only by `InputFile::open`, which gives each a `Reader` that outlives it.
    let reader = unsafe { (*input.as_ptr()).pb.as_ref()?.opaque.cast::<Reader>().as_ref()? };
    let bytes = if reader.opened.len.is_some() {
        Held::File(reader.opened.file.clone())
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
        (
            reader,
            (buffer..buffer.add(len)).contains(&to),
            std::slice::from_raw_parts_mut(to.cast(), size as usize),
        )
    };
    let defer = reader.defer && !own_buffer && to.len() >= LARGE_READ;
    match if defer { reader.skip(to) } else { reader.fill(to) } {
        Ok(0) => AVERROR_EOF,
        Ok(count) => count as c_int,
        Err(error) => error_code(&error),
    }
}

unsafe extern "C" fn seek(reader: *mut c_void, offset: i64, whence: c_int) -> i64 {
    // SAFETY: `reader` is the one given to `avio_alloc_context`.
    let reader = unsafe { &mut *reader.cast::<Reader>() };
    let to = match whence & !AVSEEK_FORCE {
        AVSEEK_SIZE => return reader.opened.len.map_or(-1, |len| len as i64),
        libc::SEEK_CUR => SeekFrom::Current(offset),
        libc::SEEK_END => SeekFrom::End(offset),
        _ => SeekFrom::Start(offset as u64),
    };
    reader.opened.file.seek(to).map_or_else(|error| error_code(&error).into(), |position| position as i64)
}
