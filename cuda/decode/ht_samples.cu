// Reads the magnitudes and signs of HT blocks, and writes their coefficients (T.814 7.3.7, 7.3.8 and 7.6).
//
// A warp owns a block, and a lane one quad of a row at a time. A quad's samples go down its left column,
// and then down its right.
#include "ht_block.cuh"
#include "ht_magsgn.cuh"

// The exponents of one row of the widest block, with a zero before the first and some after the last.
struct alignas(4) Exponents {
    u8 at[1024 + 4];
};

// The bound U on a quad's exponents. `above` starts at the column before the quad.
DEVICE u32 exponent_bound(u32 quad, const u8 *above) {
    const u32 left = *reinterpret_cast<const u16 *>(above), right = *reinterpret_cast<const u16 *>(above + 2);
    const u32 largest = greater(greater(left & 0xFF, left >> 8), greater(right & 0xFF, right >> 8));
    const u32 significance = significance_of(quad);
    return (quad >> 8) + (significance & (significance - 1) ? greater(largest, 2u) - 1 : 1);
}

// Gives each sample its sign and its magnitude in halves of a step, and the lower two their exponents.
DEVICE void read_quad(MagSgnReader &reader, u32 quad, u32 bound, u32 planes, u32 (&values)[4],
                      u32 (&lower)[2]) {
    const u32 significance = significance_of(quad), known = quad >> 4 & 15, known_ones = quad & known;
    u32 at = reader.claim(bound * count_ones(significance) - count_ones(known));
    u64 bits = reader.bits_at(at);
#pragma unroll
    for (u32 sample = 0; sample < 4; sample++) {
        // Two samples always fit in what was read, and four nearly always.
        if (sample == 2 && bound > 16) bits = reader.bits_at(at);
        const bool is_significant = significance >> sample & 1;
        const u32 count = is_significant ? bound - (known >> sample & 1) : 0;
        const u32 code = low_bits(u32(bits), count) | (known_ones >> sample & 1) << count;
        bits >>= count;
        at += count;
        values[sample] = is_significant ? code << 31 | ((code | 1) + 2) << (planes - 1) : 0;
        if (sample % 2) lower[sample / 2] = bit_length(code | is_significant);
    }
}

// `word` is the refinement of the quad's group, shifted down to the quad.
DEVICE void refine_quad(u32 word, const HtBlock &block, u32 (&values)[4]) {
    const u32 quarter = 1u << (block.planes - 2);
#pragma unroll
    for (u32 sample = 0; sample < 4; sample++) {
        const u32 own = word >> (sample / 2 * 4 + sample % 2);
        if (!values[sample])
            values[sample] = own & 1 ? 3 * quarter | (own << 15 & SIGN) : 0;
        else if (block.passes == 3)
            values[sample] = (values[sample] ^ (own & 1 ? 0 : 2 * quarter)) | quarter;
    }
}

DEVICE void store_quad(u32 *coefficients, const Target &target, u32 x, u32 y, const u32 (&values)[4]) {
#pragma unroll
    for (u32 row = 0; row < 2; row++) {
        if (x >= target.width || y + row >= target.height) return;
        u32 *to = coefficients + ((y + row) * target.stride + x);
        const Words2 pair = {
            {dequantise(values[row], target.half_step), dequantise(values[row + 2], target.half_step)}};
        if (x + 1 < target.width && target.first_word % 2 == 0) {
            store(reinterpret_cast<Words2 *>(to), pair);
        } else {
            to[0] = pair.at[0];
            if (x + 1 < target.width) to[1] = pair.at[1];
        }
    }
}

KERNEL(decode_ht_samples, BlockArgs, THREADS, 8) {
    SHARED u32 rings[BLOCK_WARPS][RING_WORDS];
    SHARED Exponents all_exponents[BLOCK_WARPS][2];
    const FrameRecord &frame = args.frames[block_y()];
    const u32 index = block_x() * BLOCK_WARPS + warp_index();
    if (index >= frame.ht_count) return;
    const HtBlock block = frame.ht_blocks[index];
    const u32 width = block.target.width, height = block.target.height, stride = row_words(block);
    const u32 first_byte = block.cleanup_end - block.cleanup_length, start = first_byte % 4;
    MagSgnReader reader{rings[warp_index()], reinterpret_cast<const u32 *>(&frame.bytes[first_byte - start]),
                        start, start + block.cleanup_length - suffix_length(frame, block)};
    Exponents *exponents = all_exponents[warp_index()];
    for (u32 column = lane_index(); column < width + 4; column += WARP)
        exponents[0].at[column] = exponents[1].at[column] = 0;

    const u16 *quads = reinterpret_cast<const u16 *>(&frame.scratch[block.first_word]);
    const u32 *refinement = &frame.scratch[first_refinement_word(block)];
    u32 *coefficients = &frame.coefficients[block.target.first_word];
    const auto fetch = [&](u32 x, u32 y) { return x < width && y < height ? quads[y * stride + x / 2] : 0; };
    u32 x = 2 * lane_index(), y = 0, ahead = fetch(x, y);
    bool is_damaged = false;
    while (y < height) {
        const bool ends_row = (x | (2 * WARP - 1)) + 1 >= width;
        const u32 next_x = ends_row ? 2 * lane_index() : x + 2 * WARP, next_y = ends_row ? y + 2 : y;
        const u32 quad = ahead;
        ahead = fetch(next_x, next_y);
        u32 values[4] = {}, lower[2] = {};
        sync_warp();
        if (any_lane(quad)) {
            const u32 bound = exponent_bound(quad, &exponents[1 - y / 2 % 2].at[x]);
            const u32 outside = (x + 1 < width ? 0 : 0xC) | (y + 1 < height ? 0 : 0xA);
            is_damaged |= bound > block.most_bits || significance_of(quad) & outside;
            read_quad(reader, quad, lesser<u32>(bound, block.most_bits), block.planes, values, lower);
        }
        exponents[y / 2 % 2].at[x + 1] = lower[0];
        exponents[y / 2 % 2].at[x + 2] = lower[1];
        if (block.passes > 1 && x < width)
            refine_quad(refinement[y / 4 * stride + x / 4] >> (x % 4 * 4 + y % 4), block, values);
        store_quad(coefficients, block.target, x, y, values);
        x = next_x;
        y = next_y;
    }
    if (is_damaged || reader.is_damaged) report_damage(frame);
}
