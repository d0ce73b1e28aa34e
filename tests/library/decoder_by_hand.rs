//! Codestreams that no encoder at hand writes, put together from blocks of our own.

use fastrand::Rng;
use libtest_mimic::Trial;
use mj2enc::{
    Backend, Bytes, Coder, ColourModel, Format, Settings, Size,
    check::Pattern,
    codestream::{Codestream, Extent, Marker, PacketReader},
};

use crate::{
    cases::{encode_picture, open},
    decoder::{assert_kernels_match, options},
};

pub fn trials() -> Vec<Trial> {
    trials![
        the_emulator_decodes_ht_refinement,
        the_gpu_decodes_ht_refinement["gpu"],
        each_component_has_its_own_coder_and_wavelet,
    ]
}

/// One tile-part with these packets, and EOC.
fn with_packets(main_header: &[u8], packets: &[u8]) -> Bytes {
    let length = (14 + packets.len() as u32).to_be_bytes();
    [main_header, &[0xFF, 0x90, 0, 10, 0, 0], &length, &[0, 1, 0xFF, 0x93], packets, &[0xFF, 0xD9]]
        .concat()
        .into()
}

fn segment(headers: &Codestream, marker: Marker) -> std::ops::Range<usize> {
    headers.main.segments.iter().find(|segment| segment.0 == marker).unwrap().1.clone()
}

/// A packet header from its bits, which are spelt as digits (T.800 B.10.1).
fn packet_header(mut digits: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    while !digits.is_empty() || bytes.last() == Some(&0xFF) {
        let room = if bytes.last() == Some(&0xFF) { 7 } else { 8 };
        let own;
        (own, digits) = digits.split_at(digits.len().min(room));
        bytes.push(u8::from_str_radix(&format!("{own:0<room$}"), 2).unwrap());
    }
    bytes
}

/// A picture of one block. Our cleanup pass is raised by a bit-plane, and random bytes refine it: any
/// bytes are a valid refinement segment.
fn refined_block(seed: u64) -> (Bytes, String) {
    let rng = &mut Rng::with_seed(seed);
    let (width, height) = [(64, 64), (128, 32), (16, 16)][rng.usize(..3)];
    let (block, format) =
        (Size { width, height }, Format::new(rng.u32(1..=width), rng.u32(1..=height), ColourModel::Grey, 12));
    let sparseness = 1 << rng.u32(..6);
    let mut picture: Vec<_> = (0..format.samples())
        .map(|_| if rng.u32(..sparseness) == 0 { rng.u16(1900..2200) } else { 2048 })
        .collect();
    picture[0] = 2000;
    let settings = Settings { coder: Coder::Ht, levels: Some(0), block: Some(block), ..Settings::default() };
    let plain = encode_picture(format, settings, &[picture]).data;
    let (headers, mut reader) = (Codestream::parse(&plain).unwrap(), PacketReader::default());
    let tile = &reader.read(&headers, &plain, Extent::ALL).unwrap()[0];
    let cleanup = &plain[tile.chunks(0).next().unwrap().bytes.clone()];

    let mut main_header = plain[..headers.tile_parts[0].range.start].to_vec();
    let (is_causal, is_lossy, passes) = (rng.bool(), rng.bool(), rng.u8(2..=3));
    let (coding, quantisation) = (segment(&headers, Marker::COD), segment(&headers, Marker::QCD));
    main_header[coding.start + 8] |= u8::from(is_causal) << 3;
    main_header[coding.start + 9] = u8::from(!is_lossy);
    main_header[quantisation.start + 1] += 1 << 3;
    let refinement: Vec<_> = (0..rng.usize(1..600))
        .map(|_| [rng.u8(..), rng.u8(..), rng.u8(..) & rng.u8(..), 0xFF, 0x7F][rng.usize(..5)])
        .collect();
    // Not empty, included, the zero planes, the passes, Lblock grown to 14, and the two lengths.
    let (zeros, count) =
        ("0".repeat(tile.blocks[0].zero_planes.into()), ["10", "1100"][usize::from(passes - 2)]);
    let lengths = format!("{:014b}{:02$b}", cleanup.len(), refinement.len(), usize::from(12 + passes));
    let header = packet_header(&format!("11{zeros}1{count}{}0{lengths}", "1".repeat(11)));
    let name = format!("seed {seed}: {format}, {passes} passes, causal {is_causal}");
    (with_packets(&main_header, &[&header, cleanup, &refinement].concat()), name)
}

fn the_emulator_decodes_ht_refinement() {
    assert_kernels_match(
        &options(0, 0),
        &open(Backend::Emulator),
        &Vec::from_iter((0..80).map(refined_block)),
    );
}

fn the_gpu_decodes_ht_refinement() {
    assert_kernels_match(&options(0, 0), &open(Backend::Gpu), &Vec::from_iter((0..500).map(refined_block)));
}

/// Two grey pictures become the components of one, with COC and QCC for the second.
fn each_component_has_its_own_coder_and_wavelet() {
    /// The place of the low byte of Lsiz, and of Csiz.
    const SIZ_FIELDS: [usize; 2] = [5, 41];
    let format = Format::new(50, 41, ColourModel::Grey, 10);
    let ht = Settings { coder: Coder::Ht, levels: Some(1), ..Settings::default() };
    let lossy = Settings { rate: mj2enc::Rate::Quality(70), levels: Some(3), ..Settings::default() };
    let [first, second] = [ht, lossy].map(|settings| {
        let bytes = encode_picture(format, settings, &Pattern::Natural.samples(&format, 1, 0)).data;
        (Codestream::parse(&bytes).unwrap(), bytes)
    });
    let mut header = first.1[..first.0.tile_parts[0].range.start].to_vec();
    // With CPRL, all packets of the first component come first.
    header[segment(&first.0, Marker::COD).start + 1] = 4;
    header[SIZ_FIELDS[0]] += 3;
    header[SIZ_FIELDS[1]] += 1;
    header.splice(SIZ_FIELDS[1] + 1..SIZ_FIELDS[1] + 1, [9, 1, 1]);
    let (coding, steps) =
        (&second.1[segment(&second.0, Marker::COD)], &second.1[segment(&second.0, Marker::QCD)]);
    header.extend([&[0xFF, 0x53, 0, 9, 1, 0], &coding[5..]].concat());
    header.extend([&[0xFF, 0x5D, 0, 3 + steps.len() as u8, 1], steps].concat());
    let packets = [first, second]
        .map(|(headers, bytes)| bytes.slice(headers.tile_parts[0].data_start..bytes.len() - 2));
    let streams = [(with_packets(&header, &packets.concat()), "two components".into())];
    for reduce in [0, 1] {
        assert_kernels_match(&options(reduce, 0), &open(Backend::Emulator), &streams);
    }
}
