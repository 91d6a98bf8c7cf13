#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string_view>

#include <weft/onnx/narrow/stored_width.hpp>
#include <weft/onnx/operations.hpp>
#include <weft/onnx/table.hpp>

// Gathering and scattering.
namespace weft::detail::inline WEFT_ABI::onnx {

/// Updates the rows of `call[0]`, which are its first `row_axes` axes taken as one.
inline OnnxValue scattered(const Call& call, const Array& row_numbers, std::size_t row_axes) {
  check_same_type(call[0], call[2]);
  const Array target = as_matrix(call[0].array(), row_axes);
  const Array rows = reshape(row_numbers, {row_numbers.size()});
  const Array updates = reshape(call[2].array(), {rows.size(), target.shape()[1]});
  const std::string_view mode =
      call.attributes.choice("reduction", {"none", "add", "mean", "mul", "max", "min"});
  const Array result = [&] {
    using enum ScatterReduce::Reduction;
    if (mode == "none") return put(target, rows, updates);
    if (mode == "add") return scatter_add(target, rows, updates);
    if (mode == "mean") {
      if (!is_floating(target.dtype())) unsupported("the mean of integers");
      const Array ones = full({target.shape()[0], 1}, 1, target.dtype());
      return scatter_add(target, rows, updates) / scatter_add(ones, rows, 1);
    }
    const ScatterReduce scatter{mode == "mul" ? product : mode == "max" ? largest : smallest};
    return apply_custom(scatter, {target, rows, updates})[0];
  }();
  return call[0].computed(reshape(result, call[0].shape()));
}

/// The axis of GatherElements or ScatterElements, off which the indices may be fewer.
inline std::size_t element_axis(const Call& call) {
  const std::size_t axis = call[0].axis(call.attributes.integer("axis", 0));
  const Dims shape = call[0].shape();
  const Dims indices = call[1].shape();
  if (indices.size() != shape.size() ||
      !std::ranges::equal(indices.without(axis), shape.without(axis), std::less_equal{})) {
    fail("indices of shape ", indices, " do not suit shape ", shape);
  }
  return axis;
}

inline OnnxValue import_gather_elements(const Call& call) {
  const std::size_t axis = element_axis(call);
  Array x = call[0].array();
  for (std::size_t other = 0; other < x.rank(); ++other) {
    const Index extent = call[1].shape()[other];
    if (other != axis && extent != x.shape()[other])
      x = slice_along(x, static_cast<Index>(other), range(0, extent));
  }
  return call[0].moved(take_along_axis(x, call[1].array(), static_cast<Index>(axis)));
}

inline OnnxValue import_scatter_elements(const Call& call) {
  const std::size_t axis = element_axis(call);
  const Dims shape = call[0].shape();
  const Array indices = call[1].array();
  if (call[2].shape() != indices.shape())
    fail("updates of shape ", call[2].shape(), " do not match indices of shape ", indices.shape());
  Array cells(Index{0});
  for (std::size_t k = 0; k < shape.size(); ++k) {
    cells = cells * shape[k] + (k == axis ? resolved(indices, shape[k])
                                          : positions(indices.shape()[k], shape.size() - 1 - k));
  }
  return scattered(call, cells, shape.size());
}

/// The row-major position of each tuple of indices, over the batch axes and those that it indexes.
inline Array row_numbers(const Array& indices, const Dims& shape, Index batch_dims) {
  const Dims given = indices.shape();
  const auto batch = static_cast<std::size_t>(batch_dims);
  if (batch_dims < 0 || batch >= std::min(given.size(), shape.size() + 1) ||
      given.back() > std::ssize(shape) - batch_dims ||
      given.part(0, batch) != shape.part(0, batch)) {
    fail("indices of shape ", given, " with ", batch_dims, " batch axes do not suit shape ", shape);
  }
  const Dims tuples = given.without(given.size() - 1);
  const Dims leading = joined(given.part(0, batch), Dims::filled(tuples.size() - batch, 1));
  Array rows = reshape(positions(leading.product()), leading);
  for (Index k = 0; k < given.back(); ++k) {
    const Index extent = shape[batch + static_cast<std::size_t>(k)];
    rows = rows * extent + resolved(pick(indices, -1, k), extent);
  }
  return spread_to(rows, tuples);
}

inline OnnxValue import_gather_nd(const Call& call) {
  const Dims shape = call[0].shape();
  const Index batch_dims = call.attributes.integer("batch_dims", 0);
  const Array rows = row_numbers(call[1].array(), shape, batch_dims);
  const auto row_axes = static_cast<std::size_t>(batch_dims + call[1].shape().back());
  const Array taken = take(as_matrix(call[0].array(), row_axes), rows, 0);
  return call[0].moved(reshape(taken, joined(rows.shape(), shape.part(row_axes, shape.size()))));
}

inline OnnxValue import_scatter_nd(const Call& call) {
  const Dims shape = call[0].shape();
  const Array rows = row_numbers(call[1].array(), shape, 0);
  const auto row_axes = static_cast<std::size_t>(call[1].shape().back());
  const Dims needed = joined(rows.shape(), shape.part(row_axes, shape.size()));
  if (call[2].shape() != needed)
    fail("updates must have shape ", needed, ", not ", call[2].shape());
  return scattered(call, rows, row_axes);
}

inline OnnxValue import_reverse_sequence(const Call& call) {
  const Index time_axis = call.attributes.integer("time_axis", 0);
  const Index batch_axis = call.attributes.integer("batch_axis", 1);
  const Dims shape = call[0].shape();
  if (time_axis < 0 || time_axis > 1 || batch_axis != 1 - time_axis || shape.size() < 2 ||
      call[1].shape() != Dims{shape[call[0].axis(batch_axis)]}) {
    fail("lengths of shape ", call[1].shape(), " and its axes do not suit shape ", shape);
  }
  const std::size_t time = call[0].axis(time_axis);
  const Array steps = positions(shape[time], shape.size() - 1 - time);
  const Array lengths =
      reshape(call[1].array(), joined({-1}, Dims::filled(shape.size() - 2 + time, 1)));
  const Array sources = where(steps < lengths, lengths - 1 - steps, steps);
  return call[0].moved(take_along_axis(call[0].array(), sources, time_axis));
}

WEFT_COMPILED void add_indexing(Table& table) {
  table.add("Gather", 2, "axis", [](const Call& call) {
    return call[0].moved(taken(call[0], call[1].array(), call.attributes.integer("axis", 0)));
  });
  table.add("GatherElements", 2, "axis", import_gather_elements);
  table.add("GatherND", 2, "batch_dims", import_gather_nd);
  table.add("Scatter", 3, "axis", import_scatter_elements);
  table.add("ScatterElements", 3, "axis reduction", import_scatter_elements);
  table.add("ScatterND", 3, "reduction", import_scatter_nd);
  table.add("ReverseSequence", 2, "batch_axis time_axis", import_reverse_sequence);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
