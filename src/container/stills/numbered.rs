//! A file for each frame, and a WAV file for each sound track.

use std::{
    fs::{self, File},
    io::Write,
    ops::Range,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use crossbeam_channel::{Receiver, Sender, unbounded};

use super::{manifest, older::Older, sound::SoundStem};
use crate::{
    container::{
        error::{Error, Result, require},
        files::{
            staging::{Staging, folder_of},
            write_queue::WriteQueue,
        },
        fixity::{FrameSums, checksum},
        jp2,
        output::WriteOptions,
        pattern::Pattern,
        wav::Wav,
    },
    picture::{AudioBlock, Description},
};

pub(crate) struct NumberedFiles {
    // Before `staging`, so that the writes end before their folder is removed.
    queue: WriteQueue,
    staging: Staging,
    pattern: Pattern,
    options: WriteOptions,
    /// The boxes before each codestream; `None` for bare codestreams.
    preamble: Option<Vec<u8>>,
    numbers: Range<u64>,
    /// Each track's temporary name, its target and its file.
    sound: Vec<(PathBuf, PathBuf, Wav)>,
    /// For sound that goes beside the folder, which may be on another file system.
    _sound_staging: Option<Staging>,
    bytes: u64,
    /// Each frame's file and checksums, from the writing threads.
    written: (Sender<Written>, Receiver<Written>),
}

/// A file's final name, and its checksums unless none are wanted.
type Written = (PathBuf, Option<FrameSums>);

impl NumberedFiles {
    /// `brand` is that of the still format, or `None` for bare codestreams.
    pub fn create(
        pattern: Pattern,
        brand: Option<&[u8; 4]>,
        description: &Description,
        options: &WriteOptions,
    ) -> Result<Self> {
        let (folder, tracks) = (&pattern.folder, description.audio.len());
        Older::find(&pattern, tracks)?.replaced(options)?;
        fs::create_dir_all(folder).map_err(Error::io(folder, None))?;
        if !options.no_checksums {
            let place = usize::from(options.sound_beside_folder);
            manifest::refuse_foreign(
                &manifest::manifest_paths(folder, &pattern.prefix)[place],
                options.overwrite,
            )?;
        }
        let staging = Staging::folder(folder, options.overwrite)?;
        let [inside, beside] = SoundStem::both(folder, &pattern.prefix);
        let is_beside = options.sound_beside_folder && tracks > 0;
        let sound_staging = is_beside
            .then(|| Staging::folder(folder_of(&beside.path(0, 1)), options.overwrite))
            .transpose()?;
        let mut sound = Vec::new();
        for (index, track) in description.audio.iter().enumerate() {
            let target = if is_beside { &beside } else { &inside }.path(index, tracks);
            let path = sound_staging.as_ref().unwrap_or(&staging).path().join(format!("{index}.wav"));
            let wav = Wav::create(&path, track).map_err(Error::io(&target, None))?;
            sound.push((path, target, wav));
        }
        Ok(Self {
            // Each write ends with a sync, which mostly waits.
            queue: WriteQueue::new(8),
            staging,
            pattern,
            options: options.clone(),
            _sound_staging: sound_staging,
            preamble: brand.map(|brand| jp2::preamble(brand, &description.video, true)),
            numbers: options.first_number..options.first_number,
            sound,
            bytes: 0,
            written: unbounded(),
        })
    }

    pub fn write_frame(&mut self, codestream: Bytes, samples: Option<u32>) -> Result<()> {
        let name = self.pattern.name(self.numbers.end);
        let (path, target) = (self.staging.path().join(&name), self.pattern.folder.join(&name));
        let head = self.preamble.as_ref().map(|preamble| jp2::codestream_head(preamble, &codestream));
        let head = head.transpose()?.unwrap_or_default();
        let frame = self.numbers.end - self.numbers.start;
        self.numbers.end += 1;
        self.bytes += (head.len() + codestream.len()) as u64;
        let (written, has_checksums) = (self.written.0.clone(), !self.options.no_checksums);
        self.queue.push(move || {
            write_file(&path, &[&head, &codestream]).map_err(Error::io(&target, Some(frame)))?;
            let sums = has_checksums.then(|| FrameSums { bytes: checksum(&[&head, &codestream]), samples });
            // Nobody listens once the output has been given up.
            _ = written.send((target, sums));
            Ok(())
        })
    }

    pub fn write_audio(&mut self, block: &AudioBlock) -> Result<()> {
        let (_, target, wav) = &mut self.sound[block.track];
        require!(wav.has_samples() || block.start == 0, UnalignedSound);
        wav.write(&block.data).map_err(Error::io(target, None))
    }

    pub fn finish(mut self) -> Result<u64> {
        self.queue.finish()?;
        let older = Older::find(&self.pattern, self.sound.len())?.replaced(&self.options)?;
        let (mut sound, mut written) = (Vec::new(), Vec::from_iter(self.written.1.try_iter()));
        for (path, target, wav) in self.sound {
            let (len, bytes) = wav.finish().map_err(Error::io(&target, None))?;
            self.bytes += len;
            written.push((
                target.clone(),
                (!self.options.no_checksums).then_some(FrameSums { bytes, samples: None }),
            ));
            sound.push((path, target));
        }
        let from = PathBuf::from(self.staging.path());
        // The first frame moves last, so that a sequence cut short by a crash has no beginning.
        let names = self.numbers.rev().map(|number| self.pattern.name(number));
        let frames = names.map(|name| (from.join(&name), self.pattern.folder.join(&name)));
        self.staging.publish_in_place_of(&older, sound.into_iter().chain(frames))?;
        manifest::update(
            &self.pattern.folder,
            &self.pattern.prefix,
            self.options.sound_beside_folder,
            &written,
        )?;
        Ok(self.bytes)
    }
}

fn write_file(path: &Path, parts: &[&[u8]]) -> std::io::Result<()> {
    let mut file = File::create_new(path)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.sync_all()
}
