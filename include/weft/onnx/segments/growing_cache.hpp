#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include <weft/graph/views.hpp>
#include <weft/onnx/arrays.hpp>
#include <weft/plan/copy.hpp>
#include <weft/plan/pieces.hpp>

// Results that are longer at each call, as a decoder's keys and values are. Each is the start of a
// room with space behind it. Rows are written only where no value can see them, so every value
// stays what it was. Inside a call such a value is a strided leaf; users get an Array that copies
// it out if it is ever read.
namespace weft::detail::inline WEFT_ABI::onnx {

struct Room {
  Room(const Dims& shape, std::size_t growing_axis, Index element_bytes)
      : layout(row_major(shape)),
        axis(growing_axis),
        storage(checked_count("a cache", shape) * element_bytes) {}

  Layout layout;
  std::size_t axis;
  Storage storage;
  std::mutex mutex;
  std::multiset<Index> lengths;  // Of the values that are alive.
};

/// The first rows of a room. It is a Data's owner, and so ends with the last copy.
struct VisibleRows {
  /// Takes over an entry of the room's `lengths`.
  VisibleRows(std::shared_ptr<Room> whole, Index count) : room(std::move(whole)), length(count) {}
  VisibleRows(const VisibleRows&) = delete;
  VisibleRows& operator=(const VisibleRows&) = delete;
  ~VisibleRows() {
    const std::lock_guard lock(room->mutex);
    room->lengths.erase(room->lengths.find(length));
  }

  Layout layout() const {
    Layout part = room->layout;
    part.shape[room->axis] = length;
    return part;
  }

  static graph::Data data(std::shared_ptr<Room> room, Index length) {
    const auto rows = std::make_shared<const VisibleRows>(std::move(room), length);
    return {rows->room->storage.memory(), rows->layout(), {}, rows, false, &type_key<VisibleRows>};
  }

  std::shared_ptr<Room> room;
  Index length;
};

inline const VisibleRows* rows_of(const graph::Data& data) {
  return data.owner_type == &type_key<VisibleRows>
             ? static_cast<const VisibleRows*>(data.owner.get())
             : nullptr;
}

/// Where `past` goes on to `length` rows along `axis`. Only the rows of `past` have their values.
struct Growth {
  Growth(DType dtype, const graph::Data& past, std::size_t axis, Index length) {
    const VisibleRows* const rows = rows_of(past);
    is_in_place = rows != nullptr && rows->room->axis == axis && claim(*rows, length);
    data = is_in_place ? VisibleRows::data(rows->room, length) : moved(dtype, past, axis, length);
  }

  graph::Data data;
  bool is_in_place;

 private:
  static bool claim(const VisibleRows& past, Index length) {
    Room& room = *past.room;
    const std::lock_guard lock(room.mutex);
    if (length > room.layout.shape[room.axis] || *room.lengths.rbegin() > past.length) return false;
    room.lengths.insert(length);
    return true;
  }

  static graph::Data moved(DType dtype, const graph::Data& past, std::size_t axis, Index length) {
    Dims shape = past.layout.shape;
    shape[axis] = length + length / 4 + 1;  // So a row is moved five times on average.
    const auto room = std::make_shared<Room>(shape, axis, info_of(dtype).size);
    const Layout& whole = room->layout;
    const Layout spare = Pieces::part_of(whole, axis, length, shape[axis] - length);
    visit(dtype, [&]<class T>(T) {
      const T zero{};
      T* const memory = static_cast<T*>(room->storage.memory());
      if (past.layout.size() > 0) {
        detail::copy<T>(
            {memory, past.layout.shape, whole.strides},
            {static_cast<const T*>(past.address), past.layout.shape, past.layout.strides});
      }
      // A saved graph holds all of a room, and must not show what the heap held before.
      detail::copy<T>({memory + spare.offset, spare.shape, spare.strides}, {&zero, {}, {}});
    });
    room->lengths.insert(length);
    return VisibleRows::data(room, length);
  }
};

/// An Array with the values of `data`. Only rows of a room take more than a leaf.
inline Array array_over(DType dtype, graph::Data data, const graph::Origins& origins = {}) {
  const VisibleRows* const rows = rows_of(data);
  if (rows != nullptr) data.layout = rows->room->layout;
  auto leaf = std::make_shared<graph::Leaf>(dtype, std::move(data));
  leaf->own.origins = origins;
  if (rows == nullptr) return graph::Handle::array(std::move(leaf));
  const ops::SliceAlong start{{}, static_cast<Index>(rows->room->axis), range(0, rows->length)};
  // The copy keeps as_strided and the constants of traces from the rest of the room. A type without
  // kernels of its own has a cast on either side of it.
  const graph::NodePtr wide = graph::cast_node(graph::view_node(start, leaf), computed_type(dtype));
  return graph::Handle::array(graph::cast_node(graph::copy_node(wide), dtype));
}

inline graph::NodePtr under_cast(const graph::NodePtr& node) {
  return graph::is_cast(*node) ? node->inputs[0] : node;
}

/// The node that holds the memory of `node`: a room's leaf, or else `node` itself, evaluated.
inline graph::NodePtr holder_of(const graph::NodePtr& node) {
  const graph::Node& copy = *under_cast(node);
  if (copy.is<ops::Copy>() && under_cast(copy.inputs[0])->is<ops::SliceAlong>()) {
    const graph::NodePtr& leaf = under_cast(copy.inputs[0])->inputs[0];
    if (!leaf->op && leaf->dtype == node->dtype && rows_of(*leaf->data()) != nullptr) return leaf;
  }
  graph::evaluated(node);
  return node;
}

/// Undoes array_over.
inline graph::Data data_of(const Array& array) {
  graph::Data data = *holder_of(graph::Handle::node(array))->data();
  if (const VisibleRows* const rows = rows_of(data)) data.layout = rows->layout();
  return data;
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
