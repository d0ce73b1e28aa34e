//! FFmpeg's NVDEC decoders in the encoder's own CUDA context, and their pictures kept on the card.

use std::{
    ffi::{c_int, c_void},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use ffmpeg_next::{ffi::*, format::Pixel, frame};
use parking_lot::Mutex;

use super::{cuvid::Cuvid, fields::header_of};
use crate::{
    gpu::{FramePool, Gpu, Stream, View},
    picture::{Frame, Layout, Packing, Plane, PlaneData, PlaneSize, Word},
    source::error::{Error, NvdecRefusal, Result},
};

/// A picture's rows start on cache lines, as the kernels that read them prefer.
const ROW_ALIGNMENT: usize = 128;

fn failure(error: crate::error::Error) -> Error {
    Error::Nvdec(NvdecRefusal::Failed(error.to_string()))
}

/// What the NVDEC decoders of one input share.
pub struct NvdecEngines {
    gpu: Gpu,
    frames: Arc<FramePool>,
    cuvid: Cuvid,
    has_unjudged: AtomicBool,
}

impl NvdecEngines {
    pub(in crate::source) fn open(gpu: &Gpu) -> Result<Arc<Self>> {
        let cuvid = Cuvid::load().map_err(|_| Error::Nvdec(NvdecRefusal::NoLibrary))?;
        Ok(Arc::new(Self { gpu: gpu.clone(), frames: FramePool::of(gpu), cuvid, has_unjudged: false.into() }))
    }

    pub fn count(&self) -> Result<usize> {
        self.gpu.bind()?;
        Ok(self.cuvid.engines())
    }

    /// Whether any picture so far came with no word on whether it is intact.
    pub fn has_unjudged(&self) -> bool {
        self.has_unjudged.load(Relaxed)
    }
}

/// The public start of FFmpeg's `AVCUDADeviceContext`, which the bindings lack.
#[repr(C)]
struct CudaDevice {
    context: *mut c_void,
    stream: *mut c_void,
}

/// A picture from NVDEC.
pub struct NvdecPicture {
    /// As a software decoder would give it, but with no samples.
    pub header: frame::Video,
    pub frame: Frame,
    pub layout: Layout,
    pub is_damaged: bool,
}

/// One decoder's share of a card: FFmpeg's device, on a stream of its own. It must outlive the decoder.
pub struct Nvdec {
    device: *mut AVBufferRef,
    stream: Mutex<Stream>,
    engines: Arc<NvdecEngines>,
}

// SAFETY: FFmpeg's references may move between threads.
unsafe impl Send for Nvdec {}

impl Nvdec {
    pub fn new(engines: &Arc<NvdecEngines>) -> Result<Self> {
        let lacking = || Error::Nvdec(NvdecRefusal::NotInFfmpeg);
        let stream = Stream::new(&engines.gpu)?;
        let handles = CudaDevice { context: engines.gpu.bind()?, stream: stream.handle() };
        // SAFETY: a new CUDA device's `hwctx` is an `AVCUDADeviceContext`, and the handles outlive it.
        unsafe {
            let device = av_hwdevice_ctx_alloc(AVHWDeviceType::AV_HWDEVICE_TYPE_CUDA);
            let nvdec = Self { device, stream: stream.into(), engines: engines.clone() };
            let cuda = (*device.as_ref().ok_or_else(lacking)?.data.cast::<AVHWDeviceContext>()).hwctx;
            *cuda.cast() = handles;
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
    pub fn take(&self, image: &frame::Video) -> Result<Option<NvdecPicture>> {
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
            other => return Err(Error::Nvdec(NvdecRefusal::ChangesTo(format!("{other:?}")))),
        };
        if (raw.crop_left, raw.crop_top) != (0, 0) {
            return Err(Error::Nvdec(NvdecRefusal::Cropped));
        }
        // SAFETY: the frame is live.
        if !unsafe { av_frame_get_side_data(raw, AVFrameSideDataType::AV_FRAME_DATA_FILM_GRAIN_PARAMS) }
            .is_null()
        {
            return Err(Error::Nvdec(NvdecRefusal::FilmGrain));
        }
        let bytes = word.bytes();
        // SAFETY: a picture with a hardware context is in the GPU's memory, in this format.
        let planes = unsafe { self.copy_planes(raw, bytes) }.map_err(failure)?;
        let packing = |(plane, offset)| Packing { plane, offset, step: (plane + 1) * bytes, word, shift };
        let layout = Layout { components: [(0, 0), (1, 0), (1, bytes)].map(packing).into() };
        let header = header_of(image, Some(AVPixelFormat::from(planar) as c_int));
        // SAFETY: the picture has a hardware context, so it is NVDEC's, and copying bound the GPU's context.
        let is_intact = unsafe { self.engines.cuvid.is_intact(image) };
        self.engines.has_unjudged.fetch_or(is_intact.is_none(), Relaxed);
        Ok(Some(NvdecPicture {
            header,
            frame: Frame { planes },
            layout,
            is_damaged: is_intact == Some(false),
        }))
    }

    /// # Safety
    ///
    /// `picture` must be semi-planar 4:2:0 in this GPU's memory, with samples of this size.
    unsafe fn copy_planes(&self, picture: &AVFrame, sample_bytes: usize) -> crate::error::Result<Vec<Plane>> {
        let (width, height) = (picture.width as usize, picture.height as usize);
        let row_bytes = width.next_multiple_of(2) * sample_bytes;
        let sizes = [height, height.div_ceil(2)].map(|rows| PlaneSize { row_bytes, rows });
        let stride = row_bytes.next_multiple_of(ROW_ALIGNMENT);
        let places = [0..stride * height, stride * height..stride * (height + sizes[1].rows)];
        let surfaces = [0, 1].map(|plane| {
            let pitch = picture.linesize[plane] as usize;
            // SAFETY: the picture holds these rows, and outlives the waits below.
            (unsafe { View::from_raw(picture.data[plane] as u64, sizes[plane].span(pitch)) }, pitch)
        });
        let mut stream = self.stream.lock();
        let Ok(copy) = self.engines.frames.take(places[1].end) else {
            // The card is full, so this picture waits in host memory.
            let download = |(surface, pitch): (View<u8>, usize)| {
                let mut bytes = vec![0; surface.len()];
                stream.download(&mut [(surface, &mut bytes)]).map(|()| Plane::new(bytes, pitch))
            };
            return surfaces.into_iter().map(download).collect();
        };
        let to = View::of_plane(&copy, &self.engines.gpu)?;
        let queued = (0..2).try_for_each(|plane| {
            stream.copy_rows(surfaces[plane], (to.slice(places[plane].clone()), stride), sizes[plane])
        });
        stream.spin().and(queued)?;
        let copy = PlaneData::Gpu(copy);
        Ok(places.map(|place| Plane { data: copy.slice(place), stride }).into())
    }
}

impl Drop for Nvdec {
    fn drop(&mut self) {
        // SAFETY: the reference is null or this one's own.
        unsafe { av_buffer_unref(&mut self.device) }
    }
}
