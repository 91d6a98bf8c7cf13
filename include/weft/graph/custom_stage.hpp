#pragma once

#include <cstddef>
#include <exception>
#include <mutex>
#include <new>
#include <span>
#include <string_view>
#include <vector>

#include <weft/graph/custom_io.hpp>
#include <weft/plan/stage.hpp>

// A user's operator as one stage of a plan.
namespace weft::detail::inline WEFT_ABI::graph {

/// Runs a member of the user's operator; whatever it throws comes back naming the operator.
inline void on_behalf_of(std::string_view name, FunctionRef<void()> work) {
  try {
    work();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    std::throw_with_nested(Error(join("operator ", name, ": ", error.what())));
  } catch (...) {
    std::throw_with_nested(
        Error(join("operator ", name, ": it threw something that is no std::exception")));
  }
}

template <class Op>
concept HasCompiledHook = requires(Op& op, std::vector<std::size_t> used) { op.on_compiled(used); };
template <class Op>
concept HasReleasedHook = requires(Op& op) { op.on_released(); };

/// Its values are the outputs, then the inputs. It lives exactly as long as its plan.
template <class Op>
class CustomStage final : public Stage {
 public:
  /// `turn` is null unless runs on different threads must take turns.
  CustomStage(Op& op, std::mutex* turn, std::span<Value> operands, std::span<const ArraySpec> specs,
              std::size_t input_count, const std::vector<bool>& used)
      : Stage(Kind::opaque, op.name, operands),
        op_(op),
        turn_(turn),
        inputs_(input_count),
        outputs_(specs.size() - input_count) {
    std::vector<std::size_t> used_positions;
    for (std::size_t k = 0; k < inputs_.size(); ++k) inputs_[k].spec_ = specs[k];
    for (std::size_t k = 0; k < outputs_.size(); ++k) {
      outputs_[k].spec_ = specs[input_count + k];
      outputs_[k].used_ = used[k];
      if (used[k]) used_positions.push_back(k);
    }
    if constexpr (HasCompiledHook<Op>) {
      on_behalf_of(name, [&] { op_.on_compiled(used_positions); });
    }
  }
  CustomStage(const CustomStage&) = delete;
  CustomStage& operator=(const CustomStage&) = delete;
  ~CustomStage() {
    if constexpr (HasReleasedHook<Op>) op_.on_released();
  }

  Data* produced(std::size_t k) {
    return outputs_[k].finds_memory() ? &outputs_[k].produced_ : nullptr;
  }

  void run(const Epilogue& /*epilogue*/) override {
    const std::size_t first_input = values.size() - inputs_.size();
    for (std::size_t k = 0; k < inputs_.size(); ++k)
      inputs_[k].address_ = values[first_input + k].address();
    for (std::size_t k = 0; k < outputs_.size(); ++k) {
      outputs_[k].address_ = values[k].address();
      outputs_[k].found_ = false;
    }
    const auto lock = turn_ != nullptr ? std::unique_lock(*turn_) : std::unique_lock<std::mutex>();
    on_behalf_of(name, [&] {
      op_.run(std::span<const CustomInput>(inputs_), std::span<CustomOutput>(outputs_));
      for (std::size_t k = 0; k < outputs_.size(); ++k) {
        if (!outputs_[k].finds_memory() || !outputs_[k].used_) continue;
        if (!outputs_[k].found_) fail("output ", k, " was neither resized nor forwarded");
        values[k].buffer->memory = static_cast<std::byte*>(outputs_[k].address_);
      }
    });
  }

 private:
  Op& op_;
  std::mutex* turn_;
  std::vector<CustomInput> inputs_;
  std::vector<CustomOutput> outputs_;
};

}  // namespace weft::detail::inline WEFT_ABI::graph
