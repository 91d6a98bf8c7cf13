#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include <weft/onnx/operators/windows.hpp>
#include <weft/onnx/table.hpp>

// Images have their channels last throughout.
namespace weft::detail::inline WEFT_ABI::onnx {

/// Whether weft's pooling kernels can do it: they need each window to touch the image.
inline bool has_kernel(const Slides& slides) {
  return slides.size() <= 2 && std::ranges::all_of(slides, [](const Slide& slide) {
           return slide.dilation == 1 && slide.before < slide.taps && slide.input > 0 &&
                  slide.output > 0 && slide.needed_after() < slide.taps;
         });
}

inline Array pool_by_kernel(const Array& images, const Slides& slides, bool averages) {
  if (slides.size() == 1)
    return squeeze(pool_by_kernel(expand_dims(images, 1), {Slide{}, slides[0]}, averages), 1);
  const Slide& y = slides[0];
  const Slide& x = slides[1];
  const PoolOptions options{{y.stride, x.stride},
                            Padding{y.before, y.needed_after(), x.before, x.needed_after()}};
  return averages ? weft::average_pool(images, {y.taps, x.taps}, options)
                  : weft::max_pool(images, {y.taps, x.taps}, options);
}

/// A view of all windows: the axes of the result, then one for the taps along each axis of space.
inline Array windows_of(const Array& images, const Slides& slides, const Array& fill) {
  Dims after{0};
  for (const Slide& slide : slides) after.push_back(slide.needed_after());
  const Dims before = joined(joined({0}, each(slides, &Slide::before)), {0});
  // Padding by nothing copies too, which gives as_strided a storage of its own.
  const Array whole = make(ops::Pad{before, joined(after, {0})}, images, fill);
  Dims shape = whole.shape();
  Dims strides = row_major(shape).strides;
  for (std::size_t k = 0; k < slides.size(); ++k) {
    const Slide& slide = slides[k];
    shape.push_back(slide.taps);
    // Where there is no window, the images do not bound the dilation.
    strides.push_back(slide.taps > 1 && slide.output > 0 ? strides[k + 1] * slide.dilation : 0);
    shape[k + 1] = slide.output;
    strides[k + 1] *= slide.output > 1 ? slide.stride : 0;
  }
  return as_strided(whole, shape, strides);
}

inline Dims tap_axes(const Slides& slides) {
  return axes_between(slides.size() + 2, 2 * slides.size() + 2);
}

inline Array window_sums(const Array& images, const Slides& slides) {
  return sum(windows_of(images, slides, Array(false)), tap_axes(slides));
}

struct Pooling {
  explicit Pooling(const Call& call)
      : slides(slides_of(call.attributes, space_of(call[0].shape()),
                         to_shape(call.attributes.integers("kernel_shape")))),
        order(channels_last(call[0].rank())),
        images(call[0].in_order(order)),
        type(call[0].type()) {}

  OnnxValue result(const Array& pooled) const { return {narrowed(pooled, type), type, order}; }

