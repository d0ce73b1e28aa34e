// Quantises a code-block and slices it into bit-planes.
//
// A lane owns a patch of the block: one stripe (4 rows) by 32 columns, held as four words with bit x
// for column x. Lanes follow the scan order. A 64x64 block fills a warp; smaller ones share it.
#pragma once
#include "pool.cuh"

struct Mask {
    u32 rows[4];

    DEVICE u32 &operator[](u32 row) { return rows[row]; }
    DEVICE u32 operator[](u32 row) const { return rows[row]; }
    DEVICE u32 columns() const { return rows[0] | rows[1] | rows[2] | rows[3]; }
    DEVICE u32 count() const {
        return count_ones(rows[0]) + count_ones(rows[1]) + count_ones(rows[2]) + count_ones(rows[3]);
    }
};
DEVICE Mask operator&(Mask a, Mask b) { return {{a[0] & b[0], a[1] & b[1], a[2] & b[2], a[3] & b[3]}}; }
DEVICE Mask operator|(Mask a, Mask b) { return {{a[0] | b[0], a[1] | b[1], a[2] | b[2], a[3] | b[3]}}; }
DEVICE Mask operator^(Mask a, Mask b) { return {{a[0] ^ b[0], a[1] ^ b[1], a[2] ^ b[2], a[3] ^ b[3]}}; }
DEVICE Mask operator~(Mask a) { return {{~a[0], ~a[1], ~a[2], ~a[3]}}; }

// The lanes that share a block.
struct Team {
    u32 lanes, strips;                            // powers of two
    u32 rank;                                     // this lane's place among them
    u32 has_west, has_east, has_north, has_south; // all ones where that neighbour is in the team

    DEVICE Team(u32 log_lanes, u32 log_strips)
        : lanes(1u << log_lanes), strips(1u << log_strips), rank(lane_index() & (lanes - 1)),
          has_west(rank & (strips - 1) ? ~0u : 0), has_east(~rank & (strips - 1) ? ~0u : 0),
          has_north(rank >= strips ? ~0u : 0), has_south(rank + strips < lanes ? ~0u : 0) {}

    DEVICE bool is_last() const { return rank == lanes - 1; }
    DEVICE u32 from_last(u32 value) const { return shuffle(value, lane_index() | (lanes - 1)); }

    // The sum over this lane and those before it.
    template <typename T> DEVICE T running_sum(T value) const {
#pragma unroll
        for (u32 step = 0; step < 5; step++) {
            T before = shuffle_up(u32(value), 1u << step);
            if constexpr (sizeof(T) == 8) before |= u64(shuffle_up(u64(value) >> 32, 1u << step)) << 32;
            if (rank >> step) value += before;
        }
        return value;
    }
};

DEVICE u32 maximum_over(u32 lanes, u32 value) {
#pragma unroll
    for (u32 step = 0; step < 5; step++) value = greater(value, shuffle_xor(value, (lanes - 1) & 1u << step));
    return value;
}

template <u32 BY, u32 LOW> DEVICE void swap_bit_blocks(u32 (&words)[8]) {
#pragma unroll
    for (u32 pair = 0; pair < 4; pair++) {
        const u32 i = pair / BY * 2 * BY + pair % BY, first = words[i], second = words[i + BY];
        words[i] = select_bits(LOW, first, second << BY);
        words[i + BY] = select_bits(LOW, first >> BY, second);
    }
}

// Swaps the word index with the bit index, in each of the four bytes.
DEVICE void transpose_bits(u32 (&words)[8]) {
    swap_bit_blocks<4, 0x0f0f0f0f>(words);
    swap_bit_blocks<2, 0x33333333>(words);
    swap_bit_blocks<1, 0x55555555>(words);
}

// Byte `index` of each of four words.
DEVICE u32 gather_bytes(u32 a, u32 b, u32 c, u32 d, u32 index) {
    const u32 selector = 0x40 + 0x11 * index;
    return permute(permute(a, b, selector), permute(c, d, selector), 0x5410);
}

// Slice 0 holds signs; then come the planes under the step, if gains are wanted; then the magnitude.
template <bool REVERSIBLE, bool GAINS> struct BitPlanes {
    static constexpr u32 FIRST = GAINS ? 1 + GAIN_PLANES : 1;
    static constexpr u32 SLICES = 32;
    static_assert(FIRST + MAX_PLANES <= SLICES);

    // The coefficient in the slices' order of bits. Adds its error at the last plane to `residual`.
    DEVICE static u32 quantise(u32 bits, f32 multiplier, u32 &residual) {
        if constexpr (REVERSIBLE) return u32(__builtin_abs(i32(bits))) << FIRST | bits >> 31;
        constexpr u32 STEP = 1u << FRACTION_BITS;
        const u32 fine = u32(__builtin_fabsf(as_float(bits)) * multiplier);
        const i32 error = fine < STEP ? fine : fine % STEP - STEP / 2;
        residual += error * error;
        return funnel_left(bits, fine >> (FRACTION_BITS + 1 - FIRST), 1);
    }

    // Fills `slices`, as far as any block of the warp needs them, and returns the planes in this lane's.
    DEVICE static u32 load_patch(const u32 *first, u32 stride, u32 columns, i32 rows, f32 multiplier,
                                 Mask (&slices)[SLICES], u32 &residual) {
        u32 all = 0, filled = 0; // a nibble for each row: its bytes of slices written
#pragma unroll 1
        for (u32 row = 0; row < 4; row++, first += stride) {
            const u32 wanted = i32(row) < rows ? columns : 0;
            u32 values[32], in_row = 0;
#pragma unroll
            for (u32 x = 0; x < 32; x += 4) {
                const Words4 four = wanted >> x & 15 ? load((const Words4 *)(first + x)) : Words4{};
#pragma unroll
                for (u32 i = 0; i < 4; i++) values[x + i] = four.at[i];
            }
            if (wanted + 1 > 1) {
#pragma unroll
                for (u32 x = 0; x < 32; x++) values[x] = wanted >> x & 1 ? values[x] : 0;
            }
#pragma unroll
            for (u32 x = 0; x < 32; x++) in_row |= values[x] = quantise(values[x], multiplier, residual);
            all |= in_row;
            // Nothing reads the sign or fraction of a sample that never becomes significant.
            if (in_row >> FIRST == 0) in_row = 0;
#pragma unroll 1
            for (u32 byte = 0; byte < 4 && any_lane(in_row >> 8 * byte); byte++) {
                u32 words[8];
#pragma unroll
                for (u32 x = 0; x < 8; x++)
                    words[x] = gather_bytes(values[x], values[x + 8], values[x + 16], values[x + 24], byte);
                transpose_bits(words);
#pragma unroll
                for (u32 bit = 0; bit < 8; bit++) slices[8 * byte + bit][row] = words[bit];
                filled += 1u << 4 * row;
            }
        }
        const u32 planes = bit_length(all >> FIRST), most = maximum_over(WARP, planes);
#pragma unroll 1
        for (u32 row = 0; most && row < 4; row++)
#pragma unroll 1
            for (u32 slice = 8 * (filled >> 4 * row & 15); slice < FIRST + most; slice++)
                slices[slice][row] = 0;
        return planes;
    }
};
