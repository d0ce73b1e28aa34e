// EBCOT's context modelling: turns code-blocks into the symbols of their coding passes, a byte
// each, and sums each pass's distortion gain.
//
// A thread block is one warp, which owns one or more code-blocks (see bit_planes.cuh). A lane's patch
// is one stretch of the scan, so one running sum per plane tells it where its symbols go.
#include "contexts.cuh"

// A column gives at most 10 symbols in a plane; each of three passes is padded to a chunk.
constexpr u32 STAGED_PER_LANE = 32 * 10, STAGED_PADDING = 3 * CHUNK;
constexpr u32 STAGED_WORDS = WARP * (STAGED_PER_LANE + STAGED_PADDING) / 4;

// Lanes often write 32 words apart. A spare word after every 32 puts those in different banks.
DEVICE u32 staged_index(u32 word) { return word + word / 32; }

// Appends one lane's symbols of one pass to the staging area, in whole words.
struct SymbolWriter {
    u32 *staged;
    u32 position; // in bits
    u32 pending;  // the bytes of the word at `position`, with zeros for other lanes' bytes

    DEVICE void append(u32 symbols, u32 count) {
        const u32 end = position + 8 * count, word = pending | funnel_left(0, symbols, position);
        const bool full = (end ^ position) >= 32;
        if (full) staged[staged_index(position / 32)] = word;
        pending = full ? funnel_left(symbols, 0, position) : word;
        position = end;
    }

    DEVICE void append(u32 low, u32 high, u32 count) {
        const u32 reach = position % 32 + 8 * count;
        const u32 first = pending | funnel_left(0, low, position), second = funnel_left(low, high, position);
        if (reach >= 32) staged[staged_index(position / 32)] = first;
        if (reach >= 64) staged[staged_index(position / 32 + 1)] = second;
        pending = reach >= 64 ? funnel_left(high, 0, position) : reach >= 32 ? second : first;
        position += 8 * count;
    }

    // Only after every lane has stored its whole words.
    DEVICE void finish() const {
        if (pending) atomic_or(&staged[staged_index(position / 32)], pending);
    }
};

// Eight columns of a mask: a byte for each row.
DEVICE u32 eight_columns(const Mask &mask, u32 group) {
    return gather_bytes(mask[0], mask[1], mask[2], mask[3], group);
}

// For eight columns, which rows have a magnitude symbol and which a sign symbol in one pass.
struct ColumnChoices {
    u32 halves[2];

    DEVICE ColumnChoices(u32 magnitudes, u32 signs)
        : halves{select_bits(0x0f0f0f0f, magnitudes, signs << 4),
                 select_bits(0x0f0f0f0f, magnitudes >> 4, signs)} {}

    // Magnitudes in bits 0 to 3 and signs in bits 4 to 7: the index of the selector that picks them.
    DEVICE u32 of(u32 column) const {
        return (halves[column / 4] >> column % 4 & 0x11111111) * 0x01020408 >> 24;
    }
};

// The three symbols that end a run at the first row in `rows`.
DEVICE u32 run_ending(u32 rows) {
    const u32 row = top_bit(rows & -rows);
    return (2 * RUN_CONTEXT + 1) | (2 * UNIFORM_CONTEXT + row / 2) << 8 |
           (2 * UNIFORM_CONTEXT + row % 2) << 16;
}

DEVICE void emit_patch(const PlaneSymbols &plane, const u32 *selectors, SymbolWriter (&writers)[3]) {
    const bool propagates = any_lane(plane.propagation.columns()),
               refines = any_lane(plane.refinement.columns());
    const bool cleans = any_lane(plane.cleanup.columns() | plane.broken_runs);
#pragma unroll 1
    for (u32 group = 0; group < 4; group++) {
        u32 magnitudes[8], signs[8];
#pragma unroll
        for (u32 bit = 0; bit < 4; bit++) {
            signs[bit] = eight_columns(plane.code[bit], group);
            signs[4 + bit] = eight_columns(plane.sign[bit], group);
        }
        transpose_bits(signs);
        const u32 bits = eight_columns(plane.bits, group);
#pragma unroll
        for (u32 x = 0; x < 8; x++) {
            magnitudes[x] =
                (signs[x] & 0x0f0f0f0f) * 2 + ((bits >> x & 0x01010101) | 0x02020202 * MAGNITUDE_CONTEXT);
            signs[x] = (signs[x] >> 4 & 0x0f0f0f0f) | 0x02020202 * SIGN_CONTEXT;
        }
        const auto emit_column = [&](SymbolWriter &writer, u32 x, u32 choice) {
            const u32 selector = selectors[choice];
            writer.append(permute(magnitudes[x], signs[x], selector),
                          permute(magnitudes[x], signs[x], selector >> 16), count_ones(choice));
        };
        if (propagates) {
            const ColumnChoices choices(eight_columns(plane.propagation, group),
                                        eight_columns(plane.propagated, group));
#pragma unroll
            for (u32 x = 0; x < 8; x++) emit_column(writers[0], x, choices.of(x));
        }
        if (refines) {
            const ColumnChoices choices(eight_columns(plane.refinement, group), 0);
#pragma unroll
            for (u32 x = 0; x < 8; x++)
                writers[1].append(permute(magnitudes[x], 0, selectors[choices.of(x)]),
                                  count_ones(choices.of(x)));
        }
        if (cleans) {
            const ColumnChoices choices(eight_columns(plane.cleanup, group),
                                        eight_columns(plane.cleaned, group));
            const u32 broken = plane.broken_runs >> 8 * group;
#pragma unroll
            for (u32 x = 0; x < 8; x++) {
                if (broken >> x & 1) writers[2].append(run_ending(choices.of(x) >> 4), 3);
                emit_column(writers[2], x, choices.of(x));
            }
        }
    }
}

