#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include <weft/core/view.hpp>
#include <weft/interop/dlpack_types.hpp>
#include <weft/interop/foreign_strides.hpp>
#include <weft/interop/nanobind_types.hpp>
#include <weft/io/kept_alive.hpp>

// Python's arrays as views, and the reason where one cannot be.
namespace weft::detail::python {

namespace nb = nanobind;

template <class T, std::size_t N>
using ArrayArgument = nb::ndarray<T, nb::ndim<N>, nb::device::cpu>;

/// The call that a PyTorch tensor needs before its memory is all there is to it, or null. nanobind
/// would take the memory regardless, and with it the wrong signs.
inline const char* step_before_sharing(nb::handle source) {
  if (!nb::hasattr(source, "is_neg")) return nullptr;
  if (nb::cast<bool>(source.attr("requires_grad"))) return "detach()";
  if (nb::cast<bool>(source.attr("is_conj")())) return "resolve_conj()";
  return nb::cast<bool>(source.attr("is_neg")()) ? "resolve_neg()" : nullptr;
}

/// A view that keeps the array alive, if that is exactly what a View<T, N> needs. Never a copy.
template <class T, std::size_t N>
std::optional<View<T, N>> shared_view(nb::handle source) {
  ArrayArgument<T, N> array;
  if (step_before_sharing(source) != nullptr || !nb::try_cast(source, array, /*convert=*/false) ||
      !array.is_valid()) {
    return std::nullopt;
  }
  T* const first = array.size() == 0 ? nullptr : array.data();
  if (std::bit_cast<std::uintptr_t>(first) % alignof(T) != 0) return std::nullopt;

  Shape<N> shape{};
  std::copy_n(array.shape_ptr(), N, shape.begin());
  const Shape<N> strides =
      foreign_strides("an argument", shape, [&](std::size_t axis) { return array.stride(axis); });
  // An ndarray takes the GIL to let go, so any thread may drop the last view.
  return kept_alive(weft::view(first, shape, strides),
                    std::make_shared<ArrayArgument<T, N>>(std::move(array)));
}

inline std::string name_of(nb::dlpack::dtype dtype) {
  for (const auto& [kind, code] : dlpack::type_codes) {
    if (code == dtype.code && dtype.lanes == 1 && dtype.bits % 8 == 0)
      return StoredType{kind, dtype.bits / 8}.name();
  }
  return join("DLPack type ", dtype.code, " (", dtype.bits, " bits, ", dtype.lanes, " lanes)");
}

/// What an object is, with whatever keeps it from being shared. Empty if it is no array at all.
inline std::string description_of(nb::handle source) {
  nb::ndarray<> writable;
  nb::ndarray<nb::ro> array;
  if (nb::try_cast(source, writable, /*convert=*/false)) {
    array = nb::ndarray<nb::ro>(writable);
  } else {
    nb::try_cast(source, array, /*convert=*/false);
  }
  if (!array.is_valid()) {
    if (!nb::hasattr(source, "dtype") || !nb::hasattr(source, "shape")) return {};
    return join(nb::str(nb::getattr(source, "dtype")).c_str(), " of shape ",
                nb::str(nb::tuple(nb::getattr(source, "shape"))).c_str(),
                ", whose type or layout DLPack cannot share");
  }

  std::string text = join(writable.is_valid() ? "" : "read-only ", name_of(array.dtype()),
                          " of shape ", IndexSpan(array.shape_ptr(), array.ndim()));
  const std::size_t parts =
      array.dtype().code == static_cast<std::uint8_t>(nb::dlpack::dtype_code::Complex) ? 2 : 1;
  if (array.device_type() != dlpack::cpu_device) {
    text += join(" on device type ", array.device_type(), ", not the CPU");
  } else if (const char* const step = step_before_sharing(source)) {
    text += join(", which first needs ", step);
  } else if (array.itemsize() > parts &&
             std::bit_cast<std::uintptr_t>(array.data()) % (array.itemsize() / parts) != 0) {
    text += ", which is not aligned";
  }
  return text;
}

}  // namespace weft::detail::python
