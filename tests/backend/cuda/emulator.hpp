// Runs an unmodified .cu file on the host, with one fiber for each thread of a block.
//
// A warp runs as far as it can before the next one starts, and so does a lane within its warp. A
// missing barrier therefore shows, in one of the two orders. A missing atomic does not.
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __shared__  // The kernels use only dynamic shared memory, which is one extern array.
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __syncthreads() emulator::barrier(emulator::kAtBlock, __LINE__)
#define __syncwarp() emulator::barrier(emulator::kAtWarp, __LINE__)
#define __shfl_sync(mask, v, lane) emulator::shuffle(v, lane, __LINE__)
#define __shfl_xor_sync(mask, v, bits) emulator::shuffle(v, (threadIdx.x % 32) ^ (bits), __LINE__)

static struct {
  unsigned x;
} threadIdx, blockIdx, blockDim;

constexpr int kSharedLimit = 48 * 1024, kSharedGuard = 16 * 1024;
alignas(16) unsigned char shared_memory[kSharedLimit + kSharedGuard];

template <class T>
T __ldg(const T* address) {
  return *address;
}

template <class T>
void atomicAdd(T* address, T x) {
  *address += x;
}

inline void atomicMin(long long* address, long long x) { *address = x < *address ? x : *address; }

namespace emulator {

enum State { kReady, kAtWarp, kAtBlock, kDone };
constexpr int kMostThreads = 256;
constexpr unsigned char kPoison = 0xff;  // NaN as a real, and -1 as an integer

struct Fiber {
  void* jump[5];
  State state;
  int line;
  double offered, shuffled;
  alignas(16) char stack[32 * 1024];
};

static Fiber fibers[kMostThreads];
static void* scheduler[5];
static void (*kernel)(void**);
static void** arguments;
static int skipped_line;
static sigjmp_buf on_fault;

// swapcontext makes a system call, so it only starts the fibers.
[[gnu::noinline]] static void jump(void** to) { __builtin_longjmp(to, 1); }

[[gnu::noinline]] static void transfer(void** from, void** to) {
  if (!__builtin_setjmp(from)) jump(to);
}

static void wait(State state, int line) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.state = state;
  fiber.line = line;
  transfer(fiber.jump, scheduler);
}

inline void barrier(State state, int line) {
  if (line != skipped_line) wait(state, line);
}

inline double shuffle(double x, int lane, int line) {
  fibers[threadIdx.x].offered = x;
  wait(kAtWarp, line);
  return fibers[threadIdx.x / 32 * 32 + lane].shuffled;
}

static void serve() {
  for (;; kernel(arguments)) wait(kDone, 0);
}

[[gnu::noinline]] static void start_fiber(int thread) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {};
  context.uc_stack.ss_sp = fibers[thread].stack;
  context.uc_stack.ss_size = sizeof(Fiber::stack);
  makecontext(&context, serve, 0);
  threadIdx.x = thread;
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

static bool wait_together(const Fiber* first, int count) {
  for (int t = 1; t < count; ++t) {
    if (first[t].state != first->state || first[t].line != first->line) return false;
  }
  return true;
}

static bool run_warp(int first, bool backwards) {
  for (;;) {
    for (int i = 0; i < 32; ++i) {
      threadIdx.x = first + (backwards ? 31 - i : i);
      transfer(scheduler, fibers[threadIdx.x].jump);
    }
    if (!wait_together(fibers + first, 32)) return false;
    if (fibers[first].state != kAtWarp) return true;
    for (int t = first; t < first + 32; ++t) fibers[t].shuffled = fibers[t].offered;
  }
}

static const char* run_block(int shared_bytes, bool backwards) {
  const int n_threads = blockDim.x;
  memset(shared_memory, kPoison, shared_bytes + kSharedGuard);
  do {
    for (int t = 0; t < n_threads; t += 32) {
      if (!run_warp(backwards ? n_threads - 32 - t : t, backwards)) return "a warp diverged";
    }
    if (!wait_together(fibers, n_threads)) return "a block diverged at a barrier";
  } while (fibers[0].state != kDone);
  const unsigned char* guard = shared_memory + shared_bytes;
  const bool intact = guard[0] == kPoison && !memcmp(guard, guard + 1, kSharedGuard - 1);
  return intact ? nullptr : "a write past the end of shared memory";
}

static const char* run_grid(int n_blocks, int shared_bytes, bool backwards) {
  static bool started;
  for (int t = 0; !started && t < kMostThreads; ++t) start_fiber(t);
  started = false;  // An error abandons them in mid-kernel.
  if (sigsetjmp(on_fault, 1)) return "an illegal address";
  for (int b = 0; b < n_blocks; ++b) {
    blockIdx.x = backwards ? n_blocks - 1 - b : b;
    if (const char* error = run_block(shared_bytes, backwards)) return error;
  }
  started = true;
  return nullptr;
}

// As the driver does, this copies each parameter's bytes, whatever they were meant to be.
template <class... Parameters>
void unpack(void (*function)(Parameters...), void** addresses) {
  struct InOrder {
    InOrder(void (*f)(Parameters...), Parameters... values) { f(values...); }
  };
  InOrder{function, *static_cast<Parameters*>(*addresses++)...};
}

}  // namespace emulator

// Returns null, or what went wrong. The barrier on line `without`, if any, does nothing.
extern "C" const char* emulate(void (*kernel)(void**), void** arguments, int n_blocks,
                               int n_threads, int shared_bytes, int backwards, int without) {
  if (n_blocks < 1 || n_threads < 1 || n_threads % 32 || n_threads > emulator::kMostThreads ||
      shared_bytes > kSharedLimit) {
    return "an invalid launch";
  }
  emulator::kernel = kernel;
  emulator::arguments = arguments;
  emulator::skipped_line = without;
  blockDim.x = n_threads;

  struct sigaction ours = {}, theirs;
  ours.sa_handler = [](int) { siglongjmp(emulator::on_fault, 1); };
  sigaction(SIGSEGV, &ours, &theirs);
  const char* error = emulator::run_grid(n_blocks, shared_bytes, backwards);
  sigaction(SIGSEGV, &theirs, nullptr);
  return error;
}

#define EMULATE(name) \
  extern "C" void emulated_##name(void** addresses) { emulator::unpack(name, addresses); }

#line 1
