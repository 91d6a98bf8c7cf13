#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include <weft/tiled/compiler/work.hpp>
#include <weft/tiled/machine/dram.hpp>
#include <weft/tiled/results.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// At least this many of an axis's `length` positions are read. Of a dilated window, only the
/// first tap counts.
inline Index positions_read(const Layer& layer, const Access& access, Index length) {
  if (!access.follows()) return length;
  const Index run = access.dilation == 1 ? access.taps : 1;
  const Index end = (layer.extents[access.loop] - 1) * access.stride + run;
  const auto below = [&](Index position) {
    const Index clipped = std::min(position, end);
    return clipped / access.stride * std::min(run, access.stride) +
           std::min(clipped % access.stride, run);
  };
  return below(access.shift + length) - below(access.shift);
}

/// At least this many different elements are read. An axis that overlaps finer ones is left out.
inline double elements_read(const Layer& layer, const Source& source) {
  const Layout& view = source.view;
  if (view.size() == 0) return 0;
  const Dims order = memory_order(view.strides);
  double count = 1;
  Index reach = 0;
  for (std::size_t k = order.size(); k-- > 0;) {
    const Index axis = order[k];
    const Index positions = positions_read(layer, source.axes[axis], view.shape[axis]);
    if (positions == 0) return 0;
    if (magnitude(view.strides[axis]) <= reach) continue;
    count *= real(positions);
    reach += (view.shape[axis] - 1) * magnitude(view.strides[axis]);
  }
  return count;
}

/// When the layer's result can be ready, given unlimited cores and free transfers.
inline double earliest_end(const Layer& layer, const Work& work, const std::vector<double>& ready) {
  std::vector<double> values{0};
  for (std::size_t k = 0; k < layer.sources.size(); ++k) {
    const double time = ready[layer.sources[k].tensor];
    if (layer.is_extra(k)) {
      values.push_back(time);
    } else {
      values[0] = std::max(values[0], time);
    }
  }
  values[0] += work.head_depth(layer.extents) + (layer.divisor ? 1 : 0);
  for (const MapStep& map : layer.maps) {
    double time = 0;
    for (const std::size_t input : map.inputs)
      time = std::max(time, values[input] + (map.computes() ? 1 : 0));
    values.push_back(time);
  }
  return values.back();
}

inline tiled::LowerBound lower_bound(const Model& model, const Chip& chip) {
  double compute = 0;
  double written_bytes = 0;
  std::vector<double> ready(model.tensors.size());
  std::vector<double> read(model.tensors.size());
  for (const Layer& layer : model.layers) {
    const Work work(layer, model, chip);
    compute += work.ideal_cycles() * real(layer.repeats);
    ready[layer.result] = earliest_end(layer, work, ready);
    if (layer.scatter) {
      ready[layer.scatter->tensor] = ready[layer.result];
      written_bytes += volume(layer.extents, 0, layer.parallel) * model.element_bytes(layer.result);
    }
    for (const Source& source : layer.sources)
      read[source.tensor] = std::max(read[source.tensor], elements_read(layer, source));
  }
  double path = 0;
  double read_bytes = 0;
  for (Id id = 0; id < model.tensors.size(); ++id) {
    const ModelTensor& tensor = model.tensors[id];
    const double size = tensor.info.element_bytes;
    if (tensor.is_given()) read_bytes += read[id] * size;
    if (tensor.is_output && !tensor.replaces)
      written_bytes += real(tensor.info.shape.product()) * size;
    path = std::max(path, ready[id]);
  }
  return {whole(compute), whole(path), whole(dram_cycles(chip, read_bytes, written_bytes)),
          whole(DramPorts(chip).cycles_through_all(read_bytes, written_bytes))};
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
