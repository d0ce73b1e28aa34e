// Decodes a lossy frame from its coefficients, as a decoder would from whole bit-planes, and sums the
// squared error of the rounded and clipped samples. src/encode/cpu/reconstruct.rs does the same on the CPU.
#include "lifting.cuh"

// A thread block owns a code-block, and a warp every fourth row of it.
KERNEL(dequantise, ReconstructArgs, RECONSTRUCT_THREADS, 1) {
    const Block block = args.blocks[block_x()];
    const u32 shift = FRACTION_BITS + args.dropped_planes[block_x()];
    const f32 multiplier = args.multipliers[block.band], step = 1 / multiplier;
    for (u32 y = thread_index() / WARP; y < block.height; y += RECONSTRUCT_THREADS / WARP) {
        for (u32 x = lane_index(); x < block.width; x += WARP) {
            const u32 at = block.offset + y * block.stride + x;
            const f32 value = args.coefficients[at];
            const u32 kept = u32(__builtin_fabsf(value) * multiplier) >> shift;
            args.decoded[at] =
                kept ? __builtin_copysignf(f32((2 * kept + 1) << (shift - 1)) * step, value) : 0;
        }
    }
}

// The 9/7 steps backwards. These start with the even samples, so the forward transform's lifting
// serves if everything is moved by one row and one column.
struct Inverse : Irreversible {
    DEVICE static f32 predict(u32 stage, f32 even, f32 odds) {
        return multiply_add(stage ? -LIFT_BETA : -LIFT_DELTA, odds, even);
    }
    DEVICE static f32 update(u32 stage, f32 odd, f32 evens) {
        return multiply_add(stage ? -LIFT_ALPHA : -LIFT_GAMMA, evens, odd);
    }
};

// One level. Lanes and warps own what they do in wavelet.cu, but read one column further on.
KERNEL(synthesise, ReconstructArgs, WAVELET_THREADS, 4) {
    const Decomposition level = args.components[block_y()];
    const Strip strip(level, args.segment_rows);
    if (!strip.exists) return;
    u32 columns[4];
#pragma unroll
    for (i32 i = 0; i < 4; i++) columns[i] = strip.column(i + 1);
    const u32 band_words = level.bands[HL] - level.bands[LL];
    // A lone row or column has no high band, and its mirror image must not stand in for one.
    const auto read = [&](i32 y, f32(&row)[4]) {
        const u32 from = mirror(y, strip.top, strip.bottom);
        const f32 *bands =
            &args.decoded[level.bands[LL] + from % 2 * 2 * band_words + from / 2 * level.band_stride];
#pragma unroll
        for (u32 i = 0; i < 4; i++)
            row[i] = (from ^ y) % 2 || columns[i] % 2 == i % 2
                         ? 0
                         : bands[columns[i] % 2 * band_words + columns[i] / 2];
    };
    u32 output = level.input, stride = level.input_stride;
#pragma unroll
    for (u32 c = 0; c < 4; c++)
        if (args.writes_picture && c == block_y()) output = args.picture[c], stride = args.picture_strides[c];
    const u32 inside = strip.owned_columns();
    const auto write = [&](i32 y, f32(&row)[4]) {
        lift_row<Inverse>(row, false, false);
        const f32 own[4] = {as_float(shuffle_up(as_bits(row[3]), 1)), row[0], row[1], row[2]};
        if (y < 2 * strip.first_row || y >= lesser(2 * strip.end_row, strip.bottom)) return;
#pragma unroll
        for (u32 i = 0; i < 4; i++)
            if (inside >> i & 1) args.decoded[output + y * stride + strip.x + i] = own[i];
    };

    ColumnLifter<Inverse> lifters[4] = {};
#pragma unroll 1
    for (i32 y = 2 * strip.first_row - 4; y < 2 * strip.end_row + 4; y += 2) {
        f32 even[4], odd[4];
        read(y, even);
        read(y + 1, odd);
#pragma unroll
        for (u32 i = 0; i < 4; i++) lifters[i].push(even[i], odd[i]);
        write(y - 3, odd);
        write(y - 2, even);
    }
}

// A thread block owns a row of the picture.
KERNEL(compare, ReconstructArgs, RECONSTRUCT_THREADS, 1) {
    const u32 y = block_x();
    const f32 middle = (1 << (args.depth - 1)) + 0.5f, peak = (1 << args.depth) - 1;
    u64 sum = 0;
    for (u32 x = thread_index(); x < args.components[0].width; x += RECONSTRUCT_THREADS) {
        f32 values[4] = {};
        bool inside[4];
#pragma unroll
        for (u32 c = 0; c < 4; c++) {
            inside[c] =
                c < args.component_count && x < args.components[c].width && y < args.components[c].height;
            if (inside[c]) values[c] = args.decoded[args.picture[c] + y * args.picture_strides[c] + x];
        }
        if (args.decorrelated) {
            const f32 luma = values[0], cb = values[1], cr = values[2];
            values[0] = multiply_add(ICT_RED_CR, cr, luma);
            values[1] = multiply_add(ICT_GREEN_CR, cr, multiply_add(ICT_GREEN_CB, cb, luma));
            values[2] = multiply_add(ICT_BLUE_CB, cb, luma);
        }
#pragma unroll
        for (u32 c = 0; c < 4; c++) {
            if (!inside[c]) continue;
            const Rows &rows = args.source[0].components[c];
            const u8 *row = &rows.first[y * rows.stride];
            const i32 sample =
                (args.sample_bytes == 2 ? ((const u16 *)row)[x] : row[x]) & ((1 << args.depth) - 1);
            const i64 error = i32(lesser(greater(values[c] + middle, 0.0f), peak)) - sample;
            sum += error * error;
        }
    }
#pragma unroll
    for (u32 step = 0; step < 5; step++)
        sum += shuffle_xor(sum, 1u << step) | u64(shuffle_xor(sum >> 32, 1u << step)) << 32;
    if (lane_index() == 0) atomic_add(args.squared_error.get(), sum);
}
