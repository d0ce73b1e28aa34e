//! Any bytes after the key with which MXF begins: an error, or a movie that can be read and described.
#![no_main]

use std::io::Cursor;

use mj2enc::{ColourModel, Format, check::info::Info, container::read::Movie};

const HEADER_KEY: &[u8] = b"\x06\x0E\x2B\x34\x02\x05\x01\x01\x0D\x01\x02\x01\x01\x02";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let bytes = [HEADER_KEY, bytes.get(HEADER_KEY.len()..).unwrap_or_default()].concat();
    let (mut file, len) = (Cursor::new(&bytes), bytes.len() as u64);
    let Ok(movie) = Movie::read(&mut file) else { return };
    for track in &movie.tracks {
        let inside = track.samples().filter(|sample| sample.offset + u64::from(sample.size) <= len);
        assert_eq!(inside.count() as u64, track.sample_count());
    }
    let described = movie.description(&mut file, Format::new(16, 8, ColourModel::Rgb, 8));
    assert_eq!(described.is_ok(), movie.video().is_some());
    let info = Info::new(&movie, &mut file).expect("every sample lies within the file");
    assert!(!info.to_string().contains(|c: char| c.is_control() && c != '\n'), "a file steers the terminal");
});
