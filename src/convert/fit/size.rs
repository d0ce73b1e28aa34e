//! The sizes that a picture can be fitted to, and their names.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, Invalid, Result},
    picture::Size,
    profile::CINEMA_CONTAINERS,
};

/// The size that frames are fitted to, written `flat`, `scope`, `flat4k`, `scope4k` or as in `1920x1080`.
///
/// The part of a frame that is meant to be seen is scaled, in its own shape, until it is as large as this
/// size holds. It is centred on black, and its pixels become square.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum Fit {
    /// Cinema's 1998x1080.
    Flat,
    /// Cinema's 2048x858.
    Scope,
    /// Cinema's 3996x2160.
    Flat4k,
    /// Cinema's 4096x1716.
    Scope4k,
    /// Any size.
    Size(Size),
}

impl Fit {
    /// The size of the frames that are coded.
    pub fn size(self) -> Size {
        let [flat, scope] = CINEMA_CONTAINERS;
        let doubled = |Size { width, height }| Size { width: 2 * width, height: 2 * height };
        match self {
            Self::Flat => flat,
            Self::Scope => scope,
            Self::Flat4k => doubled(flat),
            Self::Scope4k => doubled(scope),
            Self::Size(size) => size,
        }
    }
}

impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Flat => f.write_str("flat"),
            Self::Scope => f.write_str("scope"),
            Self::Flat4k => f.write_str("flat4k"),
            Self::Scope4k => f.write_str("scope4k"),
            Self::Size(size) => size.fmt(f),
        }
    }
}

impl FromStr for Fit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let names = [Self::Flat, Self::Scope, Self::Flat4k, Self::Scope4k];
        let named = names.into_iter().find(|fit| fit.to_string().eq_ignore_ascii_case(text));
        // A lone number such as 1080 would be read as a square, which is seldom what was meant.
        let sized = || text.parse().ok().filter(|_| text.contains('x')).map(Self::Size);
        named.or_else(sized).ok_or_else(|| Invalid::NotAFit(text.into()).into())
    }
}

impl TryFrom<String> for Fit {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Fit> for String {
    fn from(fit: Fit) -> Self {
        fit.to_string()
    }
}
