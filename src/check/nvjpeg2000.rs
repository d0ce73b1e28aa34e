//! nvJPEG2000's C interface, as `nvjpeg2k.h` 0.11 declares it.
#![allow(unsafe_code)]

use std::{
    ffi::{c_int, c_void},
    sync::LazyLock,
};

use libloading::Library;

const LIBRARY: &str = "libnvjpeg2k.so.0";
/// The oldest version whose header is known to agree with these declarations.
const OLDEST: [c_int; 2] = [0, 9];

pub const COLOUR_SPACE_SRGB: c_int = 1;
pub const COLOUR_SPACE_GREY: c_int = 2;
pub const COLOUR_SPACE_SYCC: c_int = 3;
pub const PIXEL_U8: c_int = 0;
pub const PIXEL_U16: c_int = 1;
pub const QUALITY_Q_FACTOR: c_int = 2;
const MAX_RESOLUTIONS: usize = 33;

/// An encoder, a decoder, or their state or parameters.
pub type Handle = *mut c_void;
/// `cudaStream_t`.
type CudaStream = *mut c_void;

/// `nvjpeg2kImageComponentInfo_t`.
#[derive(Default)]
#[repr(C)]
pub struct ComponentInfo {
    pub width: u32,
    pub height: u32,
    pub precision: u8,
    pub signed: u8,
}

/// `nvjpeg2kImageInfo_t`.
#[derive(Default)]
#[repr(C)]
pub struct ImageInfo {
    size: [u32; 2],
    tile_size: [u32; 2],
    tiles: [u32; 2],
    pub components: u32,
}

/// `nvjpeg2kEncodeConfig_t`. Zeros mean a bare Part 1 codestream, one tile, LRCP and no precincts.
#[repr(C)]
pub struct EncodeConfig {
    pub stream_type: c_int,
    pub colour_space: c_int,
    pub rsiz: u16,
    pub width: u32,
    pub height: u32,
    pub enable_tiling: u32,
    pub tile_width: u32,
    pub tile_height: u32,
    pub components: u32,
    pub component_info: *mut ComponentInfo,
    pub enable_sop: u32,
    pub enable_eph: u32,
    pub progression: c_int,
    pub layers: u32,
    pub mct: u32,
    pub resolutions: u32,
    pub block_width: u32,
    pub block_height: u32,
    pub encode_modes: u32,
    pub irreversible: u32,
    pub precincts: u32,
    pub precinct_widths: [u32; MAX_RESOLUTIONS],
    pub precinct_heights: [u32; MAX_RESOLUTIONS],
}

/// `nvjpeg2kImage_t`.
#[repr(C)]
pub struct Image {
    /// Device pointers.
    pub planes: *mut *mut c_void,
    pub pitches: *mut usize,
    pub pixel_type: c_int,
    pub components: u32,
}

macro_rules! functions {
    ($($method:ident = $symbol:ident($($argument:ident: $type:ty),*);)*) => {
        pub struct Api {
            $($method: unsafe extern "C" fn($($type),*) -> c_int,)*
            _library: Library,
        }

        impl Api {
            fn load() -> Result<Self, libloading::Error> {
                // SAFETY: the library's initialisers ask nothing of the caller, each type is the
                // header's, and `_library` keeps the functions in memory.
                unsafe {
                    let library = Library::new(LIBRARY)?;
                    Ok(Self { $($method: *library.get(stringify!($symbol))?,)* _library: library })
                }
            }

            $(
                /// # Safety
                ///
                /// As the header says of the function behind it.
                pub unsafe fn $method(&self, $($argument: $type),*) -> Result<(), Failure> {
                    // SAFETY: passed on to the caller.
                    check(stringify!($symbol), unsafe { (self.$method)($($argument),*) })
                }
            )*
        }
    };
}

