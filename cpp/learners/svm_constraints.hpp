// The losses of the structural SVM, and the search for the labelling that violates them most.
#pragma once

#include <cstddef>

#include "runtime/matrix.hpp"

namespace priorshift {

enum class SvmLoss { kld, nkld, q, ae, rae };

// A labelling that flips the positives and the negatives of least margin, this many of each.
struct Constraint {
  std::size_t false_negatives, false_positives;
  double loss;
  double violation;  // the loss, less 100 / T times the flipped items' margins
};

// Takes each class's margins y * (w.x) in rising order, neither empty. Exact, in O(T) for T items,
// or O(T log T) under the Q loss, which alone reads `beta`.
Constraint most_violated(SvmLoss loss, double beta, const Vector& positives,
                         const Vector& negatives);

}  // namespace priorshift
