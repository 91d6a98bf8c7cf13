#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include <weft/core/error.hpp>
#include <weft/core/index.hpp>
#include <weft/io/byte_source.hpp>
#include <weft/io/file_stamp.hpp>

namespace weft::detail {

/// All the bytes of a file, which threads may read in any order.
class Blob {
 public:
  Blob(const Blob&) = delete;
  Blob& operator=(const Blob&) = delete;
  virtual ~Blob() = default;

  /// The operation and the file, with which every error about this blob starts. It is empty if
  /// the caller adds those itself.
  const std::string& label() const { return label_; }
  virtual Index size() const = 0;

  /// Copies bytes that lie within size().
  virtual void read(Index offset, void* to, Index bytes) const = 0;

  /// All the bytes at a page boundary, valid as long as the pointer is held; or null.
  virtual std::shared_ptr<const std::byte> map() const { return nullptr; }

  template <class... Pieces>
  [[noreturn]] void refuse(const Pieces&... cause) const {
    throw Error(join(label_, label_.empty() ? "" : ": ", cause...));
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

/// A file as it was when it was opened. It may be renamed, replaced or deleted meanwhile; once it
/// has been written to, every use is refused.
class FileBlob final : public Blob {
 public:
  // Delegating makes the destructor clean up if the body throws.
  FileBlob(std::string label, const std::filesystem::path& path) : FileBlob(std::move(label)) {
    // Asked before opening, because opening a pipe waits for a writer.
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) refuse(system_message());
    if (!S_ISREG(status.st_mode)) refuse("not a regular file");

    descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    // Asked again, because a writer may have replaced the file in between.
    if (descriptor_ < 0 || ::fstat(descriptor_, &status) != 0) refuse(system_message());
    stamp_ = stamp_of(status);
  }

  ~FileBlob() override {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  Index size() const override { return stamp_.size; }

  void read(Index offset, void* to, Index bytes) const override {
    for (Index done = 0; done < bytes;) {
      const auto wanted = static_cast<std::size_t>(std::min(bytes - done, most_per_call));
      const Index got = ::pread(descriptor_, static_cast<char*>(to) + done, wanted, offset + done);
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) refuse(system_message());
      if (got == 0) refuse(changed);
      done += got;
    }
    // Afterwards, since a writer sets the time before it changes the bytes.
    check_unchanged();
  }

  /// One mapping serves all of a file's tensors, since a process may have only so many.
  std::shared_ptr<const std::byte> map() const override {
    check_unchanged();
    const std::lock_guard lock(mutex_);
    if (auto shared = mapping_.lock()) return shared;
    const auto length = static_cast<std::size_t>(stamp_.size);
    void* const address = ::mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor_, 0);
    if (address == MAP_FAILED) return nullptr;
    std::shared_ptr<const std::byte> fresh(static_cast<const std::byte*>(address),
                                           [=](const std::byte*) { ::munmap(address, length); });
    mapping_ = fresh;
    return fresh;
  }

  /// Files are stamped by a clock that may tick only every 10 ms, so a write that follows another
  /// at once can leave the time as it was. After this, none can.
  void outwait_clock_tick() const {
    constexpr std::chrono::milliseconds two_ticks{20};
    const auto age = std::chrono::system_clock::now().time_since_epoch() - stamp_.written;
    if (std::chrono::abs(age) < two_ticks) std::this_thread::sleep_for(two_ticks - age);
  }

 private:
  static constexpr std::string_view changed = "it has changed since it was opened; open it again";

  explicit FileBlob(std::string label) : Blob(std::move(label)) {}

  void check_unchanged() const {
    struct stat status{};
    if (::fstat(descriptor_, &status) != 0) refuse(system_message());
    if (stamp_of(status) != stamp_) refuse(changed);
  }

  int descriptor_ = -1;
  FileStamp stamp_{};
  mutable std::mutex mutex_;
  mutable std::weak_ptr<const std::byte> mapping_;
};

inline BlobPtr open_file(std::string_view operation, const std::filesystem::path& path) {
  return std::make_shared<FileBlob>(join(operation, ": ", path.native()), path);
}

/// For a file that is read after the call that opened it has returned.
inline BlobPtr open_file_to_keep(std::string label, const std::filesystem::path& path) {
  const auto file = std::make_shared<FileBlob>(std::move(label), path);
  file->outwait_clock_tick();
  return file;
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
