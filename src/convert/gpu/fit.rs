//! The launches of cuda/convert/fit.cu.

use super::{
    arguments::{ConvertArgs, FitArgs, FitConvertArgs, FitPlane, PLANE_THREADS, TapTable},
    places::{MODULE, Places},
    recipe::{LINE, Recipe},
};
use crate::{
    convert::{
        constants::GROUP,
        fit::{Resize, Taps},
    },
    error::Result,
    gpu::{Buffer, Stream},
};

/// A [`Resize`] in a GPU's memory, with room for one frame between the two filters. Frames take turns in
/// that room, so it stays in the cache and does not grow with the batch.
pub(super) struct Scaler {
    planes: Buffer<FitPlane>,
    /// What `planes` point to.
    _tables: Vec<Buffer<u32>>,
    _columns: Vec<Buffer<f32>>,
}

impl Scaler {
    /// `places` are those of any batch.
    pub fn new(recipe: &Recipe, resize: &Resize, stream: &mut Stream, places: &Places) -> Result<Self> {
        let (mut planes, mut tables, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        for (index, component) in resize.components.iter().enumerate() {
            let (source, (width, height)) =
                (places.shape(&recipe.source, index), recipe.result.component_size(index));
            let stride = (source.width as usize).next_multiple_of(LINE / size_of::<f32>());
            let room = Buffer::new(stream.gpu(), stride * component.down.outputs.len().max(1))?;
            planes.push(FitPlane {
                across: upload(&component.across, stream, &mut tables)?,
                down: upload(&component.down, stream, &mut tables)?,
                columns: room.pointer(),
                source,
                stride: stride as u32,
                width: width as u32,
                height: height as u32,
                padding: component.padding.into(),
            });
            columns.push(room);
        }
        Ok(Self { planes: stream.buffer_with(&planes)?, _tables: tables, _columns: columns })
    }

    /// `convert` is for any change of colour model.
    pub fn run(
        &self,
        recipe: &Recipe,
        convert: Option<ConvertArgs>,
        stream: &mut Stream,
        places: &Places,
    ) -> Result<()> {
        let (source, result, planes) = (&recipe.source, &recipe.result, self.planes.pointer());
        let (blocks, rows) = ((result.width as usize).div_ceil(PLANE_THREADS), result.height as usize);
        let converted = if convert.is_some() { 3 } else { 0 };
        for frame in 0..places.from.len() {
            let (from, to) = (places.from.slice(frame..).pointer(), places.to.slice(frame..).pointer());
            let arguments = FitArgs { from, to, planes, first_component: converted as u64 };
            let grid = [(source.width as usize).div_ceil(GROUP * PLANE_THREADS), rows, source.components()];
            stream.launch(&MODULE, "fit_down", grid, PLANE_THREADS, &arguments)?;
            if let Some((convert, conversion)) = convert.zip(recipe.conversion) {
                let kernel = if conversion.light.is_some() { "fit_light" } else { "fit_matrix" };
                let arguments = FitConvertArgs { convert: ConvertArgs { from, to, ..convert }, planes };
                stream.launch(&MODULE, kernel, [blocks, rows, 1], PLANE_THREADS, &arguments)?;
            }
            if let count @ 1.. = result.components() - converted {
                stream.launch(&MODULE, "fit_across", [blocks, rows, count], PLANE_THREADS, &arguments)?;
            }
        }
        Ok(())
    }
}

fn upload(taps: &Taps, stream: &mut Stream, tables: &mut Vec<Buffer<u32>>) -> Result<TapTable> {
    let words = stream.buffer_with(&[&taps.first[..], bytemuck::cast_slice(&taps.weights)].concat())?;
    let table = TapTable {
        first: words.pointer(),
        weights: words.slice(taps.first.len()..).cast().pointer(),
        start: taps.outputs.start as u32,
        outputs: taps.outputs.len() as u32,
        count: taps.count() as u32,
        step: taps.step,
        last: taps.last,
        unused: 0,
    };
    tables.push(words);
    Ok(table)
}
