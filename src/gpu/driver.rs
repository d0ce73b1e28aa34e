//! What the CUDA driver and the emulator both do. Raw addresses go no further up than this layer.
#![allow(unsafe_code)]

use std::{ffi::c_void, ops::Range};

use super::buffers::Pin;
use crate::error::Result;

/// A place in a GPU's memory.
pub(super) type Address = u64;

/// The kernels of one folder of cuda/. A GPU compiles them when the first is needed.
pub(crate) struct Module {
    pub name: &'static str,
    /// It ends in a zero byte.
    pub ptx: &'static str,
}

/// The [`Module`] of this folder of cuda/.
macro_rules! module {
    ($name:literal) => {
        $crate::gpu::Module {
            name: $name,
            ptx: concat!(include_str!(concat!(env!("OUT_DIR"), "/cuda/", $name, "/module.ptx")), "\0"),
        }
    };
}
pub(crate) use module;

pub(super) trait Driver: Send + Sync {
    fn name(&self) -> &str;
    /// GPUs with the same ordinal can read each other's memory.
    fn ordinal(&self) -> usize;
    /// Makes the GPU's context current on this thread, and returns its `CUcontext`.
    fn bind(&self) -> Result<*mut c_void>;
    fn load(&self, module: &Module) -> Result<()>;
    fn stream(&self) -> Result<Box<dyn DriverStream>>;
    fn free_memory(&self) -> Result<usize>;
    /// Memory aligned to 256 bytes.
    fn allocate(&self, len: usize) -> Result<Address>;
    /// Waits for the work of all streams, and frees memory.
    ///
    /// # Safety
    ///
    /// It must be one whole allocation, which is not used again.
    unsafe fn free(&self, address: Address, len: usize);
    /// Lets every GPU copy this host memory at the full speed of the bus. `None` leaves copies slower.
    ///
    /// # Safety
    ///
    /// The pages must stay mapped until the pin is dropped.
    unsafe fn pin(&self, addresses: Range<usize>) -> Option<Pin>;
}

pub(super) struct Launch<'a> {
    pub module: &'a Module,
    pub kernel: &'a str,
    pub grid: [u32; 3],
    pub threads: u32,
    pub arguments: &'a [u8],
    #[cfg(feature = "emulator")]
    pub argument_type: &'static str,
}

/// Work that runs in the order in which it was queued.
pub(super) trait DriverStream: Send {
    /// The `CUstream`.
    fn handle(&self) -> *mut c_void;
    /// # Safety
    ///
    /// `to` must have room for the bytes. If they are pinned, they must live until the stream has been
    /// waited for; any others are read before this returns.
    unsafe fn write(&mut self, to: Address, bytes: &[u8]) -> Result<()>;
    /// # Safety
    ///
    /// `from` must hold as many bytes, and they must not be used until the stream has been waited for.
    unsafe fn read(&mut self, from: Address, bytes: &mut [u8]) -> Result<()>;
    /// Copies within the GPU. Each side is the address of its first row, and its stride.
    ///
    /// # Safety
    ///
    /// Both sides must hold these rows.
    #[cfg(feature = "ffmpeg")]
    unsafe fn copy_rows(
        &mut self,
        from: (Address, usize),
        to: (Address, usize),
        size: crate::picture::PlaneSize,
    ) -> Result<()>;
    /// # Safety
    ///
    /// The kernel must take these arguments, and touch only live memory through them.
    unsafe fn launch(&mut self, launch: &Launch) -> Result<()>;
    fn record(&mut self) -> Result<Box<dyn DriverEvent>>;
    /// Sleeps until the work so far has ended.
    fn wait(&mut self) -> Result<()>;
    /// Waits for the same without sleeping.
    #[cfg(feature = "ffmpeg")]
    fn spin(&mut self) -> Result<()>;
}

/// A point in one stream's work.
pub(super) trait DriverEvent: Send + Sync {
    /// Keeps the later work of `stream` from starting before this point has been reached.
    fn precede(&self, stream: &dyn DriverStream) -> Result<()>;
}
