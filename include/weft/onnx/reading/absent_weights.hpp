#pragma once

#include <sys/mman.h>
#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>

#include <weft/onnx/arrays.hpp>
#include <weft/onnx/narrow/stored_width.hpp>
#include <weft/onnx/value.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// A few wide integers may be a shape, axes or padding, and a single bool a condition, on which the
/// graph depends.
inline bool can_stand_in_for(const TypeInfo& type, const Dims& shape) {
  constexpr auto longest_list = static_cast<Index>(2 * max_rank);
  if (type.carrier == DType::boolean) return shape.product() != 1;
  return type.is_floating() ||
         (type.is_integer() && (type.bits <= 8 || shape.product() > longest_list));
}

/// Owns memory whose values are not the model's.
struct MadeUpValues {
  std::shared_ptr<const void> memory;

  static Array array(DType dtype, const Dims& shape, std::shared_ptr<const void> memory) {
    const auto owner = std::make_shared<const MadeUpValues>(MadeUpValues{std::move(memory)});
    return graph::Handle::array(graph::make_leaf(dtype, {.address = owner->memory.get(),
                                                         .layout = row_major(shape),
                                                         .storage = {},
                                                         .owner = owner,
                                                         .owner_type = &type_key<MadeUpValues>}));
  }
};

inline bool is_stand_in(const OnnxValue& value) {
  if (!value.is_tensor()) return false;
  const graph::NodePtr root = graph::Handle::node(value.stored());
  const auto has_data = [](const graph::Node& node) { return node.data() != nullptr; };
  return std::ranges::any_of(graph::inputs_first({&root, 1}, has_data), [&](const auto& node) {
    return has_data(*node) && node->data()->owner_type == &type_key<MadeUpValues>;
  });
}

/// Zeros on pages that are never written, so the system gives them no memory.
inline Array unbacked_zeros(DType dtype, const Dims& shape) {
  const auto bytes = static_cast<std::size_t>(shape.product() * info_of(dtype).size) + 1;
  void* const pages = ::mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) fail("a stand-in of ", bytes - 1, " bytes exceeds the address space");
  return MadeUpValues::array(dtype, shape,
                             {pages, [bytes](void* start) { ::munmap(start, bytes); }});
}

/// For weights whose file is absent.
inline OnnxValue stand_in(const TypeInfo& type, const Dims& shape) {
  if (type.is_floating()) {
    // Passes read scales and variances, which must be positive.
    constexpr Index longest_vector = Index{1} << 20;
    const Array zeros = unbacked_zeros(type.carrier, shape);
    if (shape.size() > 1 || shape.product() > longest_vector) return {zeros, type.type};
    const graph::NodePtr positive = graph::Handle::node(zeros + 0.75);
    return {
        MadeUpValues::array(type.carrier, shape, {positive, graph::evaluated(positive).address}),
        type.type};
  }
  if (type.bits >= 8)
    return {cast(unbacked_zeros(outer_type(type), shape), type.carrier), type.type};
  const Index bytes = type.bytes_for(shape.product());
  return from_bit_fields(unbacked_zeros(DType::uint8, {1, bytes}), shape, type.type);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
