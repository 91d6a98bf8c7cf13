#pragma once

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include <weft/graph.hpp>
#include <weft/io/blob.hpp>
#include <weft/io/output_file.hpp>
#include <weft/io/paths.hpp>
#include <weft/onnx/element_type.hpp>
#include <weft/onnx/reading/external_data.hpp>

namespace weft::detail::inline WEFT_ABI::onnx::rewriting {

/// The external data of a model that is being saved. It takes a name that no file has, since two
/// files cannot be replaced at once: until the model is, the old one still has its own data.
class DataFile {
 public:
  explicit DataFile(const std::filesystem::path& model)
      : path_(free_path_beside(model)), file_("external data", path_, model) {}

  const std::filesystem::path& path() const { return path_; }

  void add(::onnx::TensorProto& tensor, std::string_view bytes) {
    start(tensor, std::ssize(bytes));
    file_.write(bytes.data(), std::ssize(bytes));
  }

  /// A tensor whose data lies beside the model `source`.
  void copy(::onnx::TensorProto& tensor, const std::filesystem::path& source) {
    constexpr Index piece = Index{1} << 22;
    const FileBlob from("",
                        companion_file(source, "model", external_entry(tensor, "location", "")));
    const Index offset = external_number(tensor, "offset", 0);
    const Index size = external_number(tensor, "length", size_by_shape(tensor));
    if (size > from.size() - offset) fail("tensor ", quote(tensor.name()), " lies beyond its file");
    start(tensor, size);
    std::vector<char> buffer(static_cast<std::size_t>(std::min(size, piece)));
    for (Index done = 0; done < size; done += piece) {
      const Index count = std::min(size - done, piece);
      from.read(offset + done, buffer.data(), count);
      file_.write(buffer.data(), count);
    }
  }

  void commit() { file_.commit(); }

 private:
  static constexpr Index alignment = 64;

  static std::filesystem::path free_path_beside(const std::filesystem::path& model) {
    std::error_code absent;
    if (is_other(std::filesystem::status(model, absent)))
      fail("a model with external data can only be saved as a regular file");
    // Runtimes differ on which of the two folders they would look in.
    if (is_symlink(std::filesystem::symlink_status(model, absent)) &&
        resolved_path(model).parent_path() != resolved_path(folder_of(model)))
      fail("it links to another folder, and the model has external data; give the file's own path");
    std::filesystem::path path = model.native() + ".data";
    for (int k = 1; exists(std::filesystem::symlink_status(path, absent)); ++k)
      path = join(model.native(), ".", k, ".data");
    return path;
  }

  static Index size_by_shape(const ::onnx::TensorProto& tensor) {
    Dims shape;
    for (const Index extent : tensor.dims()) shape.push_back(extent);
    return info(element_type(tensor.data_type())).bytes_for(checked_count("dims", shape));
  }

  /// Makes the tensor refer to the `size` bytes that are written next.
  void start(::onnx::TensorProto& tensor, Index size) {
    constexpr std::array<char, alignment> zeros{};
    const Index offset = ceil_div(size_, alignment) * alignment;
    file_.write(zeros.data(), offset - size_);
    size_ = offset + size;
    tensor.clear_external_data();
    const auto set = [&](const char* key, const std::string& value) {
      ::onnx::StringStringEntryProto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    };
    set("location", path_.filename());
    set("offset", std::to_string(offset));
    set("length", std::to_string(size));
  }

  std::filesystem::path path_;
  OutputFile file_;
  Index size_ = 0;
};

}  // namespace weft::detail::inline WEFT_ABI::onnx::rewriting
