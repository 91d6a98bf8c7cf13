#pragma once

#include <cstddef>

#include <weft/onnx/table.hpp>

// What elementwise operators share.
namespace weft::detail::inline WEFT_ABI::onnx {

/// Operands that broadcast against each other, all stored in one order.
struct Aligned {
  explicit Aligned(const Values& operands) {
    Dims shape;
    for (const OnnxValue& operand : operands)
      shape = broadcast_shapes("broadcasting", shape, operand.shape());
    const OnnxValue& leader = leader_of(operands);
    if (leader.is_reordered() && leader.rank() == shape.size()) order = leader.order();
    for (const OnnxValue& operand : operands) {
      if (order.empty() || operand.rank() == 0) {
        arrays.push_back(operand.array());
      } else if (operand.rank() == order.size()) {
        arrays.push_back(operand.in_order(order));
      } else {
        const Dims ones = Dims::filled(order.size() - operand.rank(), 1);
        arrays.push_back(transpose(reshape(operand.array(), joined(ones, operand.shape())), order));
      }
    }
  }

  const Array& operator[](std::size_t k) const { return arrays[k]; }
  OnnxValue result(const Array& array, ElementType type) const {
    return {narrowed(array, type), type, order};
  }

  Arrays arrays;
  Dims order;
};

/// `x` with axes of extent one around it, so that it starts at `axis` of `rank` axes.
inline Array placed_at(const Array& x, std::size_t axis, std::size_t rank) {
  if (axis + x.rank() > rank)
    fail("shape ", x.shape(), " does not fit at axis ", axis, " of ", rank, " axes");
  const Dims front = joined(Dims::filled(axis, 1), x.shape());
  return with_shape(x, joined(front, Dims::filled(rank - front.size(), 1)));
}

/// Before opset 7, an attribute may say where the second operand's axes begin in the first.
inline Aligned two_operands(const Call& call) {
  if (!call.attributes.flag("broadcast") || !call.attributes.has("axis") || call[1].size() == 1)
    return Aligned({call[0], call[1]});
  const std::size_t axis = call[0].axis(call.attributes.integer("axis"));
  return Aligned({call[0], call[1].moved(placed_at(call[1].array(), axis, call[0].rank()))});
}

inline Importer unary(Array (*function)(const Array&, const Attributes&)) {
  return [function](const Call& call) {
    return Values{call[0].computed_in_order(function(call[0].stored(), call.attributes))};
  };
}
inline Importer unary(Array (*function)(const Array&)) {
  return [function](const Call& call) {
    return Values{call[0].computed_in_order(function(call[0].stored()))};
  };
}

using BinaryFunction = Array (*)(const Array&, const Array&);

/// Operands and result are of one type.
inline OnnxValue combine(const Call& call, BinaryFunction function) {
  check_same_type(call[0], call[1]);
  const Aligned operands = two_operands(call);
  return operands.result(function(operands[0], operands[1]), call[0].type());
}

inline Importer binary(BinaryFunction function) {
  return [function](const Call& call) { return Values{combine(call, function)}; };
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
