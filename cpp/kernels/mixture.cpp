#include "kernels/mixture.hpp"

#include "simd/math.hpp"

namespace priorshift {
namespace {

// Rows go kVectors vectors at a time, so that as many independent sums hide the adder's latency.
constexpr int kVectors = kLanes == 4 ? 8 : 4;
constexpr int kStride = kVectors * kLanes;
static_assert(kPanelStride % kStride == 0 && kTileRows % kPanelStride == 0);

PRIORSHIFT_INLINE int whole_strides(int n_rows) {
  return (n_rows + kStride - 1) / kStride * kStride;
}

// Float32 panels come from main memory, in an order that the hardware does not foresee. So while a
// kernel computes on one, it asks for the next, a few cache lines at a time.
template <class T>
class NextPanel {
 public:
  explicit NextPanel(Panel<const T> panel)
      : at_(panel.values + panel.n_classes * kTileRows), end_(at_ + panel.n_classes * kTileRows) {}

  PRIORSHIFT_INLINE void prefetch(int n_lines) {
    if constexpr (sizeof(T) == sizeof(float)) {
      for (; n_lines > 0 && at_ < end_; --n_lines, at_ += 64 / sizeof(T))
        __builtin_prefetch(at_, 0, 2);
    }
  }

 private:
  const T *at_, *end_;
};

template <class T>
PRIORSHIFT_INLINE void mix(Panel<const T> panel, const double* p, double* u, NextPanel<T>& next) {
  for (int r = 0; r < panel.n_rows; r += kStride) {
    Doubles sums[kVectors] = {};
    const T* column = panel.values + r;
    for (int j = 0; j < panel.n_classes; ++j, column += kTileRows) {
      next.prefetch(1);
      PRIORSHIFT_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[v] += p[j] * load_widened(column + v * kLanes);
    }
    PRIORSHIFT_UNROLL
    for (int v = 0; v < kVectors; ++v) store(u + r + v * kLanes, sums[v]);
  }
}

template <int kCols, class T>
PRIORSHIFT_INLINE void project_columns(const T* columns, int n_rows, const double* r, double* sums,
                                       NextPanel<T>& next) {
  Doubles totals[kCols] = {};
  for (int i = 0; i < n_rows; i += kLanes) {
    const Doubles factor = load(r + i);
    next.prefetch(1);
    PRIORSHIFT_UNROLL
    for (int c = 0; c < kCols; ++c) totals[c] += factor * load_widened(columns + c * kTileRows + i);
  }
  PRIORSHIFT_UNROLL
  for (int c = 0; c < kCols; ++c) sums[c] += sum_of(totals[c]);
}

template <class T>
PRIORSHIFT_INLINE void add_projection(Panel<const T> panel, const double* r, double* sums,
                                      NextPanel<T>& next) {
  int j = 0;
  const auto column = [&] { return panel.values + std::size_t(j) * kTileRows; };
  for (; j + 8 <= panel.n_classes; j += 8)
    project_columns<8>(column(), panel.n_rows, r, sums + j, next);
  for (; j + 2 <= panel.n_classes; j += 2)
    project_columns<2>(column(), panel.n_rows, r, sums + j, next);
  if (j < panel.n_classes) project_columns<1>(column(), panel.n_rows, r, sums + j, next);
}

// Adds B'B to the lower triangle of `gram`, where B is the active columns of A, each row times its
// factor. Products are taken in precision P, in a register tile of 3 x 3 dot products.
template <class P, class T>
PRIORSHIFT_INLINE void add_scaled_gram(Panel<const T> panel, const double* factors,
                                       ActiveClasses active, double* gram, NextPanel<T>& next) {
  constexpr int kSide = 3, kWidth = kLanesOf<P>;
  // Raising the tiniest entries keeps float32 products from turning subnormal.
  constexpr bool kRounds = sizeof(P) < sizeof(double);
  const int n = active.count, n_rows = (panel.n_rows + kWidth - 1) / kWidth * kWidth;
  P* const scaled = static_cast<P*>(active.scratch);
  for (int a = 0; a < n + kSide - 1; ++a) {
    const T* column = panel.values + std::size_t(active.classes[min(a, n - 1)]) * kTileRows;
    for (int r = 0; r < n_rows; r += kLanes) {
      const Doubles entry = load(factors + r) * load_widened(column + r);
      store_narrowed(scaled + a * kTileRows + r, kRounds ? max(entry, splat(1e-15)) : entry);
    }
  }
  for (int a = 0; a < n; a += kSide) {
    for (int b = 0; b <= a; b += kSide) {
      next.prefetch(4);
      Vec<P> sums[kSide][kSide] = {};
      for (int r = 0; r < n_rows; r += kWidth) {
        PRIORSHIFT_UNROLL
        for (int i = 0; i < kSide; ++i) {
          PRIORSHIFT_UNROLL
          for (int k = 0; k < kSide; ++k) {
            sums[i][k] +=
                load(scaled + (a + i) * kTileRows + r) * load(scaled + (b + k) * kTileRows + r);
          }
        }
      }
      PRIORSHIFT_UNROLL
      for (int i = 0; i < kSide; ++i) {
        if (a + i >= n) break;
        const Quad<double> row = __builtin_convertvector(
            sums_of(sums[i][0], sums[i][1], sums[i][2], Vec<P>{}), Quad<double>);
        double* to = gram + (a + i) * n + b;
        if (b < a) {  // The fourth lane is zero, and falls on an entry of the same row.
          store(to, load_as<Quad<double>>(to) + row);
        } else {
          for (int k = 0; k <= i; ++k) to[k] += row[k];
        }
      }
    }
  }
}

void mix_table(Panel<const double> panel, const double* p, double* u) {
  NextPanel next(panel);
  mix(panel, p, u, next);
}

void project_table(Panel<const double> panel, const double* r, double* sums) {
  NextPanel next(panel);
  add_projection(panel, r, sums, next);
}

void add_gram(Panel<const double> panel, const double* c, ActiveClasses active, double* gram) {
  alignas(64) double factors[kTileRows];
  for (int r = 0; r < panel.n_rows; r += kLanes) store(factors + r, sqrt(load(c + r)));
  NextPanel next(panel);
  add_scaled_gram<double>(panel, factors, active, gram, next);
}

template <class T>
void pack(const Tile& likelihoods, T* panel) {
  const int n_rows = likelihoods.n_rows, end = whole_strides(n_rows);
  for (int j = 0; j < likelihoods.n_cols; ++j, panel += kTileRows) {
    const double* column = likelihoods.column(j);
    int r = 0;
    for (; r < n_rows; r += kLanes) {
      store_narrowed(panel + r, max(load(column + r), splat(kLeastLikelihood)));
    }
    for (; r < end; r += kLanes) store_narrowed(panel + r, splat(1.0));
  }
}

// Adds the sums of r * A[., j] and of r2 * A[., j]^2, for kCols columns.
template <int kCols, class T>
PRIORSHIFT_INLINE void add_two_moments(const T* columns, int n_rows, const double* r,
                                       const double* r2, double* sums, double* squares,
                                       NextPanel<T>& next) {
  Doubles firsts[kCols] = {}, seconds[kCols] = {};
  for (int i = 0; i < n_rows; i += kLanes) {
    next.prefetch(1);
    PRIORSHIFT_UNROLL
    for (int c = 0; c < kCols; ++c) {
      const Doubles x = load_widened(columns + c * kTileRows + i);
      firsts[c] += load(r + i) * x;
      seconds[c] += load(r2 + i) * (x * x);
    }
  }
  PRIORSHIFT_UNROLL
  for (int c = 0; c < kCols; ++c) {
    sums[c] += sum_of(firsts[c]);
    squares[c] += sum_of(seconds[c]);
  }
}

template <bool kSquares, class T>
void add_ratios(Panel<const T> panel, const double* weights, const double* p, double* sums) {
  alignas(64) double u[kTileRows], u2[kTileRows];
  NextPanel next(panel);
  mix(panel, p, u, next);
  Doubles log_likelihood{};
  for (int r = 0; r < panel.n_rows; r += kLanes) {
    const Doubles mixture = load(u + r), weight = load(weights + r), inverse = 1.0 / mixture;
    log_likelihood += weight * log(mixture);
    store(u + r, weight * inverse);
    if constexpr (kSquares) store(u2 + r, weight * inverse * inverse);
  }
  const int n = panel.n_classes;
  sums[n] += sum_of(log_likelihood);
  if constexpr (!kSquares) return add_projection(panel, u, sums, next);

  int j = 0;
  const auto column = [&] { return panel.values + std::size_t(j) * kTileRows; };
  double* squares = sums + n + 1;
  for (; j + 5 <= n; j += 5)
    add_two_moments<5>(column(), panel.n_rows, u, u2, sums + j, squares + j, next);
  for (; j < n; ++j) add_two_moments<1>(column(), panel.n_rows, u, u2, sums + j, squares + j, next);
}

template <class P, class T>
void add_information(Panel<const T> panel, const double* weights, const double* p,
                     ActiveClasses active, double* information) {
  alignas(64) double factors[kTileRows];
  NextPanel next(panel);
  mix(panel, p, factors, next);
  for (int r = 0; r < whole_strides(panel.n_rows); r += kLanes) {
    store(factors + r, sqrt(load(weights + r)) / load(factors + r));
  }
  add_scaled_gram<P>(panel, factors, active, information, next);
}

template <class T>
void pack_poles(const Tile& likelihoods, T* poles) {
  const double *first = likelihoods.column(0), *second = likelihoods.column(1);
  for (int r = 0, n_rows = likelihoods.n_rows; r < n_rows; r += kLanes) {
    const Doubles l0 = load(first + r), l1 = load(second + r);
    // Equal likelihoods put the pole at infinity, where the item rightly adds nothing.
    store_narrowed(poles + r, max(min(l0, l1), splat(kLeastLikelihood)) / (l1 - l0));
  }
}

template <class T>
void add_pole_sums(const T* poles, const double* weights, int n_rows, double a, double* sums) {
  Doubles first{}, second{};
  for (int r = 0; r < n_rows; r += kLanes) {
    const Doubles outside = load_widened(poles + r);
    const Doubles inverse = 1.0 / (outside + (outside > 0.0 ? splat(a) : splat(a - 1)));
    const Doubles weighted = load(weights + r) * inverse;
    first += weighted;
    second += weighted * inverse;
  }
  sums[0] += sum_of(first);
  sums[1] += sum_of(second);
}

template <class T>
constexpr LikelihoodKernels<T> kLikelihoodKernels{pack<T>,
                                                  add_ratios<false, T>,
                                                  add_ratios<true, T>,
                                                  add_information<double, T>,
                                                  add_information<float, T>,
                                                  pack_poles<T>,
                                                  add_pole_sums<T>};

}  // namespace

const MixtureKernels& compiled(For<MixtureKernels, kIsa>) {
  static constexpr MixtureKernels table{mix_table, project_table, add_gram,
                                        kLikelihoodKernels<float>, kLikelihoodKernels<double>};
  return table;
}

}  // namespace priorshift
