#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/core/children.hpp>
#include <weft/kernels/map/pack_conversions.hpp>

// A program is what is left of a fused expression once shapes and memory are taken out of it: a
// tree of elementwise operations over constants and numbered inputs. Each
// node gives one element through `scalar` and a pack through `pack`.
namespace weft::detail::inline WEFT_ABI {

/// An entry in the list of a program's operations.
struct ListedOperation {
  std::string_view name;
  /// If not zero, the entry only says that so many after it are skipped when this input is given.
  std::size_t optional_count = 0;
  std::size_t input = 0;
};

}  // namespace weft::detail::inline WEFT_ABI

namespace weft::detail::inline WEFT_ISA {

struct Row {
  const std::byte* data;
  /// Only a RepeatingInput reads this. With 0, `data` holds one pack that stands for all.
  Index step = 1;
};

/// The current row of each input, starting with the first that a subtree reads.
using Rows = const Row*;

/// What the loop and the planner need to know about a subtree.
struct ProgramFacts {
  std::size_t inputs = 0;
  std::size_t operations = 0;
  int cycles = 0;  // Per batch, roughly.
  bool uses_batches = false;
  bool has_float = false;
  Index widest = 1;  // The size of its largest real type.
  bool may_hoist = false;
  bool may_have_effects = false;  // As a user's lambda may. It must see each element once.
  bool reads_arrays = false;      // Packs that are no batches, and have no partial loads.
  // A bit for each of the first inputs that is a RepeatingInput, and is likely to repeat or not.
  std::uint64_t repeating = 0;
  std::uint64_t rarely_repeating = 0;

  friend constexpr ProgramFacts operator+(const ProgramFacts& a, const ProgramFacts& b) {
    return {a.inputs + b.inputs,
            a.operations + b.operations,
            a.cycles + b.cycles,
            a.uses_batches || b.uses_batches,
            a.has_float || b.has_float,
            std::max(a.widest, b.widest),
            a.may_hoist || b.may_hoist,
            a.may_have_effects || b.may_have_effects,
            a.reads_arrays || b.reads_arrays,
            a.repeating | (a.inputs < 64 ? b.repeating << a.inputs : 0),
            a.rarely_repeating | (a.inputs < 64 ? b.rarely_repeating << a.inputs : 0)};
  }
};

/// Where a program lists its operations in the order they run, and the sizes of its inputs.
struct Listing {
  ListedOperation* operation;
  Index* input_size;
  std::size_t inputs = 0;
};

template <class T>
inline constexpr ProgramFacts holding{.uses_batches = Complex<T>,
                                      .has_float = std::same_as<Unpacked<RealOf<T>>, float>,
                                      .widest = size_of<RealOf<T>>};

template <class T>
struct BodyInput {
  using value_type = T;
  static constexpr ProgramFacts facts =
      holding<T> +
      ProgramFacts{.inputs = 1, .cycles = 1, .reads_arrays = !std::floating_point<RealOf<T>>};
  static constexpr void list(Listing& listing) {
    listing.input_size[listing.inputs++] = size_of<T>;
  }

  [[gnu::always_inline]] T scalar(Rows rows, Index i) const {
    return lane_at(reinterpret_cast<const T*>(rows->data), i);
  }
  template <std::size_t W, class Count>
  [[gnu::always_inline]] auto pack(Rows rows, Index i, Count count) const {
    return load_pack<W>(reinterpret_cast<const T*>(rows->data) + i, count);
  }
};

/// An input that may be broadcast along rows, as a reduction's result is likely to be. It spares
/// the filling of a buffer, at the price of a step of its own.
template <class T, bool IsLikely = true>
struct RepeatingInput : BodyInput<T> {
  static constexpr ProgramFacts facts = ProgramFacts{.uses_batches = true,
                                                     .repeating = IsLikely ? 1U : 0U,
                                                     .rarely_repeating = IsLikely ? 0U : 1U} +
                                        BodyInput<T>::facts;

  T scalar(Rows rows, Index i) const = delete;
  template <std::size_t W, class Count>
  [[gnu::always_inline]] auto pack(Rows rows, Index i, Count count) const {
    return BodyInput<T>::template pack<W>(rows, i * rows->step, count);
  }
};

template <class T>
struct Constant {
  using value_type = T;
  static constexpr ProgramFacts facts = holding<T>;
  static constexpr void list(Listing& /*listing*/) {}

