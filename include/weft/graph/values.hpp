#pragma once

#include <algorithm>
#include <array>
#include <complex>
#include <concepts>
#include <cstddef>
#include <future>
#include <ostream>
#include <string_view>
#include <utility>

#include <weft/expr/print.hpp>
#include <weft/graph/evaluate.hpp>
#include <weft/graph/from_typed.hpp>

// Getting values into and out of Arrays.
namespace weft {
namespace detail {
inline namespace WEFT_ABI {
namespace graph {

/// The values of an evaluated node, with leading axes of extent one up to rank N.
template <class T, std::size_t N>
View<const T, N> view_of(const Data& data) {
  Dims shape = Dims::filled(N - data.layout.rank(), 1);
  shape.append(data.layout.shape);
  return weft::view(static_cast<const T*>(data.address), to_shape<N>(shape));
}

template <>
struct Services<ThisIsa> {
  template <class X>
  static NodePtr from_typed(X&& x) {
    return typed_to_node(std::forward<X>(x));
  }

  template <class S>
  static NodePtr from_scalar(S scalar) {
    return Argument(scalar).as(dtype_for<GraphType<S>>, "Array");
  }

  template <class T, std::size_t N>
  static Tensor<T, N> to_tensor(const Array& array) {
    const NodePtr node = operand_node(array);
    if (node->dtype != dtype_for<GraphType<T>> || node->shape().size() != N) {
      fail("to: the Array is ", name_of(node->dtype), " of shape ", node->shape(), ", not ",
           dtype_name<T>(), " of rank ", N);
    }
    Tensor<T, N> tensor(Uninitialized{}, to_shape<N>(node->shape()));
    std::copy_n(static_cast<const GraphType<T>*>(evaluated(node).address), tensor.size(),
                tensor.data());
    return tensor;
  }

  static bool truth_of(const Array& array) {
    const NodePtr node = operand_node(array);
    if (node->dtype != DType::boolean || !node->shape().empty()) {
      fail("an Array of ", name_of(node->dtype), " with shape ", node->shape(),
           " is neither true nor false; use all, any or array_equal");
    }
    return *static_cast<const bool*>(evaluated(node).address);
  }
};

inline void check_storable(std::string_view operation, DType from, int category,
                           std::string_view to) {
  if (detail::category(from) > category) {
    fail(operation, ": storing ", name_of(from), " in ", to, " needs an explicit cast");
  }
}

}  // namespace graph
}  // namespace WEFT_ABI

template <>
struct Assigner<GraphTier, ThisIsa> {
  template <class Destination>
  static void assign(Destination& destination, const Array& source) {
    using T = typename Destination::value_type;
    constexpr std::size_t rank = Destination::rank;
    const graph::NodePtr node = graph::operand_node(source);
    graph::check_storable("assignment", node->dtype, category_of<T>, dtype_name<T>());
    if (AnyTensor<Destination> ? node->shape().size() != rank : node->shape().size() > rank) {
      fail("assignment: an Array of shape ", node->shape(),
           " does not suit a destination of shape ", destination.shape());
    }
    if constexpr (!AnyTensor<Destination>) {
      Layout layout = row_major(node->shape());
      broadcast("assignment", layout, destination.shape());
    }
    const graph::NodePtr converted = graph::cast_node(node, dtype_for<GraphType<T>>);
    graph::evaluate(std::array{node, converted});
    destination = graph::view_of<GraphType<T>, rank>(*converted->data());
  }
};

}  // namespace detail

inline namespace WEFT_ABI {

/// Evaluates all the Arrays together, and returns their values without their history.
template <AnyRuleSet Rules>
Arrays eval(const Rules& rule_set, const Arrays& arrays) {
  return detail::graph::evaluate_all(arrays, detail::graph::RuleChoice(rule_set));
}
inline Arrays eval(const Arrays& arrays) {
  return detail::graph::evaluate_all(arrays, detail::graph::standard_choice());
}
template <AnyRuleSet Rules, detail::AnyArray A>
Array eval(const Rules& rule_set, const A& array) {
  return eval(rule_set, Arrays{array})[0];
}
template <detail::AnyArray A>
Array eval(const A& array) {
  return eval(Arrays{array})[0];
}

/// Evaluates together, for the sake of the deferred assignments among them.
template <detail::AnyArray First, detail::AnyArray... Others>
void run(const First& first, const Others&... others) {
  detail::graph::run_all({first, others...}, detail::graph::standard_choice());
}

template <AnyRuleSet Rules, detail::AnyArray First, detail::AnyArray... Others>
void run(const Rules& rule_set, const First& first, const Others&... others) {
  detail::graph::run_all({first, others...}, detail::graph::RuleChoice(rule_set));
}

/// `eval` on a thread of its own. The future's destructor waits for it.
template <class A>
  requires detail::AnyArray<A> || std::same_as<A, Arrays>
[[nodiscard]] std::future<A> eval_async(A values) {
  return std::async(std::launch::async, [held = std::move(values)] { return eval(held); });
}

/// The value of an Array that has exactly one element, converted as by `cast`.
template <Element T = double, detail::AnyArray A>
T item(const A& array) {
  const detail::graph::NodePtr node = detail::graph::operand_node(array);
  if (node->shape().product() != 1) {
    detail::fail("item: shape ", node->shape(), " does not hold exactly one element");
  }
  if (detail::is_complex(node->dtype) && !detail::Complex<T>)
    detail::fail("item: the Array is complex; write item<std::complex<double>>, or take real()");
  const void* const address = detail::graph::evaluated(node).address;
  return detail::visit(node->dtype, [&]<class Own>(Own) {
    return detail::convert<T>(*static_cast<const Own*>(address));
  });
}

template <detail::AnyArray A>
WEFT_INSTANTIATED std::ostream& operator<<(std::ostream& stream, const A& array) {
  const detail::graph::NodePtr node = detail::graph::Handle::node(array);
  const detail::graph::Data& data = detail::graph::evaluated(node);
  detail::visit(node->dtype, [&]<class T>(T) {
    detail::print(stream, static_cast<const T*>(data.address), data.layout);
  });
  return stream;
}

#ifdef WEFT_PRECOMPILED
extern template std::ostream& operator<<(std::ostream&, const Array&);
#endif

}  // namespace WEFT_ABI
}  // namespace weft
