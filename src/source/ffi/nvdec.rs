//! FFmpeg's NVDEC decoders in the encoder's own CUDA context, and their pictures kept on the card.

use std::{
    ffi::{c_int, c_void},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use cudarc::driver::{CudaContext, CudaStream, DriverError, result, sys};
use ffmpeg_next::{ffi::*, format::Pixel, frame};
use parking_lot::Mutex;

use super::{cuvid::Cuvid, header_of};
use crate::{
    picture::{Frame, Layout, Packing, Plane, PlaneData, Word},
    source::error::{Error, Result, refusal},
};

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        refusal!("decoding on the GPU failed ({:?}); add --decoder software", error.0)
    }
}

/// A GPU, and a pool of its memory for pictures.
pub struct Card {
    context: Arc<CudaContext>,
    cuvid: Cuvid,
    has_unjudged: AtomicBool,
    surfaces: Mutex<Surfaces>,
}

/// Freeing stalls the whole card, so memory is kept to the end, in slabs of several pictures.
#[derive(Default)]
struct Surfaces {
    slabs: Vec<u64>,
    /// Addresses and lengths.
    idle: Vec<(u64, usize)>,
}

impl Card {
    /// The driver must have been found already.
    pub fn open(ordinal: usize) -> Result<Arc<Self>> {
        let cuvid = Cuvid::load().map_err(|_| refusal!("the driver's libnvcuvid is not installed"))?;
        let context = CudaContext::new(ordinal)?;
        Ok(Arc::new(Self { context, cuvid, has_unjudged: false.into(), surfaces: Mutex::default() }))
    }

    pub fn engines(&self) -> Result<usize> {
        self.context.bind_to_thread()?;
        Ok(self.cuvid.engines())
    }

    /// Whether any picture so far came with no word on whether it is intact.
    pub fn has_unjudged(&self) -> bool {
        self.has_unjudged.load(Relaxed)
    }

    pub fn free_memory(&self) -> Result<usize> {
        self.context.bind_to_thread()?;
        Ok(result::mem_get_info()?.0)
    }

    /// A copy in host memory of a frame from [`Nvdec::take`].
    pub fn download(&self, frame: &Frame) -> Result<Frame> {
        self.context.bind_to_thread()?;
        let download = |plane: &Plane| {
            let PlaneData::Gpu(data) = &plane.data else { return Ok(plane.clone()) };
            let (address, len) = (data.address(), data.size());
            let mut bytes = vec![0u8; len];
            // SAFETY: the plane keeps `len` bytes at that address alive.
            unsafe { result::memcpy_dtoh_sync(&mut bytes, address) }?;
            Ok(Plane::new(bytes, plane.stride))
        };
        Ok(Frame { planes: frame.planes.iter().map(download).collect::<Result<_>>()? })
    }

    fn allocate(self: &Arc<Self>, len: usize) -> Result<Surface> {
        const IN_SLAB: usize = 16;
        let Surfaces { slabs, idle } = &mut *self.surfaces.lock();
        if !idle.iter().any(|&(_, size)| size == len) {
            // SAFETY: allocating has no conditions.
            let slab = unsafe { result::malloc_sync(IN_SLAB * len) }?;
            slabs.push(slab);
            idle.extend((0..IN_SLAB).map(|index| (slab + (index * len) as u64, len)));
        }
        let place = idle.iter().rposition(|&(_, size)| size == len).unwrap_or_default();
        Ok(Surface { address: idle.swap_remove(place).0, len, card: self.clone() })
    }
}

impl Drop for Card {
    fn drop(&mut self) {
        _ = self.context.bind_to_thread();
        // SAFETY: each is an allocation of this context that nothing uses.
        self.surfaces.get_mut().slabs.drain(..).for_each(|slab| _ = unsafe { result::free_sync(slab) });
    }
}

struct Surface {
    address: u64,
    len: usize,
    card: Arc<Card>,
}

impl Drop for Surface {
    fn drop(&mut self) {
        self.card.surfaces.lock().idle.push((self.address, self.len));
    }
}

/// The public start of FFmpeg's `AVCUDADeviceContext`, which the bindings lack.
#[repr(C)]
struct CudaDevice {
    context: *mut c_void,
    stream: *mut c_void,
}

/// A picture from NVDEC.
pub struct Taken {
    /// As a software decoder would give it, but with no samples.
    pub header: frame::Video,
    pub frame: Frame,
    pub layout: Layout,
    pub is_damaged: bool,
}

/// One decoder's share of a card: FFmpeg's device, on a stream of its own. It must outlive the decoder.
pub struct Nvdec {
    device: *mut AVBufferRef,
    stream: Arc<CudaStream>,
    card: Arc<Card>,
}

// SAFETY: FFmpeg's references may move between threads.
unsafe impl Send for Nvdec {}

