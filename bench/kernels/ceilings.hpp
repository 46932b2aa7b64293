// The most that this machine can do on each instruction set.
#pragma once

#include <cstddef>

#include "simd/isa.hpp"

namespace priorshift {

// Both return a value that depends on all the work, so that none of it can be optimised away.
struct CeilingKernels {
  // Runs `rounds` of float32 multiply-adds on registers, and overwrites how many operations it did.
  double (*arithmetic)(std::size_t rounds, double* flops);
  // Sums values, whose count is a multiple of 64.
  double (*read)(const double* values, std::size_t count);
};
PRIORSHIFT_COMPILED_PER_ISA(CeilingKernels);

}  // namespace priorshift
