// Scales and pads one frame: down the columns into floats, which stay in the cache, and then along the
// rows. src/convert/cpu/fit.rs does the same operations in the same order.
#include "colour.cuh"

// A thread owns four columns of one row of one component, so the lanes of a warp share their weights.
KERNEL(fit_down, FitArgs, PLANE_THREADS, 8) {
    const FitPlane &plane = args.planes[block_z()];
    const TapTable taps = plane.down;
    const u32 x = 4 * (block_x() * PLANE_THREADS + thread_index()), y = block_y();
    if (x >= plane.source.width || y >= taps.outputs) return;
    const PlaneReader reader(args.from[0].components[block_z()], plane.source, x);
    const u32 first = taps.first[y];
    f32 sums[4] = {};
#pragma unroll 3
    for (u32 tap = 0; tap < taps.count; tap++) {
        f32 samples[4];
        reader.decode(reader.fetch(lesser(first + tap * taps.step, taps.last)), samples);
        const f32 weight = taps.weights[tap * taps.outputs + y];
#pragma unroll
        for (u32 i = 0; i < 4; i++) sums[i] = multiply_add(weight, samples[i], sums[i]);
    }
    store((Words4 *)&plane.columns[u64(y) * plane.stride + x],
          Words4{{as_bits(sums[0]), as_bits(sums[1]), as_bits(sums[2]), as_bits(sums[3])}});
}

DEVICE bool is_in_picture(const FitPlane &plane, u32 x, u32 y) {
    return x - plane.across.start < plane.across.outputs && y - plane.down.start < plane.down.outputs;
}

// The unrounded sample at a place in the picture.
DEVICE f32 filter_across(const FitPlane &plane, u32 x, u32 y) {
    const TapTable taps = plane.across;
    const f32 *row = &plane.columns[u64(y - plane.down.start) * plane.stride];
    const u32 output = x - taps.start, first = taps.first[output];
    f32 sum = 0;
#pragma unroll 3
    for (u32 tap = 0; tap < taps.count; tap++)
        sum =
            multiply_add(taps.weights[tap * taps.outputs + output], row[lesser(first + tap, taps.last)], sum);
    return sum;
}

DEVICE f32 within_depth(const FitPlane &plane, f32 value) {
    return clamp(value, 0.0f, f32((1u << plane.source.depth) - 1));
}

DEVICE void write_sample(const Rows &rows, u32 x, u32 y, u32 sample) {
    ((u16 *)&rows.first[y * rows.stride])[x] = sample;
}

// A thread owns one sample of a component whose colour model stays.
KERNEL(fit_across, FitArgs, PLANE_THREADS, 8) {
    const u32 x = block_x() * PLANE_THREADS + thread_index(), y = block_y();
    const u32 component = args.first_component + block_z();
    const FitPlane &plane = args.planes[component];
    if (x >= plane.width || y >= plane.height) return;
    const u32 sample =
        is_in_picture(plane, x, y) ? rounded(within_depth(plane, filter_across(plane, x, y))) : plane.padding;
    write_sample(args.to[0].components[component], x, y, sample);
}

// A thread owns the three colours of one pixel. Black is 0 in the models that a conversion gives.
template <bool LIGHT> DEVICE void fit_and_convert(const ConvertArgs &args, const FitPlane *planes) {
    const u32 x = block_x() * PLANE_THREADS + thread_index(), y = block_y();
    if (x >= planes[0].width) return;
    u32 samples[3] = {};
    if (is_in_picture(planes[0], x, y)) {
        f32 pixel[3] = {filter_across(planes[0], x, y), filter_across(planes[args.colours / 2], x, y),
                        filter_across(planes[args.colours - 1], x, y)};
        const FitPlane *alpha = planes + args.colours;
        const f32 cover =
            args.opacity == 0 ? 1 : args.opacity * within_depth(*alpha, filter_across(*alpha, x, y));
        convert_pixel<LIGHT>(args, pixel, cover, samples);
    }
#pragma unroll
    for (u32 c = 0; c < 3; c++) write_sample(args.to[0].components[c], x, y, samples[c]);
}

KERNEL(fit_matrix, FitConvertArgs, PLANE_THREADS, 8) {
    fit_and_convert<false>(args.convert, args.planes.get());
}
KERNEL(fit_light, FitConvertArgs, PLANE_THREADS, 8) {
    fit_and_convert<true>(args.convert, args.planes.get());
}
