//! Sub-bands and code-blocks, and where they lie in a frame's buffer of coefficients.
//!
//! Each band of each component is one array for the whole picture, of which a tile has a rectangle.

use bytemuck::NoUninit;

use super::{style::Style, visual};
use crate::{
    codestream::{Area, Orientation, SubBand},
    picture::Format,
};

/// Rows start on 128-byte lines.
const ROW_ALIGNMENT: usize = 32;

/// One level of the transform of one component. Places are in words from the start of the buffer.
#[derive(Clone, Copy, Debug, NoUninit)]
#[repr(C)]
pub(crate) struct Decomposition {
    /// The size of the input, and of a tile within it.
    pub width: u32,
    pub height: u32,
    pub tile_width: u32,
    pub tile_height: u32,
    /// The low band of the level before. The first level reads samples.
    pub input: u32,
    pub input_stride: u32,
    /// The outputs by [`Orientation`], one after another and of equal size.
    pub bands: [u32; 4],
    pub band_stride: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Band {
    pub component: usize,
    pub orientation: Orientation,
    /// How many times the picture was halved to make it.
    pub level: u32,
    pub offset: u32,
    pub stride: u32,
    /// What turns a stored coefficient into the standard's.
    pub scale: f64,
    /// The squared error in the picture from an error of 1 in one of the standard's coefficients.
    pub energy: f64,
    /// How much that error counts in rate control: 1, or less where the eye sees less.
    pub importance: f64,
}

#[derive(Clone, Copy, Debug, NoUninit)]
#[repr(C)]
pub(crate) struct Block {
    /// Of its first coefficient, in words from the start of the buffer.
    pub offset: u32,
    pub stride: u32,
    pub width: u16,
    pub height: u16,
    /// An index into [`Geometry::bands`].
    pub band: u16,
    pub orientation: Orientation,
}

impl Block {
    pub fn samples(&self) -> usize {
        usize::from(self.width) * usize::from(self.height)
    }
}

pub(crate) struct Geometry {
    /// By level from the first, then by component. With no levels there is one entry, whose low
    /// band takes the samples.
    pub decompositions: Vec<Vec<Decomposition>>,
    /// By component, and within each in the order of QCD.
    pub bands: Vec<Band>,
    /// From the lowest resolution up, so that the longest start first.
    pub blocks: Vec<Block>,
    /// The size of a frame's buffer.
    pub words: usize,
}

impl Geometry {
    /// Lays out the bands. [`Geometry::add_block`] then places each block in them.
    pub fn new(format: &Format, style: &Style) -> Self {
        let mut geometry =
            Self { decompositions: Vec::new(), bands: Vec::new(), blocks: Vec::new(), words: 0 };
        for level in 0..style.levels.max(1) {
            let components = 0..format.components();
            let level =
                components.map(|component| geometry.decompose(format, style, level, component)).collect();
            geometry.decompositions.push(level);
        }
        for component in 0..format.components() {
            geometry.add_band(format, style, component, style.levels, Orientation::LL);
            for level in (1..=style.levels).rev() {
                for orientation in Orientation::DETAILS {
                    geometry.add_band(format, style, component, level, orientation);
                }
            }
        }
        geometry
    }

    /// Places the next block. Tiles start at 0, so its area in the tile's band is that in the picture's.
    pub fn add_block(&mut self, sub_band: &SubBand, area: &Area) {
        let bands_per_component = self.bands.len() / self.decompositions[0].len();
        let index = sub_band.component * bands_per_component + sub_band.place();
        let Band { offset, stride, orientation, .. } = self.bands[index];
        self.blocks.push(Block {
            offset: offset + area.y.start * stride + area.x.start,
            stride,
            width: area.x.len() as u16,
            height: area.y.len() as u16,
            band: index as u16,
            orientation,
        });
    }

    /// For a buffer that also holds a decoded picture: where each component starts and its stride,
    /// and the buffer's size. With no levels the picture is the bands themselves.
    pub fn picture(&self, levels: u32) -> (Vec<[u32; 2]>, usize) {
        let mut end = self.words;
        let place = |shape: &Decomposition| {
            if levels == 0 {
                return [shape.bands[0], shape.band_stride];
            }
            let (start, stride) = (end, (shape.width as usize).next_multiple_of(ROW_ALIGNMENT));
            end += stride * shape.height as usize;
            [start as u32, stride as u32]
        };
        (self.decompositions[0].iter().map(place).collect(), end)
    }

    fn decompose(
        &mut self,
        format: &Format,
        style: &Style,
        halvings: u32,
        component: usize,
    ) -> Decomposition {
        let subsampling = format.component_subsampling(component);
        let reduce = |width: u32, height: u32| {
            (width.div_ceil(subsampling.x << halvings), height.div_ceil(subsampling.y << halvings))
        };
        let (width, height) = reduce(format.width, format.height);
        let (tile_width, tile_height) = reduce(style.tile.width, style.tile.height);
        let (count, split) = if style.levels == 0 { (1, 1) } else { (4, 2) };
        let stride = (width.div_ceil(split) as usize).next_multiple_of(ROW_ALIGNMENT);
        let size = stride * height.div_ceil(split) as usize;
        let bands = std::array::from_fn(|band| (self.words + band.min(count) * size) as u32);
        self.words += count * size;
        let before = self.decompositions.last().map(|level| level[component]);
        let (input, input_stride) = before.map_or((0, 0), |before| (before.bands[0], before.band_stride));
        Decomposition {
            width,
            height,
            tile_width,
            tile_height,
            input,
            input_stride,
            bands,
            band_stride: stride as u32,
        }
    }

    fn add_band(
        &mut self,
        format: &Format,
        style: &Style,
        component: usize,
        level: u32,
        orientation: Orientation,
    ) {
        let source = self.decompositions[level.max(1) as usize - 1][component];
        let (wavelet, [high_x, high_y]) = (style.wavelet, orientation.is_high());
        let (width, height) = format.component_size(component);
        let colour = if style.decorrelates && component < 3 { wavelet.colour_energy(component) } else { 1.0 };
        self.bands.push(Band {
            component,
            orientation,
            level,
            offset: source.bands[orientation as usize],
            stride: source.band_stride,
            importance: if style.visual {
                visual::importance(format, component, level, orientation)
            } else {
                1.0
            },
            scale: wavelet.scale(level, high_x) * wavelet.scale(level, high_y),
            energy: colour * wavelet.energy(level, high_x, width) * wavelet.energy(level, high_y, height),
        });
    }
}
