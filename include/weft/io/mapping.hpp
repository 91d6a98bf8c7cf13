#pragma once

#include <cstddef>
#include <utility>

#include <weft/core/view.hpp>
#include <weft/io/kept_alive.hpp>
#include <weft/io/loading.hpp>

namespace weft::detail {

/// A view of the file's own pages if they hold aligned Ts, and otherwise of a copy. Either way it
/// owns what it shows.
template <Element T, std::size_t N>
View<const T, N> map_view(ByteSource& input, const StoredArray& array) {
  require_rank(input, array, N);
  auto pages = array.is_stored_as<T>() && array.bytes() > 0 ? input.map(size_of<T>) : nullptr;
  if (!pages) return read_tensor<T, N>(input, array);

  const Shape<N> shape = to_shape<N>(array.shape);
  Shape<N> strides = row_major_strides(shape);
  if (array.column_major) {
    for (std::size_t axis = 0; axis != N; ++axis) {
      strides[axis] = array.shape.part(0, axis).product();
    }
  }
  const auto values = weft::view(reinterpret_cast<const T*>(pages.get()), shape, strides);
  return kept_alive(values, std::move(pages));
}

}  // namespace weft::detail
