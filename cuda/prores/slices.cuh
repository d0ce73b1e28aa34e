// Where a slice lies in its picture.
//
// A slice is one macroblock high. At the end of a row, the width of slices halves until they fit, so the
// last few are the set bits of the row's length. Each starts at a multiple of its own width.
#pragma once
#include "from_rust.cuh"

// Luma and the two chroma components come before it.
constexpr u32 ALPHA = 3;

// In macroblocks.
struct SliceSpan {
    u32 first, log_width;
};

// The slice that holds a macroblock of a row.
DEVICE SliceSpan span_at(const ProresArgs &args, const ProresPicture &picture, u32 macroblock) {
    const u32 log_width = lesser(picture.log_slice_width, top_bit(macroblock ^ args.macroblocks_across));
    return {macroblock >> log_width << log_width, log_width};
}

// How many slices of a row come before the one that starts at this macroblock.
DEVICE u32 slices_before(const ProresPicture &picture, u32 macroblock) {
    const u32 whole = macroblock >> picture.log_slice_width;
    return whole + count_ones(macroblock - (whole << picture.log_slice_width));
}

// The slice with this place in its row.
DEVICE SliceSpan nth_span(const ProresArgs &args, const ProresPicture &picture, u32 place) {
    const u32 whole = lesser(place, args.macroblocks_across >> picture.log_slice_width);
    SliceSpan span = span_at(args, picture, whole << picture.log_slice_width);
    for (u32 passed = whole; passed < place; passed++)
        span = span_at(args, picture, span.first + (1 << span.log_width));
    return span;
}

// A macroblock has 4 blocks of a component, or 2 if that is subsampled.
DEVICE u32 log_blocks_in_macroblock(const ProresArgs &args, u32 component) {
    return component == 1 || component == 2 ? args.log_chroma_blocks : 2;
}

// The top left sample of one component of a slice. With N blocks, that is 4N samples wide.
DEVICE u16 *slice_origin(const ProresArgs &args, const ProresPicture &picture, u32 component, u32 row,
                         SliceSpan span) {
    const ProresPlane &plane = picture.planes[component];
    const u32 x = span.first * 4 << log_blocks_in_macroblock(args, component);
    return &plane.first[u64(row) * MACROBLOCK * plane.stride + x];
}

// From the coded depth to the delivered one.
DEVICE u32 widen(u32 sample, const ProresPlane &plane) { return sample << plane.up | sample >> plane.down; }
