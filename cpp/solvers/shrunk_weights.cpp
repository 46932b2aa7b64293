// Regularised learning under label shift (Azizzadenesheli et al., 2019).
//
// The unknowns are importance weights, not shares, and both norms are unsquared. The minimiser is
// also that of the ridge problem |J w - q|^2 + lambda |w - 1|^2, at the lambda where
// lambda |w - 1| = strength |J w - q|. The ratio of those two sides rises with lambda: bisect.
#include <cmath>
#include <utility>

#include "solvers/quadratic_program.hpp"
#include "solvers/simplex.hpp"
#include "solvers/solver.hpp"

namespace priorshift {
namespace {

constexpr double kLowestLogLambda = -32, kHighestLogLambda = 28;
constexpr int kBisections = 40;

class ShrunkWeights final : public Solver {
 public:
  ShrunkWeights(Matrix joint, Vector prior, double strength)
      : Solver(joint.n_rows, joint.n_cols,
               kBisections * (100 + 0.3 * joint.values.size() * joint.n_cols)),
        joint_(std::move(joint)),
        prior_(std::move(prior)),
        strength_(strength),
        normal_(n_classes, n_classes) {
    require(length(prior_) == n_classes, "expected one prior for each class");
    for (int i = 0; i < n_features; ++i) {
      for (int j = 0; j < n_classes; ++j) {
        for (int k = 0; k < n_classes; ++k) normal_[j][k] += joint_[i][j] * joint_[i][k];
      }
    }
  }

  std::unique_ptr<Worker> worker() const override { return std::make_unique<Work>(*this); }

 private:
  struct Work final : Worker {
    explicit Work(const ShrunkWeights& solver)
        : solver(solver),
          n(solver.n_classes),
          program(n, QuadraticProgram::Domain::orthant),
          classes(all_classes(n)),
          hessian(solver.normal_),
          ones(n, 1.0),
          gradient(n) {}

    Status solve(const double* q, double* w) override {
      std::fill(gradient.begin(), gradient.end(), 0.0);
      for (int i = 0; i < solver.n_features; ++i) {
        const double residual = dot(solver.joint_[i], ones.data(), n) - q[i];
        for (int j = 0; j < n; ++j) gradient[j] += solver.joint_[i][j] * residual;
      }
      std::fill_n(w, n, 1.0);
      bool solved = true;
      double low = kLowestLogLambda, high = kHighestLogLambda;
      for (int round = 0; round < kBisections; ++round) {
        const double middle = (low + high) / 2, lambda = std::exp(middle);
        for (int j = 0; j < n; ++j) hessian[j][j] = solver.normal_[j][j] + lambda;
        solved = program.minimize(hessian, gradient.data(), ones.data(), classes, w);
        (solved && shrinks_too_much(q, w, lambda) ? high : low) = middle;
      }
      for (int j = 0; j < n; ++j) w[j] *= solver.prior_[j];
      return normalize(w, n) && solved ? Status::ok : Status::not_converged;
    }

    bool shrinks_too_much(const double* q, const double* w, double lambda) const {
      double misfit = 0, shift = 0;
      for (int i = 0; i < solver.n_features; ++i) {
        const double residual = dot(solver.joint_[i], w, n) - q[i];
        misfit += residual * residual;
      }
      for (int j = 0; j < n; ++j) shift += (w[j] - 1) * (w[j] - 1);
      return lambda * std::sqrt(shift) > solver.strength_ * std::sqrt(misfit);
    }

    const ShrunkWeights& solver;
    const int n;
    QuadraticProgram program;
    std::vector<int> classes;
    Matrix hessian;
    Vector ones, gradient;
  };

  Matrix joint_;
  Vector prior_;
  double strength_;
  Matrix normal_;
};

}  // namespace

SolverPtr make_shrunk_weights(Matrix joint, Vector prior, double strength) {
  return std::make_shared<ShrunkWeights>(std::move(joint), std::move(prior), strength);
}

}  // namespace priorshift
