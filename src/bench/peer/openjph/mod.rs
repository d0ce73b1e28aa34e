//! OpenJPH, and its encoder. It has only a C++ interface, so this calls its methods by their names in the
//! Itanium ABI, and loads only the version whose headers these layouts follow.
#![allow(unsafe_code)]

mod decoder;

use std::{ffi::c_void, mem, ptr, slice, sync::LazyLock};

use libloading::Library;

use self::decoder::InputFile;
pub(super) use self::decoder::OpenJphDecoder;
use super::{PeerGoal, Workload, has_colour_transform, openjpeg::widen, quality_for};
use crate::bench::{Attempt, Run, mean_bytes, peer::timing::PeerCodec};
use crate::text::counted;

const VERSION: &str = "0.31";

/// `codestream` and the `param_` classes: each is one pointer to its state.
type Handle = *mut c_void;

#[repr(C)]
struct Point(u32, u32);

/// `line_buf`.
#[repr(C)]
struct Line {
    size: usize,
    pre_size_and_flags: [u32; 2],
    samples: *mut i32,
}

/// `mem_outfile`.
#[repr(C)]
struct MemoryFile {
    table_flags_and_sizes: [usize; 4],
    start: *const u8,
    end: *const u8,
}

macro_rules! methods {
    ($($method:ident = $symbol:literal($($argument:ty),*) $(-> $result:ty)?;)*) => {
        struct Api {
            $($method: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            /// What a `mem_infile` points to for its virtual methods.
            input_file_methods: usize,
            _library: Library,
        }

        static API: LazyLock<Result<Api, libloading::Error>> = LazyLock::new(|| {
            // SAFETY: the library's initialisers ask nothing of the caller, each name spells out its
            // arguments, and `_library` keeps the functions in memory.
            unsafe {
                let library = Library::new(format!("libopenjph.so.{VERSION}"))?;
                // An object points past the first two words of its class's table.
                let table: *const usize = *library.get("_ZTVN4ojph10mem_infileE")?;
                Ok(Api {
                    $($method: *library.get(concat!("_ZN4ojph", $symbol))?,)*
                    input_file_methods: table.add(2).expose_provenance(),
                    _library: library,
                })
            }
        });
    };
}

methods! {
    new_file = "11mem_outfileC1Ev"(*mut MemoryFile);
    drop_file = "11mem_outfileD1Ev"(*mut MemoryFile);
    open_file = "11mem_outfile4openEmb"(*mut MemoryFile, usize, bool);
    new = "10codestreamC1Ev"(*mut Handle);
    drop = "10codestreamD1Ev"(*mut Handle);
    siz = "10codestream10access_sizEv"(*mut Handle) -> Handle;
    cod = "10codestream10access_codEv"(*mut Handle) -> Handle;
    qcd = "10codestream10access_qcdEv"(*mut Handle) -> Handle;
    set_planar = "10codestream10set_planarEb"(*mut Handle, bool);
    write_headers = "10codestream13write_headersEPNS_12outfile_baseEPKNS_16comment_exchangeEj"
        (*mut Handle, *mut MemoryFile, *const c_void, u32);
    exchange = "10codestream8exchangeEPNS_8line_bufERj"(*mut Handle, *mut Line, *mut u32) -> *mut Line;
    open_input = "10mem_infile4openEPKhm"(*mut InputFile, *const u8, usize);
    read_headers = "10codestream12read_headersEPNS_11infile_baseE"(*mut Handle, *mut InputFile);
    create = "10codestream6createEv"(*mut Handle);
    pull = "10codestream4pullERj"(*mut Handle, *mut u32) -> *mut Line;
    flush = "10codestream5flushEv"(*mut Handle);
    close = "10codestream5closeEv"(*mut Handle);
    restart = "10codestream7restartEv"(*mut Handle);
    set_extent = "9param_siz16set_image_extentENS_5pointE"(*mut Handle, Point);
    set_components = "9param_siz18set_num_componentsEj"(*mut Handle, u32);
    set_component = "9param_siz13set_componentEjRKNS_5pointEjb"(*mut Handle, u32, *const Point, u32, bool);
    set_levels = "9param_cod21set_num_decompositionEj"(*mut Handle, u32);
    set_colour_transform = "9param_cod19set_color_transformEb"(*mut Handle, bool);
    set_reversible = "9param_cod14set_reversibleEb"(*mut Handle, bool);
    set_step = "9param_qcd15set_irrev_quantEf"(*mut Handle, f32);
}

fn api() -> Attempt<&'static Api> {
    Ok(API.as_ref().map_err(|_| format!("libopenjph.so.{VERSION} was not found"))?)
}

