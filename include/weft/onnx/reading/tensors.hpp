#pragma once

#include <onnx/onnx_pb.h>
#include <string_view>
#include <utility>

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include <weft/io/file_format.hpp>
#include <weft/io/paths.hpp>
#include <weft/onnx/narrow/stored_width.hpp>
#include <weft/onnx/reading/external_data.hpp>
#include <weft/onnx/reading/skimming.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

static_assert(std::endian::native == std::endian::little, "weft: ONNX needs a little-endian host.");

/// The value that the low `type.bits` bits of `bits` stand for.
template <ArrayElement T>
T from_bits(std::uint64_t bits, const TypeInfo& type) {
  if constexpr (std::same_as<T, bool>) {
    return bits != 0;
  } else if constexpr (std::floating_point<T>) {
    const auto low = static_cast<std::uint16_t>(bits);
    if (type.type == ElementType::float16) return float16::from_bits(low);
    return bfloat16::from_bits(low);
  } else if constexpr (Inexact<T>) {
    fail(type.name, " is not stored as integers");
  } else {
    const int unused = 64 - type.bits;
    if (type.is_signed) return static_cast<T>(static_cast<std::int64_t>(bits << unused) >> unused);
    return static_cast<T>(bits << unused >> unused);
  }
}

/// Turns one TensorProto into an OnnxValue. Every size is checked against the data that is really
/// there before anything is allocated.
class TensorReader {
 public:
  /// Without the model's `path` there can be no external data.
  TensorReader(const ::onnx::TensorProto& proto, const std::optional<std::filesystem::path>& path)
      : proto_(proto), path_(path), type_(info(element_type(proto.data_type()))) {
    if (proto.has_segment()) unsupported("a tensor in segments");
    for (const Index extent : proto.dims()) shape_.push_back(extent);
    count_ = checked_count("dims", shape_);
    bytes_ = type_.bytes_for(count_);
  }

  const Dims& shape() const { return shape_; }

  /// `raw_data` stands for that field, if it was left in the model's file.
  OnnxValue read(const std::optional<FilePart>& raw_data = {}) const {
    if (is_external(proto_)) return from_file();
    if (raw_data) return from_part(*raw_data);
    if (!proto_.has_raw_data()) return from_fields();
    check_size(std::ssize(proto_.raw_data()), bytes_, "bytes");
    const char* next = proto_.raw_data().data();
    return from_bytes(
        [&](char* to, Index count) { std::copy_n(std::exchange(next, next + count), count, to); });
  }

 private:
  /// Widening a smaller tensor costs less memory than its cast would cost planning.
  static constexpr Index fewest_kept_narrow = 256;

  void check_size(Index found, Index needed, const char* unit) const {
    if (found != needed)
      fail(type_.name, " of shape ", shape_, " needs ", needed, " ", unit, ", but has ", found);
  }

  template <class Fill>
  OnnxValue filled(const Fill& fill) const {
    return visit(type_.carrier,
                 [&]<class T>(T) { return OnnxValue(filled_array<T>(shape_, fill), type_.type); });
  }

  /// `next` gives units of at least one byte, each of which holds one element or several.
  OnnxValue from_units(FunctionRef<std::uint64_t()> next) const {
    const auto per_unit = static_cast<std::size_t>(std::max(8 / type_.bits, 1));
    return filled([&]<class T>(std::span<T> values) {
      std::uint64_t unit = 0;
      for (std::size_t i = 0; i < values.size(); ++i) {
        unit = i % per_unit == 0 ? next() : unit >> type_.bits;
        values[i] = from_bits<T>(unit, type_);
      }
    });
  }

  OnnxValue from_bytes(FunctionRef<void(char*, Index)> read) const {
    const auto fill = [&](auto values) { read(reinterpret_cast<char*>(values.data()), bytes_); };
    if (!type_.is_widened() && type_.type != ElementType::boolean) return filled(fill);
    if (type_.is_widened() && count_ >= fewest_kept_narrow) {
      if (type_.bits < 8)
        return from_bit_fields(filled_array<std::uint8_t>({1, bytes_}, fill), shape_, type_.type);
      const Array stored =
          visit(outer_type(type_), [&]<class T>(T) { return filled_array<T>(shape_, fill); });
      return {cast(stored, type_.carrier), type_.type};
    }
    return from_units([&] {
      std::uint64_t unit = 0;
      read(reinterpret_cast<char*>(&unit), std::max(type_.bits / 8, 1));
      return unit;
    });
  }

  OnnxValue from_part(const FilePart& part) const {
    check_size(part.size, bytes_, "bytes");
    RegularFile& file = *part.file;
    if (bytes_ > file.size - part.offset)
      fail(bytes_, " bytes at offset ", part.offset, " lie beyond the file's ", file.size,
           " bytes");
    file.stream.seekg(part.offset);
    return from_bytes([&](char* to, Index count) {
      if (!file.stream.read(to, count)) fail("the file was truncated while it was being read");
    });
  }

  OnnxValue from_fields() const {
    const auto copied = [&](const auto& field) {
      check_size(field.size(), count_, "values");
      return filled([&](auto values) {
        std::transform(field.begin(), field.end(), values.begin(),
                       [](auto x) { return convert<typename decltype(values)::value_type>(x); });
      });
    };
    const auto paired = [&](const auto& field) {
      check_size(field.size(), 2 * count_, "values");
      return from_bytes([&](char* to, Index count) {
        std::copy_n(reinterpret_cast<const char*>(field.data()), count, to);
      });
    };
    const auto unpacked = [&](const auto& field) {
      check_size(field.size(), std::min(count_, bytes_), "values");
      auto next = field.begin();
      return from_units([&] { return static_cast<std::uint64_t>(*next++); });
    };
    switch (type_.type) {
      case ElementType::float32:
        return copied(proto_.float_data());
      case ElementType::float64:
        return copied(proto_.double_data());
      case ElementType::complex64:
        return paired(proto_.float_data());
      case ElementType::complex128:
        return paired(proto_.double_data());
      case ElementType::int64:
        return copied(proto_.int64_data());
      case ElementType::uint32:
      case ElementType::uint64:
        return unpacked(proto_.uint64_data());
      default:
        return unpacked(proto_.int32_data());
    }
  }

  OnnxValue from_file() const {
    const std::string location = external_entry(proto_, "location", "");
    try {
      if (!path_) fail("a model that is read from memory has no folder");
      const std::filesystem::path data = companion_file(*path_, "model", location);
      // Raw values have no signature, so a small tensor would load from a pointer's text.
      if (format_of(FileBlob("", data)) == formats::lfs_pointer)
        fail(wrong_format(formats::lfs_pointer, "the data"));
      RegularFile file(data);
      return from_part(
          {&file, external_number(proto_, "offset", 0), external_number(proto_, "length", bytes_)});
    } catch (const Error& error) {
      fail(join("external data ", quote(location), ": ", error.what()));
    }
  }

  const ::onnx::TensorProto& proto_;
  const std::optional<std::filesystem::path>& path_;
  const TypeInfo& type_;
  Dims shape_;
  Index count_;
  Index bytes_;
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
