// The HT block coder (T.814): quantises each code-block and writes its cleanup pass.
//
// A warp owns a block, and goes through it 32 pairs of quads at a time. A lane codes one pair, and a
// scan tells it where its bits belong in the MagSgn and VLC streams and among the MEL events.
#include "bit_planes.cuh"
#include "ht_mel.cuh"
#include "ht_quantise.cuh"

// A block has at most 4096 samples, and a pair of quads has 8.
constexpr u32 MOST_PAIRS = 512;
// One step adds up to 192 words to the 33 that may be waiting.
constexpr u32 MAGSGN_WORDS = 256;
// A pair takes up to 30 bits. They are stuffed in place, to a start that is early enough.
constexpr u32 VLC_WORDS = 512, VLC_HEADROOM = 64;
// An event takes a bit and a half at most, over a whole block.
constexpr u32 MEL_WORDS = 64;
// The VLC stream starts with room for the length of the two streams, as ones.
constexpr u32 SUFFIX_LENGTH_BITS = 12;

struct HtScratch {
    u32 magsgn[MAGSGN_WORDS]; // Once MagSgn is written, this holds the MEL stream.
    u32 vlc[VLC_HEADROOM + VLC_WORDS];
    u32 events[WARP];
    union {
        Trace traces[MOST_PAIRS];
        u16 places[2 * MOST_PAIRS + 1];
    };
};

struct CleanupPass {
    HtScratch &scratch;
    const HtTables &tables;
    const PairGrid &grid;
    u32 *output;
    Stuffer<MagSgnRule> magsgn = {};
    Stuffer<VlcRule> vlc = {SUFFIX_LENGTH_BITS};
    // Quads so far, less their MEL events. Empty areas leave this as it is.
    u32 silent = 0;

    DEVICE BitRing<MAGSGN_WORDS> magsgn_ring() const { return {scratch.magsgn}; }
    DEVICE BitRing<VLC_WORDS> vlc_ring() const { return {scratch.vlc + VLC_HEADROOM}; }
    DEVICE BitRing<WARP> events() const { return {scratch.events}; }

    DEVICE void start() const {
        magsgn_ring().clear();
        vlc_ring().clear();
        events().clear();
        if (lane_index() == 0) vlc_ring().word(0) = (1u << SUFFIX_LENGTH_BITS) - 1;
    }

    DEVICE void code_pair(u32 pair, const Patch &patch, const u32 (&magnitudes)[8]) {
        const Quad left(magnitudes), right(magnitudes + 4);
        const u32 x = grid.x(pair), y = grid.y(pair);
        u32 left_part = left.later_context(), right_part = right.later_context();
        if (y == 0) left_part = left.first_context(), right_part = right.first_context();
        Trace *const own = &scratch.traces[pair];
        *(u32 *)own = top_bit(left.odd[1]) + (top_bit(left.odd[3] | right.odd[1]) << 8) +
                      (top_bit(right.odd[3]) << 16) + (right_part << 24) + 0x010101;
        sync_warp();
        u32 west = 0, middle = 0, east = 0;
        if (y) {
            const Trace *const north = own - grid.pitch();
            west = greater(opaque(x ? north[-1].right : 0), opaque(north->left));
            middle = north->middle;
            east = greater(opaque(x + 4 < grid.width ? north[1].left : 0), opaque(north->right));
        }
        // A quad outside the block gets context 0, where its pattern has no codeword.
        const bool exists[2] = {y < grid.height && x < grid.width, y < grid.height && x + 2 < grid.width};
        const u32 between = opaque(lesser(middle, 1u)), table = opaque(y ? 8 : 0);
        const u32 contexts[2] = {
            exists[0] ? opaque((x ? own[-1].context : 0) + lesser(west, 1u) + 4 * between) : 0,
            exists[1] ? opaque(left_part + between + 4 * opaque(lesser(east, 1u))) : 0};
        const QuadCode first(left, greater(west, middle), (const u32 *)tables.quads, table + contexts[0]);
        const QuadCode second(right, greater(east, middle), (const u32 *)tables.quads, table + contexts[1]);
        const u32 excesses =
            ((const u32 *)tables.excesses)[opaque(128 * table + 32 * first.excess + second.excess)];

        // Only a significant quad has an excess, and in the first row that gives the next a context.
        // So the event for the excesses can take the second quad's turn.
        const u32 first_event = exists[0] && !contexts[0], second_event = exists[1] && !contexts[1];
        const u32 ones = (first_event && left.significant) |
                         ((second_event && right.significant) | excesses >> 25) << first_event;
        const u32 own_silent = exists[0] + exists[1] - first_event - second_event - (excesses >> 24 & 1);
        const u32 magsgn_bits = (first.widths + second.widths) * EACH_BYTE >> 24;
        const u32 vlc_bits = first.length + second.length + (excesses >> 16 & 0xff);
        const u32 counts = magsgn_bits | vlc_bits << 13 | own_silent << 23;
        const u32 through = running_sum(counts), before = through - counts, all = shuffle(through, WARP - 1);

        events().put(y / 2 * grid.quads_across() + x / 2 - silent - (before >> 23), ones);
        vlc_ring().put(vlc.bits + (before >> 13 & 0x3ff),
                       first.codeword | (second.codeword | (excesses & 0xffff) << second.length)
                                            << first.length);
        put_magnitudes(magsgn.bits + (before & 0x1fff), magsgn_bits, patch, magnitudes,
                       {first.widths, second.widths});
        magsgn.bits += all & 0x1fff;
        vlc.bits += all >> 13 & 0x3ff;
        silent += all >> 23;
        magsgn.drain(magsgn_ring(), output);
    }

