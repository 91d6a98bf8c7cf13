#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/graph/gradients/contributions.hpp>
#include <weft/graph/gradients/recompute.hpp>
#include <weft/graph/origin_set.hpp>
#include <weft/graph/outputs.hpp>
#include <weft/graph/rewriting/spelled_softmax.hpp>
#include <weft/graph/views.hpp>
#include <weft/ops/normalization.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// The nodes between `sources` and `results` through which gradients pass, oldest first.
inline std::vector<NodePtr> active_nodes(std::span<const NodePtr> results,
                                         std::span<const NodePtr> sources) {
  AddressSet active;
  std::uint64_t oldest = std::numeric_limits<std::uint64_t>::max();
  for (const NodePtr& source : sources) {
    active.insert(source.get());
    oldest = std::min(oldest, source->serial);
  }
  std::vector<NodePtr> nodes = inputs_first(
      results, [&](const Node& node) { return node.serial <= oldest || !carries_gradient(node); });
  std::erase_if(nodes, [&](const NodePtr& node) {
    const auto is_active = [&](const NodePtr& other) { return active.contains(other.get()); };
    if (carries_gradient(*node) &&
        std::any_of(node->inputs.begin(), node->inputs.end(), is_active)) {
      active.insert(node.get());
    }
    return !is_active(node);
  });
  std::sort(nodes.begin(), nodes.end(),
            [](const NodePtr& a, const NodePtr& b) { return a->serial < b->serial; });
  return nodes;
}

/// Reverse-mode differentiation. It only builds more graph. The parameter keeps it, and the
/// operations that it uses, out of programs that take no gradient.
template <class Lazy>
class BackwardPass {
 public:
  BackwardPass(std::span<const NodePtr> results, std::span<const NodePtr> sources)
      : nodes_(active_nodes(results, sources)) {
    for (const NodePtr& node : nodes_) inflows_[node.get()];
    for (const NodePtr& source : sources) {
      sources_.insert(source.get());
      inflows_[source.get()];
    }
  }

  /// Seeds a result, or gives a source's gradient something to start from.
  void add(const NodePtr& node, const Array& gradient) {
    if (is_active(node)) inflows_[node.get()].add({gradient});
  }

  void run() {
    for (std::size_t i = nodes_.size(); i-- > 0;) {
      const NodePtr& node = nodes_[i];
      if (!node->inputs.empty() && carries_gradient(*node)) pass_back(node);
    }
  }

  Array gradient_of(const NodePtr& source) { return inflows_[source.get()].finish(*source); }

 private:
  bool is_active(const NodePtr& node) const { return inflows_.contains(node.get()); }

  void pass_back(const NodePtr& node) {
    if (std::ranges::none_of(node->inputs, [&](const NodePtr& input) { return is_active(input); }))
      return;
    if (node->is(Operator::Kind::custom)) return pass_through_operator(node);
    Contributions& inflow = inflows_[node.get()];
    if (inflow.empty()) return;
    const NodePtr& first = node->inputs[0];
    if (only_reshapes(*node)) return pass_through_reshape(node, first);
    if (is_whole_softmax(*node) && pass_through_softmax(node, inflow.finish(*node))) return;

    if (node->is(Operator::Kind::map) && inflow.dense && inflow.updates.empty())
      return pass_through_operation(node, *inflow.dense);

    const Array gradient = inflow.finish(*node);
    if (node->is(Operator::Kind::output)) {
      Gradients& gradients = output_gradients_[first.get()];
      gradients.resize(std::max(gradients.size(), output_index(*node) + 1));
      std::optional<Array>& slot = gradients[output_index(*node)];
      slot = slot ? *slot + gradient : gradient;
    } else if (node->is(Operator::Kind::assignment)) {
      add(first, gradient);
    } else if (node->is<ops::AsStrided>()) {
      pass_through_storage(node, gradient);
    } else {
      pass_through_operation(node, {gradient});
    }
  }

  void pass_through_operation(const NodePtr& node, const Flow& arrived) {
    // The gradient of a real loss is that of its real part plus i times that of its imaginary part,
    // so it is multiplied by the conjugate of a derivative.
    const bool conjugates = node->op->is_holomorphic && is_complex(node->dtype);
    const Array gradient = conjugates ? conj(arrived.raw) : arrived.raw;
    const NodePtr forward = forward_.of(node, Handle::node(gradient));
    Arrays inputs;
    for (const NodePtr& input : forward->inputs) inputs.push_back(Handle::array(as_written(input)));
    Index values_before = 0;
    for (std::size_t k = 0; k < inputs.size(); values_before += inputs[k++].size()) {
      const NodePtr input = as_written(node->inputs[k]);
      if (!is_active(input)) continue;
      const Backward backward{gradient, Handle::array(forward), inputs, k, values_before};
      GradientQuery query{backward};
      if (!node->op->differentiate(query)) {
        if (!node->is(Operator::Kind::view)) fail("grad: ", node->op->name, " has no gradient");
        query.add_to = adding_at(view_layout(*node), gradient);
      }
      if (query.gradient) {
        Flow flow =
            onwards(arrived, *forward, query, conjugates ? conj(*query.gradient) : *query.gradient);
        if (flow.selection && !flow.selection->suits(input->shape())) flow = {flow.values()};
        flow.raw = fitted(flow.raw, input->dtype, input->shape(), node->op->name);
        inflows_[input.get()].add(flow);
      }
      if (query.add_to) inflows_[input.get()].updates.push_back(std::move(query.add_to));
    }
  }

