#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include <weft/onnx/operators/parts.hpp>
#include <weft/onnx/table.hpp>

// Sequences and optionals exist only while importing: the graph sees the tensors in them.
namespace weft::detail::inline WEFT_ABI::onnx {

/// A position that may count from the end, and lie `beyond` the last item.
inline Index position_of(const OnnxValue& given, const Values& items, Index beyond = 0) {
  const Index position = given.integer();
  const Index count = std::ssize(items);
  if (position < -count || position >= count + beyond)
    fail("position ", position, " is out of range for a sequence of ", count);
  return position < 0 ? position + count : position;
}

inline OnnxValue import_sequence_construct(const Call& call) {
  for (const OnnxValue& item : call.inputs) check_same_type(call[0], item);
  return OnnxValue::sequence(call.inputs);
}

inline OnnxValue import_sequence_insert(const Call& call) {
  Values items = call[0].items();
  check_same_type(items.empty() ? call[1] : items[0], call[1]);
  const Index position = call.has(2) ? position_of(call[2], items, 1) : std::ssize(items);
  items.insert(items.begin() + position, call[1]);
  return OnnxValue::sequence(std::move(items));
}

inline OnnxValue import_sequence_erase(const Call& call) {
  Values items = call[0].items();
  items.erase(items.begin() +
              position_of(call.has(1) ? call[1] : OnnxValue(Array(Index{-1})), items));
  return OnnxValue::sequence(std::move(items));
}

inline OnnxValue import_split_to_sequence(const Call& call) {
  const Index axis = call.attributes.integer("axis", 0);
  const Index extent = call[0].shape()[call[0].axis(axis)];
  if (call.has(1) && call[1].rank() > 0)
    return OnnxValue::sequence(split_into(call[0], axis, call[1].integers()));
  const Index length = call.has(1) ? call[1].integer() : 1;
  if (length < 1) fail("the length ", length, " of its parts is not positive");
  const Index count = extent == 0 ? 0 : (extent - 1) / length + 1;
  Values parts = split_into(call[0], axis, even_lengths(extent, length, count));
  if (!call.has(1) && !call.attributes.flag("keepdims", true)) {
    for (OnnxValue& part : parts) part = part.moved(squeeze(part.array(), axis));
  }
  return OnnxValue::sequence(std::move(parts));
}

inline Values import_sequence_map(const Call& call) {
  const Graph& body = call.attributes.graph("body");
  const std::size_t count = call[0].items().size();
  std::vector<Values> columns(body.outputs.size());
  for (std::size_t i = 0; i < count; ++i) {
    Values arguments;
    for (const OnnxValue& input : call.inputs) {
      if (!input.is_tensor() && input.items().size() != count)
        fail("its sequences differ in length");
      arguments.push_back(input.is_tensor() ? input : input.items()[i]);
    }
    const Values results = call.run(body, arguments);
    // A loop could otherwise nest sequences until freeing them overflows the stack.
    if (!std::ranges::all_of(results, &OnnxValue::is_tensor)) fail("its body must give tensors");
    for (std::size_t k = 0; k < results.size(); ++k) columns[k].push_back(results[k]);
  }
  Values sequences;
  for (Values& column : columns) sequences.push_back(OnnxValue::sequence(std::move(column)));
  return sequences;
}

WEFT_COMPILED void add_sequences(Table& table) {
  table.add("SequenceEmpty", 0, "dtype",
            [](const Call& /*call*/) { return OnnxValue::sequence({}); });
  table.add("SequenceConstruct", any_count, "", import_sequence_construct);
  table.add("SequenceInsert", 3, "", import_sequence_insert);
  table.add("SequenceErase", 2, "", import_sequence_erase);
  table.add("SequenceAt", 2, "", [](const Call& call) {
    const Values& items = call[0].items();
    return items[static_cast<std::size_t>(position_of(call[1], items))];
  });
  table.add("SequenceLength", 1, "",
            [](const Call& call) { return OnnxValue(Array(Index{std::ssize(call[0].items())})); });
  table.add("SequenceMap", any_count, "body", import_sequence_map);
  table.add("SplitToSequence", 2, "axis keepdims", import_split_to_sequence);
  table.add("ConcatFromSequence", 1, "axis new_axis", [](const Call& call) {
    const auto joining = call.attributes.flag("new_axis") ? stacked : concatenated;
    return joining(call[0].items(), call.attributes.integer("axis"));
  });

  table.add("Optional", 1, "type",
            [](const Call& call) { return call.has(0) ? call[0] : OnnxValue(); });
  table.add("OptionalHasElement", 1, "",
            [](const Call& call) { return OnnxValue(Array(call.has(0))); });
  table.add("OptionalGetElement", 1, "", [](const Call& call) { return call[0]; });
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
