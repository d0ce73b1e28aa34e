//! Frames as FFmpeg's pictures, for its filters.

use ffmpeg_next::frame;

use super::{
    pixels::{Pixels, Storage},
    samples::Samples,
    tags::PictureTags,
};
use crate::{
    picture::{Format, Layout, Word},
    source::{
        error::{PictureError, Result},
        ffi::{self, Descriptor, Memory},
    },
};

/// FFmpeg's pixel format for such samples, with the format and layout that it has: the one that lies in
/// just this way, or else the shallowest that holds them, by preference planar.
pub(crate) fn nearest(format: Format, layout: &Layout) -> Option<(Descriptor, Format, Layout)> {
    let all = (0..).map_while(Descriptor::new).filter(|descriptor| !descriptor.components().is_empty());
    let candidates =
        all.filter_map(|descriptor| match Pixels::new(descriptor, format.width, format.height) {
            Ok(Pixels { format, storage: Storage::Direct(layout), .. }) => Some((descriptor, format, layout)),
            _ => None,
        });
    let holding = candidates
        .filter(|(_, own, _)| own.depth >= format.depth && *own == Format { depth: own.depth, ..format });
    holding.min_by_key(|(_, own, own_layout)| {
        (
            own.depth,
            own_layout != layout,
            !own_layout.is_planar(own),
            own_layout.components[0].word == Word::U16Be,
        )
    })
}

/// A copy of the samples.
pub(crate) fn image_of(samples: &Samples, tags: &PictureTags, memory: &Memory) -> Result<frame::Video> {
    let refusal = PictureError::CannotFilter { format: samples.format };
    let (descriptor, format, layout) = nearest(samples.format, &samples.layout).ok_or(refusal)?;
    let frame = samples.widen(format, &layout, tags.is_full_range(), memory)?;
    let mut image =
        ffi::new_picture(descriptor, format.width, format.height).ok_or(PictureError::NoSamples)?;
    for (index, (plane, size)) in frame.planes.iter().zip(layout.plane_sizes(&format)?).enumerate() {
        let stride = image.stride(index);
        for (to, from) in
            image.data_mut(index).chunks_mut(stride).zip(plane.host_bytes()?.chunks(plane.stride))
        {
            to[..size.row_bytes].copy_from_slice(&from[..size.row_bytes]);
        }
    }
    Ok(image)
}
