#pragma once

#include <cstddef>
#include <optional>

#include <weft/onnx/export/spellings/custom.hpp>
#include <weft/onnx/export/standard.hpp>

// The attributes of the operators in weft's own domain. Each `fields` lists an operation's members
// once, for writing and for reading. The names are part of the format.
namespace weft::detail::inline WEFT_ISA::onnx::saving {

struct FieldWriter {
  void operator()(const char* name, Index value) { list.emplace(name, value); }
  void operator()(const char* name, bool value) { list.emplace(name, Index{value}); }
  void operator()(const char* name, const Dims& values) { list.emplace(name, list_of(values)); }
  /// A plain attribute would hold only a float32.
  void operator()(const char* name, double value) {
    list.emplace(name, Value(stored_scalar(value)));
  }

  AttributeList list;
};

struct FieldReader {
  void operator()(const char* name, Index& value) const { value = given.integer(name); }
  void operator()(const char* name, bool& value) const { value = given.integer(name) != 0; }
  void operator()(const char* name, double& value) const { value = given.tensor(name).real(); }
  void operator()(const char* name, Dims& values) const {
    if (!given.has(name)) fail("attribute ", name, " is missing");
    values = to_shape(given.integers(name));
  }
  template <std::size_t N>
  void operator()(const char* name, Shape<N>& values) const {
    Dims list;
    (*this)(name, list);
    if (list.size() != N) fail("attribute ", name, " must have ", N, " entries");
    values = to_shape<N>(list);
  }

  const Attributes& given;
};

void fields(auto& /*field*/, ops::Map& /*op*/) {}
void fields(auto& /*field*/, ops::Marker& /*op*/) {}
void fields(auto& /*field*/, ops::PickLabels& /*op*/) {}
void fields(auto& field, ops::AlongAxis& op) { field("axis", op.axis); }
void fields(auto& field, ops::Indexed& op) { field("axis", op.axis); }
void fields(auto& field, ops::IsLastUse& op) { field("extent", op.extent); }
void fields(auto& field, ops::OneHot<float>& op) { field("classes", op.classes); }
void fields(auto& field, ops::LayerNorm& op) { field("epsilon", op.epsilon); }

void fields(auto& field, ops::IsClose& op) {
  field("rtol", op.rtol);
  field("atol", op.atol);
}
void fields(auto& field, ops::Reduce& op) {
  field("axes", op.axes);
  field("all_axes", op.every_axis);
  field("keepdims", op.keep);
}
void fields(auto& field, ops::ArgTopK& op) {
  field("axis", op.axis);
  field("k", op.k);
}
void fields(auto& field, ops::AddAlongAxis<ops::TakeAlongAxis>& op) {
  field("axis", op.axis);
  field("shape", op.source);
}

void fields(auto& field, Layout& layout) {
  field("shape", layout.shape);
  field("strides", layout.strides);
  field("offset", layout.offset);
}
void fields(auto& field, ops::ReadPart& op) { fields(field, op.part); }
template <bool Adds>
void fields(auto& field, ops::UpdatePart<Adds>& op) {
  fields(field, op.part);
}
void fields(auto& field, ops::AsStrided& op) {
  Layout layout{op.target, op.strides, op.offset.value_or(0)};
  fields(field, layout);
  op = {layout.shape, layout.strides, layout.offset};
}

void pool_fields(auto& field, ConvOptions& options) {
  Shape<4> cells = options.padding.cells();
  bool is_same = options.padding.is_same();
  field("strides", options.strides.values);
  field("padding", cells);
  field("same", is_same);
  options.padding = is_same ? Padding::same() : Padding{cells[0], cells[1], cells[2], cells[3]};
}
void fields(auto& field, ops::Conv2d& op) {
  pool_fields(field, op.options);
  field("dilations", op.options.dilations.values);
  field("groups", op.options.groups);
}
void fields(auto& field, ops::Im2col& op) {
  field("window", op.taps);
  pool_fields(field, op.options);
  field("dilations", op.options.dilations.values);
}
template <bool Averages>
void fields(auto& field, ops::Pool<Averages>& op) {
  field("window", op.taps);
  pool_fields(field, op.options);
}
template <bool Back>
void fields(auto& field, ops::MaxPoolRoute<Back>& op) {
  field("window", op.taps);
  pool_fields(field, op.options);
}
template <std::size_t Of>
void fields(auto& field, ops::ConvGradient<ops::Conv2d, Of>& op) {
  fields(field, op.forward);
  field("shape", op.own_shape);
}
void fields(auto& field, ops::Col2im<ops::Im2col>& op) {
  fields(field, op.forward);
  field("shape", op.images);
}
void fields(auto& field, ops::AveragePoolGradient<ops::Pool<true>>& op) {
  fields(field, op.forward);
  field("shape", op.images);
}

void fields(auto& field, OutputOf<graph::StackPointers>& op) { field("side", op.output); }
void fields(auto& field, OutputOf<CheckRange>& op) {
  auto type = static_cast<Index>(op.custom.type);
  field("type", type);
  if (type != 0) op.custom.type = element_type(type);
}

}  // namespace weft::detail::inline WEFT_ISA::onnx::saving
