#pragma once

#include <string_view>

#include <weft/ops/map.hpp>
#include <weft/ops/views.hpp>

// Operations that change no value, and only tell the graph's passes something.
namespace weft::detail::inline WEFT_ABI::ops {

struct Marker : ViewOp {
  static bool apply(Layout& /*layout*/) { return true; }
  auto gradient(const auto& b) const { return b.grad; }
};

/// Gives a value a node of its own, so that it can be told from its other uses.
struct Alias : Marker {
  static constexpr std::string_view name = "alias";
};

struct StopGradient : Marker {
  static constexpr std::string_view name = "stop_gradient";
};

/// Its operand, an update, must not copy its target.
struct InPlace : Marker {
  static constexpr std::string_view name = "in_place";
};

/// Its first operand, but not before its second has been computed.
struct After {
  static constexpr std::string_view name = "after";
  static constexpr OpKind kind = OpKind::opaque;

  template <class, class Schedule, class Value>
  Value plan(Schedule& /*schedule*/, IndexSpan /*shape*/, const Value& value) const {
    return value;
  }
  auto gradient(const auto& b) const { return b.wrt == 0 ? b.grad : zeros_like(b.inputs[1]); }
};

/// Its first operand, which is the narrow memory that its second was widened from. Only fused
/// operators read it. Their gradients and plain spellings are in terms of the second.
struct StoredForm : After {
  static constexpr std::string_view name = "stored_form";
};

/// Copies a view, so that it stops holding on to the memory it is a view of.
struct Copy : Map {
  static constexpr std::string_view name = "copy";
  static constexpr bool takes_complex = true;
  static constexpr bool passes_values_on = true;

  auto operator()(auto x) const { return x; }
  auto gradient(const auto& b) const { return b.grad; }
};

}  // namespace weft::detail::inline WEFT_ABI::ops
