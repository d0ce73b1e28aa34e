//! The encoder's errors.

mod device;
mod invalid;
mod planes;

pub use device::{GpuFault, NoGpu, Shortage};
pub use invalid::{Invalid, Setting, SettingFault};
pub use planes::PlaneError;

/// Why an encoder could not be made, or could not go on.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A format, setting or frame is outside what the encoder takes.
    #[error("{0}")]
    Invalid(Invalid),
    /// The GPU back end was asked for, and cannot run here.
    #[error("no usable GPU: {0}")]
    NoGpu(NoGpu),
    /// The GPU or its driver reported a fault.
    #[error("the GPU failed: {0}")]
    Gpu(GpuFault),
    /// Memory ran out, even for one frame at a time.
    #[error("out of memory: {0}")]
    OutOfMemory(Shortage),
    /// The encoder has ended: it was flushed, it failed, or its other half was dropped.
    #[error("the encoder takes no more frames")]
    Closed,
    /// A fault in the encoder itself.
    #[error("internal error: {0}")]
    Internal(Internal),
    /// A frame could not be coded. No packet follows it.
    #[error("frame {index}: {cause}")]
    Frame {
        /// The frame's place among those sent, from 0.
        index: u64,
        /// What went wrong.
        cause: Box<Error>,
    },
}

/// The result of a call to the encoder.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A fault in the encoder itself.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Internal {
    /// A thread panicked; the text says which.
    #[error("{0} panicked")]
    Panic(&'static str),
    /// A code-block's length does not fit its 16 bits.
    #[error("a code-block took over 64 KiB")]
    BlockTooLong,
    /// A coefficient has more bit-planes than QCD allows its band.
    #[error("a coefficient outgrew its guard bits")]
    GuardBits,
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::Invalid(invalid)
    }
}

impl From<GpuFault> for Error {
    fn from(fault: GpuFault) -> Self {
        Self::Gpu(fault)
    }
}

impl From<Shortage> for Error {
    fn from(shortage: Shortage) -> Self {
        Self::OutOfMemory(shortage)
    }
}

impl From<PlaneError> for Error {
    fn from(fault: PlaneError) -> Self {
        Self::Invalid(Invalid::Planes(fault))
    }
}

/// Gives `error` unless the condition holds.
pub(crate) fn ensure(holds: bool, error: impl Into<Error>) -> Result<()> {
    if holds { Ok(()) } else { Err(error.into()) }
}
