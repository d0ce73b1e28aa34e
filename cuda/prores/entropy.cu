// Decodes the coefficients of each slice, and its alpha.
//
// A lane owns one component of one slice; a block, which is one warp, that component of 32 slices.
//
// A slice has as many coefficients as samples, so they wait for the transform in the samples' place, in
// the order in which they were coded. The lanes fill one row of their slices at a time in shared memory,
// and the warp then stores those rows whole.
#include "codes.cuh"
#include "slices.cuh"

// The 16-byte pieces in a row of the widest slice.
constexpr u32 ROW_PIECES = 16;

struct SliceRows {
    // One piece of padding spreads the lanes over the banks.
    Words4 pieces[WARP][ROW_PIECES + 1];
    u16 *origins[WARP];
    u32 widths[WARP];

    DEVICE u16 *own() { return (u16 *)pieces[lane_index()]; }

    DEVICE void begin(u16 *origin, u32 width) {
        origins[lane_index()] = origin;
        widths[lane_index()] = width;
        for (u32 piece = 0; piece < ROW_PIECES; piece++) store(&pieces[lane_index()][piece], {});
    }

    // Stores each lane's row so many samples after its origin, and clears it.
    DEVICE void flush(u32 offset) {
        sync_warp();
        const u32 piece = lane_index() % ROW_PIECES;
#pragma unroll 4
        for (u32 slice = lane_index() / ROW_PIECES; slice < WARP; slice += WARP / ROW_PIECES) {
            if (8 * piece >= widths[slice]) continue;
            store(global_pointer<Words4>(u64(origins[slice] + offset)) + piece, load(&pieces[slice][piece]));
            store(&pieces[slice][piece], {});
        }
        sync_warp();
    }
};

// The bytes of one component. There are none if the slice's header is unusual, and reading from none
// counts as damage.
DEVICE BitReader open_component(const ProresPicture &picture, u32 slice, u32 component) {
    const u32 start = picture.slice_starts[slice], size = picture.slice_starts[slice + 1] - start;
    const u8 *header = &picture.packet[start];
    const auto field = [&](u32 at) { return u32(header[at] << 8 | header[at + 1]); };
    const u32 header_size = header[0] >> 3, quantiser = header[1];
    const u32 cb = header_size + field(2), cr = cb + field(4);
    const u32 alpha = header_size >= 8 && size >= 8 ? cr + field(6) : size;
    const bool is_usual = header_size >= SHORTEST_SLICE_HEADER && quantiser >= 1 && quantiser <= 224 &&
                          cr <= alpha && alpha <= size;
    const u32 from = component == 0 ? header_size : component == 1 ? cb : component == 2 ? cr : alpha;
    const u32 to = component == 0 ? cb : component == 1 ? cr : component == 2 ? alpha : size;
    return {picture.packet.get(), is_usual ? start + from : start, is_usual ? to - from : 0};
}

// 0, 1, 2, 3 stand for 0, -1, 1, -2.
DEVICE i32 to_signed(u32 code) { return i32(code >> 1) ^ -i32(code & 1); }

DEVICE void read_dc(BitReader &reader, const Codebooks &books, u16 *to, u32 blocks) {
    u32 dc = to_signed(read_code(reader, codebook(0, 5, 6))), code = 5;
    to[0] = dc;
    i32 difference = 0;
    for (u32 block = 1; block < blocks; block++) {
        code = read_code(reader, books.dc_after(code));
        difference = difference < 0 ? -to_signed(code) : to_signed(code);
        dc += difference;
        to[block] = dc;
    }
}

// The coefficients of a slice that are not zero, after its DCs. Each step moves the place on, so even
// damaged data takes no more steps than the slice has samples.
struct AcCoefficients {
    static constexpr u32 NOWHERE = ~0u;
    // The latest one. Its place is its index in the scan times the number of blocks, plus its block.
    u32 place, value = 0;
    u32 run = 4, level = 1;

