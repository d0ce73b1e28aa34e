// Records that several kernels share with the host. Each is documented at its Rust twin.
#pragma once
#include "simt.cuh"

// backend/gpu/transform.rs
struct Rows {
    Global<u8> first;
    u64 stride;
};
struct FrameRows {
    Rows components[4];
};

// plan/geometry.rs
enum Orientation : u16 { LL, HL, LH, HH };
struct Block {
    u32 offset, stride;
    u16 width, height, band;
    Orientation orientation;
};

// backend/mod.rs
struct CodedBlock {
    u32 planes, length, residual, first_pass, place, chunks;
};
struct Pass {
    u32 length;
    f32 gain;
};

// backend/gpu/coding.rs
struct PoolUse {
    u64 chunks, passes;
};
struct CodingArgs {
    Global<const u32> coefficients;
    u64 frame_words;
    Global<const Block> blocks;
    Global<const u32> frames;
    Global<const f32> multipliers;
    Global<const u32> look_ups;
    Global<CodedBlock> coded;
    Global<Pass> passes;
    Global<Words4> pool;
    Global<PoolUse> used;
    PoolUse capacity;
    u32 block_count, job_count, band_count;
    u32 log_strips, log_lanes, notes_passes;
    u32 least_gain, unused;
};

// Symbols move 16 at a time.
constexpr u32 CHUNK = 16;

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
// stuffed bytes start enough earlier never to overtake it. backend/mq_table.rs proves both.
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
