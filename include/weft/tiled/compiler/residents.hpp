#pragma once

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include <weft/tiled/compiler/bound.hpp>
#include <weft/tiled/compiler/product_rules.hpp>

namespace weft::detail::inline WEFT_ISA::manycore::tiling {

/// Only the results of layers stay in SRAM. So inputs and constants that are read again and again,
/// as the weights of a scan are, get a layer that copies them, up to a quarter of all SRAM.
inline void add_resident_copies(Model& model, const Chip& chip) {
  constexpr double least_reads = 3;
  std::vector<double> read(model.tensors.size());
  for (const Layer& layer : model.layers) {
    std::map<Id, double> own;
    for (const Source& source : layer.sources)
      own[source.tensor] = std::max(own[source.tensor], elements_read(layer, source));
    for (const auto& [tensor, elements] : own) read[tensor] += elements;
  }

  double room = real(chip.sram_bytes) * real(chip.cores()) / 4;
  std::map<Id, Id> copies;
  std::vector<Layer> layers;
  for (Layer& layer : model.layers) {
    for (Source& source : layer.sources) {
      const ModelTensor tensor = model.tensors[source.tensor];
      const double elements = real(tensor.info.shape.product());
      const double bytes = elements * real(tensor.info.element_bytes);
      if (tensor.is_given() && !tensor.is_gathered && !copies.contains(source.tensor) &&
          elements > 1 && read[source.tensor] >= least_reads * elements && bytes <= room) {
        room -= bytes;
        Layer copy = copy_layer({source.tensor, row_major(tensor.info.shape)}, tensor.info.dtype);
        copy.name = "load " + tensor.info.name;
        copies[source.tensor] = copy.result = copy.head_result =
            model.add_tensor(tensor.info.name, tensor.info.dtype, tensor.info.shape);
        layers.push_back(std::move(copy));
      }
      if (const auto found = copies.find(source.tensor); found != copies.end())
        source.tensor = found->second;
    }
    layers.push_back(std::move(layer));
  }
  model.layers = std::move(layers);
}

}  // namespace weft::detail::inline WEFT_ISA::manycore::tiling
