// Lifting over a strip of a picture, with the columns spread over a warp.
#pragma once
#include "filters.cuh"

// The part of a component that a warp transforms, in the coordinates of the level's input.
struct Strip {
    i32 left, right, top, bottom; // of the tile
    i32 x;                        // of this lane's first column
    i32 first_row, end_row;       // of the output
    bool exists;

    DEVICE Strip(const Decomposition &level, u32 segment_rows) {
        // A tile's left edge is even, and lanes start at multiples of four.
        const u32 strips = (level.tile_width + level.tile_width % 4 + STRIP_COLUMNS - 1) / STRIP_COLUMNS;
        const u32 segments = (level.tile_height + 2 * segment_rows - 1) / (2 * segment_rows);
        const u32 across = strips * ((level.width + level.tile_width - 1) / level.tile_width);
        const u32 warp = (block_x() * WAVELET_THREADS + thread_index()) / WARP;
        const u32 column = warp % across, row = warp / across;
        left = column / strips * level.tile_width;
        right = lesser(left + level.tile_width, level.width);
        top = row / segments * level.tile_height;
        bottom = lesser(top + level.tile_height, level.height);
        const i32 start = (left & ~3) + column % strips * STRIP_COLUMNS;
        x = start + 4 * (i32(lane_index()) - 1);
        first_row = top / 2 + row % segments * segment_rows;
        end_row = lesser<i32>(first_row + segment_rows, (bottom + 1) / 2);
        exists = start < right && top < bottom && first_row < end_row;
    }

    // Lanes beyond the halo compute values that nobody uses, so they need not reflect far.
    DEVICE u32 column(i32 index) const { return mirror(lesser(x + index, right + 4), left, right); }

    // If the tile's edges fall between lanes, the lifting can reflect there and no lane needs to.
    DEVICE bool has_even_edges() const { return (left | right) % 4 == 0; }
    DEVICE bool reads_whole() const { return has_even_edges() || (x >= left && x + 4 <= right); }
    DEVICE u32 column_to_read(i32 index) const {
        return has_even_edges() ? lesser(greater(x, left), right - 4) + index : column(index);
    }

    // Bit i says that this lane's column i is its to write.
    DEVICE u32 owned_columns() const {
        u32 inside = 0;
#pragma unroll
        for (i32 i = 0; i < 4; i++) inside |= (x + i >= left && x + i < right) << i;
        return lane_index() == 0 || lane_index() == WARP - 1 ? 0 : inside;
    }
};

// The lifting of one column, fed two rows at a time. Its output lags by STAGES - 1 pairs.
template <typename Filter> struct ColumnLifter {
    using Value = typename Filter::Value;
    Value evens[Filter::STAGES], odds[Filter::STAGES];

    // Takes an odd row and the even row below it; leaves a high and a low value in their places.
    DEVICE void push(Value &odd, Value &even) {
#pragma unroll
        for (i32 stage = 0; stage < Filter::STAGES; stage++) {
            const Value high = Filter::predict(stage, odd, evens[stage] + even);
            const Value low = Filter::update(stage, evens[stage], odds[stage] + high);
            odd = stage + 1 < Filter::STAGES ? odds[stage] : high;
            evens[stage] = even;
            odds[stage] = high;
            even = low;
        }
    }
};

// Lifts a row that is spread over the warp, leaving low values at even places.
template <typename Filter>
DEVICE void lift_row(typename Filter::Value (&at)[4], bool is_first, bool is_last) {
#pragma unroll
    for (i32 stage = 0; stage < Filter::STAGES; stage++) {
        const auto next = Filter::from_bits(shuffle_down(Filter::to_bits(at[0]), 1));
        at[1] = Filter::predict(stage, at[1], at[0] + at[2]);
        at[3] = Filter::predict(stage, at[3], at[2] + (is_last ? at[2] : next));
        const auto before = Filter::from_bits(shuffle_up(Filter::to_bits(at[3]), 1));
        at[0] = Filter::update(stage, at[0], (is_first ? at[1] : before) + at[1]);
        at[2] = Filter::update(stage, at[2], at[1] + at[3]);
    }
}
