// How context modelling and the MQ coder divide a launch's code-blocks, and the pool that holds their
// symbols and bytes.
#pragma once
#include "from_rust.cuh"

static_assert(sizeof(Chunk) == sizeof(Words4), "a chunk is one wide access");

// A launch codes the same blocks of several frames. Neighbouring items are one block in successive
// frames, which are much alike, so the lanes of a warp finish together.
struct Item {
    u32 block, job;
    bool exists;

    DEVICE Item(const CodingArgs &args, u32 index)
        : block(index / args.job_count), job(index % args.job_count), exists(block < args.block_count) {}
    DEVICE CodedBlock &coded(const CodingArgs &args) const {
        return args.coded[u64(job) * args.block_count + block];
    }
};

DEVICE u32 pass_count(u32 planes) { return planes ? 3 * planes - 2 : 0; }

// A block's part of the pool, as offsets in chunks. It starts with two words for each length that the
// MQ coder must find. The symbols come last: at most one per sample and plane, a sign per sample, two
// more per column of four when its run ends, and padding. The codeword overwrites them, and its
// stuffed bytes start enough earlier never to overtake it. src/encode/mq_table.rs proves both.
struct Room {
    u32 bytes, symbols, end;

    DEVICE Room(const CodingArgs &args, const Block &block, u32 planes) {
        const u32 samples = block.width * block.height;
        const u32 most = (planes * (samples + 3 * CHUNK) + samples * 3 / 2 + CODEWORD_SLACK) / CHUNK + 1;
        bytes = args.notes_passes ? (pass_count(planes) + 1) / 2 : 1;
        symbols = round_up(bytes + most / 16 + 1, 2);
        end = round_up(symbols + most, 2);
    }
};
