// The median of 3x3 samples, in one component.
//
// A thread owns four columns and slides down PLANE_ROWS rows, so that it sorts each triple of a row
// once. The median of nine is that of the largest low, the middle middle and the smallest high.
#include "planes.cuh"

DEVICE u32 middle_of(u32 a, u32 b, u32 c) { return greater(lesser(a, b), lesser(greater(a, b), c)); }

struct RawRow {
    Words2 own;
    u32 left, right;

    DEVICE RawRow(const PlaneReader &reader, i32 y)
        : own(reader.fetch(y)), left(reader.sample(reader.row(y), -1)),
          right(reader.sample(reader.row(y), 4)) {}
};

struct SortedRow {
    u32 low[4], middle[4], high[4];

    DEVICE SortedRow(const PlaneReader &reader, const RawRow &raw) {
        u32 at[6] = {raw.left, 0, 0, 0, 0, raw.right};
        reader.decode(raw.own, at + 1);
#pragma unroll
        for (u32 i = 0; i < 4; i++) {
            low[i] = lesser(lesser(at[i], at[i + 1]), at[i + 2]);
            high[i] = greater(greater(at[i], at[i + 1]), at[i + 2]);
            middle[i] = at[i] ^ at[i + 1] ^ at[i + 2] ^ low[i] ^ high[i];
        }
    }
};

KERNEL(median, MedianArgs, PLANE_THREADS, 8) {
    const u32 x = 4 * (block_x() * PLANE_THREADS + thread_index()), top = block_y() * PLANE_ROWS;
    if (x >= args.shape.width) return;
    const PlaneReader reader(args.from[block_z()].components[args.component], args.shape, x);
    const Rows to = args.to[block_z()].components[args.component];
    const RawRow first(reader, i32(top) - 1), second(reader, top);
    RawRow next(reader, top + 1);
    SortedRow above(reader, first), level(reader, second);
#pragma unroll 1
    for (u32 y = top; y < lesser(top + PLANE_ROWS, args.shape.height); y++) {
        const SortedRow below(reader, next);
        next = RawRow(reader, y + 2);
        u32 medians[4];
#pragma unroll
        for (u32 i = 0; i < 4; i++)
            medians[i] = middle_of(greater(greater(above.low[i], level.low[i]), below.low[i]),
                                   middle_of(above.middle[i], level.middle[i], below.middle[i]),
                                   lesser(lesser(above.high[i], level.high[i]), below.high[i]));
        write_samples(to, x, y, medians);
        above = level;
        level = below;
    }
}
