// The differentiable histogram of HistNetQ (Perez-Mon et al. 2025), one panel at a time.
//
// With s(e) = sigmoid(gamma * (x - e)), a value x gives s(a) - s(b) to the bin from a to b.
#pragma once

#include <cstddef>

#include "simd/isa.hpp"

namespace priorshift {

// A table has a row of this many columns for each bin, between one row for what falls below the
// range and one for what falls above. At 32 bins it stays in the first-level cache.
constexpr int kPanelColumns = 64;

// Up to kPanelColumns adjacent columns of consecutive rows, in a row-major matrix.
struct Panel {
  std::size_t n_rows;
  int n_columns;
  std::size_t stride;
};

// A number in two parts. Sums of the coarse parts are exact in T, so that an edge is not rounded
// before gamma magnifies a value's distance from it.
template <class T>
struct Split {
  T coarse, fine;
};

template <class T>
struct SoftEdges {
  int n_bins;
  int window;  // how many edges, around a value, have a sigmoid that is not saturated
  Split<T> origin, width;
  T bins_per_unit;
  T gamma;
  T capacity;  // 1 - exp(-gamma * width)
};

template <class T>
struct SoftHistogramKernels {
  // Adds each value's mass, times its row's weight if there are weights, to the table `sums`.
  // A NaN makes at least the first bin NaN.
  void (*forward)(const SoftEdges<T>& edges, Panel panel, const T* x, const double* weights,
                  double* sums);
  // Overwrites the panel dx with the gradient of the masses, weighted by the table `upstream`.
  void (*backward)(const SoftEdges<T>& edges, Panel panel, const T* x, const T* upstream, T* dx);
};
PRIORSHIFT_COMPILED_PER_ISA(SoftHistogramKernels<float>);
PRIORSHIFT_COMPILED_PER_ISA(SoftHistogramKernels<double>);

}  // namespace priorshift
