//! What is to be encoded, and the choices that follow from the input, the settings and the output together.

use std::path::PathBuf;

use super::{Error, Progress, Summary, flow};
use crate::{
    Coder, Colour, ColourModel, Config, Device, Encoder, Format, Rate, Settings, Subsampling,
    container::{
        self, OutputKind, Part, WriteOptions, Writer,
        resume::{Records, journal::Journal, part::Label},
    },
    picture::{Description, Pcm, VideoTrack},
    source::{self, Decoding, Delivery, ProbedInput, Source},
};

/// One input and its output. Build one with [`Job::new`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Job {
    /// A file, a folder or pattern of images, or `-`.
    pub input: PathBuf,
    /// A name that picks an [`OutputKind`].
    pub output: PathBuf,
    /// How to read the input.
    pub source: source::Options,
    /// How to code it.
    pub settings: Settings,
    /// As [`Config::batch`].
    pub batch: Option<usize>,
    /// Whether an existing output may be replaced.
    pub overwrite: bool,
    /// Whether to write only what ISO/IEC 15444-3 defines.
    pub strict: bool,
    /// The only stretch to encode, for [`join`](container::join) to put together with the others.
    pub part: Option<Part>,
    /// Whether to carry on from an unfinished run of the same job, and to leave what another would need.
    pub resume: bool,
    /// Where to decode.
    pub decoding: Decoding,
}

/// A job whose input is open and whose settings are checked. It has written nothing yet.
pub struct OpenJob {
    source: ProbedInput,
    source_format: Format,
    config: Config,
    description: Description,
    output: PathBuf,
    write_options: WriteOptions,
    notes: Vec<String>,
    label: Option<Label>,
    journal_head: Option<String>,
    decoding: Decoding,
}

impl Job {
    /// A faithful, lossless copy that replaces no file.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        Self {
            input: input.into(),
            output: output.into(),
            source: source::Options::default(),
            settings: Settings::default(),
            batch: None,
            overwrite: false,
            strict: false,
            part: None,
            resume: false,
            decoding: Decoding::default(),
        }
    }

    /// [`Job::source`], fitted to the part, and to the sound that the output can hold.
    pub fn source_options(&self) -> Result<source::Options, Error> {
        let kind = OutputKind::of(&self.output)?;
        let mut options = self.source.clone();
        if (self.part.is_some() || self.resume) && !kind.is_movie() {
            return Err(container::Error::NotMovie.into());
        }
        options.frames = self.part.map_or(Ok(options.frames), |part| self.frames_of(part))?;
        options.no_audio |= kind == OutputKind::Stdout;
        // Neither WAV nor the oldest readers of Motion JPEG 2000 know of a track that starts late.
        if self.strict || kind.pattern().is_some() {
            options.align_audio = true;
            options.lossy_audio_pcm.get_or_insert(if kind.is_movie() { Pcm::S16 } else { Pcm::S24 });
        }
        Ok(options)
    }

    /// Opens the input and checks the settings against it. This needs no device.
    pub fn open(&self) -> Result<OpenJob, Error> {
        let write_options = WriteOptions {
            overwrite: self.overwrite,
            strict: self.strict,
            first_number: self.source.frames.start,
        };
        let kind = Writer::check_name(&self.output, &write_options)?;
        let options = source::Options { seek: self.part.is_some() || self.resume, ..self.source_options()? };
        let journal_head = self.resume.then(|| self.journal_head()).transpose()?;
        let source = ProbedInput::open(&self.input, &options)?;
        let replaced = match kind.pattern() {
            Some(pattern) => pattern.files().unwrap_or_default().into_iter().map(|(_, path)| path).collect(),
            None => Vec::from_iter(kind.is_movie().then(|| self.output.clone())),
        };
        if source.reads_any(&replaced) {
            return Err(Error::OutputIsInput(self.output.clone()));
        }

        let VideoTrack { format, colour, .. } = source.description().video;
        let mut notes = Vec::new();
        // A profile settles the coded format itself.
        let is_free = self.settings.profile.is_none();
        // FFmpeg shows 4:4:4 YCbCr in a standard file as RGB, so lossy coding makes that true.
        let convert_to_rgb = is_free
            && self.settings.rate != Rate::Lossless
            && (format.model, format.subsampling) == (ColourModel::YCbCr, Subsampling::NONE)
            && colour.luma_weights().is_some();
        let mut delivered = format;
        let playable = container::playable(format);
        if is_free && playable != format && !convert_to_rgb && !self.strict && kind.is_movie() {
            delivered = playable;
            notes.push(format!(
                "FFmpeg cannot show {format} from JPEG 2000, so it is widened without loss; --strict keeps it as it is"
            ));
        }
        if !is_free
            && playable != format
            && kind.is_movie()
            && self.settings.profile != Some(crate::Profile::Dci)
        {
            notes.push(format!(
                "FFmpeg shows {format} from JPEG 2000 wrongly; other decoders show it rightly"
            ));
        }
        let mut config = source.config(delivered);
        (config.settings, config.batch, config.convert_to_rgb) =
            (self.settings.clone(), self.batch, convert_to_rgb);
        config.check()?;
        notes.extend(config.notes().iter().map(ToString::to_string));

        let mut description = source.description().clone();
        let video = &mut description.video;
        video.format = delivered;
        retag(video, config.coded_format());
        if video.format.model == ColourModel::Xyz && kind.is_movie() && self.settings.coder != Coder::Ebcot {
            notes.push("FFmpeg shows X'Y'Z' as RGB when it is coded with --coder ht".into());
        }
        if self.strict || !kind.is_movie() {
            notes.extend(unrecorded(video, &kind));
        }
        let label = |part| {
            let ([digest, settings], (start, sound_origins)) = (self.digests()?, source.start());
            Ok::<_, Error>(Label {
                part,
                source: digest,
                settings,
                strict: self.strict,
                start,
                sound_origins,
            })
        };
        Ok(OpenJob {
            label: self.part.map(label).transpose()?,
            journal_head,
            decoding: self.decoding,
            source,
            source_format: format,
            config,
            description,
            output: self.output.clone(),
            write_options,
            notes,
        })
    }
}

