#pragma once

#include <array>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <weft/expr/assign.hpp>
#include <weft/graph/creation.hpp>
#include <weft/graph/parameter_list.hpp>
#include <weft/graph/values.hpp>

// Each step is one pass over a parameter and its state, in their own memory wherever no other
// Array shares that. A parameter comes out without history.
namespace weft {

struct SgdOptions {
  double rate = 0.01;
  double momentum = 0;
};

struct AdamOptions {
  double rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
};

/// Some of an optimizer's parameters, by their places in its list, and what differs for them.
struct ParameterGroup {
  std::vector<std::size_t> parameters = {};
  double rate_factor = 1;
  std::optional<double> weight_decay = {};
};

struct AdamWOptions {
  double rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0.01;
  std::vector<ParameterGroup> groups = {};
};

namespace detail::inline WEFT_ABI::graph {

inline void check_options(const SgdOptions& options) {
  if (!std::isfinite(options.rate) || !std::isfinite(options.momentum))
    fail("Sgd: rate and momentum must be finite");
}

inline void check_options(const AdamOptions& options) {
  const auto decays = [](double beta) { return beta >= 0 && beta < 1; };
  if (!decays(options.beta1) || !decays(options.beta2))
    fail("Adam: beta1 and beta2 must be at least 0 and below 1");
  if (!std::isfinite(options.rate) || !std::isfinite(options.epsilon) || options.epsilon < 0)
    fail("Adam: rate and epsilon must be finite, and epsilon not negative");
}

inline void check_options(const AdamWOptions& options) {
  check_options(AdamOptions{options.rate, options.beta1, options.beta2, options.epsilon});
  const auto check = [](double value) {
    if (!std::isfinite(value) || value < 0)
      fail("AdamW: weight_decay and rate_factor must be finite, and not negative");
  };
  check(options.weight_decay);
  for (const ParameterGroup& group : options.groups) {
    check(group.rate_factor);
    check(group.weight_decay.value_or(0));
  }
}

/// One parameter's rate, and the share of its value that it keeps in a step.
struct Pace {
  double rate;
  double kept;
};

inline std::vector<Pace> paces_of(const AdamOptions& options, std::size_t count) {
  std::vector<Pace> paces(count, {options.rate, 1});
  return paces;
}

inline std::vector<Pace> paces_of(const AdamWOptions& options, std::size_t count) {
  std::vector<Pace> paces(count, {options.rate, 1 - options.rate * options.weight_decay});
  std::vector<bool> is_grouped(count);
  for (const ParameterGroup& group : options.groups) {
    const double rate = options.rate * group.rate_factor;
    for (const std::size_t k : group.parameters) {
      if (k >= count)
        fail("AdamW: a group names place ", k, ", but there are ", count, " parameters");
      if (is_grouped[k]) fail("AdamW: the groups name place ", k, " twice");
      is_grouped[k] = true;
      paces[k] = {rate, 1 - rate * group.weight_decay.value_or(options.weight_decay)};
    }
  }
  return paces;
}

/// The count of steps that an optimizer's state starts with. `lists` of equal Arrays follow it.
inline Index steps_in(std::string_view optimizer, const Arrays& state, std::size_t lists) {
  bool fits = state.size() % lists == 1 % lists && !state.empty() &&
              state[0].dtype() == DType::int64 && state[0].rank() == 0 &&
              item<Index>(state[0]) >= 0;
  for (std::size_t count = state.size() / lists, k = 1; fits && k + count < state.size(); ++k)
    fits = state[k].dtype() == state[k + count].dtype() &&
           state[k].shape() == state[k + count].shape();
  if (!fits) fail(optimizer, ": this is not the state of such an optimizer");
  return item<Index>(state[0]);
}

/// Checks everything and evaluates the gradients, so that nothing can fail once parameters change.
/// `state` starts as zeros, and belongs to `owner`, if to anything.
inline Arrays prepared_gradients(std::string_view optimizer, const Arrays& parameters,
                                 const Arrays& gradients, Arrays& state,
                                 const ParameterList* owner) {
  if (gradients.size() != parameters.size() ||
      (!state.empty() && state.size() != parameters.size())) {
    fail(optimizer, ": it was given ", parameters.size(), " parameters and ", gradients.size(),
         " gradients, and has state for ", state.size());
  }
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    const Array& parameter = parameters[k];
    if (is_floating(parameter.dtype()) && computed_type(parameter.dtype()) != parameter.dtype()) {
      fail(optimizer, ": parameter ", k + 1, " is ", name_of(parameter.dtype()),
           ", in which small steps are lost; cast it to float32");
    }
    for (const Array* other :
         {&gradients[k], state.empty() ? &parameter : &std::as_const(state)[k]}) {
      if (other->shape() == parameter.shape() && other->dtype() == parameter.dtype() &&
          is_floating(other->dtype()))
        continue;
      fail(optimizer, ": parameter ", k + 1, " is ", name_of(parameter.dtype()), " ",
           parameter.shape(), ", but its gradient or state is ", name_of(other->dtype()), " ",
           other->shape(), "; they must match and be floating");
    }
  }
  if (trace_depth > 0) fail(optimizer, ": it keeps state, so it steps outside compiled functions");
  const std::vector<NodePtr> nodes = nodes_of(gradients);
  evaluate(nodes);
  Arrays values;
  for (const NodePtr& node : nodes)
    values.push_back(Handle::array(make_leaf(node->dtype, *node->data())));
  evaluate(nodes_of(parameters));
  if (owner != nullptr) owner->check(optimizer, parameters);
  if (state.empty()) {
    Arrays fresh;
    for (const Array& parameter : parameters) fresh.push_back(zeros_like(parameter));
    state = eval(fresh);
  }
  return values;
}

/// A parameter or its state, flat. `next` is `now`, or overlaps nothing else.
template <class T>
struct Updated {
  View<const T, 1> now;
  View<T, 1> next;
};

/// The next value of an Array: in the memory of the present one, if nothing else can see that.
class Successor {
 public:
  explicit Successor(const Array& array) {
    const NodePtr node = Handle::node(array);
    const Data& data = evaluated(node);
    TensorCopies::withdraw(*node);
    // One reference is the Array's, and one is `node`.
    const bool is_unseen = node.use_count() == 2 && data.storage.is_only_owner();
    from_ = data;
    Data next{data.address, data.layout, data.storage, {}};
    if (!is_unseen) {
      next.storage = Storage(data.layout.size() * info_of(node->dtype).size);
      next.address = next.storage.memory();
    }
    auto leaf = std::make_shared<Leaf>(node->dtype, std::move(next));
    OriginSet origins(leaf->own.origins);
    origins.add(node, node->serial, true);
    origins.finish(false);
    next_ = std::move(leaf);
  }

