#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <utility>

#include <weft/kernels/attention/backward.hpp>
#include <weft/kernels/attention/forward.hpp>
#include <weft/plan/stage.hpp>

namespace weft::detail::inline WEFT_ABI::attention {

/// The kinds of some steps, in order. Each takes its mask and then its number from a list of
/// operands, if it has them.
struct StepKinds {
  void push_back(StepKind kind) { kinds[count++] = kind; }
  const StepKind* begin() const { return kinds.data(); }
  const StepKind* end() const { return kinds.data() + count; }
  friend bool operator==(const StepKinds&, const StepKinds&) = default;

  std::array<StepKind, most_steps> kinds = {};
  std::size_t count = 0;
};

/// Hands a stage's inputs to a kernel, one after another. The first three are the queries, the
/// transposed keys and the values.
class StageInputs {
 public:
  /// `strides` has room for a stride along each axis of the scores, for each input.
  StageInputs(std::span<const Value> inputs, IndexSpan heads, Index* strides)
      : inputs_(inputs), heads_(heads), strides_(strides) {}

  /// `has_transposed_values` is for the gradient, which reads them that way.
  [[gnu::noinline]] Problem problem(const StepKinds& kinds, bool has_transposed_values) {
    const Value &queries = inputs_[0], &keys = inputs_[1], &values = inputs_[2];
    // Braces keep the operands in order.
    return {element_count(heads_),
            queries.extent_from_end(1),
            keys.extent_from_end(0),
            queries.extent_from_end(0),
            values.extent_from_end(has_transposed_values ? 1 : 0),
            stack(),
            stack(true),
            stack(has_transposed_values),
            steps(kinds)};
  }

  [[gnu::noinline]] Stack stack(bool transposes = false) {
    const Value& value = inputs_[next_];
    const std::size_t rank = heads_.size() + 2;
    Index* const steps = strides_ + rank * next_++;
    for (std::size_t back = 0; back < rank; ++back)
      steps[rank - 1 - back] = value.stride_from_end(back) * value.dtype->size;
    if (transposes) std::swap(steps[rank - 2], steps[rank - 1]);
    const Stored stored = value.dtype == &dtype_of<float16>    ? Stored::as_float16
                          : value.dtype == &dtype_of<bfloat16> ? Stored::as_bfloat16
                                                               : Stored::as_result;
    return {value.address(), heads_, steps, stored};
  }

  [[gnu::noinline]] std::span<const Step> steps(const StepKinds& kinds) {
    const std::size_t first = step_count_;
    for (const StepKind kind : kinds) {
      steps_[step_count_++] = {kind, has_mask(kind) ? stack() : Stack{},
                               has_number(kind) ? stack() : Stack{}};
    }
    return {steps_.data() + first, kinds.count};
  }

 private:
  std::span<const Value> inputs_;
  IndexSpan heads_;
  Index* strides_;
  std::size_t next_ = 0;
  std::array<Step, 2 * most_steps> steps_;
  std::size_t step_count_ = 0;
};

/// Calls `op.compute(T* result, StageInputs&)`, with a row-major result that overlaps no input.
template <class Op, class T>
class AttentionStage final : public Stage {
 public:
  /// `op` must outlive the stage. `heads` are the leading axes of the scores.
  AttentionStage(const Op& op, std::span<Value> operands, const Dims& heads)
      : Stage(Kind::opaque, Op::name, operands), op_(&op), heads_(heads) {}

  bool can_write(const Value& home) const override { return home.is_row_major; }

  void run(const Epilogue& /*epilogue*/) override {
    const Scratch<Index> strides(inputs().size() * (heads_.size() + 2));
    StageInputs operands(inputs(), heads_, strides.data());
    op_->compute(reinterpret_cast<T*>(output().address()), operands);
  }

 private:
  const Op* op_;
  Dims heads_;
};

}  // namespace weft::detail::inline WEFT_ABI::attention