impl OpenJob {
    /// The number of frames, as far as the input's header tells.
    pub fn expected_frames(&self) -> Option<u64> {
        self.source.expected_frames()
    }

    /// Encodes to the end, calling `progress` after each frame.
    pub fn run(mut self, device: &Device, progress: impl FnMut(Progress)) -> Result<Summary, Error> {
        let journal = self.journal_head.map(|head| Journal::open(&self.output, &head)).transpose()?;
        let resumed_frames = journal.as_ref().map_or(0, Journal::frames);
        let (format, on_gpu) = (Some(self.config.format), Some(self.decoding));
        let mut source = Source::new(
            self.source,
            &Delivery { device: Some(device), on_gpu, format, passed_frames: resumed_frames },
        )?;
        let decoded_on_gpu = source.decodes_on_gpu();
        self.config.layout = source.config().layout;
        let records = Records { journal, label: self.label };
        let mut writer = Writer::create_with(&self.output, &self.description, &self.write_options, records)?;
        let totals = flow::catch_up(&mut source, &mut writer, resumed_frames)?;
        self.notes.extend((resumed_frames > 0).then(|| format!("resumed after {resumed_frames} frames")));
        let encoder = Encoder::new(&self.config, device)?;
        let totals = flow::run(source, encoder, &mut writer, totals, progress)?;
        let Progress { frames, duration, .. } = totals.progress;
        let rate = self.config.settings.rate;
        let psnr = self.description.video.format.psnr(totals.squared_error / frames as f64);
        let bytes = writer.finish()?;
        let numbered = OutputKind::of(&self.output)?.pattern().and_then(|pattern| pattern.files().ok());
        let older = numbered.map_or(0, |files| files.len() as u64).saturating_sub(frames);
        if older > 0 {
            self.notes.push(format!(
                "{older} older files match the output's pattern too, and are left as they are"
            ));
        }
        Ok(Summary {
            frames,
            duration,
            bytes,
            bit_rate: totals.progress.bit_rate(),
            largest_frame: totals.largest_frame,
            lossless: rate == Rate::Lossless,
            psnr: Some(psnr).filter(|psnr| psnr.is_finite()),
            psnr_is_estimate: !matches!(rate, Rate::Lossless | Rate::Psnr(_)),
            source_format: self.source_format,
            description: self.description,
            resumed_frames,
            decoded_on_gpu,
            notes: [totals.input.notes, self.notes].concat(),
            damage: totals.input.damage,
        })
    }
}

/// Makes the tags true of the format that the encoder converts to.
fn retag(video: &mut VideoTrack, coded: Format) {
    let plain = Description::new(coded, video.frame_rate).video;
    if coded.model != video.format.model {
        let Colour { primaries, transfer, .. } = video.colour;
        (video.colour, video.chroma_siting) = (Colour { primaries, transfer, ..plain.colour }, None);
        if coded.model == ColourModel::Xyz {
            (video.colour, video.icc_profile, video.mastering, video.light_level) =
                (plain.colour, None, None, None);
        }
    }
    video.format = coded;
}

/// A line that names what the input says about its picture and this output has no place for.
fn unrecorded(video: &VideoTrack, kind: &OutputKind) -> Option<String> {
    let plain = Description::new(video.format, video.frame_rate).video;
    let stills = !kind.is_movie();
    let lost = [
        (video.colour != plain.colour, "colour tags"),
        (video.mastering.is_some() || video.light_level.is_some(), "HDR metadata"),
        (video.timecode.is_some(), "timecode"),
        (stills && video.matrix != plain.matrix, "rotation"),
        (stills && video.pixel_aspect != plain.pixel_aspect, "pixel aspect"),
        (stills && video.field_order != plain.field_order, "field order"),
        (*kind == OutputKind::Stdout, "sound, if any"),
    ];
    let lost: Vec<_> = lost.into_iter().filter_map(|(is_lost, name)| is_lost.then_some(name)).collect();
    (!lost.is_empty()).then(|| format!("this output has no place for the input's {}", lost.join(", ")))
}
