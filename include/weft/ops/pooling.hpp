#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/kernels/pool.hpp>
#include <weft/ops/factory.hpp>
#include <weft/ops/pooling_gradients.hpp>
#include <weft/ops/window.hpp>

namespace weft {

struct PoolOptions {
  /// Left at zero, they equal the window, so that windows do not overlap.
  detail::FixedList<2> strides{0, 0};
  /// Padded cells are ignored: they never win a maximum nor count toward an average.
  Padding padding{};
};

namespace detail::inline WEFT_ABI::ops {

template <bool Averages>
struct Pool {
  static constexpr std::string_view name = Averages ? "average_pool" : "max_pool";
  static constexpr OpKind kind = OpKind::opaque;

  template <std::size_t, class T>
  using input = std::conditional_t<Averages, QuotientOf<T>, T>;

  template <std::size_t N>
  static constexpr std::size_t rank() {
    static_assert(N == 4, "weft: pooling takes NHWC images, which have rank 4.");
    return 4;
  }

  Dims shape(const Dims& images) const {
    const Window window = slide_window(name, images, taps, options);
    for (const WindowAxis& axis : {window.y, window.x}) {
      const Index last_start = (axis.output - 1) * axis.stride - axis.pad_before;
      if (axis.output > 0 &&
          (axis.input == 0 || axis.pad_before >= axis.taps || last_start >= axis.input)) {
        fail(name, ": with padding ", options.padding.cells(), " a window of ", taps,
             " would miss images of shape ", images, " altogether");
      }
    }
    return {window.images, window.y.output, window.x.output, window.channels};
  }

  template <class T>
  void compute(const Strided<T>& pooled, const Strided<const T>& images) const {
    if (pooled.size() == 0) return;
    const Window window = slide_window(name, images.shape, taps, options);
    if constexpr (Averages) {
      detail::average_pool(window, images.data, pooled.data);
    } else {
      detail::max_pool(window, images.data, pooled.data);
    }
  }

  void describe_loops(auto& loops) const {
    describe_channels(loops, *this);
    loops.flops = 1;
  }

  auto gradient(const auto& b) const {
    if constexpr (Averages) {
      return make(AveragePoolGradient<Pool>{*this, b.shape()}, b.grad);
    } else {
      return make(MaxPoolRoute<true>{taps, options}, b.x(), b.grad);
    }
  }

  friend bool operator==(const Pool&, const Pool&) = default;

  Shape<2> taps;
  ConvOptions options;
};

template <bool Averages>
Pool<Averages> pool(const Shape<2>& window, const PoolOptions& options) {
  const Shape<2> strides =
      options.strides == PoolOptions{}.strides ? window : options.strides.values;
  return {window, {.strides = strides, .padding = options.padding}};
}

}  // namespace detail::inline WEFT_ABI::ops

inline namespace WEFT_ABI {

/// The largest value of each window over NHWC images.
template <Operand X>
auto max_pool(X&& images, const detail::FixedList<2>& window, const PoolOptions& options = {}) {
  return detail::make(detail::ops::pool<false>(window.values, options), std::forward<X>(images));
}

/// The mean of each window over NHWC images.
template <Operand X>
auto average_pool(X&& images, const detail::FixedList<2>& window, const PoolOptions& options = {}) {
  return detail::make(detail::ops::pool<true>(window.values, options), std::forward<X>(images));
}

}  // namespace WEFT_ABI
}  // namespace weft
