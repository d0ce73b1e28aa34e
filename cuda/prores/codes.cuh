// The bits of one component of a slice, and the codes in them.
#pragma once
#include "from_rust.cuh"

// Whatever the bits say, it loads only aligned words that hold one of its bytes, or the byte at its start.
struct BitReader {
    const u32 *words;
    // In bits from the start of the first word.
    u32 position, end;
    u32 last_word;
    // The word at the position and the next, with their first bit on top; and the third as it was loaded.
    u32 current, next, third;
    bool has_long_code = false;

    // `packet` is aligned to a word.
    DEVICE BitReader(const u8 *packet, u32 offset, u32 bytes)
        : words((const u32 *)packet + offset / 4), position(offset % 4 * 8), end(position + 8 * bytes),
          last_word(bytes ? (end - 1) / 32 : 0), current(big_endian(word(0))), next(big_endian(word(1))),
          third(word(2)) {}

    DEVICE static u32 big_endian(u32 loaded) { return permute(loaded, 0, 0x0123); }
    DEVICE u32 word(u32 index) const { return words[lesser(index, last_word)]; }
    DEVICE u32 peek() const { return funnel_left(next, current, position); }

    // At most 32 bits.
    DEVICE void skip(u32 bits) {
        const u32 before = position;
        position += bits;
        if ((position ^ before) >= 32) {
            current = next;
            next = big_endian(third);
            third = word(position / 32 + 2);
        }
    }

    // From 1 to 32 bits.
    DEVICE u32 read(u32 bits) {
        const u32 value = peek() >> (32 - bits);
        skip(bits);
        return value;
    }

    // Whether nothing is left but padding. FFmpeg takes 32 or more zeros for damage, and so does `decode`.
    DEVICE bool has_ended() const {
        return position >= end || (end - position < 32 && peek() >> (32 - (end - position)) == 0);
    }

    DEVICE bool is_damaged() const { return has_long_code || position > end; }
};

// A code with up to `most_zeros` leading zeros is a Rice code, and one with more is an exponential Golomb
// code.
struct Codebook {
    u32 most_zeros, rice_order, golomb_order;
};

// A choice among up to 16 codebooks, with two bits of each word for each, so that it needs no load.
struct Codebooks {
    u32 last = 0, most_zeros = 0, rice_orders = 0, further_orders = 0;

    template <u32 COUNT> constexpr Codebooks(const Codebook (&books)[COUNT]) : last(COUNT - 1) {
        for (u32 index = 0; index < COUNT; index++) {
            most_zeros |= books[index].most_zeros << 2 * index;
            rice_orders |= books[index].rice_order << 2 * index;
            further_orders |= (books[index].golomb_order - books[index].rice_order) << 2 * index;
        }
    }

    // The codebook for a symbol, given the value of the one of its kind before it.
    DEVICE Codebook after(u32 previous) const {
        const u32 shift = 2 * lesser(previous, last), rice_order = rice_orders >> shift & 3;
        return {most_zeros >> shift & 3, rice_order, rice_order + (further_orders >> shift & 3)};
    }
};

struct Code {
    u32 value, length;
};

// The code at the reader's position, which stays where it is.
DEVICE Code decode(BitReader &reader, Codebook book) {
    constexpr u32 LONGEST = 31;
    const u32 bits = reader.peek(), zeros = 32 - bit_length(bits);
    const bool is_rice = zeros <= book.most_zeros;
    const u32 length = zeros + (is_rice ? 1 + book.rice_order : zeros - book.most_zeros + book.golomb_order);
    reader.has_long_code |= length > LONGEST;
    if (length > LONGEST) return {0, LONGEST};
    const u32 base = lesser(zeros, book.most_zeros + 1) << book.rice_order;
    const u32 leading_one = 1 << (is_rice ? book.rice_order : book.golomb_order);
    return {base + (bits >> (32 - length)) - leading_one, length};
}

DEVICE u32 read_code(BitReader &reader, Codebook book) {
    const Code code = decode(reader, book);
    reader.skip(code.length);
    return code.value;
}
