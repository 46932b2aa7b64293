#include "simd/isa.hpp"

#include <atomic>
#include <stdexcept>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace priorshift {
namespace {

#if defined(__x86_64__)
bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// Asks the CPU directly: __builtin_cpu_supports needs a start-up routine that some toolchains
// leave out, and then reports no features at all.
Isa detect() {
  unsigned eax, ebx, ecx, edx;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx)) return Isa::baseline;
  if (!has_all(ecx, bit_OSXSAVE | bit_AVX | bit_FMA)) return Isa::baseline;

  // The operating system must also save the wide registers when it switches threads.
  constexpr unsigned kYmmState = 0x06, kZmmState = 0xe6;
  unsigned saved_state;
  __asm__("xgetbv" : "=a"(saved_state), "=d"(edx) : "c"(0));

  if (!__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) return Isa::baseline;
  if (!has_all(saved_state, kYmmState) || !has_all(ebx, bit_AVX2)) return Isa::baseline;
#if defined(PRIORSHIFT_EMULATE_AVX512)
  return Isa::avx512;
#endif
  const unsigned avx512 = bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL;
  return has_all(saved_state, kZmmState) && has_all(ebx, avx512) ? Isa::avx512 : Isa::avx2;
}
#else
Isa detect() { return Isa::baseline; }
#endif

const Isa best = detect();
std::atomic<Isa> active{best};

}  // namespace

Isa best_isa() { return best; }
Isa active_isa() { return active.load(std::memory_order_relaxed); }

void use_isa(Isa isa) {
  if (isa > best) throw std::invalid_argument("this CPU does not run that instruction set");
  active.store(isa, std::memory_order_relaxed);
}

}  // namespace priorshift
