// The Cauchy-Schwarz divergence between kernel densities (Moreo, Gonzalez and del Coz, 2024).
#include <algorithm>
#include <cmath>
#include <utility>

#include "solvers/simplex.hpp"
#include "solvers/simplex_newton.hpp"
#include "solvers/solver.hpp"

namespace priorshift {
namespace {

class CauchySchwarz final : public Solver {
 public:
  CauchySchwarz(Matrix gram, Matrix penalty)
      : Solver(gram.n_rows, gram.n_rows, 200 + 0.3 * gram.values.size() * gram.n_rows),
        gram_(std::move(gram)),
        penalty_(std::move(penalty)) {
    require(gram_.is_square(n_classes), "the Gram matrix must be square");
    require_penalty(penalty_, n_classes);
  }

  std::unique_ptr<Worker> worker() const override { return std::make_unique<Work>(*this); }

 private:
  struct Work final : Worker, Objective {
    explicit Work(const CauchySchwarz& solver)
        : n(solver.n_classes),
          gram(solver.gram_),
          penalized(!solver.penalty_.empty()),
          program(n, QuadraticProgram::Domain::orthant),
          newton(n, solver.penalty_),
          classes(all_classes(n)),
          minus_a(n),
          gram_p(n) {}

    // The loss ignores the scale of p, so without a penalty its minimum lies in the direction of
    // the v >= 0 that minimises v'Bv / 2 - a.v.
    Status solve(const double* log_a, double* p) override {
      const double highest = *std::max_element(log_a, log_a + n);
      for (int j = 0; j < n; ++j) minus_a[j] = -std::exp(log_a[j] - highest);
      make_uniform(p, n);
      const bool solved = program.minimize(gram, minus_a.data(), nullptr, classes, p);
      if (!normalize(p, n) || !solved) return Status::not_converged;
      return penalized ? newton.minimize(*this, p) : Status::ok;
    }

    double evaluate(const double* p, double* gradient) override {
      multiply(gram, p, gram_p.data());
      overlap = -dot(minus_a.data(), p, n);
      norm = dot(gram_p.data(), p, n);
      for (int j = 0; j < n; ++j) gradient[j] = minus_a[j] / overlap + gram_p[j] / norm;
      return std::log(norm) / 2 - std::log(overlap);
    }

    void hessian(const double*, const std::vector<int>& among, bool convex,
                 double* lower) override {
      const int count = length(among);
      for (int a = 0; a < count; ++a) {
        for (int b = 0; b <= a; ++b) {
          const int j = among[a], k = among[b];
          lower[a * count + b] = minus_a[j] * minus_a[k] / (overlap * overlap) + gram[j][k] / norm -
                                 (convex ? 0 : 2 * gram_p[j] * gram_p[k] / (norm * norm));
        }
      }
    }

    const int n;
    const Matrix& gram;
    const bool penalized;
    QuadraticProgram program;
    SimplexNewton newton;
    std::vector<int> classes;
    Vector minus_a, gram_p;
    double overlap = 0, norm = 0;
  };

  Matrix gram_, penalty_;
};

}  // namespace

SolverPtr make_cauchy_schwarz(Matrix gram, Matrix penalty) {
  return std::make_shared<CauchySchwarz>(std::move(gram), std::move(penalty));
}

}  // namespace priorshift
