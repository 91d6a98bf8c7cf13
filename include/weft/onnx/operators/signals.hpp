#pragma once

#include <cmath>
#include <complex>

#include <weft/fft.hpp>
#include <weft/onnx/table.hpp>

// Fourier transforms. A signal's last axis holds a real number, or the two parts of a complex one.
namespace weft::detail::inline WEFT_ABI::onnx {

/// In float64. In float32, a bin that is small beside the others is mostly error, or cancels to
/// zero, and models divide by it to find its phase.
inline Array samples_of(const OnnxValue& signal) {
  const Dims shape = signal.shape();
  if (!info(signal.type()).is_floating()) fail("it takes floats, not ", info(signal.type()).name);
  if (shape.size() < 2 || (shape.back() != 1 && shape.back() != 2))
    fail("shape ", shape, " needs an axis of samples, and a last extent of 1 or 2");
  const auto part = [&](Index k) { return cast<double>(pick(signal.array(), -1, k)); };
  return shape.back() == 1 ? part(0) : part(0) + part(1) * std::complex<double>(0, 1);
}

inline Array parts_of(const Array& spectrum) {
  return stack(Arrays{real(spectrum), imag(spectrum)}, -1);
}

inline OnnxValue import_dft(const Call& call) {
  const Array x = samples_of(call[0]);
  const Index given = call.has(2) ? call[2].integer()
                                  : call.attributes.integer("axis", call.node.opset < 20 ? 1 : -2);
  const auto axis = static_cast<Index>(call[0].axis(given));
  if (axis == static_cast<Index>(x.rank())) fail("axis ", given, " holds the parts of numbers");
  const bool is_inverse = call.attributes.flag("inverse");
  const bool is_half = call.attributes.flag("onesided");
  const Index extent = extent_along(x, axis);
  const Index length =
      call.has(1) ? call[1].integer() : (is_inverse && is_half ? 2 * (extent - 1) : extent);
  table_size(length);
  if (is_inverse && is_half) return call[0].computed(expand_dims(fft::irfft(x, length, axis), -1));
  if (is_inverse) return call[0].computed(parts_of(fft::ifft(x, length, axis)));
  return call[0].computed(
      parts_of(is_half ? fft::rfft(x, length, axis) : fft::fft(x, length, axis)));
}

inline OnnxValue import_stft(const Call& call) {
  // PyTorch exports a real signal without its last axis.
  const Array x =
      samples_of(call[0].rank() == 2 ? call[0].moved(expand_dims(call[0].array(), 2)) : call[0]);
  if (x.rank() != 2) fail("shape ", call[0].shape(), " is not (batch, samples, parts)");
  const Index samples = x.shape(1), step = call[1].integer();
  const Index length = call.has(3) ? call[3].integer() : (call.has(2) ? call[2].size() : samples);
  if (step < 1 || length < 1 || length > samples)
    fail("frames of ", length, " in steps of ", step, " do not suit ", samples, " samples");
  Array frames = take(x, positions((samples - length) / step + 1, 1) * step + positions(length), 1);
  if (call.has(2)) {
    check_same_type(call[0], call[2]);
    if (call[2].shape() != Dims{length})
      fail("a window of shape ", call[2].shape(), " does not suit frames of ", length);
    frames = frames * call[2].array();
  }
  const bool is_half = call.attributes.flag("onesided", true);
  return call[0].computed(parts_of(is_half ? fft::rfft(frames) : fft::fft(frames)));
}

/// Triangles whose corners are evenly spaced in mels, and rounded down to bins.
inline OnnxValue import_mel_weights(const Call& call) {
  const auto count = static_cast<Index>(table_size(call[0].integer()));
  const auto length = static_cast<Index>(table_size(call[1].integer()));
  const double rate = call[2].real(), lowest = call[3].real(), highest = call[4].real();
  if (!(rate > 0 && lowest >= 0 && lowest <= highest && highest <= rate / 2))
    fail("its edges must be in order, between zero and half the sample rate");
  const double first = std::log1p(lowest / 700);
  const double step = (std::log1p(highest / 700) - first) / static_cast<double>(count + 2);
  const Array hertz = 700 * expm1(first + step * positions(count + 2));
  const Array corners = floor(static_cast<double>(length + 1) * hertz / rate);
  const auto corner = [&](Index k) { return slice_along(corners, 0, range(k, k + count)); };
  const Array bin = positions(length / 2 + 1, 1), peak = corner(1);
  const Array foot = where(bin < peak, corner(0), corner(2));
  const Array height = where(bin == peak, 1, maximum(1 - abs(bin - peak) / abs(foot - peak), 0));
  const ElementType type = element_type(call.attributes.integer("output_datatype", 1));
  return {narrowed(height, type), type};
}

WEFT_COMPILED void add_signals(Table& table) {
  table.add("DFT", 3, "axis inverse onesided", import_dft);
  table.add("STFT", 4, "onesided", import_stft);
  table.add("MelWeightMatrix", 5, "output_datatype", import_mel_weights);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
