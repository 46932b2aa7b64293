// The term -strength * log(p), which a Dirichlet prior adds to a loss for each share p.
#pragma once

#include <cmath>

namespace priorshift {

// The curvature to give that term in a Newton step, where the rest of the loss has this slope and
// curvature in p. A tangent follows a logarithm badly, so this is a secant's: the one that makes
// the step exact if the rest is quadratic. At the minimum the two agree.
inline double barrier_curvature(double strength, double p, double slope, double curvature) {
  // The minimum m solves curvature * m^2 + b * m = strength. Neither form of 1 / m cancels.
  const double b = slope - curvature * p, root = std::sqrt(b * b + 4 * curvature * strength);
  const double inverse = b > 0 ? (b + root) / (2 * strength) : 2 * curvature / (root - b);
  return strength / p * (inverse > 1 ? inverse : 1);  // A share cannot pass one.
}

}  // namespace priorshift