  template <class T>
  Updated<T> values() const {
    const Shape<1> flat{from_.layout.size()};
    return {view(static_cast<const T*>(from_.address), flat),
            view(static_cast<T*>(const_cast<void*>(next_->data()->address)), flat)};
  }
  Array array() const { return Handle::array(next_); }

 private:
  Data from_;
  NodePtr next_;
};

/// Calls `statements` with each place, its gradient, flat, and the Updated Arrays there in the
/// lists. All memory is found first, so that running out of it changes nothing.
template <class Statements, std::same_as<Arrays>... Lists>
void update_all(const Statements& statements, const Arrays& gradients, Lists&... lists) {
  std::vector<std::array<Successor, sizeof...(Lists)>> successors;
  successors.reserve(gradients.size());
  for (std::size_t k = 0; k < gradients.size(); ++k) successors.push_back({Successor(lists[k])...});
  for (std::size_t k = 0; k < gradients.size(); ++k) {
    const Data& gradient = *Handle::node(gradients[k])->data();
    const auto update = [&](const auto&... next) {
      const auto as = [&]<class T>(T /*type*/) {
        statements(k,
                   view(static_cast<const T*>(gradient.address), Shape<1>{gradient.layout.size()}),
                   next.template values<T>()...);
      };
      gradients[k].dtype() == DType::float32 ? as(float{}) : as(double{});
      ((lists[k] = next.array()), ...);
    };
    std::apply(update, successors[k]);
  }
}

/// Templates only so that programs that do not train do not compile them.
template <class A>
class Sgd {
 public:
  explicit Sgd(const SgdOptions& given = {}) : options(given) { check_options(options); }

