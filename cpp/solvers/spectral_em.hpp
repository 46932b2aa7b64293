// A quick approach to the maximum-likelihood mixture, from which Newton's method needs few steps.
#pragma once

#include <algorithm>

#include "runtime/matrix.hpp"
#include "solvers/simplex.hpp"

namespace priorshift {

// EM multiplies each share by its class's mean likelihood ratio. These steps go the same way, as
// far as the curvature along the last one suggests (Barzilai and Borwein, 1988). They need not
// raise the likelihood each time, so their result is only a start.
class SpectralEm {
 public:
  explicit SpectralEm(int n_classes) : n_(n_classes), last_p_(n_), last_ratios_(n_) {}

  // Moves a positive p, until an EM step would gain less than `tolerance` or the passes run out.
  // ratios_at(p) gives the classes' mean likelihood ratios; the result is the last of those.
  template <class RatiosAt>
  const double* approach(RatiosAt ratios_at, double* p, double tolerance, int max_passes) {
    for (int pass = 1;; ++pass) {
      const double* ratios = ratios_at(p);
      double gain = 0, along = 0, across = 0;
      for (int j = 0; j < n_; ++j) {
        const double fall = last_ratios_[j] - ratios[j];
        gain += p[j] * (ratios[j] - 1) * (ratios[j] - 1);
        along += (p[j] - last_p_[j]) * fall;
        across += p[j] * fall * fall;
      }
      const double length = pass > 2 && along > across ? std::min(along / across, kLongest) : 1;
      if (pass >= max_passes || !(length * gain > tolerance)) return ratios;

      std::copy_n(p, n_, last_p_.begin());
      std::copy_n(ratios, n_, last_ratios_.begin());
      for (int j = 0; j < n_; ++j) {
        const double factor = 1 + length * (ratios[j] - 1);
        p[j] = std::max(p[j] * std::max(factor, kSteepestFall * ratios[j]), kLeastShare);
      }
      normalize(p, n_);
    }
  }

 private:
  static constexpr double kLongest = 50, kSteepestFall = 0.2, kLeastShare = 1e-12;

  const int n_;
  Vector last_p_, last_ratios_;
};

}  // namespace priorshift