  [[gnu::always_inline]] T scalar(Rows /*rows*/, Index /*i*/) const { return value; }
  template <std::size_t W, class Count>
  [[gnu::always_inline]] auto pack(Rows /*rows*/, Index /*i*/, Count /*count*/) const {
    return fill_pack<W>(value);
  }

  T value;
};

template <class To, class Arg>
struct Convert {
  using value_type = To;
  using From = typename Arg::value_type;
  /// The compiler's own loops would widen bytes in three steps, and copy bits in narrow ones.
  static constexpr bool needs_packs =
      Inexact<To> || Inexact<From> ||
      (Arg::facts.operations == 0 &&
       ((widens_at_once && sizeof(To) > 4 * sizeof(From)) ||
        (Integer<To> && Integer<From> && sizeof(To) == sizeof(From))));
  static constexpr ProgramFacts facts =
      Arg::facts + holding<To> +
      ProgramFacts{.operations = 1, .cycles = 1, .uses_batches = needs_packs};

  static constexpr void list(Listing& listing) {
    Arg::list(listing);
    *listing.operation++ = {"cast"};
  }

  [[gnu::always_inline]] To scalar(Rows rows, Index i) const {
    return convert<To>(arg.scalar(rows, i));
  }
  template <std::size_t W, class Count>
  [[gnu::always_inline]] auto pack(Rows rows, Index i, Count count) const {
    return convert_pack<To, W>(arg.template pack<W>(rows, i, count));
  }

  Arg arg;
};

template <class F, class T>
using BatchOrMask = std::conditional_t<std::same_as<T, bool>, BatchMask<F>,
                                       std::conditional_t<Complex<T>, ComplexBatch<F>, Batch<F>>>;

/// Such a body has no effects, and its cost is known.
template <class Op>
concept AsksForBatches = requires { requires Op::takes_batches; };

/// Whether Op's body is given one element at a time. One that could take either gets batches only
/// if it asks for them, since a branch on a batch may compile, and then takes one side for every
/// lane.
template <class Op, class... Ts>
concept TakesScalars =
    !AsksForBatches<Op> && Element<std::remove_cvref_t<std::invoke_result_t<const Op&, Ts...>>>;

template <class V, class F>
concept BatchOf =
    std::same_as<V, Batch<F>> || std::same_as<V, BatchMask<F>> || std::same_as<V, ComplexBatch<F>>;

/// Whether Op's body takes batches of F for operands of types Ts, with masks for the bools.
template <class Op, class F, class... Ts>
concept TakesBatchesOf =
    (std::same_as<RealOf<Ts>, F> || ...) &&
    ((std::same_as<RealOf<Ts>, F> || std::same_as<Ts, bool>) && ...) && !TakesScalars<Op, Ts...> &&
    BatchOf<std::invoke_result_t<const Op&, BatchOrMask<F, Ts>...>, F>;

/// The float type in whose batches Op runs, or void when it runs on one element at a time.
template <class Op, class... Ts>
using BatchElement =
    std::conditional_t<TakesBatchesOf<Op, float, Ts...>, float,
                       std::conditional_t<TakesBatchesOf<Op, double, Ts...>, double, void>>;

template <class Op, class... Ts>
constexpr auto map_result() {
  using F = BatchElement<Op, Ts...>;
  if constexpr (std::is_void_v<F>) {
    static_assert(std::is_invocable_v<const Op&, Ts...>,
                  "weft: this elementwise operation does not accept these element types.");
    return std::remove_cvref_t<std::invoke_result_t<const Op&, Ts...>>{};
  } else {
    using Result = std::invoke_result_t<const Op&, BatchOrMask<F, Ts>...>;
    return std::conditional_t<InexactBatch<Result>, typename Result::value_type, bool>{};
  }
}

/// Holds an operation by value, so that its attributes stay in registers, unless copying it is
/// costly; then the expression that it came from must outlive the program.
template <class Op>
struct Held {
  static constexpr bool by_value = std::is_trivially_copy_constructible_v<Op> && sizeof(Op) <= 64;

