// An IDX file is a list of big-endian 32-bit words followed by bytes. The first word gives the
// element type and the rank, and the others the shape.
#include "idx.hpp"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <vector>

#include <boost/endian/conversion.hpp>

#include <weft/weft.hpp>

namespace {

namespace fs = std::filesystem;
using weft::Index;
using Bytes = std::vector<std::uint8_t>;

[[noreturn]] void refuse(const fs::path& path, const std::string& cause) {
  throw std::runtime_error(path.string() + ": " + cause);
}

fs::path plain_or_compressed(const fs::path& plain) {
  if (fs::is_regular_file(plain)) return plain;
  fs::path compressed = plain.string() + ".gz";
  if (!fs::is_regular_file(compressed)) refuse(plain, "no such file, with or without .gz");
  return compressed;
}

/// zlib reads plain files too.
class IdxFile {
 public:
  explicit IdxFile(const fs::path& path) : path_(path), file_(gzopen(path.c_str(), "rb")) {
    if (!file_) refuse(path_, std::strerror(errno));
  }

  /// All the values, after checking that each item has this shape.
  Bytes read_items(std::initializer_list<Index> item_shape) {
    constexpr Index unsigned_bytes = 0x0800;
    const Index rank = 1 + std::ssize(item_shape);
    if (read_word() != unsigned_bytes + rank) {
      refuse(path_, "not an IDX file of bytes with rank " + std::to_string(rank));
    }
    Index size = read_word();
    if (size == 0) refuse(path_, "holds nothing");
    for (const Index extent : item_shape) {
      if (read_word() != extent) refuse(path_, "the images are not 28 by 28");
      size *= extent;
    }
    // Asking for one byte more makes zlib go on to the checksum.
    Bytes values = read_at_most(size + 1);
    if (std::ssize(values) < size) refuse(path_, "truncated");
    if (std::ssize(values) > size) refuse(path_, "longer than its header says");
    return values;
  }

 private:
  struct Close {
    void operator()(gzFile file) const { gzclose(file); }
  };

  /// Grows with what really arrives, so a wrong header cannot cause a huge allocation.
  Bytes read_at_most(Index count) {
    Bytes bytes;
    for (int received = 1; received > 0 && std::ssize(bytes) < count;) {
      const Index before = std::ssize(bytes);
      const Index wanted = std::min<Index>(count - before, 1 << 20);
      bytes.resize(before + wanted);
      received = gzread(file_.get(), bytes.data() + before, static_cast<unsigned>(wanted));
      int status = Z_OK;
      gzerror(file_.get(), &status);
      if (status == Z_ERRNO) refuse(path_, std::strerror(errno));
      if (status != Z_OK) refuse(path_, status == Z_BUF_ERROR ? "truncated" : "corrupt gzip data");
      bytes.resize(before + received);
    }
    return bytes;
  }

  Index read_word() {
    const Bytes bytes = read_at_most(4);
    if (bytes.size() < 4) refuse(path_, "truncated");
    return boost::endian::load_big_u32(bytes.data());
  }

  fs::path path_;
  std::unique_ptr<gzFile_s, Close> file_;
};

}  // namespace

Dataset read_dataset(const fs::path& folder, const std::string& prefix) {
  if (!fs::is_directory(folder)) refuse(folder, "no such folder");
  const fs::path image_path = plain_or_compressed(folder / (prefix + "-images-idx3-ubyte"));
  const fs::path label_path = plain_or_compressed(folder / (prefix + "-labels-idx1-ubyte"));
  const Bytes pixels = IdxFile(image_path).read_items({image_size, image_size});
  const Bytes labels = IdxFile(label_path).read_items({});

  const Index n = std::ssize(pixels) / (image_size * image_size);
  if (std::ssize(labels) != n) {
    refuse(label_path,
           std::to_string(labels.size()) + " labels for " + std::to_string(n) + " images");
  }
  if (std::ranges::max(labels) >= class_count) refuse(label_path, "holds a label above 9");
  return {weft::view(pixels.data(), {n, image_size, image_size, 1}),
          weft::view(labels.data(), {n})};
}
