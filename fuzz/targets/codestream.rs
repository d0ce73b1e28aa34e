//! Any bytes as a sample or a codestream: an error, or headers and code-blocks that lie within the bytes.
#![no_main]

use mj2enc::{
    codestream::{Codestream, Extent, PacketReader},
    container::read::Codestreams,
};

libfuzzer_sys::fuzz_target!(|sample: &[u8]| {
    let mut reader = PacketReader::default();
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
        // The second reading finds the tiles already divided.
        for extent in [Extent::ALL, Extent { reduce: 1, layers: 1 }] {
            for tile in reader.read(&codestream, bytes, extent).unwrap_or_default() {
                for (index, block) in tile.geometry.blocks.iter().enumerate() {
                    let band = &tile.geometry.bands[block.band as usize];
                    assert!(band.area.x.contains(&block.area.x.start) && block.area.y.end <= band.area.y.end);
                    assert!(tile.chunks(index).all(|chunk| chunk.bytes.end < codestream.len));
                    assert_eq!(
                        tile.chunks(index).map(|chunk| chunk.passes).sum::<u16>(),
                        tile.blocks[index].passes
                    );
                    std::hint::black_box((tile.parameters.planes(band), tile.parameters.step_size(band)));
                }
            }
        }
    }
});
