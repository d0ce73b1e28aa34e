// Changes the colour model: YCbCr to RGB, or anything to X'Y'Z'. src/convert/cpu does the same
// operations in the same order.
//
// A thread owns four neighbouring pixels in each of PLANE_ROWS rows.
#include "colour.cuh"

static_assert(GROUP == 4);

DEVICE void interpolate_chroma(const ConvertArgs &args, const PlaneReader &reader, u32 y, f32 (&values)[4]) {
    const i32 halves = 2 * y - args.chroma_top, above = halves >> (args.log_down + 1);
    // In eighths of a row of chroma.
    const f32 share = 0.125f * f32((u32(halves) << (2 - args.log_down)) % 8);
    f32 column[4];
#pragma unroll
    for (i32 tap = 0; tap < 4; tap++) column[tap] = reader.sample(reader.row(above), tap);
    if (share != 0) {
#pragma unroll
        for (i32 tap = 0; tap < 4; tap++)
            column[tap] =
                multiply_add(share, reader.sample(reader.row(above + 1), tap) - column[tap], column[tap]);
    }
#pragma unroll
    for (u32 i = 0; i < 4; i++) {
        values[i] = 0;
#pragma unroll
        for (u32 tap = 0; tap < 4; tap++) values[i] = multiply_add(args.taps[tap][i], column[tap], values[i]);
    }
}

template <bool LIGHT, bool SUBSAMPLED> DEVICE void convert(const ConvertArgs &args) {
    const u32 x = 4 * (block_x() * PLANE_THREADS + thread_index()), top = block_y() * PLANE_ROWS;
    if (x >= args.full.width) return;
    const Rows *from = args.from[block_z()].components, *to = args.to[block_z()].components;
    const Rows outputs[3] = {to[0], to[1], to[2]};
    const i32 chroma_x = SUBSAMPLED ? i32(x >> args.log_across) - (args.log_across > 0) : x;
    const PlaneShape chroma = SUBSAMPLED ? args.chroma : args.full;
    const PlaneReader readers[3] = {{from[0], args.full, i32(x)},
                                    {from[args.colours / 2], chroma, chroma_x},
                                    {from[args.colours - 1], chroma, chroma_x}};
    constexpr u32 FULL = SUBSAMPLED ? 1 : 3;
    Words2 next[FULL];
#pragma unroll
    for (u32 c = 0; c < FULL; c++) next[c] = readers[c].fetch(top);
#pragma unroll 1
    for (u32 y = top; y < lesser(top + PLANE_ROWS, args.full.height); y++) {
        f32 values[3][4], cover[4] = {1, 1, 1, 1};
        u32 samples[3][4];
#pragma unroll
        for (u32 c = 0; c < FULL; c++) {
            readers[c].decode(next[c], values[c]);
            next[c] = readers[c].fetch(y + 1);
        }
#pragma unroll
        for (u32 c = FULL; c < 3; c++) interpolate_chroma(args, readers[c], y, values[c]);
        if (args.has_alpha) {
            const PlaneReader reader(from[args.colours], args.full, x);
            u32 alpha[4];
            reader.decode(reader.fetch(y), alpha);
            if (args.opacity == 0) write_samples(to[3], x, y, alpha);
#pragma unroll
            for (u32 i = 0; i < 4; i++) cover[i] = args.opacity == 0 ? 1 : args.opacity * alpha[i];
        }
#pragma unroll
        for (u32 i = 0; i < 4; i++) {
            f32 pixel[3] = {values[0][i], values[1][i], values[2][i]};
            u32 converted[3];
            convert_pixel<LIGHT>(args, pixel, cover[i], converted);
#pragma unroll
            for (u32 c = 0; c < 3; c++) samples[c][i] = converted[c];
        }
#pragma unroll
        for (u32 c = 0; c < 3; c++) write_samples(outputs[c], x, y, samples[c]);
    }
}

KERNEL(convert_matrix, ConvertArgs, PLANE_THREADS, 6) { convert<false, false>(args); }
KERNEL(convert_matrix_subsampled, ConvertArgs, PLANE_THREADS, 5) { convert<false, true>(args); }
KERNEL(convert_light, ConvertArgs, PLANE_THREADS, 6) { convert<true, false>(args); }
KERNEL(convert_light_subsampled, ConvertArgs, PLANE_THREADS, 5) { convert<true, true>(args); }
