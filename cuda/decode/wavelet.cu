// One level of the inverse wavelet transform (T.800 F.3), and after the last one the colour transform.
//
// A warp owns a strip of STRIP_COLUMNS by some pairs of rows, and walks down it. A lane owns four columns.
// The first and the last lane only lend their columns to their neighbours.
#include "blocks.cuh"
#include "filters.cuh"

// The symmetric extension of a span (F.3.7). No filter reaches more than four samples past its end.
DEVICE u32 mirrored(i32 at, const u32 (&span)[2]) {
    const i32 first = i32(span[0]), last = i32(span[1]) - 1;
    if (first == last) return first;
    if (at > last + 8) at = last + (at - last) % 2;
    while (at < first || at > last) at = at < first ? 2 * first - at : 2 * last - at;
    return at;
}

DEVICE u32 mirrored_once(i32 at, const u32 (&span)[2]) {
    const i32 inside = greater(at, 2 * i32(span[0]) - at);
    return lesser(inside, 2 * (i32(span[1]) - 1) - inside);
}

// Nearly every level is plain: it is tall enough to be mirrored only once, and each lane can store all
// of its columns at once or has none. That spares its loop most of the cases.
template <u32 COMPONENTS, bool IS_LAST> DEVICE bool is_plain(const Synthesis &level) {
    u32 edges = level.x[0] | level.x[1];
    for (u32 component = 0; component < COMPONENTS; component++)
        edges |= level.outputs[component].origin | level.outputs[component].stride;
    return level.x[1] - level.x[0] > 1 && level.y[1] - level.y[0] >= 8 && (!IS_LAST || edges % 4 == 0);
}

// With `IS_LAST` it writes a frame's samples, and otherwise the next level's LL band.
template <typename Filter, u32 COMPONENTS, bool IS_LAST, bool IS_PLAIN> struct Strip {
    using Value = typename Filter::Value;
    using Row = Value[COMPONENTS][4];

    const Synthesis level;
    u32 *coefficients;
    u8 *samples;
    SampleRange range;
    // This lane's first column.
    i32 x;

    DEVICE Value coefficient(const Rows &band, u32 column, u32 row) const {
        return Filter::from_bits(band.stride ? coefficients[band.origin + row * band.stride + column] : 0);
    }

    DEVICE void read_row(u32 is_high, i32 y, const u32 (&columns)[4], Row &row) const {
        const u32 band_row = (IS_PLAIN ? mirrored_once(y, level.y) : mirrored(y, level.y)) / 2;
#pragma unroll
        for (u32 component = 0; component < COMPONENTS; component++)
#pragma unroll
            for (u32 column = 0; column < 4; column++)
                row[component][column] =
                    coefficient(level.bands[component][2 * is_high + column % 2], columns[column], band_row);
    }

    DEVICE void filter_row(Row &row) const {
#pragma unroll
        for (auto &values : row) {
            if (IS_PLAIN || level.x[1] - level.x[0] > 1) {
                Filter::across(values);
            } else {
                values[1] = Filter::alone(values[1]);
                values[3] = Filter::alone(values[3]);
            }
        }
    }

    DEVICE bool has_column(i32 column) const { return column >= i32(level.x[0]) && column < i32(level.x[1]); }

    DEVICE void write_samples(u32 place, const Value (&values)[4]) const {
        u32 own[4];
#pragma unroll
        for (u32 column = 0; column < 4; column++) own[column] = Filter::to_sample(values[column], range);
        u16 *wide = reinterpret_cast<u16 *>(samples);
        const bool is_wide = range.mask > 0xFF,
                   is_whole = IS_PLAIN || (place % 4 == 0 && has_column(x) && has_column(x + 3));
        if (is_whole && is_wide) {
            store(reinterpret_cast<Words2 *>(wide + place), {{own[0] | own[1] << 16, own[2] | own[3] << 16}});
        } else if (is_whole) {
            *reinterpret_cast<u32 *>(samples + place) = own[0] | own[1] << 8 | own[2] << 16 | own[3] << 24;
        } else {
#pragma unroll
            for (u32 column = 0; column < 4; column++) {
                if (has_column(x + column) && is_wide) wide[place + column] = own[column];
                if (has_column(x + column) && !is_wide) samples[place + column] = own[column];
            }
        }
    }

    DEVICE void write_row(i32 y, Row &row) const {
        const bool is_lender = lane_index() == 0 || lane_index() == WARP - 1;
        if (is_lender || x + 4 <= i32(level.x[0]) || x >= i32(level.x[1]) || y < i32(level.y[0]) ||
            y >= i32(level.y[1]))
            return;
        if constexpr (COMPONENTS == 3)
#pragma unroll
            for (u32 column = 0; column < 4; column++)
                Filter::to_colours(row[0][column], row[1][column], row[2][column]);
#pragma unroll
        for (u32 component = 0; component < COMPONENTS; component++) {
            const u32 place = level.outputs[component].origin + y * level.outputs[component].stride + x;
            const auto &values = row[component];
            if (IS_LAST)
                write_samples(place, values);
            else // A band's rows are padded to whole groups of columns.
                store(reinterpret_cast<Words4 *>(coefficients + place),
                      {{Filter::to_bits(values[0]), Filter::to_bits(values[1]), Filter::to_bits(values[2]),
                        Filter::to_bits(values[3])}});
        }
    }

    DEVICE void synthesise(i32 first_pair, i32 end_pair) const {
        u32 columns[4];
#pragma unroll
        for (u32 column = 0; column < 4; column++) columns[column] = mirrored(x + column, level.x) / 2;
        typename Filter::Column filters[COMPONENTS][4];
#pragma unroll 1
        for (i32 pair = first_pair - Filter::REACH; pair < end_pair + Filter::REACH; pair++) {
            Row even, odd;
            read_row(0, 2 * pair, columns, even);
            read_row(1, 2 * pair + 1, columns, odd);
            filter_row(even);
            filter_row(odd);
#pragma unroll
            for (u32 index = 0; index < 4 * COMPONENTS; index++) {
                Value &low = even[index / 4][index % 4], &high = odd[index / 4][index % 4];
                if (IS_PLAIN || level.y[1] - level.y[0] > 1)
                    filters[index / 4][index % 4].push(low, high);
                else
                    high = Filter::alone(high);
            }
            const i32 finished = pair - Filter::REACH;
            if (finished < first_pair) continue;
            write_row(2 * finished, even);
            write_row(2 * finished + 1, odd);
        }
    }

    // For a component that has no level to undo: its LL band is its samples.
    DEVICE void copy(i32 first_pair, i32 end_pair) const {
        for (i32 y = greater<i32>(2 * first_pair, level.y[0]); y < lesser<i32>(2 * end_pair, level.y[1]);
             y++) {
            Row row = {};
#pragma unroll
            for (u32 index = 0; index < 4 * COMPONENTS; index++)
                if (has_column(x + index % 4))
                    row[index / 4][index % 4] = coefficient(level.bands[index / 4][0], x + index % 4, y);
            write_row(y, row);
        }
    }
};

