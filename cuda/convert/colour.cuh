// Changes the colour model of one pixel.
#pragma once
#include "planes.cuh"

DEVICE f32 clamp(f32 value, f32 low, f32 high) { return __builtin_fminf(__builtin_fmaxf(value, low), high); }

// A curve is made of straight pieces, and the high bits of the float select one.
DEVICE f32 follow_curve(const f32 (*pieces)[2], f32 value) {
    value = clamp(value, as_float(CURVE_START), 1.0f);
    const Words2 piece = load((const Words2 *)pieces + ((as_bits(value) - CURVE_START) >> CURVE_SHIFT));
    return multiply_add(as_float(piece.at[0]), value, as_float(piece.at[1]));
}

// Adding 2^23 rounds to a whole number, which is then the low half of the word.
DEVICE u32 rounded(f32 value) { return as_bits(value + 8388608.0f); }

// Leaves each sample in the low half of a word.
template <bool LIGHT>
DEVICE void convert_pixel(const ConvertArgs &args, f32 (&at)[3], f32 cover, u32 (&samples)[3]) {
    f32 signal[3];
#pragma unroll
    for (u32 c = 0; c < 3; c++) {
        const f32(&row)[4] = args.matrix[c];
        signal[c] = cover * multiply_add(row[2], at[2],
                                         multiply_add(row[1], at[1], multiply_add(row[0], at[0], row[3])));
        signal[c] = LIGHT ? follow_curve(args.to_light.get(), signal[c]) : clamp(signal[c], 0.0f, args.peak);
    }
#pragma unroll
    for (u32 c = 0; c < 3; c++) {
        const f32(&row)[3] = args.to_xyz[c];
        const f32 light =
            multiply_add(row[2], signal[2], multiply_add(row[1], signal[1], row[0] * signal[0]));
        samples[c] = rounded(LIGHT ? follow_curve(args.to_codes.get(), light) : signal[c]);
    }
}
