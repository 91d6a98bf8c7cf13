// Some of OpenBLAS's kernels read past their operands, where no sanitizer sees it. Here unreadable
// pages follow every allocation, so that such a read ends the program.
#include <doctest/doctest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <numbers>

#include <weft/linalg.hpp>

using namespace weft;

namespace {

/// Longer than any column below.
constexpr Index fence_bytes = 65536;

/// Orthonormal rows or columns, whichever are fewer: a corner of a Fourier matrix.
Tensor<std::complex<double>, 2> waves(Index rows, Index columns) {
  auto matrix = zeros<std::complex<double>>({rows, columns});
  const auto period = static_cast<double>(std::max(rows, columns));
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; ++j) {
      const double angle = 2 * std::numbers::pi * static_cast<double>(i * j) / period;
      matrix(i, j) = std::polar(1 / std::sqrt(period), angle);
    }
  }
  return matrix;
}

}  // namespace

// The first page starts with the length of the mapping, and the block starts in the second.
void* operator new(std::size_t bytes) {
  const Index block =
      detail::round_up(std::max<Index>(static_cast<Index>(bytes), 1), alignof(std::max_align_t));
  const Index readable = getpagesize() + detail::round_up(block, getpagesize());
  const Index length = readable + fence_bytes;
  void* const start = mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED || mprotect(start, readable, PROT_READ | PROT_WRITE) != 0)
    throw std::bad_alloc();
  detail::unpoison(static_cast<std::byte*>(start), readable);
  std::memcpy(start, &length, sizeof length);
  return static_cast<std::byte*>(start) + readable - block;
}
void operator delete(void* memory) noexcept {
  if (memory == nullptr) return;
  std::byte* const start = static_cast<std::byte*>(memory) - getpagesize() -
                           reinterpret_cast<std::uintptr_t>(memory) % getpagesize();
  Index length = 0;
  std::memcpy(&length, start, sizeof length);
  detail::unpoison(start, length);
  munmap(start, length);
}
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }

TEST_CASE("complex singular values and least squares stay within their arrays") {
  for (const Index rows : {1, 2, 3, 6, 7, 14, 15, 35}) {
    for (const Index columns : {1, 3, 6, 7, 15, 34, 35}) {
      CAPTURE(rows);
      CAPTURE(columns);
      const auto a = waves(rows, columns);
      for (const double value : linalg::svd(a).s) CHECK(value == doctest::Approx(1));
      // The shortest x with a x = a is a projection, whose trace is the rank.
      const auto x = linalg::lstsq(a, a).x;
      std::complex<double> total = 0;
      for (Index i = 0; i < columns; ++i) total += x(i, i);
      CHECK(total.real() == doctest::Approx(std::min(rows, columns)));
    }
  }
}

TEST_CASE("symmetric eigenvalues stay within their arrays") {
  for (Index n = 13; n < 72; ++n) {
    CAPTURE(n);
    CHECK(linalg::eigvalsh(ones<float>({n, n}))(n - 1) == doctest::Approx(n));
  }
}
