#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include <weft/nn/generator.hpp>
#include <weft/onnx.hpp>

namespace weft_run {

using Extents = std::map<std::string, weft::Index>;

/// Adds to those chosen the symbols that the given inputs decide.
inline Extents known_extents(const weft::OnnxModel& model, const weft::OnnxModel::Named& given,
                             const Extents& chosen) {
  Extents known = chosen, unused = chosen;
  for (const weft::OnnxPort& port : model.inputs()) {
    if (!port.shape) continue;
    const std::vector<weft::OnnxExtent>& shape = *port.shape;
    const auto input = given.find(port.name);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::string& symbol = shape[axis].symbol;
      if (symbol.empty()) continue;
      unused.erase(symbol);
      if (input != given.end() && axis < input->second.rank())
        known.emplace(symbol, input->second.shape()[axis]);
    }
  }
  if (!unused.empty()) throw weft::Error("no input has an extent '" + unused.begin()->first + "'");
  return known;
}

/// Fills in the inputs that are needed. Integers are 0 or 1, which suits both indices and masks.
inline void add_random_inputs(const weft::OnnxModel& model, weft::OnnxModel::Named& inputs,
                              const Extents& chosen) {
  const Extents known = known_extents(model, inputs, chosen);
  weft::Generator generator(0);
  for (const weft::OnnxPort& port : model.inputs()) {
    if (port.is_optional || inputs.contains(port.name)) continue;
    if (!port.shape)
      throw weft::Error("input '" + port.name + "' declares no shape, so give its values");
    weft::Dims shape;
    for (const auto& [value, symbol] : *port.shape)
      shape.push_back(value.value_or(known.contains(symbol) ? known.at(symbol) : 1));
    const bool is_integral = port.type == "bool" || port.type.find("int") != std::string::npos;
    const weft::Array values =
        is_integral ? randint(generator, shape, 0, 2) : weft::normal<float>(generator, shape);
    inputs.emplace(port.name, eval(cast(values, port.dtype)));
  }
}

}  // namespace weft_run
