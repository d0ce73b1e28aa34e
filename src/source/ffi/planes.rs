//! A decoded picture's planes, and the description of its pixel format.

use std::{
    ffi::{CStr, c_int},
    sync::Arc,
};

use ffmpeg_next::{ffi::*, frame};

use crate::{
    picture::PlaneSize,
    source::error::{PictureError, Result},
};

/// A pixel format, by FFmpeg's own table.
#[derive(Clone, Copy)]
pub struct Descriptor {
    raw: &'static AVPixFmtDescriptor,
    pub code: c_int,
}

// SAFETY: the table is constant.
unsafe impl Send for Descriptor {}
// SAFETY: as above.
unsafe impl Sync for Descriptor {}

impl Descriptor {
    /// The library may know more formats than the bindings' enum, so this goes by place in the table.
    pub fn new(code: c_int) -> Option<Self> {
        // SAFETY: descriptors are static, and those of all codes form one array from that of code 0.
        unsafe {
            let first = av_pix_fmt_desc_next(std::ptr::null());
            let all =
                std::iter::successors(first.as_ref(), |&previous| av_pix_fmt_desc_next(previous).as_ref());
            let mut all =
                all.map(|raw| Self { raw, code: std::ptr::from_ref(raw).offset_from(first) as c_int });
            all.find(|descriptor| descriptor.code == code)
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::new(AVPixelFormat::from(name.parse::<ffmpeg_next::format::Pixel>().ok()?) as c_int)
    }

    pub fn of(picture: &frame::Video) -> Option<Self> {
        // SAFETY: the frame is live.
        Self::new(unsafe { (*picture.as_ptr()).format })
    }

    pub fn name(self) -> &'static str {
        // SAFETY: every descriptor has a static name.
        unsafe { CStr::from_ptr(self.raw.name) }.to_str().unwrap_or_default()
    }

    /// Whether it has this `AV_PIX_FMT_FLAG_*`.
    pub fn has(self, flag: c_int) -> bool {
        self.raw.flags & flag as u64 != 0
    }

    /// In the order R, G, B or Y, Cb, Cr; then alpha.
    pub fn components(self) -> &'static [AVComponentDescriptor] {
        &self.raw.comp[..self.raw.nb_components.into()]
    }

    /// Pixels per chroma sample, across and down.
    pub fn subsampling(self) -> (u32, u32) {
        (1 << self.raw.log2_chroma_w, 1 << self.raw.log2_chroma_h)
    }
}

/// The rows of one plane. It keeps the picture alive.
pub struct PlaneRows {
    picture: Arc<frame::Video>,
    plane: usize,
    size: PlaneSize,
}

impl PlaneRows {
    /// `None` unless the rows lie within one of the picture's buffers.
    pub fn new(picture: &Arc<frame::Video>, plane: usize, size: PlaneSize) -> Option<Self> {
        let rows = Self { picture: picture.clone(), plane, size };
        let ends = [0, size.rows.checked_sub(1)?].map(|y| rows.row_start(y) as usize);
        let (low, high) = (ends[0].min(ends[1]), ends[0].max(ends[1]) + size.row_bytes);
        // SAFETY: the frame is live, and each of its buffer references is null or valid.
        let mut buffers =
            unsafe { (*picture.as_ptr()).buf.map(|buffer| buffer.as_ref()) }.into_iter().flatten();
        buffers
            .any(|buffer| buffer.data as usize <= low && high <= buffer.data as usize + buffer.size)
            .then_some(rows)
    }

    /// Bytes from one row to the next; negative if the picture lies bottom up.
    pub fn stride(&self) -> isize {
        // SAFETY: the frame is live.
        unsafe { (*self.picture.as_ptr()).linesize[self.plane] as isize }
    }

    fn row_start(&self, y: usize) -> *const u8 {
        // SAFETY: the frame is live.
        unsafe { (*self.picture.as_ptr()).data[self.plane] }.wrapping_offset(y as isize * self.stride())
    }

    pub fn row(&self, y: usize) -> &[u8] {
        assert!(y < self.size.rows);
        // SAFETY: `new` found every row inside a buffer, which stays unchanged while it is shared.
        unsafe { std::slice::from_raw_parts(self.row_start(y), self.size.row_bytes) }
    }
}

/// From the start of the top row to the end of the bottom one, or the top row if that lies last.
impl AsRef<[u8]> for PlaneRows {
    fn as_ref(&self) -> &[u8] {
        let len = self.stride().max(0) as usize * (self.size.rows - 1) + self.size.row_bytes;
        // SAFETY: as in `row`.
        unsafe { std::slice::from_raw_parts(self.row_start(0), len) }
    }
}

/// Reads one row of a full-size component of any pixel format, at the component's own depth.
pub fn read_component_row(
    picture: &frame::Video,
    descriptor: Descriptor,
    component: usize,
    y: usize,
    to: &mut [u16],
) {
    assert!(component < descriptor.components().len() && descriptor.subsampling() == (1, 1));
    assert!(y < picture.height() as usize && to.len() <= picture.width() as usize);
    // SAFETY: the row is within the picture, which is only read, and `to` has room for it.
    unsafe {
        let raw = &*picture.as_ptr();
        assert_eq!(raw.format, descriptor.code);
        let (mut data, strides) = (raw.data.map(<*mut u8>::cast_const), raw.linesize.as_ptr());
        let (y, component, width) = (y as c_int, component as c_int, to.len() as c_int);
        av_read_image_line(
            to.as_mut_ptr(),
            data.as_mut_ptr(),
            strides,
            descriptor.raw,
            0,
            y,
            component,
            width,
            0,
        );
    }
}

/// The name, if it is that of a pixel format.
pub fn check_pixel_format(name: &str) -> Result<&str> {
    let known = name.parse::<ffmpeg_next::format::Pixel>().map(|_| name);
    known.map_err(|_| PictureError::UnknownPixelFormat { name: name.into() }.into())
}
