//! Which tags each form of output has a place for.

use super::{
    jp2::restricted_profile,
    mxf,
    read::{Entry, Movie},
};
use crate::picture::{ColourModel, Description, Rational, Subsampling, VideoTrack};

/// The forms of output, by the tags that they can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// Motion JPEG 2000 or QuickTime, which hold every tag.
    Movie,
    /// Motion JPEG 2000 with only the boxes of ISO/IEC 15444-3.
    Strict,
    /// MXF.
    Mxf,
    /// JP2 or JPH files, and WAV.
    Stills,
    /// Bare codestreams, and WAV.
    Codestreams,
}

impl Form {
    /// The form that a file has. Nothing marks a strict movie but the lack of any further box.
    pub fn of(movie: &Movie) -> Self {
        if movie.is_mxf() {
            return Self::Mxf;
        }
        if !movie.is_timed {
            return if movie.tracks[0].codec.0 == *b"jp2 " { Self::Stills } else { Self::Codestreams };
        }
        let is_strict = movie.tracks.iter().all(|track| match &track.entry {
            Entry::Video(entry) => !entry.has_display_boxes,
            Entry::Sound(entry) => entry.speakers.is_empty(),
            _ => false,
        });
        if is_strict && movie.brands.iter().any(|brand| brand.0 == *b"mjp2") {
            Self::Strict
        } else {
            Self::Movie
        }
    }

    /// What [`Movie::description`] gives for a file of this form that was written from `description`.
    pub fn recorded(self, description: &Description) -> Description {
        let Description { video: given, mut audio, catalogue } =
            if self == Self::Mxf { mxf::recorded(description) } else { description.clone() };
        let format = given.format;
        let plain = Description::new(format, given.frame_rate).video;
        let in_jp2_header = VideoTrack {
            icc_profile: restricted_profile(&given).map(Vec::from),
            premultiplied_alpha: given.premultiplied_alpha,
            ..plain.clone()
        };
        let mut video = match self {
            Self::Movie | Self::Mxf => given,
            Self::Strict => {
                // The display width is all there is to tell the pixel aspect, and it is read in whole pixels.
                let width = (f64::from(format.width) * given.pixel_aspect.as_f64()).round() as u32;
                let VideoTrack { field_order, chroma_siting, matrix, .. } = given;
                let pixel_aspect = Rational::new(width, format.width).in_lowest_terms();
                VideoTrack { pixel_aspect, field_order, chroma_siting, matrix, ..in_jp2_header }
            }
            Self::Stills => {
                VideoTrack { stereo: given.stereo, dpx_colour: given.dpx_colour, ..in_jp2_header }
            }
            Self::Codestreams => plain,
        };
        video.chroma_siting.take_if(|_| format.subsampling == Subsampling::NONE);
        video.icc_profile.take_if(|_| format.model == ColourModel::Xyz);
        video.premultiplied_alpha &= format.alpha;
        for track in &mut audio {
            track.language = track.language_code().map(String::from);
            match self {
                Self::Movie | Self::Mxf => {}
                Self::Strict => track.speakers.clear(),
                Self::Stills | Self::Codestreams => {
                    track.speakers = super::wav::stated_speakers(track);
                    (track.language, track.enabled, track.alternate_group) = (None, true, 0);
                }
            }
        }
        Description { video, audio, catalogue }
    }

    /// The names of the tags in `description` that this form has no place for.
    pub fn omitted(self, description: &Description) -> Vec<&'static str> {
        let (whole, mut kept) = (Self::Movie.recorded(description), self.recorded(description));
        if self == Self::Strict {
            kept.video.pixel_aspect = whole.video.pixel_aspect;
        }
        if self == Self::Mxf {
            mxf::restore_equivalents(&mut kept, &whole);
        }
        // A speaker is not lost where it is only moved to WAV's place for it, or is the one that readers assume.
        for (kept, whole) in kept.audio.iter_mut().zip(&whole.audio).filter(|_| self != Self::Mxf) {
            let is_matrix = whole.speakers.contains(&crate::picture::Speaker::LEFT_TOTAL);
            let is_moved = kept.speakers.len() == whole.speakers.len() && !is_matrix;
            if is_moved || whole.has_usual_speakers() {
                kept.speakers.clone_from(&whole.speakers);
            }
        }
        let mut names: Vec<_> =
            whole.differences(&kept).into_iter().map(|difference| difference.tag).collect();
        names.dedup();
        names.extend(description.texts().into_iter().filter(|_| self != Self::Movie).map(|(kind, _)| kind));
        names
    }
}
