#pragma once

#include <concepts>
#include <string_view>

#include <weft/weft.hpp>

// Which frequency each term of a transform has.
namespace weft {
namespace detail::inline WEFT_ISA::fourier {

/// Those of the first `count` terms, which from `first_negative` on lie below zero.
template <class T>
Tensor<T, 1> frequencies(std::string_view operation, Index n, double spacing, Index count,
                         Index first_negative) {
  if (n < 1) fail(operation, ": ", n, " is no length for a transform");
  const double step = 1 / (static_cast<double>(n) * spacing);
  return generate<T, 1>({count}, [=](Index k) {
    return static_cast<T>(static_cast<double>(k < first_negative ? k : k - n) * step);
  });
}

template <class X>
auto rolled_by_half(std::string_view operation, const X& x, const Dims& axes, Index direction) {
  checked_axes(operation, axes, x.shape());
  auto rolled = settled(x);
  if constexpr (!Typed<X> || rank_of<X> > 0) {
    for (const Index axis : axes)
      rolled = settled(roll(rolled, direction * (extent_of(operation, x, axis) / 2), axis));
  }
  return rolled;
}

}  // namespace detail::inline WEFT_ISA::fourier

namespace fft::inline WEFT_ABI {

/// In cycles per unit, for `n` samples that lie `spacing` apart.
template <std::floating_point T = double>
Tensor<T, 1> fftfreq(Index n, double spacing = 1) {
  return detail::fourier::frequencies<T>("fftfreq", n, spacing, n, n - n / 2);
}

template <std::floating_point T = double>
Tensor<T, 1> rfftfreq(Index n, double spacing = 1) {
  return detail::fourier::frequencies<T>("rfftfreq", n, spacing, n / 2 + 1, n);
}

/// Moves the frequency zero to the middle of the given axes, or of all.
template <Operand X>
auto fftshift(const X& x, const Dims& axes) {
  return detail::fourier::rolled_by_half("fftshift", x, axes, 1);
}
template <Operand X, detail::Integer Axis>
auto fftshift(const X& x, Axis axis) {
  return fftshift(x, Dims{detail::to_index(axis)});
}
template <Operand X>
auto fftshift(const X& x) {
  return fftshift(x, detail::first_axes(Dims(x.shape()).size()));
}

template <Operand X>
auto ifftshift(const X& x, const Dims& axes) {
  return detail::fourier::rolled_by_half("ifftshift", x, axes, -1);
}
template <Operand X, detail::Integer Axis>
auto ifftshift(const X& x, Axis axis) {
  return ifftshift(x, Dims{detail::to_index(axis)});
}
template <Operand X>
auto ifftshift(const X& x) {
  return ifftshift(x, detail::first_axes(Dims(x.shape()).size()));
}

}  // namespace fft::inline WEFT_ABI
}  // namespace weft
