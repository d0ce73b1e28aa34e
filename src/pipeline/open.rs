//! The choices that follow from the input, the settings and the output together, and running the job.

use serde_json::json;

use super::{
    error::Error,
    flow::Flow,
    input_state::InputState,
    job::Job,
    note::Note,
    observer::Observer,
    summary::{Change, Progress, Summary, Totals},
    tags::retag,
};
use crate::{
    codestream::Coder,
    container::{
        self, OutputKind, WriteOptions, Writer,
        form::Form,
        resume::{Records, journal::Journal, part::Label},
        stills::older::Older,
    },
    device::Device,
    encode::{
        Encoder,
        plan::{Config, Rate},
    },
    picture::{ColourModel, Description, Format, Rational, Subsampling, VideoTrack, tracks::playable},
    profile::Profile,
    source::{self, Decoding, Delivery, ProbedInput, Source},
};

/// A job whose input is open and whose settings are checked. It has written nothing yet.
pub struct OpenJob {
    /// The job, with a flag for cancelling that is this run's own.
    job: Job,
    kind: OutputKind,
    input: ProbedInput,
    input_state: InputState,
    feed: Feed,
    description: Description,
    notes: Vec<Note>,
    label: Option<Label>,
    /// One line that changes with the job, and whenever a file of its input is written to.
    journal_head: Option<String>,
}

/// How the input's frames reach the encoder.
struct Feed {
    /// Their format.
    delivered: Format,
    convert_to_rgb: bool,
    /// The frames a second among which a bit rate is shared.
    frame_rate: Rational,
}

impl Feed {
    fn start(
        &self,
        job: &Job,
        input: ProbedInput,
        (device, on_gpu): (&Device, Option<Decoding>),
        passed_frames: u64,
    ) -> Result<(Source, Config), Error> {
        let format = Some(self.delivered);
        let source = Source::new(input, &Delivery { device: Some(device), on_gpu, format, passed_frames })?;
        // The samples' layout depends on the decoder, so only now can the encoder's configuration be made.
        let config =
            Config { frame_rate: self.frame_rate, ..job.config(source.config(), self.convert_to_rgb) };
        Ok((source, config))
    }
}

impl Job {
    /// Opens the input and checks the settings against it. This needs no device.
    pub fn open(&self) -> Result<OpenJob, Error> {
        let mut job = self.clone();
        job.source.cancel = self.source.cancel.child();
        let kind = Writer::check_name(&self.output, &self.write_options())?;
        let input_state = InputState::with_sound(&self.input, &self.source.audio);
        let seek = self.part.is_some() || self.resume;
        let options = source::Options { seek, ..job.source_options()? };
        let digests = seek.then(|| self.digests()).transpose()?;
        let input = ProbedInput::open(&self.input, &options)?;
        self.check_output(&input, &kind)?;

        let VideoTrack { format, colour, .. } = input.description().video;
        let (mut notes, mut delivered) = (Vec::new(), format);
        // A profile settles the coded format itself.
        let profile = self.settings.profile;
        // FFmpeg shows 4:4:4 YCbCr in a standard file as RGB, so lossy coding makes that true.
        let convert_to_rgb = profile.is_none()
            && self.settings.rate != Rate::Lossless
            && (format.model, format.subsampling) == (ColourModel::YCbCr, Subsampling::NONE)
            && colour.luma_weights().is_some();
        if playable(format) != format && kind.is_movie() {
            if profile.is_none() && !convert_to_rgb && !self.strict {
                delivered = playable(format);
                notes.push(Note::Widened(format));
            } else if profile.is_some_and(|profile| profile != Profile::Dci) {
                notes.push(Note::ShownWrongly(format));
            }
        }
        let mut config = self.config(input.config(delivered), convert_to_rgb);
        // Frames of unequal durations share a bit rate equally, so it is their mean rate that counts.
        let mut rates = self.settings.layers.iter().chain([&self.settings.rate]);
        if profile.is_none() && rates.any(|rate| matches!(rate, Rate::Bitrate(_))) {
            config.frame_rate = input.mean_frame_rate().unwrap_or(config.frame_rate);
        }
        config.check()?;
        if let Some(profile) = profile {
            profile
                .check_delivery(config.coded_format(), config.frame_rate)
                .map_err(crate::error::Error::from)?;
        }
        notes.extend(config.notes().into_iter().map(Note::Config));

        let mut description = input.description().clone();
        config.fit_tags(&mut description.video);
        retag(&mut description.video, config.coded_format());
        let is_xyz = description.video.format.model == ColourModel::Xyz;
        if is_xyz && kind.is_movie() && kind != OutputKind::Mxf && self.settings.coder != Coder::Ebcot {
            notes.push(Note::XyzShownAsRgb);
        }
        // FFmpeg takes three full-size components in MXF for RGB, unless they claim a cinema profile.
        let coded = description.video.format;
        let is_full_ycbcr = (coded.model, coded.subsampling) == (ColourModel::YCbCr, Subsampling::NONE);
        if kind == OutputKind::Mxf && (is_full_ycbcr || is_xyz && profile != Some(Profile::Dci)) {
            notes.push(Note::ShownWrongly(coded));
        }
        let form = match kind {
            OutputKind::Mj2 if self.strict => Form::Strict,
            OutputKind::Mj2 | OutputKind::QuickTime => Form::Movie,
            OutputKind::Mxf => Form::Mxf,
            OutputKind::Jp2(_) | OutputKind::Jph(_) => Form::Stills,
            OutputKind::Codestreams(_) | OutputKind::Stdout => Form::Codestreams,
        };
        notes.extend(Some(form.omitted(&description)).filter(|tags| !tags.is_empty()).map(Note::Unrecorded));
        notes.extend((kind == OutputKind::Mxf && !self.no_checksums).then_some(Note::NoChecksums));
        let journal_head = self.resume.then(|| {
            let identity = json!([digests, self.part, input_state.versions()]).to_string();
            format!("mj2 journal {}", source::digest(identity.as_bytes()))
        });
        let label = self.part.zip(digests).map(|(part, [source, settings])| {
            let (start, sound_origins) = input.start();
            Label { part, source, settings, strict: self.strict, start, sound_origins }
        });
        Ok(OpenJob {
            job,
            kind,
            input,
            input_state,
            feed: Feed { delivered, convert_to_rgb, frame_rate: config.frame_rate },
            description,
            notes,
            label,
            journal_head,
        })
    }

