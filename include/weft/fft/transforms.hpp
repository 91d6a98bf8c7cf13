#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <concepts>
#include <cstddef>
#include <string_view>

#include <weft/fft/real_lines.hpp>
#include <weft/weft.hpp>

namespace weft {
namespace fft {

/// Which direction divides by the length; `ortho` has both divide by its root.
enum class Norm : unsigned char { backward, ortho, forward };

/// The length of a transform, to which the operand is cut or padded with zeros; or `none`.
struct Length {
  constexpr Length(detail::None /*none*/) {}
  constexpr Length(detail::Integer auto given) : value(detail::to_index(given)), is_given(true) {}
  Index value = 0;
  bool is_given = false;
};

}  // namespace fft

namespace detail::inline WEFT_ISA::fourier {

struct ComplexTransform : ops::AlongAxis {
  static constexpr std::string_view name = "fft";
  static constexpr bool takes_complex = true;
  template <std::size_t, class T>
  using input = ComplexFor<T>;

  template <class T>
  void compute(const Strided<std::complex<T>>& to,
               const Strided<const std::complex<T>>& from) const {
    const Lines along = lines(name, from.shape);
    const Index n = along.length, inner = along.inner;
    const auto factor = static_cast<T>(scale);
    if (inner == 1)
      return transform<T>({{from.data, n, 1}, {to.data, n, 1}, n, along.outer, is_inverse, factor});
    const double cycles = along.outer < thread_count() ? 0 : transform_cycles(n, along.count());
    parallel_for(along.outer, cycles, [&](Index first, Index last) {
      for (Index start = first * n * inner; start < last * n * inner; start += n * inner)
        transform<T>({{from.data + start, 1, inner},
                      {to.data + start, 1, inner},
                      n,
                      inner,
                      is_inverse,
                      factor});
    });
  }
  void describe_loops(auto& loops) const { describe_tree(loops, 5); }
  auto gradient(const auto& b) const {
    return make(ComplexTransform{{axis}, !is_inverse, scale}, b.grad);
  }
  friend bool operator==(const ComplexTransform&, const ComplexTransform&) = default;

  bool is_inverse;
  double scale;
};

/// `x` cut or padded to this extent along an axis.
template <class X>
auto resized(const X& x, Index axis, Index extent) {
  const Dims shape = x.shape();
  const std::size_t along = checked_axis("fft", axis, shape);
  ops::Pad zeros{Dims::filled(shape.size(), 0), Dims::filled(shape.size(), 0)};
  zeros.after[along] = std::max<Index>(extent - shape[along], 0);
  return settled(make(zeros, part_along(x, axis, range(0, extent)), false));
}

/// A real transform takes half the work of a complex one.
void describe_real_transform(auto& loops, const Dims& signals) {
  loops.lines(-1);
  loops.cost(2.5 * static_cast<double>(signals.product()) *
             std::log2(static_cast<double>(signals.back())));
}

/// This and the next work along the last axis.
struct RealTransform {
  static constexpr std::string_view name = "rfft";
  static constexpr OpKind kind = OpKind::opaque;
  template <std::size_t, class T>
  using input = Unpacked<QuotientOf<T>>;
  template <class T>
  using result = ComplexFor<T>;

  static Dims shape(Dims x) {
    x.back() = x.back() / 2 + 1;
    return x;
  }
  template <std::floating_point T>
  void compute(const Strided<std::complex<T>>& spectra, const Strided<const T>& x) const {
    real_to_spectrum(x.data, x.size() / x.shape.back(), x.shape.back(), static_cast<T>(scale),
                     spectra.data);
  }
  void describe_loops(auto& loops) const { describe_real_transform(loops, loops.shape(0)); }
  auto gradient(const auto& b) const {
    return real(make(ComplexTransform{{-1}, true, scale}, resized(b.grad, -1, b.shape().back())));
  }
  friend bool operator==(const RealTransform&, const RealTransform&) = default;

  double scale;
};

struct InverseRealTransform {
  static constexpr std::string_view name = "irfft";
  static constexpr OpKind kind = OpKind::opaque;
  static constexpr bool takes_complex = true;
  template <std::size_t, class T>
  using input = ComplexFor<T>;
  template <class T>
  using result = RealOf<T>;

