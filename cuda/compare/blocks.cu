// Holds the coefficients of each code-block to their bounds, as `sum_block` does on the host.
//
// A warp owns a block.
#include "samples.cuh"

KERNEL(compare_blocks, SumBlocksArgs, COMPARE_THREADS, 8) {
    const u32 index = (block_x() * COMPARE_THREADS + thread_index()) / WARP;
    if (index >= args.count) return;
    const BlockPlace block = args.blocks[index];
    const BlockLimits limits = block.limits;
    const f32 zero_below = DEAD_ZONE * limits.interval, otherwise = LARGEST_ERROR * limits.interval;
    BlockSums sums = {};
#pragma unroll 4
    for (u32 at = lane_index(); at < block.width * block.height; at += WARP) {
        const u64 place = block.offset + u64(at / block.width) * block.stride + at % block.width;
        const ErrorPair pair = load_pair(&args.coefficients[place]);
        const f32 source = __builtin_fabsf(pair.source), error = __builtin_fabsf(pair.error);
        const f32 bound = source < zero_below ? source : otherwise;
        const f32 excess = greater(error - MARGIN * bound - ROUNDING_PEAK * limits.rounding, 0.0f);
        const f32 unresolved = lesser(bound, RESOLUTION * limits.reckoned_in);
        sums.allowed += bound * bound;
        sums.found += error * error;
        sums.unresolved += unresolved * unresolved;
        sums.excess += excess * excess;
        sums.largest_bound = greater(sums.largest_bound, bound);
        sums.largest_error = greater(sums.largest_error, error);
    }
    sums = {warp_sum(sums.allowed),
            warp_sum(sums.found),
            warp_sum(sums.unresolved),
            warp_sum(sums.excess),
            warp_greatest(sums.largest_bound),
            warp_greatest(sums.largest_error)};
    if (lane_index() == 0) args.sums[index] = sums;
}
