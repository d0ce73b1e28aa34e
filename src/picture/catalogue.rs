//! What a file says about its content in words: text tags and chapters.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The text tags and chapters of a whole file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Catalogue {
    /// By FFmpeg's names, such as `title`, `creation_time` and `reel_name`.
    #[serde(default)]
    pub tags: BTreeMap<String, String>,
    /// In order of their starts. A writer cuts them where the picture ends.
    #[serde(default)]
    pub chapters: Vec<Chapter>,
}

/// A named stretch of the picture. Its times are in microseconds after the first frame begins.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Chapter {
    /// When it begins.
    pub start: i64,
    /// When it ends.
    pub end: i64,
    /// It may be empty.
    pub title: String,
}

impl Chapter {
    /// A chapter from `start` to `end`.
    pub fn new(start: i64, end: i64, title: String) -> Self {
        Self { start, end, title }
    }
}

pub(crate) fn microseconds(seconds: f64) -> i64 {
    (seconds * 1e6).round() as i64
}

impl Catalogue {
    pub(crate) const CREATION_TIME: &str = "creation_time";
    pub(crate) const REEL_NAME: &str = "reel_name";

    /// Whether it has no tag and no chapter.
    pub fn is_empty(&self) -> bool {
        self.tags.is_empty() && self.chapters.is_empty()
    }

    /// A tag's text. Containers differ in the case of the names.
    pub fn tag(&self, name: &str) -> Option<&str> {
        self.tags.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, text)| &**text)
    }

    /// Changes the start and the end of each chapter.
    pub(crate) fn retime(&mut self, change: impl Fn(i64) -> i64) {
        for chapter in &mut self.chapters {
            (chapter.start, chapter.end) = (change(chapter.start), change(chapter.end));
        }
    }

    /// Keeps what the chapters cover between two times in seconds, and counts from the first of those.
    pub(crate) fn cut(&mut self, from: f64, to: f64) {
        /// Many containers round times to a millisecond, so a smaller piece of a chapter is no real one.
        const SLIVER: i64 = 1000;
        let (from, to) = (microseconds(from), microseconds(to));
        let (first, last) = (from.saturating_add(SLIVER), to.saturating_sub(SLIVER));
        self.chapters.retain(|it| (it.start >= from || it.end > first) && it.start < last);
        self.retime(|time| time.min(to).saturating_sub(from).max(0));
    }
}
