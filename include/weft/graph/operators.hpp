#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/graph/wrapper.hpp>
#include <weft/kernels/map/selection.hpp>
#include <weft/kernels/reduce/fused_sum.hpp>
#include <weft/ops/arithmetic.hpp>
#include <weft/ops/map.hpp>
#include <weft/ops/slice.hpp>
#include <weft/plan/emit.hpp>

// The kernels of Operators, for each choice of element types. They hand an operation's struct to
// the same functions that the typed planner calls.
namespace weft::detail::inline WEFT_ABI::graph {

constexpr std::size_t mix(std::size_t hash, std::size_t more) {
  return (hash ^ more) * 0x9e3779b97f4a7c15U + (hash >> 29U);
}

template <class Op, class... Ts>
MapKernel map_kernel(const void* op, HeapCopy& kept) {
  using Result = ResultType<Op, Ts...>;
  // A loop on batches reads scalars and broadcast columns where they are.
  constexpr bool repeats =
      sizeof...(Ts) > 1 && !std::is_void_v<BatchElement<Op, Ts...>> && !(Complex<Ts> || ...);
  using Program = Apply<Op, std::conditional_t<repeats, RepeatingInput<Ts>, BodyInput<Ts>>...>;
  const Program* program = nullptr;
  if constexpr (Stateless<Op>) {
    static constexpr Program only{Op{}, {}};
    program = &only;
  } else {
    const Program made{*static_cast<const Op*>(op), {}};
    kept = heap_copy<Program>(&made);
    program = static_cast<const Program*>(kept.get());
  }
  if constexpr (std::same_as<Op, ops::Multiply> || std::same_as<Op, ops::Square>) {
    // Losses, distances and the gradients of broadcast factors are sums of these.
    return erase_for_fold<SumFold<Result>>(*program);
  } else {
    MapKernel kernel = erase(*program);
    if constexpr (std::same_as<Op, ops::Where> && std::floating_point<Result>)
      kernel.run = &select_tile<Program>;
    return kernel;
  }
}

template <class Op, class T>
MapKernel map_kernel_for(const void* second, std::shared_ptr<const void>& kept) {
  const auto op = Op::with_constant(load_lanes<T>(second));
  using Program = Apply<std::remove_const_t<decltype(op)>, BodyInput<T>>;
  const Program made{op, {}};
  kept = heap_copy<Program>(&made);
  return erase(*static_cast<const Program*>(kept.get()));
}

template <class To, class From>
MapKernel cast_kernel(const void* /*op*/, HeapCopy& /*program*/) {
  static constexpr Convert<To, BodyInput<From>> program{};
  return erase(program);
}

/// Between integers, only the sign of a value that widens makes a difference to the bits.
template <class To, class From>
inline constexpr auto cast_kernel_for = [] {
  if constexpr (Integer<To> && std::integral<From>) {
    using Bits = SignedOfSize<sizeof(From)>;
    using Source = std::conditional_t<std::same_as<From, bool>, std::uint8_t, From>;
    return &cast_kernel<SignedOfSize<sizeof(To)>,
                        std::conditional_t<(sizeof(To) > sizeof(From)), Source, Bits>>;
  } else {
    return &cast_kernel<To, From>;
  }
}();

template <class Op, class T>
using FoldOf = decltype(std::declval<Op>().template fold<T>());

template <class Op, class T>
Value reduce_kernel(const void* erased, Schedule& schedule, MapKernel source, bool gives_bytes,
                    std::span<Value> operands, const Node& node) {
  const Op& op = *static_cast<const Op*>(erased);
  if (!std::derived_from<FoldOf<Op, T>, SumFold<T>>)
    source.run_folding = source.sum_lanes = nullptr;
  const Dims& domain = node.inputs[0]->shape();
  if constexpr (SumsBytesAs<FoldOf<Op, T>, T>) {
    if (gives_bytes) {
      return add_reduction<T, T, true>(schedule, op, source, operands, domain, op.reduced(domain),
                                       node.shape());
    }
  }
  return add_reduction<T, ResultType<Op, T>>(schedule, op, source, operands, domain,
                                             op.reduced(domain), node.shape());
}

[[gnu::noinline]] inline Value add_cast(Schedule& schedule, const Value& value,
                                        const ElementInfo& to, decltype(OperatorMaker::map) kernel,
                                        std::string_view reader) {
  const Value result = schedule.temporary(to, value.extents(), {"a cast for ", reader});
  HeapCopy nothing{nullptr, nullptr};
  schedule.add_loop(kernel(nullptr, nothing), schedule.values({result, value}));
  return result;
}

/// Narrower integers multiply as int64, which wraps to the same values and spares every program
/// the compilation of three more sets of kernels.
template <class Op, class Result>
inline constexpr bool multiplies_wide =
    Op::kind == OpKind::contraction && std::integral<Result> && !std::same_as<Result, std::int64_t>;

template <class Op, class... Ts>
Value heavy_kernel(const void* op, Schedule& schedule, const Node& node,
                   std::span<const Value> inputs) {
  using Result = ResultType<Op, Ts...>;
  return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
    if constexpr (multiplies_wide<Op, Result>) {
      using Wide = std::int64_t;
      const Value wide[]{
          add_cast(schedule, inputs[Is], dtype_of<Wide>, cast_kernel_for<Wide, Ts>, Op::name)...};
      const Value product =
          heavy_kernel<Op, std::conditional_t<true, Wide, Ts>...>(op, schedule, node, wide);
      return add_cast(schedule, product, dtype_of<Result>, cast_kernel_for<Result, Wide>, Op::name);
    } else {
      return add_heavy<Result, Ts...>(schedule, *static_cast<const Op*>(op), node.shape(),
                                      inputs[Is]...);
    }
  }(std::index_sequence_for<Ts...>{});
}

