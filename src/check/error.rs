//! Why a check could not be made.

/// Why a check could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A decoder refused a codestream.
    #[error("{0}")]
    Decode(String),
    /// A codestream's headers break the standard.
    #[error("the codestream is malformed: {0}")]
    Syntax(String),
    /// A file could not be read, or is not a whole movie.
    #[error(transparent)]
    Container(#[from] crate::container::read::Error),
    /// The source could not be read.
    #[error(transparent)]
    Source(#[from] crate::source::Error),
    /// A movie could not be written.
    #[error(transparent)]
    Writer(#[from] crate::container::Error),
    /// The conformance cases asked for cannot be made.
    #[error("{0}")]
    Cases(String),
    /// The system refused.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// Two things that should be alike cannot even be compared.
    #[error("{0}")]
    Unlike(String),
    /// The encoder refused a setting or a frame.
    #[error(transparent)]
    Encoder(#[from] crate::Error),
}

/// The result of a check.
pub type Result<T, E = Error> = std::result::Result<T, E>;
