#pragma once

#include <concepts>
#include <string_view>
#include <utility>

#include <weft/onnx/export/spellings/indexing.hpp>
#include <weft/onnx/export/standard.hpp>
#include <weft/onnx/operations.hpp>

// The custom operators that the library itself applies.
namespace weft::detail::inline WEFT_ABI::onnx::saving {

/// One output of such an operator, as an operation of its own.
template <class Custom>
struct OutputOf {
  static constexpr std::string_view name = Custom::name;
  static constexpr bool updates_first = std::same_as<Custom, ScatterReduce>;

  Custom custom;
  Index output;
};

inline Array spell(const OutputOf<CheckRange>& op, const Application& a) {
  const TypeInfo& range = info(op.custom.type);
  return refusing(a[0], (a[0] < range.lowest()) | (a[0] > range.highest()));
}

inline Array spell(const OutputOf<ScatterReduce>& op, const Application& a) {
  using enum ScatterReduce::Reduction;
  const ScatterReduce::Reduction how = op.custom.reduction;
  const char* const reduction = how == product ? "mul" : how == largest ? "max" : "min";
  return scattered(a[0], expand_dims(a[1], -1), a[2], 0, reduction);
}

/// An entry of a stack is known by its row, and `below` links each to the one under it, or to a
/// spare one after the last.
inline Array spell(const OutputOf<graph::StackPointers>& op, const Application& a) {
  const Index spare = a[0].size();
  const auto step = [&](const Arrays& carried, const Arrays& now) {
    const Array& below = carried[0];
    const Array& top = carried[1];
    const Array& action = now[0];
    const Array& own_row = now[1];
    const Array under = take(below, top, 0);
    const Array reduces = action == transition::reduce;
    const Array left = where(reduces, under, spare);
    const Array right = where(action == transition::shift, spare, top);
    const Array read = op.output == 0 ? left : right;
    const Array is_bad =
        (action < transition::shift) | (action > transition::skip) | (reduces & (under == spare));
    return std::pair{Arrays{put(below, own_row, where(reduces, take(below, under, 0), top)),
                            where(action == transition::skip, top, own_row)},
                     Arrays{refusing(where(read == spare, own_row, read), is_bad)}};
  };
  const Arrays empty_stacks{full({spare + 1}, spare, a.dtype), full({a.shape[1]}, spare, a.dtype)};
  return scan(step, empty_stacks, {a[0], with_shape(counting(spare), a.shape)}).second[0];
}

}  // namespace weft::detail::inline WEFT_ABI::onnx::saving
