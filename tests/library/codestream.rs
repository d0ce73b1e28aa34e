//! The model of a codestream, written and read.

use libtest_mimic::Trial;
use mj2enc::{
    Coder, ColourModel, Config, Error, Format, Profile, Progression, Rate, Settings, Size, Subsampling,
    check::{Pattern, openjpeg},
    codestream::{self, Codestream, Extent, Marker, PacketReader, Rsiz, TileContents},
    error::Invalid,
};

use crate::{
    cases::{config, encode_picture, ycbcr},
    peers::opj_compress,
};

pub fn trials() -> Vec<Trial> {
    trials![
        openjpegs_packets_have_the_lengths_in_plt["opj_compress"],
        styles_end_segments_where_the_standard_says["opj_compress"],
        each_tile_has_its_own_parameters["opj_compress"],
        our_packets_have_the_lengths_in_plt,
        reading_stops_at_a_layer_or_a_resolution,
        damage_gives_an_error_or_chunks_within_the_bytes,
        a_huge_claim_is_refused_before_memory_is_taken,
        signed_samples_are_recorded_and_never_converted,
    ]
}

fn theirs(format: Format, options: &str) -> Vec<u8> {
    opj_compress(&Pattern::Natural.samples(&format, 1, 0), &format, &format!("-PLT {options}"))
}

fn ours(format: Format, settings: Settings) -> Vec<u8> {
    let picture = Pattern::Natural.samples(&format, 1, 0);
    encode_picture(format, Settings { plt: true, ..settings }, &picture).data.into()
}

fn rgb() -> Format {
    Format::new(75, 53, ColourModel::Rgb, 8)
}

fn layered(progression: Progression) -> Settings {
    Settings {
        layers: vec![Rate::Bytes(2500), Rate::Bytes(4500)],
        progression: Some(progression),
        levels: Some(2),
        block: Some(Size::square(8)),
        precincts: vec![Size::square(32)],
        tile: Some(Size::square(48)),
        ..Settings::default()
    }
}

fn read(bytes: &[u8], extent: Extent) -> codestream::Result<Vec<TileContents>> {
    Ok(PacketReader::default().read(&Codestream::parse(bytes)?, bytes, extent)?.to_vec())
}

/// Holds a lossless codestream to what its writer listed in PLT, and to what lossless coding implies.
fn assert_read_whole(reader: &mut PacketReader, bytes: &[u8], name: &str) {
    let codestream = Codestream::parse(bytes).unwrap();
    codestream.check_lengths().unwrap();
    let tiles =
        reader.read(&codestream, bytes, Extent::ALL).unwrap_or_else(|error| panic!("{name}: {error}"));
    for (index, tile) in (0..).zip(tiles) {
        let parts = codestream.tile_parts.iter().filter(|part| part.tile == index);
        let listed = parts.flat_map(|part| &part.header.packet_lengths).map(|&length| length as usize);
        assert_eq!(tile.packet_lengths, listed.collect::<Vec<_>>(), "{name}");
        // Blocks cover the tile once, and have every pass of every plane that is not zero.
        let samples = |area: &codestream::Area| area.x.len() * area.y.len();
        let in_blocks: usize = tile.geometry.blocks.iter().map(|block| samples(&block.area)).sum();
        assert_eq!(in_blocks, tile.geometry.areas.iter().map(samples).sum::<usize>(), "{name}");
        for (block, held) in tile.geometry.blocks.iter().zip(&tile.blocks).filter(|(_, held)| held.passes > 0)
        {
            let planes = tile.parameters.planes(&tile.geometry.bands[block.band as usize]);
            assert_eq!(u32::from(held.passes), 3 * (planes - u32::from(held.zero_planes)) - 2, "{name}");
        }
    }
}

fn openjpegs_packets_have_the_lengths_in_plt() {
    // One reader takes them all, so what it keeps from one codestream must not spoil the next.
    let reader = &mut PacketReader::default();
    for order in ["LRCP", "RLCP", "RPCL", "PCRL", "CPRL"] {
        for (format, options) in [
            (Format { depth: 16, ..rgb() }, "-d 13,7 -T 5,3 -t 41,30"),
            (ycbcr(76, 54, 16, Subsampling::YUV420), "-t 50,38 -SOP -EPH"),
        ] {
            let options = format!("-p {order} -n 3 -r 20,5,1 -b 16,8 -c [32,32],[16,16] {options}");
            assert_read_whole(reader, &theirs(format, &options), &options);
        }
    }
    for options in [
        "-n 1",
        "-n 3 -t 41,30 -p RPCL -TP R",
        "-n 4 -r 9,1 -c [32,32] -POC T1=0,0,2,2,3,CPRL/T1=2,0,2,4,3,RLCP",
        "-n 3 -r 20,9,4,1 -M 1",
        "-n 3 -r 20,9,4,1 -M 4",
        "-n 3 -r 20,9,4,1 -M 63",
    ] {
        assert_read_whole(reader, &theirs(rgb(), options), options);
    }
}

fn styles_end_segments_where_the_standard_says() {
    let bypass: Vec<u16> = [10].into_iter().chain([2, 1].repeat(9)).collect();
    for (style, expected) in [(0, vec![]), (1, bypass), (4, vec![1; 40])] {
        let tile =
            read(&theirs(rgb(), &format!("-n 2 -r 30,9,4,1 -M {style}")), Extent::ALL).unwrap().remove(0);
        let mut segments = Vec::new();
        for chunk in tile.chunks(0) {
            segments.extend(chunk.starts_segment.then_some(0));
            *segments.last_mut().unwrap() += chunk.passes;
        }
        assert!(tile.blocks[0].passes > 13 && tile.chunks(0).count() > 1);
        match style {
            0 => assert_eq!(segments, [tile.blocks[0].passes]),
            _ => assert_eq!(segments, expected[..segments.len()]),
        }
    }
}

