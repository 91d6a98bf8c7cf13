#pragma once

#include <weft/ops/convolution.hpp>
#include <weft/ops/products.hpp>
#include <weft/ops/views.hpp>
#include <weft/rules/rule.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::convolutions {

inline constexpr auto images = placeholder<0>;
inline constexpr auto patches = placeholder<1>;
inline constexpr auto rows = placeholder<2>;
inline constexpr auto product = placeholder<3>;
inline constexpr auto filters = placeholder<4, 2>;

inline constexpr auto patch_rows = named(
    rows, patterns::applied<ops::Reshape>(named(patches, patterns::applied<ops::Im2col>(images))));

/// Types prove the structure but not that each row of the reshape is one whole patch.
template <class M>
bool rows_are_patches(const M& match) {
  const Dims shape = match[patches].shape();
  const Dims reshaped = match[rows].shape();
  return shape.product() > 0 && !reshaped.empty() && reshaped.back() == shape.part(3, 6).product();
}

template <class M>
auto as_convolution(const M& match) {
  const auto shape = match[patches].shape();
  auto bank = reshape(match[filters], {shape[3], shape[4], shape[5], match[filters].shape()[1]});
  return reshape(conv2d(match[images], std::move(bank), op_of<ops::Im2col>(match[patches]).options),
                 match[product].shape());
}

using Winograd =
    Fusion<struct WinogradTag, decltype(patterns::applied<ops::Conv2d>(images, placeholder<1>))>;

}  // namespace detail::inline WEFT_ABI::convolutions

namespace rules::inline WEFT_ABI {

/// dot(reshape(im2col(x)), w) is a convolution, which needs no patch matrix. Whatever is done to
/// the product afterwards, a reshape or a bias, is left to the other rules.
inline constexpr auto convolution = [] {
  using namespace detail::convolutions;
  return rule(
      "convolution",
      named(product,
            detail::patterns::either(dot(patch_rows, filters), matmul(patch_rows, filters))),
      [](const auto& match) { return rows_are_patches(match); },
      [](const auto& match) { return as_convolution(match); });
}();

/// A 3 x 3 convolution, and the gradient of its images, take Winograd's form where that is faster.
/// It rounds more, so rules::exact leaves it out.
inline constexpr detail::convolutions::Winograd winograd{detail::winograd_rule};

}  // namespace rules::inline WEFT_ABI
}  // namespace weft