  Dims shape(Dims spectra) const {
    spectra.back() = length;
    return spectra;
  }
  template <class T>
  void compute(const Strided<T>& x, const Strided<const std::complex<T>>& spectra) const {
    spectrum_to_real(spectra.data, x.size() / length, length, static_cast<T>(scale), x.data);
  }
  void describe_loops(auto& loops) const { describe_real_transform(loops, loops.extents); }
  /// A term that is not its own mirror image was used twice.
  auto gradient(const auto& b) const {
    const auto twice = 2 * beside<decltype(b.grad)>(arange(length / 2 + 1));
    return make(RealTransform{scale}, b.grad) * where(twice % length == 0, 1, 2);
  }
  friend bool operator==(const InverseRealTransform&, const InverseRealTransform&) = default;

  Index length;
  double scale;
};

/// One transform along one axis, as a call describes it.
struct AxisTransform {
  /// `natural` is the length if none was given.
  Index length_or(Index natural) const {
    const Index n = length.is_given ? length.value : natural;
    if (n < 1 || n > max_elements) fail(operation, ": ", n, " is no length for a transform");
    return n;
  }
  double scale(Index n) const {
    const auto count = static_cast<double>(n);
    if (norm == fft::Norm::ortho) return 1 / std::sqrt(count);
    return (norm == fft::Norm::backward) == is_inverse ? 1 / count : 1;
  }

  std::string_view operation;
  bool is_inverse;
  fft::Length length;
  Index axis;
  fft::Norm norm;
};

/// `f(x)` for an `x` of this extent along the request's axis.
template <class X, class F>
auto at_extent(const AxisTransform& request, const X& x, Index extent, const F& f) {
  if (extent == extent_of(request.operation, x, request.axis)) return settled(f(x));
  return settled(f(resized(x, request.axis, extent)));
}

template <class X>
auto complex_along(const AxisTransform& request, const X& x) {
  const Index n = request.length_or(extent_of(request.operation, x, request.axis));
  const ComplexTransform op{{request.axis}, request.is_inverse, request.scale(n)};
  return at_extent(request, x, n, [&](const auto& fitted) { return make(op, fitted); });
}

template <class Op, class X>
auto as_last_axis(const Op& op, const AxisTransform& request, const X& x, Index extent) {
  return at_extent(request, x, extent, [&](const auto& fitted) {
    return swapaxes(make(op, swapaxes(fitted, request.axis, -1)), request.axis, -1);
  });
}

template <class X>
auto from_real(const AxisTransform& request, const X& x) {
  const Index n = request.length_or(extent_of(request.operation, x, request.axis));
  return as_last_axis(RealTransform{request.scale(n)}, request, x, n);
}

template <class X>
auto to_real(const AxisTransform& request, const X& x) {
  const Index n = request.length_or(2 * (extent_of(request.operation, x, request.axis) - 1));
  return as_last_axis(InverseRealTransform{n, request.scale(n)}, request, x, n / 2 + 1);
}

/// Transforms along several axes: by default all, or the last ones if lengths are given.
class AxisTransforms {
 public:
  AxisTransforms(std::string_view operation, bool is_inverse, const Dims& shape,
                 const Dims& lengths, const Dims& axes, fft::Norm norm)
      : each_{operation, is_inverse, none, 0, norm}, lengths_(lengths), axes_(axes) {
    const auto count = static_cast<Index>(lengths.empty() ? shape.size() : lengths.size());
    for (Index back = count; axes.empty() && back > 0; --back) axes_.push_back(-back);
    if (axes_.empty()) fail(operation, ": shape () has no axis");
    if (!lengths.empty() && lengths.size() != axes_.size())
      fail(operation, ": lengths ", lengths, " do not suit axes ", axes);
    checked_axes(operation, axes_, shape);
    for (std::size_t k = 0; k < lengths_.size(); ++k) {
      if (lengths_[k] == -1) lengths_[k] = shape[checked_axis(operation, axes_[k], shape)];
    }
  }

  std::size_t size() const { return axes_.size(); }
  AxisTransform operator[](std::size_t k) const {
    AxisTransform request = each_;
    request.axis = axes_[k];
    if (!lengths_.empty()) request.length = lengths_[k];
    return request;
  }
  AxisTransform last() const { return (*this)[size() - 1]; }

