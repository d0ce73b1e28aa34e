// The MQ coder's output as one long binary fraction, and its conversion to stuffed bytes.
// src/encode/cpu/codeword.rs explains the method.
#pragma once
#include "pool.cuh"

// The coder's state at the end of a pass.
struct Mark {
    u32 bits;  // the length of the fraction so far
    u32 upper; // the low 16 bits of the interval's upper end
};

// The lower end of the coder's interval. Its leading bits are in memory, as 16-bit digits.
struct Codeword {
    u16 *digits;
    u64 low = 0; // the last `width` bits, and a carry above them
    u32 width = 15;
    i32 count = -1; // digits in memory
    u32 held = 0;   // the digit after those, kept back to absorb most carries

    // Pairs are swapped, so that a 32-bit load reads two digits in order.
    DEVICE u16 &digit(u32 index) const { return digits[index ^ 1]; }

    DEVICE void push(u32 addend, u32 shift) {
        low = (low + addend) << shift;
        width += shift;
    }

    // Leaves under 32 bits in `low`.
    DEVICE void drain() {
#pragma unroll 1
        while (width >= 32) {
            width -= 16;
            const u32 top = low >> width;
            low -= u64(top) << width;
            held += top >> 16;
            if (__builtin_expect(held >> 16, 0)) {
#pragma unroll 1
                for (u32 at = count - 1; ++digit(at) == 0; at--) {}
            }
            if (count >= 0) digit(count) = held;
            count++;
            held = top & 0xffff;
        }
    }

    DEVICE Mark mark(u32 range) const { return {16 * (count + 1) + width, (u32(low) + range) & 0xffff}; }

    // Picks the value in the interval that ends in the longest run of ones, and writes it all out.
    DEVICE void finish(u32 range) {
        const u64 upper = low + range, differs = low ^ upper;
        const u32 zeros = differs >> 32 ? 32 + top_bit(differs >> 32) : top_bit(differs);
        low = (upper >> zeros << zeros) - 1;
#pragma unroll 1
        for (u32 i = 0; i < 4; i++) {
            low = low << 16 | 0xffff;
            width += 16;
            drain();
        }
    }

    // How many leading bits, followed by ones, lie inside the marked interval.
    DEVICE u32 bits_needed(Mark mark) const {
        const u32 start = mark.bits - 16;
        const u32 window = (u32(digit(start / 16)) << 16 | digit(start / 16 + 1)) << start % 16 >> 16;
        return window < mark.upper ? mark.bits - top_bit(window ^ mark.upper) : start;
    }

    // Writes bytes, with seven bits after each 0xFF, until the last of `count` marks has the bits that
    // it needs. Each mark's `bits` holds that need, and `note` gets its length in bytes.
    template <typename Note> DEVICE void stuff(u32 *to, const Mark *marks, u32 mark_count, Note note) const {
        const u32 *from = (const u32 *)digits;
        u64 waiting = 0; // from the top bit down
        u32 next = *from++, available = 0, consumed = 0, take = 8, length = 0, noted = 0,
            need = marks[0].bits;
#pragma unroll 1
        while (noted < mark_count) {
            if (available < 32) {
                waiting |= u64(next) << (32 - available);
                available += 32;
                next = *from++;
            }
            const u32 four = waiting >> 32;
            if (take == 8 && consumed + 32 < need && !((~four - 0x01010101) & four & 0x80808080)) {
                *to++ = permute(four, 0, 0x0123);
                waiting <<= 32;
                available -= 32;
                consumed += 32;
                length += 4;
                continue;
            }
            u32 word = 0;
#pragma unroll
            for (u32 i = 0; i < 4; i++) {
                const u32 byte = u32(waiting >> 32) >> (32 - take);
                waiting <<= take;
                available -= take;
                consumed += take;
                take = byte == 0xff ? 7 : 8;
                word |= byte << 8 * i;
                length++;
                // A final 0xFF is what a decoder supplies anyway, but a block needs at least one byte.
#pragma unroll 1
                while (consumed >= need && length > (byte == 0xff)) {
                    note(noted++, length - (byte == 0xff));
                    need = noted < mark_count ? marks[noted].bits : ~0u;
                }
            }
            *to++ = word;
        }
    }
};
