//! The parts of FFmpeg that `ffmpeg-next` has no safe wrapper for.
#![allow(unsafe_code)]

mod buffers;
mod cuvid;
mod fields;
mod input;
mod log;
mod nvdec;
mod pictures;
mod planes;
mod reread;

pub(super) use buffers::{DeferredPacket, Memory, Threads, UploadTarget, open_decoder, share};
pub(crate) use fields::digest;
pub(super) use fields::{
    StreamFacts, Tags, audio_planes, channels, codec_properties, extradata, ignore_stream, indexed_end,
    is_hidden, set_picture_tags, sink_frame_rate,
};
pub(super) use input::{InputFile, reread};
pub(super) use log::{LogCapture, LogLine, explain};
pub(super) use nvdec::{Nvdec, NvdecEngines, NvdecPicture};
pub(super) use pictures::new_picture;
pub(super) use planes::{Descriptor, PlaneRows, read_component_row};
