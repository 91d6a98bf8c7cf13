#pragma once

#include <algorithm>
#include <cstddef>
#include <random>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <weft/tiled/vertex_graph.hpp>

// Graphs of vertices over matrices of doubles, and the same work in plain loops.
namespace weft::vertex_graphs {

using tiled::Interval, tiled::Ports, tiled::Slice, tiled::VertexGraph;

struct Matrix {
  Matrix(Index row_count, Index column_count)
      : rows(row_count), columns(column_count), values(row_count * column_count) {}
  explicit Matrix(const Array& array) : Matrix(array.shape()[0], array.shape()[1]) {
    const Tensor<double, 2> tensor = array.to<double, 2>();
    std::copy_n(tensor.data(), values.size(), values.begin());
  }

  /// Small whole numbers, whose sums and products are exact.
  static Matrix sample(Index rows, Index columns, unsigned seed) {
    Matrix matrix(rows, columns);
    std::minstd_rand random(seed);
    for (double& value : matrix.values) value = static_cast<double>(random() % 5) - 2;
    return matrix;
  }

  double& operator()(Index row, Index column) { return values[row * columns + column]; }
  double operator()(Index row, Index column) const { return values[row * columns + column]; }
  Array array() const { return view(values.data(), {rows, columns}); }
  friend bool operator==(const Matrix&, const Matrix&) = default;

