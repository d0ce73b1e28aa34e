//! Comparing the tags of two descriptions.

use std::fmt::Debug;

use super::{
    timecode::Timecode,
    tracks::{AudioTrack, Description, VideoTrack},
};

/// A tag that two descriptions state differently.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TagDifference {
    /// Its name, such as "pixel aspect".
    pub tag: &'static str,
    /// Its value in each, as text. That of a sound track's tag lists every track.
    pub values: [String; 2],
}

impl Description {
    /// The tags that differ. The formats of picture and sound and the frame rate are not tags.
    pub(crate) fn differences(&self, other: &Self) -> Vec<TagDifference> {
        let pairs = self.tags().into_iter().zip(other.tags());
        let differing = pairs.filter(|(own, other)| own != other);
        differing.map(|((tag, own), (_, other))| TagDifference { tag, values: [own, other] }).collect()
    }

    fn tags(&self) -> Vec<(&'static str, String)> {
        fn text(value: Option<impl Debug>) -> String {
            value.map_or("none".into(), |value| format!("{value:?}"))
        }
        let VideoTrack { colour, field_order, matrix, icc_profile, timecode, .. } = &self.video;
        let video = &self.video;
        let sound =
            |value: fn(&AudioTrack) -> String| self.audio.iter().map(value).collect::<Vec<_>>().join("; ");
        let profile = icc_profile.as_ref().map(|bytes| {
            let mut hasher = std::hash::DefaultHasher::new();
            std::hash::Hash::hash(bytes, &mut hasher);
            format!("{} bytes with the hash {:016x}", bytes.len(), std::hash::Hasher::finish(&hasher))
        });
        let timecode = timecode.map(|Timecode { frame, drop_frame, rate }| {
            let rate = rate.unwrap_or(video.frame_rate).in_lowest_terms();
            format!("frame {frame} at {rate}{}", if drop_frame { ", drop frame" } else { "" })
        });
        vec![
            ("colour tags", format!("{colour:?}")),
            ("DPX colour codes", text(video.dpx_colour)),
            ("ICC profile", profile.unwrap_or("none".into())),
            ("HDR metadata", text(video.mastering)),
            ("HDR metadata", text(video.light_level)),
            ("premultiplied alpha", video.premultiplied_alpha.to_string()),
            ("timecode", timecode.unwrap_or("none".into())),
            ("rotation", format!("{matrix:?}")),
            ("pixel aspect", video.pixel_aspect.in_lowest_terms().to_string()),
            ("field order", format!("{field_order:?}")),
            ("chroma siting", text(video.chroma_siting)),
            ("clean aperture", text(video.clean_aperture)),
            ("3D packing", text(video.stereo)),
            (
                "channel labels",
                sound(|track| {
                    track
                        .speakers
                        .iter()
                        .map(|speaker| format!("{speaker} "))
                        .collect::<String>()
                        .trim_end()
                        .into()
                }),
            ),
            ("languages", sound(|track| track.language_code().unwrap_or("und").into())),
            (
                "choice of sound track",
                sound(|track| {
                    format!("{} in group {}", if track.enabled { "on" } else { "off" }, track.alternate_group)
                }),
            ),
        ]
    }
}
