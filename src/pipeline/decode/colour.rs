//! Any picture's rows as R'G'B' from 0 to 1.

use super::error::{Error, Result};
use crate::picture::{ChromaSiting, ColourModel, FieldOrder, Format, Frame, Layout, VideoTrack};

/// The planes of a decoded frame, which are planar and in host memory.
pub(super) struct Planes<'a> {
    format: Format,
    layout: Layout,
    planes: Vec<(&'a [u8], usize)>,
}

impl<'a> Planes<'a> {
    pub fn new(frame: &'a Frame, format: Format) -> Result<Self> {
        let planes = frame.planes.iter().map(|plane| Ok((plane.host_bytes()?, plane.stride)));
        Ok(Self { format, layout: Layout::planar(&format), planes: planes.collect::<Result<_>>()? })
    }

    /// Makes `row` the samples of a component's row `y`.
    pub fn read(&self, component: usize, y: usize, row: &mut Vec<u16>) {
        let (bytes, stride) = self.planes[component];
        row.resize(self.format.component_size(component).0, 0);
        self.layout.components[component].read_row(&bytes[y * stride..], self.format.depth, row);
    }
}

#[derive(Clone)]
pub(super) struct RgbReader {
    format: Format,
    /// The shares of red and blue in luma; `None` unless the samples are YCbCr.
    weights: Option<(f32, f32)>,
    /// The code of black, and the codes from there to white and across the range of chroma.
    levels: [f32; 3],
    /// For each pixel of a row, the chroma samples on either side and the share of the second.
    columns: Vec<(usize, usize, f32)>,
    siting: ChromaSiting,
    is_interlaced: bool,
    rows: [Vec<u16>; 2],
    chroma: Vec<f32>,
    rgb: [Vec<f32>; 3],
}

/// The two of `count` chroma samples around a pixel, and the share of the second. The first of all lies
/// `halves` half pixels after the first pixel, and they are `step` pixels apart.
fn neighbours(pixel: usize, step: u32, halves: u8, count: usize) -> (usize, usize, f32) {
    let offset = if step > 1 { f32::from(halves) / 2.0 } else { 0.0 };
    let place = ((pixel as f32 - offset) / step as f32).clamp(0.0, (count - 1) as f32);
    (place as usize, place.ceil() as usize, place.fract())
}

impl RgbReader {
    pub fn new(video: &VideoTrack) -> Result<Self> {
        let VideoTrack { format, colour, .. } = *video;
        let weights = (format.model == ColourModel::YCbCr)
            .then(|| colour.luma_weights().ok_or(Error::Matrix(colour.matrix)))
            .transpose()?;
        let (peak, unit) = (format.peak() as f32, (1 << (format.depth - 8)) as f32);
        // Unless it is stated, chroma lies as in MPEG-2: on the left, and halfway down.
        let siting = video.chroma_siting.unwrap_or(ChromaSiting { x: 0, y: format.subsampling.y as u8 - 1 });
        let column = |x| neighbours(x, format.subsampling.x, siting.x, format.component_size(1).0);
        Ok(Self {
            format,
            weights: weights.map(|(red, blue)| (red as f32, blue as f32)),
            levels: if colour.full_range {
                [0.0, peak, peak]
            } else {
                [16.0, 219.0, 224.0].map(|code| code * unit)
            },
            columns: (0..format.width as usize).map(column).collect(),
            siting,
            is_interlaced: video.field_order != FieldOrder::Progressive,
            rows: Default::default(),
            chroma: Vec::new(),
            rgb: [(); 3].map(|()| vec![0.0; format.width as usize]),
        })
    }

    /// Row `y`, which is not clipped. X'Y'Z' comes as it is, and signed samples with zero as middle grey.
    pub fn read(&mut self, planes: &Planes, y: usize) -> &mut [Vec<f32>; 3] {
        let ([black, range, _], format) = (self.levels, self.format);
        let (sign, scale) = (u16::from(format.signed) << (format.depth - 1), range.recip());
        for component in 0..if self.weights.is_some() { 1 } else { 3 } {
            planes.read(if format.model == ColourModel::Grey { 0 } else { component }, y, &mut self.rows[0]);
            for (to, &sample) in self.rgb[component].iter_mut().zip(&self.rows[0]) {
                *to = (f32::from(sample ^ sign) - black) * scale;
            }
        }
        if let Some((red, blue)) = self.weights {
            (1..3).for_each(|component| self.read_chroma(planes, component, y, sign));
            let ([first, second, third], per_green) = (&mut self.rgb, (1.0 - red - blue).recip());
            for ((luma, cb), cr) in first.iter_mut().zip(second).zip(third) {
                let (r, b) = (*luma + 2.0 * (1.0 - red) * *cr, *luma + 2.0 * (1.0 - blue) * *cb);
                (*luma, *cb, *cr) = (r, (*luma - red * r - blue * b) * per_green, b);
            }
        }
        &mut self.rgb
    }

    /// Interpolates a colour difference at each pixel of row `y`, from -0.5 to 0.5.
    fn read_chroma(&mut self, planes: &Planes, component: usize, y: usize, sign: u16) {
        let (step, count) = (self.format.subsampling.y, self.format.component_size(component).1);
        let (above, below, share) = if self.is_interlaced {
            // Rows of chroma alternate between the fields, which must not be mixed.
            let own = (y / (2 * step as usize) * 2 + y % 2).min(count - 1);
            (own, own, 0.0)
        } else {
            neighbours(y, step, self.siting.y, count)
        };
        let [upper, lower] = &mut self.rows;
        planes.read(component, above, upper);
        planes.read(component, below, lower);
        let (middle, scale) = ((1 << (self.format.depth - 1)) as f32, self.levels[2].recip());
        let blend = |(&upper, &lower): (&u16, &u16)| {
            (f32::from(upper ^ sign) * (1.0 - share) + f32::from(lower ^ sign) * share - middle) * scale
        };
        self.chroma.clear();
        self.chroma.extend(upper.iter().zip(&*lower).map(blend));
        for (to, &(left, right, share)) in self.rgb[component].iter_mut().zip(&self.columns) {
            *to = self.chroma[left] * (1.0 - share) + self.chroma[right] * share;
        }
    }
}