    DEVICE void put_magnitudes(u32 at, u32 count, const Patch &patch, const u32 (&magnitudes)[8],
                               const u32 (&widths)[2]) const {
        if (!any_lane(count > 64)) {
            MagSgnBits bits;
#pragma unroll
            for (u32 i = 0; i < 8; i++) bits.push(magnitudes[i], patch[i], widths[i / 4] >> 8 * (i % 4));
            return magsgn_ring().put_wide(at, bits.take(count));
        }
#pragma unroll
        for (u32 column = 0; column < 4; column++) {
            const u32 upper = widths[column / 2] >> 16 * (column % 2), lower = upper >> 8;
            MagSgnBits bits;
            bits.push(magnitudes[2 * column], patch[2 * column], upper);
            bits.push(magnitudes[2 * column + 1], patch[2 * column + 1], lower);
            magsgn_ring().put_wide(at, bits.take(u8(upper + lower)));
            at += u8(upper + lower);
        }
    }

    // Returns the length of the pass.
    DEVICE u32 finish() {
        const u32 lane = lane_index();
        u8 *const bytes = (u8 *)output;
        sync_warp();
        if (lane == 0) magsgn_ring().put(magsgn.bits, 0x7f);
        magsgn.write_rest(magsgn_ring(), output);
        const u32 last = (magsgn.end() - 1) / 8, last_byte = bytes[last];

        const BitRing<MEL_WORDS> mel_ring = {scratch.magsgn};
        mel_ring.clear();
        const u32 event_count = grid.quads_across() * ((grid.height + 1) / 2) - silent;
        const u32 ones = list_ones(scratch.events[lane], event_count, scratch.places);
        Stuffer<MelRule> mel = {code_runs(tables.mel, scratch.places, ones, mel_ring)};
        mel.write_rest(mel_ring, scratch.magsgn + MEL_WORDS);
        vlc.write_rest(vlc_ring(), scratch.vlc);
        // A decoder supplies a last 0xFF by itself.
        const u32 prefix = last + (last_byte != 0xff);
        return prefix + write_suffix(bytes + prefix, (const u8 *)(scratch.magsgn + MEL_WORDS), mel.end());
    }

