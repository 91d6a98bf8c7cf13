#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include <weft/onnx.hpp>
#include <weft/onnx/arrays.hpp>
#include <weft/tiled.hpp>

#include "../model_io.hpp"
#include "input_shapes.hpp"
#include "job.hpp"
#include "options.hpp"

namespace weft_sim {

/// An ONNX model, with the files that were given for its inputs.
class OnnxCall {
 public:
  OnnxCall(const std::string& path, const Options& options)
      : model_(weft::load_onnx(
            path, {.allow_absent_weights = options.timing_only || options.element_bytes > 0})),
        given_(model_io::read_inputs(model_, options.inputs)) {
    for (const auto& [name, values] : given_) {
      const bool is_input = std::ranges::count(model_.inputs(), name, &weft::OnnxPort::name) > 0;
      if (!is_input && !model_.weights().contains(name))
        weft::detail::fail("the model has no input '", name, "'");
      inputs_.push_back({name, values.dtype(), values.shape()});
    }
    const Symbols symbols(model_, options.extents, given_);
    for (const weft::OnnxPort& port : model_.inputs()) {
      if (!port.is_optional && !given_.contains(port.name))
        inputs_.push_back({port.name, port.dtype, symbols.shape_of(port)});
    }
  }

  /// An input that acts as a shape, an axis or a condition becomes a constant of the program.
  weft::tiled::Program compile(const weft::tiled::Chip& chip, weft::tiled::Options options) {
    for (const weft::OnnxPort& port : model_.outputs()) options.output_names.push_back(port.name);
    weft::tiled::Labels labels;
    options.labels = &labels;
    for (;;) {
      weft::Arrays parameters;
      const auto trace = [&](const weft::Arrays& stand_ins) {
        return graph(parameters = stand_ins, labels);
      };
      try {
        return weft::tiled::compile(trace, inputs_, chip, options);
      } catch (const weft::detail::onnx::ValuesNeeded& needed) {
        if (!freeze(parameters, needed)) throw;
      }
    }
  }

  /// What the program runs on.
  weft::Arrays values() const {
    model_.require_weights();
    weft::Arrays values;
    values.reserve(inputs_.size());
    for (const weft::tiled::Input& input : inputs_) {
      if (!given_.contains(input.name)) {
        weft::detail::fail("input '", input.name, "' is missing: give --input ", input.name,
                           "=FILE.npy, or --timing-only");
      }
      values.push_back(given_.at(input.name));
    }
    return values;
  }

  std::string deliver(const weft::Arrays& outputs, const std::string& folder) const {
    weft::OnnxModel::Named named;
    std::string lines;
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      const weft::OnnxPort& port = model_.outputs()[k];
      named.emplace(port.name, outputs[k]);
      lines += weft::detail::join(model_io::one_line(port.name), ": ", port.type, " ",
                                  outputs[k].shape(), "\n");
    }
    if (!folder.empty()) model_io::write_outputs(model_, named, folder);
    return lines;
  }

 private:
  weft::Arrays graph(const weft::Arrays& parameters, weft::tiled::Labels& labels) const {
    weft::OnnxModel::Named arguments = given_;
    for (std::size_t k = 0; k < parameters.size(); ++k) arguments[inputs_[k].name] = parameters[k];
    const auto label = [&](const weft::OnnxNode& node) {
      labels.add(node.start, {node.name, node.is_half, node.is_quantized});
    };
    const weft::OnnxModel::Named named = model_.graph(arguments, {.on_node = label});
    weft::Arrays outputs;
    outputs.reserve(named.size());
    for (const weft::OnnxPort& port : model_.outputs()) outputs.push_back(named.at(port.name));
    return outputs;
  }

  /// Drops the inputs whose values the importer needs, and returns whether there were any.
  bool freeze(const weft::Arrays& parameters, const weft::detail::onnx::ValuesNeeded& needed) {
    for (std::size_t k = parameters.size(); k-- > 0;) {
      const auto node = weft::detail::graph::Handle::node(parameters[k]);
      if (std::ranges::count(needed.parameters, node) == 0) continue;
      const std::string& name = inputs_[k].name;
      if (!given_.contains(name))
        weft::detail::fail(needed.what(), ": give --input ", name, "=FILE.npy");
      inputs_.erase(inputs_.begin() + static_cast<std::ptrdiff_t>(k));
    }
    return inputs_.size() < parameters.size();
  }

  weft::OnnxModel model_;
  weft::OnnxModel::Named given_;
  std::vector<weft::tiled::Input> inputs_;
};

inline Workload onnx_workload(const std::string& path, const Options& options) {
  const auto compile = [loaded = OnnxCall(path, options), options](const weft::tiled::Chip& chip) {
    OnnxCall call = loaded;
    Job job{call.compile(chip, {options.timing_only, options.element_bytes}),
            {},
            [call, folder = options.output](const weft::Arrays& outputs) {
              return call.deliver(outputs, folder);
            }};
    if (job.has_values()) job.inputs = call.values();
    return job;
  };
  return {std::filesystem::path(path).filename().string(), compile};
}

}  // namespace weft_sim
