//! Sound descriptors for PCM (SMPTE ST 382), with their channel labels.

use std::borrow::Cow;

use super::{
    channels::McaLabel,
    klv::Label,
    labels, language, property,
    set::{Class, Set, ascii},
    standard::{Identity, Standard},
};
use crate::picture::{AudioTrack, Pcm, Rational, Speaker};

/// What the channels of a track are.
#[derive(Clone, Debug, Default)]
pub(crate) struct Labels {
    pub group: Option<&'static McaLabel>,
    /// In stored order.
    pub channels: Vec<Option<&'static McaLabel>>,
    /// A tag of RFC 5646.
    pub language: Option<String>,
    /// The title of the work, which IMF demands.
    pub title: Option<String>,
}

impl Labels {
    /// The labels of a track's speakers. Only labels can state a language, so mono and stereo get some.
    pub(super) fn of(track: &AudioTrack) -> Self {
        let language = track.language_code().map(|code| language::tag(code).to_owned());
        let speakers: &[_] = match (track.channels, &track.speakers[..], &language) {
            (1, [], Some(_)) => &[Speaker(3)],
            (2, [], Some(_)) => &[Speaker(1), Speaker(2)],
            (_, speakers, _) => speakers,
        };
        let label = |channel| McaLabel::of_speaker(*speakers.get(channel)?, speakers);
        let channels = Vec::from_iter((0..track.channels.into()).map(label));
        let language = language.filter(|_| channels.iter().any(Option::is_some));
        Self { group: McaLabel::group_of(&channels), channels, language, title: None }
    }

    /// The labels in the descriptor of a track that has `count` channels.
    pub fn stated(descriptor: &Set, count: usize) -> Self {
        let mut labels = Self { channels: vec![None; count], ..Self::default() };
        for set in descriptor.sub_descriptors() {
            let label = set.get(&property::MCA_LABEL_DICTIONARY_ID).and_then(McaLabel::with_id);
            let number = set.get(&property::MCA_CHANNEL_ID).unwrap_or(1u16);
            match (set.class, labels.channels.get_mut(usize::from(number).wrapping_sub(1))) {
                (Class::CHANNEL_LABEL, Some(channel)) => *channel = label,
                (Class::SOUNDFIELD_LABEL, _) => labels.group = labels.group.or(label),
                _ => {}
            }
            let language = set.item(&property::RFC5646_SPOKEN_LANGUAGE).map(|item| ascii(&item.bytes));
            labels.language = labels.language.or(language);
            labels.title = labels.title.or(set.get(&property::MCA_TITLE));
        }
        labels
    }

    /// The speaker of each channel; none at all if no channel has a label.
    pub fn speakers(&self) -> Vec<Speaker> {
        let speakers = self.channels.iter().map(|label| label.map_or(Speaker::UNKNOWN, McaLabel::speaker));
        if self.channels.iter().any(Option::is_some) { speakers.collect() } else { Vec::new() }
    }

    /// The language as a code of ISO 639-2.
    pub fn language_code(&self) -> Option<String> {
        self.language.as_deref().and_then(language::code)
    }
}

/// The track as it is stored. Sound of 8 bits is widened, since readers take it for 16 whatever a file says.
pub(crate) fn stored_track(track: &AudioTrack) -> AudioTrack {
    AudioTrack { pcm: if track.pcm == Pcm::U8 { Pcm::S16 } else { track.pcm }, ..track.clone() }
}

/// Samples of the kind `pcm` as [`stored_track`] has them.
pub(crate) fn stored_samples(pcm: Pcm, data: &[u8]) -> Cow<'_, [u8]> {
    if pcm == Pcm::U8 { data.iter().flat_map(|sample| [0, sample ^ 0x80]).collect() } else { data.into() }
}

