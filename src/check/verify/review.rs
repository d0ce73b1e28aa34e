//! Holds an opened file to what is known of its source, and gathers the report.

use std::{path::Path, sync::Arc};

use super::{
    expected::Expected,
    fault::{Caveat, Fault},
    frames::{CheckedBy, Measurement},
    options::Options,
    report::{ProfileResult, Report},
    sound::Sound,
    spot_checks::SpotResult,
    stored::Inspector,
    tags,
    timing::Timing,
    verdict::Demands,
};
use crate::{
    check::{
        self, Error, Result,
        fixity::{Fixity, checksums_of},
        package::{PackageFindings, check_package},
        profile::Checker,
    },
    codestream::{Codestream, ComponentSize},
    container::{
        fixity::{Checksums, Scope},
        package::Package,
        read::{self, Codestreams, Movie, Sample, Store, Track, VideoEntry},
    },
    device::Device,
    picture::{AudioBlock, Description, MAX_SIDE, Rational},
    source::{self, FrameRange, Note, Source},
};

/// A file that has at least one frame.
pub(super) struct StoredFile {
    pub movie: Movie,
    pub store: Store,
    /// The headers of the first codestream. If that is damaged, it is found with the other frames.
    pub first: Option<Codestream>,
    /// The codestreams in the first frame.
    pub fields: usize,
    jp2_header: Option<Vec<u8>>,
    checksums: Option<Arc<Checksums>>,
    /// What is wrong with it as a package, if it is one. Only its pictures are then like its source's.
    pub package: Option<PackageFindings>,
}

impl StoredFile {
    pub fn open(path: &Path) -> Result<Self> {
        let (movie, mut store) = check::open(path)?;
        let first = movie.video().ok_or(Error::NoVideo)?.0.samples().next().ok_or(Error::NoFrames)?;
        let bytes = read::read_at(&mut store, first.offset, first.size.into())?;
        let Codestreams { fields, jp2_header, .. } = Codestreams::find(&bytes).unwrap_or_default();
        let first = fields.first().and_then(|field| Codestream::parse(field).ok());
        let checksums = checksums_of(path)?.map(Arc::new);
        Ok(Self {
            movie,
            store,
            first,
            checksums,
            package: Package::is_named_by(path).then(|| check_package(path)).transpose()?,
            fields: fields.len(),
            jp2_header: jp2_header.map(Vec::from),
        })
    }

    pub fn video(&self) -> (&Track, &VideoEntry) {
        self.movie.video().expect("it was opened with a video track")
    }

    pub fn pixels(&self) -> u64 {
        let (size, entry) = (self.first.as_ref().map(|first| &first.size), self.video().1);
        let (width, height) =
            size.map_or((entry.width.into(), entry.height.into()), |size| (size.width(), size.height()));
        u64::from(width) * u64::from(height)
    }

    /// The bytes of the first frame once it is decoded, or the most that it may have.
    pub fn frame_bytes(&self) -> usize {
        let pixels = self.pixels() as usize;
        let of_component = |it: &ComponentSize| {
            (pixels / (it.subsampling.x * it.subsampling.y).max(1) as usize)
                .saturating_mul(it.depth.div_ceil(8) as usize)
        };
        let bytes = |first: &Codestream| {
            first.size.components.iter().map(of_component).fold(0, usize::saturating_add)
        };
        // A frame past our limits fails before it is decoded.
        self.first.as_ref().map_or(pixels.saturating_mul(8), bytes).min(8 * (MAX_SIDE as usize).pow(2))
    }

    /// The rate that the longest run of frames has.
    fn usual_rate(&self) -> Option<Rational> {
        let track = self.video().0;
        let &(_, ticks) = track.durations.iter().max().filter(|_| self.movie.is_timed)?;
        (ticks > 0 && track.timescale > 0).then(|| Rational::new(track.timescale, ticks))
    }
}

/// What a source tells once it has been read to its end.
pub(super) struct SourceAccount {
    /// With the tags of the pictures as they were fitted.
    pub description: Description,
    /// How the input differs from what the source gave of it.
    caveats: Vec<Caveat>,
    rounded_sound: Vec<usize>,
}

impl SourceAccount {
    pub fn new(source: &Source, reading: &source::Options, expected: &Expected) -> Self {
        let (damage, mut description) = (source.damage(), source.description().clone());
        expected.config().fit_tags(&mut description.video);
        let is_filtered = reading.filter.is_some()
            || reading.pix_fmt.is_some()
            || expected.config().settings.denoise.is_some();
        let chosen = [
            damage
                .first()
                .map(|first| Caveat::Damage { count: damage.len() as u64, first: first.to_string() }),
            is_filtered.then_some(Caveat::Filtered),
            (reading.frames != FrameRange::default()).then_some(Caveat::Range(reading.frames)),
            reading.audio_pcm.filter(|_| !description.audio.is_empty()).map(|_| Caveat::SoundConverted),
        ];
        let notes =
            source.notes().into_iter().filter(|note| note.is_loss() && !matches!(note, Note::LeftOut(_)));
        let omissions = source.omissions().into_iter().map(Caveat::LeftOut);
        let caveats = chosen.into_iter().flatten().chain(omissions).chain(notes.map(Caveat::Noted)).collect();
        Self { description, caveats, rounded_sound: source.rounded_sound() }
    }
}

