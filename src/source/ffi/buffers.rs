//! Decoding and reading straight into the pool of memory that a GPU reads.

use std::{
    ffi::{c_int, c_void},
    fs::File,
    io,
    os::unix::fs::FileExt,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use ffmpeg_next::{
    Codec, Packet, codec, decoder,
    ffi::*,
    packet::{Mut, Ref},
    threading,
};

use super::{LogCapture, Nvdec};
use crate::{
    device::Device,
    gpu::{BufferPool, ChunkedUploader, Gpu, HostBuffer},
    picture::{Format, Layout},
};

/// The way onto the encoder's card, for samples in the layout that it expects.
pub struct UploadTarget {
    pub uploader: Arc<ChunkedUploader>,
    pub layout: Layout,
}

/// The encoder's card, for a decoder whose kernels make planar frames there.
#[derive(Clone)]
pub struct DecodeTarget {
    pub gpu: Gpu,
    /// The format that the input's pictures have.
    pub own_format: Format,
    /// The format that the encoder expects, which may have more bits.
    pub format: Format,
    pub is_full_range: bool,
    /// The bytes that frames may take before the encoder has them.
    pub budget: usize,
}

/// The GPU that decodes JPEG 2000.
pub struct Jpeg2000Gpu {
    pub device: Device,
    /// Whether the encoder can take the frames where they lie.
    pub keeps_frames: bool,
}

/// Where frames are put, and the device whose threads convert them, once there is one.
#[derive(Clone)]
pub struct Memory {
    pub(in crate::source) pool: Arc<BufferPool>,
    pub device: Arc<OnceLock<Device>>,
    pub(in crate::source) upload_target: Arc<OnceLock<UploadTarget>>,
    pub(in crate::source) decode_target: Arc<OnceLock<DecodeTarget>>,
    pub(in crate::source) jpeg2000_gpu: Arc<OnceLock<Jpeg2000Gpu>>,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            pool: BufferPool::shared(),
            device: Arc::default(),
            upload_target: Arc::default(),
            decode_target: Arc::default(),
            jpeg2000_gpu: Arc::default(),
        }
    }
}

impl Memory {
    /// How many uncompressed frames may be under way for these threads. Where they wait on the card,
    /// more may, so that no thread idles while a frame waits for its turn.
    pub fn read_ahead(&self, threads: usize) -> usize {
        if self.upload_target.get().is_some() { 2 * threads } else { threads }
    }

    /// Runs parallel work on the device's threads, if there is a device yet.
    pub fn on_threads<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match self.device.get() {
            Some(device) => device.on_threads(work),
            None => work(),
        }
    }
}

/// A reference to `len` bytes from the pool, if the host has the memory.
fn pooled_buffer(memory: &Memory, len: usize) -> Option<*mut AVBufferRef> {
    unsafe extern "C" fn release(owner: *mut c_void, _: *mut u8) {
        // SAFETY: this is the box given to `av_buffer_create`, which calls back once.
        drop(unsafe { Box::from_raw(owner.cast::<HostBuffer>()) });
    }
    let owner = Box::into_raw(Box::new(memory.pool.take(len).ok()?));
    // SAFETY: the box keeps the `len` bytes alive until `release`.
    unsafe {
        let buffer = av_buffer_create((*owner).as_mut_ptr(), len, Some(release), owner.cast(), 0);
        if buffer.is_null() {
            release(owner.cast(), std::ptr::null_mut());
        }
        (!buffer.is_null()).then_some(buffer)
    }
}

/// Lets FFmpeg lay out the frame, with the strides and padding that its decoder needs, then moves the
/// still empty planes into one buffer from the pool.
unsafe extern "C" fn get_buffer(context: *mut AVCodecContext, frame: *mut AVFrame, flags: c_int) -> c_int {
    // SAFETY: FFmpeg passes a live context and a frame that only this thread has. The new buffer has
    // room for each old one at a 64-byte boundary, and the frame's references are swapped one for one.
    unsafe {
        let status = avcodec_default_get_buffer2(context, frame, flags);
        let Some(watch) = LogCapture::of((*context).opaque).filter(|_| status >= 0) else { return status };
        let frame = &mut *frame;
        watch.begin_frame(context as usize, frame.pts);
        let planes = frame.buf.iter().take_while(|buffer| !buffer.is_null()).count();
        let is_plain = frame.width > 0
            && frame.hw_frames_ctx.is_null()
            && frame.format != AVPixelFormat::AV_PIX_FMT_PAL8 as c_int
            && (0..4).all(|plane| {
                frame.data[plane] == frame.buf[plane].as_ref().map_or(std::ptr::null_mut(), |b| b.data)
            });
        let room = |buffer: *mut AVBufferRef| (*buffer).size.next_multiple_of(64);
        let len = frame.buf[..planes].iter().map(|&buffer| room(buffer)).sum();
        if let Some(buffer) = is_plain.then(|| pooled_buffer(&watch.memory, len)).flatten() {
            // This decoder leaves damaged slices unwritten, and they must not show whatever was here before.
            if (*context).codec_id == AVCodecID::AV_CODEC_ID_PRORES {
                (*buffer).data.write_bytes(0, len);
            }
            let mut next = (*buffer).data;
            for plane in 0..planes {
                frame.data[plane] = next;
                next = next.add(room(frame.buf[plane]));
                av_buffer_unref(&mut frame.buf[plane]);
            }
            frame.buf[0] = buffer;
        }
        status
    }
}

