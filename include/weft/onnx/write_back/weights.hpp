#pragma once

#include <onnx/onnx_pb.h>

#include <cstddef>
#include <filesystem>
#include <limits>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include <weft/onnx/reading/files.hpp>
#include <weft/onnx/source.hpp>
#include <weft/onnx/write_back/data_file.hpp>
#include <weft/onnx/write_back/folded_norms.hpp>

// Writes a model as its source has it, with other weights.
namespace weft::detail::inline WEFT_ABI::onnx {
namespace rewriting {

/// All the weights are written, since an earlier save may have replaced those of the source.
inline OnnxModel::Named all_weights(OnnxModel::Named own, const OnnxModel::Named& given) {
  for (const auto& [name, array] : given) {
    const auto found = own.find(name);
    if (found == own.end()) fail("the model has no weight ", quote(name));
    if (array.shape() != found->second.shape()) {
      fail("weight ", quote(name), " must have shape ", found->second.shape(), ", not ",
           array.shape());
    }
    own.erase(found);
    own.emplace(name, array);
  }
  return own;
}

inline void check_unchanged(const ModelSource& source) {
  for (const auto& [path, stamp] : source.stamps) {
    if (stamp_of(path) == stamp) continue;
    fail(path.native(), " has changed or gone since the model was loaded; load the model again, ",
         "and give the weights to its save");
  }
}

inline ::onnx::ModelProto read_again(const ModelSource& source) {
  ::onnx::ModelProto model;
  if (source.path.empty() && source.bytes.empty())
    fail("the model came from parse_onnx, which needs the option keep_bytes for this");
  check_unchanged(source);
  const bool is_read =
      source.path.empty()
          ? model.ParseFromArray(source.bytes.data(), static_cast<int>(source.bytes.size()))
          : [&] {
              RegularFile file(source.path);
              return model.ParseFromIstream(&file.stream);
            }();
  if (!is_read) fail("the source of the model cannot be read again");
  return model;
}

/// In the declared type and the model's order of axes, and where the old values were.
inline void replace_values(::onnx::TensorProto& tensor, const Array& weight,
                           std::optional<DataFile>& data) {
  const TypeInfo& type = info(element_type(tensor.data_type()));
  if (weight.dtype() != type.carrier && weight.dtype() != outer_type(type)) {
    fail("weight ", quote(tensor.name()), " must be ", name_of(type.carrier), ", not ",
         name_of(weight.dtype()));
  }
  // By way of a node of its own, or a weight that is a view would keep the copy.
  const graph::NodePtr values =
      graph::operand_node(reshape(cast(weight, outer_type(type)), {weight.size()}));
  const std::string_view bytes(static_cast<const char*>(graph::evaluated(values).address),
                               static_cast<std::size_t>(type.bytes_for(weight.size())));
  tensor.clear_float_data();
  tensor.clear_double_data();
  tensor.clear_int32_data();
  if (data && is_external(tensor)) return data->add(tensor, bytes);
  tensor.set_raw_data(std::string(bytes));
}

/// Gives the external data to a new file beside `path`, if there is any.
inline void replace_tensors(::onnx::ModelProto& model, const OnnxModel::Named& weights,
                            const ModelSource& source, const std::filesystem::path& path,
                            std::optional<DataFile>& data) {
  std::map<const ::onnx::TensorProto*, const Array*> replaced;
  for (const ::onnx::TensorProto& initializer : model.graph().initializer()) {
    if (const auto found = weights.find(initializer.name()); found != weights.end())
      replaced.emplace(&initializer, &found->second);
  }
  visit_tensors(model, [&](::onnx::TensorProto& tensor) {
    if (is_external(tensor) && !data) data.emplace(path);
    if (const auto found = replaced.find(&tensor); found != replaced.end()) {
      replace_values(tensor, *found->second, data);
    } else if (is_external(tensor)) {
      data->copy(tensor, source.path);
    }
  });
}

inline void refuse_to_replace_data(const ModelSource& source, const std::filesystem::path& path) {
  for (const auto& [file, stamp] : source.stamps) {
    if (file != source.path && resolved_path(file) == resolved_path(path))
      fail("it holds the external data of the model");
  }
}

/// The data first, so that no model is ever there without it.
inline void commit(OutputFile& file, std::optional<DataFile>& data) {
  if (!data) return file.commit();
  data->commit();
  try {
    file.commit();
  } catch (const Error&) {
    std::error_code ignored;
    std::filesystem::remove(data->path(), ignored);
    throw;
  }
}

/// Removes the data of a model that was saved earlier and has now been replaced, or checkpoints
/// would pile up. Data that came from elsewhere stays, since other models may share it.
inline void record(ModelSource& source, const std::filesystem::path& path,
                   const std::optional<FileStamp>& replaced, const std::optional<DataFile>& data) {
  const std::optional<FileStamp> stamp = stamp_of(path);
  if (stamp && stamp == stamp_of(source.path)) {
    source.stamps = {{source.path, stamp}};
    if (data) source.stamps.emplace(data->path(), stamp_of(data->path()));
    source.folded_norms.clear();
  }
  if (!data) return;
  ModelSource::Saved& earlier = source.saved[path];
  std::error_code ignored;
  if (replaced && earlier.stamp == replaced && earlier.data != data->path())
    std::filesystem::remove(earlier.data, ignored);
  earlier = {stamp, data->path()};
}

inline void write_model(ModelSource& source, const OnnxModel::Named& weights,
                        const std::filesystem::path& path) {
  const std::lock_guard lock(source.mutex);
  ::onnx::ModelProto model = read_again(source);
  refuse_to_replace_data(source, path);
  repeat_folds(*model.mutable_graph(), source.folded_norms);
  std::optional<DataFile> data;
  replace_tensors(model, weights, source, path, data);
  check_unchanged(source);
  if (model.ByteSizeLong() >= std::size_t{std::numeric_limits<int>::max()})
    fail("it would exceed the 2 GiB of an ONNX file");
  const std::string bytes = model.SerializeAsString();
  OutputFile file("cannot write", path);
  file.write(bytes.data(), std::ssize(bytes));
  const std::optional<FileStamp> replaced = stamp_of(path);
  commit(file, data);
  record(source, path, replaced, data);
}

}  // namespace rewriting

WEFT_COMPILED void write_back(ModelSource& source, const OnnxModel::Named& own,
                              const OnnxModel::Named& given, const std::filesystem::path& path) {
  try {
    if (!path.has_filename()) fail("it is not the name of a file");
    rewriting::write_model(source, rewriting::all_weights(own, given),
                           std::filesystem::absolute(path));
  } catch (const Error& error) {
    throw Error(join("OnnxModel::save: ", path.native(), ": ", error.what()));
  }
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
