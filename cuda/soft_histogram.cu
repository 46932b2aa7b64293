// The differentiable histogram of HistNetQ (Perez-Mon et al. 2025).
//
// With s(e) = sigmoid(gamma * (x - e)), a value x gives s(a) - s(b) to the bin from a to b. That is
// s(a) (1 - s(b)) times a constant, the bin's capacity; the product does not cancel at small gamma.
//
// A block owns one segment of up to kWarp adjacent features, and holds a slab of their bins in
// shared memory. A thread keeps to one feature, and takes every few of its items.
#include "rows.cuh"

struct SoftEdges {
  int64 n_bins;
  int64 slab;  // how many bins shared memory holds
  double low;
  double width;
  double gamma;
  double radius;  // in bins: sigmoids further than this from a value are saturated
};

// A sigmoid and its complement, each to full relative precision.
template <class T>
struct Sigmoid {
  T t, above, below;

  __device__ explicit Sigmoid(T argument) : t(argument) {
    const T odds = exp(-fabs(t)), large = 1 / (1 + odds), small = odds * large;
    above = t >= 0 ? large : small;
    below = t >= 0 ? small : large;
  }
};

// A thread's place in its block, and the block's in the input.
struct Place {
  Segment segment;
  int64 segment_number, first_feature;
  int width, column, step;

  __device__ Place(Rows rows, const Segment* segments, int64 block) {
    const int64 n_groups = ceil_div(rows.n_cols, kWarp);
    segment = segments[segment_number = block / n_groups];
    first_feature = block % n_groups * kWarp;
    width = int(smaller<int64>(kWarp, rows.n_cols - first_feature));
    column = threadIdx.x % width;
    step = blockDim.x / width;
  }

  // Calls visit(position, x) for each of the thread's values.
  template <class T, class Visit>
  __device__ __forceinline__ void visit_values(Rows rows, Visit visit) const {
    if (int(threadIdx.x) >= step * width) return;
    const auto load = [&](int64 position) {
      return *rows.address<T>(smaller(position, segment.last - 1), first_feature + column);
    };
    // Two loads stay ahead of the arithmetic.
    int64 position = segment.first + threadIdx.x / width;
    for (T x = load(position), next = load(position + step); position < segment.last;
         position += step) {
      const T later = load(position + 2 * step);
      visit(position, x);
      x = next;
      next = later;
    }
  }
};

// Calls visit(bin - first_bin, lower, upper) with the sigmoids at the edges of each of the slab's
// bins that x reaches. Distances are in float64, because gamma magnifies their rounding.
template <class T, class Visit>
__device__ __forceinline__ void visit_bins(SoftEdges edges, int first_bin, int n_bins, double x,
                                           Visit visit) {
  const double place = (x - edges.low) * (1 / edges.width) - first_bin;
  const int first = int(fmin(fmax(place - edges.radius, 0.0), double(n_bins)));
  const int end = int(fmin(fmax(place + edges.radius + 1, 0.0), double(n_bins)));
  const auto at = [&](int k) {
    const double edge = edges.low + (first_bin + k) * edges.width;
    return Sigmoid<T>(T(edges.gamma * (x - edge)));
  };
  Sigmoid<T> lower = at(first);
  for (int k = first; k < end; ++k) {
    const Sigmoid<T> upper = at(k + 1);
    visit(k, lower, upper);
    lower = upper;
  }
}

// Overwrites the (n_segments, n_bins, n_features) partial sums. There is a block for each slab.
// Each thread has a histogram of its own in shared memory, (slab, blockDim), so none needs atomics.
template <class T>
__device__ void forward(Rows rows, const double* weights, const Segment* segments, SoftEdges edges,
                        double* partials) {
  const int64 n_slabs = ceil_div(edges.n_bins, edges.slab);
  const Place place(rows, segments, blockIdx.x / n_slabs);
  const int first_bin = int(blockIdx.x % n_slabs * edges.slab);
  const int n_bins = int(smaller(edges.slab, edges.n_bins - first_bin));

  T* own = shared_as<T>() + threadIdx.x;
  for (int k = 0; k < n_bins; ++k) own[k * blockDim.x] = 0;
  T missing = 0;
  place.visit_values<T>(rows, [&](int64 position, T x) {
    if (isnan(x)) missing = x;
    const T weight = weights ? T(weights[position]) : T(1);
    visit_bins<T>(edges, first_bin, n_bins, x, [&](int k, Sigmoid<T> lower, Sigmoid<T> upper) {
      own[k * blockDim.x] += weight * lower.above * upper.below;
    });
  });
  for (int k = 0; isnan(missing) && k < n_bins; ++k) own[k * blockDim.x] = missing;
  __syncthreads();  // A feature's histograms belong to several threads.

  partials += (place.segment_number * edges.n_bins + first_bin) * rows.n_cols + place.first_feature;
  for (int i = threadIdx.x; i < n_bins * place.width; i += blockDim.x) {
    const int k = i / place.width, column = i % place.width;
    const T* counts = shared_as<T>() + k * blockDim.x + column;
    double sum = 0;
    for (int r = 0; r < place.step; ++r) sum += counts[r * place.width];
    partials[k * rows.n_cols + column] = sum;
  }
}

