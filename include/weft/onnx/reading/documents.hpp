#pragma once

#include <onnx/onnx_pb.h>
#include <vector>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>

#include <weft/io/file_format.hpp>
#include <weft/onnx/reading/graphs.hpp>
#include <weft/onnx/reading/read.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

inline void parse(google::protobuf::Message& message, std::span<const std::byte> bytes) {
  check_protobuf_size(std::ssize(bytes));
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    fail("not ONNX, or truncated, damaged or nested too deeply: its protobuf cannot be parsed");
}

inline ModelPort read_port(const ::onnx::ValueInfoProto& proto, ValueId id,
                           std::set<std::string>& missing) {
  ModelPort port{{proto.name(), ""}, ElementType::float32, id};
  if (proto.type().ByteSizeLong() == 0) fail(quote(proto.name()), " has no type");
  const ::onnx::TypeProto::Tensor& tensor = proto.type().tensor_type();
  const TypeInfo* const type = find_type(tensor.elem_type());
  if (!proto.type().has_tensor_type()) {
    missing.insert("inputs and outputs that are no tensors, such as sequences and optionals");
    return port;
  }
  if (type == nullptr) {
    missing.insert(describe_other_type(tensor.elem_type()));
    return port;
  }
  port.type = type->type;
  port.declared.type = type->name;
  port.declared.dtype = outer_type(*type);
  if (!tensor.has_shape()) return port;
  std::vector<OnnxExtent>& shape = port.declared.shape.emplace();
  for (const auto& extent : tensor.shape().dim()) {
    shape.push_back({.symbol = extent.dim_param()});
    // Some writers spell an unknown extent -1.
    if (extent.has_dim_value() && extent.dim_value() >= 0) shape.back().value = extent.dim_value();
  }
  return port;
}

inline void refuse_all(const std::set<std::string>& missing) {
  std::string list;
  for (const std::string& entry : missing) list += (list.empty() ? "" : "; ") + entry;
  if (!list.empty()) unsupported(list);
}

inline Document document_of(::onnx::ModelProto& model, std::optional<std::filesystem::path> path,
                            const std::vector<std::optional<FilePart>>& raw_data,
                            bool allows_absent_weights = false) {
  if (!model.has_graph()) fail("not ONNX, or truncated: it has no graph");
  const Opsets opsets = opsets_of(model.opset_import());
  if (opsets.empty()) fail("it declares no opset; is the file truncated?");
  ::onnx::GraphProto& proto = *model.mutable_graph();
  if (proto.output_size() == 0) fail("its graph has no output");

  GraphReader reader(model, std::move(path), raw_data, allows_absent_weights);
  Scope scope{opsets};
  Document document;
  document.main = reader.read(proto, scope);
  document.constants = std::move(reader.constants);
  document.source->stamps = std::move(reader.external_files);
  document.source->absent_file = std::move(reader.absent_file);
  for (const ::onnx::TensorProto& initializer : proto.initializer())
    document.initializers.emplace(initializer.name(), scope.find(initializer.name()));
  for (const ::onnx::ValueInfoProto& input : proto.input()) {
    document.inputs.push_back(read_port(input, scope.find(input.name()), reader.missing));
    document.inputs.back().declared.is_optional = document.initializers.contains(input.name());
  }
  for (const ::onnx::ValueInfoProto& output : proto.output())
    document.outputs.push_back(read_port(output, scope.find(output.name()), reader.missing));
  refuse_all(reader.missing);
  return document;
}

WEFT_COMPILED Document read_document(const std::filesystem::path& path,
                                     bool allows_absent_weights) {
  const std::optional<FileStamp> stamp = stamp_of(path);
  RegularFile file(path);
  return parse_as(formats::onnx, FileBlob("", path), [&] {
    Skimmer skimmed(file);
    ::onnx::ModelProto model;
    parse(model, std::as_bytes(std::span(skimmed.rest)));
    std::string().swap(skimmed.rest);
    Document document = document_of(model, path, skimmed.raw_data, allows_absent_weights);
    document.source->path = std::filesystem::absolute(path);
    document.source->stamps[document.source->path] = stamp;
    return document;
  });
}

WEFT_COMPILED Document read_document(std::span<const std::byte> bytes) {
  const MemoryBlob file("", {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  return parse_as(formats::onnx, file, [&] {
    ::onnx::ModelProto model;
    parse(model, bytes);
    return document_of(model, std::nullopt, {});
  });
}

WEFT_COMPILED OnnxValue read_tensor(const std::filesystem::path& path) {
  ::onnx::TensorProto tensor;
  RegularFile file(path);
  if (!tensor.ParseFromIstream(&file.stream)) fail("its protobuf cannot be parsed");
  return TensorReader(tensor, path).read();
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
