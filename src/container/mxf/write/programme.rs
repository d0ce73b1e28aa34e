//! A whole programme in one OP1a file: each frame is followed by its sound from every track.

use std::{
    collections::VecDeque,
    io::{self, Read, Seek, SeekFrom, Write},
    ops::Range,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use tempfile::SpooledTempFile;
use uuid::Uuid;

use super::{
    file::FileWriter,
    header::Header,
    index::Index,
    output::{CHUNK, Output},
};
use crate::{
    container::{
        error::{Error, Result, require},
        files::staging::folder_of,
        mxf::{
            klv::Head,
            labels,
            picture::picture_descriptor,
            sound::{Labels, samples_before, sound_descriptor, stored_samples, stored_track},
            standard::{Identity, Standard},
        },
    },
    picture::{AudioBlock, Description},
};

/// An essence key numbers the tracks of its kind in seven bits.
const MAX_SOUND_TRACKS: usize = 127;
/// The sound of a track that may wait in memory for its frames. More waits in a nameless file.
const SOUND_IN_MEMORY: usize = 4 << 20;

pub(crate) struct Programme {
    target: PathBuf,
    description: Description,
    /// The first frame, whose headers the descriptor repeats. When it comes, `output` passes to `file`.
    first: Vec<u8>,
    output: Option<Output>,
    file: Option<FileWriter>,
    /// The latest frame. It is held back because the last one takes all the sound that is left.
    held: Option<Bytes>,
    frames: u64,
    ticks: u64,
    sound: Vec<Sound>,
    /// Follows from every frame so far. The file's ID comes from its content, and so does not vary by run.
    id: Uuid,
}

/// The size of each frame's sound is known beforehand, so neither picture nor sound waits for late sound.
struct Sound {
    /// Samples that have come before their frames, at the places `waiting` in this.
    early: SpooledTempFile,
    waiting: Range<u64>,
    /// The places in the file that are kept for samples which have not come yet. Until then they are silent.
    vacant: VecDeque<Range<u64>>,
    has_begun: bool,
    checksum: crc32fast::Hasher,
}

impl Programme {
    pub fn create(target: &Path, description: &Description, overwrite: bool) -> Result<Self> {
        let tracks = description.audio.len();
        require!(tracks <= MAX_SOUND_TRACKS, TooManyMxfTracks { tracks, limit: MAX_SOUND_TRACKS });
        let float = description.audio.iter().position(|track| track.pcm.is_float());
        float.map_or(Ok(()), |track| Err(Error::FloatSound { track }))?;
        let sound = description.audio.iter().map(|_| Sound {
            early: tempfile::spooled_tempfile_in(SOUND_IN_MEMORY, folder_of(target)),
            waiting: 0..0,
            vacant: VecDeque::new(),
            has_begun: false,
            checksum: crc32fast::Hasher::new(),
        });
        Ok(Self {
            target: target.into(),
            description: description.clone(),
            first: Vec::new(),
            output: Some(Output::create(target, overwrite)?),
            file: None,
            held: None,
            frames: 0,
            ticks: 0,
            sound: sound.collect(),
            id: Uuid::nil(),
        })
    }

    pub fn write_frame(&mut self, codestream: Bytes, duration: u32) -> Result<()> {
        let video = &self.description.video;
        // A frame that is nearer to another's time than to its own would be out of step with the sound.
        let due = self.ticks as f64 / f64::from(video.timescale) * video.frame_rate.as_f64();
        let is_on_time = (due - self.frames as f64).abs() < 0.5;
        require!(is_on_time, VariableRate { frame: self.frames, rate: video.frame_rate });
        (self.frames, self.ticks) = (self.frames + 1, self.ticks + u64::from(duration));
        self.id = Uuid::new_v5(&self.id, &crc32fast::hash(&codestream).to_be_bytes());
        if let Some(output) = self.output.take() {
            self.first = codestream.to_vec();
            let index = Index::new(1 + self.sound.len(), None);
            self.file = Some(FileWriter::begin(output, self.header()?, index, None)?);
        }
        self.held.replace(codestream).map_or(Ok(()), |earlier| self.write_unit(earlier, false))
    }

    pub fn write_audio(&mut self, block: &AudioBlock) -> Result<()> {
        let sound = &mut self.sound[block.track];
        require!(std::mem::replace(&mut sound.has_begun, true) || block.start == 0, UnalignedSound);
        let mut data =
            Bytes::from(stored_samples(self.description.audio[block.track].pcm, &block.data).into_owned());
        sound.checksum.update(&data);
        while let (Some(place), Some(file), false) =
            (sound.vacant.front_mut(), &mut self.file, data.is_empty())
        {
            let piece = data.split_to(data.len().min((place.end - place.start) as usize));
            let offset = place.start;
            place.start += piece.len() as u64;
            file.output.write_at(offset, piece)?;
            sound.vacant.pop_front_if(|place| place.is_empty());
        }
        sound.hold(&data).map_err(Error::io(&self.target, None))
    }

    pub fn finish(mut self) -> Result<u64> {
        let last = self.held.take().ok_or(Error::NoFrames)?;
        self.write_unit(last, true)?;
        let checksums = self.sound.iter().flat_map(|sound| sound.checksum.clone().finalize().to_be_bytes());
        let content = Vec::from_iter(self.header()?.bytes(self.frames).into_iter().chain(checksums));
        self.id = Uuid::new_v5(&self.id, &content);
        let header = self.header()?;
        let mut file = self.file.ok_or(Error::NoFrames)?;
        file.header = header;
        file.finish(self.frames)?.publish()
    }

    fn header(&self) -> Result<Header> {
        let Description { video, audio, .. } = &self.description;
        let identity = Identity { standard: Standard::Archive, id: self.id, created: [0; 6] };
        let mut tracks =
            vec![(labels::JPEG_2000_ELEMENT, picture_descriptor(Standard::Archive, video, &self.first)?)];
        for (number, track) in (1..).zip(audio) {
            let key = labels::WAVE_FRAME_ELEMENT.with(13, &[audio.len() as u8]).with(15, &[number]);
            let own = Identity { id: identity.id_of(&format!("sound {number}")), ..identity };
            tracks.push((
                key,
                sound_descriptor(&own, &stored_track(track), video.frame_rate, &Labels::of(track)),
            ));
        }
        Ok(Header {
            identity,
            edit_rate: video.frame_rate.in_lowest_terms(),
            timecode: video.timecode,
            tracks,
        })
    }

    fn write_unit(&mut self, codestream: Bytes, is_last: bool) -> Result<()> {
        let file = self.file.as_mut().ok_or(Error::NoFrames)?;
        let unit = file.index.duration();
        let sound_sizes = self.description.audio.iter().zip(&self.sound).map(|(track, sound)| {
            let [from, to] =
                [unit, unit + 1].map(|unit| samples_before(unit, track.rate, file.header.edit_rate));
            let size = (to - from) * stored_track(track).block_align() as u64;
            if is_last { size.max(sound.waiting.end - sound.waiting.start) } else { size }
        });
        let sizes = Vec::from_iter([codestream.len() as u64].into_iter().chain(sound_sizes));
        let heads = Vec::from_iter(
            file.header.tracks.iter().zip(&sizes).map(|((key, _), &size)| Head::bytes(*key, size)),
        );
        let ends = heads.iter().zip(&sizes).take(self.sound.len()).scan(0, |end, (head, size)| {
            *end += head.len() as u64 + size;
            Some(u32::try_from(*end).map_err(|_| Error::TooManySamples))
        });
        file.begin_unit(&ends.collect::<Result<Vec<_>>>()?)?;
        file.output.append(heads[0].clone(), codestream, Some(unit))?;
        for ((sound, mut head), &size) in
            self.sound.iter_mut().zip(heads.into_iter().skip(1)).zip(&sizes[1..])
        {
            let mut left = size;
            loop {
                let data = sound.take(left.min(CHUNK)).map_err(Error::io(&self.target, None))?;
                left -= data.len() as u64;
                file.output.append(std::mem::take(&mut head), data.into(), None)?;
                if left == 0 || sound.waiting.is_empty() {
                    break;
                }
            }
            sound.vacant.extend((left > 0).then(|| file.output.skip(left)));
        }
        Ok(())
    }
}

impl Sound {
    fn hold(&mut self, data: &[u8]) -> io::Result<()> {
        if self.waiting.is_empty() {
            self.waiting = 0..0;
        }
        self.early.seek(SeekFrom::Start(self.waiting.end))?;
        self.waiting.end += data.len() as u64;
        self.early.write_all(data)
    }

    /// Takes up to `most` bytes of the samples that wait.
    fn take(&mut self, most: u64) -> io::Result<Vec<u8>> {
        let mut data = vec![0; most.min(self.waiting.end - self.waiting.start) as usize];
        self.early.seek(SeekFrom::Start(self.waiting.start))?;
        self.waiting.start += data.len() as u64;
        self.early.read_exact(&mut data).map(|()| data)
    }
}