  /// Whether `node` ends a softmax that is spelled out, and no gradient is wanted of a part of it.
  bool is_whole_softmax(const Node& node) const {
    const std::optional<SpelledSoftmax> spelled = SpelledSoftmax::at(node);
    return spelled && std::ranges::none_of(spelled->parts, [&](const Node* part) {
             return sources_.contains(part);
           });
  }

  /// As for the named operation: the terms of the maximum cancel, and attention knows the rest.
  /// Declines where the edge of a checkpoint cuts the formula.
  bool pass_through_softmax(const NodePtr& node, const Array& gradient) {
    const NodePtr forward = forward_.of(node, Handle::node(gradient));
    const std::optional<SpelledSoftmax> own = SpelledSoftmax::at(*node);
    const std::optional<SpelledSoftmax> read = SpelledSoftmax::at(*forward);
    if (!own || !read) return false;
    Array weights = Handle::array(forward);
    Array of_weights = gradient;
    if (read->product) {
      weights = Handle::array(make_node(forward->op, {read->powers, read->totals}, forward->dtype,
                                        read->powers->shape()));
      const Arrays factors{weights, Handle::array(read->product->inputs[1])};
      const auto of_factor = [&](std::size_t k) {
        const Backward backward{gradient, Handle::array(forward), factors, k};
        GradientQuery query{backward};
        read->product->op->differentiate(query);
        return fitted(query.gradient.value_or(Array()), node->dtype, factors[k].shape(), "matmul");
      };
      if (const NodePtr& values = own->product->inputs[1]; is_active(values))
        add(values, of_factor(1));
      of_weights = of_factor(0);
    }
    const Arrays scores{Handle::array(read->scores)};
    ops::Softmax<false> softmax;
    softmax.axis = -1;
    add(own->scores, softmax.gradient(Backward{of_weights, weights, scores, 0}));
    return true;
  }

  /// What flows on to an input of `node`, for which its operation gave `gradient`.
  static Flow onwards(const Flow& arrived, const Node& node, const GradientQuery& query,
                      const Array& gradient) {
    const std::size_t k = query.backward.wrt;
    if (query.select != nullptr) {
      const Selection side{Handle::array(node.inputs[0]), k == 1, query.select};
      return {gradient, arrived.selection ? arrived.selection->both(side) : side,
              arrived.is_zero_outside};
    }
    if (!arrived.selection) return {gradient};
    return {gradient, arrived.selection, arrived.is_zero_outside && keeps_zeros(node, k)};
  }

  /// Whether a map's derivative is finite everywhere.
  static bool keeps_zeros(const Node& node, std::size_t k) {
    if (!node.is<ops::Multiply>())
      return node.is<ops::Add>() || node.is<ops::Subtract>() || node.is<ops::Negative>();
    const Node& factor = *node.inputs[1 - k];
    const std::optional<double> number = factor.op ? factor.op->number : std::nullopt;
    return number && std::isfinite(*number);
  }

  void pass_through_operator(const NodePtr& node) {
    const Gradients* const found = output_gradients_.find(node.get());
    if (found == nullptr) return;
    std::vector<bool> wanted;
    for (const NodePtr& input : node->inputs) wanted.push_back(is_active(input));
    const NodePtr forward = forward_.of(node, Handle::node(found->back().value_or(Array())));
    const Gradients gradients =
        static_cast<const MultiOperator&>(*node->op).pull_back(forward, *found, wanted);
    for (std::size_t k = 0; k < gradients.size(); ++k) {
      const std::optional<Array>& gradient = gradients[k];
      if (gradient && wanted[k]) add(node->inputs[k], cast(*gradient, node->inputs[k]->dtype));
    }
  }

  static Contributions::Update adding_at(const Layout& part, const Array& values) {
    return [=](const Array& total) { return make(ops::UpdatePart<true>{part}, total, values); };
  }

  /// Updates pass through still waiting, so a take from reshaped state stays as cheap as the take.
  void pass_through_reshape(const NodePtr& node, const NodePtr& input) {
    Contributions& inflow = inflows_[node.get()];
    if (inflow.dense && node->shape() == input->shape()) {
      inflows_[input.get()].add(*inflow.dense);  // With its selection.
    } else if (inflow.dense) {
      add(input, Backward::as(inflow.dense->values(), input->shape()));
    }
    for (const Contributions::Update& update : inflow.updates) {
      inflows_[input.get()].updates.push_back([update, shape = node->shape()](const Array& outer) {
        return Backward::as(update(Backward::as(outer, shape)), outer.shape());
      });
    }
  }

  /// as_strided reads a storage, whatever view of it was the operand. Where a view on the way to
  /// that storage is itself a source, the cells that it covers pass through it.
  void pass_through_storage(const NodePtr& node, const Array& gradient) {
    const NodePtr& base = node->inputs[0];
    Contributions::Update update = adding_at(placement_of(node).layout, gradient);
    for (NodePtr view = node->inputs[1]; view != base; view = view->inputs.back()) {
      if (!sources_.contains(view.get())) continue;
      const Layout part = placement_of(view).layout;
      const Array zeros = full({base->shape().product()}, false, base->dtype);
      const Arrays shares =
          static_cast<const StorageOperator&>(*node->op).share(update(zeros), zeros, part);
      add(view, shares[0]);
      update = [rest = shares[1]](const Array& total) {
        return total + Backward::as(rest, total.shape());
      };
    }
    if (is_active(base)) inflows_[base.get()].updates.push_back(std::move(update));
  }

  std::vector<NodePtr> nodes_;
  AddressSet sources_;
  AddressMap<Contributions> inflows_;  // Of every active node, from the start.
  AddressMap<Gradients> output_gradients_;
  ForwardValues forward_;
};

}  // namespace weft::detail::inline WEFT_ABI::graph