// Overwrites the row-major dx, given dh of shape (n_bags, n_features, n_bins). A bag's scale is
// gamma times the capacity, over its size. Shared memory: (slab, kWarp) values of dh.
template <class T>
__device__ void backward(Rows rows, const Segment* segments, SoftEdges edges, const T* dh,
                         const double* scales, T* dx) {
  const Place place(rows, segments, blockIdx.x);
  const T scale = T(scales[place.segment.bag]);
  const bool gentle = edges.gamma * edges.width < 1;
  dh += (place.segment.bag * rows.n_cols + place.first_feature) * edges.n_bins;
  dx += place.first_feature + place.column;
  T* upstream = shared_as<T>();

  for (int first_bin = 0; first_bin < edges.n_bins; first_bin += int(edges.slab)) {
    const int n_bins = int(smaller(edges.slab, edges.n_bins - first_bin));
    for (int i = threadIdx.x; i < n_bins * place.width; i += blockDim.x) {
      const int k = i / place.width, column = i % place.width;
      upstream[k * kWarp + column] = dh[column * edges.n_bins + first_bin + k];
    }
    __syncthreads();  // Other threads staged this one's feature,
    place.visit_values<T>(rows, [&](int64 position, T x) {
      T slope = isnan(x) ? x : 0;
      visit_bins<T>(edges, first_bin, n_bins, x, [&](int k, Sigmoid<T> lower, Sigmoid<T> upper) {
        // The same number twice. Across gentle edges both sigmoids are near a half, and cancel.
        const T rate =
            gentle ? (tanh(lower.t / 2) + tanh(upper.t / 2)) / -2 : lower.below - upper.above;
        slope += upstream[k * kWarp + place.column] * lower.above * upper.below * rate;
      });
      T& out = dx[position * rows.n_cols];
      out = scale * slope + (first_bin == 0 ? 0 : out);
    });
    __syncthreads();  // and must not yet stage the next slab.
  }
}

// Bag b has segments first_segments[b] to first_segments[b + 1], and its scale is the capacity over
// its weight. A thread overwrites one entry of h, whose rows are bags.
extern "C" __global__ void merge_histograms(const double* partials, const int64* first_segments,
                                            const double* scales, int64 n_bins, Rows h) {
  const int64 bag = thread_in_grid() / h.n_cols, entry = thread_in_grid() % h.n_cols;
  if (bag >= h.n_positions) return;
  double sum = 0;
  for (int64 s = first_segments[bag]; s < first_segments[bag + 1]; ++s) {
    sum += partials[s * h.n_cols + entry];
  }
  const int64 n_features = h.n_cols / n_bins;
  h.set(bag, entry % n_features * n_bins + entry / n_features, sum * scales[bag]);
}

// A thread overwrites one row of `out` with the running sums of the same row of `rows`.
extern "C" __global__ void cumulate(Rows rows, int64 from_the_end, Rows out) {
  if (thread_in_grid() >= rows.n_positions) return;
  double running = 0;
  for (int64 i = 0; i < rows.n_cols; ++i) {
    const int64 k = from_the_end ? rows.n_cols - 1 - i : i;
    out.set(thread_in_grid(), k, running += rows.get(thread_in_grid(), k));
  }
}

extern "C" __global__ void forward_float32(Rows rows, const double* weights,
                                           const Segment* segments, SoftEdges edges,
                                           double* partials) {
  forward<float>(rows, weights, segments, edges, partials);
}

extern "C" __global__ void forward_float64(Rows rows, const double* weights,
                                           const Segment* segments, SoftEdges edges,
                                           double* partials) {
  forward<double>(rows, weights, segments, edges, partials);
}

extern "C" __global__ void backward_float32(Rows rows, const Segment* segments, SoftEdges edges,
                                            const float* dh, const double* scales, float* dx) {
  backward(rows, segments, edges, dh, scales, dx);
}

extern "C" __global__ void backward_float64(Rows rows, const Segment* segments, SoftEdges edges,
                                            const double* dh, const double* scales, double* dx) {
  backward(rows, segments, edges, dh, scales, dx);
}