  /// velocity = momentum * velocity + gradient; parameter -= rate * velocity.
  void step(std::vector<A>& parameters, std::vector<A> gradients) {
    check_options(options);
    // Without momentum, no step reads what another left.
    gradients = prepared_gradients("Sgd", parameters, gradients, velocities_,
                                   options.momentum != 0 ? &list_ : nullptr);
    list_.prepare(parameters);
    const auto statements = [&](std::size_t /*place*/, const auto& gradient, const auto& parameter,
                                const auto& velocity) {
      run(defer(velocity.next) = options.momentum * velocity.now + gradient,
          defer(parameter.next) = parameter.now - options.rate * velocity.next);
    };
    update_all(statements, gradients, parameters, velocities_);
    list_.remember(parameters);
    ++steps_;
  }

  Index steps() const { return steps_; }

  /// The count of steps, then the velocities.
  std::vector<A> state() const {
    std::vector<A> all{A(steps_)};
    all.insert(all.end(), velocities_.begin(), velocities_.end());
    return all;
  }

  /// The next step may be given any parameters that suit this state.
  void restore(const std::vector<A>& saved) {
    const Index count = steps_in("Sgd", saved, 1);
    velocities_ = eval(std::vector<A>(saved.begin() + 1, saved.end()));
    list_ = {};
    steps_ = count;
  }

  static constexpr std::string_view family = "sgd";
  SgdOptions options;

 private:
  std::vector<A> velocities_;
  ParameterList list_;
  Index steps_ = 0;
};

template <class A, class Options>
class Adam {
  static constexpr std::string_view name = std::same_as<Options, AdamOptions> ? "Adam" : "AdamW";

 public:
  explicit Adam(Options given = {}) : options(std::move(given)) { check_options(options); }

  /// Kingma and Ba's update, with both moments corrected for their start at zero, after Loshchilov
  /// and Hutter's decay.
  void step(std::vector<A>& parameters, std::vector<A> gradients) {
    check_options(options);
    const std::vector<Pace> paces = paces_of(options, parameters.size());
    gradients = prepared_gradients(name, parameters, gradients, means_, &list_);
    list_.prepare(parameters);
    if (squares_.empty()) squares_ = Arrays(means_);
    const double beta1 = options.beta1, beta2 = options.beta2,
                 count = static_cast<double>(steps_) + 1;
    const double spread = std::sqrt(1 - std::pow(beta2, count));
    const auto statements = [&](std::size_t k, const auto& gradient, const auto& parameter,
                                const auto& mean, const auto& squares) {
      const double rate = paces[k].rate * spread / (1 - std::pow(beta1, count));
      run(defer(mean.next) = beta1 * mean.now + (1 - beta1) * gradient,
          defer(squares.next) = beta2 * squares.now + (1 - beta2) * square(gradient),
          defer(parameter.next) =
              paces[k].kept * parameter.now -
              rate * mean.next / (sqrt(squares.next) + options.epsilon * spread));
    };
    update_all(statements, gradients, parameters, means_, squares_);
    list_.remember(parameters);
    ++steps_;
  }

  Index steps() const { return steps_; }

  /// The count of steps, then the first moments, then the second.
  std::vector<A> state() const {
    std::vector<A> all{A(steps_)};
    all.insert(all.end(), means_.begin(), means_.end());
    const std::vector<A>& second = squares_.empty() ? means_ : squares_;
    all.insert(all.end(), second.begin(), second.end());
    return all;
  }

  /// The next step may be given any parameters that suit this state.
  void restore(const std::vector<A>& saved) {
    const Index count = steps_in(name, saved, 2);
    const auto middle = saved.begin() + 1 + std::ssize(saved) / 2;
    std::vector<A> means = eval(std::vector<A>(saved.begin() + 1, middle));
    squares_ = eval(std::vector<A>(middle, saved.end()));
    means_ = std::move(means);
    list_ = {};
    steps_ = count;
  }

  static constexpr std::string_view family = "adam";
  Options options;

 private:
  std::vector<A> means_;
  std::vector<A> squares_;
  ParameterList list_;
  Index steps_ = 0;
};

}  // namespace detail::inline WEFT_ABI::graph

inline namespace WEFT_ABI {

using Sgd = detail::graph::Sgd<Array>;
using Adam = detail::graph::Adam<Array, AdamOptions>;
using AdamW = detail::graph::Adam<Array, AdamWOptions>;

}  // namespace WEFT_ABI
}  // namespace weft