    /// Refuses an output that would replace a file of the input, or lose its sound.
    fn check_output(&self, input: &ProbedInput, kind: &OutputKind) -> Result<(), Error> {
        let tracks = input.description().audio.len();
        let replaced = match kind.pattern() {
            Some(pattern) => {
                let Older { frames, sound, .. } = Older::find(pattern, tracks)?;
                frames.into_iter().map(|(_, path)| path).chain(sound).collect()
            }
            None if kind.is_movie() => vec![self.output.clone()],
            None if tracks > 0 => return Err(container::Error::SoundOnStdout.into()),
            None => Vec::new(),
        };
        if !input.reads_any(&replaced) {
            return Ok(());
        }
        let first = replaced.into_iter().find(|path| input.reads_any(std::slice::from_ref(path)));
        Err(Error::OutputIsInput(first.unwrap_or_else(|| self.output.clone())))
    }

    fn write_options(&self) -> WriteOptions {
        WriteOptions {
            overwrite: self.overwrite,
            strict: self.strict,
            no_checksums: self.no_checksums,
            first_number: self.source.frames.start,
            end_number: self.source.frames.end,
            // Packagers such as asdcp-wrap take every file in the folder for a frame.
            sound_beside_folder: matches!(self.settings.profile, Some(Profile::Dci | Profile::Imf)),
        }
    }

    /// The configuration that describes the frames, with this job's choices.
    fn config(&self, mut config: Config, convert_to_rgb: bool) -> Config {
        (config.settings, config.batch, config.convert_to_rgb) =
            (self.settings.clone(), self.batch, convert_to_rgb);
        config.checksum_samples = !self.no_checksums;
        config
    }
}

impl OpenJob {
    /// The number of frames, as far as the input's header tells.
    pub fn expected_frames(&self) -> Option<u64> {
        self.input.expected_frames()
    }

    /// Whether it is so short that it had better run beside others, on a [`Device::portion`] such as this.
    pub fn suits_portion(&self, portion: &Device) -> bool {
        /// A GPU codes so many samples in about the time that it takes to start and to end a job.
        const MOST_SAMPLES: u64 = 3_000_000_000;
        /// More than a frame of noise takes of a GPU's memory.
        const BYTES_PER_SAMPLE: usize = 64;
        let samples = self.feed.delivered.samples().max(self.description.video.format.samples());
        self.expected_frames().is_some_and(|frames| frames.saturating_mul(samples as u64) <= MOST_SAMPLES)
            && portion.gpu_cap().is_some_and(|cap| cap / BYTES_PER_SAMPLE >= samples)
    }

