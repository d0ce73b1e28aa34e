//! The decoder: its calls, and OpenJPEG's samples from the kernels for our own and for damaged streams.

use std::{num::NonZero, ops::Range};

use fastrand::Rng;
use libtest_mimic::Trial;
use mj2enc::{
    Backend, Bytes, Coder, ColourModel, Device, DeviceOptions, Format, Frame, Plane, Rate, Settings, Size,
    Subsampling,
    check::{Pattern, openjpeg},
    codestream::Codestream,
    decode::{DecodedBy, Decoder, DecoderOptions, Error, Picture, Unsupported},
    picture::PlaneData,
};

use crate::cases::{CPU, Case, config, encode, encode_picture, open, ycbcr};

pub fn trials() -> Vec<Trial> {
    trials![
        the_emulator_decodes_our_streams,
        the_gpu_decodes_our_streams["gpu"],
        the_emulator_survives_damage,
        the_gpu_survives_damage["gpu"],
        pictures_have_the_format_that_was_coded,
        an_error_takes_the_place_of_its_picture,
        frames_that_stay_on_the_gpu_can_be_encoded,
        a_full_decoder_holds_its_sender_back,
        little_memory_changes_no_sample,
        memory_that_others_take_leaves_the_frames_to_the_kernels,
        profiling_names_the_stages_that_ran,
    ]
}

pub fn options(reduce: u8, layers: u16) -> DecoderOptions {
    let mut options = DecoderOptions::default();
    (options.reduce, options.layers) = (reduce, NonZero::new(layers));
    options
}

fn decode(options: &DecoderOptions, device: &Device, streams: &[Bytes]) -> Vec<Result<Picture, Error>> {
    let pictures = Decoder::new(options, device).unwrap().decode_all(streams.to_vec()).unwrap();
    assert_eq!(pictures.len(), streams.len());
    pictures
}

fn samples(picture: &Picture) -> Vec<Vec<u16>> {
    picture.frame.to_samples(&picture.format, &picture.layout).unwrap()
}

/// The kernels must take every stream, in one decoder, and give what OpenJPEG gives when it is called
/// directly. With each stream comes a description of it.
pub fn assert_kernels_match(options: &DecoderOptions, device: &Device, streams: &[(Bytes, String)]) {
    let bytes: Vec<_> = streams.iter().map(|stream| stream.0.clone()).collect();
    for ((bytes, name), picture) in streams.iter().zip(decode(options, device, &bytes)) {
        let name = format!("{name}, {options:?}");
        let picture = picture.unwrap_or_else(|error| panic!("{error}: {name}"));
        assert_eq!(picture.decoded_by, DecodedBy::Kernels, "{name}");
        let expected = openjpeg::decode_part(bytes, options.reduce, options.layers.map(NonZero::get));
        let (found, expected) = (samples(&picture).concat(), expected.unwrap().samples.concat());
        let wrong = found.iter().zip(&expected).position(|(found, expected)| found != expected);
        assert_eq!((found.len(), wrong), (expected.len(), None), "{name}");
    }
}

/// Whole pictures, and then parts of those that have the levels.
pub fn assert_kernels_match_in_part(device: &Device, streams: &[(Bytes, String)]) {
    for (reduce, layers) in [(0, 0), (1, 1), (2, 2)] {
        let options = options(reduce, layers);
        let headers = |stream: &(Bytes, String)| Codestream::parse(&stream.0).unwrap();
        // Far from the origin, a small picture can vanish, or its chroma can get a size that no format has.
        let is_reducible = |stream: &&(Bytes, String)| {
            let Codestream { size, coding, .. } = headers(stream);
            let is_plain = size.components.iter().all(|each| each.subsampling == Subsampling::NONE);
            let keeps_size = size.origin == [0, 0] || (is_plain && size.width().min(size.height()) >= 4);
            reduce == 0 || (coding.components.levels >= reduce && keeps_size)
        };
        assert_kernels_match(
            &options,
            device,
            &streams.iter().filter(is_reducible).cloned().collect::<Vec<_>>(),
        );
    }
}

fn our_streams(seeds: Range<u64>, largest_side: u32) -> Vec<(Bytes, String)> {
    let streams = |seed| {
        let Case { config, frames, .. } = Case::new(seed, largest_side);
        let name = format!("seed {seed}: {config:?}");
        encode(&config, &CPU, &frames).into_iter().map(move |packet| (packet.data, name.clone()))
    };
    seeds.flat_map(streams).collect()
}