    DEVICE void step(BitReader &reader, const Codebooks &books) {
        if (reader.has_ended()) {
            place = NOWHERE;
            return;
        }
        const Codebook run_book = books.run_after(run), level_book = books.level_after(level);
        // The run, the level and the sign nearly always lie within one word.
        const u32 bits = reader.peek();
        const Code first = decode(bits, run_book),
                   second = decode(funnel_left(0, bits, first.length), level_book);
        const u32 length = first.length + second.length + 1;
        bool is_negative = false;
        if (length <= 32) {
            run = first.value;
            level = second.value;
            is_negative = reader.read(length) & 1;
        } else {
            run = read_code(reader, run_book);
            level = read_code(reader, level_book);
            is_negative = reader.read(1);
        }
        place += run + 1;
        value = is_negative ? ~level : level + 1;
    }
};

// Returns whether all coefficients lay within the slice.
DEVICE bool read_coefficients(BitReader &reader, const Codebooks &books, SliceRows &rows, u32 width,
                              u32 stride) {
    AcCoefficients ac{AcCoefficients::NOWHERE};
    if (width) {
        read_dc(reader, books, rows.own(), width / 4);
        ac.place = width / 4 - 1;
        ac.step(reader, books);
    }
#pragma nounroll
    for (u32 y = 0; y < MACROBLOCK; y++) {
        for (; ac.place < (y + 1) * width; ac.step(reader, books))
            rows.own()[ac.place - y * width] = ac.value;
        rows.flush(y * stride);
    }
    return ac.place == AcCoefficients::NOWHERE;
}

DEVICE u32 read_alpha_difference(BitReader &reader, u32 bits) {
    if (reader.read(1)) return reader.read(bits);
    const u32 code = reader.read(bits == 16 ? 7 : 4), magnitude = code / 2 + 1;
    return code & 1 ? -magnitude : magnitude;
}

// How often a sample of alpha is repeated.
DEVICE u32 read_alpha_repeats(BitReader &reader) {
    if (reader.read(1)) return 0;
    const u32 few = reader.read(4);
    return few ? few : reader.read(11);
}

// Alpha is lossless, and coded in raster order.
DEVICE void read_alpha(BitReader &reader, SliceRows &rows, u32 width, ProresPlane plane, u32 bits,
                       u32 depth) {
    u32 alpha = ~0u, sample = 0, repeats = 0;
#pragma nounroll
    for (u32 y = 0; y < MACROBLOCK; y++) {
        for (u32 x = 0; x < width; x++) {
            if (repeats) {
                repeats--;
            } else {
                alpha += read_alpha_difference(reader, bits);
                // FFmpeg repeats 8 bits to fill the depth, and cuts 16 without rounding.
                sample = widen((bits == 8 ? u8(alpha) * 0x101 : u16(alpha)) >> (16 - depth), plane);
                // Encoders may leave out the run of the last sample.
                if (y < MACROBLOCK - 1 || x < width - 1) repeats = read_alpha_repeats(reader);
            }
            rows.own()[x] = sample;
        }
        rows.flush(y * plane.stride);
    }
}

KERNEL(prores_entropy, ProresArgs, WARP, 16) {
    SHARED SliceRows rows;
    SHARED Codebooks books;
    books.fill();
    sync_warp();
    const ProresPicture &picture = args.pictures[block_z()];
    const u32 component = block_y(), slice = block_x() * WARP + lane_index();
    // Lanes past the last slice only help to store the others' rows.
    const bool has_slice = slice < picture.slices;
    const u32 own = has_slice ? slice : 0, across = slices_before(picture, args.macroblocks_across);
    const SliceSpan span = nth_span(args, picture, own % across);
    const u32 width = has_slice ? 4 << log_blocks_in_macroblock(args, component) << span.log_width : 0;
    rows.begin(slice_origin(args, picture, component, own / across, span), width);

    BitReader reader = open_component(picture, own, component);
    const ProresPlane plane = picture.planes[component];
    bool fits = true;
    if (component == ALPHA)
        read_alpha(reader, rows, width, plane, picture.alpha_bits, args.depth);
    else
        fits = read_coefficients(reader, books, rows, width, plane.stride);
    if (!fits || reader.is_damaged()) atomic_or(&args.refused[picture.frame], 1);
}
