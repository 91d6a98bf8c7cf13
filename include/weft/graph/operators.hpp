#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>

#include <weft/core/process_wide.hpp>
#include <weft/graph/backward.hpp>
#include <weft/graph/loops.hpp>
#include <weft/kernels/map/selection.hpp>
#include <weft/kernels/reduce/fused_sum.hpp>
#include <weft/ops/arithmetic.hpp>
#include <weft/ops/map.hpp>
#include <weft/ops/slice.hpp>
#include <weft/plan/emit.hpp>

// The typed tier's operations as Operators. Each wraps the operation's struct and hands it to the
// same functions that the typed planner calls.
namespace weft::detail::inline WEFT_ABI::graph {

constexpr std::size_t mix(std::size_t hash, std::size_t more) {
  return (hash ^ more) * 0x9e3779b97f4a7c15U + (hash >> 29U);
}

/// What flows back to one input: an Array, or a function that adds it to a running total in time
/// proportional to the part that was read, or nothing.
struct GradientQuery {
  const Backward& backward;
  std::optional<Array> gradient = {};
  std::function<Array(const Array& total)> add_to = {};
};

template <class Op>
class Wrapper : public Operator {
 public:
  [[gnu::noinline]] Wrapper(Kind operator_kind, Op op)
      : Operator(operator_kind, Op::name, &type_key<Op>), op_(std::move(op)) {
    updates_first = requires { requires Op::updates_first; };
    is_flat = requires { requires Op::is_flat; };
    is_holomorphic = requires { requires Op::holomorphic; };
  }

  bool differentiate(GradientQuery& query) const override {
    const Backward& b = query.backward;
    if constexpr (requires { op_.gradient(b); }) {
      query.gradient = op_.gradient(b);
      return true;
    } else if constexpr (requires { op_.add_gradient(b, b.grad); }) {
      query.add_to = [op = op_, grad = b.grad, result = b.result, inputs = b.inputs, wrt = b.wrt,
                      before = b.values_before](const Array& total) {
        return op.add_gradient(Backward{grad, result, inputs, wrt, before}, total);
      };
      return true;
    } else {
      return is_flat;
    }
  }

  void describe_loops(Loops& loops) const override {
    if constexpr (OnlyMoves<Op>) loops.flops = 0;
    if constexpr (requires { op_.describe_loops(loops); }) op_.describe_loops(loops);
  }

  const void* attributes() const override { return &op_; }
  bool equals(const Operator& other) const override { return same_operation(op_, other.as<Op>()); }

 protected:
  Op op_;
};

/// One class serves all of a map's element types, which only its kernel knows.
template <class Op, std::size_t Inputs>
class MapOperator final : public Wrapper<Op> {
 public:
  template <class... Ts>
  MapOperator(Op op, ElementList<Ts...> /*inputs*/)
      : Wrapper<Op>(Operator::Kind::map, std::move(op)) {
    using Result = ResultType<Op, Ts...>;
    // A loop on batches reads scalars and broadcast columns where they are.
    constexpr bool repeats =
        sizeof...(Ts) > 1 && !std::is_void_v<BatchElement<Op, Ts...>> && !(Complex<Ts> || ...);
    using Program = Apply<Op, std::conditional_t<repeats, RepeatingInput<Ts>, BodyInput<Ts>>...>;
    static_assert(sizeof(Program) <= sizeof room_ && alignof(Program) <= alignof(Held<Op>));
    const Program& program = *new (room_.data()) Program{this->op_, {}};
    // Sums of products are what the gradients of broadcast factors come to.
    kernel_ =
        erase_for_fold<std::conditional_t<std::same_as<Op, ops::Multiply>, SumFold<Result>, void>>(
            program);
    if constexpr (std::same_as<Op, ops::Where> && std::floating_point<Result>)
      kernel_.run = &select_tile<Program>;
  }
  /// With a kernel that holds nothing of the operation.
  MapOperator(Op op, MapKernel given)
      : Wrapper<Op>(Operator::Kind::map, std::move(op)), kernel_(given) {}

  MapKernel kernel() const override { return kernel_; }

 private:
  MapKernel kernel_;
  /// A program holds its operation, and only padding for its inputs.
  alignas(Held<Op>) std::array<std::byte, sizeof(Held<Op>) + alignof(Held<Op>) + 2 * Inputs> room_;
};

/// The operation of a ConstantOperator. The kernel's own struct differs between instruction sets.
template <class T>
struct ScalarOf {
  T value;
};

template <class T>
class ConstantOperator final : public Operator {
 public:
  explicit ConstantOperator(T value)
      : Operator(Kind::constant, "scalar", &type_key<ScalarOf<T>>),
        scalar_{value},
        program_{value} {
    if constexpr (!Complex<T>) number = static_cast<double>(value);
  }

  const void* attributes() const override { return &scalar_; }
  bool equals(const Operator& other) const override {
    return bits() == static_cast<const ConstantOperator&>(other).bits();
  }
  std::size_t hash() const override { return mix(bits()[0], bits()[1]); }
  MapKernel kernel() const override { return erase(program_); }

