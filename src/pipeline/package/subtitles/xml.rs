//! The subtitles of one reel, as SMPTE ST 428-7 (2010) writes them.

use uuid::Uuid;

use super::{
    srt::{Line, Style},
    timing::Subtitle,
};
use crate::container::package::write::document::{Element, parent, text, urn};

pub(super) const NAMESPACE: &str = "http://www.smpte-ra.org/schemas/428-7/2010/DCST";
/// The size of the type, in points on a screen 11 inches high. This is the standard's default.
const SIZE: u32 = 42;
/// From the edge of the screen to the nearest line, and between lines, in hundredths of its height.
const MARGIN: f64 = 8.0;
const LEADING: f64 = 6.5;

pub(super) struct SubtitleReel<'a> {
    pub id: Uuid,
    pub title: &'a str,
    /// Without a zone, which some mastering houses refuse.
    pub time: &'a str,
    /// From 1.
    pub number: usize,
    pub language: &'a str,
    pub rate: u64,
    pub font: Uuid,
    /// The package's frame at which the reel begins.
    pub first_frame: u64,
}

impl SubtitleReel<'_> {
    pub fn document(&self, subtitles: &[Subtitle]) -> Vec<u8> {
        let subtitles = subtitles.iter().zip(1..).map(|(subtitle, number)| self.subtitle(subtitle, number));
        let font = parent("Font", subtitles).attribute("ID", "font").attribute("Size", SIZE);
        let font = font
            .attribute("Color", "FFFFFFFF")
            .attribute("Effect", "border")
            .attribute("EffectColor", "FF000000");
        parent(
            "SubtitleReel",
            [urn("Id", self.id), text("ContentTitleText", self.title), text("IssueDate", self.time)],
        )
        .with([text("ReelNumber", self.number), text("Language", self.language)])
        .with([text("EditRate", format!("{} 1", self.rate)), text("TimeCodeRate", self.rate)])
        .with([text("StartTime", self.timecode(0)), urn("LoadFont", self.font).attribute("ID", "font")])
        .with([parent("SubtitleList", [font])])
        .attribute("xmlns", NAMESPACE)
        .to_document()
    }

    fn subtitle(&self, Subtitle { frames, top, bottom }: &Subtitle, number: usize) -> Element {
        let place = |line, edge, row: f64| {
            line_of(line).attribute("Valign", edge).attribute("Vposition", MARGIN + LEADING * row)
        };
        // A position is that of the baseline, so the first line at the top lies a line lower.
        let top = top.iter().enumerate().map(|(row, line)| place(line, "top", row as f64 + 1.0));
        let low = bottom
            .iter()
            .enumerate()
            .map(|(row, line)| place(line, "bottom", (bottom.len() - 1 - row) as f64));
        parent("Subtitle", top.chain(low))
            .attribute("SpotNumber", number)
            .attribute("TimeIn", self.timecode(frames.start - self.first_frame))
            .attribute("TimeOut", self.timecode(frames.end - self.first_frame))
            .attribute("FadeUpTime", self.timecode(0))
            .attribute("FadeDownTime", self.timecode(0))
    }

    fn timecode(&self, frame: u64) -> String {
        let seconds = frame / self.rate;
        format!("{:02}:{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60, frame % self.rate)
    }
}

fn line_of(line: &Line) -> Element {
    let words = |run: &[(char, Style)]| String::from_iter(run.iter().map(|&(character, _)| character));
    if line.iter().all(|(_, style)| *style == Style::default()) {
        return text("Text", words(line));
    }
    let runs = line.chunk_by(|a, b| a.1 == b.1).map(|run| {
        let Style { italic, bold, underline, colour } = run[0].1;
        let attributes = [
            italic.then(|| ("Italic", "yes".to_owned())),
            bold.then(|| ("Weight", "bold".into())),
            underline.then(|| ("Underline", "yes".into())),
            colour.map(|colour| ("Color", format!("FF{colour:06X}"))),
        ];
        attributes
            .into_iter()
            .flatten()
            .fold(text("Font", words(run)), |font, (name, value)| font.attribute(name, value))
    });
    parent("Text", runs)
}
