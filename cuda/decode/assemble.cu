// Turns the bit-planes and signs of Part 1's blocks into coefficients.
//
// A thread block owns the 32 code-blocks of one warp of ebcot.cu, and a lane one group at a time.
#include "blocks.cuh"
#include "ebcot_state.cuh"

// Sixteen bit-planes of a group, from `lowest` up. Word `i` gets those of sample `i` in its low half, and
// those of sample `i + 16` in its high half.
DEVICE void transpose_planes(const u32 *highest, u32 plane_step, u32 planes, u32 lowest, u32 (&words)[16]) {
#pragma unroll
    for (u32 plane = 0; plane < 16; plane++)
        words[plane] = lowest + plane < planes ? highest[(planes - 1 - lowest - plane) * plane_step] : 0;
#pragma unroll
    for (u32 stage = 0; stage < 4; stage++) {
        const u32 span = 1 << stage, mask = ~0u / ((1u << span) + 1);
#pragma unroll
        for (u32 index = 0; index < 16; index++) {
            if (index & span) continue;
            const u32 low = words[index], high = words[index + span];
            words[index] = select_bits(mask, low, high << span);
            words[index + span] = select_bits(mask, low >> span, high);
        }
    }
}

// The middle of the range that the decoded bits leave, in halves of a step (T.800 E.1.1.2).
DEVICE u32 midpoint(u32 bits, u32 planes_left, bool lacks_refinement) {
    const u32 half = lacks_refinement && bits > 1 ? 2 : bits != 0;
    return (2 * bits + half) << planes_left;
}

DEVICE void store_row(u32 *to, const u32 (&values)[GROUP_COLUMNS], u32 count, bool is_aligned) {
    if (is_aligned && count >= GROUP_COLUMNS) {
        store(reinterpret_cast<Words4 *>(to), {{values[0], values[1], values[2], values[3]}});
        store(reinterpret_cast<Words4 *>(to + 4), {{values[4], values[5], values[6], values[7]}});
        return;
    }
#pragma unroll
    for (u32 column = 0; column < GROUP_COLUMNS; column++)
        if (column < count) to[column] = values[column];
}

KERNEL(decode_assemble, BlockArgs, THREADS, 4) {
    const FrameRecord &frame = args.frames[block_y()];
    const u32 index = block_x() * WARP + lane_index();
    if (index >= frame.ebcot_count) return;
    const EbcotBlock block = frame.ebcot_blocks[index];
    const Target target = block.target;
    const BlockMemory memory(frame, frame.ebcot_warps[block_x()]);
    u32 *coefficients = &frame.coefficients[target.first_word];
    const u32 planes = planes_begun(block), across = divide_up(target.width, GROUP_COLUMNS);
    const u32 groups = across * divide_up(target.height, 4);
    for (u32 group = block_z() * BLOCK_WARPS + warp_index(); group < groups;
         group += ASSEMBLY_PARTS * BLOCK_WARPS) {
        const u32 x = group % across * GROUP_COLUMNS, y = group / across * 4;
        const u32 place = memory.place(group / across, group % across);
        const u32 negative = pack_columns(load_pair(memory.states + place).second);
        u32 low[16], high[16] = {};
        transpose_planes(memory.planes + place, memory.plane_step, planes, 0, low);
        if (planes > 16) transpose_planes(memory.planes + place, memory.plane_step, planes, 16, high);
#pragma unroll
        for (u32 row = 0; row < 4; row++) {
            u32 values[GROUP_COLUMNS];
#pragma unroll
            for (u32 column = 0; column < GROUP_COLUMNS; column++) {
                const u32 sample = 4 * column + row;
                const u32 bits = permute(low[sample % 16], high[sample % 16], sample < 16 ? 0x5410 : 0x7632);
                const u32 halves = midpoint(bits, block.planes - planes, block.passes % 3 == 2);
                values[column] = dequantise(halves | (negative << (31 - sample) & SIGN), target.half_step);
            }
            if (y + row < target.height)
                store_row(coefficients + (y + row) * target.stride + x, values, target.width - x,
                          target.first_word % 4 == 0);
        }
    }
}
