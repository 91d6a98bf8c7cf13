#pragma once

#include <weft/onnx/narrow/narrow_product.hpp>
#include <weft/onnx/table.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// Scales in the operand's own type, and adds no node for a factor of one.
inline Array scaled_by(const Array& x, double factor) {
  if (factor == 1) return x;
  return is_floating(x.dtype()) ? factor * x : number_beside(x, factor) * x;
}

inline OnnxValue import_gemm(const Call& call) {
  check_same_type(call[0], call[1]);
  Array a = call[0].array();
  Array b = call[1].array();
  if (b.rank() != 2 || a.rank() == 0)
    fail("shapes ", a.shape(), " and ", b.shape(), " are no matrices");
  if (call.attributes.integer("transA", 0) != 0 && a.rank() > 1) a = move_axis(a, -1, -2);
  if (call.attributes.integer("transB", 0) != 0) b = transpose(b);
  const Array product = scaled_by(product_of(a, b), call.attributes.real("alpha", 1));
  const double beta = call.attributes.real("beta", 1);
  if (!call.has(2) || beta == 0) return call[0].computed(product);

  check_same_type(call[0], call[2]);
  const Array total = product + scaled_by(call[2].array(), beta);
  if (total.shape() != product.shape())
    fail("shape ", call[2].shape(), " does not broadcast to the product's ", product.shape());
  return call[0].computed(total);
}

inline OnnxValue import_einsum(const Call& call) {
  Arrays operands;
  for (const OnnxValue& operand : call.inputs) {
    check_same_type(call[0], operand);
    operands.push_back(operand.array());
  }
  const OnnxValue& first = call[0];
  return first.computed(einsum(call.attributes.text("equation"), operands));
}

WEFT_COMPILED void add_products(Table& table) {
  table.add("MatMul", 2, "", [](const Call& call) {
    check_same_type(call[0], call[1]);
    return call[0].computed(product_of(call[0].array(), call[1].array()));
  });
  table.add("Gemm", 3, "alpha beta broadcast transA transB", import_gemm);
  table.add("Einsum", any_count, "equation", import_einsum);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
