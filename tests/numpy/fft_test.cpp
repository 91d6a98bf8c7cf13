#include <weft/fft.hpp>

#include <tuple>

#include <doctest/doctest.h>

#include "numpy/rows.hpp"

namespace {

using namespace numpy_rows;

using fft::Norm;

TEST_CASE("transforms of every kind of length are those of NumPy") {
  compare({
      row<ComplexMatrix>({"signal", "lfdFD", "fft.fft(a), fft.ifft(a)"},
                         [](const auto& a) { return std::tuple(fft::fft(a), fft::ifft(a)); }),
      key_row<Matrix>({"signal", "lfd", "fft.rfft(a)"}, [](const auto& a) { return fft::rfft(a); }),
      row<ComplexMatrix>({"signal", "fdFD", "fft.irfft(a, max(a.shape[-1], 1)), fft.irfft(a)"},
                         [](const auto& a) {
                           return std::tuple(fft::irfft(a, std::max<Index>(a.shape().back(), 1)),
                                             fft::irfft(a));
                         }),
      row<Matrix>({"image", "dF",
                   "fft.fft(a, 5, 0, 'ortho'), fft.ifft(a, 131, -2, 'forward'), fft.hfft(a, 7, 0)"},
                  [](const auto& a) {
                    return std::tuple(fft::fft(a, 5, 0, Norm::ortho),
                                      fft::ifft(a, 131, -2, Norm::forward), fft::hfft(a, 7, 0));
                  }),
      row<Matrix>(
          {"image", "fd",
           "fft.rfft(a, None, 0, 'forward'), fft.ihfft(a, 6), fft.rfftn(a), fft.rfft2(a, (4, 5))"},
          [](const auto& a) {
            return std::tuple(fft::rfft(a, none, 0, Norm::forward), fft::ihfft(a, 6), fft::rfftn(a),
                              fft::rfft2(a, {4, 5}));
          }),
      row<ComplexMatrix>({"image", "dFD",
                          "fft.fftn(a), fft.ifftn(a, (3, 4), (1, 0), 'ortho'), fft.fft2(a), "
                          "fft.ifft2(a), fft.irfftn(a), fft.irfft2(a, (2, 5)), "
                          "fft.irfft2(a, (-1, -1))"},
                         [](const auto& a) {
                           return std::tuple(fft::fftn(a),
                                             fft::ifftn(a, {3, 4}, {1, 0}, Norm::ortho),
                                             fft::fft2(a), fft::ifft2(a), fft::irfftn(a),
                                             fft::irfft2(a, {2, 5}), fft::irfft2(a, {-1, -1}));
                         }),
      row<Matrix>(
          {"image", "hdD", "fft.fftshift(a), fft.ifftshift(a, 0), fft.fftshift(a, (0, -1))"},
          [](const auto& a) {
            return std::tuple(fft::fftshift(a), fft::ifftshift(a, 0), fft::fftshift(a, {0, -1}));
          }),
      row<Vector>({"vector", "d", "fft.fftfreq(a.size + 1, 0.1), fft.rfftfreq(a.size + 1)",
                   Gradient::unchecked},
                  [](const auto& a) {
                    return std::tuple(fft::fftfreq(a.size() + 1, 0.1), fft::rfftfreq(a.size() + 1));
                  }),
  });
}

}  // namespace
