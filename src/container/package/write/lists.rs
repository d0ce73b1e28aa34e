//! The packing list (SMPTE ST 429-8 and ST 2067-2) and the asset map (ST 429-9).

use base64::{Engine, prelude::BASE64_STANDARD};
use uuid::Uuid;

use super::document::{Element, Issue, new_id, parent, text, urn};
use crate::container::{mxf::Finished, package::playlist::Standard};

const ASSET_MAP_NAMESPACE: &str = "/schemas/429-9/2007/AM";

/// A finished file of the package.
#[derive(Clone)]
pub(crate) struct Asset {
    pub id: Uuid,
    pub file_name: String,
    pub size: u64,
    pub sha1: [u8; 20],
}

impl Asset {
    pub fn hash(&self) -> Element {
        text("Hash", BASE64_STANDARD.encode(self.sha1))
    }
}

/// A finished MXF file of the package.
pub(crate) struct TrackAsset {
    pub asset: Asset,
    pub track: Finished,
}

pub(super) fn packing_list(
    id: Uuid,
    standard: Standard,
    name: &str,
    issue: &Issue,
    assets: &[Asset],
) -> Element {
    let algorithm =
        text("HashAlgorithm", "").attribute("Algorithm", "http://www.w3.org/2000/09/xmldsig#sha1");
    let entry = |asset: &Asset| {
        let kind = if asset.file_name.ends_with(".mxf") { "application/mxf" } else { "text/xml" };
        parent("Asset", [urn("Id", asset.id), asset.hash(), text("Size", asset.size), text("Type", kind)])
            .with([text("OriginalFileName", &asset.file_name)])
            .with((standard == Standard::Imf).then(|| algorithm.clone()))
    };
    let namespace = match standard {
        Standard::Dcp => "/schemas/429-8/2007/PKL",
        Standard::Imf => "/schemas/2067-2/2016/PKL",
    };
    parent("PackingList", [urn("Id", id), text("AnnotationText", name)])
        .with([issue.date(), issue.issuer(), issue.creator(), parent("AssetList", assets.iter().map(entry))])
        .namespace("xmlns", namespace)
}

pub(super) fn asset_map(name: &str, issue: &Issue, packing_list: &Asset, assets: &[Asset]) -> Element {
    let entry = |asset: &Asset| {
        let place = [text("VolumeIndex", 1), text("Offset", 0), text("Length", asset.size)];
        parent("Asset", [urn("Id", asset.id)])
            .with((asset.id == packing_list.id).then(|| text("PackingList", true)))
            .with([parent("ChunkList", [parent("Chunk", [text("Path", &asset.file_name)]).with(place)])])
    };
    parent("AssetMap", [new_id(), text("AnnotationText", name), issue.creator(), text("VolumeCount", 1)])
        .with([issue.date(), issue.issuer()])
        .with([parent("AssetList", [packing_list].into_iter().chain(assets).map(entry))])
        .namespace("xmlns", ASSET_MAP_NAMESPACE)
}

pub(super) fn volume_index() -> Element {
    parent("VolumeIndex", [text("Index", 1)]).namespace("xmlns", ASSET_MAP_NAMESPACE)
}
