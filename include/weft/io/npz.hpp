#pragma once

// NumPy's .npz files: zip archives of .npy files. A program that calls these links zlib.

#include <weft/weft.hpp>  // First, for what it does in Debug builds.

#pragma push_macro("I")  // See <weft/weft.hpp>.
#undef I

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <weft/core/isa.hpp>
#include <weft/io/file_format.hpp>
#include <weft/io/named_tensors.hpp>
#include <weft/io/npy_header.hpp>
#include <weft/io/tensor_file.hpp>
#include <weft/io/zip/member_reader.hpp>
#include <weft/io/zip/writer.hpp>

namespace weft {

struct NpzLimits {
  /// What all the compressed members together may unpack to. Zeros shrink a thousandfold, so no
  /// ratio tells an honest file from one made to exhaust memory.
  Index max_unpacked_bytes = Index{16} << 30;
};

namespace detail {

inline constexpr std::string_view npy_suffix = ".npy";

inline OpenMember open_npz_member(const std::string& label, const BlobPtr& file,
                                  const zip::Entry& entry) {
  auto values = std::make_unique<zip::MemberReader>(label, file, entry);
  const StoredArray array = read_npy_header(*values);
  // Unread bytes would keep the checksum from being checked.
  if (values->remaining() != array.bytes()) {
    values->refuse("has ", values->remaining() - array.bytes(), " bytes after its ",
                   array.description());
  }
  return {std::move(values), array};
}

inline Members read_npz(const BlobPtr& file, const NpzLimits& limits = {}) {
  Members members(file);
  Index allowance = limits.max_unpacked_bytes;
  const auto entries = zip::read_directory(file);
  const auto any_ends_with = [&](std::string_view end) {
    return std::any_of(entries.begin(), entries.end(),
                       [&](const zip::Entry& entry) { return entry.name.ends_with(end); });
  };
  if (any_ends_with("/data.pkl") && !any_ends_with(npy_suffix))
    file->refuse(wrong_format(formats::pytorch, "an .npz file"));
  for (const zip::Entry& entry : entries) {
    if (entry.name.ends_with('/')) continue;  // A folder.
    if (entry.method != zip::stored) {
      if (entry.size > allowance) {
        file->refuse("unpacks to more than the limit of ", limits.max_unpacked_bytes,
                     " bytes; see NpzLimits");
      }
      allowance -= entry.size;
    }
    const std::size_t suffix = entry.name.ends_with(npy_suffix) ? npy_suffix.size() : 0;
    members.add(entry.name.substr(0, entry.name.size() - suffix),
                [=](const std::string& label) { return open_npz_member(label, file, entry); });
  }
  return members;
}

inline Members read_npz_file(const BlobPtr& file, const NpzLimits& limits) {
  return parse_as(formats::zip, *file, [&] { return read_npz(file, limits); });
}

inline namespace WEFT_ABI {

inline void write_npz(std::string_view operation, const std::filesystem::path& path,
                      const TensorsToSave& tensors, Index method) {
  const std::string label = join(operation, ": ", path.native());
  const auto& entries = tensors.checked(label);
  for (const auto& [name, values] : entries) {
    // Python cuts a member's name at a zero byte.
    if (std::ssize(name) + std::ssize(npy_suffix) > zip::max16 ||
        name.find('\0') != std::string::npos) {
      fail(label, ": the name ", quoted_name(name), " is too long or holds a zero byte");
    }
  }

  OutputFile file(operation, path);
  zip::Writer archive(file);
  for (const auto& [name, values] : entries) {
    const std::string header = format_npy_header(values.array.type, values.array.shape);
    archive.add(join(name, npy_suffix), {header, values.bytes()}, method);
    if (archive.directory_size() > zip::max_directory_bytes) {
      fail(label, ": the names take the directory over the limit of 256 MiB");
    }
  }
  archive.finish();
  file.commit();
}

}  // namespace WEFT_ABI
}  // namespace detail

inline namespace WEFT_ABI {

/// Reads only the list of members.
inline TensorFile open_npz(const std::filesystem::path& path, const NpzLimits& limits = {}) {
  const auto file = detail::open_file_to_keep("open_npz: " + path.native(), path);
  return TensorFile(detail::read_npz_file(file, limits));
}

/// Reads every member.
template <std::same_as<Array> A = Array>
std::map<std::string, A> load_npz(const std::filesystem::path& path, const NpzLimits& limits = {}) {
  return detail::load_all<A>(
      TensorFile(detail::read_npz_file(detail::open_file("load_npz", path), limits)));
}

/// As np.savez. If anything fails, a file already at `path` is left as it was.
inline void save_npz(const std::filesystem::path& path, const detail::TensorsToSave& tensors) {
  detail::write_npz("save_npz", path, tensors, detail::zip::stored);
}

/// As np.savez_compressed.
inline void save_npz_compressed(const std::filesystem::path& path,
                                const detail::TensorsToSave& tensors) {
  detail::write_npz("save_npz_compressed", path, tensors, detail::zip::deflated);
}

}  // namespace WEFT_ABI
}  // namespace weft

#pragma pop_macro("I")
