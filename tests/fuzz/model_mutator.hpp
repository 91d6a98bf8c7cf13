#pragma once

#include <onnx/onnx_pb.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <random>
#include <string>
#include <vector>

namespace weft::test {

/// Changes one field of a model. Most changes to its bytes would get no further than protobuf.
class ModelMutator {
 public:
  /// Empty if the bytes are no model.
  std::string mutated(const std::string& bytes, unsigned seed) {
    ::onnx::ModelProto model;
    if (!model.ParseFromString(bytes)) return {};
    random_.seed(seed);
    slots_.clear();
    collect(model);
    if (!slots_.empty()) change(slots_[below(slots_.size())]);
    return model.SerializeAsString();
  }

 private:
  using Message = google::protobuf::Message;
  using Field = google::protobuf::FieldDescriptor;

  struct Slot {
    Message* message;
    const Field* field;
  };

  std::size_t below(std::size_t limit) { return random_() % limit; }

  void collect(Message& message) {
    const google::protobuf::Reflection& reflection = *message.GetReflection();
    std::vector<const Field*> fields;
    reflection.ListFields(message, &fields);
    for (const Field* field : fields) {
      const bool is_message = field->cpp_type() == Field::CPPTYPE_MESSAGE;
      if (field->is_repeated() || !is_message) slots_.push_back({&message, field});
      // Sizes, axes and counts are worth more attention than names.
      if (field->cpp_type() == Field::CPPTYPE_INT64) slots_.insert(slots_.end(), 4, slots_.back());
      if (!is_message) continue;
      if (!field->is_repeated()) collect(*reflection.MutableMessage(&message, field));
      for (int k = 0; field->is_repeated() && k < reflection.FieldSize(message, field); ++k)
        collect(*reflection.MutableRepeatedMessage(&message, field, k));
    }
  }

  std::int64_t integer() {
    using Limits = std::numeric_limits<std::int64_t>;
    constexpr std::array<std::int64_t, 8> edges{Limits::min(), Limits::max(), 1 << 16,   1 << 28,
                                                1LL << 31,     1LL << 40,     1LL << 56, 1LL << 62};
    const std::int64_t edge = edges[below(edges.size())];
    if (below(3) == 0) return edge > 0 && below(4) == 0 ? -edge : edge;
    return below(4) == 0 ? static_cast<std::int64_t>(below(30))
                         : static_cast<std::int64_t>(below(7)) - 2;
  }

  float real() {
    using Limits = std::numeric_limits<float>;
    constexpr std::array<float, 8> edges{
        0, -1, 0.3F, 7, 1e-30F, 1e30F, Limits::infinity(), Limits::quiet_NaN()};
    return edges[below(edges.size())];
  }

  /// Trades `given` for what the same field held in an earlier model.
  std::string traded(const Field* field, const std::string& given) {
    std::vector<std::string>& pool = texts_[field];
    pool.push_back(given);
    if (pool.size() > 500) pool.erase(pool.begin());
    return pool[below(pool.size())];
  }

  void change(const Slot& slot) {
    const auto [message, field] = slot;
    const google::protobuf::Reflection& r = *message->GetReflection();
    const bool is_list = field->is_repeated();
    const int count = is_list ? r.FieldSize(*message, field) : 1;
    const auto k = static_cast<int>(below(static_cast<std::size_t>(count)));
    const std::size_t action = below(8);
    if (action == 0 && !is_list) return r.ClearField(message, field);
    if (action == 0) {
      r.SwapElements(message, field, k, count - 1);
      return r.RemoveLast(message, field);
    }
    const bool appends = is_list && action == 1;
    const auto put = [&](auto set, auto set_entry, auto add, const auto& value) {
      if (appends) return (r.*add)(message, field, value);
      is_list ? (r.*set_entry)(message, field, k, value) : (r.*set)(message, field, value);
    };

    using R = google::protobuf::Reflection;
    const Field::CppType type = field->cpp_type();
    if (type == Field::CPPTYPE_INT64) {
      put(&R::SetInt64, &R::SetRepeatedInt64, &R::AddInt64, integer());
    } else if (type == Field::CPPTYPE_INT32) {
      put(&R::SetInt32, &R::SetRepeatedInt32, &R::AddInt32, static_cast<int>(below(28)));
    } else if (type == Field::CPPTYPE_FLOAT) {
      put(&R::SetFloat, &R::SetRepeatedFloat, &R::AddFloat, real());
    } else if (type == Field::CPPTYPE_STRING) {
      const std::string old =
          is_list ? r.GetRepeatedString(*message, field, k) : r.GetString(*message, field);
      const std::string text = action == 2 ? std::string() : traded(field, old);
      if (appends) return r.AddString(message, field, old);
      is_list ? r.SetRepeatedString(message, field, k, text) : r.SetString(message, field, text);
    } else if (type == Field::CPPTYPE_MESSAGE) {
      const std::string old = r.GetRepeatedMessage(*message, field, k).SerializeAsString();
      Message* const to =
          action < 5 ? r.AddMessage(message, field) : r.MutableRepeatedMessage(message, field, k);
      if (!to->ParseFromString(appends ? old : traded(field, old))) to->Clear();
    }
  }

  std::mt19937 random_;
  std::vector<Slot> slots_;
  std::map<const Field*, std::vector<std::string>> texts_;
};

}  // namespace weft::test
