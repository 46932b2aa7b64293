#include "kernels/soft_histogram.hpp"

#include "simd/math.hpp"

namespace priorshift {
namespace {

// How many of the edges a window holds. With all, every lane visits the same bins.
enum class Span { one, some, all };

template <class T>
using Cells = typename VectorOf<std::int32_t, kLanesOf<T>>::type;

// sigmoid(u) and sigmoid(-u), each to full relative precision.
template <class T>
struct Sides {
  Vec<T> above, below;
};

template <class T>
PRIORSHIFT_INLINE Sides<T> sigmoid(Vec<T> u) {
  // Smaller tails are zero, since products of them would be subnormal, and slow.
  constexpr T kNegligible = Ieee<T>::kExponentLimit / 3;
  const Vec<T> bits = max(u, -u) * T(kLog2E);
  // exp2 swallows a NaN; the product with zero brings it back.
  const Vec<T> odds = bits > kNegligible ? Vec<T>{} : exp2(-bits) + bits * T(0);
  const Vec<T> large = T(1) / (T(1) + odds), small = odds * large;
  return {u > T(0) ? large : small, u > T(0) ? small : large};
}

// Calls visit(cells, mass, slope) for each bin that a vector of values reaches. `cells` is where
// each lane's bin starts in a table, and `slope` is the derivative of the mass, over gamma.
template <Span kSpan, class T, class Visit>
PRIORSHIFT_INLINE void for_each_bin(const SoftEdges<T>& e, Vec<T> x, Visit visit) {
  const int window = kSpan == Span::one ? 1 : e.window;
  Cells<T> cells{};
  if constexpr (kSpan != Span::all) {
    const Vec<T> position = (x - e.origin.coarse - e.origin.fine) * e.bins_per_unit;
    const Vec<T> first = max(position + (T(1) - T(window) / 2), Vec<T>{});
    cells = __builtin_convertvector(min(first, splat(T(e.n_bins + 1 - window))), Cells<T>);
  }
  Vec<T> edge = __builtin_convertvector(cells, Vec<T>);
  cells *= kPanelColumns;

  // As a product, s(a) - s(b) does not cancel when a small gamma puts both near one half.
  const auto visit_between = [&](Sides<T> a, Sides<T> b) __attribute__((always_inline)) {
    const Vec<T> mass = a.above * b.below * e.capacity;
    visit(cells, mass, mass * (a.below - b.above));
  };
  Sides<T> previous{splat(T(1)), Vec<T>{}};
  for (int k = 0; k < window; ++k, edge += T(1), cells += kPanelColumns) {
    const Vec<T> coarse = e.origin.coarse + edge * e.width.coarse;
    const Vec<T> fine = e.origin.fine + edge * e.width.fine;
    const Sides<T> next = sigmoid<T>((x - coarse - fine) * e.gamma);
    visit_between(previous, next);
    previous = next;
  }
  visit_between(previous, {Vec<T>{}, splat(T(1))});
}

// Calls work(row, column, values, count) on each vector of a panel; `count` lanes are real.
template <class T, class Work>
PRIORSHIFT_INLINE void for_each_vector(Panel panel, const T* x, Work work) {
  constexpr int kCount = kLanesOf<T>;
  constexpr std::size_t kRowsAhead = 4;  // Hardware does not foresee the jump to the next row.
  for (std::size_t r = 0; r < panel.n_rows; ++r, x += panel.stride) {
    const T* ahead = r + kRowsAhead < panel.n_rows ? x + kRowsAhead * panel.stride : x;
    int c = 0;
    for (; c + kCount <= panel.n_columns; c += kCount) {
      __builtin_prefetch(ahead + c);
      work(r, c, load(x + c), kCount);
    }
    if (const int count = panel.n_columns - c) {
      Vec<T> values{};
      PRIORSHIFT_UNROLL
      for (int i = 0; i < kCount; ++i) values[i] = x[c + min(i, count - 1)];
      work(r, c, values, count);
    }
  }
}

template <Span kSpan, class T>
void forward_over(SoftEdges<T> edges, Panel panel, const T* x, const double* weights,
                  double* sums) {
  const auto add = [&](std::size_t r, int c, Vec<T> values, int) __attribute__((always_inline)) {
    const double weight = weights ? weights[r] : 1;
    for_each_bin<kSpan>(edges, values,
                        [&](Cells<T> cells, Vec<T> mass, Vec<T>) __attribute__((always_inline)) {
                          T masses[kLanesOf<T>];
                          store(masses, mass);
                          PRIORSHIFT_UNROLL
                          for (int lane = 0; lane < kLanesOf<T>; lane += kLanes) {
                            const Doubles share = load_widened(masses + lane) * weight;
                            double* column = sums + c + lane;
                            if constexpr (kSpan == Span::all) {
                              store(column + cells[0], load(column + cells[0]) + share);
                            } else {
                              PRIORSHIFT_UNROLL
                              for (int i = 0; i < kLanes; ++i)
                                column[cells[lane + i] + i] += share[i];
                            }
                          }
                        });
  };
  for_each_vector(panel, x, add);
}

template <Span kSpan, class T>
void backward_over(SoftEdges<T> edges, Panel panel, const T* x, const T* upstream, T* dx) {
  const auto differentiate = [&](std::size_t r, int c, Vec<T> values,
                                 int count) __attribute__((always_inline)) {
    Vec<T> total{};
    for_each_bin<kSpan>(edges, values,
                        [&](Cells<T> cells, Vec<T>, Vec<T> slope) __attribute__((always_inline)) {
                          Vec<T> factor{};
                          if constexpr (kSpan == Span::all) {
                            factor = load(upstream + c + cells[0]);
                          } else {
                            PRIORSHIFT_UNROLL
                            for (int i = 0; i < kLanesOf<T>; ++i)
                              factor[i] = upstream[c + cells[i] + i];
                          }
                          total += factor * slope;
                        });
    total *= edges.gamma;
    T* out = dx + r * panel.stride + c;
    if (count == kLanesOf<T>) return store(out, total);
    for (int i = 0; i < count; ++i) out[i] = total[i];
  };
  for_each_vector(panel, x, differentiate);
}

template <class T>
void forward(const SoftEdges<T>& e, Panel panel, const T* x, const double* weights, double* sums) {
  if (e.window == 1) return forward_over<Span::one>(e, panel, x, weights, sums);
  if (e.window <= e.n_bins) return forward_over<Span::some>(e, panel, x, weights, sums);
  forward_over<Span::all>(e, panel, x, weights, sums);
}

template <class T>
void backward(const SoftEdges<T>& e, Panel panel, const T* x, const T* upstream, T* dx) {
  if (e.window == 1) return backward_over<Span::one>(e, panel, x, upstream, dx);
  if (e.window <= e.n_bins) return backward_over<Span::some>(e, panel, x, upstream, dx);
  backward_over<Span::all>(e, panel, x, upstream, dx);
}

template <class T>
constexpr SoftHistogramKernels<T> kTable{forward<T>, backward<T>};

}  // namespace

const SoftHistogramKernels<float>& compiled(For<SoftHistogramKernels<float>, kIsa>) {
  return kTable<float>;
}

const SoftHistogramKernels<double>& compiled(For<SoftHistogramKernels<double>, kIsa>) {
  return kTable<double>;
}

}  // namespace priorshift
