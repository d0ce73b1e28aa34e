//! Why a package cannot be read.

use std::{io, path::PathBuf, sync::Arc};

/// Why a package cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and values mean")]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    InFile { path: PathBuf, cause: Box<Error> },
    #[error("{0}")]
    Io(Arc<io::Error>),
    #[error("it is not a regular file")]
    NotRegularFile,
    #[error("it is not XML in UTF-8: {0}")]
    NotXml(String),
    #[error("it has more than {limit} {what}")]
    TooLarge { what: &'static str, limit: u64 },
    #[error("it is a <{found}>, and not a <{wanted}>")]
    OtherDocument { found: String, wanted: &'static str },
    #[error("its <{parent}> has no <{name}>")]
    MissingElement { parent: String, name: &'static str },
    #[error("its <{name}> cannot be `{text}`")]
    BadValue { name: String, text: String },
    #[error("there is no ASSETMAP.xml in {}", .0.display())]
    NoAssetMap(PathBuf),
    #[error("the asset map names {}, which lies outside the package", .0.display())]
    OutsidePackage(PathBuf),
    #[error("the package has no composition playlist")]
    NoPlaylist,
    #[error("the package has several playlists; name one of them: {}", .0.join(", "))]
    SeveralPlaylists(Vec<String>),
    #[error("the package is encrypted, and only unencrypted ones can be read")]
    Encrypted,
    #[error("the package is stereoscopic, and only 2D ones can be read")]
    Stereoscopic,
    #[error(
        "the package lacks the asset {0}; it is incomplete, or a version file or supplement that needs \
         another package"
    )]
    MissingAsset(String),
    #[error("the playlist has no picture")]
    NoPicture,
    #[error("the playlist plays units {start} to {end} of the asset {id}, which has {length}")]
    PastEnd { id: String, start: u64, end: u64, length: u64 },
    /// A reel of a DCP, or a segment of an IMF composition, counted from 1.
    #[error("in reel {reel}, the picture lasts {picture:.3} s and a sound track {sound:.3} s")]
    UnequalDurations { reel: usize, picture: f64, sound: f64 },
}

pub(super) type Result<T> = std::result::Result<T, Error>;

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause.into())
    }
}

impl Error {
    /// For `map_err`: names the file.
    pub(super) fn in_file<E: Into<Self>>(path: impl Into<PathBuf>) -> impl FnOnce(E) -> Self {
        move |cause| Self::InFile { path: path.into(), cause: Box::new(cause.into()) }
    }
}
