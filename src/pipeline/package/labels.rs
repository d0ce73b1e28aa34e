//! The words that describe a package: its kind, languages and markers, and its ISDCF name.

use std::{fmt, str::FromStr};

use super::error::{PackageError, Result};
use crate::container::mxf::language;

/// The kinds of SMPTE ST 429-7, each with its code in an ISDCF name.
const KINDS: [(&str, &str); 10] = [
    ("feature", "FTR"),
    ("short", "SHR"),
    ("trailer", "TLR"),
    ("teaser", "TSR"),
    ("advertisement", "ADV"),
    ("test", "TST"),
    ("transitional", "XSN"),
    ("rating", "RTG"),
    ("psa", "PSA"),
    ("policy", "POL"),
];

/// What a package is. It is read from one of [`ContentKind::names`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContentKind(usize);

impl ContentKind {
    pub(super) const FEATURE: Self = Self(0);

    /// `feature`, `short`, `trailer` and the others.
    pub fn names() -> impl Iterator<Item = &'static str> {
        KINDS.into_iter().map(|(name, _)| name)
    }

    /// The usual line between a short and a feature is at 40 minutes.
    pub(super) fn by_length(seconds: f64) -> Self {
        Self(usize::from(seconds < 2400.0))
    }

    pub(super) fn name(self) -> &'static str {
        KINDS[self.0].0
    }
}

impl FromStr for ContentKind {
    type Err = PackageError;

    fn from_str(text: &str) -> Result<Self> {
        let index = Self::names().position(|name| name.eq_ignore_ascii_case(text));
        index.map(Self).ok_or_else(|| PackageError::not_a(text, "a kind such as feature, short or trailer"))
    }
}

/// A language tag of RFC 5646, such as `en` or `pt-BR`. It is also read from three-letter codes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Language(String);

impl Language {
    pub(super) const UNDETERMINED: &str = "und";

    pub(super) fn tag(&self) -> &str {
        &self.0
    }

    /// Whether it is one of the widely used languages, which have a code of two letters.
    pub(super) fn is_common(&self) -> bool {
        primary(&self.0).len() == 2
    }
}

fn primary(tag: &str) -> &str {
    tag.split('-').next().unwrap_or(tag)
}

impl FromStr for Language {
    type Err = PackageError;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_ascii_lowercase().replace('_', "-");
        let first = primary(&lower);
        let first = language::code(first).map(|code| language::tag(&code).to_owned());
        // A region is written in capitals, and a script with one.
        let further = lower.split('-').skip(1).map(|part| match part.len() {
            _ if !part.bytes().all(|byte| byte.is_ascii_alphanumeric()) => None,
            2 => Some(part.to_ascii_uppercase()),
            4 => Some(part[..1].to_ascii_uppercase() + &part[1..]),
            3 | 5..=8 => Some(part.into()),
            _ => None,
        });
        let parts: Option<Vec<_>> = [first].into_iter().chain(further).collect();
        parts
            .map(|parts| Self(parts.join("-")))
            .ok_or_else(|| PackageError::not_a(text, "a language such as en or pt-BR"))
    }
}

/// A named frame of a DCP, written `FFEC=1234`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker {
    pub(super) label: &'static str,
    pub(super) frame: u64,
}

impl FromStr for Marker {
    type Err = PackageError;

    fn from_str(text: &str) -> Result<Self> {
        // The first and last frames of the title credits, intermission, end credits, ratings band and
        // moving credits.
        const LABELS: [&str; 10] =
            ["FFTC", "LFTC", "FFOI", "LFOI", "FFEC", "LFEC", "FFOB", "LFOB", "FFMC", "LFMC"];
        let marker = text.split_once('=').and_then(|(label, frame)| {
            let label = LABELS.into_iter().find(|known| known.eq_ignore_ascii_case(label))?;
            Some(Self { label, frame: frame.parse().ok()? })
        });
        let wanted = "a marker such as FFEC=1234, with FF or LF before TC, OI, EC, OB or MC";
        marker.ok_or_else(|| PackageError::not_a(text, wanted))
    }
}

/// A name by the Digital Cinema Naming Convention, which is what projectionists see on their servers.
pub(super) struct IsdcfName<'a> {
    pub title: &'a str,
    pub kind: ContentKind,
    pub rate: u32,
    pub is_scope: bool,
    pub is_4k: bool,
    pub sound_language: Option<&'a str>,
    pub subtitle_language: Option<&'a str>,
    pub territory: Option<&'a str>,
    /// Such as `51-HI`.
    pub sound: &'a str,
    pub studio: Option<&'a str>,
    /// As in `2027-01-04`.
    pub date: &'a str,
    pub facility: Option<&'a str>,
}

impl fmt::Display for IsdcfName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const LONGEST_TITLE: usize = 14;
        let plain = deunicode::deunicode(self.title).replace('\'', "");
        let words =
            plain.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut title: String = words.map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect();
        title.truncate(LONGEST_TITLE);
        let code = |code: Option<&str>| code.unwrap_or("XX").to_ascii_uppercase();
        let rate = if self.rate == 24 { String::new() } else { format!("-{}", self.rate) };
        let fields = [
            if title.is_empty() { "Untitled".into() } else { title },
            format!("{}-1{rate}", KINDS[self.kind.0].1),
            if self.is_scope { "S" } else { "F" }.into(),
            format!(
                "{}-{}",
                code(self.sound_language.map(primary)),
                code(self.subtitle_language.map(primary))
            ),
            code(self.territory),
            self.sound.into(),
            if self.is_4k { "4K" } else { "2K" }.into(),
            code(self.studio),
            self.date.replace('-', ""),
            code(self.facility.or(Some("XXX"))),
        ];
        write!(f, "{}_SMPTE_OV", fields.join("_"))
    }
}
