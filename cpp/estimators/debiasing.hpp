// An unbiased estimate of each bag's shares, and the variances that its interval is built from.
//
// With likelihoods L and a reference mix r, an item's features are R = L / (L.r). If row j of M is
// their mean over the audit's class j, then psi = R M^-1 has mean 1 in the item's own class and 0
// in the others, however wrong L is. So psi's mean over a bag estimates the bag's shares.
#pragma once

#include <vector>

#include "items/items.hpp"
#include "solvers/panels.hpp"

namespace priorshift {

class Debiasing {
 public:
  // Class j has rows starts[j] to starts[j + 1], whose weights sum to one.
  Debiasing(const Matrix& likelihoods, const Vector& weights, const std::vector<int>& starts);

  static constexpr int kInputs = 3, kOutputs = 4;

  // `mixes` is (n_bags, kInputs, n_classes): r, and two sets of class weights, a and b.
  // Overwrites `out`, (n_bags, kOutputs, n_classes). With v[j][k] the variance of psi[k] in class
  // j, its rows are: the estimate; v[k][k]; and the sums over j != k of a[j] v[j][k] and of
  // b[j] v[j][k]. Where M is singular they are NaN.
  void run(const Items& items, const double* mixes, const Context& context, double* out) const;

  const int n_classes;

 private:
  class Work;

  std::vector<Panels<double>> panels_;
  std::vector<Vector> weights_;
  int n_rows_;
};

}  // namespace priorshift
