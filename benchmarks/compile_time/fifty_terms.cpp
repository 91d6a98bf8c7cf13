#include <weft/weft.hpp>

using Matrix = weft::Tensor<float, 2>;

void fifty_terms(Matrix& y, const Matrix& a, const Matrix& b, const Matrix& c, const Matrix& d,
                 const Matrix& e) {
  y = a * b + 1 * b + c - d * c + 4 * e + a - b * d + 7 * c + d - e * e + 10 * a + b - c * a +
      13 * d + e - a * b + 16 * b + c - d * c + 19 * e + a - b * d + 22 * c + d - e * e + 25 * a +
      b - c * a + 28 * d + e - a * b + 31 * b + c - d * c + 34 * e + a - b * d + 37 * c + d -
      e * e + 40 * a + b - c * a + 43 * d + e - a * b + 46 * b + c - d * c + 49 * e;
}