/// The second tile comes from another codestream, whose COD and QCD move into that tile's header.
fn each_tile_has_its_own_parameters() {
    let [first, second] =
        ["-n 2", "-n 4 -b 8,8 -p RPCL -r 9,1"].map(|own| theirs(rgb(), &format!("-t 40,53 {own}")));
    let [kept, moved] = [&first, &second].map(|bytes| Codestream::parse(bytes).unwrap());
    let segments =
        moved.main.segments.iter().filter(|(marker, _)| [Marker::COD, Marker::QCD].contains(marker));
    let own: Vec<u8> = segments.flat_map(|(_, at)| &second[at.start - 4..at.end]).copied().collect();
    let mut part = second[moved.tile_parts[1].range.clone()].to_vec();
    part.splice(12..12, own);
    let length = part.len() as u32;
    part[6..10].copy_from_slice(&length.to_be_bytes());
    let mixed = [&first[..kept.tile_parts[0].range.end], &part, &Marker::EOC.bytes()].concat();
    assert!(openjpeg::decode(&mixed).unwrap().samples == Pattern::Natural.samples(&rgb(), 1, 0));
    assert_read_whole(&mut PacketReader::default(), &mixed, "mixed");
}

fn our_packets_have_the_lengths_in_plt() {
    let reader = &mut PacketReader::default();
    for progression in [Progression::Lrcp, Progression::Rpcl, Progression::Pcrl] {
        let settings = Settings { sop: true, eph: true, ..layered(progression) };
        assert_read_whole(
            reader,
            &ours(ycbcr(75, 53, 16, Subsampling::YUV422), settings),
            &progression.to_string(),
        );
    }
    // An HT block has one pass, of the lowest plane.
    assert_read_whole(reader, &ours(rgb(), Settings { coder: Coder::Ht, ..Settings::default() }), "HT");
}

fn reading_stops_at_a_layer_or_a_resolution() {
    let all =
        |tile: &TileContents, block| tile.chunks(block).map(|chunk| chunk.bytes.clone()).collect::<Vec<_>>();
    for progression in [Progression::Lrcp, Progression::Rlcp, Progression::Cprl] {
        let bytes = ours(rgb(), layered(progression));
        let [whole, small, rough] = [(0, u16::MAX), (1, u16::MAX), (0, 1)]
            .map(|(reduce, layers)| read(&bytes, Extent { reduce, layers }).unwrap().remove(0));
        for (index, block) in whole.geometry.blocks.iter().enumerate() {
            let is_kept = whole.geometry.bands[block.band as usize].resolution < 2;
            assert_eq!(all(&small, index), if is_kept { all(&whole, index) } else { Vec::new() });
            assert!(all(&whole, index).starts_with(&all(&rough, index)) && all(&rough, index).len() <= 1);
        }
        assert!(rough.blocks[0].passes > 0 && rough.blocks != whole.blocks);
        let packets = whole.packet_lengths.len();
        assert!(small.packet_lengths.len() < packets || progression == Progression::Cprl);
        assert_eq!(rough.packet_lengths.len() == packets / 3, progression == Progression::Lrcp);
    }
}

fn damage_gives_an_error_or_chunks_within_the_bytes() {
    let (sound, mut reader) = (ours(rgb(), layered(Progression::Rpcl)), PacketReader::default());
    let (mut rng, mut refusals) = (fastrand::Rng::with_seed(1), 0);
    for round in 0..400 {
        let mut bytes = sound.clone();
        bytes[rng.usize(..if round % 2 == 0 { 100 } else { sound.len() })] = rng.u8(..);
        let Ok(codestream) = Codestream::parse(&bytes) else { continue };
        let Ok(tiles) = reader.read(&codestream, &bytes, Extent::ALL) else {
            refusals += 1;
            continue;
        };
        for tile in tiles {
            let mut chunks = (0..tile.blocks.len()).flat_map(|block| tile.chunks(block));
            assert!(chunks.all(|chunk| chunk.bytes.end < bytes.len()));
        }
    }
    assert!(refusals > 20, "{refusals}");
    assert_read_whole(&mut reader, &sound, "after damage");
}

fn a_huge_claim_is_refused_before_memory_is_taken() {
    let mut bytes = ours(rgb(), Settings::default());
    // Xsiz and Ysiz follow Rsiz, and the tile's size follows the origin.
    bytes[Rsiz::END..][..8].fill(0xFF);
    bytes[Rsiz::END + 16..][..8].fill(0xFF);
    assert!(matches!(read(&bytes, Extent::ALL), Err(codestream::Error::Unsupported(_))));
}

fn signed_samples_are_recorded_and_never_converted() {
    let format = Format { signed: true, ..ycbcr(16, 16, 12, Subsampling::NONE) };
    let size = Codestream::parse(&ours(format, Settings::default())).unwrap().size;
    assert!(size.components.iter().all(|component| component.signed && component.depth == 12));
    let lossy = Settings { rate: Rate::Bytes(20_000), ..Settings::default() };
    for profile in [Profile::Dci, Profile::Imf, Profile::Broadcast] {
        let refusal = config(format, Settings { profile: Some(profile), ..lossy.clone() }).check();
        assert!(matches!(refusal, Err(Error::Invalid(Invalid::SignedInProfile { .. }))), "{refusal:?}");
    }
    let mut converted: Config = config(format, lossy);
    converted.convert_to_rgb = true;
    assert_eq!(converted.check(), Err(Invalid::SignedConversion.into()));
}
