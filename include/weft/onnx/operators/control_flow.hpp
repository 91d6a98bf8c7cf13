#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>

#include <weft/onnx/operators/loops.hpp>
#include <weft/onnx/table.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

inline bool is_true(const OnnxValue& condition) {
  if (condition.dtype() != DType::boolean) fail("its condition must be bool");
  return condition.integer() != 0;
}

/// Only the branch that is taken becomes part of the graph.
inline Values import_if(const Call& call) {
  call.compute_inputs();
  return call.run(call.attributes.graph(is_true(call[0]) ? "then_branch" : "else_branch"), {});
}

inline Values scanned(const Call& call, const Values& initial, const Values& sequences) {
  const Graph& body = call.attributes.graph("body");
  if (body.outputs.size() < initial.size())
    fail("its body gives ", body.outputs.size(), " values, but carries ", initial.size());
  const Index steps = extent_along(sequences[0].array(), 0);
  for (const OnnxValue& sequence : sequences) {
    if (extent_along(sequence.array(), 0) != steps)
      fail("its sequences of shapes ", sequences[0].shape(), " and ", sequence.shape(), " differ");
  }
  const auto step = [&](const Values& arguments) {
    return std::optional(call.run(body, arguments));
  };
  if (std::optional<Values> results = as_scan(step, initial, sequences, steps)) return *results;

  Unrolled loop(initial, body.outputs.size());
  for (Index t = 0; t < steps; ++t) {
    Values arguments = loop.carried;
    for (const OnnxValue& sequence : sequences)
      arguments.push_back(sequence.moved(pick(sequence.array(), 0, t)));
    loop.add_step(call.run(body, arguments));
  }
  return loop.results();
}

/// An attribute with one entry for each of `count` sequences, or else zeros.
inline Integers per_sequence(const Call& call, std::string_view name, std::size_t count) {
  Integers list = call.attributes.integers(name);
  if (list.empty()) list.resize(count);
  if (list.size() != count) fail(name, " needs ", count, " entries, not ", list.size());
  return list;
}

inline Values scan_one(const Call& call, const Values& inputs) {
  const Index count = call.attributes.integer("num_scan_inputs");
  if (count < 1 || count > std::ssize(inputs))
    fail("num_scan_inputs is ", count, ", but it has ", inputs.size(), " inputs");
  const Values initial(inputs.begin(), inputs.end() - count);
  Values sequences(inputs.end() - count, inputs.end());
  const Integers axes = per_sequence(call, "scan_input_axes", sequences.size());
  const Integers backward = per_sequence(
      call, call.node.opset < 9 ? "directions" : "scan_input_directions", sequences.size());
  for (std::size_t k = 0; k < sequences.size(); ++k) {
    const Array x = move_axis(sequences[k].array(), axes[k], 0);
    sequences[k] = sequences[k].moved(backward[k] != 0 ? flip(x, 0) : x);
  }

  Values results = scanned(call, initial, sequences);
  const std::size_t stacks = results.size() - initial.size();
  const Integers places = per_sequence(call, "scan_output_axes", stacks);
  const Integers prepends = per_sequence(call, "scan_output_directions", stacks);
  for (std::size_t k = 0; k < stacks; ++k) {
    OnnxValue& result = results[initial.size() + k];
    const Array y = prepends[k] != 0 ? flip(result.array(), 0) : result.array();
    result = result.moved(move_axis(y, 0, places[k]));
  }
  return results;
}

/// In opset 8 the first input gives lengths, and all the others have an axis of the batch.
inline Values import_scan(const Call& call) {
  if (call.node.opset >= 9) return scan_one(call, call.inputs);
  if (call.has(0)) unsupported("sequence_lens");
  const Index batch = extent_along(call[1].array(), 0);
  Unrolled items({}, call.attributes.graph("body").outputs.size());
  // An empty batch learns its results' shapes from an example of zeros.
  for (Index b = 0; b < std::max<Index>(batch, 1); ++b) {
    Values inputs;
    for (std::size_t k = 1; k < call.inputs.size(); ++k) {
      if (extent_along(call[k].array(), 0) != batch) fail("its inputs differ in batch size");
      const Array all = batch > 0 ? call[k].array() : padded_along(call[k].array(), 0, 0, 1);
      inputs.push_back(call[k].moved(pick(all, 0, b)));
    }
    items.add_step(scan_one(call, inputs));
  }
  Values results = items.results();
  if (batch > 0) return results;
  for (OnnxValue& result : results)
    result = result.moved(slice_along(result.array(), 0, range(0, 0)));
  return results;
}

/// The loop as a scan that carries the step's number, if its condition cannot change.
inline std::optional<Values> counted_loop(const Call& call, Values initial, Index steps) {
  if (steps > longest_table) return std::nullopt;
  const auto step = [&](Values arguments) -> std::optional<Values> {
    const OnnxValue next(arguments[0].stored() + 1);
    arguments.insert(arguments.begin() + 1, OnnxValue(Array(true)));
    Values results = call.run(call.attributes.graph("body"), arguments);
    if (steps > 0 && call.has(1) && (is_traced(results[0].stored()) || !is_true(results[0])))
      return std::nullopt;
    results[0] = next;
    return results;
  };
  initial.insert(initial.begin(), OnnxValue(Array(Index{0})));
  std::optional<Values> results = as_scan(step, initial, {}, steps);
  if (results) results->erase(results->begin());
  return results;
}

inline Values import_loop(const Call& call) {
  if (!call.has(0) && !call.has(1)) fail("it has neither a count nor a condition, so never ends");
  const Graph& body = call.attributes.graph("body");
  const Values initial(call.inputs.begin() + std::min<Index>(2, std::ssize(call.inputs)),
                       call.inputs.end());
  if (body.outputs.size() <= initial.size())
    fail("its body must give a condition and ", initial.size(), " carried values");
  Index steps = std::numeric_limits<Index>::max();
  if (call.has(0)) steps = std::max<Index>(call[0].integer(), 0);
  if (call.has(1) && !is_true(call[1])) steps = 0;
  if (std::optional<Values> results = counted_loop(call, initial, steps)) return *results;

  Unrolled loop(initial, body.outputs.size() - 1);
  for (Index t = 0; t < steps; ++t) {
    Values arguments{OnnxValue(Array(t)), OnnxValue(Array(true))};
    arguments.insert(arguments.end(), loop.carried.begin(), loop.carried.end());
    const Values results = call.run(body, arguments);
    loop.add_step({results.begin() + 1, results.end()});
    if (!call.has(1)) continue;
    // Otherwise each condition would compute all the steps before it again.
    compute(results, {});
    if (!is_true(results[0])) break;
  }
  return loop.results();
}

WEFT_COMPILED void add_control_flow(Table& table) {
  table.add("If", 1, "else_branch then_branch", import_if);
  table.add("Loop", any_count, "body", import_loop);
  table.add("Scan", any_count,
            "body directions num_scan_inputs scan_input_axes scan_input_directions "
            "scan_output_axes scan_output_directions",
            import_scan);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
