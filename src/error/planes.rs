//! Why a layout or a frame does not fit its format.

/// Why a layout or a frame does not fit its format. Components and planes count from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what its fields are")]
pub enum PlaneError {
    #[error("{have} components are given; the format has {need}")]
    Components { have: usize, need: usize },
    #[error("component {component} has {depth} bits from bit {shift}, which is not a 10-bit field")]
    NotAField { component: usize, depth: u32, shift: u32 },
    #[error("component {component} is in plane {plane}; the range is 0 to 3")]
    PlaneIndex { component: usize, plane: usize },
    #[error(
        "component {component} has offset {offset} and step {step}; the limit is {limit} bytes, and a \
         step must hold a word"
    )]
    Step { component: usize, offset: usize, step: usize, limit: usize },
    #[error("component {component} has {depth} bits from bit {shift}, which do not fit a word of {bits}")]
    PastWord { component: usize, depth: u32, shift: u32, bits: usize },
    #[error("the layout skips plane {plane}")]
    SkippedPlane { plane: usize },
    #[error("the frame has {have} planes; its layout has {need}")]
    Planes { have: usize, need: usize },
    #[error("the frame has {have} bytes; its format takes {need}")]
    FrameBytes { have: usize, need: usize },
    #[error("plane {plane} has a stride of {stride} bytes; a row takes {row_bytes}")]
    Stride { plane: usize, stride: usize, row_bytes: usize },
    #[error("plane {plane} has {have} bytes; {rows} rows take {need}")]
    PlaneBytes { plane: usize, have: usize, rows: usize, need: usize },
    #[error("component {component} has {have} samples; its format takes {need}")]
    Samples { component: usize, have: usize, need: usize },
    #[error("component {component} has the sample {sample}, which does not fit {depth} bits")]
    PastDepth { component: usize, sample: u16, depth: u32 },
    #[error("the frame is in GPU memory, which only the GPU back end reads")]
    OnGpu,
    #[error("the frame is in the memory of another GPU than the one that is to read it")]
    OnOtherGpu,
    #[error("a plane of 16-bit samples in GPU memory has an odd address or stride")]
    Misaligned,
}
