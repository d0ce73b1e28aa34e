//! The folder of a new package. Its files get their names together, and only when all are whole.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use sha1::{Digest, Sha1};
use uuid::Uuid;

use super::{
    document::{Element, Issue},
    lists::{self, Asset, TrackAsset},
};
use crate::container::{
    error::{Error, Result, require},
    files::staging::{Staging, folder_of},
    mxf::{self, Finished, Identity},
    package::{folder::Package, playlist::Standard},
};

const ASSET_MAP: &str = "ASSETMAP.xml";
const VOLUME_INDEX: &str = "VOLINDEX.xml";

/// A package that is being written. Dropping it removes all that was.
pub(crate) struct Destination {
    folder: PathBuf,
    overwrite: bool,
    staging: Staging,
    standard: Standard,
    pub issue: Issue,
}

/// The name and identity of a track file that is still to be written.
pub(crate) struct NewTrack {
    pub path: PathBuf,
    pub identity: Identity,
}

impl NewTrack {
    pub fn finished(&self, track: Finished) -> TrackAsset {
        let file_name = self.path.file_name().unwrap_or_default().to_string_lossy().into();
        TrackAsset {
            asset: Asset { id: self.identity.id, file_name, size: track.size, sha1: track.sha1 },
            track,
        }
    }
}

impl Destination {
    /// The files that a new package in `folder` would replace, the asset map first. It refuses a folder
    /// that holds anything else, since servers and validators take a package to be its whole folder.
    pub fn older_files(folder: &Path, overwrite: bool) -> Result<Vec<PathBuf>> {
        let real = match folder.canonicalize() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            real => real.map_err(Error::io(folder, None))?,
        };
        let mut older = Vec::new();
        if real.is_dir() && Package::is_named_by(&real) {
            require!(overwrite, Exists(folder.into()));
            older = Package::open(&real).map(|package| package.files()).unwrap_or_default();
            older.extend(
                [VOLUME_INDEX, "VOLINDEX"]
                    .map(|name| real.join(name))
                    .into_iter()
                    .filter(|path| path.is_file()),
            );
        }
        for entry in fs::read_dir(&real).map_err(Error::io(folder, None))? {
            let entry = entry.map_err(Error::io(folder, None))?;
            let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
            // File systems and desktops make the first two kinds, and a run that was killed the third.
            let is_harmless = name == "lost+found" || name.starts_with('.') || name.ends_with(".partial");
            let is_older = older.iter().any(|older| older.starts_with(&path));
            require!(is_harmless || is_older, FolderInUse { folder: folder.into(), name });
        }
        Ok(older)
    }

    pub fn begin(folder: &Path, overwrite: bool, standard: Standard, issuer: &str) -> Result<Self> {
        // The folder itself is made last, so that a failure does not leave even that.
        let mut nearest = folder;
        while !nearest.exists() && folder_of(nearest) != nearest {
            nearest = folder_of(nearest);
        }
        let now = humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string();
        let issue = Issue { time: now.trim_end_matches('Z').into(), issuer: issuer.into() };
        Ok(Self {
            folder: folder.into(),
            overwrite,
            staging: Staging::folder(nearest, overwrite)?,
            standard,
            issue,
        })
    }

    /// Where files are until the package is finished.
    pub fn staging_folder(&self) -> &Path {
        self.staging.path()
    }

    /// `prefix` says what the track holds.
    pub fn new_track(&self, prefix: &str) -> NewTrack {
        let (id, mut fields) = (Uuid::new_v4(), self.issue.time.split(['-', 'T', ':']).flat_map(str::parse));
        let identity = Identity {
            standard: if self.standard == Standard::Dcp { mxf::Standard::Dcp } else { mxf::Standard::Imf },
            id,
            created: [(); 6].map(|()| fields.next().unwrap_or(0)),
        };
        NewTrack { path: self.staging.path().join(format!("{prefix}_{id}.mxf")), identity }
    }

    /// Writes the playlist and the lists of `assets`, and puts the package in place. Gives its size in bytes.
    pub fn finish(self, name: &str, (id, playlist): (Uuid, Element), mut assets: Vec<Asset>) -> Result<u64> {
        assets.insert(0, self.write(id, &format!("cpl_{id}.xml"), &playlist)?);
        let id = Uuid::new_v4();
        let list = lists::packing_list(id, self.standard, name, &self.issue, &assets);
        let list = self.write(id, &format!("pkl_{id}.xml"), &list)?;
        let map = lists::asset_map(name, &self.issue, &list, &assets);
        assets.push(list);
        if self.standard == Standard::Dcp {
            assets.push(self.write(Uuid::nil(), VOLUME_INDEX, &lists::volume_index())?);
        }
        // A folder is no package without its asset map, so that is the first to go and the last to come.
        assets.push(self.write(Uuid::nil(), ASSET_MAP, &map)?);

        let mut older = Self::older_files(&self.folder, self.overwrite)?;
        let mut seen = std::collections::HashSet::new();
        older.retain(|path| seen.insert(path.clone()));
        fs::create_dir_all(&self.folder).map_err(Error::io(&self.folder, None))?;
        let from = self.staging.path().to_owned();
        let moves =
            assets.iter().map(|asset| (from.join(&asset.file_name), self.folder.join(&asset.file_name)));
        self.staging.publish_in_place_of(&older, moves)?;
        Ok(assets.iter().map(|asset| asset.size).sum())
    }

    fn write(&self, id: Uuid, file_name: &str, root: &Element) -> Result<Asset> {
        let bytes = root.to_document();
        let written = File::create_new(self.staging.path().join(file_name))
            .and_then(|mut file| file.write_all(&bytes).and_then(|()| file.sync_all()));
        written.map_err(Error::io(&self.folder.join(file_name), None))?;
        Ok(Asset {
            id,
            file_name: file_name.into(),
            size: bytes.len() as u64,
            sha1: Sha1::digest(&bytes).into(),
        })
    }
}
