// Turns packed, semi-planar, big-endian and signed samples into planes of unsigned 16-bit words.
// Unsigned planar frames skip this kernel.
//
// A thread owns one position in every component that has it; a block, part of a row.
#include "from_rust.cuh"

DEVICE u32 read_sample(const Rows &rows, const PackedComponent &packing, u32 x, u32 y, u32 depth) {
    const u32 field = packing.shift / 10 + x * packing.step;
    const u32 shift = packing.is_triple ? field % 3 * 10 : packing.shift;
    const u8 *bytes = &rows.first[y * rows.stride + (packing.is_triple ? field / 3 * 4 : x * packing.step)];
    u32 word = bytes[0];
    if (packing.word_bytes > 1) word |= bytes[1] << 8;
    if (packing.word_bytes > 2) word |= bytes[2] << 16 | u32(bytes[3]) << 24;
    if (packing.big_endian) word = permute(word, 0, packing.word_bytes > 2 ? 0x0123 : 0x4401);
    return word >> shift & ((1u << depth) - 1);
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
#pragma unroll
    for (u32 c = 0; c < 4; c++) {
        const Rows &rows = to.components[c];
        if (inside[c]) ((u16 *)&rows.first[y * rows.stride])[x] = samples[c] ^ args.sign_bit;
    }
}
