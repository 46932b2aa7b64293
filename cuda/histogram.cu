// Histograms of every kind, as weights of items in intervals.
//
// Each value is binned once, on the union of its column's interval ends. Histograms at several
// resolutions, cumulative ones and counts above thresholds are then differences of running sums.
#include "rows.cuh"

// Each column's sorted edges, with a guide that narrows the search for a value to the few edges in
// its cell of a uniform grid.
struct Edges {
  const double* values;  // (n_cols, n_sums); only the guide knows where a column's edges end
  const int* guide;      // (n_cols, n_cells + 1): the number of edges in the cells before
  const double* origins;
  const double* cells_per_unit;
  int64 n_cells;
  int64 n_sums;  // of a column: a zero to start the running sum from, then the counts
};

struct Ranker {
  const double* values;
  const int* guide;
  double origin, cells_per_unit, last_cell;

  __device__ Ranker(Edges edges, int64 column)
      : values(edges.values + column * edges.n_sums),
        guide(edges.guide + column * (edges.n_cells + 1)),
        origin(edges.origins[column]),
        cells_per_unit(edges.cells_per_unit[column]),
        last_cell(edges.n_cells - 1.0) {}

  // The number of edges at or below x. A NaN lands in the first cell.
  __device__ int operator()(double x) const {
    const int cell = int(fmin(fmax((x - origin) * cells_per_unit, 0.0), last_cell));
    int low = __ldg(guide + cell), high = __ldg(guide + cell + 1);
    while (low < high) {
      const int middle = (low + high) / 2;
      if (x >= __ldg(values + middle)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }
};

// Adds the segment's values in `width` columns to (width, n_sums) counts. A thread keeps to one
// column, so its ranker stays in registers.
template <class T, class Count>
__device__ void count_values(Rows rows, const double* weights, Segment segment, Edges edges,
                             int64 first_column, int width, Count* counts, int64* first_invalid) {
  constexpr int kLoadsInFlight = 4;
  const int c = threadIdx.x % width, r = threadIdx.x / width, step = blockDim.x / width;
  if (r >= step) return;
  const Ranker rank(edges, first_column + c);
  counts += c * edges.n_sums + 1;
  for (int64 first = segment.first + r; first < segment.last; first += kLoadsInFlight * step) {
    T values[kLoadsInFlight];
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      values[i] = *rows.address<T>(smaller(first + i * step, segment.last - 1), first_column + c);
    }
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      const int64 position = first + i * step;
      if (position >= segment.last) break;
      if (!isfinite(values[i])) refuse(first_invalid, position);
      atomicAdd(counts + rank(widen(values[i])), weights ? Count(weights[position]) : Count(1));
    }
  }
}

// Adds to the (n_bags, n_cols, n_sums) sums. A block owns one segment of block_cols columns. It
// counts in shared memory, (block_cols, n_sums) values of Count, unless they would not fit there.
template <class Count, bool kPrivate>
__device__ void count(Rows rows, const double* weights, const Segment* segments, Edges edges,
                      int64 block_cols, double* sums, int64* first_invalid) {
  const int64 n_groups = ceil_div(rows.n_cols, block_cols);
  const Segment segment = segments[blockIdx.x / n_groups];
  const int64 first_column = blockIdx.x % n_groups * block_cols;
  const int width = int(smaller(block_cols, rows.n_cols - first_column));
  sums += (segment.bag * rows.n_cols + first_column) * edges.n_sums;

  const auto count_into = [&](Count* counts) {
    if (rows.is_float32) {
      count_values<float>(rows, weights, segment, edges, first_column, width, counts,
                          first_invalid);
    } else {
      count_values<double>(rows, weights, segment, edges, first_column, width, counts,
                           first_invalid);
    }
  };
  if constexpr (kPrivate) {
    Count* counts = shared_as<Count>();
    const int n_counts = width * int(edges.n_sums);
    for (int i = threadIdx.x; i < n_counts; i += blockDim.x) counts[i] = 0;
    __syncthreads();  // No count may be zeroed after it has grown,
    count_into(counts);
    __syncthreads();  // or read while it still grows.
    for (int i = threadIdx.x; i < n_counts; i += blockDim.x) {
      if (counts[i] != 0) atomicAdd(sums + i, double(counts[i]));
    }
  } else {
    count_into(sums);
  }
}

// Integer atomics are the fast ones in shared memory. The weights must be null.
extern "C" __global__ void count_items(Rows rows, const double* weights, const Segment* segments,
                                       Edges edges, int64 block_cols, double* sums,
                                       int64* first_invalid) {
  count<unsigned, true>(rows, weights, segments, edges, block_cols, sums, first_invalid);
}

extern "C" __global__ void count_weights(Rows rows, const double* weights, const Segment* segments,
                                         Edges edges, int64 block_cols, double* sums,
                                         int64* first_invalid) {
  count<double, true>(rows, weights, segments, edges, block_cols, sums, first_invalid);
}

extern "C" __global__ void count_in_place(Rows rows, const double* weights, const Segment* segments,
                                          Edges edges, int64 block_cols, double* sums,
                                          int64* first_invalid) {
  count<double, false>(rows, weights, segments, edges, block_cols, sums, first_invalid);
}

// A thread owns one histogram, and adds it up in order, so that an empty interval is exactly zero.
extern "C" __global__ void running_sums(double* sums, int64 n_histograms, int64 n_sums) {
  if (thread_in_grid() >= n_histograms) return;
  sums += thread_in_grid() * n_sums;
  double running = 0;
  for (int64 k = 0; k < n_sums; ++k) sums[k] = running += sums[k];
}

// `spans` is (n_features, 2): places among a bag's sums. A thread owns one of the
// (n_bags, n_features) features, and overwrites it.
extern "C" __global__ void differences(const double* sums, int64 n_bags, int64 sums_per_bag,
                                       const int64* spans, int64 n_features, double* features) {
  const int64 at = thread_in_grid();
  if (at >= n_bags * n_features) return;
  sums += at / n_features * sums_per_bag;
  spans += at % n_features * 2;
  features[at] = sums[spans[1]] - sums[spans[0]];
}
