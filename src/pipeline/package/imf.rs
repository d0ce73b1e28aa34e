//! Choosing a format and colour tags that App 2E allows, and that keep the most of the input.

use std::path::Path;

use super::{
    error::{PackageError, Result},
    note::PackageNote,
    picture::PicturePlan,
};
use crate::{
    picture::{Colour, ColourModel, Format, Rational, Subsampling},
    pipeline::Note,
    profile::{
        Profile,
        app2e::{self, App2ePicture},
    },
};

/// Completes `plan` for an IMF package, and gives the colour tags of the frames that it reads.
pub(super) fn choose(plan: &mut PicturePlan, path: &Path) -> Result<Colour> {
    plan.settings.profile = Some(Profile::Imf);
    let (own, tagged, rate) = (plan.video().format, plan.video().colour, plan.rate);
    let size = plan.config().coded_format().size();
    let from = Format { width: size.width, height: size.height, alpha: false, ..own };
    let limited = Colour { full_range: tagged.full_range && own.model != ColourModel::YCbCr, ..tagged };
    let guesses = guesses(limited, own);
    let breach = |format, colour| App2ePicture { format, rate, colour: Some(colour) }.breach();
    let mut choices = guesses.iter().flat_map(|&colour| formats(from).map(move |format| (format, colour)));
    let Some((to, colour)) = choices.find(|&(format, colour)| breach(format, colour).is_none()) else {
        let rule = formats(from).last().and_then(|format| breach(format, guesses[0])).unwrap_or_default();
        return Err(PackageError::OutsideApp2e { rule, filter: helpful_filter(from, rate) });
    };

    // FFmpeg adds chroma samples and bits, and the encoder's own, more exact conversion makes RGB.
    plan.convert_to_rgb = to.model != own.model;
    let delivered = Format { model: own.model, width: own.width, height: own.height, ..to };
    if delivered != own || limited != tagged {
        let family = match (own.model, to.subsampling) {
            (ColourModel::Rgb, _) => "gbrp",
            (_, Subsampling::NONE) => "yuv444p",
            _ => "yuv422p",
        };
        plan.reading.pix_fmt =
            Some(if to.depth == 8 { family.into() } else { format!("{family}{}le", to.depth) });
        if limited == tagged {
            plan.reopen(path)?;
        } else {
            plan.add_filter(path, "scale=in_range=pc:out_range=tv")?;
            plan.notes.push(PackageNote::RangeLimited);
        }
    }
    if plan.convert_to_rgb && tagged.matrix == Colour::UNSPECIFIED {
        plan.add_filter(path, &format!("setparams=colorspace={}", colour.matrix))?;
    }
    let is_guess = [tagged.primaries, tagged.transfer].contains(&Colour::UNSPECIFIED);
    let notes = [
        (to != from).then_some(PackageNote::Converted { from, to }),
        own.alpha.then(|| PackageNote::Job(Note::Unrecorded(vec!["alpha"]))),
        is_guess.then_some(PackageNote::AssumedColour(colour)),
    ];
    plan.notes.extend(notes.into_iter().flatten());
    Ok(app2e::in_usual_codes(colour))
}

/// The formats that `from` could become, the nearest first. Only the last of each kind loses bits.
fn formats(from: Format) -> impl Iterator<Item = Format> {
    let full = Format { subsampling: Subsampling::NONE, ..from };
    let kinds = [
        (from.subsampling.x > 1).then_some(Format { subsampling: Subsampling::YUV422, ..from }),
        Some(full),
        // Two more bits keep apart all the colours that YCbCr had.
        (from.model == ColourModel::YCbCr).then(|| Format {
            model: ColourModel::Rgb,
            depth: (from.depth + 2).min(from.depth.max(12)),
            ..full
        }),
    ];
    kinds.into_iter().flatten().flat_map(|kind| {
        let depths = [8, 10, 12, 16].into_iter().filter(move |&depth| depth >= kind.depth);
        depths.chain([12]).map(move |depth| Format { depth, ..kind })
    })
}

/// `colour` with each missing tag filled in, in each likely way, the likeliest first.
fn guesses(colour: Colour, format: Format) -> Vec<Colour> {
    let rec_601 = if format.height == 576 { 5 } else { 6 };
    let primaries = match (colour.primaries, colour.matrix, colour.transfer) {
        (Colour::UNSPECIFIED, 9, _) | (Colour::UNSPECIFIED, _, 16 | 18) => vec![9],
        (Colour::UNSPECIFIED, 5 | 6, _) => vec![rec_601],
        (Colour::UNSPECIFIED, Colour::UNSPECIFIED, _)
            if format.model == ColourModel::YCbCr && format.width < 1280 && format.height <= 576 =>
        {
            vec![rec_601, 1]
        }
        (Colour::UNSPECIFIED, ..) => vec![1],
        (stated, ..) => vec![stated],
    };
    let or = |stated, guess| if stated == Colour::UNSPECIFIED { guess } else { stated };
    let filled = |primaries| {
        let matrix = or(colour.matrix, if primaries == 5 { 6 } else { primaries });
        Colour { primaries, transfer: or(colour.transfer, 1), matrix, ..colour }
    };
    primaries.into_iter().map(filled).collect()
}

/// An FFmpeg filter that mends the first thing that is wrong with the picture.
fn helpful_filter(format: Format, rate: Rational) -> Option<String> {
    let nearest = app2e::nearest_rate(rate);
    Some(match format.model {
        _ if nearest != rate => format!("fps={nearest}"),
        _ if format.width > 4096 || format.height > 3112 => {
            "scale=3840:2160:force_original_aspect_ratio=decrease:force_divisible_by=2".into()
        }
        ColourModel::Xyz | ColourModel::Grey => "format=gbrp12le".into(),
        ColourModel::Rgb => "zscale=p=bt709:t=bt709".into(),
        _ if format.signed => return None,
        _ => "zscale=p=bt709:t=bt709:m=bt709".into(),
    })
}

/// How many frames must follow these for their sound to be a whole number of samples.
pub(super) fn frames_to_hold(frames: u64, rate: Rational, sample_rate: u32) -> u64 {
    let samples = Rational::new(sample_rate * rate.den, rate.num).in_lowest_terms();
    frames.next_multiple_of(samples.den.into()) - frames
}
