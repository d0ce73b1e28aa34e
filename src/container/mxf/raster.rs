//! What a picture descriptor says of a frame's size, shape and fields.

use super::{
    klv::{batch, big_endian, unbatch},
    property::{self, Property},
    set::Set,
    standard::Standard,
};
use crate::picture::{CleanAperture, FieldOrder, Rational, VideoTrack};

/// The codes of FrameLayout. With separate fields and segmented frames, heights are those of one field.
const FULL_FRAME: u8 = 0;
const SEPARATE_FIELDS: u8 = 1;
const MIXED_FIELDS: u8 = 3;
const SEGMENTED_FRAME: u8 = 4;

/// The properties of a rectangle: its column, row, width and height.
type Rectangle = [&'static Property; 4];
static DISPLAY: Rectangle = [
    &property::DISPLAY_X_OFFSET,
    &property::DISPLAY_Y_OFFSET,
    &property::DISPLAY_WIDTH,
    &property::DISPLAY_HEIGHT,
];
/// What IMF marks as picture, within a display rectangle that may have black bars.
static ACTIVE: Rectangle = [
    &property::ACTIVE_X_OFFSET,
    &property::ACTIVE_Y_OFFSET,
    &property::ACTIVE_WIDTH,
    &property::ACTIVE_HEIGHT,
];

/// A rectangle of a frame. Each pair is a width and a height, or a column and a row.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    /// The size of the frame, as the container has it.
    pub stored: [u32; 2],
    pub corner: [u32; 2],
    pub size: [u32; 2],
    /// The shape in which the rectangle is shown.
    pub display_aspect: Option<[u32; 2]>,
}

impl Window {
    /// The display rectangle of a descriptor, which is the whole frame if it states none.
    pub fn of(descriptor: &Set) -> Option<Self> {
        let field = |property| descriptor.get::<u16>(property).map(u32::from);
        let layout = descriptor.get(&property::FRAME_LAYOUT);
        let fields = if matches!(layout, Some(SEPARATE_FIELDS | SEGMENTED_FRAME)) { 2 } else { 1 };
        let stored = [field(&property::STORED_WIDTH)?, field(&property::STORED_HEIGHT)? * fields];
        let [x, y, width, height] = DISPLAY.map(field);
        // Some writers give a field's height for the display and a frame's for what is stored.
        let height = height.map(|height| height * fields).filter(|&height| 2 * height != stored[1]);
        let aspect = descriptor.get::<Rational>(&property::IMAGE_ASPECT_RATIO);
        Some(Self {
            stored,
            corner: [x.unwrap_or(0), y.unwrap_or(0) * fields],
            size: [width.unwrap_or(stored[0]), height.unwrap_or(stored[1])],
            display_aspect: aspect.map(|aspect| [aspect.num, aspect.den]),
        })
    }

    /// The clean aperture of `video` in whole pixels, and whole rows of both fields.
    pub(super) fn shown(video: &VideoTrack) -> Self {
        let stored = [video.format.width, video.format.height];
        let (mut corner, mut size) = ([0; 2], stored);
        if let Some(aperture) = video.clean_aperture {
            let (edges, lengths) = (aperture.corner(stored), [aperture.width, aperture.height]);
            for (axis, step) in [1, stored_fields(video)].into_iter().enumerate() {
                let whole = |pixels: f64| (pixels / f64::from(step)).round() as u32 * step;
                size[axis] = whole(lengths[axis].as_f64().min(stored[axis].into())).max(step);
                corner[axis] = whole(edges[axis].min((stored[axis] - size[axis]).into()));
            }
        }
        Self { stored, corner, size, display_aspect: None }
    }

    /// The rectangle in a decoded frame, unless that has been cut to it already or is of another size.
    pub fn aperture(&self, frame: [u32; 2]) -> Option<CleanAperture> {
        /// A decoder removes the rest of the last macroblocks, which a container may count.
        const PADDING: u32 = 32;
        let is_same = [0, 1].iter().all(|&axis| self.stored[axis].abs_diff(frame[axis]) < PADDING);
        Some(CleanAperture::rectangle(frame, self.corner, self.size))
            .filter(|aperture| is_same && aperture.crops(frame))
    }

    /// The shape of a pixel that gives the rectangle its shape.
    pub fn pixel_aspect(&self) -> Option<Rational> {
        let [width, height] = self.display_aspect?;
        ratio([width, self.size[1]], [height, self.size[0]])
    }
}

