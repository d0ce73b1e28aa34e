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

#include "kernels.cu"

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
    u32 running = 0, first_thread = 0;
    const Kernel *kernel = nullptr;
    const void *args = nullptr;
};
thread_local std::unique_ptr<Warp> warp;

[[noreturn]] void fail(const char *what) {
    fprintf(stderr, "emulator: %s in kernel %s\n", what, warp->kernel->name);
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
        warp->kernel->body(warp->args);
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

void run_warp(u32 first_thread) {
    warp->first_thread = first_thread;
    warp->running = ~0u;
    memset(warp->exchanges, 0, sizeof warp->exchanges);
    switch_to_next(warp->caller, 0);
    for (const u32 count : warp->exchanges)
        if (count != warp->exchanges[0]) fail("a lane missed a shuffle or vote");
}

} // namespace

Kernel::Kernel(const char *name, u64 argument_bytes, void (*body)(const void *))
    : name(name), argument_bytes(argument_bytes), body(body) {
    kernels().push_back(this);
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

// Returns false if no kernel has this name and arguments of this size.
extern "C" bool mj2_emulate(const char *name, const u32 *grid, u32 threads, const void *args, u64 bytes) {
    if (!warp) {
        warp = std::make_unique<Warp>();
        for (u32 lane = 0; lane < WARP; lane++) start_fiber(lane);
    }
    warp->kernel = nullptr;
    warp->args = args;
    for (const Kernel *kernel : kernels())
        if (!strcmp(kernel->name, name) && kernel->argument_bytes == bytes) warp->kernel = kernel;
    if (!warp->kernel) return false;
    // Last block first: a kernel may not count on any order.
    for (u64 block = u64(grid[0]) * grid[1] * grid[2]; block--;) {
        place = {0, {u32(block % grid[0]), u32(block / grid[0] % grid[1]), u32(block / grid[0] / grid[1])}};
        for (u32 thread = 0; thread < threads; thread += WARP) run_warp(thread);
    }
    return true;
}

} // namespace emulator