/// The descriptor of little-endian integer samples that go with pictures at `picture_rate`.
pub(crate) fn sound_descriptor(
    identity: &Identity,
    track: &AudioTrack,
    picture_rate: Rational,
    labels: &Labels,
) -> Set {
    /// Cinema's "wild track format", which leaves the channels to the labels, and its like in IMF.
    const DCP_CHANNELS: Label = Label::new(0x0401010b_04020210_03010400);
    const IMF_CHANNELS: Label = Label::new(0x0401010d_04020210_04010000);
    let sample_rate = Rational::new(track.rate, 1);
    let (edit_rate, container, assignment) = match identity.standard {
        Standard::Dcp => (picture_rate, labels::WAVE_FRAMES, Some(DCP_CHANNELS)),
        Standard::Imf => (sample_rate, labels::WAVE_CLIP, Some(IMF_CHANNELS)),
        Standard::Archive => (picture_rate, labels::WAVE_FRAMES, None),
    };
    Set::new(Class::WAVE_DESCRIPTOR)
        .with_sets(&property::SUB_DESCRIPTORS, label_sets(identity, labels))
        .with(&property::SAMPLE_RATE, edit_rate.in_lowest_terms())
        .with(&property::CONTAINER_FORMAT, container)
        .with(&property::AUDIO_SAMPLE_RATE, sample_rate)
        .with(&property::LOCKED, 1u8)
        .with(&property::CHANNEL_COUNT, u32::from(track.channels))
        .with(&property::QUANTIZATION_BITS, 8 * track.pcm.bytes() as u32)
        .with(&property::BLOCK_ALIGN, track.block_align() as u16)
        .with(&property::AVERAGE_BYTES_PER_SECOND, track.rate.saturating_mul(track.block_align() as u32))
        .with_some(&property::CHANNEL_ASSIGNMENT, assignment)
}

fn label_sets(identity: &Identity, labels: &Labels) -> Vec<Set> {
    let set = |class, label: &McaLabel, link| {
        Set::new(class)
            .with(&property::MCA_LABEL_DICTIONARY_ID, label.id())
            .with(&property::MCA_LINK_ID, link)
            .with(&property::MCA_TAG_SYMBOL, label.symbol.to_owned())
            .with(&property::MCA_TAG_NAME, label.name.to_owned())
            .with_some(&property::RFC5646_SPOKEN_LANGUAGE, labels.language.clone().map(String::into_bytes))
    };
    let group_link = identity.id_of("soundfield");
    let group = labels.group.map(|group| {
        let with_title = |text: &str| labels.title.as_ref().map(|_| text.to_owned());
        // ST 2067-8's codes for the primary programme, in its final complete mix.
        set(Class::SOUNDFIELD_LABEL, group, group_link)
            .with_some(&property::MCA_TITLE, labels.title.clone())
            .with_some(&property::MCA_TITLE_VERSION, with_title("Original"))
            .with_some(&property::MCA_AUDIO_CONTENT_KIND, with_title("PRM"))
            .with_some(&property::MCA_AUDIO_ELEMENT_KIND, with_title("FCMP"))
    });
    let channels = (1u32..).zip(&labels.channels).filter_map(|(number, &label)| {
        // Cinema's channels for the hard of hearing and the blind go to headsets, outside the soundfield.
        let is_in_group = labels.group.is_some() && !matches!(label?.symbol, "chHI" | "chVIN");
        let channel = set(Class::CHANNEL_LABEL, label?, identity.id_of(&format!("channel {number}")));
        let channel = channel.with(&property::MCA_CHANNEL_ID, number);
        Some(channel.with_some(&property::SOUNDFIELD_GROUP_LINK_ID, is_in_group.then_some(group_link)))
    });
    group.into_iter().chain(channels).collect()
}

/// The samples at `sample_rate` that precede edit unit `unit`. At 29.97 frames a second, rounding to the
/// nearest gives the series 1602, 1601, 1602, 1601, 1602 of SMPTE ST 299.
pub(crate) fn samples_before(unit: u64, sample_rate: u32, edit_rate: Rational) -> u64 {
    let (ticks, num) =
        (u128::from(unit) * u128::from(sample_rate) * u128::from(edit_rate.den), edit_rate.num);
    ((ticks + u128::from(num / 2)) / u128::from(num.max(1))).try_into().unwrap_or(u64::MAX)
}
