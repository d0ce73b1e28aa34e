//! Turns a batch of frames into unsigned planar samples in a GPU's memory (cuda/convert/).

mod arguments;
mod checksum;
mod fit;
mod places;
mod recipe;
mod steps;
mod upload;

use bytemuck::Zeroable;

pub(crate) use self::{arguments::FrameRows, checksum::Checksummer, recipe::Recipe};
use self::{
    arguments::Rows,
    places::Places,
    steps::{Step, Tables},
    upload::HeldPlane,
};
use crate::{
    device::Device,
    error::Result,
    gpu::{Buffer, Stream, View},
    picture::{Frame, Plane, PlaneData},
};

/// The samples of one batch.
#[derive(Default)]
pub(crate) struct Batch {
    uploaded: Buffer<u8>,
    /// What each [`Step`] writes.
    converted: Buffer<u8>,
    tables: Tables,
    /// Where the frames' components are: at first, and then after each step.
    rows: Buffer<FrameRows>,
    /// The part of `rows` that is the last step's result, and the bytes in each of its samples.
    result: std::ops::Range<usize>,
    sample_bytes: u32,
    /// The frames' planes, which queued kernels still read.
    held: Vec<HeldPlane>,
}

impl Batch {
    pub fn bytes_per_frame(recipe: &Recipe) -> usize {
        upload::bytes_per_frame(recipe) + Self::converted_bytes(recipe)
    }

    fn converted_bytes(recipe: &Recipe) -> usize {
        Step::all(recipe).flat_map(|step| step.planes(recipe)).map(|plane| plane.1).sum()
    }

    pub fn reserve(&mut self, recipe: &Recipe, stream: &mut Stream, frames: usize) -> Result<()> {
        stream.reserve(&mut self.converted, frames * Self::converted_bytes(recipe))?;
        stream.reserve_table(&mut self.rows, frames * (1 + Step::all(recipe).count()))
    }

    /// Makes room for those of `frames` that are in host memory, and for `ample` frames if it can. Frames that
    /// are on the card take none.
    pub fn reserve_uploads(
        &mut self,
        recipe: &Recipe,
        stream: &mut Stream,
        frames: &[Frame],
        ample: usize,
    ) -> Result<()> {
        let (count, each) =
            (frames.iter().filter(|frame| has_host_plane(frame)).count(), upload::bytes_per_frame(recipe));
        stream.reserve_amply(
            &mut self.uploaded,
            count * each,
            if count == frames.len() { ample * each } else { 0 },
        )
    }

    /// Uploads `frames`, for whose steps room has been reserved, and queues the steps. `after` is called with
    /// the name of each piece of work.
    pub fn load(
        &mut self,
        recipe: &Recipe,
        device: &Device,
        stream: &mut Stream,
        frames: &[Frame],
        mut after: impl FnMut(&mut Stream, &'static str) -> Result<()>,
    ) -> Result<()> {
        self.reserve_uploads(recipe, stream, frames, 0)?;
        let mut rows;
        (rows, self.held) = upload::upload(recipe, device, stream, frames, self.uploaded.view())?;
        after(stream, "upload")?;
        let mut room = self.converted.view();
        for step in Step::all(recipe) {
            for _ in frames {
                let mut frame = FrameRows::zeroed();
                for (rows, (stride, size)) in frame.components.iter_mut().zip(step.planes(recipe)) {
                    *rows = Rows { first: room.pointer(), stride: stride as u64 };
                    room = room.slice(size..);
                }
                rows.push(frame);
            }
        }
        stream.write(self.rows.view(), &rows)?;
        (self.result, self.sample_bytes) = (0..frames.len(), recipe.source.depth.div_ceil(8));
        for step in Step::all(recipe) {
            let next = self.result.end..self.result.end + frames.len();
            let (from, to) = (self.rows.slice(self.result.clone()), self.rows.slice(next.clone()));
            step.run(
                recipe,
                stream,
                &mut self.tables,
                &Places { from, to, sample_bytes: self.sample_bytes },
            )?;
            (self.result, self.sample_bytes) = (next, 2);
            after(stream, step.name())?;
        }
        Ok(())
    }

    /// Where each frame's planar samples are, and the bytes in a sample.
    pub fn samples(&self) -> (View<'_, FrameRows>, u32) {
        (self.rows.slice(self.result.clone()), self.sample_bytes)
    }

    /// Lets go of the caller's planes. Every kernel that reads [`Batch::samples`] must have ended.
    pub fn release_frames(&mut self) {
        self.held.clear();
    }

    /// The frames that were loaded, in no memory of this batch's. It needs no more of the GPU's.
    pub fn unload(&self, recipe: &Recipe, stream: &mut Stream) -> Result<Vec<Frame>> {
        let mut plane = |held: &HeldPlane| match held {
            HeldPlane::Borrowed(plane) => Ok(plane.clone()),
            HeldPlane::Uploaded { bytes, stride } => {
                let mut copy = vec![0; bytes.len()];
                stream.download(&mut [(self.uploaded.slice(bytes.clone()), &mut copy)])?;
                Ok(Plane::new(copy, *stride))
            }
        };
        let frame = |planes: &[HeldPlane]| {
            Ok(Frame { planes: planes.iter().map(&mut plane).collect::<Result<_>>()? })
        };
        self.held.chunks(recipe.planes.len()).map(frame).collect()
    }
}

fn has_host_plane(frame: &Frame) -> bool {
    frame.planes.iter().any(|plane| matches!(plane.data, PlaneData::Host(_)))
}
