//! What a channel can be for, and where each goes in a track file.

use std::str::FromStr;

use crate::{
    container::{
        mxf::{Labels, McaLabel},
        package::Standard,
    },
    pipeline::package::{
        error::{PackageError, Result},
        labels::Language,
    },
};

/// What a channel is for. In 7.1, `Ls` and `Rs` are the surrounds at the sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    L,
    R,
    C,
    Lfe,
    Ls,
    Rs,
    /// The mix for the hard of hearing.
    Hi,
    /// Narration for the visually impaired.
    Vi,
    Lrs,
    Rrs,
}

use Role::*;

/// Each role's usual name, then the others that mixing desks give to its stem.
const NAMES: [(Role, &[&str]); 10] = [
    (L, &["L", "left", "FL", "Lt"]),
    (R, &["R", "right", "FR", "Rt"]),
    (C, &["C", "centre", "center", "FC"]),
    (Lfe, &["LFE", "sub", "SW", "LF"]),
    (Ls, &["Ls", "Lss", "SL", "leftsurround"]),
    (Rs, &["Rs", "Rss", "SR", "rightsurround"]),
    (Hi, &["HI"]),
    (Vi, &["VI", "VIN"]),
    (Lrs, &["Lrs", "Lsr", "BL"]),
    (Rrs, &["Rrs", "Rsr", "BR"]),
];

impl Role {
    pub fn named(text: &str) -> Option<Self> {
        let is_named = |(_, names): &&(_, &[&str])| names.iter().any(|name| name.eq_ignore_ascii_case(text));
        NAMES.iter().find(is_named).map(|&(role, _)| role)
    }

    pub fn name(self) -> &'static str {
        NAMES[self as usize].1[0]
    }
}

/// What each channel of the sound is for, in the order of the tracks or stems: `L,R,C,LFE,Ls,Rs`.
///
/// The other names are `Lrs`, `Rrs`, `HI` and `VI`, and `-` leaves a channel out. For IMF, a `/` in place of
/// a comma begins another sound track.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChannelMap(pub(super) Vec<Vec<Option<Role>>>);

impl FromStr for ChannelMap {
    type Err = PackageError;

    fn from_str(text: &str) -> Result<Self> {
        let mix = |list: &str| {
            let mut roles = Vec::new();
            for name in list.split(',').map(str::trim) {
                let role = Role::named(name).filter(|&role| !roles.contains(&Some(role)));
                if role.is_none() && name != "-" {
                    let wanted = "a channel (L, R, C, LFE, Ls, Rs, Lrs, Rrs, HI, VI or -) that is still free";
                    return Err(PackageError::not_a(name, wanted));
                }
                roles.push(role);
            }
            Ok(roles)
        };
        text.split('/').map(mix).collect::<Result<_>>().map(Self)
    }
}

/// One channel of one of the input's tracks, both counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    pub track: usize,
    pub channel: usize,
}

/// The channels that play together.
#[derive(Clone, Debug, Default)]
pub(crate) struct Mix {
    pub channels: Vec<(Role, Origin)>,
    pub language: Option<Language>,
}

#[derive(Clone, Copy, PartialEq)]
enum Soundfield {
    Mono,
    Stereo,
    FivePointOne,
    SevenPointOne,
}

impl Mix {
    pub fn origin(&self, role: Role) -> Option<Origin> {
        self.channels.iter().find(|(own, _)| *own == role).map(|&(_, origin)| origin)
    }

    pub fn language(&self) -> Option<&str> {
        self.language.as_ref().map(Language::tag)
    }

    /// The smallest that has a place for each channel.
    fn soundfield(&self) -> Soundfield {
        let has = |roles: &[Role]| roles.iter().any(|&role| self.origin(role).is_some());
        match (has(&[Lrs, Rrs]), has(&[Lfe, Ls, Rs]), has(&[L, R]), has(&[C])) {
            (true, ..) => Soundfield::SevenPointOne,
            (_, false, true, false) => Soundfield::Stereo,
            (_, false, false, true) => Soundfield::Mono,
            _ => Soundfield::FivePointOne,
        }
    }

    pub fn soundfield_name(&self) -> &'static str {
        ["mono", "stereo", "5.1", "7.1"][self.soundfield() as usize]
    }

    /// The sound's field of an ISDCF name.
    pub fn isdcf_code(&self) -> String {
        let code = if self.channels.is_empty() {
            "MOS"
        } else {
            ["10", "20", "51", "71"][self.soundfield() as usize]
        };
        let access = [Hi, Vi].into_iter().filter(|&role| self.origin(role).is_some()).map(Role::name);
        Vec::from_iter([code].into_iter().chain(access)).join("-")
    }

    /// The role of each channel of the track file; `None` for one that is silent and has no label.
    pub fn slots(&self, standard: Standard) -> Vec<Option<Role>> {
        let (soundfield, all) = (self.soundfield(), [L, R, C, Lfe, Ls, Rs, Lrs, Rrs].map(Some));
        if standard == Standard::Imf {
            return all[[2..3, 0..2, 0..6, 0..8][soundfield as usize].clone()].into();
        }
        // The slots of SMPTE RDD 52. Cinemas are wired for 8 channels or 16.
        let mut slots = [&all[..6], &[Some(Hi), Some(Vi), None, None], &all[6..], &[None; 4]].concat();
        slots.truncate(if soundfield == Soundfield::SevenPointOne { 16 } else { 8 });
        // Silence is labelled as 5.1, since a soundfield needs some channels.
        let is_used = |&role: &Role| {
            self.origin(role).is_some() || self.channels.is_empty() && ![Hi, Vi].contains(&role)
        };
        slots.into_iter().map(|slot| slot.filter(is_used)).collect()
    }

    /// The symbols of SMPTE ST 428-12 and ST 2067-8, without their `sg` and `ch`.
    fn symbols(&self, standard: Standard) -> (&'static str, Vec<Option<&'static str>>) {
        let group = match (self.soundfield(), standard) {
            (Soundfield::SevenPointOne, _) => "71",
            (Soundfield::Stereo, Standard::Imf) => "ST",
            (Soundfield::Mono, Standard::Imf) => "M",
            _ => "51",
        };
        let symbol = |role| match (role, group) {
            (Ls, "71") => "Lss",
            (Rs, "71") => "Rss",
            (Vi, _) => "VIN",
            _ => Role::name(role),
        };
        (group, self.slots(standard).into_iter().map(|slot| slot.map(symbol)).collect())
    }

    /// A DCP's MainSoundConfiguration.
    pub fn cinema_configuration(&self) -> String {
        let (group, channels) = self.symbols(Standard::Dcp);
        format!(
            "{group}/{}",
            Vec::from_iter(channels.into_iter().map(|symbol| symbol.unwrap_or("-"))).join(",")
        )
    }

    pub fn labels(&self, standard: Standard, title: &str) -> Labels {
        let (group, channels) = self.symbols(standard);
        Labels {
            group: McaLabel::of(&format!("sg{group}")),
            channels: channels.into_iter().map(|symbol| McaLabel::of(&format!("ch{}", symbol?))).collect(),
            language: Some(self.language().unwrap_or(Language::UNDETERMINED).into()),
            title: (standard == Standard::Imf).then(|| title.into()),
        }
    }
}
