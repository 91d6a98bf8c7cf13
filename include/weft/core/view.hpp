#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <weft/core/braces.hpp>
#include <weft/core/element_access.hpp>
#include <weft/core/iterator.hpp>
#include <weft/core/overlap.hpp>
#include <weft/core/tensor.hpp>

namespace weft {

namespace detail {

/// The memory that a view, and every view made from it, may reach.
struct Backing {
  const void* begin = nullptr;
  Index size = 0;  // In elements.
  Lease lease;
  Storage owner;  // Set only when the memory belonged to a temporary.

  /// Joins the memory's owners, if it has any that weft knows. The lease must not have ended.
  Storage shared() const { return lease.is_tracked() ? Storage(lease) : owner; }
};

struct Access {
  template <class T, std::size_t N>
  [[gnu::always_inline]] static Lease lease(const Tensor<T, N>& tensor) {
    return {tensor.record_, tensor.record_->generation};
  }

  /// A lease on the object itself, whatever storage it has.
  template <class T, std::size_t N>
  static Lease life(Tensor<T, N>& tensor) {
    if (!tensor.life_.lease().is_tracked()) tensor.life_ = Storage(0);
    return tensor.life_.lease();
  }

  template <class T, std::size_t N>
  static const T* lent(const Tensor<T, N>& tensor) {
    return tensor.lent_;
  }

  template <class T, std::size_t N>
  static Backing backing(const Tensor<T, N>& tensor) {
    return {tensor.data_, tensor.size(), lease(tensor), {}};
  }

  template <class T, std::size_t N>
  static Backing backing(Tensor<T, N>&& temporary) {
    const Tensor<T, N> taken(std::move(temporary));
    return {taken.data_, taken.size(), lease(taken), taken.storage_};
  }

  template <class T, std::size_t N>
  static const Backing& backing(const View<T, N>& view) {
    return view.backing_;
  }

  /// A view whose layout counts from the first element of `whole`, with no offset if it is empty.
  template <class Part, class T, std::size_t N>
  [[gnu::always_inline]] static Part part(View<T, N>&& whole,
                                          const FixedLayout<Part::rank>& layout) {
    return {whole.data_ + layout.offset, layout.shape, layout.strides, std::move(whole.backing_)};
  }

  /// A view of one value, with N axes of extent one.
  template <std::size_t N, class T>
  [[gnu::always_inline]] static View<T, N> single(T& value) {
    Shape<N> ones;
    ones.fill(1);
    return {&value, ones, ones, {&value, 1, {}, {}}};
  }

  /// A view of memory that nothing tracks.
  template <class T, std::size_t N>
  [[gnu::always_inline]] static View<T, N> unowned(T* data, const Shape<N>& shape) {
    return {data, shape, row_major_strides(shape), {data, element_count(shape), {}, {}}};
  }

  template <class T, std::size_t N>
  static View<T, N> unowned(T* data, const Shape<N>& shape, const Shape<N>& strides) {
    const Footprint reach = footprint(shape, strides, 0);
    return {data, shape, strides, {data + reach.begin, reach.end - reach.begin, {}, {}}};
  }

  /// A view whose layout counts from the start of `backing`.
  template <class T, std::size_t N>
  static View<T, N> view(Backing backing, const Layout& layout) {
    // An empty view's offset may lie outside the memory, where no pointer may be formed.
    const Index offset = layout.size() == 0 ? 0 : layout.offset;
    T* const begin = static_cast<T*>(const_cast<void*>(backing.begin));
    return {begin + offset, to_shape<N>(layout.shape), to_shape<N>(layout.strides),
            std::move(backing)};
  }
};

template <class T, std::size_t N>
[[gnu::always_inline]] inline FixedLayout<N> fixed_layout_of(const View<T, N>& view) {
  return {view.shape(), view.strides(), 0};
}

/// A view's layout, counted from the start of its backing.
template <class T, std::size_t N>
Layout layout_of(const View<T, N>& view) {
  return {view.shape(), view.strides(),
          view.data() - static_cast<const T*>(Access::backing(view).begin)};
}

}  // namespace detail

/// Strided access to memory that belongs to a tensor or to you. Like std::span it is cheap to
/// copy and its constness is shallow; unlike std::span, `=` writes through and never rebinds.
template <class T, std::size_t N>
  requires Element<std::remove_const_t<T>>
class View {
  static_assert(N <= max_rank, "weft: a tensor has at most 16 axes.");

 public:
  using value_type = std::remove_const_t<T>;
  static constexpr std::size_t rank = N;

  View(Tensor<value_type, N>& tensor)
      : View(tensor.data(), tensor.shape(), tensor.strides(), detail::Access::backing(tensor)) {}

  View(const Tensor<value_type, N>& tensor)
    requires std::is_const_v<T>
      : View(tensor.data(), tensor.shape(), tensor.strides(), detail::Access::backing(tensor)) {}

  /// Keeps a temporary's storage alive.
  template <std::same_as<Tensor<value_type, N>> Whole>
  View(Whole&& temporary)
      : data_(temporary.data()),
        shape_(temporary.shape()),
        strides_(temporary.strides()),
        backing_(detail::Access::backing(std::forward<Whole>(temporary))) {}

  View(const Tensor<value_type, N>&& temporary)
    requires std::is_const_v<T>
      : View(Tensor<value_type, N>(temporary)) {}

