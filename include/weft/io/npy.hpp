#pragma once

#include <concepts>
#include <cstddef>
#include <filesystem>
#include <string>
#include <utility>

#include <weft/core/isa.hpp>
#include <weft/io/blob.hpp>
#include <weft/io/file_format.hpp>
#include <weft/io/held_values.hpp>
#include <weft/io/loading.hpp>
#include <weft/io/mapping.hpp>
#include <weft/io/npy_header.hpp>
#include <weft/io/output_file.hpp>

namespace weft {
namespace detail {

/// An .npy file whose header has been read.
struct NpyFile {
  explicit NpyFile(const BlobPtr& file)
      : values(file),
        array(parse_as(formats::npy, *file, [&] { return read_npy_header(values); })) {}

  BlobReader values;
  StoredArray array;
};

inline void write_npy(const std::filesystem::path& path, const HeldValues& values) {
  values.lease.check();
  const std::string header = format_npy_header(values.array.type, values.array.shape);
  OutputFile file("save_npy", path);
  file.write(header.data(), std::ssize(header));
  file.write(values.address, values.array.bytes());
  file.commit();
}

}  // namespace detail

/// Reads an .npy file of rank N. Another dtype loads if no value changes; float64 rounds to float.
template <Element T, std::size_t N>
Tensor<T, N> load_npy(const std::filesystem::path& path) {
  detail::NpyFile file(detail::open_file("load_npy", path));
  return detail::read_tensor<T, N>(file.values, file.array);
}

/// As load_npy, but a view of the file's own pages where its dtype allows. The mapping lasts as
/// long as anything made from the view, and the file must not be changed in place meanwhile.
template <Element T, std::size_t N>
View<const T, N> map_npy(const std::filesystem::path& path) {
  detail::NpyFile file(detail::open_file("map_npy", path));
  return detail::map_view<T, N>(file.values, file.array);
}

inline namespace WEFT_ABI {

/// Reads an .npy file of any rank and dtype.
template <std::same_as<Array> A = Array>
A load_npy(const std::filesystem::path& path) {
  detail::NpyFile file(detail::open_file("load_npy", path));
  return detail::read_array<A>(file.values, file.array);
}

template <std::same_as<Array> A = Array>
A map_npy(const std::filesystem::path& path) {
  detail::NpyFile file(detail::open_file("map_npy", path));
  return detail::read_array<A>(file.values, file.array, detail::Loading::map);
}

/// Writes an .npy file. If anything fails, a file already at `path` is left as it was.
template <OperandOrForeign X>
void save_npy(const std::filesystem::path& path, X&& values) {
  detail::write_npy(path, detail::hold_values(std::forward<X>(values)));
}

}  // namespace WEFT_ABI
}  // namespace weft
