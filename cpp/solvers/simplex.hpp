// Small helpers for vectors of class shares.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

namespace priorshift {

inline void make_uniform(double* p, int n) { std::fill_n(p, n, 1.0 / n); }

// Divides by the sum. If that is zero or NaN, makes p uniform and returns false.
inline bool normalize(double* p, int n) {
  const double sum = std::accumulate(p, p + n, 0.0);
  for (int j = 0; j < n; ++j) p[j] = sum > 0 ? p[j] / sum : 1.0 / n;
  return sum > 0;
}

inline void set_two_shares(double* p, int positive, double share) {
  p[positive] = share;
  p[1 - positive] = 1 - share;
}

inline std::vector<int> all_classes(int n) {
  std::vector<int> classes(n);
  std::iota(classes.begin(), classes.end(), 0);
  return classes;
}

}  // namespace priorshift
