//! Telling which channels form a mix, and what each is for. Nothing is guessed that could be wrong.

use std::collections::{BTreeMap, HashSet};

use super::channels::{ChannelMap, Mix, Origin, Role};
use crate::{
    picture::{AudioTrack, Speaker},
    pipeline::package::error::{PackageError, Result},
};

/// A track of the input or of a stem.
#[derive(Clone)]
pub(super) struct NamedTrack {
    /// For messages: `track 2`, or the stem's file name.
    pub name: String,
    /// The file name without its extension, if the track is all of a stem.
    pub file_stem: Option<String>,
    pub track: AudioTrack,
}

/// What is known of one channel.
#[derive(Clone, Copy)]
struct Channel {
    origin: Origin,
    role: Option<Role>,
    /// Whether it is Lt or Rt, which are a mix of their own.
    is_total: bool,
}

/// The mixes that the user states.
pub(super) fn stated(tracks: &[NamedTrack], ChannelMap(map): &ChannelMap) -> Result<Vec<Mix>> {
    let (found, stated) = (channels(tracks), map.iter().map(Vec::len).sum());
    if stated != found.len() {
        return Err(PackageError::ChannelCount { stated, found: found.len() });
    }
    let mut found = found.into_iter();
    let mixes = map
        .iter()
        .map(|roles| mix(tracks, roles.iter().zip(&mut found).map(|(&role, own)| Channel { role, ..own })));
    Ok(mixes.filter(|mix| !mix.channels.is_empty()).collect())
}

/// The mixes that the labels and file names show. If `only_one` can be kept, the others are given second.
pub(super) fn evident(tracks: &[NamedTrack], only_one: bool) -> Result<(Vec<Mix>, Vec<Mix>)> {
    let all = channels(tracks);
    let is_clear = |channels: &[Channel]| {
        let mut seen = HashSet::new();
        channels.iter().all(|channel| channel.role.is_some_and(|role| seen.insert(role)))
    };
    // Mono tracks belong together, and any other track is a mix in itself, unless all are needed to make one.
    let is_mono = |channel: &Channel| tracks[channel.origin.track].track.channels == 1;
    let is_one_mix = is_clear(&all)
        && all.iter().all(|channel| {
            !channel.is_total && (is_mono(channel) || tracks[channel.origin.track].track.enabled)
        });
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for channel in &all {
        let track = (!is_one_mix && !is_mono(channel)).then_some(channel.origin.track);
        groups.entry((track, channel.is_total)).or_default().push(*channel);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    let mut others = Vec::new();
    if only_one {
        let plays =
            |group: &Vec<Channel>| group.iter().any(|channel| tracks[channel.origin.track].track.enabled);
        let is_discrete = |group: &Vec<Channel>| !group[0].is_total;
        for is_better in [&is_discrete as &dyn Fn(&Vec<Channel>) -> bool, &plays] {
            if groups.iter().any(is_better) {
                others.extend(groups.extract_if(.., |group| !is_better(group)));
            }
        }
    }
    // A track that is off by default may still be the fuller mix, which a cinema should have.
    let is_fullest = others.iter().all(|other| groups.iter().all(|kept| kept.len() >= other.len()));
    if !groups.iter().all(|group| is_clear(group)) || only_one && groups.len() > 1 || !is_fullest {
        return Err(ambiguity(tracks, &all));
    }
    let mixes =
        |groups: Vec<Vec<Channel>>| groups.into_iter().map(|group| mix(tracks, group.into_iter())).collect();
    others.iter_mut().flatten().for_each(|channel| channel.role = channel.role.or(Some(Role::C)));
    Ok((mixes(groups), mixes(others)))
}

fn mix(tracks: &[NamedTrack], channels: impl Iterator<Item = Channel>) -> Mix {
    let channels: Vec<_> = channels.filter_map(|channel| Some((channel.role?, channel.origin))).collect();
    let language =
        channels.iter().find_map(|(_, origin)| tracks[origin.track].track.language_code()?.parse().ok());
    Mix { channels, language }
}

fn channels(tracks: &[NamedTrack]) -> Vec<Channel> {
    let mut all = Vec::new();
    for (index, NamedTrack { file_stem, track, .. }) in tracks.iter().enumerate() {
        // A mono file is labelled as the centre whatever it is for, so its name counts first.
        let ending = file_stem.as_deref().filter(|_| track.channels == 1).and_then(role_in_name);
        all.extend((0..usize::from(track.channels)).map(|channel| {
            let speaker = track.speakers.get(channel).copied();
            let (role, is_total) = match (ending, speaker, track.channels) {
                (Some((role, is_total)), ..) => (Some(role), is_total),
                (_, Some(speaker), _) => (
                    role_of(speaker, &track.speakers),
                    [Speaker::LEFT_TOTAL, Speaker::RIGHT_TOTAL].contains(&speaker),
                ),
                (_, _, 1) => (Some(Role::C), false),
                (_, _, 2) => (Some([Role::L, Role::R][channel]), false),
                _ => (None, false),
            };
            Channel { origin: Origin { track: index, channel }, role, is_total }
        }));
    }
    all
}

/// The role that ends a name such as `mix.Ls` or `mix left surround`, and whether it is Lt or Rt.
fn role_in_name(name: &str) -> Option<(Role, bool)> {
    let words: Vec<_> =
        name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let ending = |count: usize| words[words.len().saturating_sub(count)..].concat().to_lowercase();
    [ending(2), ending(1)]
        .into_iter()
        .find_map(|word| Some((Role::named(&word)?, word == "lt" || word == "rt")))
}

fn role_of(speaker: Speaker, track: &[Speaker]) -> Option<Role> {
    Some(match speaker.0 {
        1 | 38 => Role::L,
        2 | 39 => Role::R,
        3 | 42 => Role::C,
        4 => Role::Lfe,
        // WAV's back pair are the surrounds of 5.1, and in 7.1 lie behind those at the sides.
        5 if track.contains(&Speaker(10)) => Role::Lrs,
        6 if track.contains(&Speaker(11)) => Role::Rrs,
        5 | 10 => Role::Ls,
        6 | 11 => Role::Rs,
        33 => Role::Lrs,
        34 => Role::Rrs,
        40 => Role::Hi,
        41 => Role::Vi,
        _ => return None,
    })
}

fn ambiguity(tracks: &[NamedTrack], all: &[Channel]) -> PackageError {
    let labels = all.chunk_by(|a, b| a.origin.track == b.origin.track).map(|own| {
        let roles: Vec<_> = own.iter().map(|channel| channel.role.map_or("?", Role::name)).collect();
        format!("{} in {}", roles.join(","), tracks[own[0].origin.track].name)
    });
    // Labels that do not contradict each other are the best start, and otherwise the usual order is.
    let (mut seen, known) = (HashSet::new(), Vec::from_iter(all.iter().filter_map(|channel| channel.role)));
    let example: Vec<_> = if !known.is_empty() && known.iter().all(|role| seen.insert(role)) {
        all.iter().map(|channel| channel.role.map_or("-", Role::name)).collect()
    } else {
        let usual = ["L", "R", "C", "LFE", "Ls", "Rs"].into_iter().take(if all.len() < 6 { 2 } else { 6 });
        usual.chain(std::iter::repeat("-")).take(all.len()).collect()
    };
    PackageError::AmbiguousSound { found: Vec::from_iter(labels).join("; "), example: example.join(",") }
}