    // MEL forwards, then VLC backwards. Their last bytes are one if their bits agree.
    DEVICE u32 write_suffix(u8 *to, const u8 *mel, u32 mel_bits) const {
        const u8 *const backwards = (const u8 *)scratch.vlc;
        const u32 mel_rest = mel_bits % 8, vlc_rest = vlc.end() % 8, vlc_count = (vlc.end() + 7) / 8;
        const u32 mel_last = mel_rest ? reverse_each_byte(mel[mel_bits / 8]) : 0;
        const u32 vlc_last = backwards[vlc_count - 1], fused = mel_last | vlc_last;
        const bool fuses = mel_rest && vlc_rest && vlc_count > 2 && fused != 0xff &&
                           !((fused ^ mel_last) >> (8 - mel_rest)) &&
                           !u8((fused ^ vlc_last) << (8 - vlc_rest));
        const u32 mel_count = (mel_bits + 7) / 8 - fuses, length = mel_count + vlc_count;
#pragma unroll 1
        for (u32 i = lane_index(); i < mel_count; i += WARP) to[i] = reverse_each_byte(mel[i]);
#pragma unroll 1
        for (u32 i = 2 + lane_index(); i < vlc_count - fuses; i += WARP) to[length - 1 - i] = backwards[i];
        if (lane_index() == 0) {
            if (fuses) to[mel_count] = fused;
            to[length - 2] = (backwards[1] & 0xf0) | length % 16;
            to[length - 1] = length / 16;
        }
        return length;
    }
};

DEVICE u64 warp_sum(u64 value) {
#pragma unroll
    for (u32 step = 0; step < 5; step++)
        value += u64(shuffle_xor(value >> 32, 1u << step)) << 32 | shuffle_xor(value, 1u << step);
    return value;
}

template <typename Pair, bool NOTES_ERRORS> DEVICE void code_block(const HtArgs &args, HtScratch &scratch) {
    const u32 index = block_x(), item = block_y() * args.block_count + index;
    // A job's words are its frame's index, a multiplier for each band, and perhaps a byte for each block
    // with the planes to drop from it.
    const u32 *const job = &args.jobs[block_y() * args.job_words];
    const Block block = args.blocks[index];
    const u32 dropped =
        args.job_words > 1 + args.band_count ? ((const u8 *)(job + 1 + args.band_count))[index] : 0;
    const f32 multiplier = as_float(job[1 + block.band]) * as_float((127 - dropped) << 23);
    const PairGrid grid(&args.coefficients[job[0] * args.frame_words], block);
    CodedBlock coded = {0, 0, 0, 0, item, block_y() * args.frame_chunks + args.slots[index], 0};
    f32 gain = 0;

    if (dropped != LEFT_OUT) {
        Patch next = grid.fetch(lane_index());
        CleanupPass pass = {scratch, args.tables[0], grid, (u32 *)&args.pool[coded.place]};
        pass.start();
        // From this pair on, no context reaches a significant sample that has been seen.
        u32 calm_from = 0, all = 0;
        Errors errors;
#pragma unroll 1
        for (u32 base = 0; base < grid.pairs(); base += WARP) {
            const Patch patch = next;
            next = grid.fetch(base + WARP + lane_index());
            Pair pair(patch, multiplier, args.rounding);
            if (any_lane(!pair.is_faint())) calm_from = base + WARP + grid.pitch() + 1;
            if (base >= calm_from) {
                *(u32 *)&scratch.traces[base + lane_index()] = 0;
                pair.drop(errors);
                continue;
            }
            pair.round(args.rounding, errors);
#pragma unroll
            for (u32 i = 0; i < 8; i++) all |= pair.magnitudes[i];
            pass.code_pair(base + lane_index(), patch, pair.magnitudes);
        }
        if (any_lane(all)) {
            coded.planes = bit_length(maximum_over(WARP, all));
            coded.length = pass.finish();
            if (NOTES_ERRORS) gain = i64(warp_sum(errors.gain));
        }
        if (NOTES_ERRORS) coded.residual = shuffle(running_sum(errors.residual), WARP - 1);
    }
    if (lane_index() > 0) return;
    args.coded[item] = coded;
    if (NOTES_ERRORS) args.passes[item] = {coded.length, gain};
}

KERNEL(ht_lossless, HtArgs, WARP, 24) {
    SHARED HtScratch scratch;
    code_block<WholePair, false>(args, scratch);
}
KERNEL(ht_lossy, HtArgs, WARP, 24) {
    SHARED HtScratch scratch;
    code_block<FinePair, true>(args, scratch);
}