  template <std::same_as<value_type> Mutable>
    requires std::is_const_v<T>
  View(const View<Mutable, N>& other)
      : View(other.data(), other.shape(), other.strides(), detail::Access::backing(other)) {}

  View(const View&) = default;
  View(View&&) noexcept = default;
  ~View() = default;

  /// If this wrote through, std::swap and the containers would corrupt data. Write slice(v) = w.
  View& operator=(const View&) & = delete;

  /// Writes through, broadcasting the source to this view's shape.
  template <OperandOrScalar X, class Isa = detail::ThisIsa>
    requires(!std::same_as<std::remove_cvref_t<X>, View>)
  // NOLINTNEXTLINE(misc-unconventional-assign-operator)
  [[gnu::always_inline]] const View& operator=(X&& source) const& {
    detail::Assigner<detail::TierOf<X>, Isa>::assign(*this, std::forward<X>(source));
    return *this;
  }

  template <OperandOrScalar X, class Isa = detail::ThisIsa>
  // NOLINTNEXTLINE(misc-unconventional-assign-operator)
  [[gnu::always_inline]] const View& operator=(X&& source) && {
    detail::Assigner<detail::TierOf<X>, Isa>::assign(*this, std::forward<X>(source));
    return *this;
  }

  template <class Isa = detail::ThisIsa>
    requires(N > 0)
  // NOLINTNEXTLINE(misc-unconventional-assign-operator)
  const View& operator=(const detail::Braced<value_type, N>& braces) const& {
    using Assigner = detail::Assigner<detail::TypedTier, Isa>;
    Shape<N> shape;
    shape.fill(1);
    shape.back() = std::ssize(braces.row);
    Assigner::assign(*this, braces.is_row
                                ? detail::Access::unowned(braces.row.begin(), shape)
                                : View<const value_type, N>(Tensor<value_type, N>(braces.nested)));
    return *this;
  }

  Shape<N> shape() const { return shape_; }
  Index shape(Index axis) const { return detail::extent_at(shape_, axis); }
  Shape<N> strides() const { return strides_; }
  Index size() const { return detail::element_count(shape_); }

  /// The address of the element whose indices are all zero.
  [[gnu::always_inline]] T* data() const {
    backing_.lease.check();
    return data_;
  }

  auto begin() const { return iterator_at(0); }
  auto end() const { return iterator_at(size()); }

  template <detail::Position... Is>
  T& operator()(Is... indices) const {
    backing_.lease.check();
    const Shape<N> index = detail::element_index(shape_, indices...);
    Index offset = 0;
    for (std::size_t axis = 0; axis != N; ++axis) offset += index[axis] * strides_[axis];
    return data_[offset];
  }

  decltype(auto) operator[](const auto& index) const { return detail::subscripted(*this, index); }

  operator detail::Unpacked<value_type>() const
    requires(N == 0)
  {
    return *data();
  }

  explicit operator bool() const
    requires(N > 0)
  {
    return detail::refuse_truth<View>();
  }

 private:
  friend detail::Access;

  View(T* data, const Shape<N>& shape, const Shape<N>& strides, detail::Backing backing)
      : data_(data), shape_(shape), strides_(strides), backing_(std::move(backing)) {}

  detail::StridedIterator<T, N> iterator_at(Index position) const {
    backing_.lease.check();
    return {data_, shape_, strides_, position};
  }

  T* data_;
  Shape<N> shape_;
  Shape<N> strides_;
  detail::Backing backing_;
};

/// A view of your memory. Strides count elements and may be negative or zero.
template <class T, detail::IndexArray A = Shape<0>>
  requires Element<std::remove_const_t<T>>
auto view(T* data, const A& shape, const detail::ListLike<A>& strides) {
  detail::Layout layout{detail::to_shape(shape), strides.values};
  const detail::Footprint reach = detail::checked_footprint("view", layout);
  if (data == nullptr && reach.begin != reach.end) {
    detail::fail("view: a null pointer cannot hold shape ", layout.shape);
  }
  layout.offset = -reach.begin;
  return detail::Access::view<T, detail::length_of<A>>(
      {data + reach.begin, reach.end - reach.begin, {}, {}}, layout);
}

template <class T, std::size_t N>
  requires Element<std::remove_const_t<T>>
auto view(T* data, const detail::Braces<N>& shape, const detail::FixedList<N>& strides) {
  return view(data, detail::to_shape(shape), strides);
}

/// A row-major view of your memory.
template <class T, detail::IndexArray A = Shape<0>>
  requires Element<std::remove_const_t<T>>
auto view(T* data, const A& shape) {
  const auto extents = detail::to_shape(shape);
  detail::checked_count("view", extents);
  return view(data, extents, detail::row_major_strides(extents));
}

template <class T, std::size_t N>
  requires Element<std::remove_const_t<T>>
auto view(T* data, const detail::Braces<N>& shape) {
  return view(data, detail::to_shape(shape));
}

/// A view of a whole tensor, or a copy of a view.
template <class X>
  requires detail::AnyTensor<X> || detail::AnyView<X>
auto view(X&& whole) {
  using T = std::remove_pointer_t<decltype(whole.data())>;
  return View<T, std::remove_cvref_t<X>::rank>(std::forward<X>(whole));
}

}  // namespace weft
