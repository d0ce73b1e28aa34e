//! A file's boxes as the description that a writer would make them from.

use std::io::{Read, Seek};

use super::{
    Movie,
    entry::{Entry, VideoEntry},
    error::{Error, Result},
    read_at,
    sound::{Pcm, SoundEntry},
    track::Track,
};
use crate::picture::{
    self, AudioTrack, ChromaSiting, Colour, ColourModel, Description, Format, LightLevel, MasteringDisplay,
    Rational, Timecode, VideoTrack,
};

impl Movie {
    /// What the file records of its first picture track and its PCM sound tracks.
    ///
    /// `coded` is the format of the codestreams. It stands for what the boxes do not state, so the
    /// result has another format only where they contradict it. The frame rate is that of the first
    /// frame, and a tag that is absent has the value of [`Description::new`].
    pub fn description(&self, file: &mut (impl Read + Seek), coded: Format) -> Result<Description> {
        let (track, entry) = self.video().ok_or(Error::NoPicture)?;
        let ticks = track.samples().next().map_or(1, |sample| sample.duration.max(1));
        let rate = Rational::new(track.timescale, ticks).in_lowest_terms();
        let mut description = Description::new(entry.format(coded), rate);
        (description.catalogue, description.video.name) = (track.catalogue.clone(), track.name.clone());
        let video = &mut description.video;
        entry.describe(video);
        (video.timescale, video.matrix) = (track.timescale, track.matrix);
        video.pixel_aspect = track.pixel_aspect(entry).unwrap_or(video.pixel_aspect);
        for track in &self.tracks {
            match (&track.entry, track.samples().next()) {
                (Entry::Sound(sound), _) => description.audio.extend(audio_track(track, sound)),
                (Entry::Timecode(entry), Some(sample)) if video.timecode.is_none() => {
                    let frame = read_at(file, sample.offset, sample.size.min(4).into())?;
                    let frame = frame.first_chunk().map(|&bytes| u32::from_be_bytes(bytes));
                    video.timecode = frame.map(|frame| Timecode::new(frame, entry.drop_frame, entry.rate));
                }
                _ => {}
            }
        }
        Ok(description)
    }
}

impl VideoEntry {
    fn format(&self, coded: Format) -> Format {
        let Some((width, height, _, depth)) = self.image_header else { return coded };
        let model = match self.colour_space {
            Some(17) => ColourModel::Grey,
            Some(18) => ColourModel::YCbCr,
            _ if self.is_xyz() => ColourModel::Xyz,
            // Version 0.1.0 gave X'Y'Z' the code of sRGB, and marked it as unknown.
            Some(16) if !(self.colour_unknown && coded.model == ColourModel::Xyz) => ColourModel::Rgb,
            _ => coded.model,
        };
        // 255 stands for depths that differ, which a `Format` cannot have.
        let (depth, signed) = (u32::from(depth & 0x7F) + 1, depth & 0x80 != 0);
        Format { width, height, model, depth, signed, alpha: self.alpha, ..coded }
    }

    /// Sets the tags that this entry states.
    pub(crate) fn describe(&self, video: &mut VideoTrack) {
        if video.format.model != ColourModel::Xyz {
            video.colour = self.colour.unwrap_or(video.colour);
            video.icc_profile.clone_from(&self.icc);
        } else if let Some(colour) = self.colour.filter(|colour| colour.primaries != Colour::UNSPECIFIED) {
            video.colour = colour;
        }
        video.field_order = self.field_order();
        video.chroma_siting = self.chroma_offset.map(|(x, y)| ChromaSiting { x, y });
        video.mastering = self.mastering.map(|display| MasteringDisplay {
            chromaticities: display
                .chromaticities
                .map(|(x, y)| [x, y].map(|value| (value * 5e4).round() as u16)),
            max_luminance: (display.max_luminance * 1e4).round() as u32,
            min_luminance: (display.min_luminance * 1e4).round() as u32,
        });
        video.light_level = self
            .light_levels
            .map(|(max_content, max_frame_average)| LightLevel { max_content, max_frame_average });
        let frame = [video.format.width, video.format.height];
        video.clean_aperture = self.clean_aperture.filter(|aperture| aperture.crops(frame));
        video.premultiplied_alpha = self.premultiplied_alpha;
        (video.stereo, video.dpx_colour) = (self.stereo, self.dpx_colour);
    }
}

fn audio_track(track: &Track, entry: &SoundEntry) -> Option<AudioTrack> {
    let pcm = match entry.pcm? {
        Pcm { bits: 32, float: true, .. } => picture::Pcm::F32,
        Pcm { bits: 64, .. } => picture::Pcm::F64,
        Pcm { bits: 32, .. } => picture::Pcm::S32,
        Pcm { bits: 24, .. } => picture::Pcm::S24,
        Pcm { bits: 16, .. } => picture::Pcm::S16,
        _ => picture::Pcm::U8,
    };
    Some(AudioTrack {
        speakers: entry.speakers.clone(),
        language: track.language.clone(),
        name: track.name.clone(),
        enabled: track.enabled,
        alternate_group: track.alternate_group,
        ..AudioTrack::new(track.sound_rate(entry).round() as u32, entry.channels.try_into().ok()?, pcm)
    })
}
