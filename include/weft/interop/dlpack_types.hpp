#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include <weft/io/stored_type.hpp>

// Several libraries ship their own dlpack.h, each of another age, so none is included here: the
// structs are recognised by their members, and the numbers below are fixed by DLPack's ABI.
namespace weft::detail::dlpack {

/// DLTensor.
template <class T>
concept Plain = requires(const T& tensor) {
  tensor.data;
  tensor.device.device_type;
  tensor.dtype.lanes;
  tensor.byte_offset;
};

/// DLManagedTensor or DLManagedTensorVersioned.
template <class M>
concept Managed = requires(M* managed) {
  requires Plain<decltype(managed->dl_tensor)>;
  managed->deleter(managed);
};

template <class M>
concept Versioned = Managed<M> && requires(M* managed) { managed->version.major; };

inline constexpr std::uint32_t major_version = 1;
inline constexpr std::uint64_t read_only_flag = 1;
inline constexpr std::int32_t cpu_device = 1;

inline constexpr std::array<std::pair<StoredType::Kind, std::uint8_t>, 6> type_codes{{
    {StoredType::Kind::integer, 0},
    {StoredType::Kind::unsigned_integer, 1},
    {StoredType::Kind::floating, 2},
    {StoredType::Kind::brain_floating, 4},
    {StoredType::Kind::complex, 5},
    {StoredType::Kind::boolean, 6},
}};

}  // namespace weft::detail::dlpack
