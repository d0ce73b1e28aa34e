//! What a picture descriptor says of a frame's size, shape and fields.

use super::{
    klv::{batch, big_endian, unbatch},
    property::{self, Property},
    set::Set,
    standard::Standard,
};
use crate::container::window::{Window, ratio};
use crate::picture::{FieldOrder, Rational, VideoTrack};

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

/// The display rectangle of a descriptor, which is the whole frame if it states none.
pub(crate) fn display_window(descriptor: &Set) -> Option<Window> {
    let field = |property| descriptor.get::<u16>(property).map(u32::from);
    let layout = descriptor.get(&property::FRAME_LAYOUT);
    let fields = if matches!(layout, Some(SEPARATE_FIELDS | SEGMENTED_FRAME)) { 2 } else { 1 };
    let stored = [field(&property::STORED_WIDTH)?, field(&property::STORED_HEIGHT)? * fields];
    let [x, y, width, height] = DISPLAY.map(field);
    // Some writers give a field's height for the display, and for what is stored a frame's in macroblocks.
    let is_field = |height| layout != Some(FULL_FRAME) && (2 * height..2 * height + 32).contains(&stored[1]);
    let height = height.map(|height| height * fields).filter(|&height| !is_field(height));
    let aspect = descriptor.get::<Rational>(&property::IMAGE_ASPECT_RATIO);
    Some(Window {
        stored,
        corner: [x.unwrap_or(0), y.unwrap_or(0) * fields],
        size: [width.unwrap_or(stored[0]), height.unwrap_or(stored[1])],
        display_aspect: aspect.map(|aspect| [aspect.num, aspect.den]),
    })
}

/// The clean aperture of `video` in whole pixels, and whole rows of both fields.
fn shown_window(video: &VideoTrack) -> Window {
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
    Window { stored, corner, size, display_aspect: None }
}

/// 2 if the descriptor gives the height of a field. That is the custom for compressed interlaced video even
/// where fields are coded together, and FFmpeg reads no field order from any other layout.
fn stored_fields(video: &VideoTrack) -> u32 {
    if video.field_order != FieldOrder::Progressive && video.format.height.is_multiple_of(2) { 2 } else { 1 }
}

/// The descriptor with the size, shape and fields of `video`.
pub(super) fn with_raster(descriptor: Set, video: &VideoTrack, standard: Standard) -> Set {
    let (Window { stored, corner, size, .. }, fields) = (shown_window(video), stored_fields(video));
    // The first line of each field in the video signal. If their sum is odd, field 1 has the top row.
    let [first, second] = match stored[1] {
        480 => [23, 286],
        486 => [21, 284],
        576 => [23, 336],
        1080 => [21, 584],
        _ => [1, 4],
    };
    // Field 1 is always the earlier, since programs disagree on what the other choice means.
    let lines: [u32; 2] = match video.field_order {
        // IMF's validators want a first line even for sizes that no signal has. This is that of HD.
        FieldOrder::Progressive => [if standard == Standard::Imf { 42 } else { 0 }, 0],
        FieldOrder::TopFirst => [first, second],
        FieldOrder::BottomFirst => [first, second - 1],
    };
    let layout = match (video.field_order, fields) {
        (FieldOrder::Progressive, _) => FULL_FRAME,
        (_, 1) => MIXED_FIELDS,
        _ => SEPARATE_FIELDS,
    };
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
        .with_some(&property::FIELD_DOMINANCE, (layout != FULL_FRAME).then_some(1u8));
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
