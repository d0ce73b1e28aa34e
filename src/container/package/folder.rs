//! Finding the files of a package, through its asset map and packing lists.

use std::{
    collections::BTreeMap,
    fs,
    path::{Component, Path, PathBuf},
};

use uuid::Uuid;

use super::{
    error::{Error, Result},
    playlist::{Playlist, Track, TrackKind},
    xml::Element,
};
use crate::{container::files::staging::folder_of, picture::Rational};

/// SMPTE's name, and Interop's.
const ASSET_MAP_NAMES: [&str; 2] = ["ASSETMAP.xml", "ASSETMAP"];
/// The largest playlists, of features cut into thousands of resources, have a few megabytes.
const MOST_XML_BYTES: u64 = 32 << 20;

/// What a packing list says of one file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PackedAsset {
    /// The name by which the asset map and playlists know it.
    pub id: Uuid,
    /// In bytes.
    pub size: u64,
    /// In base64; `None` if the digest is not SHA-1.
    pub sha1: Option<String>,
    is_xml: bool,
}

/// A stretch of the first picture or sound track of a file.
#[derive(Clone, Debug)]
pub(crate) struct Clip {
    pub path: PathBuf,
    /// The edit units that are left out at the start.
    pub entry_point: u64,
    /// The edit units that play; `None` for all the rest.
    pub duration: Option<u64>,
    /// The edit units in a second.
    pub edit_rate: Rational,
}

/// The folder of a DCP or an IMF package. No path that it gives leads outside that folder.
#[derive(Clone, Debug)]
pub struct Package {
    folder: PathBuf,
    asset_map: PathBuf,
    /// The playlist by which the package was named, if it was.
    named: Option<PathBuf>,
    /// Each asset's path within the folder, and whether it is a packing list.
    assets: BTreeMap<Uuid, (PathBuf, bool)>,
}

impl Package {
    /// Whether `path` is a folder with an asset map, such a map, or an XML file, which must then be a playlist.
    pub fn is_named_by(path: &Path) -> bool {
        let is_xml = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml"));
        asset_map_in(path).is_some() || (is_xml || is_asset_map(path)) && path.is_file()
    }

    /// Reads the asset map of a package's folder, or of the package that a playlist lies in.
    pub fn open(path: &Path) -> Result<Self> {
        let mut folder = if path.is_dir() { path } else { folder_of(path) }.to_owned();
        let named = (!path.is_dir() && !is_asset_map(path)).then(|| path.to_owned());
        // Some makers put a playlist and its track files in a folder of their own.
        if named.is_some() && asset_map_in(&folder).is_none() && asset_map_in(&folder.join("..")).is_some() {
            folder.push("..");
        }
        let name = asset_map_in(&folder).ok_or_else(|| Error::NoAssetMap(folder.clone()))?;
        let folder = folder.canonicalize().map_err(Error::in_file(&folder))?;
        let asset_map = file_within(&folder, Path::new(name))?;
        let assets = read(&asset_map, Self::parse_asset_map)?;
        Ok(Self { folder, asset_map, named, assets })
    }

