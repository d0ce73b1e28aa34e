// One level of the forward wavelet transform. The first also does the level shift and the colour
// transform, so that samples are read once.
//
// A lane owns four neighbouring columns and slides down them, lifting vertically in registers and
// horizontally through shuffles. A warp owns a strip of STRIP_COLUMNS by `segment_rows` output rows
// in one tile; its first and last lanes only supply the halo.
#include "lifting.cuh"

// How far ahead of its loads a warp asks the L2 cache for rows.
constexpr i32 PREFETCH_ROWS = 4;

// Reads planar samples of one component, or of three with the colour transform.
template <typename Filter, u32 COUNT> struct SampleReader {
    static constexpr u32 COMPONENTS = COUNT;
    struct Raw {
        Words2 words[COUNT];
    };
    Rows rows[COUNT];
    u32 columns[4], depth;
    bool wide, whole;

    DEVICE SampleReader(const WaveletArgs &args, const Strip &strip, u32 component)
        : depth(args.depth), wide(args.sample_bytes == 2), whole(strip.reads_whole()) {
#pragma unroll
        for (u32 c = 0; c < COUNT; c++) {
            rows[c] = args.frames[block_z()].components[component + c];
            whole &= (rows[c].first.address | rows[c].stride) % 8 == 0;
        }
#pragma unroll
        for (u32 i = 0; i < 4; i++) columns[i] = strip.column_to_read(i) * args.sample_bytes;
    }

    DEVICE Words2 fetch_words(const u8 *row) const {
        if (whole)
            return wide ? load((const Words2 *)(row + columns[0]))
                        : Words2{{*(const u32 *)(row + columns[0]), 0}};
        u32 at[4];
#pragma unroll
        for (u32 i = 0; i < 4; i++) at[i] = wide ? *(const u16 *)(row + columns[i]) : row[columns[i]];
        if (wide) return {{at[0] | at[1] << 16, at[2] | at[3] << 16}};
        return {{at[0] | at[1] << 8 | at[2] << 16 | at[3] << 24, 0}};
    }

    DEVICE Raw fetch(u32 y) const {
        Raw raw;
#pragma unroll
        for (u32 c = 0; c < COUNT; c++)
            raw.words[c] = fetch_words(&rows[c].first[u64(y) * u32(rows[c].stride)]);
        return raw;
    }

    DEVICE void prefetch(u32 y) const {
#pragma unroll
        for (u32 c = 0; c < COUNT; c++)
            prefetch_line(&rows[c].first[u64(y) * u32(rows[c].stride) + columns[0]]);
    }

    // At 8 bits the mask also drops the second byte that each selector picks.
    DEVICE void decode(const Raw &raw, typename Filter::Value (&values)[COUNT][4]) const {
#pragma unroll
        for (u32 i = 0; i < 4; i++) {
#pragma unroll
            for (u32 c = 0; c < COUNT; c++) {
                const u32 word = permute(raw.words[c].at[0], raw.words[c].at[1], wide ? 0x10 + 0x22 * i : i);
                values[c][i] = i32(word & ((1u << depth) - 1)) - (1 << (depth - 1));
            }
            if constexpr (COUNT == 3) Filter::decorrelate(values[0][i], values[1][i], values[2][i]);
        }
    }
};

// Reads the low band of the level before.
template <typename Filter> struct BandReader {
    static constexpr u32 COMPONENTS = 1;
    using Raw = Words4;
    const u32 *band;
    u32 stride, columns[4];
    bool whole;

    DEVICE BandReader(const WaveletArgs &args, const Strip &strip, u32 component)
        : band(&args.coefficients[block_z() * args.frame_words + args.components[component].input]),
          stride(args.components[component].input_stride), whole(strip.reads_whole()) {
#pragma unroll
        for (u32 i = 0; i < 4; i++) columns[i] = strip.column_to_read(i);
    }

    DEVICE Raw fetch(u32 y) const {
        const u32 *row = band + y * stride;
        if (whole) return load((const Words4 *)(row + columns[0]));
        return {{row[columns[0]], row[columns[1]], row[columns[2]], row[columns[3]]}};
    }

    DEVICE void prefetch(u32 y) const { prefetch_line(band + y * stride + columns[0]); }

    DEVICE void decode(const Raw &raw, typename Filter::Value (&values)[1][4]) const {
#pragma unroll
        for (u32 i = 0; i < 4; i++) values[0][i] = Filter::from_bits(raw.at[i]);
    }
};

template <typename Filter>
DEVICE void store_row(const typename Filter::Value (&at)[4], u32 inside, u32 *low, u32 *high) {
    if (inside == 15) {
        store((Words2 *)low, Words2{{Filter::to_bits(at[0]), Filter::to_bits(at[2])}});
        store((Words2 *)high, Words2{{Filter::to_bits(at[1]), Filter::to_bits(at[3])}});
    } else if (inside) {
#pragma unroll
        for (u32 i = 0; i < 4; i++)
            if (inside >> i & 1) (i % 2 ? high : low)[i / 2] = Filter::to_bits(at[i]);
    }
}

