#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

#include <weft/graph/outputs.hpp>

// What a custom operator is told of its inputs and outputs.
namespace weft {

namespace detail::inline WEFT_ABI::graph {

template <class Op>
class CustomStage;

/// Row-major values whose element type and rank are checked on access.
class CustomValues {
 public:
  DType dtype() const { return spec_.dtype; }
  const Dims& shape() const { return spec_.shape; }

 protected:
  template <class T>
  T* typed() const {
    if (dtype_for<std::remove_const_t<T>> != spec_.dtype) {
      fail("values of type ", name_of(spec_.dtype), " were accessed as ",
           dtype_name<std::remove_const_t<T>>());
    }
    return static_cast<T*>(address_);
  }
  template <class T>
  std::span<T> as_span() const {
    return {typed<T>(), static_cast<std::size_t>(spec_.shape.product())};
  }
  template <class T, std::size_t N>
  View<T, N> as_view() const {
    if (spec_.shape.size() != N)
      fail("values of shape ", spec_.shape, " were accessed with rank ", N);
    return weft::view(typed<T>(), to_shape<N>(spec_.shape));
  }

  ArraySpec spec_{};
  void* address_ = nullptr;
};

}  // namespace detail::inline WEFT_ABI::graph

inline namespace WEFT_ABI {

/// Valid only while the operator runs.
class CustomInput : public detail::graph::CustomValues {
 public:
  template <ArrayElement T>
  std::span<const T> span() const {
    return as_span<const T>();
  }
  template <ArrayElement T, std::size_t N>
  View<const T, N> view() const {
    return as_view<const T, N>();
  }

 private:
  template <class>
  friend class detail::graph::CustomStage;
};

/// Valid only while the operator runs. Its values start out unspecified.
class CustomOutput : public detail::graph::CustomValues {
 public:
  /// Whether anything reads this output. If not, it may be left alone.
  bool is_used() const { return used_; }

  template <ArrayElement T>
  std::span<T> span() {
    check_writable();
    return as_span<T>();
  }
  template <ArrayElement T, std::size_t N>
  View<T, N> view() {
    check_writable();
    return as_view<T, N>();
  }

  /// Gives memory to an output whose shape was not known. Any other must keep its shape.
  void resize(const Dims& shape) {
    const Index bytes = take_shape(shape);
    if (!finds_memory()) return;
    detail::Storage storage(bytes);
    adopt({storage.memory(), detail::row_major(shape), storage, {}});
    forwarded_ = false;
  }

  /// Makes row-major memory of your own the output. It must not change while `owner` is held,
  /// which is as long as any Array uses it. An output that has memory already gets a copy.
  template <ArrayElement T>
  void forward(const T* values, const Dims& shape, std::shared_ptr<const void> owner = {}) {
    T* const own = typed<T>();
    const Index bytes = take_shape(shape);
    if (values == nullptr && bytes > 0)
      detail::fail("a null pointer was forwarded as shape ", shape);
    if (!finds_memory()) return void(std::copy_n(values, shape.product(), own));
    adopt({values, detail::row_major(shape), {}, std::move(owner)});
    forwarded_ = true;
  }

 private:
  template <class>
  friend class detail::graph::CustomStage;

  bool finds_memory() const { return spec_.forwarded || !spec_.shape_known; }

  void check_writable() const {
    if (finds_memory() && (!found_ || forwarded_)) {
      detail::fail("an output has no memory to write to until it is resized");
    }
  }

  Index take_shape(const Dims& shape) {
    if (spec_.shape_known && shape != spec_.shape) {
      detail::fail("it gave an output of shape ", shape, " after inferring ", spec_.shape);
    }
    const Index count = detail::checked_count("resize", shape);
    spec_.shape = shape;
    return count * detail::info_of(spec_.dtype).size;
  }

  void adopt(detail::graph::Data data) {
    address_ = const_cast<void*>(data.address);
    produced_ = std::move(data);
    found_ = true;
  }

  detail::graph::Data produced_;
  bool used_ = true;
  bool found_ = false;
  bool forwarded_ = false;
};

}  // namespace WEFT_ABI
}  // namespace weft