fn the_emulator_decodes_our_streams() {
    let streams = [our_streams(0..30, 70), our_streams(40..46, 280)].concat();
    assert_kernels_match_in_part(&open(Backend::Emulator), &streams);
}

fn the_gpu_decodes_our_streams() {
    let streams = [our_streams(0..150, 200), our_streams(150..165, 1200)].concat();
    assert_kernels_match_in_part(&open(Backend::Gpu), &streams);
}

fn picture_of(format: Format, settings: Settings) -> Bytes {
    encode_picture(format, settings, &Pattern::Natural.samples(&format, 1, 0)).data
}

/// Damage gives what the CPU back end gives: OpenJPEG's error, or its warnings and samples.
fn assert_survives_damage(device: &Device, count: usize) {
    let format = Format::new(45, 37, ColourModel::Rgb, 10);
    let sound = [Coder::Ebcot, Coder::Ht].into_iter().flat_map(|coder| {
        let block = Some(Size::square(16));
        [Rate::Lossless, Rate::Quality(80)].map(|rate| {
            picture_of(format, Settings { coder, rate, block, levels: Some(2), ..Settings::default() })
        })
    });
    let (sound, rng) = (sound.collect::<Vec<_>>(), &mut Rng::with_seed(1));
    let damage = |index: usize| {
        let mut bytes = sound[index % sound.len()].to_vec();
        // SIZ is spared, since a large picture would only make the test slow.
        let after_siz = Codestream::parse(&bytes).unwrap().main.segments[0].1.start;
        for _ in 0..rng.u8(1..4) {
            let end = if rng.u8(..4) == 0 { after_siz + 100 } else { bytes.len() - 2 };
            bytes[rng.usize(after_siz..end)] = [rng.u8(..), rng.u8(..), 0xFF, 0][rng.usize(..4)];
        }
        Bytes::from(bytes)
    };
    let streams: Vec<_> = (0..count).map(damage).collect();
    let [found, expected] = [device, &CPU].map(|device| decode(&options(0, 0), device, &streams));
    let by_kernels =
        found.iter().flatten().filter(|picture| picture.decoded_by == DecodedBy::Kernels).count();
    assert!(by_kernels > count / 4 && by_kernels < count, "the kernels took {by_kernels} of {count}");
    for (index, (found, expected)) in found.iter().zip(&expected).enumerate() {
        let said = |picture: &Picture| (picture.warnings.clone(), samples(picture));
        assert!(found.as_ref().map(said) == expected.as_ref().map(said), "stream {index}");
    }
}

fn the_emulator_survives_damage() {
    assert_survives_damage(&open(Backend::Emulator), 200);
}

fn the_gpu_survives_damage() {
    assert_survives_damage(&open(Backend::Gpu), 1000);
}

fn pictures_have_the_format_that_was_coded() {
    let formats = [
        Format { signed: true, ..Format::new(19, 7, ColourModel::Grey, 12) },
        Format { signed: true, ..Format::new(5, 9, ColourModel::Rgb, 8) },
        Format { alpha: true, ..Format::new(8, 8, ColourModel::Grey, 16) },
        Format { alpha: true, ..ycbcr(21, 11, 10, Subsampling::YUV420) },
    ];
    let streams = formats.map(|format| picture_of(format, Settings::default()));
    for (device, decoded_by) in [(&*CPU, DecodedBy::OpenJpeg), (&open(Backend::Emulator), DecodedBy::Kernels)]
    {
        for (picture, format) in decode(&options(0, 0), device, &streams).into_iter().zip(formats) {
            let picture = picture.unwrap();
            assert_eq!((picture.format, picture.decoded_by), (format, decoded_by));
            assert_eq!(samples(&picture), Pattern::Natural.samples(&format, 1, 0));
        }
    }
    let mut named = options(1, 0);
    named.model = Some(ColourModel::Xyz);
    let format = decode(&named, &CPU, &streams[1..2]).remove(0).unwrap().format;
    assert_eq!(format, Format { width: 3, height: 5, model: ColourModel::Xyz, ..formats[1] });
}

fn an_error_takes_the_place_of_its_picture() {
    /// The place of the first component's Ssiz.
    const DEPTH: usize = 42;
    let with_levels = |levels| {
        picture_of(
            Format::new(20, 20, ColourModel::Grey, 8),
            Settings { levels: Some(levels), ..Settings::default() },
        )
    };
    let sound = with_levels(2);
    let mut deep = sound.to_vec();
    deep[DEPTH] = 19;
    let padded = [&sound[..], &[0; 5]].concat();
    let streams = [sound.slice(..sound.len() - 9), deep.into(), with_levels(0), padded.into()];
    for device in [&*CPU, &open(Backend::Emulator)] {
        let results = decode(&options(1, 0), device, &streams);
        assert!(matches!(results[0], Err(Error::Malformed(_))));
        assert!(matches!(results[1], Err(Error::Unsupported(Unsupported::Depth(20)))));
        assert!(matches!(results[2], Err(Error::TooFewLevels { levels: 0, reduce: 1 })));
        assert_eq!(results[3].as_ref().unwrap().format.width, 10);
    }
}

