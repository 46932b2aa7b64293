#include "kernels/kde.hpp"

#include "simd/math.hpp"

namespace priorshift {
namespace {

// The register tile: kQueries rows against kVectors vectors of a leaf's points.
template <class T>
struct Block {
  static constexpr int kVectors = kLeafPoints / kLanesOf<T> < 4 ? kLeafPoints / kLanesOf<T> : 4;
  static constexpr int kQueries = (kIsa == Isa::avx512 ? 16 : 8) / kVectors;
  static constexpr int kPoints = kVectors * kLanesOf<T>;

  Vec<T> squared[kQueries][kVectors] = {};

  // Differences, not the expanded square: that would cancel at small bandwidths.
  PRIORSHIFT_INLINE Block(const T* queries, const int* rows, const T* points, int n_dims) {
    for (int d = 0; d < n_dims; ++d, queries += kTileRows, points += kLeafPoints) {
      PRIORSHIFT_UNROLL
      for (int q = 0; q < kQueries; ++q) {
        const Vec<T> x = splat(queries[rows[q]]);
        PRIORSHIFT_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const Vec<T> difference = x - load(points + v * kLanesOf<T>);
          squared[q][v] += difference * difference;
        }
      }
    }
  }
};

// The rows to hold against one leaf.
struct RowList {
  int rows[kTileRows + 8];
  int count = 0;

  static RowList all(int n_rows) {
    RowList list;
    for (; list.count < n_rows; ++list.count) list.rows[list.count] = list.count;
    return list;
  }
};

// Calls visit(row, first_point, squared) with the squared distances from each listed row to each
// run of Block::kPoints points of a leaf.
template <class T, class Visit>
PRIORSHIFT_INLINE void visit_leaf(const Cloud<T>& cloud, int leaf, const T* queries, RowList& list,
                                  Visit visit) {
  using B = Block<T>;
  const T* points = cloud.points + std::size_t(leaf) * cloud.n_dims * kLeafPoints;
  for (int q = 0; q < B::kQueries; ++q) list.rows[list.count + q] = 0;
  for (int first = 0; first < kLeafPoints; first += B::kPoints) {
    for (int i = 0; i < list.count; i += B::kQueries) {
      const B block(queries, list.rows + i, points + first, cloud.n_dims);
      PRIORSHIFT_UNROLL
      for (int q = 0; q < B::kQueries; ++q) {
        if (i + q < list.count) visit(list.rows[i + q], first, block.squared[q]);
      }
    }
  }
}

template <class V, int kCount>
PRIORSHIFT_INLINE auto least(const V (&vectors)[kCount]) {
  V lowest = vectors[0];
  PRIORSHIFT_UNROLL
  for (int v = 1; v < kCount; ++v) lowest = min(lowest, vectors[v]);
  return min_of(lowest);
}

// Copies the tile's rows to the cloud's coordinates, and frees the tile for the results.
template <class T>
void place_queries(const Cloud<T>& cloud, const Tile& tile, T* queries) {
  for (int d = 0; d < cloud.n_dims; ++d) {
    T* placed = queries + std::size_t(d) * kTileRows;
    int r = 0;
    for (; r < tile.n_rows; r += kLanes) {
      store_narrowed(placed + r, (load(tile.column(d) + r) - cloud.center[d]) * cloud.scale);
    }
    for (; r < kTileRows; r += kLanes) store_narrowed(placed + r, Doubles{});
  }
}

// Overwrites gaps[r] with the squared distance from row r to the leaf's box.
template <class T>
void gaps_to_box(const Cloud<T>& cloud, int leaf, const T* queries, int n_rows, T* gaps) {
  constexpr int kVectors = 6;
  const T* box = cloud.boxes + std::size_t(leaf) * cloud.n_dims * 2;
  for (int r = 0; r < n_rows; r += kVectors * kLanesOf<T>) {
    Vec<T> sums[kVectors] = {};
    for (int d = 0; d < cloud.n_dims; ++d) {
      const Vec<T> low = splat(box[2 * d]), high = splat(box[2 * d + 1]);
      PRIORSHIFT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Vec<T> x = load(queries + std::size_t(d) * kTileRows + r + v * kLanesOf<T>);
        const Vec<T> gap = x - min(max(x, low), high);
        sums[v] += gap * gap;
      }
    }
    PRIORSHIFT_UNROLL
    for (int v = 0; v < kVectors; ++v) store(gaps + r + v * kLanesOf<T>, sums[v]);
  }
}

// Fills `gaps` for every leaf, and overwrites nearest[r] with the squared distance from row r to
// the nearest point of the leaf whose box is nearest.
template <class T>
void guess_nearest(const Cloud<T>& cloud, const T* queries, int n_rows, T* gaps, T* nearest) {
  alignas(64) T best_leaf[kTileRows] = {};
  for (int r = 0; r < kTileRows; ++r) nearest[r] = __builtin_inf();
  for (int leaf = 0; leaf < cloud.n_leaves; ++leaf, gaps += kTileRows) {
    gaps_to_box(cloud, leaf, queries, n_rows, gaps);
    for (int r = 0; r < n_rows; r += kLanesOf<T>) {
      const Vec<T> gap = load(gaps + r), best = load(nearest + r);
      store(best_leaf + r, gap < best ? splat(T(leaf)) : load(best_leaf + r));
      store(nearest + r, min(gap, best));
    }
  }
  RowList one;
  one.count = 1;
  for (int r = 0; r < n_rows; ++r) {
    one.rows[0] = r;
    nearest[r] = __builtin_inf();
    visit_leaf(cloud, int(best_leaf[r]), queries, one, [&](int, int, const auto& squared) {
      nearest[r] = min(nearest[r], least(squared));
    });
  }
}

