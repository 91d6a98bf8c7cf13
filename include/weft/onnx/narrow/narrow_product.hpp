#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include <weft/graph/fused.hpp>
#include <weft/kernels/quantized/narrow_product.hpp>
#include <weft/onnx/narrow/stored_width.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// Rows of float32 times weights that are stored narrower, a column after another.
class NarrowProductOperator final : public graph::FusedOperator {
 public:
  /// Its inputs. The weights are 16-bit floats of shape (columns, depth), or bytes of shape
  /// (columns, blocks, bytes of a block) with float32 scales and zero points of (columns, blocks).
  enum Input : unsigned char { rows, weights, scales, zeros };

  static Array apply(const Arrays& inputs, Index bits) {
    Dims shape = inputs[rows].shape();
    shape.back() = inputs[weights].shape()[0];
    return graph::apply_fused(std::make_shared<NarrowProductOperator>(bits), inputs, DType::float32,
                              shape);
  }

  explicit NarrowProductOperator(Index bits) : FusedOperator("narrow_gemm"), bits_(bits) {
    is_product = true;
  }

  Array plain(const Arrays& inputs, const Dims& /*shape*/) const override {
    if (inputs.size() <= scales)
      return matmul(inputs[rows], transpose(cast<float>(inputs[weights])));
    const Dims bytes = inputs[weights].shape();
    const Index block = bytes[2] * 8 / bits_;
    const Array levels = reshape(bit_fields(as_matrix(inputs[weights], 2), block, bits_),
                                 {bytes[0], bytes[1], block});
    const Array real =
        (cast<float>(levels) - expand_dims(inputs[zeros], 2)) * expand_dims(inputs[scales], 2);
    const Index depth = inputs[rows].shape().back();
    return matmul(inputs[rows], transpose(slice_along(as_matrix(real, 1), 1, range(0, depth))));
  }

  detail::Value emit(Schedule& schedule, const graph::Node& node,
                     std::span<const detail::Value> inputs) const override {
    return emit_kernel<Kernel>(schedule, node, inputs, weights + 1, name, bits_);
  }

 private:
  class Kernel final : public ProductStage<float> {
   public:
    Kernel(std::span<detail::Value> operands, std::string_view stage_name, Index bits)
        : ProductStage(stage_name, operands), bits_(bits) {}

    bool can_write(const detail::Value& home) const override { return home.is_row_major; }

    void run(const Epilogue& epilogue) override {
      if (output().size() == 0) return;
      const detail::Value& stored = inputs()[weights];
      const Index depth = inputs()[rows].extents().back(), columns = stored.extents()[0];
      const quantized::NarrowProduct problem{
          {address<const float>(inputs()[rows]), output().size() / columns, depth, depth, 1},
          address<float>(output()),
          columns,
          alpha,
          beta};
      const auto of_halves = [&]<class T>(T) {
        quantized::narrow_product(
            problem, quantized::HalfWeights<T>{address<const T>(stored), depth}, epilogue);
      };
      const auto of_blocks = [&]<int Bits> {
        const quantized::BlockWeights<Bits> blocks{
            address<const std::uint8_t>(stored), stored.extents()[1], stored.extents()[2],
            detail::as_matrix<const float>(inputs()[scales], false),
            detail::as_matrix<const float>(inputs()[zeros], false)};
        quantized::narrow_product(problem, blocks, epilogue);
      };
      if (bits_ == 16)
        return stored.dtype == &dtype_of<float16> ? of_halves(float16{}) : of_halves(bfloat16{});
      if (bits_ == 2) return of_blocks.operator()<2>();
      bits_ == 4 ? of_blocks.operator()<4>() : of_blocks.operator()<8>();
    }

   private:
    Index bits_;
  };

  Index bits_;
};

/// matmul, which reads a matrix of 16-bit floats as it is stored, if that is by columns.
inline Array product_of(const Array& a, const Array& b) {
  if (a.rank() == 0 || b.rank() != 2 || a.shape().back() != b.shape()[0] ||
      a.dtype() != DType::float32)
    return matmul(a, b);
  const std::optional<Array> columns = stored_form(transpose(b));
  return columns && is_in_memory_order(*columns) ? NarrowProductOperator::apply({a, *columns}, 16)
                                                 : matmul(a, widened_for(a, b));
}

/// The product of `a` with a matrix of `depth` rows that is quantized in blocks along them. The
/// scales and the zero points broadcast to (columns, blocks).
inline OnnxValue blockwise_product(const OnnxValue& a, Index depth, const Array& bytes, Index bits,
                                   const Array& scales, const Array& zeros) {
  if (a.rank() == 0 || a.shape().back() != depth)
    fail("an operand of shape ", a.shape(), " does not suit weights with ", depth, " rows");
  if (a.dtype() != DType::float32 || scales.dtype() != DType::float32)
    fail("its operand is ", info(a.type()).name, ", and its scales are ", name_of(scales.dtype()));
  const Dims each = bytes.shape().part(0, 2);
  return a.computed(NarrowProductOperator::apply(
      {a.array(), bytes, spread_to(scales, each), spread_to(cast<float>(zeros), each)}, bits));
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
