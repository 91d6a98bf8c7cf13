#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <string>
#include <vector>

#include <weft/onnx/document.hpp>
#include <weft/onnx/segments/growing_cache.hpp>

// What passes between the segments of one call.
namespace weft::detail::inline WEFT_ABI::onnx {

/// A tensor in memory.
struct HeldValue {
  /// As an operand of importing.
  Array array() const {
    const graph::Data& data = *leaf->data();
    return rows_of(data) != nullptr ? array_over(leaf->dtype, data) : graph::Handle::array(leaf);
  }

  graph::NodePtr leaf;  // Strided if it is the rows of a room.
  ElementType type = ElementType::float32;
  Dims order = {};
  /// It is tiny, and a constant of the plan that gave it, as a shape is.
  bool is_known = false;
  /// It is the caller's, and has yet to be admitted.
  bool is_given = false;
  /// Of a given one: the axes whose extent the model leaves open.
  AxisSet open_axes = {};
};

/// One of a segment's inputs or weights.
struct SegmentInput {
  HeldValue held;
  ValueId id;
  std::size_t place;  // The same in all segments of a family.
  bool is_weight = false;
  bool is_donated = false;
};
using SegmentInputs = std::vector<SegmentInput>;

/// What a call does besides giving its results.
struct Report {
  void add(Plan part) const {
    std::ranges::move(part.kernels, std::back_inserter(plan->kernels));
    std::ranges::move(part.temporaries, std::back_inserter(plan->temporaries));
    plan->instruction_set = part.instruction_set;
    for (const std::string& rule : part.rules) {
      if (std::ranges::count(plan->rules, rule) == 0) plan->rules.push_back(rule);
    }
  }

  Plan* plan = nullptr;  // Gains the kernels, with their times if they run.
  bool runs = true;
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
