#include "runtime/parallel.hpp"

#include <atomic>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

namespace priorshift {

void parallel_for(std::size_t n_tasks, const Context& context,
                  const std::function<void(std::size_t)>& task) {
  std::atomic<std::size_t> next{0};
  std::mutex failure_mutex;
  std::exception_ptr failure;
  std::size_t failed_task = n_tasks;

  // Tasks are claimed in order and always finish, so every task below a failed one has run.
  const auto work = [&](bool polls) {
    for (std::size_t index; (index = next.fetch_add(1)) < n_tasks;) {
      try {
        task(index);
        if (polls) context.poll();
      } catch (...) {
        next.store(n_tasks);
        const std::lock_guard<std::mutex> lock(failure_mutex);
        if (index < failed_task) {
          failed_task = index;
          failure = std::current_exception();
        }
      }
    }
  };

  const std::size_t n_threads = std::min<std::size_t>(context.n_threads, n_tasks);
  std::vector<std::thread> helpers;
  helpers.reserve(n_threads);
  try {
    while (helpers.size() + 1 < n_threads) helpers.emplace_back(work, false);
  } catch (const std::system_error&) {
    // The system has no more threads to give: those that started do all the work.
  }
  work(static_cast<bool>(context.poll));
  for (std::thread& helper : helpers) helper.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace priorshift
