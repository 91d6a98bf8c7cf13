#pragma once

#include <algorithm>
#include <numeric>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/product/conv.hpp>
#include <weft/kernels/product/gradient_problems.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/micro_kernel.hpp>
#include <weft/kernels/product/pack.hpp>
#include <weft/kernels/product/vector.hpp>
#include <weft/kernels/threads.hpp>
#include <weft/kernels/window.hpp>

// The gradient of a convolution's images is itself a convolution: of the result's gradient, with
// the filters mirrored and their channels and filters exchanged. Under a stride, the inputs fall
// into phases, each of which meets only some taps and is a convolution without a stride.
namespace weft::detail::inline WEFT_ISA::products {

/// The inputs first_input + i * stride of one axis.
struct Phase {
  Index first_input;
  /// Tap `t` of `mirrored` is tap last_tap - t * tap_step of the original axis.
  Index last_tap;
  Index tap_step;
  /// Reads the result's gradient and yields those inputs. Its padding may be negative.
  WindowAxis mirrored;

  /// Taps this far apart meet the same inputs, so each of the last so many starts a phase.
  static Index period(const WindowAxis& axis) {
    return axis.stride / std::gcd(axis.stride, axis.dilation);
  }
  static Index count(const WindowAxis& axis) { return std::min(axis.taps, period(axis)); }

  Phase(const WindowAxis& axis, Index number)
      : last_tap(axis.taps - 1 - number), tap_step(period(axis)) {
    const Index reach = last_tap * axis.dilation - axis.pad_before;
    first_input = (reach % axis.stride + axis.stride) % axis.stride;
    mirrored = {.input = axis.output,
                .output = ceil_div(axis.input - first_input, axis.stride),
                .taps = last_tap / tap_step + 1,
                .stride = 1,
                .dilation = tap_step * axis.dilation / axis.stride,
                .pad_before = (reach - first_input) / axis.stride};
  }
};

/// Whether the gradient is a single convolution that gains from Winograd's form.
inline bool winograd_pays_for_gradient(const Window& window, Index filters, Index groups) {
  if (window.y.stride != 1 || window.x.stride != 1) return false;
  return winograd::pays(
      {window.images, filters, Phase(window.y, 0).mirrored, Phase(window.x, 0).mirrored},
      window.channels, groups);
}

template <class T>
class MirroredConvolution {
 public:
  explicit MirroredConvolution(const InputGradient<T>& problem)
      : problem_(problem),
        depthwise_(problem.groups > 1 && problem.groups == problem.window.channels),
        phase_channels_(depthwise_ ? problem.filters : problem.window.channels),
        tap_size_(problem.window.channels / problem.groups * problem.filters) {}

  void run() const {
    const Window& window = problem_.window;
    const OffStackArray<T> mirrored(window.y.taps * window.x.taps * tap_size_);
    T* const weights = mirrored.data();
    T* next = weights;
    for_each_phase([&](const Phase& y, const Phase& x) { next = mirror_weights(y, x, next); });

    if (window.y.stride == 1 && window.x.stride == 1 && phase_channels_ == window.channels) {
      return convolve_phase(Phase(window.y, 0), Phase(window.x, 0), {0, window.images}, weights,
                            problem_.image_gradient);
    }
    // Enough pixels to repay packing the weights. A lone task leaves the threads to convolve.
    const Index phase_pixels =
        ceil_div(window.y.input, window.y.stride) * ceil_div(window.x.input, window.x.stride);
    const Index task_images = ceil_div(16 * whole_tiles, phase_pixels);
    const double cycles = static_cast<double>(window.images * window.y.output * window.x.output) *
                          static_cast<double>(next - weights) / vector_size<T>;
    parallel_for(ceil_div(window.images, task_images), cycles, [&](Index first, Index last) {
      const OffStackArray<T> phase(std::min(task_images, window.images) * phase_pixels *
                                   phase_channels_);
      for (Index task = first; task < last; ++task) {
        run_images(IndexInterval{0, window.images}.piece(task * task_images, task_images), weights,
                   phase.data());
      }
    });
  }

 private:
  template <class Visit>
  void for_each_phase(Visit visit) const {
    const Window& window = problem_.window;
    for (Index i = 0; i < Phase::count(window.y); ++i) {
      for (Index j = 0; j < Phase::count(window.x); ++j) {
        visit(Phase(window.y, i), Phase(window.x, j));
      }
    }
  }

