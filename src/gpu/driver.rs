//! A [`Card`] over the CUDA driver, which is loaded at run time.
#![allow(unsafe_code)]

use std::{
    collections::HashMap,
    ffi::{CStr, CString},
    ops::Range,
    sync::Arc,
};

use cudarc::driver::{
    CudaContext, DriverError, result,
    sys::{self, CUevent_flags, CUresult},
};

use super::{
    buffers::Pin,
    card::{Address, Card, Stream},
};
use crate::error::{Error, Result};

/// The driver compiles this for the card, and caches the result.
const KERNELS: &str = concat!(include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx")), "\0");
const OLDEST_CAPABILITY: (i32, i32) = (7, 5);
/// CUDA 11.4, whose functions the bindings expect.
const OLDEST_DRIVER: i32 = 11_040;

fn describe(error: DriverError) -> String {
    let text = error.error_string().map(CStr::to_string_lossy).unwrap_or_default();
    format!("{text} ({:?})", error.0)
}

fn fault(error: DriverError) -> Error {
    Error::Gpu(describe(error))
}

/// Tells a lack of memory, which smaller batches may cure, from a fault.
fn refusal(error: DriverError, what: String) -> Error {
    if error.0 == CUresult::CUDA_ERROR_OUT_OF_MEMORY { Error::OutOfMemory(what) } else { fault(error) }
}

pub(crate) fn open(ordinal: usize) -> Result<Arc<dyn Card>, String> {
    // SAFETY: this only loads the driver's library. Any other call would panic without it.
    if !unsafe { sys::is_culib_present() } {
        return Err("the NVIDIA driver (libcuda) is not installed".into());
    }
    result::init().map_err(describe)?;
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&raw mut version) }.result().map_err(describe)?;
    if version < OLDEST_DRIVER {
        return Err("the NVIDIA driver is too old; version 470 or later is needed".into());
    }
    let count = result::device::get_count().map_err(describe)?;
    if ordinal >= count as usize {
        return Err(format!("there is no GPU {ordinal}; this machine has {count}, numbered from 0"));
    }
    let context = CudaContext::new(ordinal).map_err(|error| format!("GPU {ordinal}: {}", describe(error)))?;
    let name = context.name().map_err(describe)?;
    let (major, minor) = context.compute_capability().map_err(describe)?;
    if (major, minor) < OLDEST_CAPABILITY {
        return Err(format!("{name} has compute capability {major}.{minor}; 7.5 or later is needed"));
    }
    let module = Module::load(context).map_err(|error| format!("{name}: {}", describe(error)))?;
    Ok(Arc::new(CudaCard { name, module: Arc::new(module) }))
}

/// The kernels, in the context that they were loaded into.
struct Module {
    context: Arc<CudaContext>,
    handle: sys::CUmodule,
}

// SAFETY: the driver's handles may be used from any thread that has bound their context.
unsafe impl Send for Module {}
// SAFETY: as above, and the driver locks its own state.
unsafe impl Sync for Module {}

impl Module {
    fn load(context: Arc<CudaContext>) -> Result<Self, DriverError> {
        // SAFETY: the text ends in a zero byte, and making the context bound it to this thread.
        let handle = unsafe { result::module::load_data(KERNELS.as_ptr().cast()) }?;
        Ok(Self { context, handle })
    }

    fn bind(&self) -> Result<()> {
        self.context.bind_to_thread().map_err(fault)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: every stream that could launch from the module kept it alive, and has waited.
        let _ = self.bind().map(|()| unsafe { result::module::unload(self.handle) });
    }
}

struct CudaCard {
    name: String,
    module: Arc<Module>,
}

impl Card for CudaCard {
    fn name(&self) -> &str {
        &self.name
    }

    fn ordinal(&self) -> usize {
        self.module.context.ordinal()
    }

    fn free_memory(&self) -> Result<usize> {
        self.module.bind()?;
        Ok(result::mem_get_info().map_err(fault)?.0)
    }

    fn allocate(&self, len: usize) -> Result<Address> {
        self.module.bind()?;
        let what = || {
            format!(
                "the GPU has no room for {} MiB more; free some, or use the CPU back end",
                len.div_ceil(1 << 20)
            )
        };
        // SAFETY: allocating has no conditions.
        let address = unsafe { result::malloc_sync(len) }.map_err(|error| refusal(error, what()))?;
        // Wide loads read padding, and must not find what another job left there.
        // SAFETY: the range is the one just allocated, and the null stream always exists.
        unsafe {
            result::memset_d8_sync(address, 0, len)
                .and_then(|()| result::stream::synchronize(result::stream::null()))
        }
        .map_err(fault)?;
        Ok(address)
    }

