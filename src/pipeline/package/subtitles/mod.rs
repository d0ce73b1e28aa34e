//! The subtitles of a DCP: from an SRT file and a font to a track file for each reel.

pub(super) mod srt;
mod timing;
mod xml;

use std::{
    fs::File,
    io::Read,
    ops::Range,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use uuid::Uuid;

use self::{
    srt::{Cue, SubtitleError},
    timing::Subtitle,
    xml::SubtitleReel,
};
use super::{
    error::{PackageError, Result},
    job::CinemaOptions,
    labels::Language,
    note::PackageNote,
    picture::PicturePlan,
};
use crate::{
    container::{
        mxf::{self, TimedText},
        package::write::{destination::Destination, lists::TrackAsset},
    },
    picture::Rational,
};

/// RDD 52's limit on a font. The subtitles of a long feature take a fiftieth of it.
const MOST_BYTES: u64 = 10 << 20;
/// The limit of the older Interop servers, which ClairMeta still applies.
const USUAL_FONT_BYTES: usize = 640 << 10;

pub(super) struct Subtitles {
    path: PathBuf,
    pub language: String,
    font: Bytes,
    all: Vec<Subtitle>,
    /// Whether only some of the input's frames were chosen, so that later subtitles are no loss.
    is_excerpt: bool,
}

impl Subtitles {
    /// `None` if the options name no subtitles.
    pub fn open(options: &CinemaOptions, picture: &mut PicturePlan) -> Result<Option<Self>> {
        let Some(path) = &options.subtitles else { return Ok(None) };
        let decoded = read(path).and_then(|bytes| srt::decode(&bytes, options.subtitle_encoding.as_deref()));
        let (text, guess) = decoded.map_err(in_file(path))?;
        let cues = srt::parse(&text).map_err(in_file(path))?;
        let font = match &options.font {
            Some(path) => read(path).map_err(in_file(path))?.into(),
            None => Bytes::from_static(notosans::REGULAR_TTF),
        };
        check_font(&font, &cues).map_err(in_file(options.font.as_ref().unwrap_or(path)))?;

        // Times are those of the input, so a subtitle stays with its frames at any playing rate.
        let (rate, range) = (picture.video().frame_rate.as_f64(), picture.reading.frames);
        let all = timing::arrange(&cues, |seconds| (seconds * rate).round() as i64 - range.start as i64);
        let (all, is_excerpt) = (all.map_err(in_file(path))?, range.end.is_some());
        // The header's count may be a guess, so only what is far beyond it is refused this early.
        let end = picture.input.expected_frames().map_or(u64::MAX, |frames| frames.saturating_mul(2));
        if !is_excerpt && all.first().is_none_or(|first| first.frames.start >= end) {
            return Err(in_file(path)(SubtitleError::NoneInPicture));
        }

        let in_name =
            || Path::new(path.file_stem()?).extension()?.to_str()?.parse().ok().filter(Language::is_common);
        let language = options.subtitle_language.clone().or_else(in_name);
        let notes = [
            guess.map(PackageNote::SubtitleEncoding),
            language.is_none().then_some(PackageNote::SubtitleLanguage),
            (font.len() > USUAL_FONT_BYTES).then(|| PackageNote::LargeFont(font.len())),
        ];
        picture.notes.extend(notes.into_iter().flatten());
        let language = language.as_ref().map_or(Language::UNDETERMINED, Language::tag).into();
        Ok(Some(Self { path: path.clone(), language, font, all, is_excerpt }))
    }

    /// A track file for each of the reels, whose frames are `ranges`.
    pub fn write(
        &self,
        title: &str,
        destination: &Destination,
        ranges: &[Range<u64>],
        edit_rate: Rational,
        notes: &mut Vec<PackageNote>,
    ) -> Result<Vec<TrackAsset>> {
        let (frames, rate) = (ranges.last().map_or(0, |range| range.end), edit_rate.num.into());
        let late =
            self.all.iter().filter(|subtitle| subtitle.frames.start >= frames && !self.is_excerpt).count();
        if late > 0 && late == self.all.len() {
            return Err(in_file(&self.path)(SubtitleError::NoneInPicture));
        }
        let reels = timing::divide(&self.all, ranges);
        notes.extend((late > 0).then_some(PackageNote::SubtitlesPastEnd(late)));
        notes.extend(
            timing::warnings(&reels, rate)
                .map(|(frame, reason)| PackageNote::SubtitleWarning { frame, reason }),
        );
        let write = |((mut subtitles, range), number): ((Vec<_>, &Range<u64>), _)| {
            if subtitles.is_empty() {
                subtitles.push(timing::placeholder(range));
            }
            let (id, font, time) = (Uuid::new_v4(), Uuid::new_v4(), &destination.issue.time);
            let reel = SubtitleReel {
                id,
                title,
                time,
                number,
                language: &self.language,
                rate,
                font,
                first_frame: range.start,
            };
            let text = TimedText {
                edit_rate,
                duration: range.end - range.start,
                resource_id: id,
                namespace: xml::NAMESPACE.into(),
                xml: reel.document(&subtitles).into(),
                fonts: vec![(font, self.font.clone())],
            };
            let new = destination.new_track("sub");
            Ok(new.finished(mxf::write_timed_text(&new.path, &new.identity, &text)?))
        };
        reels.into_iter().zip(ranges).zip(1..).map(write).collect()
    }
}

fn in_file(path: &Path) -> impl FnOnce(SubtitleError) -> PackageError {
    move |cause| PackageError::Subtitles { path: path.into(), cause }
}

fn read(path: &Path) -> Result<Vec<u8>, SubtitleError> {
    let mut bytes = Vec::new();
    let count = File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
    match count.map_err(|cause| SubtitleError::Io(cause.into()))? as u64 {
        ..=MOST_BYTES => Ok(bytes),
        _ => Err(SubtitleError::TooLarge(MOST_BYTES)),
    }
}

/// A projector shows nothing for a character that the font lacks.
fn check_font(font: &[u8], cues: &[Cue]) -> Result<(), SubtitleError> {
    let face =
        ttf_parser::Face::parse(font, 0).ok().filter(|_| ttf_parser::fonts_in_collection(font).is_none());
    let face = face.ok_or(SubtitleError::NotFont)?;
    // Spaces, joiners and marks of direction need no glyph.
    let is_drawn = |character: char| {
        !character.is_whitespace() && !matches!(character, '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}')
    };
    for cue in cues {
        let mut characters = cue.lines.iter().flatten().map(|&(character, _)| character);
        if let Some(character) = characters.find(|&each| is_drawn(each) && face.glyph_index(each).is_none()) {
            return Err(SubtitleError::MissingGlyph { character, line: cue.line_number });
        }
    }
    Ok(())
}