/// What was found in a frame, for a spot check to agree with.
#[derive(Clone, Copy)]
struct Finding {
    checked_by: CheckedBy,
    passed: bool,
    /// `None` if the frame had no source.
    squared_error: Option<f64>,
}

pub(super) struct Review<'a> {
    file: &'a StoredFile,
    store: Store,
    pub inspector: Arc<Inspector>,
    report: Report,
    sound: Sound<'a>,
    samples: Box<dyn Iterator<Item = Sample> + 'a>,
    /// This and the next are `None` without a source.
    timing: Option<Timing>,
    demands: Option<Demands>,
    /// For each frame that has been judged.
    findings: Vec<Finding>,
    progress: &'a dyn Fn(u64, u64),
}

impl<'a> Review<'a> {
    /// With a `gpu`, the inspector reads frames into memory that it can copy from.
    pub fn new(
        file: &'a StoredFile,
        options: &Options,
        source: Option<(&Expected, &Description)>,
        gpu: Option<&Device>,
        progress: &'a dyn Fn(u64, u64),
    ) -> Self {
        let ((track, entry), (expected, description)) = (file.video(), source.unzip());
        // The inspector checks each frame as it reads it.
        let mut fixity = Fixity::new(file.checksums.as_deref(), Scope::AllButFrames, drop);
        if file.package.is_some() {
            // The hashes of its packing list stand in for checksums of our own.
            fixity.unproved.clear();
        }
        let mut report = Report::new(track.sample_count(), expected.map(Expected::format), fixity);
        report.caveats.extend(expected.and_then(Expected::conversion));
        tags::check_codec(track, &mut report);
        // Those of a package are among its findings, with the names of their files.
        let flaws = file.movie.flaws.iter().filter(|_| file.package.is_none());
        flaws.for_each(|flaw| report.fail(None, vec![Fault::Container(flaw.clone())]));
        let is_package = file.package.is_some();
        if let Some(PackageFindings { faults, warnings }) = file.package.clone() {
            faults.into_iter().for_each(|fault| report.fail(None, vec![Fault::Package(fault)]));
            warnings.into_iter().for_each(|warning| report.warn(None, warning));
        }
        let checker = options.profile.map(|profile| {
            let known =
                options.frame_rate.or(file.usual_rate()).or(description.map(|it| it.video.frame_rate));
            let frame_rate @ Rational { num, den } = known.unwrap_or(Rational::new(24, 1));
            let rate = Rational::new(num.saturating_mul(file.fields.max(1) as u32), den);
            let checker = Checker::new(profile, rate, file.first.as_ref());
            let result = |first| ProfileResult { variant: checker.variant(first), frame_rate };
            report.set_profile(file.first.as_ref().map(result), known.is_none());
            checker
        });
        let inspector = Inspector {
            entry: entry.clone(),
            jp2_header: file.jp2_header.clone(),
            compares_tags: source.is_some(),
            checker,
            checksums: file.checksums.clone(),
            largest_frame: track.runs.iter().map(|run| run.size.into()).max().unwrap_or(0),
            reported_errors: options.reported_errors.unwrap_or_default().into(),
            memory: gpu.cloned(),
        };
        Self {
            file,
            store: file.store.clone(),
            inspector: inspector.into(),
            report,
            sound: Sound::new(
                &file.movie,
                track,
                description.filter(|_| !is_package).map(|it| &it.audio[..]),
            ),
            samples: Box::new(track.samples()),
            timing: description.map(|it| Timing::new(&file.movie, track, it.video.timescale, is_package)),
            demands: expected.map(|expected| Demands::new(expected, options.min_psnr)),
            findings: Vec::new(),
            progress,
        }
    }

    pub fn compare_sound(&mut self, block: &AudioBlock) -> Result<()> {
        self.sound.compare(&mut self.store, block)
    }

    /// Goes on by one frame, which has this `duration` in the source if it has one there. Returns whether
    /// the file has that frame.
    pub fn advance(&mut self, duration: Option<u32>) -> bool {
        let sample = self.samples.next();
        if let Some((timing, duration)) = self.timing.as_mut().zip(duration) {
            timing.add(duration, sample.as_ref());
        }
        sample.is_some()
    }