  [[gnu::always_inline]] constexpr Held(const Op& op)
    requires by_value
      : held(op) {}
  Held(const Op& op)
    requires(!by_value)
      : held(&op) {}

  [[gnu::always_inline]] const Op& get() const {
    if constexpr (by_value) {
      return held;
    } else {
      return *held;
    }
  }

  std::conditional_t<by_value, Op, const Op*> held;
};

template <class Op>
constexpr int cycles_of() {
  if constexpr (requires { Op::cycles; }) return Op::cycles;
  return 1;
}

template <class Op, class... Args>
struct Apply {
  using Operation = Op;
  using value_type = decltype(map_result<Op, typename Args::value_type...>());
  using F = BatchElement<Op, typename Args::value_type...>;

  static constexpr bool widens_bools =
      Integer<value_type> && requires { requires Op::takes_wide_bools; };
  static constexpr bool takes_lanes =
      requires(const Op& op) { op.on_lanes(LaneArray<typename Args::value_type, 1>{}...); };
  /// Every float that an operation gives passes through a pack, where it is `rounded`. And the
  /// compiler would not widen bools in memory to masks by itself.
  static constexpr bool needs_packs =
      !std::is_void_v<F> || Inexact<value_type> || takes_lanes ||
      (widens_bools && sizeof(value_type) >= 4 && (std::same_as<Args, BodyInput<bool>> || ...));
  static constexpr ProgramFacts facts =
      holding<value_type> + ProgramFacts{.may_have_effects = !AsksForBatches<Op>} +
      (ProgramFacts{0, 1, cycles_of<Op>(), needs_packs} + ... + Args::facts);
  static constexpr void list(Listing& listing) {
    (Args::list(listing), ...);
    *listing.operation++ = {Op::name};
  }

  [[gnu::always_inline]] value_type scalar(Rows rows, Index i) const {
    return scalar(rows, i, std::index_sequence_for<Args...>{});
  }
  template <std::size_t W, class Count>
  [[gnu::always_inline]] auto pack(Rows rows, Index i, Count count) const {
    if constexpr (is_called)
      return called_pack<W>(rows, i, count);
    else
      return pack<W>(rows, i, count, std::index_sequence_for<Args...>{});
  }

  Held<Op> op;
  Children<Args...> args;

 private:
  /// Inlining a chain takes the compiler the square of its length, so a long one is cut into calls.
  static constexpr bool is_called = ((Args::facts.operations / 24 < facts.operations / 24) && ...);

  template <std::size_t W, class Count>
  [[gnu::noinline]] auto called_pack(Rows rows, Index i, Count count) const {
    return pack<W>(rows, i, count, std::index_sequence_for<Args...>{});
  }

  template <std::size_t I>
  static constexpr std::size_t inputs_before = [] {
    std::size_t total = 0;
    std::size_t position = 0;
    ((total += position++ < I ? Args::facts.inputs : 0), ...);
    return total;
  }();

  template <std::size_t... Is>
  [[gnu::always_inline]] value_type scalar(Rows rows, Index i,
                                           std::index_sequence<Is...> /*args*/) const {
    return op.get()(child<Is>(args).scalar(rows + inputs_before<Is>, i)...);
  }

  template <std::size_t W, class Count, std::size_t... Is>
  [[gnu::always_inline]] auto pack(Rows rows, Index i, Count count,
                                   std::index_sequence<Is...> /*args*/) const {
    // Each map rounds its own result, whatever it is fused with.
    return rounded(
        combine<W>(count, child<Is>(args).template pack<W>(rows + inputs_before<Is>, i, count)...));
  }

  template <std::size_t W, class Count, class... Packs>
  [[gnu::always_inline]] auto combine(Count count, const Packs&... packs) const {
    if constexpr (!std::is_void_v<F>) {
      return for_parts(op.get(), as_batches<F, W>(packs)...);
    } else if constexpr (requires {
                           requires Op::takes_masks;
                           for_parts(op.get(), packs...);
                         }) {
      return for_parts(op.get(), packs...);
    } else if constexpr (requires { op.get().on_lanes(packs...); }) {
      return op.get().on_lanes(packs...);
    } else if constexpr (requires {
                           requires Op::gives_masks;
                           compared_lanes(op.get(), packs...);
                         }) {
      return compared_lanes(op.get(), packs...);
    } else if constexpr (widens_bools) {
      return lane_by_lane<W>(count, convert_pack<value_type, W>(packs)...);
    } else {
      return lane_by_lane<W>(count, to_lanes(packs)...);
    }
  }

