// Reads and writes planar samples four at a time, for the kernels that come before the wavelet.
#pragma once
#include "from_rust.cuh"

// The four columns from `x` of one plane, and their neighbours. Past an edge, the edge repeats.
struct PlaneReader {
    Rows rows;
    PlaneShape shape;
    i32 x;
    bool whole;

    DEVICE PlaneReader(const Rows &rows, const PlaneShape &shape, i32 x)
        : rows(rows), shape(shape), x(x),
          whole(u32(x) + 4 <= shape.width &&
                !((rows.first.address | rows.stride) & (4 * shape.sample_bytes - 1))) {}

    DEVICE const u8 *row(i32 y) const {
        return &rows.first[u64(u32(lesser<i32>(greater(y, 0), shape.height - 1))) * u32(rows.stride)];
    }

    DEVICE u32 sample(const u8 *row, i32 offset) const {
        const u32 column = lesser<i32>(greater(x + offset, 0), shape.width - 1);
        return shape.sample_bytes == 2 ? ((const u16 *)row)[column] & ((1u << shape.depth) - 1) : row[column];
    }

    // Only if `x` is a multiple of four. Decoding is apart, so that loads need not wait for each other.
    DEVICE Words2 fetch(i32 y) const {
        const u8 *first = row(y);
        if (!whole)
            return {{sample(first, 0) | sample(first, 1) << 16, sample(first, 2) | sample(first, 3) << 16}};
        return shape.sample_bytes == 2 ? load((const Words2 *)first + u32(x) / 4)
                                       : Words2{{((const u32 *)first)[u32(x) / 4], 0}};
    }

    template <typename T> DEVICE void decode(const Words2 &words, T *samples) const {
        const bool halves = shape.sample_bytes == 2 || !whole;
#pragma unroll
        for (u32 i = 0; i < 4; i++)
            samples[i] =
                permute(words.at[0], words.at[1], halves ? 0x10 + 0x22 * i : i) & ((1u << shape.depth) - 1);
    }
};

// Writes the low halves of four words. Rows of the output have room up to a multiple of four.
DEVICE void write_samples(const Rows &rows, u32 x, u32 y, const u32 (&samples)[4]) {
    store((Words2 *)&rows.first[u64(y) * u32(rows.stride)] + x / 4,
          Words2{{permute(samples[0], samples[1], 0x5410), permute(samples[2], samples[3], 0x5410)}});
}
