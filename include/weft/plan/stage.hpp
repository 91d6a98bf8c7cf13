#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include <weft/core/isa.hpp>
#include <weft/kernels/product/range_done.hpp>
#include <weft/plan/value.hpp>

namespace weft::detail::inline WEFT_ABI {

/// Told of each row-major range of a result as soon as that range is final.
using Epilogue = RangeDone;

class Picker;

/// One kernel call in a schedule: a Nest, or a heavy kernel.
class Stage {
 public:
  /// `channels` is a Loop with a body for each channel, which only the last passes meet.
  enum class Kind : unsigned char {
    copy,
    map,
    reduce,
    interleave,
    channels,
    gather,
    product,
    opaque
  };

  /// How a stage runs in relation to the one before it.
  enum class Link : unsigned char { after, epilogue, same_pass };

  Stage(Kind stage_kind, std::string_view stage_name, std::span<Value> stage_values)
      : kind(stage_kind), name(stage_name), values(stage_values) {}

  Value& output() const { return values[0]; }
  std::span<Value> inputs() const { return values.subspan(1); }
  bool is_loop() const { return kind <= Kind::map; }
  bool is_nest() const { return kind <= Kind::gather; }
  /// Whether it writes whole items along its last axis, which no range may cut apart.
  bool writes_items() const { return kind == Kind::interleave || kind == Kind::channels; }
  /// Whether it may find fault with its inputs' values.
  bool may_refuse() const { return kind == Kind::gather || kind == Kind::opaque; }

  /// May be called again, with the buffers elsewhere. Only a product is given an epilogue.
  virtual void run(const Epilogue& epilogue) = 0;

  /// Whether `home`, which has the output's shape, may take its place.
  virtual bool can_write(const Value& /*home*/) const { return false; }

  /// Asks the stage to add `*beta` times its output's old contents, where `beta` points to a
  /// value of the output's type. Returns false if it cannot.
  virtual bool accumulate(const void* /*beta*/) { return false; }

  virtual const Picker* as_picker() const { return nullptr; }

  virtual std::string_view implementation(bool /*has_epilogue*/) const { return {}; }

  Kind kind;
  Link link = Link::after;
  bool accumulates = false;
  bool updates_first = false;  // It can work in the memory of its first input.
  std::string_view name;
  std::span<Value> values;  // The output, then the inputs.

 protected:
  Stage(const Stage&) = default;
  Stage& operator=(const Stage&) = default;
  ~Stage() = default;  // Stages live in an arena and own nothing.
};

/// Whether the order of two stages matters.
[[gnu::noinline]] inline bool depend(const Stage& a, const Stage& b) {
  return may_overlap(a.output(), b.values) || may_overlap(b.output(), a.values);
}

}  // namespace weft::detail::inline WEFT_ABI
