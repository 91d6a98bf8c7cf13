#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/onnx/operators/interpolation.hpp>
#include <weft/onnx/operators/windows.hpp>

// Operators that read images at positions which are themselves values.
namespace weft::detail::inline WEFT_ABI::onnx {

/// For every point of a grid: one cell that it reads, and with what weight.
struct Neighbour {
  Array cell;
  Array weight;
  Array is_inside = Array(true);
};

inline std::string_view sampling_mode(const Attributes& attributes) {
  return attributes.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
}

/// Those along one axis of a coordinate that runs from -1 to 1.
inline std::vector<Neighbour> neighbours(const Array& coordinate, Index extent,
                                         const Attributes& attributes) {
  const bool aligns = attributes.flag("align_corners");
  const Array exact =
      aligns ? (coordinate + 1) / 2 * (extent - 1) : ((coordinate + 1) * extent - 1) / 2;
  const Array at = clip(exact, -0x1p40, 0x1p40);
  const Array below = cast<std::int64_t>(floor(at));
  const Array t = at - floor(at);
  const std::string_view mode = sampling_mode(attributes);
  std::vector<Neighbour> all{{below, 1 - t}, {below + 1, t}};
  if (mode == "nearest") all = {{cast<std::int64_t>(round(at)), ones_like(at)}};
  if (mode.ends_with("cubic")) {
    constexpr double a = -0.75;
    all = {{below - 1, cubic_far(1 + t, a)},
           {below, cubic_near(t, a)},
           {below + 1, cubic_near(1 - t, a)},
           {below + 2, cubic_far(2 - t, a)}};
  }

  const std::string_view padding =
      attributes.choice("padding_mode", {"zeros", "border", "reflection"});
  for (Neighbour& neighbour : all) {
    Array& cell = neighbour.cell;
    if (padding == "zeros") {
      neighbour.is_inside = cell >= 0 && cell < extent;
      // Blending passes NaN on through its weights. Without any, NaN is just no cell.
      if (mode == "nearest") neighbour.is_inside = neighbour.is_inside && !isnan(at);
    }
    if (padding == "reflection") {
      // The mirror stands on the outermost cells, or else just beyond them.
      const Index period = aligns ? 2 * extent - 2 : 2 * extent;
      const Array phase = mod(cell, period);
      cell = where(phase < extent, phase, (aligns ? period : period - 1) - phase);
    }
    cell = clip(cell, 0, extent - 1);
  }
  return all;
}

inline OnnxValue import_grid_sample(const Call& call) {
  const Dims shape = call[0].shape();
  const Dims space = space_of(shape);
  Array grid = call[1].array();
  if (grid.rank() != shape.size() || grid.shape()[0] != shape[0] || space.product() == 0 ||
      grid.shape().back() != std::ssize(space) || !is_floating(grid.dtype())) {
    fail("a grid of shape ", grid.shape(), " does not suit images ", shape);
  }
  if (space.size() > 3) unsupported("sampling in more than 3 dimensions");

  // Weights of float32 do not add up to one closely enough for wider values.
  const bool blends = sampling_mode(call.attributes) != "nearest";
  if (blends && call[0].dtype() != DType::float32) grid = cast<double>(grid);

  // A cell is numbered through the whole batch. The grid lists the last axis first.
  std::vector<Neighbour> corners{{positions(shape[0], space.size()), full({}, 1, grid.dtype())}};
  for (std::size_t k = 0; k < space.size(); ++k) {
    const Array coordinate = pick(grid, -1, static_cast<Index>(space.size() - 1 - k));
    std::vector<Neighbour> longer;
    for (const Neighbour& next : neighbours(coordinate, space[k], call.attributes)) {
      for (const Neighbour& corner : corners) {
        longer.push_back({corner.cell * space[k] + next.cell, corner.weight * next.weight,
                          corner.is_inside && next.is_inside});
      }
    }
    corners = std::move(longer);
  }
  const Dims order = channels_last(shape.size());
  const Array pixels = as_matrix(call[0].in_order(order), shape.size() - 1);
  Array total;
  for (const Neighbour& corner : corners) {
    Array term = take(pixels, corner.cell, 0);
    if (blends) term = as_inexact(term) * expand_dims(corner.weight, -1);
    term = where(expand_dims(corner.is_inside, -1), term, Array(false));
    total = &corner == corners.data() ? term : total + term;
  }
  return {narrowed(total, call[0].type()), call[0].type(), order};
}

inline OnnxValue import_affine_grid(const Call& call) {
  const Dims shape = call[1].dims();
  checked_count("size", shape);
  const Dims space = space_of(shape);
  const auto count = std::ssize(space);
  if (call[0].shape() != Dims{shape[0], count, count + 1})
    fail("matrices of shape ", call[0].shape(), " do not suit size ", shape);
  const Dims spread = joined(joined({shape[0]}, Dims::filled(space.size(), 1)), {count, count + 1});
  const Array theta = reshape(cast<double>(call[0].array()), spread);
  Array grid = pick(theta, -1, count);
  for (std::size_t k = 0; k < space.size(); ++k) {
    const Array cells = positions(space[k], space.size() - k);
    const Array coordinate = call.attributes.flag("align_corners")
                                 ? 2 * cells / std::max<Index>(space[k] - 1, 1) - 1
                                 : (2 * cells + 1) / space[k] - 1;
    grid = grid + pick(theta, -1, count - 1 - static_cast<Index>(k)) * coordinate;
  }
  return call[0].computed(grid);
}

/// Along one axis: `bins` means of evenly spaced linear samples between two ends of a region.
inline Taps bin_taps(const Call& call, double start, double end, Index bins, Index extent) {
  const bool shifts = call.node.opset >= 16 &&
                      call.attributes.choice("coordinate_transformation_mode",
                                             {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const double scale = call.attributes.real("spatial_scale", 1);
  const double first = start * scale - (shifts ? 0.5 : 0);
  const double length = shifts ? (end - start) * scale : std::max((end - start) * scale, 1.0);
  if (!std::isfinite(first + length)) fail("a region is not finite");
  Index samples = call.attributes.integer("sampling_ratio", 0);
  if (samples <= 0) samples = convert<Index>(std::ceil(static_cast<float>(length / bins)));
  const double share = samples > 0 ? 1.0 / samples : 0;
  samples = static_cast<Index>(table_size(std::max<Index>(samples, 1)));

  Taps taps(bins, 2 * samples);
  for (Index i = 0; i < bins * samples; ++i) {
    const double at = first + (i + 0.5) * length / (bins * samples);
    const double weight = at < -1 || at > extent ? 0 : share;
    const double inside = std::clamp(at, 0.0, extent - 1.0);
    const auto below = static_cast<Index>(inside);
    taps.add(below, weight * (1 - (inside - below)));
    taps.add(std::min(below + 1, extent - 1), weight * (inside - below));
  }
  return taps;
}

/// The regions' values decide the tables, so gradients reach only the images.
inline OnnxValue import_roi_align(const Call& call) {
  call.attributes.choice("mode", {"avg"});
  const Dims shape = call[0].shape();
  const Index count = call[2].size();
  if (shape.size() != 4 || shape[2] * shape[3] == 0 || call[1].shape() != Dims{count, 4})
    fail("images ", shape, " and regions ", call[1].shape(), " do not suit ", count, " indices");
  const Index height = window_extent(call.attributes, "output_height");
  const Index width = window_extent(call.attributes, "output_width");
  if (count == 0) return call[0].moved(full({0, shape[1], height, width}, 0, call[0].dtype()));

  call.compute_inputs();
  const Reals corners = call[1].reals();
  const Array images = call[0].in_order(channels_last(4));
  Arrays regions;
  for (const Index image : call[2].integers()) {
    if (image < 0 || image >= shape[0]) fail("there is no image ", image, " in shape ", shape);
    const double* const box = &corners[4 * regions.size()];
    Taps across = bin_taps(call, box[0], box[2], width, shape[3]);
    const auto [left, right] = std::ranges::minmax(across.cells);
    for (Index& cell : across.cells) cell -= left;
    const Array strip = slice_along(pick(images, 0, image), 1, range(left, right + 1));
    const Array rows = resampled(strip, 0, bin_taps(call, box[1], box[3], height, shape[2]));
    regions.push_back(resampled(rows, 1, across));
  }
  return {narrowed(stack(regions, 0), call[0].type()), call[0].type(), channels_last(4)};
}

WEFT_COMPILED void add_sampling(Table& table) {
  table.add("GridSample", 2, "align_corners mode padding_mode", import_grid_sample);
  table.add("AffineGrid", 2, "align_corners", import_affine_grid);
  table.add("RoiAlign", 3,
            "coordinate_transformation_mode mode output_height output_width sampling_ratio "
            "spatial_scale",
            import_roi_align);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
