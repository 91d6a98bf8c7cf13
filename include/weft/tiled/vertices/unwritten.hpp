#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include <weft/core/function_ref.hpp>
#include <weft/tiled/vertices/graph.hpp>

// Finds the elements of its outputs that a vertex's function leaves out.
namespace weft::detail::inline WEFT_ABI::manycore::vertices {

/// Calls `use(mark)` with a pattern of an element's size that a function is unlikely to write. As
/// any float it is a NaN, which `+=` keeps.
template <class Use>
void with_mark(DType dtype, unsigned round, const Use& use) {
  const std::uint64_t bits = 0x7FFA'5A5A'7FE5'A5A0U + round;
  if (info_of(dtype).size == 16) return use(std::array{bits, bits});
  if (info_of(dtype).size == 8) return use(bits);
  if (info_of(dtype).size == 2) return use(static_cast<std::uint16_t>(0x7FE0U + round));
  if (info_of(dtype).size == 4) return use(static_cast<std::uint32_t>(bits));
  use(static_cast<std::uint8_t>(bits));
}

/// Marks the outputs, calls `work`, and throws if a mark is still there. Since `work` may have
/// written that very value, an element must keep each of several marks to count as unwritten.
inline void run_and_check_written(const tiled::Vertex& vertex, std::span<std::byte* const> writes,
                                  FunctionRef<void()> work) {
  constexpr unsigned rounds = 6;
  const auto for_each_output = [&](unsigned round, const auto& use) {
    for (std::size_t port = 0; port < writes.size(); ++port) {
      const tiled::Slice& slice = vertex.outputs[port].slice;
      const auto count = static_cast<std::size_t>(slice.shape().product());
      with_mark(slice.dtype(), round, [&](auto mark) { use(port, count, mark); });
    }
  };

  std::vector<std::vector<std::size_t>> suspects(writes.size());
  for (unsigned round = 0;; ++round) {
    for_each_output(round, [&](std::size_t port, std::size_t count, auto mark) {
      for (std::size_t k = 0; k < count; ++k)
        std::memcpy(writes[port] + k * sizeof mark, &mark, sizeof mark);
    });
    work();
    bool is_clear = true;
    for_each_output(round, [&](std::size_t port, std::size_t count, auto mark) {
      const auto is_written = [&](std::size_t k) {
        return std::memcmp(writes[port] + k * sizeof mark, &mark, sizeof mark) != 0;
      };
      std::vector<std::size_t>& left = suspects[port];
      std::erase_if(left, is_written);
      for (std::size_t k = 0; round == 0 && k < count; ++k) {
        if (!is_written(k)) left.push_back(k);
      }
      is_clear = is_clear && left.empty();
      if (left.empty() || round + 1 < rounds) return;
      fail("vertex ", vertex.name, " leaves ", left.size(), " of the ", count,
           " elements of its output ", vertex.outputs[port].name,
           " unwritten; assign them all, or give it a smaller slice");
    });
    if (is_clear) return;
  }
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::vertices
