// Vector exp and log, accurate to a few units in the last place.
#pragma once

#include "simd/vector.hpp"

namespace priorshift {
namespace {

constexpr double kLn2 = 0.693147180559945309417;
constexpr double kLog2E = 1.442695040888963407360;

// The polynomials below interpolate their functions at Chebyshev nodes. They begin with the
// constant.
template <class T>
struct Ieee;

template <>
struct Ieee<double> {
  using Bits = std::uint64_t;
  static constexpr int kMantissaBits = 52;
  static constexpr double kExponentLimit = 1000;
  // 2^r for |r| <= 1/2, within 6e-16.
  static constexpr double kExp2[] = {1.0,
                                     0.6931471805599462,
                                     0.24022650695910075,
                                     0.05550410866465167,
                                     0.009618129107618665,
                                     0.0013333558200794592,
                                     0.00015403530424776529,
                                     1.5252672924850737e-05,
                                     1.3215451633221434e-06,
                                     1.0205905413765595e-07,
                                     7.070977866508138e-09};
  // 2 atanh(s) / s as a function of s^2, for |s| < 0.172, within 2e-16.
  static constexpr double kAtanh[] = {2.0000000000000004, 0.6666666666655292,  0.40000000061741614,
                                      0.2857141602110767, 0.22223434547517906, 0.18121934431215214,
                                      0.16837659970680488};
};

template <>
struct Ieee<float> {
  using Bits = std::uint32_t;
  static constexpr int kMantissaBits = 23;
  static constexpr float kExponentLimit = 120;
  // Within 2e-7.
  static constexpr float kExp2[] = {1.0f,         0.69314718f,   0.24022349f,
                                    0.055503810f, 0.0096663685f, 0.0013381303f};
};

template <class T, int kCount>
PRIORSHIFT_INLINE Vec<T> polynomial(const T (&coefficients)[kCount], Vec<T> x) {
  // A long one sums its even and odd terms side by side, which halves the wait.
  constexpr int kStep = kCount > 6 ? 2 : 1;
  const Vec<T> power = kStep == 2 ? x * x : x;
  Vec<T> sums[kStep] = {};
  PRIORSHIFT_UNROLL
  for (int k = kCount - 1; k >= 0; --k) {
    Vec<T>& sum = sums[k % kStep];
    sum = k + kStep >= kCount ? splat(coefficients[k]) : sum * power + coefficients[k];
  }
  return kStep == 2 ? sums[kStep - 1] * x + sums[0] : sums[0];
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
  const V fraction = polynomial(Ieee<T>::kExp2, x - (rounded - kRounder));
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

  const Doubles s = (m - 1.0) / (m + 1.0);  // log(m) = 2 atanh(s)
  return s * polynomial(Ieee<double>::kAtanh, s * s) + e * kLn2;
}

}  // namespace
}  // namespace priorshift
