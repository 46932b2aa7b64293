#include "ceilings.hpp"

#include "simd/vector.hpp"

namespace priorshift {
namespace {

double arithmetic(std::size_t rounds, double* flops) {
  constexpr int kChains = 12;
  volatile float unknown = 0.5f;
  const Floats factor = splat(+unknown), term = splat(+unknown);
  Floats chains[kChains];
  for (Floats& chain : chains) chain = splat(+unknown);
  for (std::size_t round = 0; round < rounds; ++round) {
    PRIORSHIFT_UNROLL
    for (Floats& chain : chains) chain = chain * factor + term;
  }
  *flops = 2.0 * rounds * kChains * kLanesOf<float>;
  Floats total{};
  PRIORSHIFT_UNROLL
  for (const Floats& chain : chains) total += chain;
  return sum_of(total);
}

double read(const double* values, std::size_t count) {
  constexpr int kSums = 8;
  Doubles sums[kSums] = {}, total{};
  for (std::size_t i = 0; i < count; i += kSums * kLanes) {
    PRIORSHIFT_UNROLL
    for (int k = 0; k < kSums; ++k) sums[k] += load(values + i + k * kLanes);
  }
  for (const Doubles& sum : sums) total += sum;
  return sum_of(total);
}

}  // namespace

const CeilingKernels& compiled(For<CeilingKernels, kIsa>) {
  static constexpr CeilingKernels table{arithmetic, read};
  return table;
}

}  // namespace priorshift
