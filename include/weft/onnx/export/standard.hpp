#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <weft/onnx/attributes.hpp>

// Saving rewrites a graph until it holds only the operators of the file. These are nodes like any
// other, so an operation is spelled as an expression over Arrays: of `standard` operators, or of
// simpler operations that are spelled in turn. Such a graph is written, and never evaluated.
namespace weft::detail::inline WEFT_ABI::onnx::saving {

using AttributeList = decltype(Attributes::all);

/// What an operator of weft's own domain means to other runtimes.
struct Definition {
  Arrays parameters;
  Array result;
};

class FileOperator final : public graph::Operator {
 public:
  FileOperator(std::string_view op, AttributeList given, std::optional<Definition> meaning = {})
      : Operator(Kind::heavy, op, &type_key<FileOperator>),
        list(std::move(given)),
        definition(std::move(meaning)) {}

  AttributeList list;
  std::optional<Definition> definition;  // Absent for a standard operator.
};

inline Array apply_operator(std::shared_ptr<const graph::Operator> op, const Arrays& inputs,
                            DType dtype, const Dims& shape) {
  return graph::Handle::array(
      graph::make_node(std::move(op), graph::nodes_of(inputs), dtype, shape));
}

/// An operator of the standard domain. Of TopK's outputs this is the second, the positions.
inline Array standard(std::string_view op, const Arrays& inputs, DType dtype, const Dims& shape,
                      AttributeList attributes = {}) {
  return apply_operator(std::make_shared<const FileOperator>(op, std::move(attributes)), inputs,
                        dtype, shape);
}

/// One application of an operation: its operands, and what its result is.
struct Application {
  const Array& operator[](std::size_t k) const { return operands[k]; }
  bool takes(DType type) const { return operands[0].dtype() == type; }
  bool takes_unsigned() const { return takes(DType::uint8) || takes(DType::uint64); }
  bool takes_floats() const { return is_floating(operands[0].dtype()); }

  /// A standard operator with this result: of these operands, or of others.
  Array as(std::string_view op, AttributeList attributes = {}) const {
    return from(op, operands, std::move(attributes));
  }
  Array from(std::string_view op, const Arrays& inputs, AttributeList attributes = {}) const {
    return standard(op, inputs, dtype, shape, std::move(attributes));
  }

  Arrays operands;
  DType dtype;
  Dims shape;
};

inline Integers list_of(const Dims& dims) { return {dims.begin(), dims.end()}; }

/// Values that are part of the computation, and no weight.
inline Array literal(const Array& values) {
  return standard("Constant", {}, values.dtype(), values.shape(), {{"value", OnnxValue(values)}});
}
inline Array literal(const Dims& list) { return literal(array_of(list_of(list))); }

template <ArrayElement T>
Array stored_scalar(T value) {
  return filled_array<T>({}, [&](std::span<T> to) { to[0] = value; });
}

/// As `positions`, but it takes no room in the file.
inline Array counting(Index count, std::size_t trailing = 0) {
  const Array line =
      standard("Range", {Array(Index{0}), Array(count), Array(Index{1})}, DType::int64, {count});
  return with_shape(line, joined({count}, Dims::filled(trailing, 1)));
}

inline Array flattened(const Array& x) { return with_shape(x, {x.size()}); }

/// A layout over the row-major values of `x`, whatever they may be a view of.
inline Array as_strided_on(const Array& x, const Layout& layout) {
  return make(ops::AsStrided{layout.shape, layout.strides, layout.offset}, reshape(x, {x.size()}));
}

/// Most standard operators take no bools.
inline Array as_number(const Array& x) {
  return x.dtype() == DType::boolean ? cast(x, DType::uint8) : x;
}

/// The int64 `values`, but computing them fails if any `is_bad`. An index out of range is the one
/// thing that every runtime refuses.
inline Array refusing(const Array& values, const Array& is_bad) {
  return values + take(literal(Dims{0}), cast(is_bad, DType::int64), 0);
}

inline Index resolved(Index axis, const Array& x) {
  return static_cast<Index>(checked_axis("axis", axis, x.shape()));
}

}  // namespace weft::detail::inline WEFT_ABI::onnx::saving
