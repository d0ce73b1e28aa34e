//! A whole job on a real file, and each of its stages alone, to show which one holds it back.

use std::{
    fmt,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use rayon::prelude::*;
use serde::Serialize;

use crate::{
    cancel::Cancellation,
    container::{Pattern, WriteOptions, Writer, files::staging::Staging},
    device::Device,
    encode::{Encoder, Packet, plan::Config},
    picture::{Description, Frame},
    pipeline::{self, Job},
    source::{Source, survey},
    text::counted,
};

/// The frames that coding and writing repeat. They are few, since they are all held in memory.
const KEPT_FRAMES: usize = 8;
/// Storage that is read in smaller pieces spends its time on the requests.
const READ_BYTES: usize = 4 << 20;
/// Decoding includes reading, so reading takes the blame if the two are this close.
const NEARLY: f64 = 0.8;
/// Writing stops here, so that it does not fill a disk that lies in memory.
const MOST_WRITTEN: u64 = 4 << 30;

/// Why a job could not be timed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message describes it")]
pub enum JobError {
    #[error(transparent)]
    Job(#[from] pipeline::Error),
    #[error("timing a job reads its input several times and writes files, which a pipe does not allow")]
    Pipe,
    #[error("cannot read the input")]
    Reading(#[from] io::Error),
}

/// A part of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum JobStage {
    /// The input's bytes, from storage.
    Reading,
    /// Those bytes and the frames in them, as the encoder is given them.
    Decoding,
    /// From frames to codestreams.
    Coding,
    /// The codestreams, until they are safe on storage.
    Writing,
}

/// The speed of a job, and of each stage when it has the machine to itself, in frames a second.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "the stages are those of `JobStage`")]
pub struct JobTiming {
    pub frames: u64,
    /// From opening the input to the synced output, on a device that is open already.
    pub seconds: f64,
    pub fps: f64,
    pub reading: f64,
    pub decoding: f64,
    pub coding: f64,
    pub writing: f64,
    /// The slowest.
    pub limit: JobStage,
}

impl JobTiming {
    /// Runs the job, and then each stage for about `duration`. The job writes beside its output, into a
    /// folder that is removed afterwards; the output itself is never touched.
    pub fn measure(job: &Job, device: &Device, duration: Duration) -> Result<Self, JobError> {
        let is_stream = |path: &Path| {
            path == Path::new("-") || path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir())
        };
        if is_stream(&job.input) || is_stream(&job.output) {
            return Err(JobError::Pipe);
        }
        let files = survey::files(&job.input).map_err(pipeline::Error::from)?;
        forget_cached(&files)?;
        let (scratch, first) = in_scratch_folder(job)?;
        let start = Instant::now();
        let frames = first.open()?.run(device, |_| {})?.frames;
        let seconds = start.elapsed().as_secs_f64();
        drop(scratch);

        let all_frames = survey::count_frames(&job.input, &job.source).map_err(pipeline::Error::from)?;
        forget_cached(&files)?;
        let reading = all_frames as f64 * share_read_each_second(&files, device, duration)?;
        let (_scratch, job) = in_scratch_folder(job)?;
        let (source, config, description) = job.open()?.into_stages(device)?;
        let (decoding, kept) = time_decoding(source, duration)?;
        let (coding, packets) = time_coding(&config, device, &kept, duration)?;
        let writing = time_writing(&job.output, description, &packets, duration)?;

        let input = if decoding > NEARLY * reading { JobStage::Reading } else { JobStage::Decoding };
        let stages = [(JobStage::Coding, coding), (JobStage::Writing, writing)];
        let slower = |a: (JobStage, f64), b: (JobStage, f64)| if b.1 < a.1 { b } else { a };
        let limit = stages.into_iter().fold((input, decoding.min(reading)), slower).0;
        Ok(Self { frames, seconds, fps: frames as f64 / seconds, reading, decoding, coding, writing, limit })
    }
}

impl fmt::Display for JobTiming {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { frames, seconds, fps, .. } = self;
        writeln!(f, "  whole job {fps:10.1} fps   {} in {seconds:.2} s", counted(frames, "frame"))?;
        let stages = [
            (JobStage::Reading, "reading", self.reading),
            (JobStage::Decoding, "decoding", self.decoding),
            (JobStage::Coding, "coding", self.coding),
            (JobStage::Writing, "writing", self.writing),
        ];
        stages.into_iter().try_for_each(|(stage, name, fps)| {
            let verdict = if stage == self.limit { "; this limits the job" } else { "" };
            writeln!(f, "  {name:9} {fps:10.1} fps   alone{verdict}")
        })
    }
}