  /// The complex transforms along all axes but the last.
  template <class Z>
  Z after_the_others(Z z) const {
    for (std::size_t k = size() - 1; k-- > 0;) z = complex_along((*this)[k], z);
    return z;
  }

 private:
  AxisTransform each_;
  Dims lengths_;
  Dims axes_;
};

}  // namespace detail::inline WEFT_ISA::fourier

namespace fft::inline WEFT_ABI {

template <Operand X>
auto fft(const X& x, Length n = none, Index axis = -1, Norm norm = Norm::backward) {
  return detail::fourier::complex_along({"fft", false, n, axis, norm}, x);
}

template <Operand X>
auto ifft(const X& x, Length n = none, Index axis = -1, Norm norm = Norm::backward) {
  return detail::fourier::complex_along({"ifft", true, n, axis, norm}, x);
}

/// The first n / 2 + 1 terms for real values; the others are their conjugates.
template <Operand X>
auto rfft(const X& x, Length n = none, Index axis = -1, Norm norm = Norm::backward) {
  return detail::fourier::from_real({"rfft", false, n, axis, norm}, x);
}

/// Without `n`, the length is even.
template <Operand X>
auto irfft(const X& x, Length n = none, Index axis = -1, Norm norm = Norm::backward) {
  return detail::fourier::to_real({"irfft", true, n, axis, norm}, x);
}

/// The real spectrum of a signal with Hermitian symmetry, of which `x` is the first half.
template <Operand X>
auto hfft(const X& x, Length n = none, Index axis = -1, Norm norm = Norm::backward) {
  return detail::fourier::to_real({"hfft", false, n, axis, norm}, conj(x));
}

template <Operand X>
auto ihfft(const X& x, Length n = none, Index axis = -1, Norm norm = Norm::backward) {
  return detail::settled(conj(detail::fourier::from_real({"ihfft", true, n, axis, norm}, x)));
}

template <Operand X>
auto fftn(const X& x, const Dims& lengths = {}, const Dims& axes = {}, Norm norm = Norm::backward) {
  const detail::fourier::AxisTransforms each("fftn", false, x.shape(), lengths, axes, norm);
  return each.after_the_others(detail::fourier::complex_along(each.last(), x));
}

template <Operand X>
auto fft2(const X& x, const Dims& lengths = {}, const Dims& axes = {-2, -1},
          Norm norm = Norm::backward) {
  return fftn(x, lengths, axes, norm);
}

template <Operand X>
auto ifftn(const X& x, const Dims& lengths = {}, const Dims& axes = {},
           Norm norm = Norm::backward) {
  const detail::fourier::AxisTransforms each("ifftn", true, x.shape(), lengths, axes, norm);
  return each.after_the_others(detail::fourier::complex_along(each.last(), x));
}

template <Operand X>
auto ifft2(const X& x, const Dims& lengths = {}, const Dims& axes = {-2, -1},
           Norm norm = Norm::backward) {
  return ifftn(x, lengths, axes, norm);
}

/// The last of the axes is the one that is halved.
template <Operand X>
auto rfftn(const X& x, const Dims& lengths = {}, const Dims& axes = {},
           Norm norm = Norm::backward) {
  const detail::fourier::AxisTransforms each("rfftn", false, x.shape(), lengths, axes, norm);
  return each.after_the_others(detail::fourier::from_real(each.last(), x));
}

template <Operand X>
auto rfft2(const X& x, const Dims& lengths = {}, const Dims& axes = {-2, -1},
           Norm norm = Norm::backward) {
  return rfftn(x, lengths, axes, norm);
}

template <Operand X>
auto irfftn(const X& x, const Dims& lengths = {}, const Dims& axes = {},
            Norm norm = Norm::backward) {
  const detail::fourier::AxisTransforms each("irfftn", true, x.shape(), lengths, axes, norm);
  return detail::fourier::to_real(
      each.last(), each.after_the_others(detail::settled(detail::as_type<detail::ComplexFor>(x))));
}

template <Operand X>
auto irfft2(const X& x, const Dims& lengths = {}, const Dims& axes = {-2, -1},
            Norm norm = Norm::backward) {
  return irfftn(x, lengths, axes, norm);
}

}  // namespace fft::inline WEFT_ABI
}  // namespace weft
