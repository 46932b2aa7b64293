// Shares that are a linear function of the features, and the repairs of Bunse (LQ 2022).
#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "solvers/simplex.hpp"
#include "solvers/solver.hpp"

namespace priorshift {
namespace {

// Rounding alone must not set off the softmax, which moves a point a long way.
bool is_on_simplex(const double* p, int n) {
  constexpr double kSlack = 1e-6;
  return *std::min_element(p, p + n) >= -kSlack &&
         std::abs(std::accumulate(p, p + n, 0.0) - 1) <= kSlack * n;
}

void exponentiate(double* p, int n) {
  const double highest = *std::max_element(p, p + n);
  for (int j = 0; j < n; ++j) p[j] = std::exp(p[j] - highest);
}

// Subtracts the t for which max(p - t, 0) sums to one.
void shift_for_projection(double* p, int n) {
  Vector sorted(p, p + n);
  std::sort(sorted.begin(), sorted.end(), std::greater<>());
  double sum = 0, shift = 0;
  for (int k = 0; k < n && (k == 0 || sorted[k] > shift); ++k) {
    sum += sorted[k];
    shift = (sum - 1) / (k + 1);
  }
  for (int j = 0; j < n; ++j) p[j] -= shift;
}

class Linear final : public Solver {
 public:
  Linear(Matrix matrix, Vector offset, Repair repair)
      : Solver(matrix.n_cols, matrix.n_rows, 30 + 0.3 * matrix.values.size()),
        matrix_(std::move(matrix)),
        offset_(std::move(offset)),
        repair_(repair) {
    require(length(offset_) == n_classes, "expected one offset for each class");
  }

  std::unique_ptr<Worker> worker() const override { return std::make_unique<Work>(*this); }

 private:
  struct Work final : Worker {
    explicit Work(const Linear& solver) : solver(solver) {}

    Status solve(const double* features, double* p) override {
      const int n = solver.n_classes;
      multiply(solver.matrix_, features, p);
      for (int j = 0; j < n; ++j) p[j] += solver.offset_[j];
      if (!std::all_of(p, p + n, [](double share) { return std::isfinite(share); })) {
        make_uniform(p, n);
        return Status::not_converged;
      }
      if (solver.repair_ != Repair::clip && !is_on_simplex(p, n)) {
        (solver.repair_ == Repair::softmax ? exponentiate : shift_for_projection)(p, n);
      }
      for (int j = 0; j < n; ++j) p[j] = std::clamp(p[j], 0.0, 1.0);
      normalize(p, n);
      return Status::ok;
    }

    const Linear& solver;
  };

  Matrix matrix_;
  Vector offset_;
  Repair repair_;
};

}  // namespace

SolverPtr make_linear(Matrix matrix, Vector offset, Repair repair) {
  return std::make_shared<Linear>(std::move(matrix), std::move(offset), repair);
}

}  // namespace priorshift