/// FFmpeg 5 runs `get_buffer` on the calling thread alone unless told that it is safe, through a
/// constructor that later versions lack. Where the inherent one exists, it hides this one.
#[allow(dead_code)]
trait AlwaysSafe: Default {
    fn safe(_: bool) -> Self {
        Self::default()
    }
}
impl AlwaysSafe for threading::Config {}

/// A decoder's threads, and what they share out.
#[derive(Clone, Copy)]
pub enum Threads {
    /// Frames, or slices if the codec cannot.
    Frames(usize),
    /// The slices of one frame at a time, so that no frame is held back.
    Slices(usize),
}

impl Threads {
    pub const ONE: Self = Self::Frames(1);
}

/// Opens a decoder that reports to `watch`.
pub fn open_decoder(
    codec: Codec,
    parameters: codec::Parameters,
    time_base: ffmpeg_next::Rational,
    threads: Threads,
    watch: &LogCapture,
    nvdec: Option<&Nvdec>,
) -> Result<decoder::Opened, ffmpeg_next::Error> {
    /// From FFmpeg 6, this asks for NVDEC's own surfaces, which [`Nvdec::take`] copies at once.
    const UNSAFE_OUTPUT: c_int = 1 << 3;
    let mut context = codec::Context::new_with_codec(codec);
    context.set_parameters(parameters)?;
    context.set_threading(threading::Config::safe(true));
    // SAFETY: the context is not open yet, and these fields are the caller's to set.
    unsafe {
        let context = &mut *context.as_mut_ptr();
        context.opaque = watch.opaque();
        context.get_buffer2 = Some(get_buffer);
        (context.thread_count, context.thread_type) = match threads {
            Threads::Frames(count) => (count as c_int, FF_THREAD_FRAME | FF_THREAD_SLICE),
            Threads::Slices(count) => (count as c_int, FF_THREAD_SLICE),
        };
        context.err_recognition = AV_EF_CRCCHECK;
        // Otherwise FFmpeg leaves a crop on the left undone, to keep the rows aligned.
        context.flags |= AV_CODEC_FLAG_UNALIGNED as c_int;
        context.hw_device_ctx = nvdec.map_or(std::ptr::null_mut(), Nvdec::reference);
        context.hwaccel_flags |= UNSAFE_OUTPUT;
        context.pkt_timebase = time_base.into();
        // The decoder of SMPTE 302M then passes on words that are not PCM. Others lack the option.
        let (name, value) = (c"non_pcm_mode".as_ptr(), c"copy".as_ptr());
        av_opt_set(std::ptr::from_mut(context).cast(), name, value, AV_OPT_SEARCH_CHILDREN);
    }
    context.decoder().open_as(codec)
}

/// Where in a file a packet's data lies.
pub struct DeferredPacket {
    pub file: Arc<File>,
    pub offset: u64,
    pub len: usize,
}

impl DeferredPacket {
    /// Replaces the packet's data.
    pub fn read(&self, packet: &mut Packet, memory: &Memory) -> io::Result<()> {
        let size = c_int::try_from(self.len).map_err(|_| io::Error::other("it is over 2 GiB"))?;
        let padded = self.len + AV_INPUT_BUFFER_PADDING_SIZE as usize;
        // SAFETY: the packet takes over a new buffer of `padded` initialised bytes that nothing else refers to.
        let data = unsafe {
            let buffer = pooled_buffer(memory, padded).ok_or(io::ErrorKind::OutOfMemory)?;
            let data = (*buffer).data;
            let packet = &mut *packet.as_mut_ptr();
            av_buffer_unref(&mut packet.buf);
            (packet.buf, packet.data, packet.size) = (buffer, data, size);
            std::slice::from_raw_parts_mut(data, padded)
        };
        let (data, padding) = data.split_at_mut(self.len);
        padding.fill(0);
        self.file.read_exact_at(data, self.offset)
    }
}

/// The packet's data, without the copy that cloning a packet makes.
pub fn share(packet: &Packet) -> Option<Bytes> {
    struct Data(Packet);

    impl AsRef<[u8]> for Data {
        fn as_ref(&self) -> &[u8] {
            self.0.data().unwrap_or_default()
        }
    }

    let mut shared = Packet::empty();
    // SAFETY: both packets are live, and the new one is empty.
    let status = unsafe { av_packet_ref(shared.as_mut_ptr(), packet.as_ptr()) };
    (status == 0).then(|| Bytes::from_owner(Data(shared)))
}
