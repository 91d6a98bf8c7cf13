#pragma once

#include <complex>
#include <concepts>

#include <weft/kernels/lane_vector.hpp>
#include <weft/kernels/simd.hpp>

namespace weft::detail::inline WEFT_ISA {

/// A batch of complex numbers, with their parts apart. In memory the parts alternate.
template <std::floating_point T>
struct ComplexBatch {
  using value_type = std::complex<T>;

  ComplexBatch() = default;
  [[gnu::always_inline]] ComplexBatch(Batch<T> real, Batch<T> imaginary)
      : re(real), im(imaginary) {}
  [[gnu::always_inline]] explicit ComplexBatch(std::complex<T> value)
      : re(value.real()), im(value.imag()) {}
  // GCC makes a trivial copy through the stack in narrower moves, which stall the loads after them.
  // NOLINTBEGIN(modernize-use-equals-default)
  [[gnu::always_inline]] ComplexBatch(const ComplexBatch& z) : re(z.re.data), im(z.im.data) {}
  [[gnu::always_inline]] ComplexBatch& operator=(ComplexBatch z) {
    re.data = z.re.data;
    im.data = z.im.data;
    return *this;
  }
  // NOLINTEND(modernize-use-equals-default)

  /// From two batches as they lie in memory.
  [[gnu::always_inline]] static ComplexBatch from_pairs(Batch<T> low, Batch<T> high) {
    return {pick_lanes<part_lane<0>>(lanes_of(low), lanes_of(high)),
            pick_lanes<part_lane<1>>(lanes_of(low), lanes_of(high))};
  }
  template <Index Half>
  [[gnu::always_inline]] Batch<T> pairs() const {
    return interleave_lanes<Half>(lanes_of(re), lanes_of(im));
  }

  [[gnu::always_inline]] friend ComplexBatch operator+(ComplexBatch a, ComplexBatch b) {
    return {a.re + b.re, a.im + b.im};
  }
  [[gnu::always_inline]] friend ComplexBatch operator-(ComplexBatch a, ComplexBatch b) {
    return {a.re - b.re, a.im - b.im};
  }
  [[gnu::always_inline]] friend ComplexBatch operator-(ComplexBatch a) {
    return {-lanes_of(a.re), -lanes_of(a.im)};
  }
  /// Each product is rounded, so that the bits are the same on every instruction set.
  [[gnu::always_inline]] friend ComplexBatch operator*(ComplexBatch a, ComplexBatch b) {
    return {rounded(a.re * b.re) - rounded(a.im * b.im),
            rounded(a.re * b.im) + rounded(a.im * b.re)};
  }
  [[gnu::always_inline]] friend BatchMask<T> operator==(ComplexBatch a, ComplexBatch b) {
    return (a.re == b.re) & (a.im == b.im);
  }

  Batch<T> re;
  Batch<T> im;

 private:
  template <Index Part>
  static constexpr Index part_lane(Index lane) {
    return 2 * lane + Part;
  }
  [[gnu::always_inline]] static LaneVector<T> lanes_of(Batch<T> batch) { return batch.data; }
};

template <class V>
concept AnyComplexBatch =
    std::same_as<V, ComplexBatch<float>> || std::same_as<V, ComplexBatch<double>>;

template <class V>
concept InexactBatch = FloatBatch<V> || AnyComplexBatch<V>;

template <class T>
[[gnu::always_inline]] inline ComplexBatch<T> rounded(ComplexBatch<T> z) {
  return {rounded(z.re), rounded(z.im)};
}

template <InexactBatch V, class Mask>
[[gnu::always_inline]] inline V blend(Mask condition, V a, V b) {
  if constexpr (FloatBatch<V>) {
    return xsimd::select(condition, a, b);
  } else {
    return {xsimd::select(condition, a.re, b.re), xsimd::select(condition, a.im, b.im)};
  }
}

template <class T>
[[gnu::always_inline]] inline ComplexBatch<T> load_complex(const std::complex<T>* from) {
  const T* const parts = reinterpret_cast<const T*>(from);
  return ComplexBatch<T>::from_pairs(load(parts), load(parts + lanes<T>));
}

/// As load_first.
template <class T>
[[gnu::always_inline]] inline ComplexBatch<T> load_complex(const std::complex<T>* from,
                                                           Index count) {
  const T* const parts = reinterpret_cast<const T*>(from);
  if (2 * count <= lanes<T>)
    return ComplexBatch<T>::from_pairs(load_first(parts, 2 * count), Batch<T>(0));
  return ComplexBatch<T>::from_pairs(load(parts),
                                     load_first(parts + lanes<T>, 2 * count - lanes<T>));
}

template <class T>
[[gnu::always_inline]] inline void store_complex(std::complex<T>* to, ComplexBatch<T> z) {
  T* const parts = reinterpret_cast<T*>(to);
  store(parts, z.template pairs<0>());
  store(parts + lanes<T>, z.template pairs<1>());
}

/// As store_first.
template <class T>
[[gnu::always_inline]] inline void store_complex(std::complex<T>* to, ComplexBatch<T> z,
                                                 Index count) {
  T* const parts = reinterpret_cast<T*>(to);
  if (2 * count <= lanes<T>) return store_first(parts, z.template pairs<0>(), 2 * count);
  store(parts, z.template pairs<0>());
  store_first(parts + lanes<T>, z.template pairs<1>(), 2 * count - lanes<T>);
}

}  // namespace weft::detail::inline WEFT_ISA