template <typename Filter, typename Reader> DEVICE void decompose(const WaveletArgs &args) {
    constexpr u32 COUNT = Reader::COMPONENTS;
    const u32 component = args.first_component + block_y();
    const Decomposition level = args.components[component];
    const Strip strip(level, args.segment_rows);
    if (!strip.exists) return;
    const Reader reader(args, strip, component);
    const u32 inside = strip.owned_columns();
    const bool is_first = strip.x == strip.left, is_last = strip.x + 4 == strip.right;
    u32 *const frame = &args.coefficients[block_z() * args.frame_words] + strip.x / 2;
    // Components under one colour transform are laid out alike, a fixed distance apart.
    const u32 spacing = COUNT > 1 ? args.components[component + 1].bands[LL] - level.bands[LL] : 0;

    typename Filter::Value odd[COUNT][4], even[COUNT][4];
    ColumnLifter<Filter> lifters[COUNT][4] = {};
    i32 y = 2 * (strip.first_row - Filter::STAGES);
    reader.decode(reader.fetch(mirror(y, strip.top, strip.bottom)), even);
#pragma unroll
    for (u32 i = 0; i < 4 * COUNT; i++) lifters[i / 4][i % 4].evens[0] = even[i / 4][i % 4];

    auto next_odd = reader.fetch(mirror(++y, strip.top, strip.bottom));
    auto next_even = reader.fetch(mirror(++y, strip.top, strip.bottom));
#pragma unroll 1
    for (i32 row = strip.first_row - 2 * Filter::STAGES + 1; row < strip.end_row; row++) {
        reader.decode(next_odd, odd);
        reader.decode(next_even, even);
        if (y >= 0 && y + PREFETCH_ROWS + 2 < lesser(strip.bottom, 2 * strip.end_row + 4)) {
            reader.prefetch(y + PREFETCH_ROWS + 1);
            reader.prefetch(y + PREFETCH_ROWS + 2);
        }
        if (row + 1 < strip.end_row) {
            next_odd = reader.fetch(mirror(++y, strip.top, strip.bottom));
            next_even = reader.fetch(mirror(++y, strip.top, strip.bottom));
        }
#pragma unroll
        for (u32 i = 0; i < 4 * COUNT; i++) lifters[i / 4][i % 4].push(odd[i / 4][i % 4], even[i / 4][i % 4]);
        if (row < strip.first_row) continue;
        const u32 inside_odd = 2 * row + 1 < strip.bottom ? inside : 0;
#pragma unroll
        for (u32 c = 0; c < COUNT; c++) {
            u32 *const to = frame + (c * spacing + row * level.band_stride);
            lift_row<Filter>(even[c], is_first, is_last);
            lift_row<Filter>(odd[c], is_first, is_last);
            store_row<Filter>(even[c], inside, to + level.bands[LL], to + level.bands[HL]);
            store_row<Filter>(odd[c], inside_odd, to + level.bands[LH], to + level.bands[HH]);
        }
    }
}

// With no levels, the shifted and decorrelated samples are the only band.
template <typename Filter, u32 COUNT> DEVICE void copy_samples(const WaveletArgs &args) {
    const u32 component = args.first_component + block_y();
    const Strip strip(args.components[component], args.segment_rows);
    if (!strip.exists) return;
    const SampleReader<Filter, COUNT> reader(args, strip, component);
    const u32 inside = strip.owned_columns();
#pragma unroll 1
    for (i32 y = 2 * strip.first_row; y < lesser(2 * strip.end_row, strip.bottom); y++) {
        typename Filter::Value values[COUNT][4];
        reader.decode(reader.fetch(y), values);
#pragma unroll
        for (u32 i = 0; i < 4 * COUNT; i++) {
            const Decomposition &level = args.components[component + i / 4];
            const u32 at = level.bands[LL] + y * level.band_stride + strip.x + i % 4;
            if (inside >> i % 4 & 1)
                args.coefficients[block_z() * args.frame_words + at] = Filter::to_bits(values[i / 4][i % 4]);
        }
    }
}

#define WAVELET_KERNELS(Filter, name)                                                                        \
    KERNEL(name##_colour, WaveletArgs, WAVELET_THREADS, 3) {                                                 \
        decompose<Filter, SampleReader<Filter, 3>>(args);                                                    \
    }                                                                                                        \
    KERNEL(name##_single, WaveletArgs, WAVELET_THREADS, 6) {                                                 \
        decompose<Filter, SampleReader<Filter, 1>>(args);                                                    \
    }                                                                                                        \
    KERNEL(name##_band, WaveletArgs, WAVELET_THREADS, 6) { decompose<Filter, BandReader<Filter>>(args); }    \
    KERNEL(name##_colour_only, WaveletArgs, WAVELET_THREADS, 1) { copy_samples<Filter, 3>(args); }           \
    KERNEL(name##_single_only, WaveletArgs, WAVELET_THREADS, 1) { copy_samples<Filter, 1>(args); }

WAVELET_KERNELS(Reversible, wavelet53)
WAVELET_KERNELS(Irreversible, wavelet97)
