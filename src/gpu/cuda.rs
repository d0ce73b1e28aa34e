//! A [`Driver`] over NVIDIA's, which is loaded at run time.
#![allow(unsafe_code)]

use std::{
    collections::HashMap,
    ffi::{CStr, CString, c_void},
    ops::Range,
    sync::Arc,
};

use cudarc::driver::{CudaContext, DriverError, result, sys};
use parking_lot::Mutex;

use super::{
    buffers::Pin,
    driver::{Address, Driver, DriverEvent, DriverStream, Launch, Module, module},
};
use crate::error::{Error, GpuFault, NoGpu, Result, Shortage};

pub(super) static SIMT: Module = module!("simt");
/// What a context and its modules take of a card, rounded up from the 530 MiB of an H100's. The driver tells
/// only what is free, which other programs change too.
pub(super) const CONTEXT_BYTES: usize = 700_000_000;
const OLDEST_CAPABILITY: (i32, i32) = (7, 5);
/// CUDA 11.4, whose functions the bindings expect.
const OLDEST_DRIVER: i32 = 11_040;

fn describe(error: DriverError) -> GpuFault {
    let text = error.error_string().map(CStr::to_string_lossy).unwrap_or_default().into();
    GpuFault::Driver { code: error.0 as u32, name: format!("{:?}", error.0), text }
}

fn fault(error: DriverError) -> Error {
    match error.0 {
        // This alone leaves the context usable, and may pass.
        sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => Shortage::GpuDriver.into(),
        _ => describe(error).into(),
    }
}

pub(super) fn open(ordinal: usize) -> Result<Arc<dyn Driver>, NoGpu> {
    let refused = |error| NoGpu::Refused { ordinal, cause: describe(error) };
    // SAFETY: this only loads the driver's library. Any other call would panic without it.
    if !unsafe { sys::is_culib_present() } {
        return Err(NoGpu::NoDriver);
    }
    result::init().map_err(refused)?;
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&raw mut version) }.result().map_err(refused)?;
    if version < OLDEST_DRIVER {
        return Err(NoGpu::OldDriver);
    }
    let count = result::device::get_count().map_err(refused)? as usize;
    if ordinal >= count {
        return Err(NoGpu::NoSuchGpu { ordinal, count });
    }
    let primary = CudaContext::new(ordinal).map_err(refused)?;
    let name = primary.name().map_err(refused)?;
    let (major, minor) = primary.compute_capability().map_err(refused)?;
    if (major, minor) < OLDEST_CAPABILITY {
        return Err(NoGpu::OldGpu { name, major, minor });
    }
    let context = Arc::new(Context { primary, name, modules: Mutex::default() });
    context.module(&SIMT).map_err(refused)?;
    Ok(Arc::new(context))
}

/// A GPU's primary context, and the modules that have been loaded into it.
struct Context {
    primary: Arc<CudaContext>,
    name: String,
    modules: Mutex<HashMap<&'static str, sys::CUmodule>>,
}

// SAFETY: the driver's handles may be used from any thread that has bound their context.
unsafe impl Send for Context {}
// SAFETY: as above, and the driver locks its own state.
unsafe impl Sync for Context {}

impl Context {
    /// Makes calls to the driver with this context current.
    fn call<T>(&self, calls: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        self.primary.bind_to_thread().and_then(|()| calls()).map_err(fault)
    }

    /// The driver compiles the PTX for this GPU, and caches the result on disk. The context must be current.
    fn module(&self, module: &Module) -> Result<sys::CUmodule, DriverError> {
        let mut modules = self.modules.lock();
        if !modules.contains_key(module.name) {
            // SAFETY: the text ends in a zero byte.
            modules.insert(module.name, unsafe { result::module::load_data(module.ptx.as_ptr().cast()) }?);
        }
        Ok(modules[module.name])
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        for &module in self.modules.lock().values() {
            // SAFETY: every stream that could launch from the module kept it alive, and has waited.
            let _ = self.call(|| unsafe { result::module::unload(module) });
        }
    }
}

impl Driver for Arc<Context> {
    fn name(&self) -> &str {
        &self.name
    }

    fn ordinal(&self) -> usize {
        self.primary.ordinal()
    }

    fn bind(&self) -> Result<*mut c_void> {
        self.call(|| Ok(self.primary.cu_ctx().cast()))
    }

    fn load(&self, module: &Module) -> Result<()> {
        self.call(|| self.module(module).map(drop))
    }

    fn stream(&self) -> Result<Box<dyn DriverStream>> {
        let idle = CudaEvent::new(self)?;
        let handle = self.call(|| result::stream::create(result::stream::StreamKind::NonBlocking))?;
        Ok(Box::new(CudaStream { context: self.clone(), handle, idle, kernels: HashMap::new() }))
    }

    fn free_memory(&self) -> Result<usize> {
        Ok(self.call(result::mem_get_info)?.0)
    }

    fn allocate(&self, len: usize) -> Result<Address> {
        self.bind()?;
        // SAFETY: allocating has no conditions.
        let address = unsafe { result::malloc_sync(len) }.map_err(|error| match error.0 {
            // Smaller batches may cure this one.
            sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => Shortage::Gpu { bytes: len }.into(),
            _ => fault(error),
        })?;
        // Wide loads read padding, and must not find what another job left there.
        // SAFETY: the range is the one just allocated, and the null stream always exists.
        self.call(|| unsafe {
            result::memset_d8_sync(address, 0, len)?;
            result::stream::synchronize(result::stream::null())
        })?;
        Ok(address)
    }

