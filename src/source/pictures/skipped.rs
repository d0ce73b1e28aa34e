//! Alpha and further views that a stream holds, and that FFmpeg's decoders pass over without a word.

use std::{fs::File, io::Read, path::Path};

use ffmpeg_next::{Packet, Stream, codec::Id, packet::side_data};
use memchr::memmem;

use super::split_points::{SplitPoints, nal_units};
use crate::{
    picture::Format,
    source::{
        error::{PictureError, Result},
        ffi::Descriptor,
        options::Options,
    },
};

/// Watches a stream's packets for a second picture beside the main one.
pub(crate) struct SkippedPictures {
    codec: Id,
    syntax: SplitPoints,
    is_allowed: bool,
    has_seen_one: bool,
}

impl SkippedPictures {
    pub fn new(stream: &Stream, options: &Options) -> Self {
        let (codec, syntax) = (stream.parameters().id(), SplitPoints::of(stream));
        Self { codec, syntax, is_allowed: leaves_out_alpha(options), has_seen_one: false }
    }

    pub fn look_at(&mut self, packet: &Packet) {
        /// Matroska's BlockAddID for a frame of alpha.
        const ALPHA_BLOCK: [u8; 8] = 1u64.to_be_bytes();
        let data = packet.data().unwrap_or_default();
        self.has_seen_one |= match (self.codec, self.syntax) {
            (_, SplitPoints::Idr { is_hevc, length_bytes, .. }) => {
                nal_units(data, length_bytes).into_iter().any(|unit| match *unit {
                    // A slice of any layer but the first (H.265, 7.3.1.2).
                    [high, low, ..] if is_hevc => high >> 1 < 32 && (high & 1, low >> 3) != (0, 0),
                    // A slice of an auxiliary picture, or of another view or layer (H.264, table 7-1).
                    [header, ..] => !is_hevc && matches!(header, 0..0x80) && matches!(header & 31, 19..=21),
                    [] => false,
                })
            }
            (Id::VP8 | Id::VP9 | Id::AV1, _) => packet.side_data().any(|data| {
                data.kind() == side_data::Type::MatroskaBlockAdditional
                    && data.data().starts_with(&ALPHA_BLOCK)
            }),
            // The ALP flag of a VC-3 frame header.
            (Id::DNXHD, _) => data.get(7).is_some_and(|flags| flags & 1 != 0),
            _ => false,
        };
    }

    /// Refuses a decoded picture that lacks what the packets so far held.
    pub fn check(&self, decoded: Option<Format>) -> Result<()> {
        if self.has_seen_one && !self.is_allowed && decoded.is_some_and(|format| !format.alpha) {
            return Err(PictureError::AlphaSkipped { codec: self.codec.name() }.into());
        }
        Ok(())
    }
}

/// Refuses an AVIF or HEIF file with alpha, which FFmpeg reads as a stream of its own, if at all.
pub(crate) fn check_image_file(path: &Path, decoded: Format, options: &Options) -> Result<()> {
    /// The boxes that describe the images come first, and are far smaller than this.
    const HEAD: u64 = 1 << 16;
    const BRANDS: [&[u8]; 6] = [b"avif", b"avis", b"heic", b"heix", b"mif1", b"msf1"];
    const ALPHA_NAMES: [&[u8]; 2] =
        [b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha", b"urn:mpeg:hevc:2015:auxid:1"];
    let mut head = Vec::new();
    if path.is_file() && !decoded.alpha && !leaves_out_alpha(options) {
        _ = File::open(path).and_then(|file| file.take(HEAD).read_to_end(&mut head));
    }
    let is_image = head
        .get(4..12)
        .and_then(|start| start.strip_prefix(b"ftyp"))
        .is_some_and(|brand| BRANDS.contains(&brand));
    if is_image && ALPHA_NAMES.iter().any(|name| memmem::find(&head, name).is_some()) {
        return Err(PictureError::AlphaSkipped { codec: "image" }.into());
    }
    Ok(())
}

/// Whether the user has asked for a pixel format with no alpha.
fn leaves_out_alpha(options: &Options) -> bool {
    options
        .pix_fmt
        .as_deref()
        .and_then(Descriptor::named)
        .is_some_and(|wanted| wanted.components().len() % 2 == 1)
}
