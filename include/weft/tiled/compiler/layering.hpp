#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/tiled/compiler/rules.hpp>
#include <weft/tiled/program.hpp>

namespace weft::detail::inline WEFT_ISA::manycore::tiling {

/// Turns a graph into layers. Maps of one shape share a layer with each other and with one
/// operation before them, if nothing else reads the values in between.
class Layering {
  using Node = graph::Node;
  using NodePtr = graph::NodePtr;
  using Kind = graph::Operator::Kind;

 public:
  Layering(std::span<const NodePtr> parameters, std::span<const tiled::Input> inputs,
           const tiled::Options& options)
      : options_(options), folds_constants_(!parameters.empty()) {
    model_.float_bytes = options.element_bytes;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      const Id tensor =
          define(*parameters[k], inputs[k].name.empty() ? join("input ", k) : inputs[k].name);
      model_.tensors[tensor].is_input = true;
      model_.inputs.push_back(tensor);
    }
  }

  Model run(std::span<const NodePtr> roots) && {
    const std::vector<NodePtr> order =
        graph::inputs_first(roots, [&](const Node& node) { return is_constant(node); });
    find_groups(roots, order);
    for (const NodePtr& node : order) {
      if (const Node* const last = group_of_.at(node.get()); last != nullptr) {
        members_[last].push_back(node);
        if (last == node.get()) add_layer(members_[last]);
      } else if (node->is(Kind::parameter)) {
        if (!values_.contains(node.get())) graph::refuse_traced_value();
      } else if (!is_constant(*node) && is_view(*node)) {
        add_view(node);
      }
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

  static const std::vector<NodePtr>& operands_of(const Node& node) {
    return node.is(Kind::output) ? node.inputs[0]->inputs : node.inputs;
  }

  /// A group is known by its last node. Readers come first, so each node knows theirs.
  void find_groups(std::span<const NodePtr> roots, const std::vector<NodePtr>& order) {
    std::unordered_map<const Node*, const Node*> wanted_by;  // Null unless all readers agree.
    std::unordered_map<const Node*, bool> has_head;
    for (const NodePtr& root : roots) wanted_by[root.get()] = nullptr;
    for (std::size_t k = order.size(); k-- > 0;) {
      const Node& node = *order[k];
      const bool computes = !is_constant(node) && !is_view(node) && !node.is(Kind::parameter) &&
                            !node.is(Kind::custom);
      const Node* group = computes ? wanted_by[&node] : nullptr;
      const bool joins =
          group != nullptr && group->shape() == node.shape() &&
          (node.is(Kind::map) || (takes_maps(node) && !std::exchange(has_head[group], true)));
      if (computes && !joins) group = &node;
      group_of_[&node] = group;
      if (is_constant(node)) continue;
      const Node* const offered = node.is(Kind::map) ? group : nullptr;
      for (const NodePtr& input : node.inputs) {
        const auto [entry, is_first] = wanted_by.try_emplace(input.get(), offered);
        if (!is_first && entry->second != offered) entry->second = nullptr;
      }
    }
  }

  Id define(const Node& node, std::string name) {
    const Id tensor = model_.add_tensor(std::move(name), node.dtype, node.shape());
    values_.emplace(&node, Source(tensor, row_major(node.shape())));
    return tensor;
  }

  const Source& value_of(const NodePtr& node) {
    if (!values_.contains(node.get())) {
      const Id tensor = define(*node, join("constant#", ++constants_));
      model_.tensors[tensor].constant = graph::Handle::array(node);
    }
    return values_.at(node.get());
  }

  /// Names the layer and gives it a result of that shape. An empty result takes no work.
  Source finish(Layer layer, DType dtype, const Dims& shape) {
    layer.name += join("#", model_.layers.size() + 1);
    const Id result = layer.result = model_.add_tensor(layer.name, dtype, shape);
    layer.head_result = layer.head_dtype == dtype
                            ? result
                            : model_.add_tensor(layer.name + " so far", layer.head_dtype, shape);
    if (layer.gather) model_.tensors[layer.sources[1].tensor].is_gathered = true;
    if (shape.product() > 0) model_.layers.push_back(std::move(layer));
    return {result, row_major(shape)};
  }

  Source copy_of(const Source& value) {
    const DType dtype = model_.tensors[value.tensor].info.dtype;
    return finish(copy_layer(value, dtype), dtype, value.view.shape);
  }

  void add_view(const NodePtr& node) {
    Source value = value_of(node->inputs[0]);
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
    if (Layout tried = value.view; !restride(tried)) value = copy_of(value);
    restride(value.view);
    values_.emplace(node.get(), Source(value.tensor, value.view));
  }

  /// An operand of a map, seen in the layer's loops. It holds a broadcast value only once.
  Source extra_for(const Layer& layer, const NodePtr& operand, const Dims& shape) {
    Source extra = value_of(operand);
    broadcast(layer.name, extra.view, shape);
    // The loops only ever split the axes of `shape`, which strides can always express.
    try_reshape(extra.view, layer.result_shape());
    extra = {extra.tensor, extra.view};
    for (std::size_t axis = 0; axis < layer.parallel; ++axis) {
      if (extra.view.strides[axis] == 0) extra.view.shape[axis] = 1;
    }
    follow_broadcast(layer, extra, layer.parallel, layer.parallel);
    return extra;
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
          layer.sources.push_back(extra_for(layer, input, map->shape()));
        }
      }
      numbers[map.get()] = 0;  // Its number is known once all the extras are.
      steps.push_back(map.get());
    }
    for (const Node* node : steps) {
      numbers[node] = layer.sources.size() - layer.head_sources + 1 + layer.maps.size();
      MapStep& step = layer.maps.emplace_back(MapStep{node->op, node->dtype, {}});
      for (const NodePtr& input : node->inputs) step.inputs.push_back(numbers.at(input.get()));
    }
  }

  void add_layer(std::vector<NodePtr> members) {
    const NodePtr last = members.back();
    auto maps = members.begin();
    // At most one member is no map. It goes first.
    if (const auto found =
            std::ranges::find_if(members, [](const NodePtr& node) { return !node->is(Kind::map); });
        found != members.end())
      std::rotate(maps++, found, found + 1);
    constexpr std::size_t most_named = 3;
    Layer layer;
    for (std::size_t k = 0; k < std::min(members.size(), most_named); ++k) {
      const Node& node = members[k]->is(Kind::output) ? *members[k]->inputs[0] : *members[k];
      layer.name += join(k > 0 ? "+" : "", node.op->name);
    }
    if (members.size() > most_named) layer.name += "+...";
    const NodePtr head = maps == members.begin() ? nullptr : members[0];
    layer.head_dtype = (head ? head : last)->dtype;
    if (head) {
      for (const NodePtr& operand : operands_of(*head)) layer.sources.push_back(value_of(operand));
      layer.head_sources = layer.sources.size();
      apply_rule(head, layer);
    } else {
      add_result_loops(layer, last->shape());
    }
    add_maps(layer, head.get(), {maps, members.end()});
    values_.emplace(last.get(), finish(std::move(layer), last->dtype, last->shape()));
  }

  void add_output(const NodePtr& root) {
    Source value = value_of(root);
    const ModelTensor& own = model_.tensors[value.tensor];
    if (own.is_given() || own.is_output || !is_row_major(value.view) ||
        value.view.size() != own.info.shape.product()) {
      value = copy_of(value);
    }
    const std::size_t position = model_.outputs.size();
    ModelTensor& output = model_.tensors[value.tensor];
    output.is_output = true;
    output.info.shape = root->shape();
    if (position < options_.output_names.size()) output.info.name = options_.output_names[position];
    model_.outputs.push_back(value.tensor);
  }

  const tiled::Options& options_;
  bool folds_constants_;
  Model model_;
  std::size_t constants_ = 0;
  std::unordered_map<const Node*, Source> values_;
  std::unordered_map<const Node*, const Node*> group_of_;  // Null for what computes nothing.
  std::unordered_map<const Node*, std::vector<NodePtr>> members_;
};

}  // namespace weft::detail::inline WEFT_ISA::manycore::tiling
