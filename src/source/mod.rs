//! Input through FFmpeg.
