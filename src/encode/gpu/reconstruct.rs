//! Measures the error of decoded frames on the GPU (cuda/encode/reconstruct.cu).

use super::{
    arguments::{RECONSTRUCT_THREADS, ReconstructArgs, WAVELET_THREADS},
    shared::{MODULE, Shared},
    wavelet::wavelet_grid,
};
use crate::{
    convert::gpu::Batch,
    encode::{
        backend::ErrorMeasurement,
        plan::{BlockSet, Goal, Plan},
    },
    error::Result,
    gpu::{Buffer, Stream, View},
};

#[derive(Default)]
pub(super) struct Reconstruction {
    /// For one frame at a time.
    decoded: Buffer<f32>,
    /// Each trial's error, then each one's multipliers, then each one's dropped planes.
    trials: Buffer<u8>,
}

impl Reconstruction {
    /// The size of `decoded`.
    pub fn words(plan: &Plan) -> usize {
        let is_measured = matches!(plan.target.goal, Goal::SquaredError(_));
        if is_measured { plan.geometry.picture(plan.style.levels).1 } else { 0 }
    }

    pub fn run(
        &mut self,
        shared: &Shared,
        stream: &mut Stream,
        batch: &Batch,
        coefficients: View<f32>,
        trials: &[ErrorMeasurement],
    ) -> Result<Vec<u64>> {
        let (plan, (sources, sample_bytes)) = (&*shared.plan, batch.samples());
        let (blocks, bands) = (plan.geometry.blocks.len(), plan.geometry.bands.len());
        let mut errors = vec![0u64; trials.len()];
        let mut table = bytemuck::cast_slice::<_, u8>(&errors).to_vec();
        let multipliers = table.len();
        table.extend(
            trials.iter().flat_map(|trial| bytemuck::cast_slice::<_, u8>(&trial.job.quantiser.multipliers)),
        );
        let dropped_planes = table.len();
        table.extend(trials.iter().flat_map(|trial| trial.dropped_planes));
        stream.reserve(&mut self.decoded, Self::words(plan))?;
        stream.reserve_table(&mut self.trials, table.len())?;
        stream.write(self.trials.view(), &table)?;

        let (picture, _) = plan.geometry.picture(plan.style.levels);
        let field = |index: usize| {
            std::array::from_fn(|component| picture.get(component).map_or(0, |array| array[index]))
        };
        for (index, trial) in trials.iter().enumerate() {
            let mut arguments = ReconstructArgs {
                coefficients: coefficients.part(trial.job.frame, plan.geometry.words).pointer(),
                decoded: self.decoded.pointer(),
                blocks: shared.tables.of(BlockSet::All).blocks.pointer(),
                dropped_planes: self.trials.slice(dropped_planes..).part(index, blocks).pointer(),
                multipliers: self.trials.slice(multipliers..).cast().part(index, bands).pointer(),
                components: shared.tables.decompositions.pointer(),
                source: sources.part(trial.job.frame, 1).pointer(),
                squared_error: self.trials.view().cast().part(index, 1).pointer(),
                picture: field(0),
                picture_strides: field(1),
                writes_picture: 0,
                depth: plan.format.depth,
                sample_bytes,
                component_count: picture.len() as u32,
                decorrelated: plan.style.decorrelates.into(),
                segment_rows: 0,
            };
            stream.launch(&MODULE, "dequantise", [blocks, 1, 1], RECONSTRUCT_THREADS, &arguments)?;
            for (index, level) in
                plan.geometry.decompositions[..plan.style.levels as usize].iter().enumerate().rev()
            {
                let grid;
                (grid, arguments.segment_rows) = wavelet_grid(level, 1);
                arguments.components = shared.tables.decompositions.view().part(index, level.len()).pointer();
                arguments.writes_picture = (index == 0).into();
                stream.launch(&MODULE, "synthesise", grid, WAVELET_THREADS, &arguments)?;
            }
            stream.launch(
                &MODULE,
                "compare",
                [plan.format.height as usize, 1, 1],
                RECONSTRUCT_THREADS,
                &arguments,
            )?;
        }
        stream.download(&mut [(self.trials.view(), bytemuck::cast_slice_mut(&mut errors))])?;
        Ok(errors)
    }
}
