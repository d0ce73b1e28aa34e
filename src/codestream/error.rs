//! Why a codestream could not be read.

use super::marker::Marker;

/// How a codestream breaks the standard, or a limit of the reader. Places are in bytes from SOC.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message describes it and its fields")]
pub enum Error {
    #[error("it does not start with SOC and SIZ")]
    NoStart,
    #[error("it is cut short")]
    CutShort,
    #[error("byte {at} does not start a marker segment")]
    NoSegment { at: usize },
    #[error("{marker} at byte {at}: {cause}")]
    InSegment { marker: Marker, at: usize, cause: Box<Error> },
    #[error("it is longer than its fields")]
    LongSegment,
    #[error("it is out of place")]
    Misplaced,
    #[error("{field} cannot be {value}")]
    Field { field: &'static str, value: u64 },
    #[error("the picture or its tiles are empty")]
    EmptyPicture,
    #[error("the main header lacks COD or QCD")]
    NoDefaults,
    #[error("it is cut short in the tile-part at byte {at}")]
    TilePartCutShort { at: usize },
    #[error("the tile-part at byte {at} has an impossible length or tile")]
    ImpossibleTilePart { at: usize },
    #[error("byte {at} starts neither a tile-part nor EOC")]
    NoEnd { at: usize },
    #[error("part {place} of tile {tile} is numbered {index}")]
    TilePartOrder { tile: u16, place: u32, index: u8 },
    #[error("{whole} of its {tiles} tiles have all their parts")]
    MissingTileParts { whole: u64, tiles: u64 },
    #[error("a packet's length does not end")]
    EndlessLength,
    #[error("PLT lists {listed} bytes where tile {tile} has {actual}")]
    FalsePlt { tile: u16, listed: u64, actual: u64 },
    #[error("TLM does not match the tile-parts")]
    FalseTlm,
    #[error("packet {index} of tile {tile} is damaged or cut short")]
    Packet { tile: u16, index: usize },
    /// It may well be sound.
    #[error("a codestream with {0} is not supported")]
    Unsupported(&'static str),
}

/// The result of reading a codestream.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// A field with a value that the standard does not allow.
    pub(super) fn field(field: &'static str, value: impl Into<u64>) -> Self {
        Self::Field { field, value: value.into() }
    }
}

impl From<bytes::TryGetError> for Error {
    fn from(_: bytes::TryGetError) -> Self {
        Self::CutShort
    }
}