    /// The frames, the encoder's configuration and the output's tracks, for timing each stage alone.
    #[cfg(feature = "check")]
    pub(crate) fn into_stages(self, device: &Device) -> Result<(Source, Config, Description), Error> {
        let (source, config) =
            self.feed.start(&self.job, self.input, (device, Some(self.job.decoding)), 0)?;
        Ok((source, config, self.description))
    }

    /// Encodes to the end, calling `progress` after each frame. No thread of the job outlasts this call.
    pub fn run(self, device: &Device, progress: impl FnMut(Progress)) -> Result<Summary, Error> {
        self.run_observed(device, progress, None)
    }

    pub(crate) fn run_observed(
        self,
        device: &Device,
        progress: impl FnMut(Progress),
        observer: Option<&mut dyn Observer>,
    ) -> Result<Summary, Error> {
        let Self { job, kind, input, description, mut notes, .. } = self;
        let source_format = input.description().video.format;
        let journal = self.journal_head.map(|head| Journal::open(&job.output, &head)).transpose()?;
        let resumed_frames = journal.as_ref().map_or(0, Journal::frames);
        notes.extend((resumed_frames > 0).then_some(Note::Resumed { frames: resumed_frames }));
        let on_gpu = observer.is_none().then_some(job.decoding);
        let (mut source, config) = self.feed.start(&job, input, (device, on_gpu), resumed_frames)?;
        let decoded_on_gpu = source.decodes_on_gpu();
        let unfinished = journal.as_ref().map(Journal::files);
        let records = Records { journal, label: self.label, origin: String::new() };
        let writer = Writer::create_with(&job.output, &description, &job.write_options(), records)?;
        let mut flow = Flow {
            output: &job.output,
            writer,
            totals: Totals::new(&description.video),
            stop: job.cancellation(),
        };
        let observer = observer.map(|observer| (observer.begin(&config), observer));
        let outcome = flow.catch_up(&mut source, resumed_frames).and_then(|()| {
            flow.run(source, Encoder::cancellable(&config, device, &job.cancellation())?, progress, observer)
        });
        // This comes first, since a change is the cause of whatever damage the reader then met.
        self.input_state.check_unchanged().inspect_err(|_| {
            // No later run may keep frames that could be from either version of the input.
            unfinished.into_iter().flatten().for_each(|path| _ = std::fs::remove_file(path));
        })?;
        let (input, Flow { writer, totals, .. }) = (outcome?, flow);
        let bytes = writer.finish()?;

        let Progress { frames, duration, .. } = totals.progress;
        notes.extend(
            totals.first_off_rate.filter(|_| !kind.is_movie()).map(|frame| Note::TimingLost { frame }),
        );
        let numbered = kind.pattern().and_then(|pattern| pattern.files().ok()).unwrap_or_default();
        let files = (numbered.len() as u64).saturating_sub(frames);
        notes.extend((files > 0).then_some(Note::AddedToSequence { files }));
        let changes = [
            (job.source.filter.is_some(), Change::Filter),
            (job.source.pix_fmt.is_some() && input.has_narrowed, Change::PixelFormat),
            (job.settings.denoise.is_some(), Change::Denoise),
            (config.placement().is_some(), Change::Fit),
            (description.video.format.model != source_format.model, Change::ColourModel),
            (!input.damage.is_empty(), Change::Damage),
        ];
        let changes: Vec<_> =
            changes.into_iter().filter_map(|(is_so, change)| is_so.then_some(change)).collect();
        let rate = job.settings.rate;
        let psnr = description.video.format.psnr(totals.frame_errors.iter().sum::<f64>() / frames as f64);
        Ok(Summary {
            frames,
            duration,
            bytes,
            bit_rate: totals.progress.bit_rate(),
            largest_frame: totals.largest_frame,
            lossless: rate == Rate::Lossless && changes.is_empty(),
            lossless_coding: rate == Rate::Lossless,
            changes,
            frame_errors: totals.frame_errors,
            psnr: Some(psnr).filter(|psnr| psnr.is_finite()),
            psnr_is_estimate: !matches!(rate, Rate::Lossless | Rate::Psnr(_)),
            source_format,
            description,
            resumed_frames,
            decoded_on_gpu,
            frames_from_gpu_memory: input.frames_from_gpu_memory,
            notes: input.notes.into_iter().chain(notes).collect(),
            damage: input.damage,
        })
    }
}
