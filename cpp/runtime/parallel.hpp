// Fork-safe threads, and sums whose result does not depend on how many there are.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <vector>

namespace priorshift {

// Costs are rough nanoseconds on one core. They only decide how work is cut into tasks.
// A task is long against starting a thread (about 40 us), and short against a user's patience.
constexpr double kTaskCost = 200e3;

struct Context {
  int n_threads = 1;
  // Runs on the calling thread between tasks, and may throw to cancel the work.
  std::function<void()> poll;
};

// Runs task(0) to task(n_tasks - 1). Threads are started and joined here, so none outlives the
// call and a forked child inherits no pool. If tasks throw, the lowest one's exception is rethrown.
void parallel_for(std::size_t n_tasks, const Context& context,
                  const std::function<void(std::size_t)>& task);

inline std::size_t ceil_div(std::size_t a, std::size_t b) { return (a + b - 1) / b; }

// How many pieces of work of this cost make up a task.
inline std::size_t per_task(double cost) {
  return static_cast<std::size_t>(std::max(1.0, kTaskCost / std::max(cost, 1.0)));
}

// Calls work(first, last) on consecutive ranges that cover 0..n_pieces.
template <class Work>
void parallel_ranges(std::size_t n_pieces, double piece_cost, const Context& context, Work work) {
  const std::size_t size = per_task(piece_cost);
  if (n_pieces <= size) return work(std::size_t{0}, n_pieces);
  parallel_for(ceil_div(n_pieces, size), context,
               [&](std::size_t task) { work(task * size, std::min(n_pieces, (task + 1) * size)); });
}

struct AddTo {
  void operator()(double* total, const double* part, std::size_t width) const {
    for (std::size_t i = 0; i < width; ++i) total[i] += part[i];
  }
};

// Overwrites total[0..width) with the sum over all pieces; add(first, last, sums) adds a range of
// them to `sums`. The ranges depend only on the cost, and are merged in order, so rounding is the
// same at any thread count.
template <class Add, class Merge = AddTo>
void parallel_sum(std::size_t n_pieces, double piece_cost, const Context& context, double* total,
                  std::size_t width, Add add, Merge merge = {}) {
  std::fill_n(total, width, 0.0);
  const std::size_t size = per_task(piece_cost), n_ranges = ceil_div(n_pieces, size);
  if (n_ranges <= 1) return add(std::size_t{0}, n_pieces, total);

  // Ranges go in waves, which bounds the memory for their partial sums. The gap between two
  // partial sums keeps threads off each other's cache lines.
  constexpr std::size_t kRangesPerThread = 32, kGap = 16;
  const std::size_t wave = std::min(n_ranges, kRangesPerThread * context.n_threads);
  const std::size_t stride = width + kGap;
  std::vector<double> parts(wave * stride);
  for (std::size_t done = 0; done < n_ranges; done += wave) {
    const std::size_t count = std::min(wave, n_ranges - done);
    parallel_for(count, context, [&](std::size_t i) {
      const std::size_t first = (done + i) * size;
      std::fill_n(&parts[i * stride], width, 0.0);
      add(first, std::min(n_pieces, first + size), &parts[i * stride]);
    });
    for (std::size_t i = 0; i < count; ++i) merge(total, &parts[i * stride], width);
  }
}

}  // namespace priorshift
