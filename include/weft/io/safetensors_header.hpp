#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include <weft/core/dims.hpp>
#include <weft/io/blob.hpp>
#include <weft/io/members.hpp>

// {"__metadata__": {"format": "pt"},
//  "w": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}}
namespace weft::detail::safetensors {

inline constexpr std::string_view metadata_key = "__metadata__";

/// The format itself needs three levels; the rest is for fields that a later version may add.
inline constexpr int max_depth = 32;

struct HeaderEntry {
  std::string name;
  std::optional<std::string> dtype;
  std::optional<Dims> shape;
  std::optional<Dims> offsets;
};

struct Header {
  std::vector<HeaderEntry> entries;
  std::optional<Metadata> metadata;
};

/// Takes the JSON piece by piece. A tree of it could need many times the header's size, and would
/// hide repeated keys.
class HeaderParser final : public nlohmann::json_sax<nlohmann::json> {
 public:
  static Header parse(const std::string& text, const Blob& file) {
    HeaderParser parser(file);
    // The JSON parser would take it for the end of the text.
    if (text.find('\0') != std::string::npos) file.refuse("malformed header: it holds a zero byte");
    nlohmann::json::sax_parse(text, &parser);
    return std::move(parser.header_);
  }

  bool key(std::string& text) override {
    if (depth_ <= 2) (depth_ == 1 ? name_ : field_) = std::move(text);
    return true;
  }

  bool start_object(std::size_t /*size*/) override {
    const Slot slot = next_slot();
    if (slot == Slot::metadata) {
      set_once(header_.metadata, {});
    } else if (slot == Slot::tensor) {
      check_room(header_.entries.size(), "tensors");
      header_.entries.push_back({name_, {}, {}, {}});
    } else if (slot != Slot::root) {
      unexpected();
    }
    return descend();
  }

  bool start_array(std::size_t /*size*/) override {
    if (next_slot() == Slot::list) {
      set_once(list(), {});
    } else {
      unexpected();
    }
    return descend();
  }

  bool string(std::string& text) override {
    const Slot slot = next_slot();
    if (slot == Slot::dtype) return set_once(header_.entries.back().dtype, std::move(text));
    if (slot != Slot::metadata_value || !header_.metadata) return unexpected();
    check_room(header_.metadata->size(), "metadata entries");
    if (!header_.metadata->emplace(field_, std::move(text)).second) malformed("is repeated");
    return true;
  }

  bool number_unsigned(std::uint64_t value) override {
    std::optional<Dims>* const numbers = next_slot() == Slot::number ? &list() : nullptr;
    if (numbers == nullptr || !*numbers || value > std::numeric_limits<Index>::max()) {
      return unexpected();
    }
    if ((*numbers)->size() == max_rank) malformed(join("has more than ", max_rank, " entries"));
    (*numbers)->push_back(static_cast<Index>(value));
    return true;
  }

  bool end_object() override { return ascend(); }
  bool end_array() override { return ascend(); }
  bool null() override { return next_slot() == Slot::metadata || unexpected(); }
  bool boolean(bool /*value*/) override { return unexpected(); }
  bool number_integer(std::int64_t /*value*/) override { return unexpected(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return unexpected(); }
  bool binary(binary_t& /*value*/) override { return unexpected(); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    file_.refuse("malformed header: invalid JSON at byte ", position);
  }

 private:
  /// What a value means, by where it stands.
  enum class Slot { root, metadata, metadata_value, tensor, dtype, list, number, ignored };

  explicit HeaderParser(const Blob& file) : file_(file) {}

  Slot next_slot() const {
    if (depth_ == 0) return Slot::root;
    if (name_ == metadata_key) return depth_ == 1 ? Slot::metadata : Slot::metadata_value;
    if (depth_ == 1) return Slot::tensor;
    if (field_ == "shape" || field_ == "data_offsets") {
      return depth_ == 2 ? Slot::list : Slot::number;
    }
    return field_ == "dtype" ? Slot::dtype : Slot::ignored;
  }

  std::optional<Dims>& list() {
    HeaderEntry& entry = header_.entries.back();
    return field_ == "shape" ? entry.shape : entry.offsets;
  }

  /// A value of a kind that only an unknown field may have.
  bool unexpected() const {
    switch (next_slot()) {
      case Slot::ignored:
        return true;
      case Slot::dtype:
      case Slot::metadata_value:
        malformed("must be a string");
      case Slot::list:
      case Slot::number:
        malformed("must be a list of integers from 0 to 2^63 - 1");
      default:
        malformed("must be an object");
    }
  }

  [[noreturn]] void malformed(std::string_view fault) const {
    const std::string field = depth_ > 1 ? join(excerpt(field_), " of ") : "";
    file_.refuse("malformed header: ", field, depth_ > 0 ? quoted_name(name_) : "it", " ", fault);
  }

  template <class T>
  bool set_once(std::optional<T>& slot, T value) const {
    if (slot) malformed("is repeated");
    slot = std::move(value);
    return true;
  }

  void check_room(std::size_t count, std::string_view what) const {
    if (count == max_members) file_.refuse("its ", what, " are over the limit of ", max_members);
  }

  bool descend() {
    if (++depth_ > max_depth) malformed(join("is nested more than ", max_depth, " deep"));
    return true;
  }

  bool ascend() {
    --depth_;
    return true;
  }

  const Blob& file_;
  Header header_;
  int depth_ = 0;
  std::string name_;   // The latest key at depth 1,
  std::string field_;  // and at depth 2.
};

}  // namespace weft::detail::safetensors
