// Takes the source and the decoded picture's error through the colour transform and the forward 9/7
// wavelet. It filters by convolution, so it shares nothing with the lifting of the encoder or the decoder.
//
// A thread owns one column of one component, in WAVELET_ROWS rows.
#include "samples.cuh"

// A filter reaches so many samples to each side.
constexpr i32 REACH = 4;

DEVICE f32 centred(u32 sample, u32 peak) { return f32(i32(sample) - i32(peak / 2 + 1)); }

DEVICE ErrorPair read_pair(const LoadTileArgs &args, u32 component, u32 x, u32 y) {
    const TilePlane plane = args.planes[component];
    const RowPair rows(args.pairs, args.frame, component, plane.top + y);
    const f32 source = centred(rows.source(plane.left + x), rows.kind.peak);
    return {source, centred(rows.decoded(plane.left + x), rows.kind.peak) - source};
}

KERNEL(compare_load_tile, LoadTileArgs, COMPARE_THREADS, 8) {
    const u32 x = block_x() * COMPARE_THREADS + thread_index(), top = block_y() * WAVELET_ROWS;
    const u32 component = block_z();
    const TilePlane plane = args.planes[component];
    const u32 bottom = x < plane.width ? lesser(top + WAVELET_ROWS, plane.height) : 0;
    const f32 half_range = f32(args.pairs.kind.peak) / 2;
    u32 clipped = 0;
    for (u32 y = top; y < bottom; y++) {
        ErrorPair pair = read_pair(args, component, x, y);
        clipped += __builtin_fabsf(pair.source + pair.error + 0.5f) >= half_range;
        if (component < args.mixed) {
            pair = {0, 0};
#pragma unroll
            for (u32 c = 0; c < 3; c++) {
                const ErrorPair colour = read_pair(args, c, x, y);
                pair.source += args.colour_transform[component][c] * colour.source;
                pair.error += args.colour_transform[component][c] * colour.error;
            }
        }
        args.to[plane.offset + u64(y) * plane.stride + x] = pair;
    }
    clipped = warp_sum(clipped);
    if (lane_index() == 0 && clipped != 0) atomic_add(&args.clipped[component], clipped);
}

// One direction of a plane. Samples at odd places on the plane's own grid become high-pass coefficients.
struct WaveletAxis {
    u32 start, length;

    // The sample that stands at `index` when the ends are mirrored again and again (T.800 F.3.7).
    DEVICE u32 mirrored(i32 index) const {
        if (u32(index) < length) return index;
        const u32 period = greater(2 * length - 2, 1u), place = u32(greater(index, -index)) % period;
        return place < length ? place : period - place;
    }

    DEVICE bool is_high(u32 index) const { return (start + index) % 2 != 0; }

    // Where the coefficient goes: all the low-pass ones come first.
    DEVICE u32 destination(u32 index) const {
        const u32 lows = (start + length + 1) / 2 - (start + 1) / 2;
        return (is_high(index) ? lows : 0) + index / 2;
    }

    // The analysis filters, with gains of 1 and 2. A single sample is not filtered (F.4.8).
    DEVICE f32 tap(u32 index, i32 distance) const {
        constexpr f32 LOW[] = {0.602949018f, 0.266864118f, -0.078223267f, -0.016864118f, 0.026748757f};
        constexpr f32 HIGH[] = {1.115087052f, -0.591271763f, -0.057543526f, 0.091271763f, 0};
        if (length == 1) return distance != 0 ? 0.0f : is_high(index) ? 2.0f : 1.0f;
        return is_high(index) ? HIGH[distance] : LOW[distance];
    }
};

struct WaveletFilter {
    f32 taps[REACH + 1];

    DEVICE WaveletFilter(const WaveletAxis &axis, u32 index) {
#pragma unroll
        for (i32 distance = 0; distance <= REACH; distance++) taps[distance] = axis.tap(index, distance);
    }

    DEVICE ErrorPair apply(const ErrorPair (&around)[2 * REACH + 1]) const {
        ErrorPair sum = {0, 0};
#pragma unroll
        for (i32 offset = -REACH; offset <= REACH; offset++) {
            const f32 tap = taps[greater(offset, -offset)];
            sum.source = multiply_add(tap, around[REACH + offset].source, sum.source);
            sum.error = multiply_add(tap, around[REACH + offset].error, sum.error);
        }
        return sum;
    }
};

// One level. The thread filters each row across, and slides a window of those results down its column.
KERNEL(compare_decompose, DecomposeArgs, COMPARE_THREADS, 6) {
    const u32 x = block_x() * COMPARE_THREADS + thread_index(), top = block_y() * WAVELET_ROWS;
    const TilePlane plane = args.planes[block_z()];
    if (x >= plane.width || top >= plane.height) return;
    const WaveletAxis columns = {plane.left, plane.width}, rows = {plane.top, plane.height};
    const WaveletFilter across(columns, x);
    u32 neighbours[2 * REACH + 1];
#pragma unroll
    for (i32 offset = -REACH; offset <= REACH; offset++)
        neighbours[REACH + offset] = columns.mirrored(x + offset);
    ErrorPair window[2 * REACH + 1] = {};
    const i32 bottom = lesser(top + WAVELET_ROWS, plane.height);
    for (i32 y = i32(top) - 2 * REACH; y < bottom; y++) {
        const ErrorPair *row = &args.from[plane.offset + u64(rows.mirrored(y + REACH)) * plane.stride];
        ErrorPair around[2 * REACH + 1];
#pragma unroll
        for (i32 at = 0; at <= 2 * REACH; at++) around[at] = load_pair(row + neighbours[at]);
#pragma unroll
        for (i32 at = 0; at < 2 * REACH; at++) window[at] = window[at + 1];
        window[2 * REACH] = across.apply(around);
        if (y < i32(top)) continue;
        const u64 place = plane.offset + u64(rows.destination(y)) * plane.stride + columns.destination(x);
        args.to[place] = WaveletFilter(rows, y).apply(window);
    }
}
