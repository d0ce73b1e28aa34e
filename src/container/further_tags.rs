//! A `uuid` box of this encoder's own, with JSON for the tags that no standard box can hold.

use serde::{Deserialize, Serialize};

use super::boxes::Boxes;
use crate::picture::{DpxColour, Stereo, VideoTrack};

/// A random UUID, 8f3c5a1e-72d4-4b69-a0c7-5e91d2b846f3.
const UUID: [u8; 16] = 0x8f3c5a1e_72d4_4b69_a0c7_5e91d2b846f3_u128.to_be_bytes();

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct FurtherTags {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stereo: Option<Stereo>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dpx_colour: Option<DpxColour>,
    /// The DPX codes in words, for whoever finds the box without this program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

impl FurtherTags {
    /// Appends the box, if the track has any such tag.
    pub fn write(b: &mut Boxes, video: &VideoTrack) {
        let VideoTrack { stereo, dpx_colour, .. } = *video;
        let tags = Self { stereo, dpx_colour, comment: dpx_colour.map(|codes| codes.to_string()) };
        if tags != Self::default() {
            b.add(b"uuid", |b| _ = b.bytes(&UUID).bytes(serde_json::json!(tags).to_string().as_bytes()));
        }
    }

    /// Reads the body of a `uuid` box; `None` if it is someone else's.
    pub fn parse(body: &[u8]) -> Option<Self> {
        serde_json::from_slice(body.strip_prefix(&UUID)?).ok()
    }
}
