// The CRC-32 of each frame's planar samples, one component in a launch.
//
// A thread owns four columns of CHECKSUM_ROWS rows, and sums them as if every other sample were zero. A block
// owns neighbouring columns of one frame. src/convert/gpu/checksum/ explains the tables.
//
// From Rust: src/convert/gpu/checksum/arguments.rs
#include "convert/planes.cuh"

// The product modulo the polynomial, by Horner's rule.
DEVICE u32 multiply(u32 a, u32 b) {
    u32 product = 0;
#pragma unroll
    for (u32 bit = 0; bit < 32; bit++)
        product = product >> 1 ^ (product & 1 ? POLYNOMIAL : 0) ^ (a >> bit & 1 ? b : 0);
    return product;
}

// What four bytes have become one row further on.
DEVICE u32 step(const u32 *tables, u32 word) {
    return tables[word & 255] ^ tables[256 + (word >> 8 & 255)] ^ tables[512 + (word >> 16 & 255)] ^
           tables[768 + (word >> 24)];
}

// The register of one thread, at its own columns in the row below its last.
DEVICE u32 sum_columns(const ChecksumArgs &args, const u32 *steps, u32 x) {
    const PlaneReader reader(args.frames[block_z()].components[args.component], args.shape, i32(x));
    const u32 top = block_y() * CHECKSUM_ROWS, bottom = lesser(top + CHECKSUM_ROWS, args.shape.height);
    u32 sum = 0;
#pragma unroll 4
    for (u32 y = top; y < bottom; y++) {
        u32 samples[4];
        reader.decode(reader.fetch(i32(y)), samples);
        // Zeros past the edge add nothing, though they lie where the next row's samples do.
#pragma unroll
        for (u32 i = 0; i < 4; i++) samples[i] = x + i < args.shape.width ? samples[i] ^ args.flip : 0;
        if (args.shape.depth > 8)
            sum = step(steps, sum ^ samples[0] ^ samples[1] << 16) ^
                  step(steps + STEP_ENTRIES / 2, samples[2] | samples[3] << 16);
        else
            sum = step(steps, sum ^ samples[0] ^ samples[1] << 8 ^ samples[2] << 16 ^ samples[3] << 24);
    }
    return sum;
}

KERNEL(checksum, ChecksumArgs, CHECKSUM_THREADS, 8) {
    SHARED u32 steps[STEP_ENTRIES];
    for (u32 i = thread_index(); i < STEP_ENTRIES; i += CHECKSUM_THREADS) steps[i] = args.steps[i];
    sync_block();
    const u32 group = block_x() * CHECKSUM_THREADS + thread_index();
    u32 sum = 0;
    if (4 * group < args.shape.width)
        sum = multiply(sum_columns(args, steps, 4 * group), args.to_row_start[group]);
    for (u32 bit = 1; bit < WARP; bit *= 2) sum ^= shuffle_xor(sum, bit);
    if (lane_index() == 0)
        __atomic_fetch_xor(&args.checksums[block_z()], multiply(sum, args.to_frame_end[block_y()]),
                           __ATOMIC_RELAXED);
}
