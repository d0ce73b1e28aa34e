// Runs the kernels on the host, a warp at a time, for tests.

// The fortified longjmp refuses to change stacks.
#undef _FORTIFY_SOURCE
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <ucontext.h>
#include <vector>

#include "simt.cuh"

namespace emulator {
namespace {

constexpr size_t STACK_BYTES = 1 << 16;

std::vector<const Kernel *> &kernels() {
    static std::vector<const Kernel *> all;
    return all;
}

// Fibers start through makecontext and then switch through _longjmp, which makes no system call.
struct Warp {
    jmp_buf caller, fibers[WARP];
    std::unique_ptr<char[]> stacks{new char[WARP * STACK_BYTES]};
    // Two sets, so that the first lane can publish again while the last still reads.
    u32 published[2][WARP] = {};
    u32 exchanges[WARP] = {};
    // A bit for each lane that takes turns now, and for each that waits at a block barrier.
    u32 running = 0, parked = 0;
    u32 first_thread = 0;
};

// The warps of a block, and the one of them that has the turn.
thread_local std::vector<std::unique_ptr<Warp>> warps;
thread_local Warp *warp;
thread_local const Kernel *kernel;
thread_local const void *arguments;

[[noreturn]] void fail(const char *what) {
    fprintf(stderr, "emulator: %s in kernel %s\n", what, kernel->name);
    abort();
}

// Parks the caller in `here` and resumes the first running lane from `from` on, in a ring.
void switch_to_next(jmp_buf here, u32 from) {
    if (_setjmp(here)) return;
    if (!warp->running) _longjmp(warp->caller, 1);
    const u32 later = from < WARP ? warp->running >> from << from : 0;
    const u32 lane = __builtin_ctz(later ? later : warp->running);
    place.thread = warp->first_thread + lane;
    _longjmp(warp->fibers[lane], 1);
}

void fiber(int lane) {
    for (;;) {
        warp->running &= ~(1u << lane);
        switch_to_next(warp->fibers[lane], lane + 1);
        kernel->body(arguments);
    }
}

void start_fiber(u32 lane) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {};
    context.uc_stack.ss_sp = &warp->stacks[lane * STACK_BYTES];
    context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, reinterpret_cast<void (*)()>(fiber), 1, lane);
    if (!_setjmp(warp->caller)) setcontext(&context);
}

void add_warp() {
    warp = warps.emplace_back(std::make_unique<Warp>()).get();
    warp->first_thread = WARP * (warps.size() - 1);
    for (u32 lane = 0; lane < WARP; lane++) start_fiber(lane);
}

// Runs the parked lanes of `warp` until each has returned or come to the next block barrier.
void run_warp() {
    warp->running = warp->parked;
    warp->parked = 0;
    switch_to_next(warp->caller, 0);
    for (const u32 count : warp->exchanges)
        if (count != warp->exchanges[0]) fail("a lane missed a shuffle or vote");
}

void run_block(u32 warp_count) {
    for (u32 index = 0; index < warp_count; index++) warps[index]->parked = ~0u;
    for (u32 waiting = 1; waiting;) {
        waiting = 0;
        for (u32 index = 0; index < warp_count; index++) {
            warp = warps[index].get();
            run_warp();
            waiting |= warp->parked;
        }
    }
}

} // namespace

Kernel::Kernel(const char *name, const char *argument_type, u32 most_threads, void (*body)(const void *))
    : name(name), argument_type(argument_type), most_threads(most_threads), body(body) {
    kernels().push_back(this);
}

void wait_for_block() {
    const u32 lane = lane_index();
    warp->running &= ~(1u << lane);
    warp->parked |= 1u << lane;
    switch_to_next(warp->fibers[lane], lane + 1);
}

const u32 *exchange(u32 value) {
    const u32 lane = lane_index();
    u32 *values = warp->published[warp->exchanges[lane]++ % 2];
    values[lane] = value;
    switch_to_next(warp->fibers[lane], lane + 1);
    return values;
}

void require_aligned(const void *pointer, u64 alignment) {
    if (reinterpret_cast<u64>(pointer) % alignment) fail("a misaligned access");
}

// Returns null if no kernel has this name, takes this type, and allows so many threads in a block.
extern "C" const Kernel *mj2_find_kernel(const char *name, const char *argument_type, u32 threads) {
    for (const Kernel *known : kernels())
        if (!strcmp(known->name, name) && !strcmp(known->argument_type, argument_type))
            return threads <= known->most_threads && threads % WARP == 0 ? known : nullptr;
    return nullptr;
}

extern "C" void mj2_run_kernel(const Kernel *found, const u32 *grid, u32 threads, const void *args) {
    while (warps.size() < threads / WARP) add_warp();
    kernel = found;
    arguments = args;
    // The last block runs first, since a kernel may not count on any order.
    for (u64 block = u64(grid[0]) * grid[1] * grid[2]; block--;) {
        place = {0, {u32(block % grid[0]), u32(block / grid[0] % grid[1]), u32(block / grid[0] / grid[1])}};
        run_block(threads / WARP);
    }
}

} // namespace emulator
