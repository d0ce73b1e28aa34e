//! Turning cues into subtitles that keep the rules of SMPTE RDD 52, as far as their words allow.

use std::ops::Range;

use super::srt::{Cue, Line, Style, SubtitleError, trimmed};

/// In frames: the shortest subtitle, and the shortest gap after one.
const SHORTEST: u64 = 15;
const GAP: u64 = 2;
const LONGEST_LINE: usize = 52;
const USUAL_LINES: usize = 3;
/// More would not fit on the screen.
const MOST_LINES: usize = 12;

/// What is on the screen for a while.
#[derive(Clone, Debug)]
pub(super) struct Subtitle {
    pub frames: Range<u64>,
    pub top: Vec<Line>,
    pub bottom: Vec<Line>,
}

/// Subtitles in order, of which none overlaps another. `frame` turns seconds into frames of the package.
pub(super) fn arrange(cues: &[Cue], frame: impl Fn(f64) -> i64) -> Result<Vec<Subtitle>, SubtitleError> {
    let mut timed: Vec<_> = (cues.iter().filter(|cue| frame(cue.end) > 0 || frame(cue.start) >= 0))
        .map(|cue| {
            let start = frame(cue.start).max(0) as u64;
            let lines: Vec<_> = cue.lines.iter().flat_map(|line| wrapped(line)).collect();
            (start..(frame(cue.end) as u64).max(start + 1), cue, lines)
        })
        .collect();
    timed.sort_by_key(|(frames, ..)| frames.start);
    // A brief overlap is a slip of timing, and showing both for so long would be a flash.
    for index in 1..timed.len() {
        let (next, frames) = (timed[index].0.start, &mut timed[index - 1].0);
        if frames.start < next && frames.end < next + SHORTEST + GAP {
            frames.end = frames.end.min(next);
        }
    }
    let mut changes: Vec<_> = timed.iter().flat_map(|(frames, ..)| [frames.start, frames.end]).collect();
    changes.sort_unstable();
    changes.dedup();
    let (mut coming, mut shown, mut subtitles) = (timed.iter().peekable(), Vec::new(), Vec::new());
    for pair in changes.windows(2) {
        shown.extend(std::iter::from_fn(|| coming.next_if(|(frames, ..)| frames.start == pair[0])));
        shown.retain(|(frames, ..)| frames.end > pair[0]);
        let Some((_, latest, _)) = shown.last() else { continue };
        let [top, bottom] = [true, false].map(|is_at_top| {
            let here = shown.iter().filter(|(_, cue, _)| cue.is_at_top == is_at_top);
            Vec::from_iter(here.flat_map(|(.., lines)| lines).cloned())
        });
        if top.len() + bottom.len() > MOST_LINES {
            return Err(SubtitleError::TooManyLines { line: latest.line_number });
        }
        subtitles.push(Subtitle { frames: pair[0]..pair[1], top, bottom });
    }
    Ok(subtitles)
}

/// Breaks a line that is too long at spaces, into parts of about equal length.
fn wrapped(mut line: &[(char, Style)]) -> Vec<Line> {
    let mut parts = Vec::new();
    while line.len() > LONGEST_LINE {
        let even = line.len() / line.len().div_ceil(LONGEST_LINE);
        let spaces = (1..=LONGEST_LINE).filter(|&at| line[at].0 == ' ');
        let (part, rest) = line.split_at(spaces.min_by_key(|at| at.abs_diff(even)).unwrap_or(even));
        parts.extend(trimmed(part));
        line = rest;
    }
    parts.extend(trimmed(line));
    parts
}

/// The subtitles of each reel, with gaps between them, and long enough where there is room.
pub(super) fn divide(subtitles: &[Subtitle], reels: &[Range<u64>]) -> Vec<Vec<Subtitle>> {
    let mut parts = Vec::new();
    for subtitle in subtitles {
        let within = |(index, reel): (usize, &Range<u64>)| {
            (index, subtitle.frames.start.max(reel.start)..subtitle.frames.end.min(reel.end))
        };
        let mut own: Vec<_> =
            reels.iter().enumerate().map(within).filter(|(_, frames)| !frames.is_empty()).collect();
        // One that crosses into the next reel is shown in both, unless a part would be a mere flash.
        let length = |frames: &Range<u64>| frames.end - frames.start;
        let longest = own.iter().map(|(_, frames)| length(frames)).max().unwrap_or(0);
        own.retain(|(_, frames)| length(frames) >= longest.min(SHORTEST + GAP));
        parts.extend(own.into_iter().map(|(index, frames)| (index, Subtitle { frames, ..subtitle.clone() })));
    }
    let (mut divided, mut parts) = (vec![Vec::new(); reels.len()], parts.into_iter().peekable());
    while let Some((index, mut subtitle)) = parts.next() {
        let room = parts.peek().map_or(u64::MAX, |(_, next)| next.frames.start.saturating_sub(GAP));
        let Range { start, end } = subtitle.frames;
        subtitle.frames.end = end.max(start + SHORTEST).min(room).min(reels[index].end).max(start + 1);
        divided[index].push(subtitle);
    }
    divided
}

/// For each rule that cannot be kept, the first subtitle's frame that breaks it, and why.
pub(super) fn warnings(reels: &[Vec<Subtitle>], rate: u64) -> impl Iterator<Item = (u64, &'static str)> {
    let first = |breaks: &dyn Fn(&Subtitle) -> bool| {
        reels.iter().flatten().find(|each| breaks(each)).map(|found| found.frames.start)
    };
    let found = [
        (first(&|each| each.frames.start < 4 * rate), "it comes within the first 4 seconds"),
        (first(&|each| each.frames.end - each.frames.start < SHORTEST), "it has room for under 15 frames"),
        (
            first(&|each| each.top.len() + each.bottom.len() > USUAL_LINES),
            "it has over 3 lines of 52 characters",
        ),
    ];
    found.into_iter().filter_map(|(frame, reason)| Some((frame?, reason)))
}

/// A blank subtitle for a reel that has none, since the schema demands one. It keeps the rules on time.
pub(super) fn placeholder(reel: &Range<u64>) -> Subtitle {
    let end = reel.end - GAP;
    Subtitle { frames: end - SHORTEST..end, top: Vec::new(), bottom: vec![vec![(' ', Style::default())]] }
}
