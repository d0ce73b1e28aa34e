//! What a judge says of a case, and what that counts as.

use serde::Serialize;

/// A pass, with the lowest PSNR of a lossy case, or why not.
pub(super) type Finding = Result<Option<f64>, Objection>;

#[derive(Clone, Debug)]
pub(super) enum Objection {
    /// The judge itself says that it lacks a feature.
    Unsupported(String),
    /// With a PNG of where the picture differs, if there is a picture.
    Wrong { reason: String, difference: Option<Vec<u8>> },
}

impl<T: std::fmt::Display> From<T> for Objection {
    fn from(reason: T) -> Self {
        Self::Wrong { reason: reason.to_string(), difference: None }
    }
}

impl Objection {
    pub fn in_frame(mut self, index: usize) -> Self {
        if let Self::Wrong { reason, .. } = &mut self {
            *reason = format!("frame {index}: {reason}");
        }
        self
    }
}

/// Objects unless a property has the value that it should.
pub(super) fn expect<T: PartialEq + std::fmt::Debug>(
    property: &str,
    found: T,
    wanted: T,
) -> Result<(), Objection> {
    if found == wanted { Ok(()) } else { Err(format!("{property} is {found:?}, not {wanted:?}").into()) }
}

/// What one judge made of one case.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub(super) enum Outcome {
    Pass {
        /// Of the worst lossy frame.
        #[serde(skip_serializing_if = "Option::is_none")]
        psnr: Option<f64>,
    },
    Fail {
        reason: String,
        #[serde(skip)]
        difference: Option<Vec<u8>>,
    },
    /// `reason` is the judge's objection, if it was asked.
    KnownFault {
        fault: String,
        reason: Option<String>,
    },
    Unsupported {
        reason: String,
    },
    Skipped,
}

impl Outcome {
    pub fn is_pass(&self) -> bool {
        matches!(self, Self::Pass { .. })
    }
}
