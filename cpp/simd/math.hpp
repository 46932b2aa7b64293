// Vector exp and log, accurate to a few units in the last place.
#pragma once

#include "simd/vector.hpp"

namespace priorshift {
namespace {

constexpr double kLn2 = 0.693147180559945309417;
constexpr double kLog2E = 1.442695040888963407360;

template <class T>
struct Ieee;

template <>
struct Ieee<double> {
  using Bits = std::uint64_t;
  static constexpr int kMantissaBits = 52;
  static constexpr double kExponentLimit = 1000;
  static constexpr int kExpDegree = 12;
};

template <>
struct Ieee<float> {
  using Bits = std::uint32_t;
  static constexpr int kMantissaBits = 23;
  static constexpr float kExponentLimit = 120;
  static constexpr int kExpDegree = 6;
};

// The sum of every kStep-th term of the Taylor series of 2^r from kTerm on, divided by r^kTerm.
// `power` is r^kStep.
template <class T, int kStep, int kTerm>
PRIORSHIFT_INLINE Vec<T> exp2_terms(Vec<T> power) {
  constexpr T kCoefficient = [] {
    double coefficient = 1;
    for (int k = 1; k <= kTerm; ++k) coefficient *= kLn2 / k;
    return static_cast<T>(coefficient);
  }();
  if constexpr (kTerm + kStep > Ieee<T>::kExpDegree) {
    return splat(kCoefficient);
  } else {
    return kCoefficient + power * exp2_terms<T, kStep, kTerm + kStep>(power);
  }
}

// Float64's series is so long that its even and odd terms are best summed side by side.
template <class T>
PRIORSHIFT_INLINE Vec<T> exp2_series(Vec<T> r) {
  if constexpr (sizeof(T) == sizeof(float)) return exp2_terms<T, 1, 0>(r);
  return exp2_terms<T, 2, 0>(r * r) + r * exp2_terms<T, 2, 1>(r * r);
}

// 2^x for x <= kExponentLimit. Below -kExponentLimit it stays at that tiny value, because
// subnormal numbers are a hundred times slower on some CPUs.
template <class V>
PRIORSHIFT_INLINE V exp2(V x) {
  using T = decltype(+x[0]);
  using Bits = Vec<typename Ieee<T>::Bits>;
  // Adding this rounds x to an integer, and leaves that integer in the low mantissa bits.
  constexpr T kRounder = T(3) * T(std::uint64_t{1} << (Ieee<T>::kMantissaBits - 1));

  x = max(x, splat(-Ieee<T>::kExponentLimit));
  const V rounded = x + kRounder;
  const V fraction = exp2_series<T>(x - (rounded - kRounder));
  const Bits exponent = bit_cast<Bits>(rounded) << Ieee<T>::kMantissaBits;
  return bit_cast<V>(bit_cast<Bits>(fraction) + exponent);
}

PRIORSHIFT_INLINE Doubles exp(Doubles x) { return exp2(x * kLog2E); }

// The natural logarithm of positive, normal numbers.
PRIORSHIFT_INLINE Doubles log(Doubles x) {
  using Bits = Vec<std::uint64_t>;
  constexpr std::uint64_t kOne = 0x3ff0000000000000, kRootHalf = 0x3fe6a09e667f3bcd;
  constexpr std::uint64_t kTwoTo52 = 0x4330000000000000, kMantissa = 0x000fffffffffffff;

  // Split x into m * 2^e, with m between the roots of 1/2 and 2.
  const Bits shifted = bit_cast<Bits>(x) + (kOne - kRootHalf);
  const Doubles e = bit_cast<Doubles>((shifted >> 52) | kTwoTo52) - (0x1p52 + 1023);
  const Doubles m = bit_cast<Doubles>((shifted & kMantissa) + kRootHalf);

  // log(m) = 2 atanh(s) = 2 (s + s^3/3 + s^5/5 + ...), where |s| < 0.172.
  const Doubles s = (m - 1.0) / (m + 1.0), s2 = s * s, s4 = s2 * s2;
  Doubles even = splat(2.0 / 17), odd = splat(2.0 / 19);
  PRIORSHIFT_UNROLL
  for (int power = 13; power >= 1; power -= 4) {
    even = even * s4 + 2.0 / power;
    odd = odd * s4 + 2.0 / (power + 2);
  }
  return s * (even + s2 * odd) + e * kLn2;
}

}  // namespace
}  // namespace priorshift