template <typename Filter, u32 COMPONENTS, bool IS_LAST> DEVICE void synthesise(const WaveletArgs &args) {
    const Synthesis &level = args.levels[block_y()];
    const FrameRecord &frame = args.frames[level.frame];
    const u32 strips = divide_up(level.x[1], STRIP_COLUMNS), warp = block_x() * BLOCK_WARPS + warp_index();
    const u32 first_pair = warp / strips * args.strip_pairs;
    const u32 end_pair = lesser(first_pair + args.strip_pairs, divide_up(level.y[1], 2));
    if (first_pair >= end_pair) return;
    const u32 half = 1u << (frame.depth - 1);
    const SampleRange range{half, frame.is_signed ? 0 : half, 2 * half - 1};
    const i32 x = i32(warp % strips * STRIP_COLUMNS + 4 * lane_index()) - 4;
    const Strip<Filter, COMPONENTS, IS_LAST, true> plain{level, frame.coefficients.get(), frame.samples.get(),
                                                         range, x};
    const Strip<Filter, COMPONENTS, IS_LAST, false> any{level, plain.coefficients, plain.samples, range, x};
    if (IS_LAST && level.is_copy)
        any.copy(first_pair, end_pair);
    else if (is_plain<COMPONENTS, IS_LAST>(level))
        plain.synthesise(first_pair, end_pair);
    else
        any.synthesise(first_pair, end_pair);
}

KERNEL(decode_53_band, WaveletArgs, THREADS, 8) { synthesise<Reversible, 1, false>(args); }
KERNEL(decode_53_single, WaveletArgs, THREADS, 8) { synthesise<Reversible, 1, true>(args); }
KERNEL(decode_53_colour, WaveletArgs, THREADS, 4) { synthesise<Reversible, 3, true>(args); }
KERNEL(decode_97_band, WaveletArgs, THREADS, 8) { synthesise<Irreversible, 1, false>(args); }
KERNEL(decode_97_single, WaveletArgs, THREADS, 8) { synthesise<Irreversible, 1, true>(args); }
KERNEL(decode_97_colour, WaveletArgs, THREADS, 4) { synthesise<Irreversible, 3, true>(args); }
