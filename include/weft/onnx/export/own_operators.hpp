#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <weft/onnx/export/fields.hpp>

namespace weft::detail::inline WEFT_ABI::onnx::saving {

/// An operation that is saved as itself, with its spelling beside it for other runtimes. Each must
/// be read for ever, so there are only public functions here, and of those only the ones whose
/// spelling would lose the gradient or be many times slower.
struct OwnOperator {
  /// The types of the first operand for which it is written; others have a standard operator.
  enum class For : unsigned char { all, floats, integers, float64, all_but_float32 };
  using Restored = std::function<Array(const Arrays& operands)>;

  bool serves(DType dtype) const {
    if (types == For::floats || types == For::integers)
      return is_floating(dtype) == (types == For::floats);
    if (types == For::float64) return dtype == DType::float64;
    return types == For::all || dtype != DType::float32;
  }

  std::string_view name;
  For types;
  const void* type;
  std::size_t operands;
  std::string (*attribute_names)();
  AttributeList (*write)(const graph::Operator& op, const Application& a);
  Restored (*read)(const Attributes& attributes);
};

/// Applies an operation that was read from a file. Most check their own operands.
template <class Op, std::size_t... Is>
Array restored(const Op& op, const Arrays& x, std::index_sequence<Is...> /*operands*/) {
  return make(op, x[Is]...);
}

inline Array restored(const ops::AsStrided& op, const Arrays& x, std::index_sequence<0> /*one*/) {
  return as_strided_on(x[0], {op.target, op.strides, op.offset.value_or(0)});
}

/// The library works a part out from subscripts, and so the operation trusts it.
template <bool Adds>
Array restored(const ops::UpdatePart<Adds>& op, const Arrays& x,
               std::index_sequence<0, 1> /*two*/) {
  ops::AsStrided{op.part.shape, op.part.strides, op.part.offset}.within(x[0].size(), 0);
  if (!Adds && overlaps_itself(op.part)) fail("the part that it sets overlaps itself");
  return make(op, x[0], x[1]);
}

template <class Op, std::size_t Arity = 1>
constexpr OwnOperator own(std::string_view name, OwnOperator::For types = OwnOperator::For::all) {
  const auto attribute_names = [] {
    Op op{};
    std::string names;
    const auto note = [&](const char* field, const auto& /*value*/) { names += join(field, " "); };
    fields(note, op);
    return names;
  };
  const auto write = [](const graph::Operator& given, const Application& a) {
    Op op = made_explicit(given.as<Op>(), a);
    FieldWriter writer;
    fields(writer, op);
    return writer.list;
  };
  const auto read = [](const Attributes& attributes) -> OwnOperator::Restored {
    Op op{};
    const FieldReader reader{attributes};
    fields(reader, op);
    return [op](const Arrays& x) { return restored(op, x, std::make_index_sequence<Arity>{}); };
  };
  return {name, types, &type_key<Op>, Arity, attribute_names, write, read};
}

/// Version 1 of the domain. The names are part of the format.
inline std::span<const OwnOperator> own_operators() {
  using For = OwnOperator::For;
  static constexpr std::array table{
      own<ops::Expm1>("expm1"),
      own<ops::Log1p>("log1p"),
      own<ops::Erf>("erf", For::float64),
      own<ops::FloorDivide, 2>("floor_divide"),
      own<ops::Mod, 2>("mod"),
      own<ops::Pow, 2>("pow", For::integers),
      own<ops::StopGradient>("stop_gradient", For::floats),
      own<ops::UpdateRows<false>, 3>("put"),
      own<ops::UpdateRows<true>, 3>("scatter_add"),
      own<ops::AsStrided>("as_strided"),
      own<ops::UpdatePart<false>, 2>("set_slice"),
      own<ops::UpdatePart<true>, 2>("add_to_slice"),
      own<ops::Im2col>("im2col"),
      own<ops::Conv2d, 2>("conv2d", For::all_but_float32),
  };
  return table;
}

/// Functions that define one operator for different operands are told apart by what follows this.
inline constexpr std::string_view variant_mark = "__";

}  // namespace weft::detail::inline WEFT_ABI::onnx::saving
