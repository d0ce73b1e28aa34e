// What the HT cleanup pass says of two neighbouring quads (T.814 7.3). src/encode/cpu/ht/quads.rs
// does the same on the CPU.
#pragma once
#include "from_rust.cuh"

constexpr u32 EACH_BYTE = 0x01010101;

// Four columns of two rows, as they were stored.
struct Patch {
    Words4 rows[2];

    // In the order of coding: down each column.
    DEVICE u32 operator[](u32 sample) const { return rows[sample % 2].at[sample / 2]; }
};

// A block as pairs of quads in raster order, in rows that are padded to a power of two.
struct PairGrid {
    const u32 *first;
    u32 stride, width, height, log_pitch;
    bool is_aligned;

    DEVICE PairGrid(const u32 *frame, const Block &block)
        : first(frame + block.offset), stride(block.stride), width(block.width), height(block.height),
          log_pitch(bit_length((width - 1) / 4)), is_aligned((block.offset | width) % 4 == 0) {}

    DEVICE u32 pitch() const { return 1u << log_pitch; }
    DEVICE u32 pairs() const { return (height + 1) / 2 << log_pitch; }
    DEVICE u32 x(u32 pair) const { return 4 * (pair & (pitch() - 1)); }
    DEVICE u32 y(u32 pair) const { return 2 * (pair >> log_pitch); }
    DEVICE u32 quads_across() const { return (width + 1) / 2; }

    // Samples outside the block are zeros.
    DEVICE Patch fetch(u32 pair) const {
        Patch patch = {};
        const u32 *const from = first + (y(pair) * stride + x(pair));
        if (is_aligned) {
#pragma unroll
            for (u32 row = 0; row < 2; row++)
                if (x(pair) < width && y(pair) + row < height)
                    patch.rows[row] = load((const Words4 *)(from + row * stride));
        } else {
#pragma unroll
            for (u32 i = 0; i < 8; i++)
                if (x(pair) + i % 4 < width && y(pair) + i / 4 < height)
                    patch.rows[i / 4].at[i % 4] = from[i / 4 * stride + i % 4];
        }
        return patch;
    }
};

struct Quad {
    // Twice each magnitude less one, or 0. Its length in bits is the sample's exponent.
    u32 odd[4];
    // A byte for each sample: 1 if it is significant.
    u32 significant;

    DEVICE explicit Quad(const u32 *magnitudes) {
#pragma unroll
        for (u32 i = 0; i < 4; i++) odd[i] = opaque(greater<i32>(opaque(2 * magnitudes[i] - 1), 0));
        significant =
            permute(permute(odd[0], odd[1], 0x40), permute(odd[2], odd[3], 0x40), 0x5410) & EACH_BYTE;
    }

    // Its part of the context of the quad on its right, in the first row and in the others.
    DEVICE u32 first_context() const {
        return ((odd[0] | odd[1]) & 1) | (odd[2] & 1) << 1 | (odd[3] & 1) << 2;
    }
    DEVICE u32 later_context() const { return ((odd[2] | odd[3]) & 1) << 1; }
};

// What later pairs need of a pair: the exponents of its lower row, and its part of a context.
struct alignas(4) Trace {
    u8 left, middle, right, context;
};

struct QuadCode {
    u32 codeword, length;
    u32 excess; // u: by how much the bound on its exponents exceeds the prediction
    u32 widths; // a byte for each sample: its bits in MagSgn

    // `above` is the largest exponent of the four samples over it. `context` counts on through both tables.
    DEVICE QuadCode(const Quad &quad, u32 above, const u32 *codes, u32 context) {
        const bool several = quad.significant & (quad.significant - 1);
        const i32 predicted = greater<i32>(opaque(several ? above : 0) - 1, 1);
        const i32 top = top_bit(quad.odd[0] | quad.odd[1] | quad.odd[2] | quad.odd[3]);
        const u32 bound = greater(top + 1, predicted), shift = greater(top, predicted);
        const u32 pattern = (quad.significant * 0x0103091b >> 24) + (quad.odd[0] >> shift) +
                            3 * (quad.odd[1] >> shift) + 9 * (quad.odd[2] >> shift) +
                            27 * (quad.odd[3] >> shift);
        const u32 entry = codes[opaque(context * HT_PATTERNS + pattern)];
        codeword = entry >> 1 & 0x7f;
        length = entry >> 25;
        excess = bound - predicted;
        widths = quad.significant * bound - (entry & EACH_BYTE);
    }
};

// The MagSgn bits of some samples, at most 64, gathered from the top down.
struct MagSgnBits {
    u32 low = 0, high = 0;

    // Takes the low `width` bits of the sample's value, modulo 32.
    DEVICE void push(u32 magnitude, u32 stored, u32 width) {
        low = funnel_right(low, high, width);
        high = funnel_right(high, funnel_left(stored, magnitude - 1, 1), width);
    }
    DEVICE u64 take(u32 count) const { return (u64(high) << 32 | low) >> (-count % 64); }
};
