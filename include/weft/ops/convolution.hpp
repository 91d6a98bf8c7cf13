#pragma once

#include <concepts>
#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/kernels/im2col.hpp>
#include <weft/ops/convolution_gradients.hpp>
#include <weft/ops/factory.hpp>
#include <weft/ops/window.hpp>
#include <weft/plan/product_stage.hpp>
#include <weft/plan/schedule.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::ops {

struct Im2col {
  static constexpr std::string_view name = "im2col";
  static constexpr OpKind kind = OpKind::opaque;

  template <std::size_t N>
  static constexpr std::size_t rank() {
    static_assert(N == 4, "weft: im2col takes NHWC images, which have rank 4.");
    return 6;
  }

  Dims shape(const Dims& images) const {
    if (options.groups != 1)
      fail(name, ": patches have no groups, but ", options.groups, " were given");
    const Window window = slide_window(name, images, taps, options);
    return {window.images, window.y.output, window.x.output, taps[0], taps[1], window.channels};
  }

  template <class T>
  void compute(const Strided<T>& patches, const Strided<const T>& images) const {
    if (patches.size() == 0) return;
    detail::im2col(slide_window(name, images.shape, taps, options), images.data, patches.data);
  }
  void describe_loops(auto& loops) const {
    describe_channels(loops, *this);
    loops.flops = 0;
  }
  auto gradient(const auto& b) const { return make(Col2im<Im2col>{*this, b.shape()}, b.grad); }

  friend bool operator==(const Im2col&, const Im2col&) = default;

  Shape<2> taps;
  ConvOptions options;
};

struct Conv2d {
  static constexpr std::string_view name = "conv2d";
  static constexpr OpKind kind = OpKind::contraction;

  template <std::size_t Images, std::size_t Filters>
  static constexpr std::size_t rank() {
    static_assert(Images == 4 && Filters == 4,
                  "weft: conv2d takes NHWC images and HWIO filters, which both have rank 4.");
    return 4;
  }

  [[gnu::noinline]] Window window(const Dims& images, const Dims& filters) const {
    const Index groups = options.groups;
    if (images.size() != 4 || filters.size() != 4) {
      fail(name, ": shapes ", images, " and ", filters, " are not NHWC images and HWIO filters");
    }
    if (groups < 1 || images[3] % groups != 0 || filters[3] % groups != 0 ||
        images[3] / groups != filters[2]) {
      fail(name, ": the channels of images ", images, " and filters ", filters,
           " do not agree (groups = ", groups, ")");
    }
    return slide_window(name, images, {filters[0], filters[1]}, options);
  }

  Dims shape(const Dims& images, const Dims& filters) const {
    const Window slide = window(images, filters);
    return {slide.images, slide.y.output, slide.x.output, filters[3]};
  }

  template <class T>
  Value plan(Schedule& schedule, IndexSpan shape, const Value& images, const Value& filters) const {
    const Value result = schedule.temporary(dtype_of<T>, shape, {"result of ", name});
    const std::span<Value> operands = schedule.values(
        {result, schedule.contiguous(images, name), schedule.contiguous(filters, name)});
    const Window slide = window(images.shape(), filters.shape());
    const bool winograd =
        std::floating_point<T> && chooses_winograd(schedule, slide, shape[3], options.groups);
    schedule.add(schedule.keep<ConvolutionStage<T>>(operands, slide, options.groups, winograd));
    return result;
  }

  void describe_loops(auto& loops) const {
    const auto options_for = describe_window(loops, window(loops.shape(0), loops.shape(1)));
    loops.group(options.groups);
    loops.match(1, 4, 4);
    loops.contract(4, 2);
    loops.head = [options_for](auto& tile, auto parts, auto& operands) {
      const auto merged = [](const auto& operand) {
        const Dims shape = operand.shape();
        return reshape(operand, Dims{shape[0], shape[1], shape[2], shape[3] * shape[4]});
      };
      Conv2d own{options_for(parts[0])};
      own.options.groups = tile.extent[3];
      return make(own, merged(operands[0]), merged(operands[1]));
    };
  }

  auto gradient(const auto& b) const {
    return b.wrt == 0 ? make(ConvGradient<Conv2d, 0>{*this, b.shape()}, b.grad, b.inputs[1])
                      : make(ConvGradient<Conv2d, 1>{*this, b.shape()}, b.inputs[0], b.grad);
  }

  friend bool operator==(const Conv2d&, const Conv2d&) = default;

  ConvOptions options;
};

}  // namespace detail::inline WEFT_ABI::ops

inline namespace WEFT_ABI {

/// The patches of NHWC images, with shape (images, out height, out width, window height, window
/// width, channels).
template <Operand X>
constexpr auto im2col(X&& images, const detail::FixedList<2>& window,
                      const ConvOptions& options = {}) {
  return detail::make(detail::ops::Im2col{window.values, options}, std::forward<X>(images));
}

/// Cross-correlates NHWC images with filters of shape (height, width, channels / groups, filters).
template <Operand X, Operand W>
constexpr auto conv2d(X&& images, W&& filters, const ConvOptions& options = {}) {
  return detail::make(detail::ops::Conv2d{options}, std::forward<X>(images),
                      std::forward<W>(filters));
}

}  // namespace WEFT_ABI
}  // namespace weft
