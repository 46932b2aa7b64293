// Methods that match a bag's pooled features with a mixture of the classes'.
#include "estimators/estimator.hpp"
#include "items/schedule.hpp"

namespace priorshift {
namespace {

class Matching final : public Estimator {
 public:
  Matching(Steps steps, PoolingPtr pooling, SolverPtr solver)
      : Estimator(std::move(steps), solver->n_classes),
        pooling_(std::move(pooling)),
        solver_(std::move(solver)) {
    require(pooling_->n_features == solver_->n_features, "the pooling does not suit the solver");
  }

 private:
  // Each bag is solved as soon as it is pooled, so memory does not grow with the number of bags.
  void estimate_items(const Items& items, const Context& context, Answers answers) const override {
    for_bags(items, items.cost_per_row() + pooling_->cost_per_row,
             solver_->cost_per_bag + pooling_->n_sums, context,
             [&](std::size_t first, std::size_t last, const Context& inside) {
               BagPooler pooler(items, *pooling_);
               Buffer<double> features;
               const auto worker = solver_->worker();
               for (std::size_t b = first; b < last; ++b) {
                 pooler.pool(items.bag(b), inside, features.reserve(pooling_->n_features));
                 answers.status[b] = worker->solve(features.data(), answers.shares + b * n_classes);
               }
             });
  }

  PoolingPtr pooling_;
  SolverPtr solver_;
};

}  // namespace

EstimatorPtr make_matching(Steps steps, PoolingPtr pooling, SolverPtr solver) {
  return std::make_shared<Matching>(std::move(steps), std::move(pooling), std::move(solver));
}

void solve_all(const Solver& solver, const double* features, std::size_t n_bags,
               const Context& context, Answers answers) {
  parallel_ranges(n_bags, solver.cost_per_bag, context, [&](std::size_t first, std::size_t last) {
    const auto worker = solver.worker();
    for (std::size_t b = first; b < last; ++b) {
      answers.status[b] =
          worker->solve(features + b * solver.n_features, answers.shares + b * solver.n_classes);
    }
  });
}

}  // namespace priorshift