// Writes a plane's three passes to `to`, and notes in `ends` how many chunks are filled after each.
DEVICE void emit_plane(const Team &team, const PlaneSymbols &plane, const u32 *selectors, u32 *staged,
                       Words4 *to, u32 (&ends)[3]) {
    const u32 counts[3] = {plane.propagation.count() + plane.propagated.count(), plane.refinement.count(),
                           plane.cleanup_symbols()};
    const u32 pair = team.running_sum(counts[0] | counts[1] << 16), third = team.running_sum(counts[2]);
    const u32 pair_total = team.from_last(pair);
    const u32 sums[3] = {pair & 0xffff, pair >> 16, third};
    const u32 totals[3] = {pair_total & 0xffff, pair_total >> 16, team.from_last(third)};
    const u32 base = (lane_index() - team.rank) * (STAGED_PER_LANE + STAGED_PADDING) / CHUNK;

    SymbolWriter writers[3];
    u32 chunks = 0;
#pragma unroll
    for (u32 pass = 0; pass < 3; pass++) {
        writers[pass] = {staged, 8 * (CHUNK * (base + chunks) + sums[pass] - counts[pass]), 0};
        ends[pass] = chunks += (totals[pass] + CHUNK - 1) / CHUNK;
        if (team.is_last() && totals[pass]) {
#pragma unroll
            for (u32 i = 0; i < 4; i++) staged[staged_index(4 * (base + chunks - 1)) + i] = 0;
        }
    }
    sync_warp();
    emit_patch(plane, selectors, writers);
    sync_warp();
#pragma unroll
    for (u32 pass = 0; pass < 3; pass++) writers[pass].finish();
    sync_warp();
#pragma unroll 1
    for (u32 chunk = team.rank; chunk < chunks; chunk += team.lanes) {
        const u32 *from = &staged[staged_index(4 * (base + chunk))];
        store(to + chunk, Words4{{from[0], from[1], from[2], from[3]}});
    }
    sync_warp();
}

// The squared error that each pass removes, for a decoder that takes the middle of each interval.
// Let the plane be bit q of the magnitude with its fraction, and k the q bits under it. In units of
// 2^q / 4, a sample that becomes significant gains 3 * 2^q + 12k + 6. A refined one gains
// 4k + 2 - 2^q, with k inverted after a zero bit. Both are linear in k's bits, so counts give the sums.
DEVICE void sum_gains(const Team &team, const PlaneSymbols &plane, const Mask *slice, u32 q,
                      f32 (&gains)[3]) {
    const i64 counts[3] = {plane.propagated.count(), plane.refinement.count(), plane.cleaned.count()};
    i64 under[3] = {};
#pragma unroll 1
    for (u32 bit = q; bit--;) {
        const Mask lower = *--slice;
        under[0] = 2 * under[0] + (plane.propagated & lower).count();
        under[1] = 2 * under[1] + (plane.refinement & ~(lower ^ plane.bits)).count();
        under[2] = 2 * under[2] + (plane.cleaned & lower).count();
    }
#pragma unroll
    for (u32 pass = 0; pass < 3; pass++) {
        const i64 gain = pass == 1 ? 4 * under[pass] + (2 - (1 << q)) * counts[pass]
                                   : 12 * under[pass] + (6 + (3 << q)) * counts[pass];
        gains[pass] = f32(team.running_sum(gain));
    }
}

// Leaves a block's last cleanup pass uncoded if it gains too little for each of its symbols, and says
// whether it did. Only the team's last lane has the whole gain.
DEVICE bool drop_poor_cleanup(const Team &team, u32 least_gain, PlaneSymbols &plane, f32 gain) {
    const u32 symbols = team.running_sum(plane.cleanup_symbols());
    const bool is_poor = team.from_last(gain < f32(least_gain * symbols));
    if (is_poor) plane.drop_cleanup();
    return is_poor;
}

