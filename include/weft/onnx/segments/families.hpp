#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <ranges>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include <weft/onnx/segments/key.hpp>
#include <weft/onnx/segments/segment.hpp>

// Finds the segments that differ in nothing but the values of weights, as layers do.
namespace weft::detail::inline WEFT_ABI::onnx {

/// Everything that importing a segment depends on, apart from its inputs and its weights.
class Structure {
 public:
  Structure(const Document& document, const Segment& segment) : constants_(document.constants) {
    for (const Segment::Input& input : segment.inputs) define(input.id);
    key.add(segment.inputs.size(), segment.nodes.size(), segment.outputs.size());
    for (const ModelNode* const node : segment.nodes) add_node(*node);
    for (const Segment::Output& output : segment.outputs) {
      read(output.id);
      key.add(document.outputs[output.port].type);
    }
    for (const ValueId id : segment.passed_on) read(id);
  }

  /// Equal for equal tensors, unless they are large ones in different memory.
  static Key values_key(const OnnxValue& tensor) {
    Key key;
    graph::NodePtr node = graph::Handle::node(tensor.stored());
    // A narrow tensor is held as a cast, which must stay unevaluated.
    for (; node->is(graph::Operator::Kind::map) && node->op->kernel().only_converts;
         node = node->inputs[0]) {
      key.add(node->dtype);
    }
    const bool is_compared = tensor.size() <= Key::most_elements &&
                             (node->data() != nullptr || node->is(graph::Operator::Kind::constant));
    key.add(node->dtype, is_compared);
    is_compared ? key.add_values(node) : key.add(node.get());
    return key;
  }

  Key key;
  std::vector<ValueId> weights;

 private:
  void define(ValueId id) { numbers_.try_emplace(id, numbers_.size()); }

  void read(ValueId id) {
    const bool is_new = id != omitted && !numbers_.contains(id);
    if (is_new) define(id);
    key.add(id == omitted ? omitted : numbers_.at(id));
    if (!is_new) return;
    const OnnxValue& constant = constants_[id];
    // Scalars that loops keep in registers stay such, and few or wide integers may be shapes.
    const bool holds_levels =
        info(constant.type()).bits == 8 && constant.size() > Key::most_elements;
    const bool is_weight =
        (is_floating(constant.dtype()) || holds_levels) && !memory_of(constant)->op;
    if (is_weight) weights.push_back(id);
    add_tensor(constant, !is_weight);
  }

  void add_tensor(const OnnxValue& tensor, bool with_values) {
    key.add(tensor.type(), memory_of(tensor)->dtype, tensor.order(), tensor.shape(), with_values);
    if (with_values) key.add(values_key(tensor).bytes);
  }

  void add_node(const ModelNode& node) {
    key.add(node.op, node.opset, node.step, is_pure(node) ? nullptr : &node);
    key.add(node.inputs.size(), node.outputs.size(), node.attributes.all.size());
    for (const ValueId id : node.inputs) read(id);
    for (const ValueId id : node.outputs) {
      key.add(id != omitted);
      if (id != omitted) define(id);
    }
    for (const auto& [name, attribute] : node.attributes.all) {
      key.add(name, attribute.index());
      std::visit([this](const auto& value) { this->add_attribute(value); }, attribute);
    }
  }

  template <class T>
  void add_attribute(const T& value) {
    if constexpr (std::is_same_v<T, OnnxValue>) {
      add_tensor(value, true);
    } else if constexpr (std::is_arithmetic_v<T> || std::ranges::range<T>) {
      key.add(value);
    }
  }

  const Values& constants_;
  std::map<ValueId, std::size_t> numbers_;
};

/// Sets the `family` and the `weights` of each segment. Returns how many nodes need no import of
/// their own.
inline std::size_t find_families(const Document& document, Segments& segments) {
  std::map<std::string, std::vector<Segment*>> families;
  for (Segment& segment : segments) {
    Structure structure(document, segment);
    segment.weights = std::move(structure.weights);
    families[structure.key.bytes].push_back(&segment);
  }
  std::size_t family = 0;
  std::size_t spared = 0;
  for (const auto& [key, members] : families) {
    const Segment& first = *members[0];
    for (std::size_t k = first.weights.size(); k-- > 0;) {
      const auto values = [&](const Segment* member) {
        return Structure::values_key(document.constants[member->weights[k]]).bytes;
      };
      const auto agrees = [&](const Segment* member) { return values(member) == values(&first); };
      if (!std::ranges::all_of(members, agrees)) continue;
      for (Segment* const member : members)
        member->weights.erase(member->weights.begin() + static_cast<Index>(k));
    }
    for (Segment* const member : members) member->family = family;
    spared += (members.size() - 1) * first.nodes.size();
    ++family;
  }
  return spared;
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
