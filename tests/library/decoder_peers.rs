//! OpenJPEG's samples from the kernels, for other encoders' streams with seeded random options.

use std::{fs, process::Command};

use fastrand::Rng;
use libtest_mimic::Trial;
use mj2enc::{
    Backend, Bytes, ColourModel, Format, Frame, Subsampling,
    check::{Pattern, openjpeg},
};

use crate::{cases::open, decoder::assert_kernels_match_in_part};

pub fn trials() -> Vec<Trial> {
    trials![
        the_emulator_decodes_openjpegs_streams["opj_compress"],
        the_emulator_decodes_groks_streams["grk_compress"],
        the_emulator_decodes_openjphs_streams["ojph_compress"],
        the_gpu_decodes_openjpegs_streams["opj_compress", "gpu"],
        the_gpu_decodes_groks_streams["grk_compress", "gpu"],
        the_gpu_decodes_openjphs_streams["ojph_compress", "gpu"],
    ]
}

const PROGRESSIONS: [&str; 5] = ["LRCP", "RLCP", "RPCL", "PCRL", "CPRL"];

/// What all three encoders can be told.
struct Choices {
    format: Format,
    levels: u32,
    block: [u32; 2],
    progression: &'static str,
    is_lossy: bool,
    precinct: Option<u32>,
    origin: [u32; 2],
    tile: Option<[u32; 2]>,
}

impl Choices {
    fn new(rng: &mut Rng, subsamples: bool) -> Self {
        let model = [ColourModel::Grey, ColourModel::Rgb, ColourModel::YCbCr][rng.usize(..3)];
        let mut format =
            Format::new(rng.u32(16..150), rng.u32(16..90), model, [8, 10, 12, 16][rng.usize(..4)]);
        format.signed = rng.u8(..4) == 0;
        let mut origin = [rng.u32(..14), rng.u32(..14)];
        if model == ColourModel::YCbCr && subsamples {
            format.subsampling = [Subsampling::YUV422, Subsampling::YUV420][rng.usize(..2)];
            // The programs read raw chroma of an odd size wrongly.
            (format.width, format.height, origin) = (format.width & !1, format.height & !1, [0, 0]);
        }
        let across = rng.u32(2..=8);
        Self {
            format,
            levels: rng.u32(0..=4),
            block: [1 << across, 1 << rng.u32(2..=(12 - across).min(7))],
            progression: PROGRESSIONS[rng.usize(..5)],
            is_lossy: rng.bool(),
            precinct: rng.bool().then(|| 32 << rng.u32(..3)),
            origin,
            tile: rng.bool().then(|| [2 * rng.u32(16..50), 2 * rng.u32(16..40)]),
        }
    }

    /// The options that OpenJPEG's and Grok's programs spell alike.
    fn in_openjpegs_terms(&self, rng: &mut Rng, is_ht: bool) -> String {
        let Self { format, levels, block: [across, down], progression, origin: [x, y], .. } = self;
        let Format { width, height, depth, .. } = format;
        let factors = self.factors(|x, y| format!("{x}x{y}"), ":");
        let (count, sign) = (format.components(), if format.signed { 's' } else { 'u' });
        let mut options = format!("-F {width},{height},{count},{depth},{sign}@{factors} -n {}", levels + 1);
        options += &format!(" -b {across},{down} -p {progression} -d {x},{y}");
        options += if self.is_lossy { " -I" } else { "" };
        options.extend(self.precinct.map(|side| format!(" -c [{side},{side}]")));
        options.extend(self.tile.map(|[width, height]| format!(" -t {width},{height}")));
        options.extend([" -SOP", " -EPH", " -PLT", " -TLM"].into_iter().filter(|_| rng.u8(..4) == 0));
        if is_ht {
            return options + " -M 64";
        }
        options += ["", " -r 8", " -r 30,9,1", " -r 20,12,7,4"][rng.usize(..4)];
        // Predictable termination is left to OpenJPEG.
        options + &format!(" -M {}", if rng.bool() { rng.u8(..64) & !16 } else { 0 })
    }

    fn factors(&self, spell: fn(u32, u32) -> String, separator: &str) -> String {
        let factors = (0..self.format.components()).map(|index| self.format.component_subsampling(index));
        factors.map(|factor| spell(factor.x, factor.y)).collect::<Vec<_>>().join(separator)
    }
}

fn openjpeg_options(choices: &Choices, rng: &mut Rng) -> String {
    let Choices { format, levels, .. } = *choices;
    let mut options = choices.in_openjpegs_terms(rng, false);
    options += if format.model == ColourModel::Rgb && rng.u8(..4) > 0 { " -mct 1" } else { " -mct 0" };
    let (resolutions, count) = (levels + 1, format.components());
    // The program gets tile-parts wrong away from the origin, and POC wrong with tiles or layers.
    if choices.origin == [0, 0] {
        options += [" -TP R", " -TP C", ""][rng.usize(..3)];
    } else if choices.tile.is_none() && levels > 0 && !options.contains(" -r") {
        options +=
            &format!(" -POC T1=0,0,1,{levels},{count},CPRL/T1={levels},0,1,{resolutions},{count},RLCP");
    }
    options
}

