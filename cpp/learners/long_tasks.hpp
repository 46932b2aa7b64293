// Parallel tasks that each outlast a user's patience, and so must be stoppable from inside.
#pragma once

#include <atomic>
#include <chrono>
#include <future>

#include "runtime/parallel.hpp"

namespace priorshift {

// Tasks call it often. It throws once the work has been cancelled.
class Checkpoint {
 public:
  void operator()() const {
    if (cancelled_.load(std::memory_order_relaxed)) throw Cancelled{};
  }
  void cancel() { cancelled_ = true; }

 private:
  struct Cancelled {};
  std::atomic<bool> cancelled_{false};
};

// Told how many tasks have finished, on the calling thread, about ten times a second.
using Report = std::function<void(std::size_t)>;

// Runs task(index, checkpoint) for each index. The calling thread takes no task: it stays free to
// poll and to report, either of which may throw to cancel the work.
template <class Task>
void run_long_tasks(std::size_t n_tasks, const Context& context, const Report& report, Task task) {
  Checkpoint checkpoint;
  std::atomic<std::size_t> n_done{0};
  // If the system has no thread to give, the work is deferred, and get() does it.
  auto work = std::async(std::launch::async | std::launch::deferred, [&] {
    parallel_for(n_tasks, Context{context.n_threads, {}}, [&](std::size_t index) {
      checkpoint();
      task(index, checkpoint);
      ++n_done;
    });
  });
  try {
    while (work.wait_for(std::chrono::milliseconds(100)) == std::future_status::timeout) {
      if (context.poll) context.poll();
      if (report) report(n_done);
    }
  } catch (...) {
    checkpoint.cancel();
    work.wait();
    throw;
  }
  work.get();
}

}  // namespace priorshift
