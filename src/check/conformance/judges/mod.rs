//! The programs and libraries that judge each case.

mod containers;
mod decoders;
mod encoder;
mod ffmpeg;
mod jpylyzer;
pub(super) mod nvjpeg2000;
mod own_decoder;
mod pictures;
mod program;

use std::{
    ffi::OsString,
    sync::{Arc, atomic::AtomicU64},
};

use rayon::prelude::*;
use serde::Serialize;

use super::{
    coded::{Coded, Damage},
    faults::{Faults, Kind},
    finding::{Finding, Objection, Outcome, expect},
};
use crate::Device;

/// What a judge looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Role {
    Decoder,
    /// This project's decoder, which is judged by OpenJPEG's samples and so cannot vouch for a stream.
    #[serde(rename = "own decoder")]
    OwnDecoder,
    Syntax,
    Container,
    /// The other back end, which must write the same bytes.
    #[serde(rename = "twin")]
    BackEnd,
}

impl Role {
    /// The damage that such a judge must notice.
    pub fn damage(self) -> Damage {
        match self {
            Self::Decoder | Self::OwnDecoder | Self::BackEnd => Damage::Samples,
            Self::Syntax => Damage::Syntax,
            Self::Container => Damage::Container,
        }
    }
}

type Examine = Box<dyn Fn(&[&Coded]) -> Vec<Finding> + Send + Sync>;

/// The frames of the cases that our own decoder has passed, and those of them that its kernels took.
#[derive(Default)]
pub(super) struct FrameCounts {
    pub passed: AtomicU64,
    pub by_kernels: AtomicU64,
}

/// A judge that can run here.
pub(super) struct Found {
    pub version: String,
    pub counts: Option<Arc<FrameCounts>>,
    /// Gives one finding for each case.
    examine: Examine,
}

impl Found {
    /// A judge that takes one case at a time.
    fn each(version: String, examine: impl Fn(&Coded) -> Finding + Send + Sync + 'static) -> Self {
        let all =
            move |cases: &[&Coded]| cases.par_iter().with_max_len(1).map(|coded| examine(coded)).collect();
        Self { version, counts: None, examine: Box::new(all) }
    }

    /// A judge that is slow to start, and so takes many cases at a time.
    fn batched(
        version: String,
        examine: impl Fn(&[&Coded]) -> Result<Vec<Finding>, Objection> + Send + Sync + 'static,
    ) -> Self {
        const BATCH: usize = 64;
        let all = move |cases: &[&Coded]| {
            let batch =
                |cases: &[&Coded]| examine(cases).unwrap_or_else(|error| vec![Err(error); cases.len()]);
            cases.par_chunks(BATCH).flat_map_iter(batch).collect()
        };
        Self { version, counts: None, examine: Box::new(all) }
    }
}

pub(super) struct Judge {
    pub name: &'static str,
    pub role: Role,
    /// Or why it is skipped.
    pub found: Result<Found, String>,
}

/// Every judge, found or not, in the order of the report's columns.
pub(super) fn find(device: &Device, nvjpeg2000_helper: &[OsString]) -> Vec<Judge> {
    let finders: [(_, _, &(dyn Fn() -> Result<Found, String> + Sync)); _] = [
        ("OpenJPEG", Role::Decoder, &decoders::openjpeg),
        ("FFmpeg", Role::Decoder, &ffmpeg::decoder),
        ("Grok", Role::Decoder, &decoders::grok),
        ("JasPer", Role::Decoder, &decoders::jasper),
        ("OpenJPH", Role::Decoder, &decoders::openjph),
        ("nvJPEG2000", Role::Decoder, &|| nvjpeg2000::find(nvjpeg2000_helper)),
        ("mj2 decoder", Role::OwnDecoder, &|| own_decoder::find(device)),
        ("Caps and lengths", Role::Syntax, &encoder::limits),
        ("jpylyzer", Role::Syntax, &jpylyzer::find),
        ("FFmpeg demuxer", Role::Container, &ffmpeg::demuxer),
        ("GStreamer", Role::Container, &containers::gstreamer),
        ("MediaInfo", Role::Container, &containers::mediainfo),
        ("CPU back end", Role::BackEnd, &|| encoder::cpu_back_end(device)),
    ];
    finders.par_iter().map(|&(name, role, find)| Judge { name, role, found: find() }).collect()
}

impl Judge {
    /// One outcome for each case.
    pub fn outcomes(&self, cases: &[&Coded], faults: &Faults) -> Vec<Outcome> {
        let Ok(found) = &self.found else { return vec![Outcome::Skipped; cases.len()] };
        let exemptions: Vec<_> =
            cases.iter().map(|coded| faults.exemption(self.name, &found.version, &coded.facts)).collect();
        let asked = cases.iter().zip(&exemptions).filter(|(_, rule)| rule.is_none());
        let mut findings = (found.examine)(&asked.map(|(&coded, _)| coded).collect::<Vec<_>>()).into_iter();
        let outcomes = cases.iter().zip(exemptions).map(|(coded, exemption)| match exemption {
            Some(rule) if rule.kind == Kind::Limit => Outcome::Unsupported { reason: rule.text() },
            Some(rule) => Outcome::KnownFault { fault: rule.text(), reason: None },
            None => match findings.next().unwrap_or_else(|| Err("the judge gave no answer".into())) {
                Ok(psnr) => Outcome::Pass { psnr },
                Err(Objection::Unsupported(reason)) => Outcome::Unsupported { reason },
                Err(Objection::Wrong { reason, difference }) => {
                    match faults.excuse(self.name, &found.version, &coded.facts, &reason) {
                        Some(rule) => Outcome::KnownFault { fault: rule.text(), reason: Some(reason) },
                        None => Outcome::Fail { reason, difference },
                    }
                }
            },
        });
        outcomes.collect()
    }
}
