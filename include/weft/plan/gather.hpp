#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <weft/kernels/indexing.hpp>
#include <weft/plan/nest.hpp>

namespace weft::detail::inline WEFT_ISA {

/// A nest whose first input is read at the indices in its second, along the axis of `lines`. All
/// its operands are row-major.
class Gather final : public Nest {
 public:
  Gather(Arena& arena, std::string_view nest_name, std::span<Value> operands, const Lines& lines)
      : Nest(arena, Kind::gather, nest_name, {}, operands[0].dtype->size, operands,
             operands[0].extents(), operands[0].size(), {}),
        lines_(lines) {
    constexpr Index row_cycles = 2;
    body.cycles += static_cast<int>(row_cycles * lanes<float> / std::max<Index>(lines.inner, 1));
  }

  void arrange(Order /*order*/) override {}
  bool can_write(const Value& home) const override { return home.is_row_major; }

  void check() const override {
    check_indices(name, values[2].as<const std::int64_t>(), -lines_.length, lines_.length);
  }

  void run(Epilogue /*epilogue*/) override {
    check();
    parallel_for(count, cycles(), [&](Index begin, Index end) { run_range(begin, end, {}); });
  }

  void run_range(Index begin, Index end, const PassBlock& block) const override {
    const Index size = output().dtype->size;
    take_range(output().address(block) + begin * size, values[1].address(), size, lines_,
               reinterpret_cast<const std::int64_t*>(values[2].address()), values[2].size(), begin,
               end);
  }

 private:
  Lines lines_;
};

}  // namespace weft::detail::inline WEFT_ISA
