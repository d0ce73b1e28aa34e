//! Why a device could not be opened, or could not go on.
#![allow(missing_docs, reason = "each variant's message says what its fields are")]

/// Why the GPU back end cannot run here.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum NoGpu {
    #[error("the NVIDIA driver (libcuda) is not installed")]
    NoDriver,
    #[error("the NVIDIA driver is too old; version 470 or later is needed")]
    OldDriver,
    #[error("there is no GPU {ordinal}; this machine has {count}, numbered from 0")]
    NoSuchGpu { ordinal: usize, count: usize },
    #[error("{name} has compute capability {major}.{minor}; 7.5 or later is needed")]
    OldGpu { name: String, major: i32, minor: i32 },
    #[error("GPU {ordinal}: {cause}")]
    Refused { ordinal: usize, cause: GpuFault },
    #[error("the driver alone takes about {} MB of it, which is over the cap on its memory", least / 1_000_000)]
    CapUnderDriver { least: usize },
    #[error("this is the CPU back end")]
    CpuBackend,
}

/// What a GPU or its driver reported.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum GpuFault {
    /// The driver's `CUresult`, its name, and its description.
    #[error("{text} ({name})")]
    Driver { code: u32, name: String, text: String },
    #[cfg(feature = "emulator")]
    #[error("an illegal memory access was injected")]
    Injected,
    #[cfg(feature = "emulator")]
    #[error("no kernel {kernel} takes these arguments on a grid of {grid:?}")]
    Launch { kernel: String, grid: [u32; 3] },
}

/// What there was too little of.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Shortage {
    #[error("the host cannot give {bytes} bytes")]
    Host { bytes: usize },
    #[error("the GPU has no room for {} MiB more", bytes.div_ceil(1 << 20))]
    Gpu { bytes: usize },
    #[error("the GPU has no room for its driver's own needs")]
    GpuDriver,
    #[error("the cap on the GPU's memory leaves no room for {} MiB more", bytes.div_ceil(1 << 20))]
    GpuCap { bytes: usize },
    #[error("the code-blocks of one launch would take over 64 GiB")]
    Launch,
    /// With the system's reason.
    #[error("no threads: {0}")]
    Threads(String),
}
