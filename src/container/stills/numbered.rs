//! A file for each frame, with a WAV file for each sound track beside them.

use std::{
    fs::{self, File},
    io::Write,
    ops::Range,
    path::{Path, PathBuf},
};

use bytes::Bytes;

use super::pattern::Pattern;
use crate::{
    container::{
        WriteOptions,
        error::{Error, Result, require},
        files::{
            staging::{Staging, refuse_existing},
            write_queue::WriteQueue,
        },
        jp2,
        wav::Wav,
    },
    picture::{AudioBlock, Description},
};

pub(crate) struct NumberedFiles {
    // Before `staging`, so that the writes end before their folder is removed.
    queue: WriteQueue,
    staging: Staging,
    pattern: Pattern,
    overwrite: bool,
    /// The boxes before each codestream; `None` for bare codestreams.
    preamble: Option<Vec<u8>>,
    numbers: Range<u64>,
    sound: Vec<(String, Wav)>,
    bytes: u64,
}

impl NumberedFiles {
    /// `brand` is that of the still format, or `None` for bare codestreams.
    pub fn create(
        pattern: Pattern,
        brand: Option<&[u8; 4]>,
        description: &Description,
        options: &WriteOptions,
    ) -> Result<Self> {
        let folder = &pattern.folder;
        fs::create_dir_all(folder).map_err(Error::io(folder, None))?;
        refuse_existing(&folder.join(pattern.name(options.first_number)), options.overwrite)?;
        let staging = Staging::folder(folder, options.overwrite)?;
        let mut sound = Vec::new();
        for (index, track) in description.audio.iter().enumerate() {
            let number = if description.audio.len() == 1 { String::new() } else { (index + 1).to_string() };
            let name = format!("{}audio{number}.wav", pattern.prefix);
            let target = folder.join(&name);
            refuse_existing(&target, options.overwrite)?;
            let wav = Wav::create(&staging.path().join(&name), track).map_err(Error::io(&target, None))?;
            sound.push((name, wav));
        }
        Ok(Self {
            // Each write ends with a sync, which mostly waits.
            queue: WriteQueue::new(8),
            staging,
            pattern,
            overwrite: options.overwrite,
            preamble: brand.map(|brand| jp2::preamble(brand, &description.video, true)),
            numbers: options.first_number..options.first_number,
            sound,
            bytes: 0,
        })
    }

    pub fn write_frame(&mut self, codestream: Bytes) -> Result<()> {
        let name = self.pattern.name(self.numbers.end);
        let (path, target) = (self.staging.path().join(&name), self.pattern.folder.join(&name));
        refuse_existing(&target, self.overwrite)?;
        let head = self.preamble.as_ref().map(|preamble| jp2::codestream_head(preamble, &codestream));
        let head = head.transpose()?.unwrap_or_default();
        let frame = self.numbers.end - self.numbers.start;
        self.numbers.end += 1;
        self.bytes += (head.len() + codestream.len()) as u64;
        self.queue
            .push(move || write_file(&path, &[&head, &codestream]).map_err(Error::io(&target, Some(frame))))
    }

    pub fn write_audio(&mut self, block: &AudioBlock) -> Result<()> {
        let (name, wav) = &mut self.sound[block.track];
        require!(wav.has_samples() || block.start == 0, UnalignedSound);
        wav.write(&block.data).map_err(Error::io(&self.pattern.folder.join(name), None))
    }

    pub fn finish(mut self) -> Result<u64> {
        self.queue.finish()?;
        let mut names = Vec::new();
        for (name, wav) in self.sound {
            self.bytes += wav.finish().map_err(Error::io(&self.pattern.folder.join(&name), None))?;
            names.push(name);
        }
        let from = PathBuf::from(self.staging.path());
        // The first frame moves last, so that a sequence cut short by a crash has no beginning.
        let names = names.into_iter().chain(self.numbers.rev().map(|number| self.pattern.name(number)));
        self.staging.publish(names.map(|name| (from.join(&name), self.pattern.folder.join(&name))))?;
        Ok(self.bytes)
    }
}

fn write_file(path: &Path, parts: &[&[u8]]) -> std::io::Result<()> {
    let mut file = File::create_new(path)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.sync_all()
}