 private:
  std::array<std::size_t, 2> bits() const {
    std::array<std::size_t, 2> words{};
    std::memcpy(words.data(), &program_.value, sizeof(T));
    return words;
  }

  ScalarOf<T> scalar_;
  Constant<T> program_;
};

template <class Op>
class ViewOperator final : public Wrapper<Op> {
 public:
  ViewOperator(Op op, const Dims& input) : Wrapper<Op>(Operator::Kind::view, std::move(op)) {
    this->keeps_storage = requires { requires Op::keeps_storage; };
    this->is_plain_view = std::derived_from<Op, ops::ViewOp>;
    // Many slices of one input differ in nothing but their offsets.
    Layout layout = row_major(input);
    this->op_.apply(layout);
    hash_ = static_cast<std::size_t>(layout.offset);
  }

  bool restride(Layout& layout) const override { return this->op_.apply(layout); }
  std::size_t hash() const override { return hash_; }

 private:
  std::size_t hash_;
};

template <class Op, class T>
class ReduceOperator final : public Wrapper<Op> {
 public:
  explicit ReduceOperator(Op op) : Wrapper<Op>(Operator::Kind::reduce, std::move(op)) {}

  Value reduce(Schedule& schedule, const MapKernel& kernel, std::span<Value> operands,
               const Node& node) const override {
    MapKernel source = kernel;
    if (!std::derived_from<decltype(this->op_.template fold<T>()), SumFold<T>>)
      source.run_folding = nullptr;
    const Dims& domain = node.inputs[0]->shape();
    return add_reduction<T, ResultType<Op, T>>(schedule, this->op_, source, operands, domain,
                                               this->op_.reduced(domain), node.shape());
  }
};

template <class To, class From>
Value add_cast(Schedule& schedule, const Value& value, std::string_view reader) {
  static constexpr Convert<To, BodyInput<From>> program{};
  const Value result = schedule.temporary(dtype_of<To>, value.extents(), {"a cast for ", reader});
  schedule.add_loop(erase(program), schedule.values({result, value}));
  return result;
}

template <class Op, class... Ts>
class HeavyOperator final : public Wrapper<Op> {
 public:
  using Result = ResultType<Op, Ts...>;

  /// Narrower integers multiply as int64, which wraps to the same values and spares every program
  /// the compilation of three more sets of kernels.
  static constexpr bool widens = Op::kind == OpKind::contraction && std::integral<Result> &&
                                 !std::same_as<Result, std::int64_t>;

  explicit HeavyOperator(Op op) : Wrapper<Op>(Operator::Kind::heavy, std::move(op)) {
    this->is_product = Op::kind == OpKind::contraction && !widens;
  }

  Value emit(Schedule& schedule, const Node& node, std::span<const Value> inputs) const override {
    return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
      if constexpr (widens) {
        using Wide = std::int64_t;
        const Value product = add_heavy<Wide, std::conditional_t<true, Wide, Ts>...>(
            schedule, this->op_, node.shape(),
            add_cast<Wide, Ts>(schedule, inputs[Is], Op::name)...);
        return add_cast<Result, Wide>(schedule, product, Op::name);
      } else {
        return add_heavy<Result, Ts...>(schedule, this->op_, node.shape(), inputs[Is]...);
      }
    }(std::index_sequence_for<Ts...>{});
  }
};

/// An operation over any number of inputs of one type.
template <class Op>
class ListOperator final : public Wrapper<Op> {
 public:
  explicit ListOperator(Op op) : Wrapper<Op>(Operator::Kind::heavy, std::move(op)) {}

  Value emit(Schedule& schedule, const Node& node, std::span<const Value> inputs) const override {
    return this->op_.plan_list(schedule, node.shape(), inputs);
  }
};

/// Going through the base makes one control block type serve every model.
[[gnu::noinline]] inline std::shared_ptr<const Operator> owned(const Operator* made) {
  return std::shared_ptr<const Operator>(made);
}

template <class Model, class Op, class... More>
[[gnu::noinline]] std::shared_ptr<const Operator> make_operator(Op op, const More&... more) {
  if constexpr (std::is_empty_v<Op> && (std::is_empty_v<More> && ...)) {
    static const auto& shared = lasting(owned(new Model(std::move(op), more...)));
    return shared;
  } else {
    return owned(new Model(std::move(op), more...));
  }
}

/// The Operator for `op` on inputs of types Ts.
template <class... Ts, class Op>
std::shared_ptr<const Operator> operator_for(Op op) {
  if constexpr (Op::kind == OpKind::map) {
    return make_operator<MapOperator<Op, sizeof...(Ts)>>(std::move(op), ElementList<Ts...>{});
  } else if constexpr (Op::kind == OpKind::reduce) {
    return make_operator<ReduceOperator<Op, Ts...>>(std::move(op));
  } else {
    return make_operator<HeavyOperator<Op, Ts...>>(std::move(op));
  }
}

}  // namespace weft::detail::inline WEFT_ABI::graph
