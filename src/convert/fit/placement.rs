//! Which pixels of a frame are shown, and where they come to lie.

use std::ops::Range;

use crate::picture::{CleanAperture, Format, Rational, Size};

/// The pixels along one axis that are taken, and those that they become.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Span {
    pub from: Range<u32>,
    pub to: Range<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Placement {
    /// Across, and down.
    pub spans: [Span; 2],
    is_interlaced: bool,
}

impl Placement {
    /// The largest picture of the same shape in the middle of a frame in the format `coded`.
    pub fn new(
        (frame, aperture): (Size, Option<CleanAperture>),
        pixel_aspect: Rational,
        is_interlaced: bool,
        coded: &Format,
    ) -> Self {
        let (window, shape) = shown_part(frame, aperture, pixel_aspect);
        let room = [coded.width, coded.height];
        let factor = (f64::from(room[0]) / shape[0]).min(f64::from(room[1]) / shape[1]);
        let exact = shape.map(|side| side * factor);
        let keeps_size = [0, 1].iter().all(|&axis| exact[axis].round() == window[axis].len() as f64);
        // A chroma sample covers so many pixels. In interlaced 4:2:0, its row also belongs to a field.
        let (across, down) = (coded.subsampling.x, coded.subsampling.y);
        let units = [across, if is_interlaced && down > 1 { 2 * down } else { down }];
        let spans = [0, 1].map(|axis| {
            let (from, room) = (window[axis].clone(), room[axis]);
            if keeps_size {
                let (len, unit) = (from.len() as u32, units[axis]);
                // Of the places where chroma samples stay whole, the one nearest to the middle.
                let whole = (from.start % unit..=room - len).step_by(unit as usize);
                let start = whole.min_by_key(|start| (2 * start + len).abs_diff(room));
                let start = start.unwrap_or((room - len) / 2);
                Span { from, to: start..start + len }
            } else {
                // Equal margins leave the picture a whole number of pixels, and at least one.
                let margin = (((f64::from(room) - exact[axis]) / 2.0).round() as u32).min((room - 1) / 2);
                Span { from, to: margin..room - margin }
            }
        });
        Self { spans, is_interlaced }
    }

    pub fn scales(&self) -> bool {
        self.spans.iter().any(|span| span.from.len() != span.to.len())
    }

    /// `None` for progressive pictures. It is 1 if even rows become odd ones, and otherwise 0. Rows that
    /// are scaled stay in their field; those that are only moved may change it.
    pub fn field_shift(&self) -> Option<u32> {
        let Span { from, to } = &self.spans[1];
        self.is_interlaced.then(|| if from.len() == to.len() { (from.start ^ to.start) & 1 } else { 0 })
    }

    /// A shown picture's width over its height.
    pub fn shape(frame: Size, aperture: Option<CleanAperture>, pixel_aspect: Rational) -> f64 {
        let [width, height] = shown_part(frame, aperture, pixel_aspect).1;
        width / height
    }
}

/// The whole pixels nearest to the aperture, and the aperture's size in square pixels.
fn shown_part(
    frame: Size,
    aperture: Option<CleanAperture>,
    pixel_aspect: Rational,
) -> ([Range<u32>; 2], [f64; 2]) {
    let frame = [frame.width, frame.height];
    let (corner, size) = match aperture.filter(|aperture| aperture.crops(frame)) {
        Some(aperture) => (aperture.corner(frame), [aperture.width, aperture.height].map(Rational::as_f64)),
        None => ([0.0; 2], frame.map(f64::from)),
    };
    let window = [0, 1].map(|axis| {
        let len = (size[axis].round() as u32).min(frame[axis]).max(1);
        let start = (corner[axis].round() as u32).min(frame[axis].saturating_sub(len));
        start..start + len
    });
    // Files write 0:1 for an aspect that is not known.
    let pixel = Some(pixel_aspect.as_f64()).filter(|aspect| aspect.is_normal()).unwrap_or(1.0);
    (window, [size[0] * pixel, size[1]])
}
