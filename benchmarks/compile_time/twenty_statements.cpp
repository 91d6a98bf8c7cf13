// Twenty simple statements, each of another type.
#include <weft/weft.hpp>

using namespace weft;
using Vector = Tensor<float, 1>;
using Matrix = Tensor<float, 2>;

void maps(Matrix& y, const Matrix& a, const Matrix& b, const Vector& v) {
  y = a + b;
  y += 2 * a;
  y *= a - b;
  y = y * b + v;
  y = exp(-y) / 3;
  y = sqrt(abs(y));
  y = where(y > 0, a, b);
  y = maximum(y, 0.5);
}

void views(Matrix& y, const Matrix& a, const Vector& v) {
  y = transpose(a);
  slice(y, 0) = v;
  slice(y, all, 1) -= 0.5 * v;
  slice(y, range(1, none)) = slice(a, range(1, none)) - slice(a, range(none, -1));
}

float reductions(Matrix& y, Vector& w, const Matrix& a) {
  w = sum(a, 0);
  w += max(a, 1);
  y = a - mean(a, 1, keepdims);
  return item(sum(y * y));
}

void products(Matrix& y, Vector& w, const Matrix& a, const Matrix& b, const Vector& v) {
  y = dot(a, b);
  w = dot(a, v);
  y += outer(v, w);
  y = tanh(dot(y, transpose(b)) + v);
}