fn frames_that_stay_on_the_gpu_can_be_encoded() {
    let (device, format) = (open(Backend::Emulator), ycbcr(30, 14, 10, Subsampling::YUV422));
    let (first, mut options) = (picture_of(format, Settings::default()), DecoderOptions::default());
    options.on_gpu = true;
    let frames = [decode(&options, &device, std::slice::from_ref(&first)).remove(0).unwrap().frame];
    assert!(frames[0].planes.iter().all(|plane| matches!(plane.data, PlaneData::Gpu(_))));
    assert_eq!(encode(&config(format, Settings::default()), &device, &frames)[0].data, first);
    drop(frames);
    assert_eq!(device.gpu_memory(), 0);
}

fn a_full_decoder_holds_its_sender_back() {
    let grey = |width| picture_of(Format::new(width, 4, ColourModel::Grey, 8), Settings::default());
    let (mut sender, mut receiver) = Decoder::new(&options(0, 0), &CPU).unwrap().split();
    let mut sent = 0;
    while !sender.is_full() {
        sent += 1;
        sender.send(grey(sent)).unwrap();
    }
    assert_eq!(receiver.next().unwrap().unwrap().format.width, 1);
    assert!(!sender.is_full());
    drop(receiver);
    assert_eq!(sender.send(grey(1)), Err(mj2enc::Error::Closed));
    // A decoder that is not split takes any number, and keeps their order.
    let streams: Vec<_> = (1..3 * sent).map(grey).collect();
    let widths =
        decode(&options(0, 0), &CPU, &streams).into_iter().map(|picture| picture.unwrap().format.width);
    assert!(widths.eq(1..3 * sent));
}

/// Frames then take turns with the memory for coefficients, and wait for room among the pictures.
fn little_memory_changes_no_sample() {
    const CAP: usize = 4_000_000;
    let format = Format::new(120, 90, ColourModel::Rgb, 10);
    let streams = [Coder::Ebcot, Coder::Ht].map(|coder| {
        let settings =
            Settings { coder, rate: Rate::Quality(30), block: Some(Size::square(16)), ..Settings::default() };
        (picture_of(format, settings), format!("{coder:?}"))
    });
    let options =
        DeviceOptions { backend: Backend::Emulator, gpu_memory: Some(CAP), ..DeviceOptions::default() };
    let streams: Vec<_> = streams.iter().cycle().take(40).cloned().collect();
    assert_kernels_match(&DecoderOptions::default(), &Device::open(&options).unwrap(), &streams);
}

/// The decoder plans for 2.8 MB, and then only 1.7 MB are left.
fn memory_that_others_take_leaves_the_frames_to_the_kernels() {
    let options =
        DeviceOptions { backend: Backend::Emulator, gpu_memory: Some(4_000_000), ..DeviceOptions::default() };
    let (device, format) = (Device::open(&options).unwrap(), Format::new(120, 90, ColourModel::Rgb, 10));
    let decoder = Decoder::new(&DecoderOptions::default(), &device).unwrap();
    let _taken = device.upload(&Frame { planes: vec![Plane::new(vec![0; 2_300_000], 1)] }).unwrap();
    let stream = picture_of(format, Settings { block: Some(Size::square(16)), ..Settings::default() });
    for picture in decoder.decode_all(vec![stream; 30]).unwrap() {
        let picture = picture.unwrap();
        assert_eq!(picture.decoded_by, DecodedBy::Kernels);
        assert!(samples(&picture) == Pattern::Natural.samples(&format, 1, 0));
    }
}

fn profiling_names_the_stages_that_ran() {
    let settings = Settings { coder: Coder::Ht, levels: Some(0), ..Settings::default() };
    let streams = [picture_of(Format::new(4, 4, ColourModel::Grey, 8), settings)];
    let stages = Decoder::profile(&options(0, 0), &open(Backend::Emulator), &streams).unwrap();
    assert_eq!(
        stages.iter().map(|stage| stage.stage).collect::<Vec<_>>(),
        ["read packets", "gather bytes", "upload", "HT quads", "HT magnitudes", "wavelet and colour"]
    );
}
