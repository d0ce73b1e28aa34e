//! Opening an input, reading its header, and choosing its picture.

use std::{ffi::CString, os::unix::ffi::OsStrExt, path::Path, sync::Arc};

use ffmpeg_next::{
    Dictionary, Stream,
    format::{context::Input, stream::Disposition},
    media,
};
use parking_lot::Mutex;

use crate::{
    picture::{ColourModel, Format},
    source::{
        error::{DemuxError, Error, Result},
        ffi::{self, InputFile, LogCapture, Memory, Opened, StreamFacts},
        inventory::{framing::Framing, omissions::is_moving_picture},
        options::Options,
    },
};

/// How messages name an input.
pub(crate) fn input_name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// Opens a file, or standard input for `-`, and looks at its first bytes.
pub(crate) fn open(path: &Path, options: &Options) -> Result<Opened> {
    let name = input_name(path);
    match ffi::open_file(path).and_then(|file| Opened::new(file, &options.cancel)) {
        Err(_) if options.cancel.is_cancelled() => Err(Error::Cancelled),
        Err(cause) => Err(DemuxError::CannotOpen { name, cause: cause.into() }.into()),
        Ok(opened) if opened.head.is_empty() => Err(DemuxError::Empty { name }.into()),
        Ok(opened) => Ok(opened),
    }
}

/// Reads the header and probes the streams. Also gives how many of those the header itself lists.
pub(super) fn read_header(
    opened: Opened,
    path: &Path,
    options: &Options,
    memory: &Memory,
    framing: Arc<Mutex<Framing>>,
) -> Result<(InputFile, usize)> {
    let mut settings = Dictionary::new();
    settings.set("pattern_type", "none");
    // FFmpeg takes a JPH file for a movie, since they begin alike.
    let is_jph = matches!((opened.head.get(4..8), opened.head.get(20..)), (Some(b"jP  "), Some(b"jph ")));
    let mut demuxer = is_jph.then_some(c"j2k_pipe");
    if let Some(raw) = &options.raw {
        Format::new(raw.size.width, raw.size.height, ColourModel::Grey, 8).check()?;
        demuxer = Some(if raw.pix_fmt == "v210" { c"v210" } else { c"rawvideo" });
        if raw.pix_fmt != "v210" {
            settings.set("pixel_format", ffi::check_pixel_format(&raw.pix_fmt)?);
        }
        settings.set("video_size", &raw.size.to_string());
    }
    let unreadable = |cause| match path.extension().and_then(|extension| extension.to_str()) {
        _ if options.cancel.is_cancelled() => Error::Cancelled,
        Some("yuv" | "rgb" | "raw" | "v210" | "gray" | "y") if options.raw.is_none() => {
            DemuxError::NoHeader { name: input_name(path) }.into()
        }
        _ => DemuxError::NotVideo { name: input_name(path), cause }.into(),
    };
    let shared = framing.clone();
    let on_piped = Box::new(move |bytes: &[u8]| shared.lock().push(bytes));
    let open = || InputFile::open(opened, on_piped, &url(path), demuxer, settings, LogCapture::new(memory));
    let mut file = ffi::explain(open).map_err(unreadable)?;
    framing.lock().confirm(file.context.format().name());
    // Probing decodes a frame, so the limit comes first.
    for stream in
        file.context.streams().filter(|stream| options.filter.is_none() && is_moving_picture(stream))
    {
        let (width, height) = StreamFacts::of(&file.context, &stream).size;
        Format::new(width.max(1), height.max(1), ColourModel::Grey, 8).check()?;
    }
    let streams = file.context.nb_streams() as usize;
    ffi::explain(|| file.probe()).map_err(unreadable)?;
    Ok((file, streams))
}

/// The default video stream, or else the largest.
pub(crate) fn main_picture(input: &Input) -> Result<Stream<'_>> {
    let rank = |stream: &Stream| {
        let (width, height) = StreamFacts::of(input, stream).size;
        let is_default = stream.disposition().contains(Disposition::DEFAULT);
        (stream.frames() != 1, is_default, u64::from(width) * u64::from(height), usize::MAX - stream.index())
    };
    input.streams().filter(is_moving_picture).max_by_key(rank).ok_or_else(|| {
        let has_cover_art = input.streams().any(|stream| stream.parameters().medium() == media::Type::Video);
        DemuxError::NoVideo { has_cover_art }.into()
    })
}

/// The path as FFmpeg should see it: on the file protocol, and with no wildcards in its name.
fn url(path: &Path) -> CString {
    let mut bytes = [b"file:", path.as_os_str().as_bytes()].concat();
    let name = bytes.iter_mut().rev().take_while(|byte| **byte != b'/');
    name.filter(|byte| b"%*?[]{}".contains(byte)).for_each(|byte| *byte = b'_');
    CString::new(bytes).unwrap_or_default()
}
