// Weighted sums down each column of each segment. Null weights are all one.
//
// A warp owns one entry of the (n_segments, n_cols) result, which it overwrites.
#include "rows.cuh"

// Calls visit(x, weight) for this lane's share of the entry's values.
template <class Visit>
__device__ void visit_column(Rows rows, const double* weights, const Segment* segments, int64 entry,
                             int64* first_invalid, Visit visit) {
  const Segment segment = segments[entry / rows.n_cols];
  const int64 column = entry % rows.n_cols;
  int64 invalid = segment.last;
#pragma unroll 4
  for (int64 position = segment.first + lane(); position < segment.last; position += kWarp) {
    const double x = rows.get(position, column);
    if (!isfinite(x)) invalid = smaller(invalid, position);
    visit(x, weights ? weights[position] : 1.0);
  }
  if (invalid < segment.last) refuse(first_invalid, invalid);
}

extern "C" __global__ void column_sums(Rows rows, const double* weights, const Segment* segments,
                                       int64 n_segments, double* sums, int64* first_invalid) {
  const int64 entry = thread_in_grid() / kWarp;
  if (entry >= n_segments * rows.n_cols) return;
  double sum = 0;
  visit_column(rows, weights, segments, entry, first_invalid,
               [&](double x, double weight) { sum += weight * x; });
  sum = warp_sum(sum);
  if (lane() == 0) sums[entry] = sum;
}

// The log of the sum of weight * exp(x).
extern "C" __global__ void column_log_sums(Rows rows, const double* weights,
                                           const Segment* segments, int64 n_segments,
                                           double* log_sums, int64* first_invalid) {
  const int64 entry = thread_in_grid() / kWarp;
  if (entry >= n_segments * rows.n_cols) return;
  double shift = -1.7e308, sum = 0;
  visit_column(rows, weights, segments, entry, first_invalid, [&](double x, double weight) {
    if (weight == 0) return;
    const double ratio = exp(-fabs(x - shift));
    sum = x > shift ? sum * ratio + weight : sum + weight * ratio;
    shift = fmax(shift, x);
  });
  const double highest = warp_max(shift);
  sum = warp_sum(sum * exp(shift - highest));
  if (lane() == 0) log_sums[entry] = highest + log(sum);
}
