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

/// Whether a ragged row is better ended by a whole step that overlaps the one before. A few partial
/// batches cost less than starting the loop again.
template <class Program>
inline constexpr bool overlaps_last_step =
    !Program::facts.may_have_effects &&
    (Program::facts.reads_arrays || has_many_inputs<Program> ||
     !std::floating_point<RealOf<typename Program::value_type>>);

/// GCC would turn a block of one constant into memset, whose narrow stores hold up the loads.
template <class Program>
inline constexpr bool runs_in_packs = Program::facts.uses_batches || Program::facts.inputs == 0;

/// If a program does not run in packs, it takes so many positions at a time, and the rest singly.
template <class Program>
inline constexpr int block_width = sizeof(typename Program::value_type) == 1 ? 64 : 32;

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
  /// Twice, so that a ragged row can end with a whole step. No input may then be the result.
  bool repeats = false;
};

/// The whole steps that are left of a row, from `at` to `end`.
template <Index Step>
struct Steps {
  Steps(Index first, Index row_count) : at(first), end(row_count & -Step), count(row_count) {}

  /// Once they are done, adds one that overlaps the last and ends with the row, if that is needed.
  [[gnu::always_inline]] bool add_last() {
    if (at == count || count < Step) return false;
    at = count - Step;
    end = count;
    return true;
  }

  Index at;
  Index end;
  Index count;
};

/// `Width` positions from `at` on. A fixed count, and a result that no other position reads, let
/// the compiler vectorise even at -O2.
template <Index Width, class Program>
[[gnu::always_inline]] inline void run_elements(const Program& program, Rows rows,
                                                typename Program::value_type* result, Index at) {
#ifndef __clang__
  // A user's lambda may keep state from one element to the next.
  if constexpr (!Program::facts.may_have_effects) {
#pragma GCC ivdep
#pragma GCC unroll 4
    for (Index lane = 0; lane < Width; ++lane) result[at + lane] = program.scalar(rows, at + lane);
    return;
  }
#endif
  std::array<typename Program::value_type, Width> block;
#pragma GCC unroll 4
  for (Index lane = 0; lane < Width; ++lane) block[lane] = program.scalar(rows, at + lane);
  copy_lanes<Width, preferred_bytes>(result + at, block.data());
}

/// The innermost loop, over `count` positions. `result` is either exactly one of the rows or
/// overlaps none of them.
template <class Program>
[[gnu::always_inline]] inline void run_row(const Program& program, Rows rows,
                                           typename Program::value_type* result, Index count,
                                           RowStores stores = {}) {
  using T = typename Program::value_type;
  if constexpr (runs_in_packs<Program>) {
    constexpr Index width = pack_width<Program>;
    const auto pack_at = [&](Index at, auto valid) __attribute__((always_inline)) {
      return convert_pack<T, width>(program.template pack<width>(rows, at, valid));
    };
    Steps<width> steps(0, count);
    Index& i = steps.at;
    const auto run_packs = [&](auto full) __attribute__((always_inline)) {
      for (; i < steps.end; i += width) {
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
    do {
      if constexpr (Program::facts.may_hoist) {
        if (!hoists_any(program)) run_packs(FullInLine{});
      }
      run_packs(Full{});
    } while (stores.repeats && steps.add_last());
    // The tail is a padded pack, so a value does not depend on where in a row it falls.
    if (steps.end < count) [[unlikely]]
      store_pack(result + steps.end, pack_at(steps.end, count & (width - 1)), count & (width - 1));
  } else {
    const auto run_blocks = [&]<Index Width>(Steps<Width> steps) __attribute__((always_inline)) {
      do {
        for (; steps.at < steps.end; steps.at += Width)
          run_elements<Width>(program, rows, result, steps.at);
      } while (stores.repeats && steps.add_last());
      return steps.at;
    };
    Index i = run_blocks(Steps<block_width<Program>>(0, count));
    // A few dozen single bytes take as long as a thousand in vectors.
    if constexpr (Program::facts.widest == 1) i = run_blocks(Steps<8>(i, count));
    for (; i < count; ++i) result[i] = program.scalar(rows, i);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