  /// Writes one phase's weights, and returns their end.
  T* mirror_weights(const Phase& y, const Phase& x, T* to) const {
    const Index taps = y.mirrored.taps * x.mirrored.taps;
    parallel_for(taps, static_cast<double>(taps * tap_size_) / 2, [&](Index first, Index last) {
      for (Index tap = first; tap < last; ++tap) {
        const Index tap_y = y.last_tap - tap / x.mirrored.taps * y.tap_step;
        const Index tap_x = x.last_tap - tap % x.mirrored.taps * x.tap_step;
        exchange_channels_and_filters(
            problem_.weights + (tap_y * problem_.window.x.taps + tap_x) * tap_size_,
            to + tap * tap_size_);
      }
    });
    return to + taps * tap_size_;
  }

  void exchange_channels_and_filters(const T* from, T* to) const {
    if (depthwise_) {
      std::copy_n(from, tap_size_, to);
      return;
    }
    const Index channels = problem_.window.channels / problem_.groups;
    const Index filters = problem_.filters / problem_.groups;
    // pack writes whole vectors only.
    const Index packed = channels - channels % vector_size<T>;
    for (Index group = 0; group < problem_.groups; ++group, from += filters, to += channels) {
      const GemmMatrix<const T> exchanged{from, filters, channels, 1, problem_.filters};
      if (packed > 0) pack(submatrix(exchanged, {0, filters}, {0, packed}), to, phase_channels_);
      for (Index filter = 0; filter < filters; ++filter) {
        for (Index c = packed; c < channels; ++c)
          to[filter * phase_channels_ + c] = exchanged(filter, c);
      }
    }
  }

  void convolve_phase(const Phase& y, const Phase& x, IndexInterval images, const T* weights,
                      T* result) const {
    const Index image_size = y.mirrored.input * x.mirrored.input * problem_.filters;
    convolve<T>({{images.size(), problem_.filters, y.mirrored, x.mirrored},
                 phase_channels_,
                 depthwise_ ? problem_.filters : problem_.groups,
                 problem_.result_gradient + images.first * image_size,
                 weights,
                 result,
                 T{1},
                 T{0},
                 problem_.takes_winograd});
  }

  void run_images(IndexInterval images, const T* weights, T* phase) const {
    const Window& window = problem_.window;
    const Index image_size = window.y.input * window.x.input * window.channels;
    const bool meets_every_input =
        Phase::count(window.y) == window.y.stride && Phase::count(window.x) == window.x.stride;
    if (!meets_every_input) {
      std::fill_n(problem_.image_gradient + images.first * image_size, images.size() * image_size,
                  T{});
    }
    for_each_phase([&](const Phase& y, const Phase& x) {
      convolve_phase(y, x, images, weights, phase);
      interleave_phase(y, x, images, phase);
      weights += y.mirrored.taps * x.mirrored.taps * tap_size_;
    });
  }

  /// Moves a phase's pixels to their places, summing the filters that shared a channel.
  void interleave_phase(const Phase& y, const Phase& x, IndexInterval images, const T* from) const {
    const Window& window = problem_.window;
    const Index channels = window.channels;
    const Index multiplier = phase_channels_ / channels;
    for (Index image = images.first; image < images.last; ++image) {
      for (Index i = 0; i < y.mirrored.output; ++i) {
        const Index row = image * window.y.input + y.first_input + i * window.y.stride;
        for (Index j = 0; j < x.mirrored.output; ++j, from += phase_channels_) {
          const Index column = x.first_input + j * window.x.stride;
          T* const to = problem_.image_gradient + (row * window.x.input + column) * channels;
          if (multiplier == 1) {
            std::copy_n(from, channels, to);
            continue;
          }
          for (Index c = 0; c < channels; ++c) {
            to[c] = std::accumulate(from + c * multiplier, from + (c + 1) * multiplier, T{});
          }
        }
      }
    }
  }

  InputGradient<T> problem_;
  /// A depthwise convolution stays one, and so yields a value for each filter, not each channel.
  bool depthwise_;
  Index phase_channels_;
  Index tap_size_;
};

}  // namespace weft::detail::inline WEFT_ISA::products
