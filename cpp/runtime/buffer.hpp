// Uninitialised, cache-line-aligned working memory.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace priorshift {

template <class T>
class Buffer {
 public:
  // Makes room for `count` values. What the buffer held may be lost.
  T* reserve(std::size_t count) {
    if (count > capacity_) {
      memory_.reset();
      capacity_ = 0;
      memory_.reset(static_cast<T*>(allocate(count * sizeof(T))));
      capacity_ = count;
    }
    return data();
  }

  T* data() const { return memory_.get(); }

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  static void* allocate(std::size_t bytes) {
    constexpr std::size_t kCacheLine = 64, kHugePage = std::size_t{2} << 20;
    const bool huge = bytes >= kHugePage;
    void* memory = nullptr;
    if (posix_memalign(&memory, huge ? kHugePage : kCacheLine, bytes) != 0) throw std::bad_alloc();
#if defined(MADV_HUGEPAGE)
    // Faulting in 4 KiB pages takes longer than the kernel that fills them.
    if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memory;
  }

  std::unique_ptr<T, Free> memory_;
  std::size_t capacity_ = 0;
};

}  // namespace priorshift
