// Decodes HT's SigProp and MagRef passes (T.814 7.4 and 7.5).
//
// They need only the significance from the cleanup pass, so they run before its magnitudes are read. A
// lane owns a whole block, and walks its stripes four columns at a time.
#include "ht_block.cuh"
#include "stripes.cuh"

// SigProp reads the refinement segment forwards, and MagRef backwards. Zeros follow its end (7.1.5, 7.1.6).
template <bool IS_BACKWARDS> struct RefinementReader {
    const u8 *bytes;
    u32 length, used = 0;
    u32 bits = 0, count = 0;
    u32 last_byte = IS_BACKWARDS ? 0xFF : 0;

    DEVICE u32 bit() {
        if (count == 0) {
            const u32 byte = used < length ? bytes[IS_BACKWARDS ? length - 1 - used : used] : 0;
            count = 8 - (IS_BACKWARDS ? last_byte > 0x8F && (byte & 0x7F) == 0x7F : last_byte == 0xFF);
            bits |= byte;
            last_byte = byte;
            used++;
        }
        const u32 first = bits & 1;
        bits >>= 1;
        count--;
        return first;
    }

    // One bit for each of these samples, in the order of the scan. Returns those that got a one.
    DEVICE u32 bits_for(u32 samples) {
        u32 ones = 0;
        for (; samples; samples &= samples - 1)
            if (bit()) ones |= samples & (0 - samples);
        return ones;
    }
};

struct RefinedBlock {
    const u32 *quads;
    u32 *refinement;
    u32 stride, width, height;
    bool is_causal;

    // What the cleanup pass made significant in the four columns from `x` and the rows from `y`, packed.
    DEVICE u32 after_cleanup(u32 x, u32 y) const {
        const auto two_rows = [&](u32 top) {
            const u32 pair = top < height ? quads[top / 2 * stride + x / 4] : 0;
            const u32 nibbles = significance_of(pair) | significance_of(pair >> 16) << 8;
            return (nibbles & 0x0303) | (nibbles & 0x0C0C) << 2;
        };
        return two_rows(y) | two_rows(y + 2) << 2;
    }

    // The same with the row above, which has been through both passes, and the row below.
    DEVICE u64 tall_significance(u32 x, u32 y) const {
        if (x >= width) return 0;
        const u32 above = y ? after_cleanup(x, y - 4) | refinement[(y / 4 - 1) * stride + x / 4] : 0;
        return with_rows_around(unpack_four_columns(above), unpack_four_columns(after_cleanup(x, y)),
                                is_causal ? 0 : unpack_four_columns(after_cleanup(x, y + 4)));
    }
};

// Returns the samples that become significant.
DEVICE u64 propagate_significance(RefinementReader<false> &reader, u64 significant, u64 within) {
    const u64 candidates = within & ~significant;
    u64 added = 0;
    for (u64 waiting = neighbours_of(significant) & candidates; waiting;) {
        const u32 place = first_place(waiting);
        waiting &= waiting - 1;
        if (reader.bit()) {
            added |= u64(1) << place;
            waiting |= LATER_NEIGHBOURS << place & candidates;
        }
    }
    return added;
}

KERNEL(decode_ht_refine, BlockArgs, THREADS, 8) {
    const FrameRecord &frame = args.frames[block_x()];
    const u32 index = block_y() * THREADS + thread_index();
    if (index >= frame.ht_count || frame.ht_blocks[index].passes == 1) return;
    const HtBlock record = frame.ht_blocks[index];
    const RefinedBlock block{&frame.scratch[record.first_word],
                             &frame.scratch[first_refinement_word(record)],
                             row_words(record),
                             record.target.width,
                             record.target.height,
                             (record.style & STYLE_CAUSAL) != 0};
    RefinementReader<false> forwards{&frame.bytes[record.cleanup_end], record.refinement_length};
    RefinementReader<true> backwards{forwards.bytes, forwards.length};
    for (u32 y = 0; y < block.height; y += 4) {
        u64 significant = 0, ahead = block.tall_significance(0, y);
        for (u32 x = 0; x < block.width; x += 4) {
            const u64 own = ahead, within = samples_within(lesser(block.width - x, 4u), block.height - y);
            ahead = block.tall_significance(x + 4, y);
            significant = with_columns_around<4>(significant, own, ahead);
            const u64 added = propagate_significance(forwards, significant, within);
            significant |= added;
            const u32 signs = forwards.bits_for(pack_columns(added));
            const u32 refined = record.passes == 3 ? backwards.bits_for(pack_columns(own)) : 0;
            block.refinement[y / 4 * block.stride + x / 4] = signs << 16 | pack_columns(added) | refined;
        }
    }
}
