//! What every step is given.

use super::arguments::{FrameRows, PlaneShape};
use crate::{
    gpu::{Module, View, module},
    picture::Format,
};

pub(super) static MODULE: Module = module!("convert");

/// Where each frame's planes are, and where one step is to put them.
pub(super) struct Places<'a> {
    pub from: View<'a, FrameRows>,
    pub to: View<'a, FrameRows>,
    /// In the planes that it reads, unless it unpacks them.
    pub sample_bytes: u32,
}

impl Places<'_> {
    pub fn shape(&self, format: &Format, component: usize) -> PlaneShape {
        let (width, height) = format.component_size(component);
        PlaneShape {
            width: width as u32,
            height: height as u32,
            depth: format.depth,
            sample_bytes: self.sample_bytes,
        }
    }
}
