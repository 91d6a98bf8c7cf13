#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include <weft/onnx/operators/parts.hpp>

// The two ways to import a loop: as one `scan`, or else step by step.
namespace weft::detail::inline WEFT_ABI::onnx {

/// Takes the carried values and then one element of each sequence. Returns the next carried values
/// and then what is to be stacked; or nothing, if the step cannot be taken on stand-ins.
using LoopBody = FunctionRef<std::optional<Values>(const Values&)>;

inline bool is_alike(const OnnxValue& a, const OnnxValue& b) {
  return a.is_tensor() && b.is_tensor() && a.type() == b.type() && a.shape() == b.shape();
}

/// The last carried values and the stacked results. It gives nothing unless all steps are the same
/// graph: no shape may change, and the body may not need the values of its arguments.
inline std::optional<Values> as_scan(LoopBody body, const Values& initial, const Values& sequences,
                                     Index steps) {
  struct Declined {};
  if (!std::ranges::all_of(initial, &OnnxValue::is_tensor)) return std::nullopt;
  std::vector<graph::NodePtr> stand_ins;
  Values results;
  const auto step = [&](const Arrays& carried, const Arrays& elements) {
    Values arguments;
    for (std::size_t k = 0; k < carried.size(); ++k)
      arguments.push_back(initial[k].moved_in_order(carried[k]));
    for (std::size_t k = 0; k < elements.size(); ++k)
      arguments.push_back(sequences[k].moved(elements[k]));
    for (const OnnxValue& argument : arguments)
      stand_ins.push_back(graph::Handle::node(argument.stored()));

    std::optional<Values> given = body(arguments);
    if (!given) throw Declined{};
    results = std::move(*given);
    std::pair<Arrays, Arrays> next;
    for (std::size_t k = 0; k < initial.size(); ++k) {
      if (steps == 0) results[k] = arguments[k];
      if (!is_alike(results[k], initial[k])) throw Declined{};
      next.first.push_back(results[k].in_order(initial[k].order()));
    }
    for (std::size_t k = initial.size(); k < results.size(); ++k)
      next.second.push_back(results[k].array());
    return next;
  };

  Arrays first;
  Arrays inputs;
  for (const OnnxValue& value : initial) first.push_back(value.stored());
  for (const OnnxValue& value : sequences) inputs.push_back(value.array());
  try {
    const auto [last, stacked] = scan(step, first, inputs, {.steps = steps});
    for (std::size_t k = 0; k < results.size(); ++k) {
      results[k] = k < last.size() ? initial[k].moved_in_order(last[k])
                                   : results[k].moved(stacked[k - last.size()]);
    }
    return results;
  } catch (const Declined&) {
    return std::nullopt;
  } catch (const ValuesNeeded& needed) {
    if (std::ranges::find_first_of(needed.parameters, stand_ins) == needed.parameters.end()) throw;
    return std::nullopt;
  }
}

/// Collects the results of a loop that is unrolled.
class Unrolled {
 public:
  Unrolled(const Values& initial, std::size_t result_count)
      : carried(initial), columns_(result_count - initial.size()) {}

  void add_step(const Values& results) {
    std::copy_n(results.begin(), carried.size(), carried.begin());
    for (std::size_t k = 0; k < columns_.size(); ++k)
      columns_[k].push_back(results[carried.size() + k]);
  }

  Values results() const {
    Values all = carried;
    for (const Values& column : columns_) {
      if (column.empty()) unsupported("a loop of no steps whose results' shapes depend on values");
      all.push_back(stacked(column, 0));
    }
    return all;
  }

  Values carried;

 private:
  std::vector<Values> columns_;
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
