// A float32 or float64 matrix, read in place whatever its layout.
#pragma once

#include "common.cuh"

// CuPy compiles with -ftz=true, under which a cast turns subnormal float32 values into zero. A
// confident softmax gives such scores, and thresholds and bins must rank them as the CPU does.
__device__ inline double widen(float x) {
#ifdef __CUDA_ARCH__
  double wide;
  asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(x));
  return wide;
#else
  return x;
#endif
}
__device__ inline double widen(double x) { return x; }

// A position is a row or, given indices, the place in them that names one. Strides count values.
struct Rows {
  void* data;
  const int64* indices;
  int64 n_positions;
  int64 n_cols;
  int64 row_stride;
  int64 col_stride;
  int64 is_float32;

  __device__ int64 offset(int64 position, int64 column) const {
    return (indices ? indices[position] : position) * row_stride + column * col_stride;
  }

  template <class T>
  __device__ T* address(int64 position, int64 column) const {
    return static_cast<T*>(data) + offset(position, column);
  }

  __device__ double get(int64 position, int64 column) const {
    return is_float32 ? widen(*address<float>(position, column))
                      : *address<double>(position, column);
  }

  __device__ void set(int64 position, int64 column, double value) const {
    if (is_float32) {
      *address<float>(position, column) = float(value);
    } else {
      *address<double>(position, column) = value;
    }
  }
};

// Keeps the lowest position that any thread refuses.
__device__ inline void refuse(int64* first_invalid, int64 position) {
  atomicMin(first_invalid, position);
}
