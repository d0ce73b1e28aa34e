// Takes the stuffed bits out of Part 1's codeword segments, so that the MQ decoder refills in one step.
//
// A warp owns a segment, and a lane turns three bytes into a word. mq.cuh describes the words.
#include "blocks.cuh"
#include "mq.cuh"

KERNEL(decode_unstuff, BlockArgs, THREADS, 8) {
    const FrameRecord &frame = args.frames[block_y()];
    const u32 index = block_x() * BLOCK_WARPS + warp_index();
    if (index >= frame.segment_count) return;
    const Segment segment = frame.segments[index];
    const u8 *bytes = &frame.bytes[segment.start];
    u32 *words = &frame.scratch[segment.first_word];
    for (u32 word = lane_index(); word < segment_words(segment); word += WARP) {
        const u32 start = WORD_BYTES * word;
        u32 value = 0, count = 0, before = start > 0 && start < segment.length ? bytes[start - 1] : 0;
#pragma unroll
        for (u32 offset = 0; offset < WORD_BYTES; offset++) {
            // Ones follow the end of a segment (T.800 C.3.4).
            const bool exists = start + offset < segment.length, is_stuffed = exists && before == 0xFF;
            const u32 byte = exists ? bytes[start + offset] : 0xFF;
            if (is_stuffed && byte > 0x8F) report_damage(frame);
            // The top bit of a stuffed byte is the MQ coder's carry.
            value = (value << (8 - is_stuffed)) + (is_stuffed && segment.is_raw ? byte & 0x7F : byte);
            count += 8 - is_stuffed;
            before = byte;
        }
        words[word] = value << (31 - count) | count;
    }
}
