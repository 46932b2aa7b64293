#include "kernels/divergence.hpp"

#include "simd/math.hpp"

namespace priorshift {
namespace {

// The slopes of both divergences are infinite at an empty bin of the mixture.
constexpr double kLeastMass = 1e-18;

struct Derivatives {
  Doubles value, slope, curvature;
};

template <class Loss>
PRIORSHIFT_INLINE void map_bins(const double* u, const double* q, int n_bins, BinDerivatives out,
                                Loss loss) {
  for (int i = 0; i < n_bins; i += kLanes) {
    const Derivatives at = loss(load(u + i), load(q + i));
    store(out.value + i, at.value);
    store(out.slope + i, at.slope);
    store(out.curvature + i, at.curvature);
  }
}

void differentiate(BinLoss loss, double smoothing, const double* us, const double* qs, int n_bins,
                   BinDerivatives out) {
  switch (loss) {
    case BinLoss::hellinger:
      return map_bins(us, qs, n_bins, out, [](Doubles u, Doubles q) {
        u += kLeastMass;
        const Doubles inverse = 1.0 / u, ratio = sqrt(q * inverse), gap = 1.0 - ratio;
        return Derivatives{0.5 * u * gap * gap, 0.5 * gap, 0.25 * ratio * inverse};
      });
    case BinLoss::topsoe:
      return map_bins(us, qs, n_bins, out, [](Doubles u, Doubles q) {
        u += kLeastMass;
        const Doubles inverse = 1.0 / (u + q), slope = log(2.0 * u * inverse);
        const Doubles other = log(max(2.0 * q * inverse, splat(kLeastMass)));
        return Derivatives{u * slope + q * other, slope, q * inverse / u};
      });
    case BinLoss::absolute:
      return map_bins(us, qs, n_bins, out, [squared = smoothing * smoothing](Doubles u, Doubles q) {
        const Doubles gap = u - q, value = sqrt(gap * gap + squared), inverse = 1.0 / value;
        return Derivatives{value, gap * inverse, squared * inverse * inverse * inverse};
      });
    case BinLoss::squared:
      return map_bins(us, qs, n_bins, out, [](Doubles u, Doubles q) {
        return Derivatives{(u - q) * (u - q), 2.0 * (u - q), splat(2.0)};
      });
  }
}

void add_hellinger_scan(const double* first, const double* second, const double* q, int n_bins,
                        float* distances) {
  constexpr int kWidth = kLanesOf<float>, kVectors = (kScanPoints + kWidth - 1) / kWidth;
  static_assert(kVectors * kWidth <= kScanCapacity);
  struct Grid {
    float shares[kScanCapacity] = {};
    constexpr Grid() {
      for (int k = 0; k < kScanCapacity; ++k) shares[k] = k < kScanPoints ? k / 100.0f : 1;
    }
  };
  static constexpr Grid kGrid;

  Floats overlap[kVectors] = {};
  double first_mass = 0, second_mass = 0;
  for (int i = 0; i < n_bins; ++i) {
    first_mass += (first[i] + q[i]) / 2;
    second_mass += (second[i] + q[i]) / 2;
    if (q[i] == 0) continue;
    const float start = float(first[i] * q[i]), change = float(second[i] * q[i]) - start;
    PRIORSHIFT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      overlap[v] +=
          rough_sqrt(max(start + load(kGrid.shares + v * kWidth) * change, splat(1e-30f)));
    }
  }
  for (int v = 0; v < kVectors; ++v) {
    const Floats mass =
        float(first_mass) + load(kGrid.shares + v * kWidth) * float(second_mass - first_mass);
    float* sum = distances + v * kWidth;
    store(sum, load(sum) + sqrt(max(mass - overlap[v], Floats{})));
  }
}

}  // namespace

const DivergenceKernels& compiled(For<DivergenceKernels, kIsa>) {
  static constexpr DivergenceKernels table{differentiate, add_hellinger_scan};
  return table;
}

}  // namespace priorshift
