//! Reading a composition playlist: SMPTE ST 429-7 or Interop for cinema, and ST 2067-3 for IMF.

use std::{collections::HashMap, fmt};

use uuid::Uuid;

use super::{
    error::{Error, Result},
    xml::Element,
};
use crate::picture::{LightLevel, Rational};

/// A short playlist can repeat a resource any number of times, and readers keep a record for each
/// resource and each frame. These bound that: the frames are a day's at 120 a second.
const MOST_RESOURCES: u64 = 100_000;
const MOST_FRAMES: u64 = 24 * 3600 * 120;
const MOST_TRACKS: usize = 256;

/// The kinds of package.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Standard {
    /// A Digital Cinema Package.
    Dcp,
    /// A package of the Interoperable Master Format.
    Imf,
}

impl fmt::Display for Standard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Self::Dcp { "DCP" } else { "IMF package" })
    }
}

/// What a track holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TrackKind {
    /// The main picture.
    Picture,
    /// PCM sound.
    Sound,
    /// Subtitles or captions.
    Text,
    /// Anything else that has track files, such as immersive sound.
    Other,
}

/// A stretch of a track file. Its positions count edit units: frames, or in IMF sound samples.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Resource {
    /// The asset that is the track file.
    pub asset: Uuid,
    /// The reel or segment, from 0.
    pub reel: usize,
    /// Edit units in a second.
    pub edit_rate: Rational,
    /// The length of the whole track file.
    pub intrinsic_duration: u64,
    /// The first unit that plays.
    pub entry_point: u64,
    /// How many play.
    pub duration: u64,
    /// The file's SHA-1 in base64, if the playlist repeats it.
    pub hash: Option<String>,
    /// In IMF, the playlist's copy of the file's descriptor.
    pub descriptor: Option<Uuid>,
}

/// Resources that play one after another.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Track {
    /// What they hold.
    pub kind: TrackKind,
    /// In playing order, with repeats written out.
    pub resources: Vec<Resource>,
}

/// What plays, and in which order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Playlist {
    /// Which kind of package it is for.
    pub standard: Standard,
    /// In a DCP this is usually the ISDCF name.
    pub title: String,
    /// The number of reels or segments.
    pub reels: usize,
    /// In the playlist's order.
    pub tracks: Vec<Track>,
    /// IMF keeps MaxCLL and MaxFALL here, and not in the track file.
    pub light_level: Option<LightLevel>,
    /// The whole numbers in each of IMF's descriptors, by the names of their properties.
    pub descriptors: HashMap<Uuid, Vec<(String, u64)>>,
}

impl Playlist {
    /// Reads the XML of a playlist, and refuses one that is encrypted or stereoscopic.
    pub fn parse(xml: &[u8]) -> Result<Self> {
        let root = Element::parse(xml, "CompositionPlaylist")?;
        let (standard, reels, title, list) = match root.child("SegmentList") {
            Some(segments) => (Standard::Imf, segments, "ContentTitle", "SequenceList"),
            None => (Standard::Dcp, root.required("ReelList")?, "ContentTitleText", "AssetList"),
        };
        let mut tracks = Tracks::default();
        for (reel, element) in reels.children.iter().enumerate() {
            for sequence in element.list(list) {
                match standard {
                    Standard::Dcp => tracks.add_asset(sequence, reel)?,
                    Standard::Imf => tracks.add_sequence(sequence, reel, root.required("EditRate")?)?,
                }
            }
        }
        let level = |name| root.child("ExtensionProperties")?.child(name)?.value().ok();
        let descriptor = |entry: &Element| {
            let properties = entry.children.iter().flat_map(|set| &set.children);
            let numbers = properties.filter_map(|item| Some((item.name.clone(), item.value().ok()?)));
            Ok((entry.id()?, numbers.collect()))
        };
        Ok(Self {
            standard,
            title: root.required(title)?.text.clone(),
            reels: reels.children.len(),
            tracks: tracks.list.into_iter().map(|(_, track)| track).collect(),
            light_level: level("MaxCLL")
                .zip(level("MaxFALL"))
                .map(|(max_content, max_frame_average)| LightLevel { max_content, max_frame_average }),
            descriptors: root.list("EssenceDescriptorList").iter().map(descriptor).collect::<Result<_>>()?,
        })
    }

    /// The tracks of one kind.
    pub fn tracks_of(&self, kind: TrackKind) -> impl Iterator<Item = &Track> {
        self.tracks.iter().filter(move |track| track.kind == kind)
    }

    /// The main picture.
    pub fn picture(&self) -> Result<&Track> {
        self.tracks_of(TrackKind::Picture).next().ok_or(Error::NoPicture)
    }

