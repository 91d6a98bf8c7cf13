#pragma once

#include <cmath>
#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/kernels/layer_norm.hpp>
#include <weft/kernels/softmax.hpp>
#include <weft/ops/along_axis.hpp>
#include <weft/ops/arithmetic.hpp>
#include <weft/ops/indexing.hpp>
#include <weft/ops/totals.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::ops {

template <bool Log>
struct Softmax : AlongAxis {
  static constexpr std::string_view name = Log ? "log_softmax" : "softmax";
  static constexpr bool keeps_shape = true;
  template <std::size_t, class T>
  using input = FloatFor<T>;

  Dims shape(const Dims& x) const { return checked(name, x); }
  template <std::size_t N>
  bool fixed_shape(Shape<N>& result, const Shape<N>& x) const {
    result = x;
    return axis >= -Index{N} && axis < Index{N};
  }

  template <class T>
  void compute(const Strided<T>& result, const Strided<const T>& x) const {
    const Lines along = lines(name, x.shape);
    if constexpr (Log) {
      detail::log_softmax(x.data, result.data, along.outer, along.length, along.inner);
    } else {
      detail::softmax(x.data, result.data, along.outer, along.length, along.inner);
    }
  }

  void describe_loops(auto& loops) const {
    loops.lines(axis);
    loops.flops = 5;  // Those of max, -, exp, sum and /.
    loops.is_softmax = !Log;
  }

  auto gradient(const auto& b) const {
    if constexpr (Log) {
      return b.grad - exp(b.result) * sum(b.grad, axis, keepdims);
    } else {
      return b.result * (b.grad - sum(b.grad * b.result, axis, keepdims));
    }
  }
};

/// 1 / sqrt(deviation^2 + epsilon), also where that square is out of range.
auto reciprocal_spread(const auto& deviation, double epsilon) {
  const auto unit = stop_gradient(maximum(deviation, std::sqrt(std::abs(epsilon))));
  return rsqrt(square(deviation / unit) + epsilon / unit / unit) / unit;
}

struct LayerNorm {
  static constexpr std::string_view name = "layer_norm";
  static constexpr bool keeps_shape = true;
  static constexpr OpKind kind = OpKind::opaque;
  template <std::size_t, class... Ts>
  using input = QuotientOf<Promoted<Ts...>>;

  template <std::size_t N, std::size_t Gain, std::size_t Bias>
  static constexpr std::size_t rank() {
    static_assert(
        N > 0 && Gain == 1 && Bias == 1,
        "weft: layer_norm takes a gain and a bias of rank 1, for the operand's last axis.");
    return N;
  }

  static Dims shape(const Dims& x, const Dims& gain, const Dims& bias) {
    if (x.empty() || gain != Dims{x.back()} || bias != gain) {
      fail(name, ": gain ", gain, " and bias ", bias, " do not match the last axis of shape ", x);
    }
    return x;
  }

  template <class T>
  void compute(const Strided<T>& result, const Strided<const T>& x, const Strided<const T>& gain,
               const Strided<const T>& bias) const {
    const Lines rows(x.shape, x.rank() - 1);
    detail::layer_norm(x.data, gain.data, bias.data, result.data, rows.outer, rows.length,
                       static_cast<T>(epsilon));
  }

  void describe_loops(auto& loops) const {
    loops.lines(-1);
    loops.flops = 7;
  }

  auto gradient(const auto& b) const {
    if (b.wrt == 2) return b.grad;
    const auto centred = b.x() - mean(b.x(), -1, keepdims);
    const auto scale = reciprocal_spread(stddev(b.x(), -1, keepdims), epsilon);
    const auto standard = centred * scale;
    if (b.wrt == 1) return b.grad * standard;
    const auto scaled = b.grad * b.inputs[1];
    return scale *
           (scaled - mean(scaled, -1, keepdims) - standard * mean(scaled * standard, -1, keepdims));
  }

  friend bool operator==(const LayerNorm&, const LayerNorm&) = default;

  double epsilon;
};

/// Each row's score for its label. Unlike take_along_axis it neither broadcasts nor counts from
/// the end, since with labels either would hide a mistake.
struct PickLabels : Indexed {
  static constexpr std::string_view name = "cross_entropy";

  template <std::size_t N, std::size_t Labels>
  static constexpr std::size_t rank() {
    static_assert(N == Labels + 1,
                  "weft: cross_entropy takes one integer label per row of logits.");
    return Labels;
  }

  static Dims shape(const Dims& scores, const Dims& labels) {
    if (scores.empty() || labels != scores.without(scores.size() - 1)) {
      fail(name, ": labels of shape ", labels, " do not match logits of shape ", scores);
    }
    return labels;
  }

  template <class T>
  void compute(const Strided<T>& picked, const Strided<const T>& scores,
               const Indices& labels) const {
    const Index classes = scores.shape.back();
    check_indices(name, labels, 0, classes);
    for (Index i = 0, count = labels.size(); i < count; ++i) {
      picked.data[i] = scores.data[i * classes + labels.data[i]];
    }
  }
  void describe_loops(auto& loops) const {
    loops.batch(loops.parallel);
    loops.flops = 0;
  }
  auto gradient(const auto& b) const {
    return where(one_hot<bool>(b.inputs[1], b.shape().back()), expand_dims(b.grad, -1), 0);
  }
};

}  // namespace detail::inline WEFT_ABI::ops

inline namespace WEFT_ABI {

/// exp(x - max(x)) / sum(exp(x - max(x))) along an axis.
template <Operand X>
constexpr auto softmax(X&& x, Index axis = -1) {
  return detail::make(detail::ops::Softmax<false>{{axis}}, std::forward<X>(x));
}

template <Operand X>
constexpr auto log_softmax(X&& x, Index axis = -1) {
  return detail::make(detail::ops::Softmax<true>{{axis}}, std::forward<X>(x));
}

/// (x - mean(x)) / sqrt(var(x) + epsilon) * gain + bias along the last axis.
template <Operand X, Operand Gain, Operand Bias>
constexpr auto layer_norm(X&& x, Gain&& gain, Bias&& bias, double epsilon = 1e-5) {
  return detail::make(detail::ops::LayerNorm{epsilon}, std::forward<X>(x), std::forward<Gain>(gain),
                      std::forward<Bias>(bias));
}

/// The mean over rows of -log_softmax(logits)[label], with classes along the last axis.
template <Operand X, Operand Labels>
constexpr auto cross_entropy(X&& logits, Labels&& labels) {
  return -mean(detail::make(detail::ops::PickLabels{{-1}}, log_softmax(std::forward<X>(logits)),
                            std::forward<Labels>(labels)));
}

}  // namespace WEFT_ABI
}  // namespace weft
