#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <weft/onnx/document.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// An Array that a caller gave for an input or a weight.
struct GivenArray {
  ValueId id;
  ElementType type;
  Array array;
  AxisSet open_axes;  // Those whose extent the model does not fix.
};
using Arguments = std::vector<GivenArray>;

inline std::string describe(const std::vector<OnnxExtent>& shape) {
  std::string text;
  for (const OnnxExtent& extent : shape) {
    if (!text.empty()) text += ", ";
    text += extent.value            ? join(*extent.value)
            : extent.symbol.empty() ? "?"
                                    : printable(extent.symbol);
  }
  return "(" + text + (shape.size() == 1 ? ",)" : ")");
}

/// What a model can be called with.
class ModelSignature {
 public:
  explicit ModelSignature(const Document& document) {
    for (const ModelPort& input : document.inputs) {
      ports_.emplace(input.declared.name, input);
      if (!input.declared.is_optional) {
        required_.push_back(input.declared.name);
      } else if (const OnnxValue& fallback = document.constants[input.id];
                 fallback.type() != input.type) {
        fail("input ", quote(input.declared.name), " is ", input.declared.type,
             ", but its initializer is ", info(fallback.type()).name);
      } else {
        Symbols symbols;
        check_shape(input.declared, fallback.shape(), symbols);
      }
    }
    for (const auto& [name, id] : document.initializers) {
      const OnnxValue& weight = document.constants[id];
      std::vector<OnnxExtent> shape;
      for (const Index extent : weight.shape()) shape.push_back({extent});
      const OnnxPort declared{name, std::string(info(weight.type()).name), weight.dtype(), shape};
      if (is_floating(weight.dtype())) ports_.emplace(name, ModelPort{declared, weight.type(), id});
    }
  }

  /// Checks names, types and shapes. A symbol must have one value in all inputs.
  Arguments bind(const OnnxModel::Named& given) const {
    Arguments arguments;
    Symbols symbols;
    for (const auto& [name, array] : given) {
      const auto found = ports_.find(name);
      if (found == ports_.end()) fail("the model has no input ", quote(name), needs());
      const ModelPort& port = found->second;
      if (array.dtype() != port.declared.dtype && array.dtype() != info(port.type).carrier) {
        fail("input ", quote(name), " must be ", name_of(port.declared.dtype), ", not ",
             name_of(array.dtype()));
      }
      check_shape(port.declared, array.shape(), symbols);
      arguments.push_back({port.id, port.type, array, open_axes(port.declared, array.rank())});
    }
    for (const std::string& name : required_) {
      if (!given.contains(name))
        fail("input ", quote(name), " is missing", required_.size() > 1 ? needs() : "");
    }
    return arguments;
  }

 private:
  /// The value of each symbol, and the input that it came from.
  using Symbols = std::map<std::string, std::pair<Index, std::string>>;

  static AxisSet open_axes(const OnnxPort& port, std::size_t rank) {
    AxisSet axes;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (!port.shape || !(*port.shape)[axis].value) axes.insert(axis);
    }
    return axes;
  }

  static void check_shape(const OnnxPort& port, const Dims& shape, Symbols& symbols) {
    if (!port.shape) return;
    const std::vector<OnnxExtent>& declared = *port.shape;
    const auto allows = [](const OnnxExtent& extent, Index value) {
      return extent.value.value_or(value) == value;
    };
    if (!std::ranges::equal(declared, shape, allows))
      fail("input ", quote(port.name), " must have shape ", describe(declared), ", not ", shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::string& symbol = declared[axis].symbol;
      if (symbol.empty() || symbol == "?") continue;
      const auto& [value, source] =
          symbols.try_emplace(symbol, shape[axis], port.name).first->second;
      if (value != shape[axis]) {
        fail("the extent ", quote(symbol), " is ", value, " in input ", quote(source), ", but ",
             shape[axis], " in input ", quote(port.name));
      }
    }
  }

  std::string needs() const { return listing("; it needs ", required_); }

  std::map<std::string, ModelPort> ports_;
  std::vector<std::string> required_;
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
