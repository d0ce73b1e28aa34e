//! Errors in the coding settings, and notes on them.

use std::error::Error;

use mj2enc::{
    ConfigNote,
    error::{Invalid, Setting},
};

pub fn word(error: &(dyn Error + 'static)) -> Option<String> {
    if let Some(note) = error.downcast_ref() {
        return word_note(note);
    }
    match error.downcast_ref()? {
        mj2enc::Error::Invalid(invalid) => word_invalid(invalid),
        mj2enc::Error::Frame { index, cause } => Some(format!("frame {index}: {}", super::word(&**cause))),
        _ => None,
    }
}

fn word_invalid(invalid: &Invalid) -> Option<String> {
    const TONE_MAP: &str = "zscale=t=linear,format=gbrpf32le,tonemap=hable,zscale=t=bt709,format=gbrp16le";
    Some(match invalid {
        Invalid::Setting { setting: Setting::Psnr, fault } => format!("--psnr {fault} dB"),
        Invalid::Setting { setting, fault } => format!("{} {fault}", flag(*setting)?),
        Invalid::LayersWithHt => {
            "--layers needs --coder ebcot; an HT code-block cannot be cut into layers".into()
        }
        Invalid::VisualWhenLossless => {
            "--visual chooses what to leave out, so it needs a lossy rate or --layers".into()
        }
        Invalid::Primaries(_) => format!("{invalid}; use --filter zscale=p=bt709:t=bt709"),
        Invalid::Transfer(_) => format!("{invalid}; use --filter zscale=t=bt709"),
        Invalid::HdrTransfer(_) => format!("{invalid}; use --filter {TONE_MAP}"),
        Invalid::PictureOutsideProfile { fit, filter, .. } => {
            let options = [("--fit", fit), ("--filter", filter)].map(|(flag, value)| {
                value.as_ref().map_or(String::new(), |value| format!(" {flag} {value}"))
            });
            format!("{invalid}; fit the picture with{}", options.concat())
        }
        Invalid::FitOfStereo { .. } => format!("{invalid}; leave out --fit"),
        Invalid::PsnrOutOfReach { .. } => {
            format!("{invalid}; lower --psnr, leave out --visual or --profile, or use --lossless")
        }
        Invalid::RateOverProfile { profile, bytes: None, megabits, cap, frame_rate } => format!(
            "--psnr and --quality set no cap, and {profile} allows {megabits} Mbit/s, or {cap} bytes a frame at \
             {frame_rate} a second; give --bitrate or --bytes"
        ),
        _ => return None,
    })
}

fn flag(setting: Setting) -> Option<&'static str> {
    Some(match setting {
        Setting::Batch => "--batch",
        Setting::Threads => "--threads",
        Setting::Psnr => "--psnr",
        Setting::Quality => "--quality",
        Setting::Lossless => "--lossless",
        Setting::Coder => "--coder",
        Setting::Block => "--block",
        Setting::Levels => "--levels",
        Setting::Layers => "--layers",
        Setting::Progression => "--progression",
        Setting::Precincts => "--precincts",
        Setting::Tile => "--tile",
        Setting::Plt => "--plt",
        Setting::Sop => "--sop",
        Setting::Eph => "--eph",
        _ => return None,
    })
}

fn word_note(note: &ConfigNote) -> Option<String> {
    Some(match note {
        ConfigNote::GuessedColour { .. } => format!(
            "{note}; tag it with --filter setparams=..., as in setparams=color_primaries=smpte428 if it is \
             X'Y'Z' already"
        ),
        ConfigNote::NotFlatOrScope { fit, .. } => format!("{note}; --fit {fit} makes it so"),
        _ => return None,
    })
}
