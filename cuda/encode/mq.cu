// The MQ coder (T.800 annex C): turns each code-block's symbols into bytes, and finds the length
// at which each pass can be cut.
//
// A lane owns a code-block, and has no branch per symbol. It works in place: the codeword overwrites
// symbols that were read already, and the stuffed bytes overwrite the codeword.
#include "codeword.cuh"

static_assert(4 * MQ_THREADS == 256, "one byte permutation must address a thread's state of a context");

// A state is a word: Qe in the high half, and in the low half the byte offset of the state that
// follows a zero. That after a one is at the offset with bit 2 flipped, and bit 2 marks the LPS.
struct MqCoder {
    u8 *states;
    const u8 *table;
    u32 range;
    Codeword codeword;

    DEVICE u32 &state_at(u32 offset) const { return *(u32 *)(states + offset); }

    DEVICE void code_eight(u32 first, u32 second) {
        const u32 words[2] = {first, second};
        u32 offsets[8], addends[8], shifts[8], total = 0;
#pragma unroll
        for (u32 i = 0; i < 8; i++)
            offsets[i] = permute(words[i / 4] >> 1 & 0x1f1f1f1f, 4 * thread_index(), 0x5504 + 16 * (i % 4));
        u32 state = state_at(offsets[0]);
        u64 low = codeword.low;
#pragma unroll
        for (u32 i = 0; i < 8; i++) {
            // Loading ahead of this symbol's store keeps shared memory off the critical path.
            const u32 ahead = i < 7 ? opaque(state_at(offsets[i + 1])) : 0;
            const u32 entry = (state & 0xffff) ^ permute(words[i / 4] << 2 & 0x04040404, 0, 0x4440 + i % 4);
            const u32 moved = opaque(*(const u32 *)(table + entry));
            const u32 qe = state >> 16, rest = range - qe;
            const bool takes_qe = (rest < qe) != (opaque(entry & 4) != 0);
            addends[i] = takes_qe ? 0 : qe;
            range = takes_qe ? qe : rest;
            state_at(offsets[i]) = state = range < 0x8000 ? moved : state;
            if (i < 7 && offsets[i + 1] != offsets[i]) state = ahead;
            shifts[i] = 15 - top_bit(range);
            range <<= shifts[i];
            low = (low + addends[i]) << shifts[i];
            total += shifts[i];
        }
        if (__builtin_expect(codeword.width + total < 64, 1)) {
            codeword.low = low;
            codeword.width += total;
        } else {
            // Eight symbols rarely overflow the register. Then they are added again, two at a time.
#pragma unroll
            for (u32 i = 0; i < 8; i++) {
                codeword.push(addends[i], shifts[i]);
                if (i % 2 && i < 7) codeword.drain();
            }
        }
        codeword.drain();
    }
};

KERNEL(mq, CodingArgs, MQ_THREADS, 16) {
    SHARED u32 states[CONTEXTS][MQ_THREADS];
    SHARED u32 tables[MQ_THREADS / WARP][2 * MQ_ROWS];
    const Item item(args, block_x() * MQ_THREADS + thread_index());
    const CodedBlock coded = item.exists ? item.coded(args) : CodedBlock{};
    if (!any_lane(coded.chunks)) return;
    // Each warp has a table of its own, at an offset that its states include.
    const u32 warp = thread_index() / WARP, table_offset = warp * sizeof tables[0];
#pragma unroll 1
    for (u32 i = lane_index(); i < 2 * MQ_ROWS; i += WARP)
        tables[warp][i] = args.tables[0].next_states[i] + table_offset;
    sync_warp();
    if (!coded.chunks) return;
#pragma unroll
    for (u32 context = 0; context < CONTEXTS; context++)
        states[context][thread_index()] = args.tables[0].first_states[context] + table_offset;

    const Room room(args, args.blocks[item.block], coded.planes);
    Mark *const marks = (Mark *)&args.pool[coded.place];
    Words4 *const symbols = (Words4 *)&args.pool[coded.place + room.symbols];
    Pass *const passes = &args.passes[coded.first_pass];
    const u32 mark_count = args.notes_passes ? pass_count(coded.planes) : 1;
    MqCoder coder = {(u8 *)states, (const u8 *)tables, 0x8000, {(u16 *)symbols}};

    u32 marked = 0, pass_end = args.notes_passes ? passes[0].length : coded.chunks;
    Words4 next = load(symbols);
#pragma unroll 1
    for (u32 chunk = 1; chunk <= coded.chunks; chunk++) {
        const Words4 current = next;
        next = load(symbols + chunk); // After the last chunk, this reads the slack of the room.
        coder.code_eight(current.at[0], current.at[1]);
        coder.code_eight(current.at[2], current.at[3]);
#pragma unroll 1
        while (chunk == pass_end) {
            marks[marked++] = coder.codeword.mark(coder.range);
            pass_end = marked < mark_count ? passes[marked].length : 0;
        }
    }

    Codeword &codeword = coder.codeword;
    codeword.finish(coder.range);
#pragma unroll 1
    for (u32 i = 0; i < mark_count; i++) marks[i].bits = codeword.bits_needed(marks[i]);
    CodedBlock &result = item.coded(args);
    result.place = coded.place + room.bytes;
    codeword.stuff((u32 *)&args.pool[coded.place + room.bytes], marks, mark_count, [&](u32 pass, u32 length) {
        if (args.notes_passes) passes[pass].length = length;
        if (pass + 1 == mark_count) result.length = length;
    });
}
