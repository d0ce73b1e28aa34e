// How far decoded samples are from the source's.
//
// A warp owns STRIP_ROWS rows of one component of one frame. The host adds the strips up.
#include "samples.cuh"

KERNEL(compare_strips, DifferenceArgs, COMPARE_THREADS, 8) {
    const u32 strip = (block_x() * COMPARE_THREADS + thread_index()) / WARP, component = block_y();
    const u32 width = args.widths[component], top = strip * STRIP_ROWS;
    const u32 bottom = lesser(top + STRIP_ROWS, args.heights[component]);
    if (top >= bottom) return;
    u64 squared_error = 0, first = ~u64(0);
    u32 largest = 0;
    for (u32 y = top; y < bottom; y++) {
        const RowPair rows(args.pairs, block_z(), component, y);
#pragma unroll 4
        for (u32 x = lane_index(); x < width; x += WARP) {
            const u32 source = rows.source(x), decoded = rows.decoded(x);
            const u32 gap = greater(source, decoded) - lesser(source, decoded);
            squared_error += u64(gap) * gap;
            largest = greater(largest, gap);
            if (gap != 0) first = lesser(first, u64(y * width + x) << 32 | source << 16 | decoded);
        }
    }
    const StripError error = {warp_sum(squared_error), ~warp_greatest(~first), warp_greatest(largest)};
    const u64 frame_start = u64(block_z()) * args.strips_per_frame;
    if (lane_index() == 0) args.strips[frame_start + args.first_strips[component] + strip] = error;
}
