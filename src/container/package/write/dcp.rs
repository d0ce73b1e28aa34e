//! The playlist of a DCP: SMPTE ST 429-7, with the metadata of ST 429-16 that RDD 52 (Bv2.1) asks for.

use uuid::Uuid;

use super::{
    document::{Element, Issue, new_id, parent, ratio, reg_xml, text, urn},
    lists::TrackAsset,
};
use crate::picture::{Rational, Size};

pub(crate) struct Reel {
    /// Labels with their frames, counted from the reel's first.
    pub markers: Vec<(&'static str, u64)>,
    pub picture: TrackAsset,
    pub sound: TrackAsset,
    pub subtitles: Option<TrackAsset>,
}

pub(crate) struct Composition<'a> {
    /// The ISDCF name.
    pub name: &'a str,
    pub title: &'a str,
    pub kind: &'a str,
    pub territory: Option<&'a str>,
    pub rate: Rational,
    pub stored_area: Size,
    /// The part that is not padding.
    pub active_area: Size,
    /// The soundfield and what each channel holds, as in `51/L,R,C,LFE,Ls,Rs,-,-`.
    pub sound_configuration: String,
    pub sound_language: Option<&'a str>,
    pub subtitle_language: Option<&'a str>,
    pub reels: &'a [Reel],
}

impl Composition<'_> {
    pub fn playlist(&self, issue: &Issue) -> (Uuid, Element) {
        let id = Uuid::new_v4();
        let reels = self.reels.iter().enumerate().map(|(index, reel)| self.reel(reel, index == 0));
        let root = parent("CompositionPlaylist", [urn("Id", id), text("AnnotationText", self.name)])
            .with([issue.date(), issue.issuer(), issue.creator()])
            .with([text("ContentTitleText", self.name), text("ContentKind", self.kind)])
            .with([parent("ContentVersion", [new_id(), text("LabelText", self.name)])])
            .with([text("RatingList", ""), parent("ReelList", reels)]);
        (id, root.namespace("xmlns", "/schemas/429-7/2006/CPL"))
    }

    fn reel(&self, reel: &Reel, is_first: bool) -> Element {
        let frames = reel.picture.track.duration;
        let asset =
            |name, id| parent(name, [id, ratio("EditRate", self.rate), text("IntrinsicDuration", frames)]);
        let track = |name, TrackAsset { asset: file, .. }: &TrackAsset, language: Option<&str>| {
            asset(name, urn("Id", file.id))
                .with([text("EntryPoint", 0), text("Duration", frames), file.hash()])
                .with(language.map(|language| text("Language", language)))
        };
        let markers = reel
            .markers
            .iter()
            .map(|(label, at)| parent("Marker", [text("Label", label), text("Offset", at)]));
        let shape =
            ratio("ScreenAspectRatio", Rational::new(self.stored_area.width, self.stored_area.height));
        let assets = [
            (!reel.markers.is_empty())
                .then(|| asset("MainMarkers", new_id()).with([parent("MarkerList", markers)])),
            Some(track("MainPicture", &reel.picture, None).with([ratio("FrameRate", self.rate), shape])),
            Some(track("MainSound", &reel.sound, self.sound_language)),
            reel.subtitles.as_ref().map(|file| track("MainSubtitle", file, self.subtitle_language)),
            is_first.then(|| self.metadata(asset("meta:CompositionMetadataAsset", new_id()), &reel.sound)),
        ];
        parent("Reel", [new_id(), parent("AssetList", assets.into_iter().flatten())])
    }

    fn metadata(&self, asset: Element, sound: &TrackAsset) -> Element {
        let area = |name, Size { width, height }| {
            parent(name, [text("meta:Width", width), text("meta:Height", height)])
        };
        let profile =
            [text("meta:Name", "DCP Constraints Profile"), text("meta:Value", "SMPTE-RDD-52:2020-Bv2.1")];
        let extension = parent("meta:ExtensionMetadata", [text("meta:Name", "Application")])
            .with([parent("meta:PropertyList", [parent("meta:Property", profile)])])
            .attribute("scope", "http://isdcf.com/ns/cplmd/app");
        let descriptor = sound.track.descriptor.reg_xml();
        let labels = descriptor.children.iter().filter(|property| property.name == "SubDescriptors");
        let labels = parent("mca:MCASubDescriptors", labels.flat_map(|list| &list.children).map(reg_xml))
            .attribute("xmlns:mca", "http://isdcf.com/ns/cplmd/mca");
        asset
            .namespace("xmlns:meta", "/schemas/429-16/2014/CPL-Metadata")
            .with([text("meta:FullContentTitleText", self.title)])
            .with(self.territory.map(|territory| text("meta:ReleaseTerritory", territory)))
            .with([
                text("meta:VersionNumber", 1).attribute("status", "final"),
                text("meta:MainSoundConfiguration", &self.sound_configuration),
                text("meta:MainSoundSampleRate", "48000 1"),
                area("meta:MainPictureStoredArea", self.stored_area),
                area("meta:MainPictureActiveArea", self.active_area),
            ])
            .with(self.subtitle_language.map(|language| text("meta:MainSubtitleLanguageList", language)))
            .with([parent("meta:ExtensionMetadataList", [extension]), labels.with_registers()])
    }
}
