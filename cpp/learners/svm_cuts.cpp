#include "learners/svm_cuts.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "solvers/quadratic_program.hpp"

namespace priorshift {
namespace {

constexpr int kMaxIdleRounds = 50;
constexpr int kMaxDualSteps = 20;

}  // namespace

CuttingPlanes::CuttingPlanes(int n_weights, double C)
    : C_(C), cuts_{{Vector(n_weights), 0, {0}, 0}}, shares_{1}, weights_(n_weights) {}

void CuttingPlanes::add(Vector g, double loss, double tolerance) {
  const int n_weights = length(weights_);
  Vector products;
  for (Cut& cut : cuts_) {
    products.push_back(C_ * dot(cut.g.data(), g.data(), n_weights));
    cut.products.push_back(products.back());
  }
  products.push_back(C_ * dot(g.data(), g.data(), n_weights));
  if (!std::isfinite(products.back())) throw std::overflow_error("the cuts overflow");
  cuts_.push_back({std::move(g), loss, std::move(products), 0});
  shares_.push_back(0);

  solve_dual(tolerance);
  drop_idle_cuts();
  std::fill(weights_.begin(), weights_.end(), 0.0);
  for (int k = 1; k < length(cuts_); ++k) {
    if (shares_[k] == 0) continue;
    const double alpha = C_ * shares_[k];
    for (int i = 0; i < n_weights; ++i) weights_[i] += alpha * cuts_[k].g[i];
  }
}

// More cuts than features make the Gram matrix singular. A ridge on the step, not on the solution,
// cures that and leaves the optimum where it is.
void CuttingPlanes::solve_dual(double tolerance) {
  const int n = length(cuts_);
  QuadraticProgram program(n, QuadraticProgram::Domain::simplex);
  std::vector<int> all(n);
  std::iota(all.begin(), all.end(), 0);
  Matrix hessian(n, n);
  Vector gradient(n), next(n);
  // A constant changes nothing on the simplex, and gives cut 0 a diagonal.
  const double constant = cuts_.back().products.back() + tolerance;

  double ridge = 1e-12;
  for (int step = 0;; ++step) {
    for (int k = 0; k < n; ++k) {
      gradient[k] = dot(cuts_[k].products.data(), shares_.data(), n) - cuts_[k].loss;
    }
    slack_ = -dot(gradient.data(), shares_.data(), n);
    const double largest_violation = -*std::min_element(gradient.begin(), gradient.end());
    if (largest_violation - slack_ <= tolerance || step == kMaxDualSteps) return;

    for (int k = 0; k < n; ++k) {
      for (int i = 0; i < n; ++i) hessian[k][i] = cuts_[k].products[i] + constant;
      hessian[k][k] *= 1 + ridge;
    }
    if (program.minimize(hessian, gradient.data(), shares_.data(), all, next.data())) {
      const double total = std::accumulate(next.begin(), next.end(), 0.0);
      if (total > 0) {
        for (int k = 0; k < n; ++k) shares_[k] = next[k] / total;
        continue;
      }
    }
    ridge *= 100;
  }
}

void CuttingPlanes::drop_idle_cuts() {
  for (int k = length(cuts_) - 1; k > 0; --k) {
    int& idle_rounds = cuts_[k].idle_rounds;
    idle_rounds = shares_[k] > 0 ? 0 : idle_rounds + 1;
    if (idle_rounds < kMaxIdleRounds) continue;
    cuts_.erase(cuts_.begin() + k);
    shares_.erase(shares_.begin() + k);
    for (Cut& cut : cuts_) cut.products.erase(cut.products.begin() + k);
  }
}

}  // namespace priorshift
