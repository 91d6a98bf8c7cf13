#pragma once

#include <cstddef>
#include <cstring>
#include <utility>

#include <weft/graph/node.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// The memory of a typed operand.
struct Lent {
  const void* address;
  Layout layout;
  Index element_bytes;
  Lease lease;

  Index bytes() const { return layout.size() * element_bytes; }

  /// Calls `visit(piece, position, bytes)` on the contiguous pieces, in row-major order, until it
  /// returns false.
  bool all_pieces(FunctionRef<bool(const std::byte*, Index, std::size_t)> visit) const {
    std::size_t axes = layout.rank();
    Index run = 1;
    for (; axes > 0 && (layout.shape[axes - 1] == 1 || layout.strides[axes - 1] == run); --axes)
      run *= layout.shape[axes - 1];
    Dims index = Dims::filled(axes, 0);
    Index offset = 0;
    for (Index done = 0, size = layout.size(); done < size; done += run) {
      if (!visit(static_cast<const std::byte*>(address) + offset * element_bytes,
                 done * element_bytes, static_cast<std::size_t>(run * element_bytes))) {
        return false;
      }
      for (std::size_t axis = axes; axis-- > 0;) {
        offset += layout.strides[axis];
        if (++index[axis] < layout.shape[axis]) break;
        offset -= layout.strides[axis] * std::exchange(index[axis], 0);
      }
    }
    return true;
  }

  bool equals(const Data& copy) const {
    return all_pieces([&](const std::byte* piece, Index position, std::size_t count) {
      return std::memcmp(piece, static_cast<const std::byte*>(copy.address) + position, count) == 0;
    });
  }

  NodePtr copied_bytes() const {
    const Storage storage(bytes());
    all_pieces([&](const std::byte* piece, Index position, std::size_t count) {
      std::memcpy(static_cast<std::byte*>(storage.memory()) + position, piece, count);
      return true;
    });
    return make_leaf(DType::uint8, {storage.memory(), row_major({bytes()}), storage, {}});
  }

  friend bool operator==(const Lent& a, const Lent& b) {
    return a.address == b.address && a.layout == b.layout && a.element_bytes == b.element_bytes &&
           a.lease.record == b.lease.record;
  }
};

}  // namespace weft::detail::inline WEFT_ABI::graph