/// The same job with its output in a new folder on the same storage, which lasts as long as the guard.
fn in_scratch_folder(job: &Job) -> Result<(Staging, Job), pipeline::Error> {
    let parent = job.output.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(Path::new("."));
    let (scratch, mut job) = (Staging::folder(parent, false)?, job.clone());
    // Sound may be written beside a folder of numbered files.
    let inner = if Pattern::parse(&job.output).is_some() { "frames" } else { "" };
    job.output = scratch.path().join(inner).join(job.output.file_name().unwrap_or_default());
    Ok((scratch, job))
}

/// Asks the system to drop these files from its cache, so that they are read as on a first run.
fn forget_cached(files: &[PathBuf]) -> io::Result<()> {
    files.iter().try_for_each(|path| {
        Ok(rustix::fs::fadvise(File::open(path)?, 0, None, rustix::fs::Advice::DontNeed)?)
    })
}

/// The part of all the files' bytes that is read in a second. Separate files are read on several threads,
/// as a job reads them.
fn share_read_each_second(files: &[PathBuf], device: &Device, duration: Duration) -> io::Result<f64> {
    let total: u64 = files.iter().map(|path| Ok(path.metadata()?.len())).sum::<io::Result<_>>()?;
    let start = Instant::now();
    let read = |chunk: &mut Vec<u8>, path: &PathBuf| {
        let (mut file, mut sum) = (File::open(path)?, 0);
        while let len @ 1.. = file.read(chunk)? {
            sum += len as u64;
            if start.elapsed() > duration {
                break;
            }
        }
        Ok(sum)
    };
    let due = files.iter().enumerate().take_while(|(index, _)| *index == 0 || start.elapsed() < duration);
    let each = due.map(|(_, path)| path).par_bridge().map_init(|| vec![0; READ_BYTES], read);
    let bytes: u64 = device.on_threads(|| each.sum::<io::Result<_>>())?;
    Ok(bytes as f64 / total as f64 / start.elapsed().as_secs_f64())
}

/// Gives the frames a second, and some frames from where it stopped.
fn time_decoding(source: Source, duration: Duration) -> Result<(f64, Vec<Frame>), pipeline::Error> {
    let (start, mut count, mut kept) = (Instant::now(), 0, Vec::new());
    let mut frames = source.frames();
    for frame in &mut frames {
        count += 1;
        kept.push(frame?);
        kept.drain(..kept.len().saturating_sub(KEPT_FRAMES));
        if start.elapsed() > duration {
            break;
        }
    }
    Ok((f64::from(count) / start.elapsed().as_secs_f64(), kept))
}

/// Gives the frames a second, and a packet for each of `frames`. An encoder takes its memory while it codes
/// its first frames, so the clock starts after a first period of the same length.
fn time_coding(
    config: &Config,
    device: &Device,
    frames: &[Frame],
    duration: Duration,
) -> Result<(f64, Vec<Packet>), pipeline::Error> {
    let (mut sender, mut packets) = Encoder::cancellable(config, device, &Cancellation::default())?.split();
    thread::scope(|scope| {
        // This ends when `packets` is dropped.
        scope.spawn(move || frames.iter().cycle().try_for_each(|frame| sender.send(frame.clone())));
        let kept = packets.by_ref().take(frames.len()).collect::<Result<_, _>>()?;
        let mut period = || -> Result<f64, pipeline::Error> {
            let (start, mut count) = (Instant::now(), 0.0);
            while start.elapsed() < duration {
                count += packets.next().transpose()?.map_or(0.0, |_| 1.0);
            }
            Ok(count / start.elapsed().as_secs_f64())
        };
        let fps = period().and_then(|_| period());
        drop(packets);
        Ok((fps?, kept))
    })
}

fn time_writing(
    output: &Path,
    mut description: Description,
    packets: &[Packet],
    duration: Duration,
) -> Result<f64, pipeline::Error> {
    description.audio.clear();
    let ticks = (f64::from(description.video.timescale) / description.video.frame_rate.as_f64()).round();
    let (start, mut count, mut bytes) = (Instant::now(), 0, 0);
    let mut writer = Writer::create(output, &description, &WriteOptions::default())?;
    for packet in packets.iter().cycle() {
        writer.write_frame(packet.data.clone(), ticks.max(1.0) as u32)?;
        (count, bytes) = (count + 1, bytes + packet.data.len() as u64);
        if start.elapsed() > duration || bytes > MOST_WRITTEN {
            break;
        }
    }
    writer.finish()?;
    Ok(f64::from(count) / start.elapsed().as_secs_f64())
}
