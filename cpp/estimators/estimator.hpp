// An estimator takes a whole batch of bags to their class shares.
#pragma once

#include <memory>
#include <utility>

#include "items/items.hpp"
#include "pooling/pooling.hpp"
#include "solvers/solver.hpp"

namespace priorshift {

struct Answers {
  double* shares;  // (n_bags, n_classes)
  Status* status;  // (n_bags,)
};

class Estimator {
 public:
  Estimator(Steps steps, int n_classes) : n_classes(n_classes), steps_(fused(std::move(steps))) {}
  virtual ~Estimator() = default;

  // Overwrites the answers.
  void estimate(const Batch& batch, const Context& context, Answers answers) const {
    estimate_items(Items(batch, steps_, context), context, answers);
  }

  const int n_classes;

 private:
  virtual void estimate_items(const Items& items, const Context& context,
                              Answers answers) const = 0;

  Steps steps_;
};

using EstimatorPtr = std::shared_ptr<Estimator>;

// matching.cpp: pools each bag, and solves for its features.
EstimatorPtr make_matching(Steps steps, PoolingPtr pooling, SolverPtr solver);
// Solves for features that are already pooled: a row-major (n_bags, n_features) array.
void solve_all(const Solver& solver, const double* features, std::size_t n_bags,
               const Context& context, Answers answers);

// likelihood.cpp: the steps give each item one likelihood for each class, L, of which the largest
// is about one. Maximises the mean of log(L p), less p'Pp / 2 unless the penalty P is empty.
EstimatorPtr make_likelihood(Steps steps, int n_classes, Matrix penalty);
// The same with strengths[b] times the sum of log(p), a Dirichlet prior, added for bag b. Also
// overwrites `squares`, (n_bags, n_classes), with the means of (L / (L p))^2 at the maximum.
void find_posterior_modes(const Items& items, int n_classes, const double* strengths,
                          const Context& context, Answers answers, double* squares);

// cdf_matching.cpp: two classes. Minimises the area between the bag's distribution function, in
// one column, and a mixture of the classes'. `cdfs` holds theirs at each of the sorted `points`.
EstimatorPtr make_cdf_matching(Steps steps, int column, Vector points, Matrix cdfs);

}  // namespace priorshift
