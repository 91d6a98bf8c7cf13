#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <type_traits>
#include <utility>

#include <weft/core/isa.hpp>
#include <weft/core/view.hpp>
#include <weft/interop/dlpack_types.hpp>
#include <weft/interop/foreign_strides.hpp>
#include <weft/io/kept_alive.hpp>
#include <weft/io/loading.hpp>

namespace weft {
namespace detail::dlpack {

inline constexpr const char* importer = "from_dlpack";

/// A DLTensor that has been checked.
struct Imported {
  StoredArray array;
  Dims strides;
  std::byte* first = nullptr;  // Null if there are no elements.

  bool is_aligned() const {
    return std::bit_cast<std::uintptr_t>(first) % array.type.part_bytes() == 0;
  }
};

inline StoredType imported_type(unsigned code, unsigned bits, unsigned lanes) {
  for (const auto& [kind, kind_code] : type_codes) {
    const StoredType type{kind, bits / 8};
    if (code == kind_code && bits % 8 == 0 && lanes == 1 && is_supported(type)) return type;
  }
  fail(importer, ": no tensor holds the dtype of code ", code, ", bits ", bits, " and lanes ",
       lanes);
}

template <Plain DLTensor>
Imported checked(const DLTensor& tensor) {
  // A newer producer may use a number that this dlpack.h's enum lacks.
  std::int32_t device = 0;
  std::memcpy(&device, &tensor.device.device_type, sizeof(device));
  if (device != cpu_device)
    fail(importer, ": the tensor is on device type ", device, ", not the CPU");
  if (tensor.ndim < 0 || std::cmp_greater(tensor.ndim, max_rank)) {
    fail(importer, ": the rank ", tensor.ndim, " is not between 0 and ", max_rank);
  }
  if (tensor.ndim > 0 && tensor.shape == nullptr) fail(importer, ": the shape is a null pointer");

  StoredArray array{imported_type(tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes), {}};
  for (int axis = 0; axis < tensor.ndim; ++axis) array.shape.push_back(tensor.shape[axis]);
  const bool is_empty = checked_count(importer, array.shape) == 0;
  if (is_empty) return {array, row_major_strides(array.shape)};

  const Dims strides =
      tensor.strides == nullptr
          ? row_major_strides(array.shape)
          : foreign_strides(importer, array.shape, [&](auto axis) { return tensor.strides[axis]; });
  checked_footprint(importer, {array.shape, strides});
  if (tensor.data == nullptr) fail(importer, ": a null pointer cannot hold shape ", array.shape);
  if (std::cmp_greater(tensor.byte_offset, max_elements)) {
    fail(importer, ": the byte offset ", tensor.byte_offset, " is beyond 2^56");
  }
  return {array, strides, static_cast<std::byte*>(tensor.data) + tensor.byte_offset};
}

/// From here on the deleter is called exactly once, whatever is thrown.
template <Managed M>
std::shared_ptr<M> take_over(M* managed) {
  if (managed == nullptr) fail(importer, ": the tensor is a null pointer");
  std::shared_ptr<M> owner(managed, [](M* finished) {
    if (finished->deleter != nullptr) finished->deleter(finished);
  });
  if constexpr (Versioned<M>) {
    if (managed->version.major != major_version) {
      fail(importer, ": DLPack version ", managed->version.major, " is not ", major_version);
    }
  }
  return owner;
}

template <class T, std::size_t N>
View<T, N> view_imported(const Imported& tensor) {
  using Value = std::remove_const_t<T>;
  if (tensor.array.type != stored_type_of<Value>() || tensor.array.shape.size() != N) {
    fail(importer, ": the tensor is ", tensor.array.description(), ", not ", dtype_name<Value>(),
         " of rank ", N);
  }
  if (!tensor.is_aligned()) fail(importer, ": the data is not aligned for ", dtype_name<Value>());
  return weft::view(reinterpret_cast<T*>(tensor.first), to_shape<N>(tensor.array.shape),
                    to_shape<N>(tensor.strides));
}

/// The elements in row-major order, so that they load as a file's do.
class ElementReader final : public ByteSource {
 public:
  ElementReader(const Imported& tensor, std::shared_ptr<const void> owner)
      : ByteSource(importer, tensor.array.bytes()), tensor_(tensor), owner_(std::move(owner)) {}

  std::shared_ptr<const std::byte> map(Index /*alignment*/) const override {
    if (tensor_.first == nullptr || !is_contiguous() || !tensor_.is_aligned()) return nullptr;
    return {owner_, tensor_.first};
  }

 private:
  bool is_contiguous() const { return is_row_major(tensor_.array.shape, tensor_.strides); }

  void fill(void* to, Index bytes) override {
    const Index width = tensor_.array.type.bytes;
    const Index piece = is_contiguous() ? bytes : width;
    const Index start = tensor_.array.bytes() - remaining();
    for (Index done = 0; done < bytes; done += piece) {
      const Index offset = offset_at(tensor_.array.shape, tensor_.strides, (start + done) / width);
      std::memcpy(static_cast<std::byte*>(to) + done, tensor_.first + offset * width,
                  static_cast<std::size_t>(piece));
    }
  }

  Imported tensor_;
  std::shared_ptr<const void> owner_;
};

}  // namespace detail::dlpack

/// A view that borrows a DLTensor's memory. A wrong dtype, rank or device throws.
template <class T, std::size_t N, detail::dlpack::Plain DLTensor>
  requires Element<std::remove_const_t<T>>
View<T, N> from_dlpack(const DLTensor& tensor) {
  return detail::dlpack::view_imported<T, N>(detail::dlpack::checked(tensor));
}

/// A view that owns a managed tensor: its deleter is called when nothing made from the view is
/// left, or at once if this throws. A read-only tensor needs a const T.
template <class T, std::size_t N, detail::dlpack::Managed M>
  requires Element<std::remove_const_t<T>>
View<T, N> from_dlpack(M* managed) {
  const std::shared_ptr<M> owner = detail::dlpack::take_over(managed);
  if constexpr (detail::dlpack::Versioned<M> && !std::is_const_v<T>) {
    if ((managed->flags & detail::dlpack::read_only_flag) != 0) {
      detail::fail("from_dlpack: the tensor is read-only; ask for a const element type");
    }
  }
  return detail::kept_alive(from_dlpack<T, N>(managed->dl_tensor), owner);
}

inline namespace WEFT_ABI {

/// The same as an Array, which shares row-major numbers and copies any other memory.
/// Nobody may change shared memory while the Array is in use.
template <detail::dlpack::Managed M>
Array from_dlpack(M* managed) {
  const std::shared_ptr<M> owner = detail::dlpack::take_over(managed);
  const detail::dlpack::Imported tensor = detail::dlpack::checked(managed->dl_tensor);
  detail::dlpack::ElementReader elements(tensor, owner);
  return detail::read_array<detail::Dependent<Array, M>>(elements, tensor.array,
                                                         detail::Loading::map);
}

}  // namespace WEFT_ABI
}  // namespace weft
