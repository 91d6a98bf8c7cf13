#pragma once

#include <initializer_list>
#include <string>
#include <vector>

// Builds .npy files byte by byte, sharing no code with the library's writer.
namespace weft::test {

template <class T>
std::string bytes_of(std::initializer_list<T> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T)};
}

inline std::string npy_with_header(const std::string& header, const std::string& data,
                                   char version = 1) {
  std::string file = std::string("\x93NUMPY") + version + '\0';
  for (int byte = 0; byte < (version == 1 ? 2 : 4); ++byte) {
    file += static_cast<char>(header.size() >> (8 * byte));
  }
  return file + header + data;
}

inline std::string npy_header(const std::string& dtype, const std::string& shape,
                              const std::string& fortran_order = "False") {
  return "{'descr': '" + dtype + "', 'fortran_order': " + fortran_order + ", 'shape': " + shape +
         ", }\n";
}

inline std::string npy(const std::string& dtype, const std::string& shape,
                       const std::string& data) {
  return npy_with_header(npy_header(dtype, shape), data);
}

/// The elements in row-major order.
template <class X>
auto elements(const X& x) {
  return std::vector<typename X::value_type>(x.begin(), x.end());
}

}  // namespace weft::test
