#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string_view>
#include <vector>

#include <weft/onnx/operators/interpolation.hpp>

// Resize and Upsample work on one axis after another, with tables made while importing.
namespace weft::detail::inline WEFT_ABI::onnx {

/// What happens to one axis.
struct Stretch {
  Index axis;
  Index input;
  Index output = 0;
  double scale = 1;
  double roi_start = 0;
  double roi_end = 1;
};

class Resizing {
 public:
  /// Before opset 11 there was no choice of coordinates, and no input for a region.
  explicit Resizing(const Call& call)
      : call_(call),
        attributes_(call.attributes),
        is_old_(call.node.opset < 11 || call.node.is("Upsample")),
        mode_(attributes_.choice("mode", {"nearest", "linear", "cubic"})),
        coordinates_(is_old_ ? "asymmetric"
                             : attributes_.choice("coordinate_transformation_mode",
                                                  {"half_pixel", "half_pixel_symmetric",
                                                   "pytorch_half_pixel", "tf_half_pixel_for_nn",
                                                   "align_corners", "asymmetric", crop})) {}

  OnnxValue result() const {
    const OnnxValue x = operand();
    Array y = x.stored();
    Array inside(true);
    for (const Stretch& stretch : stretches()) {
      Reals sources(table_size(stretch.output));
      Integers is_inside;
      bool is_same = stretch.output == stretch.input;
      for (std::size_t i = 0; i < sources.size(); ++i) {
        sources[i] = source(stretch, static_cast<double>(i));
        is_same = is_same && sources[i] == static_cast<double>(i);
        is_inside.push_back(sources[i] >= 0 && sources[i] <= stretch.input - 1.0 ? 1 : 0);
      }
      if (is_same) continue;
      if (stretch.input == 0) fail("an empty axis cannot be resized");
      const Index axis = x.stored_axis(stretch.axis);
      y = mode_ == "nearest" ? resampled(y, axis, nearest(stretch, sources))
                             : resampled(as_inexact(y), axis, blend(stretch, sources));
      inside =
          inside && placed_at(array_of(is_inside), static_cast<std::size_t>(axis), x.rank()) != 0;
    }
    if (coordinates_ == crop)
      y = where(inside, y, cast(Array(attributes_.real("extrapolation_value", 0)), y.dtype()));
    if (y.dtype() == x.dtype()) return x.computed_in_order(y);
    // The cast saturates, but only at the ends of the carrier.
    const TypeInfo& type = info(x.type());
    y = round(y);
    return x.computed_in_order(type.is_widened() ? clip(y, type.lowest(), type.highest()) : y);
  }

 private:
  static constexpr std::string_view crop = "tf_crop_and_resize";

  /// Opset 11 spells a missing input as an empty one.
  bool has(std::size_t k) const { return call_.has(k) && call_[k].size() > 0; }

  /// With many channels last, each tap reads whole rows instead of single values.
  OnnxValue operand() const {
    const OnnxValue& x = call_[0];
    if (x.rank() < 4 || x.is_reordered() || x.shape()[1] < 8) return x;
    const Dims order = channels_last(x.rank());
    return {make(ops::Copy{}, x.in_order(order)), x.type(), order};
  }

  std::vector<Stretch> stretches() const {
    const Dims shape = call_[0].shape();
    Dims axes = to_shape(attributes_.integers("axes"));
    if (axes.empty()) axes = axes_between(0, shape.size());
    checked_axes("axes", axes, shape);
    std::vector<Stretch> all;
    for (const Index axis : axes) all.push_back({axis, shape[call_[0].axis(axis)]});

    if (coordinates_ == crop && has(1)) {
      const Reals roi = call_[1].reals();
      if (roi.size() != 2 * all.size()) fail("roi needs ", 2 * all.size(), " entries");
      if (!std::ranges::all_of(roi, [](double end) { return std::abs(end) < 0x1p24; }))
        fail("roi must lie between -2^24 and 2^24");
      for (std::size_t k = 0; k < all.size(); ++k) {
        all[k].roi_start = roi[k];
        all[k].roi_end = roi[all.size() + k];
      }
    }
    if (is_old_) {
      scale_by(call_.has(1) ? call_[1].reals() : attributes_.reals("scales"), all);
    } else if (has(2) == has(3)) {
      fail("it needs either scales or sizes");
    } else if (has(2)) {
      scale_by(call_[2].reals(), all);
    } else {
      fit_to(call_[3].dims(), all);
    }
    return all;
  }

  void scale_by(const Reals& scales, std::vector<Stretch>& all) const {
    if (scales.size() != all.size()) fail("it needs ", all.size(), " scales, not ", scales.size());
    for (std::size_t k = 0; k < all.size(); ++k) {
      Stretch& stretch = all[k];
      stretch.scale = scales[k];
      if (!(stretch.scale > 0)) fail("its scales must be positive");
      // In float32, as ONNX infers shapes: there 10 times 0.7 is 7.
      const float length = static_cast<float>(stretch.input) * static_cast<float>(stretch.scale);
      stretch.output = stretch.scale == 1 ? stretch.input : convert<Index>(length);
      // ONNX's own cases and ONNX Runtime give different values for these two.
      if (coordinates_ == "align_corners" && call_.node.opset < 19 && length != std::floor(length))
        unsupported("align_corners with a scale that gives no whole extent, before opset 19");
      if (stretch.roi_end - stretch.roi_start != 1) unsupported(crop, " with scales");
    }
  }

