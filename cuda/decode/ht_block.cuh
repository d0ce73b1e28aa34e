// What the HT kernels hand to each other.
//
// A quad is 16 bits. The high byte is its residual u. The low byte has two nibbles with a bit for each
// sample: the high nibble says that the sample's top bit is known, and the low one is then that bit, and
// otherwise whether the sample is significant. A row of quads is padded to whole runs.
//
// If the block has refinement passes, a word follows for each 4 columns of each stripe. Its low half has
// each sample's next bit, by columns, and its high half the signs of those that became significant.
#pragma once
#include "blocks.cuh"

DEVICE u32 significance_of(u32 quad) { return (quad | quad >> 4) & 15; }
DEVICE u32 runs_across(const HtBlock &block) { return divide_up(block.target.width, RUN_COLUMNS); }
// In words, of a row of quads and of a stripe's refinement alike.
DEVICE u32 row_words(const HtBlock &block) { return runs_across(block) * RUN_COLUMNS / 4; }

DEVICE u32 first_refinement_word(const HtBlock &block) {
    return block.first_word + row_words(block) * divide_up(block.target.height, 2);
}

// Scup, the bytes of MEL and VLC (T.814 7.1.1). A length that cannot be is reported, and replaced.
DEVICE u32 suffix_length(const FrameRecord &frame, const HtBlock &block) {
    const u32 length = 16 * frame.bytes[block.cleanup_end - 1] + (frame.bytes[block.cleanup_end - 2] & 15);
    if (length >= 2 && length <= lesser<u32>(block.cleanup_length, 4079)) return length;
    report_damage(frame);
    return 2;
}
