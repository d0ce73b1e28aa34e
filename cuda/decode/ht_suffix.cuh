// The two bit-streams at the end of an HT cleanup segment, for one lane (T.814 7.1.3, 7.1.4 and 7.3.3).
#pragma once
#include "blocks.cuh"

// The low nibble of the last byte but one holds part of Scup, and reads as ones.
constexpr u32 LENGTH_NIBBLE = 0xF;

struct MelDecoder {
    const u8 *next;
    // The bytes from `next` up to the segment's last, which is not one of them.
    u32 left;
    // The low `count` bits are waiting, the first one highest.
    u32 bits = 0, count = 0;
    u32 state = 0;
    // Twice the zeros that are still to come, plus 1 if a one follows them.
    u32 run = 0;
    bool follows_ff = false, is_damaged = false;

    DEVICE u32 take(u32 wanted) {
        if (count < wanted) {
            const u32 byte = left ? *next | (left == 1 ? LENGTH_NIBBLE : 0) : 0xFF, room = 8 - follows_ff;
            is_damaged |= left && byte >> room;
            bits = bits << room | low_bits(byte, room);
            count += room;
            follows_ff = byte == 0xFF;
            if (left) next++, left--;
        }
        count -= wanted;
        return low_bits(bits >> count, wanted);
    }

    DEVICE bool decode() {
        // Table 2, with a nibble for each state.
        constexpr u64 EXPONENTS = 0x5433222111000;
        if (run == 0) {
            const u32 exponent = EXPONENTS >> 4 * state & 15;
            if (take(1)) {
                run = 2 << exponent;
                state = lesser(state + 1, 12u);
            } else {
                run = 2 * take(exponent) + 1;
                state = greater(state, 1u) - 1;
            }
        }
        const bool event = run == 1;
        run -= event ? 1 : 2;
        return event;
    }
};

// It reads backwards, a word at a time, which is why the host aligns the segment's end.
struct VlcReader {
    const u32 *word;
    // The bytes that have not been read, and the word that has the last four of them.
    i32 left;
    u32 ahead;
    // The low `count` bits are waiting, the first one lowest.
    u64 bits = 0;
    u32 count = 0;
    u32 last_byte = 0;

    DEVICE VlcReader(const u8 *end, u32 length)
        : word(reinterpret_cast<const u32 *>(end) - 1), left(i32(length)),
          ahead(*word | 0xFF000000 | LENGTH_NIBBLE << 16) {
        refill();
        skip(12);
    }

    DEVICE u32 peek() const { return u32(bits); }

    DEVICE void skip(u32 used) {
        bits >>= used;
        count -= used;
    }

    // Makes 32 bits ready, which is enough for a pair of quads. Zeros follow the last byte.
    DEVICE void refill() {
#pragma unroll 1
        while (count < 32) {
            u32 bytes = permute(ahead, 0, 0x0123);
            if (left < 4) bytes = low_bits(bytes, 8 * left);
            left = greater(left - 4, 0);
            if (left) ahead = *--word;
            // A byte has seven bits if they are all ones and the byte before it is above 0x8F.
            const u32 before = bytes << 8 | last_byte;
            const u32 stuffed = ((bytes & 0x7F7F7F7F) + 0x01010101) & before &
                                ((before & 0x70707070) + 0x70707070) & 0x80808080;
            last_byte = bytes >> 24;
            if (!stuffed) {
                bits |= u64(bytes) << count;
                count += 32;
                continue;
            }
            for (u32 shift = 0; shift < 32; shift += 8) {
                bits |= u64(bytes >> shift & 0xFF) << count;
                count += 8 - (stuffed >> (shift + 7) & 1);
            }
        }
    }
};
