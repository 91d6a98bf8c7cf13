#pragma once

#include <concepts>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/isa.hpp>
#include <weft/io/loading.hpp>
#include <weft/io/mapping.hpp>
#include <weft/io/members.hpp>

namespace weft::inline WEFT_ABI {

/// An open .npz or safetensors file, whose tensors are read when asked for. Threads may share it,
/// and what it returns may outlive it.
class TensorFile {
 public:
  explicit TensorFile(detail::Members members) : members_(std::move(members)) {}

  /// In the order in which the file lists them.
  std::vector<std::string> names() const { return members_.names(); }
  bool contains(std::string_view name) const { return members_.contains(name); }
  Dims shape(std::string_view name) const { return members_.open(name).array.shape; }
  Metadata metadata() const { return members_.metadata; }

  /// As load_npy.
  template <Element T, std::size_t N>
  Tensor<T, N> load(std::string_view name) const {
    const detail::OpenMember member = members_.open(name);
    return detail::read_tensor<T, N>(*member.values, member.array);
  }
  template <std::same_as<Array> A = Array>
  A load(std::string_view name) const {
    const detail::OpenMember member = members_.open(name);
    return detail::read_array<A>(*member.values, member.array);
  }

  /// As map_npy.
  template <Element T, std::size_t N>
  View<const T, N> map(std::string_view name) const {
    const detail::OpenMember member = members_.open(name);
    return detail::map_view<T, N>(*member.values, member.array);
  }
  template <std::same_as<Array> A = Array>
  A map(std::string_view name) const {
    const detail::OpenMember member = members_.open(name);
    return detail::read_array<A>(*member.values, member.array, detail::Loading::map);
  }

 private:
  detail::Members members_;
};

}  // namespace weft::inline WEFT_ABI

namespace weft::detail::inline WEFT_ABI {

template <class A>
std::map<std::string, A> load_all(const TensorFile& file) {
  std::map<std::string, A> arrays;
  for (const std::string& name : file.names()) arrays.emplace(name, file.load<A>(name));
  return arrays;
}

}  // namespace weft::detail::inline WEFT_ABI
