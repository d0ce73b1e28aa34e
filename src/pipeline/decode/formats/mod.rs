//! How each kind of output holds samples, and which tags it has a place for.

mod dpx;
mod intra;
pub mod plan;
mod quicktime;
mod raw;
mod review;
mod tiff;

use self::plan::{Plan, Planning};
use super::{error::Result, kind::Kind, note::Note};
use crate::{
    container::form::Form,
    device::Device,
    picture::{ChromaSiting, Description},
};

/// Refuses samples that `kind` cannot hold, and notes all that it changes or has no place for.
pub fn plan(kind: Kind, description: &Description, device: &Device, notes: &mut Vec<Note>) -> Result<Plan> {
    let mut planning = Planning { kind, description: description.clone(), notes, kept: Vec::new() };
    let plan = match kind {
        Kind::Tiff => tiff::plan(&mut planning),
        Kind::Dpx => dpx::plan(&mut planning),
        Kind::Png => intra::plan_png(&mut planning),
        Kind::Raw => raw::plan_raw(&mut planning),
        Kind::Y4m => raw::plan_y4m(&mut planning),
        Kind::Ffv1 => intra::plan_ffv1(&mut planning),
        Kind::QuickTime => quicktime::plan(&mut planning),
        Kind::Review => review::plan(&mut planning, device.threads()),
    }?;
    let (video, audio) = (&plan.description.video, &plan.description.audio);
    // Readers assume that chroma lies as in MPEG-2.
    let is_usual = |ChromaSiting { x, y }| x == 0 && (y == 1 || video.format.subsampling.y == 1);
    planning.keep_if("chroma siting", video.chroma_siting.is_none_or(is_usual));
    if kind.is_movie() {
        planning.kept.extend(["pixel aspect", "HDR metadata", "languages", "choice of sound track"]);
        planning.kept.extend(["timecode", "text tags", "track names", "chapters"]);
        planning.keep_if("field order", kind != Kind::Review);
    }
    // Bare codestreams with WAV keep the same of the sound as these outputs do, and no tag of the picture.
    let mut lost = Form::Codestreams.omitted(&plan.description);
    lost.retain(|tag| !planning.kept.contains(tag));
    for (index, track) in audio.iter().enumerate() {
        let (order, named) = track.wav_order();
        if kind == Kind::Review {
            notes.extend((track.channels > 2).then_some(Note::MixedDown { track: index + 1 }));
            continue;
        }
        notes.extend((!order.is_sorted()).then_some(Note::ChannelsReordered { track: index + 1 }));
        // Matroska has no labels for PCM, and FFmpeg writes QuickTime's only if every channel has one.
        let are_written = kind != Kind::Ffv1 && (kind != Kind::QuickTime || named.len() == order.len());
        if !(are_written
            || named.is_empty()
            || track.has_usual_speakers()
            || lost.contains(&"channel labels"))
        {
            lost.push("channel labels");
        }
    }
    notes.extend((!lost.is_empty()).then_some(Note::Unrecorded(lost)));
    Ok(plan)
}
