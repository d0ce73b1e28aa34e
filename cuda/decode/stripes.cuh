// One bit for each sample of a group, which is up to 8 columns of a stripe, and for those around it.
//
// A column has six bits: the row above the stripe, its own four, and the row below. Column 0 is the one
// to the left of the group. So the order of the bits is the order of the scan.
#pragma once
#include "from_rust.cuh"

constexpr u32 COLUMN_BITS = 6;
constexpr u64 WHOLE_COLUMN = 0x3F;
// The group's own columns: their row above, their row below, and their own rows.
constexpr u64 ROW_ABOVE = 0x1041041041040;
constexpr u64 ROW_BELOW = ROW_ABOVE << 5;
constexpr u64 OWN_SAMPLES = ROW_ABOVE * 0x1E;
// Shifted to a sample, these are its neighbours that come later in the scan.
constexpr u64 LATER_NEIGHBOURS = 0xE2;

DEVICE u32 place_of(u32 column, u32 row) { return COLUMN_BITS * (column + 1) + row + 1; }
DEVICE u32 first_place(u64 samples) { return __builtin_ctzll(samples); }

// The samples that exist where so many columns and rows are left of the block.
DEVICE u64 samples_within(u32 columns, u32 rows) {
    const u64 tall = ROW_ABOVE * ((2u << lesser(rows, 4u)) - 2);
    return tall & ((u64(1) << COLUMN_BITS * (lesser(columns, GROUP_COLUMNS) + 1)) - 1);
}

// The samples next to any of these.
DEVICE u64 neighbours_of(u64 samples) {
    const u64 vertical = samples << 1 | samples >> 1, column = vertical | samples;
    return vertical | column << COLUMN_BITS | column >> COLUMN_BITS;
}

// Adds the last row of the group above, and the first row of the one below.
DEVICE u64 with_rows_around(u64 above, u64 own, u64 below) {
    return own | (above >> 4 & ROW_ABOVE) | (below << 4 & ROW_BELOW);
}

// Adds the last column of the group to the left, and the first column of the one to the right.
template <u32 COLUMNS> DEVICE u64 with_columns_around(u64 left, u64 own, u64 right) {
    constexpr u32 SPAN = COLUMN_BITS * COLUMNS;
    return own | (left >> SPAN & WHOLE_COLUMN) | (right & WHOLE_COLUMN << COLUMN_BITS) << SPAN;
}

// The group's own samples, with four bits to a column.
DEVICE u32 pack_columns(u64 samples) {
    const auto pack_four = [](u32 bits) {
        const u32 pairs = (bits & 0x00F00F) | (bits >> 2 & 0x0F00F0);
        return (pairs & 0xFF) | (pairs >> 4 & 0xFF00);
    };
    return pack_four(u32(samples >> place_of(0, 0))) | pack_four(u32(samples >> place_of(4, 0))) << 16;
}

// The inverse, for the first four columns.
DEVICE u64 unpack_four_columns(u32 bits) {
    const u32 pairs = (bits & 0xFF) | (bits & 0xFF00) << 4;
    return u64((pairs & 0x00F00F) | (pairs & 0x0F00F0) << 2) << place_of(0, 0);
}
