// Lines of the kinds that NumPy programs are full of. everyday_numpy.py has the originals.
#include <cstdint>
#include <limits>
#include <weft/weft.hpp>

#include "harness.hpp"

namespace lines {
namespace {

using namespace weft;
using Vector = Tensor<float, 1>;
using Matrix = Tensor<float, 2>;
using Doubles = Tensor<double, 1>;
using DoubleMatrix = Tensor<double, 2>;
using Indices = Tensor<std::int64_t, 1>;

Matrix outer_map(const Vector& x) { return exp(slice(x, all, newaxis)) * sin(slice(x, newaxis)); }

Matrix double_image(const Matrix& image) {
  const auto a = slice(image, range(none, -1), range(none, -1));
  const auto b = slice(image, range(none, -1), range(1, none));
  const auto c = slice(image, range(1, none), range(none, -1));
  const auto d = slice(image, range(1, none), range(1, none));
  const auto upper = stack(0.5625 * a + 0.1875 * b + 0.1875 * c + 0.0625 * d,
                           0.1875 * a + 0.5625 * b + 0.0625 * c + 0.1875 * d, 2);
  const auto lower = stack(0.1875 * a + 0.0625 * b + 0.5625 * c + 0.1875 * d,
                           0.0625 * a + 0.1875 * b + 0.1875 * c + 0.5625 * d, 2);
  return reshape(stack(upper, lower, 1), {2 * a.shape()[0], -1});
}

Tensor<float, 3> channels_first(const Tensor<std::uint8_t, 3>& image, const Vector& m,
                                const Vector& s) {
  return transpose((cast<float>(image) / 255 - m) * s, {2, 0, 1});
}

Vector gather(const Vector& a, const Indices& i) { return take(a, i) * 2; }

Matrix gather_rows(const Matrix& table, const Indices& i, const Vector& bias) {
  return take(table, i, 0) + bias;
}

Matrix cumsum_rows(const Matrix& a) { return cumsum(a, 1); }

Vector sort_values(const Vector& a) { return sort(a); }

Indices sort_indices(const Vector& a) { return argsort(a); }

Vector normal_draws(const Indices& seed) {
  Random random(seed(0));
  return normal<float>(random, {1 << 20});
}

Doubles power(const Doubles& a) { return pow(abs(a), 1.5); }

DoubleMatrix gram(const DoubleMatrix& a) { return dot(transpose(a), a); }

Tensor<std::int64_t, 0> count_between(const Vector& a) { return sum(a > 0.25 && a < 0.75); }

Indices count_labels(const Indices& labels) {
  return scatter_add(zeros<std::int64_t>({256}), labels, 1);
}

Matrix join_of_maps(const Matrix& a) { return concatenate(sin(a), cos(a), 1); }

Matrix map_of_join(const Matrix& a) {
  return (concatenate(slice(a, all, range(1, none)), slice(a, all, range(none, 1)), 1) - a) * 0.5;
}

Matrix pad_of_map(const Matrix& a) { return pad(sqrt(abs(a)) * 2, 2); }

Matrix map_of_pad(const Matrix& a) {
  const auto p = pad(a, 1);
  return slice(p, range(none, -2), range(1, -1)) + slice(p, range(2, none), range(1, -1)) +
         slice(p, range(1, -1), range(none, -2)) + slice(p, range(1, -1), range(2, none)) - 4 * a;
}

Matrix unit_rows(const Matrix& p) { return p / norm(p, 1, keepdims); }

Matrix cross_rows(const Matrix& p, const Matrix& q) {
  return stack(slice(p, all, 1) * slice(q, all, 2) - slice(p, all, 2) * slice(q, all, 1),
               slice(p, all, 2) * slice(q, all, 0) - slice(p, all, 0) * slice(q, all, 2),
               slice(p, all, 0) * slice(q, all, 1) - slice(p, all, 1) * slice(q, all, 0), 1);
}

Indices nearest_centre(const Matrix& p, const Matrix& centres) {
  return argmin(sum(square(slice(p, all, newaxis) - centres), 2), 1);
}

void column_update(Matrix& a) { slice(a, all, 1) += 0.01 * slice(a, all, 0); }

Vector named_twice(const Vector& a) {
  const auto e = exp(-a * a);
  return e / (1 + e);
}

Matrix standardize(const Matrix& a) {
  const auto d = a - mean(a, 0);
  return d / sqrt(mean(d * d, 0));
}

Matrix grey_levels(const Tensor<std::uint8_t, 3>& image) {
  const auto channel = [&](Index k) { return cast<float>(slice(image, all, all, k)); };
  return 0.299 * channel(0) + 0.587 * channel(1) + 0.114 * channel(2);
}

Tensor<std::int64_t, 2> label_levels(const Matrix& a) {
  return where(a > 0.5, 1, where(a > 0.25, 2, 0));
}

DoubleMatrix turn_each(const Tensor<double, 3>& r, const DoubleMatrix& v) {
  return sum(r * slice(v, all, newaxis), 2);
}

Tensor<double, 3> symmetric_parts(const Tensor<double, 3>& r) {
  return 0.5 * (r + transpose(r, {0, 2, 1}));
}

Vector box_areas(const Matrix& b) {
  return (slice(b, all, 2) - slice(b, all, 0)) * (slice(b, all, 3) - slice(b, all, 1));
}

Indices predictions(const Matrix& scores) { return argmax(scores, 1); }

Doubles whole_powers(const Doubles& r) { return 4 * (pow(1 / r, 12) - pow(1 / r, 6)); }

DoubleMatrix mixed_types(const DoubleMatrix& a, const Tensor<std::int64_t, 2>& counts) {
  return a / (counts + 1);
}

Matrix heap_bias_relu(const Matrix& a, const Vector& bias) { return relu(a + bias); }

Matrix heap_stencil(const Matrix& a) {
  const Range mid = range(1, -1), low = range(none, -2), high = range(2, none);
  return 0.2 * (slice(a, mid, mid) + slice(a, low, mid) + slice(a, high, mid) + slice(a, mid, low) +
                slice(a, mid, high));
}

Matrix heap_layer_norm(const Matrix& a, const Vector& gain, const Vector& bias) {
  return layer_norm(a, gain, bias);
}

using Heads = Tensor<float, 4>;

Heads causal_attention(const Heads& q, const Heads& k, const Heads& v) {
  const auto is_past = tril(full<bool>({q.shape(2), k.shape(2)}, true));
  const auto scores = matmul(q, matrix_transpose(k)) / 8;
  return matmul(softmax(where(is_past, scores, -std::numeric_limits<float>::infinity())), v);
}

/// Without ties, which only a stable sort orders as weft does.
Vector distinct_values(Index count) {
  Random random(1);
  return cast<float>(permutation(random, count));
}

/// From then on, glibc serves smaller blocks from its heap and not from fresh mappings.
void free_a_large_tensor() { keep(input<float>({7 << 20})); }

Vector vector(Index size) { return input<float>({size}); }
Matrix matrix(Index rows, Index columns) { return input<float>({rows, columns}); }
Heads heads(Index length) { return input<float>({1, 12, length, 64}); }
Indices indices(Index size, double end) { return input<std::int64_t>({size}, 0, end); }

const Group everyday(
    "everyday",
    {{"outer_map", [] { return measure(outer_map, vector(1500)); }},
     {"double_image", [] { return measure(double_image, matrix(1024, 1024)); }},
     {"channels_first",
      [] {
        return measure(channels_first, input<std::uint8_t>({1080, 1920, 3}, 0, 256), vector(3),
                       vector(3));
      }},
     {"gather", [] { return measure(gather, vector(1 << 16), indices(1 << 20, 1 << 16)); }},
     {"gather_rows",
      [] { return measure(gather_rows, matrix(10000, 64), indices(16384, 10000), vector(64)); }},
     {"cumsum_rows", [] { return measure(cumsum_rows, matrix(2000, 1000)); }},
     {"sort_values", [] { return measure(sort_values, vector(1 << 20)); }},
     {"sort_indices", [] { return measure(sort_indices, distinct_values(1 << 18)); }},
     {"normal_draws", [] { return measure(normal_draws, indices(1, 1000)); }},
     {"power", [] { return measure(power, input<double>({1 << 18})); }},
     {"gram", [] { return measure(gram, input<double>({3000, 400})); }},
     {"count_between", [] { return measure(count_between, vector(1 << 20)); }},
     {"count_labels", [] { return measure(count_labels, indices(1 << 20, 256)); }},
     {"join_of_maps", [] { return measure(join_of_maps, matrix(8000, 64)); }},
     {"map_of_join", [] { return measure(map_of_join, matrix(1000, 1000)); }},
     {"pad_of_map", [] { return measure(pad_of_map, matrix(1000, 1000)); }},
     {"map_of_pad", [] { return measure(map_of_pad, matrix(1000, 1000)); }},
     {"unit_rows", [] { return measure(unit_rows, matrix(200000, 3)); }},
     {"cross_rows", [] { return measure(cross_rows, matrix(200000, 3), matrix(200000, 3)); }},
     {"nearest_centre", [] { return measure(nearest_centre, matrix(20000, 3), matrix(16, 3)); }},
     {"column_update", [] { return measure(column_update, matrix(100000, 6)); }},
     {"named_twice", [] { return measure(named_twice, vector(1 << 20)); }},
     {"standardize", [] { return measure(standardize, matrix(20000, 50)); }},
     {"grey_levels",
      [] { return measure(grey_levels, input<std::uint8_t>({720, 1280, 3}, 0, 256)); }},
     {"label_levels", [] { return measure(label_levels, matrix(1000, 1000)); }},
     {"turn_each",
      [] { return measure(turn_each, input<double>({20000, 3, 3}), input<double>({20000, 3})); }},
     {"symmetric_parts", [] { return measure(symmetric_parts, input<double>({20000, 3, 3})); }},
     {"box_areas", [] { return measure(box_areas, matrix(200000, 4)); }},
     {"predictions", [] { return measure(predictions, matrix(100000, 10)); }},
     {"whole_powers", [] { return measure(whole_powers, input<double>({1 << 18}, 0.9, 3)); }},
     {"mixed_types",
      [] {
        return measure(mixed_types, input<double>({500, 500}),
                       input<std::int64_t>({500, 500}, 0, 100));
      }},
     {"causal_attention",
      [] { return measure(causal_attention, heads(2048), heads(2048), heads(2048)); }},
     {"heap_bias_relu",
      [] {
        free_a_large_tensor();
        return measure(heap_bias_relu, matrix(1024, 1024), vector(1024));
      }},
     {"heap_stencil",
      [] {
        free_a_large_tensor();
        return measure(heap_stencil, matrix(1024, 1024));
      }},
     {"heap_layer_norm", [] {
        free_a_large_tensor();
        return measure(heap_layer_norm, matrix(1024, 1024), vector(1024), vector(1024));
      }}});

}  // namespace
}  // namespace lines
