// Which pass codes each sample of a bit-plane, and in which context (T.800 annex D), for 128
// samples at once. src/encode/cpu/contexts.rs has the same formulas.
#pragma once
#include "bit_planes.cuh"

enum Direction { NORTH, SOUTH, WEST, EAST, NORTH_WEST, NORTH_EAST, SOUTH_WEST, SOUTH_EAST };

// Whether the scan reaches that neighbour before a sample in this row of a stripe.
DEVICE constexpr bool is_earlier(u32 direction, u32 row) {
    return direction == NORTH || direction == WEST || direction == NORTH_WEST ||
           (direction == SOUTH_WEST && row != 3) || (direction == NORTH_EAST && row == 0);
}

// A mask as each sample's neighbours have it. Index 0 is the row above the stripe, 5 the row below.
struct Surround {
    u32 middle[6], west[6], east[6];

    DEVICE Surround(const Team &team, const Mask &mask)
        : middle{shuffle_up(mask[3], team.strips) & team.has_north,  mask[0], mask[1], mask[2], mask[3],
                 shuffle_down(mask[0], team.strips) & team.has_south} {
#pragma unroll
        for (u32 i = 0; i < 6; i++) {
            west[i] = funnel_left(shuffle_up(middle[i], 1) & team.has_west, middle[i], 1);
            east[i] = funnel_right(middle[i], shuffle_down(middle[i], 1) & team.has_east, 1);
        }
    }

    DEVICE u32 toward(u32 direction, u32 row) const {
        switch (direction) {
        case NORTH: return middle[row];
        case SOUTH: return middle[row + 2];
        case WEST: return west[row + 1];
        case EAST: return east[row + 1];
        case NORTH_WEST: return west[row];
        case NORTH_EAST: return east[row];
        case SOUTH_WEST: return west[row + 2];
        default: return east[row + 2];
        }
    }

    DEVICE Mask any() const {
        Mask found = {};
#pragma unroll
        for (u32 i = 0; i < 32; i++) found[i / 8] |= toward(i % 8, i / 8);
        return found;
    }
};

// The samples of the significance pass: those not yet significant with a neighbour that is, or that
// this very pass makes so earlier in the scan. That is a fixed point, reached by iterating.
DEVICE Mask propagate_significance(const Team &team, const Mask &waiting, const Mask &bits, Mask near) {
    for (Mask found = {};;) {
        const Mask grown = near & waiting & bits;
        if (!any_lane((grown ^ found).columns())) return near & waiting;
        found = grown;
        const u32 above = shuffle_up(found[3], team.strips) & team.has_north;
        const u32 edges = found[0] >> 31 | found[1] >> 31 << 1 | found[2] >> 31 << 2 | found[3] >> 31 << 3;
        const u32 west = shuffle_up(edges << 1 | above >> 31, 1) & team.has_west;
        const u32 spread = west | west >> 1 | west >> 2;
        near[0] |= above << 1 | funnel_right(above, shuffle_down(above, 1) & team.has_east, 1);
        // Each row passes on what it has just gained, which saves iterations.
        u32 north = above;
#pragma unroll
        for (u32 row = 0; row < 4; row++) {
            near[row] |=
                north | (north | found[row] | (row < 3 ? found[row + 1] : 0)) << 1 | (spread >> row & 1);
            north = near[row] & waiting[row] & bits[row];
        }
    }
}

// The four bits of the context number in table D.1, from which neighbours are significant.
DEVICE void zero_coding_context(const u32 (&seen)[8], Orientation orientation, u32 (&code)[4]) {
    const bool turned = orientation == HL;
    const u32 any_across = seen[WEST] | seen[EAST], both_across = seen[WEST] & seen[EAST];
    const u32 any_down = seen[NORTH] | seen[SOUTH], both_down = seen[NORTH] & seen[SOUTH];
    const u32 any_top = seen[NORTH_WEST] | seen[NORTH_EAST], both_top = seen[NORTH_WEST] & seen[NORTH_EAST];
    const u32 any_low = seen[SOUTH_WEST] | seen[SOUTH_EAST], both_low = seen[SOUTH_WEST] & seen[SOUTH_EAST];
    // dN: at least N diagonal neighbours; likewise h, v and their sum s.
    const u32 d1 = any_top | any_low, d2 = both_top | both_low | (any_top & any_low);
    if (orientation == HH) {
        const u32 d3 = (both_top & any_low) | (both_low & any_top);
        const u32 s1 = any_across | any_down, s2 = both_across | both_down | (any_across & any_down);
        const u32 one = d1 & ~d2, two = d2 & ~d3;
        code[0] = (two & s1) | (one & (s2 | ~s1)) | (~d1 & s1 & ~s2);
        code[1] = two | (one & ~s1) | (~d1 & s2);
        code[2] = two | (one & s1);
        code[3] = d3;
    } else {
        const u32 h1 = turned ? any_down : any_across, h2 = turned ? both_down : both_across;
        const u32 v1 = turned ? any_across : any_down, v2 = turned ? both_across : both_down;
        const u32 one = h1 & ~h2;
        code[0] = (one & (v1 | ~d1)) | (~h1 & ((v1 & ~v2) | (~v1 & d1 & ~d2)));
        code[1] = (one & (v1 | d1)) | (~h1 & ((v1 & ~v2) | (~v1 & d2)));
        code[2] = one | (~h1 & v2);
        code[3] = h2;
    }
}

