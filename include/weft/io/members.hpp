#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/io/blob.hpp>
#include <weft/io/byte_source.hpp>
#include <weft/io/stored_array.hpp>

namespace weft {

/// The text that a safetensors file may carry beside its tensors.
using Metadata = std::map<std::string, std::string>;

namespace detail {

/// The limit on a file's tensors, and on its metadata entries.
inline constexpr Index max_members = 1'000'000;

/// A tensor's name, for an error message.
inline std::string quoted_name(std::string_view name) { return excerpt(name, 200); }

/// A member whose header has been read.
struct OpenMember {
  std::unique_ptr<ByteSource> values;
  StoredArray array;
};

/// What a file of named tensors holds, whatever its format. A member is not looked at until it is
/// opened, so one that no tensor can hold does not keep the others from loading.
class Members {
 public:
  /// Takes the label with which errors about the member start.
  using Opener = std::function<OpenMember(std::string label)>;

  explicit Members(BlobPtr file) : file_(std::move(file)) {}

  void add(const std::string& name, Opener opener) {
    if (!openers_.emplace(name, std::move(opener)).second) {
      file_->refuse("holds two tensors named ", quoted_name(name));
    }
    names_.push_back(name);
  }

  const std::vector<std::string>& names() const { return names_; }
  bool contains(std::string_view name) const { return openers_.contains(name); }

  OpenMember open(std::string_view name) const {
    const auto found = openers_.find(name);
    if (found == openers_.end()) file_->refuse("holds no tensor named ", quoted_name(name));
    return found->second(join(file_->label(), ": ", quoted_name(name)));
  }

  Metadata metadata;

 private:
  BlobPtr file_;
  std::vector<std::string> names_;
  std::map<std::string, Opener, std::less<>> openers_;
};

}  // namespace detail
}  // namespace weft
