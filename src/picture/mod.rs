//! Frames and their description: size, depth, subsampling, colour and place in memory.

pub(crate) mod catalogue;
pub(crate) mod checksum;
mod colour;
pub(crate) mod differences;
mod display;
mod format;
mod frame;
mod layout;
mod speakers;
pub(crate) mod timecode;
pub(crate) mod tracks;

pub use tracks::{
    AudioBlock, AudioTrack, ChromaSiting, Description, FieldOrder, LightLevel, MasteringDisplay, Pcm,
    VideoTrack,
};

pub use catalogue::{Catalogue, Chapter};
pub use colour::{Colour, DpxColour};
pub use display::{CleanAperture, Stereo, StereoPacking};
pub use format::{ColourModel, Format, MAX_SIDE, Rational, Size, Subsampling};
pub use frame::{Frame, GpuBytes, Plane, PlaneData};
pub use layout::{Layout, Packing, PlaneSize, Word};
pub use speakers::Speaker;
pub use timecode::Timecode;
