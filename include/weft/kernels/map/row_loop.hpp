#pragma once

#include <array>
#include <concepts>

#include <weft/kernels/map/program.hpp>

namespace weft::detail::inline WEFT_ISA {

template <class Program>
inline constexpr Index pack_width =
    Program::facts.has_float ? lanes<float> : size_of<Batch<float>> / Program::facts.widest;

/// One cheap operation on inputs with steps of their own, as in each turn of a graph's fused maps,
/// is less work than the loop around it.
template <class Program>
inline constexpr bool is_unrolled =
    std::floating_point<typename Program::value_type> && Program::facts.operations == 1 &&
    Program::facts.cycles <= 3 && Program::facts.repeating != 0;

/// Asks for what the inputs hold some way past position i.
template <class Program>
[[gnu::always_inline]] inline void fetch_inputs(Rows rows, Index i) {
#pragma GCC unroll 16
  for (std::size_t k = 0; k != Program::facts.inputs; ++k)
    fetch_ahead(rows[k].data, i * program_table<Program>.input_sizes[k] + fetch_distance);
}

/// How a row's results may be stored.
struct RowStores {
  bool streams = false;  // Past the caches. The row starts a cache line.
  bool repeats = false;  // Twice, so that a ragged row can end with a whole step.
};

/// Calls `run_steps()`, which takes `i` towards `end` by whole steps, and may call it once more for
/// the step that ends at `count`. Returns how many positions are done.
template <Index Step, class Run>
[[gnu::always_inline]] inline Index in_steps(Index& i, Index& end, Index count, bool may_repeat,
                                             const Run& run_steps) {
  for (end = count & -Step;; i = count - Step, end = count) {
    run_steps();
    if (!may_repeat || end == count || count < Step) return end;
  }
}

/// The innermost loop, over `count` positions. `result` is either exactly one of the rows or
/// overlaps none of them.
template <class Program>
[[gnu::always_inline]] inline void run_row(const Program& program, Rows rows,
                                           typename Program::value_type* result, Index count,
                                           RowStores stores = {}) {
  using T = typename Program::value_type;
  Index i = 0, end = 0;
  // GCC would turn a block of one constant into memset, whose narrow stores hold up the loads.
  if constexpr (Program::facts.uses_batches || Program::facts.inputs == 0) {
    constexpr Index width = pack_width<Program>;
    const auto pack_at = [&](Index at, auto valid) __attribute__((always_inline)) {
      return convert_pack<T, width>(program.template pack<width>(rows, at, valid));
    };
    const auto run_packs = [&](auto full) __attribute__((always_inline)) {
      for (; i < end; i += width) {
        const auto pack = pack_at(i, full);
        if constexpr (std::floating_point<T>) {
          if (stores.streams) [[unlikely]] {
            stream(result + i, pack.part[0]);
            if constexpr (width > lanes<T>) stream(result + i + lanes<T>, pack.part[1]);
            continue;
          }
        }
        store_pack(result + i, pack, Full{});
      }
    };
    if constexpr (is_unrolled<Program>) {
      for (; !stores.streams && i + 4 * width <= count; i += 4 * width) {
#pragma GCC unroll 4
        for (Index part = 0; part < 4 * width; part += width)
          store_pack(result + i + part, pack_at(i + part, Full{}), Full{});
      }
    }
    const Index done = in_steps<width>(i, end, count, stores.repeats, [&]() __attribute__((always_inline)) {
      if constexpr (Program::facts.may_hoist) {
        if (!hoists_any(program)) run_packs(FullInLine{});
      }
      run_packs(Full{});
    });
    // The tail is a padded pack, so a value does not depend on where in a row it falls.
    if (done < count) [[unlikely]]
      store_pack(result + done, pack_at(done, count & (width - 1)), count & (width - 1));
  } else {
    // A fixed count and a result that aliases nothing let the compiler vectorise even at -O2.
    const auto run_blocks = [&]<Index Width>() __attribute__((always_inline)) {
      in_steps<Width>(i, end, count, stores.repeats, [&]() __attribute__((always_inline)) {
        for (; i < end; i += Width) {
          std::array<T, Width> block;
#pragma GCC unroll 4
          for (Index lane = 0; lane < Width; ++lane) block[lane] = program.scalar(rows, i + lane);
          store_pack<preferred_bytes>(result + i, block, Full{});
        }
      });
    };
    run_blocks.template operator()<sizeof(T) == 1 ? 64 : 32>();
    // A few dozen single bytes take as long as a thousand in vectors.
    if constexpr (Program::facts.widest == 1) run_blocks.template operator()<8>();
    for (; i < count; ++i) result[i] = program.scalar(rows, i);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
