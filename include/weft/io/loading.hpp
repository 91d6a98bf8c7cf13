#pragma once

#include <cstddef>
#include <utility>

#include <weft/core/isa.hpp>
#include <weft/core/view.hpp>
#include <weft/graph/array.hpp>
#include <weft/io/byte_source.hpp>
#include <weft/io/stored_array.hpp>

// From values that a header has described to a Tensor or an Array. Of the graph tier this needs
// only the class Array, and a program compiles an Array's loader only if it calls it.
namespace weft::detail {

/// `map` uses the file's own pages where it can, and otherwise copies too.
enum class Loading : unsigned char { copy, map };

inline void require_rank(const ByteSource& input, const StoredArray& array, std::size_t rank) {
  require_values(input, array);
  if (array.shape.size() == rank) return;
  input.refuse("holds ", array.description(), ", whose rank is ", array.shape.size(), ", not ",
               rank);
}

template <Element T, std::size_t N>
Tensor<T, N> read_tensor(ByteSource& input, const StoredArray& array) {
  require_rank(input, array, N);
  Tensor<T, N> result(Uninitialized{}, to_shape<N>(array.shape));
  read_values(input, array, result.data());
  return result;
}

inline namespace WEFT_ABI {

template <class Stored>
Array read_array_of(ByteSource& input, const StoredArray& array, Loading loading) {
  using T = decltype(decode(Stored{}));
  graph::Data data{nullptr, row_major(array.shape), {}, {}};
  if (loading == Loading::map && array.is_stored_as<T>() && !array.column_major) {
    data.owner = input.map(size_of<T>);
    data.address = data.owner.get();
  }
  if (data.address == nullptr) {
    data.storage = Storage(array.shape.product() * size_of<T>);
    data.address = data.storage.memory();
    read_values_of<Stored>(input, array, static_cast<T*>(data.storage.memory()));
  }
  return graph::Handle::array(graph::make_leaf(dtype_for<T>, std::move(data)));
}

template <AnyArray A>
A read_array(ByteSource& input, const StoredArray& array, Loading loading = Loading::copy) {
  require_values(input, array);
  A result;
  visit_stored_type(array.type, [&]<class Stored>(Stored) {
    result = read_array_of<Stored>(input, array, loading);
  });
  return result;
}

}  // namespace WEFT_ABI
}  // namespace weft::detail