    fn free(&self, address: Address, _: usize) {
        // SAFETY: a buffer frees its own address once, and the driver waits for kernels that use it.
        let _ = self.module.bind().map(|()| unsafe { result::free_sync(address) });
    }

    fn pin(&self, addresses: Range<usize>) -> Option<Pin> {
        self.module.bind().ok()?;
        let (start, flags) = (addresses.start, sys::CU_MEMHOSTREGISTER_PORTABLE);
        // SAFETY: the caller keeps these pages mapped until the pin is dropped.
        unsafe { sys::cuMemHostRegister_v2(start as _, addresses.len(), flags) }.result().ok()?;
        Some(Box::new(Pinned { start, module: self.module.clone() }))
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        self.module.bind()?;
        let handle = result::stream::create(result::stream::StreamKind::NonBlocking).map_err(fault)?;
        // A thread that waits on this sleeps, and leaves its core to the decoder.
        let event = result::event::create(CUevent_flags::CU_EVENT_BLOCKING_SYNC).map_err(fault)?;
        Ok(Box::new(CudaStream { module: self.module.clone(), handle, event, kernels: HashMap::new() }))
    }
}

struct Pinned {
    start: usize,
    module: Arc<Module>,
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: copies borrow the bytes until they have finished.
        let _ = self.module.bind().map(|()| unsafe { sys::cuMemHostUnregister(self.start as _) });
    }
}

struct CudaStream {
    module: Arc<Module>,
    handle: sys::CUstream,
    event: sys::CUevent,
    kernels: HashMap<String, sys::CUfunction>,
}

// SAFETY: each method binds the context to its thread first.
unsafe impl Send for CudaStream {}

impl CudaStream {
    fn kernel(&mut self, name: &str) -> Result<sys::CUfunction> {
        if let Some(&kernel) = self.kernels.get(name) {
            return Ok(kernel);
        }
        // SAFETY: the module is loaded while `self` lives.
        let kernel = unsafe {
            result::module::get_function(self.module.handle, CString::new(name).unwrap_or_default())
        };
        Ok(*self.kernels.entry(name.into()).or_insert(kernel.map_err(fault)?))
    }
}

impl Stream for CudaStream {
    fn write(&mut self, to: Address, bytes: &[u8]) -> Result<()> {
        self.module.bind()?;
        // SAFETY: the driver copies pageable memory aside before it returns.
        unsafe { result::memcpy_htod_async(to, bytes, self.handle) }.map_err(fault)
    }

    fn upload(&mut self, copies: &[(Address, &[u8])]) -> Result<()> {
        let queued = copies.iter().try_for_each(|&(to, bytes)| self.write(to, bytes));
        self.wait().and(queued)
    }

    fn download(&mut self, copies: &mut [(Address, &mut [u8])]) -> Result<()> {
        self.module.bind()?;
        // SAFETY: the wait below, which comes even after an error, ends the copies within the borrow.
        let queued = copies
            .iter_mut()
            .try_for_each(|(from, bytes)| unsafe { result::memcpy_dtoh_async(bytes, *from, self.handle) });
        self.wait().and(queued.map_err(fault))
    }

    fn launch(&mut self, kernel: &str, grid: [u32; 3], threads: u32, arguments: &[u8]) -> Result<()> {
        self.module.bind()?;
        let kernel = self.kernel(kernel)?;
        let parameters = &mut [arguments.as_ptr().cast_mut().cast()];
        // SAFETY: each kernel takes one struct, which the driver copies. The emulator checks its size.
        unsafe { result::launch_kernel(kernel, grid.into(), (threads, 1, 1), 0, self.handle, parameters) }
            .map_err(fault)
    }

    fn wait(&mut self) -> Result<()> {
        self.module.bind()?;
        // SAFETY: both handles live until `drop`.
        unsafe {
            result::event::record(self.event, self.handle)
                .and_then(|()| result::event::synchronize(self.event))
        }
        .map_err(fault)
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        let _ = self.wait();
        // SAFETY: neither handle is used again.
        let _ = unsafe { (result::event::destroy(self.event), result::stream::destroy(self.handle)) };
    }
}
