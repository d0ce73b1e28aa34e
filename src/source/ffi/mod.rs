//! The parts of FFmpeg that `ffmpeg-next` has no safe wrapper for.
#![allow(unsafe_code)]

mod buffers;
mod cuvid;
mod fields;
mod input;
mod log;
mod nvdec;
mod opened;
mod pictures;
mod planes;
mod raw;
mod reread;

pub(super) use buffers::{
    DecodeTarget, DeferredPacket, Jpeg2000Gpu, Memory, Threads, UploadTarget, open_decoder, share,
};
pub(crate) use fields::digest;
pub(super) use fields::{
    StreamFacts, Tags, audio_planes, channels, codec_properties, extradata, ignore_stream, is_hidden,
    set_picture_tags, sink_frame_rate, speaker_mask,
};
pub(super) use input::{InputFile, release_data, reread};
pub(super) use log::{LogCapture, LogLine, explain, privately};
pub(super) use nvdec::{Nvdec, NvdecEngines, NvdecPicture};
pub(super) use opened::{Opened, open_file};
pub(super) use pictures::new_picture;
pub(super) use planes::{Descriptor, PlaneRows, check_pixel_format, read_component_row};
pub(super) use raw::{layout_name, raw_bytes};
