//! Input through FFmpeg's libraries: any file, pipe or image sequence as timed frames and PCM sound.
//!
//! Opening a source takes over FFmpeg's log for the whole process, since much damage shows only there.

mod decoder;
pub(crate) mod demux;
mod describe;
mod error;
mod ffi;
mod hardware;
mod items;
mod labels;
mod media_file;
mod notes;
mod options;
mod oversize;
mod pictures;
mod probe;
mod reader;
mod seek;
mod sound;
mod stills;
mod stream;
mod timing;

pub use error::{Damage, Error, NvdecRefusal, PictureError};
pub(crate) use ffi::digest;
pub(crate) use items::Step;
pub use items::{Delivery, Item, Source, TimedFrame};
pub use notes::Note;
pub use options::{Decoding, FrameRange, Options, RawVideo};
pub use probe::ProbedInput;
pub(crate) use stills::numbering::find as find_sequence;
pub use stills::numbering::holds_images;