// Repeats each column's last row to the end of its vector, as a tile promises.
void pad_rows(const Tile& tile, int n_cols) {
  for (int c = 0; c < n_cols; ++c) {
    for (int r = tile.n_rows; r % kLanes; ++r) tile.column(c)[r] = tile.column(c)[r - 1];
  }
}

template <class T>
void log_densities(const Cloud<T>& cloud, double reach, const Tile& tile, T* scratch) {
  const int n_rows = tile.n_rows;
  T* queries = scratch;
  T* gaps = scratch + std::size_t(cloud.n_dims) * kTileRows;
  place_queries(cloud, tile, queries);

  // Kernels are summed relative to the nearest point so far, so the largest is 1 at any bandwidth.
  alignas(64) T nearest[kTileRows];
  guess_nearest(cloud, queries, n_rows, gaps, nearest);

  for (int group = 0; group < cloud.n_groups; ++group) {
    alignas(64) double sums[kTileRows] = {};
    for (int leaf = cloud.first_leaf[group]; leaf < cloud.first_leaf[group + 1]; ++leaf) {
      const T* gap = gaps + std::size_t(leaf) * kTileRows;
      RowList within_reach;
      int count = 0;
      for (int r = 0; r < n_rows; ++r) {
        within_reach.rows[count] = r;
        count += gap[r] - nearest[r] <= T(reach);
      }
      within_reach.count = count;
      visit_leaf(cloud, leaf, queries, within_reach, [&](int r, int, const auto& squared) {
        const T closest = least(squared);
        if (__builtin_expect(closest < nearest[r], 0)) {
          sums[r] *= exp2(splat(double(closest) - nearest[r]))[0];
          nearest[r] = closest;
        }
        Vec<T> sum = exp2(nearest[r] - squared[0]);
        PRIORSHIFT_UNROLL
        for (int v = 1; v < Block<T>::kVectors; ++v) sum += exp2(nearest[r] - squared[v]);
        sums[r] += sum_of(sum);
      });
    }
    const double share = 1.0 / cloud.sizes[group];
    for (int r = 0; r < n_rows; r += kLanes) {
      const Doubles mean = max(load(sums + r) * share, splat(1e-300));
      store(tile.column(group) + r, log(mean) - kLn2 * load_widened(nearest + r));
    }
  }
  pad_rows(tile, cloud.n_groups);
}

template <class T>
void add_kernel_sums(const Cloud<T>& cloud, const T* gains, const Tile& tile, T* scratch,
                     double* sums) {
  place_queries(cloud, tile, scratch);
  T weights[kTileRows];
  for (int r = 0; r < tile.n_rows; ++r) weights[r] = T(tile.weights[r]);

  // A row's weight is at most 1, so this leaves room for a whole tile's sum.
  const Vec<T> ceiling = splat(Ieee<T>::kExponentLimit);
  RowList rows = RowList::all(tile.n_rows);
  for (int leaf = 0; leaf < cloud.n_leaves; ++leaf, gains += kLeafPoints, sums += kLeafPoints) {
    alignas(64) T partial[kLeafPoints] = {};
    visit_leaf(cloud, leaf, scratch, rows, [&](int r, int first, const auto& squared) {
      PRIORSHIFT_UNROLL
      for (int v = 0; v < Block<T>::kVectors; ++v) {
        const int at = first + v * kLanesOf<T>;
        const Vec<T> kernel = exp2(min(load(gains + at) - squared[v], ceiling));
        store(partial + at, load(partial + at) + weights[r] * kernel);
      }
    });
    for (int i = 0; i < kLeafPoints; ++i) sums[i] += partial[i];
  }
}

template <class T>
void mean_distances(const Cloud<T>& cloud, const Tile& tile, T* scratch) {
  place_queries(cloud, tile, scratch);
  RowList rows = RowList::all(tile.n_rows);
  const T filling = T(kFarAway * kFarAway / 4);
  for (int group = 0; group < cloud.n_groups; ++group) {
    double sums[kTileRows] = {};
    for (int leaf = cloud.first_leaf[group]; leaf < cloud.first_leaf[group + 1]; ++leaf) {
      visit_leaf(cloud, leaf, scratch, rows, [&](int r, int, const auto& squared) {
        Vec<T> sum{};
        PRIORSHIFT_UNROLL
        for (const Vec<T>& square : squared) sum += square < filling ? sqrt(square) : Vec<T>{};
        sums[r] += sum_of(sum);
      });
    }
    const double share = 1 / (cloud.sizes[group] * cloud.scale);
    for (int r = 0; r < tile.n_rows; ++r) tile.column(group)[r] = sums[r] * share;
  }
  pad_rows(tile, cloud.n_groups);
}

template <class T>
constexpr CloudKernels<T> kCloudKernels{log_densities<T>, add_kernel_sums<T>, mean_distances<T>};

}  // namespace

const KdeKernels& compiled(For<KdeKernels, kIsa>) {
  static constexpr KdeKernels table{kCloudKernels<float>, kCloudKernels<double>};
  return table;
}

}  // namespace priorshift
