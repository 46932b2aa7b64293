// The instruction sets that kernels are compiled for, and the choice among them at run time.
#pragma once

namespace priorshift {

// In rising order: a CPU that runs one set runs all those before it. On aarch64 the baseline is
// NEON and there is no other.
enum class Isa { baseline, avx2, avx512 };

Isa best_isa();    // The highest set that this CPU and operating system run.
Isa active_isa();  // The set that kernels use: the best one, unless lowered.
void use_isa(Isa isa);

template <class Table, Isa>
struct For {};

// A kernel file exports one struct of function pointers. Its header declares it with this macro,
// and each compilation of its source defines the overload for one instruction set.
#define PRIORSHIFT_COMPILED_PER_ISA(Table)          \
  const Table& compiled(For<Table, Isa::baseline>); \
  const Table& compiled(For<Table, Isa::avx2>);     \
  const Table& compiled(For<Table, Isa::avx512>)

template <class Table>
const Table& kernels() {
#if defined(__x86_64__)
  const Isa isa = active_isa();
  if (isa == Isa::avx512) return compiled(For<Table, Isa::avx512>{});
  if (isa == Isa::avx2) return compiled(For<Table, Isa::avx2>{});
#endif
  return compiled(For<Table, Isa::baseline>{});
}

}  // namespace priorshift
