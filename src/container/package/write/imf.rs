//! The playlist of an IMF package: SMPTE ST 2067-3, for Application 2E (ST 2067-21).

use uuid::Uuid;

use super::{
    document::{Element, Issue, SMPTE, new_id, parent, ratio, reg_xml, text, urn},
    lists::TrackAsset,
};
use crate::{
    container::read::TimecodeEntry,
    picture::{Rational, Timecode, VideoTrack},
};

pub(crate) struct Composition<'a> {
    pub title: &'a str,
    pub kind: &'a str,
    pub video: &'a VideoTrack,
    pub picture: &'a TrackAsset,
    pub sound: &'a [TrackAsset],
    pub sample_rate: u32,
}

impl Composition<'_> {
    pub fn playlist(&self, issue: &Issue) -> (Uuid, Element) {
        let (id, rate) = (Uuid::new_v4(), self.video.frame_rate);
        let sound =
            self.sound.iter().map(|file| ("cc:MainAudioSequence", Rational::new(self.sample_rate, 1), file));
        let tracks = [("cc:MainImageSequence", rate, self.picture)].into_iter().chain(sound);
        let (descriptors, sequences): (Vec<_>, Vec<_>) = tracks.map(track).unzip();
        let light = self.video.light_level.into_iter().flat_map(|light| {
            [("app:MaxCLL", light.max_content), ("app:MaxFALL", light.max_frame_average)]
                .map(|(name, level)| text(name, level).namespace("xmlns:app", "/schemas/2067-21/2016"))
        });
        let application = text("cc:ApplicationIdentification", format!("{SMPTE}/ns/2067-21/2021"));
        let root = parent("CompositionPlaylist", [urn("Id", id), text("Annotation", self.title)])
            .with([issue.date(), issue.issuer(), issue.creator()])
            .with([text("ContentTitle", self.title), text("ContentKind", self.kind)])
            .with([parent("EssenceDescriptorList", descriptors)])
            .with(self.video.timecode.and_then(|start| timecode(start, rate)))
            .with([ratio("EditRate", rate), parent("ExtensionProperties", [application]).with(light)])
            .with([parent("SegmentList", [parent("Segment", [new_id(), parent("SequenceList", sequences)])])])
            .namespace("xmlns", "/schemas/2067-3/2016")
            .namespace("xmlns:cc", "/ns/2067-2/2020")
            .attribute("xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance");
        (id, root.with_registers())
    }
}

/// A track file's descriptor, and the sequence that plays all of the file.
fn track((name, rate, file): (&str, Rational, &TrackAsset)) -> (Element, Element) {
    let (encoding, TrackAsset { asset, track }) = (Uuid::new_v4(), file);
    let resource =
        parent("Resource", [new_id(), ratio("EditRate", rate), text("IntrinsicDuration", track.duration)])
            .with([text("EntryPoint", 0), text("SourceDuration", track.duration)])
            .with([urn("SourceEncoding", encoding), urn("TrackFileId", asset.id)])
            .attribute("xsi:type", "TrackFileResourceType");
    (
        parent("EssenceDescriptor", [urn("Id", encoding), reg_xml(&track.descriptor.reg_xml())]),
        parent(name, [new_id(), urn("TrackId", Uuid::new_v4()), parent("ResourceList", [resource])]),
    )
}

/// `None` if the timecode counts at another rate than the picture, which a composition's cannot.
fn timecode(start: Timecode, rate: Rational) -> Option<Element> {
    let base = rate.num.div_ceil(rate.den);
    let own_base = start.rate.map_or(base, |own| own.as_f64().ceil() as u32);
    let entry = TimecodeEntry { drop_frame: start.drop_frame, frames_per_second: base as u8, rate };
    let fields = [
        text("TimecodeDropFrame", start.drop_frame),
        text("TimecodeRate", base),
        text("TimecodeStartAddress", entry.text(start.frame)),
    ];
    // The schema has two digits for the frames.
    (own_base == base && base < 100).then(|| parent("CompositionTimecode", fields))
}
