//! Measures the error of decoded frames on the card (cuda/reconstruct.cu).

use bytemuck::NoUninit;

use super::{
    Shared,
    transform::{Transform, wavelet_grid},
};
use crate::{
    encode::{
        backend::ErrorMeasurement,
        plan::{BlockSet, Goal, Plan},
    },
    error::Result,
    gpu::card::{Address, Buffer, Queue},
};

const THREADS: usize = 128;

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct ReconstructArgs {
    coefficients: Address,
    decoded: Address,
    blocks: Address,
    dropped_planes: Address,
    multipliers: Address,
    components: Address,
    source: Address,
    squared_error: Address,
    picture: [u32; 4],
    picture_strides: [u32; 4],
    writes_picture: u32,
    depth: u32,
    sample_bytes: u32,
    component_count: u32,
    decorrelated: u32,
    segment_rows: u32,
}

#[derive(Default)]
pub(super) struct Reconstruction {
    /// For one frame at a time.
    decoded: Buffer,
    /// Each trial's error, then its multipliers, then its dropped planes.
    trials: Buffer,
}

impl Reconstruction {
    pub fn bytes(plan: &Plan) -> usize {
        let is_measured = matches!(plan.target.goal, Goal::SquaredError(_));
        if is_measured { 4 * plan.geometry.picture(plan.style.levels).1 } else { 0 }
    }

    pub fn run(
        &mut self,
        shared: &Shared,
        queue: &mut Queue,
        transform: &Transform,
        trials: &[ErrorMeasurement],
    ) -> Result<Vec<u64>> {
        let plan = &*shared.plan;
        let mut errors = vec![0u64; trials.len()];
        let mut table = bytemuck::cast_slice::<_, u8>(&errors).to_vec();
        let multipliers = table.len();
        table.extend(
            trials.iter().flat_map(|trial| bytemuck::cast_slice::<_, u8>(&trial.job.quantiser.multipliers)),
        );
        let dropped_planes = table.len();
        table.extend(trials.iter().flat_map(|trial| trial.dropped_planes));
        queue.reserve(&mut self.decoded, Self::bytes(plan))?;
        queue.reserve_table(&mut self.trials, table.len())?;
        queue.write(self.trials.address, &table)?;

        let (picture, _) = plan.geometry.picture(plan.style.levels);
        let field = |index: usize| {
            std::array::from_fn(|component| picture.get(component).map_or(0, |array| array[index]))
        };
        for (index, trial) in trials.iter().enumerate() {
            let in_table = |start: usize, each: usize| self.trials.address + (start + index * each) as u64;
            let (source, sample_bytes) = transform.samples(plan, trial.job.frame);
            let mut arguments = ReconstructArgs {
                coefficients: transform.coefficients.address
                    + (4 * trial.job.frame * plan.geometry.words) as u64,
                decoded: self.decoded.address,
                blocks: shared.tables.blocks(BlockSet::All).address,
                dropped_planes: in_table(dropped_planes, plan.geometry.blocks.len()),
                multipliers: in_table(multipliers, 4 * plan.geometry.bands.len()),
                components: shared.tables.decompositions.address,
                source,
                squared_error: in_table(0, 8),
                picture: field(0),
                picture_strides: field(1),
                writes_picture: 0,
                depth: plan.format.depth,
                sample_bytes,
                component_count: picture.len() as u32,
                decorrelated: plan.style.decorrelates.into(),
                segment_rows: 0,
            };
            queue.launch("dequantise", [plan.geometry.blocks.len(), 1, 1], THREADS, &arguments)?;
            for (index, level) in
                plan.geometry.decompositions[..plan.style.levels as usize].iter().enumerate().rev()
            {
                let grid;
                (grid, arguments.segment_rows) = wavelet_grid(level, 1);
                arguments.components =
                    shared.tables.decompositions.address + (index * size_of_val(&level[..])) as u64;
                arguments.writes_picture = (index == 0).into();
                queue.launch("synthesise", grid, THREADS, &arguments)?;
            }
            queue.launch("compare", [plan.format.height as usize, 1, 1], THREADS, &arguments)?;
        }
        queue.download(&mut [(self.trials.address, bytemuck::cast_slice_mut(&mut errors))])?;
        Ok(errors)
    }
}
