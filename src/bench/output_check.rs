//! Decodes what was timed, so that a fast wrong result gives no figure.

use bytes::Bytes;
use rayon::prelude::*;

use super::{Attempt, Clip, Figures, Run, mean_bytes};
use crate::{
    Config,
    check::{Comparison, coded_samples},
    decode::openjpeg,
};

/// What an encoder says of its codestreams.
#[derive(Clone, Copy)]
pub(super) enum Claim<'a> {
    /// Every sample is kept, after any filter in our settings.
    Exact(Option<&'a Config>),
    /// Only that they are pictures of the right format.
    Picture,
    /// Each is within the cap, and about as far from its source as the encoder reckoned.
    Within { config: &'a Config, squared_errors: &'a [f64] },
}

pub(super) struct OutputChecker<'a> {
    clip: &'a Clip,
    /// For each frame, the codestreams decoded so far: most runs repeat the bytes of another.
    seen: Vec<Vec<(Bytes, Comparison)>>,
}

impl<'a> OutputChecker<'a> {
    pub fn new(clip: &'a Clip) -> Self {
        Self { clip, seen: vec![Vec::new(); clip.frames.len()] }
    }

    /// The run's figures, if its codestreams bear out the claim.
    pub fn figures(&mut self, run: &Run, claim: Claim) -> Attempt<Figures> {
        let clip = self.clip;
        let threads = rayon::current_num_threads().div_ceil(run.codestreams.len().max(1));
        let frames = self.seen.par_iter_mut().zip(&run.codestreams).enumerate();
        let verdicts = frames.map(|(index, (seen, codestream))| -> Attempt<_> {
            let known = seen.iter().find(|(bytes, _)| bytes == codestream).map(|(_, known)| known.clone());
            let comparison = match known {
                Some(comparison) => comparison,
                None => compare_as(claim.config(), clip, index, codestream, threads)
                    .inspect(|comparison| seen.push((codestream.clone(), comparison.clone())))?,
            };
            claim.check(index, codestream, &comparison)?;
            Ok(comparison)
        });
        let mut total: Option<Comparison> = None;
        for (index, verdict) in verdicts.collect::<Vec<_>>().into_iter().enumerate() {
            let comparison = verdict.map_err(|fault| format!("frame {index} is wrong: {fault}"))?;
            match &mut total {
                Some(total) => total.add(&comparison),
                None => total = Some(comparison),
            }
        }
        let total = total.ok_or("no frame was coded")?;
        let is_whole = run.codestreams.len() == clip.frames.len();
        Ok(Figures {
            fps: run.fps,
            bytes_per_frame: mean_bytes(&run.codestreams),
            psnr: (is_whole && !total.is_exact()).then(|| total.psnr()),
            exact: total.is_exact(),
            frames_timed: run.frames,
            frames_decoded: run.codestreams.len(),
        })
    }
}

/// Decodes a codestream of one of the clip's frames.
pub(super) fn compare(clip: &Clip, frame: usize, codestream: &[u8], threads: usize) -> Attempt<Comparison> {
    compare_as(None, clip, frame, codestream, threads)
}

/// The same, where `config` may have filtered or converted the frame.
fn compare_as(
    config: Option<&Config>,
    clip: &Clip,
    frame: usize,
    codestream: &[u8],
    threads: usize,
) -> Attempt<Comparison> {
    let config = config.cloned().unwrap_or_else(|| Config::new(clip.input.format));
    let source = coded_samples(&config, clip.frames[frame].to_samples(&config.format, &config.layout)?)?;
    Ok(openjpeg::decode_parallel(codestream, threads)?.compare(&config.coded_format(), &source)?)
}

impl<'a> Claim<'a> {
    fn config(self) -> Option<&'a Config> {
        match self {
            Self::Exact(config) => config,
            Self::Picture => None,
            Self::Within { config, .. } => Some(config),
        }
    }

    fn check(self, frame: usize, codestream: &[u8], comparison: &Comparison) -> Result<(), String> {
        match self {
            Self::Exact(_) => comparison.first_mismatch.map_or(Ok(()), |mismatch| Err(mismatch.to_string())),
            Self::Picture => Ok(()),
            Self::Within { config, squared_errors } => {
                if let Some(cap) = config.byte_cap().filter(|&cap| codestream.len() as u64 > cap) {
                    return Err(format!("it has {} bytes; the cap is {cap}", codestream.len()));
                }
                // The encoder's sum comes from the wavelet domain, and leaves out the decoder's rounding
                // by at most a half: (e + r)² ≤ 2e² + 2r².
                let samples: u64 = comparison.components.iter().map(|component| component.samples).sum();
                let (measured, reckoned) = (comparison.squared_error(), squared_errors[frame]);
                if measured <= 2.0 * reckoned + samples as f64 / 2.0 {
                    return Ok(());
                }
                Err(format!("its squared error is {measured}; the encoder reckoned {reckoned:.0}"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Backend, ColourModel, Device, DeviceOptions, Format, Rate, Rational, Settings,
        bench::{Input, peer::openjpeg::encode},
    };

    fn clip() -> Clip {
        let format = Format::new(64, 48, ColourModel::Rgb, 10);
        let input = Input { name: "test".into(), format, frame_rate: Rational::new(24, 1) };
        let device = Device::open(&DeviceOptions { backend: Backend::Cpu, ..DeviceOptions::default() });
        Clip::generate(input, &device.unwrap()).unwrap()
    }

    fn run(clip: &Clip, bytes: Option<u64>) -> Run {
        let codestreams = (0..Clip::FRAMES).map(|frame| encode(clip, frame, 3, bytes).unwrap()).collect();
        Run { fps: 1.0, frames: 8, codestreams }
    }

    #[test]
    fn a_wrong_lossless_frame_gives_no_figure() {
        let clip = clip();
        let (mut checker, right) = (OutputChecker::new(&clip), run(&clip, None));
        assert!(checker.figures(&right, Claim::Exact(None)).unwrap().exact);
        let another_frame = right.codestreams[4].clone();
        let cut_short = right.codestreams[5].slice(..500);
        for wrong in [another_frame, cut_short] {
            let mut run = run(&clip, None);
            run.codestreams[5] = wrong;
            let fault = checker.figures(&run, Claim::Exact(None)).unwrap_err().to_string();
            assert!(fault.starts_with("frame 5 is wrong"), "{fault}");
        }
    }

    #[test]
    fn a_lossy_frame_is_held_to_its_cap_and_its_reckoned_error() {
        let clip = clip();
        let (mut checker, run) = (OutputChecker::new(&clip), run(&clip, Some(1000)));
        let error = |frame| compare(&clip, frame, &run.codestreams[frame], 1).unwrap().squared_error();
        let honest: Vec<_> = (0..Clip::FRAMES).map(error).collect();
        let hopeful: Vec<_> = honest.iter().map(|error| error / 3.0).collect();
        let mut figures = |cap: Option<u64>, squared_errors: &[f64]| {
            let settings =
                Settings { rate: cap.map_or(Rate::Quality(50), Rate::Bytes), ..Settings::default() };
            checker.figures(&run, Claim::Within { config: &clip.config(settings, None), squared_errors })
        };
        assert!(figures(Some(1100), &honest).unwrap().psnr.is_some());
        assert!(figures(Some(800), &honest).unwrap_err().to_string().contains("the cap is 800"));
        assert!(figures(None, &hopeful).unwrap_err().to_string().contains("reckoned"));
    }
}
