// Sums of a function of distance, between a tile's rows and a fixed cloud of points.
#pragma once

#include <cstddef>

#include "kernels/tile.hpp"
#include "simd/isa.hpp"

namespace priorshift {

constexpr int kLeafPoints = 32;

// Points in groups (classes), each group cut into leaves of nearby points. Coordinates are
// (x - center) * scale; for a Gaussian kernel the scale makes it 2^-(squared distance).
// A group's last leaf is filled up with points so far away that they add nothing.
template <class T>
struct Cloud {
  const T* points;        // (n_leaves, n_dims, kLeafPoints)
  const T* boxes;         // (n_leaves, n_dims, 2): the lowest and highest coordinates in a leaf
  const int* first_leaf;  // (n_groups + 1,)
  const int* sizes;       // (n_groups,): the number of real points
  const double* center;   // (n_dims,)
  double scale;
  int n_dims;
  int n_groups;
  int n_leaves;
};

// The filling points' first coordinate. Its square is finite in float32.
constexpr double kFarAway = 1e18;

// Every kernel needs scratch of (n_dims + n_leaves) * kTileRows values of T.
template <class T>
struct CloudKernels {
  // Overwrites column g with the log of the mean kernel over group g's points. Leaves that lie
  // more than `reach` beyond a row's nearest point, in squared distance, are skipped, so a mean
  // may fall short by 2^-reach times the kernel of that nearest point.
  void (*log_densities)(const Cloud<T>& cloud, double reach, const Tile& tile, T* scratch);
  // Adds to sums[i], for every point i, the weighted sum over rows of 2^gains[i] times the kernel.
  // Both arrays have n_leaves * kLeafPoints entries.
  void (*add_kernel_sums)(const Cloud<T>& cloud, const T* gains, const Tile& tile, T* scratch,
                          double* sums);
  // Overwrites column g with the mean Euclidean distance to group g's points.
  void (*mean_distances)(const Cloud<T>& cloud, const Tile& tile, T* scratch);
};

struct KdeKernels {
  CloudKernels<float> float32;
  CloudKernels<double> float64;
};
PRIORSHIFT_COMPILED_PER_ISA(KdeKernels);

}  // namespace priorshift
