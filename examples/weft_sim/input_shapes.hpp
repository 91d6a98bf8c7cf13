#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <map>
#include <string>
#include <system_error>
#include <vector>

#include <weft/onnx.hpp>

namespace weft_sim {

/// The values of a model's symbolic extents, from arguments such as "batch=1" and from the inputs
/// that have files.
class Symbols {
 public:
  Symbols(const weft::OnnxModel& model, const std::vector<std::string>& arguments,
          const weft::OnnxModel::Named& given) {
    for (const std::string& argument : arguments) add(model, argument);
    for (const weft::OnnxPort& port : model.inputs()) {
      if (given.contains(port.name)) add(port, given.at(port.name).shape());
    }
  }

  weft::Dims shape_of(const weft::OnnxPort& port) const {
    const std::string input = "input '" + port.name + "'";
    const std::string give_file = "--input " + port.name + "=FILE.npy";
    if (!port.shape) weft::detail::fail(input, " has no declared shape: give ", give_file);
    weft::Dims shape;
    for (const auto& [value, symbol] : *port.shape) {
      if (value) {
        shape.push_back(*value);
      } else if (values_.contains(symbol)) {
        shape.push_back(values_.at(symbol));
      } else if (is_name(symbol)) {
        weft::detail::fail(input, " has the symbolic extent '", symbol, "': give --extent ", symbol,
                           "=N, or ", give_file);
      } else {
        weft::detail::fail(input, " has an unknown extent on axis ", shape.size(), ": give ",
                           give_file);
      }
    }
    return shape;
  }

 private:
  /// Some exporters write "?" for extents that have nothing to do with each other.
  static bool is_name(const std::string& symbol) { return !symbol.empty() && symbol != "?"; }

  void set(const std::string& symbol, weft::Index value) {
    const weft::Index known = values_.try_emplace(symbol, value).first->second;
    if (known != value)
      weft::detail::fail("the extent '", symbol, "' is given as both ", known, " and ", value);
  }

  void add(const weft::OnnxModel& model, const std::string& argument) {
    const std::size_t equals = argument.rfind('=');
    const char* const end = argument.data() + argument.size();
    weft::Index value = 0;
    const auto [stop, error] = std::from_chars(argument.data() + (equals + 1), end, value);
    if (equals == std::string::npos || error != std::errc() || stop != end || value < 0)
      weft::detail::fail("--extent ", argument, " is not NAME=N");
    const std::string symbol = argument.substr(0, equals);
    const auto has_symbol = [&](const weft::OnnxPort& port) {
      return port.shape && std::ranges::count(*port.shape, symbol, &weft::OnnxExtent::symbol) > 0;
    };
    if (!is_name(symbol) || std::ranges::none_of(model.inputs(), has_symbol))
      weft::detail::fail("no input of the model has the symbolic extent '", symbol, "'");
    set(symbol, value);
  }

  /// A shape of the wrong rank is left for the model to refuse.
  void add(const weft::OnnxPort& port, const weft::Dims& shape) {
    if (!port.shape || port.shape->size() != shape.size()) return;
    const weft::Index* next = shape.begin();
    for (const weft::OnnxExtent& extent : *port.shape) {
      if (is_name(extent.symbol)) set(extent.symbol, *next);
      ++next;
    }
  }

  std::map<std::string, weft::Index> values_;
};

}  // namespace weft_sim
