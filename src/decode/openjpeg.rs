//! OpenJPEG, the reference decoder.
#![allow(unsafe_code)]

use std::{
    cell::Cell,
    ffi::{CStr, c_char, c_void},
    mem, ptr, slice,
};

use openjpeg_sys as opj;
use parking_lot::Mutex;

use crate::picture::Subsampling;

/// What a codestream says of one component.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Component {
    /// In samples.
    pub width: usize,
    /// In samples.
    pub height: usize,
    /// Bits in each sample.
    pub depth: u32,
    /// Whether the samples are signed. They are then two's complement in `depth` bits, as in a frame.
    pub signed: bool,
    /// Pixels per sample.
    pub subsampling: Subsampling,
}

/// A decoded codestream, neither upsampled nor converted to other colours.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decoded {
    /// What each component is.
    pub components: Vec<Component>,
    /// Each component's samples in raster order.
    pub samples: Vec<Vec<u16>>,
    /// What OpenJPEG found wrong and decoded all the same.
    pub warnings: Vec<String>,
}

/// Why a codestream gave no picture.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error("OpenJPEG cannot decode the codestream: {}", .message.as_deref().unwrap_or("it gives no reason"))]
    Refused { message: Option<String> },
    #[error("the codestream is cut short: it does not end with EOC")]
    CutShort,
    #[error("a component has {depth} bits; the limit is 16")]
    TooDeep { depth: u32 },
    #[error("a component has no samples")]
    EmptyComponent,
}

type Result<T> = std::result::Result<T, Error>;

/// The version of OpenJPEG that is linked in.
pub fn version() -> String {
    // SAFETY: the function returns a static string that ends in a zero byte.
    unsafe { CStr::from_ptr(opj::opj_version()) }.to_string_lossy().into_owned()
}

/// Decodes a codestream, SOC to EOC, on the calling thread. Truncated data is an error.
pub fn decode(codestream: &[u8]) -> Result<Decoded> {
    decode_layers(codestream, None)
}

/// Like [`decode`], but from only so many of the first quality layers.
pub fn decode_layers(codestream: &[u8], layers: Option<u16>) -> Result<Decoded> {
    run(codestream, 0, layers, 1)
}

/// Like [`decode_layers`], but without so many of the highest resolutions.
pub fn decode_part(codestream: &[u8], reduce: u8, layers: Option<u16>) -> Result<Decoded> {
    run(codestream, reduce, layers, 1)
}

/// Like [`decode`], but on so many threads.
pub fn decode_parallel(codestream: &[u8], threads: usize) -> Result<Decoded> {
    run(codestream, 0, None, threads)
}

fn run(codestream: &[u8], reduce: u8, layers: Option<u16>, threads: usize) -> Result<Decoded> {
    const BUFFER_BYTES: usize = 1 << 16;
    let input = Input { bytes: codestream, position: Cell::new(0) };
    let (errors, warnings) = (Log::default(), Log::default());
    // SAFETY: `input` and the logs outlive `handles`, and the callbacks take them back as the types
    // given here; `input` only on this thread. OpenJPEG accepts null handles in the calls before the
    // first check. The image is read only after every call has succeeded.
    let picture = unsafe {
        let mut handles = Handles {
            codec: opj::opj_create_decompress(opj::CODEC_FORMAT::OPJ_CODEC_J2K),
            stream: opj::opj_stream_create(BUFFER_BYTES, 1),
            image: ptr::null_mut(),
        };
        let Handles { codec, stream, .. } = handles;
        opj::opj_set_error_handler(codec, Some(log), user_data(&errors));
        opj::opj_set_warning_handler(codec, Some(log), user_data(&warnings));
        opj::opj_stream_set_user_data(stream, user_data(&input), None);
        opj::opj_stream_set_user_data_length(stream, codestream.len() as u64);
        opj::opj_stream_set_read_function(stream, Some(read));
        opj::opj_stream_set_skip_function(stream, Some(skip));
        opj::opj_stream_set_seek_function(stream, Some(seek));
        let mut parameters: opj::opj_dparameters_t = mem::zeroed();
        opj::opj_set_default_decoder_parameters(&mut parameters);
        parameters.cp_reduce = reduce.into();
        parameters.cp_layer = layers.unwrap_or(0).into();
        let workers = if threads > 1 { threads.min(256) as i32 } else { 0 };
        let decoded = !stream.is_null()
            && opj::opj_setup_decoder(codec, &mut parameters) != 0
            && opj::opj_decoder_set_strict_mode(codec, 1) != 0
            && opj::opj_codec_set_threads(codec, workers) != 0
            && opj::opj_read_header(stream, codec, &mut handles.image) != 0
            // Without this, a reduced picture that is away from the origin can get a column or row too many.
            && opj::opj_set_decode_area(codec, handles.image, 0, 0, 0, 0) != 0
            && opj::opj_decode(codec, stream, handles.image) != 0
            && opj::opj_end_decompress(codec, stream) != 0;
        decoded.then(|| {
            let image = &*handles.image;
            let components = slice::from_raw_parts(image.comps, image.numcomps as usize);
            components.iter().map(|component| copy_component(component)).collect::<Result<_>>()
        })
    };
    let errors = errors.into_inner();
    let Some(picture) = picture.filter(|_| errors.is_empty()) else {
        return Err(Error::Refused { message: errors.into_iter().next() });
    };
    if !codestream.ends_with(&[0xFF, 0xD9]) {
        return Err(Error::CutShort);
    }
    let (components, samples) = picture?;
    Ok(Decoded { components, samples, warnings: warnings.into_inner() })
}

