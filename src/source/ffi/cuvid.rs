//! Two questions to NVIDIA's decoding library that FFmpeg does not ask: how many engines the card
//! has, and whether a picture decoded with no error.

use std::ffi::{c_int, c_uint, c_void};

use ffmpeg_next::{ffi::*, frame};
use libloading::Library;

/// `CUVIDDECODECAPS`.
#[derive(Default)]
#[repr(C)]
struct Capabilities {
    codec: c_uint,
    chroma: c_uint,
    _inputs: [c_uint; 4],
    _is_supported: u8,
    engines: u8,
    _outputs: [c_uint; 15],
}

/// `CUVIDGETDECODESTATUS`.
#[derive(Default)]
#[repr(C)]
struct Status {
    code: c_uint,
    _padding: c_uint,
    _reserved: [u64; 23],
}

/// FFmpeg's `NVDECFrame`, which each mapped picture owns. Nothing else leads to the decoder's handle
/// and the picture's index. It is private, so it is read only with releases whose layout is known.
#[repr(C)]
struct Mapping {
    index: c_int,
    _reference: c_uint,
    _owners: [*const c_void; 2],
    /// Leads to an `NVDECDecoder`, which starts with the handle.
    decoder: *const c_void,
}

pub struct Cuvid {
    get_capabilities: unsafe extern "C" fn(*mut Capabilities) -> c_int,
    get_status: unsafe extern "C" fn(*mut c_void, c_int, *mut Status) -> c_int,
    _library: Library,
}

impl Cuvid {
    pub fn load() -> Result<Self, libloading::Error> {
        // SAFETY: FFmpeg loads the same library, and the signatures are those of its header.
        unsafe {
            let library = Library::new("libnvcuvid.so.1")?;
            Ok(Self {
                get_capabilities: *library.get(b"cuvidGetDecoderCaps\0")?,
                get_status: *library.get(b"cuvidGetDecodeStatus\0")?,
                _library: library,
            })
        }
    }

    /// The engines of the card whose context is bound to this thread.
    pub fn engines(&self) -> usize {
        const H264: c_uint = 4;
        const YUV420: c_uint = 1;
        let mut capabilities = Capabilities { codec: H264, chroma: YUV420, ..Default::default() };
        // SAFETY: the record is live. A failure leaves its count at 0.
        unsafe { (self.get_capabilities)(&mut capabilities) };
        capabilities.engines.max(1).into()
    }

    /// Whether a picture decoded with no error; `None` if that cannot be known, as with VP9.
    ///
    /// # Safety
    ///
    /// `image` is as an NVDEC decoder gave it, and that decoder's context is bound to this thread.
    pub unsafe fn is_intact(&self, image: &frame::Video) -> Option<bool> {
        /// Lower codes say that there is no answer, and higher ones name errors.
        const SUCCESS: c_uint = 2;
        let version = ffmpeg_next::codec::version();
        // Before FFmpeg 6.1, an `AVBufferRef` lies between the mapping and its decoder.
        let is_indirect = match (version >> 16, version >> 8 & 0xFF) {
            (59, _) | (60, 3) => true,
            (60, 31) | (61..=63, _) => false,
            _ => return None,
        };
        let mut status = Status::default();
        // SAFETY: in these releases the second buffer is a `Mapping`, which keeps its decoder alive.
        let result = unsafe {
            let record = (*image.as_ptr()).buf[1].as_ref().filter(|it| it.size == size_of::<Mapping>())?;
            let Mapping { index, mut decoder, .. } = record.data.cast::<Mapping>().read();
            if is_indirect {
                decoder = (*decoder.cast::<AVBufferRef>()).data.cast();
            }
            (self.get_status)(*decoder.cast(), index, &mut status)
        };
        (result == 0 && status.code >= SUCCESS).then_some(status.code == SUCCESS)
    }
}