    /// Fails unless each sound track is as long as the picture in each of the first `reels`.
    pub fn check_durations(&self, reels: usize) -> Result<()> {
        /// Less than a sample at 96 kHz.
        const SLACK: f64 = 1e-5;
        let seconds = |track: &Track| {
            let mut seconds = vec![0.0; self.reels];
            for resource in &track.resources {
                seconds[resource.reel] += resource.duration as f64 / resource.edit_rate.as_f64();
            }
            seconds.into_iter().take(reels)
        };
        for track in self.tracks_of(TrackKind::Sound) {
            for (index, (picture, sound)) in seconds(self.picture()?).zip(seconds(track)).enumerate() {
                if (picture - sound).abs() > SLACK {
                    return Err(Error::UnequalDurations { reel: index + 1, picture, sound });
                }
            }
        }
        Ok(())
    }
}

/// The tracks so far, each after what identifies it in every reel.
#[derive(Default)]
struct Tracks {
    list: Vec<(String, Track)>,
    resources: u64,
    frames: u64,
}

impl Tracks {
    /// An asset of a DCP's reel.
    fn add_asset(&mut self, asset: &Element, reel: usize) -> Result<()> {
        let kind = match &*asset.name {
            "MainMarkers" | "CompositionMetadataAsset" => return Ok(()),
            "MainStereoscopicPicture" => return Err(Error::Stereoscopic),
            "MainPicture" => TrackKind::Picture,
            "MainSound" => TrackKind::Sound,
            name if name.contains("Subtitle") || name.contains("Caption") => TrackKind::Text,
            _ => TrackKind::Other,
        };
        let resource = resource(asset, asset.id()?, reel, asset.required("EditRate")?, "Duration")?;
        self.add(&asset.name, kind, resource, 1)
    }

    /// A sequence of an IMF segment.
    fn add_sequence(&mut self, sequence: &Element, reel: usize, usual_rate: &Element) -> Result<()> {
        let kind = match &*sequence.name {
            "MarkerSequence" => return Ok(()),
            "MainImageSequence" => TrackKind::Picture,
            "MainAudioSequence" => TrackKind::Sound,
            name if name.contains("Subtitles") || name.contains("Captions") => TrackKind::Text,
            _ => TrackKind::Other,
        };
        for element in sequence.list("ResourceList") {
            if element.child("LeftEye").is_some() {
                return Err(Error::Stereoscopic);
            }
            let (asset, rate) = (element.required("TrackFileId")?.value()?, element.child("EditRate"));
            let resource = resource(element, asset, reel, rate.unwrap_or(usual_rate), "SourceDuration")?;
            let repeats = element.optional("RepeatCount")?.unwrap_or(1);
            self.add(&sequence.required("TrackId")?.value::<Uuid>()?.to_string(), kind, resource, repeats)?;
        }
        Ok(())
    }

    fn add(&mut self, key: &str, kind: TrackKind, resource: Resource, repeats: u64) -> Result<()> {
        let index = self.list.iter().position(|(known, track)| known == key && track.kind == kind);
        let index = index.unwrap_or_else(|| {
            self.list.push((key.into(), Track { kind, resources: Vec::new() }));
            self.list.len() - 1
        });
        self.resources = self.resources.saturating_add(repeats);
        if kind == TrackKind::Picture {
            self.frames = self.frames.saturating_add(resource.duration.saturating_mul(repeats));
        }
        for (count, limit, what) in [
            (self.list.len() as u64, MOST_TRACKS as u64, "tracks"),
            (self.resources, MOST_RESOURCES, "resources"),
            (self.frames, MOST_FRAMES, "frames"),
        ] {
            if count > limit {
                return Err(Error::TooLarge { what, limit });
            }
        }
        self.list[index].1.resources.extend(std::iter::repeat_n(resource, repeats as usize));
        Ok(())
    }
}

/// `duration` is the standard's name for the element that says how much plays.
fn resource(element: &Element, asset: Uuid, reel: usize, rate: &Element, duration: &str) -> Result<Resource> {
    /// A digest in base64 is far shorter, and each repeat has a copy.
    const LONGEST_HASH: usize = 128;
    if element.child("KeyId").is_some() {
        return Err(Error::Encrypted);
    }
    let terms: Vec<_> = rate.text.split_whitespace().map(str::parse).collect();
    let [Ok(num @ 1..), Ok(den @ 1..)] = terms[..] else { return Err(rate.bad_value()) };
    let length: u64 = element.required("IntrinsicDuration")?.value()?;
    let start = element.optional("EntryPoint")?.unwrap_or(0);
    let duration = element.optional(duration)?.unwrap_or(length.saturating_sub(start));
    if start.checked_add(duration).is_none_or(|end| end > length) {
        return Err(Error::PastEnd {
            id: asset.to_string(),
            start,
            end: start.saturating_add(duration),
            length,
        });
    }
    Ok(Resource {
        asset,
        reel,
        edit_rate: Rational::new(num, den),
        intrinsic_duration: length,
        entry_point: start,
        duration,
        hash: element
            .child("Hash")
            .map(|hash| hash.text.split_whitespace().flat_map(str::chars).take(LONGEST_HASH).collect()),
        descriptor: element.optional("SourceEncoding")?,
    })
}
