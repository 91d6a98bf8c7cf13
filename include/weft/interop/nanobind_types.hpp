#pragma once

#include <cstdint>

#include <nanobind/ndarray.h>
#include <nanobind/stl/complex.h>

#include <weft/core/half.hpp>

/// The element types that nanobind does not know by itself.
template <int ExponentBits>
struct nanobind::detail::dtype_traits<weft::HalfFloat<ExponentBits>> {
  static constexpr bool is_ieee = ExponentBits == weft::float16::exponent_bits;
  static constexpr dlpack::dtype value{
      static_cast<std::uint8_t>(is_ieee ? dlpack::dtype_code::Float : dlpack::dtype_code::Bfloat),
      16, 1};
  static constexpr auto name = const_name<is_ieee>("float16", "bfloat16");
};