  Index rows;
  Index columns;
  std::vector<double> values;
};

inline Matrix product(const Matrix& a, const Matrix& b) {
  Matrix c(a.rows, b.columns);
  for (Index i = 0; i < c.rows; ++i) {
    for (Index j = 0; j < c.columns; ++j) {
      for (Index k = 0; k < a.columns; ++k) c(i, j) += a(i, k) * b(k, j);
    }
  }
  return c;
}

/// Cuts a matrix into tiles, of which the last ones may be smaller.
inline std::vector<std::vector<Interval>> tiles_of(const Dims& shape, Index rows, Index columns) {
  std::vector<std::vector<Interval>> tiles;
  for (Index i = 0; i < shape[0]; i += rows) {
    for (Index j = 0; j < shape[1]; j += columns)
      tiles.push_back({{i, std::min(i + rows, shape[0])}, {j, std::min(j + columns, shape[1])}});
  }
  return tiles;
}

inline void multiply_blocks(const Ports& ports) {
  const auto a = ports.in<double, 2>("a");
  const auto b = ports.in<double, 2>("b");
  const auto c = ports.out<double, 2>("c");
  for (Index i = 0; i < c.shape()[0]; ++i) {
    for (Index j = 0; j < c.shape()[1]; ++j) {
      c(i, j) = 0;
      for (Index k = 0; k < a.shape()[1]; ++k) c(i, j) += a(i, k) * b(k, j);
    }
  }
}

inline void add_product(VertexGraph& graph, const std::string& name, const Slice& a, const Slice& b,
                        const Slice& c, Index tile_rows = 1, Index tile_columns = 1) {
  const Index depth = a.shape()[1];
  for (const std::vector<Interval>& tile : tiles_of(c.shape(), tile_rows, tile_columns)) {
    graph.add({name,
               {{"a", a.slice({tile[0]})}, {"b", b.slice({{0, depth}, tile[1]})}},
               {{"c", c.slice(tile)}},
               2 * depth * c.slice(tile).shape().product(),
               multiply_blocks});
  }
}

inline void add_sum(VertexGraph& graph, const Slice& a, const Slice& b, const Slice& c,
                    Index tile_rows, Index tile_columns) {
  const auto add = [](const Ports& ports) {
    const auto left = ports.in<double, 2>("a");
    const auto right = ports.in<double, 2>("b");
    const auto sum = ports.out<double, 2>("c");
    for (Index k = 0; k < sum.size(); ++k) sum.data()[k] = left.data()[k] + right.data()[k];
  };
  for (const std::vector<Interval>& tile : tiles_of(c.shape(), tile_rows, tile_columns)) {
    graph.add({"add",
               {{"a", a.slice(tile)}, {"b", b.slice(tile)}},
               {{"c", c.slice(tile)}},
               c.slice(tile).shape().product(),
               add});
  }
}

/// Variables whose tiles each mix random rectangles of earlier variables.
class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed) : random_(seed), input(Matrix::sample(9, 7, seed)) {
    variables_.emplace_back(graph.input("x", DType::float64, {9, 7}), input);
    const Matrix weights = Matrix::sample(5, 8, seed + 1);
    variables_.emplace_back(graph.constant("w", weights.array()), weights);
    for (Index left = between(1, 6); left > 0; --left)
      add_variable(left == 1 || between(0, 3) == 0);
    std::ranges::shuffle(vertices_, random_);
    for (tiled::Vertex& vertex : vertices_) graph.add(std::move(vertex));
  }

  Index between(Index least, Index most) {
    return least + static_cast<Index>(random_() % (most - least + 1));
  }

 private:
  /// It depends on the order of what is read, so a misplaced element shows.
  static Index mixed(Index digest, double value) {
    return (digest * 31 + static_cast<Index>(value) + 2) % 10007;
  }

  static void mix(const Ports& ports) {
    Index digest = 0;
    for (const char* port : {"a", "b"}) {
      const auto values = ports.in<double, 2>(port);
      for (Index k = 0; k < values.size(); ++k) digest = mixed(digest, values.data()[k]);
    }
    const auto result = ports.out<double, 2>("c");
    for (Index k = 0; k < result.size(); ++k) result.data()[k] = static_cast<double>(digest + k);
  }

  Interval within(Index extent) {
    const Index start = between(0, extent - 1);
    return {start, between(start, extent)};
  }

  /// Half of the reads are of exactly what another vertex wrote, which may need no copy.
  Slice read(Index& digest) {
    std::size_t variable = between(0, std::ssize(variables_) - 1);
    std::vector<Interval> box{within(variables_[variable].second.rows),
                              within(variables_[variable].second.columns)};
    if (!written_.empty() && between(0, 1) == 0)
      std::tie(variable, box) = written_[between(0, std::ssize(written_) - 1)];
    const auto& [slice, values] = variables_[variable];
    for (Index i = box[0].start; i < box[0].stop; ++i) {
      for (Index j = box[1].start; j < box[1].stop; ++j) digest = mixed(digest, values(i, j));
    }
    return slice.slice(box);
  }

  void add_variable(bool is_output) {
    Matrix values(between(1, 9), between(1, 9));
    const Dims shape{values.rows, values.columns};
    const Slice slice = is_output ? graph.output("y", DType::float64, shape)
                                  : graph.variable("t", DType::float64, shape);
    const Index tile_rows = between(1, 5);
    const auto tiles = tiles_of(shape, tile_rows, between(1, 5));
    for (const std::vector<Interval>& tile : tiles) {
      Index digest = 0;
      const Slice a = read(digest);
      const Slice b = read(digest);
      for (Index i = tile[0].start; i < tile[0].stop; ++i) {
        for (Index j = tile[1].start; j < tile[1].stop; ++j)
          values(i, j) = static_cast<double>(digest++);
      }
      vertices_.push_back(
          {"mix", {{"a", a}, {"b", b}}, {{"c", slice.slice(tile)}}, between(0, 99), mix});
      const Index elements =
          a.shape().product() + b.shape().product() + slice.slice(tile).shape().product();
      largest_vertex_bytes = std::max(largest_vertex_bytes, 8 * elements);
    }
    for (const std::vector<Interval>& tile : tiles) written_.emplace_back(variables_.size(), tile);
    variables_.emplace_back(slice, values);
    if (is_output) expected.push_back(values);
  }

  std::minstd_rand random_;
  std::vector<std::pair<Slice, Matrix>> variables_;
  std::vector<std::pair<std::size_t, std::vector<Interval>>> written_;
  std::vector<tiled::Vertex> vertices_;

 public:
  VertexGraph graph;
  Matrix input;
  std::vector<Matrix> expected;
  Index largest_vertex_bytes = 0;
};

}  // namespace weft::vertex_graphs
