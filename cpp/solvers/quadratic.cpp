// Losses that are quadratic in the shares: least squares and the energy distance.
#include <utility>

#include "solvers/quadratic_program.hpp"
#include "solvers/simplex.hpp"
#include "solvers/solver.hpp"

namespace priorshift {
namespace {

class Quadratic final : public Solver {
 public:
  Quadratic(Matrix hessian, Matrix matrix, Vector offset)
      : Solver(matrix.n_cols, matrix.n_rows,
               100 + 0.3 * (matrix.values.size() + hessian.values.size() * hessian.n_rows)),
        hessian_(std::move(hessian)),
        matrix_(std::move(matrix)),
        offset_(std::move(offset)) {
    require(hessian_.is_square(n_classes) && length(offset_) == n_classes, "shapes disagree");
  }

  std::unique_ptr<Worker> worker() const override { return std::make_unique<Work>(*this); }

 private:
  struct Work final : Worker {
    explicit Work(const Quadratic& solver)
        : solver(solver),
          program(solver.n_classes, QuadraticProgram::Domain::simplex),
          classes(all_classes(solver.n_classes)),
          gradient(solver.n_classes) {}

    Status solve(const double* features, double* p) override {
      multiply(solver.matrix_, features, gradient.data());
      for (int j = 0; j < solver.n_classes; ++j) gradient[j] = -gradient[j] - solver.offset_[j];
      make_uniform(p, solver.n_classes);
      const bool solved = program.minimize(solver.hessian_, gradient.data(), nullptr, classes, p);
      return normalize(p, solver.n_classes) && solved ? Status::ok : Status::not_converged;
    }

    const Quadratic& solver;
    QuadraticProgram program;
    std::vector<int> classes;
    Vector gradient;
  };

  Matrix hessian_, matrix_;
  Vector offset_;
};

}  // namespace

SolverPtr make_quadratic(Matrix hessian, Matrix matrix, Vector offset) {
  return std::make_shared<Quadratic>(std::move(hessian), std::move(matrix), std::move(offset));
}

}  // namespace priorshift