    /// Each asset's relative path, which cannot climb out of the folder, and whether it is a packing list.
    #[doc(hidden)]
    pub fn parse_asset_map(xml: &[u8]) -> Result<BTreeMap<Uuid, (PathBuf, bool)>> {
        let asset = |asset: &Element| {
            let text = &asset.required("ChunkList")?.required("Chunk")?.required("Path")?.text;
            // Interop writes paths as URLs whose root is the package.
            let path = PathBuf::from(text.strip_prefix("file:///").unwrap_or(text));
            if !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
                return Err(Error::OutsidePackage(path));
            }
            let is_list =
                asset.child("PackingList").is_some_and(|flag| !matches!(&*flag.text, "false" | "0"));
            Ok((asset.id()?, (path, is_list)))
        };
        Element::parse(xml, "AssetMap")?.list("AssetList").iter().map(asset).collect()
    }

    /// The regular file that is this asset.
    pub fn file(&self, id: Uuid) -> Result<PathBuf> {
        let (path, _) = self.assets.get(&id).ok_or_else(|| Error::MissingAsset(id.to_string()))?;
        file_within(&self.folder, path)
    }

    /// The asset map, then each of its files that exists.
    pub fn files(&self) -> Vec<PathBuf> {
        let assets = self.assets.keys().filter_map(|&id| self.file(id).ok());
        [self.asset_map.clone()].into_iter().chain(assets).collect()
    }

    /// What all the packing lists hold.
    pub fn packed_assets(&self) -> Result<Vec<PackedAsset>> {
        let mut lists: Vec<_> = self.assets.iter().filter(|(_, (_, is_list))| *is_list).collect();
        lists.sort_by_key(|(_, (path, _))| path);
        lists.dedup_by_key(|(_, (path, _))| path);
        let mut assets = Vec::new();
        for (&id, _) in lists {
            assets.extend(read(&self.file(id)?, parse_packing_list)?);
        }
        Ok(assets)
    }

    /// The playlist by which the package was named, or else its only one.
    pub fn playlist(&self) -> Result<Playlist> {
        if let Some(path) = &self.named {
            return read(path, Playlist::parse);
        }
        let mut found = BTreeMap::new();
        for asset in self.packed_assets()?.iter().filter(|asset| asset.is_xml) {
            let path = self.file(asset.id)?;
            if !found.contains_key(&path) {
                let parse = |xml: &[u8]| match Playlist::parse(xml) {
                    Err(Error::OtherDocument { .. }) => Ok(None),
                    parsed => Ok(Some(parsed)),
                };
                found.insert(path.clone(), read(&path, parse)?);
            }
        }
        let mut playlists: Vec<_> =
            found.into_iter().filter_map(|(path, found)| Some((path, found?))).collect();
        if playlists.len() > 1 {
            let name = |(path, _): &(PathBuf, _)| {
                path.strip_prefix(&self.folder).unwrap_or(path).display().to_string()
            };
            return Err(Error::SeveralPlaylists(playlists.iter().map(name).collect()));
        }
        let (path, playlist) = playlists.pop().ok_or(Error::NoPlaylist)?;
        playlist.map_err(Error::in_file(path))
    }

    /// The picture and then each sound track, as the stretches of files that play one after another.
    pub(crate) fn clips(&self, playlist: &Playlist) -> Result<Vec<Vec<Clip>>> {
        // A difference in the last reel puts nothing out of sync.
        playlist.check_durations(playlist.reels.saturating_sub(1))?;
        let clips = |track: &Track| {
            let played = track.resources.iter().filter(|resource| resource.duration > 0);
            let clips = played.map(|resource| {
                let (path, duration) = (self.file(resource.asset)?, Some(resource.duration));
                Ok(Clip { path, entry_point: resource.entry_point, duration, edit_rate: resource.edit_rate })
            });
            clips.collect()
        };
        [playlist.picture()?].into_iter().chain(playlist.tracks_of(TrackKind::Sound)).map(clips).collect()
    }
}

fn parse_packing_list(xml: &[u8]) -> Result<Vec<PackedAsset>> {
    let asset = |asset: &Element| {
        let algorithm = asset.child("HashAlgorithm").into_iter().flat_map(|element| &element.attributes);
        let is_sha1 =
            algorithm.filter(|(name, _)| name == "Algorithm").all(|(_, uri)| uri.ends_with("#sha1"));
        let kind = &asset.required("Type")?.text;
        Ok(PackedAsset {
            id: asset.id()?,
            size: asset.required("Size")?.value()?,
            sha1: Some(asset.required("Hash")?.text.split_whitespace().collect()).filter(|_| is_sha1),
            // Interop's subtitles are XML too, and say so.
            is_xml: kind.contains("/xml") && !kind.contains("Subtitle"),
        })
    };
    Element::parse(xml, "PackingList")?.list("AssetList").iter().map(asset).collect()
}

fn asset_map_in(folder: &Path) -> Option<&'static str> {
    ASSET_MAP_NAMES.into_iter().find(|name| folder.join(name).is_file())
}

fn is_asset_map(path: &Path) -> bool {
    ASSET_MAP_NAMES.iter().any(|name| path.ends_with(name))
}

/// Follows any links in `path`, and refuses those that lead out of `folder`, whose own are followed already.
fn file_within(folder: &Path, path: &Path) -> Result<PathBuf> {
    let real = folder.join(path).canonicalize().map_err(Error::in_file(path))?;
    if !real.starts_with(folder) {
        return Err(Error::OutsidePackage(path.into()));
    }
    if real.is_file() { Ok(real) } else { Err(Error::in_file(path)(Error::NotRegularFile)) }
}

fn read<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let parsed = || match path.metadata()?.len() {
        ..=MOST_XML_BYTES => parse(&fs::read(path)?),
        _ => Err(Error::TooLarge { what: "bytes", limit: MOST_XML_BYTES }),
    };
    parsed().map_err(Error::in_file(path))
}
