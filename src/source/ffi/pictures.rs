//! New pictures for FFmpeg's filters.

use ffmpeg_next::{ffi::*, frame};

use super::Descriptor;

/// A picture whose samples are all zero; `None` if FFmpeg has no memory for it.
pub fn new_picture(descriptor: Descriptor, width: u32, height: u32) -> Option<frame::Video> {
    let mut picture = frame::Video::empty();
    // SAFETY: the frame is new, and each buffer that FFmpeg gives it has the size that it states.
    unsafe {
        let raw = &mut *picture.as_mut_ptr();
        (raw.format, raw.width, raw.height) = (descriptor.code, width as i32, height as i32);
        (av_frame_get_buffer(raw, 0) == 0).then_some(())?;
        raw.buf
            .iter()
            .filter_map(|buffer| buffer.as_ref())
            .for_each(|buffer| buffer.data.write_bytes(0, buffer.size));
    }
    Some(picture)
}
