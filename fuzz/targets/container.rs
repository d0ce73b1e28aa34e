//! Any bytes as a movie, a still, joined codestreams or a WAV file: an error or a sound index.
#![no_main]

use std::io::Cursor;

use mj2enc::{
    check::info::Info,
    container::read::{Movie, wav},
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut file, len) = (Cursor::new(bytes), bytes.len() as u64);
    if let Ok((_, samples)) = wav::read(&mut file, 0, len) {
        assert!(samples.offset + samples.bytes() <= len);
    }
    let Ok(movie) = Movie::read(&mut file) else { return };
    for track in &movie.tracks {
        let inside = track.samples().filter(|sample| sample.offset + u64::from(sample.size) <= len);
        assert_eq!(inside.count() as u64, track.sample_count());
    }
    let info = Info::new(&movie, &mut file).expect("every sample lies within the file");
    assert!(!info.to_string().contains(|c: char| c.is_control() && c != '\n'), "a file steers the terminal");
});
