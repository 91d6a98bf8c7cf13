#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include <weft/core/linkage.hpp>
#include <weft/graph/evaluate.hpp>
#include <weft/graph/tensor_copies.hpp>

#ifdef WEFT_DEFINE_PLANNER
#include <weft/graph/origin_set.hpp>
#endif

// A step works in the memory of a parameter and its state, wherever no other Array shares that.
namespace weft::detail::inline WEFT_ABI::graph {

/// A parameter or its state, flat. `next` is `now`, or overlaps nothing else.
template <class T>
struct Updated {
  View<const T, 1> now;
  View<T, 1> next;
};

/// The next value of an Array: in the memory of the present one, if nothing else can see that.
class Successor {
 public:
  WEFT_COMPILED explicit Successor(const Array& array);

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

#ifdef WEFT_DEFINE_PLANNER

WEFT_COMPILED Successor::Successor(const Array& array) {
  const NodePtr node = Handle::node(array);
  const Data& data = evaluated(node);
  withdraw_copy(*node);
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

#endif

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

}  // namespace weft::detail::inline WEFT_ABI::graph
