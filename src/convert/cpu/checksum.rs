//! The checksum of the samples that are to be coded. The twin of cuda/checksum/.

use std::ops::Range;

use crc32fast::Hasher;
use rayon::prelude::*;

use super::Samples;
use crate::picture::checksum::add_samples;

/// The rows of one task: enough that joining the tasks' checksums costs little.
const TASK_ROWS: usize = 64;

/// See [`picture::checksum`](crate::picture::checksum).
pub(crate) fn checksum(samples: &Samples) -> u32 {
    // The three components of a converted picture can only be read together.
    let together = if samples.conversion.is_some() { 3 } else { 1 };
    let others = (together..samples.coded.components()).map(|component| component..component + 1);
    let mut whole = Hasher::new();
    for components in std::iter::once(0..together).chain(others) {
        let height = samples.coded.component_size(components.start).1;
        let task = |top: usize| of_rows(samples, components.clone(), top..height.min(top + TASK_ROWS));
        let tasks: Vec<_> = (0..height).into_par_iter().step_by(TASK_ROWS).map(task).collect();
        for component in 0..components.len() {
            tasks.iter().for_each(|task| whole.combine(&task[component]));
        }
    }
    whole.finalize()
}

/// The checksum of these rows of each component.
fn of_rows(samples: &Samples, components: Range<usize>, rows: Range<usize>) -> Vec<Hasher> {
    let format = samples.coded;
    let mut buffers = vec![vec![0; format.component_size(components.start).0]; components.len()];
    let mut hashers = vec![Hasher::new(); components.len()];
    for y in rows {
        samples.read(components.clone(), y, &mut buffers);
        for (row, hasher) in buffers.iter_mut().zip(&mut hashers) {
            if format.signed {
                // Unpacking has flipped this bit.
                row.iter_mut().for_each(|sample| *sample ^= 1 << (format.depth - 1));
            }
            add_samples(hasher, row, format.depth);
        }
    }
    hashers
}
