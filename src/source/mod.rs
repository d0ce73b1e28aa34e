//! Input through FFmpeg's libraries: any file, pipe or image sequence as timed frames and PCM sound.
//!
//! Opening a source sets FFmpeg's log callback for the whole process, since much damage shows only there.
//! Lines from other users of FFmpeg go on to its default handler.

mod added_sound;
mod catalogue;
mod clock;
mod decoder;
mod demux;
mod describe;
mod error;
mod ffi;
mod framemd5;
mod hardware;
mod inventory;
mod items;
mod labels;
mod media_file;
mod notes;
mod options;
mod oversize;
mod package;
mod pictures;
mod probe;
mod reader;
mod seek;
mod sound;
mod sound_format;
mod stills;
mod stream;
pub(crate) mod survey;
mod timing;

pub use error::{
    Damage, DemuxError, Error, NvdecRefusal, PictureError, SoundDoubt, SoundError, StillError, StillNote,
    StillProblem,
};
pub(crate) use ffi::digest;
pub use framemd5::framemd5;
pub use inventory::omissions::{Omission, StreamKind};
pub(crate) use items::Step;
pub use items::{Delivery, Item, Source, TimedFrame};
pub use notes::Note;
pub use options::{Decoding, FrameRange, Options, RawVideo};
pub use probe::ProbedInput;
pub(crate) use sound::stem::Stem;
pub use sound_format::SoundFormat;
pub(crate) use stills::numbering::find as find_sequence;
pub use stills::numbering::holds_images;
