#include "kernels/histogram.hpp"

#include "simd/vector.hpp"

namespace priorshift {
namespace {

// Up to this many edges, comparing whole vectors with each one beats scattered additions.
constexpr int kFewEdges = kLanes <= 4 ? 8 : 16;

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

// reached[k] is the weight of rank k or more. All of them add in the same order, so an empty bin
// comes out as exactly zero.
template <int kEdges>
void weigh_by_comparing(const double* edges, const double* values, Tile tile, double* counts) {
  Doubles reached[kEdges + 2] = {};
  for (int r = 0; r < tile.n_rows; r += kLanes) {
    const Doubles x = load(values + r), weight = load(tile.weights + r);
    reached[0] += weight;
    PRIORSHIFT_UNROLL
    for (int k = 0; k < kEdges; ++k) reached[k + 1] += x >= edges[k] ? weight : Doubles{};
  }
  PRIORSHIFT_UNROLL
  for (int k = 0; k <= kEdges; ++k) counts[k] += sum_of(reached[k] - reached[k + 1]);
}

// A tile's counts fit in a byte each, so one integer holds those of eight edges, and one horizontal
// sum serves them all.
template <int kEdges>
void count_by_comparing(const double* edges, const double* values, int n_rows, double* counts) {
  static_assert(kTileRows < 256);
  using Counters = Vec<std::uint64_t>;
  Counters reached[kEdges + 1] = {};
  const auto add = [&](Doubles x) PRIORSHIFT_LAMBDA {
    PRIORSHIFT_UNROLL
    for (int k = 0; k < kEdges; ++k) {
      // AVX-512 adds under a mask; elsewhere a true comparison is -1, so subtracting it counts.
      reached[k] = kIsa == Isa::avx512 ? (x >= edges[k] ? reached[k] + 1 : reached[k])
                                       : reached[k] - bit_cast<Counters>(x >= edges[k]);
    }
  };
  int r = 0;
  for (; r + kLanes <= n_rows; r += kLanes) add(load(values + r));
  if (r < n_rows)
    add(lane_numbers() < double(n_rows - r) ? load(values + r) : splat(-__builtin_inf()));

  int previous = n_rows;
  PRIORSHIFT_UNROLL
  for (int first = 0; first < kEdges; first += 8) {
    const int end = min(first + 8, kEdges);
    Counters packed{};
    PRIORSHIFT_UNROLL
    for (int k = first; k < end; ++k) packed |= reached[k] << 8 * (k - first);
    std::uint64_t totals = sum_of(packed);
    PRIORSHIFT_UNROLL
    for (int k = first; k < end; ++k, totals >>= 8) {
      counts[k] += previous - int(totals & 0xff);
      previous = totals & 0xff;
    }
  }
  counts[kEdges] += previous;
}

// Finds the instance for this many edges, so that their loops unroll into registers.
template <int kEdges>
void compare(const Edges& edges, const double* values, const Tile& tile, double* counts) {
  if constexpr (kEdges > 0) {
    if (edges.n_edges < kEdges) return compare<kEdges - 1>(edges, values, tile, counts);
  }
  if (tile.weighted) return weigh_by_comparing<kEdges>(edges.values, values, tile, counts);
  count_by_comparing<kEdges>(edges.values, values, tile.n_rows, counts);
}

void count(const Edges& edges, const Tile& tile, int column, double* counts) {
  const double* values = tile.column(column);
  if (edges.n_edges <= kFewEdges) return compare<kFewEdges>(edges, values, tile, counts);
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