/// The ratio of two products in lowest terms, or nearly that if they are too large for MXF.
fn ratio(num: [u32; 2], den: [u32; 2]) -> Option<Rational> {
    let [num, den] = [num, den].map(|[a, b]| u64::from(a) * u64::from(b));
    let divisor = num_integer::gcd(num, den).max(num.max(den).div_ceil(i32::MAX as u64)).max(1);
    Some(Rational::new((num / divisor) as u32, (den / divisor) as u32)).filter(|it| it.num > 0 && it.den > 0)
}

/// 2 if the descriptor gives the height of a field, as is the custom for all compressed interlaced video.
fn stored_fields(video: &VideoTrack) -> u32 {
    if video.field_order != FieldOrder::Progressive && video.format.height.is_multiple_of(2) { 2 } else { 1 }
}

/// The descriptor with the size, shape and fields of `video`.
pub(super) fn with_raster(descriptor: Set, video: &VideoTrack, standard: Standard) -> Set {
    let (Window { stored, corner, size, .. }, fields) = (Window::shown(video), stored_fields(video));
    // The first line of each field in the video signal. If their sum is odd, field 1 has the top row.
    let (layout, lines): (_, [u32; 2]) = match (video.field_order, stored[1]) {
        // IMF's validators want a first line even for sizes that no signal has. This is that of HD.
        (FieldOrder::Progressive, _) => (FULL_FRAME, [if standard == Standard::Imf { 42 } else { 0 }, 0]),
        _ if fields == 1 => (MIXED_FIELDS, [1, 2]),
        (_, 480) => (SEPARATE_FIELDS, [23, 285]),
        (_, 486) => (SEPARATE_FIELDS, [21, 283]),
        (_, 576) => (SEPARATE_FIELDS, [23, 336]),
        (_, 1080) => (SEPARATE_FIELDS, [21, 584]),
        _ => (SEPARATE_FIELDS, [1, 2]),
    };
    let is_one_first = ((lines[0] + lines[1]) % 2 == 1) == (video.field_order == FieldOrder::TopFirst);
    let display = if standard == Standard::Archive { size } else { stored };
    let pixel = video.pixel_aspect.in_lowest_terms();
    // Cinema states the shape as the size in pixels, such as 1998/1080.
    let shape = ratio([display[0], pixel.num], [display[1], pixel.den]).filter(|_| standard != Standard::Dcp);
    let mut descriptor = descriptor
        .with(&property::FRAME_LAYOUT, layout)
        .with(&property::STORED_WIDTH, stored[0])
        .with(&property::STORED_HEIGHT, stored[1] / fields)
        .with(&property::IMAGE_ASPECT_RATIO, shape.unwrap_or(Rational::new(stored[0], stored[1])))
        .with(&property::VIDEO_LINE_MAP, batch(4, &lines.map(u32::to_be_bytes).concat()))
        .with_some(&property::FIELD_DOMINANCE, (layout != FULL_FRAME).then_some(2 - u8::from(is_one_first)));
    let mut put = |rectangle: &Rectangle, [x, y]: [u32; 2], [width, height]: [u32; 2]| {
        let values = [x, y / fields, width, height / fields];
        rectangle.iter().zip(values).for_each(|(property, value)| descriptor.put(property, value));
    };
    match standard {
        Standard::Archive => put(&DISPLAY, corner, size),
        Standard::Imf => {
            put(&DISPLAY, [0, 0], stored);
            put(&ACTIVE, corner, size);
        }
        Standard::Dcp => {}
    }
    descriptor
}

/// Which field of a descriptor's frames is earlier. `has_two_fields` says so where the descriptor does not.
pub(crate) fn field_order(descriptor: &Set, has_two_fields: bool) -> FieldOrder {
    match descriptor.get(&property::FRAME_LAYOUT) {
        Some(SEPARATE_FIELDS | MIXED_FIELDS) => {}
        Some(SEGMENTED_FRAME) => return FieldOrder::Progressive,
        _ if has_two_fields => {}
        _ => return FieldOrder::Progressive,
    }
    let map: Vec<u8> = descriptor.get(&property::VIDEO_LINE_MAP).unwrap_or_default();
    let is_one_on_top = match Vec::from_iter(unbatch(&map).map(big_endian))[..] {
        [first, second] if first > 0 && second > 0 => first % 2 != second % 2,
        _ => true,
    };
    let is_one_first = descriptor.get(&property::FIELD_DOMINANCE) != Some(2u8);
    if is_one_on_top == is_one_first { FieldOrder::TopFirst } else { FieldOrder::BottomFirst }
}
