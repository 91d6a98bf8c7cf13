#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include <weft/plan/stage.hpp>

namespace weft::detail::inline WEFT_ISA {

/// An operation whose `compute` takes an Epilogue after its inputs.
template <class Op>
concept ReportsRanges = requires { requires Op::reports_ranges; };

/// Calls an opaque operation's `compute`, with a row-major result that overlaps no input.
template <class Op, class Result, class... Inputs>
class ComputeStage final : public Stage {
 public:
  /// `op` must outlive the stage.
  ComputeStage(const Op& op, std::span<Value> operands)
      : Stage(Kind::opaque, Op::name, operands), op_(&op) {
    takes_epilogue = ReportsRanges<Op>;
  }

  bool can_write(const Value& home) const override { return home.is_row_major; }
  void run(Epilogue epilogue) override { call(epilogue, std::index_sequence_for<Inputs...>{}); }

 private:
  template <std::size_t... Is>
  void call([[maybe_unused]] Epilogue epilogue, std::index_sequence<Is...> /*inputs*/) const {
    const auto compute = [&](auto... more) {
      op_->compute(output().template as<Result>(), values[Is + 1].template as<const Inputs>()...,
                   more...);
    };
    if constexpr (ReportsRanges<Op>) {
      compute(epilogue);
    } else {
      compute();
    }
  }

  const Op* op_;
};

}  // namespace weft::detail::inline WEFT_ISA
