#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include <weft/onnx/export/fields.hpp>
#include <weft/onnx/export/restoring.hpp>

namespace weft::detail::inline WEFT_ISA::onnx::saving {

/// An operation that is saved as itself, with its spelling beside it for other runtimes. Reading
/// the spelling back would cost speed, accuracy, a check or the gradient.
struct OwnOperator {
  /// The types of the first operand for which it is; for others the spelling is as good.
  enum class For : unsigned char { all, floats, integers, float64, all_but_float32 };

  bool serves(DType dtype) const {
    if (types == For::floats || types == For::integers)
      return (category(dtype) == 2) == (types == For::floats);
    if (types == For::float64) return dtype == DType::float64;
    return types == For::all || dtype != DType::float32;
  }

  std::string_view name;
  For types;
  const void* type;
  std::size_t operands;
  AttributeList (*attributes_of)(const graph::Operator* op);  // Of a blank one, for null.
  Array (*restore)(const Attributes& attributes, const Arrays& operands);
};

template <class Op>
Op blank() {
  if constexpr (std::derived_from<Op, ops::Reduce>) return reduction<Op>(none);
  if constexpr (std::same_as<Op, ops::PickLabels>) return {{-1}};
  return {};
}

template <class Op, std::size_t Operands = 1>
constexpr OwnOperator own(std::string_view name, OwnOperator::For types = OwnOperator::For::all) {
  const auto attributes_of = [](const graph::Operator* given) {
    Op op = given != nullptr ? given->as<Op>() : blank<Op>();
    FieldWriter writer;
    fields(writer, op);
    return writer.list;
  };
  const auto restore = [](const Attributes& attributes, const Arrays& operands) {
    Op op = blank<Op>();
    const FieldReader reader{attributes};
    fields(reader, op);
    return restored(op, operands, std::make_index_sequence<Operands>{});
  };
  return {name, types, &type_key<Op>, Operands, attributes_of, restore};
}

/// The names are part of the format, and stay even if an operation is renamed.
inline std::span<const OwnOperator> own_operators() {
  using For = OwnOperator::For;
  static constexpr std::array table{
      own<ops::Expm1>("expm1"),
      own<ops::Log1p>("log1p"),
      own<ops::Erf>("erf", For::float64),
      own<ops::Gelu>("gelu", For::float64),
      own<ops::FloorDivide, 2>("floor_divide"),
      own<ops::Mod, 2>("mod"),
      own<ops::Pow, 2>("pow", For::integers),
      own<ops::LeftShift, 2>("left_shift"),
      own<ops::RightShift, 2>("right_shift"),
      own<ops::IsClose, 2>("isclose"),
      own<ops::Cast<std::uint8_t>>("cast_uint8", For::floats),
      own<ops::Cast<std::int32_t>>("cast_int32", For::floats),
      own<ops::Cast<std::int64_t>>("cast_int64", For::floats),
      own<ops::StopGradient>("stop_gradient", For::floats),

      own<ops::Sum>("sum", For::integers),
      own<ops::Prod>("prod", For::integers),
      own<ops::Max>("max", For::floats),
      own<ops::Min>("min", For::floats),
      own<ops::FiniteMax>("finite_max"),
      own<ops::ArgMax>("argmax", For::floats),
      own<ops::ArgMin>("argmin", For::floats),
      own<ops::Sort>("sort"),
      own<ops::ArgSort>("argsort"),
      own<ops::ArgTopK>("arg_top_k"),
      own<ops::LayerNorm, 3>("layer_norm", For::float64),

      own<ops::OneHot<float>>("one_hot"),
      own<ops::PickLabels, 2>("pick_labels"),
      own<ops::UpdateRows<false>, 3>("put"),
      own<ops::UpdateRows<true>, 3>("scatter_add"),
      own<ops::IsLastUse>("is_last_use"),
      own<ops::AddAlongAxis<ops::TakeAlongAxis>, 2>("add_along_axis"),
      own<ops::AsStrided>("as_strided"),
      own<ops::ReadPart>("read_slice"),
      own<ops::UpdatePart<false>, 2>("set_slice"),
      own<ops::UpdatePart<true>, 2>("add_to_slice"),

      own<ops::Im2col>("im2col"),
      own<ops::Col2im<ops::Im2col>>("im2col_gradient"),
      own<ops::Conv2d, 2>("conv2d", For::all_but_float32),
      own<ops::ConvGradient<ops::Conv2d, 0>, 2>("conv2d_input_gradient"),
      own<ops::ConvGradient<ops::Conv2d, 1>, 2>("conv2d_filter_gradient"),
      own<ops::Pool<false>>("max_pool"),
      own<ops::MaxPoolRoute<true>, 2>("max_pool_gradient"),
      own<ops::MaxPoolRoute<false>, 2>("max_pool_pick"),
      own<ops::Pool<true>>("average_pool", For::float64),
      own<ops::AveragePoolGradient<ops::Pool<true>>>("average_pool_gradient"),

      own<OutputOf<graph::StackPointers>>("stack_pointers"),
      own<OutputOf<CheckRange>>("check_range"),
  };
  return table;
}

/// Functions that define one operator for different operands are told apart by what follows this.
inline constexpr std::string_view variant_mark = "__";

}  // namespace weft::detail::inline WEFT_ISA::onnx::saving
