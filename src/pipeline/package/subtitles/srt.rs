//! Reading SubRip files as people really save them: in any encoding, with loose numbering and loose tags.

use std::{io, sync::Arc};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::container::package::write::document::is_printable;

/// What is wrong with a file of subtitles, or with their font. Lines count from 1.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and values mean")]
pub enum SubtitleError {
    #[error("{0}")]
    Io(Arc<io::Error>),
    #[error("it has more than {0} bytes")]
    TooLarge(u64),
    #[error("`{0}` is not an encoding such as utf-8 or windows-1250")]
    UnknownEncoding(String),
    #[error("it is not text in {0} throughout")]
    NotEncodedIn(&'static str),
    #[error("it has no subtitle with times such as 00:01:02,500 --> 00:01:04,000, so it is not SRT")]
    NotSrt,
    #[error("line {line} does not have two times such as 00:01:02,500 --> 00:01:04,000")]
    BadTimes { line: usize },
    #[error("the subtitle at line {line} ends before it begins")]
    EndsEarly { line: usize },
    #[error("with the subtitle at line {line}, more lines would be shown at once than fit on the screen")]
    TooManyLines { line: usize },
    #[error("none of the subtitles lies within the picture; their times must count from its first frame")]
    NoneInPicture,
    #[error("it is not a TrueType or OpenType font")]
    NotFont,
    #[error("the font has no glyph for `{character}` (U+{:04X}), in the subtitle at line {line}", u32::from(*.character))]
    MissingGlyph { character: char, line: usize },
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Style {
    pub italic: bool,
    pub bold: bool,
    pub underline: bool,
    /// Red, green and blue in 8 bits each; white unless set.
    pub colour: Option<u32>,
}

/// A line of text, as each character with its style.
pub(super) type Line = Vec<(char, Style)>;

#[derive(Clone, Debug)]
pub(super) struct Cue {
    /// Where its times stand in the file.
    pub line_number: usize,
    /// In seconds.
    pub start: f64,
    pub end: f64,
    pub is_at_top: bool,
    pub lines: Vec<Line>,
}

/// The text of a file, and its encoding if that was a guess.
pub(super) fn decode(
    bytes: &[u8],
    stated: Option<&str>,
) -> Result<(String, Option<&'static str>), SubtitleError> {
    let named =
        |name: &str| Encoding::for_label(name.as_bytes()).ok_or(SubtitleError::UnknownEncoding(name.into()));
    let (stated, marked) =
        (stated.map(named).transpose()?, Encoding::for_bom(bytes).map(|(encoding, _)| encoding));
    let has = |pattern: &[u8]| memchr::memmem::find(bytes, pattern);
    // UTF-16 without a mark shows in the zeros between the characters of the first arrow.
    let wide = has(b"-\0-\0>").map(|at| if at % 2 == 0 { UTF_16LE } else { UTF_16BE });
    let certain = marked.or(stated).or(wide).or(str::from_utf8(bytes).ok().map(|_| UTF_8));
    let encoding = certain.unwrap_or_else(|| {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(bytes, true);
        detector.guess(None, Utf8Detection::Deny)
    });
    match encoding.decode(bytes) {
        (text, _, false) => Ok((text.into(), certain.is_none().then(|| encoding.name()))),
        _ => Err(SubtitleError::NotEncodedIn(encoding.name())),
    }
}

/// The subtitles that have any text, in the order of the file.
pub(super) fn parse(text: &str) -> Result<Vec<Cue>, SubtitleError> {
    // Files that were joined have a byte order mark in the middle.
    let text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n").replace('\u{FEFF}', "");
    let mut blocks: Vec<(usize, [f64; 2], Vec<&str>)> = Vec::new();
    for (line, number) in text.lines().map(str::trim).zip(1..) {
        let Some((start, end)) = line.split_once("->").filter(|(start, _)| looks_like_time(start)) else {
            blocks.last_mut().into_iter().for_each(|(.., lines)| lines.push(line));
            continue;
        };
        // Coordinates may follow the second time.
        let times = seconds(start.trim_end_matches(['-', ' ', '\t']))
            .zip(end.split_whitespace().next().and_then(seconds));
        let times = times.ok_or(SubtitleError::BadTimes { line: number })?;
        if times.1 < times.0 {
            return Err(SubtitleError::EndsEarly { line: number });
        }
        if let Some((.., lines)) = blocks.last_mut() {
            drop_counter(lines);
        }
        blocks.push((number, times.into(), Vec::new()));
    }
    let cues = blocks.into_iter().map(|(line_number, [start, end], lines)| {
        let (lines, is_at_top) = styled(&lines.join("\n"));
        Cue { line_number, start, end, is_at_top, lines }
    });
    let cues: Vec<_> = cues.filter(|cue| !cue.lines.is_empty()).collect();
    if cues.is_empty() { Err(SubtitleError::NotSrt) } else { Ok(cues) }
}

/// Removes the number of the next subtitle, which stands just before its times. A subtitle whose only text
/// is a number keeps it.
fn drop_counter(lines: &mut Vec<&str>) {
    let is_number = |line: &str| !line.is_empty() && line.bytes().all(|byte| byte.is_ascii_digit());
    let Some(last) = lines.iter().rposition(|line| !line.is_empty()).filter(|&last| last > 0) else { return };
    if is_number(lines[last]) && (last + 1 == lines.len() || lines[last - 1].is_empty()) {
        lines.truncate(last);
    }
}

/// Whether this begins a line of times, even a mistyped one, and not a line of text with an arrow in it.
fn looks_like_time(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    text.contains(':') && digits >= 4 && 2 * digits >= text.trim_end_matches(['-', ' ']).len()
}

/// Reads `1:02:03,400`. The hours or the fraction may be missing, and a point or a colon may be the comma.
fn seconds(text: &str) -> Option<f64> {
    let fields: Vec<_> = text.split([':', ',', '.']).map(str::trim).collect();
    let has_fraction = fields.len() == 4 || text.contains([',', '.']);
    let (whole, fraction) = fields.split_at(fields.len() - usize::from(has_fraction));
    let number = |field: &&str| field.parse::<u32>().ok().map(f64::from);
    let whole = Some(whole).filter(|whole| matches!(whole.len(), 2 | 3))?;
    let whole = whole.iter().try_fold(0.0, |sum, field| Some(60.0 * sum + number(field)?))?;
    let fraction =
        fraction.first().map_or(Some(0.0), |field| Some(number(field)? / 10f64.powi(field.len() as i32)));
    Some(whole + fraction?)
}

/// The lines of a subtitle, and whether it belongs at the top. What is no known tag stays text.
fn styled(text: &str) -> (Vec<Line>, bool) {
    /// The search for a tag's end stops here, so that a run of `<` takes no more time than its length.
    const LONGEST_TAG: usize = 200;
    const ENTITIES: [(&str, char); 8] = [
        ("&amp;", '&'),
        ("&lt;", '<'),
        ("&gt;", '>'),
        ("&quot;", '"'),
        ("&apos;", '\''),
        ("&nbsp;", '\u{A0}'),
        ("\\N", '\n'),
        ("\\h", '\u{A0}'),
    ];
    let (mut rest, mut style, mut is_at_top, mut all) = (text, Style::default(), false, Line::new());
    while let Some(first) = rest.chars().next() {
        let inside = |close: u8| {
            rest.bytes().take(LONGEST_TAG).position(|byte| byte == close).map(|end| &rest[1..end])
        };
        let tag = match first {
            '<' => inside(b'>').filter(|tag| apply_tag(tag, &mut style, &mut all)),
            '{' => inside(b'}').filter(|tag| {
                apply_overrides(tag, &mut style, &mut is_at_top) || apply_tag(tag, &mut style, &mut all)
            }),
            _ => None,
        };
        let entity = ENTITIES.into_iter().find(|(entity, _)| rest.starts_with(entity));
        let (length, character) =
            entity.map_or((first.len_utf8(), first), |(entity, plain)| (entity.len(), plain));
        match character {
            _ if tag.is_some() => {}
            '\t' => all.push((' ', style)),
            _ if character == '\n' || is_printable(character) => all.push((character, style)),
            _ => {}
        }
        rest = &rest[tag.map_or(length, |tag| tag.len() + 2)..];
    }
    (all.split(|&(character, _)| character == '\n').filter_map(trimmed).collect(), is_at_top)
}

/// `None` if the line is blank.
pub(super) fn trimmed(line: &[(char, Style)]) -> Option<Line> {
    let is_seen = |(character, _): &(char, Style)| !character.is_whitespace();
    Some(line[line.iter().position(is_seen)?..=line.iter().rposition(is_seen)?].into())
}

/// Applies a tag in the manner of HTML, and says whether it is one.
fn apply_tag(tag: &str, style: &mut Style, text: &mut Line) -> bool {
    let tag = tag.trim().to_ascii_lowercase();
    let (opens, mut words) =
        (!tag.starts_with('/'), tag.split(['/', ' ', '=', '"', '\'']).filter(|word| !word.is_empty()));
    match (words.next(), words.clone().next()) {
        (Some("i"), None) => style.italic = opens,
        (Some("b"), None) => style.bold = opens,
        (Some("u"), None) => style.underline = opens,
        (Some("br"), None) => text.push(('\n', *style)),
        (Some("font"), _) if !opens => style.colour = None,
        (Some("font"), _) => {
            style.colour = words.skip_while(|&word| word != "color").nth(1).and_then(colour).or(style.colour)
        }
        _ => return false,
    }
    true
}

/// Applies codes of Advanced SubStation, such as `\an8\i1`, and says whether these are such.
fn apply_overrides(codes: &str, style: &mut Style, is_at_top: &mut bool) -> bool {
    let Some(codes) = codes.strip_prefix('\\') else { return false };
    for code in codes.split('\\') {
        match code {
            "an7" | "an8" | "an9" | "a5" | "a6" | "a7" => *is_at_top = true,
            "i0" | "i1" => style.italic = code == "i1",
            "b0" | "b1" => style.bold = code == "b1",
            "u0" | "u1" => style.underline = code == "u1",
            _ => {}
        }
    }
    true
}

fn colour(name: &str) -> Option<u32> {
    Some(match name.trim_start_matches('#') {
        "white" => 0xFFFFFF,
        "red" => 0xFF0000,
        "green" | "lime" => 0x00FF00,
        "blue" => 0x0000FF,
        "yellow" => 0xFFFF00,
        "cyan" | "aqua" => 0x00FFFF,
        "magenta" | "fuchsia" => 0xFF00FF,
        hex => u32::from_str_radix(hex, 16).ok().filter(|_| hex.len() == 6)?,
    })
}
