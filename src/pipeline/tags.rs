//! What becomes of the input's tags in the output.

use crate::picture::{Colour, ColourModel, Description, Format, VideoTrack};

/// Makes the tags true of the format that the encoder converts to.
pub(crate) fn retag(video: &mut VideoTrack, coded: Format) {
    let plain = Description::new(coded, video.frame_rate).video;
    if coded.model != video.format.model {
        let Colour { primaries, transfer, .. } = video.colour;
        (video.colour, video.chroma_siting) = (Colour { primaries, transfer, ..plain.colour }, None);
        if coded.model == ColourModel::Xyz {
            (video.colour, video.icc_profile, video.mastering, video.light_level) =
                (plain.colour, None, None, None);
            video.dpx_colour = None;
        }
    }
    video.format = coded;
}
