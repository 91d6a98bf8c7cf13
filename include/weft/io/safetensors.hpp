#pragma once

// safetensors files: the header's length in eight bytes, a JSON header, and the tensors' values,
// row-major and little-endian, with nothing between them. Needs nlohmann-json's headers.

#include <weft/weft.hpp>  // First, for what it does in Debug builds.

#pragma push_macro("I")  // See <weft/weft.hpp>.
#undef I

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include <weft/core/isa.hpp>
#include <weft/io/file_format.hpp>
#include <weft/io/little_endian.hpp>
#include <weft/io/named_tensors.hpp>
#include <weft/io/output_file.hpp>
#include <weft/io/safetensors_header.hpp>
#include <weft/io/shard_index.hpp>
#include <weft/io/tensor_file.hpp>

namespace weft::detail::safetensors {

static_assert(std::endian::native == std::endian::little,
              "weft: safetensors needs a little-endian machine.");

/// The limit of the format's own library.
inline constexpr Index max_header_bytes = 100'000'000;

inline std::string code_of(StoredType type) {
  using enum StoredType::Kind;
  if (type.kind == boolean) return "BOOL";
  if (type.kind == brain_floating) return "BF16";
  if (type.kind == complex) {
    if (type.bytes > 8)
      fail("safetensors has no complex128; cast it to std::complex<float>, or save it as .npz");
    return "C64";
  }
  return join(type.kind == floating ? "F" : type.kind == integer ? "I" : "U", 8 * type.bytes);
}

inline std::optional<StoredType> type_of(std::string_view code) {
  using enum StoredType::Kind;
  for (const StoredType::Kind kind :
       {floating, brain_floating, integer, unsigned_integer, boolean, complex}) {
    for (const Index bytes : {4, 2, 8, 1}) {
      const StoredType type{kind, bytes};
      if (is_supported(type) && code_of(type) == code) return type;
    }
  }
  return std::nullopt;
}

/// A complete entry whose size agrees with its shape.
struct TensorRecord {
  TensorRecord(const HeaderEntry& entry, const Blob& file) : name(entry.name) {
    const std::string label = join(file.label(), ": ", quoted_name(name));
    if (!entry.dtype || !entry.shape || !entry.offsets) {
      fail(label, ": malformed header: it needs 'dtype', 'shape' and 'data_offsets'");
    }
    const Dims& offsets = *entry.offsets;
    if (offsets.size() != 2 || offsets[0] > offsets[1]) {
      fail(label, ": malformed header: 'data_offsets' ", offsets, " are no start and end");
    }
    begin = offsets[0];
    end = offsets[1];
    dtype = *entry.dtype;
    checked_count(label, *entry.shape);
    if (const auto type = type_of(dtype)) array = StoredArray{*type, *entry.shape};
    if (array && array->bytes() != end - begin) {
      fail(label, ": ", array->description(), " needs ", array->bytes(), " bytes, but is given ",
           end - begin);
    }
  }

  OpenMember open(const std::string& label, const BlobPtr& file, Index data_start) const {
    if (!array) fail(label, ": holds dtype ", excerpt(dtype), ", which weft cannot read");
    return {std::make_unique<BlobReader>(label, file, data_start + begin, end - begin), *array};
  }

