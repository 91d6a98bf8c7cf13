#pragma once

#include <memory>
#include <span>

#include <weft/graph/fused.hpp>
#include <weft/kernels/quantized/narrow_convolution.hpp>
#include <weft/onnx/narrow/stored_width.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// Images of float32 convolved with filters that are stored narrower, as NarrowFilters has them.
class NarrowConvolution final : public graph::FusedOperator {
 public:
  /// Its inputs. The weights are a matrix of 16-bit floats, or one of bytes with matrices of
  /// float32 scales and zero points.
  enum Input : unsigned char { images, weights, scales, zeros };

  /// Which filters the matrix stands for.
  struct Filters {
    Dims shape;  // (height, width, channels, filters)
    Index first_row;
    Index bits;
    Index block;  // Zero if each filter has one scale.
  };

  static Array apply(const Arrays& inputs, const Filters& filters, const ConvOptions& options) {
    const ops::Conv2d conv{options};
    return graph::apply_fused(std::make_shared<NarrowConvolution>(filters, conv), inputs,
                              DType::float32, conv.shape(inputs[images].shape(), filters.shape));
  }

  NarrowConvolution(const Filters& filters, const ops::Conv2d& conv)
      : FusedOperator("narrow_conv2d"), filters_(filters), conv_(conv) {
    is_product = true;
  }

  Array plain(const Arrays& inputs, const Dims& /*shape*/) const override {
    const auto& [shape, first_row, bits, block] = filters_;
    const Index channels = shape[2], count = shape[0] * shape[1] * channels;
    const bool has_levels = inputs.size() > scales;
    const Array all =
        has_levels ? transpose(bit_fields(transpose(inputs[weights]), first_row + count, bits))
                   : inputs[weights];
    Array real = cast<float>(
        all.shape()[0] == count ? all : slice_along(all, 0, range(first_row, first_row + count)));
    if (has_levels) {
      const auto of_rows = [&](const Array& of_blocks) {
        if (block == 0) return of_blocks;
        const Array rows = positions(count) + first_row, taps = floor_divide(rows, channels);
        return take(of_blocks,
                    taps * ceil_div(channels, block) + floor_divide(rows - taps * channels, block),
                    0);
      };
      real = (real - of_rows(inputs[zeros])) * of_rows(inputs[scales]);
    }
    return conv2d(inputs[images], reshape(real, shape), conv_.options);
  }

  detail::Value emit(Schedule& schedule, const graph::Node& node,
                     std::span<const detail::Value> inputs) const override {
    const Window window = conv_.window(inputs[images].shape(), filters_.shape);
    const bool winograd =
        chooses_winograd(schedule, window, filters_.shape[3], conv_.options.groups);
    return emit_kernel<Kernel>(schedule, node, inputs, weights + 1, *this, window, winograd);
  }

 private:
  class Kernel final : public ConvolutionStage<float> {
   public:
    Kernel(std::span<detail::Value> operands, const NarrowConvolution& op, const Window& window,
           bool winograd)
        : ConvolutionStage(operands, window, op.conv_.options.groups, winograd),
          filters_(&op.filters_) {
      name = op.name;
    }

    void run(const Epilogue& epilogue) override {
      using Type = NarrowFilters::Type;
      const detail::Value& matrix = inputs()[weights];
      NarrowFilters stored{matrix.dtype == &dtype_of<float16> ? Type::float16 : Type::bfloat16,
                           matrix.address(), filters_->first_row};
      if (inputs().size() > scales) {
        stored.type = Type::levels;
        stored.bits = filters_->bits;
        stored.channels = filters_->shape[2];
        stored.block = filters_->block;
        stored.scales = detail::as_matrix<const float>(inputs()[scales], false);
        stored.zeros = detail::as_matrix<const float>(inputs()[zeros], false);
      }
      quantized::narrow_convolve(problem(nullptr), stored, epilogue);
    }

   private:
    const Filters* filters_;
  };

  Filters filters_;
  ops::Conv2d conv_;
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