/// The type whose loops serve for a T that they only pass on.
template <class T>
using PassedAs =
    std::conditional_t<Integer<T> && sizeof(T) >= sizeof(float),
                       std::conditional_t<sizeof(T) == sizeof(float), float, double>, T>;

/// The operation of a ConstantOperator.
template <class T>
struct ScalarOf {
  T value;
};

class ConstantOperator final : public Operator {
 public:
  template <class T>
  [[gnu::noinline]] explicit ConstantOperator(T value)
      : Operator(Kind::constant, "scalar", &type_key<ScalarOf<T>>),
        fill_(&run_tile<Constant<PassedAs<T>>>) {
    std::memcpy(bytes_, &value, sizeof value);
    if constexpr (!Complex<T>) number = static_cast<double>(value);
  }

  const void* attributes() const override { return bytes_; }
  bool equals(const Operator& other) const override {
    return std::memcmp(bytes_, other.attributes(), sizeof bytes_) == 0;
  }
  std::size_t hash() const override {
    std::size_t words[2];
    std::memcpy(words, bytes_, sizeof words);
    return mix(words[0], words[1]);
  }
  MapKernel kernel() const override { return {fill_, bytes_, {}}; }

 private:
  MapKernel::Run fill_;
  alignas(double) std::byte bytes_[2 * sizeof(double)]{};  // Both a ScalarOf and a Constant.
};

template <class Op, class... Ts>
inline constinit OperatorMaker::Shared shared_operator{nullptr};

/// For Op on inputs of types Ts.
template <class Op, class... Ts>
inline constexpr OperatorMaker maker_for = [] {
  using Kind = Operator::Kind;
  OperatorMaker maker{Op::kind == OpKind::map      ? Kind::map
                      : Op::kind == OpKind::reduce ? Kind::reduce
                                                   : Kind::heavy,
                      &table_of<Op>};
  if constexpr (Stateless<Op>) maker.shared = &shared_operator<Op, Ts...>;
  if constexpr (ops::is_cast<Op>) {
    maker.map = cast_kernel_for<ResultType<Op, Ts...>, Nth<0, Ts...>>;
  } else if constexpr (Op::kind == OpKind::map) {
    constexpr bool passes_on = requires { requires Op::passes_values_on; };
    maker.map = &map_kernel<Op, std::conditional_t<passes_on, PassedAs<Ts>, Ts>...>;
    if constexpr (requires(Nth<0, Ts...> second) { Op::with_constant(second); })
      maker.map_for = &map_kernel_for<Op, Nth<0, Ts...>>;
  } else if constexpr (Op::kind == OpKind::reduce) {
    maker.reduce = &reduce_kernel<Op, Ts...>;
    maker.sums_bytes = SumsBytesAs<FoldOf<Op, Nth<0, Ts...>>, Nth<0, Ts...>>;
  } else {
    maker.emit = &heavy_kernel<Op, Ts...>;
    maker.is_product =
        Op::kind == OpKind::contraction && !multiplies_wide<Op, ResultType<Op, Ts...>>;
  }
  return maker;
}();

/// For a heavy operation that one function serves, whatever the element types.
template <class Op, OperatorMaker::Emit Emit, bool IsProduct = false>
inline constexpr OperatorMaker emitted_by{
    .kind = Operator::Kind::heavy, .table = &table_of<Op>, .emit = Emit, .is_product = IsProduct};

}  // namespace weft::detail::inline WEFT_ABI::graph