pub(super) fn version() -> Attempt<String> {
    api().map(|_| VERSION.into())
}

pub(super) fn time(workload: &Workload, goal: &PeerGoal) -> (String, Attempt<Run>) {
    // From half the range of the samples, at quality 1, to a part in 200,000.
    let step_at = |quality: f64| (-1.0 - quality / 6.0).exp2() as f32;
    let bytes_at = |quality| {
        Ok(mean_bytes(&OpenJph::new(workload, Some(step_at(quality)))?.encode_clip(workload.clip)?))
    };
    let step = match *goal {
        PeerGoal::Lossless => Ok(None),
        PeerGoal::Bytes { mean: bytes, .. } | PeerGoal::QFactor { bytes, .. } => {
            quality_for(bytes, bytes_at).map(|quality| Some(step_at(quality)))
        }
    };
    let run = step.and_then(|step| workload.timing(workload.threads, 1).run(|| OpenJph::new(workload, step)));
    (format!("64x64 blocks, {}", counted(workload.threads, "thread")), run)
}

struct OpenJph<'a> {
    api: &'static Api,
    workload: &'a Workload<'a>,
    /// Lossless unless set.
    step: Option<f32>,
    codestream: Handle,
    /// The codestream keeps its address.
    file: Box<MemoryFile>,
    is_open: bool,
}

impl<'a> OpenJph<'a> {
    fn new(workload: &'a Workload<'a>, step: Option<f32>) -> Attempt<Self> {
        let api = api()?;
        // SAFETY: all zeros are a value of the file, and each constructor gets room for its class.
        unsafe {
            let (mut codestream, mut file) = (ptr::null_mut(), Box::new(mem::zeroed()));
            (api.new)(&raw mut codestream);
            (api.new_file)(&raw mut *file);
            Ok(Self { api, workload, step, codestream, file, is_open: false })
        }
    }
}

impl PeerCodec for OpenJph<'_> {
    const NEEDS_WARMING: bool = true;

    fn submit(&mut self, frame: usize) -> Attempt<()> {
        let (api, clip, codestream) = (self.api, self.workload.clip, &raw mut self.codestream);
        let (format, decorrelates) = (clip.input.format, has_colour_transform(clip.input.format.model));
        let rows = clip.frames[frame].planes.iter().map(|plane| Ok(plane.host_bytes()?.chunks(plane.stride)));
        let mut rows = rows.collect::<Attempt<Vec<_>>>()?;
        // SAFETY: the calls come in the order that the library documents, with parameters within its
        // limits, so it throws nothing. Each line has room for a row of the component that it names.
        unsafe {
            if mem::replace(&mut self.is_open, true) {
                (api.close)(codestream);
                (api.restart)(codestream);
            }
            let (siz, cod) = (&mut (api.siz)(codestream), &mut (api.cod)(codestream));
            (api.set_extent)(siz, Point(format.width, format.height));
            (api.set_components)(siz, format.components() as u32);
            for component in 0..format.components() {
                let step = format.component_subsampling(component);
                (api.set_component)(siz, component as u32, &Point(step.x, step.y), format.depth, false);
            }
            (api.set_levels)(cod, self.workload.levels());
            (api.set_colour_transform)(cod, decorrelates);
            (api.set_reversible)(cod, self.step.is_none());
            if let Some(step) = self.step {
                (api.set_step)(&mut (api.qcd)(codestream), step);
            }
            (api.set_planar)(codestream, !decorrelates);
            (api.open_file)(&raw mut *self.file, clip.frame_bytes(), false);
            (api.write_headers)(codestream, &raw mut *self.file, ptr::null(), 0);
            let mut component = 0;
            let mut line = (api.exchange)(codestream, ptr::null_mut(), &raw mut component);
            while !line.is_null() {
                let row = rows[component as usize].next().ok_or("it asked for too many rows")?;
                widen(
                    row,
                    slice::from_raw_parts_mut((*line).samples, format.component_size(component as usize).0),
                );
                line = (api.exchange)(codestream, line, &raw mut component);
            }
            (api.flush)(codestream);
        }
        Ok(())
    }

    fn collect(&mut self) -> Attempt<&[u8]> {
        // SAFETY: a frame has been submitted, so the file holds these bytes until the next one is.
        Ok(unsafe {
            slice::from_raw_parts(self.file.start, self.file.end.offset_from_unsigned(self.file.start))
        })
    }
}

impl Drop for OpenJph<'_> {
    fn drop(&mut self) {
        // SAFETY: both were constructed, and neither is used again.
        unsafe {
            (self.api.drop)(&raw mut self.codestream);
            (self.api.drop_file)(&raw mut *self.file);
        }
    }
}
