// What the two-class and the many-class divergence solvers share.
#pragma once

#include <numeric>
#include <vector>

#include "kernels/divergence.hpp"
#include "solvers/solver.hpp"

namespace priorshift {

// Kinks (an absolute value, or a Hellinger distance, at zero) are rounded off within this.
constexpr double kFinalSmoothing = 1e-8;

inline BinLoss bin_loss(Divergence loss) {
  switch (loss) {
    case Divergence::topsoe:
      return BinLoss::topsoe;
    case Divergence::l1:
      return BinLoss::absolute;
    case Divergence::squared_l2:
      return BinLoss::squared;
    default:
      return BinLoss::hellinger;
  }
}

// A bag's density may miss every point that it is measured at. The Hellinger distance is then the
// same for all shares, apart from noise in the classes' own totals.
inline bool has_no_mass(Divergence loss, const double* q, int n_bins) {
  constexpr double kLeastMass = 1e-6;
  return bin_loss(loss) == BinLoss::hellinger && std::accumulate(q, q + n_bins, 0.0) < kLeastMass;
}

// A bag's target and a mixture, bin by bin, with the loss's derivatives there.
struct Bins {
  explicit Bins(int capacity)
      : target(capacity + kBinPadding),
        mixture(target),
        value(target),
        slope(target),
        curvature(target) {}

  // Overwrites the derivatives of bins first to last, and of the padding after them.
  void differentiate(BinLoss loss, double smoothing, int first, int last) {
    kernels<DivergenceKernels>().differentiate(loss, smoothing, &mixture[first], &target[first],
                                               last - first,
                                               {&value[first], &slope[first], &curvature[first]});
  }

  Vector target, mixture, value, slope, curvature;
};

SolverPtr make_interval_divergence(const Matrix& matrix, std::vector<int> blocks,
                                   std::vector<int> problems, Divergence loss);
SolverPtr make_simplex_divergence(const Matrix& matrix, std::vector<int> blocks, Divergence loss,
                                  Matrix penalty);

}  // namespace priorshift
