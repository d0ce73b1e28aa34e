//! The inputs of these tests, and the workers that take them.

use std::sync::Arc;

use fastrand::Rng;
use fearless_simd::{Level, Simd};

use crate::encode::cpu::{CpuWorker, Pages, blocks_per_task};
use crate::{
    Backend, Coder, ColourModel, Config, Device, DeviceOptions, Format, Frame, Rate, Size, Subsampling,
    encode::{
        backend::{BlockTask, CodedBlock, FrameCoding, Pass, StageTimer, Worker},
        plan::{Block, BlockSet, Plan, Quantiser},
    },
};

/// Every instruction set that this processor has.
pub(in crate::encode) fn instruction_sets() -> impl Iterator<Item = Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let sets = [
        best.as_sse2().map(Level::Sse2),
        best.as_sse4_2().map(Level::Sse4_2),
        best.as_avx2().map(Level::Avx2),
        best.as_avx512().map(Level::Avx512),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let sets = [Some(best)];
    sets.into_iter().flatten()
}

/// A worker for each instruction set.
pub(super) fn workers(plan: &Arc<Plan>) -> impl Iterator<Item = CpuWorker> {
    let options = DeviceOptions { backend: Backend::Cpu, threads: Some(1), ..DeviceOptions::default() };
    let device = Device::open(&options).unwrap();
    instruction_sets().map(move |level| CpuWorker::new(plan.clone(), device.clone(), level))
}

pub(super) fn random_format(rng: &mut Rng) -> Format {
    let model = rng.choice([ColourModel::Grey, ColourModel::Rgb, ColourModel::YCbCr]).unwrap();
    let mut side = |most| if rng.u8(..4) == 0 { rng.u32(1..4) } else { rng.u32(1..most) };
    let mut format = Format::new(side(70), side(24), model, rng.u32(8..=16));
    (format.alpha, format.signed) = (rng.bool(), rng.bool());
    if model == ColourModel::YCbCr {
        format.subsampling = Subsampling { x: 1 << rng.u32(..3), y: 1 << rng.u32(..3) };
    }
    format
}

/// The values of each component, centred on zero: noise, or only the two ends of the range.
pub(super) fn random_picture(rng: &mut Rng, format: &Format) -> Vec<Vec<i32>> {
    let (half, is_extreme) = (1 << (format.depth - 1), rng.bool());
    let mut value = || if is_extreme { [-half, half - 1][rng.usize(..2)] } else { rng.i32(-half..half) };
    let sizes = (0..format.components()).map(|component| format.component_size(component));
    sizes.map(|(width, height)| (0..width * height).map(|_| value()).collect()).collect()
}

/// How a frame holds a value that is centred on zero.
pub(super) fn stored(format: &Format, value: i32) -> u16 {
    let range = 1 << format.depth;
    (if format.signed { value.rem_euclid(range) } else { value + range / 2 }) as u16
}

pub(super) fn frame_of(format: &Format, picture: &[Vec<i32>]) -> Frame {
    let plane = |values: &Vec<i32>| values.iter().map(|&value| stored(format, value)).collect::<Vec<_>>();
    Frame::from_samples(&Vec::from_iter(picture.iter().map(plane)), format).unwrap()
}

/// The places of a block's coefficients, row by row.
pub(super) fn places(block: &Block) -> impl Iterator<Item = usize> {
    let row =
        move |y| (0..block.width.into()).map(move |x: u32| (block.offset + y * block.stride + x) as usize);
    (0..block.height.into()).flat_map(row)
}

/// A block that went through a block coder.
pub(super) struct TestedBlock<'a> {
    pub block: &'a Block,
    /// Whether each coefficient is negative, and its magnitude in 256ths of the block's step.
    pub coefficients: Vec<(bool, u32)>,
    pub record: CodedBlock,
    pub passes: &'a [Pass],
    pub bytes: &'a [u8],
}

