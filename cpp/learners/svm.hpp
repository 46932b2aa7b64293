// A linear SVM for losses of the whole training set, by cutting planes (Joachims, ICML 2005).
#pragma once

#include <cstdint>

#include "learners/features.hpp"
#include "learners/long_tasks.hpp"
#include "learners/svm_constraints.hpp"

namespace priorshift {

struct SvmSettings {
  SvmLoss loss;
  double beta, C, tolerance;
  int max_cuts;
  // The SVM sees (x - center) * gain, and then, with an intercept, a constant 1.
  Vector center, gain;
  bool has_intercept;
};

// The score of an item is weights.x + intercept, on the features as given.
struct Hyperplane {
  Vector weights;
  double intercept = 0;
  int n_cuts = 0;
  bool converged = false;
};

// Label 1 is positive. Throws std::overflow_error if the features are too large to work with.
Hyperplane train_svm(const Features& features, const std::int32_t* labels, const Sample& sample,
                     const SvmSettings& settings, const Checkpoint& checkpoint);

// Overwrites one score for each row.
void score_rows(const Features& features, const double* weights, double intercept,
                const Context& context, double* scores);

}  // namespace priorshift
