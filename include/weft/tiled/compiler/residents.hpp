#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include <weft/tiled/compiler/bound.hpp>
#include <weft/tiled/compiler/heads.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// How the layers read one tensor.
struct Readings {
  double elements = 0;  // Of each version.
  std::size_t last_layer = 0;
  Index versions = 1;
};

inline std::vector<Readings> readings_of(const Model& model) {
  const std::vector<Index> versions = model.count_versions();
  std::vector<Readings> readings(model.tensors.size());
  for (std::size_t k = 0; k < model.layers.size(); ++k) {
    const Layer& layer = model.layers[k];
    std::map<Id, double> own;
    for (const Source& source : layer.sources)
      own[source.tensor] = std::max(own[source.tensor], elements_read(layer, source));
    for (const auto& [tensor, elements] : own) {
      const double times = model.tensors[tensor].is_of_one_step ? 1 : real(layer.repeats);
      readings[tensor] = {readings[tensor].elements + elements * times, k, versions[tensor]};
    }
  }
  return readings;
}

/// Weights that lie by columns serve a product where they are, while others cross the chip at each
/// step. So the copy splits only those, if there is one for each core.
inline void keep_sums_whole(Layer& copy, const Layer& reader, const Source& source,
                            const Chip& chip) {
  if (!reader.is_product || source.view.shape != copy.extents || !is_row_major(source.view)) return;
  AxisSet parallel;
  double columns = 1;
  for (std::size_t axis = 0; axis < source.axes.size(); ++axis) {
    if (reader.reduces(source.axes[axis].loop)) continue;
    parallel.insert(axis);
    columns *= real(copy.extents[axis]);
  }
  if (columns >= real(chip.cores())) copy.splittable = parallel;
}

/// Only the results of layers stay in SRAM. So inputs and constants that are read again and again,
/// as the weights of a scan are, get a layer that copies them. Each takes room until its last read.
inline void add_resident_copies(Model& model, const Chip& chip) {
  constexpr double least_reads = 3;
  // All that is kept may take half of the SRAM, and results need some of that.
  constexpr double share_of_sram = 0.4;
  const std::vector<Readings> readings = readings_of(model);
  double room = real(chip.sram_bytes) * real(chip.cores()) * share_of_sram;
  std::vector<double> freed_after(model.layers.size());
  std::map<Id, Id> copies;
  std::vector<Layer> layers;
  for (std::size_t k = 0; k < model.layers.size(); ++k) {
    for (Source& source : model.layers[k].sources) {
      const ModelTensor tensor = model.tensors[source.tensor];
      const double elements = real(tensor.info.shape.product());
      const double bytes = elements * tensor.info.element_bytes;
      if (tensor.is_given() && !tensor.is_indexed && !copies.contains(source.tensor) &&
          elements > 1 && readings[source.tensor].elements >= least_reads * elements &&
          bytes <= room) {
        room -= bytes;
        freed_after[readings[source.tensor].last_layer] += bytes;
        Layer copy = copy_layer({source.tensor, row_major(tensor.info.shape)}, tensor.info.dtype);
        copy.name = "load " + tensor.info.name;
        copy.is_operation = false;
        copy.repeats = readings[source.tensor].versions;
        copy.scan_step = model.layers[k].scan_step;
        keep_sums_whole(copy, model.layers[k], source, chip);
        copies[source.tensor] = copy.result = copy.head_result = model.add_tensor(tensor.info);
        layers.push_back(std::move(copy));
      }
      if (const auto found = copies.find(source.tensor); found != copies.end())
        source.tensor = found->second;
    }
    layers.push_back(std::move(model.layers[k]));
    room += freed_after[k];
  }
  model.layers = std::move(layers);
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
