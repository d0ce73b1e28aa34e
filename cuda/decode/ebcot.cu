// Decodes Part 1's code-blocks into bit-planes and signs (T.800 annex D).
//
// Each symbol picks the next one's context, so a lane owns a whole block. The lanes of a warp have blocks
// that are alike, and walk their passes and groups in step.
#include "ebcot_passes.cuh"
#include "ebcot_state.cuh"

// What a pass is told of a group. All of it is loaded at once, so that the lane waits only once.
struct Visit {
    u32 place;
    u64 within;
    SetPair marks;
    u32 plane;
};

template <bool HAS_STYLES> struct BlockDecoder {
    GroupDecoder<HAS_STYLES> group;
    BlockMemory memory;
    u32 width, height, style;
    const Segment *next_segment;
    u32 passes_in_segment = 0;

    DEVICE bool has(u32 style_bit) const { return HAS_STYLES && style & style_bit; }

    DEVICE void clear() {
        for (u32 across = 0; across * GROUP_COLUMNS < width; across++) {
            store_pair(memory.states - memory.stripe_step + memory.place(0, across), 0, 0);
            u32 stripe = 0;
            for (; 4 * stripe < height; stripe++) {
                const u32 place = memory.place(stripe, across);
                store_pair(memory.states + place, 0, 0);
                store_pair(memory.marks + place, 0, 0);
                memory.planes[place] = 0;
            }
            store_pair(memory.states + memory.place(stripe, across), 0, 0);
        }
    }

    DEVICE void start_segment() {
        const Segment segment = *next_segment++;
        group.mq.start(segment);
        group.is_raw = segment.is_raw;
        passes_in_segment = segment.passes;
    }

    DEVICE void start_pass() {
        if (!HAS_STYLES) return;
        if (passes_in_segment == 0) start_segment();
        passes_in_segment--;
        if (has(STYLE_RESET)) group.mq.reset_contexts();
    }

    DEVICE SetPair tall_state(u32 place) const {
        const Words4 *at = memory.states + place;
        const SetPair above = load_pair(at - memory.stripe_step), own = load_pair(at);
        const SetPair below = has(STYLE_CAUSAL) ? SetPair{} : load_pair(at + memory.stripe_step);
        return {with_rows_around(above.first, own.first, below.first),
                with_rows_around(above.second, own.second, below.second)};
    }

    // The blocks under way do not fit in any cache, and a lane has nothing else to do while it waits.
    DEVICE void prefetch_next_stripe(u32 place) const {
        prefetch_line(memory.states + place + 2 * memory.stripe_step);
        prefetch_line(memory.marks + place + memory.stripe_step);
        prefetch_line(memory.planes + place + memory.stripe_step);
    }

    // Calls `code` for each group in turn, and keeps what becomes significant.
    template <typename Code> DEVICE void scan(Code code) {
        for (u32 stripe = 0; 4 * stripe < height; stripe++) {
            u32 place = memory.place(stripe, 0);
            SetPair ahead = tall_state(place);
            group.significant = group.negative = 0;
#pragma unroll 1
            for (u32 x = 0; x < width; x += GROUP_COLUMNS, place += WARP) {
                const Visit visit{place, samples_within(width - x, height - 4 * stripe),
                                  load_pair(memory.marks + place), memory.planes[place]};
                if (4 * stripe + 4 < height) prefetch_next_stripe(place);
                group.mq.prefetch();
                const SetPair own = ahead;
                ahead = x + GROUP_COLUMNS < width ? tall_state(place + WARP) : SetPair{};
                const u64 before =
                    with_columns_around<GROUP_COLUMNS>(group.significant, own.first, ahead.first);
                group.significant = before;
                group.negative = with_columns_around<GROUP_COLUMNS>(group.negative, own.second, ahead.second);
                code(visit);
                if (group.significant != before)
                    store_pair(memory.states + place, group.significant & OWN_SAMPLES,
                               group.negative & OWN_SAMPLES);
            }
        }
    }

    DEVICE void significance_pass() {
        start_pass();
        scan([&](const Visit &visit) {
            const u64 coded = group.propagate_significance(visit.within);
            *reinterpret_cast<u64 *>(memory.marks + visit.place) = coded;
            memory.planes[visit.place] = pack_columns(coded & group.significant);
        });
    }

    DEVICE void refinement_pass() {
        start_pass();
        scan([&](const Visit &visit) {
            const u32 waiting = pack_columns(group.significant & visit.within & ~visit.marks.first);
            if (!waiting) return;
            const u32 has_neighbour = pack_columns(neighbours_of(group.significant));
            memory.planes[visit.place] =
                visit.plane | group.refine_magnitudes(waiting, visit.marks.second, has_neighbour);
            memory.marks[visit.place].at[2] = waiting;
        });
    }

    DEVICE void cleanup_pass() {
        start_pass();
        scan([&](const Visit &visit) {
            const u64 before = group.significant;
            group.clean_up(visit.within & ~before & ~visit.marks.first);
            if (group.significant != before)
                memory.planes[visit.place] = visit.plane | pack_columns(group.significant ^ before);
        });
        // The four symbols only help to find damage, and OpenJPEG does not look at them either.
        for (u32 symbol = 0; has(STYLE_SEGMENTATION) && symbol < 4; symbol++)
            group.mq.decode(UNIFORM_CONTEXT);
    }

    DEVICE void decode(u32 passes) {
        clear();
        group.mq.reset_contexts();
        start_segment();
        for (u32 done = 1;; done += 3) {
            cleanup_pass();
            if (passes == done) return;
            memory.planes += memory.plane_step;
            significance_pass();
            if (passes == done + 1) return;
            refinement_pass();
            if (passes == done + 2) return;
        }
    }
};

// The grid's rows have ever lighter blocks of every frame, so that the slowest warps start first.
template <bool HAS_STYLES> DEVICE void decode_blocks(const BlockArgs &args) {
    SHARED EbcotTables tables;
    SHARED u32 contexts[CONTEXTS * THREADS];
    share(tables, args.tables[0].ebcot);
    const FrameRecord &frame = args.frames[block_x()];
    const u32 index = block_y() * THREADS + thread_index();
    if (index >= frame.ebcot_count) return;
    const EbcotBlock block = frame.ebcot_blocks[index];
    BlockDecoder<HAS_STYLES> decoder{
        {{tables, contexts + thread_index(), frame.scratch.get()}, tables.zero_contexts[block.orientation]},
        {frame, frame.ebcot_warps[index / WARP]},
        block.target.width,
        block.target.height,
        block.style,
        &frame.segments[block.first_segment]};
    decoder.decode(block.passes);
}

KERNEL(decode_ebcot, BlockArgs, THREADS, 8) { decode_blocks<false>(args); }
KERNEL(decode_ebcot_with_styles, BlockArgs, THREADS, 6) { decode_blocks<true>(args); }
