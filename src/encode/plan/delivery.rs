//! Whether an encode suits a profile and at which level, and the fit or the FFmpeg filter that would make it.

use super::settings::{Config, Rate};
use crate::{
    error::{Invalid, Result, ensure},
    picture::{ColourModel, Format, Size, Subsampling},
    profile::{MEGA, Profile, ProfileLevel, Rules},
};

/// More than lossless coding ever adds to a frame of noise.
const WORST_GROWTH: f64 = 1.25;
/// Pixels this near to square count as square, since scaling to whole pixels leaves such a remainder.
const ASPECT_SLACK: f64 = 0.005;

/// `format` is that of the codestream.
pub(super) fn check_picture(rules: &Rules, config: &Config, format: &Format) -> Result<()> {
    ensure(!config.format.signed, Invalid::SignedInProfile { profile: rules.name })?;
    let mut faults = Vec::new();
    let (picture, is_cinema) = (format.size(), rules.profile == Profile::Dci);
    if !rules.holds(picture) {
        faults.push(rules.needs(format!("a picture within {}", rules.largest), picture));
    }
    if is_cinema && config.settings.fit.is_none() && (config.pixel_aspect.as_f64() - 1.0).abs() > ASPECT_SLACK
    {
        let aspect = config.pixel_aspect;
        faults.push(rules.needs("square pixels", format!("{}:{}", aspect.num, aspect.den)));
    }
    let fit = (!faults.is_empty()).then(|| match is_cinema {
        true => config.nearest_container().to_string(),
        false => largest_within(rules.largest, config.shape()).to_string(),
    });

    let sized = faults.len();
    if !rules.components.contains(&format.components()) {
        faults.push(rules.needs(format!("{} components", Rules::span(&rules.components)), "4 with alpha"));
    }
    if !rules.depths.contains(&format.depth) {
        faults.push(rules.needs(format!("{} bits", Rules::span(&rules.depths)), format.depth));
    }
    if !rules.subsamplings.contains(&format.subsampling) {
        faults.push(rules.needs("4:4:4 or 4:2:2", format.subsampling));
    }
    let filter = (faults.len() > sized).then(|| format!("format={}", pixel_format(rules, format)));
    ensure(faults.is_empty(), Invalid::PictureOutsideProfile { rules: faults, fit, filter })
}

/// The lowest level that no frame of this encode can break.
pub(super) fn lowest_level(rules: &Rules, config: &Config, format: &Format) -> Result<ProfileLevel> {
    let (profile, rate, samples) = (rules.name, config.playing_rate(), format.samples() as u64);
    let mut levels = rules.allowed_levels();
    let fastest = levels.last().and_then(|level| level.samples).unwrap_or(u64::MAX) / MEGA;
    levels.retain(|level| level.holds_samples(samples, rate));
    if levels.is_empty() {
        let (format, frame_rate) = (format.to_string(), rate.to_string());
        let megasamples = samples as f64 * rate.as_f64() / 1e6;
        return Err(Invalid::SampleRateOverProfile {
            profile,
            format,
            frame_rate,
            megasamples,
            limit: fastest,
        }
        .into());
    }
    let lossless = (config.settings.rate == Rate::Lossless)
        .then(|| (samples as f64 * f64::from(format.depth) / 8.0 * WORST_GROWTH) as u64);
    let bytes = config.byte_cap().or(lossless);
    let holds = |level: &&ProfileLevel| level.caps(rate)[0].is_none_or(|cap| bytes.is_some_and(|b| b <= cap));
    levels.iter().find(holds).copied().ok_or_else(|| {
        let top = levels[levels.len() - 1];
        let (megabits, cap) = (top.bits.unwrap_or(0) / MEGA, top.caps(rate)[0].unwrap_or(0));
        Invalid::RateOverProfile { profile, bytes, megabits, cap, frame_rate: rate.to_string() }.into()
    })
}

/// The largest even size within `bounds` that has this width over its height.
fn largest_within(bounds: Size, shape: f64) -> Size {
    let height = f64::from(bounds.height).min(f64::from(bounds.width) / shape);
    let [width, height] = [shape * height, height].map(|side| 2 * ((side / 2.0).round() as u32).max(1));
    Size { width, height }
}

/// FFmpeg's name for the allowed format that keeps the most of `format`.
fn pixel_format(rules: &Rules, format: &Format) -> String {
    let alpha = format.alpha && rules.components.contains(&format.components());
    let family = match (format.model, format.subsampling.x == Subsampling::NONE.x, alpha) {
        (ColourModel::Xyz, ..) => return "xyz12le".into(),
        (ColourModel::Grey, _, false) => "gray",
        (ColourModel::Rgb, _, false) => "gbrp",
        (ColourModel::Grey | ColourModel::Rgb, _, true) => "gbrap",
        (ColourModel::YCbCr, true, false) => "yuv444p",
        (ColourModel::YCbCr, true, true) => "yuva444p",
        (ColourModel::YCbCr, false, false) => "yuv422p",
        (ColourModel::YCbCr, false, true) => "yuva422p",
    };
    match [8, 10, 12, 16].into_iter().find(|&depth| depth >= format.depth.min(*rules.depths.end())) {
        Some(depth @ 9..) => format!("{family}{depth}le"),
        _ => family.into(),
    }
}