// Two opposite neighbours' contribution to a sign's context (table D.2).
struct SignVote {
    u32 cast, negative;

    DEVICE SignVote(u32 seen_a, u32 sign_a, u32 seen_b, u32 sign_b) {
        const u32 minus = (seen_a & sign_a) | (seen_b & sign_b),
                  plus = (seen_a & ~sign_a) | (seen_b & ~sign_b);
        cast = minus ^ plus;
        negative = minus & ~plus;
    }
};

// Everything that one bit-plane codes.
struct PlaneSymbols {
    Mask propagation, refinement, cleanup; // the samples with a magnitude symbol in each pass
    Mask propagated, cleaned;              // those that become significant, and so have a sign symbol
    Mask bits;                             // each magnitude symbol's decision
    Mask code[4];                          // and its context, less MAGNITUDE_CONTEXT
    Mask sign[4];                          // each sign symbol's decision, then its context
    u32 broken_runs;                       // columns whose run ends, with three symbols to say where

    DEVICE void set_sign(u32 row, const u32 (&seen)[8], const Surround &signs) {
        const SignVote across(seen[WEST], signs.toward(WEST, row), seen[EAST], signs.toward(EAST, row));
        const SignVote down(seen[NORTH], signs.toward(NORTH, row), seen[SOUTH], signs.toward(SOUTH, row));
        sign[0][row] = signs.middle[row + 1] ^ (across.negative | (~across.cast & down.negative));
        sign[1][row] = across.cast;
        sign[2][row] = down.cast;
        sign[3][row] = across.cast & down.cast & (across.negative ^ down.negative);
    }

    // A run covers its column down to the first significant sample. An unbroken one is coded by the
    // top sample's symbol, in RUN_CONTEXT.
    DEVICE void set_runs(u32 runs) {
        broken_runs = runs & cleaned.columns();
        cleanup[0] &= ~broken_runs;
        u32 covered = runs;
#pragma unroll
        for (u32 row = 1; row < 4; row++) {
            covered &= ~cleaned[row - 1];
            cleanup[row] &= ~covered;
        }
#pragma unroll
        for (u32 bit = 0; bit < 4; bit++) code[bit][0] |= runs;
    }

    DEVICE u32 cleanup_symbols() const {
        return cleanup.count() + cleaned.count() + 3 * count_ones(broken_runs);
    }

    DEVICE void drop_cleanup() {
        cleanup = cleaned = Mask{};
        broken_runs = 0;
    }

    // `significant` is as of the plane before; `refined`, as of the one before that.
    DEVICE PlaneSymbols(const Team &team, Orientation orientation, const Mask &inside, const Mask &plane,
                        const Mask &significant, const Mask &refined, const Surround &signs)
        : refinement(significant), bits(plane) {
        const Surround old(team, significant);
        const Mask waiting = inside & ~significant;
        propagation = propagate_significance(team, waiting, bits, old.any());
        propagated = propagation & bits;
        cleanup = waiting & ~propagation;
        cleaned = cleanup & bits;
        const Surround first(team, propagated), last(team, cleaned);
        u32 runs = cleanup[0] & cleanup[1] & cleanup[2] & cleanup[3];
#pragma unroll
        for (u32 row = 0; row < 4; row++) {
            u32 seen[8], any = 0, context[4];
#pragma unroll
            for (u32 to = 0; to < 8; to++) {
                seen[to] =
                    old.toward(to, row) |
                    (is_earlier(to, row) ? first.toward(to, row) | (last.toward(to, row) & cleanup[row])
                                         : first.toward(to, row) & ~propagation[row]);
                any |= seen[to];
                if (to != NORTH || row == 0) runs &= ~seen[to];
            }
            zero_coding_context(seen, orientation, context);
            const u32 refines = significant[row];
            code[0][row] = (context[0] & ~refines) | (refines & ~refined[row] & any);
            code[1][row] = (context[1] & ~refines) | refined[row];
            code[2][row] = context[2] | refines;
            code[3][row] = context[3] | refines;
            set_sign(row, seen, signs);
        }
        set_runs(runs);
    }
};
