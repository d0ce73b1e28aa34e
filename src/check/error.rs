//! Why a check could not be made.

use crate::picture::Format;

/// Why a check could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    /// A decoder refused a codestream.
    #[error(transparent)]
    Decode(#[from] crate::decode::openjpeg::Error),
    /// A codestream's headers break the standard.
    #[error("the codestream is malformed: {0}")]
    Syntax(crate::codestream::Error),
    /// A file could not be read, or is not a whole movie.
    #[error(transparent)]
    Container(#[from] crate::container::read::Error),
    /// The source could not be read.
    #[error(transparent)]
    Source(#[from] crate::source::Error),
    /// A movie could not be written.
    #[error(transparent)]
    Writer(#[from] crate::container::Error),
    /// One of the built-in tables of a conformance run is malformed.
    #[error("conformance/{file}: {reason}")]
    Table { file: &'static str, reason: String },
    /// No conformance case has this name.
    #[error("no case is named `{name}`")]
    UnknownCase { name: String },
    /// The encoder lost, repeated or reordered a frame of a conformance case.
    #[error("the packets are not those of {frames} frames in order")]
    PacketOrder { frames: u64 },
    /// A picture does not have the components that it should.
    #[error("the codestream has components of {found}, not {format}")]
    Components { found: String, format: Format },
    /// The source's matrix is not a weighted sum of red, green and blue.
    #[error("{format} with matrix {matrix} has no RGB form")]
    NoRgbForm { format: Format, matrix: u8 },
    /// The system refused.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The file has no video track.
    #[error("it has no video track")]
    NoVideo,
    /// The video track is empty.
    #[error("it has no frames")]
    NoFrames,
    /// A thread of the check panicked.
    #[error("the check ended in an internal error")]
    Internal,
    /// The encoder refused a setting or a frame.
    #[error(transparent)]
    Encoder(#[from] crate::Error),
}

impl From<crate::codestream::Error> for Error {
    fn from(error: crate::codestream::Error) -> Self {
        Self::Syntax(error)
    }
}

/// The result of a check.
pub type Result<T, E = Error> = std::result::Result<T, E>;
