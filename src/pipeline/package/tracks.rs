//! The threads that read, code, conform and write, from the first frame to finished track files.

use std::thread::{self, Scope};

use bytes::Bytes;

use super::{
    assemble::TrackFiles,
    error::{PackageError, Result},
    frames::{self, InputReport},
    imf,
    job::PackageJob,
    note::PackageNote,
    reels::{self, PictureReels, joined},
    sound::{
        self, SAMPLE_RATE,
        conform::Spool,
        plan::{SoundInput, SoundPlan},
    },
    subtitles::Subtitles,
};
use crate::{
    container::{
        self,
        mxf::Forecast,
        package::{Standard, write::destination::Destination},
    },
    encode::FrameSender,
    picture::VideoTrack,
    pipeline::{
        self,
        summary::{Progress, Totals},
    },
    source::{Damage, Source},
};

/// Blocks of sound that may wait for the thread that conforms them. Each has at most about a second.
const SOUND_QUEUE: usize = 256;

/// A codestream and its squared error.
pub(super) type Coded = (Bytes, f64);

/// The input, and the codestreams that come of it.
pub(super) struct Pictures {
    pub source: Source,
    /// `None` if the codestreams are the input's own.
    pub encoder: Option<FrameSender>,
    pub codestreams: Box<dyn Iterator<Item = Result<Coded>>>,
    pub forecast: Forecast,
}

/// Writes all track files of a package, and gathers what there is to tell of them.
pub(super) struct TrackWriter<'a, P> {
    pub job: &'a PackageJob,
    pub destination: &'a Destination,
    pub video: &'a VideoTrack,
    pub progress: P,
    pub totals: Totals,
    pub notes: Vec<PackageNote>,
    pub damage: Vec<Damage>,
}

impl<'a, P: FnMut(Progress)> TrackWriter<'a, P> {
    /// Every thread has ended when this returns.
    pub fn write(
        &mut self,
        mut pictures: Pictures,
        sound: &mut SoundPlan,
        subtitles: Option<&Subtitles>,
    ) -> Result<TrackFiles> {
        let Self { job, destination, video, .. } = *self;
        let (starts, rate) = (&job.cinema.reel_starts, video.frame_rate);
        pictures.forecast.units += self.frames_to_hold(pictures.forecast.units);
        thread::scope(|scope| {
            let (forecast, finishing) = (pictures.forecast, Vec::new());
            let mut reels =
                PictureReels { scope, destination, video, starts, forecast, open: None, finishing };
            let (input, spools) =
                self.read_input(scope, pictures, std::mem::take(&mut sound.inputs), &mut reels)?;
            let frames = self.totals.progress.frames;
            job.cinema.check_markers(frames)?;
            let ranges = reels::ranges(
                starts,
                frames,
                if job.standard == Standard::Dcp { rate.num.into() } else { 1 },
            )?;
            reels.close();

            self.damage = input.damage;
            self.notes.extend(input.notes);
            self.notes
                .extend((frames > input.frames).then(|| PackageNote::LastFrameHeld(frames - input.frames)));
            self.notes.extend(spools.iter().flatten().flat_map(|spool| spool.notes(input.frames, rate)));
            let sound = sound::write::reels(job, destination, &sound.mixes, &spools, &ranges, rate)?;
            let subtitles =
                subtitles.map(|text| text.write(&job.title, destination, &ranges, rate, &mut self.notes));
            let subtitles = subtitles.transpose()?.unwrap_or_default();
            let pictures = reels.finishing.into_iter().map(joined).collect::<Result<_>>()?;
            Ok(TrackFiles { ranges, pictures, sound, subtitles })
        })
    }

    /// Writes every frame, while other threads read the input and conform the sound. The first of them
    /// that fails cancels the job.
    fn read_input<'scope>(
        &mut self,
        scope: &'scope Scope<'scope, '_>,
        Pictures { source, encoder, codestreams, .. }: Pictures,
        sound: Vec<SoundInput>,
        reels: &mut PictureReels<'scope, '_>,
    ) -> Result<(InputReport, Vec<Option<Spool>>)>
    where
        'a: 'scope,
    {
        let (stop, folder) = (&self.job.source.cancel, self.destination.staging_folder());
        let failing = move |_: &PackageError| stop.cancel();
        let (blocks, received) = crossbeam_channel::bounded(SOUND_QUEUE);
        let conform = move |input: SoundInput| {
            let received = received.clone();
            scope.spawn(move || input.conform(received, folder).inspect_err(failing))
        };
        let conforming: Vec<_> = sound.into_iter().map(conform).collect();
        let reader = scope.spawn(move || frames::read(source, encoder, blocks).inspect_err(failing));
        let last = self.write_frames(codestreams, reels).inspect_err(failing);

        let (input, mut spools) = (joined(reader), Ok(Vec::new()));
        for more in conforming.into_iter().map(joined) {
            spools = first_cause(spools, more).map(|(all, more)| all.into_iter().chain(more).collect());
        }
        let ((last, input), spools) = first_cause(first_cause(last, input), spools)?;
        let (read, written) = (input.frames, self.totals.progress.frames);
        if read != written {
            return Err(pipeline::Error::FrameCount { read, written }.into());
        }
        let last = last.ok_or(container::Error::NoFrames)?;
        self.write_frames((0..self.frames_to_hold(written)).map(|_| Ok(last.clone())), reels)?;
        Ok((input, spools))
    }

    /// Gives the last of them.
    fn write_frames(
        &mut self,
        codestreams: impl Iterator<Item = Result<Coded>>,
        reels: &mut PictureReels,
    ) -> Result<Option<Coded>> {
        let mut last = None;
        for coded in codestreams {
            // Cancelling ends a wait for the GPU's memory, and so may cause an error of the encoder's.
            if self.job.source.cancel.is_cancelled() {
                return Err(pipeline::Error::Cancelled.into());
            }
            let (codestream, squared_error) = last.insert(coded?).clone();
            let bytes = codestream.len() as u64;
            reels.write(self.totals.progress.frames, codestream)?;
            self.totals.add((bytes, squared_error), self.video.frame_rate.den);
            (self.progress)(self.totals.progress);
        }
        Ok(last)
    }

    fn frames_to_hold(&self, frames: u64) -> u64 {
        imf::frames_to_hold(frames, self.video.frame_rate, SAMPLE_RATE)
    }
}

/// Both results, or the error that is not just the other's cancelling of the job.
fn first_cause<A, B>(first: Result<A>, second: Result<B>) -> Result<(A, B)> {
    match (first, second) {
        (Ok(first), Ok(second)) => Ok((first, second)),
        (Err(first), Err(second)) if first.is_cancelled() => Err(second),
        (Err(error), _) | (_, Err(error)) => Err(error),
    }
}