    unsafe fn free(&self, address: Address, _: usize) {
        // SAFETY: this is a whole allocation, and the driver waits for kernels that use it.
        let _ = self.call(|| unsafe { result::free_sync(address) });
    }

    unsafe fn pin(&self, addresses: Range<usize>) -> Option<Pin> {
        let (start, flags) = (addresses.start, sys::CU_MEMHOSTREGISTER_PORTABLE);
        // SAFETY: the caller keeps these pages mapped until the pin is dropped.
        self.call(|| unsafe { sys::cuMemHostRegister_v2(start as _, addresses.len(), flags) }.result())
            .ok()?;
        Some(Box::new(Pinned { start, context: self.clone() }))
    }
}

struct Pinned {
    start: usize,
    context: Arc<Context>,
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: copies borrow the bytes until they have finished.
        let _ = self.context.call(|| unsafe { sys::cuMemHostUnregister(self.start as _) }.result());
    }
}

struct CudaEvent {
    context: Arc<Context>,
    handle: sys::CUevent,
}

// SAFETY: each use binds the context to its thread first.
unsafe impl Send for CudaEvent {}
// SAFETY: as above, and the driver locks its own state.
unsafe impl Sync for CudaEvent {}

impl CudaEvent {
    fn new(context: &Arc<Context>) -> Result<Self> {
        // A thread that waits on such an event sleeps.
        let handle = context.call(|| result::event::create(sys::CUevent_flags::CU_EVENT_BLOCKING_SYNC))?;
        Ok(Self { context: context.clone(), handle })
    }
}

impl DriverEvent for CudaEvent {
    fn precede(&self, stream: &dyn DriverStream) -> Result<()> {
        // SAFETY: both handles are live.
        self.context
            .call(|| unsafe { sys::cuStreamWaitEvent(stream.handle().cast(), self.handle, 0) }.result())
    }
}

impl Drop for CudaEvent {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again, and the driver keeps the event for streams that wait on it.
        let _ = self.context.call(|| unsafe { result::event::destroy(self.handle) });
    }
}

struct CudaStream {
    context: Arc<Context>,
    handle: sys::CUstream,
    /// What the host waits on.
    idle: CudaEvent,
    /// By the names of the module and the kernel.
    kernels: HashMap<(&'static str, CString), sys::CUfunction>,
}

// SAFETY: each method binds the context to its thread first.
unsafe impl Send for CudaStream {}

impl DriverStream for CudaStream {
    fn handle(&self) -> *mut c_void {
        self.handle.cast()
    }

    unsafe fn write(&mut self, to: Address, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller keeps pinned bytes alive, and the driver copies any others aside.
        self.context.call(|| unsafe { result::memcpy_htod_async(to, bytes, self.handle) })
    }

    unsafe fn read(&mut self, from: Address, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller waits before it uses the bytes.
        self.context.call(|| unsafe { result::memcpy_dtoh_async(bytes, from, self.handle) })
    }

    #[cfg(feature = "ffmpeg")]
    unsafe fn copy_rows(
        &mut self,
        from: (Address, usize),
        to: (Address, usize),
        size: crate::picture::PlaneSize,
    ) -> Result<()> {
        let copy = sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_DEVICE,
            srcHost: std::ptr::null(),
            srcDevice: from.0,
            srcArray: std::ptr::null_mut(),
            srcPitch: from.1,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_DEVICE,
            dstHost: std::ptr::null_mut(),
            dstDevice: to.0,
            dstArray: std::ptr::null_mut(),
            dstPitch: to.1,
            WidthInBytes: size.row_bytes,
            Height: size.rows,
        };
        // SAFETY: the caller promises that both sides hold these rows.
        self.context.call(|| unsafe { sys::cuMemcpy2DAsync_v2(&copy, self.handle) }.result())
    }

    unsafe fn launch(&mut self, launch: &Launch) -> Result<()> {
        let key = (launch.module.name, CString::new(launch.kernel).unwrap_or_default());
        let (grid, block) = (launch.grid.into(), (launch.threads, 1, 1));
        // SAFETY: the module is loaded while `self` lives. Each kernel takes one struct, which the
        // driver copies.
        self.context.call(|| unsafe {
            if !self.kernels.contains_key(&key) {
                let kernel =
                    result::module::get_function(self.context.module(launch.module)?, key.1.clone())?;
                self.kernels.insert(key.clone(), kernel);
            }
            let parameters = &mut [launch.arguments.as_ptr().cast_mut().cast()];
            result::launch_kernel(self.kernels[&key], grid, block, 0, self.handle, parameters)
        })
    }

    fn record(&mut self) -> Result<Box<dyn DriverEvent>> {
        let event = CudaEvent::new(&self.context)?;
        // SAFETY: both handles are live.
        self.context.call(|| unsafe { result::event::record(event.handle, self.handle) })?;
        Ok(Box::new(event))
    }

    fn wait(&mut self) -> Result<()> {
        // SAFETY: both handles are live.
        self.context.call(|| unsafe {
            result::event::record(self.idle.handle, self.handle)?;
            result::event::synchronize(self.idle.handle)
        })
    }

    #[cfg(feature = "ffmpeg")]
    fn spin(&mut self) -> Result<()> {
        // SAFETY: the handle is live.
        self.context.call(|| unsafe { result::stream::synchronize(self.handle) })
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again.
        let _ = self.context.call(|| unsafe { result::stream::destroy(self.handle) });
    }
}
