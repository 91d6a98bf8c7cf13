#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include <weft/core/isa.hpp>
#include <weft/core/view.hpp>
#include <weft/interop/dlpack_types.hpp>
#include <weft/io/held_values.hpp>

struct DLManagedTensor;

namespace weft {
namespace detail::dlpack {

/// A managed tensor with all that it points to.
template <Managed M>
struct Export {
  M managed{};
  std::array<std::int64_t, max_rank> shape{};
  std::array<std::int64_t, max_rank> strides{};
  std::shared_ptr<const void> owner;
};

template <Managed M>
M* make_managed(const StoredArray& array, const Dims& strides, const void* first,
                const std::shared_ptr<const void>& owner, [[maybe_unused]] bool read_only) {
  auto* const whole = new Export<M>{.owner = owner};
  std::copy(array.shape.begin(), array.shape.end(), whole->shape.begin());
  std::copy(strides.begin(), strides.end(), whole->strides.begin());

  auto& tensor = whole->managed.dl_tensor;
  tensor.data = array.bytes() == 0 ? nullptr : const_cast<void*>(first);
  tensor.device.device_type = static_cast<decltype(tensor.device.device_type)>(cpu_device);
  tensor.ndim = static_cast<std::int32_t>(array.shape.size());
  for (const auto& [kind, code] : type_codes) {
    if (kind == array.type.kind)
      tensor.dtype = {code, static_cast<std::uint8_t>(8 * array.type.bytes), 1};
  }
  tensor.shape = whole->shape.data();
  tensor.strides = whole->strides.data();

  whole->managed.manager_ctx = whole;
  whole->managed.deleter = [](M* self) { delete static_cast<Export<M>*>(self->manager_ctx); };
  if constexpr (Versioned<M>) {
    whole->managed.version = {major_version, 0};
    whole->managed.flags = read_only ? read_only_flag : 0;
  }
  return &whole->managed;
}

template <Managed M>
M* export_read_only(const HeldValues& values) {
  const Dims strides = row_major_strides(values.array.shape);
  if constexpr (Versioned<M>) {
    return make_managed<M>(values.array, strides, values.address, values.owner, true);
  } else {
    const HeldValues copy = copy_of(values);
    return make_managed<M>(copy.array, strides, copy.address, copy.owner, false);
  }
}

}  // namespace detail::dlpack

inline namespace WEFT_ABI {

/// A DLManagedTensor, or with M a DLManagedTensorVersioned, whose deleter the receiver must call.
/// It keeps a tensor's memory alive until then, whatever becomes of the tensor. Only the versioned
/// struct can say "read-only", so the other gets a copy of const values and of an Array's.
template <detail::dlpack::Managed M = ::DLManagedTensor, OperandOrForeign X>
[[nodiscard]] M* to_dlpack(X&& x) {
  if constexpr (detail::AnyArray<X>) {
    return detail::dlpack::export_read_only<M>(detail::hold_values(x));
  } else if constexpr (detail::InMemory<X>) {
    const auto values = detail::view_of(std::forward<X>(x));
    using T = std::remove_pointer_t<decltype(values.data())>;
    const detail::Backing& backing = detail::Access::backing(values);
    backing.lease.check();
    if constexpr (std::is_const_v<T> && !detail::dlpack::Versioned<M>) {
      return to_dlpack<M>(Tensor(values));
    } else {
      const auto owner = std::make_shared<detail::Storage>(backing.shared());
      return detail::dlpack::make_managed<M>(
          {detail::stored_type_of<std::remove_const_t<T>>(), values.shape()}, values.strides(),
          values.data(), owner, std::is_const_v<T>);
    }
  } else {
    return to_dlpack<M>(Tensor(std::forward<X>(x)));
  }
}

}  // namespace WEFT_ABI
}  // namespace weft
