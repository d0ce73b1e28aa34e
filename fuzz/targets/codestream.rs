//! Any bytes as a sample or a codestream: an error, or headers that lie within the bytes.
#![no_main]

use mj2enc::{check::header::Codestream, container::read::Codestreams};

libfuzzer_sys::fuzz_target!(|sample: &[u8]| {
    for bytes in Codestreams::find(sample).unwrap_or_default().fields {
        let Ok(codestream) = Codestream::parse(bytes) else { continue };
        assert!(bytes[..codestream.len].ends_with(&[0xFF, 0xD9]));
        assert!(codestream.size.width() > 0 && codestream.size.tiles() > 0);
        for part in &codestream.tile_parts {
            assert!(part.range.start < part.data_start && part.data_start <= part.range.end);
        }
        assert!(
            codestream.headers().flat_map(|header| &header.segments).all(|(_, at)| at.end < codestream.len)
        );
        let bound = codestream.main.capabilities.as_ref().and_then(|cap| cap.ht_magnitude_bound());
        std::hint::black_box((codestream.check_lengths().is_ok(), codestream.size.profile(), bound));
    }
});
