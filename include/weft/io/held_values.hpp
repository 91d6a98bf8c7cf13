#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/core/isa.hpp>
#include <weft/core/view.hpp>
#include <weft/graph/array.hpp>
#include <weft/io/stored_array.hpp>
#include <weft/weft.hpp>

namespace weft::detail {

/// Any operand's values in row-major order, ready to be written. Like a view, this owns what was
/// temporary and borrows from a named tensor.
struct HeldValues {
  StoredArray array;
  const void* address = nullptr;
  Lease lease;
  std::shared_ptr<const void> owner;
  bool may_change = false;  // Whether anyone else can write or free them.

  std::string_view bytes() const {
    return {static_cast<const char*>(address), static_cast<std::size_t>(array.bytes())};
  }
};

inline HeldValues copy_of(const HeldValues& values) {
  values.lease.check();
  const auto copy = std::make_shared<Storage>(values.array.bytes());
  std::ranges::copy(values.bytes(), static_cast<char*>(copy->memory()));
  return {values.array, copy->memory(), {}, copy};
}

inline StoredType stored_type_of(DType dtype) {
  return visit(dtype, []<class T>(T) { return stored_type_of<T>(); });
}

inline namespace WEFT_ABI {

template <OperandOrForeign X>
HeldValues hold_values(X&& x) {
  if constexpr (AnyArray<X>) {
    const auto node = graph::Handle::node(x);
    // Found by argument-dependent lookup, in <weft/graph.hpp>.
    const auto data = std::make_shared<graph::Data>(evaluated(node));
    return {{stored_type_of(node->dtype), data->layout.shape}, data->address, {}, data};
  } else if constexpr (InMemory<X>) {
    const auto values = view_of(std::forward<X>(x));
    if constexpr (!AnyTensor<X>) {
      if (!is_row_major(values.shape(), values.strides())) return hold_values(eval(values));
    }
    const Backing& backing = Access::backing(values);
    return {{stored_type_of<typename decltype(values)::value_type>(), values.shape()},
            values.data(),
            backing.lease,
            std::make_shared<Storage>(backing.owner),
            !AnyTensor<X> || std::is_lvalue_reference_v<X>};
  } else {
    return hold_values(Tensor(std::forward<X>(x)));
  }
}

}  // namespace WEFT_ABI
}  // namespace weft::detail
