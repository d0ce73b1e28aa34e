//! What lets more than one run make a movie: the journal of a stopped run, and the labels of parts.

#[cfg_attr(not(feature = "ffmpeg"), allow(dead_code))]
pub(crate) mod journal;
pub(crate) mod part;

/// What a movie's writer keeps besides the movie.
#[derive(Default)]
pub(crate) struct Records {
    /// So that another run can carry on.
    pub journal: Option<journal::Journal>,
    /// So that it can be joined with other parts.
    pub label: Option<part::Label>,
    /// What tells the job that made it, for the list of checksums. It must be the same for all of a job's parts.
    pub origin: String,
}
