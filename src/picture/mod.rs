//! Frames and their description: size, depth, subsampling, colour and place in memory.

mod colour;
mod format;
mod frame;
mod layout;
pub(crate) mod tracks;

pub use tracks::{
    AudioBlock, AudioTrack, ChromaSiting, Description, FieldOrder, LightLevel, MasteringDisplay, Pcm,
    Timecode, VideoTrack,
};

pub use colour::Colour;
pub use format::{ColourModel, Format, MAX_SIDE, Rational, Subsampling};
pub use frame::{Frame, GpuBytes, Plane, PlaneData};
pub use layout::{Layout, Packing, PlaneSize, Word};
