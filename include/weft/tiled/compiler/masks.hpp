#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include <weft/tiled/compiler/chains.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

inline std::optional<Array> constant_of(const Source& source, const Model& model) {
  const std::optional<Array>& constant = model.tensors[source.tensor].constant;
  const Layout& view = source.view;
  if (!constant || std::ranges::any_of(view.strides, [](Index step) { return step < 0; }))
    return std::nullopt;
  // Of a view, as_strided would read the storage under it.
  return weft::as_strided(make(ops::Copy{}, *constant), view.shape, view.strides, view.offset);
}

/// Follows a layer's maps, to find the results that are minus infinity whatever its head gives.
class HiddenScores {
 public:
  HiddenScores(const Layer& layer, const Model& model) : known_(1), hidden_(1) {
    for (std::size_t k = layer.head_sources; k < layer.sources.size(); ++k) {
      known_.push_back(constant_of(layer.sources[k], model));
      // A padding mask could lower all the other scores as far.
      if (!known_.back()) floor_ = -std::numeric_limits<double>::infinity();
    }
    while (hidden_.size() < known_.size()) hidden_.push_back(at_floor(known_[hidden_.size()]));
    for (const MapStep& map : layer.maps) {
      known_.emplace_back();
      if (map.inputs.empty())
        known_.back() = graph::Handle::array(graph::make_node(map.op, {}, map.dtype, Dims{}));
      hidden_.push_back(map.inputs.empty() ? at_floor(known_.back()) : hidden_by(map));
    }
  }

  /// Empty if none is known to be.
  const std::optional<Array>& result() const { return hidden_.back(); }

 private:
  using Known = std::optional<Array>;

  Known at_floor(const Known& value) const {
    if (!value || !is_floating(value->dtype())) return std::nullopt;
    return *value <= floor_;
  }

  Known hidden_by(const MapStep& map) const {
    const auto hidden = [&](std::size_t k) {
      return hidden_[map.inputs[k]].value_or(Array(false));
    };
    const auto is = [&]<class Op>(Op) { return map.op->template is<Op>(); };
    if (std::ranges::none_of(map.inputs, [&](std::size_t k) { return hidden_[k].has_value(); }))
      return std::nullopt;
    if (is(ops::Add{})) return hidden(0) | hidden(1);
    if (!is(ops::Where{})) return std::nullopt;
    const Known& condition = known_[map.inputs[0]];
    if (condition) return weft::where(*condition, hidden(1), hidden(2));
    return hidden(1) & hidden(2);
  }

  /// Exporters write the least float for minus infinity.
  double floor_ = -1e30;
  std::vector<Known> known_;  // By the maps' numbers.
  std::vector<Known> hidden_;
};

/// Null if no keys can be skipped. A query that sees no key needs them all.
inline std::shared_ptr<const Mask> mask_of(const Layer& scores, const Model& model) {
  const std::optional<Array> hidden = HiddenScores(scores, model).result();
  const Dims plane = scores.extents.part(scores.parallel - 2, scores.parallel);
  if (!hidden || hidden->rank() < 2 ||
      hidden->shape().part(hidden->rank() - 2, hidden->rank()) != plane)
    return nullptr;
  const Array is_hidden = weft::reshape(*hidden, {-1, plane[0], plane[1]});
  const Array is_needed = (is_hidden == false) | weft::all(is_hidden, -1, keepdims);
  const Array keys(weft::arange<std::int64_t>(plane[1]));
  const Arrays limits = eval(Arrays{weft::min(weft::where(is_needed, keys, plane[1]), {0, 2}),
                                    weft::max(weft::where(is_needed, keys + 1, 0), {0, 2})});
  const auto listed = [&](const Array& values) {
    const auto* const first =
        static_cast<const std::int64_t*>(graph::Handle::node(values)->data()->address);
    return std::vector<Index>(first, first + plane[0]);
  };
  Mask mask{listed(limits[0]), listed(limits[1]), 0, {}};
  for (std::size_t k = 0; k < scores.sources.size(); ++k)
    mask.constants.push_back(scores.is_extra(k) ? constant_of(scores.sources[k], model)
                                                : std::nullopt);
  for (Index row = 1; row < plane[0]; ++row) {
    const Index back = plane[0] - row;
    mask.ends[row] = std::max(mask.ends[row], mask.ends[row - 1]);
    mask.begins[back - 1] = std::min(mask.begins[back - 1], mask.begins[back]);
  }
  Index needed = 0;
  for (Index row = 0; row < plane[0]; ++row) needed += mask.ends[row] - mask.begins[row];
  mask.share = real(needed) / real(plane.product());
  return needed < plane.product() ? std::make_shared<const Mask>(std::move(mask)) : nullptr;
}

/// Gives its mask to each product, softmax and product whose scores a constant partly hides.
inline void find_masks(Model& model) {
  const Feeders feeders(model);
  for (Layer& last : model.layers) {
    if (!last.is_product || !last.is_rowwise) continue;
    const std::optional<std::size_t> middle = feeders.of(last);
    if (!middle || !model.layers[*middle].is_softmax) continue;
    Layer& softmax = model.layers[*middle];
    const std::optional<std::size_t> first = feeders.of(softmax);
    if (!first) continue;
    Layer& scores = model.layers[*first];
    if (scores.is_product && scores.is_rowwise && scores.result_shape() == softmax.result_shape() &&
        last.sources[0].view.shape == softmax.result_shape())
      scores.mask = softmax.mask = last.mask = mask_of(scores, model);
  }
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
