// The two wavelets and their colour transforms (T.800 annexes F and G), as lifting steps.
#pragma once
#include "from_rust.cuh"

// RCT and 5/3.
struct Reversible {
    using Value = i32;
    // Pairs of a prediction and an update.
    static constexpr i32 STAGES = 1;

    DEVICE static Value from_bits(u32 bits) { return bits; }
    DEVICE static u32 to_bits(Value value) { return value; }
    DEVICE static Value predict(u32, Value odd, Value evens) { return odd - (evens >> 1); }
    DEVICE static Value update(u32, Value even, Value odds) { return even + ((odds + 2) >> 2); }

    DEVICE static void decorrelate(Value &first, Value &second, Value &third) {
        const Value red = first, green = second, blue = third;
        first = (red + 2 * green + blue) >> 2;
        second = blue - green;
        third = red - green;
    }
};

// ICT and 9/7. The wavelet's final scaling is left to the quantiser's multipliers.
struct Irreversible {
    using Value = f32;
    static constexpr i32 STAGES = 2;

    DEVICE static Value from_bits(u32 bits) { return as_float(bits); }
    DEVICE static u32 to_bits(Value value) { return as_bits(value); }
    DEVICE static Value predict(u32 stage, Value odd, Value evens) {
        return multiply_add(stage ? LIFT_GAMMA : LIFT_ALPHA, evens, odd);
    }
    DEVICE static Value update(u32 stage, Value even, Value odds) {
        return multiply_add(stage ? LIFT_DELTA : LIFT_BETA, odds, even);
    }

    DEVICE static void decorrelate(Value &first, Value &second, Value &third) {
        const Value green = second, red = first - green, blue = third - green;
        first = multiply_add(ICT_Y_RED, red, multiply_add(ICT_Y_BLUE, blue, green));
        second = multiply_add(ICT_CB_RED, red, 0.5f * blue);
        third = multiply_add(ICT_CR_BLUE, blue, 0.5f * red);
    }
};

// Whole-sample symmetric extension of the range [first, end).
DEVICE u32 mirror(i32 at, i32 first, i32 end) {
    if (end - first == 1) return first;
#pragma unroll 1
    while (at < first || at >= end) at = at < first ? 2 * first - at : 2 * (end - 1) - at;
    return at;
}
