#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <new>
#include <tuple>
#include <type_traits>

#include <weft/core/view.hpp>
#include <weft/interop/nanobind_types.hpp>

// Views as Python's arrays.
namespace weft::detail::python {

namespace nb = nanobind;

/// NumPy has no bfloat16, so that comes as an object for any library's from_dlpack.
template <class T, std::size_t N>
using Result =
    nb::ndarray<std::conditional_t<std::same_as<const T, const bfloat16>, nb::array_api, nb::numpy>,
                T, nb::ndim<N>>;

/// An object that owns the memory too, or none if weft does not know who owns it.
inline nb::object owner_of(const Backing& backing) {
  auto storage = std::make_unique<Storage>(backing.shared());
  if (!storage->lease().is_tracked()) return {};
  nb::object owner =
      nb::capsule(storage.get(), [](void* held) noexcept { delete static_cast<Storage*>(held); });
  std::ignore = storage.release();
  return owner;
}

template <class T, std::size_t N>
nb::handle shared_array(const View<T, N>& values, nb::rv_policy policy,
                        nb::detail::cleanup_list* cleanup) {
  T* const first = values.data();  // Throws if the borrow has ended.
  std::array<std::size_t, N> shape{};
  std::array<std::int64_t, N> strides{};
  std::ranges::copy(values.shape(), shape.begin());
  std::ranges::copy(values.strides(), strides.begin());

  // Memory without an owner is left to the policy, by which nanobind copies it unless told not to.
  const nb::object owner = owner_of(Access::backing(values));
  const bool is_safe = owner.is_valid() || values.size() == 0;
  if (is_safe && policy != nb::rv_policy::copy) policy = nb::rv_policy::reference;
  return nb::detail::make_caster<Result<T, N>>::from_cpp(
      Result<T, N>(first, N, shape.data(), owner, strides.data()), policy, cleanup);
}

/// The array for the view that `make` gives. A caster may not throw, so this sets Python's error.
template <std::invocable Make>
nb::handle exported(Make make, nb::rv_policy policy, nb::detail::cleanup_list* cleanup) noexcept {
  try {
    return shared_array(make(), policy, cleanup);
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return {};
}

}  // namespace weft::detail::python
