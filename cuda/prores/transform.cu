// Turns the coefficients of each slice into its samples, in place, with FFmpeg's integer arithmetic.
//
// A lane owns one block of 8x8; a warp, 32 blocks of a row of macroblocks in their coded order. So a warp
// has whole slices, and no other reads what it overwrites.
#include "slices.cuh"

using Block = i32[8][8];

// `from` is the block's DC, in a slice with so many blocks.
DEVICE void load_block(Block &block, const u16 *from, u32 blocks, u32 stride, bool is_field) {
    // Row times 8 plus column, for a progressive picture.
    constexpr u8 SCAN[64] = {0,  1,  8,  9,  2,  3,  10, 11, 16, 17, 24, 25, 18, 19, 26, 27,
                             4,  5,  12, 20, 13, 6,  7,  14, 21, 28, 29, 22, 15, 23, 30, 31,
                             32, 33, 40, 48, 41, 34, 35, 42, 49, 56, 57, 50, 43, 36, 37, 44,
                             51, 58, 59, 52, 45, 38, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63};
#pragma unroll
    for (u32 index = 0; index < 64; index++)
        block[SCAN[index] / 8][SCAN[index] % 8] = from[index / 4 * stride + index % 4 * blocks];
    if (!is_field) return;
#pragma unroll
    for (u32 index = 0; index < 64; index++) {
        // The scan of a field is the transpose.
        const u32 y = index / 8, x = index % 8;
        if (x >= y) continue;
        const i32 below = block[y][x];
        block[y][x] = block[x][y];
        block[x][y] = below;
    }
}

// Products wrap to 16 bits.
DEVICE void dequantise(Block &block, const u8 *matrix, u32 quantiser) {
    const u32 scale = quantiser > 128 ? 4 * (quantiser - 96) : quantiser;
#pragma unroll
    for (u32 y = 0; y < 8; y++) {
        const Words2 weights = load((const Words2 *)matrix + y);
#pragma unroll
        for (u32 x = 0; x < 8; x++)
            block[y][x] = short(block[y][x] * scale * u8(weights.at[x / 4] >> x % 4 * 8));
    }
}

// One dimension of the inverse DCT. `w[k]` stands for cos(k pi / 16), and sums wrap to 32 bits.
DEVICE void inverse_dct(i32 (&v)[8], const u32 (&w)[8], u32 rounding, u32 shift) {
    const u32 sum = w[4] * (v[0] + v[4]) + rounding, difference = w[4] * (v[0] - v[4]) + rounding;
    const u32 outer = w[2] * v[2] + w[6] * v[6], inner = w[6] * v[2] - w[2] * v[6];
    const u32 even[4] = {sum + outer, difference + inner, difference - inner, sum - outer};
    const u32 odd[4] = {w[1] * v[1] + w[3] * v[3] + w[5] * v[5] + w[7] * v[7],
                        w[3] * v[1] - w[7] * v[3] - w[1] * v[5] - w[5] * v[7],
                        w[5] * v[1] - w[1] * v[3] + w[7] * v[5] + w[3] * v[7],
                        w[7] * v[1] - w[5] * v[3] + w[3] * v[5] - w[1] * v[7]};
#pragma unroll
    for (u32 x = 0; x < 4; x++) {
        v[x] = i32(even[x] + odd[x]) >> shift;
        v[7 - x] = i32(even[x] - odd[x]) >> shift;
    }
}

// Returns whether all results fit in 16 bits. If not, FFmpeg's plain code wraps them and its SIMD saturates.
DEVICE bool transform_rows(Block &block, const ProresArithmetic &arithmetic) {
    u32 all_bits = 0;
#pragma unroll
    for (u32 y = 0; y < 8; y++) {
        i32(&row)[8] = block[y];
        // FFmpeg halves a lone DC, which at 12 bits does not always round as the full sum does.
        const bool is_flat = !(row[1] | row[2] | row[3] | row[4] | row[5] | row[6] | row[7]);
        const u32 rounding =
            is_flat ? row[0] * ((1 << (arithmetic.row_shift - 1)) - arithmetic.cosines[4]) : 0;
        inverse_dct(row, arithmetic.cosines, rounding + (1 << (arithmetic.row_shift - 1)),
                    arithmetic.row_shift);
#pragma unroll
        for (u32 x = 0; x < 8; x++) {
            all_bits |= row[x] + 0x8000;
            if (y > 0) continue;
            row[x] += arithmetic.bias;
            all_bits |= row[x] + 0x8000;
        }
    }
    return all_bits >> 16 == 0;
}

DEVICE void transform_columns(Block &block, const ProresArithmetic &arithmetic) {
#pragma unroll
    for (u32 x = 0; x < 8; x++) {
        i32 column[8];
#pragma unroll
        for (u32 y = 0; y < 8; y++) column[y] = block[y][x];
        inverse_dct(column, arithmetic.cosines, 0, arithmetic.column_shift);
#pragma unroll
        for (u32 y = 0; y < 8; y++) block[y][x] = column[y];
    }
}

DEVICE void store_block(const Block &block, u16 *to, const ProresPlane &plane, u32 depth) {
    // SDI reserves the four lowest and the four highest codes.
    const auto sample = [&](i32 value) { return widen(lesser(greater(value, 4), (1 << depth) - 5), plane); };
#pragma unroll
    for (u32 y = 0; y < 8; y++) {
        Words4 row;
#pragma unroll
        for (u32 pair = 0; pair < 4; pair++)
            row.at[pair] = sample(block[y][2 * pair]) | sample(block[y][2 * pair + 1]) << 16;
        store((Words4 *)&to[y * plane.stride], row);
    }
}

KERNEL(prores_transform, ProresArgs, TRANSFORM_THREADS, 4) {
    const ProresPicture &picture = args.pictures[block_z() / ALPHA];
    const u32 component = block_z() % ALPHA, row = block_y();
    const u32 log_blocks = log_blocks_in_macroblock(args, component);
    const u32 in_row = block_x() * TRANSFORM_THREADS + thread_index();
    const u32 blocks_across = args.macroblocks_across << log_blocks;
    if (row >= picture.macroblocks_down || in_row - lane_index() >= blocks_across) return;
    // Lanes past the end of the row repeat its last block, and store nothing.
    const u32 own = lesser(in_row, blocks_across - 1);
    const SliceSpan span = span_at(args, picture, own >> log_blocks);
    const u32 slice =
        row * slices_before(picture, args.macroblocks_across) + slices_before(picture, span.first);
    const u32 in_slice = own - (span.first << log_blocks);
    const ProresPlane plane = picture.planes[component];
    u16 *origin = slice_origin(args, picture, component, row, span);

    Block block;
    load_block(block, origin + in_slice, 1 << log_blocks << span.log_width, plane.stride, picture.is_field);
    dequantise(block, picture.matrices[component > 0], picture.packet[picture.slice_starts[slice] + 1]);
    if (!transform_rows(block, args.arithmetic)) atomic_or(&args.refused[picture.frame], 1);
    transform_columns(block, args.arithmetic);
    sync_warp();
    // In a macroblock, the blocks of luma go across first, and those of chroma down first.
    const u32 x = component == 0 ? in_slice / 4 * 2 + in_slice % 2 : in_slice / 2;
    const u32 y = component == 0 ? in_slice / 2 % 2 : in_slice % 2;
    if (own == in_row) store_block(block, origin + 8 * (y * plane.stride + x), plane, args.depth);
}