// Returns false if a pool is too small. The host then reads the need from `used`, and launches again.
DEVICE bool claim_room(const CodingArgs &args, u32 chunks, CodedBlock &coded) {
    const u32 passes = args.notes_passes ? pass_count(coded.planes) : 0;
    const u64 place = atomic_add(&args.used[0].chunks, chunks);
    const u64 first_pass = passes ? atomic_add(&args.used[0].passes, passes) : 0;
    coded.place = place;
    coded.first_pass = first_pass;
    return place + chunks <= args.capacity.chunks && first_pass + passes <= args.capacity.passes;
}

template <bool REVERSIBLE, bool GAINS> DEVICE void model_blocks(const CodingArgs &args) {
    using Planes = BitPlanes<REVERSIBLE, GAINS>;
    SHARED u32 staged[STAGED_WORDS + STAGED_WORDS / 32];
    SHARED u32 selectors[256];
    const Team team(args.log_lanes, args.log_strips);
    const Item item(args, (block_x() << (5 - args.log_lanes)) + (lane_index() >> args.log_lanes));
    const Block block = item.exists ? args.blocks[item.block] : Block{};

    // A block at a tile's edge may start between the 16-byte units that lanes load.
    const i32 skew = block.offset % 4, x = 32 * (team.rank & (team.strips - 1)),
              y = 4 * (team.rank >> args.log_strips);
    const i32 reach = skew + block.width - x;
    const u32 columns = (reach >= 32 ? ~0u : reach > 0 ? (1u << reach) - 1 : 0) & ~0u << (x ? 0 : skew);
    Mask inside, slices[Planes::SLICES];
#pragma unroll
    for (i32 row = 0; row < 4; row++) inside[row] = y + row < block.height ? columns : 0;
    const u32 *frame = &args.coefficients[args.frames[item.job] * args.frame_words];
    const f32 multiplier = REVERSIBLE ? 0 : args.multipliers[item.job * args.band_count + block.band];
    u32 residual = 0;
    const u32 own_planes =
        Planes::load_patch(frame + (block.offset - skew + y * block.stride + x), block.stride, columns,
                           block.height - y, multiplier, slices, residual);

    CodedBlock coded = {};
    coded.planes = maximum_over(team.lanes, own_planes);
    if (!REVERSIBLE) coded.residual = team.running_sum(residual);
    const Room room(args, block, coded.planes);
    const bool has_room = team.is_last() && coded.planes && claim_room(args, room.end, coded);
    const u32 planes = team.from_last(has_room ? coded.planes : 0u), most = maximum_over(WARP, planes);
    if (most) {
#pragma unroll
        for (u32 i = 0; i < 256; i += WARP)
            selectors[i + lane_index()] = args.tables[0].selectors[i + lane_index()];
        Words4 *const symbols = (Words4 *)&args.pool[team.from_last(coded.place) + room.symbols];
        const Surround signs(team, slices[0]);
        Mask significant = {}, refined = {};
#pragma unroll 1
        for (u32 plane = most; plane--;) {
            const Mask *slice = &slices[Planes::FIRST + plane];
            PlaneSymbols coding(team, block.orientation, plane < planes ? inside : Mask{}, *slice,
                                significant, refined, signs);
            refined = significant;
            significant = significant | coding.propagated | coding.cleaned;
            u32 ends[3];
            f32 gains[3];
            if (GAINS) sum_gains(team, coding, slice, plane + GAIN_PLANES, gains);
            if (GAINS && plane == 0 && args.least_gain)
                coded.omits_cleanup = drop_poor_cleanup(team, args.least_gain, coding, gains[2]);
            emit_plane(team, coding, selectors, staged, symbols + coded.chunks, ends);
            // The power of two that brings this plane's gains to the units of the residual.
            const f32 unit = as_float((127 + plane + 2 * FRACTION_BITS - 2 - GAIN_PLANES) << 23);
            // Until the MQ coder has run, a pass's length is the chunk at which it ends.
#pragma unroll
            for (i32 pass = 0; pass < 3; pass++) {
                const i32 index = 3 * i32(planes - 1 - plane) + pass - 2;
                if (GAINS && team.is_last() && index >= 0)
                    args.passes[coded.first_pass + index] = {coded.chunks + ends[pass], gains[pass] * unit};
            }
            coded.chunks += ends[2];
        }
    }
    if (item.exists && team.is_last()) item.coded(args) = coded;
}

KERNEL(model_lossless, CodingArgs, WARP, 16) { model_blocks<true, false>(args); }
KERNEL(model_layered, CodingArgs, WARP, 12) { model_blocks<true, true>(args); }
KERNEL(model_lossy, CodingArgs, WARP, 12) { model_blocks<false, true>(args); }
