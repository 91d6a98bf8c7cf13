#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <tuple>

#include <weft/core/allocation.hpp>
#include <weft/onnx/narrow/packing.hpp>
#include <weft/onnx/passes/dataflow.hpp>

// Constant weights take the order that their kernel reads, in the place of the file's.
namespace weft::detail::inline WEFT_ABI::onnx {

/// Makes the second operand of each integer product a packed constant.
inline void pack_integer_weights(Document& document) {
  const ValueUses flow(document);
  Values added;
  std::map<std::tuple<ValueId, bool, Index>, ValueId> packings;
  std::map<ValueId, std::size_t> replaced;  // How many uses need the file's order no more.
  for (const ModelNode* const node : flow.nodes) {
    for (const Graph* const inner : subgraphs_of(*node)) {
      for (const ValueId id : inner->captures) ++replaced[id];
    }
  }
  for (ModelNode* const node : flow.nodes) {
    const bool convolves = node->is("ConvInteger") || node->is("QLinearConv");
    const bool is_linear = node->is("QLinearMatMul") || node->is("QLinearConv");
    if (!convolves && !is_linear && !node->is("MatMulInteger")) continue;
    const std::size_t place = (is_linear ? linear_places : integer_places).second;
    const ValueId given = node->input(place);
    const ModelNode* const transposer = convolves ? nullptr : flow.producer(given, "Transpose");
    const bool transposes = transposer != nullptr && !transposer->attributes.has("perm");
    const ValueId id = transposes ? transposer->input(0) : given;
    OnnxValue* const constant = flow.constant(id);
    if (constant == nullptr || !is_byte(constant->type())) continue;

    const OnnxValue weights =
        transposes ? constant->moved(transpose(constant->array())) : *constant;
    const Dims shape = weights.shape();
    const Index groups = node->attributes.integer("group", 1);
    // The kernels for one channel in a group, and for three axes of space, read no panels.
    const bool is_packed = convolves ? (shape.size() == 3 || shape.size() == 4) && groups >= 1 &&
                                           shape[0] % groups == 0 && (groups == 1 || shape[1] > 1)
                                     : shape.size() == 2;
    if (!is_packed || weights.size() == 0) continue;
    const WeightMatrices matrices = convolves ? WeightMatrices::of_convolution(shape, groups)
                                              : WeightMatrices::of_product(shape);
    const auto [packed, is_new] = packings.try_emplace({id, transposes, convolves ? groups : 0},
                                                       document.constants.size() + added.size());
    if (is_new) {
      // The matrices that were packed before are too small to serve as packed ones.
      block_reserve.clear();
      const Array levels =
          convolves ? weights.in_order(filter_order(shape.size())) : weights.array();
      const Array bytes = eval(matrices.packed(at_own_width(levels, weights.type())));
      added.emplace_back(cast<std::int32_t>(bytes), ElementType::int8);
    }
    node->attributes.all[packed_shape] = Integers(shape.begin(), shape.end());
    node->attributes.all[packed_type] = static_cast<Index>(weights.type());
    node->inputs[place] = packed->second;
    // Freed now, so that two copies of all the weights never exist.
    if ((!transposes || flow.uses(given) == 1) && ++replaced[id] == flow.uses(id)) *constant = {};
  }
  if (!added.empty()) block_reserve.clear();  // The last matrix is often the largest.
  document.constants.insert(document.constants.end(), added.begin(), added.end());
}

/// Stores the matrices of 16-bit floats that products read a column after another.
inline void transpose_half_weights(Document& document) {
  const ValueUses flow(document);
  for (const ModelNode* const node : flow.nodes) {
    if (!node->is("MatMul") && !(node->is("Gemm") && node->attributes.integer("transB", 0) == 0))
      continue;
    const ModelNode* const widener = flow.producer(node->input(1), "Cast");
    OnnxValue* const weights =
        flow.constant(widener != nullptr ? widener->input(0) : node->input(1));
    if (weights != nullptr && weights->rank() == 2 && is_floating(weights->dtype()) &&
        !weights->is_reordered() && before_widening(weights->stored())) {
      *weights = rearranged(*weights, {1, 0});
    }
  }
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
