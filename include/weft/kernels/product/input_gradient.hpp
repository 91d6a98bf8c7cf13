#pragma once

#include <algorithm>
#include <numeric>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/col2im.hpp>
#include <weft/kernels/product/conv.hpp>
#include <weft/kernels/product/convolution.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/matrix_matrix.hpp>
#include <weft/kernels/product/micro_kernel.hpp>
#include <weft/kernels/product/pack.hpp>
#include <weft/kernels/product/vector.hpp>
#include <weft/kernels/product/workspace.hpp>
#include <weft/kernels/threads.hpp>
#include <weft/kernels/window.hpp>
#include <weft/kernels/window_scatter.hpp>

// The gradient of a convolution's images is itself a convolution: of the result's gradient, with
// the filters mirrored and their channels and filters exchanged. Under a stride, the inputs fall
// into phases, each of which meets only some taps and is a convolution without a stride.
namespace weft::detail::inline WEFT_ISA::products {

/// No extent may be zero.
template <class T>
struct InputGradient {
  Window window;
  Index filters;
  Index groups;
  const T* result_gradient;
  const T* weights;
  T* image_gradient;
};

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

template <class T>
class MirroredConvolution {
 public:
  explicit MirroredConvolution(const InputGradient<T>& problem)
      : problem_(problem),
        depthwise_(problem.groups > 1 && problem.groups == problem.window.channels),
        yielded_(depthwise_ ? problem.filters : problem.window.channels),
        tap_size_(problem.window.channels / problem.groups * problem.filters) {}

  void run() const {
    const Window& window = problem_.window;
    static thread_local Workspace workspace;
    T* const weights = workspace.take<T>(window.y.taps * window.x.taps * tap_size_);
    T* next = weights;
    for_each_phase([&](const Phase& y, const Phase& x) { next = mirror_weights(y, x, next); });

    if (window.y.stride == 1 && window.x.stride == 1 && yielded_ == window.channels) {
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
      static thread_local Workspace phase_workspace;
      T* const phase =
          phase_workspace.take<T>(std::min(task_images, window.images) * phase_pixels * yielded_);
      for (Index task = first; task < last; ++task) {
        run_images(Interval{0, window.images}.piece(task * task_images, task_images), weights,
                   phase);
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
    for (Index i = 0; i < y.mirrored.taps; ++i) {
      for (Index j = 0; j < x.mirrored.taps; ++j, to += tap_size_) {
        const Index tap =
            (y.last_tap - i * y.tap_step) * problem_.window.x.taps + x.last_tap - j * x.tap_step;
        exchange_channels_and_filters(problem_.weights + tap * tap_size_, to);
      }
    }
    return to;
  }

  void exchange_channels_and_filters(const T* from, T* to) const {
    if (depthwise_) return void(std::copy_n(from, tap_size_, to));
    const Index channels = problem_.window.channels / problem_.groups;
    const Index filters = problem_.filters / problem_.groups;
    // pack writes whole vectors only.
    const Index packed = channels - channels % vector_size<T>;
    for (Index group = 0; group < problem_.groups; ++group, from += filters, to += channels) {
      const GemmMatrix<const T> exchanged{from, filters, channels, 1, problem_.filters};
      if (packed > 0) pack(submatrix(exchanged, {0, filters}, {0, packed}), to, yielded_);
      for (Index filter = 0; filter < filters; ++filter) {
        for (Index c = packed; c < channels; ++c) to[filter * yielded_ + c] = exchanged(filter, c);
      }
    }
  }

  void convolve_phase(const Phase& y, const Phase& x, Interval images, const T* weights,
                      T* result) const {
    const Index image_size = y.mirrored.input * x.mirrored.input * problem_.filters;
    convolve<T>({{images.size(), problem_.filters, y.mirrored, x.mirrored},
                 yielded_,
                 depthwise_ ? problem_.filters : problem_.groups,
                 problem_.result_gradient + images.first * image_size,
                 weights,
                 result,
                 T{1},
                 T{0}});
  }

  void run_images(Interval images, const T* weights, T* phase) const {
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
  void interleave_phase(const Phase& y, const Phase& x, Interval images, const T* from) const {
    const Window& window = problem_.window;
    const Index channels = window.channels;
    const Index multiplier = yielded_ / channels;
    for (Index image = images.first; image < images.last; ++image) {
      for (Index i = 0; i < y.mirrored.output; ++i) {
        const Index row = image * window.y.input + y.first_input + i * window.y.stride;
        for (Index j = 0; j < x.mirrored.output; ++j, from += yielded_) {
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
  Index yielded_;
  Index tap_size_;
};

/// With few channels the mirrored convolution would leave most lanes empty, while the channels of
/// all taps together fill them.
template <class T>
bool suits_patch_gradient(const InputGradient<T>& problem) {
  const Window& window = problem.window;
  return problem.groups == 1 && 2 * window.channels <= vector_size<T> &&
         window.y.taps * window.x.taps > 1;
}

/// Computes the gradient of a few patches at a time, and adds it to the images as col2im does.
template <class T>
void scatter_patch_gradient(const InputGradient<T>& problem) {
  const Window& window = problem.window;
  const Index filters = problem.filters;
  const Index patch = window.y.taps * window.x.taps * window.channels;
  const Index pitch = round_up(patch, vector_size<T>);
  static thread_local Workspace workspace;
  T* const weights = workspace.take<T>(filters * pitch);
  pack<T>({problem.weights, filters, patch, 1, filters}, weights, pitch);

  const auto scatter_row = [&](const scattering::WindowRow& at) {
    constexpr Index at_once = 2 * whole_tiles;
    static thread_local Workspace patch_workspace;
    T* const patches = patch_workspace.take<T>(at_once * pitch);
    const Index first_pixel = (at.image * window.y.output + at.row) * window.x.output;
    for (Index column = 0; column < window.x.output; column += at_once) {
      const Index count = std::min(at_once, window.x.output - column);
      const T* const gradient = problem.result_gradient + (first_pixel + column) * filters;
      const T* rows[at_once];
      Segment<T> segment;
      const RowGroup<T> group =
          point_at_rows<T>({gradient, count, filters, filters, 1}, rows, segment);
      Lookahead nothing;
      for (Index k = 0; k < pitch; k += panel_width<T>) {
        const GemmMatrix<T> c{patches + k, count, std::min(panel_width<T>, pitch - k), pitch, 1};
        multiply_panel<T>(group, {weights + k, pitch}, {c, T{1}, T{0}}, nothing);
      }
      scattering::add_patches<T>(window, at, column, {patches, count, pitch},
                                 problem.image_gradient);
    }
  };
  const double cycles_per_tap = 2 + static_cast<double>(window.channels * filters) / vector_size<T>;
  scattering::for_each_window_row(window, cycles_per_tap, problem.image_gradient, true,
                                  scatter_row);
}

}  // namespace weft::detail::inline WEFT_ISA::products
