// Quantises a pair of quads for the HT coder. src/encode/cpu/ht/quantise.rs does the same on the CPU.
#pragma once
#include "ht_quads.cuh"

// The sums of a lane over its block, in the units of the residual.
struct Errors {
    u32 residual = 0;
    u64 gain = 0;
};

// With the 5/3 wavelet the coefficients are the magnitudes.
struct WholePair {
    u32 magnitudes[8], any = 0;

    DEVICE WholePair(const Patch &patch, f32, const Rounding &) {
#pragma unroll
        for (u32 i = 0; i < 8; i++) any |= magnitudes[i] = __builtin_abs(i32(patch[i]));
    }
    DEVICE bool is_faint() const { return !any; }
    DEVICE void drop(Errors &) const {}
    DEVICE void round(const Rounding &, Errors &) const {}
};

struct FinePair {
    // With a fraction, until they are rounded.
    u32 magnitudes[8], any = 0;
    u32 energy = 0; // modulo 2^32
    bool faint;

    DEVICE FinePair(const Patch &patch, f32 multiplier, const Rounding &rounding) {
#pragma unroll
        for (u32 i = 0; i < 8; i++) {
            any |= magnitudes[i] = u32(__builtin_fabsf(as_float(patch[i]) * multiplier));
            energy += magnitudes[i] * magnitudes[i];
        }
        faint = any < rounding.faint_bits && energy < rounding.faint_energy;
    }
    DEVICE bool is_faint() const { return faint; }
    DEVICE void drop(Errors &errors) const { errors.residual += energy; }

    DEVICE u64 whole_energy() const {
        if (__builtin_expect(any < 1u << 14, 1)) return energy;
        u64 sum = 0;
#pragma unroll
        for (u32 i = 0; i < 8; i++) {
            const u32 bounded = lesser(opaque(magnitudes[i]), HT_LARGEST_FINE);
            sum += u64(bounded) * bounded;
        }
        return sum;
    }

    DEVICE void round(const Rounding &rounding, Errors &errors) {
        constexpr u32 STEP = 1u << FRACTION_BITS;
        const u64 before = whole_energy();
        const u32 least = opaque(faint ? ~0u : rounding.least);
        u32 after = 0;
#pragma unroll
        for (u32 i = 0; i < 8; i++) {
            const u32 fine = magnitudes[i],
                      middle = (greater<i32>(fine - rounding.bias, STEP) & -STEP) | STEP / 2;
            const u32 decoded = opaque(fine >= least ? opaque(middle) : 0);
            after += (fine - decoded) * (fine - decoded);
            magnitudes[i] = decoded >> FRACTION_BITS;
        }
        errors.residual += after;
        errors.gain += before - after;
    }
};
