//! FFmpeg's log, which is often its only sign of damage, sorted by the context that wrote it.
//!
//! A process has one log. Lines that come neither from our contexts nor from our calls go on to FFmpeg's
//! default handler.

use std::{
    cell::Cell,
    collections::{BTreeMap, HashMap},
    ffi::{CStr, c_char, c_int, c_void},
    sync::{Arc, Once, Weak},
};

use ffmpeg_next::ffi::*;
use parking_lot::{Mutex, RwLock};

use super::Memory;

/// One line of the log.
pub struct LogLine {
    pub text: String,
    /// Whether FFmpeg calls it an error, and not a warning or a remark.
    pub is_error: bool,
    /// The timestamp of the frame that was being decoded.
    pub pts: Option<i64>,
}

/// What the callbacks know about one demuxer or decoder. Its address is the context's `opaque`.
pub struct LogCapture {
    pub(super) memory: Memory,
    lines: Mutex<Vec<LogLine>>,
    /// The frame in hand for each of a decoder's threads, by the address of its context.
    decoding: Mutex<HashMap<usize, i64>>,
}

/// Other code in the process may use FFmpeg too, so an `opaque` counts only if it is listed here.
static CAPTURES: RwLock<BTreeMap<usize, Weak<LogCapture>>> = RwLock::new(BTreeMap::new());

thread_local! {
    static FIRST_ERROR: Cell<Option<String>> = const { Cell::new(None) };
    /// Whether this thread is inside [`privately`].
    static IS_PRIVATE: Cell<bool> = const { Cell::new(false) };
}

impl LogCapture {
    pub fn new(memory: &Memory) -> Arc<Self> {
        start();
        let capture =
            Arc::new(Self { memory: memory.clone(), lines: Mutex::default(), decoding: Mutex::default() });
        CAPTURES.write().insert(capture.opaque() as usize, Arc::downgrade(&capture));
        capture
    }

    pub(super) fn opaque(&self) -> *mut c_void {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    pub(super) fn of(opaque: *mut c_void) -> Option<Arc<Self>> {
        CAPTURES.read().get(&(opaque as usize))?.upgrade()
    }

    /// What has been logged since the last call.
    pub fn take(&self) -> Vec<LogLine> {
        std::mem::take(&mut self.lines.lock())
    }

    pub(super) fn begin_frame(&self, context: usize, pts: i64) {
        if pts != AV_NOPTS_VALUE {
            self.decoding.lock().insert(context, pts);
        }
    }

    /// Stops blaming the frame with this timestamp, which has left the decoder.
    pub fn end_frame(&self, pts: i64) {
        self.decoding.lock().retain(|_, current| *current != pts);
    }
}

impl Drop for LogCapture {
    fn drop(&mut self) {
        CAPTURES.write().remove(&(self.opaque() as usize));
    }
}

/// Runs calls to FFmpeg. If they fail, gives the first error that they logged, or else the code's text.
pub fn explain<T>(calls: impl FnOnce() -> Result<T, ffmpeg_next::Error>) -> Result<T, String> {
    start();
    FIRST_ERROR.take();
    privately(calls).map_err(|code| FIRST_ERROR.take().unwrap_or_else(|| code.to_string()))
}

/// Runs calls to FFmpeg, and keeps from its default handler what the contexts that they create may log.
pub fn privately<T>(calls: impl FnOnce() -> T) -> T {
    let earlier = IS_PRIVATE.replace(true);
    let outcome = calls();
    IS_PRIVATE.set(earlier);
    outcome
}

fn start() {
    static START: Once = Once::new();
    START.call_once(|| {
        ffmpeg_next::util::error::register_all();
        // SAFETY: the callback is a plain function that any thread may call.
        unsafe { av_log_set_callback(Some(log)) }
    });
}

#[cfg(target_arch = "x86_64")]
type Arguments = *mut __va_list_tag;
#[cfg(not(target_arch = "x86_64"))]
type Arguments = va_list;

unsafe extern "C" fn log(context: *mut c_void, level: c_int, format: *const c_char, arguments: Arguments) {
    /// Lines are taken after every call, and the first few of a call tell as much as all.
    const MOST_KEPT: usize = 256;
    // SAFETY: a logging context is null or begins with its class, which tells its type.
    let capture = LogCapture::of(unsafe {
        match context.cast::<*const AVClass>().as_ref() {
            Some(&class) if class == avcodec_get_class() => (*context.cast::<AVCodecContext>()).opaque,
            Some(&class) if class == avformat_get_class() => (*context.cast::<AVFormatContext>()).opaque,
            _ => std::ptr::null_mut(),
        }
    });
    if capture.is_none() && !IS_PRIVATE.get() {
        // SAFETY: these are FFmpeg's own arguments, and nothing has used them.
        return unsafe { av_log_default_callback(context, level, format, arguments) };
    }
    // The high bits may hold a colour.
    let level = level & 0xFF;
    if level > AV_LOG_INFO {
        return;
    }
    let mut line = [0; 512];
    // SAFETY: the format and arguments are FFmpeg's own, and the line is terminated within its size.
    let text = unsafe {
        av_log_format_line2(
            context,
            level,
            format,
            arguments,
            line.as_mut_ptr(),
            line.len() as c_int,
            &mut 0,
        );
        CStr::from_ptr(line.as_ptr()).to_string_lossy()
    };
    // It can quote the file, which must not reach the terminal as control codes.
    let text = text.trim().trim_end_matches('.').replace(char::is_control, " ");
    let is_error = level <= AV_LOG_ERROR;
    if is_error {
        _ = FIRST_ERROR.try_with(|first| first.set(first.take().or_else(|| Some(text.clone()))));
    }
    if let Some(capture) = capture {
        let pts = capture.decoding.lock().get(&(context as usize)).copied();
        let mut lines = capture.lines.lock();
        if lines.len() < MOST_KEPT {
            lines.push(LogLine { text, is_error, pts });
        }
    }
}