functions! {
    property = nvjpeg2kGetProperty(kind: c_int, value: *mut c_int);
    create_encoder = nvjpeg2kEncoderCreateSimple(encoder: *mut Handle);
    destroy_encoder = nvjpeg2kEncoderDestroy(encoder: Handle);
    create_state = nvjpeg2kEncodeStateCreate(encoder: Handle, state: *mut Handle);
    destroy_state = nvjpeg2kEncodeStateDestroy(state: Handle);
    create_params = nvjpeg2kEncodeParamsCreate(params: *mut Handle);
    destroy_params = nvjpeg2kEncodeParamsDestroy(params: Handle);
    set_config = nvjpeg2kEncodeParamsSetEncodeConfig(params: Handle, config: *mut EncodeConfig);
    set_quality = nvjpeg2kEncodeParamsSpecifyQuality(params: Handle, kind: c_int, value: f64);
    encode = nvjpeg2kEncode(encoder: Handle, state: Handle, params: Handle, image: *const Image, stream: CudaStream);
    retrieve = nvjpeg2kEncodeRetrieveBitstream(
        encoder: Handle, state: Handle, bytes: *mut u8, len: *mut usize, stream: CudaStream
    );
    create_decoder = nvjpeg2kCreateSimple(decoder: *mut Handle);
    destroy_decoder = nvjpeg2kDestroy(decoder: Handle);
    create_decode_state = nvjpeg2kDecodeStateCreate(decoder: Handle, state: *mut Handle);
    destroy_decode_state = nvjpeg2kDecodeStateDestroy(state: Handle);
    create_parser = nvjpeg2kStreamCreate(parser: *mut Handle);
    destroy_parser = nvjpeg2kStreamDestroy(parser: Handle);
    parse = nvjpeg2kStreamParse(
        decoder: Handle, bytes: *const u8, len: usize, save_metadata: c_int, save_stream: c_int, parser: Handle
    );
    image_info = nvjpeg2kStreamGetImageInfo(parser: Handle, info: *mut ImageInfo);
    component_info = nvjpeg2kStreamGetImageComponentInfo(parser: Handle, info: *mut ComponentInfo, index: u32);
    decode = nvjpeg2kDecode(decoder: Handle, state: Handle, parser: Handle, image: *mut Image, stream: CudaStream);
}

impl Api {
    /// Loaded once and never unloaded: the CUDA runtime inside it leaves exit handlers behind.
    pub fn get() -> Result<&'static Self, String> {
        static API: LazyLock<Result<Api, libloading::Error>> = LazyLock::new(Api::load);
        let api = API.as_ref().map_err(|error| {
            let cause = std::error::Error::source(error).map_or(error.to_string(), ToString::to_string);
            format!("{cause}; put the folder of {LIBRARY} in LD_LIBRARY_PATH")
        })?;
        let [major, minor, _] = api.version().map_err(|failure| failure.to_string())?;
        if [major, minor] < OLDEST {
            let [least_major, least_minor] = OLDEST;
            return Err(format!(
                "{LIBRARY} is {major}.{minor}; it must be {least_major}.{least_minor} or later"
            ));
        }
        Ok(api)
    }

    /// Major, minor and patch.
    pub fn version(&self) -> Result<[c_int; 3], Failure> {
        let mut version = [0; 3];
        for (kind, part) in (0..).zip(&mut version) {
            // SAFETY: properties 0 to 2 are the parts of the version, and `part` can be written.
            unsafe { self.property(kind, part) }?;
        }
        Ok(version)
    }
}

/// A call that did not succeed.
#[derive(Debug, thiserror::Error)]
#[error("{function} failed with status {status} ({})", self.meaning())]
pub struct Failure {
    function: &'static str,
    status: c_int,
}

impl Failure {
    /// Whether the library says that it lacks a feature.
    pub fn is_unsupported(&self) -> bool {
        matches!(self.status, 4 | 9)
    }

    fn meaning(&self) -> &'static str {
        match self.status {
            _ if self.is_unsupported() => "not supported",
            1 => "not initialised",
            2 => "invalid parameter",
            3 => "bad codestream",
            5 => "out of memory",
            6 => "execution failed",
            7 => "the GPU is too old",
            _ => "internal error",
        }
    }
}

fn check(function: &'static str, status: c_int) -> Result<(), Failure> {
    if status == 0 { Ok(()) } else { Err(Failure { function, status }) }
}
