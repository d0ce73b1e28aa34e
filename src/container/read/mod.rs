//! Reading Motion JPEG 2000 files.
