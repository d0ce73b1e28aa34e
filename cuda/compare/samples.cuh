// Reads the two pictures that are compared, and adds up what the lanes of a warp have found.
#pragma once
#include "from_rust.cuh"

// The same row of one component in both pictures. Samples come unsigned: signed ones have half their
// range added.
struct RowPair {
    const u8 *source_row, *decoded_row;
    SampleKind kind;

    DEVICE RowPair(const PicturePairs &pairs, u32 frame, u32 component, u32 y) : kind(pairs.kind) {
        const Rows source = pairs.sources[frame].components[component];
        const Rows decoded = pairs.decoded[frame].components[component];
        source_row = &source.first[y * source.stride];
        decoded_row = &decoded.first[y * decoded.stride];
    }

    DEVICE u32 source(u32 x) const { return read(source_row, x, kind.source_bytes); }
    DEVICE u32 decoded(u32 x) const { return read(decoded_row, x, kind.decoded_bytes) ^ kind.sign_bit; }

    DEVICE u32 read(const u8 *row, u32 x, u32 bytes) const {
        return (bytes == 2 ? ((const u16 *)row)[x] : row[x]) & kind.peak;
    }
};

// The value of the lane whose index differs in these `bits`.
DEVICE u32 from_lane(u32 value, u32 bits) { return shuffle_xor(value, bits); }
DEVICE f32 from_lane(f32 value, u32 bits) { return as_float(shuffle_xor(as_bits(value), bits)); }
DEVICE u64 from_lane(u64 value, u32 bits) {
    const u64 high = shuffle_xor(u32(value >> 32), bits);
    return high << 32 | shuffle_xor(u32(value), bits);
}

template <typename T> DEVICE T warp_sum(T value) {
#pragma unroll
    for (u32 bits = WARP / 2; bits > 0; bits /= 2) value += from_lane(value, bits);
    return value;
}

template <typename T> DEVICE T warp_greatest(T value) {
#pragma unroll
    for (u32 bits = WARP / 2; bits > 0; bits /= 2) value = greater(value, from_lane(value, bits));
    return value;
}

// One wide access.
DEVICE ErrorPair load_pair(const ErrorPair *from) {
    const Words2 words = load((const Words2 *)from);
    return {as_float(words.at[0]), as_float(words.at[1])};
}
