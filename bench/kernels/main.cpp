// Prints each kernel's throughput on each instruction set, against this machine's own ceilings.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <thread>

#include "simd/isa.hpp"
#include "workloads.hpp"

namespace priorshift {
namespace {

double best_seconds(const Prepared& prepared, int n_threads, int repeats = 7) {
  double best = 1e9;
  while (repeats-- > 0) {
    const auto start = std::chrono::steady_clock::now();
    prepared.run(Context{n_threads, {}});
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    best = std::min(best, elapsed.count());
  }
  return best;
}

double rate(const Prepared& prepared) { return prepared.work / best_seconds(prepared, 1); }

double peak_megabytes() {
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
#if defined(__APPLE__)
  return usage.ru_maxrss / 1e6;
#else
  return usage.ru_maxrss / 1e3;
#endif
}

void report(const Workload& workload, const char* isa, int n_threads) {
  const bool by_memory = workload.bound == Bound::memory;
  const double ceiling = rate(by_memory ? memory_ceiling() : arithmetic_ceiling());
  double seconds, threaded, achieved;
  {
    const Prepared prepared = workload.prepare(1);
    seconds = best_seconds(prepared, 1);
    threaded = best_seconds(prepared, n_threads);
    achieved = prepared.work / seconds;
  }
  const Prepared tenfold = workload.prepare(10);
  const double before = peak_megabytes(), tenfold_seconds = best_seconds(tenfold, 1, 2);
  std::printf("| %-24s | %-8s | %5.1f of %5.1f %-7s | %6.0f%% | %6.2fx | %9.1fx | %9.1f MB |\n",
              workload.name, isa, achieved / 1e9, ceiling / 1e9, by_memory ? "GB/s" : "GFLOP/s",
              100 * achieved / ceiling, seconds / threaded, tenfold_seconds / seconds,
              peak_megabytes() - before);
}

}  // namespace
}  // namespace priorshift

int main() {
  using namespace priorshift;
  const int n_threads = std::max(1u, std::thread::hardware_concurrency());
  std::printf(
      "Threads: the speed-up on %d. Last two: time, and extra memory, at ten times the size.\n\n",
      n_threads);
  std::printf("| Kernel | Set | One thread | Ceiling | Threads | 10x: time | 10x: memory |\n");
  std::printf("|---|---|---|---|---|---|---|\n");
  const char* names[] = {"baseline", "avx2", "avx512"};
  for (const Workload& workload : workloads()) {
    for (int isa = 0; isa <= int(best_isa()); ++isa) {
      // A process of its own gives each row a peak memory of its own.
      std::fflush(stdout);
      if (fork() == 0) {
        use_isa(Isa(isa));
        report(workload, names[isa], n_threads);
        return 0;
      }
      int status;
      if (wait(&status) < 0 || status != 0) return 1;
    }
  }
}
