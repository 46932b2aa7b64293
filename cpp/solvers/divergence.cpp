#include "solvers/divergence.hpp"

#include <utility>

namespace priorshift {

SolverPtr make_divergence(Matrix matrix, std::vector<int> blocks, std::vector<int> problems,
                          Divergence loss, Matrix penalty) {
  require_runs(blocks, matrix.n_rows);
  require_runs(problems, length(blocks) - 1);
  require_penalty(penalty, matrix.n_cols);
  if (matrix.n_cols == 2 && penalty.empty()) {
    return make_interval_divergence(matrix, std::move(blocks), std::move(problems), loss);
  }
  require(problems.size() == 2, "a median over problems needs two classes and no penalty");
  return make_simplex_divergence(matrix, std::move(blocks), loss, std::move(penalty));
}

}  // namespace priorshift
