#pragma once

#include <concepts>
#include <cstddef>

#include <weft/ops/markers.hpp>
#include <weft/weft.hpp>

// The operations that weft::precompiled holds for every element type. One that is missing here
// works all the same; it is compiled in each file that uses it.
namespace weft::detail::inline WEFT_ABI::graph {

template <class Op, std::size_t Operands>
struct Signature {};

template <class... Signatures>
struct SignatureList {
  static constexpr std::size_t size = sizeof...(Signatures);

  /// The position of S, or `size`.
  template <class S>
  static constexpr std::size_t find() {
    std::size_t position = 0;
    static_cast<void>(((std::same_as<S, Signatures> || (++position, false)) || ...));
    return position;
  }
};

template <class... A, class... B>
constexpr SignatureList<A..., B...> operator+(SignatureList<A...> /*a*/,
                                              SignatureList<B...> /*b*/) {
  return {};
}

template <std::size_t Operands, class... Ops>
inline constexpr SignatureList<Signature<Ops, Operands>...> taking{};

inline constexpr auto saved_maps =
    taking<1, ops::Negative, ops::Square, ops::Abs, ops::Sign, ops::Floor, ops::Ceil, ops::Round,
           ops::Relu, ops::Exp, ops::Expm1, ops::Log, ops::LogOfSum, ops::Log1p, ops::Sqrt,
           ops::Rsqrt, ops::Sin, ops::Cos, ops::Tanh, ops::Sigmoid, ops::SigmoidSlope, ops::Erf,
           ops::Gelu, ops::IsNan, ops::IsFinite, ops::Invert, ops::Copy> +
    taking<2, ops::Add, ops::Subtract, ops::Multiply, ops::Divide, ops::FloorDivide, ops::Mod,
           ops::Pow, ops::Maximum, ops::Minimum, ops::Equal, ops::NotEqual, ops::Less,
           ops::LessEqual, ops::Greater, ops::GreaterEqual, ops::IsClose, ops::BitwiseAnd,
           ops::BitwiseOr, ops::BitwiseXor, ops::LeftShift, ops::RightShift> +
    taking<1, ops::Tan, ops::Asin, ops::Acos, ops::Atan, ops::Sinh, ops::Cosh, ops::Asinh,
           ops::Acosh, ops::Atanh, ops::Log2, ops::Log10, ops::Trunc, ops::IsInf> +
    taking<2, ops::Atan2, ops::Hypot, ops::LogAddExp, ops::CopySign> +
    taking<3, ops::Where, ops::Fma>;

/// A saved graph has no operators for these.
inline constexpr auto unsaved_maps =
    taking<1, ops::Real, ops::Imag, ops::Conj> + taking<2, ops::FromParts, ops::NextAfter>;

inline constexpr auto built_in_maps = saved_maps + unsaved_maps;

inline constexpr auto built_in_kernels =
    taking<1, ops::Sum, ops::Prod, ops::Mean, ops::Variance, ops::Deviation, ops::EuclideanNorm,
           ops::Max, ops::Min, ops::FiniteMax, ops::ArgMax, ops::ArgMin, ops::Any, ops::All,
           ops::CumSum, ops::Sort, ops::ArgSort, ops::ArgTopK> +
    taking<1, ops::IsLastUse, ops::ReadPart, ops::OneHot<float>, ops::Triangle<true>,
           ops::Triangle<false>> +
    taking<2, ops::Take, ops::TakeAlongAxis, ops::PickLabels, ops::AddAlongAxis<ops::TakeAlongAxis>,
           ops::AddAlongAxis<ops::PickLabels>, ops::UpdatePart<true>, ops::UpdatePart<false>,
           ops::Pad> +
    taking<3, ops::UpdateRows<true>, ops::UpdateRows<false>> +
    taking<1, ops::Softmax<true>, ops::Softmax<false>, ops::Im2col, ops::Col2im<ops::Im2col>,
           ops::Pool<true>, ops::Pool<false>, ops::AveragePoolGradient<ops::Pool<true>>> +
    taking<2, ops::Dot, ops::Matmul, ops::Conv2d, ops::ConvGradient<ops::Conv2d, 0>,
           ops::ConvGradient<ops::Conv2d, 1>, ops::MaxPoolRoute<true>, ops::MaxPoolRoute<false>> +
    taking<3, ops::LayerNorm> + taking<1, ops::CumProd, ops::Partition, ops::NanMax, ops::NanMin> +
    taking<2, ops::Quantiles, ops::SearchSorted, ops::CountBetween, ops::Correlate,
           ops::UnlessAllNan>;

}  // namespace weft::detail::inline WEFT_ABI::graph