    /// Takes the measurements of the file's frames, in order.
    pub fn judge(&mut self, mut measurement: Measurement) {
        if let Some(demands) = &self.demands {
            measurement.faults.extend(demands.fault(&measurement));
            self.report.is_lossless |= demands.shows_lossless_file(&measurement);
        }
        let finding = Finding {
            checked_by: measurement.checked_by,
            passed: measurement.faults.is_empty(),
            squared_error: measurement.comparison.as_ref().map(|it| it.squared_error()),
        };
        let frame = self.findings.len() as u64;
        self.findings.push(finding);
        self.report.add_frame(frame, measurement);
        (self.progress)(frame + 1, self.file.video().0.sample_count());
    }

    /// Fails each frame that the GPU passed, and in which OpenJPEG finds a fault or another error. The
    /// report's figures stay the GPU's, so that they do not depend on which frames OpenJPEG had time for.
    pub fn judge_spot_checks(&mut self, results: Vec<SpotResult>) -> Result<()> {
        for (frame, result) in results {
            let Some(&finding) = self.findings.get(frame as usize) else { continue };
            let mut measurement = match result {
                // The source lacks this frame, which is a failure of its own.
                Err(Error::Source(_)) if finding.squared_error.is_none() => continue,
                result => result?,
            };
            self.report.checked_by_openjpeg += u64::from(matches!(finding.checked_by, CheckedBy::Gpu { .. }));
            let errors =
                finding.squared_error.zip(measurement.comparison.as_ref().map(|it| it.squared_error()));
            let demands = self.demands.as_ref();
            measurement.faults.extend(demands.and_then(|demands| demands.fault(&measurement)));
            let agree = demands.zip(errors).is_none_or(|(demands, errors)| demands.are_same_error(errors));
            if finding.passed && !(agree && measurement.faults.is_empty()) {
                measurement.faults.insert(0, Fault::ChecksDisagree);
                self.report.fail_frame(frame, measurement.faults);
            }
        }
        Ok(())
    }

    pub fn finish(self, source: Option<SourceAccount>) -> Result<Report> {
        let Self { file, mut store, mut report, sound, timing, .. } = self;
        timing.into_iter().for_each(|timing| timing.finish(&mut report));
        let tracks_with_sound = sound.finish(&mut store, &mut report)?;
        if let Some(SourceAccount { description, caveats, rounded_sound }) = source {
            if file.package.is_none() {
                tags::compare(&file.movie, &mut store, &description, &tracks_with_sound, &mut report)?;
            }
            let rounded = (1..).zip(&tracks_with_sound).filter(|(_, index)| rounded_sound.contains(index));
            report.caveats.extend(rounded.map(|(number, _)| Caveat::SoundRounded { number }).chain(caveats));
            if file.package.is_some() {
                report.caveats.retain(|caveat| !matches!(caveat, Caveat::LeftOut(source::Omission::Sound)));
                report.caveats.push(Caveat::Conformed);
            }
        }
        Ok(report.finish())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        ColourModel, Config, DeviceOptions, Encoder, Format, Frame,
        check::compare,
        container::{WriteOptions, Writer},
    };

    #[test]
    fn a_frame_that_the_gpu_passed_fails_unless_openjpeg_agrees() {
        let (folder, format) = (tempfile::tempdir().unwrap(), Format::new(2, 1, ColourModel::Grey, 8));
        let (path, config) = (folder.path().join("a.mj2"), Config::new(format));
        let description = Description::new(format, Rational::new(24, 1));
        let device =
            Device::open(&DeviceOptions { backend: crate::Backend::Cpu, ..Default::default() }).unwrap();
        let frame = Frame::from_samples(&[[10, 20]], &format).unwrap();
        let packet = Encoder::new(&config, &device).unwrap().encode_all([frame]).unwrap().remove(0);
        let mut writer = Writer::create(&path, &description, &WriteOptions::default()).unwrap();
        writer.write_frame(packet.data, 1).unwrap();
        writer.finish().unwrap();

        let (file, expected) = (StoredFile::open(&path).unwrap(), Expected::of_job(&config));
        let measured = |checked_by, sample| Measurement {
            checked_by,
            comparison: compare(&format, &[vec![10, 20]], &[vec![10, sample]]).ok(),
            ..Measurement::default()
        };
        let faults = |on_host| {
            let mut review =
                Review::new(&file, &Options::default(), Some((&expected, &description)), None, &|_, _| ());
            review.judge(measured(CheckedBy::Gpu { by_kernels: true }, 21));
            review.judge_spot_checks(vec![(0, Ok(on_host))]).unwrap();
            review.report.faults().to_vec()
        };
        assert_eq!(faults(measured(CheckedBy::OpenJpeg, 21)), []);
        assert_eq!(faults(measured(CheckedBy::OpenJpeg, 22)), [Fault::ChecksDisagree]);
        assert_eq!(faults(Measurement::of_panic()), [Fault::ChecksDisagree, Fault::Internal]);
    }
}
