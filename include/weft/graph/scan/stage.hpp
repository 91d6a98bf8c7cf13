#pragma once

#include <cstddef>
#include <cstring>
#include <exception>
#include <span>
#include <utility>
#include <vector>

#include <weft/graph/planning/executable.hpp>
#include <weft/graph/scan/body.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// Runs a body, planned once, for every step. The carried values stay in the stage's own outputs
/// and are donated to each step, which is what lets the body update them in place.
///
/// Its values are the carried values, the stacked results, then the scan's inputs.
class ScanStage final : public Stage {
 public:
  /// `body.results` holds only what is used.
  ScanStage(const ScanBody& body, std::span<Value> operands, const RuleChoice& choice)
      : Stage(Kind::opaque, "scan", operands),
        carries_(body.carries),
        sequences_(body.sequences),
        results_(body.results.size()),
        steps_(body.steps),
        reversed_(body.reversed),
        step_(body.results, parameters_of(body, operands.subspan(body.results.size())), choice),
        spares_(body.carries) {}

  void run(const Epilogue& /*epilogue*/) override {
    Workspace* const workspace =
        Workspace::around != nullptr ? &Workspace::around->inner() : nullptr;
    const Workspace::Entered entered(workspace);
    if (workspace != nullptr) step_.move_into(*workspace, true);
    for (std::size_t k = 0; k < carries_; ++k) {
      if (values[k].buffer != input(k).buffer) ImmediateLoop().run({}, {values[k], input(k)});
    }
    for (Index count = 0; count < steps_; ++count) {
      const Index t = reversed_ ? steps_ - 1 - count : count;
      for (std::size_t k = carries_; k < results_; ++k) step_.place_result(k, stacked(k, t));
      try {
        step_.run_at([&](std::size_t k) { return argument(k, t); });
      } catch (const Error& error) {
        std::throw_with_nested(Error(join("scan: step ", t, ": ", error.what())));
      }
      for (std::size_t k = carries_; k < results_; ++k)
        copy_bytes(stacked(k, t), step_.result_address(k), step_bytes(k));
      carry_over();
    }
    // Many plans may be kept, which must not each keep a copy of a large state.
    for (std::size_t k = 0; k < carries_; ++k) {
      if (values[k].buffer->bytes > most_kept_spare_bytes) spares_[k] = {};
    }
  }

 private:
  static constexpr Index most_kept_spare_bytes = Index{1} << 16;

  static std::vector<Parameter> parameters_of(const ScanBody& body, std::span<const Value> inputs) {
    std::vector<Parameter> parameters;
    for (std::size_t k = 0; k < body.parameters.size(); ++k) {
      const Dims strides(inputs[k].strides());
      if (k < body.carries) {
        parameters.push_back({body.parameters[k], row_major_strides(inputs[k].shape()), true});
      } else {
        parameters.push_back(
            {body.parameters[k], body.is_sequence(k) ? strides.without(0) : strides});
      }
    }
    return parameters;
  }

  static void copy_bytes(void* to, const void* from, Index bytes) {
    if (bytes > 0 && to != from) std::memcpy(to, from, static_cast<std::size_t>(bytes));
  }

  const Value& input(std::size_t k) const { return values[results_ + k]; }

  Index step_bytes(std::size_t k) const { return values[k].buffer->bytes / steps_; }
  std::byte* stacked(std::size_t k, Index t) const {
    return values[k].address() + t * step_bytes(k);
  }

  const void* argument(std::size_t k, Index t) const {
    if (k < carries_) return values[k].address();
    const bool moves = k < carries_ + sequences_ && input(k).size() > 0;
    return input(k).address() + (moves ? t * input(k).strides()[0] * input(k).dtype->size : 0);
  }

  /// A new value may lie in another carried value's memory, as after a swap; it is moved aside
  /// before any is overwritten.
  void carry_over() {
    const auto is_displaced = [&](std::size_t k) {
      for (std::size_t other = 0; other < carries_; ++other) {
        if (other != k && step_.result_address(k) == values[other].address()) return true;
      }
      return false;
    };
    for (std::size_t k = 0; k < carries_; ++k) {
      if (!is_displaced(k)) continue;
      if (spares_[k].memory() == nullptr) spares_[k] = Storage(values[k].buffer->bytes);
      copy_bytes(spares_[k].memory(), step_.result_address(k), values[k].buffer->bytes);
    }
    for (std::size_t k = 0; k < carries_; ++k) {
      copy_bytes(values[k].address(),
                 is_displaced(k) ? spares_[k].memory() : step_.result_address(k),
                 values[k].buffer->bytes);
    }
  }

  std::size_t carries_;
  std::size_t sequences_;
  std::size_t results_;
  Index steps_;
  bool reversed_;
  Executable step_;
  std::vector<Storage> spares_;
};

}  // namespace weft::detail::inline WEFT_ABI::graph
