#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/tiled/compiler/heads.hpp>
#include <weft/tiled/compiler/provenance.hpp>
#include <weft/tiled/compiler/widths.hpp>
#include <weft/tiled/program.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// Turns a graph into layers. Maps of one shape share a layer with each other and with one
/// operation before them, if nothing else reads the values in between.
class Layering {
  using Node = graph::Node;
  using NodePtr = graph::NodePtr;
  using Kind = graph::Operator::Kind;

 public:
  Layering(std::span<const NodePtr> parameters, std::span<const tiled::Input> inputs,
           const tiled::Options& options, Lineages lineages)
      : options_(options), lineages_(std::move(lineages)), folds_constants_(!parameters.empty()) {
    model_.float_bytes = options.element_bytes;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      const Id tensor =
          define(*parameters[k], inputs[k].name.empty() ? join("input ", k) : inputs[k].name,
                 model_.bytes_of(inputs[k].dtype));
      model_.tensors[tensor].is_input = true;
      model_.inputs.push_back(tensor);
    }
  }

  Model run(std::span<const NodePtr> roots) && {
    const std::vector<NodePtr> order = ordered(roots);
    find_groups(roots, order);
    for (const NodePtr& node : order) {
      if (is_stack(*node)) {
        stack_of(*node);
      } else if (const Node* const last = group_of_.at(node.get()); last != nullptr) {
        members_[last].push_back(node);
        if (last == node.get()) add_layer(members_[last]);
      } else if (node->is(Kind::parameter)) {
        if (!values_.contains(node.get())) graph::refuse_traced_value();
      } else if (!is_constant(*node) && (is_view(*node) || is_widening(*node))) {
        add_view(node);
      }
      for (auto [row, end] = rows_.equal_range(node.get()); row != end; ++row)
        store_row(node, *row->second.first, row->second.second);
    }
    for (const NodePtr& root : roots) add_output(root);
    return std::move(model_);
  }

 private:
  /// A broadcast is left as a view, since evaluating it would only make it larger.
  bool is_constant(const Node& node) const {
    if (node.data() != nullptr || node.is(Kind::constant)) return true;
    return folds_constants_ && !node.traced && !node.is<ops::BroadcastTo>();
  }

  static bool is_view(const Node& node) {
    return node.is(Kind::view) ||
           is_any<ops::AsStrided, ops::ReadPart, ops::After, graph::Pin>(node);
  }

  bool is_stack(const Node& node) const {
    return lineage_of(node).is_stack && node.is<ops::Join<false>>() && !is_constant(node) &&
           node.shape().product() > 0;
  }

  /// Each node after its inputs, and each step of a long scan before the next. Notes the rows that
  /// those steps give.
  std::vector<NodePtr> ordered(std::span<const NodePtr> roots) {
    const auto stops = [&](const Node& node) { return is_constant(node); };
    std::vector<NodePtr> wanted;
    const std::vector<NodePtr> all = graph::inputs_first(roots, stops);
    for (const NodePtr& node : all) {
      if (!is_stack(*node)) continue;
      Index offset = 0;
      for (const NodePtr& row : node->inputs) {
        rows_.emplace(row.get(), std::pair(node.get(), offset));
        offset += row->shape().product();
        wanted.push_back(row);
      }
    }
    std::ranges::sort(wanted, {}, [](const NodePtr& row) { return row->serial; });
    std::multimap<Index, NodePtr> by_step;  // Within a step, its rows come first.
    for (const NodePtr& row : wanted) by_step.emplace(step_of(*row).number, row);
    for (const NodePtr& node : all) {
      if (step_of(*node).number > 0) by_step.emplace(step_of(*node).number, node);
    }
    wanted.clear();
    for (const auto& entry : by_step) wanted.push_back(entry.second);
    wanted.insert(wanted.end(), roots.begin(), roots.end());
    return graph::inputs_first(wanted, stops);
  }

  Id stack_of(const Node& stack) {
    if (!values_.contains(&stack)) {
      const Id tensor =
          define(stack, join("stack#", ++stacks_), declared_bytes(stack.dtype, stack));
      model_.tensors[tensor].is_indexed = true;
    }
    return values_.at(&stack).tensor;
  }

  /// Each step of a long scan sends its result to its place in DRAM, so all cost the same.
  void store_row(const NodePtr& row, const Node& stack, Index offset) {
    const Id tensor = stack_of(stack);
    const double bytes = model_.element_bytes(tensor);
    Source value = value_of(row, stack);
    value.view.shape[0] = 1;  // One step may stand for many.
    const Layer* const last = model_.layers.empty() ? nullptr : &model_.layers.back();
    if (last == nullptr || last->result != value.tensor || last->stack_row || last->put_axis ||
        last->repeats != step_of(*row).repeats || value.widened || !is_row_major(value.view) ||
        value.view.size() != last->result_shape().product() ||
        model_.element_bytes(value.tensor) != bytes)
      add_copy(value, *row, stack.dtype, bytes);
    model_.layers.back().stack_row = StackRow{tensor, offset};
  }

  /// A group is known by its last node. Readers come first, so each node knows theirs.
  void find_groups(std::span<const NodePtr> roots, const std::vector<NodePtr>& order) {
    std::unordered_map<const Node*, const Node*> wanted_by;  // Null unless all readers agree.
    std::unordered_map<const Node*, bool> has_head;
    for (const NodePtr& root : roots) {
      wanted_by[root.get()] = nullptr;
      is_rounded_[root.get()] = false;
    }
    for (std::size_t k = order.size(); k-- > 0;) {
      const Node& node = *order[k];
      const bool computes = !is_constant(node) && !is_view(node) && !node.is(Kind::parameter) &&
                            !node.is(Kind::custom);
      const Node* group = computes ? wanted_by[&node] : nullptr;
      const bool joins =
          group != nullptr && group->shape() == node.shape() &&
          (step_of(node).number == step_of(*group).number ||
           step_of(node).precedes(step_of(*group))) &&
          (node.is(Kind::map) || (takes_maps(node) && !std::exchange(has_head[group], true)));
      // What reads a widened value can as well widen it itself.
      if (computes && !joins) group = is_widening(node) ? nullptr : &node;
      group_of_[&node] = group;
      if (is_constant(node)) continue;
      const Node* const offered = node.is(Kind::map) ? group : nullptr;
      for (const NodePtr& input : node.inputs) {
        const auto [entry, is_first] = wanted_by.try_emplace(input.get(), offered);
        if (!is_first && entry->second != offered) entry->second = nullptr;
        bool& is_rounded = is_rounded_.try_emplace(input.get(), true).first->second;
        is_rounded = is_rounded && is_any<ops::Cast<float16>, ops::Cast<bfloat16>>(node);
      }
    }
  }

  const Lineage& lineage_of(const Node& node) const { return lineages_.at(&node); }
  BodyCopy step_of(const Node& node) const { return lineage_of(node).step; }

  /// For a value of this type within the operation that `node` belongs to.
  double declared_bytes(DType dtype, const Node& node) const {
    const tiled::Label* const label = lineage_of(node).label;
    const bool is_half = label != nullptr && label->is_half && dtype == DType::float32;
    return model_.bytes_of(is_half ? DType::float16 : dtype);
  }

  bool is_quantized(const Node& node) const {
    const tiled::Label* const label = lineage_of(node).label;
    return label != nullptr && label->is_quantized;
  }

  /// The host multiplies bytes in float64, after taking off their zero points.
  bool stands_for_integers(const Node& node) const {
    return node.dtype == DType::float64 && is_quantized(node);
  }

  double bytes_of(const Node& node) const {
    if (node.is<ops::Subtract>() && stands_for_integers(node)) return 1;
    if (node.dtype == DType::float32 && is_rounded_.at(&node))
      return model_.bytes_of(DType::float16);
    return declared_bytes(node.dtype, node);
  }

  /// That of the type that a constant is only widened from, or of the codes that it is declared to
  /// be decoded from.
  double stored_bytes(NodePtr constant) const {
    for (; constant->data() == nullptr; constant = constant->inputs[0]) {
      const std::optional<double> encoded =
          is_quantized(*constant) ? encoded_bytes(constant) : std::nullopt;
      if (encoded) return *encoded;
      if (!is_view(*constant) && !is_widening(*constant)) break;
    }
    return model_.bytes_of(constant->dtype);
  }

  Id define(const Node& node, std::string name, double element_bytes) {
    const Id tensor = model_.add_tensor({std::move(name), node.dtype, node.shape(), element_bytes});
    values_.emplace(&node, Source(tensor, row_major(node.shape())));
    return tensor;
  }

  /// A constant has the width that its first reader declares, or that of its encoding.
  const Source& value_of(const NodePtr& node, const Node& reader) {
    if (!values_.contains(node.get())) {
      const double declared = declared_bytes(node->dtype, reader);
      const Id tensor =
          define(*node, join("constant#", ++constants_), std::min(declared, stored_bytes(node)));
      model_.tensors[tensor].constant = graph::Handle::array(node);
      model_.tensors[tensor].is_of_one_step = step_of(*node).number > 0;
    }
    return values_.at(node.get());
  }

  /// Names the layer that computes `node`, and its result. An empty result takes no work.
  Source finish(Layer layer, const Node& node, double head_bytes, TensorInfo result) {
    result.name = layer.name += join("#", model_.layers.size() + 1);
    layer.repeats = step_of(node).repeats;
    layer.scan_step = step_of(node).number;
    layer.origin = lineage_of(node).origin;
    const Id tensor = layer.result = layer.head_result = model_.add_tensor(result);
    if (layer.head_dtype != result.dtype) {
      layer.head_result =
          model_.add_tensor({layer.name + " so far", layer.head_dtype, result.shape, head_bytes});
    }
    if (layer.gather) model_.tensors[layer.sources[1].tensor].is_indexed = true;
    if (result.shape.product() > 0) model_.layers.push_back(std::move(layer));
    return {tensor, row_major(result.shape)};
  }

  Source add_copy(const Source& value, const Node& node, DType dtype, double element_bytes) {
    Layer layer = copy_layer(value, dtype);
    if (const tiled::Label* const label = lineage_of(node).label) layer.add_node(label->name);
    return finish(std::move(layer), node, element_bytes,
                  {"", dtype, value.view.shape, element_bytes});
  }

  /// In row-major order, for the sake of `node`. What is to be widened stays narrow.
  Source copy_of(const Source& value, const Node& node) {
    const TensorInfo stored = model_.tensors[value.tensor].info;
    Source copy = add_copy({value.tensor, value.view}, node, stored.dtype, stored.element_bytes);
    copy.widened = value.widened;
    return copy;
  }

  Source widened_copy_of(const Source& value, const Node& node) {
    return add_copy(value, node, node.dtype, declared_bytes(node.dtype, node));
  }

  void add_view(const NodePtr& node) {
    Source value = value_of(node->inputs[0], *node);
    if (is_widening(*node)) {
      value.widened = node->dtype;
      values_.emplace(node.get(), std::move(value));
      return;
    }
    const auto restride = [&](Layout& view) {
      if (node->is(Kind::view)) return node->op->restride(view);
      if (is_any<ops::After, graph::Pin>(*node)) return true;
      if (!is_row_major(view)) return false;
      const Index start = view.offset;
      view = node->is<ops::ReadPart>() ? node->op->as<ops::ReadPart>().part
                                       : node->op->as<ops::AsStrided>().within(view.size(), 0);
      view.offset += start;
      return true;
    };
    if (Layout tried = value.view; !restride(tried)) value = copy_of(value, *node);
    restride(value.view);
    values_.emplace(node.get(), value.seen_as(value.view));
  }

  /// An operand of a map, seen in the layer's loops. It holds a broadcast value only once.
  Source extra_for(const Layer& layer, const NodePtr& operand, const Node& reader) {
    Source extra = value_of(operand, reader);
    broadcast(layer.name, extra.view, reader.shape());
    // The loops only ever split the reader's axes, which strides can always express.
    try_reshape(extra.view, layer.result_shape());
    for (std::size_t axis = 0; axis < layer.parallel; ++axis) {
      if (extra.view.strides[axis] == 0) extra.view.shape[axis] = 1;
    }
    return read_elementwise(layer, extra);
  }

  void add_maps(Layer& layer, const Node* head, std::span<const NodePtr> maps) {
    std::unordered_map<const Node*, std::size_t> numbers{{head, 0}};
    std::vector<const Node*> steps;
    for (const NodePtr& map : maps) {
      for (const NodePtr& input : map->inputs) {
        if (!numbers.try_emplace(input.get(), layer.sources.size() - layer.head_sources + 1).second)
          continue;
        if (input->is(Kind::constant)) {
          steps.push_back(input.get());
        } else {
          layer.sources.push_back(extra_for(layer, input, *map));
        }
      }
      numbers[map.get()] = 0;  // Its number is known once all the extras are.
      steps.push_back(map.get());
    }
    for (const Node* node : steps) {
      numbers[node] = layer.sources.size() - layer.head_sources + 1 + layer.maps.size();
      MapStep& step = layer.maps.emplace_back(MapStep{node->op, node->dtype, {}, is_cast(*node)});
      for (const NodePtr& input : node->inputs) step.inputs.push_back(numbers.at(input.get()));
    }
  }

  std::vector<Source> sources_of(const Node& head) {
    std::vector<Source> sources;
    for (const NodePtr& operand : operands_of(head)) sources.push_back(value_of(operand, head));
    // A lookup reads its indices where they are.
    if (loops_of(head).gather && sources[1].widened)
      sources[1] = widened_copy_of(sources[1], *head.inputs[1]);
    return sources;
  }

  static std::string name_for(std::span<const NodePtr> members) {
    constexpr std::size_t most_named = 3;
    std::string name;
    for (const NodePtr& member : members.first(std::min(members.size(), most_named))) {
      const Node& node = member->is(Kind::output) ? *member->inputs[0] : *member;
      name += join(name.empty() ? "" : "+", node.op->name);
    }
    return members.size() > most_named ? name + "+..." : name;
  }

  void add_layer(std::vector<NodePtr> members) {
    const NodePtr last = members.back();
    auto maps = members.begin();
    // At most one member is no map. It goes first.
    if (const auto found =
            std::ranges::find_if(members, [](const NodePtr& node) { return !node->is(Kind::map); });
        found != members.end())
      std::rotate(maps++, found, found + 1);
    const NodePtr head = maps == members.begin() ? nullptr : members[0];
    Layer layer = head ? head_layer(head, sources_of(*head)) : elementwise_layer(last->shape());
    layer.name = name_for(members);
    layer.head_dtype = (head ? head : last)->dtype;
    add_maps(layer, head.get(), {maps, members.end()});
    for (const NodePtr& member : members) {
      if (const tiled::Label* const label = lineage_of(*member).label) layer.add_node(label->name);
    }
    double head_bytes = bytes_of(head ? *head : *last);
    if (layer.is_product && stands_for_integers(*head)) head_bytes = size_of<std::int32_t>;
    values_.emplace(last.get(), finish(std::move(layer), *last, head_bytes,
                                       {"", last->dtype, last->shape(), bytes_of(*last)}));
  }

  void add_output(const NodePtr& root) {
    Source value = value_of(root, *root);
    // A float32 that stands for a 16-bit float is widened too, if it leaves the graph as it is.
    const double bytes = model_.bytes_of(root->dtype);
    if (value.widened || declared_bytes(root->dtype, *root) != bytes)
      value = add_copy(value, *root, root->dtype, bytes);
    const ModelTensor& own = model_.tensors[value.tensor];
    if (own.is_given() || own.is_output || !is_row_major(value.view) ||
        value.view.size() != own.info.shape.product()) {
      value = copy_of(value, *root);
    }
    const std::size_t position = model_.outputs.size();
    ModelTensor& output = model_.tensors[value.tensor];
    output.is_output = true;
    output.info.element_bytes = bytes;
    output.info.shape = root->shape();
    if (position < options_.output_names.size()) output.info.name = options_.output_names[position];
    model_.outputs.push_back(value.tensor);
  }

  const tiled::Options& options_;
  Lineages lineages_;
  bool folds_constants_;
  Model model_;
  std::size_t constants_ = 0;
  std::size_t stacks_ = 0;
  std::multimap<const Node*, std::pair<const Node*, Index>> rows_;  // Their stacks and offsets.
  std::unordered_map<const Node*, Source> values_;
  std::unordered_map<const Node*, const Node*> group_of_;  // Null for what computes nothing.
  std::unordered_map<const Node*, std::vector<NodePtr>> members_;
  std::unordered_map<const Node*, bool> is_rounded_;  // Only casts to 16-bit floats read it.
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
