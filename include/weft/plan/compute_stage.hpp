#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include <weft/plan/stage.hpp>

namespace weft::detail::inline WEFT_ABI {

/// Calls an opaque operation's `compute`, with a row-major result that overlaps no input,
/// unless it `updates_first` and that input is the result.
template <class Op, class Result, class... Inputs>
class ComputeStage final : public Stage {
 public:
  /// `op` must outlive the stage.
  ComputeStage(const Op& op, std::span<Value> operands)
      : Stage(Kind::opaque, Op::name, operands), op_(&op) {}

  bool can_write(const Value& home) const override { return home.is_row_major; }
  void run(const Epilogue& /*epilogue*/) override { call(std::index_sequence_for<Inputs...>{}); }

 private:
  template <std::size_t... Is>
  void call(std::index_sequence<Is...> /*inputs*/) const {
    op_->compute(output().template as<Result>(), values[Is + 1].template as<const Inputs>()...);
  }

  const Op* op_;
};

}  // namespace weft::detail::inline WEFT_ABI
