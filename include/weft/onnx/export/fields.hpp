#pragma once

#include <cstddef>

#include <weft/onnx/export/spellings/windows.hpp>
#include <weft/onnx/export/standard.hpp>

// The attributes of the operators in weft's own domain. Each `fields` lists an operation's members
// once, for writing and for reading. The names are part of the format.
namespace weft::detail::inline WEFT_ABI::onnx::saving {

struct FieldWriter {
  void operator()(const char* name, Index value) { list.emplace(name, value); }
  void operator()(const char* name, const Dims& values) { list.emplace(name, list_of(values)); }

  AttributeList list;
};

struct FieldReader {
  void operator()(const char* name, Index& value) const { value = given.integer(name); }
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
void fields(auto& field, ops::Indexed& op) { field("axis", op.axis); }

void fields(auto& field, Layout& layout) {
  field("shape", layout.shape);
  field("strides", layout.strides);
  field("offset", layout.offset);
}
template <bool Adds>
void fields(auto& field, ops::UpdatePart<Adds>& op) {
  fields(field, op.part);
}
void fields(auto& field, ops::AsStrided& op) {
  Layout layout{op.target, op.strides, op.offset.value_or(0)};
  fields(field, layout);
  op = {layout.shape, layout.strides, layout.offset};
}

void fields(auto& field, ConvOptions& options) {
  Shape<4> cells = options.padding.cells();
  field("strides", options.strides.values);
  field("padding", cells);
  field("dilations", options.dilations.values);
  options.padding = {cells[0], cells[1], cells[2], cells[3]};
}
void fields(auto& field, ops::Conv2d& op) {
  fields(field, op.options);
  field("groups", op.options.groups);
}
void fields(auto& field, ops::Im2col& op) {
  field("window", op.taps);
  fields(field, op.options);
}

/// The operation as a file holds it, where padding is always a number of cells.
template <class Op>
Op made_explicit(Op op, const Application& /*a*/) {
  return op;
}
inline Padding padding_of(const Window& w) {
  return {w.y.pad_before, pad_after(w.y), w.x.pad_before, pad_after(w.x)};
}
inline ops::Conv2d made_explicit(ops::Conv2d op, const Application& a) {
  op.options.padding = padding_of(op.window(a[0].shape(), a[1].shape()));
  return op;
}
inline ops::Im2col made_explicit(ops::Im2col op, const Application& a) {
  op.options.padding = padding_of(slide_window(op.name, a[0].shape(), op.taps, op.options));
  return op;
}

}  // namespace weft::detail::inline WEFT_ABI::onnx::saving
