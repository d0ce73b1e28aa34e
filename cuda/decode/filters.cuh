// The inverse wavelets and colour transforms (T.800 F.3.8, G.2 and G.3).
//
// A lane has four neighbouring columns, of which the first is even. Each filter has:
// - `across`, for a row. The first and the last lane of the warp get wrong values.
// - `Column::push`, which takes a low-pass and a high-pass row, and gives the pair REACH pairs before.
// - `alone`, for a high-pass sample that is all there is of its row or column.
#pragma once
#include "from_rust.cuh"

// How a frame holds its samples.
struct SampleRange {
    // The magnitude of the lowest value before the level shift, the shift, and the bits of a sample.
    u32 half, shift, mask;
};

// Its sums wrap, as OpenJPEG's do on coefficients that no picture has.
struct Reversible {
    using Value = u32;
    static constexpr i32 REACH = 1;

    DEVICE static u32 from_bits(u32 bits) { return bits; }
    DEVICE static u32 to_bits(u32 value) { return value; }
    DEVICE static u32 even_step(u32 low, u32 a, u32 b) { return low - (i32(a + b + 2) >> 2); }
    DEVICE static u32 odd_step(u32 high, u32 a, u32 b) { return high + (i32(a + b) >> 1); }
    DEVICE static u32 alone(u32 high) { return i32(high) / 2; }

    DEVICE static void across(u32 (&row)[4]) {
        row[0] = even_step(row[0], shuffle_up(row[3], 1), row[1]);
        row[2] = even_step(row[2], row[1], row[3]);
        row[1] = odd_step(row[1], row[0], row[2]);
        row[3] = odd_step(row[3], row[2], shuffle_down(row[0], 1));
    }

    struct Column {
        u32 last_high = 0, last_even = 0;

        DEVICE void push(u32 &low, u32 &high) {
            const u32 even = even_step(low, last_high, high), odd = odd_step(last_high, last_even, even);
            last_high = high;
            low = last_even;
            high = odd;
            last_even = even;
        }
    };

    DEVICE static void to_colours(u32 &first, u32 &second, u32 &third) {
        const u32 green = first - (i32(second + third) >> 2);
        first = third + green;
        third = second + green;
        second = green;
    }

    DEVICE static u32 to_sample(u32 value, const SampleRange &range) {
        const i32 half = i32(range.half);
        return (greater(lesser(i32(value), half - 1), -half) + range.shift) & range.mask;
    }
};

// Every constant, and the order of every operation, is chosen to round as OpenJPEG does.
struct Irreversible {
    using Value = f32;
    static constexpr i32 REACH = 2;
    static constexpr f32 ALPHA = -1.586134342f, BETA = -0.052980118f, GAMMA = 0.882911075f,
                         DELTA = 0.443506852f;
    // K, and nearly 2 / K. The factor of two is the band's gain, which the steps leave out.
    static constexpr f32 LOW_GAIN = 1.230174105f, HIGH_GAIN = 1.625732422f;

    DEVICE static f32 from_bits(u32 bits) { return as_float(bits); }
    DEVICE static u32 to_bits(f32 value) { return as_bits(value); }
    DEVICE static f32 lift(f32 value, f32 a, f32 b, f32 weight) { return value - (a + b) * weight; }
    DEVICE static f32 alone(f32 high) { return high; }

    DEVICE static void lift_row(f32 (&row)[4], f32 even_weight, f32 odd_weight) {
        row[0] = lift(row[0], as_float(shuffle_up(as_bits(row[3]), 1)), row[1], even_weight);
        row[2] = lift(row[2], row[1], row[3], even_weight);
        row[1] = lift(row[1], row[0], row[2], odd_weight);
        row[3] = lift(row[3], row[2], as_float(shuffle_down(as_bits(row[0]), 1)), odd_weight);
    }

    DEVICE static void across(f32 (&row)[4]) {
#pragma unroll
        for (u32 column = 0; column < 4; column++) row[column] *= column % 2 ? HIGH_GAIN : LOW_GAIN;
        lift_row(row, DELTA, GAMMA);
        lift_row(row, BETA, ALPHA);
    }

    struct Column {
        // The latest value that has had no lifting step, one, two and three.
        f32 last[4] = {};

        DEVICE void push(f32 &low, f32 &high) {
            const f32 scaled = high * HIGH_GAIN, first = lift(low * LOW_GAIN, last[0], scaled, DELTA);
            const f32 second = lift(last[0], last[1], first, GAMMA);
            const f32 third = lift(last[1], last[2], second, BETA);
            low = last[3];
            high = lift(last[2], last[3], third, ALPHA);
            last[0] = scaled;
            last[1] = first;
            last[2] = second;
            last[3] = third;
        }
    };

    DEVICE static void to_colours(f32 &first, f32 &second, f32 &third) {
        const f32 luma = first, blue = second, red = third;
        first = luma + red * 1.402f;
        second = luma - blue * 0.34413f - red * 0.71414f;
        third = luma + blue * 1.772f;
    }

    DEVICE static u32 to_sample(f32 value, const SampleRange &range) {
        // Adding this rounds to the nearest integer, ties to even, and leaves it in the low bits.
        constexpr f32 ROUNDER = 3 << 22;
        const f32 half = f32(range.half), clamped = __builtin_fmaxf(__builtin_fminf(value, half - 1), -half);
        return as_bits(clamped + (ROUNDER + f32(range.shift))) & range.mask;
    }
};
