#include "kernels/histogram.hpp"

#include "simd/vector.hpp"

namespace priorshift {
namespace {

// Up to this many edges, comparing whole vectors with each one beats scattered additions.
constexpr int kFewEdges = kLanes <= 2 ? 4 : kLanes <= 4 ? 8 : 16;

void rank(const Edges& edges, const double* values, int n_rows, std::int32_t* ranks) {
  const Edges e = edges;
  alignas(64) std::int32_t cells[kTileRows];
  for (int r = 0; r < n_rows; r += kLanes) {
    const Doubles position = (load(values + r) - e.origin) * e.cells_per_unit;
    store_narrowed(cells + r, min(max(position, Doubles{}), splat(e.last_cell)));
  }
  // All rows take each step together and without a branch, so their loads overlap.
  int step = 1 << (e.depth - 1);
  for (int r = 0; r < n_rows; ++r) {
    const std::int32_t start = e.guide[cells[r]];
    ranks[r] = start + step * (values[r] >= e.values[start + step - 1]);
  }
  while (step /= 2) {
    for (int r = 0; r < n_rows; ++r)
      ranks[r] += step * (values[r] >= e.values[ranks[r] + step - 1]);
  }
}

template <int kEdges>
void count_by_comparing(const Edges& edges, const double* values, Tile tile, double* counts) {
  if constexpr (kEdges > 0) {
    if (edges.n_edges < kEdges) return count_by_comparing<kEdges - 1>(edges, values, tile, counts);
  }
  // reached[k] is the weight of rank k or more. All of them add in the same order, so an empty bin
  // comes out as exactly zero.
  Doubles reached[kEdges + 2] = {};
  for (int r = 0; r < tile.n_rows; r += kLanes) {
    const Doubles x = load(values + r), weight = load(tile.weights + r);
    reached[0] += weight;
    PRIORSHIFT_UNROLL
    for (int k = 0; k < kEdges; ++k) reached[k + 1] += x >= edges.values[k] ? weight : Doubles{};
  }
  PRIORSHIFT_UNROLL
  for (int k = 0; k <= kEdges; ++k) counts[k] += sum_of(reached[k] - reached[k + 1]);
}

void count(const Edges& edges, const Tile& tile, int column, double* counts) {
  const double* values = tile.column(column);
  if (edges.n_edges <= kFewEdges) return count_by_comparing<kFewEdges>(edges, values, tile, counts);
  std::int32_t ranks[kTileRows];
  rank(edges, values, tile.n_rows, ranks);
  for (int r = 0; r < tile.n_rows; ++r) counts[ranks[r]] += tile.weights[r];
}

}  // namespace

const HistogramKernels& compiled(For<HistogramKernels, kIsa>) {
  static constexpr HistogramKernels table{rank, count};
  return table;
}

}  // namespace priorshift
