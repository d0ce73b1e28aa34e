// Copies the kept bytes of each code-block to their places in the finished codestream, so that one
// download brings whole frames and the host only fills in the headers.
//
// A warp owns one piece. Its lanes write whole aligned words, and single bytes at either end.
#include "from_rust.cuh"

KERNEL(gather, GatherArgs, GATHER_THREADS, 8) {
    const Destination frame = args.frames[block_y()];
    const u32 index = block_x() * (GATHER_THREADS / WARP) + thread_index() / WARP, lane = lane_index();
    if (index >= frame.piece_count) return;
    const Piece piece = frame.pieces[index];
    const u8 *const block = (const u8 *)&args.pool[frame.coded[piece.block].place];
    u8 *const to = &frame.codestream[piece.to];

    const u32 head = lesser<u32>(-(frame.codestream.address + piece.to) % 4, piece.length);
    const u32 words = (piece.length - head) / 4, tail = head + 4 * words;
    if (lane < head) to[lane] = block[piece.from + lane];
    if (tail + lane < piece.length) to[tail + lane] = block[piece.from + tail + lane];
    const u32 start = piece.from + head;
    const u32 *const from = (const u32 *)block + start / 4;
    for (u32 word = lane; word < words; word += WARP)
        ((u32 *)(to + head))[word] = funnel_right(from[word], from[word + 1], 8 * start);
}
