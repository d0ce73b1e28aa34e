// Decodes the MEL and VLC streams of HT cleanup passes into quads (T.814 7.3.4 to 7.3.6).
//
// These streams are serial, and need no magnitudes. So a lane owns a whole block.
#include "ht_block.cuh"
#include "ht_suffix.cuh"

// The widest code-block (T.800 table A.18).
constexpr u32 MOST_COLUMNS = 1024;

template <bool IS_FIRST_ROW> struct QuadRow {
    const HtTables &tables;
    MelDecoder &mel;
    VlcReader &vlc;
    // What the quad to the left adds to the next context.
    u32 context_from_left = 0;

    // Returns an entry of HtTables::quads.
    DEVICE u32 decode_quad(u32 context_from_above) {
        const u32 context = context_from_left | context_from_above;
        u32 entry = tables.quads[!IS_FIRST_ROW][context][vlc.peek() & 0x7F];
        if (context == 0 && !mel.decode()) entry = 0;
        vlc.skip(entry >> 8 & 7);
        const u32 significance = entry >> 12;
        context_from_left = IS_FIRST_ROW ? (significance & 1) | significance >> 1 : 2 * (significance > 3);
        return entry;
    }

    // Returns the residuals of both quads in their places in a pair.
    DEVICE u32 decode_residuals(u32 first, u32 second) {
        u32 mode = (first >> 11 & 1) | (second >> 10 & 2);
        if (IS_FIRST_ROW && mode == 3) mode = FIRST_ROW_MODE + mel.decode();
        const u32 entry = tables.residuals[mode][vlc.peek() & 0x3F];
        const u32 prefixes = entry & 15, first_bits = entry >> 4 & 15, second_bits = entry >> 16 & 15;
        const u32 suffixes = vlc.peek() >> prefixes;
        vlc.skip(prefixes + first_bits + second_bits);
        return (entry & 0xFF00FF00) + (low_bits(suffixes, first_bits) << 8) +
               (low_bits(suffixes >> first_bits, second_bits) << 24);
    }

    // `above` has the significance of the row above, from the column before the run on. `below` gets
    // that of the run's lower row.
    DEVICE Words4 decode_run(u32 columns, u32 above, u32 &below) {
        Words4 pairs = {};
        below = 0;
        if (!above && !context_from_left && columns >= RUN_COLUMNS && mel.run >= RUN_COLUMNS) {
            mel.run -= RUN_COLUMNS;
            return pairs;
        }
        const u32 either = above | above >> 1;
        // Unrolled, the loop would outgrow the instruction cache. So each pair is shifted in from the end.
#pragma unroll 1
        for (u32 x = 0; x < RUN_COLUMNS; x += 4) {
            pairs = {{pairs.at[1], pairs.at[2], pairs.at[3], 0}};
            if (x >= columns) continue;
            vlc.refill();
            const u32 first = decode_quad(either >> x & 5);
            const u32 second = x + 2 < columns ? decode_quad(either >> (x + 2) & 5) : 0;
            pairs.at[3] = (first & 0xFF) | (second & 0xFF) << 16 | decode_residuals(first, second);
            below |= ((first >> 13 & 1) | (first >> 14 & 2) | (second >> 11 & 4) | (second >> 12 & 8)) << x;
        }
        return pairs;
    }

    // `lower_rows` has this lane's entry for each run, THREADS apart, and passes from row to row.
    DEVICE void decode(u32 width, u16 *lower_rows, Words4 *quads) {
        u32 above = IS_FIRST_ROW ? 0 : *lower_rows << 1;
#pragma unroll 1
        for (u32 x = 0; x < width; x += RUN_COLUMNS, lower_rows += THREADS) {
            const u32 ahead = !IS_FIRST_ROW && x + RUN_COLUMNS < width ? lower_rows[THREADS] : 0;
            u32 below;
            store(quads++, decode_run(width - x, above | (ahead & 1) << (RUN_COLUMNS + 1), below));
            *lower_rows = below;
            above = above >> RUN_COLUMNS | ahead << 1;
        }
    }
};

KERNEL(decode_ht_quads, BlockArgs, THREADS, 8) {
    SHARED HtTables tables;
    SHARED u16 lower_rows[MOST_COLUMNS / RUN_COLUMNS * THREADS];
    share(tables, args.tables[0].ht);
    const FrameRecord &frame = args.frames[block_x()];
    const u32 index = block_y() * THREADS + thread_index();
    if (index >= frame.ht_count) return;
    const HtBlock block = frame.ht_blocks[index];
    const u8 *end = &frame.bytes[block.cleanup_end];
    const u32 length = suffix_length(frame, block), width = block.target.width;
    MelDecoder mel{end - length, length - 1};
    VlcReader vlc(end, length);
    Words4 *quads = reinterpret_cast<Words4 *>(&frame.scratch[block.first_word]);
    QuadRow<true>{tables, mel, vlc}.decode(width, lower_rows + thread_index(), quads);
    for (u32 y = 2; y < block.target.height; y += 2) {
        quads += runs_across(block);
        QuadRow<false>{tables, mel, vlc}.decode(width, lower_rows + thread_index(), quads);
    }
    if (mel.is_damaged) report_damage(frame);
}