  void fit_to(const Dims& sizes, std::vector<Stretch>& all) const {
    if (sizes.size() != all.size()) fail("it needs ", all.size(), " sizes, not ", sizes.size());
    checked_count("sizes", sizes);
    for (std::size_t k = 0; k < all.size(); ++k) {
      all[k].output = sizes[k];
      if (all[k].input > 0) all[k].scale = static_cast<double>(sizes[k]) / all[k].input;
    }
    const std::string_view policy =
        attributes_.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (policy == "stretch") return;
    const auto [least, most] = std::ranges::minmax(all, {}, &Stretch::scale);
    for (Stretch& stretch : all) {
      stretch.scale = policy == "not_larger" ? least.scale : most.scale;
      stretch.output = convert<Index>(stretch.scale * stretch.input + 0.5);
    }
  }

  /// Where in the input a position of the result lies.
  double source(const Stretch& stretch, double position) const {
    const double last = stretch.input - 1.0;
    if (coordinates_ == "asymmetric") return position / stretch.scale;
    if (coordinates_ == "tf_half_pixel_for_nn") return (position + 0.5) / stretch.scale;
    if (coordinates_ == "align_corners" || coordinates_ == crop) {
      const double span = (stretch.roi_end - stretch.roi_start) * last;
      if (stretch.output > 1)
        return stretch.roi_start * last + position * span / (stretch.output - 1);
      return coordinates_ == crop ? stretch.roi_start * last + span / 2 : 0;
    }
    if (coordinates_ == "pytorch_half_pixel" && stretch.output == 1) return 0;
    const double centre = (position + 0.5) / stretch.scale - 0.5;
    if (coordinates_ != "half_pixel_symmetric") return centre;
    return centre + (stretch.input - stretch.output / stretch.scale) / 2;
  }

  Taps nearest(const Stretch& stretch, const Reals& sources) const {
    std::string_view rounding = attributes_.choice(
        "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    if (is_old_) rounding = stretch.scale < 1 ? "ceil" : "floor";
    const bool goes_up = rounding == "ceil" || rounding == "round_prefer_floor";
    const double slack = rounding.starts_with("round") ? 0.5 : 0;
    Taps taps(stretch.output, 1);
    for (const double exact : sources) {
      // Scales have only the precision of float32, which must not decide a tie.
      const double at = stretch.input < 1 << 20 ? static_cast<float>(exact) : exact;
      const double cell = goes_up ? std::ceil(at - slack) : std::floor(at + slack);
      taps.add(std::clamp<Index>(convert<Index>(cell), 0, stretch.input - 1), 1);
    }
    return taps;
  }

  Taps blend(const Stretch& stretch, const Reals& sources) const {
    const bool is_cubic = mode_ == "cubic";
    const double a = attributes_.real("cubic_coeff_a", -0.75);
    const auto kernel = [&](double distance) {
      if (!is_cubic) return std::max(1 - distance, 0.0);
      return distance <= 1 ? cubic_near(distance, a) : distance < 2 ? cubic_far(distance, a) : 0;
    };
    // Antialiasing widens the kernel to cover all the cells that one result stands for.
    const bool widens = attributes_.flag("antialias") && !sources.empty();
    const double narrowness = widens ? std::min(stretch.scale, 1.0) : 1;
    const auto reach = convert<Index>(std::ceil((is_cubic ? 2 : 1) / narrowness));
    const bool skips_outside = attributes_.flag("exclude_outside");

    Taps taps(stretch.output, 2 * static_cast<Index>(table_size(reach)));
    for (const double given : sources) {
      const double at = std::clamp(given, -1.0, static_cast<double>(stretch.input));
      const auto below = convert<Index>(std::floor(at));
      double total = 0;
      for (Index cell = below - reach + 1; cell <= below + reach; ++cell) {
        const Index edge = std::clamp<Index>(cell, 0, stretch.input - 1);
        taps.add(edge,
                 skips_outside && edge != cell ? 0 : kernel(std::abs(cell - at) * narrowness));
        total += taps.weights.back();
      }
      if (total == 0) continue;
      std::for_each(taps.weights.end() - taps.count, taps.weights.end(),
                    [total](double& weight) { weight /= total; });
    }
    return taps;
  }

  const Call& call_;
  const Attributes& attributes_;
  bool is_old_;
  std::string_view mode_;
  std::string_view coordinates_;
};

WEFT_COMPILED void add_resizing(Table& table) {
  const auto import = [](const Call& call) { return Resizing(call).result(); };
  table.add("Resize", 4,
            "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
            "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
            import);
  table.add("Upsample", 2, "mode scales", import);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
