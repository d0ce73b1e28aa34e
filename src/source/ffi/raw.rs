//! A decoded frame as FFmpeg's own raw output has it.

use std::ffi::CStr;

use ffmpeg_next::{ffi::*, frame};

/// The picture's planes end to end, with no padding and with any palette; `None` if FFmpeg refuses it.
pub fn raw_bytes(picture: &frame::Video) -> Option<Vec<u8>> {
    let format = AVPixelFormat::from(picture.format());
    // SAFETY: the frame is live and has the planes of its format, and the buffer has the size that is stated.
    unsafe {
        let raw = &*picture.as_ptr();
        let size = av_image_get_buffer_size(format, raw.width, raw.height, 1);
        let mut bytes = vec![0; usize::try_from(size).ok()?];
        let (planes, strides) = (raw.data.as_ptr().cast(), raw.linesize.as_ptr());
        let copied = av_image_copy_to_buffer(
            bytes.as_mut_ptr(),
            size,
            planes,
            strides,
            format,
            raw.width,
            raw.height,
            1,
        );
        (copied == size).then_some(bytes)
    }
}

/// FFmpeg's name for the frame's channels, such as `stereo`. Unlabelled ones count as the usual layout.
pub fn layout_name(sound: &frame::Audio) -> String {
    let mut name = [0u8; 256];
    // SAFETY: the frame is live. The usual layout owns no memory, and the name is cut to its buffer.
    unsafe {
        let (mut layout, mut usual) = (&(*sound.as_ptr()).ch_layout, std::mem::zeroed());
        if layout.order == AVChannelOrder::AV_CHANNEL_ORDER_UNSPEC {
            av_channel_layout_default(&mut usual, layout.nb_channels);
            layout = &usual;
        }
        av_channel_layout_describe(layout, name.as_mut_ptr().cast(), name.len());
    }
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into()
}