/// Codes blocks of every shape and orientation: sparse and dense, and from empty to the most planes.
/// `check` gets each of them once for every instruction set.
pub(super) fn code_random_blocks(
    coder: Coder,
    rate: Rate,
    seed: u64,
    mut check: impl FnMut(&Plan, TestedBlock),
) {
    let rng = &mut Rng::with_seed(seed);
    let width = 4 << (seed % 9);
    let block = Size { width, height: (4096 / width).min(4 << rng.u32(..6)) };
    let [width, height] = [block.width, block.height].map(|side| rng.u32(side / 2..=2 * side + 2));
    let mut config = Config::new(Format::new(width, height, ColourModel::Grey, 16));
    (config.settings.coder, config.settings.rate) = (coder, rate);
    (config.settings.block, config.settings.levels) = (Some(block), Some(1));
    let (plan, is_lossless) = (Arc::new(Plan::new(&config).unwrap()), rate == Rate::Lossless);

    let (mut words, mut values, mut block_tasks) = (vec![0; plan.geometry.words], Vec::new(), Vec::new());
    for block in &plan.geometry.blocks {
        let bits = rng.choice([0, 7, 8, 9, 9, 10, 11, 13, 17, 31]).unwrap();
        let (rarity, kind) = (1 << (3 * rng.u32(..3)), rng.u8(..4));
        let dropped = if coder == Coder::Ht && !is_lossless { rng.u8(..3) } else { 0 };
        let mut value = |place: usize| {
            let largest = (1u32 << bits) - 1;
            let magnitude = match kind {
                _ if rng.u32(..rarity) > 0 => 0,
                0 => largest,
                1 => rng.u32(..=largest) >> rng.u32(..=bits),
                _ => rng.u32(..=largest),
            };
            // A float holds 24 bits, and a lossless coefficient has no fraction.
            let spare = if is_lossless { 8 } else { bits.saturating_sub(24) };
            let magnitude = magnitude >> spare << spare;
            let sign = if magnitude > 0 && (kind == 0 || rng.bool()) { -1 } else { 1 };
            words[place] = match is_lossless {
                true => (sign * (magnitude >> 8) as i32) as u32,
                false => (sign as f32 * magnitude as f32).to_bits(),
            };
            (sign < 0, magnitude >> dropped)
        };
        values.push(places(block).map(&mut value).collect::<Vec<_>>());
        block_tasks.push(BlockTask::dropping(dropped));
    }
    let mut quantiser = Quantiser::reversible(&plan);
    quantiser.multipliers.fill(1.0);
    let codings = [FrameCoding { frame: 0, quantiser, block_tasks }];

    for mut worker in workers(&plan) {
        println!("seed {seed}, {rate:?}, {:?}", worker.level);
        worker.coefficients.push(Pages::zeroed(words.len()).unwrap());
        worker.coefficients[0].copy_from_slice(&words);
        worker.code(BlockSet::All, &codings, &mut StageTimer::default()).unwrap();
        let coded = worker.coded(0);
        assert_eq!(coded.blocks.len(), values.len());
        for (index, (block, &record)) in plan.geometry.blocks.iter().zip(coded.blocks).enumerate() {
            let bytes = &worker.results[0].tasks[index / blocks_per_task(&plan)].bytes;
            let bytes = &bytes[record.place as usize..][..record.length as usize];
            let passes = &coded.passes[record.first_pass as usize..];
            check(&plan, TestedBlock { block, coefficients: values[index].clone(), record, passes, bytes });
        }
    }
}

#[test]
fn each_instruction_set_is_the_one_that_runs() {
    let name = |level: Level| format!("{level:?}");
    for level in instruction_sets() {
        // A build for a newer processor than the first of its kind has no code for the older sets.
        let running = name(fearless_simd::dispatch!(level, simd => simd.level()));
        assert!(running == name(level) || running == name(Level::baseline()), "{running} for {level:?}");
    }
    assert_eq!(instruction_sets().last().map(name), Some(name(Level::new())));
}