/// # Safety
///
/// `component` must belong to a live image that `opj_decode` has filled.
unsafe fn copy_component(component: &opj::opj_image_comp_t) -> Result<(Component, Vec<u16>)> {
    let &opj::opj_image_comp_t { dx, dy, w, h, prec: depth, sgnd, data, .. } = component;
    if !(1..=16).contains(&depth) {
        return Err(Error::TooDeep { depth });
    }
    if data.is_null() {
        return Err(Error::EmptyComponent);
    }
    let (width, height, signed) = (w as usize, h as usize, sgnd != 0);
    let mask = (1 << depth) - 1;
    // SAFETY: OpenJPEG holds `w * h` samples behind a pointer that is not null.
    let samples = unsafe { slice::from_raw_parts(data, width * height) };
    let component = Component { width, height, depth, signed, subsampling: Subsampling { x: dx, y: dy } };
    Ok((component, samples.iter().map(|sample| (sample & mask) as u16).collect()))
}

/// Owns OpenJPEG's objects. Each is null or live.
pub(crate) struct Handles {
    pub codec: *mut opj::opj_codec_t,
    pub stream: *mut opj::opj_stream_t,
    pub image: *mut opj::opj_image_t,
}

impl Drop for Handles {
    fn drop(&mut self) {
        // SAFETY: each handle is null, which these functions allow, or live and owned by `self`.
        unsafe {
            opj::opj_image_destroy(self.image);
            opj::opj_stream_destroy(self.stream);
            opj::opj_destroy_codec(self.codec);
        }
    }
}

pub(crate) type Log = Mutex<Vec<String>>;

struct Input<'a> {
    bytes: &'a [u8],
    position: Cell<usize>,
}

pub(crate) fn user_data<T>(value: &T) -> *mut c_void {
    ptr::from_ref(value).cast_mut().cast()
}

pub(crate) unsafe extern "C" fn log(message: *const c_char, log: *mut c_void) {
    // SAFETY: OpenJPEG passes a C string, and the `Log` that it was given.
    let (message, log) = unsafe { (CStr::from_ptr(message), &*log.cast::<Log>()) };
    log.lock().push(message.to_string_lossy().trim().to_owned());
}

unsafe extern "C" fn read(buffer: *mut c_void, wanted: usize, input: *mut c_void) -> usize {
    const END_OF_STREAM: usize = usize::MAX;
    // SAFETY: OpenJPEG passes the `Input` that it was given.
    let input = unsafe { &*input.cast::<Input>() };
    let rest = &input.bytes[input.position.get()..];
    let count = wanted.min(rest.len());
    // SAFETY: `buffer` has room for `wanted` bytes, and `rest` holds at least `count`.
    unsafe { ptr::copy_nonoverlapping(rest.as_ptr(), buffer.cast(), count) };
    input.position.update(|position| position + count);
    if count == 0 { END_OF_STREAM } else { count }
}

unsafe extern "C" fn skip(count: i64, input: *mut c_void) -> i64 {
    // SAFETY: OpenJPEG passes the `Input` that it was given.
    let moved =
        unsafe { seek(((*input.cast::<Input>()).position.get() as i64).saturating_add(count), input) };
    if moved == 0 { -1 } else { count }
}

unsafe extern "C" fn seek(position: i64, input: *mut c_void) -> i32 {
    // SAFETY: OpenJPEG passes the `Input` that it was given.
    let input = unsafe { &*input.cast::<Input>() };
    let position = usize::try_from(position).ok().filter(|&position| position <= input.bytes.len());
    position.inspect(|&position| input.position.set(position)).is_some().into()
}