fn grok_options(choices: &Choices, rng: &mut Rng) -> String {
    let is_ht = rng.u8(..3) == 0;
    let colour = u8::from(choices.format.model == ColourModel::Rgb);
    choices.in_openjpegs_terms(rng, is_ht) + &format!(" -H 1 -Y {colour}")
}

fn openjph_options(choices: &Choices, rng: &mut Rng) -> String {
    let Choices { format, levels, block: [across, down], progression, origin: [x, y], .. } = *choices;
    let Format { width, height, depth, signed, .. } = format;
    let (count, factors) = (format.components(), choices.factors(|x, y| format!("{{{x},{y}}}"), ","));
    let mut options = format!("-dims {{{width},{height}}} -image_offset {{{x},{y}}}");
    options += &format!(" -num_comps {count} -signed {signed} -bit_depth {depth} -downsamp {factors}");
    options += &format!(" -num_decomps {levels} -block_size {{{across},{down}}} -prog_order {progression}");
    options += &match choices.is_lossy {
        true => format!(" -qstep {}", [0.05, 0.003, 0.00002][rng.usize(..3)]),
        false => " -reversible true".into(),
    };
    options.extend(choices.precinct.map(|side| format!(" -precincts {{{side},{side}}}")));
    options.extend(choices.tile.map(|[width, height]| format!(" -tile_size {{{width},{height}}}")));
    options + [" -tileparts R", " -tlm_marker true", ""][rng.usize(..3)]
}

/// A program, the ending by which it knows raw planes, and its options.
type Peer = (&'static str, &'static str, fn(&Choices, &mut Rng) -> String);

const OPENJPEG: Peer = ("opj_compress", "rawl", openjpeg_options);
const GROK: Peer = ("grk_compress", "rawl", grok_options);
const OPENJPH: Peer = ("ojph_compress", "yuv", openjph_options);

/// `None` if the program fails, or writes what OpenJPEG cannot decode.
fn stream((program, ending, options): Peer, seed: u64) -> Option<(Bytes, String)> {
    let rng = &mut Rng::with_seed(seed);
    // Grok reads no raw file with subsampled planes.
    let choices = Choices::new(rng, program != GROK.0);
    let (options, format) = (options(&choices, rng), choices.format);
    // Signed samples are made one bit short, since the programs differ on how raw files extend a sign.
    let shown = Format { signed: false, ..format };
    let mut picture =
        [Pattern::Natural, Pattern::Noise, Pattern::Specks][rng.usize(..3)].samples(&shown, seed, 0);
    picture.iter_mut().flatten().for_each(|sample| *sample >>= u8::from(format.signed));
    let planes = Frame::from_samples(&picture, &shown).unwrap().planes;
    let folder = tempfile::tempdir().unwrap();
    let (raw, coded) = (folder.path().join("in").with_extension(ending), folder.path().join("out.j2c"));
    fs::write(&raw, planes.iter().map(|plane| plane.host_bytes().unwrap()).collect::<Vec<_>>().concat())
        .unwrap();
    let mut command = Command::new(program);
    command.arg("-i").arg(raw).arg("-o").arg(&coded).args(options.split_whitespace());
    let bytes = command.output().unwrap().status.success().then(|| fs::read(coded).unwrap())?;
    openjpeg::decode(&bytes).is_ok().then(|| (bytes.into(), format!("seed {seed}: {program} {options}")))
}

fn assert_decodes(peer: Peer, backend: Backend, count: usize) {
    let streams: Vec<_> = (0..count as u64).filter_map(|seed| stream(peer, seed)).collect();
    assert!(3 * streams.len() >= 2 * count, "{} wrote only {} of {count} streams", peer.0, streams.len());
    assert_kernels_match_in_part(&open(backend), &streams);
}

fn the_emulator_decodes_openjpegs_streams() {
    assert_decodes(OPENJPEG, Backend::Emulator, 50);
}

fn the_emulator_decodes_groks_streams() {
    assert_decodes(GROK, Backend::Emulator, 24);
}

fn the_emulator_decodes_openjphs_streams() {
    assert_decodes(OPENJPH, Backend::Emulator, 24);
}

fn the_gpu_decodes_openjpegs_streams() {
    assert_decodes(OPENJPEG, Backend::Gpu, 150);
}

fn the_gpu_decodes_groks_streams() {
    assert_decodes(GROK, Backend::Gpu, 60);
}

fn the_gpu_decodes_openjphs_streams() {
    assert_decodes(OPENJPH, Backend::Gpu, 60);
}
