#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include <weft/core/isa.hpp>
#include <weft/kernels/product/range_done.hpp>
#include <weft/plan/value.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Told of each row-major range of a result as soon as that range is final.
using Epilogue = RangeDone;

/// One kernel call in a schedule.
class Stage {
 public:
  enum class Kind : unsigned char { copy, map, reduce, product, opaque };

  /// How a stage runs in relation to the one before it.
  enum class Link : unsigned char { after, epilogue, same_pass };

  Stage(Kind stage_kind, std::string_view stage_name, std::span<Value> stage_values)
      : kind(stage_kind), name(stage_name), values(stage_values) {}

  Value& output() const { return values[0]; }
  std::span<Value> inputs() const { return values.subspan(1); }
  bool is_loop() const { return kind == Kind::copy || kind == Kind::map; }

  /// May be called again, with the buffers elsewhere. Only products are given an epilogue.
  virtual void run(Epilogue epilogue) = 0;

  virtual bool can_write(const Layout& /*layout*/) const { return true; }

  /// Asks the stage to add `*beta` times its output's old contents, where `beta` points to a
  /// value of the output's type. Returns false if it cannot.
  virtual bool accumulate(const void* /*beta*/) { return false; }

  virtual std::string_view implementation(bool /*has_epilogue*/) const { return {}; }

  Kind kind;
  Link link = Link::after;
  bool accumulates = false;
  std::string_view name;
  std::span<const std::string_view> fused;  // The elementwise operations it runs.
  std::span<Value> values;                  // The output, then the inputs.

 protected:
  Stage(const Stage&) = default;
  Stage& operator=(const Stage&) = default;
  ~Stage() = default;  // Stages live in an arena and own nothing.
};

/// A stage that can compute any row-major range of its output, so that it can take turns with
/// other stages while their data is in cache. Loops and reductions are.
class PiecewiseStage : public Stage {
 public:
  using Stage::Stage;

  /// The shape that the stage walks, to which all its inputs are broadcast.
  const Dims& domain() const { return values.back().shape(); }

  virtual double cycles() const = 0;

  /// Call before run_range. After this, or after `run`, the values have lost their original axes.
  virtual void prepare_ranges() = 0;
  virtual void run_range(Index begin, Index end) const = 0;

  /// How a pass that this stage shares is cut up; all zero until that pass first runs.
  struct {
    Index rows = 0;
    Index block_rows = 0;
    Index outputs_per_row = 0;
  } share;

 protected:
  PiecewiseStage(const PiecewiseStage&) = default;
  PiecewiseStage& operator=(const PiecewiseStage&) = default;
  ~PiecewiseStage() = default;
};

/// The work in one task. Tasks are cut by this alone, never by the thread count.
inline constexpr double task_cycles = 15'000;

}  // namespace weft::detail::inline WEFT_ISA
