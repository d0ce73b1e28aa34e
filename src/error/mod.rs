//! The encoder's errors.

mod planes;

pub use planes::PlaneError;

/// Why an encoder could not be made, or could not go on.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A format, setting or frame is outside what the encoder takes.
    #[error("{0}")]
    Invalid(String),
    /// A layout or a frame does not fit its format.
    #[error(transparent)]
    Planes(#[from] PlaneError),
    /// The GPU back end was asked for, and cannot run here.
    #[error("no usable GPU: {0}")]
    NoGpu(String),
    /// The GPU or its driver reported a fault.
    #[error("the GPU failed: {0}")]
    Gpu(String),
    /// Memory ran out, even for one frame at a time.
    #[error("out of memory: {0}")]
    OutOfMemory(String),
    /// The encoder has ended: it was flushed, it failed, or its other half was dropped.
    #[error("the encoder takes no more frames")]
    Closed,
    /// A fault in the encoder itself.
    #[error("internal error: {0}")]
    Internal(String),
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

/// Returns [`Error::Invalid`] with the formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
