#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <type_traits>
#include <utility>

#include <weft/core/element_access.hpp>
#include <weft/core/isa.hpp>
#include <weft/core/layout.hpp>
#include <weft/core/nested_list.hpp>
#include <weft/core/operand.hpp>
#include <weft/core/read_observer.hpp>
#include <weft/core/storage.hpp>

namespace weft {

namespace detail {

/// Asks for a Tensor whose values the caller will write.
struct Uninitialized {};

}  // namespace detail

/// Owns its values, which lie in row-major order at a 64-byte boundary.
template <Element T, std::size_t N>
class Tensor {
  static_assert(N <= max_rank, "weft: a tensor has at most 16 axes.");

 public:
  using value_type = T;
  static constexpr std::size_t rank = N;

  /// Empty. A 0-d tensor cannot be, so it holds zero.
  Tensor() {
    allocate();
    if constexpr (N == 0) *data_ = T{};
  }

  Tensor(detail::Uninitialized /*tag*/, const Shape<N>& shape) : shape_(shape) { allocate(); }

  Tensor(detail::NestedList<T, N> values) { take_list(values); }

  /// The values of a std::vector, span or array, nested for more axes.
  template <detail::Container List>
  explicit(detail::Nesting<List>::depth != N || detail::AnyShape<List>) Tensor(const List& values) {
    if constexpr (detail::check_container<T, N, List>()) take_list(values);
  }

  /// Zeros of this shape.
  template <detail::Integer... Extents>
    requires(N > 0 && sizeof...(Extents) == N)
  explicit Tensor(Extents... extents) : shape_{detail::to_index(extents)...} {
    allocate();
    std::fill(begin(), end(), T{});
  }

  /// Keeps braces from the constructor above.
  template <detail::Integer S>
    requires(N > 1)
  Tensor(std::initializer_list<S> /*values*/) {
    static_assert(N == 1,
                  "weft: braces hold values, with one level for each axis; for a shape write "
                  "zeros<T>({3, 3}).");
  }

  /// Evaluates an expression, or copies a view or a tensor of another element type.
  template <OperandOrForeign X, class Isa = detail::ThisIsa>
    requires(!std::same_as<std::remove_cvref_t<X>, Tensor>)
  Tensor(X&& source) {
    using Assigner = detail::Assigner<detail::TierOf<X>, Isa>;
    if constexpr (N > 0 && requires {
                    requires Assigner::template wants_storage<std::remove_cvref_t<X>, N>;
                  }) {
      shape_ = source.shape();
    }
    allocate();
    Assigner::assign(*this, std::forward<X>(source));
  }

  Tensor(const Tensor& other) : Tensor(detail::Uninitialized{}, other.shape_) { copy(other); }

  /// Leaves `other` as a default tensor. Its borrowers stay valid and now borrow from this one.
  // NOLINTNEXTLINE(performance-noexcept-move-constructor): a default 0-d tensor allocates.
  Tensor(Tensor&& other) noexcept(N > 0) {
    if constexpr (N == 0) {
      allocate();
      *data_ = T{};
    }
    swap(*this, other);
  }

  ~Tensor() = default;

  /// Keeps the storage when the shapes are equal, as every assignment but a move does.
  Tensor& operator=(const Tensor& other) {
    if (!detail::same_shape(shape_, other.shape_)) return *this = Tensor(other);
    if (this != &other) copy(other);
    return *this;
  }

  // NOLINTNEXTLINE(performance-noexcept-move-constructor)
  Tensor& operator=(Tensor&& other) noexcept(N > 0) {
    Tensor taken(std::move(other));
    swap(*this, taken);
    return *this;
  }

  Tensor& operator=(detail::NestedList<T, N> values) {
    const Tensor listed(values);
    *this = listed;
    return *this;
  }

  template <detail::Container List>
  Tensor& operator=(const List& values) {
    const Tensor listed(values);
    *this = listed;
    return *this;
  }

  /// Takes the shape of an operand of equal rank; a scalar fills the tensor.
  template <OperandOrScalar X, class Isa = detail::ThisIsa>
    requires(!std::same_as<std::remove_cvref_t<X>, Tensor>)
  [[gnu::always_inline]] Tensor& operator=(X&& source) {
    detail::Assigner<detail::TierOf<X>, Isa>::assign(*this, std::forward<X>(source));
    return *this;
  }

  friend void swap(Tensor& a, Tensor& b) noexcept {
    std::swap(a.data_, b.data_);
    std::swap(a.shape_, b.shape_);
    std::swap(a.record_, b.record_);
    std::swap(a.storage_, b.storage_);
    a.storage_.count_move();
    b.storage_.count_move();
    a.update_lent();
    b.update_lent();
  }

  Shape<N> shape() const { return shape_; }
  Index shape(Index axis) const { return detail::extent_at(shape_, axis); }
  Shape<N> strides() const { return detail::row_major_strides(shape_); }
  Index size() const { return detail::element_count(shape_); }

  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  const T* begin() const { return data_; }
  T* end() { return data_ + size(); }
  const T* end() const { return data_ + size(); }

  template <detail::Position... Is>
  T& operator()(Is... indices) {
    return data_[detail::row_major_position(shape_, detail::element_index(shape_, indices...))];
  }
  template <detail::Position... Is>
  const T& operator()(Is... indices) const {
    return data_[detail::row_major_position(shape_, detail::element_index(shape_, indices...))];
  }

  decltype(auto) operator[](const auto& index) { return detail::subscripted(*this, index); }
  decltype(auto) operator[](const auto& index) const { return detail::subscripted(*this, index); }

  operator detail::Unpacked<T>() const
    requires(N == 0)
  {
    return *data();
  }

  explicit operator bool() const
    requires(N > 0)
  {
    return detail::refuse_truth<Tensor>();
  }

 private:
  friend detail::Access;

  void allocate() {
    storage_ = detail::Storage(detail::checked_count("Tensor", shape_) * detail::size_of<T>);
    data_ = static_cast<T*>(storage_.memory());
    record_ = storage_.lease().record;
    update_lent();
  }

  template <class List>
  void take_list(const List& values) {
    detail::measure_list<0>(values, shape_);
    allocate();
    detail::copy_list<0>(values, shape_, data_);
  }

  void update_lent() noexcept {
    lent_ = data_ != nullptr ? data_ : reinterpret_cast<const T*>(this);
  }

  void copy(const Tensor& other) {
    if (detail::read_observer != nullptr) [[unlikely]]
      detail::read_observer(other.lent_, detail::row_major({size()}), detail::size_of<T>,
                            other.storage_.lease());
    if (data_ == nullptr) return;
    std::memcpy(data_, other.data_, static_cast<std::size_t>(size()) * sizeof(T));
  }

  T* data_ = nullptr;
  /// What expressions borrow: data_, or for an empty tensor an address that tells it from others.
  const T* lent_ = reinterpret_cast<const T*>(this);
  Shape<N> shape_{};
  const detail::StorageRecord* record_ = &detail::untracked;  // Lets lending do without a branch.
  detail::Storage storage_;
  /// Tells deferred assignments whether this object lives. It is made for the first of them.
  detail::Storage life_;
};

template <Operand X>
Tensor(X&&) -> Tensor<typename std::remove_cvref_t<X>::value_type, std::remove_cvref_t<X>::rank>;

template <detail::Container List>
Tensor(const List&) -> Tensor<typename detail::Nesting<List>::Value, detail::Nesting<List>::depth>;

}  // namespace weft