impl Nvdec {
    pub fn new(card: &Arc<Card>) -> Result<Self> {
        let lacking = || refusal!("this FFmpeg was built without NVDEC");
        let stream = card.context.new_stream()?;
        // SAFETY: a new CUDA device's `hwctx` is an `AVCUDADeviceContext`, and the handles outlive it.
        unsafe {
            let device = av_hwdevice_ctx_alloc(AVHWDeviceType::AV_HWDEVICE_TYPE_CUDA);
            let nvdec = Self { device, stream, card: card.clone() };
            let cuda = (*device.as_ref().ok_or_else(lacking)?.data.cast::<AVHWDeviceContext>()).hwctx;
            let (context, stream) = (card.context.cu_ctx().cast(), nvdec.stream.cu_stream().cast());
            *cuda.cast() = CudaDevice { context, stream };
            if av_hwdevice_ctx_init(device) < 0 { Err(lacking()) } else { Ok(nvdec) }
        }
    }

    /// A reference for a codec context to own. FFmpeg then decodes on the card if that can take the
    /// stream, and otherwise in software.
    pub(super) fn reference(&self) -> *mut AVBufferRef {
        // SAFETY: the device is live.
        unsafe { av_buffer_ref(self.device) }
    }

    /// Copies a picture out of the decoder's few surfaces; `None` if it was decoded in software.
    pub fn take(&self, image: &frame::Video) -> Result<Option<Taken>> {
        // SAFETY: the frame is live, and the data of `hw_frames_ctx` is an `AVHWFramesContext`.
        let (raw, surfaces) = unsafe {
            let raw = &*image.as_ptr();
            let Some(surfaces) = raw.hw_frames_ctx.as_ref() else { return Ok(None) };
            (raw, &*surfaces.data.cast::<AVHWFramesContext>())
        };
        let is_full_range = image.color_range() == ffmpeg_next::color::Range::JPEG;
        let (planar, word, shift) = match surfaces.sw_format.into() {
            Pixel::NV12 if is_full_range => (Pixel::YUVJ420P, Word::U8, 0),
            Pixel::NV12 => (Pixel::YUV420P, Word::U8, 0),
            Pixel::P010LE => (Pixel::YUV420P10LE, Word::U16Le, 6),
            other => return Err(refusal!("the picture changes to {other:?}; add --decoder software")),
        };
        if (raw.crop_left, raw.crop_top) != (0, 0) {
            return Err(refusal!("the picture is cropped at the top or left; add --decoder software"));
        }
        // SAFETY: the frame is live.
        if !unsafe { av_frame_get_side_data(raw, AVFrameSideDataType::AV_FRAME_DATA_FILM_GRAIN_PARAMS) }
            .is_null()
        {
            return Err(refusal!("the picture has film grain that NVDEC leaves out; add --decoder software"));
        }
        let (width, height, bytes) = (image.width() as usize, image.height() as usize, word.bytes());
        let (row_bytes, rows) = (width.next_multiple_of(2) * bytes, [height, height.div_ceil(2)]);
        let stride = row_bytes.next_multiple_of(128);
        self.card.context.bind_to_thread()?;
        let surface = Arc::new(self.card.allocate(stride * (rows[0] + rows[1]))?);
        let starts = [surface.address, surface.address + (stride * height) as u64];
        let copy = |plane: usize| {
            let device = sys::CUmemorytype::CU_MEMORYTYPE_DEVICE;
            let copy = sys::CUDA_MEMCPY2D {
                srcXInBytes: 0,
                srcY: 0,
                srcMemoryType: device,
                srcHost: std::ptr::null(),
                srcDevice: raw.data[plane] as u64,
                srcArray: std::ptr::null_mut(),
                srcPitch: raw.linesize[plane] as usize,
                dstXInBytes: 0,
                dstY: 0,
                dstMemoryType: device,
                dstHost: std::ptr::null_mut(),
                dstDevice: starts[plane],
                dstArray: std::ptr::null_mut(),
                dstPitch: stride,
                WidthInBytes: row_bytes,
                Height: rows[plane],
            };
            // SAFETY: both sides hold these rows, and stay alive until the stream has been waited for.
            unsafe { sys::cuMemcpy2DAsync_v2(&copy, self.stream.cu_stream()) }.result()
        };
        let queued = copy(0).and_then(|()| copy(1));
        self.stream.synchronize().and(queued)?;
        // SAFETY: the copies have ended, in the primary context, and the surface is the planes' alone.
        let planes =
            [0, 1].map(|at| unsafe { Plane::on_gpu(starts[at], stride * rows[at], stride, surface.clone()) });
        let packing = |(plane, offset)| Packing { plane, offset, step: (plane + 1) * bytes, word, shift };
        let layout = Layout { components: [(0, 0), (1, 0), (1, bytes)].map(packing).into() };
        let header = header_of(image, Some(AVPixelFormat::from(planar) as c_int));
        // SAFETY: the picture has a hardware context, so it is NVDEC's, and the card's is bound.
        let is_intact = unsafe { self.card.cuvid.is_intact(image) };
        self.card.has_unjudged.fetch_or(is_intact.is_none(), Relaxed);
        Ok(Some(Taken {
            header,
            frame: Frame { planes: planes.into() },
            layout,
            is_damaged: is_intact == Some(false),
        }))
    }
}

impl Drop for Nvdec {
    fn drop(&mut self) {
        // SAFETY: the reference is null or this one's own.
        unsafe { av_buffer_unref(&mut self.device) }
    }
}
