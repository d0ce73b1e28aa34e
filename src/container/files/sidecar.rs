//! A small file that goes with an output, such as a report.

use std::{
    fs::File,
    io::Write,
    iter,
    path::{Path, PathBuf},
};

use super::staging::{Staging, link_target, refuse_existing};
use crate::container::error::{Error, Result};

/// A file that is begun before a job, so that a wrong name costs no work, and is written whole after it.
/// Dropping it leaves nothing.
pub struct Sidecar {
    staging: Staging,
    file: File,
    target: PathBuf,
}

impl Sidecar {
    /// Begins the file. One that exists is replaced only if `overwrite` allows it, and only when this is saved.
    pub fn create(path: &Path, overwrite: bool) -> Result<Self> {
        refuse_existing(path, overwrite)?;
        let target = link_target(path);
        let (staging, file) = Staging::file(&target, overwrite)?;
        Ok(Self { staging, file, target })
    }

    /// Writes, syncs and names the file.
    pub fn save(mut self, text: &str) -> Result<()> {
        let written = self.file.write_all(text.as_bytes()).and_then(|()| self.file.sync_all());
        written.map_err(Error::io(&self.target, None))?;
        let rename = (self.staging.path().into(), self.target);
        self.staging.publish(iter::once(rename))
    }
}
