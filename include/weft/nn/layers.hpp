#pragma once

#include <cmath>
#include <utility>

#include <weft/weft.hpp>

// Layers that are made of other operations, for both tiers.
namespace weft {

/// Zeros around a sequence: Padding1d{before, after} or Padding1d::same().
struct Padding1d {
  /// Just enough for ceil(length / stride) outputs. An odd cell goes last.
  static constexpr Padding1d same() { return {0, 0, true}; }

  Index before = 0;
  Index after = before;
  bool is_same = false;
};

struct Conv1dOptions {
  Index stride = 1;
  Padding1d padding = {};
  Index dilation = 1;
  Index groups = 1;
};

inline namespace WEFT_ABI {

/// Cross-correlates sequences of shape (batch, length, channels) with filters of shape (taps,
/// channels / groups, filters).
template <Operand X, Operand W>
auto conv1d(X&& sequences, W&& filters, const Conv1dOptions& options = {}) {
  static_assert((!detail::Typed<X> || detail::rank_of<X> == 3) &&
                    (!detail::Typed<W> || detail::rank_of<W> == 3),
                "weft: conv1d takes sequences and filters, which both have rank 3.");
  detail::require_axes("conv1d", sequences, 3);
  detail::require_axes("conv1d", filters, 3);
  const auto [before, after, is_same] = options.padding;
  const ConvOptions along_rows{{1, options.stride},
                               is_same ? Padding::same() : Padding{0, 0, before, after},
                               {1, options.dilation},
                               options.groups};
  return squeeze(conv2d(expand_dims(std::forward<X>(sequences), 1),
                        expand_dims(std::forward<W>(filters), 0), along_rows),
                 1);
}

/// x / sqrt(mean(x * x) + epsilon) * gain along the last axis, also where the squares are out of
/// range.
template <Operand X, Operand Gain>
auto rms_norm(X&& x, Gain&& gain, double epsilon = 1e-5) {
  if (Dims(gain.shape()) != Dims{detail::extent_of("rms_norm", x, -1)})
    detail::fail("rms_norm: gain ", gain.shape(), " does not match the last axis of shape ",
                 x.shape());
  if (!(epsilon >= 0)) detail::fail("rms_norm: epsilon must not be negative or NaN");
  const auto given = detail::as_type<detail::QuotientOf>(std::forward<X>(x), gain);
  const auto values = detail::as_type<detail::Unpacked>(given);
  auto size = detail::reduce<detail::ops::Deviation>(values, -1, keepdims);
  return detail::cast_like(
      values * (1 / hypot(std::move(size), std::sqrt(epsilon))) * std::forward<Gain>(gain), given);
}

/// The mean over those rows whose label is not `ignored`. As in PyTorch, it is NaN if there are
/// none.
template <Operand X, Operand Labels>
auto cross_entropy(X&& logits, Labels&& labels, detail::Integer auto ignored) {
  const auto given = detail::beside<X>(std::forward<Labels>(labels));
  const auto counts = given != ignored;
  const auto scores = detail::make(detail::ops::PickLabels{{-1}},
                                   log_softmax(std::forward<X>(logits)), where(counts, given, 0));
  return detail::cast_like(
      -sum(where(counts, detail::as_type<detail::Unpacked>(scores), 0)) / sum(counts), scores);
}

}  // namespace WEFT_ABI
}  // namespace weft
