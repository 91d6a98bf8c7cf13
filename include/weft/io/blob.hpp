#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include <weft/core/error.hpp>
#include <weft/core/index.hpp>
#include <weft/io/byte_source.hpp>

namespace weft::detail {

/// All the bytes of a file, which threads may read in any order.
class Blob {
 public:
  Blob(const Blob&) = delete;
  Blob& operator=(const Blob&) = delete;
  virtual ~Blob() = default;

  /// The operation and the file, with which every error about this blob starts.
  const std::string& label() const { return label_; }
  virtual Index size() const = 0;

  /// Copies bytes that lie within size().
  virtual void read(Index offset, void* to, Index bytes) const = 0;

  /// All the bytes at a page boundary, valid as long as the pointer is held; or null.
  virtual std::shared_ptr<const std::byte> map() const { return nullptr; }

  template <class... Pieces>
  [[noreturn]] void refuse(const Pieces&... cause) const {
    throw Error(join(label_, ": ", cause...));
  }

 protected:
  explicit Blob(std::string label) : label_(std::move(label)) {}

 private:
  std::string label_;
};

using BlobPtr = std::shared_ptr<const Blob>;

class MemoryBlob final : public Blob {
 public:
  /// Borrows `bytes`.
  MemoryBlob(std::string label, std::string_view bytes) : Blob(std::move(label)), bytes_(bytes) {}

  Index size() const override { return std::ssize(bytes_); }

  void read(Index offset, void* to, Index bytes) const override {
    std::memcpy(to, bytes_.data() + offset, static_cast<std::size_t>(bytes));
  }

 private:
  std::string_view bytes_;
};

class FileBlob final : public Blob {
 public:
  // Delegating makes the destructor clean up if the body throws.
  FileBlob(std::string_view operation, const std::filesystem::path& path)
      : FileBlob(join(operation, ": ", path.native())) {
    // Asked before opening, because opening a pipe waits for a writer.
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) refuse(system_message());
    if (!S_ISREG(status.st_mode)) refuse("not a regular file");

    descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    // Asked again, because a writer may have replaced the file in between.
    if (descriptor_ < 0 || ::fstat(descriptor_, &status) != 0) refuse(system_message());
    size_ = status.st_size;
  }

  ~FileBlob() override {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  Index size() const override { return size_; }

  void read(Index offset, void* to, Index bytes) const override {
    constexpr Index most_per_call = Index{1} << 30;
    for (Index done = 0; done < bytes;) {
      const auto wanted = static_cast<std::size_t>(std::min(bytes - done, most_per_call));
      const Index got = ::pread(descriptor_, static_cast<char*>(to) + done, wanted, offset + done);
      if (got < 0 && errno == EINTR) continue;
      if (got <= 0) refuse(got < 0 ? system_message() : "truncated while it was being read");
      done += got;
    }
  }

  /// One mapping serves all of a file's tensors, since a process may have only so many.
  std::shared_ptr<const std::byte> map() const override {
    const std::lock_guard lock(mutex_);
    if (auto shared = mapping_.lock()) return shared;
    const auto length = static_cast<std::size_t>(size_);
    void* const address = ::mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor_, 0);
    if (address == MAP_FAILED) return nullptr;
    std::shared_ptr<const std::byte> fresh(static_cast<const std::byte*>(address),
                                           [=](const std::byte*) { ::munmap(address, length); });
    mapping_ = fresh;
    return fresh;
  }

 private:
  explicit FileBlob(std::string label) : Blob(std::move(label)) {}

  int descriptor_ = -1;
  Index size_ = 0;
  mutable std::mutex mutex_;
  mutable std::weak_ptr<const std::byte> mapping_;
};

inline BlobPtr open_file(std::string_view operation, const std::filesystem::path& path) {
  return std::make_shared<FileBlob>(operation, path);
}

/// Borrows `bytes`. Every parser takes these as it takes a file's.
inline BlobPtr open_bytes(std::string label, std::string_view bytes) {
  return std::make_shared<MemoryBlob>(std::move(label), bytes);
}

/// A blob, or a part of one, read in order.
class BlobReader final : public ByteSource {
 public:
  explicit BlobReader(const BlobPtr& blob) : BlobReader(blob->label(), blob, 0, blob->size()) {}

  BlobReader(std::string label, BlobPtr blob, Index offset, Index size)
      : ByteSource(std::move(label), size), blob_(std::move(blob)), next_(offset) {
    if (offset < 0 || size < 0 || offset > blob_->size() || size > blob_->size() - offset) {
      refuse("truncated: ", size, " bytes at offset ", offset, " do not lie within the ",
             blob_->size(), " of the file");
    }
  }

  std::shared_ptr<const std::byte> map(Index alignment) const override {
    auto whole = next_ % alignment == 0 ? blob_->map() : nullptr;
    if (!whole) return nullptr;
    return {whole, whole.get() + next_};
  }

 private:
  void fill(void* to, Index bytes) override {
    blob_->read(next_, to, bytes);
    next_ += bytes;
  }

  BlobPtr blob_;
  Index next_;
};

}  // namespace weft::detail
