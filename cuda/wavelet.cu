// One level of the forward wavelet transform. The first also does the level shift and the colour
// transform, so that samples are read once.
//
// A lane owns four neighbouring columns and slides down them, lifting vertically in registers and
// horizontally through shuffles. A warp owns a strip of STRIP_COLUMNS by `segment_rows` output rows
// in one tile; its first and last lanes only supply the halo.
#include "filters.cuh"
#include "records.cuh"

// plan/geometry.rs
struct Decomposition {
    u32 width, height, tile_width, tile_height;
    u32 input, input_stride;
    u32 bands[4], band_stride;
};

struct WaveletArgs {
    Global<const FrameRows> frames;
    Global<u32> coefficients;
    u64 frame_words;
    Global<const Decomposition> components;
    u32 first_component, segment_rows, depth, sample_bytes;
};

constexpr u32 WAVELET_THREADS = 128;

// The part of a component that a warp transforms, in the coordinates of the level's input.
struct Strip {
    i32 left, right, top, bottom; // of the tile
    i32 x;                        // of this lane's first column
    i32 first_row, end_row;       // of the output
    bool exists;

    DEVICE Strip(const Decomposition &level, u32 segment_rows) {
        // A tile's left edge is even, and lanes start at multiples of four.
        const u32 strips = (level.tile_width + level.tile_width % 4 + STRIP_COLUMNS - 1) / STRIP_COLUMNS;
        const u32 segments = (level.tile_height + 2 * segment_rows - 1) / (2 * segment_rows);
        const u32 across = strips * ((level.width + level.tile_width - 1) / level.tile_width);
        const u32 warp = (block_x() * WAVELET_THREADS + thread_index()) / WARP;
        const u32 column = warp % across, row = warp / across;
        left = column / strips * level.tile_width;
        right = lesser(left + level.tile_width, level.width);
        top = row / segments * level.tile_height;
        bottom = lesser(top + level.tile_height, level.height);
        const i32 start = (left & ~3) + column % strips * STRIP_COLUMNS;
        x = start + 4 * (i32(lane_index()) - 1);
        first_row = top / 2 + row % segments * segment_rows;
        end_row = lesser<i32>(first_row + segment_rows, (bottom + 1) / 2);
        exists = start < right && top < bottom && first_row < end_row;
    }

    DEVICE bool is_interior() const { return x >= left && x + 4 <= right; }
    // Lanes beyond the halo compute values that nobody uses, so they need not reflect far.
    DEVICE u32 column(u32 index) const { return mirror(lesser<i32>(x + index, right + 4), left, right); }
};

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
        : depth(args.depth), wide(args.sample_bytes == 2), whole(strip.is_interior()) {
#pragma unroll
        for (u32 c = 0; c < COUNT; c++) {
            rows[c] = args.frames[block_z()].components[component + c];
            whole &= (rows[c].first.address | rows[c].stride) % 8 == 0;
        }
#pragma unroll
        for (u32 i = 0; i < 4; i++) columns[i] = strip.column(i) * args.sample_bytes;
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
          stride(args.components[component].input_stride), whole(strip.is_interior()) {
#pragma unroll
        for (u32 i = 0; i < 4; i++) columns[i] = strip.column(i);
    }

    DEVICE Raw fetch(u32 y) const {
        const u32 *row = band + y * stride;
        if (whole) return load((const Words4 *)(row + columns[0]));
        return {{row[columns[0]], row[columns[1]], row[columns[2]], row[columns[3]]}};
    }

    DEVICE void decode(const Raw &raw, typename Filter::Value (&values)[1][4]) const {
#pragma unroll
        for (u32 i = 0; i < 4; i++) values[0][i] = Filter::from_bits(raw.at[i]);
    }
};

// The lifting of one column, fed two rows at a time. Its output lags by STAGES - 1 pairs.
template <typename Filter> struct ColumnLifter {
    using Value = typename Filter::Value;
    Value evens[Filter::STAGES], odds[Filter::STAGES];

    // Takes an odd row and the even row below it; leaves a high and a low value in their places.
    DEVICE void push(Value &odd, Value &even) {
#pragma unroll
        for (i32 stage = 0; stage < Filter::STAGES; stage++) {
            const Value high = Filter::predict(stage, odd, evens[stage] + even);
            const Value low = Filter::update(stage, evens[stage], odds[stage] + high);
            odd = stage + 1 < Filter::STAGES ? odds[stage] : high;
            evens[stage] = even;
            odds[stage] = high;
            even = low;
        }
    }
};

// Lifts a row that is spread over the warp, leaving low values at even places.
template <typename Filter> DEVICE void lift_row(typename Filter::Value (&at)[4]) {
#pragma unroll
    for (i32 stage = 0; stage < Filter::STAGES; stage++) {
        const auto next = Filter::from_bits(shuffle_down(Filter::to_bits(at[0]), 1));
        at[1] = Filter::predict(stage, at[1], at[0] + at[2]);
        at[3] = Filter::predict(stage, at[3], at[2] + next);
        const auto before = Filter::from_bits(shuffle_up(Filter::to_bits(at[3]), 1));
        at[0] = Filter::update(stage, at[0], before + at[1]);
        at[2] = Filter::update(stage, at[2], at[1] + at[3]);
    }
}

// Bit i of `inside` says that this lane's column i is its to write.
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

DEVICE u32 owned_columns(const Strip &strip) {
    u32 inside = 0;
#pragma unroll
    for (i32 i = 0; i < 4; i++) inside |= (strip.x + i >= strip.left && strip.x + i < strip.right) << i;
    return lane_index() == 0 || lane_index() == WARP - 1 ? 0 : inside;
}

template <typename Filter, typename Reader> DEVICE void decompose(const WaveletArgs &args) {
    constexpr u32 COUNT = Reader::COMPONENTS;
    const u32 component = args.first_component + block_y();
    const Decomposition level = args.components[component];
    const Strip strip(level, args.segment_rows);
    if (!strip.exists) return;
    const Reader reader(args, strip, component);
    const u32 inside = owned_columns(strip);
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
            lift_row<Filter>(even[c]);
            lift_row<Filter>(odd[c]);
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
    const u32 inside = owned_columns(strip);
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
