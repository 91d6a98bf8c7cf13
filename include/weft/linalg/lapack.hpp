#pragma once

#include <array>
#include <bit>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string_view>
#include <type_traits>

#include <weft/core/dtype.hpp>
#include <weft/core/error.hpp>
#include <weft/core/storage.hpp>
#include <weft/kernels/host/openblas_safety.hpp>

// LAPACK's Fortran routines, on column-major matrices. It prints when an argument is wrong and may
// never return from NaN, so callers give it neither: no extent is zero, and all values are finite.
namespace weft::detail::lapack {

/// A routine for float, double, complex float and complex double. Its type is given when it is
/// called.
using Family = std::array<void (*)(), 4>;

#define WEFT_LAPACK_FAMILY(name, s, d, c, z) \
  void name##_s() WEFT_C_SYMBOL(#s "_");     \
  void name##_d() WEFT_C_SYMBOL(#d "_");     \
  void name##_c() WEFT_C_SYMBOL(#c "_");     \
  void name##_z() WEFT_C_SYMBOL(#z "_");     \
  inline constexpr Family name{name##_s, name##_d, name##_c, name##_z};
WEFT_LAPACK_FAMILY(getrf, sgetrf, dgetrf, cgetrf, zgetrf)
WEFT_LAPACK_FAMILY(getrs, sgetrs, dgetrs, cgetrs, zgetrs)
WEFT_LAPACK_FAMILY(trtrs, strtrs, dtrtrs, ctrtrs, ztrtrs)
WEFT_LAPACK_FAMILY(potrf, spotrf, dpotrf, cpotrf, zpotrf)
WEFT_LAPACK_FAMILY(geqrf, sgeqrf, dgeqrf, cgeqrf, zgeqrf)
WEFT_LAPACK_FAMILY(orgqr, sorgqr, dorgqr, cungqr, zungqr)
WEFT_LAPACK_FAMILY(syevd, ssyevd, dsyevd, cheevd, zheevd)
WEFT_LAPACK_FAMILY(geev, sgeev, dgeev, cgeev, zgeev)
WEFT_LAPACK_FAMILY(gesdd, sgesdd, dgesdd, cgesdd, zgesdd)
WEFT_LAPACK_FAMILY(gelsd, sgelsd, dgelsd, cgelsd, zgelsd)
#undef WEFT_LAPACK_FAMILY

static_assert(std::endian::native == std::endian::little,
              "weft: linalg needs a little-endian host.");

/// The SSE2 symv of OpenBLAS 0.3.21 loads ahead of its operands, by less than this.
inline constexpr Index read_ahead_bytes = 64;

/// Memory for LAPACK to write. Integers have room for 64 bits each, which some builds use.
template <class T>
class WorkArray {
 public:
  explicit WorkArray(Index count) : storage_(count * size_of<T> + read_ahead_bytes) {}
  T* data() const { return static_cast<T*>(storage_.memory()); }
  T& operator[](Index i) const { return data()[i]; }

 private:
  Storage storage_;
};

inline Index integer_at(const WorkArray<std::int64_t>& integers, Index i) {
  if (openblas::Library::get().has_wide_integers()) return integers[i];
  std::int32_t narrow = 0;
  std::memcpy(&narrow,
              reinterpret_cast<const std::byte*>(integers.data()) + i * size_of<std::int32_t>,
              sizeof narrow);
  return narrow;
}

/// LAPACK computes the size of a workspace without a test for overflow, and then asks for too
/// little. So callers check their own bound on it first.
inline void require_size(std::string_view operation, Index size) {
  if (size > std::numeric_limits<std::int32_t>::max())
    fail(operation, ": the matrix is too large for LAPACK, whose sizes and workspaces end at 2^31");
}

/// Fortran takes every argument by address. The low half of an Index serves as a 32-bit integer.
template <class X>
void* address_of(const X& argument) {
  if constexpr (requires { argument.data(); }) {
    return argument.data();
  } else if constexpr (std::is_pointer_v<X>) {
    return argument;
  } else {
    static_assert(!std::integral<X> || std::same_as<X, Index> || std::same_as<X, char>);
    if constexpr (std::same_as<X, Index>) require_size("linalg", argument);
    return const_cast<X*>(&argument);
  }
}

/// Calls the routine for T with these arguments and then `info`, which it returns. The lengths of
/// the leading letters follow, as gfortran wants them.
template <class T, class... Arguments>
Index call(const Family& family, const Arguments&... arguments) {
  using Routine = void (*)(std::conditional_t<true, void*, Arguments>..., Index*, std::size_t,
                           std::size_t, std::size_t);
  const auto routine = reinterpret_cast<Routine>(family[2 * Complex<T> + (sizeof(RealOf<T>) == 8)]);
  (address_of(arguments), ...);  // Whatever throws must do so before a thread setting is changed.
  Index info = 0;
  openblas::Library::get().call([&] { routine(address_of(arguments)..., &info, 1, 1, 1); });
  return info;
}

/// The size that a query left in the first place of a workspace, where a float may have rounded it
/// down.
template <class T>
Index asked_size(T first) {
  const double size = std::real(first);
  return static_cast<Index>(size + size * std::numeric_limits<RealOf<T>>::epsilon()) + 1;
}

/// Runs `routine(work, size)` as a query, and then with the workspace that it asked for.
template <class T, std::invocable<T*, Index> Routine>
Index with_workspace(const Routine& routine) {
  T first{};
  routine(&first, -1);
  const Index size = asked_size(first);
  return routine(WorkArray<T>(size).data(), size);
}

}  // namespace weft::detail::lapack
