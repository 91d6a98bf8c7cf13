#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include <weft/core/overlap.hpp>
#include <weft/tiled/compiler/work.hpp>
#include <weft/tiled/machine/dram.hpp>
#include <weft/tiled/results.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// At least this many of an axis's `length` positions are read. Of a dilated window, only the
/// first tap counts.
inline Index positions_read(const Layer& layer, const AxisAccess& access, Index length) {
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

/// The span of a view's offsets, leaving out the axes that step by multiples of `period`.
inline Footprint reach_within(Layout view, Index period) {
  for (Index& stride : view.strides) {
    if (stride % period == 0) stride = 0;
  }
  return footprint(view);
}

/// Whether the views surely share no element: they lie apart, or do so within each row of some
/// length, as blocks of columns do.
inline bool lie_apart(const Layout& a, const Layout& b) {
  const auto holds_within = [&](Index period) {
    if (period == 0) return false;
    const Footprint in_a = reach_within(a, period), in_b = reach_within(b, period);
    const Index distance = ((in_b.begin - in_a.begin) % period + period) % period;
    return distance >= in_a.end - in_a.begin && period - distance >= in_b.end - in_b.begin;
  };
  const auto holds_for_rows = [&](Index stride) { return holds_within(magnitude(stride)); };
  return holds_within(2 * max_elements) || std::ranges::any_of(a.strides, holds_for_rows) ||
         std::ranges::any_of(b.strides, holds_for_rows);
}

/// What one layer reads of a tensor.
struct Reading {
  const Layout* view;
  Index repeats;
};

using ReadParts = std::multimap<double, Reading, std::greater<>>;  // By their elements.

/// At least this many different elements are read: those of the parts that lie apart, the largest
/// first. A part that only one step of a scan reads stands for as many as that step does.
inline double elements_in_union(const ReadParts& parts, double all) {
  constexpr std::size_t most_compared = 1024;
  std::vector<const Layout*> counted;
  Footprint earlier{max_elements, 0};  // The span of those.
  double elements = 0;
  for (const auto& entry : parts) {
    const Reading& part = entry.second;
    const Footprint reach = footprint(*part.view);
    const auto is_apart = [&](const Layout* other) { return lie_apart(*part.view, *other); };
    const bool is_beyond = reach.begin >= earlier.end || reach.end <= earlier.begin;
    if (!is_beyond && (counted.size() > most_compared || !std::ranges::all_of(counted, is_apart)))
      continue;
    counted.push_back(part.view);
    earlier = {std::min(earlier.begin, reach.begin), std::max(earlier.end, reach.end)};
    elements += entry.first * real(part.repeats);
  }
  return std::min(elements, all);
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

inline void set_ready(const Layer& layer, double time, std::vector<double>& ready) {
  ready[layer.result] = time;
  if (layer.scatter) ready[layer.scatter->tensor] = time;
  if (layer.stack_row)
    ready[layer.stack_row->tensor] = std::max(ready[layer.stack_row->tensor], time);
}

/// What the steps add that the layer at `first` stands for. Each takes as long as the way from it
/// to its copy in the step after those, if there is one.
inline double hidden_steps(const Model& model, const Chip& chip, std::size_t first) {
  constexpr double start = 0x1p40;  // Later than all that does not wait for the layer.
  const Layer& own = model.layers[first];
  std::vector<double> ready(model.tensors.size());
  ready[own.result] = start;
  for (const Layer& layer : std::span(model.layers).subspan(first + 1)) {
    set_ready(layer, earliest_end(layer, Work(layer, model, chip), ready), ready);
    if (layer.origin == own.origin && layer.repeats < own.repeats)
      return std::max(ready[layer.result] - start, 0.0) *
             (real(own.repeats) / real(layer.repeats) - 1);
  }
  return 0;
}

inline double critical_path(const Model& model, const Chip& chip) {
  // In a step that stands for many: for the first of those, and for the last.
  std::vector<double> first(model.tensors.size());
  std::vector<double> last(model.tensors.size());
  std::set<std::uint64_t> origins;
  for (std::size_t k = 0; k < model.layers.size(); ++k) {
    const Layer& layer = model.layers[k];
    const Work work(layer, model, chip);
    double end = earliest_end(layer, work, last);
    set_ready(layer, layer.repeats > 1 ? earliest_end(layer, work, first) : end, first);
    if (layer.repeats > 1 && layer.origin != 0 && origins.insert(layer.origin).second)
      end = std::max(end, first[layer.result] + hidden_steps(model, chip, k));
    set_ready(layer, end, last);
  }
  return last.empty() ? 0 : *std::ranges::max_element(last);
}

inline tiled::LowerBound lower_bound(const Model& model, const Chip& chip) {
  double compute = 0;
  double written_bytes = 0;
  std::vector<ReadParts> readings(model.tensors.size());
  for (const Layer& layer : model.layers) {
    const Work work(layer, model, chip);
    compute += work.ideal_cycles() * real(layer.repeats);
    if (layer.scatter)
      written_bytes += volume(layer.extents, 0, layer.parallel) * model.element_bytes(layer.result);
    for (std::size_t k = 0; k < layer.sources.size(); ++k) {
      const Source& source = layer.sources[k];
      const double share = layer.mask && layer.is_extra(k) ? layer.mask->share : 1;
      const Index repeats = model.tensors[source.tensor].is_of_one_step ? 1 : layer.repeats;
      readings[source.tensor].emplace(share * elements_read(layer, source),
                                      Reading{&source.view, repeats});
    }
  }
  const std::vector<Index> versions = model.count_versions();
  double read_bytes = 0;
  for (Id id = 0; id < model.tensors.size(); ++id) {
    const ModelTensor& tensor = model.tensors[id];
    const double size = tensor.info.element_bytes;
    const double elements = real(tensor.info.shape.product());
    if (tensor.is_given())
      read_bytes += elements_in_union(readings[id], elements) * size * real(versions[id]);
    if (tensor.is_output && !tensor.replaces) written_bytes += elements * size;
  }
  return {whole(compute), whole(critical_path(model, chip)),
          whole(dram_cycles(chip, read_bytes, written_bytes)),
          whole(DramPorts(chip).cycles_through_all(read_bytes, written_bytes))};
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
