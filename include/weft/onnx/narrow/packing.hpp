#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include <weft/kernels/quantized/packed_weights.hpp>
#include <weft/onnx/narrow/stored_width.hpp>

// The weights of integer products, in the order that the kernel reads.
namespace weft::detail::inline WEFT_ABI::onnx {

/// Weights as `sets` matrices, whose columns are divided among groups. It is the operator that
/// packs them, too.
struct WeightMatrices {
  static constexpr std::string_view name = "pack_weights";

  /// Of a product's second operand.
  static WeightMatrices of_product(const Dims& shape) {
    if (shape.empty()) fail("its second operand has no axes");
    if (shape.size() == 1) return {1, shape[0], 1, 1};
    return {shape.part(0, shape.size() - 2).product(), shape[shape.size() - 2], shape.back(), 1};
  }
  /// Of filters, which are to be given in filter_order.
  static WeightMatrices of_convolution(const Dims& shape, Index groups) {
    return {1, shape.part(1, shape.size()).product(), shape[0], groups};
  }

  quantized::Panels panels() const { return quantized::panels_of(depth, columns / groups); }

  std::vector<ArraySpec> infer(std::span<const ArraySpec> /*inputs*/) const {
    return {{DType::int8, {sets * groups, panels().count(), panels().bytes_each()}}};
  }

  void run(std::span<const CustomInput> inputs, std::span<CustomOutput> outputs) const {
    const bool is_signed = inputs[0].dtype() == DType::int8;
    const auto* const bytes =
        is_signed ? reinterpret_cast<const std::uint8_t*>(inputs[0].span<std::int8_t>().data())
                  : inputs[0].span<std::uint8_t>().data();
    const quantized::Panels each = panels();
    std::int8_t* to = outputs[0].span<std::int8_t>().data();
    for (Index part = 0; part < sets * groups; ++part, to += each.count() * each.bytes_each()) {
      const Index corner =
          depth == 0 ? 0 : part / groups * depth * columns + part % groups * each.columns;
      quantized::pack_weights({bytes + corner, depth, each.columns, columns, 1}, is_signed, to);
    }
  }

  /// `weights` are int8 or uint8.
  Array packed(const Array& weights) const { return apply_custom(*this, {weights})[0]; }

  /// The signed weights of `packed`, in int8 and with shape (sets, depth, columns).
  Array unpacked(const Array& packed) const {
    const graph::NodePtr node = graph::Handle::node(packed);
    if (node->is(graph::Operator::Kind::output) && node->inputs[0]->is<WeightMatrices>()) {
      const Array source = graph::Handle::array(node->inputs[0]->inputs[0]);
      const int shift = source.dtype() == DType::uint8 ? 128 : 0;
      return reshape(cast<std::int8_t>(cast<std::int32_t>(source) - shift), {sets, depth, columns});
    }
    const quantized::Panels each = panels();
    const Array steps = reshape(slice_along(packed, 2, range(each.sums_bytes(), none)),
                                {sets, groups, each.count(), each.steps(), each.width, each.step});
    const Array whole =
        reshape(transpose(steps, {0, 3, 5, 1, 2, 4}),
                {sets, each.steps() * each.step, groups, each.count() * each.width});
    const Array own =
        slice_along(slice_along(whole, 1, range(0, depth)), 3, range(0, each.columns));
    const Array weights = reshape(own, {sets, depth, columns});
    // A saved graph then holds the weights themselves, and not this processor's packing.
    return is_traced(weights) ? weights : eval(weights);
  }

  friend bool operator==(const WeightMatrices&, const WeightMatrices&) = default;

  Index sets;
  Index depth;
  Index columns;
  Index groups;
};

/// A node whose weights were packed on loading has their shape and type as these attributes.
inline constexpr const char* packed_shape = "packed_shape";
inline constexpr const char* packed_type = "packed_type";

/// Where a quantized product's second operand and the two zero points are among its inputs.
struct Places {
  std::size_t second;
  std::size_t first_zero;
  std::size_t second_zero;
};
inline constexpr Places integer_places{1, 2, 3};
inline constexpr Places linear_places{3, 2, 5};

}  // namespace weft::detail::inline WEFT_ABI::onnx