  /// Padding never reaches a scalar body, which could be the user's and divide by it.
  template <std::size_t W, class Count, class... Lanes>
  [[gnu::always_inline]] auto lane_by_lane(Count count, const Lanes&... lanes) const {
    // The compiler finds no vectors for a loop from wide integers to a pack of bytes.
    using Widest = SignedOfSize<std::max({sizeof(lanes[0])...})>;
    LaneArray<std::conditional_t<std::same_as<value_type, bool>, Widest, value_type>, W> result{};
    Index valid = W;
    if constexpr (std::same_as<Count, Index>) valid = count & (valid - 1);
    for (Index lane = 0; lane < valid; ++lane)
      result[lane] = op.get()(lane_at(lanes.data(), lane)...);
    if constexpr (std::same_as<value_type, bool>) {
      return narrowed<bool>(rejoined(result));
    } else {
      return from_lanes(rejoined(result));
    }
  }
};

/// The count of a full pack of a program in which nothing is hoisted. Behind a branch, a costly
/// operation would load its constants for every pack.
struct FullInLine : Full {};

/// A part of a program that the planner may have computed beforehand. If so, its values are the
/// first input and the others are absent; if not, the first is absent.
template <class Part>
struct Hoistable {
  using value_type = typename Part::value_type;
  using Hoisted = std::conditional_t<std::floating_point<value_type>, RepeatingInput<value_type>,
                                     BodyInput<value_type>>;
  /// It takes packs, since a branch on each element would keep the compiler from using vectors.
  static constexpr ProgramFacts facts =
      Hoisted::facts + Part::facts +
      ProgramFacts{.operations = 1, .uses_batches = true, .may_hoist = true};
  static constexpr void list(Listing& listing) {
    *listing.operation++ = {{}, Part::facts.operations, listing.inputs};
    Hoisted::list(listing);
    Part::list(listing);
  }

  template <std::size_t W, class Count>
  [[gnu::always_inline]] Pack<value_type, W> pack(Rows rows, Index i, Count count) const {
    if constexpr (!std::same_as<Count, FullInLine>) {
      if (is_hoisted) [[likely]]
        return Hoisted{}.template pack<W>(rows, i, count);
    }
    return convert_pack<value_type, W>(part.template pack<W>(rows + 1, i, count));
  }

  bool is_hoisted;
  Part part;
};

template <class Program>
[[gnu::always_inline]] inline bool hoists_any(const Program& program) {
  if constexpr (!Program::facts.may_hoist) {
    return false;
  } else if constexpr (requires { program.part; }) {
    return program.is_hoisted || hoists_any(program.part);
  } else if constexpr (requires { program.arg; }) {
    return hoists_any(program.arg);
  } else {
    return []<std::size_t... Is, class... Args>(
               const IndexedChildren<std::index_sequence<Is...>, Args...>& args) {
      return (hoists_any(child<Is>(args)) || ...);
    }(program.args);
  }
}

/// Whether a program's loop has no registers to spare.
template <class Program>
inline constexpr bool has_many_inputs = Program::facts.inputs > 5;

/// The inputs that have a step in a program's loop. Each takes a register.
template <class Program>
inline constexpr std::uint64_t repeating_inputs =
    Program::facts.repeating | (has_many_inputs<Program> ? 0 : Program::facts.rarely_repeating);

/// What a program's type says of it, as a table.
template <class Program>
inline constexpr auto program_table = [] {
  struct {
    std::array<ListedOperation, Program::facts.operations + 1> operations{};
    std::array<Index, Program::facts.inputs + 1> input_sizes{};
  } table;
  Listing listing{table.operations.data(), table.input_sizes.data()};
  Program::list(listing);
  return table;
}();

}  // namespace weft::detail::inline WEFT_ISA
