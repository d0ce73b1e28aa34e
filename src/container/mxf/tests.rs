//! Track files, which only packages lead to from outside the library.

use std::{fs, path::Path};

use bytes::Bytes;
use sha1::{Digest, Sha1};
use uuid::Uuid;

use super::*;
use crate::{
    container::{
        package::Clip,
        read::{Movie, read_at},
    },
    picture::{AudioTrack, ColourModel, Description, Format, Pcm, Rational},
};

const RATE: Rational = Rational::new(24, 1);

fn identity(standard: Standard) -> Identity {
    Identity { standard, id: Uuid::from_u128(7), created: [2027, 1, 4, 12, 0, 0] }
}

/// A codestream of `len` bytes for 16x8 RGB, whose packets are all the byte `fill`.
fn codestream(len: usize, fill: u8) -> Bytes {
    let size = [16u32, 8, 0, 0, 16, 8, 0, 0].map(u32::to_be_bytes).concat();
    let coding = b"\xFF\x52\0\x0C\0\0\0\x01\0\0\x04\x04\0\x01\xFF\x5C\0\x04\x40\x60";
    let main =
        [b"\xFF\x4F\xFF\x51\0\x2F\0\0", &size[..], b"\0\x03\x0B\x01\x01\x0B\x01\x01\x0B\x01\x01", coding]
            .concat();
    let part = ((len - main.len() - 2) as u32).to_be_bytes();
    let mut bytes = [&main[..], b"\xFF\x90\0\x0A\0\0", &part, b"\0\x01\xFF\x93"].concat();
    bytes.resize(len - 2, fill);
    [&bytes[..], b"\xFF\xD9"].concat().into()
}

fn pictures(path: &Path, standard: Standard, frames: u64, forecast: Forecast) -> Finished {
    let video = Description::new(Format::new(16, 8, ColourModel::Rgb, 12), RATE).video;
    let descriptor = picture_descriptor(standard, &video, &codestream(1000, 0)).unwrap();
    let mut file = TrackFile::create(path, &identity(standard), descriptor, forecast).unwrap();
    (0..frames).for_each(|frame| file.write(codestream(1000, frame as u8 & 0x7F)).unwrap());
    file.finish().unwrap()
}

fn sound(path: &Path, standard: Standard, data: &[u8], units: u64) -> Finished {
    let channels = ["chL", "chR"].map(McaLabel::of).into();
    let (language, title) = (Some("de-CH".into()), Some("Größe".into()));
    let labels = Labels { group: McaLabel::of("sgST"), channels, language, title };
    let descriptor =
        sound_descriptor(&identity(standard), &AudioTrack::new(48000, 2, Pcm::S24), RATE, &labels);
    let forecast = Forecast { units, frame_bytes: None };
    let mut file = TrackFile::create(path, &identity(standard), descriptor, forecast).unwrap();
    data.chunks(6 * 777).for_each(|chunk| file.write(chunk.to_vec().into()).unwrap());
    file.finish().unwrap()
}

/// Holds a file to what its writer reported, and gives its essence.
fn essence(path: &Path, finished: &Finished) -> Vec<u8> {
    let bytes = fs::read(path).unwrap();
    assert_eq!((finished.size, finished.sha1), (bytes.len() as u64, Sha1::digest(&bytes).into()));
    let mxf = Mxf::read(&mut std::io::Cursor::new(&bytes)).unwrap();
    assert_eq!((mxf.id, &mxf.flaws[..]), (Uuid::from_u128(7), &[][..]));
    let track = &mxf.tracks[0];
    assert_eq!(track.duration, Some(finished.duration));
    assert_eq!(track.descriptor.reg_xml(), finished.descriptor.reg_xml());
    track
        .elements
        .iter()
        .flat_map(|value| &bytes[value.start as usize..value.end as usize])
        .copied()
        .collect()
}

#[test]
fn a_forecast_changes_nothing_but_the_fill() {
    for standard in [Standard::Dcp, Standard::Imf] {
        let folder = tempfile::tempdir().unwrap();
        let expected = Vec::from_iter((0..500).flat_map(|frame| codestream(1000, frame as u8 & 0x7F)));
        let forecasts =
            [(500, None), (499, Some(1000)), (500, Some(900)), (500, Some(2000)), (500, Some(1010))];
        let sizes = forecasts.map(|(units, frame_bytes)| {
            let path = folder.path().join(format!("{units}-{frame_bytes:?}.mxf"));
            let finished = pictures(&path, standard, 500, Forecast { units, frame_bytes });
            assert!(essence(&path, &finished) == expected);
            finished.size
        });
        // Only the last forecast is near enough to be made true.
        assert_eq!(sizes.map(|size| size - sizes[0]), [0, 0, 0, 0, 500 * 15 + 20]);
    }
}

#[test]
fn sound_is_the_same_whether_its_length_was_foreseen_or_not() {
    let data = Vec::from_iter((0..6 * 2000 * 5).map(|at| (at % 251) as u8));
    for (standard, units) in [(Standard::Dcp, 5), (Standard::Imf, 10000)] {
        let folder = tempfile::tempdir().unwrap();
        let hashes = [units, units + 1].map(|units| {
            let path = folder.path().join(format!("{units}.mxf"));
            let finished = sound(&path, standard, &data, units);
            assert!(essence(&path, &finished) == data);
            finished.sha1
        });
        assert_eq!(hashes[0], hashes[1]);
    }
}

#[test]
fn timed_text_is_apart_from_its_fonts() {
    let folder = tempfile::tempdir().unwrap();
    let (path, xml) = (folder.path().join("text.mxf"), Bytes::from("<SubtitleReel/>"));
    let text = TimedText {
        edit_rate: RATE,
        duration: 48,
        resource_id: Uuid::from_u128(8),
        namespace: "http://www.smpte-ra.org/schemas/428-7/2010/DCST".into(),
        xml: xml.clone(),
        fonts: vec![(Uuid::from_u128(9), "a font".into())],
    };
    assert_eq!(essence(&path, &write_timed_text(&path, &identity(Standard::Dcp), &text).unwrap()), xml);
}

#[test]
fn clips_play_from_their_entry_points() {
    let folder = tempfile::tempdir().unwrap();
    let [picture, audio] = ["picture.mxf", "sound.mxf"].map(|name| folder.path().join(name));
    let data = Vec::from_iter((0..6 * 2000 * 5).map(|at| (at % 251) as u8));
    pictures(&picture, Standard::Dcp, 5, Forecast::default());
    sound(&audio, Standard::Imf, &data, 10000);
    let clip = |path: &Path, entry_point, duration| Clip {
        path: path.into(),
        entry_point,
        duration,
        edit_rate: RATE,
    };
    let lists = [&picture, &audio].map(|path| vec![clip(path, 3, None), clip(path, 1, Some(1))]);
    let (movie, mut store) = Movie::open_clips(&lists).unwrap();
    let played = Vec::from_iter(movie.tracks.iter().map(|track| {
        Vec::from_iter(
            track.runs.iter().flat_map(|run| read_at(&mut store, run.offset, run.bytes()).unwrap()),
        )
    }));
    assert!(played[0] == [3, 4, 1].map(|frame| codestream(1000, frame)).concat());
    assert!(played[1] == [&data[36000..], &data[12000..24000]].concat());
    assert_eq!(movie.tracks[1].language.as_deref(), Some("deu"));
    let error = Movie::open_clips(&[vec![clip(&picture, 3, Some(3))]]).unwrap_err();
    assert!(error.to_string().contains("has only 5"), "{error}");
}