  std::string name;
  std::string dtype;
  std::optional<StoredArray> array;  // Unless the dtype is unknown.
  Index begin = 0;
  Index end = 0;
};

/// The format allows no gaps, which could hide another file, and no overlaps, which would let a
/// small file fill any memory.
inline void check_tiling(const std::vector<TensorRecord>& members, Index data_bytes,
                         const Blob& file) {
  std::vector<const TensorRecord*> in_order;
  in_order.reserve(members.size());
  for (const TensorRecord& member : members) in_order.push_back(&member);
  std::sort(in_order.begin(), in_order.end(), [](const TensorRecord* a, const TensorRecord* b) {
    return std::pair(a->begin, a->end) < std::pair(b->begin, b->end);
  });
  Index position = 0;
  for (const TensorRecord* member : in_order) {
    if (member->end > data_bytes) {
      file.refuse("truncated: ", quoted_name(member->name), " ends at byte ", member->end,
                  " of the data, which has only ", data_bytes);
    }
    if (member->begin != position) {
      file.refuse(quoted_name(member->name),
                  member->begin < position ? " overlaps another tensor" : " follows a gap");
    }
    position = member->end;
  }
  if (position < data_bytes) file.refuse("has ", data_bytes - position, " bytes after its tensors");
}

inline Members read(const BlobPtr& file) {
  BlobReader input(file);
  const Index length = read_little_endian(input, 8, "the header");
  if (length > max_header_bytes) {
    file->refuse("not a safetensors file, or its header of ", length,
                 " bytes is over the limit of 100 MB");
  }
  Header header = HeaderParser::parse(input.read_text(length, "the header"), *file);
  const Index data_start = file->size() - input.remaining();

  const auto listed = std::make_shared<std::vector<TensorRecord>>();
  listed->reserve(header.entries.size());
  for (const HeaderEntry& entry : header.entries) listed->emplace_back(entry, *file);
  check_tiling(*listed, input.remaining(), *file);

  Members members(file);
  if (header.metadata) members.metadata = std::move(*header.metadata);
  for (std::size_t i = 0; i < listed->size(); ++i) {
    members.add((*listed)[i].name, [=](const std::string& label) {
      return (*listed)[i].open(label, file, data_start);
    });
  }
  return members;
}

/// One file, or all those that an index lists.
inline Members read_file_or_shards(const BlobPtr& file, const std::filesystem::path& path) {
  const auto read_one = [](const BlobPtr& one) {
    return parse_as(formats::safetensors, *one, [&] { return read(one); });
  };
  const std::optional<FileFormat> format = format_of(*file);
  const bool is_text = format == formats::shard_index || format == formats::json;
  return is_text ? read_shards(file, path, read_one) : read_one(file);
}

/// In this order every tensor is aligned, and so can be mapped.
inline std::vector<const NamedValues*> widest_first(const std::vector<NamedValues>& entries) {
  std::vector<const NamedValues*> ordered;
  ordered.reserve(entries.size());
  for (const NamedValues& entry : entries) ordered.push_back(&entry);
  std::ranges::sort(ordered, {}, [&](const NamedValues* entry) {
    return std::pair(-entry->values.array.type.bytes, entry - entries.data());
  });
  return ordered;
}

/// The length and the JSON, padded so that the values start at a multiple of 64 bytes.
inline std::string format_header(const std::vector<const NamedValues*>& entries,
                                 const Metadata& metadata, std::string_view label) {
  nlohmann::json json = nlohmann::json::object();
  if (std::ssize(metadata) > max_members) {
    fail(label, ": a file may hold at most ", max_members, " metadata entries");
  }
  for (const auto& [key, value] : metadata) {
    if (!is_utf8(key) || !is_utf8(value)) {
      fail(label, ": the metadata entry ", quoted_name(key), " is not UTF-8");
    }
    json[std::string(metadata_key)][key] = value;
  }
  Index position = 0;
  for (const NamedValues* entry : entries) {
    if (entry->name == metadata_key) fail(label, ": no tensor may be named ", metadata_key);
    const StoredArray& array = entry->values.array;
    nlohmann::json& fields = json[entry->name];
    fields["dtype"] = code_of(array.type);
    fields["shape"] = std::vector<Index>(array.shape.begin(), array.shape.end());
    fields["data_offsets"] = std::vector<Index>{position, position + array.bytes()};
    position += array.bytes();
  }

  std::string text = json.dump();
  const Index length = round_up(8 + std::ssize(text), 64) - 8;
  if (length > max_header_bytes) {
    fail(label, ": a header of ", length, " bytes is over the limit of 100 MB");
  }
  text.resize(static_cast<std::size_t>(length), ' ');
  return little_endian(length, 8) + text;
}

}  // namespace weft::detail::safetensors

namespace weft::inline WEFT_ABI {

/// Reads only the header. The path may also name an index of shards.
inline TensorFile open_safetensors(const std::filesystem::path& path) {
  const auto file = detail::open_file_to_keep("open_safetensors: " + path.native(), path);
  return TensorFile(detail::safetensors::read_file_or_shards(file, path));
}

/// Reads every tensor.
template <std::same_as<Array> A = Array>
std::map<std::string, A> load_safetensors(const std::filesystem::path& path) {
  const auto file = detail::open_file("load_safetensors", path);
  return detail::load_all<A>(TensorFile(detail::safetensors::read_file_or_shards(file, path)));
}

/// If anything fails, a file already at `path` is left as it was.
inline void save_safetensors(const std::filesystem::path& path,
                             const detail::TensorsToSave& tensors, const Metadata& metadata = {}) {
  const std::string label = detail::join("save_safetensors: ", path.native());
  const auto entries = detail::safetensors::widest_first(tensors.checked(label));
  const std::string header = detail::safetensors::format_header(entries, metadata, label);

  detail::OutputFile file("save_safetensors", path);
  file.write(header.data(), std::ssize(header));
  for (const auto* entry : entries) file.write(entry->values.address, entry->values.array.bytes());
  file.commit();
}

}  // namespace weft::inline WEFT_ABI

#pragma pop_macro("I")
