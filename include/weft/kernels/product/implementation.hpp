#pragma once

#include <string>
#include <utility>

#include <weft/core/dtype.hpp>
#include <weft/core/error.hpp>
#include <weft/kernels/product/matrix.hpp>

namespace weft {

/// A way to multiply matrices, to be added with add_implementation. Neither function sees a
/// product with an extent of zero, and both may be called from several threads at once.
template <Element T>
struct GemmImplementation {
  /// What `explain` calls it.
  std::string name;
  /// Decides by extents and strides. The data pointers may be null.
  bool (*accepts)(const Gemm<T>&);
  void (*run)(const Gemm<T>&);
};

namespace detail {

/// A list that only grows, at its head, so that readers need no lock and names stay valid. It
/// lives outside the instruction set's namespace because a program has just one.
template <Element T>
struct AddedImplementation {
  GemmImplementation<T> implementation;
  const AddedImplementation* older;

  static inline const AddedImplementation* newest = nullptr;
};

template <Element T>
const AddedImplementation<T>* newest_implementation() {
  return __atomic_load_n(&AddedImplementation<T>::newest, __ATOMIC_ACQUIRE);
}

/// The newest implementation that a user added and that accepts this product, or null.
template <Element T>
const GemmImplementation<T>* added_implementation_for(const Gemm<T>& product) {
  for (const auto* entry = newest_implementation<T>(); entry != nullptr; entry = entry->older) {
    if (entry->implementation.accepts(product)) return &entry->implementation;
  }
  return nullptr;
}

}  // namespace detail

/// Offers every later matrix product of element type T to this implementation first, for the rest
/// of the program. Other threads may be multiplying meanwhile.
template <Element T>
void add_implementation(GemmImplementation<T> implementation) {
  if (implementation.accepts == nullptr || implementation.run == nullptr) {
    detail::fail("add_implementation: '", implementation.name, "' needs both accepts and run");
  }
  using Entry = detail::AddedImplementation<T>;
  auto* const entry = new Entry{std::move(implementation), nullptr};
  // A failed exchange leaves the current head in entry->older, ready for the next attempt.
  while (!__atomic_compare_exchange_n(&Entry::newest, &entry->older, entry, true, __ATOMIC_ACQ_REL,
                                      __ATOMIC_ACQUIRE)) {
  }
}

}  // namespace weft
