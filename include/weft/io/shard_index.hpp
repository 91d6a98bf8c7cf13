#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include <nlohmann/json.hpp>

#include <weft/core/function_ref.hpp>
#include <weft/io/blob.hpp>
#include <weft/io/members.hpp>
#include <weft/io/paths.hpp>

// A large model comes in several files, with an index of which one holds each tensor:
// {"metadata": {...}, "weight_map": {"fc.bias": "model-00001-of-00002.safetensors", ...}}
namespace weft::detail {

inline constexpr Index max_index_bytes = 100'000'000;

/// From the names of tensors to those of their files.
inline std::map<std::string, std::string> read_weight_map(const BlobPtr& index) {
  if (index->size() > max_index_bytes) index->refuse("the index is over the limit of 100 MB");
  const std::string text = BlobReader(index).read_text(index->size(), "the index");
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (json.is_discarded()) index->refuse("malformed index: invalid JSON");
  const auto listed = json.find("weight_map");
  if (listed == json.end() || !listed->is_object())
    index->refuse("JSON text without a 'weight_map', not a safetensors file or an index of shards");
  if (std::ssize(*listed) > max_members)
    index->refuse("its tensors are over the limit of ", max_members);

  std::map<std::string, std::string> locations;
  for (const auto& [name, location] : listed->items()) {
    if (!location.is_string())
      index->refuse("malformed index: the shard of ", quoted_name(name), " must be a string");
    locations.emplace(name, location.get<std::string>());
  }
  return locations;
}

/// The tensors that the index at `path` lists, with the metadata of all their shards. Every shard
/// is opened now, so that the result does not mix files of different times.
inline Members read_shards(const BlobPtr& index, const std::filesystem::path& path,
                           FunctionRef<Members(const BlobPtr&)> read_shard) {
  Members members(index);
  std::map<std::filesystem::path, std::shared_ptr<const Members>> shards;
  for (const auto& listed : read_weight_map(index)) {
    const auto& [name, location] = listed;
    const std::string label = join(index->label(), ": shard ", quoted_name(location));
    std::filesystem::path file;
    try {
      file = companion_file(path, "index", location);
    } catch (const Error& error) {
      fail(label, ": ", error.what());
    }
    std::shared_ptr<const Members>& shard = shards[file];
    if (!shard) {
      shard = std::make_shared<Members>(read_shard(open_file_to_keep(label, file)));
      members.metadata.insert(shard->metadata.begin(), shard->metadata.end());
    }
    if (!shard->contains(name)) fail(label, ": holds no tensor named ", quoted_name(name));
    members.add(name,
                [shard, key = name](const std::string& /*label*/) { return shard->open(key); });
  }
  return members;
}

}  // namespace weft::detail
