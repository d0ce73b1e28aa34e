//! Multichannel audio labels (SMPTE ST 377-4, ST 428-12 and ST 2067-8), and the speakers that they name.

use super::klv::Label;
use crate::picture::Speaker;

/// A channel, or a group of channels that make one soundfield.
#[derive(Debug, PartialEq)]
pub(crate) struct McaLabel {
    pub symbol: &'static str,
    pub name: &'static str,
    /// The five bytes that follow those which all these labels share.
    code: u64,
    /// The number of a channel's [`Speaker`]; 0 for a group.
    speaker: u32,
}

const fn label(symbol: &'static str, name: &'static str, code: u64, speaker: u32) -> McaLabel {
    McaLabel { symbol, name, code, speaker }
}

static LABELS: [McaLabel; 27] = [
    label("chL", "Left", 0x03_0201_0100, 1),
    label("chR", "Right", 0x03_0201_0200, 2),
    label("chC", "Center", 0x03_0201_0300, 3),
    label("chLFE", "LFE", 0x03_0201_0400, 4),
    label("chLs", "Left Surround", 0x03_0201_0500, 10),
    label("chRs", "Right Surround", 0x03_0201_0600, 11),
    label("chLss", "Left Side Surround", 0x03_0201_0700, 10),
    label("chRss", "Right Side Surround", 0x03_0201_0800, 11),
    label("chLrs", "Left Rear Surround", 0x03_0201_0900, 5),
    label("chRrs", "Right Rear Surround", 0x03_0201_0A00, 6),
    label("chLc", "Left Center", 0x03_0201_0B00, 7),
    label("chRc", "Right Center", 0x03_0201_0C00, 8),
    label("chCs", "Center Surround", 0x03_0201_0D00, 9),
    label("chHI", "Hearing Impaired", 0x03_0201_0E00, 40),
    label("chVIN", "Visually Impaired-Narrative", 0x03_0201_0F00, 41),
    label("chM1", "Mono One", 0x03_0201_2001, 42),
    label("chM2", "Mono Two", 0x03_0201_2002, 42),
    label("chLt", "Left Total", 0x03_0201_2003, 38),
    label("chRt", "Right Total", 0x03_0201_2004, 39),
    label("sg51", "5.1", 0x03_0202_0100, 0),
    label("sg71", "7.1DS", 0x03_0202_0200, 0),
    label("sgSDS", "7.1SDS", 0x03_0202_0300, 0),
    label("sg61", "6.1", 0x03_0202_0400, 0),
    label("sgM", "1.0 Monaural", 0x03_0202_0500, 0),
    label("sgST", "Standard Stereo", 0x03_0202_2001, 0),
    label("sgDM", "Dual Mono", 0x03_0202_2002, 0),
    label("sgLtRt", "Lt-Rt", 0x03_0202_2009, 0),
];

/// Soundfield groups, and their channels in any order.
const GROUPS: [(&str, &[&str]); 7] = [
    ("sgM", &["chC"]),
    ("sgST", &["chL", "chR"]),
    ("sgLtRt", &["chLt", "chRt"]),
    ("sg51", &["chL", "chR", "chC", "chLFE", "chLs", "chRs"]),
    ("sg61", &["chL", "chR", "chC", "chLFE", "chLs", "chRs", "chCs"]),
    ("sg71", &["chL", "chR", "chC", "chLFE", "chLss", "chRss", "chLrs", "chRrs"]),
    ("sgSDS", &["chL", "chR", "chC", "chLFE", "chLs", "chRs", "chLc", "chRc"]),
];

impl McaLabel {
    /// The label that has a symbol such as `chL` or `sg51`.
    pub fn of(symbol: &str) -> Option<&'static Self> {
        LABELS.iter().find(|label| label.symbol == symbol)
    }

    /// The label that has this MCALabelDictionaryID.
    pub fn with_id(id: Label) -> Option<&'static Self> {
        LABELS.iter().find(|label| label.id() == id)
    }

    pub(super) fn id(&self) -> Label {
        Label::new(0x0401010d << 64 | u128::from(self.code) << 24)
    }

    pub(super) fn speaker(&self) -> Speaker {
        Speaker(self.speaker)
    }

    /// The label of one of a track's `speakers`. A single pair of surrounds is neither side nor rear.
    pub(super) fn of_speaker(Speaker(number): Speaker, speakers: &[Speaker]) -> Option<&'static Self> {
        let has = |number| speakers.contains(&Speaker(number));
        let [plain, side, rear] = match number {
            5 | 10 | 33 => ["chLs", "chLss", "chLrs"],
            6 | 11 | 34 => ["chRs", "chRss", "chRrs"],
            _ => return LABELS.iter().find(|label| label.speaker == number && number != 0),
        };
        Self::of(match number {
            33 | 34 => rear,
            5 | 6 if has(number + 5) => rear,
            5 | 6 if has(number + 28) => side,
            10 | 11 if has(number - 5) || has(number + 23) => side,
            _ => plain,
        })
    }

    /// The soundfield group that has exactly these channels.
    pub(super) fn group_of(channels: &[Option<&Self>]) -> Option<&'static Self> {
        let fits = |members: &[&str]| {
            members.len() == channels.len()
                && members.iter().all(|member| channels.contains(&Self::of(member)))
        };
        GROUPS.iter().find(|(_, members)| fits(members)).and_then(|(group, _)| Self::of(group))
    }
}
