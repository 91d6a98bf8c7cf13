#pragma once

#include <cstddef>
#include <memory>
#include <tuple>
#include <utility>

#include <weft/core/view.hpp>

namespace weft::detail {

/// The same view, which holds `owner` for as long as it, or any view or expression made from it,
/// lives.
template <class T, std::size_t N>
View<T, N> kept_alive(const View<T, N>& values, std::shared_ptr<const void> owner) {
  using Handle = std::shared_ptr<const void>;
  auto handle = std::make_unique<Handle>(std::move(owner));
  Backing backing = Access::backing(values);
  backing.owner = Storage(handle.get(), [](void* held) { delete static_cast<Handle*>(held); });
  std::ignore = handle.release();
  return Access::view<T, N>(std::move(backing), layout_of(values));
}

}  // namespace weft::detail
