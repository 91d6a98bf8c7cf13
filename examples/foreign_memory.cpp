// Computes in memory that belongs to others: Eigen's matrices, and an image with padded rows.

#include <cstddef>
#include <cstdint>
#include <vector>

#include <eigen3/Eigen/Core>

#include <weft/interop/eigen.hpp>
#include <weft/weft.hpp>

#include "check.hpp"

using namespace weft;

/// Writes a product of two column-major matrices into a block of a third.
void multiply_eigen_matrices(Check& check) {
  const Eigen::MatrixXf a = Eigen::MatrixXf::Random(30, 20);
  const Eigen::MatrixXf b = Eigen::MatrixXf::Random(20, 10);
  Eigen::MatrixXf whole = Eigen::MatrixXf::Zero(40, 40);

  view(whole.block(5, 7, 30, 10)) = dot(view(a), b);

  for (Index i = 0; i < 40; ++i) {
    for (Index j = 0; j < 40; ++j) {
      const bool in_block = i >= 5 && i < 35 && j >= 7 && j < 17;
      double expected = 0;
      for (Index k = 0; in_block && k < 20; ++k) expected += double{a(i - 5, k)} * b(k, j - 7);
      check.compare(whole(i, j), expected);
    }
  }
}

/// Inverts an RGB image in place. Its rows are padded to 64 bytes, as a camera's often are.
void invert_padded_image(Check& check) {
  constexpr std::size_t height = 24;
  constexpr std::size_t width = 37;
  constexpr std::size_t row_bytes = 128;
  std::vector<std::uint8_t> bytes(height * row_bytes);
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::uint8_t>(i * 7);
  const std::vector<std::uint8_t> before = bytes;

  const auto image = view(bytes.data(), {height, width, 3}, {row_bytes, 3, 1});
  image = 255 - image;

  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const bool is_padding = i % row_bytes >= width * 3;
    check.compare(bytes[i], is_padding ? before[i] : 255 - before[i]);
  }
}

int main() {
  Check check;
  multiply_eigen_matrices(check);
  invert_padded_image(check);
  return check.report("plain loops", 1e-5);
}
