// The Cholesky factor U of a principal submatrix A = U'U.
#pragma once

#include "simd/isa.hpp"

namespace priorshift {

// A factor's rows are padded to a multiple of this.
constexpr int kFactorPadding = 8;

// The entries of a symmetric, row-major (size, size) matrix among some of its coordinates.
struct Submatrix {
  const double* values;
  int size;
  const int* coordinates;
  int count;
};

struct Factor {
  double* upper;        // (count, stride); what lies below the diagonal means nothing
  double* reciprocals;  // (count,): of U's diagonal
  int stride;
};

struct CholeskyKernels {
  // Overwrites the factor from column `first` on; the columns before it, which depend only on the
  // coordinates before it, must be in place. A's diagonal is raised by the share `ridge`.
  // Returns the least new pivot, relative to A's diagonal, or zero if one is not positive.
  double (*factor)(const Submatrix& matrix, double ridge, int first, const Factor& factor);
};
PRIORSHIFT_COMPILED_PER_ISA(CholeskyKernels);

}  // namespace priorshift
