// Turns packed, semi-planar and big-endian samples into planes of 16-bit words, converting YCbCr to
// RGB on the way where asked. Planar frames skip this kernel.
//
// A thread owns one position in every component that has it; a block, part of a row.
#include "records.cuh"

struct Packing {
    u32 width, height, step, word_bytes, big_endian, shift;
};

struct UnpackArgs {
    Global<const FrameRows> from, to;
    Packing components[4];
    f32 matrix[3][4];
    u32 depth, converts;
};

constexpr u32 UNPACK_THREADS = 256;

DEVICE u32 read_sample(const Rows &rows, const Packing &packing, u32 x, u32 y, u32 depth) {
    const u8 *bytes = &rows.first[y * rows.stride + x * packing.step];
    u32 word = bytes[0];
    if (packing.word_bytes > 1) word |= bytes[1] << 8;
    if (packing.word_bytes > 2) word |= bytes[2] << 16 | u32(bytes[3]) << 24;
    if (packing.big_endian) word = permute(word, 0, packing.word_bytes > 2 ? 0x0123 : 0x4401);
    return word >> packing.shift & ((1u << depth) - 1);
}

// The constant term of each row includes the half that rounds.
DEVICE void convert_to_rgb(u32 (&samples)[4], const UnpackArgs &args) {
    const f32 y = samples[0], cb = samples[1], cr = samples[2], peak = (1u << args.depth) - 1;
#pragma unroll
    for (u32 c = 0; c < 3; c++) {
        const f32(&row)[4] = args.matrix[c];
        const f32 value = multiply_add(row[2], cr, multiply_add(row[1], cb, multiply_add(row[0], y, row[3])));
        samples[c] = u32(lesser(greater(value, 0.0f), peak));
    }
}

KERNEL(unpack, UnpackArgs, UNPACK_THREADS, 1) {
    const u32 x = block_x() * UNPACK_THREADS + thread_index(), y = block_y();
    const FrameRows &from = args.from[block_z()], &to = args.to[block_z()];
    u32 samples[4] = {};
    bool inside[4];
#pragma unroll
    for (u32 c = 0; c < 4; c++) {
        inside[c] = x < args.components[c].width && y < args.components[c].height;
        if (inside[c]) samples[c] = read_sample(from.components[c], args.components[c], x, y, args.depth);
    }
    if (args.converts) convert_to_rgb(samples, args);
#pragma unroll
    for (u32 c = 0; c < 4; c++) {
        const Rows &rows = to.components[c];
        if (inside[c]) ((u16 *)&rows.first[y * rows.stride])[x] = samples[c];
    }
}
