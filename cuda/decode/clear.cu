// Fills the code-blocks that have no passes with zeros. A warp owns a block.
#include "blocks.cuh"

KERNEL(decode_clear, BlockArgs, THREADS, 8) {
    const FrameRecord &frame = args.frames[block_y()];
    const u32 index = block_x() * BLOCK_WARPS + warp_index();
    if (index >= frame.empty_count) return;
    const Target target = frame.empty_blocks[index];
    u32 *coefficients = &frame.coefficients[target.first_word];
    if ((target.first_word | target.width) % 4 == 0) {
        // Each half of the warp takes a row of the usual 64 columns.
        for (u32 x = lane_index() % 16 * 4; x < target.width; x += 64)
            for (u32 y = lane_index() / 16; y < target.height; y += 2)
                store(reinterpret_cast<Words4 *>(coefficients + y * target.stride + x), {});
    } else {
        for (u32 x = lane_index(); x < target.width; x += WARP)
            for (u32 y = 0; y < target.height; y++) coefficients[y * target.stride + x] = 0;
    }
}
