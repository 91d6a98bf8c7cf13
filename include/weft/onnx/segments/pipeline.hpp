#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/onnx/interpreter.hpp>
#include <weft/onnx/plans.hpp>
#include <weft/onnx/segments/segment.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// A result as the model declares it.
inline Array as_output(const OnnxValue& result, const ModelPort& port) {
  if (!result.is_tensor() || result.type() != port.type) {
    fail("output ", quote(port.declared.name), " is declared as ", port.declared.type, ", but is ",
         result.is_tensor() ? info(result.type()).name : "no tensor");
  }
  return cast(result.array(), port.declared.dtype);
}

/// Runs a model's segments in turn, each on a plan for the shapes that reach it.
class Pipeline {
 public:
  /// What all pipelines of a model use.
  struct Common {
    const Document& document;
    std::size_t cache_size;
    SharedConstants constants{document.constants};
    graph::SharedMemory memory{};
  };
  using Tensors = std::unordered_map<ValueId, HeldValue>;

  Pipeline(Segments segments, Common& common) : segments_(std::move(segments)), common_(common) {
    std::vector<std::size_t> members;
    for (const Segment& segment : segments_) {
      members.resize(std::max(members.size(), segment.family + 1));
      ++members[segment.family];
    }
    for (const std::size_t count : members)
      plans_.emplace_back(common.cache_size, count, common.memory);
  }

  /// A leaf for each of the model's outputs. Later segments learn their shapes from the results of
  /// earlier ones, so a report can keep only the last from running.
  std::vector<graph::NodePtr> run(Tensors tensors, const Report& report) {
    std::vector<graph::NodePtr> outputs(common_.document.outputs.size());
    for (const Segment& segment : segments_) {
      const bool runs = report.runs || &segment != &segments_.back();
      SegmentInputs operands = operands_of(segment, tensors);
      std::vector<HeldValue> results = plans_[segment.family].run(
          operands, segment.outputs.size(),
          [&](const Arrays& arrays) { return build(segment, operands, arrays); },
          {report.plan, runs});
      if (!runs) break;
      auto next = results.begin();
      for (const Segment::Output& output : segment.outputs)
        outputs[output.port] = std::move(next++->leaf);
      for (const ValueId id : segment.passed_on) {
        if (report.plan != nullptr && !next->is_known) note_passed(*next->leaf, *report.plan);
        tensors.insert_or_assign(id, std::move(*next++));
      }
    }
    return outputs;
  }

 private:
  static void note_passed(const graph::Node& leaf, Plan& plan) {
    if (rows_of(*leaf.data()) != nullptr) return;
    plan.temporaries.push_back({leaf.shape(), std::string(name_of(leaf.dtype)),
                                leaf.shape().product() * info_of(leaf.dtype).size,
                                "passed to a later segment"});
  }

  /// Weights come first, so that they count as older than the values beside them.
  SegmentInputs operands_of(const Segment& segment, Tensors& tensors) const {
    SegmentInputs operands;
    operands.reserve(segment.weights.size() + std::min(segment.inputs.size(), tensors.size()));
    std::size_t place = 0;
    for (const ValueId id : segment.weights) {
      const OnnxValue& weight = common_.document.constants[id];
      operands.push_back({{memory_of(weight), weight.type(), weight.order()}, id, place++, true});
    }
    for (const Segment::Input& input : segment.inputs) {
      ++place;
      const auto found = tensors.find(input.id);
      if (found == tensors.end()) continue;  // It keeps its initializer.
      SegmentInput& operand =
          operands.emplace_back(SegmentInput{found->second, input.id, place - 1});
      if (!input.is_last_read) continue;
      tensors.erase(found);
      // A plan may have kept the leaf as a constant.
      operand.is_donated = !operand.held.is_given && operand.held.leaf.use_count() == 1 &&
                           operand.held.leaf->data()->storage.is_only_owner();
    }
    return operands;
  }

  Values build(const Segment& segment, const SegmentInputs& operands, const Arrays& arrays) const {
    Interpreter interpreter(common_.document.constants, common_.constants, Purpose::one_call);
    for (std::size_t k = 0; k < operands.size(); ++k) {
      const HeldValue& held = operands[k].held;
      if (operands[k].is_weight && !is_traced(arrays[k])) continue;  // The document has it.
      const Array own =
          operands[k].is_weight ? cast(arrays[k], info(held.type).carrier) : arrays[k];
      interpreter.set(operands[k].id,
                      {held.is_given ? admitted(own, held.type) : own, held.type, held.order});
    }
    std::vector<ValueId> wanted;
    wanted.reserve(segment.outputs.size() + segment.passed_on.size());
    for (const Segment::Output& output : segment.outputs) wanted.push_back(output.id);
    wanted.insert(wanted.end(), segment.passed_on.begin(), segment.passed_on.end());
    Values results = interpreter.run(segment.nodes, wanted);
    for (std::size_t k = 0; k < segment.outputs.size(); ++k) {
      const ModelPort& port = common_.document.outputs[segment.outputs[k].port];
      results[k] = OnnxValue(as_output(results[k], port), port.type);
    }
    return results;
  }

  Segments segments_;
  Common& common_;
  std::deque<Plans> plans_;  // By family.
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