  Slides slides;
  Dims order;
  Array images;
  ElementType type;
};

/// The position of each window's first largest cell in the whole NC... tensor.
inline Array winners(const Call& call, const Pooling& pooling, const Array& largest) {
  const Dims shape = call[0].shape();
  Dims numbering = axes_between(0, shape.size());
  if (call.attributes.flag("storage_order")) std::reverse(numbering.begin() + 2, numbering.end());
  Array cells(Index{0});
  for (const Index axis : numbering) {
    const auto k = static_cast<std::size_t>(axis);
    cells = cells * shape[k] + positions(shape[k], shape.size() - 1 - k);
  }
  const auto rows = [&](const Array& images, const Array& fill) {
    const Array windows = windows_of(images, pooling.slides, fill);
    return reshape(windows,
                   joined(largest.shape(), {each(pooling.slides, &Slide::taps).product()}));
  };
  const Array places = rows(with_axes(cells, pooling.order), Array(Index{-1}));
  const Array values = rows(pooling.images, Array(false));
  const Array wins = places >= 0 && (values == expand_dims(largest, -1) || isnan(values));
  return squeeze(take_along_axis(places, argmax(wins, -1, keepdims), -1), -1);
}

inline Values import_max_pool(const Call& call) {
  const Pooling pooling(call);
  const Slides& slides = pooling.slides;
  const Array largest =
      has_kernel(slides)
          ? pool_by_kernel(pooling.images, slides, false)
          : max(windows_of(pooling.images, slides, extreme_of(call[0].dtype(), false)),
                tap_axes(slides));
  if (!call.wants(1)) return {pooling.result(largest)};
  return {pooling.result(largest),
          {winners(call, pooling, largest), ElementType::int64, pooling.order}};
}

inline OnnxValue import_average_pool(const Call& call) {
  Pooling pooling(call);
  Slides& slides = pooling.slides;
  if (call.attributes.flag("count_include_pad")) {
    // What ceil mode adds beyond the pads never counts, except in ONNX's case with dilations.
    for (std::size_t k = 0; k < slides.size(); ++k) {
      Slide& slide = slides[k];
      if (slide.dilation > 1 && slide.needed_after() > slide.after)
        unsupported("count_include_pad with a dilated window that ceil_mode lets overhang");
      pooling.images =
          padded_along(pooling.images, static_cast<Index>(k + 1), slide.before, slide.after);
      slide.input += std::exchange(slide.before, 0) + std::exchange(slide.after, 0);
    }
  }
  if (has_kernel(slides)) return pooling.result(pool_by_kernel(pooling.images, slides, true));
  const Array ones =
      full(joined(joined({1}, each(slides, &Slide::input)), {1}), 1, call[0].dtype());
  return pooling.result(window_sums(pooling.images, slides) / window_sums(ones, slides));
}

inline double power_of(const Call& call) {
  const Index p = call.attributes.integer("p", 2);
  if (p < 1) fail("p = ", p, " is not positive");
  return static_cast<double>(p);
}

inline OnnxValue import_lp_pool(const Call& call) {
  const Pooling pooling(call);
  const double p = power_of(call);
  return pooling.result(pow(window_sums(pow(abs(pooling.images), p), pooling.slides), 1 / p));
}

inline Dims stored_space(const OnnxValue& x) {
  if (x.rank() < 2) fail("shape ", x.shape(), " has no axes of batch and channels");
  Dims axes = axes_between(2, x.rank());
  for (Index& axis : axes) axis = x.stored_axis(axis);
  return axes;
}

inline OnnxValue import_global_lp_pool(const Call& call) {
  const double p = power_of(call);
  const Array total = sum(pow(abs(call[0].stored()), p), stored_space(call[0]), keepdims);
  return call[0].computed_in_order(pow(total, 1 / p));
}

/// The indices count through the result.
inline OnnxValue import_max_unpool(const Call& call) {
  const Dims shape = call[0].shape();
  Dims whole = shape.part(0, 2);
  for (Slide slide : given_slides(call.attributes, space_of(shape),
                                  to_shape(call.attributes.integers("kernel_shape")))) {
    checked_count("strides", Dims{slide.input, slide.stride});
    slide.output = slide.input;
    whole.push_back(slide.span() - slide.before - slide.after);
  }
  if (call.has(2)) {
    // ONNX's cases of that time count through the shape that the attributes imply.
    if (call.node.opset < 22 && call[2].dims() != whole)
      unsupported("an output_shape other than ", whole, " before opset 22");
    whole = call[2].dims();
  }
  if (call[1].shape() != shape) fail("indices of shape ", call[1].shape(), " do not match ", shape);
  const Array empty = full({checked_count("output_shape", whole)}, false, call[0].dtype());
  return call[0].moved(reshape(put(empty, call[1].array(), call[0].array()), whole));
}

WEFT_COMPILED void add_pooling(Table& table) {
  table.add("MaxPool", 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
            import_max_pool);
  table.add("AveragePool", 1,
            "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
            import_average_pool);
  table.add("LpPool", 1, "auto_pad ceil_mode dilations kernel_shape p pads strides",
            import_lp_pool);
  table.add("GlobalAveragePool", 1, "", [](const Call& call) {
    return call[0].computed_in_order(mean(call[0].stored(), stored_space(call[0]), keepdims));
  });
  table.add("GlobalMaxPool", 1, "", [](const Call& call) {
    return call[0].moved_in_order(max(call[0].stored(), stored_space(call[0]), keepdims));
  });
  table.add("GlobalLpPool", 1, "p", import_global_lp_pool);
  table.add("MaxUnpool", 3, "kernel_shape pads strides", import_max_unpool);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
