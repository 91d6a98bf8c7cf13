#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <weft/graph/fused.hpp>
#include <weft/kernels/quantized/integer_depthwise.hpp>
#include <weft/kernels/quantized/integer_product.hpp>
#include <weft/onnx/narrow/levels.hpp>
#include <weft/onnx/narrow/packing.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// A product or a convolution of bytes, as int32 sums or requantized.
class IntegerProductOperator final : public graph::FusedOperator {
 public:
  /// Its inputs. Zero points are int32, and the scale and the bias float32. Those of the weights
  /// and the latter two may have a value for each column. The last three are there to requantize.
  enum Input : unsigned char { levels, weights, zero, weight_zeros, scale, bias, result_zero };

  /// The weights are packed, except for a depthwise convolution, where they are only signed.
  IntegerProductOperator(const WeightMatrices& matrices, const Window& window,
                         const std::optional<ConvOptions>& convolution, ElementType result)
      : FusedOperator(convolution ? "integer_conv2d" : "integer_gemm"),
        matrices_(matrices),
        window_(window),
        convolution_(convolution),
        result_(result) {
    is_product = true;
  }

  bool is_depthwise() const {
    return quantized::suits_depthwise(window_, matrices_.groups, matrices_.columns);
  }

  /// In float64, which is exact for such sums and has SIMD multiplication on every processor.
  Array plain(const Arrays& inputs, const Dims& shape) const override {
    const auto [sets, depth, columns, groups] = matrices_;
    const Array left = cast<double>(inputs[levels]) - inputs[zero];
    const Array right =
        cast<double>(is_depthwise() ? inputs[weights] : matrices_.unpacked(inputs[weights])) -
        inputs[weight_zeros];
    const Dims filters{window_.y.taps, window_.x.taps, window_.channels / groups, columns};
    const Dims batch = sets == 1 ? Dims{} : Dims{sets};
    const Array product = convolution_
                              ? conv2d(left, with_shape(right, filters), *convolution_)
                              : matmul(reshape(left, joined(batch, {window_.images, depth})),
                                       reshape(right, joined(batch, {depth, columns})));
    Array sums = cast<std::int32_t>(cast<std::int64_t>(with_shape(product, shape)));
    if (inputs.size() <= scale) return sums;
    const Array steps = (cast<float>(sums) + inputs[bias]) * inputs[scale];
    return at_own_width(as_levels(steps, inputs[result_zero], result_), result_);
  }

  detail::Value emit(Schedule& schedule, const graph::Node& node,
                     std::span<const detail::Value> inputs) const override {
    return emit_kernel<Kernel>(schedule, node, inputs, weights + 1, *this);
  }

 private:
  class Kernel final : public Stage {
   public:
    Kernel(std::span<detail::Value> operands, const IntegerProductOperator& op)
        : Stage(Kind::product, op.name, operands), op_(&op) {}

    bool can_write(const detail::Value& home) const override { return home.is_row_major; }

    void run(const Epilogue& epilogue) override {
      quantized::IntegerProduct problem{
          op_->window_,
          op_->matrices_.sets,
          op_->matrices_.groups,
          op_->matrices_.columns,
          {address<const std::uint8_t>(inputs()[levels]), is_signed(inputs()[levels]),
           number(zero)},
          address<const std::int8_t>(inputs()[weights]),
          per_column<std::int32_t>(weight_zeros),
          {{address<std::uint8_t>(output()), is_signed(output()), 0}}};
      if (inputs().size() > scale) {
        problem.results.levels.zero = number(result_zero);
        problem.results.scale = per_column<float>(scale);
        problem.results.bias = per_column<float>(bias);
      }
      (op_->is_depthwise() ? quantized::integer_depthwise : quantized::integer_product)(problem,
                                                                                        epilogue);
    }

   private:
    static bool is_signed(const detail::Value& value) {
      return value.dtype != &dtype_of<std::uint8_t>;
    }
    std::int32_t number(Input k) const { return *address<const std::int32_t>(inputs()[k]); }

    template <class T>
    quantized::PerColumn<T> per_column(Input k) const {
      const detail::Value& value = inputs()[k];
      return {address<const T>(value), value.size() == 1 ? 0 : value.strides()[0]};
    }

    const IntegerProductOperator* op_;
  };

  WeightMatrices matrices_;
  Window window_;
  std::optional<ConvOptions> convolution_;
  ElementType result_;
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
