//! From finished track files to a package: its name, markers and playlist.

use std::ops::Range;

use super::{
    error::Result,
    job::PackageJob,
    labels::{ContentKind, IsdcfName, Marker},
    note::PackageNote,
    sound::{SAMPLE_RATE, channels::Mix},
};
use crate::{
    container::package::{
        Standard,
        write::{
            dcp::{self, Reel},
            destination::Destination,
            imf,
            lists::TrackAsset,
        },
    },
    convert::fit::Fit,
    picture::{Size, VideoTrack},
};

/// Each list is in the order of the reels. An IMF package has one reel, and a sound file for each mix.
pub(super) struct TrackFiles {
    pub ranges: Vec<Range<u64>>,
    pub pictures: Vec<TrackAsset>,
    pub sound: Vec<TrackAsset>,
    pub subtitles: Vec<TrackAsset>,
}

pub(super) struct Assembly<'a> {
    pub job: &'a PackageJob,
    pub kind: ContentKind,
    pub video: &'a VideoTrack,
    pub active_area: Size,
    pub mixes: &'a [Mix],
    pub subtitle_language: Option<&'a str>,
}

impl Assembly<'_> {
    /// Puts the package in place, and gives its name and its size in bytes.
    pub fn finish(
        &self,
        destination: Destination,
        files: TrackFiles,
        notes: &mut Vec<PackageNote>,
    ) -> Result<(String, u64)> {
        let (Self { job, video, .. }, issue) = (self, &destination.issue);
        let all = files.pictures.iter().chain(&files.sound).chain(&files.subtitles);
        let assets = all.map(|file| file.asset.clone()).collect();
        let (title, kind) = (&*job.title, self.kind.name());
        let (name, playlist) = if job.standard == Standard::Imf {
            let (picture, sound) = (&files.pictures[0], &files.sound);
            let composition =
                imf::Composition { title, kind, video, picture, sound, sample_rate: SAMPLE_RATE };
            (title.into(), composition.playlist(issue))
        } else {
            let (name, territory) =
                (self.isdcf_name(&issue.time), job.cinema.territory.as_deref().map(str::to_uppercase));
            let composition = dcp::Composition {
                name: &name,
                title,
                kind,
                territory: territory.as_deref(),
                rate: video.frame_rate,
                stored_area: video.format.size(),
                active_area: self.active_area,
                sound_configuration: self.mixes[0].cinema_configuration(),
                sound_language: self.mixes[0].language(),
                subtitle_language: self.subtitle_language,
                reels: &self.reels(files, notes),
            };
            (name.clone(), composition.playlist(issue))
        };
        let bytes = destination.finish(&name, playlist, assets)?;
        Ok((name, bytes))
    }

    fn isdcf_name(&self, time: &str) -> String {
        let (cinema, size) = (&self.job.cinema, self.video.format.size());
        let name = IsdcfName {
            title: &self.job.title,
            kind: self.kind,
            rate: self.video.frame_rate.num,
            is_scope: [Fit::Scope.size(), Fit::Scope4k.size()].contains(&size),
            is_4k: size.width > Fit::Scope.size().width,
            sound_language: self.mixes[0].language(),
            subtitle_language: self.subtitle_language,
            territory: cinema.territory.as_deref(),
            sound: &self.mixes[0].isdcf_code(),
            studio: cinema.studio.as_deref(),
            date: time.split('T').next().unwrap_or(time),
            facility: cinema.facility.as_deref(),
        };
        name.to_string()
    }

    fn reels(&self, files: TrackFiles, notes: &mut Vec<PackageNote>) -> Vec<Reel> {
        let last = files.ranges.last().map_or(0, |range| range.end - 1);
        // RDD 52 puts the first frame of the composition at 1.
        let mut markers = vec![Marker { label: "FFOC", frame: 1 }];
        markers.extend(&self.job.cinema.markers);
        for label in ["FFEC", "FFMC"] {
            if self.kind == ContentKind::FEATURE && markers.iter().all(|marker| marker.label != label) {
                markers.push(Marker { label, frame: last });
                notes.push(PackageNote::MarkerAtEnd(label));
            }
        }
        markers.push(Marker { label: "LFOC", frame: last });
        markers.sort_by_key(|marker| marker.frame);
        let mut subtitles = files.subtitles.into_iter();
        let reel = |((range, picture), sound): ((Range<u64>, _), _)| {
            let within = markers.iter().filter(|marker| range.contains(&marker.frame));
            let markers = within.map(|marker| (marker.label, marker.frame - range.start)).collect();
            Reel { markers, picture, sound, subtitles: subtitles.next() }
        };
        files.ranges.into_iter().zip(files.pictures).zip(files.sound).map(reel).collect()
    }
}
