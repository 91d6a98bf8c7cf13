#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <type_traits>
#include <utility>

#include <weft/core/isa.hpp>
#include <weft/core/view.hpp>
#include <weft/io/byte_source.hpp>
#include <weft/io/npy_header.hpp>
#include <weft/io/output_file.hpp>
#include <weft/weft.hpp>

namespace weft {

/// Reads an .npy file of rank N. Another dtype loads if no value changes; float64 rounds to float.
template <Element T, std::size_t N>
Tensor<T, N> load_npy(const std::filesystem::path& path) {
  detail::InputFile file("load_npy", path);
  const detail::StoredArray array = detail::read_npy_header(file);
  if (array.shape.size() != N) {
    file.refuse("holds ", array.description(), ", whose rank is ", array.shape.size(), ", not ", N);
  }
  Tensor<T, N> result(detail::Uninitialized{}, detail::to_shape<N>(array.shape));
  detail::read_values(file, array, result.data());
  return result;
}

namespace detail {

inline void write_npy(const std::filesystem::path& path, StoredType type, const Dims& shape,
                      const void* row_major_values) {
  const std::string header = format_npy_header(type, shape);
  OutputFile file("save_npy", path);
  file.write(header.data(), std::ssize(header));
  file.write(row_major_values, shape.product() * type.bytes);
  file.commit();
}

}  // namespace detail
}  // namespace weft

namespace weft::inline WEFT_ISA {

/// Writes an .npy file. If anything fails, a file already at `path` is left as it was.
template <OperandOrForeign X>
void save_npy(const std::filesystem::path& path, X&& values) {
  using Plain = std::remove_cvref_t<X>;
  if constexpr (detail::AnyTensor<X>) {
    detail::write_npy(path, detail::stored_type_of<typename Plain::value_type>(), values.shape(),
                      values.data());
  } else if constexpr (detail::AnyView<X>) {
    if (!detail::is_row_major(values.shape(), values.strides()))
      return save_npy(path, eval(values));
    detail::Access::backing(values).lease.check();
    detail::write_npy(path, detail::stored_type_of<typename Plain::value_type>(), values.shape(),
                      values.data());
  } else if constexpr (detail::Adapted<X>) {
    save_npy(path, detail::Adapter<Plain>::view(values));
  } else {
    save_npy(path, eval(std::forward<X>(values)));
  }
}

}  // namespace weft::inline WEFT_ISA
